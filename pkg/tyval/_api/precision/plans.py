"""The block plan of one cast, and how it runs over an array."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tyval._api.precision.pieces import cut, cut_point
from tyval._base.errors import EvalError
from tyval._core.loops.blocks import map_columns
from tyval._engine.lower.block_plan import Blocks
from tyval._engine.lower.graph import Graph
from tyval._engine.lower.routines import cast, compound, exact_cast
from tyval._language.ir.nodes import Node
from tyval._language.ops import OPS
from tyval._language.types.scalars import BOOL, U8, U32, U64

if TYPE_CHECKING:
    from tyval._core.loops.blocks import BlockPlan
    from tyval._core.runs.run import Run
    from tyval._engine.lower.graph import Leaves
    from tyval._interop.masks import Array
    from tyval._language.ir.nodes import CastOptions
    from tyval._language.types.base import Type

Write = Literal["target", "source", "flags"]

_RAMP_LENGTH = 2**18  # cutting an array into pieces costs as much as rounding a tenth of this
_WORD = 2**64 - 1


class Caster:
    """A cast from one type under one set of modes. The seed and the offset are arguments of each run."""

    def __init__(self, source: Type, options: CastOptions, write: Write, report: int, has_mask: bool) -> None:
        self.source, self.options, self.write, self.report, self.has_mask = source, options, write, report, has_mask
        self.number = U8 if source is BOOL else source
        self.result = {"target": options.target, "source": self.number, "flags": U8}[write]
        self.is_stochastic = options.rounding == "stochastic"
        self.plan = self._lower(starts_vary=False)

    @functools.cached_property
    def _plan_for_pieces(self) -> BlockPlan:
        return self._lower(starts_vary=True)

    def _lower(self, starts_vary: bool) -> BlockPlan:
        """Its inputs are the numbers; their mask, if any; and for chance a start, a ramp and the seed."""
        graph, is_column = Graph(), [True] * (1 + self.has_mask)
        operands = [graph.input(self.source)]
        present = graph.negate(graph.input(BOOL)) if self.has_mask else graph.true
        if self.source is BOOL:
            operands = [graph.apply(exact_cast(BOOL, U8), (operands[0],), U8)]
        if self.is_stochastic:
            chance = graph.input(U64), graph.input(U32), graph.input(U64)
            operands.append(graph.apply(compound("seeded_counters"), chance, U64))
            is_column += [starts_vary, True, False]

        target, rounding, policy, _ = self.options
        routine = cast(self.number, target, rounding, policy, self.report, 0, 0, self.write)
        op = OPS["quantize" if self.write == "source" else "cast"]
        site = Node(op, (Node(OPS["param"], (), self.number),), self.result, self.options)
        fails = self.write == "source" or (self.write == "target" and policy == "raise")

        def rounded() -> Leaves:
            return [(graph.apply(routine, tuple(operands), self.result, site, fails, bool(self.report)), None)]

        ((result, _),) = graph.branch(present, rounded, lambda: [(graph.zero(self.result), None)])
        graph.finish([result])
        return Blocks(graph, is_column).plan([], [self.result], None)

    def apply(self, run: Run, data: Array, mask: Array | None, seed: int, offset: int, out: Array | None) -> Array:
        columns: list[Any] = [data] if mask is None else [data, mask]
        if self.is_stochastic:
            if data.size > _RAMP_LENGTH:
                return self._apply_in_pieces(run, columns, seed, offset, out)
            columns += [offset, _ramp()[: data.size].reshape(data.shape), seed]
        return _map(self.plan, run, columns, out)

    def _apply_in_pieces(self, run: Run, columns: list[Array], seed: int, offset: int, out: Array | None) -> Array:
        """An element's counter is the start of its run plus its place there, and both are small arrays."""
        data = columns[0]
        if out is None:
            out = np.empty_like(data, self.result.dtype)
        elif np.may_share_memory(data, out) and _layout(data) != _layout(out):
            columns = [data.copy(), *columns[1:]]
        axis, length = cut_point(data.shape, _RAMP_LENGTH)
        outer, inner = data.shape[:axis], data.shape[axis + 1 :]
        step = math.prod(inner)
        errors = []
        for piece in cut(data.shape, axis, length):
            span, plan = piece.length * step, self.plan
            starts: Any = (offset + piece.start * step) & _WORD
            if outer or piece.runs > 1:
                rows = np.arange(0, data.size, data.shape[axis] * step, dtype=np.uint64)[:, None]
                starts = rows + np.arange(0, piece.runs * span, span, dtype=np.uint64) + starts
                starts, plan = starts.reshape(*outer, piece.runs, 1, *(1,) * len(inner)), self._plan_for_pieces
            chance = [starts, _ramp()[:span].reshape(piece.length, *inner), seed]
            try:
                _map(plan, run, [*map(piece.of, columns), *chance], piece.of(out))
            except EvalError as error:
                error.index = piece.index_in_whole(error.index or ())
                errors.append(error)
        if errors:
            raise min(errors, key=lambda error: error.index or ())
        return out


def _map(plan: BlockPlan, run: Run, arguments: list[Any], out: Array | None) -> Array:
    result: Array = map_columns(plan, run, arguments, None if out is None else [out])[0]
    if out is None or result is out:
        return result
    out[...] = result
    return out


def _layout(array: Array) -> tuple[Any, ...]:
    return array.ctypes.data, array.strides, array.itemsize


@functools.cache
def _ramp() -> Array:
    return np.arange(_RAMP_LENGTH, dtype=np.uint32)
