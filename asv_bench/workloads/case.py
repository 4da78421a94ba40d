"""What a workload is."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

Contenders = dict[str, Callable[[], Any]]
"""Functions that do the same work and return its result, by name. One is "tyval"."""


class Case(NamedTuple):
    group: str
    name: str
    size: int
    """How many elements or calls one run of a contender does."""
    make: Callable[[], Contenders]
    """Builds the inputs. It leaves out peers that are not installed."""
    all_threads: bool = False
    compares: bool = True
    """Whether the contenders' results should agree."""


def peer(module: str) -> Any:
    """The module, or None if it is not installed."""
    try:
        return importlib.import_module(module)
    except ImportError:
        return None
