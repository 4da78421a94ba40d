"""The types that `evaluate` gives to values that nothing declares."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import ConversionError, TypeMismatch, shorten
from tyval._base.record_classes import declared_fields
from tyval._interop.forms import as_column, is_array_like, is_missing, narrowest_holding, scalar_type, survey
from tyval._interop.importers import NUMPY_KINDS
from tyval._language.types.base import Type, collection_of, list_of, tensor_of, tuple_of
from tyval._language.types.family import is_exact_number, levels_of, logical_type_of
from tyval._language.types.scalars import (
    BOOL,
    C128,
    F64,
    HOST,
    I64,
    I128,
    JSON,
    SCALARS,
    STR,
    U64,
    U128,
    UNIT,
    is_number,
)
from tyval._language.types.specs import from_dtype

if TYPE_CHECKING:
    from collections.abc import Collection

    from tyval._interop.masks import Array


def infer(value: Any) -> tuple[Type, bool, Any]:
    """The type, whether it is weak like a literal, and the value in a form that needs no second import.

    None is a weak `unit`, which the checker reads as the literal None. A column with no values is a weak tensor.
    """
    class_ = type(value)
    if class_ is np.ndarray and value.dtype != object and value.dtype.kind not in NUMPY_KINDS and not value.dtype.names:
        return tensor_of(from_dtype(value.dtype), (None,) * value.ndim), False, value
    if class_ is float or class_ is complex:
        return F64 if class_ is float else C128, True, value
    if class_ is int:
        if (holder := narrowest_holding(value, value, (I64, I128, U128))) is None:
            raise ConversionError(f"no integer type holds {shorten(value)}")
        return holder, True, value
    if is_missing(value):
        if isinstance(value, np.datetime64 | np.timedelta64) and np.datetime_data(value.dtype)[0] != "generic":
            return from_dtype(value.dtype), False, None
        return UNIT, True, None
    if isinstance(value, tuple):
        return tuple_of(infer(item)[0] for item in value) if value else UNIT, False, value
    if declared_fields(class_) is not None:
        return Type(class_), False, value
    if isinstance(value, set | frozenset):
        return collection_of("set", _item_type(value)), False, value
    if not is_array_like(value, None):
        return (scalar_type(value)[0] or infer(int(value))[0])._meant, False, value

    column = as_column(value)
    element = _held_by(column.values) if column.type is HOST else column.type._meant
    if element is JSON and class_ is list:
        return JSON, False, value
    if element and element._nests and isinstance(value, list):
        return list_of(element), False, value
    return tensor_of(element or F64, (None,) * column.ndim), element is None and column.ndim > 0, column


def infer_as_in_python(value: Any) -> tuple[Type, bool, Any]:
    """The same, but with a list as a list and a named tuple as a record."""
    if isinstance(value, tuple) and declared_fields(type(value)) is not None:
        return Type(type(value)), False, value
    return (list_of(_item_type(value)), False, value) if type(value) is list else infer(value)


def _item_type(items: Collection[Any]) -> Type:
    """Tuples are taken field by field."""
    present = [item for item in items if item is not None]
    classes = set(map(type, present))
    if len(classes) == 1 and declared_fields(*classes) is not None:
        return Type(*classes)
    if classes == {list} and not any(isinstance(inner, list | dict) for item in present for inner in item):
        return list_of(_item_type([inner for item in present for inner in item]))
    if classes == {tuple} and len(set(map(len, present))) == 1 and present[0]:
        return tuple_of([_item_type(column) for column in zip(*present, strict=True)])
    return _held_by(np.fromiter(present, object, len(present))) or UNIT


def _held_by(objects: Array) -> Type | None:
    nulls, examples, least, greatest = survey(objects, None)
    types = {I64 if type(example) is int else _scalar_or_vec(example) for example in examples}
    if any(map(levels_of, types)) and all(type_ is STR or levels_of(type_) for type_ in types):
        return types.pop() if len(types) == 1 else STR
    families = {type_._family for type_ in types}
    if len(families) == 1 and (family := families.pop()) and all(map(logical_type_of, examples)):
        return family.type_of_column((objects.ravel() if nulls is None else objects[~nulls]).tolist())
    if exact := next((type_._family for type_ in types if is_exact_number(type_)), None):
        # Integers join exact numbers, and NaN among them is None.
        nulls, examples, _, _ = survey(objects, exact.type_for(()))
        if all(type(example) is int or isinstance(example, exact.python_class or ()) for example in examples):
            return exact.type_of_column((objects.ravel() if nulls is None else objects[~nulls]).tolist())
    if I64 in types and (least, greatest) != (0, 0):
        types = types - {I64} | {narrowest_holding(least, greatest, (I64, U64, I128, U128)) or F64}
    if len(types) <= 1:
        return types.pop() if types else None
    if JSON in types:
        return JSON
    if all(is_number(type_) or type_ is BOOL for type_ in types):
        kinds = {type_.kind for type_ in types}
        return C128 if "complex" in kinds else F64 if "float" in kinds else I64 if types <= {I64, BOOL} else I128
    raise TypeMismatch(f"a column of objects mixes {' and '.join(sorted(map(str, types)))}; declare its type")


def _scalar_or_vec(example: Any) -> Type:
    if isinstance(example, np.ndarray) and example.ndim == 1 and f"vec_{from_dtype(example.dtype)}" in SCALARS:
        return SCALARS[f"vec_{from_dtype(example.dtype)}"]
    if declared_fields(type(example)) is not None and not isinstance(example, tuple):
        return Type(type(example))
    return (scalar_type(example)[0] or F64)._meant
