"""Threads, and the calls for Intel's VML, which act as they do in a numexpr that was built without it.

There is one pool of threads, so these settings are also those of `tyval.set_num_threads`.
"""

from __future__ import annotations

import os

from tyval._core.runs import pool

use_vml = False
"""Always False: tyval has its own maths functions."""
_MOST_THREADS_UNASKED = 16


def _count_from(*variables: str) -> int | None:
    """The number in the first of these environment variables that is set."""
    for variable in variables:
        # OpenMP allows a list, with a number for each level of nesting.
        if text := os.environ.get(variable, "").partition(",")[0].strip():
            if not (text.isascii() and text.isdigit() and int(text)):
                raise ValueError(f"{variable} must be a positive integer, not {text!r}")
            return int(text)
    return None


MAX_THREADS = _count_from("NUMEXPR_MAX_THREADS") or 64
"""The most that `set_num_threads` takes: `NUMEXPR_MAX_THREADS`, or 64."""


def detect_number_of_cores() -> int:
    """How many cores this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _requested_threads() -> int | None:
    return _count_from("TYVAL_NUM_THREADS", "NUMEXPR_NUM_THREADS", "OMP_NUM_THREADS", "NUMEXPR_MAX_THREADS")


def detect_number_of_threads() -> int:
    """How many threads the environment asks for, or else the number of cores, up to 16."""
    return min(_requested_threads() or min(detect_number_of_cores(), _MOST_THREADS_UNASKED), MAX_THREADS)


def _init_num_threads() -> int:
    set_num_threads(detect_number_of_threads())
    return get_num_threads()


def set_num_threads(nthreads: int) -> int:
    """Set how many threads one call may use, up to `MAX_THREADS`, and return the number before."""
    before = pool.set_num_threads(nthreads)
    pool.set_num_threads(min(nthreads, MAX_THREADS))
    return before


def get_num_threads() -> int:
    """How many threads one call may use. It is the setting of `tyval.get_num_threads`."""
    return pool.get_num_threads()


def get_vml_version() -> None:
    """None: there is no VML."""


def get_vml_num_threads() -> None:
    """None: there is no VML."""


def set_vml_num_threads(nthreads: int) -> None:
    """No effect: there is no VML."""


def set_vml_accuracy_mode(mode: str | None) -> None:
    """No effect: the maths functions have one accuracy."""
