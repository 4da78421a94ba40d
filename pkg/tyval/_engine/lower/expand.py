"""Walking the IR into a graph: leaves, aggregates, branches and calls."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

from tyval._core.values.value import describe
from tyval._engine.lower import loops, nested, reductions, tensors
from tyval._engine.lower.choices import carried_types, none_in_every_element, with_rows, without_rows
from tyval._engine.lower.conversions import constant
from tyval._engine.lower.fusion import Fuser
from tyval._engine.lower.graph import Graph, Leaves, Term, flatten, unflatten
from tyval._engine.lower.operations import equals, json_presence, lower_pointwise, three_valued
from tyval._engine.lower.routines import access, kernel
from tyval._language.ir.masking import has_shape_on_none
from tyval._language.ir.nullable import is_none_source
from tyval._language.ir.walk import free_nodes
from tyval._language.types.leaves import are_presence, field_starts, leaf_types, member_leaves
from tyval._language.types.scalars import BOOL, HOST, I32, I64, JSON, UNIT, integer_of, is_narrow

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from tyval._engine.lower.context import Context
    from tyval._engine.lower.effort import Effort
    from tyval._language.ir.nodes import Function, Node, Region
    from tyval._language.types.base import Type

_INLINE_BUDGET = 300_000
_FUNCTION_EFFORT = 5


class Scope:
    """The values of one function's nodes, and of its shape variables.

    Inside a fused run, `values` holds one element of each tensor, and `whole` the tensors that are used whole.
    """

    __slots__ = ("dims", "values", "whole")

    def __init__(
        self, values: dict[Node, Leaves], dims: dict[str, Term], whole: dict[Node, Leaves] | None = None
    ) -> None:
        self.values = values
        self.dims = dims
        self.whole = whole


class Callees:
    """The functions that stay calls, each lowered at most twice: with and without None."""

    def __init__(self, context: Context, effort: Effort, has_holes: Callable[[], bool]) -> None:
        self.context, self.effort = context, effort
        self.has_holes = has_holes
        """Whether any tensor in reach may have None among its elements."""
        self.graphs: dict[tuple[Function, bool], Graph] = {}
        self._waiting: list[tuple[Function, bool]] = []

    def graph_of(self, function: Function, nullable: bool) -> Graph:
        if (function, nullable) not in self.graphs:
            self.graphs[function, nullable] = Graph(function.name, self.effort)
            self.effort.spend(_FUNCTION_EFFORT + sum(param.type._leaves for param in function.body.params))
            self._waiting.append((function, nullable))
        return self.graphs[function, nullable]

    def lower_all(self) -> list[Graph]:
        while self._waiting:
            function, nullable = key = self._waiting.pop()
            graph = self.graphs[key]
            dims = {name: graph.input(I64) for name in function.shape_variables}
            arguments = [
                [(graph.input(leaf), graph.input(BOOL) if nullable else None) for leaf in carried_types(param.type)]
                for param in function.body.params
            ]
            leaves = Expander(self, graph).callee(function, arguments, dims)
            graph.finish(flatten(graph.with_validity(leaves, nullable)))
            self.context.meter(graph)
        return list(self.graphs.values())


class Expander:
    """Lowers nodes into one graph."""

    def __init__(self, callees: Callees, graph: Graph) -> None:
        self.callees = callees
        self.context = callees.context
        self.graph = graph
        self.fuser = Fuser(graph, callees.context)
        self.ranges: dict[Node, set[Node]] = {}
        """For the index of a comprehension, the lists that are sure to have an item there."""

    def value(self, node: Node, scope: Scope) -> Leaves:
        return scope.values.get(node) or scope.values.setdefault(node, self._ambient(node, scope))

    def whole(self, node: Node, scope: Scope) -> Leaves:
        """An operand that is not taken element by element."""
        return (scope.whole and scope.whole.get(node)) or self.value(node, scope)

    def types_of(self, node: Node, scope: Scope) -> list[Type]:
        types = leaf_types(node.type)
        return types if scope.whole is None else [type_.element for type_ in types]

    def body(self, function: Function, arguments: Sequence[Leaves], dims: dict[str, Term]) -> Leaves:
        scope = Scope({}, dims)
        leaves = self.region(function.body, arguments, scope)
        return leaves if len(function.body.results) == 1 else [(self.graph.const((), UNIT), None), *leaves]

    def callee(self, function: Function, arguments: Sequence[Leaves], dims: dict[str, Term]) -> Leaves:
        """The body of a function that stays a call, from and to the `carried_types`."""
        fuser, body = self.fuser, function.body
        given = [without_rows(fuser, leaves, param.type) for leaves, param in zip(arguments, body.params, strict=True)]
        return self.closed(lambda: with_rows(fuser, self.body(function, given, dims), body.results[0].type))

    def region(self, region: Region, arguments: Sequence[Leaves], scope: Scope) -> Leaves:
        values, spend = scope.values, self.graph.effort.spend
        values.update(zip(region.params, arguments, strict=True))
        looped: set[Node] | None = None
        for node in region.nodes:
            values[node] = leaves = self.node(node, scope)
            spend(1 + len(leaves) // 8)
            if node.mapped and scope.whole is None:
                if looped is None:
                    looped = {other.args[0] for other in region.nodes if other.op.reads_elements}
                if node in looped:
                    # It will be needed whole, and computing it now keeps its failure ahead of the next operand's.
                    self.fuser.force(leaves)
        leaves = []
        for result in region.results:
            leaves += self.value(result, scope)
        spend(len(leaves) // 4)
        return leaves

    def closed(self, build: Callable[[], Leaves]) -> Leaves:
        """What `build` gives, with every tensor that it put off computed by its end."""
        mark = self.fuser.mark()
        return self.fuser.settle(build(), mark)

    def node(self, node: Node, scope: Scope) -> Leaves:
        op = node.op
        if self.context.module.has_registered and tensors.is_registered(node):
            return tensors.lower_registered(self, node, scope)
        if scope.whole is None and node.mapped:
            return self.fuser.defer(node, scope, self.value)
        if op.form == "pointwise":
            if op.takes_lists:
                return nested.lower_kernel_on_lists(self.graph, node, [self.value(arg, scope) for arg in node.args])
            return self._pointwise(node, scope)
        if node.regions and self.fuser.is_active:
            # What is computed inside a branch or a loop is gone after it.
            captured = [leaf for free in free_nodes(node.regions) for leaf in self.whole(free, scope)]
            captured += [leaf for arg in node.args for leaf in self.value(arg, scope)]
            self.fuser.force(self.fuser.by_element(captured))
        lower = _LOWERINGS.get(op.name) or _LOWERINGS_BY_FORM[op.form]
        return lower(self, node, scope)

    def _ambient(self, node: Node, scope: Scope) -> Leaves:
        graph, type_ = self.graph, node.type
        if node.op.name == "dim":
            return [(scope.dims[node.attr], None)]
        if node.op.name == "const":
            if node.attr is None:
                return graph.nothing(self.types_of(node, scope))
            if not (type_.has_tensor or type_._nests):
                return [(constant(graph, node.attr, type_), None)]
        graph.effort.spend(2 + getattr(node.attr, "size", 0) // 64 + type_._leaves)
        given = zip(self.context.backend.value(node), leaf_types(type_), strict=True)
        leaves = [graph.nothing((t,))[0] if value is None else (graph.const(value, t), None) for value, t in given]
        if type_._nests and not type_.has_tensor:
            presences = itertools.compress(leaves, are_presence(type_))
            graph.full.update(data for data, valid in presences if valid is None and data.payload.are_all_true())
        return leaves

    def _pointwise(self, node: Node, scope: Scope) -> Leaves:
        leaves = []
        for arg in node.args:
            leaves += (scope.values.get(arg) or self.value(arg, scope))[:1]
        return [lower_pointwise(self.graph, node, leaves)]

    def _admit(self, node: Node, scope: Scope) -> Leaves:
        if node.args[0].type.element is not HOST:
            return self._pointwise(node, scope)
        if node.type._nests:
            return nested.lower_object(self, node, scope)
        graph, type_ = self.graph, node.type.element
        ((data, valid),) = self.value(node.args[0], scope)
        declared = node.origin or node
        params = describe(declared.type.element), self.context.backend.object_adapter(declared)
        routine = access("from_host", "admit", params, needs_gil=True)

        def adapted() -> Leaves:
            made = graph.apply(routine, (data,), type_, node, True)
            return [(made, json_presence(graph, made) if type_ is JSON else None)]

        return graph.when(valid, adapted, (type_,))

    def _is_none(self, node: Node, scope: Scope) -> Leaves:
        valid = self.value(node.args[0], scope)[0][1]
        return [(self.graph.false if valid is None else self.graph.negate(valid), None)]

    def _tuple(self, node: Node, scope: Scope) -> Leaves:
        return [(self.graph.const((), UNIT), None), *(leaf for arg in node.args for leaf in self.value(arg, scope))]

    def _field(self, node: Node, scope: Scope) -> Leaves:
        starts = field_starts(node.args[0].type)
        return self.value(node.args[0], scope)[starts[node.attr] : starts[node.attr + 1]]

    def _member(self, node: Node, scope: Scope) -> Leaves:
        (record,) = node.args
        return self.value(record, scope)[member_leaves(record.type.element)[node.attr]]

    def _construct(self, node: Node, scope: Scope) -> Leaves:
        sum_ = node.type.element
        leaves: Leaves = [(self.graph.undefined(type_), None) for type_ in leaf_types(sum_)]
        leaves[0] = self.graph.const(node.attr, I32), None
        given = [leaf for arg in node.args for leaf in self.value(arg, scope)]
        start = field_starts(sum_)[sum(len(other.fields) for other in sum_.constructors[: node.attr])]
        leaves[start : start + len(given)] = given
        return leaves

    def _arm(self, region: Region, scope: Scope, arguments: Sequence[Leaves] = ()) -> Callable[[], Leaves]:
        type_ = region.results[0].type if scope.whole is None else UNIT

        def build() -> Leaves:
            fuser, mark = self.fuser, self.fuser.mark()
            leaves = self.region(region, arguments, scope)
            return fuser.settle(with_rows(fuser, leaves, type_), mark) if fuser.is_active or type_.fields else leaves

        return build

    def _unless_none(self, valid: Term | None, build: Callable[[], Leaves], node: Node, scope: Scope) -> Leaves:
        if valid is None:
            leaves = build()
        elif scope.whole is None and has_shape_on_none(node):
            leaves = self.graph.branch(valid, build, lambda: none_in_every_element(self, node, scope))
        else:
            leaves = self.graph.when(valid, build, self.types_of(node, scope))
        return without_rows(self.fuser, leaves, node.type) if scope.whole is None else leaves

    def _if(self, node: Node, scope: Scope) -> Leaves:
        ((condition, valid),) = self.value(node.args[0], scope)
        then, otherwise = (self._arm(region, scope) for region in node.regions)
        return self._unless_none(valid, lambda: self.graph.branch(condition, then, otherwise), node, scope)

    def _short_circuit(self, node: Node, scope: Scope) -> Leaves:
        graph, is_and = self.graph, not node.op.settled_by
        (left,) = self.value(node.args[0], scope)
        right = self._arm(node.regions[0], scope)
        if left[1] is None:
            if is_and:
                return graph.branch(left[0], right, lambda: [(graph.false, None)])
            return graph.branch(left[0], lambda: [(graph.true, None)], right)
        settles = graph.both(graph.negate(left[0]) if is_and else left[0], left[1]) or graph.false
        answer: Leaves = [(graph.const(not is_and, BOOL), None)]
        return graph.branch(settles, lambda: answer, lambda: [three_valued(graph, is_and, left, right()[0])])

    def _default_or(self, node: Node, scope: Scope) -> Leaves:
        leaves = self.value(node.args[0], scope)
        valid = leaves[0][1]
        if valid is None:
            return leaves
        known: Leaves = [(data, None if flag is valid else flag) for data, flag in leaves]
        return self.graph.branch(valid, lambda: known, self._arm(node.regions[0], scope))

    def _match(self, node: Node, scope: Scope) -> Leaves:
        leaves = self.value(node.args[0], scope)
        starts = field_starts(node.args[0].type.element)
        fields = (leaves[start:stop] for start, stop in itertools.pairwise(starts))
        arms = [self._arm(region, scope, [next(fields) for _ in region.params]) for region in node.regions]
        return self._unless_none(leaves[0][1], lambda: self._choose(leaves[0][0], arms, 0), node, scope)

    def _switch(self, node: Node, scope: Scope) -> Leaves:
        graph, type_ = self.graph, node.args[0].type.element
        subject, valid = self.value(node.args[0], scope)[0]
        arms = [self._arm(region, scope) for region in node.regions]

        def chosen() -> Leaves:
            if len(arms) <= 3:
                return tested(0)
            literals = list(node.attr)
            if type_.kind == "integer" and not is_narrow(type_) and literals == list(range(len(literals))):
                unsigned_less = kernel("lt", integer_of(type_.bits, signed=False))
                is_listed = graph.apply(unsigned_less, (subject, graph.const(len(literals), type_)), BOOL)
                return graph.branch(is_listed, lambda: self._choose(subject, arms[:-1], 0), arms[-1])
            position = graph.const(len(literals), I32)
            for index, literal in enumerate(literals):
                position = graph.select(is_literal(literal), graph.const(index, I32), position)
            return self._choose(position, arms, 0)

        def is_literal(literal: Any) -> Term:
            return equals(graph, subject, constant(graph, literal, type_), type_)

        def tested(index: int) -> Leaves:
            if index == len(node.attr):
                return arms[-1]()
            return graph.branch(is_literal(node.attr[index]), arms[index], lambda: tested(index + 1))

        return self._unless_none(valid, chosen, node, scope)

    def _choose(self, position: Term, arms: Sequence[Callable[[], Leaves]], first: int) -> Leaves:
        """The arm at `position - first`, by halving."""
        if len(arms) == 1:
            return arms[0]()
        graph, half = self.graph, len(arms) // 2
        is_low = graph.apply(kernel("lt", position.type), (position, graph.const(first + half, position.type)), BOOL)
        return graph.branch(
            is_low,
            lambda: self._choose(position, arms[:half], first),
            lambda: self._choose(position, arms[half:], first + half),
        )

    def _map(self, node: Node, scope: Scope) -> Leaves:
        inner = Scope({free: self.whole(free, scope) for free in free_nodes(node.regions)}, scope.dims)
        return self.closed(lambda: self.region(node.regions[0], [self.value(node.args[0], scope)], inner))

    def _call(self, node: Node, scope: Scope) -> Leaves:
        graph, function = self.graph, node.attr.function
        arguments = [
            self.whole(arg, scope) if param.type.has_tensor else self.value(arg, scope)
            for arg, param in zip(node.args, function.body.params, strict=True)
        ]
        dims = tensors.bind_dims(self, function, node.attr, arguments, scope.dims, node)
        is_large = graph.size > _INLINE_BUDGET or not graph.effort.can_spare()
        is_large = is_large and function.name in self.context.module.functions
        if not (function.is_extern or is_large or self.context.stays_a_call(function)):
            if scope.whole is None:
                return self.body(function, arguments, dims)
            return self.closed(lambda: self.body(function, arguments, dims))

        if function.is_extern:
            return self._extern_call(node, arguments, dims)
        pairs = zip(arguments, function.body.params, strict=True)
        leaves = self.fuser.force([leaf for given, param in pairs for leaf in with_rows(self.fuser, given, param.type)])
        types = carried_types(function.result)
        nullable = any(valid for _, valid in leaves) or self.context.makes_none(function) or self.callees.has_holes()
        made = graph.instruction(
            "call",
            [*dims.values(), *flatten(graph.with_validity(leaves, nullable))],
            self.callees.graph_of(function, nullable),
            [part for type_ in types for part in (type_, BOOL)[: 1 + nullable]],
        )
        made.site = node
        return without_rows(self.fuser, unflatten(made.results, [nullable] * len(types)), function.result)

    def _extern_call(self, node: Node, arguments: Sequence[Leaves], dims: dict[str, Term]) -> Leaves:
        graph, function = self.graph, node.attr.function
        annotations, types = function.annotations, leaf_types(function.result)
        leaves = self.fuser.force([leaf for argument in arguments for leaf in argument])
        valid, first = None, 0
        for argument, takes_none in zip(arguments, annotations.takes_none, strict=True) if annotations else ():
            valid, first = valid if takes_none else graph.both(valid, leaves[first][1]), first + len(argument)
        leaves += [(term, None) for term in dims.values()]
        gives_none = annotations is not None and is_none_source(node)
        results = [(type_, gives_none or type_ is JSON) for type_ in types]
        return graph.when(valid, lambda: graph.host(self.context.backend.operation(node), leaves, results, node), types)

    def _shared(self, node: Node, scope: Scope) -> Leaves:
        return self.graph.shared(node.attr, lambda: self.region(node.regions[0], (), scope), node)

    def _note(self, node: Node, scope: Scope) -> Leaves:
        """Its `attr` has the step, and which of the value's leaves to keep."""
        step, positions = node.attr
        leaves, types = (
            self.fuser.force(self.value(node.args[0], scope)),
            leaf_types((node.origin or node).args[0].type),
        )
        self.graph.note(step, [leaves[at] for at in positions], [types[at] for at in positions])
        return [(self.graph.const((), UNIT), None)]


_LOWERINGS: dict[str, Callable[[Expander, Node, Scope], Leaves]] = {
    "admit": Expander._admit,
    "is_none": Expander._is_none,
    "tuple": Expander._tuple,
    "field": Expander._field,
    "member": Expander._member,
    "construct": Expander._construct,
    "if": Expander._if,
    "and": Expander._short_circuit,
    "or": Expander._short_circuit,
    "default_or": Expander._default_or,
    "match": Expander._match,
    "switch": Expander._switch,
    "map": Expander._map,
    "call": Expander._call,
    "shared": Expander._shared,
    "note": Expander._note,
    "element": tensors.lower_element,
    "size": tensors.lower_size,
}
_LOWERINGS_BY_FORM: dict[str, Callable[[Expander, Node, Scope], Leaves]] = {
    "conversion": Expander._pointwise,
    "loop": loops.lower_loop,
    "each": nested.lower_each,
    "nested": nested.lower_nested,
    "reduction": reductions.lower_reduction,
    "tensor": tensors.lower_operation,
}
