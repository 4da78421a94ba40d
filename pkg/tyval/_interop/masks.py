"""None among a tensor's elements. A tensor is an ndarray, or a `Column` if it may have None in it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from tyval._core.columns.column import Column
from tyval._core.columns.encodings import packed

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

Array: TypeAlias = "np.ndarray[Any, Any]"
"""In the engine's signatures it also stands for a `Column`, which has an array's shape and ways to rearrange it."""
Nulls: TypeAlias = "Array | Column | None"


def is_array(value: object) -> bool:
    """Whether a value is an array, with or without None in it."""
    return type(value) is Column or isinstance(value, np.ndarray)


def is_masked(value: object) -> bool:
    return type(value) is Column and value.nulls is not None


def values_of(tensor: Any) -> Any:
    """The elements, with anything in place of a None."""
    return tensor.values if type(tensor) is Column else tensor


def split_mask(tensor: Any) -> tuple[Any, Array | None]:
    """The elements, and a bool for each that says it is None."""
    return (tensor.values, tensor.mask) if type(tensor) is Column else (tensor, None)


def with_mask(data: Any, mask: Nulls) -> Array:
    if mask is None:
        return data  # type: ignore[no-any-return]
    return data.with_nulls(mask) if type(data) is Column else Column(data, mask)  # type: ignore[return-value]


def is_laid_out(tensor: Any) -> bool:
    """Whether it is a result that a sink has written in one of Arrow's layouts, and so has no `values`."""
    return type(tensor) is Column and not tensor.is_strided and tensor.dtype.kind in "OT"


def rearranged(arrange: Callable[..., Array], *tensors: Any) -> Array:
    """What a function that only moves the elements of plain arrays makes of tensors. A None moves like any other."""
    if Column not in map(type, tensors):
        return arrange(*tensors)
    parts = [split_mask(tensor) for tensor in tensors]
    masks = [np.broadcast_to(False, data.shape) if mask is None else mask for data, mask in parts]
    return with_mask(arrange(*[data for data, _ in parts]), arrange(*masks))


def all_none(shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    return with_mask(np.full(shape, None) if dtype.kind == "O" else np.zeros(shape, dtype), np.ones(shape, bool))


def first_none(tensor: Any) -> int | None:
    """Its position in C order, if there is one."""
    return int(tensor.mask.argmax()) if is_masked(tensor) and tensor.nulls.any() else None


def filled(tensor: Any, value: Any) -> Any:
    """The elements, with `value` in place of each None."""
    data, mask = split_mask(tensor)
    return data if mask is None else np.where(mask, value, data)


def none_like(tensor: Array, source: Any, trailing_axes: int = 0) -> Array:
    """A new tensor, made None and zero wherever `source` is None. `source` spans the axes before the trailing ones."""
    if not is_masked(source):
        return tensor
    data, mask = split_mask(tensor)
    marks = np.broadcast_to(source.mask.reshape(source.shape + (1,) * trailing_axes), data.shape)
    data[marks] = np.zeros((), data.dtype)
    return with_mask(data, marks.copy() if mask is None else mask | marks)


def either(first: Nulls, second: Nulls) -> Nulls:
    """The union of two masks."""
    if first is None or second is None:
        return second if first is None else first
    if type(first) is type(second) is Column and not (first.is_strided or second.is_strided):
        return Column.of_bits(packed(first) | packed(second), 0, len(first))
    return np.asarray(values_of(first) | values_of(second))


def zeroed_under_mask(tensor: Any) -> Any:
    """The same tensor, copied only if it has a None."""
    if not (is_masked(tensor) and tensor.nulls.any()):
        return tensor
    data, mask = split_mask(tensor.copy())
    data[mask] = np.zeros((), data.dtype) if data.dtype != object else None
    return with_mask(data, mask)


def read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view
