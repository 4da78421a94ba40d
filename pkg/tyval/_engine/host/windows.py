"""Rolling windows. A window's figure comes from its own elements alone, by the tree that reductions follow.

So no rounding error is carried from row to row, and the bits do not depend on where the data starts.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tyval._base.errors import EvalError, overflow_at
from tyval._core.kernels.columns.lines import fold_windows
from tyval._engine.host.groups import terms_of
from tyval._engine.host.lines import Lines
from tyval._engine.host.operations import operation
from tyval._engine.host.ordinals import least_first, ordinals
from tyval._interop.masks import Array, all_none, filled, rearranged, split_mask, with_mask
from tyval._language.types.scalars import is_heap, is_narrow

if TYPE_CHECKING:
    from collections.abc import Callable

    from tyval._core.runs.run import Run
    from tyval._language.ir.nodes import Node


def _unfilled(lines: Lines, mask: Array | None, width: int, size: int) -> Array:
    """Whether the window that ends at each laid element is short, or has a None."""
    made = np.zeros(size, bool)
    if mask is not None:
        fold_windows("max_bool", mask, width, None, made[width - 1 :], "raise")
    if lines.count > 1:
        made |= np.arange(size) - lines.spread(lines.offsets[:-1]) < width - 1
    made[: width - 1] = True
    return made


def _rolling(
    node: Node, tensor: Array, width: int, groups: tuple[Array, ...], make: Callable[[Lines, Array], Array]
) -> Array:
    """`make` gives the laid figures."""
    if width < 1:
        raise EvalError(f"n of {node.op.name} must be at least 1, not {width}")
    lines, mask = Lines(node, tensor.shape, groups), split_mask(tensor)[1]
    if width > min(lines.length, tensor.size):
        return all_none(tensor.shape, node.type.dtype)
    unfilled = _unfilled(lines, None if mask is None else lines.lay(mask), width, tensor.size)
    return rearranged(lines.restore, with_mask(make(lines, unfilled), unfilled))


@operation("rolling_sum", "rolling_min", "rolling_max")
def _rolling_total(run: Run, node: Node, tensor: Array, width: int, *groups: Array) -> Array:
    element = node.type.element

    def by_reducer(lines: Lines, unfilled: Array) -> Array:
        data, mask = split_mask(tensor)
        # What stands under a None reaches only windows that are None.
        reducer, terms = terms_of(run, node, data, None if data.dtype == element.dtype else mask, element)
        totals = np.empty(tensor.size, element.dtype)
        totals[: width - 1] = np.zeros((), element.dtype)
        rest = slice(width - 1, None)
        failed = fold_windows(reducer, lines.lay(terms), width, unfilled[rest], totals[rest], node.attr.overflow)
        if failed is not None:
            position = np.argmax(lines.restore(np.arange(tensor.size)) == failed + width - 1)
            raise overflow_at(element, node.op.name, int(position), tensor.shape)
        return totals

    def by_order(lines: Lines, unfilled: Array) -> Array:
        keys = least_first(lines.lay(ordinals(run, tensor, element)), node.op.prefers_greater)
        order, places = np.argsort(keys, kind="stable"), np.zeros(tensor.size, np.int64)
        fold_windows("min_i64", np.argsort(order), width, None, places[width - 1 :], "raise")
        return split_mask(lines.picked(tensor, np.where(unfilled, -1, order.take(places))))[0]  # type: ignore[no-any-return]

    return _rolling(node, tensor, width, groups, by_order if is_heap(element) or is_narrow(element) else by_reducer)


def _spreads(values: Array, width: int) -> Array:
    """For each run of `width` values, the total of their squared distances from their mean.

    Runs are merged by Chan's formula. Each keeps its mean as a distance from its first value, which loses no digits.
    """

    def merged(left: tuple[Array, ...], right: tuple[Array, ...], first: int, second: int) -> tuple[Array, ...]:
        (start, mean, spread), (other_start, other_mean, other_spread) = left, right
        gap = (other_start - start) + (other_mean - mean)
        share = second / (first + second)
        return start, mean + gap * share, spread + other_spread + gap * gap * (first * share)

    count, reach = len(values) - width + 1, 1
    level: tuple[Array, ...] = values, values - values, values - values
    made: tuple[Array, ...] = ()
    while reach <= width:
        if width & reach:
            start = width & -2 * reach
            part = tuple([array[start : start + count] for array in level])
            made = merged(part, made, reach, width & (reach - 1)) if made else part
        if 2 * reach <= width:
            level = merged(tuple([a[:-reach] for a in level]), tuple([a[reach:] for a in level]), reach, reach)
        reach *= 2
    return made[2]


@operation("rolling_std")
def _rolling_std(run: Run, node: Node, tensor: Array, width: int, *groups: Array) -> Array:
    def deviations(lines: Lines, unfilled: Array) -> Array:
        made = np.zeros(tensor.size, node.type.dtype)
        with np.errstate(all="ignore"):
            values = lines.lay(filled(tensor, 0)).astype(np.float64, copy=False)
            made[width - 1 :] = np.sqrt(_spreads(values, width) / np.float64(max(width - node.attr.ddof, 0)))
        made[unfilled] = 0
        return made

    return _rolling(node, tensor, width, groups, deviations)
