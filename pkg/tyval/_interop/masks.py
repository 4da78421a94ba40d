"""Arrays that may have None among their elements."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import numpy as np

Array: TypeAlias = "np.ndarray[Any, Any]"


class WithMask(NamedTuple):
    """An input column that a masked array cannot hold, and which of its rows are None."""

    data: Any
    mask: Array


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
