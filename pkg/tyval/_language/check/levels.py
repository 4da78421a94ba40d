"""Operands with levels. They serve as text, except that they are put in order and compared by their codes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import TypeMismatch
from tyval._language.check.coercion import adapt, extract, is_text_literal, widen
from tyval._language.ir.nodes import Node
from tyval._language.ops import OPS
from tyval._language.types.base import brief
from tyval._language.types.family import levels_of
from tyval._language.types.scalars import STR

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._language.check.checker import Checker
    from tyval._language.check.weak import Value
    from tyval._language.ops import Op


def has_levels(value: Value) -> bool:
    return type(value) is Node and levels_of(value.type.element) is not None


def as_text(cx: Checker, node: Node) -> Node:
    return widen(cx, node, STR) if has_levels(node) else node


def operands_of(cx: Checker, op: Op, values: Sequence[Value]) -> Sequence[Value]:
    """Operands of which some have levels, as the row takes them."""
    if op.picks_by_order or ("<" in op.holds_if) != (">" in op.holds_if):
        return in_one_order(cx, values)
    if op.holds_if:
        left, right = values if has_levels(values[0]) else values[::-1]
        if isinstance(right, Node) and (right.type.element is STR or has_levels(right)):
            return left, right if right.type.element is left.type.element else as_text(cx, right)
    return [as_text(cx, value) if isinstance(value, Node) else value for value in values]


def in_one_order(cx: Checker, values: Sequence[Value]) -> Sequence[Value]:
    """Text that is put in order beside an enum must be one of its levels."""
    elements = list(dict.fromkeys([value.type.element for value in values if has_levels(value)]))
    for element in elements:
        if not OPS["lt"].overload_for(element):
            message = f"the order of {brief(element)} is not known; give it one with `as enum(...)`, or write `as str`"
            raise TypeMismatch(message, source=element)
    if len(elements) > 1:
        first, second = map(brief, elements[:2])
        message = f"{first} and {second} have no common order; convert one of them with `as`"
        raise TypeMismatch(message, source=elements[0], target=elements[1])

    def as_level(value: Value) -> Value:
        if is_text_literal(value):
            return adapt(cx, value, elements[0])
        if isinstance(value := extract(cx, value, STR), Node) and value.type.element is STR:
            return cx.build.pointwise(OPS["convert"], (value,), elements[0])
        return value

    return list(map(as_level, values)) if elements else values
