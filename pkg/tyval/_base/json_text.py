"""What JSON data in Python says beyond its text."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Iterator


def lost_in_text(data: Any) -> Iterator[tuple[int, tuple[Any, ...]]]:
    """The fields of each named tuple, and the keys of each dict that has others than text, with a number for the place.

    The data must hold no cycle.
    """
    pending, places = [data], itertools.count()
    while pending:
        item, place = pending.pop(), next(places)
        if isinstance(item, dict):
            if not all(isinstance(key, str) for key in item):
                yield place, tuple(item)
            pending += item.values()
        elif isinstance(item, list | tuple):
            if fields := getattr(type(item), "_fields", ()):
                yield place, fields
            pending += item
