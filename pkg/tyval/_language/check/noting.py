"""Checking a program so that its run takes note of each name, field and comparison that it reaches."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from typing import TYPE_CHECKING, Any, NamedTuple

from tyval._base.errors import Error
from tyval._language.check.coercion import settle
from tyval._language.check.program import ProgramChecker
from tyval._language.check.weak import Computed, Literal
from tyval._language.ir.nodes import Node, Region
from tyval._language.ir.reads import narrowed, paths_read
from tyval._language.ir.walk import all_nodes, is_ambient
from tyval._language.ops import OPS
from tyval._language.syntax import tree
from tyval._language.types.leaves import is_aggregate, leaf_paths
from tyval._language.types.scalars import BOOL, JSON, UNIT

if TYPE_CHECKING:
    from tyval._base.errors import Span
    from tyval._language.check.weak import Value
    from tyval._language.ir.nodes import Module
    from tyval._language.types.base import Type

_CLOSED = (tree.Name, tree.Member, tree.Index, tree.Method, tree.Apply, tree.Comprehension)


class Step(NamedTuple):
    repeats: bool
    """Whether it stands in a loop or a function. The scalar loop looks for this first."""
    span: Span
    type: Type
    """Of records, it has only the fields that the program reads."""
    is_plain: bool
    """Whether its one leaf is its value as it stands."""
    operands: tuple[Span, ...]
    """A comparison's."""
    is_in_function: bool
    is_closed: bool
    """Whether its text needs no brackets to be read as one thing."""


class _Wish(NamedTuple):
    """A value to note, once a region has run some of the nodes that it had when it was checked."""

    expr: tree.Expr
    value: Node
    region: Region
    nodes: list[Node]
    position: int


class NotingChecker(ProgramChecker):
    """It makes the same nodes as any other. `add_notes` then puts the notes between them."""

    __slots__ = ("_latest_name", "_operands", "_wishes")

    def __init__(self, *settings: Any) -> None:
        super().__init__(*settings)
        self._wishes: list[_Wish] = []
        self._operands: set[tree.Expr] = set()
        self._latest_name = -1

    def value(self, expr: tree.Expr, hint: Type | None = None) -> Value:
        made = super().value(expr, hint)
        if type(expr) is tree.Name and expr.name in self.scope:
            self._latest_name = expr.span[0]
            self._wish(expr, made)
        elif expr in self._operands or _is_test(expr, made):
            self._wish_for_operand(expr, made)
        return made

    def _link(self, link: tree.Link, left: Value) -> Value:
        is_part = isinstance(link, tree.Member | tree.Index) and (left.type._nests or left.type is JSON)
        if is_part and self._wishes and self._wishes[-1].expr is link.left:
            self._wishes.pop()  # of `order.total`, the whole is no step of its own
        if isinstance(link, tree.Comparison):
            self._wish_for_operand(link.left, left)
            self._operands.update(operand for _, operand in link.steps)
        made = super()._link(link, left)
        if is_part or isinstance(link, tree.Member | tree.Comparison):
            self._wish(link, made)
        elif _is_test(link, made):
            self._wish_for_operand(link, made)
        return made

    def _wish_for_operand(self, expr: tree.Expr, value: Value) -> None:
        """Unless its text says all that there is to know."""
        is_call = isinstance(value, Node) and value.op.form == "call"
        if not isinstance(expr, tree.Group) and (is_call or self._latest_name >= expr.span[0]):
            self._wish(expr, value)

    def _wish(self, expr: tree.Expr, value: Value) -> None:
        region = self.build.region
        if isinstance(value, Literal):
            with contextlib.suppress(Error), self.build.inside(Region()):
                value = settle(self, value)
        node = value.node if isinstance(value, Computed) else value
        if isinstance(node, Node) and not (self._wishes and self._wishes[-1].expr is expr):
            self._wishes.append(_Wish(expr, node, region, region.nodes, len(region.nodes)))

    def add_notes(self, module: Module) -> None:
        """Work that runs element by element takes none."""
        wishes: defaultdict[Region, list[_Wish]] = defaultdict(list)
        for wish in self._wishes:
            wishes[wish.region].append(wish)
        paths, functions = paths_read(module), [module.main, *module.functions.values()]
        maps = any(_may_map_a_call(node) for function in functions for node in all_nodes(function.body))
        known: set[Node] = set()
        for function in functions[: 1 if maps else None]:
            is_called = function is not module.main
            pending = [(function.body, is_called)]
            while pending:
                region, repeats = pending.pop()
                known.update(region.params, nodes := region.nodes)
                region.nodes = []
                for item in _in_turn(nodes, wishes[region]):
                    if isinstance(item, Node):
                        region.nodes.append(item)
                        loops = item.op.form in ("loop", "each")
                        pending += [(inner, repeats or loops) for inner in item.regions if not item.type.has_tensor]
                    elif item.value in known or is_ambient(item.value):
                        shown = narrowed(item.value.type, paths[item.value])
                        region.nodes.append(_note(item, shown, repeats, is_called))


def _is_test(expr: tree.Expr, value: Value) -> bool:
    """A call such as `s.startswith('a')` is a comparison to a rule's author."""
    return isinstance(expr, tree.Apply | tree.Method) and value.type is BOOL


def _may_map_a_call(node: Node) -> bool:
    inside = [node, *(inner for region in node.regions for inner in all_nodes(region))] if node.type.has_tensor else []
    return any(each.op.form == "call" for each in inside)


def _in_turn(nodes: list[Node], wishes: list[_Wish]) -> list[Node | _Wish]:
    """Each wish after the last node that came before it, and that has not been pruned since."""
    after: defaultdict[Node | None, list[_Wish]] = defaultdict(list)
    kept = set(nodes)
    for wish in wishes:
        earlier = (wish.nodes[at] for at in reversed(range(min(wish.position, len(wish.nodes)))))
        after[next((node for node in earlier if node in kept), None)].append(wish)
    return [*after[None], *(item for node in nodes for item in (node, *after.get(node, ())))]


def _note(wish: _Wish, shown: Type, repeats: bool, is_in_function: bool) -> Node:
    expr, whole = wish.expr, wish.value.type
    sides = [expr.left, *(side for _, side in expr.steps)] if isinstance(expr, tree.Comparison) else []
    shown = whole if whole.has_tensor else shown
    positions = list(range(whole._leaves))
    if shown is not whole:
        positions = list(map({path: at for at, path in enumerate(leaf_paths(whole))}.__getitem__, leaf_paths(shown)))
    is_plain, is_closed = not (is_aggregate(shown) or shown.has_tensor), isinstance(expr, _CLOSED)
    step = Step(repeats, expr.span, shown, is_plain, tuple([side.span for side in sides]), is_in_function, is_closed)
    return Node(OPS["note"], (wish.value,), UNIT, (step, positions), expr.span)
