"""Resampling, one axis after another."""

from __future__ import annotations

import functools

from tyval._base.errors import ParseError, UnsupportedError
from tyval._language.types.scalars import BOOL, F32, F64, I64
from tyval.onnx._operators.table import Site, operator
from tyval.onnx._wires import Wire, apply, where

_COORDINATES = (
    "asymmetric", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
)  # fmt: skip
_TIE_WIDTH = 1e-6
"""ONNX Runtime takes a place that is this near to a half for a tie."""


class _Axis:
    """One axis, which goes from `before` elements to `count`. Its scale is `up / down`.

    Interpolation finds its places in `f64`. Picking the nearest element finds them in `f32`, step for step as ONNX
    Runtime does: a scale of 1/3 is stored a little too large, and only that rounding brings `3 / scale` back to 9.
    """

    def __init__(self, site: Site, before: Wire, count: Wire, up: Wire, down: Wire | None = None) -> None:
        self.before, self.count = before, count
        is_one = up.dim == down.dim if down else up.is_closed and up.value("a scale") == 1
        self.is_unchanged = is_one and count.dim is not None and count.dim == before.dim
        self.real = F32 if site.get("mode") == "nearest" else F64
        self.up, self.down = up.to(self.real), (down or up.like(1)).to(self.real)
        if self.real is F32:
            self.up, self.down = self.up / self.down, self.up.like(1)

    def places(self) -> Wire:
        return self.count.emitter.arange(self.count)

    def sources(self, mode: str, start: Wire | None, end: Wire | None) -> Wire:
        """Where in the input each element of the result lies."""
        places, count, before = (x.to(self.real) for x in (self.places(), self.count, self.before))
        centres, last = (places + 0.5) * self.down / self.up, before - 1
        match mode:
            case "asymmetric":
                return places * self.down / self.up
            case "half_pixel":
                return centres - 0.5
            case "half_pixel_symmetric":
                margin = before / 2 * (1 - count * self.down / (self.up * before))
                centres = (places.to(F64) + 0.5) * self.down.to(F64) / self.up.to(F64)
                return (margin.to(F64) + centres - 0.5).to(self.real)
            case "pytorch_half_pixel":
                return where(count > 1, centres - 0.5, 0)
            case "align_corners":
                return where(count > 1, places * last / (count - 1), 0)
            case "tf_half_pixel_for_nn":
                return centres
        if start is None or end is None:
            raise ParseError(f"{mode} needs a roi")
        start, end = start.to(self.real), end.to(self.real)
        return where(count > 1, start * last + places * (end - start) * last / (count - 1), (start + end) * last / 2)


def _scaled_length(length: Wire, scale: Wire) -> Wire:
    if scale.is_closed and (factor := float(scale.value("a scale"))).is_integer() and 0 < factor < 2**24:
        return length * int(factor)
    return (length.to(F32) * scale).to(I64, "raise", "down")


def _axes_by_size(site: Site, lengths: list[Wire], sizes: list[Wire]) -> list[_Axis]:
    pairs = list(zip(lengths, sizes, strict=True))
    policy = site.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
    if policy == "stretch":
        return [_Axis(site, length, size, size, length) for length, size in pairs]
    pick = functools.partial(apply, "minimum" if policy == "not_larger" else "maximum")
    scale = functools.reduce(pick, [size.to(F32) / length.to(F32) for length, size in pairs])
    return [_Axis(site, n, (n.to(F32) * scale).to(I64, "raise", "nearest_away"), scale) for n in lengths]


def _nearest(site: Site, axis: _Axis, sources: Wire) -> Wire:
    if site.version < 11:
        # These opsets leave the rounding open. This is ONNX Runtime's.
        return where(axis.up < axis.down, apply("ceil", sources), apply("floor", sources))
    mode = site.choice("nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    if mode in ("floor", "ceil"):
        return apply(mode, sources)
    below = apply("floor", sources)
    excess = sources - below - 0.5
    return where(excess > _TIE_WIDTH if mode == "round_prefer_floor" else excess >= -_TIE_WIDTH, below + 1, below)


def _filter(site: Site, axis: _Axis, sources: Wire) -> tuple[Wire, Wire]:
    """The neighbours of each source along a first axis, and their weights."""
    radius, stretch = 2 if site.get("mode") == "cubic" else 1, sources.like(1)
    reach = site.emitter.scalar(radius)
    if site.get("antialias"):
        stretch = apply("maximum", axis.down / axis.up, 1)
        reach = (stretch * radius).to(I64, "raise", "up")
    places = (site.emitter.arange(2 * reach) + 1 - reach).to(F64).unsqueeze([1]) + apply("floor", sources)
    gap = apply("abs", places - sources) / stretch
    if radius == 1:
        weights = apply("maximum", 1 - gap, 0)
    else:
        a = site.get("cubic_coeff_a")
        outer = where(gap < 2, (((gap - 5) * gap + 8) * gap - 4) * a, 0)
        weights = where(gap <= 1, (gap * (a + 2) - (a + 3)) * gap * gap + 1, outer)
    if site.get("exclude_outside"):
        weights = where((places >= 0) & (places < axis.before.to(F64)), weights, 0)
    is_uneven = site.get("antialias") or site.get("exclude_outside")
    return places, weights / weights.reduce("sum", [0]) if is_uneven else weights


def _resampled(site: Site, x: Wire, at: int, axis: _Axis, sources: Wire) -> Wire:
    last = axis.before.to(F64) - 1

    def gathered(places: Wire) -> Wire:
        return x.take(apply("minimum", apply("maximum", places.to(F64), 0), last).to(I64, "raise"), at)

    if site.choice("mode", "nearest", "linear", "cubic") == "nearest":
        return gathered(_nearest(site, axis, sources))
    if x.element.kind != "float":
        raise UnsupportedError(f"the standard does not say how {site.get('mode')} interpolation rounds to {x.element}")
    places, weights = _filter(site, axis, sources)
    weights = weights.reshape([*weights.lengths(), *[1] * (x.rank - at - 1)]).to(x.element)
    return where(weights.equals(0), 0, gathered(places) * weights).reduce("sum", [at], keepdims=False)


@operator("Resize", "Upsample", since=7)
def _resize(site: Site, x: Wire, *operands: Wire | None) -> Wire:
    given = (None, *operands) if site.version < 11 else operands
    roi, scales, sizes = (wire if wire and wire.shape != (0,) else None for wire in (*given, None, None, None)[:3])
    if site.get("scales"):
        scales = site.emitter.vector(site.get("scales"), F32)
    if bool(scales) == bool(sizes):
        raise ParseError("it needs either scales or sizes")
    listed, mode = (
        x.axes(site.get("axes") or range(x.rank)),
        site.choice("coordinate_transformation_mode", *_COORDINATES),
    )
    lengths, crops = [x.length(at) for at in listed], mode == "tf_crop_and_resize"
    entries = (scales or sizes or x).conform((len(listed),), "scales or sizes").items("scales or sizes")
    bounds = roi.conform((2 * len(listed),), "roi").to(F64).items("roi") if roi and crops else [None] * 2 * len(listed)
    if sizes:
        axes = _axes_by_size(site, lengths, entries)
    else:
        axes = [_Axis(site, n, _scaled_length(n, scale), scale) for n, scale in zip(lengths, entries, strict=True)]

    y, is_outside = x.widened(), None
    keeps_shape = functools.reduce(
        Wire.__and__, [axis.count.equals(axis.before) for axis in axes], site.emitter.scalar(True, BOOL)
    )
    for at, axis, start, end in zip(listed, axes, bounds, bounds[len(listed) :], strict=False):
        if axis.is_unchanged and not crops:
            continue
        sources = axis.sources(mode, start, end)
        if not crops:
            # As in ONNX Runtime, a scale too near 1 to change the shape moves nothing.
            sources = where(keeps_shape | axis.up.equals(axis.down), axis.places().to(axis.real), sources)
        y = _resampled(site, y, at, axis, sources)
        if crops:
            is_beyond = ((sources < 0) | (sources > axis.before.to(axis.real) - 1)).along(at, x.rank)
            is_outside = is_outside | is_beyond if is_outside else is_beyond
    return (where(is_outside, site.get("extrapolation_value"), y) if is_outside else y).to(x.element)
