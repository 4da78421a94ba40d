"""What a workload is."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

COPY = "copy"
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
    tolerance: float = 1e-6
    """By how much they may differ near zero."""
    has_mean: bool = True
    """Whether the group's cases are alike enough for a mean of their ratios to say something."""


class Unavailable(Exception):
    """A workload's data cannot be had, so it is skipped."""


def peer(module: str) -> Any:
    """The module, or None if it is not installed."""
    try:
        return importlib.import_module(module)
    except ImportError:
        return None


def with_copy(contenders: Contenders, *inputs: Any) -> Contenders:
    """Adds a plain copy that reads and writes, in all, as many bytes as these inputs and tyval's result hold."""
    result = contenders["tyval"]()
    arrays = [*inputs, *(result.values() if isinstance(result, dict) else [result])]
    return {**contenders, COPY: np.ones(sum(getattr(array, "nbytes", 0) for array in arrays) // 2, np.uint8).copy}
