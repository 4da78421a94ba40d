"""Reductions over chunks, on physical types."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tyval._base.errors import EvalError, overflow_at
from tyval._core.kernels.columns.subtrees import finish_subtrees, fold_subtrees, join_subtrees
from tyval._engine.host.arrays import scalar_at
from tyval._engine.host.groups import terms_of
from tyval._engine.host.lines import Lines, contiguous
from tyval._engine.host.operations import operation_of
from tyval._engine.host.ordinals import numbered
from tyval._engine.staging.steps import Carry, Merge, Place, Rows
from tyval._interop.masks import Array, all_none, filled, rearranged, split_mask, with_mask, zeroed_under_mask
from tyval._language.ir.nodes import Node, Reduction
from tyval._language.ops import OPS
from tyval._language.types.base import Type, tensor_of
from tyval._language.types.scalars import I64, is_heap

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._core.runs.run import Run


def unknown(element: Type, rank: int) -> Node:
    """A node that stands for what a step gives."""
    return Node(OPS["param"], (), tensor_of(element, (None,) * rank))


def end_to_end(*parts: Array, axis: int = 0) -> Array:
    return rearranged(lambda *arrays: np.concatenate(arrays, axis), *parts)


def _padded(counts: Array, length: int) -> Array:
    return np.concatenate([counts, np.zeros(length - len(counts), np.int64)])


def _added(left: Array, right: Array) -> Array:
    length = max(len(left), len(right))
    return _padded(left, length) + _padded(right, length)


class Size(Merge):
    def __init__(self, tensor: Node, axis: int | None, is_along_cut: bool) -> None:
        self.operands, self.results, self._axis, self._adds = (tensor,), (unknown(I64, 0),), axis, is_along_cut

    def part(self, place: Place, *values: Any) -> int:
        return int(values[0].size if self._axis is None else values[0].shape[self._axis])

    def join(self, run: Run, left: int, right: int) -> int:
        return left + right if self._adds else left

    def finish(self, run: Run, joined: int) -> Sequence[Any]:
        return (joined,)


class Bins(Merge):
    def __init__(self, node: Node) -> None:
        self.operands, self.results, self._node = node.args, (unknown(I64, 1),), node

    def part(self, place: Place, *values: Any) -> Any:
        return place.apply(self._node, *values)

    def join(self, run: Run, left: Array, right: Array) -> Array:
        return _added(left, right)

    def finish(self, run: Run, joined: Array) -> Sequence[Any]:
        return (joined,)


class Lining:
    """How a chunk's elements fall into the lines that a reduction gives a figure for."""

    def __init__(self, node: Node, groups: Sequence[Node] = ()) -> None:
        """`groups` are each row's group, and the first row of each group."""
        self.node, self.operands = node, (node.args[0], *groups)
        self.rank = 1 if groups else len(node.type.shape)

    def lines(self, place: Place, *values: Any) -> tuple[Array, Lines, Array]:
        """The elements, their lines, and the length of each."""
        tensor, *groups = values
        lines = Lines(self.node, tensor.shape, groups[:1])
        return tensor, lines, _padded(lines.lengths, len(groups[1]) if groups else lines.count)

    def shape(self, *values: Any) -> tuple[int, ...]:
        """Of the figures."""
        tensor, *groups = values
        axes, keeps = self.node.attr.axes or range(tensor.ndim), self.node.attr.keepdims
        kept = [1 if axis in axes else n for axis, n in enumerate(tensor.shape) if keeps or axis not in axes]
        return groups[1].shape if groups else tuple(kept)


class Binning(Lining):
    """The lines of `bin_totals`, whose number only the last chunk settles. The first takes the bins that are None."""

    def __init__(self, node: Node) -> None:
        self._binning, self.operands, self.rank = node, node.args, 1
        self.node = Node(OPS["sum"], node.args[1:2], node.type, Reduction(), node.span)

    def lines(self, place: Place, *values: Any) -> tuple[Array, Lines, Array]:
        bins, weights, _ = values
        count = len(place.apply(self._binning, *values)) + 1
        lines = Lines(self.node, weights.shape, [filled(bins, -1) + 1])
        return weights, lines, _padded(lines.lengths, count)

    def shape(self, *values: Any) -> tuple[int, ...]:
        return (-1,)


class _Lengths(Carry):
    def __init__(self, lining: Lining) -> None:
        self.operands, self._lining = lining.operands, lining

    def part(self, place: Place, *values: Any) -> Array:
        return self._lining.lines(place, *values)[2]

    def join(self, run: Run, left: Array, right: Array) -> Array:
        return _added(left, right)


class _Subtrees(NamedTuple):
    reducer: str
    shape: tuple[int, ...]
    starts: Array | None
    lengths: Array
    partials: Array
    absent: Array | None
    """How many of each line's elements are None, if any can be."""
    first_rows: Array | None
    """Of the groups."""


class Total(Merge):
    """A reducer's total of each line, and how many elements went into it."""

    def __init__(self, lining: Lining, total: Type, measured: tuple[Rows, int] | None = None) -> None:
        """`measured` has the rows, if the caller knows where they start, and their axis."""
        self.operands, self._lining, self._total, self._measured = lining.operands, lining, total, measured
        self.results = unknown(total, lining.rank), unknown(I64, lining.rank)
        self._is_ordered = total.kind in ("float", "complex") and lining.node.op.identity is not None
        self.carries = (_Lengths(lining),) if self._is_ordered and not measured else ()

    def part(self, place: Place, *values: Any) -> _Subtrees:
        node = self._lining.node
        tensor, lines, lengths = self._lining.lines(place, *values)
        data, mask = split_mask(tensor)
        reducer, terms = terms_of(place.run, node, data, mask, self._total)
        starts = None
        if self.carries:
            before = place.carried(self.carries[0])
            starts = _added(np.zeros_like(lengths), lengths[:0] if before is None else before)
            lengths = _padded(lengths, len(starts))
        elif self._is_ordered and self._measured:
            rows, cut_axis = self._measured
            others = [data.shape[axis] for axis in node.attr.axes or range(data.ndim) if axis != cut_axis]
            starts = np.full_like(lengths, place.start(rows) * math.prod(others))
        absent = None
        if mask is not None:
            absent = lines.totals(lines.lay(mask)) if lines.groups is None else np.bincount(lines.groups[mask])
            absent = _padded(absent, len(lengths))
        partials = fold_subtrees(reducer, contiguous(lines.lay(terms)), starts, lengths)
        first_rows = values[2] if node.args[1:] else None
        return _Subtrees(reducer, self._lining.shape(*values), starts, lengths, partials, absent, first_rows)

    def join(self, run: Run, left: _Subtrees, right: _Subtrees) -> _Subtrees:
        count = len(right.lengths)
        starts, lengths = None if left.starts is None else _padded(left.starts, count), _padded(left.lengths, count)
        partials = join_subtrees(left.reducer, starts, lengths, left.partials, right.lengths, right.partials)
        counts = [part.absent for part in (left, right) if part.absent is not None]
        absent = _padded(_added(*counts) if len(counts) > 1 else counts[0], count) if counts else None
        return left._replace(starts=starts, lengths=lengths + right.lengths, partials=partials, absent=absent)

    def finish(self, run: Run, joined: _Subtrees) -> Sequence[Any]:
        node, shape = self._lining.node, joined.shape
        totals = np.empty(len(joined.lengths), self._total.dtype)
        policy = "raise" if node.op.divides_by_count else node.attr.overflow
        failed = finish_subtrees(joined.reducer, joined.starts, joined.lengths, joined.partials, totals, policy)
        if failed is not None:
            raise self._overflow(joined, failed)._at(node.span)
        counts = joined.lengths if joined.absent is None else joined.lengths - joined.absent
        if node.op.gives_none and (joined.absent is not None or not counts.all()):
            totals = zeroed_under_mask(with_mask(totals, counts == 0))
        if not shape:
            return scalar_at(totals, (0,), self._total), int(counts[0])
        first = isinstance(self._lining, Binning)
        return totals[first:].reshape(shape), counts[first:].reshape(shape)

    def _overflow(self, joined: _Subtrees, line: int) -> EvalError:
        name, rows = self._lining.node.op.name, joined.first_rows
        if rows is None:
            return overflow_at(self._total, name, line, joined.shape)
        return overflow_at(self._total, name, rows[line], [joined.lengths.sum()])


class _Best(NamedTuple):
    shape: tuple[int, ...]
    lengths: Array
    lines: Array
    """Those that have a value."""
    values: Array
    positions: Array
    has_mask: bool


class Extreme(Merge):
    """The least or the greatest element of each line, of any type, or where it first stands."""

    def __init__(self, lining: Lining) -> None:
        node = lining.node
        self.operands, self._lining = lining.operands, lining
        self.results = (unknown(node.type.element, lining.rank),)
        finder = OPS["argmax" if node.op.prefers_greater else "argmin"]
        self._finder = Node(finder, node.args[:1], tensor_of(I64, (None,)), Reduction((0,)), node.span)

    def _winners(self, run: Run, values: Array, lines: Array) -> Array:
        """The place of the best value of each line that has one."""
        if not len(lines):
            return lines
        groups, firsts = numbered(run, lines, I64)
        found, is_none = split_mask(operation_of(self._finder.op).compute(run, self._finder, values, groups)[firsts])
        laid = Lines(self._finder, lines.shape, [groups])
        places: Array = laid.lay(np.arange(len(lines))).take(laid.offsets[:-1] + found)
        return places if is_none is None else places[~is_none]

    def part(self, place: Place, *values: Any) -> _Best:
        tensor, lines, lengths = self._lining.lines(place, *values)
        laid, starts = rearranged(lines.lay, tensor), lines.offsets[:-1]
        if lines.groups is None and laid.size and not is_heap(self.operands[0].type.element):
            across = Node(self._finder.op, (), self._finder.type, Reduction((1,)))
            found = operation_of(across.op).compute(place.run, across, laid.reshape(lines.count, -1))
            owners = np.flatnonzero(filled(found, -1) >= 0)
            places = (starts + filled(found, 0))[owners]
        else:
            owners = lines.spread(np.arange(lines.count))
            owners = owners[places := self._winners(place.run, laid, owners)]
        best, mask = split_mask(laid[places])
        return _Best(self._lining.shape(*values), lengths, owners, best, places - starts[owners], mask is not None)

    def join(self, run: Run, left: _Best, right: _Best) -> _Best:
        lines, values = end_to_end(left.lines, right.lines), end_to_end(left.values, right.values)
        positions = end_to_end(left.positions, right.positions + left.lengths[right.lines])
        kept, has_mask = self._winners(run, values, lines), left.has_mask or right.has_mask
        return _Best(left.shape, left.lengths + right.lengths, lines[kept], values[kept], positions[kept], has_mask)

    def finish(self, run: Run, joined: _Best) -> Sequence[Any]:
        found = joined.values if self._lining.node.op.step else joined.positions
        data, mask = split_mask(all_none(joined.lengths.shape, found.dtype))
        assert mask is not None
        data[joined.lines], mask[joined.lines] = found, False
        made = with_mask(data, mask if joined.has_mask or mask.any() else None)
        return (made.reshape(joined.shape) if joined.shape else scalar_at(made, (0,), self.results[0].type),)
