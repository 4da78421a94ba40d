"""Arrow's columns of types that tyval lacks, in types that it has."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from tyval._api.adapters import convert
from tyval._interop.importers import import_array
from tyval._language.types.scalars import JSON

_HEX_OF_BYTE = np.array([f"{byte:02x}" for byte in range(256)], "S2")
_UUID_GROUPS = "(.{8})(.{4})(.{4})(.{4})(.{12})"


def is_tensor(type_: Any) -> bool:
    return isinstance(type_, pa.FixedShapeTensorType)


def flattened(array: Any) -> tuple[list[int], Any]:
    """The shape of tensors or nested lists of fixed sizes, and their items. Those of a null list are null."""
    shape = [len(array)]
    while types.is_fixed_size_list(array.type) or is_tensor(array.type):
        if is_tensor(array.type):
            axes, array = _in_logical_order(array)
        else:
            axes = (array.type.list_size,)
        shape += axes
        size = array.type.list_size
        items = array.values.slice(array.offset * size, len(array) * size)
        if array.null_count:
            items = items.take(pa.array(np.arange(len(items)), mask=np.repeat(_nulls(array), size)))
        array = items
    return shape, array


def taken(array: Any, rows: Any) -> Any:
    if (plain := without_views(array.type)) == array.type:
        return array.take(rows)
    return array.cast(plain).take(rows).cast(array.type)


def without_views(type_: Any) -> Any:
    """Polars saves text as views, from which Arrow can neither take rows nor decode a dictionary."""

    def field(of: Any) -> Any:
        return of.with_type(without_views(of.type))

    if types.is_dictionary(type_):
        return pa.dictionary(type_.index_type, without_views(type_.value_type), type_.ordered)
    if types.is_struct(type_):
        return pa.struct(map(field, type_))
    if types.is_map(type_):
        return pa.map_(field(type_.key_field), field(type_.item_field), type_.keys_sorted)
    if types.is_large_list(type_):
        return pa.large_list(field(type_.value_field))
    if types.is_list(type_) or types.is_fixed_size_list(type_):
        return pa.list_(field(type_.value_field), getattr(type_, "list_size", -1))
    return (
        pa.large_string()
        if types.is_string_view(type_)
        else pa.large_binary()
        if types.is_binary_view(type_)
        else type_
    )


def as_text(array: Any) -> Any:
    """Dates, decimals and the like. A column that has no text raises one of Arrow's errors or a `ValueError`."""
    # This takes as long to import as the rest of pyarrow.
    from pyarrow import compute as pc

    if _is_uuid(array.type):
        stored = array.storage
        codes = np.frombuffer(stored.buffers()[1], np.uint8, 16 * len(array), 16 * stored.offset)
        digits = pa.array(_HEX_OF_BYTE[codes].view("S32"), mask=_nulls(array)).cast(pa.large_string())
        return pc.replace_substring_regex(digits, _UUID_GROUPS, r"\1-\2-\3-\4-\5")
    text = array.cast(pa.large_string())
    # Arrow writes a remark in place of such a date.
    if types.is_temporal(array.type) and pc.starts_with(text, "<").true_count:
        raise ValueError("a date or a time is out of range")
    return text


def as_json_data(array: Any) -> Any:
    """A nested column as an array of dicts and lists, with text for the dates, decimals and UUIDs in them."""
    array = _with_text_leaves(array)
    if _has_map(array.type):
        # pyarrow would give lists of pairs.
        return np.fromiter(convert(import_array(array), JSON).tolist(), object, len(array))
    return np.fromiter(array.to_pylist(), object, len(array))


def _has_map(type_: Any) -> bool:
    return types.is_map(type_) or any(_has_map(type_.field(index).type) for index in range(type_.num_fields))


def _with_text_leaves(array: Any) -> Any:
    type_ = array.type
    if not _has_foreign_leaf(type_):
        return array
    if is_tensor(type_):
        return _in_logical_order(array)[1]
    if types.is_struct(type_):
        members = [_with_text_leaves(member) for member in array.flatten()]
        return pa.StructArray.from_arrays(members, [field.name for field in type_], mask=array.is_null())
    if not types.is_nested(type_):
        return as_text(array)
    # A null offset makes a null list.
    nulls = np.append(_nulls(array), False)
    if types.is_map(type_):
        offsets = pa.array(array.offsets.to_numpy(), mask=nulls)
        return pa.MapArray.from_arrays(offsets, _with_text_leaves(array.keys), _with_text_leaves(array.items))
    ends = np.cumsum(array.value_lengths().fill_null(0).to_numpy(), dtype=np.int64)
    return pa.LargeListArray.from_arrays(pa.array(np.append(0, ends), mask=nulls), _with_text_leaves(array.flatten()))


def _has_foreign_leaf(type_: Any) -> bool:
    if types.is_nested(type_):
        return any(_has_foreign_leaf(type_.field(index).type) for index in range(type_.num_fields))
    # A duration's text is a bare count, which would lose its unit.
    is_moment = types.is_temporal(type_) and not types.is_duration(type_)
    return is_moment or types.is_decimal(type_) or _is_uuid(type_) or is_tensor(type_)


def _in_logical_order(tensors: Any) -> tuple[tuple[int, ...], Any]:
    """The shape of each tensor, and lists of their items with the last axis running fastest."""
    type_, lists = tensors.type, tensors.storage
    if not type_.permutation:
        return tuple(type_.shape), lists
    size = math.prod(type_.shape)
    order = np.arange(size).reshape(type_.shape).transpose(type_.permutation)
    places = (lists.offset + np.arange(len(lists)))[:, None] * size + order.reshape(-1)
    return order.shape, pa.FixedSizeListArray.from_arrays(lists.values.take(places.ravel()), size, mask=lists.is_null())


def _is_uuid(type_: Any) -> bool:
    return getattr(type_, "extension_name", None) == "arrow.uuid"


def _nulls(array: Any) -> Any:
    return array.is_null().to_numpy(zero_copy_only=False)
