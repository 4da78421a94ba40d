"""A `match` as a table, with a row for each arm and a column for each place that a pattern tests. It makes no IR."""

from __future__ import annotations

import math
from collections import Counter
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from tyval._base.errors import shorten
from tyval._language.syntax import tree
from tyval._language.types.family import levels_of
from tyval._language.types.scalars import BOOL, UNIT, format_of

if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterable, Sequence

    from tyval._language.types.base import Type

Place: TypeAlias = tuple[tuple[str, int], ...]
"""The way from the subject to a part of it. A step is a constructor, or "" for a tuple, and a field's position."""

_SMALL_TREE = 2048
_DEEPEST_TREE = 50


class Row(NamedTuple):
    arm: int
    tests: dict[Place, Any]
    """The case that it wants in each place, from left to right."""
    names: list[tuple[str, Place]]


class Table:
    def __init__(self, subject: Type, patterns: Iterable[tree.Expr]) -> None:
        self.types: dict[Place, Type] = {}
        self.rows: list[Row] = []
        """Up to the first that takes anything, and without those that name a level which the enum lacks."""
        self.tried: list[dict[Place, Any]] = []
        """The tests of the rows before that one. Even a row that nothing fits can meet a None."""
        for arm, pattern in enumerate(patterns):
            if self._read(row := Row(arm, {}, []), pattern, (), subject.element):
                self.rows.append(row)
            if not row.tests:
                break
            self.tried.append(row.tests)

    def _read(self, row: Row, pattern: tree.Expr, place: Place, type_: Type) -> bool:
        """Whether any value can fit."""
        self.types[place] = element = type_.element
        if isinstance(pattern, tree.Name):
            row.names.extend([(pattern.name, place)] * (pattern.name != "_"))
            return True
        if isinstance(pattern, tree.Tuple):
            case, parts, fields = "", pattern.items, element.fields
        elif isinstance(pattern, tree.Apply):
            row.tests[place] = case = pattern.callee.name
            parts, fields = pattern.args, dict(element.constructors)[case] if pattern.args else ()
        else:
            if element is not UNIT:
                row.tests[place] = case_of(pattern, element)
            return not (levels := levels_of(element)) or row.tests[place] in levels.codes
        pairs = enumerate(zip(parts, fields, strict=True))
        can_fit = [self._read(row, part, (*place, (case, at)), field) for at, (part, field) in pairs]
        return all(can_fit)

    def leaves_of_tree(self) -> Counter[int] | None:
        """About how often each arm would stand in a decision tree. None if the tree would outgrow the table."""
        room = _SMALL_TREE + 2 * sum([(1 + len(row.tests)) ** 2 for row in self.rows])
        leaves: Counter[int] = Counter()
        pending = [([(row.arm, row.tests) for row in self.rows], 0, 1)]
        while pending:
            rows, depth, copies = pending.pop()
            if not rows or not rows[0][1]:
                leaves.update({arm: copies for arm, _ in rows[:1]})
                continue
            place = next(iter(rows[0][1]))
            groups: dict[Any, list[tuple[int, dict[Place, Any]]]] = {}
            others: list[tuple[int, dict[Place, Any]]] = []
            for arm, tests in rows:
                if place not in tests:
                    room -= copies * (1 + len(tests)) * (1 + len(groups))
                    for group in (*groups.values(), others):
                        group.append((arm, tests))
                else:
                    if (case := tests[place]) not in groups:
                        room -= copies * sum([1 + len(other) for _, other in others])
                        groups[case] = others.copy()
                    room -= copies * len(tests)
                    groups[case].append((arm, {other: want for other, want in tests.items() if other != place}))
                if room < 0 or depth == _DEEPEST_TREE:
                    return None
                if not tests:
                    break
            pending += [(group, depth + 1, copies) for group in groups.values()]
            if (left := _count_cases(self.types[place]) - len(groups)) > 0:
                # Each constructor has an arm of its own, where other types have one for all the rest.
                pending.append((others, depth + 1, copies * (int(left) if self.types[place].kind == "sum" else 1)))
        return leaves

    def describe(self, value: dict[Place, Any], place: Place = ()) -> str:
        """What `Coverage.escape` found, as a pattern."""
        type_, case = self.types.get(place, UNIT), value.get(place)
        if type_.kind == "tuple" and (*place, ("", 0)) in self.types:
            case, count = "", len(type_.fields)
        elif type_.kind == "sum" and case is not None:
            count = len(dict(type_.constructors)[case])
        else:
            return "_" if case is None else shorten(case)
        parts = [self.describe(value, (*place, (case, at))) for at in range(count)]
        return f"{case}({', '.join(parts)})" if parts else case


class Coverage:
    """Which values the rows leave out. A set of rows is an integer, with a bit for each.

    That is as hard as satisfiability, so the search pays for each step.
    """

    def __init__(self, table: Table) -> None:
        self._wanting: dict[Place, dict[Any, int]] = {}
        for at, row in enumerate(table.rows):
            for place, case in row.tests.items():
                cases = self._wanting.setdefault(place, {})
                cases[case] = cases.get(case, 0) | 1 << at
        self._testing = {place: sum(cases.values()) for place, cases in self._wanting.items()}
        self._cases = {place: _cases_to_try(table.types[place], cases) for place, cases in self._wanting.items()}

    def escape(self, count: int, given: dict[Place, Any], pay: Callable[[int], object]) -> dict[Place, Any] | None:
        """A value with the `given` cases that none of the first rows takes, if there is one."""
        rows = (1 << count) - 1
        for place, case in given.items():
            rows &= ~self._testing[place] | self._wanting[place][case]
        pending = [(rows, [place for place in self._testing if place not in given], given)]
        while pending:
            rows, places, value = pending.pop()
            if not rows:
                return value
            places, undecided = [place for place in places if rows & self._testing[place]], 0
            pay(1 + sum([2 + len(self._wanting[place]) for place in places]) // 16)
            for place in places:
                undecided |= self._testing[place]
            if rows & ~undecided:
                continue
            # A case that no row wants is the best way out, so no other needs trying.
            spare = {place: case for place in places for case in self._unwanted(place, rows)}
            for place in spare:
                rows &= ~self._testing[place]
            if spare:
                pending.append((rows, places, value | spare))
                continue
            place = max(places, key=lambda place: (rows & self._testing[place]).bit_count())
            cases = self._wanting[place]
            rest, passing = [other for other in places if other != place], rows & ~self._testing[place]
            pending += [(passing | rows & own, rest, value | {place: case}) for case, own in cases.items()]
        return None

    def _unwanted(self, place: Place, rows: int) -> list[Any]:
        """One case that none of the rows wants, or no case."""
        wanting = self._wanting[place]
        return next(([case] for case in self._cases[place] if not rows & wanting.get(case, 0)), [])


def _cases_to_try(type_: Type, wanted: Collection[Any]) -> Iterable[Any]:
    """None stands for a number or text that no pattern names."""
    return _named_cases(type_) or ([None] if len(wanted) < _count_cases(type_) else wanted)


def _named_cases(type_: Type) -> Sequence[Any]:
    if levels := levels_of(type_):
        return levels.names
    return (True, False) if type_ is BOOL else [constructor.name for constructor in type_.constructors]


def _count_cases(type_: Type) -> float:
    return 2**type_.bits if type_.kind == "integer" else len(type_.constructors or _named_cases(type_)) or math.inf


def case_of(pattern: tree.Expr, element: Type) -> Any:
    """A constructor's name, or the value that a literal has in the type, so that two spellings are one case."""
    if isinstance(pattern, tree.Apply):
        return pattern.callee.name
    assert isinstance(pattern, tree.Constant)
    if element.kind != "float":
        return pattern.value
    number, format_ = pattern.value, format_of(element)
    step = Fraction(max(math.ldexp(1.0, math.frexp(number)[1] - 1 - format_.mantissa_bits), format_.smallest_subnormal))
    return float(round(Fraction(number) / step) * step)
