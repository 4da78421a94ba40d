"""Types from what users write for them: names, dtypes and Python types. And the dtype of a type."""

from __future__ import annotations

import functools
import re
from typing import Any

import numpy as np

from tyval._base.errors import Error, Source, TypeMismatch, UnknownName, UnsupportedError, shorten, unknown_name
from tyval._language.types.base import Type, custom_float
from tyval._language.types.formats import FloatFormat
from tyval._language.types.scalars import BOOL, BYTES, C128, F64, I64, SCALARS, STR, is_custom, is_narrow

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


def from_spec(spec: object) -> Type:
    if isinstance(spec, str):
        return SCALARS.get(spec) or _from_text(spec)
    if isinstance(spec, FloatFormat):
        return custom_float(spec)
    if isinstance(spec, type) and spec in _PYTHON_TYPES:
        return _PYTHON_TYPES[spec]
    if isinstance(spec, np.dtype) or (isinstance(spec, type) and issubclass(spec, np.generic)):
        return from_dtype(np.dtype(spec))
    raise TypeMismatch(f"expected a type's name, a dtype, a FloatFormat or a Python scalar type, got {shorten(spec)}")


def find_named(name: str) -> Type | None:
    """The scalar type with this short name, dtype name or custom-format name."""
    if found := SCALARS.get(name) or _ALIASES.get(name):
        return found
    if custom := re.fullmatch(_CUSTOM_FLOAT, name):
        exponent, mantissa, bias, encoding = custom.groups()
        try:
            format_ = FloatFormat(int(exponent), int(mantissa), bias=int(bias.replace("n", "-")), encoding=encoding)
        except ValueError as reason:
            raise TypeMismatch(f"{name} is not a possible format: {reason}") from None
        return custom_float(format_)
    return None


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


@functools.lru_cache(maxsize=256)
def _from_text(text: str) -> Type:
    from tyval._language.check.written_types import read_type

    try:
        return find_named(text) or read_type(text)
    except Error as error:
        raise error._locate(Source(text)) from None


@functools.lru_cache(maxsize=256)
def from_dtype(dtype: np.dtype[Any]) -> Type:
    """The element type that `dtype` stores, in either byte order."""
    if dtype.kind in "UT":
        return STR
    if dtype.kind == "S":
        return BYTES
    if dtype.kind in "mM":
        raise UnsupportedError(f"dates and durations ({dtype}) are not supported; convert them to integers first")
    if dtype.names:
        native = dtype.newbyteorder("=")
        for type_ in SCALARS.values():
            if isinstance(type_._storage, list) and dtype_of(type_) == native:
                return type_
    elif dtype.name in _ALIASES:
        return _ALIASES[dtype.name]
    if dtype.kind == "O":
        raise TypeMismatch("the object dtype does not say what it holds; name the type instead")
    raise UnsupportedError(f"no tyval type is stored as {dtype}")


@functools.lru_cache(maxsize=256)
def dtype_of(element: Type) -> np.dtype[Any]:
    storage = element._storage
    if is_narrow(element) and not hasattr(np, storage) and not is_custom(element):
        # Importing ml_dtypes can take longer than importing NumPy, so it waits until one of its types is wanted.
        import ml_dtypes

        if (storage := getattr(ml_dtypes, storage, None)) is None:
            raise UnsupportedError(f"arrays of {element} need a newer ml_dtypes than {ml_dtypes.__version__}")
    dtype: np.dtype[Any] = np.dtype(storage)
    return dtype
