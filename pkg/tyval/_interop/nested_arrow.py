"""Arrow's structs, lists and maps as the leaves of records and collections. Only the wanted fields are read."""

from __future__ import annotations

import contextlib
import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import ConversionError, Error, LimitError, TypeMismatch, UnsupportedError, shorten
from tyval._core.columns.cells import are_tidy
from tyval._core.columns.column import Column
from tyval._interop.arrow import Rows, refusing_damage
from tyval._interop.leaf_columns import Bounds, list_leaves, meant_by, only_none, units, wanted_part
from tyval._interop.masks import values_of
from tyval._language.types.base import Type, is_collection, list_of, record_of, tuple_of
from tyval._language.types.scalars import HANDLE, HOST, UNIT

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from tyval._core.columns.arrow import Field
    from tyval._interop.masks import Array, Nulls

    ReadFlat = Callable[[Sequence[Rows]], list[Column]]
    """Imports each chunk of a column that has one leaf."""

_OFFSETS = {"+l": "i4", "+L": "i8", "+m": "i4", "+vl": "i4", "+vL": "i8"}
_DEEPEST = 64


def nested_column(chunks: Sequence[Rows], read_flat: ReadFlat) -> Column:
    """Lists of plain numbers are vecs, or a further axis, until an input asks for a list."""
    source = ArrowSource(chunks, read_flat)
    if _may_be_numbers(chunks[0].field):
        for rows in chunks if chunks[0].field.format in _OFFSETS else ():
            _bounds(rows)
        try:
            column = Column.of_chunks(read_flat(chunks))
        except (UnsupportedError, ConversionError) as refusal:
            source.refusal = refusal.with_traceback(None)
        else:
            column.source = source
            return column
    return Column.of_source(source, sum(rows.length for rows in chunks))


def _is_list(field: Field) -> bool:
    return field.extension is None and (field.format in _OFFSETS or field.format.startswith("+w:"))


def _is_struct(field: Field) -> bool:
    return field.extension is None and field.format == "+s"


def is_nested(field: Field) -> bool:
    return _is_struct(field) or _is_list(field)


def _may_be_numbers(field: Field) -> bool:
    while _is_list(field) and field.children:
        field = field.children[0]
    return not _is_struct(field)


class ArrowSource:
    """The chunks of a column, from which a program takes what it reads."""

    def __init__(self, chunks: Sequence[Rows], read_flat: ReadFlat) -> None:
        self._chunks, self._read_flat = chunks, read_flat
        self.refusal: Error | None = None
        """Why these lists are not vecs."""

    @functools.cached_property
    def type(self) -> Type:
        """A field that no type holds is a `handle`, and is refused when it is read."""
        if isinstance(self.refusal, ConversionError):
            raise self.refusal
        with refusing_damage():
            return meant_by(self._type_of(self._chunks, 0))

    @property
    def depth(self) -> int:
        """How many lists a row has around its scalars or records."""
        field, depth = self._chunks[0].field, 0
        while _is_list(field) and field.format != "+m":
            field, depth = field.children[0], depth + 1
        return depth

    @property
    def objects(self) -> Array:
        raise self.refusal or UnsupportedError(f"a column of {self.type} is taken only as a program's input")

    def leaves(self, wanted: Type, is_nullable: bool) -> tuple[Type, list[Any]]:
        """The type that the leaves have as they lie, and a column for each."""
        with refusing_damage():
            type_, chunks = self._read(self._chunks, wanted, 0)
        leaves = [Column.of_chunks(parts) for parts in zip(*chunks, strict=True)]
        if is_nullable:
            none = np.broadcast_to(False, len(leaves[0]))
            leaves = [leaf.with_nulls(none) if leaf.nulls is None else leaf for leaf in leaves]
        return type_, leaves

    def _type_of(self, chunks: Sequence[Rows], depth: int) -> Type:
        field = chunks[0].field
        _require_shallow(depth)
        if not is_nested(field):
            # Only the levels of an enum are in the data.
            with contextlib.suppress(UnsupportedError):
                return self._flat(chunks if field.is_ordered and field.dictionary else [Rows(field)])[0]
            return HANDLE
        parts = [self._type_of([rows.child(at) for rows in chunks], depth + 1) for at in range(len(field.children))]
        if _is_struct(field):
            return record_of({child.name: part for child, part in zip(field.children, parts, strict=True)})
        return list_of(tuple_of(parts[0]._members.values()) if field.format == "+m" else parts[0])

    def _flat(self, chunks: Sequence[Rows]) -> tuple[Type, list[list[Column]]]:
        columns = self._read_flat(chunks)
        if columns[0].type is HOST:
            return UNIT, [[only_none(rows.length)] for rows in chunks]
        if columns[0].ndim > 1:
            raise UnsupportedError("no tyval type holds an Arrow dictionary of fixed-size lists inside another column")
        return columns[0].type, [[column] for column in columns]

    def _read(self, chunks: Sequence[Rows], wanted: Type | None, depth: int) -> tuple[Type, list[list[Column]]]:
        """The leaves of each chunk."""
        field = chunks[0].field
        _require_shallow(depth)
        if not is_nested(field):
            return self._flat(chunks)
        if _is_struct(field):
            members, leaves = self._members(chunks, wanted, depth)
            return record_of(members), leaves
        bounds = list(map(_bounds, chunks))
        items = [_stretch(rows.child(0), each.low, each.high) for rows, each in zip(chunks, bounds, strict=True)]
        wanted_item = wanted.part if wanted and is_collection(wanted) else None
        if field.format == "+m":
            is_pair = wanted_item is not None and wanted_item.kind == "tuple"
            members, leaves = self._members(items, wanted_item if is_pair else None, depth)
            item = tuple_of(members.values())
        else:
            item, leaves = self._read(items, wanted_item, depth + 1)
        return list_of(item), [list_leaves(each, item, own) for each, own in zip(bounds, leaves, strict=True)]

    def _members(
        self, chunks: Sequence[Rows], wanted: Type | None, depth: int
    ) -> tuple[dict[str, Type], list[list[Column]]]:
        """A field that the struct lacks is None."""
        names = [child.name for child in chunks[0].field.children]
        positions = {name: at for at, name in enumerate(names)}
        nulls = [rows.nulls() for rows in chunks]
        leaves = [[units(rows.length, own)] for rows, own in zip(chunks, nulls, strict=True)]
        members = {}
        for name in wanted._members if wanted and wanted.kind == "record" else names:
            if (at := positions.get(name)) is None:
                members[name], parts = UNIT, [[only_none(rows.length)] for rows in chunks]
            elif len(positions) < len(names) and names.count(name) > 1:
                raise TypeMismatch(f"a struct has {names.count(name)} fields named {shorten(name)}; rename all but one")
            else:
                rows = [
                    _stretch(whole.child(at), whole.start, whole.start + whole.length, own)
                    for whole, own in zip(chunks, nulls, strict=True)
                ]
                try:
                    members[name], parts = self._read(rows, wanted_part(wanted, name, at), depth + 1)
                except UnsupportedError as error:
                    raise error._about(f"field {shorten(name)}") from None
            for own, part in zip(leaves, parts, strict=True):
                own += part
        return members, leaves


def _require_shallow(depth: int) -> None:
    if depth > _DEEPEST:
        raise LimitError(f"an Arrow column may be nested {_DEEPEST} deep", field="nesting")


def _stretch(child: Rows, low: int, high: int, outer_nulls: Nulls = None) -> Rows:
    if low < 0 or (high > child.length and low < high):
        raise ValueError(f"a child has {child.length:,} rows, and its parent needs {high:,}")
    start = child.start + low if low < high else 0
    return child._replace(start=start, length=high - low, outer_nulls=outer_nulls)


def _bounds(rows: Rows) -> Bounds:
    """It refuses a list that is not within its child. What lies under a null may be anything."""
    format_, nulls, count = rows.field.format, rows.nulls(), rows.child(0).length
    if format_ not in _OFFSETS:
        offsets = np.arange(rows.start, rows.start + rows.length + 1, dtype=np.int64) * int(rows.parameters)
    else:
        offsets = rows.per_row(1, _OFFSETS[format_], extra=int("v" not in format_))
    if "v" in format_:
        starts, stops = offsets, np.add(offsets, rows.per_row(2, offsets.dtype), dtype=np.int64)
    elif offsets[-1] <= count and are_tidy(offsets, Column(nulls) if isinstance(nulls, np.ndarray) else nulls):
        return Bounds.of_offsets(offsets, nulls)
    else:
        starts, stops = offsets[:-1], offsets[1:]
    is_used = starts != stops if nulls is None else (starts != stops) & ~values_of(nulls)
    if (is_bad := is_used & ((starts < 0) | (stops < starts) | (stops > count))).any():
        start, stop = starts[is_bad.argmax()], stops[is_bad.argmax()]
        raise ValueError(f"a list runs from item {start:,} to item {stop:,}, of {count:,}")
    high = int(stops.max(initial=0, where=is_used))
    low = int(starts.min(initial=high, where=is_used))
    return Bounds(np.where(is_used, starts, np.int64(0)), np.where(is_used, stops, np.int64(0)), low, high, nulls)
