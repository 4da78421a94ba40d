"""How a scale follows from the values that it covers.

A rule that bears a library's results repeats that library's arithmetic step by step, since a product with a
reciprocal, or a sum in another order, moves a value that lies near a tie to the other code.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tyval._api.precision.casts import cast
from tyval._api.precision.formulas import bounds, compute, holding, program
from tyval._base.status import Status
from tyval._language.types.base import Type
from tyval._language.types.scalars import F64, format_of

if TYPE_CHECKING:
    from collections.abc import Callable

    from tyval._api.precision.grouping import Grouping
    from tyval._interop.masks import Array


class Job(NamedTuple):
    """A tensor, and what a rule needs to know of its scheme."""

    data: Array
    source: Type
    grouping: Grouping
    target: Type
    scale_type: Type
    rounding: str
    zero_point: bool
    two_level: bool
    tensor_scale: Array | None
    """The second level, where it is given."""

    def reduce(self, reduction: str, of: str = "{}") -> Array:
        """One number for each scale, in `f32` or `f64`. `of` is a formula with a gap for the element."""
        wide = holding(self.source)
        found = np.zeros(self.grouping.scales_shape(self.data.shape), wide.dtype)
        for part, values in self.grouping.views([found], [self.data]) if self.data.size else ():
            axes = "".join(f"{at}," for at, length in enumerate(part.shape) if length == 1)
            text = of.format(f"cast(x, {wide})")
            text = f"{reduction}({text}, axis=({axes}), keepdims=True)" if axes else text
            part[...] = program(text, x=Type(f"{self.source}[{', '.join('?' * values.ndim)}]"))(values)
        return found

    def peaks(self) -> Array:
        return self.reduce("max", "abs({})")


class Fit(NamedTuple):
    """What is stored beside the codes, and how an element `x` becomes the number that is rounded to its code."""

    scales: Array
    factors: Array
    """One for each scale, in the type that `x` is brought to."""
    quotient: str = "x / factor"
    zero_points: Array | None = None
    tensor_scale: Array | None = None
    rounding: str | None = None
    """Where the quotient has done a part of the scheme's rounding, the part that is left."""


class Rule(NamedTuple):
    fit: Callable[[Job], Fit]
    gives_powers_of_two: bool = False
    fits_zero_points: bool = False
    has_two_levels: bool = False
    needs_sign: bool = False
    needs_integers: bool = False


def quotient_type(source: Type, scale_type: Type, rounding: str) -> Type:
    # A quotient that f32 flushes to zero would hide from a directed rounding.
    is_exact = format_of(scale_type).mantissa_bits == 0 and rounding in ("up", "down", "to_odd")
    return F64 if is_exact else holding(source, scale_type)


def dividing(job: Job, scales: Array) -> Fit:
    return Fit(scales, cast(scales, quotient_type(job.source, Type(scales.dtype), job.rounding)))


def _over(job: Job, peaks: Array, divisor: float, rounding: str) -> Array:
    text = f"cast(max(peak as f64 / divisor, least), {job.scale_type}, rounding='{rounding}', overflow='saturate')"
    return compute(text, peak=peaks, divisor=divisor, least=format_of(job.scale_type).smallest_normal)


def _peak(job: Job) -> Fit:
    if job.two_level:
        return _two_levels(job)
    return dividing(job, _over(job, job.peaks(), bounds(job.target)[1], "nearest_even"))


def _two_levels(job: Job) -> Fit:
    """torchao's NVFP4."""
    peaks, format_, largest = job.peaks(), format_of(job.scale_type), bounds(job.target)[1]
    if (outer := job.tensor_scale) is None:
        # Below this, the reciprocal of a block's whole scale could overflow.
        least = max(2.0**-127 / format_.smallest_normal, 2.0**-126)
        text = "cast(max(peak as f64 / span, least), f32, overflow='saturate')"
        outer = compute(text, peak=peaks.max(initial=0), span=largest * format_.max, least=least)
    number = peaks.dtype.type
    text = f"cast(max(peak / largest / outer, least), {job.scale_type}, overflow='saturate')"
    scales = compute(text, peak=peaks, largest=number(largest), outer=outer, least=number(format_.smallest_normal))
    return over_two_levels(job, scales, outer)


def over_two_levels(job: Job, scales: Array, outer: Array) -> Fit:
    wide = holding(job.source, Type(scales.dtype))
    factors = compute(f"1 / cast(outer, {wide}) / cast(scale, {wide})", scale=scales, outer=outer)
    return Fit(scales, factors, "x * factor", tensor_scale=outer)


def power_of_two_divisor(target: Type, is_even: bool = False) -> float:
    """A peak over this, rounded down to a power of two, is its scale under the rule "floor" or "even"."""
    top = 2.0 ** (math.frexp(bounds(target)[1])[1] - 1)
    digits = target.format.mantissa_bits if target.format else math.log2(top)
    return top * (1 - 2.0 ** -(digits + 2)) if is_even else top


def _floor(job: Job) -> Fit:
    """OCP's rule puts the peak in the codes' top binade, where it may exceed the largest value."""
    return dividing(job, _over(job, job.peaks(), power_of_two_divisor(job.target), "down"))


def _even(job: Job) -> Fit:
    """torchao's EVEN: the same, for the peak rounded to the precision of the codes."""
    scales = _over(job, job.peaks(), power_of_two_divisor(job.target, is_even=True), "down")
    return _with_least_divisor(job, scales, 2.0**-126)


def _ceil(job: Job) -> Fit:
    """torchao's RCEIL, whose logarithm in `f32` hides an excess of a few last bits over a power of two."""
    peaks = job.peaks()
    exponent = f"ceil(cast(log2((peak / largest) as f64), {Type(peaks.dtype)}))"
    text = f"cast(exp2(max({exponent}, -127) as f64), {job.scale_type}, overflow='saturate')"
    return _with_least_divisor(job, compute(text, peak=peaks, largest=peaks.dtype.type(bounds(job.target)[1])), 1.0)


def _with_least_divisor(job: Job, scales: Array, divisor: float) -> Fit:
    """torchao does not divide by the least scale, which is subnormal in `f32`."""
    fit = dividing(job, scales)
    fit.factors[fit.factors == 2.0**-127] = divisor
    return fit


def _range(job: Job) -> Fit:
    """compressed-tensors' rule spreads the values over every code, the most negative one too."""
    work, (least, largest) = range_type(job, job.scale_type), bounds(job.target)
    steps, zero_points = np.asarray(largest - least).astype(holding(work).dtype), None
    if job.zero_point:
        low, high = (compute(f"cast({end}(end, 0), {work})", end=job.reduce(end)) for end in ("min", "max"))
        text = f"n := cast(steps, {work}); high / n - low / n if isinf(high - low) else (high - low) / n"
        exact = compute(text, high=high, low=low, steps=steps)
        zero_points = _zero_points(job, low, exact)
    else:
        exact = compute(f"cast(peak, {work}) / cast(steps / 2, {work})", peak=job.peaks(), steps=steps)
    text = f"scale := cast(exact, {job.scale_type}, overflow='saturate'); epsilon if scale == 0 else scale"
    epsilon = np.asarray(2.0 ** -format_of(job.scale_type).mantissa_bits, job.scale_type.dtype)
    scales = compute(text, exact=exact, epsilon=epsilon)
    # It adds a zero point even to floats, which takes the sign from a zero.
    quotient = "x / factor + 0" if job.target.kind == "float" else "x / factor"
    return Fit(scales, cast(scales, work), quotient, zero_points)


def range_type(job: Job, scale_type: Type) -> Type:
    """PyTorch computes in 16 bits where the tensor and its scales both have them."""
    is_narrow = job.source is scale_type and scale_type.bits == 16 and job.target.bits <= 8
    return scale_type if is_narrow and job.rounding == "nearest_even" else holding(job.source, scale_type)


def _zero_points(job: Job, low: Array, scales: Array) -> Array:
    """They are rounded as signed integers, whatever the codes are. A block of zeros gets the middle code."""
    half = 2 ** (job.target.bits - 1)
    signed = f"cast(0 if isnan(point) else point, i{job.target.bits}, rounding='nearest_even', overflow='saturate')"
    text = f"point := -{half} - low / scale; cast({signed} as i32 + {0 if job.target.signed else half}, {job.target})"
    return compute(text, low=low, scale=scales)


def _gguf(job: Job) -> Fit:
    """gguf's Q8_0 multiplies by the reciprocal of the scale as it was before it was rounded."""
    scales, exact = _gguf_scales(job, job.peaks(), bounds(job.target)[1])
    return _multiplying(scales, exact)


def _multiplying(scales: Array, exact: Array) -> Fit:
    return Fit(scales, compute("0 if isinf(1 / exact) else 1 / exact", exact=exact), "x * factor")


def _gguf_signed(job: Job) -> Fit:
    """gguf's Q4_0 gives the peak the most negative code, so a scale may be negative."""
    least = int(bounds(job.target)[0])
    scales, exact = _gguf_scales(job, _signed_peaks(job), least)
    if job.rounding != "nearest_away":
        return _multiplying(scales, exact)
    # It rounds the unsigned code that it stores, and stores 0 where the reciprocal overflows.
    factors = compute("0 if exact == 0 else 1 / exact", exact=exact)
    quotient = f"floor(x * factor + {0.5 - least}) - {-least}"
    if np.isinf(factors).any():
        quotient = f"{least} if isinf(factor) else {quotient}"
    return Fit(scales, factors, quotient, rounding="nearest_even")


def _gguf_scales(job: Job, peaks: Array, code: float) -> tuple[Array, Array]:
    """The scales, and what they were before rounding, unless they saturated."""
    exact = compute("peak / code", peak=peaks, code=peaks.dtype.type(code))
    scales, status = cast(exact, job.scale_type, overflow="saturate", return_status=True)
    if Status.SATURATED in status:
        text = f"exact if isfinite(cast(exact, {job.scale_type})) else cast(scale, {Type(exact.dtype)})"
        exact = compute(text, exact=exact, scale=scales)
    return scales, exact


def _signed_peaks(job: Job) -> Array:
    """The first element of the largest magnitude under each scale."""
    low, high = job.reduce("min"), job.reduce("max")
    peaks = compute("low if -low > high else high", low=low, high=high)
    is_tied = compute("-low == high", low=low, high=high)
    for part, tied, values in job.grouping.views([peaks, is_tied], [job.data]) if job.data.size else ():
        if tied.any():
            within = [axis for axis, length in enumerate(part.shape) if length == 1]
            last = range(-len(within), 0)
            rows = np.moveaxis(values, within, last)[tied.squeeze(tuple(within))]
            rows = cast(rows.reshape(len(rows), -1), peaks.dtype)
            part[tied] = rows[np.arange(len(rows)), np.abs(rows).argmax(1)]
    return peaks


RULES = {
    "peak": Rule(_peak, has_two_levels=True),
    "range": Rule(_range, fits_zero_points=True, needs_sign=True),
    "floor": Rule(_floor, gives_powers_of_two=True),
    "ceil": Rule(_ceil, gives_powers_of_two=True),
    "even": Rule(_even, gives_powers_of_two=True),
    "gguf": Rule(_gguf, needs_sign=True, needs_integers=True),
    "gguf_signed": Rule(_gguf_signed, needs_sign=True, needs_integers=True),
}
