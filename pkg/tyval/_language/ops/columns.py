"""Rows for the functions that look down a column."""

from __future__ import annotations

from typing import Any

from tyval._language.ops.overload import Cost
from tyval._language.ops.row import Op, defined, operands
from tyval._language.ops.tensors import AXES, BY, GROUPS

_PASS, _HASHING, _SORTING = Cost(100_000, 60), Cost(100_000, 400), Cost(200_000, 3000)


def _row(usage: str, doc: str, takes: str, home: str, cost: Cost = _PASS, **properties: Any) -> Op:
    takes += f", {GROUPS}" * (BY in usage)
    return Op(usage.partition("(")[0], usage, doc, form="tensor", fails=True, operands=operands(takes), home=home, cost=cost, **properties)  # fmt: skip


def _defined(usage: str, doc: str, **properties: Any) -> Op:
    return defined(usage.partition("(")[0], usage, doc, **properties)


def _rolling(name: str, doc: str, options: str = "", **properties: Any) -> Op:
    usage = f"rolling_{name}(t, n, axis=0, {options}{BY})"
    return _row(usage, doc, "t: tensor, n: i64", "windows", _HASHING, gives_none=True, reach="window", **properties)


COLUMNS = (
    _defined("coalesce(x, ...)", "The first that is not None. The later ones run only if they are needed."),
    _defined("isna(x)", "Whether `x` is None or NaN."),
    _row(f"fill_forward(t, axis=0, {BY})", "Each None as the nearest value before it, if there is one.", "t: tensor", "neighbours", moves_elements=True),
    _row(f"fill_backward(t, axis=0, {BY})", "Each None as the nearest value after it.", "t: tensor", "neighbours", moves_elements=True),

    Op("select_rows", "t[mask]", "The parts of `t` for which `mask` is true. None counts as false.", form="tensor", fails=True, operands=operands("t: tensor, mask: any"), home="selections", option="axis", own_axis_from=1, moves_elements=True, reads_in_place=True, bits_at=1, gives_any_layout="text", cost=_PASS),
    _defined("nonzero(t)", "The positions of the elements that are true or not zero. With several axes, a tuple of the positions on each.", is_tuple_in_numpy=True),
    _row("unique(t, axis=None)", "The distinct elements, sorted; or the distinct parts along an axis.", "t: tensor", "selections", _SORTING, own_axis_from=0, keeps_type=True, reads_in_place=True),
    _row(f"count_unique(t, {AXES}, {BY})", "How many distinct elements there are. NaN counts once, and so does None.", "t: tensor", "selections", _HASHING, summarises=True, reads_in_place=True),
    _row("group_index(keys)", "For each row, the number of its key, or of its tuple of keys, from 0 in the order in which they first come.", "*keys: any", "groups", _HASHING, summarises=True, reads_in_place=True),
    Op("group_totals", None, "A reduction's total for each group, and how many elements went into it.", form="tensor", fails=True, operands=operands(f"t: tensor, {GROUPS}"), home="groups", cost=_PASS),

    _row("sort(t, axis=-1)", "In rising order, with equal elements as they came. NaN and then None come last.", "t: tensor", "orders", _SORTING, keeps_type=True),
    _row("argsort(t, axis=-1)", "The positions that put it in that order.", "t: tensor", "orders", _SORTING, summarises=True),
    _row("top_k(t, k, axis=-1)", "The `k` greatest elements, from the greatest down. NaN comes first, as in `max`, and None last.", "t: tensor, k: i64", "orders", _SORTING, own_axis_from=0, keeps_type=True),
    _row(f"rank(t, axis=0, {BY})", "One more than how many elements are less. None has no rank.", "t: tensor", "orders", _SORTING),
    _defined(f"median(t, {AXES}, {BY})", "The middle element, or the mean of the two middle ones; None of no values."),
    _defined(f"quantile(t, q, {AXES}, {BY})", "The value that a share `q` of the elements lies below, on the line between its two neighbours. A tensor `q` adds its axes in front."),
    _row(f"quantile_bounds(t, q, {AXES}, {BY})", "Those two neighbours, and how far the quantile is from the first to the second.", "t: tensor, q: any", "quantiles", _SORTING, own_axis_from=1, gives_none=True, summarises=True),
    _defined("searchsorted(t, x, side='left')", "How many elements of a sorted `t` are below `x`; or with `side='right'`, not above it."),
    _defined("interp(x, xp, fp, left=None, right=None)", "The line through the points `(xp, fp)`, at `x`. Beyond its ends it is level, or `left` and `right`."),

    _defined("histogram(t, edges)", "How many elements lie from each edge up to the next. The last bin holds its upper edge too.", is_tuple_in_numpy=True),
    _row("bincount(t, weights=None, minlength=0)", "How often each of 0, 1, 2, ... occurs; or `bin_totals`.", "t: tensor, minlength: i64", "groups", own_axis_from=0, summarises=True),
    _row("bin_totals(t, weights, minlength=0)", "For each of 0, 1, 2, ..., the `sum` of the weights beside it.", "t: tensor, weights: any, minlength: i64", "groups", own_axis_from=0, summarises=True),

    _row(f"shift(t, n=1, axis=0, {BY})", "The element `n` places earlier, or later if `n` is negative; None at the edge.", "t: tensor, n: i64", "neighbours", moves_elements=True, gives_none=True, gives_any_layout="always", reach="distance"),
    _defined(f"diff(t, n=1, axis=-1, {BY})", "Each element less the one before, `n` times over, so that the axis is `n` shorter. With `by` it keeps its length, and starts with None."),
    _row(f"roll(t, shift, axis=None, {BY})", "The elements moved on by `shift` places, with the last coming round to the front.", "t: tensor, shift: i64", "neighbours", moves_elements=True),
    _rolling("sum", "The `sum` of each element and the `n - 1` before it; None until there are `n`, or if one is None.", step="add", reducer="sum", identity=0),
    _defined(f"rolling_mean(t, n, axis=0, {BY})", "That total over `n`. Integers are added as `f64`."),
    _rolling("min", "The least of those elements.", reducer="min", keeps_type=True),
    _rolling("max", "The greatest of those elements.", reducer="max", prefers_greater=True, keeps_type=True),
    _rolling("std", "Their standard deviation.", "ddof=0, "),
)  # fmt: skip
