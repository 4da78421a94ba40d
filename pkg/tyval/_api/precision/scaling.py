"""Narrow codes that share scales: one for a tensor, one for each channel, or one for each block as in OCP MX."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._api.precision.casts import cast
from tyval._api.precision.operands import read_unmasked, whole_number
from tyval._api.precision.pieces import Stretch, cut
from tyval._api.program import Program, compile
from tyval._base.errors import ConversionError, ShapeError, TypeMismatch, UnknownName, shorten
from tyval._base.public import public
from tyval._base.status import Status
from tyval._engine.ieee import in_ieee
from tyval._language.check.cast_options import cast_options
from tyval._language.types.base import Type
from tyval._language.types.catalog import widens
from tyval._language.types.dims import shape_text
from tyval._language.types.scalars import F32, F64, format_of, integer_range, is_real

if TYPE_CHECKING:
    from collections.abc import Iterator

    from tyval._interop.masks import Array

_MX_BLOCK, _MX_SCALE = 32, "f8e8m0fnu"
_MX_ELEMENTS = {
    "mxfp8_e4m3": "f8e4m3fn",
    "mxfp8_e5m2": "f8e5m2",
    "mxfp6_e2m3": "f6e2m3fn",
    "mxfp6_e3m2": "f6e3m2fn",
    "mxfp4_e2m1": "f4e2m1fn",
    "mxfp4": "f4e2m1fn",
}


@public
class Scaled:
    """Codes and their scales. An element's value is its code times its scale.

    With neither `axis` nor `block` there is one scale. With `axis` alone there is one for each index of that axis.
    With `block`, each run of that many elements along `axis` (the last, by default) has one, and the last run may be
    short. `source` names the format of codes that are held as unsigned integers.
    """

    __slots__ = ("axis", "block", "codes", "scales", "type")

    def __init__(
        self, codes: Any, scales: Any, /, *, axis: int | None = None, block: int | None = None, source: object = None
    ) -> None:
        self.codes, _, self.type, _ = read_unmasked("Scaled", codes, source)
        self.axis, self.block = _grouping(self.codes.ndim, axis, block)
        self.scales, _, scale_type, _ = read_unmasked("Scaled", scales)
        if scale_type.kind != "float":
            raise TypeMismatch(f"scales are floats, not {scale_type}; view their codes as the dtype of their format")
        expected = _scales_shape(self.codes.shape, self.axis, self.block)
        if self.scales.shape != expected:
            shapes = f"{shape_text(expected)}, not {shape_text(self.scales.shape)}"
            raise ShapeError(f"codes of shape {shape_text(self.codes.shape)} need scales of shape {shapes}")

    @in_ieee
    def decode(self, to: object = "f32", /) -> Array:
        """The values, as an array of a float type."""
        target = Type(to)
        if target.kind != "float":
            raise TypeMismatch(f"scaled codes decode to a float type, not to {target}", target=target)
        wide = _holding(self.type, Type(self.scales.dtype)) if target is F32 else F64
        program = _program(f"cast(cast(code, {wide}) * scale, {target})", code=self.type, scale=wide)
        values = np.empty_like(self.codes, target.dtype)
        for scales, codes, part in self._groups(cast(self.scales, wide), self.codes, values):
            program.run({"code": codes, "scale": scales}, out=part)
        return values

    def _groups(self, scales: Array, *arrays: Array) -> Iterator[tuple[Array, ...]]:
        return _groups(self.axis, self.block, scales, *arrays)

    def __repr__(self) -> str:
        codes = f"{self.type}{shape_text(self.codes.shape)}"
        return f"<Scaled {codes} with {Type(self.scales.dtype)} scales, axis={self.axis}, block={self.block}>"


@public
@in_ieee
def cast_scaled(
    x: Any,
    to: object,
    /,
    *,
    axis: int | None = None,
    block: int | None = None,
    scale_type: object = None,
    scales: Any = None,
    rounding: str = "nearest_even",
    seed: int | None = None,
    offset: int = 0,
    return_status: bool = False,
) -> Any:
    """A `Scaled`: each element divided by its scale, and cast with saturation.

    `to` is the type of the codes, or an OCP MX format: "mxfp8_e4m3", "mxfp8_e5m2", "mxfp6_e2m3", "mxfp6_e3m2" or
    "mxfp4", which mean blocks of 32 with `f8e8m0fnu` scales. `axis` and `block` are as in `Scaled`.
    Unless `scales` are given, each is fitted to the largest magnitude that it covers, in `scale_type` (`f32` by
    default). The other options are those of `cast`.
    """
    to, block, scale_type = without_mx(to, block, scale_type)
    data, _, source, _ = read_unmasked("cast_scaled", x)
    target = Type(to)
    cast_options(
        "cast_scaled", source, target, rounding, "saturate", None if seed is None else whole_number("seed", seed)
    )
    axis, block = _grouping(data.ndim, axis, block)
    if scales is None:
        scales = fit_scales(data, source, target, Type(F32 if scale_type is None else scale_type), axis, block)
    else:
        scales = _usable(scales, scale_type)
    scaled = Scaled(np.empty_like(data, target.dtype), scales, axis=axis, block=block, source=target)

    wide = quotient_type(source, Type(scaled.scales.dtype), rounding)
    text, results = f"cast(x, {wide}) / scale", scaled.codes
    if rounding == "stochastic":
        results = np.empty_like(data, wide.dtype)
    else:
        text = f"cast({text}, {target}, rounding='{rounding or 'nearest_even'}', overflow='saturate')"
    program, status = _program(text, x=source, scale=wide), Status(0)
    for divisors, values, part in scaled._groups(cast(scaled.scales, wide), data, results):
        status |= program.run({"x": values, "scale": divisors}, out=part).status
    if rounding == "stochastic":
        chance: dict[str, Any] = {"rounding": rounding, "seed": seed, "offset": offset}
        status |= cast(results, target, overflow="saturate", out=scaled.codes, return_status=True, **chance)[1]
    return (scaled, status) if return_status else scaled


def without_mx(to: object, block: int | None, scale_type: object) -> tuple[object, int | None, object]:
    """The same three options, with what the name of an MX format stands for."""
    if not (isinstance(to, str) and to.lower().startswith("mx")):
        return to, block, scale_type
    if to not in _MX_ELEMENTS:
        raise UnknownName(f"unknown MX format {shorten(to)} (the formats are {' '.join(_MX_ELEMENTS)})")
    if block is not None or scale_type is not None:
        raise TypeMismatch(f"{to} fixes block and scale_type; to choose them, cast to {_MX_ELEMENTS[to]}")
    return _MX_ELEMENTS[to], _MX_BLOCK, _MX_SCALE


def quotient_type(source: Type, scale_type: Type, rounding: str) -> Type:
    # A quotient that f32 flushes to zero would hide from a directed rounding.
    is_exact = format_of(scale_type).mantissa_bits == 0 and rounding in ("up", "down", "to_odd")
    return F64 if is_exact else _holding(source, scale_type)


def _usable(given: Any, scale_type: object) -> Array:
    scales, _, type_, _ = read_unmasked("cast_scaled", given)
    if scale_type is not None or type_.kind != "float":
        scales = cast(scales, F64 if scale_type is None else scale_type, overflow="raise")
    values = cast(scales, F64)
    if (unusable := (values <= 0) | np.isinf(values)).any():
        index = tuple(map(int, np.unravel_index(unusable.argmax(), values.shape)))
        raise ConversionError(f"a scale must be positive and finite, not {values[index]}", index=index or None)
    return scales


def fit_scales(data: Array, source: Type, target: Type, scale_type: Type, axis: int | None, block: int | None) -> Array:
    format_ = scale_type.format
    if format_ is None or format_.encoding == "finite" or scale_type.dtype.kind == "u":
        raise TypeMismatch(f"scale_type must be a built-in float type that has NaN, not {scale_type}")
    wide = _holding(source)
    peaks = np.zeros(_scales_shape(data.shape, axis, block), wide.dtype)
    for part, values in _groups(axis, block, peaks, data) if data.size else ():
        axes = "".join(f"{at}," for at, length in enumerate(part.shape) if length == 1)
        text = f"abs(cast(x, {wide}))"
        program = _program(
            f"max({text}, axis=({axes}), keepdims=True)" if axes else text,
            x=Type(f"{source}[{', '.join('?' * values.ndim)}]"),
        )
        part[...] = program(values)

    largest = float(integer_range(target)[1]) if target.format is None else target.format.max
    if largest <= 0:
        raise TypeMismatch(f"{target} has no positive value to scale to", target=target)
    rounding = "nearest_even"
    if format_.mantissa_bits == 0:
        # OCP's rule puts the peak in the target's top binade, where it may exceed the largest value.
        largest, rounding = 2.0 ** (math.frexp(largest)[1] - 1), "down"
    text = f"cast(max(peak as f64 / largest, least), {scale_type}, rounding='{rounding}', overflow='saturate')"
    scales: Array = _program(text, peak=wide, largest=F64, least=F64)(
        peaks.reshape(-1), largest, format_.smallest_normal
    )
    return scales.reshape(peaks.shape)


def _holding(*types: Type) -> Type:
    return F32 if all(type_ is F32 or (is_real(type_) and widens(type_, F32)) for type_ in types) else F64


@functools.lru_cache(maxsize=256)
def _program(text: str, **types: Type) -> Program:
    return compile(text, types)


def _grouping(rank: int, axis: int | None, block: int | None) -> tuple[int | None, int | None]:
    if block is not None and (block := whole_number("block", block)) < 1:
        raise ShapeError(f"a block has at least one element, not {block}")
    if axis is None and block is None:
        return None, None
    axis = -1 if axis is None else whole_number("axis", axis)
    if not -rank <= axis < rank:
        raise ShapeError(f"axis {axis} is out of range for an array of {rank} axes")
    return axis % rank, block


def _scales_shape(shape: tuple[int, ...], axis: int | None, block: int | None) -> tuple[int, ...]:
    if axis is None:
        return ()
    return (shape[axis],) if block is None else (*shape[:axis], -(-shape[axis] // block), *shape[axis + 1 :])


def _groups(axis: int | None, block: int | None, scales: Array, *arrays: Array) -> Iterator[tuple[Array, ...]]:
    """Views of the scales and of arrays with the codes' shape, such that the former broadcast over the latter."""
    shape = arrays[0].shape
    if axis is None or block is None:
        lengths = [length if at == axis else 1 for at, length in enumerate(shape or (1,))]
        yield scales.reshape(lengths), *map(np.atleast_1d, arrays)
        return
    for piece in cut(shape, axis, block):
        yield Stretch(axis, piece.start // block, piece.runs, 1).of(scales), *map(piece.of, arrays)
