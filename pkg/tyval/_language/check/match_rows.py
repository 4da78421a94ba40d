"""A `match` whose arms stand once each, in a `switch` on the position of the one that fits."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from typing import TYPE_CHECKING, Any

from tyval._base.errors import ShapeError, TypeMismatch, shorten
from tyval._language.check.branches import Fork, Leaf, finish
from tyval._language.check.else_chains import Condition, first_that_holds
from tyval._language.check.match_nones import TreeWalk
from tyval._language.check.match_tables import Coverage
from tyval._language.ir.nodes import Node, Region
from tyval._language.ir.walk import operands
from tyval._language.types.base import tensor_of
from tyval._language.types.family import from_physical, levels_of
from tyval._language.types.scalars import BOOL, I32, format_of

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._language.check.checker import Checker
    from tyval._language.check.match_tables import Place, Row, Table
    from tyval._language.check.weak import Value
    from tyval._language.syntax import tree
    from tyval._language.types.base import Type

_STEPS_FOR_A_ROW = 512
_BLANKS = {"bool": False, "integer": 0, "complex": 0j, "str": "", "bytes": b"", "unit": ()}


class _Undecided(Exception):
    """The search for a value that reaches a row has run out of steps."""


class Rows:
    def __init__(self, cx: Checker, match: tree.Match, subject: Node, table: Table, hint: Type | None) -> None:
        self._cx, self._match, self._table, self._hint = cx, match, table, hint
        self._region = cx.build.region
        self._parts: dict[Place, Node] = {(): subject}
        self._filled: dict[Place, Node] = {}
        self._shared: dict[tuple[Place, Any], Node] = {}

    def in_order(self) -> Value:
        """Try each row as the `and` of its tests. A None is tested as a blank, and decides the result afterwards."""
        cx, table, coverage = self._cx, self._table, Coverage(self._table)
        missing = coverage.escape(len(table.rows), {}, lambda steps: cx.spend(steps, "this match"))
        if missing is not None:
            raise TypeMismatch(f"this match has no arm for {table.describe(missing)}")
        rows, arms = table.rows, self.arms(table.rows)
        if len({(type(arm.value), arm.value.type) for arm in arms}) > 1:
            # An arm that nothing reaches has no say in the type, and need not convert to a declared one.
            kept = [at for at, row in enumerate(rows) if self._may_be_reached(coverage, at, row)]
            rows, arms = [rows[at] for at in kept], [arms[at] for at in kept]
        keys = {place: self._key(place) for place in dict.fromkeys(itertools.chain(*table.tried))}
        self._filled = {place: self._or_blank(key) for place, key in keys.items()}
        uses = Counter(test for row in rows for test in row.tests.items())
        self._shared = {test: self._test(*test) for test, count in uses.items() if count > 1}
        conditions: list[Condition] = []
        for row in filter(lambda row: row.tests, rows):
            with cx.build.inside(Region() if conditions else self._region) as region:
                tests = [self._test(*test) for test in row.tests.items()]
                conditions.append(Condition(self._joined("bitand", tests), region))
        position = first_that_holds(cx, conditions)
        return self.chosen(cx.build.unless_none(self._none_if_tested(keys), lambda: position), rows, arms)

    def _none_if_tested(self, keys: dict[Place, Node]) -> Node:
        """None where a decision tree would test a None, and else True. A plan without None does none of this."""
        build = self._cx.build
        true = build.const(True, BOOL)

        def walked() -> Node:
            untested = TreeWalk(self._cx, self._table.tried, self._test).untested()
            # The None is the subject's own, since a constant one would give every result a mask.
            known = {place: build.unless_none(key, lambda: true) for place, key in keys.items()}
            return self._joined("bitand", [build.apply("bitor", untested[place], known[place]) for place in keys])

        return build.choose(self._joined("bitor", list(map(build.is_none, keys.values()))), walked, lambda: true)

    def _joined(self, name: str, bools: Sequence[Node]) -> Node:
        return functools.reduce(functools.partial(self._cx.build.apply, name), bools)

    def _may_be_reached(self, coverage: Coverage, position: int, row: Row) -> bool:
        left = _STEPS_FOR_A_ROW

        def pay(steps: int) -> None:
            nonlocal left
            if (left := left - steps) < 0:
                raise _Undecided

        try:
            return coverage.escape(position, row.tests, pay) is not None
        except _Undecided:
            return True
        finally:
            self._cx.spend((_STEPS_FOR_A_ROW - left) // 4, "this match")

    def arms(self, rows: Sequence[Row]) -> list[Leaf]:
        cx, made = self._cx, []
        for row in rows:
            names, body = [(name, self._part(place)) for name, place in row.names], self._match.arms[row.arm][1]
            with cx.build.inside(Region()) as region:
                made.append(Leaf(region, cx.within(names, body, self._hint), body.span))
        return made

    def chosen(self, position: Node, rows: Sequence[Row], arms: Sequence[Leaf]) -> Value:
        """The arm at `position`, or else the last."""
        start = len(self._region.nodes)
        value = finish(self._cx, Fork(self._region, "switch", position, arms, tuple(range(len(arms) - 1))), self._hint)
        # What could not stay in an arm would read a constructor's field in the rows that have another constructor.
        fields = {self._part(place): name for row in rows for name, place in row.names if any(c for c, _ in place)}
        for node in self._region.nodes[start:] if fields else ():
            if node.args[:1] != (position,) and (name := next(filter(None, map(fields.get, operands(node))), None)):
                raise ShapeError(
                    f"this match runs element by element, so {shorten(name)} cannot reach an operation on whole tensors"
                )
        return value

    def _test(self, place: Place, case: Any) -> Node:
        if shared := self._shared.get((place, case)):
            return shared
        build, key, element = self._cx.build, self._filled[place], self._table.types[place]
        if element is BOOL:
            return key if case else build.apply("invert", key)
        if (levels := levels_of(element)) and case not in levels.codes:
            return build.const(False, BOOL)
        wanted = self._cx.constructors[case][1] if element.kind == "sum" else case
        return build.apply("eq", key, build.const(wanted, key.type.element))

    def _key(self, place: Place) -> Node:
        """What a test looks at: the part itself, or the position of its constructor."""
        build, node = self._cx.build, self._part(place)
        if node.type.element.kind != "sum":
            return node
        arms = self._arms_for(node)
        for at, arm in enumerate(arms):
            arm.results = (build.const(at, I32),)
        return build.branch("match", node, arms)

    def _or_blank(self, key: Node) -> Node:
        fallback = Region()
        fallback.results = (self._blank(key.type.element),)
        return self._cx.build.branch("default_or", key, (fallback,))

    def _part(self, place: Place) -> Node:
        """The field of another constructor than the value's is blank."""
        if place not in self._parts:
            build, whole, (case, at) = self._cx.build, self._part(place[:-1]), place[-1]
            with build.inside(self._region):
                self._parts[place] = self._field(whole, case, at) if case else build.field(whole, at)
        return self._parts[place]

    def _field(self, sum_: Node, case: str, at: int) -> Node:
        arms, index = self._arms_for(sum_), self._cx.constructors[case][1]
        blank = self._blank(sum_.type.element.constructors[index].fields[at])
        for arm in arms:
            arm.results = (arm.params[at] if arm is arms[index] else blank,)
        return self._cx.build.branch("match", sum_, arms)

    def _arms_for(self, sum_: Node) -> list[Region]:
        element, param = sum_.type.element, self._cx.build.param
        self._cx.spend(element._leaves + len(element.constructors), "this match")
        return [
            Region(tuple([param("field", tensor_of(field, sum_.type.shape)) for field in fields]))
            for _, fields in element.constructors
        ]

    def _blank(self, type_: Type) -> Node:
        """Any value. It is None only where no other is at hand, since a None would give the result a mask."""
        build = self._cx.build
        if type_.kind == "tuple":
            return build.make_tuple([self._blank(field) for field in type_.fields])
        if type_.kind == "sum":
            return build.emit("construct", [self._blank(field) for field in type_.constructors[0].fields], type_, 0)
        if type_.kind == "float":
            return build.const(format_of(type_).max, type_)  # not every format has a zero
        return build.const(from_physical(type_, 0) if type_._family else _BLANKS.get(type_.kind), type_)
