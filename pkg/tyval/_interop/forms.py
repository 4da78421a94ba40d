"""What an argument is, in tyval's terms. Conversion to the declared type is left to the plan."""

from __future__ import annotations

import array
import itertools
import operator
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tyval._base.errors import ConversionError, ShapeError, TypeMismatch, shorten
from tyval._base.host_values import Ext, JsonString, Variant
from tyval._base.record_classes import declared_fields, has_members
from tyval._core.columns.column import Column
from tyval._core.columns.survey import survey_objects
from tyval._core.values.value import Box, accepted, describe, is_exactly
from tyval._interop.importers import column_reader, import_array
from tyval._interop.masks import Array, either, filled, first_none, with_mask
from tyval._language.types.base import Type, tensor_of
from tyval._language.types.dims import shape_text
from tyval._language.types.family import (
    FAMILIES,
    is_exact_number,
    levels_of,
    logical_text,
    logical_type_of,
    source_for,
    to_physical,
)
from tyval._language.types.scalars import (
    BOOL,
    BYTES,
    C128,
    EXT,
    F64,
    HANDLE,
    HOST,
    I64,
    I128,
    JSON,
    SCALARS,
    STR,
    U64,
    U128,
    UNIT,
    integer_range,
    is_custom,
    is_heap,
    is_number,
    is_real,
    lane_count,
    takes_last_axis,
)  # fmt: skip
from tyval._language.types.specs import find_named, from_dtype

if TYPE_CHECKING:
    from collections.abc import Iterable

    from tyval._core.values.value import Descriptor

_PLAIN_CLASSES: dict[type, Type] = {bool: BOOL, float: F64, complex: C128, str: STR, bytes: BYTES}
_LISTED_NUMBERS = int, float, np.number, np.bool_
_NUMPY_TIMES = np.datetime64, np.timedelta64
_DEEPEST_LIST, _MOST_LANES = 64, 16
_INTEGER_TYPES = I64, U64, I128, U128
_ARRAYS, _LISTS = (np.ndarray, Column), (list, tuple, range)
_PROTOCOLS = ("__dlpack__", "__arrow_c_array__", "__arrow_c_stream__", "__array_interface__")


class Form(NamedTuple):
    """All that a plan needs to know of an argument."""

    source: Type
    """Its type, or its elements'."""
    is_array: bool = False
    nullable: bool = False
    is_foreign: bool = False
    """Whether only the block loop can read its storage."""
    has_mask: bool = False
    read: Type | None = None
    """For a record or a collection: the input's type, with only the fields that the program reads."""


def missing_markers() -> tuple[object, ...]:
    # Another thread may be part of the way through importing either.
    pandas, masked = sys.modules.get("pandas"), sys.modules.get("numpy.ma")
    return None, getattr(pandas, "NA", None), getattr(pandas, "NaT", None), getattr(masked, "masked", None)


def is_missing(value: object) -> bool:
    if isinstance(value, _NUMPY_TIMES):
        return bool(np.isnat(value))
    return value is None or any(value is marker for marker in missing_markers())


def is_array_like(value: object, declared: Type | None) -> bool:
    if isinstance(value, _ARRAYS):
        return declared is not HANDLE or value.dtype == object
    if declared is HANDLE or isinstance(value, np.generic):
        return False
    if isinstance(value, _LISTS):
        return declared is None or declared.kind not in ("json", "vec", "unit", "list", "set", "dict")
    if declared_fields(type(value)) is not None or (declared is JSON and has_members(type(value))):
        # Asking it would run its `__getattr__`.
        return False
    return hasattr(value, "__array__") or isinstance(value, array.array) or any(hasattr(value, p) for p in _PROTOCOLS)


def classify(value: Any, declared: Type, is_lenient: bool) -> tuple[Form, Any]:
    """The form of an argument for an input of a scalar or tensor type, and the object to hand to the plan.

    With `is_lenient`, a Python number is rounded here, which loses its flags and saves a plan.
    """
    element = declared.element
    if not is_array_like(value, declared):
        if is_missing(value):
            return Form(element, declared.has_tensor, nullable=True), None
        if declared.has_tensor:
            raise ShapeError(f"expected {declared}, got the scalar {shorten(value)}")
        return _scalar(value, declared, is_lenient)

    if declared.kind == "register" and (taken := _taken_as_it_is(value, declared, is_lenient)) is not None:
        return Form(declared), taken
    column = as_column(value)
    if element.kind == "register" and _holds_lanes(column):
        if column.ndim == 1 and column_reader(type(value)):  # type: ignore[arg-type]
            raise rows_are_no_lanes(element, column.type)
        return _registers(column, declared)
    if declared.kind == "vec" and _is_numeric(column) and column.ndim == 1 and first_none(column) is None:
        return _vec(column.values, declared)
    if column.ndim == 0 and not declared.has_tensor:
        return classify(_only_item(column, declared), declared, is_lenient)
    if not column.is_strided and (_is_numeric(column) if element.kind == "vec" else holds_codes(column, element)):
        # The items of vecs, or the codes of a format, must be one array.
        column = Column(column.values, column.nulls)
    source, is_foreign = _element_form(column, element)
    shape, nulls = column.shape, column.nulls
    if source.kind == "vec" and column.is_strided:
        shape, nulls = shape[:-1], None if column.mask is None else np.asarray(column.mask.any(-1))
    elif source is HOST:
        nulls = either(nulls, survey(column.values, element)[0])
    if declared.has_tensor and len(shape) != len(declared.shape):
        raise ShapeError(f"expected {declared}, got shape {shape_text(shape)}")
    if nulls is None:
        return Form(source, True, False, is_foreign), column.values if column.is_strided else column
    return Form(source, True, True, is_foreign, True), column if nulls is column.nulls else column.with_nulls(nulls)


def as_column(value: Any) -> Column:
    """Anything that `is_array_like`."""
    if not isinstance(value, _LISTS):
        return import_array(value)
    if _is_bottomless(value):
        return Column(np.fromiter(value, object, len(value)))
    try:
        # NumPy would read [1, 2**63] as floats.
        return Column(np.array(_with_listed_rows(value) if _has_foreign_rows(value) else value, dtype=object))
    except ConversionError:
        raise
    except ValueError:
        return Column(np.fromiter(value, object, len(value)))


def _is_bottomless(items: Any) -> bool:
    """Whether lists nest deeper than any array. NumPy would walk all of one that holds itself."""
    for _ in range(_DEEPEST_LIST + 1):
        if not (isinstance(items, list | tuple) and items):
            return False
        items = items[0]
    return True


def _has_foreign_rows(items: Any) -> bool:
    """Whether nested lists hold arrays of which NumPy would take the bare numbers."""
    for _ in range(_DEEPEST_LIST):
        if not (items and is_array_like(items[0], None)):
            break
        classes = set(map(type, items))
        if classes == {np.ndarray}:
            return any(dtype.kind in "mMT" for dtype in set(map(operator.attrgetter("dtype"), items)))
        if not classes <= {list, tuple, range}:
            return True
        if not (items[0] and is_array_like(items[0][0], None)):
            break
        items = list(itertools.chain.from_iterable(items))
    return False


def _with_listed_rows(item: Any, depth: int = 0) -> Any:
    """The same nested lists, with objects and None for each array in them."""
    if isinstance(item, list | tuple | range):
        is_nested = item and depth < _DEEPEST_LIST and is_array_like(item[0], None)
        return [_with_listed_rows(row, depth + 1) for row in item] if is_nested else item
    if not is_array_like(item, None):
        return item
    column = import_array(item)
    if is_number(column.type) or column.type is BOOL or (column.is_strided and is_heap(column.type)):
        return filled(with_mask(column.values.astype(object), column.nulls), None)
    # NumPy's scalars keep their types, as the Python objects that it would make of them do not.
    return np.fromiter(np.asarray(item).flat, object).reshape(column.shape)


def survey(data: Array, element: Type | None) -> tuple[Array | None, list[Any], int, int]:
    nan_is_missing = element is not None and bool(element.kind in ("str", "bytes") or levels_of(element))
    nan_is_missing |= element is not None and is_exact_number(element)
    holders = () if element is HANDLE else (*_NUMPY_TIMES, np.ndarray, Box)
    return survey_objects(data, missing_markers(), nan_is_missing, holders, _holds_none)


def with_nan_missing(objects: Array) -> Column:
    column = import_array(objects)
    nulls = either(column.nulls, survey(column.values, STR)[0])
    return column if nulls is None else column.with_nulls(nulls)


def _holds_none(item: Any) -> bool:
    """For a NumPy time, a `Value`, or an array of no axes."""
    if isinstance(item, Box):
        return item._carrier == "none"
    return is_missing(item[()] if isinstance(item, np.ndarray) else item)


def _is_numeric(column: Column) -> bool:
    return column.dtype.kind not in "OUTS" and not column.type._family


def _only_item(column: Column, declared: Type) -> Any:
    if first_none(column) is not None:
        return None
    data = column.values
    if column.type._family:
        return _boxed(data, column.type)
    return _boxed(data, declared) if holds_codes(data, declared) and declared.kind != "registered" else data[()]


def holds_codes(data: Any, element: Type) -> bool:
    """Whether an array is the storage of a type that has no dtype of its own."""
    if not ((element.kind == "registered" or is_custom(element)) and isinstance(data, _ARRAYS)):
        return False
    # StringDType has no byte order to change.
    return bool((data.dtype if data.dtype.isnative else data.dtype.newbyteorder("=")) == element.dtype)


def _element_form(column: Column, element: Type) -> tuple[Type, bool]:
    """The type of the elements, and whether only the block loop can read them."""
    dtype = column.dtype
    if holds_codes(column, element):
        return element, not dtype.isnative
    source = column.type
    if element.kind == "vec" and _is_numeric(column):
        if (vec := SCALARS.get(f"vec_{source}")) is None:
            raise TypeMismatch(f"a column of {element} takes signed integers or floats, not {source}")
        return vec, True
    return source, source is HOST or source._meant is not source or not (column.is_strided and dtype == source.dtype)


def _vec(data: Array, declared: Type) -> tuple[Form, Any]:
    source = from_dtype(data.dtype)
    # There is no vec of other numbers, but a wider one holds them.
    vec = SCALARS.get(f"vec_{source}") or SCALARS["vec_f64" if source.kind == "float" else "vec_i64"]
    if source.kind not in ("bool", "integer", "float") or source.bits > 64:
        raise TypeMismatch(f"expected {declared}, got an array of {source}", source=source, target=declared)
    if source is U64 and data.size and data.max() > integer_range(I64)[1]:
        raise ConversionError(f"cannot convert {data.max()} from u64 to an element of {declared}")
    return Form(vec), np.ascontiguousarray(data, vec.part.dtype)


def _holds_lanes(column: Column) -> bool:
    """Whether an array for a register has numbers, as opposed to whole registers."""
    if column.type is HOST:
        return column.ndim > 0 and any(isinstance(item, _LISTED_NUMBERS) for item in column.values.flat[:_MOST_LANES])
    return column.ndim > 0 and (is_real(column.type) or column.type is BOOL)


def rows_are_no_lanes(register: Type, source: Type) -> TypeMismatch:
    """For a table's column of numbers, which may happen to have as many rows as the register has lanes."""
    message = f"expected {register}, got a column of single numbers; give each row a list of {lane_count(register)}"
    return TypeMismatch(message, source=source, target=register)


def _registers(column: Column, declared: Type) -> tuple[Form, Any]:
    """The last axis has the lanes. Those of another type go as vecs, which the plan converts."""
    register, (*rows, count) = declared.element, column.shape
    if count != lane_count(register) or (declared.has_tensor and len(rows) != len(declared.shape)):
        wanted = f"{declared}, with its {lane_count(register)} lanes on the last axis"
        raise ShapeError(f"expected {wanted}, got shape {shape_text(column.shape)}")
    data, nulls = column.values, None if column.mask is None else np.asarray(column.mask.any(-1))
    if not rows and nulls is not None and nulls.item():
        return Form(register, nullable=True), None
    if column.type is HOST and not rows:
        return _listed_vec(data.tolist(), register)
    if column.type is HOST:
        data = np.fromiter(data.reshape(-1, count).tolist(), object, data.size // count).reshape(rows)
    elif column.type is register.part:
        data = np.ascontiguousarray(data, register.part.dtype).view(register.dtype).reshape(rows)
    else:
        form, data = _vec(data, register)
        return classify(Column(data, column.nulls), tensor_of(form.source, declared.shape), is_lenient=False)
    return classify(Column(data, nulls), declared, is_lenient=False)


def _boxed(item: Any, type_: Type) -> Box:
    holder = Box()
    holder._fill_bytes(describe(type_), np.asarray(item, type_._physical.dtype).tobytes())
    return holder


def _boxed_logical(value: Any, type_: Type) -> Box:
    """As a `Box`, since a plan takes no instance of a subclass."""
    assert type_._family is not None
    holder, descriptor = Box(), describe(type_)
    try:
        stored = int(to_physical(type_, value)).to_bytes(
            type_._physical.bits // 8, "little", signed=type_._physical.signed
        )
    except (OverflowError, ValueError):
        raise ConversionError(f"cannot convert {shorten(value)} to {type_}: {type_._family.range_of(type_)}") from None
    holder._fill_bytes(descriptor, stored)
    return holder


def _scalar(value: Any, declared: Type, is_lenient: bool) -> tuple[Form, Any]:
    if declared.kind == "registered":
        if not (isinstance(value, np.generic) and value.dtype == declared.dtype):
            message = f"a {declared} is given as a NumPy {declared.dtype}, not as {shorten(value)}"
            raise TypeMismatch(message, target=declared)
        return Form(declared), np.array(value)
    if declared is HANDLE and isinstance(value, np.ndarray):
        return Form(HANDLE), value
    if isinstance(value, Box):
        return (Form(declared, nullable=True), None) if value._carrier == "none" else (Form(value._type), _held(value))
    if (taken := _taken_as_it_is(value, declared, is_lenient)) is not None:
        return Form(declared), taken
    if declared.kind == "vec" and isinstance(value, _LISTS):
        return _listed_vec(value, declared)
    if declared is JSON and (isinstance(value, int | tuple) or has_members(type(value))):
        return Form(JSON), value
    if isinstance(value, str) and type(value) is not JsonString and not levels_of(declared):
        value = str.__str__(value)
    elif own := source_for(type(value), declared):
        return Form(own), value
    try:
        source, value = scalar_type(value)
    except ConversionError:
        # A float takes what has too many digits for an exact number.
        if declared.kind != "float" or (text := logical_text(value)) is None:
            raise
        return Form(STR), text
    if source is None:
        return _huge_integer(value, declared)
    if source is STR and not is_exactly(value, describe(STR)):
        raise ConversionError(f"cannot convert {shorten(value)} from str to {declared}: it has a lone surrogate")
    return Form(source), value


def _taken_as_it_is(value: Any, declared: Type, is_lenient: bool) -> Any:
    """What the plan gets, if the core converts the value by itself; otherwise None."""
    if declared.kind in ("json", "ext", "handle") or is_lenient:
        return accepted(value, describe(declared))
    return value if is_exactly(value, describe(declared)) else None


def _held(box: Box) -> Any:
    if box._type.kind not in ("json", "ext", "handle"):
        return box
    held = box._unboxed()
    return JsonString(held) if box._type is JSON and type(held) is str else held


def scalar_type(value: Any) -> tuple[Type | None, Any]:
    """The type of a Python or NumPy scalar, and the value as a plan takes it. None for an integer that has no type."""
    if isinstance(value, Box):
        return value._type, _held(value)
    if isinstance(value, _NUMPY_TIMES):
        held = import_array(np.asarray(value))
        return held.type, held.values.item()
    if isinstance(value, np.generic) and not isinstance(value, str | bytes):
        source = from_dtype(value.dtype)
        return source, _boxed(value, source)
    if type(value) not in _PLAIN_CLASSES and (own := source_for(type(value), STR)):
        return own, value
    for class_, source in _PLAIN_CLASSES.items():
        if isinstance(value, class_):
            return source, value if type(value) is class_ else str.__str__(value) if class_ is str else class_(value)
    if isinstance(value, int):
        return narrowest_holding(int(value), int(value), _INTEGER_TYPES), int(value)
    if isinstance(value, bytearray | memoryview):
        return BYTES, bytes(value)
    if isinstance(value, list | Mapping):
        return JSON, value
    if isinstance(value, Ext):
        return EXT, value
    if isinstance(value, tuple) and not value:
        return UNIT, ()
    if logical := logical_type_of(value):
        return logical, _boxed_logical(value, logical)
    hint = "; declare the input's sum type" if isinstance(value, Variant) else ""
    # An object's repr may show fields that no program reads.
    shown = f": {shorten(value)}" if hint or type(value).__module__ == "builtins" else ""
    raise TypeMismatch(f"no tyval type holds a {type(value).__name__}{shown}{hint}")


def sources_of(class_: type, declared: Type) -> list[Descriptor]:
    """The types that `classify` gives to plain objects of a class, in the order to try them."""
    sources: Iterable[Type] = ()
    if class_ is np.ndarray and takes_last_axis(declared):
        sources = [type_ for type_ in SCALARS.values() if type_.kind == "vec"]
    elif class_ in (list, tuple) and takes_last_axis(declared):
        sources = SCALARS["vec_i64"], SCALARS["vec_f64"]
    elif class_ is dict or (declared is JSON and (class_ in (bool, int, tuple) or has_members(class_))):
        sources = [JSON]
    elif declared._family and class_ is declared._family.python_form(declared).class_:
        sources = [declared]
    elif not (declared is JSON and issubclass(class_, str)) and (own := source_for(class_, declared)):
        sources = [own]
    elif class_ is int:
        sources = _INTEGER_TYPES
    elif class_ in _PLAIN_CLASSES or class_ in (np.str_, JsonString):
        sources = [_PLAIN_CLASSES.get(class_, STR)]
    elif families := [family for family in FAMILIES.values() if family.python_class is class_]:
        # An exact number's text has its own scale, which only `classify` finds.
        sources = [] if families[0].is_exact_number and not is_number(declared) else [families[0].type_for(())]
    elif issubclass(class_, np.generic) and (named := find_named(np.dtype(class_).name)):
        sources = [named] if is_number(named) or named is BOOL else []
    return [describe(source) for source in sources]


def narrowest_holding(least: int, greatest: int, candidates: Iterable[Type]) -> Type | None:
    return next((t for t in candidates if integer_range(t)[0] <= least and greatest <= integer_range(t)[1]), None)


def _huge_integer(value: int, declared: Type) -> tuple[Form, Any]:
    if declared is BOOL:
        return Form(BOOL), True
    if value.bit_length() <= 4096 and (declared is STR or (is_number(declared) and declared.kind != "integer")):
        return Form(STR), str(value)
    raise ConversionError(f"cannot convert {shorten(value)} from int to {declared}: it is out of range")


def _listed_vec(items: Any, declared: Type) -> tuple[Form, Any]:
    data = np.fromiter(items, object, len(items))
    mask, examples, least, greatest = survey(data, None)
    # NumPy counts a duration among its integers.
    are_numbers = not any(isinstance(item, np.timedelta64) for item in examples)
    if mask is not None or not (are_numbers and all(isinstance(item, _LISTED_NUMBERS) for item in examples)):
        raise ConversionError(f"cannot convert {shorten(items)} from list to {declared}: it must hold only numbers")
    if not all(isinstance(item, int | np.integer | np.bool_) for item in examples):
        # Beside floats, an f64 would round a large integer.
        is_exact = declared.part.kind != "integer" or (least >= -(2**53) and greatest <= 2**53)
        source = F64 if is_exact or not all(item % 1 == 0 for item in items) else I64
    elif narrowest_holding(least, greatest, [I64]) or declared.part.kind == "integer":
        source = I64
    else:
        source = F64
    try:
        return _vec(data.astype(source.dtype), declared)
    except OverflowError:
        raise ConversionError(f"cannot convert {shorten(items)} from list to {declared}: out of range") from None
