"""Choosing three bytes that every match has, by which most texts can be ruled out unread."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

from tyval._language.regex import tree

if TYPE_CHECKING:
    from collections.abc import Iterator

_PROBES, _REACH = 3, 16
_MOST_BYTES = 64
_CASE_BIT = 0x20
# Roughly from the commonest in prose. Any other byte is taken to be rarer still.
_COMMON = b" etaoinsrhldcumfpgwyb,.01v2k-3456789xjqz"

Probe = tuple[int, int]
"""A byte, and the bits of it that do not matter."""


def clue_of(pattern: tree.Tree) -> bytes:
    """A `tv_clue` of `_core/kernels/regex/clue.h`, or nothing."""
    known = list(itertools.islice(_bytes_of(pattern), _MOST_BYTES))
    best: list[tuple[int, int, int, int]] = []
    for start, probe in enumerate(known):
        if probe is not None:
            run = itertools.takewhile(bool, known[start : start + _REACH + 1])
            first, *others = [(_rarity(each[0]), offset, *each) for offset, each in enumerate(run) if each]
            chosen = [first, *sorted(others)[1 - _PROBES :]]
            best = max(best, chosen, key=lambda probes: sum(each[0] for each in probes))
    if not best:
        return b""
    probes = sorted(each[1:] for each in (best * _PROBES)[:_PROBES])
    return bytes(itertools.chain(*zip(*probes, strict=True)))


def _rarity(byte: int) -> int:
    """Any two bytes say more than one."""
    return len(_COMMON) + (_COMMON.index(byte) if byte in _COMMON else len(_COMMON))


def _bytes_of(part: tree.Tree) -> Iterator[Probe | None]:
    """What every match has, in order. None stands for anything else, of any length."""
    if isinstance(part, tree.Series):
        for item in part.items:
            yield from _bytes_of(item)
    elif isinstance(part, tree.Group):
        yield from _bytes_of(part.body)
    elif isinstance(part, tree.Repeat) and part.least:
        yield from _bytes_of(part.body)
        yield None
    elif isinstance(part, tree.Character) and not (part.among.is_negated or part.among.categories):
        codes = [code for start, stop in part.among.ranges[:3] for code in range(start, stop)[:3]]
        if len(codes) == 1:
            yield from ((byte, 0) for byte in chr(codes[0]).encode("utf-8", "surrogatepass"))
        else:
            is_letter = len(codes) == 2 and codes[0] ^ codes[1] == _CASE_BIT and codes[1] < 128
            yield (codes[1], _CASE_BIT) if is_letter else None
    elif not isinstance(part, tree.Test):
        yield None
