"""A column of records or collections as a column for each of its leaves, whichever library it came from."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tyval._core.columns.column import Column
from tyval._core.columns.encodings import all_true, as_bits
from tyval._core.values.value import describe
from tyval._language.types.base import Type, collection_of, is_collection, is_key, items_of, record_of, tuple_of
from tyval._language.types.leaves import cell_types, leaf_types
from tyval._language.types.scalars import HANDLE, HOST, UNIT

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from tyval._interop.masks import Array, Nulls

_ONE_UNIT = np.zeros(1, UNIT.dtype)


class Bounds(NamedTuple):
    """Where each of some lists lies among the items from `low` to `high`. One that is None is empty."""

    starts: Array
    stops: Array
    low: int
    high: int
    nulls: Nulls

    @classmethod
    def of_offsets(cls, offsets: Array, nulls: Nulls) -> Bounds:
        return cls(offsets[:-1], offsets[1:], int(offsets[0]), int(offsets[-1]), nulls)


def units(length: int, nulls: Nulls) -> Column:
    """The first leaf of records."""
    return Column(np.ndarray(length, UNIT.dtype, _ONE_UNIT, 0, (0,)), nulls, UNIT)


def only_none(length: int) -> Column:
    return units(length, all_true(length).values)


def list_leaves(bounds: Bounds, item: Type, leaves: Sequence[Column]) -> list[Column]:
    """From the leaves of the items."""
    starts, stops, low, _, nulls = bounds
    cells = zip(_cells(item, leaves), cell_types(item), strict=True)
    return [
        Column.of_lengths(starts, stops, nulls),
        *(
            Column.of_cells(starts, stops, cell, low, nulls, items_of(t), describe(t._physical).size)
            for cell, t in cells
        ),
    ]


def _cells(item: Type, leaves: Sequence[Column]) -> Iterator[Column]:
    for leaf, type_ in zip(leaves, leaf_types(item), strict=True):
        if type_.kind != "items":
            yield all_true(len(leaf)) if leaf.nulls is None else Column.of_bits(as_bits(leaf.nulls, True), 0, len(leaf))
        if type_ is not UNIT:
            yield leaf


def wanted_part(wanted: Type | None, name: str, position: int) -> Type | None:
    """What a field is to become, if its record is to become `wanted`. None stands for whatever it is."""
    if wanted is None or wanted.kind == "record":
        return wanted and wanted._members.get(name)
    return wanted.fields[position] if position < len(wanted.fields) else None


def meant_by(source: Type, target: Type | None = None) -> Type:
    """What a type that describes another library's storage means. Objects mean whatever `target` has in their place.

    A list of pairs is one of Arrow's maps, in which a key may repeat.
    """
    if source.kind == "record":
        parts = enumerate(source._members.items())
        return record_of({name: meant_by(part, wanted_part(target, name, at)) for at, (name, part) in parts})
    if source.kind == "tuple":
        return tuple_of(map(meant_by, source.fields))
    if is_collection(source):
        item = meant_by(source.part)
        is_map = source.kind == "list" and item.kind == "tuple" and is_key(item.fields[0])
        return collection_of("dict" if is_map else source.kind, item)
    return (target or HANDLE) if source is HOST else source._meant
