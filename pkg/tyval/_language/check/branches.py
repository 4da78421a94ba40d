"""Conditionals and the short-circuit forms: bringing their arms to one type."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from tyval._base.errors import Error
from tyval._language.check import weak
from tyval._language.check.coercion import adapt, bring, meeting_type, settle
from tyval._language.check.weak import Computed, Fields, Literal, Value, Weak
from tyval._language.ir.nodes import Node, Region
from tyval._language.types.shaped import element_of

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from tyval._base.errors import Span
    from tyval._language.check.checker import Checker
    from tyval._language.syntax.tree import Expr
    from tyval._language.types.base import Type

_MAX_CHOICES = 256


class Leaf(NamedTuple):
    """An arm that is checked, but not yet brought to the type of its fellows."""

    region: Region
    value: Value
    span: Span | None


class Fork(NamedTuple):
    """A branch that is to end `region`."""

    region: Region
    name: str
    subject: Node
    arms: Sequence[Leaf | Fork]
    attr: Any = None


def leaf(cx: Checker, expr: Expr, hint: Type | None) -> Leaf:
    with cx.build.inside(Region()) as region:
        return Leaf(region, cx.value(expr, hint), expr.span)


def conditional(
    cx: Checker, condition: Expr, then: Expr, otherwise: Expr, hint: Type | None, *, broadcasts: bool = False
) -> Value:
    subject = cx.condition(condition, "a condition")
    arms = leaf(cx, then, hint), leaf(cx, otherwise, hint)
    return finish(cx, Fork(cx.build.region, "if", subject, arms), hint, broadcasts=broadcasts)


def finish(cx: Checker, tree: Leaf | Fork, hint: Type | None, *, broadcasts: bool = False) -> Value:
    """Make the nodes of a tree of branches. Its leaves take the declared type, or else their common one."""
    values = [found.value for found in _leaves(tree)]
    element = element_of(hint) if hint else meeting_type(values)
    if element.fields:
        cx.spend(element._leaves * len(values), "this choice of tuples")

    def close(part: Leaf | Fork) -> Node:
        with cx.build.inside(part.region):
            if isinstance(part, Fork):
                for arm in part.arms:
                    arm.region.results = (close(arm),)
                regions = [arm.region for arm in part.arms]
                return cx.build.branch(part.name, part.subject, regions, part.attr, broadcasts=broadcasts)
            try:
                return adapt(cx, part.value, element) if hint else bring(cx, part.value, element)
            except Error as error:
                error._at(part.span)
                raise

    node = close(tree)
    return node if hint else weakened(node, values)


def _leaves(tree: Leaf | Fork) -> list[Leaf]:
    return [tree] if isinstance(tree, Leaf) else [found for arm in tree.arms for found in _leaves(arm)]


def weakened(node: Node, arms: Sequence[Value]) -> Value:
    """A branch's value, which is weak if each of its arms is."""
    loose = [arm for arm in arms if isinstance(arm, Weak) and not isinstance(arm, Fields)]
    if len(loose) < len(arms) or node.type.element not in weak.DEFAULT_TYPES:
        return node
    # Any that are left out are still checked when they are chosen.
    choices = [number for arm in loose for number in arm.numbers[:_MAX_CHOICES]]
    written = [[arm] if isinstance(arm, Literal) else arm.arms if isinstance(arm, Computed) else () for arm in loose]
    is_written = all(written) and sum(map(len, written)) <= _MAX_CHOICES
    return Computed(node, choices[:_MAX_CHOICES], [each for arm in written for each in arm] if is_written else ())


def short_circuit(cx: Checker, name: str, subject: Node, right: Expr) -> Node:
    with cx.build.inside(Region()) as region:
        region.results = (cx.condition(right, f"the right side of `{name}`"),)
    return cx.build.branch(name, subject, (region,))


def default_or(cx: Checker, value: Value, fallback: Expr) -> Value:
    arm = leaf(cx, fallback, None)
    if isinstance(value, Literal) and value.value is None:
        cx.build.region.nodes += arm.region.nodes
        return arm.value
    element = meeting_type((value, arm.value))
    subject = bring(cx, value, element)
    with cx.build.inside(arm.region):
        arm.region.results = (bring(cx, arm.value, element),)
    return weakened(cx.build.branch("default_or", subject, (arm.region,)), (value, arm.value))


def lazily(cx: Checker, condition: Value, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
    """A conditional whose arms a rule writes out."""
    arms = []
    for make in then, otherwise:
        with cx.build.inside(Region()) as region:
            arms.append(Leaf(region, make(), None))
    return finish(cx, Fork(cx.build.region, "if", settle(cx, condition), arms), None, broadcasts=True)


def choose(cx: Checker, condition: Value, then: Value, otherwise: Value) -> Value:
    """A conditional over values that are already computed."""
    return lazily(cx, condition, lambda: then, lambda: otherwise)
