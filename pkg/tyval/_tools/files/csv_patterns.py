"""Searches through many cells at once. Patterns are RE2's."""

from __future__ import annotations

from typing import Any

import pyarrow as pa
from pyarrow import compute as pc


def matches(text: Any, pattern: str) -> Any:
    return pc.match_substring_regex(text, pattern)


def occurs(data: bytes, pattern: str) -> bool:
    return bool(matches(pa.scalar(data, pa.large_binary()), pattern).as_py())


def has(text: Any, *parts: str) -> bool:
    """A quick look at an array's bytes. These may include cells outside it, so only False is certain."""
    data = bytes(text.buffers()[2] or b"")
    return any(part.encode() in data for part in parts)
