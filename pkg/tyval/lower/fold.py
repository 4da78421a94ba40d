"""Constant folding, by running one kernel in the scalar loop."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._core.run import Run, Settings
from tyval._core.scalar import OPCODES, ScalarPlan
from tyval._core.value import describe
from tyval.limits import Limits

if TYPE_CHECKING:
    from tyval._core.dispatch import Routine
    from tyval.types.base import Type

# Larger text is left for the run, which the caller's limits govern.
_SETTINGS = Settings(Limits(memory=2**16))


class _Failed(Exception):
    pass


def fold(routine: Routine, types: tuple[Type, ...], result: Type, values: list[Any]) -> tuple[Any, int]:
    """The kernel's result and flags. The result is None if it fails or cannot stand as a constant."""
    run = Run(_SETTINGS)
    try:
        (value,) = _plan(routine, types, result)(run, values)
    except _Failed:
        return None, 0
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    elif isinstance(value, float | complex) and value != value:
        # Passing through a Python float may change a NaN's bits, which `bitcast` could show.
        return None, 0
    return value, run.flags


@functools.lru_cache(maxsize=256)
def _plan(routine: Routine, types: tuple[Type, ...], result: Type) -> ScalarPlan:
    operands = [(slot, describe(type_)) for slot, type_ in enumerate(types)]
    target = len(types)
    code = [[OPCODES["kernel"], target, list(range(target)), describe(result), routine]]
    inputs: list[Any] = [(slot, None, descriptor) for slot, descriptor in operands]
    outputs: list[Any] = [(target, None, describe(result))]
    return ScalarPlan(code, [], inputs, outputs, target + 1, {0: (None, operands)}, lambda *_: _Failed())
