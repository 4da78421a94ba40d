"""`match`: nested patterns become a decision tree of `match`, `switch` and `field`.

An arm's body is checked once for each leaf that it reaches. Where that would copy much, the leaves only say which
arm it is. Wildcards can make a tree grow exponentially, and then the arms are tried in order instead.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from tyval._base.errors import TypeMismatch, shorten, unknown_name
from tyval._language.check import doubts, weak
from tyval._language.check.branches import Fork, Leaf, choose, finish
from tyval._language.check.checked import Checked
from tyval._language.check.coercion import convert, extract, settle, widen
from tyval._language.check.comparisons import relate
from tyval._language.check.match_rows import Rows
from tyval._language.check.match_tables import Table, case_of
from tyval._language.check.weak import Literal, Value
from tyval._language.ir.nodes import Node, Region
from tyval._language.syntax import tree
from tyval._language.types.base import Type, tensor_of
from tyval._language.types.family import levels_of
from tyval._language.types.scalars import BOOL, BYTES, F64, I32, I64, JSON, STR, UNIT

if TYPE_CHECKING:
    from collections.abc import Container, Iterable, Sequence

    from tyval._language.check.checker import Checker

_LITERAL_TYPES = {bool: BOOL, str: STR, bytes: BYTES, tuple: UNIT}
_SWITCHABLE = ("integer", "float", "str", "bytes")
_ROW_COST = 4
_SMALL_BODY = 64
"""In characters. A catch-all arm this small is copied for each constructor that it stands for."""
_MOST_COPIED = 1024
"""The characters of larger arms that a tree may repeat."""


class _Row(NamedTuple):
    """An arm, part of the way down the tree: what it has yet to test, and what it has bound."""

    arm: int
    tests: dict[Node, tree.Expr]
    names: tuple[tuple[str, Value], ...]


def check_match(cx: Checker, match: tree.Match, hint: Type | None) -> Value:
    subject = cx.node(match.subject)
    if subject.type.element is JSON:
        if any(_is_number(pattern) for pattern, _ in match.arms):
            return check_match(cx, _on_json_number(cx, subject, match), hint)
        subject = _extracted(cx, subject, [pattern for pattern, _ in match.arms])
    for pattern, _ in match.arms:
        _check_pattern(cx, pattern, subject.type)
    doubts.about_levels(cx, subject, match.subject, [pattern for pattern, _ in match.arms])

    table = Table(subject.type, [pattern for pattern, _ in match.arms])
    if (leaves := table.leaves_of_tree()) is None:
        _check_unreached(cx, match, subject, {row.arm for row in table.rows}, hint)
        return Rows(cx, match, subject, table, hint).in_order()
    sizes = {arm: body.span[1] - body.span[0] for arm, (_, body) in enumerate(match.arms)}
    copied = sum([(count - 1) * sizes[arm] for arm, count in leaves.items() if sizes[arm] > _SMALL_BODY])
    binds_fields = any(case for row in table.rows for _, place in row.names for case, _ in place)
    if copied <= _MOST_COPIED or binds_fields:
        return _by_tree(cx, match, subject, hint)

    reached = [row for row in table.rows if row.arm in leaves]
    positions = {row.arm: at for at, row in enumerate(reached)}
    numbered: list[tuple[tree.Expr, tree.Expr]] = [
        (pattern, tree.Constant(positions.get(arm, 0), (body.span[0],) * 2))
        for arm, (pattern, body) in enumerate(match.arms)
    ]
    position = settle(cx, _by_tree(cx, tree.Match(match.subject, numbered, match.span), subject, I32))
    _check_unreached(cx, match, subject, positions, hint)
    rows = Rows(cx, match, subject, table, hint)
    return rows.chosen(position, reached, rows.arms(reached))


def _by_tree(cx: Checker, match: tree.Match, subject: Node, hint: Type | None) -> Value:
    compiler = _Compiler(cx, match, hint)
    rows = [compiler.placed(_Row(arm, {}, ()), [(subject, pattern)]) for arm, (pattern, _) in enumerate(match.arms)]
    compiler.subject = subject
    # The subject is tested even where the first arm takes anything, since a match on None gives None.
    can_be_tested = subject.type.element.kind in (*_SWITCHABLE, "bool", "sum") or levels_of(subject.type.element)
    decisions: Leaf | Fork
    broadcasts = False
    if can_be_tested:
        decisions = compiler.fork(subject, rows)
    elif rows and not rows[0].tests and (subject.type.kind == "tensor" or cx.build.may_be_none(subject)):
        with cx.build.inside(Region()):
            only = compiler.decide(rows)
        decisions, broadcasts = Fork(cx.build.region, "switch", subject, [only], ()), subject.type.has_tensor
    else:
        decisions = compiler.decide(rows)
    _check_unreached(cx, match, subject, compiler.reached, hint)
    if isinstance(decisions, Fork):
        return finish(cx, decisions, hint, broadcasts=broadcasts)
    return cx.build.after(subject, settle(cx, finish(cx, decisions, hint)))


def _check_unreached(cx: Checker, match: tree.Match, subject: Node, reached: Container[int], hint: Type | None) -> None:
    for arm, (pattern, body) in enumerate(match.arms):
        if arm not in reached:
            with cx.build.inside(Region()):
                cx.within(_stand_ins(cx, pattern, subject.type), body, hint)


def _is_number(pattern: tree.Expr) -> bool:
    return isinstance(pattern, tree.Constant) and type(pattern.value) in (int, float)


def _is_past_f64(pattern: tree.Expr) -> bool:
    """Whether several JSON integers round to the same `f64` as this pattern."""
    return isinstance(pattern, tree.Constant) and _is_number(pattern) and abs(pattern.value) >= 2**53


def _on_json_number(cx: Checker, subject: Node, match: tree.Match) -> tree.Match:
    """The same match on the nearest `f64`, paired with which of the large literals the number equals, if there are any.

    A name is bound to the number only where that is exact.
    """
    position: Value = Literal(-1, None)
    has_large = any(_is_past_f64(pattern) for pattern, _ in match.arms)
    arms: list[tuple[tree.Expr, tree.Expr]] = []
    for at, (pattern, body) in reversed(list(enumerate(match.arms))):
        anything = tree.Name("_", pattern.span)
        pair: list[tree.Expr] = [anything, pattern]
        if _is_past_f64(pattern):
            position = choose(cx, relate(cx, "==", subject, cx.value(pattern)), Literal(at, None), position)
            pair = [tree.Constant(at, pattern.span), anything]
        elif isinstance(pattern, tree.Name) and pattern.name != "_":
            number = tree.Unary("+", Checked(subject, pattern.span), pattern.span)
            pair[1], body = anything, tree.Block([tree.Bind(pattern, None, number, False)], body, body.span)
        arms.append((tree.Tuple(pair, pattern.span) if has_large else pair[1], body))
    nearest = convert(cx, subject, F64)
    tested = cx.build.make_tuple([settle(cx, position), nearest]) if has_large else nearest
    return tree.Match(Checked(tested, match.subject.span), arms[::-1], match.span)


def _extracted(cx: Checker, subject: Node, patterns: list[tree.Expr]) -> Node:
    for pattern in patterns:
        if isinstance(pattern, tree.Constant):
            return settle(cx, extract(cx, subject, _LITERAL_TYPES.get(type(pattern.value), F64)))
    return subject


def _parts(cx: Checker, pattern: tree.Expr, type_: Type) -> Iterable[tuple[tree.Expr, Type]]:
    """The patterns inside one, each with the type that it meets."""
    element = type_.element
    if isinstance(pattern, tree.Tuple):
        if len(pattern.items) != len(element.fields):
            raise TypeMismatch(f"a tuple of {len(pattern.items)} cannot match {type_}", pattern.span, source=type_)
        return zip(pattern.items, element.fields, strict=True)
    if not isinstance(pattern, tree.Apply):
        return ()
    name = pattern.callee.name
    if name not in cx.constructors:
        error = unknown_name("constructor", name, cx.constructors, pattern.callee.span)
        error.message += " (a name that a pattern binds starts in lower case)"
        raise error
    sum_, index = cx.constructors[name]
    if sum_ is not element:
        raise TypeMismatch(f"{name} is a {sum_}, and cannot match {element}", pattern.span, source=element, target=sum_)
    fields = sum_.constructors[index].fields
    if len(fields) != len(pattern.args):
        raise TypeMismatch(f"{name} has {len(fields)} field(s), not {len(pattern.args)}", pattern.span)
    return zip(pattern.args, [tensor_of(field, type_.shape) for field in fields], strict=True)


def _check_pattern(cx: Checker, pattern: tree.Expr, type_: Type) -> None:
    for part, part_type in _parts(cx, pattern, type_):
        _check_pattern(cx, part, part_type)
    if not isinstance(pattern, tree.Constant):
        return
    element = type_.element
    own = _LITERAL_TYPES.get(type(pattern.value))
    if own is None and element.kind in _SWITCHABLE and weak.can_take(Literal(pattern.value, None), element):
        weak.require_fit((pattern.value,), element, pattern.span)
    elif own is not (STR if levels_of(element) else element):
        raise TypeMismatch(f"{shorten(pattern.value)} cannot match {element}", pattern.span, target=element)


def _stand_ins(cx: Checker, pattern: tree.Expr, type_: Type) -> list[tuple[str, Value]]:
    """Values for the names of an arm that nothing reaches, so that it can still be checked."""
    if isinstance(pattern, tree.Name):
        return [(pattern.name, cx.build.param(pattern.name, type_))]
    return [pair for part, part_type in _parts(cx, pattern, type_) for pair in _stand_ins(cx, part, part_type)]


class _Compiler:
    __slots__ = ("chosen", "cx", "fields", "hint", "match", "reached", "subject")

    subject: Node

    def __init__(self, cx: Checker, match: tree.Match, hint: Type | None) -> None:
        self.cx, self.match, self.hint = cx, match, hint
        self.reached: set[int] = set()
        self.fields: dict[Node, list[Node]] = {}
        self.chosen: dict[Node, tuple[str, Sequence[Node]]] = {}
        """What the path to the current place has learnt of each value, for naming a missing case."""

    def placed(self, row: _Row, pairs: Iterable[tuple[Node, tree.Expr]]) -> _Row:
        """The row with patterns set against values. Tuples are opened and names bound, so only tests remain."""
        tests: dict[Node, tree.Expr] = {}
        names = list(row.names)
        pending = list(pairs)[::-1]
        while pending:
            node, pattern = pending.pop()
            if isinstance(pattern, tree.Name):
                names += [(pattern.name, node)] * (pattern.name != "_")
            elif isinstance(pattern, tree.Tuple):
                if node not in self.fields:
                    self.fields[node] = [self.cx.build.field(node, at) for at in range(len(pattern.items))]
                pending += list(zip(self.fields[node], pattern.items, strict=True))[::-1]
            elif node.type.element is not UNIT:
                tests[node] = pattern
        return _Row(row.arm, tests | row.tests, tuple(names))

    def decide(self, rows: list[_Row]) -> Leaf | Fork:
        cx = self.cx
        if not rows:
            raise TypeMismatch(f"this match has no arm for {self._describe(self.subject)}")
        first = rows[0]
        if first.tests:
            return self.fork(next(iter(first.tests)), rows)
        body = self.match.arms[first.arm][1]
        if first.arm in self.reached:
            cx.spend(body.span[1] - body.span[0] + _ROW_COST, "this match")
        self.reached.add(first.arm)
        return Leaf(cx.build.region, cx.within(first.names, body, self.hint), body.span)

    def fork(self, node: Node, rows: list[_Row]) -> Fork:
        cx, element = self.cx, node.type.element
        keys = self._cases(node, rows)
        groups: dict[Any, list[_Row]] = {key: [] for key in keys}
        others: list[_Row] = []
        for row in rows:
            if node in row.tests:
                # Text that is no level has no case.
                groups.get(case_of(row.tests[node], element), []).append(row)
                continue
            cx.spend(len(groups), "this match")
            for group in (*groups.values(), others):
                group.append(row)
            if not row.tests:
                break

        if element.kind == "sum" or element is BOOL:
            named = [key for key, group in groups.items() if len(group) > len(others)]
            if len(keys) - len(named) > 1 and self._is_bulky(others) and not self._reads_fields(node, rows):
                arms = [self._arm(node, str(key), (), groups[key]) for key in named]
                arms.append(self._arm(node, "_", (), others))
                return Fork(cx.build.region, "switch", self._tag(node, named), arms, tuple(range(len(named))))
        if element.kind == "sum":
            arms = [self._arm(node, name, fields, groups[name]) for name, fields in element.constructors]
            return Fork(cx.build.region, "match", node, arms)
        arms = [self._arm(node, shorten(key), (), group) for key, group in groups.items()]
        if element is BOOL:
            return Fork(cx.build.region, "if", node, arms)
        levels = levels_of(element)
        if (element.kind == "integer" and len(keys) == 2**element.bits) or (levels and len(keys) == len(levels.names)):
            return Fork(cx.build.region, "switch", node, arms, tuple(keys[:-1]))
        left_out = shorten(next(name for name in levels.names if name not in groups)) if levels else "_"
        arms.append(self._arm(node, left_out, (), others))
        return Fork(cx.build.region, "switch", node, arms, tuple(keys))

    def _is_bulky(self, rows: list[_Row]) -> bool:
        spans = [self.match.arms[row.arm][1].span for row in rows]
        return sum([end - start for start, end in spans]) > _SMALL_BODY

    def _reads_fields(self, node: Node, rows: list[_Row]) -> bool:
        patterns = [pattern for row in rows if isinstance(pattern := row.tests.get(node), tree.Apply)]
        return any(not isinstance(arg, tree.Name) or arg.name != "_" for pattern in patterns for arg in pattern.args)

    def _tag(self, node: Node, named: list[Any]) -> Node:
        """The position of the value's case among `named`, so that all other cases can share one arm."""
        build, element = self.cx.build, node.type.element
        if element is BOOL:
            return widen(self.cx, node, I64)
        positions = {name: at for at, name in enumerate(named)}
        arms = []
        for name, fields in element.constructors:
            arms.append(Region(tuple([build.param("field", tensor_of(field, node.type.shape)) for field in fields])))
            arms[-1].results = (build.const(positions.get(name, len(named)), I64),)
        return build.branch("match", node, arms)

    def _cases(self, node: Node, rows: list[_Row]) -> list[Any]:
        element = node.type.element
        if element.kind == "sum":
            return [constructor.name for constructor in element.constructors]
        if element is BOOL:
            return [True, False]
        keys: dict[Any, None] = {}
        for row in rows:
            if not row.tests:
                break
            if node in row.tests:
                keys[case_of(row.tests[node], element)] = None
        return [key for key in keys if key in levels.codes] if (levels := levels_of(element)) else list(keys)

    def _arm(self, node: Node, case: str, fields: Sequence[Type], rows: list[_Row]) -> Leaf | Fork:
        cx = self.cx
        cx.spend(_ROW_COST + len(fields) + sum([1 + len(row.tests) + len(row.names) for row in rows]), "this match")
        params = tuple([cx.build.param("field", tensor_of(field, node.type.shape)) for field in fields])
        with cx.build.inside(Region(params)):
            narrowed = []
            for row in rows:
                pattern = row.tests.get(node)
                rest = row._replace(tests={other: test for other, test in row.tests.items() if other is not node})
                inner = pattern.args if isinstance(pattern, tree.Apply) else ()
                narrowed.append(self.placed(rest, zip(params, inner, strict=False)))
            for name, value in narrowed[0].names if narrowed else ():
                if isinstance(value, Node) and value in params:
                    value.attr = name
            self.chosen[node] = case, params
            decided = self.decide(narrowed)
            del self.chosen[node]
        return decided

    def _describe(self, node: Node) -> str:
        case, parts = self.chosen.get(node) or ("", self.fields.get(node, ()))
        return case + f"({', '.join([self._describe(part) for part in parts])})" if parts else case or "_"
