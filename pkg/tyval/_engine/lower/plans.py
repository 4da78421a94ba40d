"""Lowering a whole program."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, NamedTuple

from tyval._engine.lower.expand import Callees, Expander, Scope
from tyval._engine.lower.graph import Graph, Leaf, Leaves, Term, flatten
from tyval._engine.lower.nested import completed
from tyval._engine.lower.routines import kernel
from tyval._engine.lower.tensors import bind_dims
from tyval._language.ir.nodes import Call
from tyval._language.types.base import parts_of
from tyval._language.types.leaves import are_presence, leaf_types
from tyval._language.types.scalars import BOOL, I32

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from tyval._engine.lower.context import Context
    from tyval._engine.lower.effort import Effort
    from tyval._language.ir.nodes import Function
    from tyval._language.types.base import Type

PLAN_EFFORT = 20


class Lowered(NamedTuple):
    graph: Graph
    callees: list[Graph]
    inputs: Leaves
    outputs: list[tuple[Term, Term | None, Type]]


def open_entry(
    context: Context,
    effort: Effort,
    entry: Function,
    nullable: Sequence[bool],
    has_masks: bool,
    given: Sequence[Type] = (),
) -> tuple[Expander, Function, list[Leaves], dict[str, Term]]:
    """A new graph's expander, the entry on physical types, its arguments as inputs, and its shape variables.

    `nullable` says which parameters may be or hold a scalar None, and `has_masks` if any tensor has a mask.
    `given` are the arguments' types, if they are not the parameters'.
    """
    graph = Graph(effort=effort)
    callees = Callees(
        context, effort, lambda: context.reads_elements and (has_masks or any(nullable) or context.may_make_none)
    )
    expander = Expander(callees, graph)
    given = given or [param.type for param in entry.body.params]
    effort.spend(PLAN_EFFORT + sum([type_._leaves for type_ in given]))
    arguments = [_inputs(graph, *pair) for pair in zip(given, nullable, strict=True)]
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
    read: Sequence[Type] = (),
) -> Lowered:
    """`are_full` says which parameters are records or collections with no None at any depth.

    `read` are the arguments' types, if some lack fields that the program does not read.
    """
    expander, erased, arguments, dims = open_entry(context, effort, entry, nullable, has_masks, read)
    graph, declared = expander.graph, [param.type for param in entry.body.params]
    for type_, leaves in itertools.compress(zip(read or declared, arguments, strict=True), are_full):
        graph.full.update(data for data, _ in itertools.compress(leaves, are_presence(type_)))
    whole = [
        leaves if own is type_ else completed(graph, leaves, own._physical, type_._physical)
        for leaves, own, type_ in zip(arguments, read or declared, declared, strict=True)
    ]
    pending = expander.region(erased.body, whole, Scope({}, dims))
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
