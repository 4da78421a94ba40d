"""Tuples and sums, between Python's values and the leaves that plans work on."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import ConversionError, TypeMismatch, counted, shorten, unknown_name
from tyval._base.host_values import JsonString, Variant
from tyval._core.columns.survey import boxed, join_rows, split_rows, with_text_as
from tyval._core.values.value import describe
from tyval._interop.forms import is_array_like
from tyval._interop.importers import import_array
from tyval._interop.masks import Array, filled, is_array, split_mask, with_mask, zeroed_under_mask
from tyval._interop.nested import layout_of, value_from_leaves
from tyval._language.types.base import Type, is_nested, parts_of, tensor_of
from tyval._language.types.leaves import is_aggregate, leaf_types
from tyval._language.types.scalars import I32, JSON, UNIT, is_heap

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    Adapt = Callable[[Any, Type], Any]
    """Converts a scalar or an array to a type that is no tuple and no sum. For a nested one it gives the leaves."""


def to_leaves(value: Any, type_: Type, adapt: Adapt) -> list[Any]:
    """Scalars and arrays of exactly the leaves' types. Fields that a sum's value lacks are None."""
    element = type_.element
    if is_nested(element):
        return list(adapt(value, type_))
    if not is_aggregate(type_):
        return [adapt(value, type_)]
    if value is None:
        return [None] * element._leaves
    if is_array(value) or (isinstance(value, list) and _holds_rows(value, type_)):
        rows = import_array(value) if is_array(value) else np.fromiter(value, object, len(value))
        return _rows_to_leaves(rows, element, adapt)
    if element.kind == "tuple":
        if not isinstance(value, tuple | list) or len(value) != len(element.fields):
            raise TypeMismatch(f"expected {type_}, got {shorten(value)}", target=type_)
        pairs = zip(value, element.fields, strict=True)
        return [(), *(leaf for item, field in pairs for leaf in to_leaves(item, field, adapt))]
    if not isinstance(value, Variant) or type_.has_tensor != element.has_tensor:
        raise TypeMismatch(f"expected {type_}, got {shorten(value)}", target=type_)
    names = [constructor.name for constructor in element.constructors]
    if value.name not in names:
        raise unknown_name(f"constructor of {element}", str(value.name), names)
    leaves: list[Any] = [names.index(value.name)]
    for name, fields in element.constructors:
        if name == value.name and len(value.fields) != len(fields):
            raise TypeMismatch(f"{name} takes {counted(len(fields), 'field')}, got {shorten(value)}")
        items = value.fields if name == value.name else [None] * len(fields)
        leaves += [leaf for item, field in zip(items, fields, strict=True) for leaf in to_leaves(item, field, adapt)]
    return leaves


def _holds_rows(items: list[Any], type_: Type) -> bool:
    """A list is rows, as for any type. One that cannot be, because it holds bare fields, is taken for one tuple."""
    if type_.kind != "tuple":
        return True
    rows = [item for item in items if item is not None]
    return not type_.has_tensor and all(isinstance(row, tuple) and len(row) == len(type_.fields) for row in rows)


def _layouts(element: Type) -> tuple[list[tuple[str | None, int, int]], list[Type]]:
    """Each constructor's name, first field and number of fields; and all the fields."""
    layouts: list[tuple[str | None, int, int]] = []
    fields: list[Type] = []
    for name, own in element.constructors or [(None, element.fields)]:
        layouts.append((name, len(fields), len(own)))
        fields += own
    return layouts, fields


def _rows_to_leaves(rows: Any, element: Type, adapt: Adapt) -> list[Any]:
    layouts, fields = _layouts(element)
    data, mask = split_mask(rows)
    objects = np.fromiter(data.ravel().tolist(), object, data.size)
    if mask is not None:
        objects[mask.ravel()] = None
    by_name = {name: (tag, first, count) for tag, (name, first, count) in enumerate(layouts)}
    tags, columns, bad = split_rows(objects, by_name, len(fields), Variant)
    if bad >= 0:
        index = tuple(map(int, np.unravel_index(bad, data.shape)))
        raise ConversionError(f"cannot convert {shorten(objects[bad])} to {element}", index=index)
    is_none = (tags < 0).reshape(data.shape)
    leaves: list[Any] = [()]
    if element.kind == "sum":
        leaves = [with_mask(tags.reshape(data.shape), is_none if is_none.any() else None)]
    elif is_none.any() and not element.has_tensor:
        leaves = [with_mask(np.zeros(data.shape, UNIT.dtype), is_none)]
    for tag, (_, first, count) in enumerate(layouts):
        is_other = ((tags != tag) & (tags >= 0)).reshape(data.shape)
        for column, field in zip(columns[first : first + count], fields[first : first + count], strict=True):
            for leaf in to_leaves(np.fromiter(column, object, len(column)).reshape(data.shape), field, adapt):
                # A field that a row's constructor lacks is never looked at, so it does not make the column nullable.
                held, unknown = split_mask(leaf)
                leaf = np.zeros(data.shape, UNIT.dtype) if element.kind == "sum" and type(leaf) is tuple else leaf
                leaves.append(held if unknown is not None and not (unknown & ~is_other).any() else leaf)
    return leaves


def spread_over_rows(leaves: list[Any], type_: Type, spread: Adapt) -> list[Any]:
    """The leaves of a column of aggregates, with each scalar among them made an array too."""
    types = leaf_types(tensor_of(type_, (None,)))
    return [
        spread(leaf, leaf_type.element) if leaf_type.has_tensor and not is_array_like(leaf, leaf_type.element) else leaf
        for leaf, leaf_type in zip(leaves, types, strict=True)
    ]


def from_leaves(leaves: Iterator[Any], type_: Type) -> Any:
    """A tuple of columns stays a tuple; a column of a sum is an object array of `Variant`s.

    The fields of a constructor that was not chosen hold anything at all, so their tags are never trusted.
    """
    first, element = next(leaves), type_.element
    if is_nested(element):
        return nested_from_leaves([first, *itertools.islice(leaves, element._leaves - 1)], element)
    if not is_aggregate(type_):
        return as_json_data(first) if element is JSON else first
    layouts, fields = _layouts(element)
    if element.kind == "sum" and is_array(first):
        own = iter(_where_chosen(itertools.chain([first], leaves), element, False)[1:])
        columns = [_rows_of(own, field) for field in fields]
        tags, mask = split_mask(first)
        known = with_mask(np.clip(tags, 0, len(layouts) - 1), mask)
        rows = join_rows(python_values(known, I32).ravel().tolist(), layouts, columns, Variant)
        return with_mask(rows.reshape(first.shape), mask)
    parts = [list(itertools.islice(leaves, field._leaves)) for field in fields]
    if first is None:
        return None
    name, start, count = layouts[first or 0]
    values = [from_leaves(iter(parts[at]), fields[at]) for at in range(start, start + count)]
    return tuple(values) if name is None else Variant(name, *values)


def _where_chosen(leaves: Iterator[Any], type_: Type, is_other: Any) -> list[Any]:
    """Columns of leaves, with each of a logical type None in the rows that have another constructor."""
    if type_.kind not in ("tuple", "record", "sum"):
        own = list(itertools.islice(leaves, type_._leaves))
        if not type_._family or is_other is False:
            return own
        data, mask = split_mask(own[0])
        return [with_mask(data, is_other if mask is None else mask | is_other)]
    made = [head := next(leaves)]
    for index, fields in enumerate([fields for _, fields in type_.constructors] or [parts_of(type_)]):
        within = is_other | (filled(head, -1) != index) if type_.kind == "sum" else is_other
        made += [leaf for field in fields for leaf in _where_chosen(leaves, field, within)]
    return made


def nested_from_leaves(leaves: list[Any], element: Type, keeps_order: bool = False) -> Any:
    """A record or a collection; or from tensors, an object array of them."""
    if not is_array(first := leaves[0]):
        return value_from_leaves(leaves, element, keeps_order)
    columns = []
    for leaf, type_ in zip(_where_chosen(iter(leaves), element, False), leaf_types(element), strict=True):
        mask = split_mask(leaf)[1]
        if type_.kind != "items":
            columns.append([True] * first.size if mask is None else (~mask).ravel().tolist())
        if type_ is not UNIT:
            columns.append(python_values(leaf, type_).ravel().tolist())
    rows = np.fromiter(layout_of(element, keeps_order=keeps_order).rows_of(columns), object, first.size)
    return with_mask(rows.reshape(first.shape), split_mask(first)[1])


def as_json_data(value: Any) -> Any:
    """JSON data, or an array of it, with its strings marked so that no input takes them for text to parse."""
    if not is_array(value):
        return JsonString(str.__str__(value)) if isinstance(value, str) else value
    data, mask = split_mask(import_array(value))
    if data.dtype.kind not in "OUT":
        return value
    return with_mask(with_text_as(data.astype(object, copy=False), JsonString), mask)


def _rows_of(leaves: Iterator[Any], type_: Type) -> list[Any]:
    if type_.kind != "tuple":
        return python_values(from_leaves(leaves, type_), type_).ravel().tolist()
    mask = split_mask(next(leaves))[1]
    rows = list(zip(*(_rows_of(leaves, field) for field in type_.fields), strict=True))
    return rows if mask is None else list(filled(with_mask(np.fromiter(rows, object, len(rows)), mask.ravel()), None))


def python_values(tensor: Any, element: Type) -> Array:
    """An object array of the elements as scalars come back."""
    # What lies under a mask may be no value of a logical type.
    data, mask = split_mask(zeroed_under_mask(tensor) if element._family else tensor)
    is_plain = not (is_heap(element) or is_aggregate(element))
    values = (
        boxed(data.astype(element._physical.dtype, copy=False), describe(element)) if is_plain else data.astype(object)
    )
    if mask is not None:
        values[mask] = None
    return values
