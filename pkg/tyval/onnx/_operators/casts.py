"""Casts and linear quantisation."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from tyval._base.errors import ShapeError, TypeMismatch
from tyval._language.ops import OPS
from tyval._language.types.scalars import F32, F64, I8, I32, I64, SCALARS, U8, format_of
from tyval.onnx._operators.table import Site, operator
from tyval.onnx._reading import element_type
from tyval.onnx._wires import Wire, apply, where

if TYPE_CHECKING:
    from tyval._language.types.base import Type

_POWERS_OF_TWO = SCALARS["f8e8m0fnu"]
_ROUND_MODES = {"up": "up", "down": "toward_zero", "nearest": "nearest_away"}


def _to_float(site: Site, x: Wire, target: Type) -> Wire:
    """Only the 8-bit formats have a choice about overflow."""
    if target.bits != 8 or not site.get("saturate", 1):
        return x.to(target)
    if site.version < 24 and format_of(target).encoding == "fnuz" and x.element.kind == "float":
        # Until opset 24 an infinity did not saturate in these formats.
        x = where(apply("isinf", x.widened()), math.nan, x.widened())
    return x.to(target, "saturate")


def _cast_to(site: Site, x: Wire, target: Type) -> Wire:
    if x.element is target or target.kind != "float":
        return x.to(target)
    if target is not _POWERS_OF_TWO:
        return _to_float(site, x, target)
    rounding = _ROUND_MODES[site.choice("round_mode", *_ROUND_MODES)]
    if site.get("saturate"):
        return x.to(target, "saturate", rounding)
    wide = x.to(F64)
    return where((wide < 2.0**-127) | (wide > 2.0**127), math.nan, wide).to(target, "ieee", rounding)


@operator("Cast", since=6)
def _cast(site: Site, x: Wire) -> Wire:
    return _cast_to(site, x, element_type(site.get("to")))


@operator("CastLike")
def _cast_like(site: Site, x: Wire, like: Wire) -> Wire:
    return _cast_to(site, x, like.element)


@operator("BitCast")
def _bit_cast(site: Site, x: Wire) -> Wire:
    target = element_type(site.get("to"))
    if x.element is target:
        return x
    x = x.to(U8) if x.element.kind == "bool" else x
    carrier = U8 if target.kind == "bool" else target
    if x.element.bits != carrier.bits:
        raise TypeMismatch(f"{x.element} and {target} differ in width", source=x.element, target=target)
    if x.element is not carrier:
        x = site.emitter.wire(site.emitter.build.pointwise(OPS["bitcast"], (x.node,), carrier), [x])
    return x.to(target)


def _spread(site: Site, parameter: Wire, x: Wire) -> Wire:
    """A scale or a zero point, for the whole tensor, for each index of an axis, or for each block along it."""
    block = site.get("block_size", 0)
    if not parameter.rank or (parameter.shape == (1,) and not block):
        return parameter.reshape([])
    axis = x.axis(site.get("axis", 1))
    if block < 0 or (not block and parameter.rank > 1):
        raise ShapeError(f"a scale of type {parameter.node.type} needs a positive block_size")
    if not block:
        return parameter.conform((x.shape[axis],), "a scale or a zero point").along(axis, x.rank)
    blocks = (x.length(axis) + (block - 1)) // block
    parameter = parameter.conform((*x.shape[:axis], blocks.dim, *x.shape[axis + 1 :]), "a scale or a zero point")
    return parameter.take(site.emitter.arange(x.length(axis)) // block, axis)


def to_integers(scaled: Wire, zero: Wire) -> Wire:
    """Rounded to even, moved by the zero point, and saturated."""
    return (apply("rint", scaled.widened()) + zero.to(scaled.widened().element)).to(zero.element, "saturate")


def in_other_range(x: Wire) -> Wire:
    """Unsigned bytes less 128, as signed ones; or signed ones plus 128, as unsigned."""
    return apply("bitxor", x, -128 if x.element is I8 else 128).to(U8 if x.element is I8 else I8)


def requantized(totals: Wire, factor: Wire, zero: Wire) -> Wire:
    """The totals of a quantised product, in the result's scale and type."""
    scaled = totals.to(F32) * factor
    if zero.element.kind == "integer":
        return to_integers(scaled, zero)
    return (scaled + zero.to(F32)).to(zero.element, "saturate")


@operator("QuantizeLinear")
def _quantize(site: Site, x: Wire, scale: Wire, zero: Wire | None = None) -> Wire:
    target = element_type(site.get("output_dtype")) if site.get("output_dtype") else zero.element if zero else U8
    if zero and zero.element is not target:
        raise TypeMismatch(f"output_dtype is {target}, but the zero point is {zero.element}")
    precision = element_type(site.get("precision")) if site.get("precision") else scale.element
    precision = F32 if precision is _POWERS_OF_TWO else F64 if precision.kind != "float" else precision
    scaled = x.to(precision) / _spread(site, scale, x).to(precision)
    if target.kind == "integer":
        return to_integers(scaled, _spread(site, zero, x) if zero else site.emitter.scalar(0, target))
    if zero:
        scaled = scaled.widened() + _spread(site, zero, x).to(scaled.widened().element)
    return _to_float(site, scaled, target)


@operator("DequantizeLinear")
def _dequantize(site: Site, x: Wire, scale: Wire, zero: Wire | None = None) -> Wire:
    target = element_type(site.get("output_dtype")) if site.get("output_dtype") else scale.element
    exact = F32 if x.element.kind == "float" else I64 if x.element is I32 else I32
    moved = x.to(exact) - _spread(site, zero, x).to(exact) if zero else x
    # A narrow result is rounded once: 65,535 steps of a small scale are within f16, though 65,535 is not.
    working = F64 if target is F64 else F32
    return (moved.to(working) * _spread(site, scale, x).to(working)).to(target)


@operator("DynamicQuantizeLinear")
def _dynamic_quantize(site: Site, x: Wire) -> list[Wire]:
    # A reshape stores `x`, so that what makes it runs once for the three passes.
    flat = x.flat()
    low = apply("minimum", flat.reduce("min", [0], keepdims=False), 0)
    high = apply("maximum", flat.reduce("max", [0], keepdims=False), 0)
    scale = where(high.equals(low), 1, (high - low) / 255)
    zero = (-low / scale).to(U8, "saturate", "nearest_even")
    return [to_integers(x / scale, zero), scale, zero]
