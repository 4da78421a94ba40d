"""Tuples and sums as their leaves, which are all that plans work on."""

from __future__ import annotations

import functools

from tyval._language.types.base import Type, tensor_of
from tyval._language.types.scalars import I32, UNIT


def leaf_types(type_: Type) -> list[Type]:
    """A tuple is a unit that says whether it is None, then its fields. A sum is its tag, then every field."""
    return list(_aggregate_leaves(type_)) if type_.element.kind in ("tuple", "sum") else [type_]


@functools.lru_cache(maxsize=256)
def _aggregate_leaves(type_: Type) -> tuple[Type, ...]:
    element = type_.element
    if element.kind == "tuple":
        return UNIT, *(leaf for field in element.fields for leaf in leaf_types(field))
    fields = (field for constructor in element.constructors for field in constructor.fields)
    leaves = [I32, *(leaf for field in fields for leaf in leaf_types(field))]
    return tuple([tensor_of(leaf, type_.shape) for leaf in leaves])


@functools.lru_cache(maxsize=256)
def field_starts(type_: Type) -> list[int]:
    """Where each field's leaves start, and where the last ends. A sum counts through all its constructors."""
    starts = [1]
    for field in type_.fields or [field for constructor in type_.constructors for field in constructor.fields]:
        starts.append(starts[-1] + field._leaves)
    return starts
