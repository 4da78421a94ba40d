"""Lowering one fused group, or one node, for the block loop. Work on single values never imports this."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Literal, NamedTuple

from tyval._core.columns.encodings import CODED, FULL, PACKED, VIEWED
from tyval._engine.lower.block_plan import Blocks, Encodings
from tyval._engine.lower.conversions import constant, convert
from tyval._engine.lower.expand import Callees, Expander, Scope
from tyval._engine.lower.graph import Graph, Leaf, Leaves, Term
from tyval._engine.lower.metering import meter
from tyval._engine.lower.operations import lower_pointwise
from tyval._engine.lower.plans import PLAN_EFFORT
from tyval._language.ir.nodes import Node
from tyval._language.ops import OPS
from tyval._language.types.scalars import BOOL, integer_range

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._base.errors import Source
    from tyval._core.loops.blocks import BlockPlan
    from tyval._engine.lower.context import Context
    from tyval._engine.lower.effort import Effort
    from tyval._engine.lower.fusion import Deferred, Group
    from tyval._language.types.base import Type


State = Literal["plain", "none", "masked"]
"""What a group's argument is in one run. A tensor that is None, or that the run does not use, is one scalar None."""


class Ways(NamedTuple):
    """How a group's columns lie in one run, and how its results are wanted."""

    operands: bytes = b""
    """The encoding of each argument and then of each mask, as far as the last that is not plain."""
    packs: tuple[bool, ...] = ()
    """For each sink, whether its bools and its mask are wanted as bits."""


class GroupPlan(NamedTuple):
    """After the arguments, the plan takes the mask of each that is masked. After the data, it gives masks too."""

    plan: BlockPlan
    blocks: Blocks
    callees: list[Graph]
    output_types: list[Type]
    masks: list[int | None]
    """For each sink, which output is its mask; for a reduction, its count."""
    stacked: list[bool]
    """For each sink, whether each row gives a whole tensor."""


def lower_group(
    context: Context, effort: Effort, group: Group, states: Sequence[State], sinks: Sequence[Term], ways: Ways
) -> GroupPlan:
    """The plan for one element of these sinks."""
    graph = Graph(effort=effort)
    effort.spend(PLAN_EFFORT + len(group.positions) + len(group.steps))
    given: Leaves = []
    is_column = []
    for (data, _, is_whole), state in zip(group.positions, states, strict=True):
        term = graph.input(data.type if is_whole else data.type.element)
        is_column.append(data.type.has_tensor and not is_whole and state != "none")
        given.append(graph.nothing((term.type,))[0] if state == "none" else (term, None))
    graph.full.update(graph.inputs[at] for at, way in enumerate(ways.operands) if way == FULL)
    has_holes = False
    for index, state in enumerate(states):
        if state == "masked" and is_column[index]:
            given[index] = given[index][0], graph.negate(graph.input(BOOL))
            is_column.append(True)
        elif state == "masked":
            has_holes = True

    def may_have_holes() -> bool:
        if not context.reads_elements:
            return False
        holes_can_arise = any(state != "plain" for state in states) or context.may_make_none
        return has_holes or (holes_can_arise and any(context.builds_tensors(step.node) for step in group.steps))

    callees = Callees(context, effort, functools.cache(may_have_holes))
    expander = Expander(callees, graph)
    elements: dict[Term, Leaf] = {}

    def inside(leaf: Leaf, is_whole: bool = False) -> Leaf:
        data, valid = leaf
        if (position := group.positions.get((data, valid, is_whole))) is not None:
            return given[position]
        if data.kind == "pending":
            return elements[data]
        return graph.undefined(data.type) if data.payload is None else graph.const(data.payload, data.type), None

    steps = group.steps if len(sinks) == len(group.sinks) else steps_for(group, sinks)
    for step in steps:
        node = step.node
        if node.op.form == "pointwise" and not (node.op.takes_lists or context.module.has_registered):
            # Each operand and the result are one leaf, so the usual step needs no scope.
            operands = [inside(step.mapped[arg][0]) for arg in node.args]
            elements[step.tensors[0]] = lower_pointwise(graph, node, operands)
            continue
        scope = Scope(
            {operand: [inside(leaf) for leaf in leaves] for operand, leaves in step.mapped.items()},
            {name: inside((dim, None))[0] for name, dim in step.dims.items()},
            {operand: [inside(leaf, True) for leaf in leaves] for operand, leaves in step.whole.items()},
        )
        elements.update(zip(step.tensors, expander.node(node, scope), strict=True))
    leaves = [elements[sink] if steps else given[0] for sink in sinks]

    stacked = [data.type.has_tensor for data, _ in leaves]
    types = [sink.type if whole else sink.type.element for sink, whole in zip(sinks, stacked, strict=True)]
    if group.reduction is None:
        results = [
            data if valid is None else graph.select(valid, data, graph.zero(data.type)) for data, valid in leaves
        ]
        extras = [valid and graph.negate(valid) for _, valid in leaves]
    else:
        total = group.reducer.terms
        ((data, valid),), site = leaves, Node(OPS["fit"], group.reduction.args, total, None, group.reduction.span)
        results = [convert(graph, data, types[0], total, site)]
        if valid is not None:
            results = [graph.select(valid, results[0], constant(graph, identity_of(group.reduction, total), total))]
        types, extras = [total], [valid]
    masks: list[int | None] = []
    for extra in extras:
        masks.append(None if extra is None else len(results))
        if extra is not None:
            results.append(extra)
            types.append(extra.type)
    graph.finish(results)
    context.meter(graph, is_entry=True)
    wanted = [at for sink, packs in enumerate(ways.packs) if packs for at in (sink, masks[sink])]
    encodings = Encodings(
        [at for at, way in enumerate(ways.operands) if way == PACKED],
        [at for at, way in enumerate(ways.operands) if way == CODED],
        {at: at in masks for at in wanted if at is not None and types[at] is BOOL and not any(stacked)},
        [at for at, way in enumerate(ways.operands) if way == VIEWED],
    )
    blocks, graphs = Blocks(graph, is_column, encodings), callees.lower_all()
    return GroupPlan(blocks.plan(graphs, types, context.module.source), blocks, graphs, types, masks, stacked)


def lower_single(node: Node, source: Source | None = None) -> BlockPlan:
    """The plan for one pointwise node, with a column for each operand."""
    graph = Graph()
    result, _ = lower_pointwise(graph, node, [(graph.input(arg.type.element), None) for arg in node.args])
    graph.finish([result])
    graph.work = meter(graph, is_entry=True)
    return Blocks(graph, [True] * len(node.args)).plan([], [node.type.element], source)


def steps_for(group: Group, sinks: Sequence[Term]) -> list[Deferred]:
    """The steps of a group that these sinks rest on."""
    needed = {sink.payload for sink in sinks}
    for step in reversed(group.steps):
        if step in needed:
            leaves = (leaf for operand in step.mapped.values() for leaf in operand)
            needed.update(d.payload for d, v in leaves if d.kind == "pending" and (d, v, False) not in group.positions)
    return [step for step in group.steps if step in needed]


def identity_of(reduction: Node, type_: Type) -> object:
    """What stands in for None, so that it changes nothing."""
    op = reduction.op
    if op.identity is not None:
        return op.identity
    if type_ is BOOL:
        return op.reducer == "min"
    low, high = integer_range(type_) if type_.kind == "integer" else (float("-inf"), float("inf"))
    return high if op.reducer == "min" else low
