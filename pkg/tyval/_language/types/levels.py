"""The fixed set of texts that a type may be limited to. A value is held as its level's position, which is its code."""

from __future__ import annotations

import bisect
import functools
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Iterable

_COMPARED_LEVELS = 64
_COMPARED_LETTERS = 40


class _Codes(dict[str, int]):
    def __missing__(self, text: str) -> int:
        raise ValueError("it is not one of the levels")


class Levels:
    """All that is derived from the names is made when it is first needed, and lives as long as the type does."""

    def __init__(self, names: Iterable[str], is_ordered: bool) -> None:
        self.names, self.is_ordered = tuple(names), is_ordered
        self._hash = hash(self.names)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Levels) and (self.is_ordered, self.names) == (other.is_ordered, other.names)

    @functools.cached_property
    def codes(self) -> dict[str, int]:
        """Looking up any other text is a ValueError."""
        return _Codes(zip(self.names, range(len(self.names)), strict=True))

    @functools.cached_property
    def array(self) -> np.ndarray[Any, Any]:
        return np.array(self.names, "T")

    @functools.cached_property
    def _alphabetical(self) -> list[str]:
        return sorted(self.names)

    def nearest(self, text: str) -> str:
        """Among many levels, only those that are near in the alphabet are compared."""
        import difflib

        start = max(0, bisect.bisect(self._alphabetical, text) - _COMPARED_LEVELS // 2)
        near = (
            self.names if len(self.names) <= _COMPARED_LEVELS else self._alphabetical[start : start + _COMPARED_LEVELS]
        )
        by_letters = {name[:_COMPARED_LETTERS].lower(): name for name in near}
        return by_letters[difflib.get_close_matches(text[:_COMPARED_LETTERS].lower(), by_letters, 1, 0)[0]]
