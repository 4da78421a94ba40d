"""numexpr's few types, which it calls kinds, and `ulong`, which it lacks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tyval._base.errors import Error, shorten
from tyval._language.types.scalars import BOOL, BYTES, C128, F32, F64, I32, I64, U64
from tyval._language.types.specs import from_dtype

if TYPE_CHECKING:
    from tyval._language.types.base import Type


class Kind(NamedTuple):
    code: str
    class_: type
    """What stands for it in a signature. There, `float` has 32 bits."""
    type: Type


# In the order of promotion. Text of either sort is `bytes`; the operands decide which it is.
KINDS = {
    "bool": Kind("b", bool, BOOL),
    "int": Kind("i", np.int32, I32),
    "long": Kind("l", np.int64, I64),
    "ulong": Kind("u", np.uint64, U64),
    "float": Kind("f", float, F32),
    "double": Kind("d", np.float64, F64),
    "complex": Kind("c", complex, C128),
    "bytes": Kind("s", bytes, BYTES),
}
RANKS = {name: rank for rank, name in enumerate(KINDS)}
INTEGERS = ("int", "long", "ulong")
FLOATS = ("float", "double")
TEXT_DTYPES = "SUT"
KIND_OF_CLASS: dict[object, str] = {kind.class_: name for name, kind in KINDS.items()} | {str: "bytes"}


def kind_of_dtype(dtype: np.dtype[Any]) -> str:
    family: str = dtype.kind
    size = dtype.itemsize
    if family == "V" and not dtype.names:
        family = _ml_dtypes_family(dtype)
    if family == "i":
        return "long" if size > 4 else "int"
    if family == "u":
        return "ulong" if size > 4 else "long" if size == 4 else "int"
    if family == "f":
        return "double" if size > 4 else "float"
    if family in TEXT_DTYPES:
        return "bytes"
    if family in "bc":
        return "bool" if family == "b" else "complex"
    raise ValueError(f"unknown type {dtype.name}: an operand must hold booleans, numbers or text")


def _ml_dtypes_family(dtype: np.dtype[Any]) -> str:
    try:
        return {"float": "f", "integer": "i"}.get(from_dtype(dtype).kind, "V")
    except Error:
        return "V"


def kind_of_class(class_: Any) -> str:
    """The kind for an entry of a signature."""
    return KIND_OF_CLASS.get(class_) or kind_of_dtype(np.dtype(class_))


def kind_of_constant(value: object) -> str:
    if isinstance(value, np.generic):
        return kind_of_dtype(value.dtype)
    if isinstance(value, bool):
        return "bool"
    if isinstance(value, int):
        return "int" if -(2**31) <= value < 2**31 else "ulong" if 2**63 <= value < 2**64 else "long"
    for class_, kind in (float, "double"), (complex, "complex"), (str, "bytes"), (bytes, "bytes"):
        if isinstance(value, class_):
            return kind
    raise TypeError(f"an operand must be an expression, a number or text, not {shorten(value)}")
