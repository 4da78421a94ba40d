"""Sorting all characters into the few *classes* that a pattern can tell apart."""

from __future__ import annotations

import itertools
from array import array
from typing import TYPE_CHECKING, NamedTuple

from tyval._language.regex import tree
from tyval._language.regex.characters import CATEGORIES, CharSet, category_of, named_class, only

if TYPE_CHECKING:
    from collections.abc import Callable, Collection

_ASCII_CATEGORIES = [category_of(chr(code)) for code in range(128)]
_NEWLINE = 10
_SIDE_SETS = {
    tree.NEWLINE: only(_NEWLINE),
    tree.ASCII_WORD: named_class("w", is_ascii=True),
    tree.WIDE_WORD: named_class("w", is_ascii=False),
}
_OWN_CLASSES = 3
"""For a byte beyond ASCII, an edge of the text, and a final newline."""
_BITS_IN_UNIT = 512


class Alphabet(NamedTuple):
    """`_core/kernels/regex/program.pxd` says what each table holds."""

    byte_classes: bytes
    wide_starts: array[int]
    wide_classes: array[int]
    members: bytes
    sides: bytes


def alphabet_of(sets: Collection[CharSet], tests: Collection[int], grow: Callable[[int], None]) -> Alphabet:
    stand_ins = _stand_ins(tests)
    side_sets = {side: among for side, among in _SIDE_SETS.items() if stand_ins[side] != tree.PLAIN}
    every_set = [*sets, *side_sets.values()]
    ends = {end for among in every_set for pair in among.ranges for end in pair}
    grow(len(ends) * (1 + len(every_set) // _BITS_IN_UNIT))

    # A character's signature has a bit for each set that it is in.
    changes, by_category, negated = dict.fromkeys(sorted(ends | {0, 128}), 0), [0] * len(CATEGORIES), 0
    for at, among in enumerate(every_set):
        negated |= among.is_negated << at
        for end in itertools.chain(*among.ranges):
            changes[end] ^= 1 << at
        for category in CATEGORIES if among.categories else ():
            by_category[category] |= (among.categories >> category & 1) << at
    narrow: list[int] = []
    wide: list[int] = []
    inside = 0
    for start, stop in itertools.pairwise([*changes, 0]):
        inside ^= changes[start]
        signatures = [(inside | bits) ^ negated for bits in by_category]
        if start < 128:
            narrow += [signatures[category] for category in _ASCII_CATEGORIES[start:stop]]
        else:
            wide += signatures
    classes = {signature: at for at, signature in enumerate(dict.fromkeys(narrow + wide), _OWN_CLASSES)}

    def side_of(signature: int) -> int:
        return next((side for at, side in enumerate(side_sets, len(sets)) if signature >> at & 1), tree.PLAIN)

    width = len(every_set) // 8 + 1
    return Alphabet(
        bytes(map(classes.__getitem__, narrow)) + bytes(128),
        array("I", [start for start in changes if start >= 128]),
        array("I", map(classes.__getitem__, wide)),
        b"".join(signature.to_bytes(width, "little") for signature in (0, 0, narrow[_NEWLINE], *classes)),
        bytes(stand_ins[side] for side in (tree.PLAIN, tree.EDGE, tree.FINAL_NEWLINE, *map(side_of, classes))),
    )


def _stand_ins(tests: Collection[int]) -> list[int]:
    """For each side, the last that no test tells from it. Fewer sides make fewer states."""
    count = len(tree.SIDES)
    row, column = 2**count - 1, sum(1 << count * side for side in tree.SIDES)
    effects = [[(test >> count * side & row, test >> side & column) for test in tests] for side in tree.SIDES]
    return [count - 1 - effects[::-1].index(effect) for effect in effects]
