"""Fusing pointwise nodes over tensors.

A mapped node is put off until something needs its tensor whole. Then it and all the put-off nodes that it rests
on become one group, which the block loop runs with no full-size temporaries.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from tyval._engine.lower.graph import Graph, Leaf, Leaves, Term
from tyval._engine.lower.routines import COSTLY_OPERATIONS
from tyval._language.ir.masking import runs_by_element
from tyval._language.ir.walk import operands, whole_operands
from tyval._language.types.base import tensor_of
from tyval._language.types.leaves import leaf_types
from tyval._language.types.scalars import I64, I128, UNIT
from tyval._language.types.shaped import shapes_in

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from tyval._engine.lower.context import Context
    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type

# Work that two groups have repeated is stored before a third does, unless it is this small.
_CHEAP_DEPTH = 4
_TAKE_WHOLE = ("element", "call", "map")


class Deferred:
    """A mapped node, with the values that its operands had."""

    __slots__ = ("depth", "dims", "mapped", "node", "order", "runs", "tensors", "valid", "whole")

    def __init__(self, node: Node, order: int, dims: dict[str, Term]) -> None:
        self.node = node
        self.order = order
        self.dims = dims
        self.mapped: dict[Node, Leaves] = {}
        self.whole: dict[Node, Leaves] = {}
        self.tensors: list[Term] = []
        """A pending term for each leaf of the result."""
        self.valid: Term | None = None
        """Whether the result as a whole is other than None."""
        self.depth = 1
        self.runs = 0


class Group:
    """Deferred nodes that run together, in order, to make `sinks`, or to reduce the one sink.

    `positions` gives the argument for each leaf that comes from outside, by `(data, valid, is taken whole)`.
    """

    def __init__(self, sinks: list[Term], reduction: Node | None = None, total: Type | None = None) -> None:
        self.sinks = sinks
        self.reduction = reduction
        self.total = total
        """The type of the reduction's total."""
        self.steps: list[Deferred] = []
        self.positions: dict[tuple[Term, Term | None, bool], int] = {}
        self.outputs: list[int | None] | None = None
        """For the last group of a program, which of its outputs each sink is."""

    @property
    def reduced_type(self) -> Type:
        """What the reduction takes its elements in: the total's type, but for an exact total of 64-bit integers."""
        assert self.total is not None
        source = self.sinks[0].type.element
        return source if self.total is I128 and source.bits == 64 else self.total


class Fuser:
    def __init__(self, graph: Graph, context: Context) -> None:
        self.graph = graph
        self.context = context
        self.is_active = False
        self.last_group: Group | None = None
        self._open: list[Deferred] = []
        self._count = 0
        self._has_repeats = False
        self._made: dict[Term, Term] = {}
        self._presence: dict[Term, Term] = {}
        """For the first leaf of a tuple that a mapped node made, the tensor whose mask says where the tuple is None."""

    def defer(self, node: Node, dims: dict[str, Term], value_of: Callable[[Node], Leaves]) -> Leaves:
        self.is_active = True
        self._count += 1
        made = Deferred(node, self._count, dims if node.regions or node.op.name == "call" else {})
        if node.regions or node.op.name in _TAKE_WHOLE:
            whole, mapped = split_operands(node)
            made.whole = {operand: self.force(value_of(operand)) for operand in whole}
        else:
            mapped = node.args
        for operand in mapped:
            made.mapped[operand] = leaves = self._stacked(self.by_element(value_of(operand)))
            for data, _ in leaves:
                if data.kind == "pending":
                    made.depth = max(made.depth, data.payload.depth + 1)
        made.valid = self._validity(made)
        results: Leaves = []
        for type_ in leaf_types(node.type):
            whole_type = type_ if type_.has_tensor else tensor_of(UNIT, shapes_in(node.type)[0])
            made.tensors.append(data := Term("pending", whole_type, (), made))
            results.append((data if type_.has_tensor else self.marker_for(data), made.valid))
        self._open.append(made)
        self.graph.effort.spend(len(results) // 2)
        return results

    def marker_for(self, presence: Term) -> Term:
        """The first leaf of a tuple that is None where this tensor is."""
        self._presence[marker := Term("const", UNIT, (), ())] = presence
        return marker

    def by_element(self, leaves: Leaves) -> Leaves:
        """The leaves as a mapped node reads them."""
        return [(self._presence.get(data, data), valid) for data, valid in leaves] if self._presence else leaves

    def _stacked(self, leaves: Leaves) -> Leaves:
        """The leaves, computed now if a node makes a tensor for each row. Its elements exist only once it has run."""
        makers = (data.payload.node for data, _ in leaves if self._is_waiting(data))
        return self.force(leaves) if any(node.mapped and not runs_by_element(node) for node in makers) else leaves

    def _validity(self, made: Deferred) -> Term | None:
        """A tensor that is None makes the result None, unless the node takes None and another gives the shape."""
        graph, node = self.graph, made.node
        tensors = [leaf for leaves in made.mapped.values() for leaf in leaves if leaf[0].type.has_tensor]
        valid = functools.reduce(graph.both, [flag for _, flag in tensors], None)
        if valid is not None and (node.regions or node.op.accepts_none):
            shapes = shapes_in(node.type)
            for data, flag in tensors:
                if data.type.shape in shapes:
                    valid = valid and flag and graph.either(valid, flag)
        return valid

    def mark(self) -> int:
        return len(self._open)

    def settle(self, leaves: Leaves, mark: int) -> Leaves:
        """Compute the tensors among a block's results, and run whatever else it has put off since `mark`."""
        if not self.is_active:
            return leaves
        unused = self._unused(self._cone([data for data, _ in leaves]), mark)
        del self._open[mark:]
        # In one pass with the results, so that the lowest failing row is found.
        return self.force(leaves + unused)[: len(leaves)]

    def catch_up(self) -> None:
        """Run all that has been put off."""
        self.force(self._unused(set(), 0))

    def _unused(self, needed: set[Deferred], mark: int) -> Leaves:
        """The tensors whose computing runs what has been put off since `mark`, other than what is `needed`."""
        unused: Leaves = []
        for deferred in reversed(self._open[mark:]):
            if not deferred.runs and deferred not in needed:
                unused += [(tensor, deferred.valid) for tensor in deferred.tensors]
                needed |= self._cone(deferred.tensors)
        return unused

    def force(self, leaves: Leaves, may_store: bool = True) -> Leaves:
        """The same leaves, with every tensor computed."""
        if not self.is_active:
            return leaves
        by_validity: dict[Term | None, dict[Term, None]] = {}
        for data, valid in leaves:
            if self._is_waiting(data):
                by_validity.setdefault(valid, {})[data] = None
        for valid, sinks in by_validity.items():
            if may_store and valid is None:
                self._store_repeated(sinks)
            if group_sinks := [sink for sink in sinks if self._is_waiting(sink)]:
                self.last_group = group = Group(group_sinks)
                results = self._emit(group, valid, [sink.type for sink in group_sinks], group_sinks[0].payload.node)
                self._made.update(zip(group_sinks, (data for data, _ in results), strict=True))
        return [(self._made.get(data, data), valid) for data, valid in leaves]

    def reduce(self, node: Node, operand: Leaf, total: Type) -> Leaves:
        """The reduction's total, and how many elements that are not None went into it."""
        (operand,) = self._stacked([operand])
        if operand[1] is None:
            self._store_repeated([operand[0]])
        return self._emit(
            Group([operand[0]], node, total.element), operand[1], [total, tensor_of(I64, total.shape)], node
        )

    def stored_if_costly(self, leaf: Leaf) -> Leaf:
        """A tensor that is read again, computed now if that takes a maths function."""
        is_costly = any(deferred.node.op.name in COSTLY_OPERATIONS for deferred in self._cone([leaf[0]]))
        return self.force([leaf])[0] if is_costly else leaf

    def _is_waiting(self, term: Term) -> bool:
        return term.kind == "pending" and term not in self._made

    def _cone(self, sinks: Iterable[Term]) -> set[Deferred]:
        cone: set[Deferred] = set()
        made, pending = self._made, list(sinks)
        while pending:
            term = pending.pop()
            if term.kind == "pending" and term not in made and term.payload not in cone:
                cone.add(term.payload)
                for leaves in term.payload.mapped.values():
                    pending += [data for data, _ in leaves]
        self.graph.effort.spend(len(cone) // 4)
        return cone

    def _store_repeated(self, sinks: Iterable[Term]) -> None:
        repeated: Leaves = []
        seen, pending = set(), list(sinks) if self._has_repeats else []
        while pending:
            term = pending.pop()
            if term not in seen and self._is_waiting(term):
                seen.add(term)
                if term.payload.runs >= 2 and term.payload.depth > _CHEAP_DEPTH:
                    repeated.append((term, term.payload.valid))
                else:
                    pending += [data for leaves in term.payload.mapped.values() for data, _ in leaves]
        self.force(repeated, may_store=False)

    def _emit(self, group: Group, valid: Term | None, types: list[Type], site: Node) -> Leaves:
        arguments: Leaves = []

        def take(leaf: Leaf, is_whole: bool) -> None:
            data, flag = leaf
            is_literal = data.kind == "const" and flag is None and not data.type.has_tensor
            if not (is_literal or self._is_waiting(data) or (data, flag, is_whole) in group.positions):
                group.positions[data, flag, is_whole] = len(arguments)
                arguments.append((self._made.get(data, data), flag))

        group.steps = sorted(self._cone(group.sinks), key=lambda deferred: deferred.order)
        for deferred in group.steps:
            deferred.runs += 1
            self._has_repeats |= deferred.runs >= 2
            for is_whole, captured in enumerate((deferred.mapped, deferred.whole)):
                for leaves in captured.values():
                    for leaf in leaves:
                        take(leaf, bool(is_whole))
            for dim in deferred.dims.values():
                take((dim, None), False)
        if not group.steps:
            group.positions[group.sinks[0], None, False] = 0
            arguments.append((self._made.get(group.sinks[0], group.sinks[0]), None))
        function = self.context.backend.fused(group)
        return self.graph.when(
            valid, lambda: self.graph.host(function, arguments, [(type_, False) for type_ in types], site), types
        )


def split_operands(node: Node) -> tuple[list[Node], tuple[Node, ...]]:
    """What a mapped node uses whole, and what element by element. An operand can be both."""
    whole: dict[Node, None] = {}
    mapped: dict[Node, None] = {}
    pending = [node]
    while pending:
        inner = pending.pop()
        taken = whole_operands(inner)
        whole.update(dict.fromkeys(taken))
        if inner.op.name == "call":
            params = inner.attr.function.body.params
            mapped.update(
                (arg, None) for arg, param in zip(inner.args, params, strict=True) if not param.type.has_tensor
            )
        elif inner.op.name == "map":
            mapped.update((other, None) for other in operands(inner) if other is inner.args[0] or other not in taken)
        else:
            mapped.update(dict.fromkeys(inner.args[len(taken) :]))
            for region in inner.regions:
                pending += region.nodes
                mapped.update(dict.fromkeys(region.results))
    outside = set(operands(node))
    return [operand for operand in whole if operand in outside], tuple([o for o in operands(node) if o in mapped])
