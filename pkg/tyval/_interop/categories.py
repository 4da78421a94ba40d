"""Ordered categoricals and dictionaries, which come in as enums if they hold text."""

from __future__ import annotations

import contextlib
import functools
import itertools
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import TypeMismatch, UnsupportedError, shorten
from tyval._core.columns.column import Column
from tyval._language.types.family import FAMILIES, levels_of
from tyval._language.types.scalars import BYTES, STR

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from tyval._interop.masks import Array, Nulls
    from tyval._language.types.base import Type


def enum_of(dictionaries: Iterable[Sequence[str | None]]) -> Type:
    """The type whose levels are the entries of all these, each of which is in order. With no entry it is `str`."""
    different = list(dict.fromkeys(map(tuple, dictionaries)))
    if len(different) == 1:
        # As a rule the entries are the levels, with no null or repeat among them.
        with contextlib.suppress(TypeMismatch):
            return FAMILIES["enum"].type_for(different[0])
    orders = []
    for entries in different:
        (distinct := dict.fromkeys(entries)).pop(None, None)
        orders.append(list(distinct))
    levels = orders[0] if len(orders) == 1 else _only_order(orders)
    if levels is None:
        return FAMILIES["unordered"].type_for(list(dict.fromkeys(itertools.chain(*orders))))
    return FAMILIES["enum"].type_for(levels) if levels else STR


@functools.lru_cache(maxsize=8)
def enum_in_views(views: bytes, *buffers: bytes) -> Type | None:
    """The type whose levels are just these texts of Arrow's, if there is one."""
    entries = Column.of_views(np.frombuffer(views, "V16"), [np.frombuffer(part, "u1") for part in buffers], None, STR)
    element = enum_of([texts := listed(entries)])
    return element if element is not STR and recoding(texts, element) is None else None


def _only_order(orders: Sequence[Sequence[Any]]) -> list[Any] | None:
    """None if they contradict one another, or leave the order of two entries open."""
    import graphlib

    sorter: graphlib.TopologicalSorter[Any] = graphlib.TopologicalSorter()
    neighbours = {pair for order in orders for pair in itertools.pairwise(order)}
    for order in filter(None, orders):
        sorter.add(order[0])
    for lower, higher in neighbours:
        sorter.add(higher, lower)
    try:
        merged = list(sorter.static_order())
    except graphlib.CycleError:
        return None
    return merged if neighbours.issuperset(itertools.pairwise(merged)) else None


def of_codes(codes: Array, nulls: Nulls, element: Type) -> Column:
    """From unsigned positions among the type's own levels."""
    return Column(codes.astype(element._physical.dtype, copy=False), nulls, element)


def recoding(entries: Sequence[str | None], element: Type) -> Column | None:
    """The code of each entry of a dictionary; None if that is its position."""
    levels = levels_of(element)
    assert levels is not None
    if tuple(entries) == levels.names:
        return None
    codes = np.fromiter(map(levels.codes.get, entries, itertools.repeat(-1)), np.int64, len(entries))  # type: ignore[arg-type]
    return of_codes(codes, codes < 0 if None in entries else None, element)


def require_own_order(dictionaries: Iterable[Column | Sequence[Any]]) -> None:
    """Only text has an enum, so other values must be in the order that they have anyway."""
    for entries in dictionaries:
        values = listed(entries) if isinstance(entries, Column) else entries
        values = [value for value in values if value is not None]
        try:
            rises = all(map(operator.le, values, values[1:]))
        except (TypeError, ValueError):
            rises = False
        if not rises:
            raise UnsupportedError(
                f"the categories {shorten(values)} are ordered otherwise than their values are, and only text keeps "
                "an order of its own; rename them as text, or pass the values without an order"
            )


def listed(entries: Column) -> list[Any]:
    """As Python's values, or as the numbers that hold them."""
    from tyval._core.columns.arrow import texts_of

    if entries.type in (STR, BYTES) and not entries.is_strided:
        return texts_of(entries)
    if not entries.is_strided and entries.dtype.hasobject:
        raise UnsupportedError(f"an ordered dictionary of {entries.type} is not supported, since that has no order")
    values: list[Any] = (entries.values if entries.mask is None else entries.values[~entries.mask]).tolist()
    return values
