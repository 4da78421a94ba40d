"""The figures of a row, gathered a slab at a time."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._api.precision.casts import cast, count_flags
from tyval._api.precision.pieces import slabs
from tyval._api.program import Program, compile
from tyval._language.types.base import Type
from tyval._language.types.scalars import F64
from tyval._tools.auditing.rows import AuditRow, decibels
from tyval._tools.auditing.scheme import SLAB

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from tyval._interop.masks import Array
    from tyval._tools.auditing.scheme import Rounded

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
# A quotient may vanish before it is rounded.
_LOST = """
input x: f64[N]
input quotient: f64[N]
input y: f64[N]
output vanished := sum(quotient == 0 and x != 0)
output flushed := sum(y == 0 and x != 0)
"""
# An attention mask is one huge negative number in some places. Its square would swamp what the others lose.
_IS_MASKED = """
input x: f64[N]
input least: f64
all(x < 0.95 * least or abs(x) < -least / 16 or not isfinite(x))
"""
_PRODUCTS = """
input x: f64[N]
input y: f64[N]
output both := sum(x * y if isfinite(x) else 0.0)
output first := sum(x * x if isfinite(x) else 0.0)
output second := sum(y * y if isfinite(x) else 0.0)
"""
_DIVERGENCE = """
input x: f64[N, C]
input y: f64[N, C]
a := x - max(x, axis=1, keepdims=True)
b := y - max(y, axis=1, keepdims=True)
p := a - log(sum(exp(a), axis=1, keepdims=True))
q := b - log(sum(exp(b), axis=1, keepdims=True))
sum(0.0 if exp(p) == 0 else exp(p) * (p - q))
"""
_LEAST_MASK = 2.0**13
_BIN_COUNT, _BIN_OF_ONE = 2048 + 64, 1023 + 64


@functools.cache
def _program(text: str) -> Program:
    # Native code would gain little here, and loading it takes more memory than most tensors.
    return compile(text, engine="interpreter")


class _Differences:
    """The range of some values, and how far others are from them. Signal and noise are RMS over all that came."""

    def __init__(self, *, sees_masks: bool) -> None:
        self._sees_masks, self._size, self._finite = sees_masks, 0, 0
        self._least, self._greatest, self._worst = math.inf, -math.inf, 0.0
        self._signal = self._noise = self._unmasked_signal = self._unmasked_noise = 0.0

    def add(self, x: Array, y: Array) -> None:
        least, greatest, finite, worst = _program(_EXTREMES)(x, y).values()
        before, self._size = self._size, self._size + x.size
        self._finite += finite
        self._least, self._greatest = min(self._least, least), max(self._greatest, greatest)
        self._worst = max(self._worst, worst)
        whole = unmasked = self._roots(x, y, max(-least, greatest, 0), worst)
        if self._sees_masks and least <= -_LEAST_MASK and _program(_IS_MASKED)(x, least):
            x, y = x[kept := x > least / 2], y[kept]
            least, greatest, _, worst = _program(_EXTREMES)(x, y).values() if x.size else (0, 0, 0, 0)
            unmasked = self._roots(x, y, max(-least, greatest, 0), worst)
        so_far = self._signal, self._noise, self._unmasked_signal, self._unmasked_noise
        self._signal, self._noise, self._unmasked_signal, self._unmasked_noise = (
            math.hypot(old * math.sqrt(before / self._size), new)
            for old, new in zip(so_far, (*whole, *unmasked), strict=True)
        )

    def _roots(self, x: Array, y: Array, peak: float, worst: float) -> tuple[float, float]:
        signal, noise = _program(_SQUARES)(x, y, peak or 1.0, worst or 1.0).values()
        return peak * math.sqrt(signal / self._size), worst * math.sqrt(
            noise / self._size
        ) if worst < math.inf else worst

    def range(self) -> dict[str, Any]:
        extremes = {"min": self._least, "max": self._greatest} if self._finite else {}
        return {"not_finite": self._size - self._finite, "rms": self._per_finite(self._signal), **extremes}

    def errors(self) -> dict[str, Any]:
        snr = decibels(self._signal, self._noise)
        if self._unmasked_signal:
            snr = min(snr, decibels(self._unmasked_signal, self._unmasked_noise))
        return {"max_error": self._worst, "rms_error": self._per_finite(self._noise), "snr_db": snr}

    def _per_finite(self, root: float) -> float:
        return root * math.sqrt(self._size / self._finite) if self._finite else 0.0


def blank_row(name: str, batches: Sequence[Array]) -> AuditRow:
    """Batches count as one tensor: end to end on their first axis if their shapes allow, or else flat."""
    first = batches[0]
    if len(batches) == 1:
        shape = first.shape
    elif all(batch.ndim and batch.shape[1:] == first.shape[1:] for batch in batches):
        shape = (sum(map(len, batches)), *first.shape[1:])
    else:
        shape = (sum(batch.size for batch in batches),)
    return AuditRow(name=name, type=str(Type(first.dtype)), shape=shape)


def measure(name: str, batches: Sequence[Rounded], *, sees_masks: bool = False) -> AuditRow:
    """What a tensor loses by its own rounding."""
    differences, bins = _Differences(sees_masks=sees_masks), np.zeros(_BIN_COUNT, np.int64)
    counts: Counter[str] = Counter()
    for batch in batches:
        for values, quotients, rounded, results, modes in batch.slabs():
            differences.add(values, results)
            flags = count_flags(rounded, batch.scheme.type, **modes)
            if batch.scaled:
                vanished, flags["FLUSHED"] = _program(_LOST)(values, quotients, results).values()
                flags["UNDERFLOW"] += vanished
            counts.update(flags)
            bins += np.bincount(_program(_BINS)(quotients), minlength=_BIN_COUNT)
    return dataclasses.replace(
        blank_row(name, [batch.tensor for batch in batches]),
        **{flag: counts[flag.upper()] for flag in ("overflow", "underflow", "invalid", "flushed")},  # type: ignore[arg-type]
        **differences.range(),
        **(errors := differences.errors()),
        own_snr_db=errors["snr_db"],
        exponents={int(bin_) - _BIN_OF_ONE: int(bins[bin_]) for bin_ in np.flatnonzero(bins[1:-1]) + 1},
    )


def compare(exact: Sequence[Array], other: Sequence[Array | None]) -> dict[str, Any]:
    """The fields of a row for the range of the exact batches and the errors of the others, which may be missing."""
    differences = _Differences(sees_masks=True)
    for x, y in _pairs(exact, other, SLAB):
        differences.add(x.reshape(-1), y.reshape(-1))
    return differences.range() | differences.errors()


def likeness(exact: Sequence[Array], other: Sequence[Array | None], *, is_logits: bool) -> dict[str, float | None]:
    """The cosine over all values; and for logits, the mean KL divergence in nats along the last axis."""
    products, divergence, rows = np.zeros(3), 0.0, 0
    most = max([SLAB, *(batch.shape[-1] for batch in exact if batch.ndim and is_logits)])
    for x, y in _pairs(exact, other, most):
        products += tuple(_program(_PRODUCTS)(x.reshape(-1), y.reshape(-1)).values())
        if is_logits:
            divergence += _program(_DIVERGENCE)(_by_class(x), _by_class(y))
            rows += x.size // x.shape[-1]
    both, first, second = map(float, products)
    lengths = math.sqrt(first) * math.sqrt(second)
    cosine = max(-1.0, min(both / lengths, 1.0)) if 0 < lengths < math.inf else float(first == second == 0)
    mean = math.inf if math.isnan(divergence) else max(divergence / (rows or 1), 0.0)
    return {"cosine": cosine, "kl_divergence": mean if is_logits else None}


def _by_class(logits: Array) -> Array:
    """A softmax of one logit is always 1. That logit is the odds of a class against another, as in a sigmoid."""
    rows = logits.reshape(-1, logits.shape[-1])
    return np.pad(rows, ((0, 0), (0, 1))) if rows.shape[1] == 1 else rows


def _pairs(exact: Sequence[Array], other: Sequence[Array | None], most: int) -> Iterator[tuple[Array, Array]]:
    for whole, given in zip(exact, other, strict=True):
        is_there = given is not None and given.shape == whole.shape
        x, y = np.atleast_1d(whole, given if is_there else np.broadcast_to(math.nan, whole.shape))  # type: ignore[arg-type]
        for index in slabs(x.shape, most) if x.size else ():
            yield cast(x[index], F64), cast(y[index], F64)
