"""The shapes of convolutions and pools. The checker applies these rules to dimensions, and the run to lengths."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from tyval._base.errors import ShapeError
from tyval._language.types import dims
from tyval._language.types.dims import Dim, Shape, shape_text

if TYPE_CHECKING:
    from tyval._language.types.base import Type

MOST_STEP = 2**24
"""A bound on strides and their kin, which keeps offsets in bytes from overflowing."""


class Window(NamedTuple):
    """How a window slides. The tuples have an entry for each spatial axis."""

    stride: tuple[int, ...]
    padding: tuple[tuple[int, int], ...]
    """Before and after."""
    dilation: tuple[int, ...]
    kernel: tuple[int, ...] | None = None
    """For pools; a convolution's is in its weight's shape."""
    ceil_mode: bool = False
    count_padding: bool = False
    groups: int = 1
    acc: Type | None = None
    overflow: str = "raise"


def slid_shape(name: str, shape: Shape, kernel: Shape, window: Window) -> Shape:
    """How many places the window takes along each spatial axis of an operand of this shape."""
    places: list[Dim] = []
    for axis, (length, taps) in enumerate(zip(shape[2:], kernel, strict=True)):
        stride, (before, after) = window.stride[axis], window.padding[axis]
        reach = dims.add(dims.multiply(dims.subtract(taps, 1), window.dilation[axis]), 1)
        if taps == 0:
            raise ShapeError(f"the window of {name} is empty: {shape_text(kernel)}")
        slack = dims.subtract(dims.add(length, before + after), reach)
        if window.ceil_mode:
            # A last window may hang over the end, if it starts before the padding there.
            assert isinstance(reach, int)
            slack = dims.add(slack, min(stride - 1, reach - after - 1))
        if isinstance(slack, int) and slack < 0:
            raise ShapeError(
                f"the window of {name} spans {reach}, but axis {axis + 2} of {shape_text(shape)} has "
                f"{dims.add(length, before + after)} with its padding"
            )
        places.append(dims.add(dims.divide(slack, stride), 1))
    return tuple(places)


def conv_shape(x: Shape, weight: Shape, window: Window) -> Shape:
    operands, groups = f"conv of {shape_text(x)} with the weight {shape_text(weight)}", window.groups
    wanted = dims.multiply(weight[1], groups)
    if None not in (x[1], wanted) and x[1] != wanted:
        grouping = f" in {groups} groups" * (groups > 1)
        raise ShapeError(f"{operands}: the weight takes {wanted} channels{grouping}, not {x[1]}")
    if isinstance(weight[0], int) and weight[0] % groups:
        raise ShapeError(f"{operands}: {weight[0]} filters do not divide into {groups} groups")
    return (x[0], weight[0], *slid_shape("conv", x, weight[2:], window))


def pool_shape(name: str, x: Shape, window: Window) -> Shape:
    return (*x[:2], *slid_shape(name, x, window.kernel or (), window))
