"""Constant folding, by running one kernel in the scalar loop."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import Error
from tyval._base.limits import Limits
from tyval._core.loops.scalar import OPCODES, ScalarPlan
from tyval._core.runs.run import Run, Settings
from tyval._core.values.value import describe
from tyval._engine.lower.effort import STEPS_IN_UNIT
from tyval._language.types.scalars import is_heap

if TYPE_CHECKING:
    from tyval._core.kernels.dispatch import Routine
    from tyval._engine.lower.effort import Effort
    from tyval._language.types.base import Type

# Larger text is left for the run, which the caller's limits govern.
_BYTES = 2**17
_SETTINGS = Settings(Limits(steps=2**62, memory=_BYTES))
_BYTES_IN_UNIT = 256
_JSON_GROWTH = 64


class _Failed(Exception):
    pass


def fold(routine: Routine, types: tuple[Type, ...], result: Type, values: list[Any]) -> tuple[Any, int]:
    """The kernel's result and flags. The result is None if it fails or cannot stand as a constant."""
    return _fold(Run(_SETTINGS), routine, types, result, values)


def fold_within(
    effort: Effort, routine: Routine, types: tuple[Type, ...], result: Type, values: list[Any]
) -> tuple[Any, int]:
    """The same, where long values would cost too much unless there is effort to spare."""
    if not (is_heap(result) or any(map(is_heap, types))):
        return fold(routine, types, result, values)
    size = sum(map(_size, values, types))
    if not effort.can_spare(size // _BYTES_IN_UNIT):
        return None, 0
    is_parse = routine.name == "parse_json"
    run = Run(Settings(Limits(steps=2**62, memory=_BYTES + _JSON_GROWTH * size)) if is_parse else _SETTINGS)
    value, flags = _fold(run, routine, types, result, values)
    effort.left -= (size + _size(value, result)) // _BYTES_IN_UNIT + run.steps_taken // STEPS_IN_UNIT
    return value, flags


def _fold(run: Run, routine: Routine, types: tuple[Type, ...], result: Type, values: list[Any]) -> tuple[Any, int]:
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


def _size(value: Any, type_: Type) -> int:
    """Of text or a vec. Kernels only look into tensors, and count their own work on JSON."""
    if value is None or type_.kind not in ("str", "bytes", "vec", "items"):
        return 0
    return len(value) * (8 if type_.kind == "vec" else 16 if type_.kind == "items" else 1)


@functools.lru_cache(maxsize=256)
def _plan(routine: Routine, types: tuple[Type, ...], result: Type) -> ScalarPlan:
    target = len(types)
    code = [[OPCODES["kernel"], target, list(range(target)), describe(result), routine]]
    inputs: list[Any] = [(slot, None, describe(type_)) for slot, type_ in enumerate(types)]
    outputs: list[Any] = [(target, None, describe(result))]
    return ScalarPlan(code, [], inputs, outputs, target + 1, {0: (None, inputs, None)}, _explain)


def _explain(token: object, failure: str, detail: Any, *_: object) -> BaseException:
    """What a signal's handler raised is no failure of the kernel."""
    is_foreign = isinstance(detail, BaseException) and not isinstance(detail, Error | MemoryError | RecursionError)
    return detail if is_foreign else _Failed()
