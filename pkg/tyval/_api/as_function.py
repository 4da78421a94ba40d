"""What tools that take a Python function expect of a `Program`."""

from __future__ import annotations

import keyword
import os
from typing import TYPE_CHECKING, Any

from tyval._api.host_columns import empty_outputs, polars_column
from tyval._base.errors import EvalError
from tyval._interop.libraries import known
from tyval._language.types.base import is_nested

if TYPE_CHECKING:
    import inspect
    from collections.abc import Callable, Sequence

    from tyval._api.program import Program


class OnInstances:
    """A property that is None on the class, where `inspect` would take a `property` for the class's own signature."""

    def __init__(self, get: Callable[[Any], Any]) -> None:
        self._get = get

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return None if instance is None else self._get(instance)


def name_of(program: Program) -> str:
    """That of its file, or of its one named output."""
    module = program._module
    if module.source and module.source.path:
        return os.path.splitext(os.path.basename(module.source.path))[0]
    return module.outputs[0] if len(module.outputs) == 1 and module.outputs[0] != "result" else "program"


def signature_of(program: Program) -> inspect.Signature:
    """Python has no way to show a default before an input that has none, or a keyword that is no identifier."""
    from inspect import Parameter, Signature

    parameters: list[Parameter] = []
    taken, is_positional, shows_defaults = set(program._names), False, True
    for at, (name, type_) in reversed(list(enumerate(program.inputs.items()))):
        shows_defaults = shows_defaults and name in program._module.defaults
        default = program._default(name) if shows_defaults else Parameter.empty
        if not name.isidentifier() or keyword.iskeyword(name):
            name, is_positional = f"input_{at}", True
            while name in taken:
                name += "_"
        kind = Parameter.POSITIONAL_ONLY if is_positional else Parameter.POSITIONAL_OR_KEYWORD
        parameters.append(Parameter(name, kind, default=default, annotation=type_))
    outputs = list(program.outputs.values())
    return Signature(parameters[::-1], return_annotation=outputs[0] if len(outputs) == 1 else dict)


def is_from_polars(args: Sequence[Any]) -> bool:
    """`map_batches` gives one Series, or a list of them."""
    first = args[0] if len(args) == 1 else None
    return known(first[0] if type(first) is list and first else first) == ("polars", "Series")


def call_for_polars(program: Program, given: Any, asks_for_type: bool) -> Any:
    """Polars finds a function's type by calling it on made-up rows, on which a program may fail."""
    try:
        return _on_batch(program, given)
    except EvalError:
        if not asks_for_type:
            raise
        return polars_column(empty_outputs(program.outputs, "polars"), program.outputs)


def _on_batch(program: Program, given: Any) -> Any:
    types = program.outputs
    first = next(iter(program.inputs.values())).element
    if type(given) is list:
        result = program(*given)
    elif type(given.dtype).__name__ == "Struct" and not (is_nested(first) or first.kind == "json"):
        return polars_column(program.run(given.struct.unnest()).outputs, types)
    else:
        result = program(given)
    return polars_column(result if len(types) > 1 else dict.fromkeys(types, result), types)
