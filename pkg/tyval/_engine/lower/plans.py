"""The two ways into lowering: a whole program, and one fused group."""

from __future__ import annotations

import functools
import itertools
from typing import TYPE_CHECKING, Literal, NamedTuple

from tyval._core.columns.encodings import CODED, FULL, PACKED, VIEWED
from tyval._engine.lower.block_plan import Blocks, Encodings
from tyval._engine.lower.conversions import constant, convert
from tyval._engine.lower.expand import Callees, Expander, Scope
from tyval._engine.lower.graph import Graph, Leaf, Leaves, Term, flatten
from tyval._engine.lower.metering import meter
from tyval._engine.lower.operations import lower_pointwise
from tyval._engine.lower.routines import kernel
from tyval._engine.lower.tensors import bind_dims
from tyval._language.ir.nodes import Call, Node
from tyval._language.ops import OPS
from tyval._language.types.base import parts_of
from tyval._language.types.leaves import are_presence, leaf_types
from tyval._language.types.scalars import BOOL, I32, integer_range

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from tyval._base.errors import Source
    from tyval._core.loops.blocks import BlockPlan
    from tyval._engine.lower.context import Context
    from tyval._engine.lower.effort import Effort
    from tyval._engine.lower.fusion import Deferred, Group
    from tyval._language.ir.nodes import Function
    from tyval._language.types.base import Type

_PLAN_EFFORT = 20

State = Literal["plain", "none", "masked"]
"""What a group's argument is in one run. A tensor that is None, or that the run does not use, is one scalar None."""


class Ways(NamedTuple):
    """How a group's columns lie in one run, and how its results are wanted."""

    operands: bytes = b""
    """The encoding of each argument and then of each mask, as far as the last that is not plain."""
    packs: tuple[bool, ...] = ()
    """For each sink, whether its bools and its mask are wanted as bits."""


class Lowered(NamedTuple):
    graph: Graph
    callees: list[Graph]
    inputs: Leaves
    outputs: list[tuple[Term, Term | None, Type]]


def open_entry(
    context: Context, effort: Effort, entry: Function, nullable: Sequence[bool], has_masks: bool
) -> tuple[Expander, Function, list[Leaves], dict[str, Term]]:
    """A new graph's expander, the entry on physical types, its arguments as inputs, and its shape variables.

    `nullable` says which parameters may be or hold a scalar None, and `has_masks` if any tensor has a mask.
    """
    graph = Graph(effort=effort)
    callees = Callees(
        context, effort, lambda: context.reads_elements and (has_masks or any(nullable) or context.may_make_none)
    )
    expander = Expander(callees, graph)
    effort.spend(_PLAN_EFFORT + sum(param.type._leaves for param in entry.body.params))
    arguments = [
        _inputs(graph, *pair) for pair in zip([param.type for param in entry.body.params], nullable, strict=True)
    ]
    entry = context.erasure.entry(entry)
    has_shapes = any(dim is not None for leaves in arguments for data, _ in leaves for dim in data.type.shape)
    binding = Call(entry, (None,) * len(entry.shape_variables), has_shapes)
    return expander, entry, arguments, bind_dims(expander, entry, binding, arguments, {}, None)


def _inputs(graph: Graph, type_: Type, nullable: bool) -> Leaves:
    leaves: Leaves = []
    for leaf in leaf_types(type_):
        data = graph.input(leaf)
        # A list's cells are there if its length is.
        leaves.append((data, leaves[-1][1] if leaf.kind == "items" else graph.input(BOOL) if nullable else None))
    return leaves


def lower_entry(
    context: Context,
    effort: Effort,
    entry: Function,
    nullable: Sequence[bool],
    has_masks: bool,
    are_full: Sequence[bool] = (),
) -> Lowered:
    """`are_full` says which parameters are records or collections with no None at any depth."""
    expander, erased, arguments, dims = open_entry(context, effort, entry, nullable, has_masks)
    graph = expander.graph
    for param, leaves in itertools.compress(zip(entry.body.params, arguments, strict=True), are_full):
        graph.full.update(data for data, _ in itertools.compress(leaves, are_presence(param.type)))
    pending = expander.region(erased.body, arguments, Scope({}, dims))
    leaves = expander.fuser.settle(pending, 0)
    if group := expander.fuser.last_group():
        outputs = {data: index for index, (data, _) in enumerate(pending)}
        group.outputs = [outputs.get(sink) for sink in group.sinks]
    effort.spend(len(leaves))
    types = [type_ for result in entry.body.results for type_ in leaf_types(result.type)]
    remaining = iter(leaves)
    leaves = [leaf for result in entry.body.results for leaf in _where_chosen(graph, result.type, remaining, None)]
    graph.finish(flatten(leaves))
    context.meter(graph, is_entry=True)
    return Lowered(
        graph,
        expander.callees.lower_all(),
        [leaf for argument in arguments for leaf in argument],
        [(data, valid, type_) for (data, valid), type_ in zip(leaves, types, strict=True)],
    )


def _where_chosen(graph: Graph, type_: Type, leaves: Iterator[Leaf], chosen: Term | None) -> Leaves:
    """The fields of a sum's other constructors hold any bits, which may be no value of a logical type."""
    if type_.kind not in ("tuple", "record", "sum"):
        own = list(itertools.islice(leaves, type_._leaves))
        return [(data, graph.both(valid, chosen)) for data, valid in own] if type_._family else own
    made = [head := next(leaves)]
    for index, fields in enumerate([fields for _, fields in type_.constructors] or [parts_of(type_)]):
        within = chosen
        if type_.kind == "sum":
            is_this = graph.apply(kernel("eq", I32), (head[0], graph.const(index, I32)), BOOL)
            within = graph.both(graph.both(chosen, head[1]), is_this)
        made += [leaf for field in fields for leaf in _where_chosen(graph, field, leaves, within)]
    return made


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
    effort.spend(_PLAN_EFFORT + len(group.positions) + len(group.steps))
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
        scope = Scope({}, {}, {})
        for operand, leaves in step.mapped.items():
            scope.values[operand] = [inside(leaves[0])] if len(leaves) == 1 else list(map(inside, leaves))
        if step.dims or step.whole:
            scope.dims = {name: inside((dim, None))[0] for name, dim in step.dims.items()}
            scope.whole = {operand: [inside(leaf, True) for leaf in leaves] for operand, leaves in step.whole.items()}
        elements.update(zip(step.tensors, expander.node(step.node, scope), strict=True))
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
