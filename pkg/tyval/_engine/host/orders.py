"""Putting elements in order, by NumPy's sorts."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from tyval._base.errors import EvalError
from tyval._core.kernels.columns.lines import by_group
from tyval._core.loops.blocks import map_columns
from tyval._engine.host.arrays import binary_plan
from tyval._engine.host.lines import Lines
from tyval._engine.host.operations import operation
from tyval._engine.host.ordinals import least_first, ordinals
from tyval._interop.masks import Array, filled, rearranged, split_mask, with_mask, zeroed_under_mask
from tyval._language.ir.nodes import Node
from tyval._language.types.scalars import BOOL, is_heap

if TYPE_CHECKING:
    from tyval._core.runs.run import Run
    from tyval._language.types.base import Type

_LEAST_STEP = 4


def rising_order(keys: Array, mask: Array | None) -> Array:
    """Along the last axis, and stable. NaN and then None come last."""
    if mask is None or not mask.any():
        return np.argsort(keys, kind="stable")
    return np.lexsort((filled(with_mask(keys, mask), np.zeros((), keys.dtype)), mask))


def order_in_lines(lines: Lines, keys: Array, mask: Array | None) -> Array:
    """The places that sort each line of laid keys."""
    if lines.groups is not None:
        order = rising_order(keys, mask)
        return by_group(order, lines.spread(np.arange(lines.count)).take(order), lines.offsets)
    shape = lines.count, lines.length
    order = rising_order(keys.reshape(shape), None if mask is None else mask.reshape(shape))
    return (order + lines.offsets[:-1, None]).reshape(-1)


def laid_keys(run: Run, node: Node, lines: Lines, tensor: Array) -> tuple[Array, Array | None]:
    return lines.lay_both(with_mask(ordinals(run, tensor, node.args[0].type.element), split_mask(tensor)[1]))


def _sorted_numbers(data: Array, mask: Array | None) -> Array:
    """NumPy's quickest sort is not stable, which shows only in the signs of zeros and in the bits of NaNs."""
    present = data.reshape(-1) if mask is None else data[~mask]
    made = np.zeros(data.size, data.dtype)
    values = made[: len(present)]
    values[:] = present
    values.sort()
    for odd in (0, np.nan) if data.dtype.kind == "f" else ():
        start, stop = (np.searchsorted(values, data.dtype.type(odd), side) for side in ("left", "right"))
        if start < stop:
            values[start:stop] = present[present == 0 if odd == 0 else np.isnan(present)]
    return with_mask(made, None if mask is None else np.arange(data.size) >= len(present))


@operation("sort", "argsort")
def _sort(run: Run, node: Node, tensor: Array) -> Array:
    lines, is_flat = Lines(node, tensor.shape), len(node.type.shape) == 1
    data, mask = split_mask(tensor)
    keys = ordinals(run, tensor, node.args[0].type.element)
    if node.op.keeps_type and is_flat and keys is data:
        return _sorted_numbers(data, mask)
    places = order_in_lines(lines, *lines.lay_both(with_mask(keys, mask)))
    made = lines.picked(tensor, places) if node.op.keeps_type else places - lines.spread(lines.offsets[:-1])
    return rearranged(lambda array: lines.of_length(array, lines.length, is_flat), made)


def _high_texts(run: Run, element: Type, column: Array, count: int) -> Array:
    """Some of a column that include its `count` greatest: those not below the same place in a sample."""
    data, mask = split_mask(column)
    present = np.arange(len(data)) if mask is None else np.flatnonzero(~mask)
    # The sample and what it lets through are then about equally long.
    if not count or (step := math.isqrt(len(present) // count)) < _LEAST_STEP:
        return column
    sample = data.take(present[::step])
    least = sample.take(np.argsort(ordinals(run, sample, element))[-count:][:1])
    is_high = map_columns(binary_plan("ge", element, BOOL), run, [data, least])[0]
    return data[is_high if mask is None else is_high & ~mask]  # type: ignore[no-any-return]


@operation("top_k")
def _top_k(run: Run, node: Node, tensor: Array, count: int) -> Array:
    if count < 0:
        raise EvalError(f"k of top_k must be at least 0, not {count}")
    lines = Lines(node, tensor.shape)
    if lines.count == 1 and is_heap(node.type.element) and len(node.type.shape) == 1:
        tensor = _high_texts(run, node.type.element, tensor.reshape(-1), count)
        lines = Lines(node, tensor.shape)
    keys, mask = laid_keys(run, node, lines, tensor)
    keys, count = least_first(keys, is_falling=True), min(count, lines.length)
    present = keys if mask is None else keys[~mask]
    if lines.count == 1 and 0 < count < len(present):
        is_high = keys <= np.partition(present, count - 1)[count - 1]
        places = np.flatnonzero(is_high if mask is None else is_high & ~mask)
        places = places.take(rising_order(keys.take(places), None)[:count])
    else:
        places = order_in_lines(lines, keys, mask).reshape(lines.count, lines.length)[:, :count].reshape(-1)
    is_flat = len(node.type.shape) == 1
    return rearranged(lambda array: lines.of_length(array, count, is_flat), lines.picked(tensor, places))


@operation("rank")
def _rank(run: Run, node: Node, tensor: Array, *groups: Array) -> Array:
    lines = Lines(node, tensor.shape, groups)
    keys, mask = laid_keys(run, node, lines, tensor)
    order = order_in_lines(lines, keys, mask)
    keys, starts = keys.take(order), lines.spread(lines.offsets[:-1])
    firsts = np.arange(len(keys))
    is_tie = keys[1:] == keys[:-1]
    if keys.dtype.kind == "f":
        is_tie |= np.isnan(keys[:-1])
    firsts[1:][is_tie] = 0
    ranks = np.empty(len(keys), np.int64)
    ranks[order] = np.maximum(np.maximum.accumulate(firsts), starts) - starts + 1
    return zeroed_under_mask(rearranged(lines.restore, with_mask(ranks, mask)))  # type: ignore[no-any-return]
