"""Casting to narrow codes that share scales."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, overload

import numpy as np

from tyval._api.precision.casts import cast
from tyval._api.precision.formulas import bounds, compute, holding, program
from tyval._api.precision.operands import read_unmasked
from tyval._api.precision.scale_rules import RULES, Fit, Job, dividing, over_two_levels, range_type
from tyval._api.precision.scaled import Scaled, read_tensor_scale
from tyval._api.precision.schemes import Scheme, as_scheme
from tyval._base.errors import ConversionError, TypeMismatch
from tyval._base.public import public
from tyval._base.status import Status
from tyval._engine.ieee import in_ieee
from tyval._language.check.cast_options import cast_options
from tyval._language.types.base import Type
from tyval._language.types.scalars import F64

if TYPE_CHECKING:
    from tyval._api.precision.schemes import ScaleRule
    from tyval._interop.masks import Array
    from tyval._language.check.cast_options import Rounding


class _Options(TypedDict, total=False):
    axis: int | tuple[int, int] | None
    block: int | tuple[int, int] | None
    scale_type: object
    scale_rule: ScaleRule | None
    zero_point: bool | None
    scales: Any
    zero_points: Any
    tensor_scale: Any
    rounding: Rounding | None
    seed: int | None
    offset: int


@overload
def cast_scaled(
    x: object, to: object, /, *, return_status: Literal[False] = False, **options: Unpack[_Options]
) -> Scaled: ...
@overload
def cast_scaled(
    x: object, to: object, /, *, return_status: Literal[True], **options: Unpack[_Options]
) -> tuple[Scaled, Status]: ...
@overload
def cast_scaled(
    x: object, to: object, /, *, return_status: bool, **options: Unpack[_Options]
) -> Scaled | tuple[Scaled, Status]: ...
@public
@in_ieee
def cast_scaled(
    x: Any,
    to: object,
    /,
    *,
    axis: int | tuple[int, int] | None = None,
    block: int | tuple[int, int] | None = None,
    scale_type: object = None,
    scale_rule: ScaleRule | None = None,
    zero_point: bool | None = None,
    scales: Any = None,
    zero_points: Any = None,
    tensor_scale: Any = None,
    rounding: Rounding | None = None,
    seed: int | None = None,
    offset: int = 0,
    return_status: bool = False,
) -> Scaled | tuple[Scaled, Status]:
    """A `Scaled`: each element divided by its scale, and cast with saturation.

    `to` is a `Scheme`, the name of one, or the type of the codes. `block`, `scale_type`, `scale_rule`, `zero_point`,
    `rounding` and `seed` are as in `Scheme`. Blocks run along `axis`, the last by default. Without blocks, there is a
    scale for each index of `axis`, which is 0 by default for a scheme with scales by channel.

    `scales`, `zero_points` and `tensor_scale` are fitted to the values unless they are given, as from a calibration.
    `offset` and `return_status` are as in `cast`.

    >>> scaled = tv.cast_scaled(np.array([5.2, -8.0, 254.0], np.float32), "i8")
    >>> scaled.codes.tolist(), scaled.scales.item(), scaled.decode().tolist()
    ([3, -4, 127], 2.0, [6.0, -8.0, 254.0])
    """
    base = as_scheme(to)
    stated: dict[str, Any] = {
        "scale": "channel" if base is None and block is None and axis is not None else None,
        "block": block,
        "scale_type": scale_type if base or scales is None else None,
        "scale_rule": scale_rule,
        "two_level": tensor_scale is not None or None,
        "zero_point": zero_points is not None or zero_point,
        "rounding": rounding,
        "seed": seed,
    }
    scheme = base if base and all(value is None for value in stated.values()) else Scheme(base or to, **stated)
    if scheme.scale_type is None:
        raise TypeMismatch(f"this scheme has no scales; tyval.cast casts to {scheme.type} without them")
    data, _, source, _ = read_unmasked("cast_scaled", x)
    cast_options("cast_scaled", source, scheme.type, scheme.rounding, "saturate", scheme.seed)
    outer = None if tensor_scale is None else _positive(read_tensor_scale(tensor_scale))
    grouping, target = scheme._grouping(data.ndim, axis), scheme.type
    job = Job(
        data, source, grouping, target, scheme.scale_type, scheme.rounding, scheme.zero_point, scheme.two_level, outer
    )
    if scales is not None:
        fit = _given(job, scheme, _read_scales(scales, base.scale_type if base else scale_type), zero_points)
    elif zero_points is not None:
        raise TypeMismatch("given zero_points need their scales; zero_point=True fits both")
    elif bounds(target)[1] <= 0:
        raise TypeMismatch(f"{target} has no positive value to scale to", target=target)
    else:
        fit = RULES[str(scheme.scale_rule)].fit(job)
    scaled = Scaled(
        np.empty_like(data, target.dtype),
        fit.scales,
        axis=grouping.axis,
        block=grouping.block,
        zero_points=fit.zero_points,
        tensor_scale=fit.tensor_scale,
        source=target,
    )
    status = _encode(job, fit, scaled, scheme.seed, offset)
    return (scaled, status) if return_status else scaled


def _encode(job: Job, fit: Fit, scaled: Scaled, seed: int | None, offset: int) -> Status:
    """Fills in the codes."""
    work, target, rounding = Type(fit.factors.dtype), job.target, fit.rounding or job.rounding
    shared, results = {"factor": fit.factors}, scaled.codes
    text = f"cast({fit.quotient}, {target}, rounding='{rounding}', overflow='saturate')"
    if scaled.zero_points is not None:
        shared["zero"], text = _with_zero_points(fit.quotient, scaled.zero_points, work, rounding)
    elif rounding == "stochastic":
        text = fit.quotient
    if rounding == "stochastic":
        results = np.empty_like(job.data, work.dtype)
    types = {name: Type(array.dtype) for name, array in shared.items()}
    compiled, status = program(f"x := cast(value, {work}); {text}", **types, value=job.source), Status(0)
    for *operands, part in job.grouping.views([*shared.values()], [job.data, results]):
        status |= compiled.run(dict(zip([*shared, "value"], operands, strict=True)), out=part).status
    if rounding == "stochastic":
        chance: dict[str, Any] = {"rounding": rounding, "seed": seed, "offset": offset}
        status |= cast(results, target, overflow="saturate", out=scaled.codes, return_status=True, **chance)[1]
    return status


def _with_zero_points(quotient: str, points: Array, work: Type, rounding: str) -> tuple[Array, str]:
    """What stands for `zero`, and the formula of a code, or for stochastic rounding of what is to be rounded."""
    target, wide = Type(points.dtype), holding(work)
    zero = cast(points, wide)
    if rounding == "stochastic":
        return zero, f"{quotient} + zero"
    if rounding != "nearest_even":
        # A direction is that of the value, so the zero point comes after it.
        steps = f"cast({quotient}, i32, rounding='{rounding}', overflow='saturate')"
        return zero, f"cast(cast({steps}, {wide}) + zero, {target}, overflow='saturate')"
    # compressed-tensors rounds a sum with a signed zero point, which keeps other bits than an unsigned one would.
    half = 0 if target.signed else 2 ** (target.bits - 1)
    total = f"round(cast({quotient} + zero, {wide})) + {half}" if half else f"{quotient} + zero"
    signed = compute(f"cast(zero - {half}, {work})", zero=zero)
    return signed, f"cast({total}, {target}, rounding='nearest_even', overflow='saturate')"


def _given(job: Job, scheme: Scheme, scales: Array, zero_points: Any) -> Fit:
    if job.zero_point and zero_points is None:
        raise TypeMismatch("this scheme has zero points, so given scales need zero_points too")
    if job.two_level:
        if job.tensor_scale is None:
            raise TypeMismatch("this scheme has two levels, so given scales need a tensor_scale too")
        return over_two_levels(job, scales, job.tensor_scale)
    if scheme.scale_rule == "range":
        return Fit(scales, cast(scales, range_type(job, Type(scales.dtype))), zero_points=zero_points)
    return dividing(job, scales)


def _read_scales(given: Any, scale_type: object) -> Array:
    scales, _, type_, _ = read_unmasked("cast_scaled", given)
    if scale_type is not None or type_.kind != "float":
        scales = cast(scales, F64 if scale_type is None else scale_type, overflow="raise")
    return _positive(scales)


def _positive(scales: Array) -> Array:
    values = cast(scales, F64)
    if (unusable := (values <= 0) | np.isinf(values)).any():
        index = tuple(map(int, np.unravel_index(unusable.argmax(), values.shape)))
        raise ConversionError(f"a scale must be positive and finite, not {values[index]}", index=index or None)
    return scales
