"""`a if c else b if d else ...`, in IR whose depth does not follow the number of cases.

A long chain becomes the position of the first condition that holds, and a `switch` on that. It has the types and
the values of the nested `if`s that a short one becomes.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from tyval._language.check import branches
from tyval._language.check.branches import Leaf
from tyval._language.check.coercion import meeting_type
from tyval._language.check.weak import Fields, Weak
from tyval._language.ir.masking import runs_by_element, taken_whole
from tyval._language.ir.nodes import Node, Region
from tyval._language.ir.walk import all_nodes, free_nodes, whole_operands
from tyval._language.syntax.tree import Conditional
from tyval._language.types.base import tensor_of
from tyval._language.types.scalars import I32, JSON
from tyval._language.types.shaped import broadcast_all, element_of, join, same_ranks, shapes_in

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._base.errors import Span
    from tyval._language.check.checker import Checker
    from tyval._language.check.weak import Value
    from tyval._language.syntax.tree import Expr
    from tyval._language.types.base import Type

_MOST_NESTED = 32
_MOST_IN_LINK = 8
_MOST_LINKS = 16
_CHARACTERS_IN_UNIT = 16


class Condition(NamedTuple):
    value: Node
    region: Region
    """Where it is computed. Its test follows there, and then the later conditions."""


class _Case(NamedTuple):
    condition: Condition
    arm: Leaf
    span: Span
    """From here to the end of the chain."""


def chain(cx: Checker, expr: Expr, hint: Type | None) -> Value:
    links = []
    while isinstance(expr, Conditional):
        links.append(expr)
        expr = expr.otherwise
    around = cx.open_cases
    is_nested = around + len(links) <= _MOST_NESTED
    cx.open_cases += len(links) if is_nested else _MOST_IN_LINK
    cases: list[_Case] = []
    for link in links:
        with cx.build.inside(Region() if cases else cx.build.region) as region, cx.at(link.span):
            condition = Condition(cx.condition(link.condition, "a condition"), region)
            cases.append(_Case(condition, branches.leaf(cx, link.then, hint), link.span))
    rest = branches.leaf(cx, expr, hint)
    cx.open_cases = around

    while cases:
        condition, arm, span = cases.pop()
        with cx.build.inside(condition.region) as region, cx.at(span):
            rest = Leaf(region, branches.either(cx, condition.value, (arm, rest), hint), span)
            if not is_nested:
                # Each change of type is a level, which later passes go through with all that is below it.
                cx.spend((span[1] - span[0]) // _CHARACTERS_IN_UNIT, "this chain")
                rest = _with_alike(cx, cases, rest, hint)
    return rest.value


def _with_alike(cx: Checker, cases: list[_Case], rest: Leaf, hint: Type | None) -> Leaf:
    """Take off the last cases, as far as they leave the type of `rest` as it is, and put them before it."""
    type_ = rest.value.type
    alike: list[_Case] = []
    whole: list[_Case] = []  # up to the first case that broadcasts, a chain chooses among whole tensors
    is_joined = False
    shaping = _shaping_none([rest.region]) if any(None in shape for shape in shapes_in(type_)) else None
    while cases and (own := _in_type_of(cx, cases[-1], rest, hint)):
        condition = cases[-1].condition.value.type
        with cx.at(cases[-1].span):
            if not condition.shape and same_ranks(own, type_):
                if join((own, type_)) is not type_ or _reshapes_none(cases, shaping):
                    break
                is_joined |= own is not type_
                whole.append(cases.pop())
                continue
            shape = broadcast_all([condition.shape, *shapes_in(own), *shapes_in(type_)])
        if is_joined or tensor_of(element_of(type_), shape) is not type_:
            break
        alike += [*whole, cases.pop()]
        whole = []
    for run in filter(None, (alike[::-1], whole[::-1])):
        rest.region.results = (branches.brought(cx, rest, element_of(type_), hint),)
        arms = [*(case.arm for case in run), rest]
        with cx.build.inside(run[0].condition.region) as region, cx.at(run[0].span):
            position = first_that_holds(cx, [case.condition for case in run])
            node = cx.build.branch("switch", position, [arm.region for arm in arms], tuple(range(len(run))))
        rest = Leaf(region, node if hint else branches.weakened(node, [arm.value for arm in arms]), run[0].span)
    return rest


def _shaping_none(regions: Sequence[Region]) -> set[Node] | None:
    """The tensors whose shapes a branch over these arms gives to a None, if the arms are pointwise."""
    free, nodes = set(free_nodes(regions)), [node for region in regions for node in region.nodes]
    if not all(runs_by_element(node) and free.issuperset(taken_whole(node)) for node in nodes):
        return None
    read = [result for region in regions for result in region.results]
    for node in (node for region in regions for node in all_nodes(region)):
        read += [*node.args[len(whole_operands(node)) :], *(arm.results[0] for arm in node.regions)]
    return {node for node in free.intersection(read) if node.type.has_tensor}


def _reshapes_none(cases: Sequence[_Case], shaping: set[Node] | None) -> bool:
    """Whether a None has another shape before the last case than after it, so that one `switch` cannot give both."""
    if shaping is None:
        return False
    # The first condition stands outside the chain.
    own = _shaping_none([cases[-1].arm.region, cases[-1].condition.region][: len(cases)])
    return own is None or not own <= shaping


def _in_type_of(cx: Checker, case: _Case, rest: Leaf, hint: Type | None) -> Type | None:
    """Give the case's arm its result, and say its type; unless `rest` would need other elements to follow it."""
    arm, element = case.arm, element_of(rest.value.type)
    with cx.at(case.span):
        if not hint:
            if isinstance(rest.value, Weak) and isinstance(arm.value, Node | Fields):
                return None
            if element is JSON:
                arm, _ = branches.beside_json(cx, (arm, rest._replace(region=Region())))
            values = arm.value, rest.value
            if branches.are_lists(case.condition.value, values) or meeting_type(values) is not element:
                return None
        arm.region.results = (branches.brought(cx, arm, element, hint),)
    return arm.region.results[0].type


def first_that_holds(cx: Checker, conditions: Sequence[Condition]) -> Node:
    """Its position, or else their number. None if a None comes first. No condition after it runs.

    The first one's region is the current one.
    """
    build, count = cx.build, len(conditions)
    in_link = _MOST_IN_LINK if cx.open_cases < _MOST_NESTED else 1

    def giving(value: Node) -> Region:
        region = Region()
        region.results = (value,)
        return region

    def arm_for(start: int, stop: int) -> Region:
        if start == stop:
            return giving(build.const(count, I32))
        with build.inside(conditions[start].region) as region:
            region.results = (among(start, stop),)
        return region

    def among(start: int, stop: int) -> Node:
        if stop - start <= in_link:
            arms = giving(build.const(start, I32)), arm_for(start + 1, stop)
            return build.branch("if", conditions[start].value, arms)
        step = in_link
        while step * _MOST_LINKS < stop - start:
            step *= _MOST_LINKS
        found = among(start, start + step)
        for first in range(start + step, stop, step):
            found = build.branch("switch", found, (arm_for(first, min(first + step, stop)), giving(found)), (count,))
        return found

    return among(0, count)
