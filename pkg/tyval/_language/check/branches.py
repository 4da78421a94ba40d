"""Conditionals and the short-circuit forms: bringing their arms to one type."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from tyval._base.errors import Error, TypeMismatch
from tyval._language.check import weak
from tyval._language.check.coercion import (
    adapt,
    as_bool,
    as_json_array,
    bring,
    convert,
    extract,
    has_truth,
    listed_if_written,
    meeting_type,
    settle,
)
from tyval._language.check.constants import written_items
from tyval._language.check.iteration import as_list, items_in
from tyval._language.check.weak import Computed, Fields, Literal, Value, Weak
from tyval._language.ir.nodes import Node, Region
from tyval._language.types.base import dict_of, is_nested, list_of
from tyval._language.types.scalars import BOOL, JSON, STR
from tyval._language.types.shaped import element_of

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from tyval._base.errors import Span
    from tyval._language.check.checker import Checker
    from tyval._language.syntax.tree import Expr
    from tyval._language.types.base import Type

_MAX_CHOICES = 256
_ROLES = {name: (f"the left side of `{name}`", f"the right side of `{name}`") for name in ("and", "or")}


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
    return either(cx, subject, [leaf(cx, then, hint), leaf(cx, otherwise, hint)], hint, broadcasts=broadcasts)


def either(cx: Checker, subject: Node, arms: Sequence[Leaf], hint: Type | None, *, broadcasts: bool = False) -> Value:
    arms = arms if hint or broadcasts else beside_json(cx, arms)
    return finish(cx, Fork(cx.build.region, "if", subject, arms), hint, broadcasts=broadcasts)


def finish(cx: Checker, tree: Leaf | Fork, hint: Type | None, *, broadcasts: bool = False) -> Value:
    """Make the nodes of a tree of branches. Its leaves take the declared type, or else their common one."""
    tree = tree if hint or broadcasts else _with_lists(cx, tree)
    values = [found.value for found in _leaves(tree)]
    element = element_of(hint) if hint else meeting_type(values)
    if element.fields:
        cx.spend(element._leaves * len(values), "this choice of tuples")

    def close(part: Leaf | Fork) -> Node:
        if isinstance(part, Leaf):
            return brought(cx, part, element, hint)
        for arm in part.arms:
            arm.region.results = (close(arm),)
        with cx.build.inside(part.region):
            regions = [arm.region for arm in part.arms]
            return cx.build.branch(part.name, part.subject, regions, part.attr, broadcasts=broadcasts)

    node = close(tree)
    return node if hint else weakened(node, values)


def brought(cx: Checker, arm: Leaf, element: Type, hint: Type | None) -> Node:
    with cx.build.inside(arm.region):
        try:
            return adapt(cx, arm.value, element) if hint else bring(cx, arm.value, element)
        except Error as error:
            error._at(arm.span)
            raise


def are_lists(subject: Node, values: Sequence[Value]) -> bool:
    """Square brackets of different lengths are no tensor of one shape, so they are lists."""
    shapes = {value.type.shape for value in values} - {()}
    if len(shapes) < 2 or not all(len(shape) == 1 and type(shape[0]) is int for shape in shapes):
        return False
    return not subject.type.has_tensor and any(written_items(value) is not None for value in values)


def _with_lists(cx: Checker, tree: Leaf | Fork) -> Leaf | Fork:
    if isinstance(tree, Leaf) or not are_lists(tree.subject, [found.value for found in _leaves(tree)]):
        return tree

    def listed(part: Leaf | Fork) -> Leaf | Fork:
        if isinstance(part, Fork):
            return part._replace(arms=[listed(arm) for arm in part.arms])
        with cx.build.inside(part.region):
            return part._replace(value=as_list(cx, items_in(cx, part.value))) if part.value.type.shape else part

    return listed(tree)


def _leaves(tree: Leaf | Fork) -> list[Leaf]:
    return [tree] if isinstance(tree, Leaf) else [found for arm in tree.arms for found in _leaves(arm)]


def weakened(node: Node, arms: Sequence[Value]) -> Value:
    """A branch's value, which is weak if each of its arms is."""
    loose = [arm for arm in arms if isinstance(arm, Weak) and not isinstance(arm, Fields)]
    if len(loose) < len(arms) or node.type.element not in weak.DEFAULT_TYPES:
        return node
    # Any that are left out are still checked when they are chosen.
    most = _MAX_CHOICES + len(arms)
    choices = [number for arm in loose for number in arm.numbers[:most]]
    written = [[arm] if isinstance(arm, Literal) else arm.arms if isinstance(arm, Computed) else () for arm in loose]
    is_written = all(written) and sum(map(len, written)) <= most
    return Computed(node, choices[:most], [each for arm in written for each in arm] if is_written else ())


def short_circuit(cx: Checker, name: str, left: Value, written: Expr, right: Expr, is_condition: bool) -> Value:
    """`and` or `or`. Where only its truth matters, it is a bool whatever its sides are."""
    left_role, right_role = _ROLES[name]
    is_json = isinstance(left, Node) and left.type.element is JSON
    is_bool = isinstance(left, Node) and left.type.element is BOOL
    if is_condition or (name == "and" and (is_bool or not (is_json or has_truth(left)))):
        if is_bool:
            subject = settle(cx, left)
        else:
            with cx.at(written.span):
                subject = as_bool(cx, left, left_role)
        with cx.build.inside(Region()) as region:
            region.results = (cx.condition(right, right_role),)
        return cx.build.branch(name, subject, (region,))

    arm = leaf(cx, right, None)
    if is_bool and isinstance(arm.value, Node) and arm.value.type.element is BOOL:
        arm.region.results = (arm.value,)
        return cx.build.branch(name, settle(cx, left), (arm.region,))
    if is_json:
        with cx.build.inside(arm.region):
            arm = arm._replace(value=listed_if_written(cx, arm.value))
    if weak.is_none(left):
        with cx.build.inside(arm.region):
            fallback = listed_if_written(cx, arm.value)
        if has_truth(fallback):
            cx.build.region.nodes += arm.region.nodes
            return fallback
    if is_json and has_truth(arm.value):
        other = arm.value.type.element
        left = convert(cx, left, _of_json(other)) if is_nested(other) else extract(cx, left, STR)
    if has_truth(left) and not (isinstance(arm.value, Node) and arm.value.type.element is BOOL):
        arms = Leaf(Region(), left, written.span), arm
        return finish(cx, Fork(cx.build.region, "if", as_bool(cx, left, ""), arms[:: 1 if name == "or" else -1]), None)
    if name == "or" and (has_truth(left) or has_truth(arm.value)):
        raise TypeMismatch("this `or` would give a bool or something else; for the truth of both, write bool(a or b)")
    # Python would give JSON that is no bool as it is, and not its truth.
    with cx.at(written.span):
        subject = as_bool(cx, extract(cx, left, BOOL) if name == "or" else left, left_role)
    with cx.build.inside(arm.region), cx.at(right.span):
        arm.region.results = (as_bool(cx, extract(cx, arm.value, BOOL), right_role),)
    return cx.build.branch(name, subject, (arm.region,))


def _of_json(like: Type) -> Type:
    return list_of(JSON) if like.kind == "list" else dict_of(STR, JSON) if like.kind == "dict" else like


def beside_json(cx: Checker, arms: Sequence[Leaf]) -> list[Leaf]:
    """Square brackets in one arm are an array if another arm is JSON."""
    if not any(isinstance(arm.value, Node) and arm.value.type.element is JSON for arm in arms):
        return list(arms)
    made = []
    for arm in arms:
        with cx.build.inside(arm.region):
            made.append(arm._replace(value=as_json_array(cx, arm.value)))
    return made


def default_or(cx: Checker, value: Value, fallback: Expr) -> Value:
    arm = leaf(cx, fallback, None)
    if isinstance(value, Literal) and value.value is None:
        cx.build.region.nodes += arm.region.nodes
        return arm.value
    _, arm = beside_json(cx, (Leaf(cx.build.region, value, None), arm))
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
