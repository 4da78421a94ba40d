"""Columns of records and collections as Arrow's structs, lists and maps, made from their leaves."""

from __future__ import annotations

import functools
import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import UnsupportedError
from tyval._core.columns.arrow import Exported, text_layout
from tyval._core.columns.cell_sinks import CellSink, ViewCellSink, poured
from tyval._core.columns.cells import offsets_of
from tyval._core.columns.column import Column
from tyval._core.columns.encodings import packed, validity_of
from tyval._core.columns.sinks import Sink
from tyval._interop.aggregates import nested_from_leaves
from tyval._interop.exporters import has_arrow_form, sink_for, to_arrow
from tyval._interop.leaf_columns import units
from tyval._interop.masks import is_laid_out, values_of, zeroed_under_mask
from tyval._language.types.base import Type, is_collection, is_nested, parts_of
from tyval._language.types.family import levels_of
from tyval._language.types.leaves import leaf_types
from tyval._language.types.scalars import STR, UNIT

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence

    from tyval._core.runs.run import Run
    from tyval._interop.masks import Array, Nulls

    Widen = Callable[[Any, Type], tuple[Any, Type]]
    """Gives a column of a narrow type in one that tables have."""

_MOST_MAP_ENTRIES = 2**31 - 1


class LeafSource:
    """A result as a plan gave it. It becomes Python's objects only if they are asked for."""

    def __init__(self, type_: Type, leaves: Sequence[Any]) -> None:
        self.type, self.columns = type_, [leaf if type(leaf) is Column else Column(leaf) for leaf in leaves]

    @functools.cached_property
    def objects(self) -> Array:
        made: Array = values_of(nested_from_leaves(list(self.columns), self.type))
        return made


def column_of(leaves: Sequence[Any], element: Type) -> Column:
    """From tensors of one axis."""
    source = LeafSource(element, leaves)
    return Column.of_source(source, len(source.columns[0]), source.columns[0].nulls)


@functools.lru_cache(maxsize=256)
def part_without_form(type_: Type, library: str) -> Type | None:
    """The first part of a type that the library's Arrow columns cannot hold."""
    if is_nested(type_) or type_.kind == "tuple":
        return next(filter(None, (part_without_form(part, library) for part in parts_of(type_))), None)
    is_too_wide = library != "polars" and type_.kind == "integer" and type_.bits > 64
    return None if type_ is UNIT or (has_arrow_form(type_) and not is_too_wide) else type_


def gives_arrow(library: str, element: Type) -> bool:
    """pandas gets Arrow's columns where it keeps its own text in them."""
    return sink_for(library, STR) is not None and part_without_form(element, library) is None


def sinks_for(library: str, element: Type) -> list[type[Sink] | None]:
    """For each leaf."""
    if not gives_arrow(library, element):
        return [None] * element._leaves
    layout = "polars" if library == "polars" else "pyarrow"
    return [_cell_sink(library) if leaf.kind == "items" else sink_for(layout, leaf) for leaf in leaf_types(element)]


def _cell_sink(library: str) -> type[CellSink]:
    return ViewCellSink if library == "polars" else CellSink


def nested_to_arrow(run: Run, column: Column, library: str, widen: Widen) -> Exported:
    """For a column that `column_of` made."""
    element, leaves = column.type, list(column.source.columns)
    lengths = leaves[0]
    for at, type_ in enumerate(leaf_types(element)):
        if type_.kind != "items":
            lengths = leaves[at]
        elif leaves[at].is_strided and leaves[at].dtype == object:
            # Only the last work of a program writes to sinks.
            leaves[at] = poured(_cell_sink(library), run, type_, leaves[at].values, lengths.mask)
    return _exported(element, iter(leaves), widen, column.nulls)


def _exported(type_: Type, leaves: Iterator[Column], widen: Widen, failed: Nulls = None) -> Exported:
    """Each cell among the leaves has its innermost items. `failed` are more nulls than the first leaf's, if given."""
    first = next(leaves)
    if type_ is UNIT:
        return Exported("n", len(first), len(first), ())
    if not (is_nested(type_) or type_.kind == "tuple"):
        return _scalars(first, type_, widen)
    nulls, valid = validity_of(first if failed is None else first.with_nulls(failed))
    if not is_collection(type_):
        names = type_._members or [f"field_{at}" for at in range(len(type_.fields))]
        fields = {name: _exported(part, leaves, widen) for name, part in zip(names, parts_of(type_), strict=True)}
        return Exported("+s", len(first), nulls, (valid,), fields)
    offsets = offsets_of(first, Column(first.nulls) if isinstance(first.nulls, np.ndarray) else first.nulls)
    items = _item_leaves(type_.part, itertools.islice(leaves, type_._leaves - 1), count := int(offsets[-1]))
    if type_.kind != "dict":
        return Exported("+L", len(first), nulls, (valid, offsets), {"item": _exported(type_.part, iter(items), widen)})
    if items[1].nulls is not None:
        raise UnsupportedError("a dict has None for a key, which Arrow's maps cannot; leave it out, or use .items()")
    if count > _MOST_MAP_ENTRIES:
        raise UnsupportedError(f"one of Arrow's maps holds {_MOST_MAP_ENTRIES:,} entries in all; use .items()")
    pairs, remaining = zip(("key", "value"), type_.part.fields, strict=True), iter(items[1:])
    entries = Exported("+s", count, 0, (None,), {name: _exported(part, remaining, widen) for name, part in pairs})
    return Exported("+m", len(first), nulls, (valid, offsets.astype(np.int32)), {"entries": entries})


def _item_leaves(item: Type, cells: Iterator[Column], count: int) -> list[Column]:
    leaves = []
    for type_ in leaf_types(item):
        if type_.kind == "items":
            leaves.append(next(cells))
            continue
        presence = next(cells)
        values = units(count, None) if type_ is UNIT else next(cells)
        if not len(presence) == len(values) == count:
            raise SystemError("the cells of a column of lists have different lengths")
        is_full = not count or presence.values.strides == (0,)
        leaves.append(values.with_nulls(None if is_full else Column.of_bits(packed(presence), 0, count, inverted=True)))
    return leaves


def _scalars(column: Column, type_: Type, widen: Widen) -> Exported:
    if type_.kind == "vec" and is_laid_out(column):
        (nulls, valid), (offsets, numbers) = validity_of(column), text_layout(column)[1]
        return Exported("+L", len(column), nulls, (valid, offsets), {"item": to_arrow(numbers, type_.part)})
    # What lies under a null may be no level's code.
    return to_arrow(*widen(zeroed_under_mask(column) if levels_of(type_) else column, type_))


def with_enums(polars: Any, dtype: Any, type_: Type) -> Any:
    """Polars' dtype for an exported column, with an Enum for each Categorical that it has made of one."""
    if (levels := levels_of(type_)) and levels.is_ordered:
        return polars.Enum(levels.names)
    if isinstance(dtype, polars.Struct):
        pairs = zip(dtype.fields, parts_of(type_), strict=True)
        return polars.Struct({field.name: with_enums(polars, field.dtype, part) for field, part in pairs})
    if type(dtype).__name__ == "Map":
        key, value = type_.part.fields
        return polars.Map(with_enums(polars, dtype.key, key), with_enums(polars, dtype.value, value))
    return polars.List(with_enums(polars, dtype.inner, type_.part)) if isinstance(dtype, polars.List) else dtype
