"""Searches through many cells at once. Patterns are RE2's."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from tyval._core.columns.delimited import tally_plain


def matches(text: Any, pattern: str) -> Any:
    return pc.match_substring_regex(text, pattern)


def occurs(data: bytes, pattern: str) -> bool:
    return bool(matches(pa.scalar(data, pa.large_binary()), pattern).as_py())


def has(text: Any, *parts: str) -> bool:
    """A quick look at an array's bytes. These may include cells outside it, so only False is certain."""
    data = bytes(text.buffers()[2] or b"")
    is_ascii = data.isascii()
    return any(part.encode() in data for part in parts if part.isascii() or not is_ascii)


def tally(text: Any) -> tuple[int, int, int, bool] | None:
    """What `tally_plain` says of an array's bytes, with no regard for its nulls."""
    _, offsets, data = text.buffers()
    return tally_plain(
        np.frombuffer(offsets, np.int64, len(text) + 1, 8 * text.offset), np.frombuffer(data or b"", np.uint8)
    )
