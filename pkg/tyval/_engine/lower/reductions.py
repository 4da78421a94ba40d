"""Lowering reductions. A total and a count come from a fused run; what follows is written as IR, and lowered too."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

from tyval._engine.lower.conversions import computing_type
from tyval._engine.lower.routines import kernel
from tyval._engine.lower.tensors import lower_operation
from tyval._language.ir.nodes import Node
from tyval._language.ops import OPS
from tyval._language.types.base import tensor_of, tuple_of
from tyval._language.types.scalars import BOOL, F64, I64, I128, U64, is_heap, is_narrow

if TYPE_CHECKING:
    from tyval._engine.lower.expand import Expander, Scope
    from tyval._engine.lower.graph import Leaf, Leaves
    from tyval._language.types.base import Type


def lower_reduction(expander: Expander, node: Node, scope: Scope) -> Leaves:
    if not has_reducer(node):
        return lower_operation(expander, node, scope)
    answer = from_totals(steps := _Steps(expander, node, scope), node)
    return steps.for_each_row(answer) if node.args[1:] else scope.values[answer]


def has_reducer(node: Node) -> bool:
    return bool(node.op.reducer) and node.attr.acc is None and not is_heap(node.type.element)


class Steps(Protocol):
    def reduce(self, operand: Node, type_: Type) -> tuple[Node, Node]:
        """The total, and how many elements that are not None went into it."""

    def emit(self, op: str, type_: Type, *args: Node, attr: object = None) -> Node: ...


def from_totals(steps: Steps, node: Node) -> Node:
    """The value of a reduction that `has_reducer`; with groups, a figure for each."""
    op, result, source = node.op, node.type.element, node.args[0].type.element
    if not op.divides_by_count or source.kind != "integer":
        total, count = steps.reduce(node.args[0], computing_type(result) if is_narrow(result) else result)
    elif source.bits <= 64:
        total, count = steps.reduce(node.args[0], I128 if source.bits > 32 else I64)
    else:
        total, count = _wide_total(steps, node.args[0])
    answer = total if total.type.element is result else steps.emit("fit", result, total)
    if op.divides_by_count:
        if node.attr.ddof:
            count = steps.emit("sub", I64, count, _const(node.attr.ddof, I64), attr="saturate")
            count = steps.emit("maximum", I64, count, _const(0, I64))
        answer = steps.emit("div", result, answer, steps.emit("fit", result, count))
    return answer


class _Steps:
    def __init__(self, expander: Expander, node: Node, scope: Scope) -> None:
        self._expander, self._node, self._scope = expander, node, scope

    def reduce(self, operand: Node, type_: Type) -> tuple[Node, Node]:
        expander, node, graph = self._expander, self._node, self._expander.graph
        if groups := node.args[1:]:
            both = tuple_of([tensor_of(element, (None,)) for element in (type_, I64)])
            reduction = Node(node.op, (operand, *groups), node.type, node.attr, node.span)
            totals = Node(OPS["group_totals"], reduction.args, both, reduction, node.span)
            _, total, count = lower_operation(expander, totals, self._scope)
            return self._given(total), self._given(count)
        (leaf,) = expander.value(operand, self._scope)
        if node.type.shape and operand in expander.context.reused:
            leaf = expander.fuser.stored_if_costly(leaf)
        total, count = expander.fuser.reduce(node, leaf, tensor_of(type_, node.type.shape))
        if node.op.gives_none and not node.type.shape:
            has_any = graph.apply(kernel("gt", I64), (count[0], graph.const(0, I64)), BOOL)
            total = total[0], graph.both(total[1], has_any)
        return self._given(total), self._given(count)

    def for_each_row(self, figures: Node) -> Leaves:
        """From a figure for each group."""
        node = self._node
        taken = Node(OPS["take"], (figures, node.args[1]), node.type, 0, node.span)
        return lower_operation(self._expander, taken, self._scope)

    def emit(self, op: str, type_: Type, *args: Node, attr: object = None) -> Node:
        shape = args[0].type.shape
        made = Node(OPS[op], args, tensor_of(type_, shape), attr, self._node.span, (), bool(shape))
        self._scope.values[made] = self._expander.node(made, self._scope)
        return made

    def _given(self, leaf: Leaf) -> Node:
        self._scope.values[made := Node(OPS["param"], (), leaf[0].type)] = [leaf]
        return made


def _const(value: object, type_: Type) -> Node:
    return Node(OPS["const"], (), type_, value)


def _wide_total(steps: Steps, tensor: Node) -> tuple[Node, Node]:
    """The `f64` nearest to the exact total of 128-bit integers, from the totals of their two halves; and the count."""
    emit, source = steps.emit, tensor.type.element

    def low_half(x: Node) -> Node:
        return emit("bitand", x.type.element, x, _const(2**64 - 1, x.type.element))

    def shifted(op: str, x: Node) -> Node:
        return emit(op, x.type.element, x, _const(64, I64))

    high, count = steps.reduce(emit("fit", I64 if source.signed else U64, shifted("shr", tensor)), I128)
    low, _ = steps.reduce(emit("fit", U64, low_half(tensor)), I128)
    high, low = emit("add", I128, high, shifted("shr", low), attr="wrap"), low_half(low)

    # Where the total needs more than 128 bits, all that its rounding asks of the low half is whether that is zero.
    is_huge = emit("ne", BOOL, shifted("shr", raised := shifted("shl", high)), high)
    sticky = emit("bitor", I128, high, emit("minimum", I128, low, _const(1, I128)))
    ones = emit("neg", I128, emit("fit", I128, is_huge), attr="wrap")
    exact = emit("bitor", I128, raised, low)
    chosen = emit("bitxor", I128, exact, emit("bitand", I128, emit("bitxor", I128, exact, sticky), ones))
    scale = emit("maximum", F64, emit("mul", F64, emit("fit", F64, is_huge), _const(2.0**64, F64)), _const(1.0, F64))
    return emit("mul", F64, emit("fit", F64, chosen), scale), count
