"""Aggregates as their leaves, which are all that plans work on."""

from __future__ import annotations

import functools

from tyval._language.types.base import Type, is_collection, items_of, parts_of, tensor_of
from tyval._language.types.scalars import BOOL, I32, I64, UNIT

PRESENCE = object()


def is_aggregate(type_: Type) -> bool:
    element = type_.element
    return element._nests or element.kind in ("tuple", "sum")


def leaf_types(type_: Type) -> list[Type]:
    """The first leaf says whether the whole is None.

    A tuple or a record is a unit, then its fields. A sum is its tag, then every field. A collection is its length,
    then a run of items for each cell of its item type.
    """
    return list(_aggregate_leaves(type_)) if is_aggregate(type_) else [type_]


@functools.lru_cache(maxsize=256)
def _aggregate_leaves(type_: Type) -> tuple[Type, ...]:
    element = type_.element
    if is_collection(element):
        leaves = [I64, *map(items_of, cell_types(element.part))]
    else:
        leaves = [I32 if element.kind == "sum" else UNIT]
        leaves += [leaf for part in parts_of(element) for leaf in leaf_types(part)]
    return tuple([tensor_of(leaf, type_.shape) for leaf in leaves])


def cell_types(item: Type) -> list[Type]:
    """What a list stores of each item: for each leaf, a bool that says it is not None, and then the leaf."""
    return [cell for leaf in leaf_types(item) for cell in cells_of(leaf)]


def cells_of(leaf: Type) -> tuple[Type, ...]:
    """A unit has nothing but its presence, and the cells of an inner list are there if its length is."""
    return (leaf,) if leaf.kind == "items" else (BOOL,) if leaf is UNIT else (BOOL, leaf)


@functools.lru_cache(maxsize=256)
def field_starts(type_: Type) -> list[int]:
    """Where each field's leaves start, and where the last ends. A sum counts through all its constructors."""
    starts = [1]
    for field in parts_of(type_):
        starts.append(starts[-1] + field._leaves)
    return starts


@functools.lru_cache(maxsize=256)
def member_leaves(record: Type) -> dict[str, slice]:
    starts = field_starts(record)
    return {name: slice(starts[at], starts[at + 1]) for at, name in enumerate(record._members)}


@functools.lru_cache(maxsize=256)
def leaf_paths(type_: Type) -> list[tuple[object, ...]]:
    """What each leaf is, in terms that stay the same when a record has other fields.

    That of a cell of presence ends in `PRESENCE`.
    """
    if not is_collection(type_):
        steps = type_._members or range(len(parts_of(type_)))
        return [
            (),
            *((step, *path) for step, part in zip(steps, parts_of(type_), strict=True) for path in leaf_paths(part)),
        ]
    paths: list[tuple[object, ...]] = [()]
    for leaf, path in zip(leaf_types(type_.part), leaf_paths(type_.part), strict=True):
        paths += [(None, *path, PRESENCE)] * (leaf.kind != "items") + [(None, *path)] * (leaf is not UNIT)
    return paths


def are_presence(type_: Type) -> list[bool]:
    """For each leaf, whether it is a cell that says which items are not None."""
    return [path[-1:] == (PRESENCE,) for path in leaf_paths(type_)]
