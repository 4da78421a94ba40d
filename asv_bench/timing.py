"""Timing one case: the contenders' results are compared, and then they take turns."""

from __future__ import annotations

import math
import sys
import time
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

import tyval as tv

from .workloads.case import COPY, Case

if TYPE_CHECKING:
    from collections.abc import Callable

Times = dict[str, float]
"""Nanoseconds for an element or a call, by contender."""

ROUND_SECONDS = 0.01
_THREAD_SETTERS = {"numexpr": "set_num_threads", "blosc2": "set_nthreads", "torch": "set_num_threads"}


def use_threads(count: int) -> None:
    tv.set_num_threads(count)
    for name, setter in _THREAD_SETTERS.items():
        if name in sys.modules:
            getattr(sys.modules[name], setter)(count)


def as_array(result: Any) -> Any:
    if hasattr(result, "detach"):
        return result.double().numpy()
    return np.asarray(np.ma.filled(result, 0) if np.ma.isMaskedArray(result) else result).astype(np.complex128)


def agree(ours: Any, theirs: Any, absolute: float = 1e-6) -> bool:
    if isinstance(ours, dict):
        return all(agree(value, theirs[key], absolute) for key, value in ours.items())
    if isinstance(ours, tuple) and not isinstance(theirs, tuple):
        return agree(ours[0], theirs, absolute)
    if ours is None:
        return True
    if isinstance(ours, str) or (isinstance(ours, list) and isinstance(theirs, list)):
        return bool(ours == theirs)
    if isinstance(ours, Decimal):
        # The peers' means are floats.
        return ours == theirs if isinstance(theirs, Decimal) else math.isclose(ours, theirs, rel_tol=1e-12)
    if hasattr(ours, "eq_missing"):
        # A Polars column. Its floats get the tolerance below.
        if not ours.dtype.is_float():
            theirs = theirs.cast(ours.dtype) if ours.dtype.is_temporal() else theirs
            return bool(len(ours) == len(theirs) and ours.eq_missing(theirs).all())
        ours, theirs = ours.to_numpy(), theirs.to_numpy()
    if getattr(ours, "dtype", np.dtype(bool)).kind in "iu":
        return bool(np.all(ours == np.asarray(theirs)))
    # Peers sum in other orders and compute f32 in f64, which moves sums a little and flips a few comparisons.
    tolerance = 2e-2 if np.ndim(ours) == 0 else 1e-5
    return bool(np.isclose(as_array(ours), as_array(theirs), tolerance, absolute, equal_nan=True).mean() >= 0.99999)


def seconds_for(work: Callable[[], Any], repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    return (time.perf_counter() - start) / repeats


def measure(case: Case, rounds: int, threads: int, alone: bool = False) -> Times:
    """Each contender's best time. `threads` is for the cases that use more than one; `alone` drops the peers."""
    contenders = {"tyval": case.make()["tyval"]} if alone else case.make()
    use_threads(threads if case.all_threads else 1)
    ours = contenders["tyval"]()
    for name, work in contenders.items():
        if name not in ("tyval", COPY) and case.compares and not agree(ours, work(), case.tolerance):
            raise SystemExit(f"{case.group}: {case.name}: {name} and tyval disagree")
    del ours
    repeats = {name: max(1, int(ROUND_SECONDS / seconds_for(work, 1))) for name, work in contenders.items()}
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, work in contenders.items():
            best[name] = min(best[name], seconds_for(work, repeats[name]))
    return {name: seconds * 1e9 / case.size for name, seconds in best.items()}
