"""A target format with its rounding and its scaling, and what that does to a tensor."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tyval._api.evaluation import evaluate
from tyval._api.precision.casts import cast
from tyval._api.precision.operands import whole_number
from tyval._api.precision.pieces import slabs
from tyval._api.precision.scale_rules import quotient_type
from tyval._api.precision.scaling import cast_scaled, fit_scales, without_mx
from tyval._base.errors import EvalError, TypeMismatch, shorten
from tyval._language.check.cast_options import cast_options
from tyval._language.types.base import Type
from tyval._language.types.scalars import F32, F64, integer_range

if TYPE_CHECKING:
    from collections.abc import Iterator

    from tyval._interop.masks import Array

SLAB = 2**17
SCALES = ("tensor", "channel", "block")


class Slab(NamedTuple):
    """Some consecutive elements of a tensor, flat, as `f64`. The next slab overwrites them."""

    start: int
    values: Array
    scaled: Array
    """What was rounded: the values over their scales."""
    results: Array


@dataclasses.dataclass(frozen=True)
class Scheme:
    format: Type
    rounding: str
    overflow: str
    seed: int | None
    scale: str | None
    axis: int | None
    block: int | None
    scale_type: Type | None

    @property
    def limits(self) -> tuple[float, float, float]:
        """The least positive value, the least normal one and the largest."""
        if (format_ := self.format.format) is None:
            return 1.0, 1.0, float(max(1, integer_range(self.format)[1]))
        return format_.smallest_subnormal, format_.smallest_normal, format_.max

    def modes(self, offset: int) -> dict[str, Any]:
        return {"rounding": self.rounding, "overflow": self.overflow, "seed": self.seed, "offset": offset}

    def slabs(self, tensor: Array, offset: int = 0) -> Iterator[Slab]:
        """The tensor in C order, with the values that `cast` or `cast_scaled` gives it."""
        tensor, start = np.atleast_1d(tensor), 0
        if not tensor.size:
            return
        if self.scale_type:
            source, axis = Type(tensor.dtype), self._axis_for(tensor.ndim)
            scales = fit_scales(tensor, source, self.format, self.scale_type, axis, self.block)
            wide = quotient_type(source, self.scale_type, self.rounding)
            divide = f"(cast(x, {wide}) / cast(scale, {wide})) as f64"
        # Fresh arrays for each slab would cost more in page faults than all the arithmetic.
        buffers = np.empty((3, min(tensor.size, SLAB)))
        for index in slabs(tensor.shape, SLAB):
            part = tensor[index]
            values, scaled, results = (buffer[: part.size].reshape(part.shape) for buffer in buffers)
            cast(part, F64, out=values)
            if self.scale_type:
                own = _scales_of(index, tensor.shape, scales, axis, self.block)
                evaluate(divide, {"x": part, "scale": own}, out=scaled)
            else:
                scaled = values
            try:
                codes = cast(scaled.reshape(-1), self.format, **self.modes(offset + start))
            except EvalError as error:
                error.index = tuple(map(int, np.unravel_index(start + (error.index or (0,))[0], tensor.shape)))
                raise
            cast(codes, F64, source=self.format, out=results.reshape(-1))
            if self.scale_type:
                evaluate("code * (scale as f64)", {"code": results, "scale": own}, out=results)
            yield Slab(start, values.reshape(-1), scaled.reshape(-1), results.reshape(-1))
            start += part.size

    def apply(self, tensor: Array, offset: int) -> Array:
        """The rounded values, in the tensor's own type."""
        rounded = np.empty(tensor.size, tensor.dtype)
        for start, values, _, results in self.slabs(tensor, offset):
            cast(results, tensor.dtype, out=rounded[start : start + values.size])
        return rounded.reshape(tensor.shape)

    def _axis_for(self, rank: int) -> int | None:
        """A checkpoint has tensors of many ranks, and some lack the axis."""
        has_axis = self.axis is not None and -rank <= self.axis < rank
        if self.scale == "block":
            return (self.axis or 0) % rank if has_axis else rank - 1
        return (self.axis or 0) % rank if has_axis and rank > 1 else None

    def __str__(self) -> str:
        words = f"{self.format}, rounding {self.rounding}{'' if self.seed is None else f' (seed {self.seed})'}"
        if self.scale is None:
            return f"{words}, overflow {self.overflow}"
        unit = {
            "tensor": "tensor",
            "channel": f"index of axis {self.axis}",
            "block": f"block of {self.block} on axis {self.axis}",
        }
        return f"{words}, one {self.scale_type} scale for each {unit[self.scale]}"


def make_scheme(
    to: object,
    rounding: str | None,
    overflow: str | None,
    seed: int | None,
    scale: str | None,
    axis: int | None,
    block: int | None,
    scale_type: object,
) -> Scheme:
    to, block, scale_type = without_mx(to, block, scale_type)
    target, scale = Type(to), "block" if scale is None and block is not None else scale
    if scale is not None and scale not in SCALES:
        raise TypeMismatch(f"scale is one of {', '.join(SCALES)}; not {shorten(scale)}")
    if (scale == "block") != (block is not None):
        raise TypeMismatch("scales for blocks need a block's length, and other scales take none")
    if axis is not None and scale not in ("channel", "block"):
        raise TypeMismatch("an axis is for scales by channel or by block")
    if scale is None and scale_type is not None:
        raise TypeMismatch("a type for the scales needs scales: by tensor, by channel or by block")
    if scale is not None and overflow not in (None, "saturate"):
        raise TypeMismatch(f"a scaled format always saturates, so overflow cannot be {shorten(overflow)}")
    if scale is not None or (overflow is None and target.kind == "integer"):
        overflow = "saturate"
    seed = None if seed is None else whole_number("seed", seed)
    options = cast_options("an audit", F32, target, rounding or "nearest_even", overflow, seed)
    if scale is None:
        return Scheme(*options, None, None, None, None)
    # This checks the remaining options before any file is read.
    trial = cast_scaled(np.ones(1), target, block=block, scale_type=scale_type)
    axis = {"channel": 0, "block": -1}.get(scale) if axis is None else whole_number("axis", axis)
    return Scheme(*options, scale, axis, trial.block, Type(trial.scales.dtype))


def _scales_of(index: Any, shape: tuple[int, ...], scales: Array, axis: int | None, block: int | None) -> Any:
    """Scales that broadcast over the slab at this index."""
    if axis is None:
        return scales.reshape(1)
    if block is None:
        return np.broadcast_to(np.expand_dims(scales, tuple(range(1, len(shape) - axis))), shape)[index]
    *outer, run = (slice(None),) if index is ... else index
    where: list[Any] = [*outer, run, *[slice(None)] * (len(shape) - len(outer) - 1)]
    if axis < len(outer):
        where[axis] //= block
        return scales[tuple(where)]
    places, where[axis] = range(shape[axis])[where[axis]], slice(None)
    return scales[tuple(where)].take(np.arange(places.start, places.stop) // block, axis - len(outer))
