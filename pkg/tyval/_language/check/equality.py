"""`==` and `!=` on tuples, sums and `unit`, written out over their parts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import ShapeError, TypeMismatch
from tyval._language.check.coercion import settle
from tyval._language.ir.nodes import Node, Region
from tyval._language.ops import OPS
from tyval._language.types.base import tensor_of
from tyval._language.types.scalars import BOOL

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from tyval._language.check.checker import Checker
    from tyval._language.check.weak import Value

    Equal = Callable[[Value, Value], Node]


def equal_structures(cx: Checker, left: Value, right: Value, equal: Equal) -> Node:
    """`equal` compares two fields."""
    first, second = left.type.element, right.type.element
    if first.kind == "tuple" and len(first.fields) == len(second.fields):
        same = _all_equal(cx, equal, cx.fields(left), cx.fields(right))
    elif first is not second:
        raise TypeMismatch(f"{first} cannot be compared with {second}", source=second, target=first)
    elif first.kind == "sum":
        same = _same_variant(cx, equal, settle(cx, left), settle(cx, right))
    else:
        same = cx.build.apply("bitand", *[_true_unless_none(cx, settle(cx, side)) for side in (left, right)])
    return same


def _all_equal(cx: Checker, equal: Equal, lefts: Sequence[Value], rights: Sequence[Value]) -> Node:
    cx.spend(8 * len(lefts) + 8, "this comparison")
    same = None
    for left, right in zip(lefts, rights, strict=True):
        pair = equal(left, right)
        same = cx.build.apply("bitand", same, pair) if same else pair
    return same or cx.build.const(True, BOOL)


def _arms(cx: Checker, subject: Node) -> list[Region]:
    shape = subject.type.shape
    return [
        Region(tuple([cx.build.param("field", tensor_of(field, shape)) for field in constructor.fields]))
        for constructor in subject.type.element.constructors
    ]


def _same_variant(cx: Checker, equal: Equal, left: Node, right: Node) -> Node:
    if left.type.element.has_tensor:
        raise ShapeError(f"{left.type} holds a tensor, so it cannot be compared as one value")
    build = cx.build
    outer = _arms(cx, left)
    for index, arm in enumerate(outer):
        cx.spend(2 * len(outer), "this comparison")
        inner = _arms(cx, right)
        for other in inner:
            other.results = (build.const(False, BOOL),)
        with build.inside(inner[index]) as alike:
            alike.results = (_all_equal(cx, equal, arm.params, alike.params),)
        with build.inside(arm):
            arm.results = (build.branch("match", right, inner),)
    return build.branch("match", left, outer)


def _true_unless_none(cx: Checker, unit: Node) -> Node:
    build = cx.build
    return build.apply(
        "bitor", build.apply("invert", build.pointwise(OPS["is_none"], (unit,), BOOL)), build.const(None, BOOL)
    )
