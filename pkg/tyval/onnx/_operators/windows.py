"""Convolutions and pools."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from tyval._base.errors import ShapeError, UnsupportedError
from tyval._language.check.functions.reductions import total_type
from tyval._language.types import dims
from tyval._language.types.base import tensor_of
from tyval._language.types.scalars import F32, I32
from tyval._language.types.windows import MOST_STEP, Window, conv_shape, pool_shape
from tyval.onnx._operators.casts import in_other_range, requantized
from tyval.onnx._operators.layout import padded
from tyval.onnx._operators.table import Site, operator
from tyval.onnx._wires import Length, Wire, apply, extremes, where

if TYPE_CHECKING:
    from collections.abc import Sequence


def _bounded(name: str, values: Sequence[int], count: int, least: int) -> tuple[int, ...]:
    if len(values) != count or not all(least <= value <= MOST_STEP for value in values):
        raise ShapeError(f"{name} needs {count} integers from {least} to {MOST_STEP}, not {list(values)[:8]}")
    return tuple(values)


class _Sliding:
    """A node's window on `x`. Margins depend on the lengths of `x` where `auto_pad` meets a stride."""

    def __init__(self, site: Site, x: Wire, weight: Wire | None = None) -> None:
        self.rank = rank = x.rank - 2
        if not 1 <= rank <= 3:
            error = ShapeError if rank < 1 else UnsupportedError
            raise error(f"it takes [batch, channels] and 1 to 3 spatial axes, not {x.node.type}")
        self.stride, self.dilation = (
            _bounded(name, site.get(name) or [1] * rank, rank, 1) for name in ("strides", "dilations")
        )
        listed = site.get("kernel_shape")
        self.kernel = _bounded("kernel_shape", listed or [], rank, 1) if listed or not weight else ()
        taps = list(map(site.emitter.scalar, self.kernel))
        if weight:
            taps = weight.conform((None, None, *(self.kernel or [None] * rank)), "the weight").lengths()[2:]
        self.reach = [(count - 1) * step + 1 for count, step in zip(taps, self.dilation, strict=True)]
        self.mode = site.choice("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
        self.ceil_mode = bool(site.get("ceil_mode")) and self.mode == "NOTSET"
        pads = _bounded("pads", (self.mode == "NOTSET" and site.get("pads")) or [0] * 2 * rank, 2 * rank, 0)
        self.margins = [(site.emitter.scalar(pads[at]), site.emitter.scalar(pads[rank + at])) for at in range(rank)]
        self.lengths = x.lengths()[2:]
        if self.mode.startswith("SAME"):
            self.margins = [
                self.halves(apply("maximum", reach - 1 - ((length - 1) % stride if stride > 1 else 0), 0))
                for length, stride, reach in zip(self.lengths, self.stride, self.reach, strict=True)
            ]

    def halves(self, total: Wire) -> tuple[Wire, Wire]:
        half = total // 2
        return (half, total - half) if self.mode == "SAME_UPPER" else (total - half, half)

    def fixed_margins(self) -> tuple[tuple[int, int], ...] | None:
        margins: Any = tuple((before.dim, after.dim) for before, after in self.margins)
        return margins if all(isinstance(margin, int) for pair in margins for margin in pair) else None

    def places(self, axis: int) -> Wire:
        """How many windows there are along a spatial axis."""
        (before, after), stride, reach = self.margins[axis], self.stride[axis], self.reach[axis]
        slack = self.lengths[axis] + before + after - reach
        return (slack + apply("minimum", reach - after - 1, stride - 1) if self.ceil_mode else slack) // stride + 1

    def covered(self, x: Wire, margin: float, overhang: float) -> Wire:
        """`x` with its margins written out, cut or filled to end where the last window does."""
        x = x.pad([(0, 0), (0, 0), *self.margins], margin)
        if not self.ceil_mode:
            return x
        ends = [(self.places(at) - 1) * self.stride[at] + self.reach[at] - x.length(at + 2) for at in range(self.rank)]
        return padded(x, {at + 2: (x.emitter.scalar(0), end) for at, end in enumerate(ends)}, overhang)

    def window(self, margins: tuple[tuple[int, int], ...] | None = None, **options: Any) -> Window:
        return Window(self.stride, margins or ((0, 0),) * self.rank, self.dilation, **options)


def _convolved(x: Wire, weight: Wire, window: Window) -> Wire:
    """In the type of the window's accumulator, or else of a sum."""
    _bounded("group", [window.groups], 1, 1)
    x = x.conform((None, dims.multiply(weight.shape[1], window.groups), *[None] * (x.rank - 2)), "the input")
    window = window._replace(overflow="wrap" if x.element.kind == "integer" else "raise")
    result = tensor_of(total_type("sum", x.element, window.acc), conv_shape(x.shape, weight.shape, window))
    return x.emitter.emit("conv", [x, weight], result, window)


def _biased(x: Wire, bias: Wire | None) -> Wire:
    return x + bias.conform((x.shape[1],), "the bias").to(x.element).along(1, x.rank) if bias else x


@operator("Conv")
def _conv(site: Site, x: Wire, weight: Wire, bias: Wire | None = None) -> Wire:
    sliding = _Sliding(site, x, weight)
    margins = sliding.fixed_margins()
    window = sliding.window(margins, groups=site.get("group"))
    return _biased(_convolved(x if margins else sliding.covered(x, 0, 0), weight, window), bias).to(x.element)


@operator("ConvInteger")
def _conv_integer(
    site: Site, x: Wire, weight: Wire, x_zero: Wire | None = None, w_zero: Wire | None = None, bias: Wire | None = None
) -> Wire:
    """Multiplied out, so that the convolution itself is one of bytes."""
    sliding, groups = _Sliding(site, x, weight), site.get("group")
    zero = x_zero.reshape([]) if x_zero else x.like(0)
    if x.element is not weight.element:
        x, zero = in_other_range(x), in_other_range(zero)
    x, window = x.pad([(0, 0), (0, 0), *sliding.margins], zero), sliding.window(groups=groups, acc=I32)
    filters, *taps = weight.lengths()
    totals = _convolved(x, weight, window)
    sums = weight.reduce("sum", range(1, weight.rank), keepdims=False, total=I32).folded(weight)
    if w_zero and not w_zero.is_zero():
        patches = _convolved(x, weight.like(1).broadcast_to([groups, *taps]), window)
        patches = patches if groups == 1 else patches.take(site.emitter.arange(filters) // (filters // groups), 1)
        totals -= patches * w_zero.to(I32).along(1, x.rank)
        sums -= w_zero.to(I32).flat() * site.emitter.product(taps).to(I32)
    return _biased(totals if zero.is_zero() else totals - (sums * zero.to(I32)).along(1, x.rank), bias)


@operator("QLinearConv")
def _quantized_conv(site: Site, *operands: Wire) -> Wire:
    x, x_scale, x_zero, weight, w_scale, w_zero, scale, zero, *bias = operands
    factor = x_scale.reshape([]) * w_scale.along(1, x.rank) / scale.reshape([])
    return requantized(_conv_integer(site, x, weight, x_zero, w_zero, *bias), factor.to(F32), zero.reshape([]))


@operator("ConvTranspose")
def _conv_transpose(site: Site, x: Wire, weight: Wire, bias: Wire | None = None) -> Wire:
    """A convolution of `x`, spread out by the stride, with the weight turned round."""
    sliding, (groups,) = _Sliding(site, x, weight), _bounded("group", [site.get("group")], 1, 1)
    rank, (channels, filters, *taps) = sliding.rank, weight.lengths()
    turned = weight.slice(dict.fromkeys(range(2, x.rank), (None, None, -1)))
    turned = turned.reshape([groups, channels // groups, filters, *taps]).moved(2, 1)
    turned = turned.reshape([filters * groups, channels // groups, *taps])
    extra = _bounded("output_padding", site.get("output_padding") or [0] * rank, rank, 0)
    wanted = site.get("output_shape") and _bounded("output_shape", site.get("output_shape")[-rank:], rank, 0)

    gaps: list[tuple[Length, Length]] = [(0, 0), (0, 0)]
    spans, margins = [], {}
    for at, (length, stride, reach) in enumerate(zip(sliding.lengths, sliding.stride, sliding.reach, strict=True)):
        gaps += [(0, 0), (0, stride - 1)]
        spans.append(length * stride)
        before, after = sliding.margins[at]
        if wanted or sliding.mode.startswith("SAME"):
            total = (length - 1) * stride + extra[at] + reach - (wanted[at] if wanted else spans[-1])
            # A result that is longer than the windows reach grows at its end.
            before = sliding.halves(apply("maximum", total, 0))[0]
            after = total - before
        margins[at + 2] = reach - 1 - before, reach - 1 - after + extra[at] - (stride - 1)
    spread = x.unsqueeze(range(3, 2 * rank + 2, 2)).pad(gaps, 0).reshape([*x.lengths()[:2], *spans])
    window = sliding.window(groups=groups)._replace(stride=(1,) * rank)
    return _biased(_convolved(padded(spread, margins, 0), turned, window), bias).to(x.element)


def _pooled(name: str, x: Wire, window: Window) -> Wire:
    return x.emitter.emit(name, [x], tensor_of(x.element, pool_shape(name, x.shape, window)), window)


def window_sums(x: Wire, kernel: Sequence[int], window: Window | None = None) -> Wire:
    ones = (1,) * len(kernel)
    window = window or Window(ones, ((0, 0),) * len(kernel), ones)
    kernel = _bounded("the window", kernel, len(kernel), 1)
    return _pooled("avg_pool", x, window._replace(kernel=kernel)) * math.prod(kernel)


def _pool_window(sliding: _Sliding, *, count_padding: bool = False) -> Window | None:
    """The IR's own window, if its margins can say what the node's do."""
    margins = sliding.fixed_margins()
    if not margins or any(max(pair) >= reach.dim for pair, reach in zip(margins, sliding.reach, strict=True)):  # type: ignore[operator]
        return None
    return sliding.window(margins, kernel=sliding.kernel, ceil_mode=sliding.ceil_mode, count_padding=count_padding)


@operator("AveragePool")
def _average_pool(site: Site, x: Wire) -> Wire:
    sliding, wide, counts_margins = _Sliding(site, x), x.widened(), bool(site.get("count_include_pad"))
    if counts_margins and sliding.ceil_mode and not site.get("pads"):
        slacks = zip(sliding.lengths, sliding.reach, sliding.stride, strict=True)
        if any(stride > 1 and ((length - reach) % stride).dim != 0 for length, reach, stride in slacks):
            raise UnsupportedError(
                "the standard does not say whether count_include_pad counts what a window hangs over in ceil_mode, "
                "and without pads its implementations disagree; state pads, even of zeros, to leave that out"
            )
    if window := _pool_window(sliding, count_padding=counts_margins):
        return _pooled("avg_pool", wide, window).to(x.element)
    ones = sliding.covered(wide.like(1).broadcast_to([1, 1, *sliding.lengths]), counts_margins, 0)
    window = sliding.window(kernel=sliding.kernel)
    return (_pooled("avg_pool", sliding.covered(wide, 0, 0), window) / _pooled("avg_pool", ones, window)).to(x.element)


@operator("LpPool", since=2)
def _lp_pool(site: Site, x: Wire) -> Wire:
    sliding, (order,) = _Sliding(site, x), _bounded("p", [site.get("p")], 1, 1)
    powers = sliding.covered(apply("pow", apply("abs", x.widened()), order), 0, 0)
    return apply("pow", window_sums(powers, sliding.kernel, sliding.window()), 1 / order).to(x.element)


@operator("MaxPool")
def _max_pool(site: Site, x: Wire) -> list[Wire]:
    sliding = _Sliding(site, x)
    if window := _pool_window(sliding):
        greatest = _pooled("max_pool", x, window)
    else:
        least = extremes(x.element)[0]
        greatest = _pooled("max_pool", sliding.covered(x, least, least), sliding.window(kernel=sliding.kernel))
    return [greatest, _sources(site, sliding, x, greatest)] if any(site.outputs[1:]) else [greatest]


def _sources(site: Site, sliding: _Sliding, x: Wire, greatest: Wire) -> Wire:
    """Where in the flattened `x` each window's first greatest element stands."""
    emitter, lengths = site.emitter, sliding.lengths
    area, taps = emitter.product(lengths), range(3, 2 * x.rank - 2, 2)
    rank, offsets, is_inside = x.rank + sliding.rank, emitter.scalar(0), emitter.scalar(0).equals(0)
    terms = x
    for at, length in enumerate(lengths):
        axis = 2 + 2 * at
        starts = emitter.arange(greatest.length(at + 2)) * sliding.stride[at] - sliding.margins[at][0]
        places = starts.unsqueeze([1]) + emitter.arange(sliding.kernel[at]) * sliding.dilation[at]
        terms = terms.take(apply("minimum", apply("maximum", places, 0), length - 1), axis)
        places = places.reshape([*places.lengths(), *[1] * (rank - axis - 2)])
        offsets, is_inside = offsets * length + places, is_inside & (places >= 0) & (places < length)
    is_best = terms.equals(greatest.unsqueeze(taps))
    if x.element.kind == "float":
        is_best |= apply("isnan", terms)
    found = where(is_inside & is_best, offsets, area).reduce("min", taps, keepdims=False)
    if site.get("storage_order"):
        rest, found = found, emitter.scalar(0)
        for length in reversed(lengths):
            rest, found = rest // length, found * length + rest % length
    return (x.positions(0) * x.length(1) + x.positions(1)) * area + found


@operator("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
def _global_pool(site: Site, x: Wire) -> Wire:
    wide, axes, order = x.widened(), range(x.axis(1) + 1, x.rank), site.get("p")
    if site.name != "GlobalLpPool":
        return (wide.reduce("max", axes) if site.name == "GlobalMaxPool" else wide.mean(axes)).to(x.element)
    if order <= 0:
        raise ShapeError(f"p must be positive, not {order}")
    return apply("pow", apply("pow", apply("abs", wide), order).reduce("sum", axes), 1 / order).to(x.element)
