"""Lowering the nodes that take whole tensors, and the binding of shape variables."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._core.runs.run import Run
from tyval._core.values.value import describe
from tyval._engine.lower.routines import access, kernel
from tyval._language.ir import walk
from tyval._language.ir.nodes import Call, Function, Node
from tyval._language.ops import OPS
from tyval._language.types.dims import Polynomial, Quotient, variables
from tyval._language.types.leaves import leaf_types
from tyval._language.types.scalars import BOOL, I64, UNIT, is_heap
from tyval._language.types.shaped import registered_in

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._engine.lower.expand import Expander, Scope
    from tyval._engine.lower.graph import Graph, Leaf, Leaves, Term
    from tyval._language.types.base import Type


def involves_registered(node: Node) -> bool:
    """Whether a registered type occurs in the node, in its regions, or in the functions that it reaches."""
    pending, seen = [node], set()
    while pending:
        inner = pending.pop()
        if any(registered_in(other.type) for other in (inner, *inner.args)):
            return True
        for region in (inner.attr.function.body,) if inner.op.name == "call" else inner.regions:
            if region not in seen:
                seen.add(region)
                pending += region.nodes
    return False


def is_registered(node: Node) -> bool:
    """Whether the node works on elements that only an interpreter's own table can read."""
    is_pointwise = node.op.is_elementwise and node.op.name != "is_none"
    return (node.mapped or is_pointwise) and involves_registered(node)


def lower_registered(expander: Expander, node: Node, scope: Scope) -> Leaves:
    graph, function = expander.graph, expander.context.backend.by_rows(node, list(scope.dims))
    leaves = expander.fuser.force([expander.value(operand, scope)[0] for operand in walk.operands(node)])
    valid = None
    for data, flag in leaves:
        if data.type.has_tensor or not node.mapped:
            valid = graph.both(valid, flag)
    types = leaf_types(node.type)
    nullable = node.op.name == "element" and not node.mapped and expander.callees.has_holes()
    leaves += [(term, None) for term in scope.dims.values()]
    return graph.when(valid, lambda: graph.host(function, leaves, [(t, nullable) for t in types], node), types)


def _becomes_element(node: Node, at: int) -> bool:
    """Whether an operand is put among the result's elements, so that as None it leaves the others as they are."""
    operands = node.op.operands
    is_moved = node.op.moves_elements and operands[min(at, len(operands) - 1)].role == "like"
    return is_moved and not node.args[at].type.has_tensor


def lower_operation(expander: Expander, node: Node, scope: Scope) -> Leaves:
    """A call to the backend. Layout takes tuples and sums a leaf at a time; anything else may give a tuple."""
    graph = expander.graph
    arguments = [expander.value(arg, scope) for arg in node.args]
    if node.op.reads_in_place and not expander.context.backend.settings.limits.memory:
        arguments = [expander.fuser.as_given(argument) for argument in arguments]
    if (at := node.op.bits_at) is not None:
        arguments[at] = [expander.fuser.as_bits(arguments[at][0])]
    forced = iter(expander.fuser.force([leaf for argument in arguments for leaf in argument]))
    arguments = [[next(forced) for _ in argument] for argument in arguments]
    types = leaf_types(node.type)
    if node.op.only_prepares and (prepared := _prepared_now(expander, node, arguments[0][0])):
        return [(prepared, None)]
    valid = None
    for at, argument in enumerate(arguments):
        if not _becomes_element(node, at):
            valid = graph.both(valid, argument[0][1])

    def operate(part: Node, operands: Leaves, results: Sequence[Type]) -> Leaves:
        if node.op.name == "assume":
            operands += [(scope.dims[name], None) for name in sorted(variables(part.type.shape))]
        may_be_none = node.op.gives_none or (node.op.passes_none and expander.callees.has_holes())
        ports = [(type_, may_be_none and not type_.has_tensor) for type_ in results]
        return graph.host(expander.context.backend.operation(part), operands, ports, node)

    def call() -> Leaves:
        if len(types) == 1:
            return operate(node, [argument[0] for argument in arguments], types)
        if not node.op.moves_elements:
            several = operate(node, [argument[0] for argument in arguments], node.type.fields)
            return [(graph.const((), UNIT), None), *several]
        leaves: Leaves = []
        for at, type_ in enumerate(types):
            operands = [argument[at if len(argument) > 1 else 0] for argument in arguments]
            leaves += operate(Node(node.op, node.args, type_, node.attr, node.span), operands, [type_])
        return leaves

    made = graph.when(valid, call, types)
    element, when = node.type.element, node.op.gives_any_layout
    if not (when == "always" or (when and is_heap(element))) or element._leaves > 1 or registered_in(node.type):
        return made
    # Work that follows reads it where it lies, and anything else gets an array.
    scope.values[given := Node(OPS["param"], (), node.type)] = made
    return expander.node(Node(OPS["admit"], (given,), node.type, None, node.span, (), True), scope)


def _prepared_now(expander: Expander, node: Node, operand: Leaf) -> Term | None:
    (tensor, valid), effort, backend = operand, expander.graph.effort, expander.context.backend
    if tensor.kind != "const" or valid is not None or not effort.can_spare(units := tensor.payload.size // 32):
        return None
    effort.spend(units)
    return expander.graph.const(backend.operation(node)(Run(backend.settings), [tensor.payload])[0], node.type)


def length_of(graph: Graph, tensor: Term, axis: int | None) -> Term:
    made = graph.apply(access("size", "size", (-1 if axis is None else axis).to_bytes(1, signed=True)), (tensor,), I64)
    made.is_masked = True
    return made


def lower_size(expander: Expander, node: Node, scope: Scope) -> Leaves:
    ((tensor, valid),) = expander.fuser.force(expander.whole(node.args[0], scope)[:1])
    return expander.graph.when(valid, lambda: [(length_of(expander.graph, tensor, node.attr), None)], (I64,))


def element_of(expander: Expander, site: Node, tensor: Term, indices: Sequence[Term]) -> Leaf:
    graph, type_, operands = expander.graph, tensor.type.element, (tensor, *indices)
    routine = access("heap_element" if is_heap(type_) else "element", "element", describe(type_), is_heap(type_))
    data = graph.apply(routine, operands, type_, site, True)
    if not expander.callees.has_holes():
        return data, None
    valid = graph.apply(access("element_present", "element", needs_gil=True), operands, BOOL)
    valid.is_masked = True
    return data, valid


def lower_element(expander: Expander, node: Node, scope: Scope) -> Leaves:
    graph = expander.graph
    tensors = expander.fuser.force(expander.whole(node.args[0], scope))
    indices = [expander.value(arg, scope)[0] for arg in node.args[1:]]
    valid = tensors[0][1]
    for _, index_valid in indices:
        valid = graph.both(valid, index_valid)
    return graph.when(
        valid,
        lambda: [element_of(expander, node, tensor, [data for data, _ in indices]) for tensor, _ in tensors],
        leaf_types(node.type.element),
    )


def bind_dims(
    expander: Expander,
    function: Function,
    call: Call,
    arguments: Sequence[Leaves],
    outer: dict[str, Term],
    site: Node | None,
) -> dict[str, Term]:
    """The callee's shape variables, by arithmetic on the caller's where the checker settled them."""
    graph = expander.graph
    stated = zip(function.shape_variables, call.dims, strict=True)
    known = {name: evaluate_dim(graph, dim, outer, site) for name, dim in stated if dim is not None}
    if not call.checks_shapes and len(known) == len(function.shape_variables):
        return known
    declared, tensors = [], []
    for param, leaves in zip(function.body.params, arguments, strict=True):
        for type_, leaf in zip(leaf_types(param.type), leaves, strict=True):
            if any(dim is not None for dim in type_.shape):
                declared.append((param.attr, type_.shape))
                tensors.append(leaf)
    binder = expander.context.backend.shape_binder(function, declared, list(known))
    operands = expander.fuser.force(tensors) + [(term, None) for term in known.values()]
    bound = graph.host(binder, operands, [(I64, False)] * len(function.shape_variables), site)
    return {name: data for name, (data, _) in zip(function.shape_variables, bound, strict=True)}


def evaluate_dim(graph: Graph, dim: int | Polynomial, dims: dict[str, Term], site: Node | None) -> Term:
    def apply(name: str, left: Term, right: Term) -> Term:
        return graph.apply(kernel(name, I64, "raise"), (left, right), I64, site, True)

    if isinstance(dim, int):
        return graph.const(dim, I64)
    total = None
    for monomial, coefficient in dim.terms.items():
        term = None if coefficient == 1 and monomial else graph.const(coefficient, I64)
        for factor in monomial:
            if isinstance(factor, Quotient):
                value = apply("floordiv", *(evaluate_dim(graph, part, dims, site) for part in factor))
            else:
                value = dims[factor]
            term = value if term is None else apply("mul", term, value)
        assert term is not None
        total = term if total is None else apply("add", total, term)
    assert total is not None
    return total
