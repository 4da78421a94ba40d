"""Compiling a pattern to a graph of nodes, whose paths are in the order in which `re` would try them.

`re` leaves a loop after a turn that took no text. So each part is compiled with two ways on: one for when text has
been taken since the turn began, and one for when none has. No cycle of the graph is then without a character, and
the first path that reaches the end is the match that `re` finds, with its groups.
"""

from __future__ import annotations

import itertools
from array import array
from typing import TYPE_CHECKING, NamedTuple

from tyval._base.cache import remember
from tyval._base.errors import LimitError, shorten
from tyval._language.regex import tree
from tyval._language.regex.alphabet import Alphabet, alphabet_of
from tyval._language.regex.clue import clue_of
from tyval._language.regex.parser import parse, parse_replacement

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from tyval._language.regex.characters import CharSet

# As in `_core/kernels/regex/program.pxd`.
_MATCH, _FAIL, _CHARACTER, _SPLIT, _TEST, _SAVE = range(6)

_LARGEST = 200_000
# In estimated nanoseconds.
_FIXED_WORK, _UNIT_WORK = 100_000, 2000
_PROGRAMS_KEPT = 16


class Program(NamedTuple):
    """`_core/kernels/regex/program.pxd` says what each part holds."""

    nodes: array[int]
    sources: array[int]
    source_starts: array[int]
    tests: array[int]
    start: int
    nonempty_start: int
    is_anchored_at_start: bool
    is_anchored_at_end: bool
    clue: bytes
    alphabet: Alphabet
    groups: int
    pieces: array[int]
    literals: bytes


_latest: dict[tuple[object, ...], tuple[Program, float]] = {}


def program_for(use: str, pattern: str, operand: int | str | None, pay: Callable[[float], None]) -> Program:
    """`use` is `test`; `group`, with a group or None for that of `re.findall`; or `replace`, with the new text.

    `pay` gets the work as it is done, and gets as much for a program that was kept.
    """
    if known := _latest.get((use, pattern, operand)):
        pay(known[1])
        return known[0]
    total = 0.0

    def count(work: float) -> None:
        nonlocal total
        total += work
        pay(work)

    count(_FIXED_WORK)
    parsed = parse(pattern, count)
    pieces: list[str | int] = []
    if use == "replace":
        pieces = parse_replacement(str(operand), parsed, count)
    elif use == "group":
        pieces = [min(parsed.groups, 1) if operand is None else parsed.number_of(operand)]
    made = _Compiler(pattern, pieces, count).program(parsed.tree, finds_places=use != "test")
    return remember(_latest, (use, pattern, operand), (made, total), _PROGRAMS_KEPT)[0]


class _Compiler:
    def __init__(self, pattern: str, pieces: list[str | int], pay: Callable[[float], None]) -> None:
        self.pattern, self.pieces, self.pay = pattern, pieces, pay
        self.slots = _numbered(piece for piece in pieces if isinstance(piece, int))
        """Only the groups that the result needs are saved."""
        self.nodes = [(_MATCH, 0, 0), (_FAIL, 0, 0)]
        self.sets: dict[CharSet, int] = {}
        self.tests: dict[int, int] = {}
        self.size = self.paid = 0
        self._numbers: dict[tuple[int, int, int], int] = {}
        self._entries: dict[tuple[tree.Tree, int, int], int] = {}
        self._loops: dict[tuple[tree.Repeat, int], int] = {}

    def program(self, body: tree.Tree, finds_places: bool) -> Program:
        whole = tree.Group(0, body)
        start = self.entry(whole, _MATCH, _MATCH)
        nonempty_start = self.entry(whole, _MATCH, _FAIL) if finds_places else start
        alphabet = alphabet_of(self.sets, self.tests, self.grow)
        self.pay(_UNIT_WORK * (self.size - self.paid))
        sources: list[list[int]] = [[] for _ in self.nodes]
        for at, (kind, following, other) in enumerate(self.nodes[_FAIL + 1 :], _FAIL + 1):
            sources[following].append(at)
            if kind == _SPLIT:
                sources[other].append(at)
        anchors = tree.is_anchored(body, at_end=False), tree.is_anchored(body, at_end=True)
        encoded = [piece.encode() if isinstance(piece, str) else piece for piece in self.pieces]
        return Program(
            array("I", itertools.chain.from_iterable(self.nodes)),
            array("I", itertools.chain.from_iterable(sources)),
            array("I", itertools.accumulate(map(len, sources), initial=0)),
            array("Q", self.tests),
            start,
            nonempty_start,
            *anchors,
            b"" if any(anchors) else clue_of(body),
            alphabet,
            len(self.slots),
            array("q", [len(piece) if isinstance(piece, bytes) else ~self.slots[piece] for piece in encoded]),
            b"".join(piece for piece in encoded if isinstance(piece, bytes)),
        )

    def grow(self, units: int) -> None:
        self.size += units
        if self.size > _LARGEST:
            message = f"the pattern {shorten(self.pattern)} is too large once its repeats are written out"
            raise LimitError(message, field="source_bytes")
        if self.size - self.paid > 500:
            self.pay(_UNIT_WORK * (self.size - self.paid))
            self.paid = self.size

    def node(self, *node: int) -> int:
        kind, following, operand = node
        number = self._numbers.setdefault((kind, following, operand), len(self.nodes))
        if number == len(self.nodes):
            self.nodes.append((kind, following, operand))
            self.size += 1
        return number

    def entry(self, part: tree.Tree, taken: int, empty: int) -> int:
        """The node where `part` starts. It goes on to `empty` if it takes no text, and otherwise to `taken`."""
        self.grow(1)
        if not part.may_be_empty:
            empty = taken
        if (made := self._entries.get((part, taken, empty))) is not None:
            return made
        if isinstance(part, tree.Character):
            made = self.node(_CHARACTER, taken, self.sets.setdefault(part.among, len(self.sets)))
        elif isinstance(part, tree.Test):
            made = self.node(_TEST, empty, self.tests.setdefault(part.table, len(self.tests)))
        elif isinstance(part, tree.Series):
            made = self.series(reversed(part.items), taken, empty)
        elif isinstance(part, tree.Repeat):
            made = self.repeat(part, taken, empty)
        elif isinstance(part, tree.Choice):
            made = self.entry(part.options[-1], taken, empty)
            for option in part.options[-2::-1]:
                made = self.node(_SPLIT, self.entry(option, taken, empty), made)
        elif part.number in self.slots:
            slot = 2 * self.slots[part.number]
            body = self.entry(part.body, self.node(_SAVE, taken, slot + 1), self.node(_SAVE, empty, slot + 1))
            made = self.node(_SAVE, body, slot)
        else:
            made = self.entry(part.body, taken, empty)
        self._entries[part, taken, empty] = made
        return made

    def series(self, last_first: Iterable[tree.Tree], taken: int, empty: int) -> int:
        for part in last_first:
            before = self.entry(part, taken, taken)
            taken, empty = before, before if empty == taken or not part.may_be_empty else self.entry(part, taken, empty)
        return empty

    def repeat(self, part: tree.Repeat, taken: int, empty: int) -> int:
        def turn(again: int, out: int) -> tuple[int, int, int]:
            body = self.entry(part.body, again, out)
            return (_SPLIT, out, body) if part.is_lazy else (_SPLIT, body, out)

        if part.most is None:
            again = self._loops.setdefault((part, taken), len(self.nodes))
            if again == len(self.nodes):
                self.nodes.append((_FAIL, 0, 0))
                self.nodes[again] = turn(again, taken)
                self._numbers[self.nodes[again]] = again
        else:
            again = taken
            for _ in range(part.most - part.least - 1):
                again = self.node(*turn(again, taken))
        if part.most != part.least:
            taken, empty = self.node(*turn(again, taken)), self.node(*turn(again, empty))
        return self.series(itertools.repeat(part.body, part.least), taken, empty)


def _numbered(values: Iterable[int]) -> dict[int, int]:
    return {value: at for at, value in enumerate(dict.fromkeys(values))}
