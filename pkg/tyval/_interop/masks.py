"""Arrays that may have None among their elements."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

Array: TypeAlias = "np.ndarray[Any, Any]"


class WithMask(NamedTuple):
    """An input column that a masked array cannot hold, and which of its rows are None."""

    data: Any
    mask: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.data.shape)


def is_masked(value: object) -> bool:
    # Importing numpy.ma takes a while, so it is left until a subclass turns up.
    return type(value) is not np.ndarray and isinstance(value, np.ndarray) and isinstance(value, np.ma.MaskedArray)


def split_mask(tensor: Any) -> tuple[Any, Array | None]:
    """The data, and a bool for each element that says it is None."""
    if type(tensor) is WithMask:
        return tensor
    if not is_masked(tensor):
        return tensor, None
    mask = np.ma.getmask(tensor)
    if mask is np.ma.nomask:
        return tensor.data.view(np.ndarray), np.broadcast_to(False, tensor.shape)
    if mask.dtype.names:
        mask = np.ascontiguousarray(mask).view(bool).reshape(*tensor.shape, mask.dtype.itemsize).any(-1)
    return tensor.data.view(np.ndarray), mask


def with_mask(data: Array, mask: Array | None) -> Array:
    if mask is None:
        return data
    if data.dtype.names:
        marks = np.repeat(mask[..., None], np.ma.make_mask_descr(data.dtype).itemsize, -1)
        mask = np.ascontiguousarray(marks).view(np.ma.make_mask_descr(data.dtype))[..., 0]
        # For a record, NumPy works out a default fill, which overflows lanes of f16.
        with np.errstate(over="ignore"):
            made: Any = data.view(np.ma.MaskedArray)
    else:
        made = data.view(np.ma.MaskedArray)
    made._mask, made._sharedmask = mask, False
    # NumPy's default fill does not fit every dtype.
    made._fill_value = np.zeros((), data.dtype) if data.dtype != object else np.array(None)
    return made  # type: ignore[no-any-return]


def is_array(value: object) -> bool:
    """Whether a value is an array, with or without None in it."""
    return isinstance(value, np.ndarray)


def values_of(tensor: Any) -> Any:
    """The elements, with anything in place of a None."""
    return split_mask(tensor)[0]


def rearranged(arrange: Callable[..., Array], *tensors: Any) -> Array:
    """What a function that only moves the elements of plain arrays makes of tensors. A None moves like any other."""
    parts = [split_mask(tensor) for tensor in tensors]
    made = arrange(*[data for data, _ in parts])
    if all(mask is None for _, mask in parts):
        return made
    masks = [np.broadcast_to(False, data.shape) if mask is None else mask for data, mask in parts]
    return with_mask(made, arrange(*masks))


def all_none(shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    return with_mask(np.full(shape, None) if dtype.kind == "O" else np.zeros(shape, dtype), np.ones(shape, bool))


def first_none(tensor: Any) -> int | None:
    """Its position in C order, if there is one."""
    mask = split_mask(tensor)[1]
    return int(mask.argmax()) if mask is not None and mask.any() else None


def filled(tensor: Any, value: Any) -> Any:
    """The elements, with `value` in place of each None."""
    data, mask = split_mask(tensor)
    return data if mask is None else np.where(mask, value, data)


def none_like(tensor: Any, source: Any, trailing_axes: int = 0) -> Array:
    """A new tensor, made None and zero wherever `source` is None. `source` spans the axes before the trailing ones."""
    if (marks := split_mask(source)[1]) is None:
        return tensor  # type: ignore[no-any-return]
    data, mask = split_mask(tensor)
    marks = np.broadcast_to(marks.reshape(marks.shape + (1,) * trailing_axes), data.shape)
    data[marks] = np.zeros((), data.dtype)
    return with_mask(data, marks.copy() if mask is None else mask | marks)


def either(first: Array | None, second: Array | None) -> Array | None:
    """The union of two masks."""
    return first if second is None else second if first is None else first | second


def zeroed_under_mask(tensor: Any) -> Any:
    """The same tensor, copied only if it has a None."""
    data, mask = split_mask(tensor)
    if mask is None or not mask.any():
        return tensor
    data = data.copy()
    data[mask] = np.zeros((), data.dtype) if data.dtype != object else None
    return with_mask(data, mask.copy())


def read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view
