"""pyarrow's arrays as columns.

Numbers, text and bytes are read where they lie. Bits are unpacked to bytes, and what is not one flat buffer (several
chunks, a dictionary, runs, views) is flattened by Arrow first.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from tyval._core.columns import PackedText
from tyval.errors import UnsupportedError

if TYPE_CHECKING:
    from tyval.tensor.arrays import Array

_LARGE = {
    pa.string(): pa.large_string(),
    pa.string_view(): pa.large_string(),
    pa.binary(): pa.large_binary(),
    pa.binary_view(): pa.large_binary(),
}


def import_arrow(column: Any) -> tuple[Any, Array | None]:
    """The data of an array or a chunked array, and its mask if it has nulls."""
    array = _flattened(column)
    type_, start, length = array.type, array.offset, len(array)
    if types.is_null(type_):
        return np.broadcast_to(0.0, length), np.broadcast_to(True, length)
    if types.is_temporal(type_) or types.is_decimal(type_):
        raise UnsupportedError(f"dates, durations and decimals are not supported, and got an Arrow column of {type_}")
    buffers = array.buffers()
    mask = ~_bits(buffers[0], start, length) if array.null_count else None

    if types.is_boolean(type_):
        return _bits(buffers[1], start, length), mask
    if types.is_integer(type_) or types.is_floating(type_):
        letter = "f" if types.is_floating(type_) else "i" if types.is_signed_integer(type_) else "u"
        return _view(buffers[1], f"{letter}{type_.byte_width}", start, length), mask
    if types.is_fixed_size_binary(type_):
        offsets = np.arange(start, start + length + 1, dtype=np.int64) * type_.byte_width
        return PackedText(offsets, _bytes(buffers[1]), False), mask
    if type_ in _LARGE or type_ in _LARGE.values():
        width = "i4" if type_ in _LARGE else "i8"
        offsets = _view(buffers[1], width, start, length + 1) if length else np.zeros(1, width)
        return PackedText(offsets, _bytes(buffers[2]), type_ in (pa.string(), pa.large_string())), mask
    if types.is_fixed_size_list(type_) or types.is_list(type_) or types.is_large_list(type_):
        return _lists(array, mask)
    raise UnsupportedError(f"no tyval type holds an Arrow column of {type_}")


def _flattened(column: Any) -> Any:
    if isinstance(column, pa.ChunkedArray) and column.num_chunks == 1:
        column = column.chunk(0)
    if types.is_run_end_encoded(column.type):
        from pyarrow import compute

        return _flattened(compute.run_end_decode(column))
    if types.is_dictionary(column.type):
        values = column.type.value_type
        return _flattened(column.cast(_LARGE.get(values, values)))
    is_chunked = isinstance(column, pa.ChunkedArray)
    if column.type in (pa.string_view(), pa.binary_view()) or (is_chunked and column.type in _LARGE):
        # Joined chunks may pass what 32-bit offsets reach.
        column = column.cast(_LARGE[column.type])
    return column.combine_chunks() if is_chunked else column


def _lists(array: Any, mask: Array | None) -> tuple[Any, Array | None]:
    """Lists of numbers: those of one length as a last axis, and others as an object array of vecs."""
    element = array.type.value_type
    if not (types.is_integer(element) or types.is_floating(element)):
        raise UnsupportedError(f"an Arrow column of lists must hold numbers, not {element}")
    if array.flatten().null_count:
        raise UnsupportedError("an Arrow column has a null inside a list; only a whole list can be None")
    data = import_arrow(array.values)[0]
    if not types.is_fixed_size_list(array.type):
        # Under a null list there may be null items, for which Arrow would make floats of all the others.
        bare = type(array).from_arrays(array.offsets, pa.array(data))
        return bare.to_numpy(zero_copy_only=False), mask
    size = array.type.list_size
    rows = data[array.offset * size : (array.offset + len(array)) * size].reshape(len(array), size)
    return rows, None if mask is None else np.broadcast_to(mask[:, None], rows.shape)


def _bytes(buffer: Any) -> Array:
    return np.frombuffer(b"" if buffer is None else memoryview(buffer).toreadonly(), np.uint8)


def _view(buffer: Any, dtype: str, start: int, length: int) -> Array:
    size = np.dtype(dtype).itemsize
    return _bytes(buffer)[start * size : (start + length) * size].view(dtype)


def _bits(buffer: Any, start: int, length: int) -> Array:
    packed = _bytes(buffer)[start // 8 : (start + length + 7) // 8]
    return np.unpackbits(packed, bitorder="little")[start % 8 : start % 8 + length].view(bool)
