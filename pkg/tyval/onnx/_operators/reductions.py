"""Reductions, running totals, and the softmax family."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import ShapeError
from tyval._language.ops import OPS
from tyval._language.types.scalars import I64, I128
from tyval.onnx._operators.elementwise import as_floats, quotient
from tyval.onnx._operators.table import Site, operator
from tyval.onnx._wires import Wire, apply, where

if TYPE_CHECKING:
    from collections.abc import Sequence


def _shift(x: Wire, axes: Sequence[int]) -> Wire:
    """What to take from `x` so that its exponential cannot overflow."""
    greatest = x.reduce("max", axes)
    return where(apply("isfinite", greatest), greatest, 0)


@operator("ReduceSum", "ReduceProd", "ReduceMin", "ReduceMax", "ReduceMean")
@operator("ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp")
def _reduce(site: Site, x: Wire, operand: Wire | None = None) -> Wire:
    axes = x.axes(site.integers("axes", operand) or ([] if site.get("noop_with_empty_axes") else range(x.rank)))
    keepdims, wide = bool(site.get("keepdims")), x.widened()

    def total(terms: Wire) -> Wire:
        return terms.reduce("sum", axes, keepdims=keepdims)

    match name := site.name.removeprefix("Reduce"):
        case "Mean" if x.element.kind == "integer":
            result = quotient(total(x.to(I128)), site.emitter.product(x.length(axis) for axis in axes).to(I128))
        case "Mean":
            result = wide.mean(axes, keepdims=keepdims)
        case "L1":
            result = total(apply("abs", wide))
        case "L2":
            result = apply("sqrt", total(as_floats(x) * as_floats(x)))
        case "SumSquare":
            result = total(wide * wide)
        case "LogSum":
            result = apply("log", total(as_floats(x)))
        case "LogSumExp":
            shift = _shift(as_floats(x), axes)
            result = apply("log", total(apply("exp", as_floats(x) - shift)))
            result += shift.reshape(result.lengths())
        case _:
            result = wide.reduce(name.lower(), axes, keepdims=keepdims)
    return result.to(x.element)


def position_of(name: str, x: Wire, axis: int, *, keepdims: bool = True, is_last: bool = False) -> Wire:
    """Where the `min` or the `max` stands on an axis. NaN counts as both."""
    is_best = x.equals(x.reduce(name, [axis]))
    if x.element.kind == "float":
        is_best |= apply("isnan", x)
    candidates = where(is_best, x.positions(axis), -1 if is_last else x.length(axis))
    return candidates.reduce("max" if is_last else "min", [axis], keepdims=keepdims)


@operator("ArgMax", "ArgMin")
def _arg_extreme(site: Site, x: Wire) -> Wire:
    axis, keepdims, is_last = x.axis(site.get("axis")), bool(site.get("keepdims")), bool(site.get("select_last_index"))
    if x.shape[axis] == 0:
        raise ShapeError(f"axis {axis} of {x.node.type} is empty")
    found = position_of(site.name[3:].lower(), x, axis, keepdims=keepdims, is_last=is_last)
    # An axis that turns out empty has no position, and the lookup says so.
    return found if isinstance(x.shape[axis], int) else site.emitter.arange(x.length(axis)).at([found])


@operator("CumSum", "CumProd")
def _running(site: Site, x: Wire, operand: Wire) -> Wire:
    name, axis = site.name.lower(), x.axis(operand.to(I64).value("axis").item())
    terms = x.reversed(axis) if site.get("reverse") else x
    if site.get("exclusive"):
        terms = terms.pad([(int(at == axis), 0) for at in range(x.rank)], OPS[name].identity or 0).part(axis, None, -1)
    totals = terms.running(name, axis)
    return totals.reversed(axis) if site.get("reverse") else totals


@operator("Softmax", "LogSoftmax", "Hardmax")
def _softmax(site: Site, x: Wire) -> Wire:
    axis, wide = x.axis(site.get("axis")), x.widened()
    # Before opset 13 these work on all the axes from `axis` on, as if they were one.
    axes = range(axis, axis + 1 if site.version >= 13 else x.rank)
    if site.name == "Hardmax":
        lengths = x.lengths()
        flat = wide.reshape([*lengths[:axis], site.emitter.product(lengths[axis : axes.stop]), *lengths[axes.stop :]])
        return flat.positions(axis).equals(position_of("max", flat, axis)).to(x.element).reshape(lengths)
    if site.name == "Softmax":
        # The standard defines it by these steps, each in the input's type.
        powers = apply("exp", x - x.reduce("max", axes))
        return powers / powers.reduce("sum", axes)
    shifted = wide - wide.reduce("max", axes)
    # The greatest term is exactly 1. Kept apart, it cannot swallow the others.
    is_greatest = shifted.equals(0)
    others = where(is_greatest, 0, apply("exp", shifted)).reduce("sum", axes)
    ties = is_greatest.to(I64).reduce("sum", axes) - 1
    return (shifted - apply("log1p", others + ties.to(wide.element))).to(x.element)
