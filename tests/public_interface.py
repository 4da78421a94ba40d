"""Lists what programs may rely on: names, signatures, commands and flags. `make docs` runs this to store the list."""

import argparse
import enum
import importlib
import inspect
from pathlib import Path

import tyval as tv
from tyval._language.check.functions import names as function_names
from tyval._language.ops import OPS
from tyval._language.types.scalars import SCALARS
from tyval._tools.cli import COMMANDS

SNAPSHOT = Path(__file__).parent / "data/public-interface.txt"
MODULES = (
    "tyval",
    "tyval.dask",
    "tyval.numexpr",
    "tyval.pandas",
    "tyval.onnx",
    "tyval.onnx.backend",
    "tyval.duckdb",
    "tyval.polars",
    "tyval.xarray",
)
ONLY_RETURNED = ("Adapter", "Expression", "Kernel", "Program", "Result", "Specialization")
PROTOCOLS = ("__call__", "__iter__", "__len__", "__getitem__")


def signature(function):
    """Without annotations, which each Python prints in its own way."""
    try:
        found = inspect.signature(function)
    except (TypeError, ValueError):
        return "(...)"
    parameters = [
        parameter.replace(annotation=parameter.empty, default=... if " at 0x" in repr(default) else default)
        for parameter in found.parameters.values()
        for default in [parameter.default]
    ]
    return str(inspect.Signature(parameters))


def class_lines(name, class_):
    bases = [base for base in class_.__mro__[1:-1] if base.__module__ == "builtins" or base.__name__ in tv.__all__]
    yield from (f"{name} derives from {base.__name__}" for base in bases)
    if issubclass(class_, enum.Enum):
        yield from (f"{name}.{member.name} = {member.value}" for member in class_)
        return
    yield name if class_.__name__ in ONLY_RETURNED or issubclass(class_, tv.Error) else name + signature(class_)
    for owner in class_.__mro__:
        for member in [*vars(owner), *inspect.get_annotations(owner)] if owner.__module__.startswith("tyval") else ():
            if not member.startswith("_") or member in PROTOCOLS:
                found = getattr(class_, member, None)
                yield f"{name}.{member}{signature(found) if callable(found) and inspect.isroutine(found) else ''}"


def module_lines(module):
    for name in module.__all__:
        found, name = getattr(module, name), f"{module.__name__}.{name}"
        if inspect.isclass(found):
            yield from class_lines(name, found)
        else:
            yield name + (signature(found) if inspect.isroutine(found) else "")


def command_lines(command):
    parser = argparse.ArgumentParser(add_help=False)
    importlib.import_module(f"tyval._tools.cli.commands.{command}").configure(parser)
    for action in parser._actions:
        for flag in action.option_strings or [action.metavar or action.dest]:
            yield f"$ tyval {command} {flag}"
            yield from (f"$ tyval {command} {flag} {choice}" for choice in action.choices or ())


def lines():
    made = {line for name in MODULES for line in module_lines(importlib.import_module(name))}
    made |= {line for command in COMMANDS for line in command_lines(command)}
    made |= {f"language: {usage}" for usage in [*function_names(), *(op.usage for op in OPS.values())] if usage}
    return sorted(made | {f"type: {name}" for name in SCALARS})


if __name__ == "__main__":
    SNAPSHOT.write_text("".join(f"{line}\n" for line in lines()), encoding="utf-8")
