"""Arrow's layouts as `Column`s, from any producer of the PyCapsule interface. No Arrow library is needed.

Everything is read where it lies, the bits of bools and nulls included. `importers.py` says which layout a type has.
"""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tyval._base.errors import ConversionError, Error, UnsupportedError
from tyval._core.columns.arrow import read_array, read_stream
from tyval._core.columns.column import Column, across_rows
from tyval._interop.libraries import known
from tyval._interop.masks import either, values_of
from tyval._language.types.scalars import HOST, I64, I128, SCALARS, U64, integer_of, integer_range

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from tyval._core.columns.arrow import Field, Imported
    from tyval._interop.masks import Array, Nulls
    from tyval._language.types.base import Type

_SQL_FORMATS = {"HUGEINT": "d:38,0", "UHUGEINT": "_plu128"}
_SQL_REFUSED = "BIGNUM", "BIT", "TIME WITH TIME ZONE"


class Rows(NamedTuple):
    """A stretch of one Arrow array. `start` counts from the start of its buffers."""

    field: Field
    array: Imported | None = None
    """None for a column that came in no chunks, and so has only a type."""
    start: int = 0
    length: int = 0
    outer_nulls: Nulls = None
    """The rows in which the struct around it is null."""

    @property
    def parameters(self) -> str:
        """What follows the colon in the format, such as a width."""
        return self.field.format.partition(":")[2]

    def child(self, position: int) -> Rows:
        """All of a child."""
        return _whole(self.field.children[position], self.array and self.array.child(position))

    def member(self, position: int) -> Rows:
        """These rows of one field of a struct."""
        child = self.child(position)
        return child._replace(start=child.start + self.start, length=self.length, outer_nulls=self.nulls())

    def entries(self) -> Rows:
        assert self.field.dictionary is not None
        return _whole(self.field.dictionary, self.array and self.array.dictionary)

    def nulls(self) -> Nulls:
        """None if there are none in these rows."""
        own = self._bits(0, None, inverted=True) if self.array and self.array.may_have_nulls else None
        return either(own if own is not None and own.any() else None, self.outer_nulls)

    def fixed_width(self, element: Type) -> Column:
        return Column(self.per_row(1, element._physical.dtype), self.nulls(), element)

    def low_halves(self, element: Type) -> Column:
        """Integers of 256 bits as those of 128. One that does not fit becomes the largest, which no decimal holds."""
        halves = self.per_row(1, np.dtype([("low", I128.dtype), ("high", "i8", 2)]))
        values = halves["low"]
        if (is_lost := (halves["high"] != values["hi"][:, None] >> 63).any(1)).any():
            values = np.where(is_lost, np.array((2**64 - 1, 2**63 - 1), I128.dtype), values)
        return Column(values, self.nulls(), element)

    def bools(self) -> Column:
        return self._bits(1, self.nulls())

    def only_nulls(self, element: Type) -> Column:
        one = Column(np.array(None if element is HOST else 0, element.dtype), np.array(True))
        return one.rearranged(lambda array: np.broadcast_to(array, self.length))

    def text(self, element: Type, offset_dtype: str) -> Column:
        offsets = self.per_row(1, offset_dtype, extra=1)
        return Column.of_offsets(offsets[:-1], offsets[1:], self._read(2, "u1", 0, offsets[-1]), self.nulls(), element)

    def text_views(self, element: Type) -> Column:
        count = self.array.buffer_count - 3 if self.array else 0
        sizes = self._read(count + 2, "i8", 0, count).tolist()
        buffers = [self._read(2 + at, "u1", 0, size) for at, size in enumerate(sizes)]
        return Column.of_views(self.per_row(1, "V16"), buffers, self.nulls(), element)

    def fixed_text(self, element: Type) -> Column:
        width = int(self.parameters)
        offsets = np.arange(self.length + 1, dtype=np.int64) * width
        text = self._read(1, "u1", self.start * width, self.length * width)
        return Column.of_offsets(offsets[:-1], offsets[1:], text, self.nulls(), element)

    def lists(self, items: Column, offset_dtype: str, are_views: bool = False) -> Column:
        """Vecs of these items."""
        if items.type.kind not in ("integer", "float") or items.type.bits > 64 or items.ndim > 1:
            raise UnsupportedError("an Arrow column of lists must hold numbers")
        offsets, nulls = self.per_row(1, offset_dtype, extra=int(not are_views)), self.nulls()
        starts = offsets[: self.length]
        stops = starts + self.per_row(2, offset_dtype) if are_views else offsets[1:]

        def in_some_list(marks: Array) -> bool:
            before = np.concatenate([[0], np.cumsum(marks)])
            return _any_present(before.take(stops, mode="clip") > before.take(starts, mode="clip"), nulls)

        if items.mask is not None and in_some_list(items.mask):
            raise _null_in_list()
        numbers, part = items.values, items.type
        if part is U64 and (too_large := numbers > integer_range(I64)[1]).any() and in_some_list(too_large):
            raise ConversionError("an Arrow list holds a u64 that is too large for an element of vec_i64")
        if part.kind == "integer" and not part.signed:
            # There is no vec of unsigned integers, but a wider one holds them.
            part = integer_of(min(2 * part.bits, 64), signed=True)
        numbers = np.require(numbers, part.dtype, ["C", "A"])
        return Column.of_offsets(starts, stops, numbers, nulls, SCALARS[f"vec_{part}"])

    def fixed_lists(self, items: Column) -> Column:
        """Lists of one length, as a further axis."""
        if items.type.kind not in ("integer", "float"):
            raise UnsupportedError("an Arrow column of lists must hold numbers")
        size, nulls = int(self.parameters), self.nulls()
        lists = items[self.start * size : (self.start + self.length) * size]
        lists = lists.reshape(self.length, size, *items.shape[1:])
        if lists.mask is not None and _any_present(_in_each_row(lists.mask), nulls):
            raise _null_in_list()
        return lists.with_nulls(None if nulls is None else across_rows(nulls, lists.shape))

    def dictionary(self, indices: Column, entries: Column) -> Column:
        return _picked(indices.values.view(f"u{indices.itemsize}"), indices.nulls, entries)

    def codes(self, indices: Column, count: int) -> Array:
        """The indices into a dictionary of `count` entries."""
        _require_within(codes := indices.values.view(f"u{indices.itemsize}"), indices.nulls, count)
        return codes

    def runs(self, ends: Column, entries: Column) -> Column:
        lengths = np.diff(ends.values.astype(np.int64).clip(self.start, self.start + self.length), prepend=self.start)
        return _picked(np.repeat(np.arange(len(ends), dtype=np.uint64), lengths), self.outer_nulls, entries)

    def _read(self, buffer: int, dtype: Any, start: int, count: int) -> Array:
        return self.array.buffer(buffer, dtype, start, count) if self.array else np.empty(0, dtype)

    def per_row(self, buffer: int, dtype: Any, extra: int = 0) -> Array:
        return self._read(buffer, dtype, self.start, self.length + extra) if self.length else np.zeros(extra, dtype)

    def _bits(self, buffer: int, nulls: Nulls, inverted: bool = False) -> Column:
        packed = self._read(buffer, "u1", 0, self.length and (self.start + self.length + 7) // 8)
        return Column.of_bits(packed, self.start, self.length, nulls, inverted)


@contextlib.contextmanager
def refusing_damage() -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except ValueError as error:
        raise ConversionError(f"the Arrow data is malformed: {error}") from None


def read_chunks(producer: Any) -> list[Rows]:
    """At least one, so that the type is known."""
    try:
        # Polars is slow to say that it lacks an attribute.
        if known(producer)[0] != "polars" and hasattr(producer, "__arrow_c_array__"):
            field, arrays = read_array(*producer.__arrow_c_array__())
        else:
            field, arrays = read_stream(producer.__arrow_c_stream__())
    except (TypeError, ValueError) as error:
        raise UnsupportedError(f"the {type(producer).__name__} does not give Arrow data: {error}") from error
    if type(producer).__module__.lstrip("_").startswith("duckdb"):
        field = _with_sql_parts(field, producer.types)
    chunks = [_whole(field, array) for array in arrays]
    # An empty chunk still has its dictionary.
    return [rows for rows in chunks if rows.length] or chunks[:1] or [Rows(field)]


def _with_sql_parts(field: Field, types: Sequence[Any]) -> Field:
    return field._replace(children=tuple(map(_with_sql_type, field.children, types)))


def _with_sql_type(field: Field, type_: Any) -> Field:
    """DuckDB's schema does not say all that its own type does."""
    if (name := str(type_)) in _SQL_FORMATS:
        return field._replace(format=_SQL_FORMATS[name], extension=None)
    if name in _SQL_REFUSED:
        return field._replace(extension=f"duckdb.{name}")
    if type_.id not in ("list", "array", "struct", "map"):
        return field._replace(is_ordered=type_.id == "enum")
    parts = [part for _, part in type_.children]
    if type_.id == "map":
        return field._replace(children=(_with_sql_parts(field.children[0], parts),))
    return _with_sql_parts(field, parts)


def _whole(field: Field, array: Imported | None) -> Rows:
    return Rows(field, array, array.offset, array.length) if array else Rows(field)


def _any_present(marked: Array, nulls: Nulls) -> bool:
    """Whether a marked row is not None."""
    return bool((marked if nulls is None else marked & ~values_of(nulls)).any())


def _in_each_row(mask: Array) -> Array:
    """Whether any of the row's elements is marked."""
    return np.asarray(mask.any(tuple(range(1, mask.ndim))))


def _null_in_list() -> UnsupportedError:
    return UnsupportedError("an Arrow column has a null inside a list; only a whole list can be None")


def _require_within(indices: Array, nulls: Nulls, count: int) -> None:
    if len(indices) and indices.max() >= count and _any_present(indices >= count, nulls):
        raise ValueError(f"an index is outside its dictionary of {count} values")


def _picked(indices: Array, nulls: Nulls, entries: Column) -> Column:
    """The rows that unsigned `indices` pick. Under a null they may be anything."""
    _require_within(indices, nulls, len(entries))
    if entries.mask is not None:
        picked = Column.of_dictionary(indices, Column(_in_each_row(entries.mask)), None)
        nulls = either(nulls, picked if picked.any() else None)
    return Column.of_dictionary(indices, entries, nulls)
