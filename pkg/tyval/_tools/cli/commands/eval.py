"""`tyval eval`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from tyval._api.adapters import convert
from tyval._api.evaluation import evaluate
from tyval._api.typed_value import to_python
from tyval._base.terminal import printable
from tyval._tools.cli.arguments import Draft, add_program_arguments

if TYPE_CHECKING:
    import argparse

    from tyval._language.types.base import Type


def configure(parser: argparse.ArgumentParser) -> None:
    add_program_arguments(parser)


def execute(args: argparse.Namespace) -> None:
    draft = Draft(args)
    program = draft.program()
    outputs = program.run(draft.parameters(program)).outputs
    for name, type_ in program.outputs.items():
        line = f"{name} = " * (len(outputs) > 1) + _spell(outputs[name], type_)
        print(printable(line, keep_layout=True) if sys.stdout.isatty() else line)


def _spell(value: Any, type_: Type) -> str:
    if value is not None and (type_._family or type_.kind in ("bool", "integer", "float", "complex", "str")):
        return str(convert(value, "str", source=type_))
    if value is not None and type_.kind == "json":
        # The list keeps a JSON string from being parsed as JSON text.
        return str(evaluate("input j: json; to_json(j[0])", {"j": [value]}))
    return repr(to_python(value))
