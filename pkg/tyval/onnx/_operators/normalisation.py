"""Normalisation and dropout."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import ShapeError, UnsupportedError
from tyval._language.types.scalars import BOOL, F64
from tyval.onnx._operators.table import Site, operator
from tyval.onnx._operators.windows import window_sums
from tyval.onnx._reading import element_type
from tyval.onnx._wires import Wire, apply, where

if TYPE_CHECKING:
    from collections.abc import Collection


def _moments(x: Wire, axes: Collection[int]) -> tuple[Wire, Wire, Wire]:
    """The mean, the deviations from it, and the variance."""
    mean = x.mean(axes)
    centred = x - mean
    return mean, centred, (centred * centred).mean(axes)


def _deviation(site: Site, variance: Wire) -> Wire:
    return apply("sqrt", variance + site.get("epsilon"))


def _stashed(site: Site, x: Wire) -> Wire:
    """In a type for statistics that is no narrower than the input or than `stash_type`."""
    return x.to(F64) if element_type(site.get("stash_type", 1)) is F64 else x.widened()


def per_channel(parameter: Wire, x: Wire, what: str) -> Wire:
    return parameter.conform((x.shape[x.axis(1)],), what).to(x.element).along(1, x.rank)


@operator("LayerNormalization")
def _layer_norm(site: Site, x: Wire, scale: Wire, bias: Wire | None = None) -> list[Wire]:
    mean, centred, variance = _moments(_stashed(site, x), range(x.axis(site.get("axis")), x.rank))
    inverse = 1 / _deviation(site, variance)
    y = (centred * inverse).to(x.element) * scale
    y = (y + bias if bias else y).conform(x.shape, "the scaled input")
    return [y, *(statistic.to(element_type(site.get("stash_type"))) for statistic in (mean, inverse))]


@operator("InstanceNormalization")
def _instance_norm(site: Site, x: Wire, scale: Wire, bias: Wire) -> Wire:
    wide = x.widened()
    _, centred, variance = _moments(wide, range(2, x.rank))
    y = centred / _deviation(site, variance) * per_channel(scale, wide, "scale") + per_channel(bias, wide, "B")
    return y.to(x.element)


@operator("GroupNormalization")
def _group_norm(site: Site, x: Wire, scale: Wire, bias: Wire) -> Wire:
    groups, lengths = site.get("num_groups"), x.lengths()
    if groups < 1:
        raise ShapeError(f"num_groups must be positive, not {groups}")
    grouped = _stashed(site, x).reshape([lengths[0], groups, x.length(1) // groups, *lengths[2:]])
    _, centred, variance = _moments(grouped, range(2, grouped.rank))
    y = (centred / _deviation(site, variance)).to(x.element)
    # Until opset 21 the parameters had an entry for each group.
    y = y if site.version < 21 else y.reshape(lengths)
    return (y * per_channel(scale, y, "scale") + per_channel(bias, y, "bias")).reshape(lengths)


@operator("BatchNormalization", since=7)
def _batch_norm(site: Site, x: Wire, *parameters: Wire) -> list[Wire]:
    wide = x.widened() if x.rank > 1 else x.widened().reshape([x.size(), 1])
    is_spatial = site.get("spatial", 1)
    scale, bias, mean, variance = (
        per_channel(wire, wide, name) if is_spatial else wire.conform(x.shape[1:], name).to(wide.element)
        for wire, name in zip(parameters, ("scale", "B", "the mean", "the variance"), strict=True)
    )
    running = []
    if site.get("training_mode"):
        momentum, earlier = site.get("momentum"), (mean, variance)
        mean, _, variance = _moments(wide, [axis for axis in range(wide.rank) if axis != 1])
        for old, new, given in zip(earlier, (mean, variance), parameters[2:], strict=True):
            running.append((old * momentum + new * (1 - momentum)).reshape(given.lengths()).to(given.element))
    y = (wide - mean) * (scale / _deviation(site, variance)) + bias
    return [(y if x.rank > 1 else y.reshape(x.lengths())).to(x.element), *running]


@operator("LpNormalization")
def _lp_norm(site: Site, x: Wire) -> Wire:
    wide, axes, order = x.widened(), [x.axis(site.get("axis"))], site.get("p")
    if order not in (1, 2):
        raise UnsupportedError(f"p is 1 or 2, not {order}")
    norm = apply("abs", wide).reduce("sum", axes) if order == 1 else apply("sqrt", (wide * wide).reduce("sum", axes))
    return where(norm.equals(0), 0, wide / norm).to(x.element)


@operator("LRN")
def _local_response(site: Site, x: Wire) -> Wire:
    size, wide, lengths = site.get("size"), x.widened(), x.lengths()
    squares = (wide * wide).reshape([lengths[0], 1, x.length(1), site.emitter.product(lengths[2:])])
    totals = window_sums(squares.pad([(0, 0), (0, 0), ((size - 1) // 2, size // 2), (0, 0)], 0), (size, 1))
    base = site.get("bias") + totals.reshape(lengths) * (site.get("alpha") / size)
    return (wide / apply("pow", base, site.get("beta"))).to(x.element)


@operator("Dropout", since=7)
def _dropout(site: Site, x: Wire, ratio: Wire | None = None, is_training: Wire | None = None) -> list[Wire]:
    if is_training and is_training.value("training_mode").any() and (not ratio or ratio.value("ratio").any()):
        raise UnsupportedError("in training it is random, and a tyval program is not")
    return [x, site.emitter.scalar(1, BOOL if site.version >= 10 else x.element).broadcast_to(x.lengths())]
