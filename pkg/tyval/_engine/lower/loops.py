"""Lowering `fold`, `scan` and `iterate` to counted loops."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._core.values.value import describe
from tyval._engine.lower.choices import carried_types, with_rows, without_rows
from tyval._engine.lower.graph import Leaf, Leaves, Term, flatten, unflatten
from tyval._engine.lower.routines import access
from tyval._engine.lower.tensors import element_of, length_of
from tyval._language.ir.walk import free_nodes
from tyval._language.types.base import tensor_of
from tyval._language.types.scalars import HOST, I64, UNIT, is_heap

if TYPE_CHECKING:
    from tyval._engine.lower.expand import Expander, Scope
    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type


def lower_loop(expander: Expander, node: Node, scope: Scope) -> Leaves:
    graph, fuser, (body,), state_type = expander.graph, expander.fuser, node.regions, node.args[1].type
    subject = fuser.force(expander.value(node.args[0], scope))
    start = fuser.force(with_rows(fuser, expander.value(node.args[1], scope), state_type))
    captured = [leaf for free in free_nodes(node.regions) for leaf in expander.value(free, scope)]
    has_items = node.op.reads_elements
    nullable = (
        any(valid for _, valid in start + captured)
        or expander.context.nodes_make_none(node)
        or expander.callees.has_holes()
    )
    state_types = [data.type for data, _ in start]
    layout = [nullable] * len(start)

    def run() -> Leaves:
        count = length_of(graph, subject[0][0], 0) if has_items else subject[0][0]
        collectors = []
        if node.op.keeps_states:
            results = zip(state_types, carried_types(node.type), strict=True)
            collectors = [_Collector(expander, node, count, *types, nullable) for types in results]
        initial = flatten(graph.with_validity(start, nullable))
        index = Term("result", I64)
        carried = [Term("result", term.type) for term in initial]

        def turn() -> Leaves:
            arguments = [without_rows(fuser, unflatten(carried, layout), state_type)]
            if has_items:
                arguments.append([_item(expander, node, data, index) for data, _ in subject])
            state = expander.closed(lambda: with_rows(fuser, expander.region(body, arguments, scope), state_type))
            for collector, leaf in zip(collectors, state, strict=False):
                collector.add(index, leaf)
            return state

        block, state = graph.inside(turn)
        block.results = list(flatten(graph.with_validity(state, nullable)))
        loop = graph.instruction("loop", [count, *initial], index, ())
        loop.blocks, loop.results, loop.site = (block,), carried, node
        return list(map(_Collector.finish, collectors, start)) or unflatten(carried, layout)

    return without_rows(fuser, graph.when(subject[0][1], run, expander.types_of(node, scope)), node.type)


def _item(expander: Expander, node: Node, tensor: Term, index: Term) -> Leaf:
    if len(tensor.type.shape) == 1:
        return element_of(expander, node, tensor, (index,))
    step = expander.context.backend.loop_step("item", tensor.type)
    type_ = tensor_of(tensor.type.element, tensor.type.shape[1:])
    return expander.graph.host(step, [(tensor, None), (index, None)], [(type_, False)], node)[0]


class _Collector:
    """Gathers one leaf of a scan's states: straight into a tensor where that can be done, else through a list."""

    def __init__(self, expander: Expander, node: Node, count: Term, state: Type, result: Type, nullable: bool) -> None:
        self.graph, self.node, self.state, self.result = expander.graph, node, state, result
        self.step = expander.context.backend.loop_step
        self.is_direct = not (nullable or is_heap(state))
        if result.has_tensor:
            start = self.step("start_buffer" if self.is_direct else "start_list", result)
            self.store = self.graph.host(start, [(count, None)], [(result if self.is_direct else HOST, False)], node)[0]

    def add(self, index: Term, leaf: Leaf) -> None:
        if not self.result.has_tensor:
            return
        if self.is_direct:
            made = Term("kernel", UNIT, (self.store[0], index, leaf[0]), access("store", "scan", describe(self.state)))
            self.graph.append(made).must_run = True
        else:
            self.graph.host(self.step("append", self.result), [self.store, leaf], [], self.node)

    def finish(self, start: Leaf) -> Leaf:
        if not self.result.has_tensor:
            return self.graph.const((), UNIT), None
        if self.is_direct:
            return self.store
        return self.graph.host(self.step("stack", self.result), [self.store, start], [(self.result, False)], self.node)[
            0
        ]
