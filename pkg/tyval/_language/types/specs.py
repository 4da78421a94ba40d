"""Types from what users write for them: names, dtypes and Python types. And the dtype of a type."""

from __future__ import annotations

import functools
import re
from typing import Any, cast

import numpy as np

from tyval._base.errors import TypeMismatch, UnknownName, UnsupportedError, shorten, unknown_name
from tyval._language.types.base import Type, custom_float, type_from
from tyval._language.types.family import FAMILIES, held_in_numpy
from tyval._language.types.formats import Encoding, FloatFormat
from tyval._language.types.scalars import BC32, BOOL, BYTES, C32, C128, F64, I64, SCALARS, STR

_PYTHON_TYPES: dict[object, Type] = {bool: BOOL, int: I64, float: F64, complex: C128, str: STR, bytes: BYTES}
_ALIASES = {
    "string": STR,
    **{python.__name__: type_ for python, type_ in _PYTHON_TYPES.items() if isinstance(python, type)},
    **{t._storage: t for t in SCALARS.values() if isinstance(t._storage, str) and len(t._storage) > 1},
}
_NICKNAMES = {
    "half": "f16", "single": "f32", "double": "f64", "bfloat": "bf16", "tf32": "float_e8m10_b127_ieee",
}  # fmt: skip
_USUAL_FLOATS = ("f8e4m3fn", "f8e5m2")
_CUSTOM_FLOAT = r"float_e(\d)m(\d\d?)_b(n?\d{1,3})_(ieee|fn|fnuz|finite)"


type_from.register(FloatFormat, custom_float)


def from_class(class_: type) -> Type:
    """For a class of scalars."""
    if class_ in _PYTHON_TYPES:
        return _PYTHON_TYPES[class_]
    for family in FAMILIES.values():
        if family.python_class is class_:
            return family.type_for(())
    return from_dtype(np.dtype(class_)) if issubclass(class_, np.generic) else type_from.dispatch(object)(class_)


def find_named(name: str) -> Type | None:
    """The scalar type with this short name, dtype name or custom-format name."""
    if found := SCALARS.get(name) or _ALIASES.get(name):
        return found
    if custom := re.fullmatch(_CUSTOM_FLOAT, name):
        exponent, mantissa, bias = custom.group(1, 2, 3)
        encoding = cast(Encoding, custom[4])
        try:
            format_ = FloatFormat(int(exponent), int(mantissa), bias=int(bias.replace("n", "-")), encoding=encoding)
        except ValueError as reason:
            raise TypeMismatch(f"{name} is not a possible format: {reason}") from None
        return custom_float(format_)
    return FAMILIES[name].type_for(()) if name in FAMILIES else None


def is_reserved(name: str) -> bool:
    """Whether a user's type cannot have this name. Those that came after the first release yield to the user's."""
    return name not in FAMILIES and find_named(name) not in (None, C32, BC32)


def unknown_type(name: str) -> UnknownName:
    if meant := _spelled_otherwise(name):
        others = f" (there are also {' '.join(meant[2:])})" if meant[2:] else ""
        return UnknownName(f"unknown type {shorten(name)}; did you mean {' or '.join(map(repr, meant[:2]))}?{others}")
    # A register's name is one letter from many a float's, and is seldom what was meant.
    known = [other for other, type_ in SCALARS.items() if type_.kind != "register" or "x" in name]
    return UnknownName(f"{unknown_name('type', name, known).message} (the types are {' '.join(SCALARS)})")


def _spelled_otherwise(name: str) -> list[str]:
    """The types that other tools' names stand for, such as `fp8`, `e4m3`, `half` and `INT8`."""
    name = name.lower()
    if found := find_named(_NICKNAMES.get(name, name)):
        return [found.name]
    parts = re.fullmatch(r"(?:(?:[a-z]*fp|f|float)(\d{1,3}))?_?(e\dm\d{1,2})?_?(fn|fnuz|fnu)?", name)
    bits, layout, encoding = parts.groups() if parts else (None, None, None)
    if not (bits or layout):
        return []
    pattern = rf"f{bits or '[0-9]+'}{layout or '(e.*)?'}{encoding or '[a-z]*'}"
    floats = [type_.name for type_ in SCALARS.values() if type_.kind == "float" and re.fullmatch(pattern, type_.name)]
    return sorted(floats, key=lambda other: other not in _USUAL_FLOATS)


@type_from.register(np.dtype)
@functools.lru_cache(maxsize=256)
def from_dtype(dtype: np.dtype[Any]) -> Type:
    """The element type that `dtype` stores, in either byte order."""
    if dtype.kind in "UT":
        return STR
    if dtype.kind == "S":
        return BYTES
    if held := held_in_numpy(dtype):
        return held._meant
    if dtype.kind in "mM":
        raise UnsupportedError(
            f"no tyval type has the unit of {dtype}; convert it with astype, to days or up to nanoseconds"
        )
    if dtype.names:
        native = dtype.newbyteorder("=")
        for type_ in SCALARS.values():
            if isinstance(type_._storage, list) and type_.dtype == native:
                return type_
    elif dtype.name in _ALIASES:
        return _ALIASES[dtype.name]
    if dtype.kind == "O":
        raise TypeMismatch("the object dtype does not say what it holds; name the type instead")
    raise UnsupportedError(f"no tyval type is stored as {dtype}")
