"""Running a fused group: choosing the plan for this call's masks and shapes, and dressing its results."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.cache import remember
from tyval._base.errors import EvalError, ShapeError, overflow_at
from tyval._base.headroom import with_headroom
from tyval._core.loops.blocks import ShapesDiffer
from tyval._core.loops.entry import FusedCall
from tyval._core.loops.reduce import Reducers, reduce_columns
from tyval._core.values.value import describe
from tyval._engine.host import hoisting
from tyval._engine.host.arrays import stack_rows
from tyval._engine.lower.effort import effort_of
from tyval._engine.lower.group_plans import GroupPlan, State, Ways, lower_group, steps_for
from tyval._engine.native import offer_blocks
from tyval._interop.masks import with_mask
from tyval._language.types.dims import shape_text
from tyval._language.types.scalars import I64

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._core.loops.blocks import Marks
    from tyval._core.runs.run import Run
    from tyval._engine.lower.context import Context
    from tyval._engine.lower.fusion import Deferred, Group
    from tyval._engine.lower.graph import Term
    from tyval._language.ir.nodes import Node

_PLANS_KEPT, _SHAPES_KEPT = 32, 4
_PLAIN = Ways()
_CALL_WORK, _STEP_WORK = 20_000, 5_000


class _Shaped:
    """What follows from the shapes of a group's arguments. It is kept for the next call with the same shapes."""

    def __init__(self, group: Group, movable: list[Deferred], shapes: dict[Deferred, tuple[int, ...]]) -> None:
        self._group = group
        self.moved = hoisting.worth_moving(group, movable, shapes) if movable else ()
        self.sinks: dict[tuple[int, ...], list[Term]] = {}
        """By their shape."""
        for sink in group.sinks:
            self.sinks.setdefault(shapes[sink.payload], []).append(sink)

    @functools.cached_property
    def passes(self) -> list[tuple[tuple[Term, ...], set[int | None]]]:
        """The sinks of each shape, with the positions of the arguments that they read element by element."""
        made = []
        for sinks in self.sinks.values():
            leaves = (leaf for step in steps_for(self._group, sinks) for part in step.mapped.values() for leaf in part)
            made.append((tuple(sinks), {self._group.positions.get((*leaf, False)) for leaf in leaves}))
        return made


class Fused(FusedCall):
    """A group as a host function. Its plans are cached by which arguments are masked or None, and by how they lie."""

    def __init__(self, context: Context, group: Group, may_split: bool = True) -> None:
        self.context, self.group = context, group
        self.is_column = [data.type.has_tensor and not whole for data, _, whole in group.positions]
        self.is_vec = [data.type.element.kind == "vec" for data, _, _ in group.positions]
        self.movable = hoisting.movable_steps(group) if may_split else []
        self.splits: dict[tuple[Term, ...], tuple[Fused, Fused]] = {}
        self.shapes: dict[tuple[tuple[int, ...] | None, ...], _Shaped] = {}
        self.needs_equal_shapes = len(group.sinks) > 1 or bool(self.movable)
        self.fewest_split_rows = hoisting.fewest_rows(self.movable) if len(group.sinks) == 1 else 0
        self.plans: dict[tuple[tuple[State, ...], tuple[Term, ...], Ways], GroupPlan] = {}
        self.sinks = None if any(self.is_vec) else tuple(group.sinks)
        self._reducers_kept: dict[bool, Reducers] = {}

    def plan_for(self, run: Run, states: tuple[State, ...], sinks: tuple[Term, ...], ways: Ways = _PLAIN) -> GroupPlan:
        if (found := self.plans.get((states, sinks, ways))) is not None:
            return found
        effort = effort_of(run)
        made = with_headroom(lambda: lower_group(self.context, effort, self.group, states, sinks, ways))
        offer_blocks(made, self.context.module.source, self.context.backend.settings.engine, effort)
        is_plain = all(state == "plain" for state in states) and len(sinks) == len(self.group.sinks)
        if is_plain and ways == _PLAIN and not any(made.stacked) and made.masks == [None] * len(sinks):
            reduction = self.group.reduction
            if reduction is None or not (reduction.op.gives_none and reduction.type.shape):
                self.offer_plain(made.plan, self._reducers(reduction, counts=False) if reduction else None)
        return remember(self.plans, (states, sinks, ways), made, _PLANS_KEPT)

    def call_slowly(self, run: Run, arguments: list[Any]) -> list[Any]:
        return self.compute(run, arguments)

    def recover(self, run: Run, arguments: list[Any], error: EvalError) -> list[Any]:
        raise error

    def compute(self, run: Run, arguments: list[Any], marks: Marks | None = None) -> list[Any]:
        """`marks` are used if one pass makes all the failures and flags. Otherwise a failure is raised."""
        sinks = tuple(self.group.sinks)
        run.spend(_CALL_WORK + _STEP_WORK * (len(arguments) + len(self.group.steps)))
        try:
            if not self.needs_equal_shapes or self._have_one_shape(arguments):
                return self._run(run, arguments, sinks, marks)
            if self.movable and (moved := self._shapes(arguments).moved):
                return self._run_split(run, arguments, moved, marks)
            if len(sinks) == 1:
                return self._run(run, arguments, sinks, marks)
            return self._run_by_shape(run, arguments, marks)
        except ShapesDiffer:
            self._shapes(arguments)
            raise

    def takes_one_pass(self, arguments: Sequence[Any]) -> bool:
        """But for hoisted work, which cannot fail."""
        return len(self._shapes(arguments).sinks) == 1

    def require_broadcast(self, arguments: Sequence[Any]) -> None:
        if not self._have_one_shape(arguments):
            self._shapes(arguments)

    def _have_one_shape(self, arguments: Sequence[Any]) -> bool:
        return len({self._shape(arguments, at) for at in range(len(arguments))} - {None}) <= 1

    def _run_split(self, run: Run, arguments: list[Any], moved: tuple[Term, ...], marks: Marks | None) -> list[Any]:
        if (parts := self.splits.get(moved)) is None:
            effort_of(run).spend(len(self.group.steps))
            first, rest = (Fused(self.context, part, may_split=False) for part in hoisting.split(self.group, moved))
            parts = remember(self.splits, moved, (first, rest), _PLANS_KEPT)
        operands = arguments + parts[0]._run_by_shape(run, arguments)
        return parts[1](run, operands) if marks is None or run.flags else parts[1].compute(run, operands, marks)

    def _run(self, run: Run, arguments: Sequence[Any], sinks: tuple[Term, ...], marks: Marks | None) -> list[Any]:
        outputs = self.group.outputs if len(sinks) == len(self.group.sinks) else None
        states, ways, operands, outs = self.lay_out(run, list(arguments), outputs)
        made = self.plan_for(run, states, sinks, _PLAIN if ways is None else Ways(*ways))
        return self.run_plan(run, made, sinks, operands, outs, marks)

    def stack(self, run: Run, rows: Any, sink: Term) -> Any:
        return stack_rows(run, rows, sink.type, rows.shape)

    def reduce(self, run: Run, made: GroupPlan, operands: list[Any]) -> list[Any]:
        node, counts = self.group.reduction, made.masks[0] is not None
        assert node is not None
        if (reducers := self._reducers_kept.get(counts)) is None:
            reducers = self._reducers_kept[counts] = self._reducers(node, counts)
        total, count, *_ = reduce_columns(made.plan, reducers, run, operands)
        if node.op.gives_none and node.type.shape:
            count = np.broadcast_to(np.asarray(count, np.int64), total.shape)
            is_empty = count == 0
            if made.masks[0] is not None or is_empty.any():
                total[is_empty] = np.zeros((), total.dtype)
                total = with_mask(total, is_empty)
        return [total, count]

    def _reducers(self, node: Node, counts: bool) -> Reducers:
        total = self.group.total
        assert total is not None
        reducers = [(self.group.reducer.name, describe(total))] + [("exact_sum_bool", describe(I64))] * counts
        policy = "raise" if node.op.divides_by_count else node.attr.overflow
        overflow = functools.partial(overflow_at, total, node.op.name)
        return Reducers(reducers, node.attr.axes, node.attr.keepdims, policy, overflow)

    def _shape(self, arguments: Sequence[Any], at: int) -> tuple[int, ...] | None:
        if not self.is_column[at] or arguments[at] is None:
            return None
        data = arguments[at]
        shape: tuple[int, ...] = data.shape[:-1] if self.is_vec[at] and data.dtype != object else data.shape
        return shape

    def _shapes(self, arguments: Sequence[Any]) -> _Shaped:
        """Raises the error of the first step whose operands do not broadcast."""
        given = tuple([self._shape(arguments, at) for at in range(len(arguments))])
        if (known := self.shapes.get(given)) is not None:
            return known
        shapes: dict[Deferred, tuple[int, ...]] = {}
        for step in self.group.steps:
            found: list[tuple[Node, tuple[int, ...]]] = []
            for operand, leaves in step.mapped.items():
                for data, valid in leaves:
                    if (at := self.group.positions.get((data, valid, False))) is not None:
                        found.append((operand, given[at] or ()))
                    elif data.kind == "pending":
                        found.append((operand, shapes[data.payload]))
            try:
                shapes[step] = np.broadcast_shapes(*{shape for _, shape in found})
            except ValueError:
                raise _mismatch(step.node, found) from None
        return remember(self.shapes, given, _Shaped(self.group, self.movable, shapes), _SHAPES_KEPT)

    def _run_by_shape(self, run: Run, arguments: Sequence[Any], marks: Marks | None = None) -> list[Any]:
        """Results of different shapes take a pass each."""
        parts = self._shapes(arguments).passes
        results: dict[Term, Any] = {}
        run.spend(_STEP_WORK * len(parts) * (len(arguments) + len(self.group.steps)))
        for sinks, used in parts:
            given = [None if self.is_column[at] and at not in used else value for at, value in enumerate(arguments)]
            made = self._run(run, given, sinks, marks if len(parts) == 1 else None)
            results.update(zip(sinks, made, strict=True))
        return [results[sink] for sink in self.group.sinks]


def _mismatch(node: Node, operands: list[tuple[Node, tuple[int, ...]]]) -> ShapeError:
    described: dict[tuple[int, ...], str] = {}
    for operand, shape in operands:
        name = operand.attr if operand.op.is_named else None
        if shape:
            described.setdefault(shape, shape_text(shape) + (f" (of {name})" if name else ""))
    return ShapeError(f"shapes {' and '.join(list(described.values())[:6])} do not broadcast", node.span)
