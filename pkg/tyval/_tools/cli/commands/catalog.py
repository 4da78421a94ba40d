"""`tyval catalog`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._api.adapters import boundary_adapter
from tyval._base.errors import TypeMismatch
from tyval._language.types.base import Type
from tyval._language.types.scalars import SCALARS

if TYPE_CHECKING:
    import argparse
    from collections.abc import Sequence

COMMON_TYPES = (
    "u8", "u16", "u32", "u64", "u128", "i8", "i16", "i32", "i64", "i128", "f16", "f32", "f64", "bool", "str", "bytes",
    "json", "vec_f16", "vec_f32", "vec_f64", "vec_i8", "vec_i16", "vec_i32", "vec_i64",
)  # fmt: skip
LEGEND = """\
A  cannot fail and loses nothing; inserted automatically
a  cannot fail but may lose information; inserted automatically
B  can fail; runs for `as`, `convert` and a program's inputs
.  no adapter"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("types", nargs="*", metavar="TYPE", help="the types to show (default: the common ones)")
    parser.add_argument("--all", action="store_true", help="show every built-in type")


def execute(args: argparse.Namespace) -> None:
    print(grid(list(SCALARS) if args.all else args.types or COMMON_TYPES), LEGEND, sep="\n\n")


def grid(names: Sequence[str]) -> str:
    """A row for each source type, and a column for each target type under its row's number."""
    types = [Type(name) for name in names]
    for type_ in types:
        if type_.kind in ("tensor", "tuple"):
            raise TypeMismatch(f"adapters join scalar types, and {type_} is not one")
    width = max(len("from \\ to"), *(len(type_.name) for type_ in types))
    lines = ["   from \\ to".ljust(width + 3) + "".join(f"{number + 1:3}" for number in range(len(types)))]
    for number, source in enumerate(types, 1):
        lines.append(f"{number:2} {source.name:{width}}" + "".join(f"{_mark(source, target):>3}" for target in types))
    return "\n".join(lines)


def _mark(source: Type, target: Type) -> str:
    if (adapter := boundary_adapter(source, target)) is None:
        return "=" if source is target else "."
    return "A" if adapter.lossless else "a" if adapter.total else "B"
