"""Columns in, from any producer of Arrow's PyCapsule interface. No Arrow library is needed.

Numbers, text and bytes are read where they lie, in any number of chunks and through a dictionary. Bits, for bools and
for nulls, are unpacked to bytes.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tyval._base.errors import ConversionError, UnsupportedError
from tyval._core.columns.arrow import read_array, read_stream
from tyval._core.columns.chunks import Chunks, split_lists
from tyval._interop.masks import either
from tyval._language.types.scalars import SCALARS, STR

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._core.columns.arrow import Field, Imported
    from tyval._interop.masks import Array

NUMBER_FORMATS = {
    "c": "i8", "C": "u8", "s": "i16", "S": "u16", "i": "i32", "I": "u32", "l": "i64", "L": "u64",
    "e": "f16", "f": "f32", "g": "f64", "_pli128": "i128", "_plu128": "u128",
}  # fmt: skip
"""The last two are Polars' own."""
_OFFSETS = {"u": "i4", "U": "i8", "z": "i4", "Z": "i8", "+l": "i4", "+L": "i8", "+vl": "i4", "+vL": "i8"}
_REFUSED = {
    "td": "dates", "tt": "times", "ts": "timestamps", "tD": "durations", "ti": "intervals", "d:": "decimals",
    "+s": "structs", "+m": "maps", "+u": "unions",
}  # fmt: skip
_BYTES = np.dtype("S")


class Rows(NamedTuple):
    """A stretch of one Arrow array. `start` counts from the start of its buffers."""

    array: Imported
    start: int
    length: int
    outer_mask: Array | None = None
    """The rows in which the struct around it is null."""

    def read(self, buffer: int, dtype: Any, extra: int = 0) -> Array:
        if not self.length:
            return np.zeros(extra, dtype)
        return self.array.buffer(buffer, dtype, self.start, self.length + extra)

    def bits(self, buffer: int) -> Array:
        skipped = self.start % 8
        packed = self.array.buffer(buffer, "u1", self.start // 8, self.length and (skipped + self.length + 7) // 8)
        return np.unpackbits(packed, bitorder="little")[skipped : skipped + self.length].view(bool)

    def mask(self) -> Array | None:
        own = ~self.bits(0) if self.array.may_have_nulls else None
        return either(own if own is not None and own.any() else None, self.outer_mask)

    def field(self, position: int) -> Rows:
        child = self.array.child(position)
        return Rows(child, child.offset + self.start, self.length, self.mask())


class Piece(NamedTuple):
    """One of the pieces of `Chunks`."""

    values: Array
    texts: Sequence[Array] | None = None
    indices: Array | None = None


def read_capsules(producer: Any) -> tuple[Field, list[Rows]]:
    try:
        if hasattr(producer, "__arrow_c_array__"):
            field, arrays = read_array(*producer.__arrow_c_array__())
        else:
            field, arrays = read_stream(producer.__arrow_c_stream__())
    except (TypeError, ValueError) as error:
        raise UnsupportedError(f"the {type(producer).__name__} does not give Arrow data: {error}") from error
    return field, [_whole(array) for array in arrays if array.length]


def import_column(field: Field, chunks: Sequence[Rows]) -> tuple[Any, Array | None]:
    """An ndarray or `Chunks`, and its mask if it has nulls."""
    dtype = _dtype(field)
    if field.format == "n":
        length = sum(rows.length for rows in chunks)
        return np.broadcast_to(0.0, length), np.broadcast_to(True, length)
    try:
        read = [_piece(field, rows) for rows in chunks]
    except ValueError as error:
        raise ConversionError(f"the Arrow data is malformed: {error}") from None
    mask, masks = None, [own for _, own in read]
    if any(own is not None for own in masks):
        pairs = zip(chunks, masks, strict=True)
        mask = _joined([np.zeros(rows.length, bool) if own is None else own for rows, own in pairs])
    return assemble([piece for piece, _ in read], dtype, mask)


def assemble(pieces: Sequence[Piece], dtype: np.dtype[Any], mask: Array | None) -> tuple[Any, Array | None]:
    """The column that pieces make. A subarray `dtype` stands for lists of one length, which become axes."""
    if dtype.kind in "ST":
        return Chunks(list(pieces), dtype), mask
    if not pieces:
        return np.empty(0, dtype), None
    if dtype.shape or dtype.kind == "O":
        data = _joined([_picked(piece) for piece in pieces])
        return data, None if mask is None else np.broadcast_to(mask.reshape(-1, *[1] * dtype.ndim), data.shape)
    if len(pieces) == 1 and pieces[0].indices is None:
        return pieces[0].values, mask
    return Chunks(list(pieces), dtype), mask


def _whole(array: Imported) -> Rows:
    return Rows(array, array.offset, array.length)


def _joined(arrays: list[Array]) -> Array:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _picked(piece: Piece) -> Array:
    if piece.indices is None:
        return piece.values
    if not len(piece.values):
        return np.zeros((len(piece.indices), *piece.values.shape[1:]), piece.values.dtype)
    return piece.values.take(piece.indices.astype(np.intp), 0, mode="clip")


def _dtype(field: Field) -> np.dtype[Any]:
    """How a row is stored. It refuses the types that tyval lacks."""
    format_ = field.format
    if field.extension not in (None, "arrow.json"):
        raise UnsupportedError(f"no tyval type holds the Arrow extension type {field.extension}; pass its storage")
    if field.dictionary is not None or format_ == "+r":
        return _dtype(field.dictionary or field.children[1])
    if format_ in NUMBER_FORMATS:
        return SCALARS[NUMBER_FORMATS[format_]].dtype
    if format_ in ("b", "n"):
        return np.dtype(bool if format_ == "b" else float)
    if format_ in ("u", "U", "vu"):
        return STR.dtype
    if format_ in ("z", "Z", "vz") or format_.startswith("w:"):
        return _BYTES
    if format_ in _OFFSETS or format_.startswith("+w:"):
        item = _dtype(field.children[0])
        if item.base.kind not in "iuf" or (item.shape and format_ in _OFFSETS):
            raise UnsupportedError("an Arrow column of lists must hold numbers")
        return np.dtype(object if format_ in _OFFSETS else (item.base, (int(format_[3:]), *item.shape)))
    held = _REFUSED.get(format_[:2], f"the format {format_!r}")
    if format_[0] in "td":
        raise UnsupportedError(f"dates, durations and decimals are not supported, and got an Arrow column of {held}")
    raise UnsupportedError(f"no tyval type holds an Arrow column of {held}")


def _piece(field: Field, rows: Rows) -> tuple[Piece, Array | None]:
    format_, array = field.format, rows.array
    if format_ == "n":
        return Piece(np.zeros(rows.length)), np.ones(rows.length, bool)
    if format_ == "+r":
        ends = _piece(field.children[0], _whole(array.child(0)))[0].values.astype(np.int64)
        lengths = np.diff(ends.clip(rows.start, rows.start + rows.length), prepend=rows.start)
        runs = np.repeat(np.arange(len(ends), dtype=np.uint64), lengths)
        return _through(runs, rows.outer_mask, *_piece(field.children[1], _whole(array.child(1))))
    mask = rows.mask()
    if field.dictionary is not None:
        indices = rows.read(1, f"u{SCALARS[NUMBER_FORMATS[format_]].bits // 8}")
        return _through(indices, mask, *_piece(field.dictionary, _whole(array.dictionary)))
    if format_ in NUMBER_FORMATS:
        return Piece(rows.read(1, _dtype(field))), mask
    if format_ == "b":
        return Piece(rows.bits(1)), mask
    if format_ in ("vu", "vz"):
        count = array.buffer_count - 3
        sizes = array.buffer(count + 2, "i8", 0, count).tolist()
        return Piece(rows.read(1, "V16"), [array.buffer(2 + at, "u1", 0, size) for at, size in enumerate(sizes)]), mask
    if format_.startswith("w:"):
        width = int(format_[2:])
        text = array.buffer(1, "u1", rows.start * width, rows.length * width)
        return Piece(np.arange(rows.length + 1, dtype=np.int64) * width, [text]), mask
    if format_.startswith("+"):
        return Piece(_lists(field, rows, mask)), mask
    offsets = rows.read(1, _OFFSETS[format_], extra=1)
    return Piece(offsets, [array.buffer(2, "u1", 0, int(offsets[-1]))]), mask


def _through(indices: Array, mask: Array | None, entries: Piece, nulls: Array | None) -> tuple[Piece, Array | None]:
    """The rows that unsigned `indices` pick from a dictionary. Under `mask` they may be anything."""
    count = len(entries.values) - (entries.texts is not None and entries.values.dtype.kind == "i")
    if len(indices) and indices.max() >= count and (mask is None or not mask[indices >= count].all()):
        raise ValueError(f"an index is outside its dictionary of {count} values")
    if entries.indices is not None:
        raise UnsupportedError("an Arrow dictionary of dictionaries is not supported; decode the inner one")
    if nulls is not None:
        picked = _picked(Piece(nulls, None, indices))
        mask = either(mask, picked if picked.any() else None)
    return entries._replace(indices=indices), mask


def _lists(field: Field, rows: Rows, mask: Array | None) -> Array:
    """Lists of one length as a last axis, and others as an object array of vecs."""
    piece, nulls = _piece(field.children[0], _whole(rows.array.child(0)))
    items = _picked(piece)
    is_fixed = field.format not in _OFFSETS
    if is_fixed:
        size = int(field.format[3:])
        span = slice(rows.start * size, (rows.start + rows.length) * size)
        lists = items[span].reshape(rows.length, size, *items.shape[1:])
        has_null = None if nulls is None else nulls[span].reshape(rows.length, size).any(1)
    else:
        if items.dtype.kind == "u" and items.itemsize < 8:
            # There is no vec of unsigned integers, but a wider one holds them.
            items = items.astype(f"i{2 * items.itemsize}")
        is_view = field.format.startswith("+v")
        offsets = rows.read(1, _OFFSETS[field.format], extra=not is_view)
        starts = offsets[: rows.length]
        stops = starts + rows.read(2, offsets.dtype) if is_view else offsets[1:]
        lists, has_null = split_lists(items, starts.tolist(), stops.tolist()), None
        if nulls is not None:
            before = np.concatenate([[0], np.cumsum(nulls)])
            has_null = before.take(stops, mode="clip") > before.take(starts, mode="clip")
    if has_null is not None and (has_null if mask is None else has_null & ~mask).any():
        raise UnsupportedError("an Arrow column has a null inside a list; only a whole list can be None")
    return lists
