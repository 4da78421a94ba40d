"""The figures of a row, gathered a slab at a time."""

from __future__ import annotations

import functools
import math
from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._api.precision.casts import cast, count_flags
from tyval._api.precision.pieces import slabs
from tyval._api.program import Program, compile
from tyval._base.errors import EvalError, shorten
from tyval._language.types.base import Type
from tyval._language.types.scalars import F64
from tyval._tools.auditing.rows import AuditRow, decibels
from tyval._tools.auditing.scheme import SLAB

if TYPE_CHECKING:
    from tyval._interop.masks import Array
    from tyval._tools.auditing.scheme import Scheme

_EXTREMES = """
input x: f64[N]
input y: f64[N]
output least := min(x if isfinite(x) else inf)
output greatest := max(x if isfinite(x) else -inf)
output finite := sum(isfinite(x))
output worst := max((abs(y - x) if isfinite(y) else inf) if isfinite(x) else 0.0)
"""
# Squares of f64 values may overflow or vanish, unless they are first brought near 1.
_SQUARES = """
input x: f64[N]
input y: f64[N]
input peak: f64
input worst: f64
output signal := sum((x / peak) ** 2 if isfinite(x) else 0.0)
output noise := sum(((y - x) / worst) ** 2 if isfinite(x) else 0.0)
"""
# Zero goes in the first bin, and what is not finite in the last. The product makes a subnormal normal.
_BINS = """
input x: f64
is_tiny := abs(x) < 1e-300
field := bitcast(x * 2.0 ** 64 if is_tiny else x, i64) >> 52 & 2047
field if is_tiny else field + 64
"""
_BIN_COUNT, _BIN_OF_ONE = 2048 + 64, 1023 + 64


@functools.cache
def _program(text: str) -> Program:
    # Native code would gain little here, and loading it takes more memory than most tensors.
    return compile(text, engine="interpreter")


class _Differences:
    """The range of some values, and how far others are from them."""

    def __init__(self, size: int) -> None:
        self._size, self._finite = size, 0
        self._least, self._greatest = math.inf, -math.inf
        self._worst = self._signal = self._noise = 0.0

    def add(self, x: Array, y: Array) -> None:
        least, greatest, finite, worst = _program(_EXTREMES)(x, y).values()
        if not finite:
            return
        self._finite += finite
        self._least, self._greatest = min(self._least, least), max(self._greatest, greatest)
        self._worst, peak = max(self._worst, worst), max(-least, greatest)
        signal, noise = _program(_SQUARES)(x, y, peak or 1.0, worst or 1.0).values()
        self._signal = math.hypot(self._signal, peak * math.sqrt(signal / self._size))
        self._noise = math.hypot(self._noise, worst * math.sqrt(noise / self._size) if worst < math.inf else worst)

    def range(self) -> dict[str, Any]:
        extremes = {"min": self._least, "max": self._greatest} if self._finite else {}
        return {"not_finite": self._size - self._finite, "rms": self._per_finite(self._signal), **extremes}

    def errors(self) -> dict[str, Any]:
        snr = decibels(self._signal, self._noise)
        return {"max_error": self._worst, "rms_error": self._per_finite(self._noise), "snr_db": snr}

    def _per_finite(self, root: float) -> float:
        return root * math.sqrt(self._size / self._finite) if self._finite else 0.0


def measure(name: str, tensor: Array, scheme: Scheme, offset: int = 0) -> AuditRow:
    differences, bins = _Differences(tensor.size), np.zeros(_BIN_COUNT, np.int64)
    places = np.empty(min(tensor.size, SLAB), np.int64)
    counts: Counter[str] = Counter()
    try:
        for start, values, scaled, results in scheme.slabs(tensor, offset):
            differences.add(values, results)
            counts.update(count_flags(scaled, scheme.format, **scheme.modes(offset + start)))
            _program(_BINS).run({"x": scaled}, out=places[: scaled.size])
            bins += np.bincount(places[: scaled.size], minlength=_BIN_COUNT)
            if scheme.scale:
                # A quotient may vanish before it is rounded.
                counts.update(dict.fromkeys(("FLUSHED", "UNDERFLOW"), _vanished(values, scaled)))
    except EvalError as error:
        raise error._about(f"tensor {shorten(name)}") from None
    return AuditRow(
        name=name,
        type=str(Type(tensor.dtype)),
        shape=tensor.shape,
        **{flag: counts[flag.upper()] for flag in ("overflow", "underflow", "invalid", "flushed")},  # type: ignore[arg-type]
        **differences.range(),
        **(errors := differences.errors()),
        own_snr_db=errors["snr_db"],
        exponents={int(bin_) - _BIN_OF_ONE: int(bins[bin_]) for bin_ in np.flatnonzero(bins[1:-1]) + 1},
    )


def _vanished(values: Array, scaled: Array) -> int:
    count: int = _program("input x: f64[N]; input q: f64[N]; sum(q == 0 and x != 0)")(values, scaled)
    return count


def compare(exact: Array, other: Array | None) -> dict[str, Any]:
    """The fields of a row for the range of `exact` and the errors of `other`, which may be missing."""
    if other is None or other.shape != exact.shape:
        other = np.broadcast_to(math.nan, exact.shape)
    exact, other = np.atleast_1d(exact), np.atleast_1d(other)
    differences = _Differences(exact.size)
    for index in slabs(exact.shape, SLAB) if exact.size else ():
        differences.add(cast(exact[index], F64).reshape(-1), cast(other[index], F64).reshape(-1))
    return differences.range() | differences.errors()
