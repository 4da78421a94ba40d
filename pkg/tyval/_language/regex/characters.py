"""Sets of characters, and what ignoring case adds to them."""

from __future__ import annotations

import bisect
import functools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Iterable

END = 0x110000
Ranges = tuple[tuple[int, int], ...]
"""Each has its first code point and the one after its last. They are in order, and do not touch."""

# Every character is in one category. The kernels ask Python's tables which, so no set has to list Unicode's letters.
CATEGORIES = OTHER, SPACE, DIGIT, LETTER = range(4)

_UNICODE_CLASSES = {"d": 1 << DIGIT, "s": 1 << SPACE, "w": 1 << DIGIT | 1 << LETTER}
_ASCII_CLASSES = {"d": ((48, 58),), "s": ((9, 14), (32, 33)), "w": ((48, 58), (65, 91), (95, 96), (97, 123))}
_CASED_PLANES = 2
_PAGE = 128


class CharSet(NamedTuple):
    ranges: Ranges = ()
    categories: int = 0
    """A bit for each category whose characters are in the set too."""
    is_negated: bool = False


def category_of(character: str) -> int:
    is_letter = character.isalnum() or character == "_"
    return DIGIT if character.isdecimal() else LETTER if is_letter else SPACE if character.isspace() else OTHER


def only(code: int) -> CharSet:
    return CharSet(((code, code + 1),))


def merged(ranges: Iterable[tuple[int, int]]) -> Ranges:
    made: list[tuple[int, int]] = []
    for start, stop in sorted(ranges):
        if made and start <= made[-1][1]:
            made[-1] = made[-1][0], max(stop, made[-1][1])
        else:
            made.append((start, stop))
    return tuple(made)


def complement(ranges: Ranges) -> Ranges:
    ends = [0, *(end for pair in ranges for end in pair), END]
    return tuple((start, stop) for start, stop in zip(ends[::2], ends[1::2], strict=True) if start < stop)


def named_class(letter: str, is_ascii: bool) -> CharSet:
    r"""That of `\d`, `\S` and their kin. It is never negated, so that it can join others between brackets."""
    if not is_ascii:
        categories = _UNICODE_CLASSES[letter.lower()]
        return CharSet((), categories if letter.islower() else categories ^ (2 ** len(CATEGORIES) - 1))
    ranges = _ASCII_CLASSES[letter.lower()]
    return CharSet(ranges if letter.islower() else complement(ranges))


def other_cases(ranges: Ranges, is_ascii: bool) -> list[tuple[int, int]]:
    """A range for each case of each character in these that has several."""
    codes, cases = _case_table(is_ascii)
    found = (codes[bisect.bisect_left(codes, start) : bisect.bisect_left(codes, stop)] for start, stop in ranges)
    return [(case, case + 1) for some in found for code in some for case in cases[code]]


@functools.cache
def _case_table(is_ascii: bool) -> tuple[list[int], dict[int, list[int]]]:
    """As for `re`, characters are alike if their lower cases have the same upper case."""
    count = _PAGE if is_ascii else _CASED_PLANES << 16
    everything = np.arange(count, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    alike: dict[str, list[int]] = {}
    for start in range(0, count, _PAGE):
        page = everything[start : start + _PAGE]
        if page.lower() != page or page.upper() != page:
            for character in page:
                alike.setdefault(character.lower()[0].upper(), []).append(ord(character))
    cases = {code: codes for codes in alike.values() if len(codes) > 1 for code in codes}
    return sorted(cases), cases
