"""Kernels by name, and casts by their types, each bound once."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Literal

from tyval._core.kernels import dispatch
from tyval._core.kernels.dispatch import Routine
from tyval._language.ops import OPS

if TYPE_CHECKING:
    from tyval._language.types.base import Type

# As in kernels/abi.h.
INEXACT, OVERFLOW, UNDERFLOW, INVALID, SATURATED, WRAPPED, FLUSHED = (1 << bit for bit in range(7))
ALL_FLAGS = FLUSHED - 1

COSTLY_OPERATIONS = frozenset(
    name for name, op in OPS.items() if any(s.home == "c" and "float" in s.over for s in op.signatures)
)
"""The maths functions, each of which takes about as long as ten additions."""


@functools.cache
def kernel(name: str) -> Routine:
    return Routine(name, dispatch.kernel_address(name))


@functools.lru_cache(maxsize=1024)
def cast(
    source: Type,
    target: Type,
    rounding: str,
    policy: str,
    report: int = 0,
    forbid: int = 0,
    seed: int = 0,
    write: Literal["target", "source", "flags"] = "target",
) -> Routine:
    return dispatch.bind_cast(source, target, rounding, policy, report=report, forbid=forbid, seed=seed, write=write)


def exact_cast(source: Type, target: Type) -> Routine:
    """For values that the target is known to have."""
    return cast(source, target, "nearest_even", "wrap" if target.kind == "integer" else "ieee")


@functools.lru_cache(maxsize=256)
def access(name: str, params: object = None) -> Routine:
    """A kernel that reaches into a tensor."""
    from tyval._core.kernels.sequences.access import KERNELS

    return Routine(name, KERNELS[name], params, needs_gil=name in ("heap_element", "element_present"))
