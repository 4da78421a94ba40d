"""Keeping dicts that serve as caches bounded."""

from __future__ import annotations

import contextlib
from typing import TypeVar

_K = TypeVar("_K")
_V = TypeVar("_V")


def remember(cache: dict[_K, _V], key: _K, value: _V, most: int) -> _V:
    """Store and return `value`, forgetting the oldest entry if the cache is full. Threads need no lock."""
    if len(cache) >= most and key not in cache:
        with contextlib.suppress(KeyError, RuntimeError, StopIteration):
            del cache[next(iter(cache))]
    cache[key] = value
    return value
