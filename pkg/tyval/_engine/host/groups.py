"""Groups of rows: numbering them, and a total for each."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import numpy as np

from tyval._base.errors import EvalError, overflow_at
from tyval._core.kernels.columns.lines import by_group, fold_lines
from tyval._engine.host.arrays import constant_tensor, convert_array, require_memory
from tyval._engine.host.costs import ELEMENT_WORK
from tyval._engine.host.lines import Lines, contiguous, require_as_long
from tyval._engine.host.operations import operation
from tyval._engine.host.ordinals import combined, numbered
from tyval._engine.lower.group_plans import identity_of
from tyval._engine.lower.routines import reducer_for
from tyval._interop.masks import Array, filled, split_mask, with_mask, zeroed_under_mask

if TYPE_CHECKING:
    from tyval._core.runs.run import Run
    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type


@operation("group_index")
def _group_index(run: Run, node: Node, *keys: Array) -> Array:
    for other in keys:
        require_as_long("one key", "of another", len(other), len(keys[0]))
    each = (numbered(run, key, arg.type.element) for key, arg in zip(keys, node.args, strict=True))
    return functools.reduce(combined, each)[0]


def terms_of(run: Run, reduction: Node, data: Array, mask: Array | None, total: Type) -> tuple[str, Array]:
    """The reducer that makes this total, and what it takes. A None stands as what changes nothing."""
    source = reduction.args[0].type.element
    reducer, held = reducer_for(reduction.op, source, total)
    if held is not source:
        data = convert_array(run, split_mask(zeroed_under_mask(with_mask(data, mask)))[0], source, held)
    if mask is not None:
        neutral = constant_tensor(run, np.array([identity_of(reduction, held)], object), held)
        data = np.where(mask, neutral, data)
    return reducer, contiguous(data)


@operation("group_totals")
def _group_totals(run: Run, node: Node, tensor: Array, groups: Array) -> tuple[Array, Array]:
    reduction, total = node.attr, node.type.fields[0].element
    lines = Lines(reduction, tensor.shape, [groups])
    data, mask = split_mask(tensor)
    reducer, terms = terms_of(run, reduction, data, mask, total)
    totals, policy = np.empty(lines.count, total.dtype), reduction.attr.overflow
    failed = fold_lines(
        reducer, lines.lay(terms), lines.offsets, totals, "raise" if reduction.op.divides_by_count else policy
    )
    if failed is not None:
        raise overflow_at(total, reduction.op.name, int(np.argmax(groups == failed)), groups.shape)
    if mask is None or not reduction.op.gives_none:
        return totals, lines.lengths
    counts = lines.lengths - np.bincount(groups[mask], minlength=lines.count)
    return zeroed_under_mask(with_mask(totals, counts == 0)), counts


def _counts(run: Run, node: Node, tensor: Array, least: int) -> tuple[Array, Array]:
    """The bins from 1, with 0 for None; and how often each occurs."""
    if least < 0:
        raise EvalError(f"minlength of {node.op.name} must be at least 0, not {least}")
    bins = filled(tensor, 0)
    if bins.min(initial=0) < 0:
        row = int(np.argmax(bins < 0))
        raise EvalError(f"{node.op.name} takes no negative numbers, and got {bins[row]}", index=(row,))
    length = max(least, int(bins.max(initial=-1)) + 1) + 1
    require_memory(run, [length], 8)
    run.spend(ELEMENT_WORK * length)
    bins = filled(tensor, -1) + 1
    return bins, np.bincount(bins, minlength=least + 1)


@operation("bincount")
def _bincount(run: Run, node: Node, tensor: Array, least: int) -> Array:
    return _counts(run, node, tensor, least)[1][1:]


@operation("bin_totals")
def _bin_totals(run: Run, node: Node, tensor: Array, weights: Array, least: int) -> Array:
    require_as_long("bincount", "weights", weights.size, len(tensor))
    bins, counts = _counts(run, node, tensor, least)
    offsets, totals = np.concatenate([[0], np.cumsum(counts)]), np.empty(len(counts))
    fold_lines("sum_f64", by_group(contiguous(filled(weights, 0.0)), bins, offsets), offsets, totals, "raise")
    return totals[1:]
