"""Fusing pointwise nodes over tensors.

A mapped node is put off until something needs its tensor whole. Then it and all the put-off nodes that it rests
on become one group, which the block loop runs with no full-size temporaries.
"""

from __future__ import annotations

import functools
import operator
from typing import TYPE_CHECKING, Any

from tyval._engine.lower.graph import Graph, Leaf, Leaves, Term
from tyval._engine.lower.routines import Reducer, reducer_for
from tyval._language.ir.masking import runs_by_element
from tyval._language.ir.walk import operands, whole_operands
from tyval._language.types.base import tensor_of
from tyval._language.types.leaves import leaf_types
from tyval._language.types.scalars import I64, UNIT, is_narrow, is_real
from tyval._language.types.shaped import shapes_in

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from tyval._engine.lower.context import Context
    from tyval._engine.lower.expand import Scope
    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type

# Work that two groups have repeated is stored before a third does, unless it is this small.
_CHEAP_DEPTH = 4


class Deferred:
    """A mapped node, with the values that its operands had."""

    __slots__ = (
        "calls_payload", "depth", "dims", "first_run", "is_read", "mapped", "node", "order", "runs", "sources",
        "tensors", "valid", "whole",
    )  # fmt: skip

    def __init__(self, node: Node, dims: dict[str, Term]) -> None:
        self.node = node
        self.calls_payload = False
        self.order = self.first_run = 0
        """The graph's moments at which it was put off, and at which a group first ran it."""
        self.dims = dims
        self.mapped: dict[Node, Leaves] = {}
        self.whole: dict[Node, Leaves] = {}
        self.sources: list[Term] = []
        """The pending terms among the `mapped`."""
        self.tensors: list[Term] = []
        """A pending term for each leaf of the result."""
        self.valid: Term | None = None
        """Whether the result as a whole is other than None."""
        self.depth = 1
        self.runs = 0
        self.is_read = False
        """Whether a later one takes it as an operand, and so runs it."""

    def tensor_operands(self) -> Leaves:
        return [leaf for leaves in self.mapped.values() for leaf in leaves if leaf[0].type.has_tensor]

    def shape_givers(self) -> Leaves:
        """A tensor that is None makes the result None, unless one of these is there to give the shape."""
        shapes = shapes_in(self.node.type) if self.node.regions or self.node.op.accepts_none else ()
        return [leaf for leaf in self.tensor_operands() if leaf[0].type.shape in shapes]

    def is_present(self, is_given: Callable[[Leaf], bool]) -> bool:
        return all(map(is_given, self.tensor_operands())) or any(map(is_given, self.shape_givers()))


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
        self.gives_bits = False

    @property
    def copies_own_text(self) -> bool:
        """Whether all that it does is to copy text that the program has laid out itself."""
        if len(self.steps) != 1 or self.reduction or not (node := self.steps[0].node).op.is_adapter:
            return False
        is_own = all(data.kind != "input" for data, _, _ in self.positions)
        return is_own and node.args[0].type is node.type and node.type.element.kind in ("str", "bytes")

    def take(self, steps: Iterable[Deferred], is_inside: Callable[[Term], bool]) -> None:
        """Set the steps, and give a position to each leaf that they need from outside."""
        self.steps = sorted(steps, key=operator.attrgetter("order"))
        positions = self.positions

        for step in self.steps:
            parts: list[tuple[bool, Iterable[Leaves]]] = [(False, step.mapped.values())]
            if step.whole or step.dims:
                parts += (True, step.whole.values()), (False, [[(dim, None) for dim in step.dims.values()]])
            for is_whole, captured in parts:
                for leaves in captured:
                    for data, flag in leaves:
                        if data.kind == "pending" and is_inside(data):
                            continue
                        if data.kind != "const" or flag is not None or data.type.has_tensor:
                            positions.setdefault((data, flag, is_whole), len(positions))

    @property
    def reducer(self) -> Reducer:
        assert self.total is not None
        assert self.reduction is not None
        return reducer_for(self.reduction.op, self.sinks[0].type.element, self.total)


class Fuser:
    def __init__(self, graph: Graph, context: Context) -> None:
        self.graph = graph
        self.context = context
        self.is_active = self._may_stack = False
        graph.first_failure = context.backend.first_failure
        self._last: tuple[Group | None, int] = None, 0
        """The latest group that makes tensors, and the graph's size just after it."""
        self._open: list[Deferred] = []
        self._bypassed: set[Deferred] = set()
        self._deferred: list[Deferred] = []
        self._has_repeats = False
        self._made: dict[Term, Term] = {}
        self._bits: dict[Term, Term] = {}
        self._made_at: dict[Term, int] = {}
        self._presence: dict[Term, Term] = {}
        """For the first leaf of a tuple that a mapped node made, the tensor whose mask says where the tuple is None."""

    def defer(self, node: Node, scope: Scope, value_of: Callable[[Node, Scope], Leaves]) -> Leaves:
        graph, op, mapped = self.graph, node.op, node.args
        if not self.is_active:
            self.is_active, graph.put_off_at = True, self._put_off_at
        if node.regions or op.takes_whole:
            made = Deferred(node, scope.dims if node.regions or op.name == "call" else {})
            made.calls_payload = self.context.calls_payload(node)
            whole, mapped = split_operands(node)
            made.whole = {operand: self.force(value_of(operand, scope)) for operand in whole}
        else:
            made = Deferred(node, {})
        may_be_none = False
        for operand in mapped:
            leaves = scope.values.get(operand) or value_of(operand, scope)
            if self._presence or self._may_stack:
                leaves = self._stacked(self.by_element(leaves))
            made.mapped[operand] = leaves
            for data, flag in leaves:
                if flag is not None:
                    may_be_none = True
                if data.kind == "pending":
                    source = data.payload
                    source.is_read = True
                    made.sources.append(data)
                    if source.depth >= made.depth:
                        made.depth = source.depth + 1
        if made.calls_payload:
            self.force(made.tensor_operands())
        made.order = graph.moment = graph.moment + 1
        if may_be_none:
            made.valid = self._validity(made)
        self._may_stack |= op.takes_whole
        results = self._results_of(made)
        self._open.append(made)
        if made.calls_payload:
            # It runs now and alone, so that neither another group nor a failure ever has it run again.
            self.force([(tensor, made.valid) for tensor in made.tensors])
        else:
            self._deferred.append(made)
        return results

    def _results_of(self, made: Deferred) -> Leaves:
        result = made.node.type
        if result.element.bits:  # a bool or a number is its own one leaf
            made.tensors.append(data := Term("pending", result, (), made))
            return [(data, made.valid)]
        leaves: Leaves = []
        for type_ in leaf_types(result):
            whole_type = type_ if type_.has_tensor else tensor_of(UNIT, shapes_in(result)[0])
            made.tensors.append(data := Term("pending", whole_type, (), made))
            leaves.append((data if type_.has_tensor else self.marker_for(data), made.valid))
        self.graph.effort.spend(len(leaves) // 2)
        return leaves

    def last_group(self) -> Group | None:
        """The group that the graph ends with, if it does."""
        group, size = self._last
        return group if size == self.graph.size else None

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
        graph = self.graph
        valid = functools.reduce(graph.both, [flag for _, flag in made.tensor_operands()], None)
        for _, flag in made.shape_givers() if valid else ():
            valid = valid and flag and graph.either(valid, flag)
        return valid

    def mark(self) -> int:
        return len(self._open)

    def settle(self, leaves: Leaves, mark: int) -> Leaves:
        """Compute the tensors among a block's results, and run whatever else it has put off since `mark`."""
        if not self.is_active:
            return leaves
        unused = self._unused({data.payload for data, _ in leaves if data.kind == "pending"} | self._bypassed, mark)
        del self._open[mark:]
        return self.force(leaves + unused)[: len(leaves)]

    def _put_off_at(self, moment: int) -> tuple[Any, Leaves]:
        """As a group with no sinks, beside whether it is more than the group that runs at that moment."""
        due = [step for step in self._deferred if step.order <= moment <= step.first_run]

        def is_waiting(term: Term) -> bool:
            return term.kind == "pending" and self._made_at.get(term, moment) >= moment

        group = Group([])
        group.take(_cone([tensor for step in due for tensor in step.tensors], is_waiting), is_waiting)
        has_others = any(step.first_run != moment for step in due)
        return (self.context.backend.fused(group), has_others), self._arguments(group)

    def _unused(self, needed: set[Deferred], mark: int) -> Leaves:
        """The tensors whose computing runs what has been put off since `mark`, other than what `needed` rests on."""
        unused: Leaves = []
        for deferred in reversed(self._open[mark:]):
            if not (deferred.is_read or deferred.runs or deferred in needed):
                unused += [(tensor, deferred.valid) for tensor in deferred.tensors]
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
                group = Group(group_sinks)
                results = self._emit(group, valid, [sink.type for sink in group_sinks], group_sinks[0].payload.node)
                self._made.update(zip(group_sinks, (data for data, _ in results), strict=True))
                self._made_at.update(dict.fromkeys(group_sinks, self.graph.moment - 1))
                self._last = group, self.graph.size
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
        is_costly = any(deferred.node.op.is_slow for deferred in self._cone([leaf[0]]))
        return self.force([leaf])[0] if is_costly else leaf

    def as_given(self, leaves: Leaves) -> Leaves:
        """An input as it came, if all that is waiting to be done to it is to copy it into an array."""
        data = leaves[0][0]
        if len(leaves) > 1 or not self._is_waiting(data) or not is_read_in_place(data.type.element):
            return leaves
        copying: Deferred = data.payload
        if not copying.node.op.is_adapter or copying.node.args[0].type is not copying.node.type:
            return leaves
        self._bypassed.add(copying)
        return copying.mapped[copying.node.args[0]]

    def as_bits(self, leaf: Leaf) -> Leaf:
        """A column of bools that is still to be computed, as bits that nothing else sees."""
        data, valid = leaf
        if not self._is_waiting(data) or valid is not None or len(data.type.shape) != 1:
            return leaf
        if data not in self._bits:
            self._stacked([leaf])
            self._store_repeated([data])
            if not self._is_waiting(data):
                return leaf
            group = Group([data])
            group.gives_bits = True
            ((self._bits[data], _),) = self._emit(group, None, [data.type], data.payload.node)
        return self._bits[data], None

    def _is_waiting(self, term: Term) -> bool:
        return term.kind == "pending" and term not in self._made

    def _cone(self, sinks: Iterable[Term]) -> set[Deferred]:
        cone = _cone(sinks, self._is_waiting)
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
                    pending += term.payload.sources
        self.force(repeated, may_store=False)

    def _arguments(self, group: Group) -> Leaves:
        return [(self._made.get(data, data), flag) for data, flag, _ in group.positions]

    def _emit(self, group: Group, valid: Term | None, types: list[Type], site: Node) -> Leaves:
        graph, fused = self.graph, self.context.backend.fused
        graph.moment += 1
        group.take(self._cone(group.sinks), self._is_waiting)
        for deferred in group.steps:
            deferred.runs += 1
            deferred.first_run = deferred.first_run or graph.moment
            self._has_repeats |= deferred.runs >= 2
        if not group.steps:
            group.positions[group.sinks[0], None, False] = 0
        arguments = self._arguments(group)

        def present() -> Leaves:
            return graph.host(fused(group), arguments, [(type_, False) for type_ in types], site)

        def absent() -> Leaves:
            # A step whose own tensors are all there can still fail, though a later one has a tensor that is None.
            if valid is graph.false or any(step.valid is not valid for step in group.steps):
                steps = Group([])
                steps.steps, steps.positions = group.steps, group.positions
                graph.host(fused(steps), arguments, [], site)
            return graph.nothing(types)

        leaves = present() if valid is None else graph.branch(valid, present, absent)
        graph.moment += 1
        return leaves if valid is None else [(data, known or graph.true) for data, known in leaves]


def is_read_in_place(element: Type) -> bool:
    return element.kind in ("str", "bytes", "bool") or (is_real(element) and not is_narrow(element))


def _cone(sinks: Iterable[Term], is_waiting: Callable[[Term], bool]) -> set[Deferred]:
    """The steps that these tensors wait for."""
    cone: set[Deferred] = set()
    pending = list(sinks)
    while pending:
        term = pending.pop()
        if term.kind == "pending" and term.payload not in cone and is_waiting(term):
            cone.add(term.payload)
            pending += term.payload.sources
    return cone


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
    outside = operands(node)
    return list(filter(set(outside).__contains__, whole)), tuple(filter(mapped.__contains__, outside))
