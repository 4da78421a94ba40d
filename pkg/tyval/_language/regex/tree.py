"""A parsed pattern. Its flags have gone into its sets and its tests."""

from __future__ import annotations

import itertools
import re
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from collections.abc import Callable

    from tyval._language.regex.characters import CharSet

# What can stand on one side of a place in the text.
SIDES = EDGE, FINAL_NEWLINE, NEWLINE, ASCII_WORD, WIDE_WORD, PLAIN = range(6)


def _table(holds: Callable[[int, int], bool]) -> int:
    """A bit for each pair of what is before a place and what is after it."""
    return sum(holds(*pair) << at for at, pair in enumerate(itertools.product(SIDES, SIDES)))


TEXT_START = _table(lambda before, _: before == EDGE)
TEXT_END = _table(lambda _, after: after == EDGE)
LAST_LINE_END = _table(lambda _, after: after <= FINAL_NEWLINE)
LINE_START = _table(lambda before, _: before <= NEWLINE)
LINE_END = _table(lambda _, after: after <= NEWLINE)
WORD_EDGE = _table(lambda before, after: (before in (ASCII_WORD, WIDE_WORD)) != (after in (ASCII_WORD, WIDE_WORD)))
ASCII_WORD_EDGE = _table(lambda before, after: (before == ASCII_WORD) != (after == ASCII_WORD))
# Before Python 3.14, `\B` does not hold in empty text.
ANY_PLACE = _table(lambda before, after: before != EDGE or after != EDGE or bool(re.match(r"\B", "")))


class Character:
    may_be_empty = False

    def __init__(self, among: CharSet) -> None:
        self.among = among


class Test:
    may_be_empty = True

    def __init__(self, table: int) -> None:
        self.table = table


class Group:
    def __init__(self, number: int, body: Tree) -> None:
        self.number, self.body = number, body
        self.may_be_empty: bool = body.may_be_empty


class Series:
    def __init__(self, items: list[Tree]) -> None:
        self.items = items
        self.may_be_empty: bool = all(item.may_be_empty for item in items)


class Choice:
    def __init__(self, options: list[Tree]) -> None:
        self.options = options
        self.may_be_empty: bool = any(option.may_be_empty for option in options)


class Repeat:
    def __init__(self, body: Tree, least: int, most: int | None, is_lazy: bool) -> None:
        self.body, self.least, self.most, self.is_lazy = body, least, most, is_lazy
        self.may_be_empty: bool = least == 0 or body.may_be_empty


Tree: TypeAlias = Character | Test | Group | Series | Choice | Repeat


def is_anchored(tree: Tree, at_end: bool) -> bool:
    """Whether every match is known to touch that end of the text, but for a final newline."""
    if isinstance(tree, Series):
        return bool(tree.items) and is_anchored(tree.items[-at_end], at_end)
    if isinstance(tree, Choice):
        return all(is_anchored(option, at_end) for option in tree.options)
    if isinstance(tree, Group):
        return is_anchored(tree.body, at_end)
    return isinstance(tree, Test) and tree.table in ((TEXT_END, LAST_LINE_END) if at_end else (TEXT_START,))
