"""Which places a decision tree would test, worked out without the tree. A None in one of them makes a `match` None.

The tree takes the rows in order. It passes over one that disagrees at a place which it has tested. Of any other row
it tests the remaining places, until one disagrees. It goes from left to right, except that fields come first once
their constructor has been tested, and the fields of the latest such constructor before the others.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from tyval._language.types.scalars import I64

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from tyval._language.check.checker import Checker
    from tyval._language.check.match_tables import Place
    from tyval._language.ir.nodes import Node

_PLACES_IN_WORD = 62
_TESTED = 2**61
"""Above the urgency of any place that is still to be tested."""


class TreeWalk:
    """`agrees` makes the test of a place for a case, which is never None."""

    def __init__(self, cx: Checker, rows: Sequence[dict[Place, Any]], agrees: Callable[[Place, Any], Node]) -> None:
        self._cx, self._rows, self._agrees = cx, rows, agrees
        self._places = sorted({place for row in rows for place in row})
        self._owners = {place: _owner_of(place) for place in self._places}

    def untested(self) -> dict[Place, Node]:
        """For each place, whether the tree comes to an arm without testing it."""
        if len(self._places) <= _PLACES_IN_WORD and not any(self._owners.values()):
            return self._from_left_to_right()
        return self._by_urgency()

    def _from_left_to_right(self) -> dict[Place, Node]:
        """A set of places is a word. Its highest bit is the end of a row, which passes over all rows after it."""
        op, bits, end = self._op, {place: 1 << at for at, place in enumerate(self._places)}, 1 << len(self._places)
        misses = functools.cache(lambda place, case: self._if(self._agrees(place, case), end, end | bits[place]))

        def after(row: dict[Place, Any], tested: Node) -> Node:
            self._cx.spend(4 + len(row), "this match")
            missed = self._fold("bitor", [misses(*test) for test in row.items()])
            own = end + sum([bits[place] for place in row])
            return self._cx.build.choose(
                op("eq", op("bitand", missed, tested), 0),
                # Its places, up to the first that is missed.
                lambda: op("bitor", tested, op("bitand", own, op("bitxor", missed, op("sub", missed, 1)))),
                lambda: tested,
            )

        tested = self._node(0)
        for row in self._rows:
            tested = after(row, tested)
        return {place: op("eq", op("bitand", tested, bit), 0) for place, bit in bits.items()}

    def _by_urgency(self) -> dict[Place, Node]:
        """A row's places are tested down to the most urgent one that disagrees.

        Urgency is a place's count from the right, plus the time at which the nearest tested constructor around it was
        tested. Times are multiples of the number of places, and 0 is never.
        """
        op, count = self._op, len(self._places)
        misses = functools.cache(lambda place, case: self._if(self._agrees(place, case), 0, -1))
        own = {place: self._node(count - at) for at, place in enumerate(self._places)}
        times = {owner: self._node(0) for owner in self._owners.values() if owner}
        floor, now = self._node(0), 0
        for row in self._rows:
            self._cx.spend(4 + 4 * len(row), "this match")
            latest: dict[Place, Node] = {}
            urgencies: dict[Place, Node] = {}
            for place in row:
                if (owner := self._owners[place]) and owner not in latest:
                    outer = self._owners[owner]
                    latest[owner] = op("maximum", times[owner], latest[outer]) if outer else times[owner]
                urgencies[place] = op("add", own[place], latest[owner]) if owner else own[place]
            missed = [op("bitand", urgencies[place], misses(place, case)) for place, case in row.items()]
            stop = self._fold("maximum", [floor, *missed])
            floor = self._if(op("eq", stop, 0), _TESTED, floor)
            stamps, now = self._stamps([place for place in row if place in times], latest, now)
            for place, urgency in urgencies.items():
                is_reached = op("ge", urgency, stop)
                if place in stamps:
                    is_new = op("bitand", is_reached, op("eq", times[place], 0))
                    times[place] = self._if(is_new, stamps[place], times[place])
                own[place] = self._if(is_reached, _TESTED, own[place])
        return {place: op("lt", urgency, _TESTED) for place, urgency in own.items()}

    def _stamps(self, places: Sequence[Place], latest: dict[Place, Node], now: int) -> tuple[dict[Place, Node], int]:
        """Times after `now` for a row's constructors, in the order of their urgency; and the last possible one."""
        tick = len(self._places)
        around = {owner: latest[owner] for place in places if (owner := self._owners[place])}
        self._cx.spend(2 * len(around) ** 2, "this match")
        turn = tick * len(places)
        # A constructor goes a turn ahead for each time that is older than that of the one around it.
        others: list[Node | int] = [0, *around.values()]
        leads = {
            owner: self._fold("add", [self._if(self._op("lt", other, time), turn, 0) for other in others])
            for owner, time in around.items()
        }
        now += turn * len(around)
        stamps = {}
        for place in places:
            now, owner = now + tick, self._owners[place]
            stamps[place] = self._op("sub", now, leads[owner]) if owner else self._node(now)
        return stamps, now

    def _node(self, value: Node | int) -> Node:
        return self._cx.build.const(value, I64) if isinstance(value, int) else value

    def _op(self, name: str, left: Node | int, right: Node | int) -> Node:
        return self._cx.build.apply(name, self._node(left), self._node(right), policy="wrap")

    def _fold(self, name: str, nodes: Iterable[Node]) -> Node:
        return functools.reduce(functools.partial(self._op, name), nodes)

    def _if(self, condition: Node, then: Node | int, otherwise: Node | int) -> Node:
        return self._cx.build.choose(condition, lambda: self._node(then), lambda: self._node(otherwise))


def _owner_of(place: Place) -> Place:
    """The nearest constructor around a place, or else the subject, which comes before everything in any case."""
    return next((place[:at] for at in reversed(range(len(place))) if place[at][0]), ())
