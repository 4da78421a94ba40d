"""Constants that the checker would refuse to bind, such as a bad pattern that the specializer has put in place."""

from __future__ import annotations

import itertools

from tyval._base.errors import Error, LimitError
from tyval._language.ir.nodes import Node, is_known
from tyval._language.ops import OPS

# In estimated nanoseconds. What takes more than its text suggests may be beyond the checker's limits too.
_FIXED_WORK, _CHARACTER_WORK = 5_000_000, 50_000


def unbindable_constants(node: Node) -> list[int]:
    """Their positions among the node's operands."""
    binder = node.op.overloads[0].binder if node.op.overloads else None
    if binder is None or not binder.holder:
        return []
    first = len(node.op.overloads[0].parameters) - binder.operands
    values = [arg.attr for arg in itertools.takewhile(is_known, node.args[first:])]
    left = _FIXED_WORK + _CHARACTER_WORK * sum(len(str(value)) for value in values)

    def pay(work: float) -> None:
        nonlocal left
        left -= round(work)
        if left < 0:
            raise LimitError("too costly to try")

    try:
        if values:
            binder.bind(pay, *values)
    except Error:
        return list(range(first, first + len(values)))
    return []


def retyping_constants(node: Node) -> list[int]:
    """The position of a constant, such as a format, for which the checker would give another type, or none."""
    if not any(overload.sees_constants for overload in node.op.overloads):
        return []
    instance = node.op.resolve(tuple([arg.type.element for arg in node.args]), node.type.element)

    def fits(hidden: int | None) -> bool:
        args = [Node(OPS["param"], (), arg.type) if at == hidden else arg for at, arg in enumerate(node.args)]
        assert instance and instance.overload
        try:
            return instance.overload.result_of(args, instance.generic) is node.type.element
        except Error:
            return False

    if not (instance and instance.overload) or fits(None):
        return []
    return [at for at, arg in enumerate(node.args) if is_known(arg) and fits(at)][:1]
