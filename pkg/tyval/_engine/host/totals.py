"""Totals that go in index order: `cumsum`, and reductions with an explicit accumulator."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import EvalError, UnsupportedError, overflow_at
from tyval._core.kernels import dispatch
from tyval._core.kernels.columns.lines import accumulate_groups
from tyval._core.kernels.sequences.access import accumulate, running_sums
from tyval._engine.host.arrays import cast_array, convert_array, first_failing, require_memory, scalar_at, text_bytes
from tyval._engine.host.costs import pay_by_elements
from tyval._engine.host.lines import Lines
from tyval._engine.host.neighbours import extreme_of_groups
from tyval._engine.host.operations import operation
from tyval._engine.lower.routines import ALL_FLAGS, kernel
from tyval._interop.masks import Array, split_mask, values_of, with_mask
from tyval._language.ir.nodes import CastOptions, Node
from tyval._language.types.catalog import widens
from tyval._language.types.scalars import F64, I64, format_of, is_narrow

if TYPE_CHECKING:
    from tyval._core.kernels.dispatch import Routine
    from tyval._core.runs.run import Run
    from tyval._language.types.base import Type


@functools.lru_cache(maxsize=64)
def rounding_step(acc: Type, overflow: str) -> Routine:
    """`(total, a, b)` to the value of a float type that is nearest to `total + a * b`; all are held as f64."""
    is_finite = format_of(acc).encoding == "finite"
    policy = "ieee" if not is_finite else "saturate" if overflow == "saturate" else "raise"
    return dispatch.bind_cast(F64, acc, "nearest_even", policy, report=ALL_FLAGS, accumulate=True)


def check_accumulator(result: Type) -> None:
    if is_narrow(result) and result.kind == "integer":
        raise UnsupportedError(f"an integer accumulator has at least 8 bits, and {result} has {result.bits}")


def _terms(run: Run, node: Node, data: Array, held: Type) -> Array:
    source, policy = node.args[0].type.element, node.attr.overflow
    if held.kind != "integer" or source is held or widens(source, held):
        return convert_array(run, data, source, held, "fit" if source is held else "convert")
    if policy == "saturate":
        raise UnsupportedError(f"a saturating accumulator must hold every {source}, and {held} does not")
    flags, terms = run.flags, cast_array(run, data, source, CastOptions(held, "toward_zero", policy))
    run.flags = flags
    return terms


def _first_failure(
    run: Run, step: Routine, states: Array, operands: list[Array | None], outer: int, steps: int, neutral: Array
) -> tuple[int, int]:
    """The first place on the last axis whose total fails within so many steps, and the step at which it does."""

    def attempt(part: slice) -> tuple[int, int] | None:
        own = np.empty((1, 2, part.stop - part.start), states.dtype)
        own[:, 0] = neutral
        return accumulate(step, run, own, [t if t is None else t[outer : outer + 1, :steps, part] for t in operands])

    place = first_failing(states.shape[2], lambda part: attempt(part) is not None)
    return place.start, (attempt(place) or (0, 0))[1]


def _running_in_groups(run: Run, node: Node, step: Routine, terms: Array, neutral: Array, groups: Array) -> Array:
    lines = Lines(node, terms.shape, [groups])
    totals, failed = accumulate_groups(step, run, terms, np.ascontiguousarray(groups), neutral.repeat(lines.count))
    if failed is not None:
        raise overflow_at(node.type.element, node.op.name, failed, terms.shape)
    return totals


@operation("cumsum", "cumprod", "sum", "prod", "mean")
def _in_order(run: Run, node: Node, tensor: Array, *groups: Array) -> Any:
    op, options, result = node.op, node.attr, node.type.element
    check_accumulator(result)
    rounds = options.acc is not None and result.kind == "float"
    held = F64 if rounds else result
    data, mask = split_mask(tensor)
    axes = tuple(range(data.ndim)) if options.axes is None else options.axes
    before = [axis for axis in range(data.ndim) if axis < axes[0]]
    after = [axis for axis in range(data.ndim) if axis > axes[0] and axis not in axes]
    outer, length, inner = (math.prod(data.shape[axis] for axis in part) for part in (before, axes, after))

    def grouped(array: Array) -> Array:
        return np.ascontiguousarray(array.transpose(*before, *axes, *after)).reshape(outer, length, inner)

    # Negative zero changes no sum, whatever the signs of its zeros.
    neutral = convert_array(run, np.array([op.identity]), I64, held, "fit")
    neutral = -neutral if op.keeps_states and op.step == "add" and held.kind in ("float", "complex") else neutral
    if mask is not None:
        data = data.copy()
        data[mask] = np.zeros((), data.dtype)
    terms = grouped(_terms(run, node, data, held))
    if mask is not None:
        terms[grouped(mask)] = neutral
    places = length + 1 if op.keeps_states else 2
    require_memory(run, (outer, places, inner), terms.itemsize)
    states = np.empty((outer, places, inner), held.dtype)
    states[:, 0] = neutral

    operands: list[Array | None]
    if rounds:
        other = np.broadcast_to(np.full(inner, -0.0 if op.step == "mul" else 1.0), terms.shape)
        step, operands = (
            rounding_step(result, options.overflow),
            [other, None, terms] if op.step == "mul" else [None, terms, other],
        )
    else:
        step, operands = kernel(op.step, held, options.overflow if held.kind == "integer" else None), [None, terms]
    shape = (length,) if options.axes is None else data.shape
    kept = [1 if axis in axes else size for axis, size in enumerate(data.shape) if options.keepdims or axis not in axes]
    if is_done := bool(groups):
        states[0, 1:, 0] = _running_in_groups(run, node, step, terms.reshape(-1), neutral, *groups)
    elif op.keeps_states and op.step == "add" and inner == 1 and not rounds:
        is_done = running_sums(states, terms)
    if not is_done and (failed_at := accumulate(step, run, states, operands)):
        row, steps = failed_at[0], failed_at[1] + 1 if op.keeps_states else length
        column, at = _first_failure(run, step, states, operands, row, steps, neutral)
        position, whole = (
            ((row * length + at) * inner + column, shape) if op.keeps_states else (row * inner + column, kept)
        )
        index = tuple(map(int, np.unravel_index(position, whole))) if whole else None
        raise EvalError(f"{result} overflow in {op.name}, at step {at}; use a wider accumulator", index=index)

    if op.keeps_states:
        totals = np.ascontiguousarray(states[:, 1:]).reshape(shape)
        mask = None if mask is None else mask.reshape(shape).copy()
    else:
        totals = states[:, length % 2].reshape(kept or [1])
        counts = np.full(totals.shape, length) if mask is None else (~mask).sum(axes).reshape(totals.shape)
        mask = counts == 0 if op.divides_by_count and (mask is not None or length == 0) else None
        if op.divides_by_count:
            with np.errstate(all="ignore"):
                totals = totals / np.maximum(counts - options.ddof, 0).astype(held.part.dtype)
    if mask is not None:
        totals[mask] = np.zeros((), totals.dtype)
    if rounds:
        totals = cast_array(run, totals, F64, CastOptions(result, "nearest_even", "ieee"))
    totals = with_mask(totals, mask)
    return totals if node.type.shape else scalar_at(totals, (0,), result)


def _pay_to_sort(run: Run, node: Node, tensor: Array, *groups: Array) -> None:
    data = values_of(tensor)
    pay_by_elements(run, node, tensor, text_made=lambda: 4 * text_bytes(data))
    run.spend(108 * text_bytes(data) if data.dtype != object else 3 * sum(len(item or b"") for item in data.flat))


@operation("min", "max", pay=_pay_to_sort)
def _extreme_text(run: Run, node: Node, tensor: Array, *groups: Array) -> Any:
    """`min` or `max` of text or bytes, by sorting positions."""
    if groups:
        return extreme_of_groups(run, node, tensor, *groups)
    data, mask = split_mask(tensor)
    empty = np.array(["" if node.type.element.kind == "str" else b""], data.dtype)
    distinct, ranks = np.unique(data if mask is None else np.where(mask, empty, data), return_inverse=True)
    reduce, missing = (np.min, len(distinct)) if node.op.name == "min" else (np.max, -1)
    ranks = ranks.reshape(data.shape) if mask is None else np.where(mask, missing, ranks.reshape(data.shape))
    best = np.atleast_1d(reduce(ranks, node.attr.axes, keepdims=node.attr.keepdims, initial=missing))
    is_none = best == missing
    found = with_mask(np.concatenate([distinct, empty])[best], is_none if mask is not None or is_none.any() else None)
    return found if node.type.shape else scalar_at(found, (0,), node.type.element)


@operation("argmin", "argmax")
def _position_of_extreme(run: Run, node: Node, tensor: Array, *groups: Array) -> Any:
    if groups:
        return extreme_of_groups(run, node, tensor, *groups)
    data, mask = split_mask(tensor)
    axis, keepdims = node.attr.axes and node.attr.axes[0], node.attr.keepdims
    find, worst = (np.argmin, np.fmax) if node.op.name == "argmin" else (np.argmax, np.fmin)
    is_none = None
    if data.size == 0:
        is_none = np.ones(data.shape, bool).all(axis, keepdims=keepdims)
        found = np.zeros(is_none.shape, np.int64)
        is_none = is_none if is_none.size or mask is not None else None
    elif mask is None:
        found = find(data, axis, keepdims=keepdims)
    else:
        # None stands in as the worst value there is. If it still wins, every element that is not None ties.
        found = find(np.where(mask, worst.reduce(data, None), data), axis, keepdims=True)
        won = mask.ravel()[found] if axis is None else np.take_along_axis(mask, found, axis)
        is_none = mask.all(axis, keepdims=keepdims)
        found = np.where(won, np.argmin(mask, axis, keepdims=True), found).reshape(is_none.shape)
    if node.type.shape:
        return with_mask(found.astype(np.int64, copy=False), is_none)
    return None if is_none else int(found)
