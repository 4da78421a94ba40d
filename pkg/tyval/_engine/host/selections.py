"""Keeping some rows: those of a mask, or the distinct ones."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import ShapeError
from tyval._core.kernels.columns.lines import kept
from tyval._engine.host.lines import Lines, contiguous
from tyval._engine.host.operations import operation
from tyval._engine.host.orders import rising_order
from tyval._engine.host.ordinals import combined, numbered, ordinals
from tyval._interop.masks import Array, rearranged, split_mask
from tyval._language.types.dims import shape_text

if TYPE_CHECKING:
    from tyval._core.runs.run import Run
    from tyval._language.ir.nodes import Node


@operation("select_rows")
def _select_rows(run: Run, node: Node, tensor: Array, mask: Array) -> Array:
    axis, stop = node.attr, node.attr + mask.ndim
    if tensor.shape[axis:stop] != mask.shape:
        shapes = f"{shape_text(mask.shape)}, and what it selects from {shape_text(tensor.shape[axis:stop])}"
        raise ShapeError(f"the mask has the shape {shapes}")
    truths, nulls = split_mask(mask)
    # NumPy takes any byte but zero as true, and the loop adds them up.
    truths = contiguous(truths.view(np.uint8) > (0 if nulls is None else nulls.view(np.uint8) * np.uint8(255))).ravel()
    count, shape = int(np.count_nonzero(truths)), (*tensor.shape[:axis], len(truths), *tensor.shape[stop:])

    def select(array: Array) -> Array:
        if len(shape) == 1 and not array.dtype.hasobject:
            return kept(contiguous(array).reshape(-1), truths, count)
        return array.reshape(shape).take(np.flatnonzero(truths), axis)

    return rearranged(select, tensor)


def _ranks(run: Run, node: Node, tensor: Array) -> Array:
    """For each element, where it stands among the distinct ones."""
    element = node.args[0].type.element
    groups, firsts = numbered(run, tensor, element)
    return np.argsort(_order_of(run, node, tensor, firsts)).take(groups).reshape(tensor.shape)


def _order_of(run: Run, node: Node, tensor: Array, places: Array) -> Array:
    some = rearranged(lambda array: array.reshape(-1).take(places), tensor)
    return rising_order(ordinals(run, some, node.args[0].type.element), split_mask(some)[1])


@operation("unique")
def _unique(run: Run, node: Node, tensor: Array) -> Array:
    if node.attr.axes is None or tensor.ndim == 1:
        _, firsts = numbered(run, tensor, node.type.element, wants_groups=False)
        places = firsts.take(_order_of(run, node, tensor, firsts))
        return rearranged(lambda array: array.reshape(-1).take(places), tensor)
    (axis,) = node.attr.axes
    parts = np.moveaxis(_ranks(run, node, tensor), axis, 0)
    parts = parts.reshape(len(parts), math.prod(parts.shape[1:]))
    places = np.unique(parts, return_index=True, axis=0)[1] if parts.size else np.arange(min(len(parts), 1))
    return rearranged(lambda array: array.take(places, axis), tensor)


@operation("count_unique")
def _count_unique(run: Run, node: Node, tensor: Array, *groups: Array) -> Any:
    lines = Lines(node, tensor.shape, groups)
    values, firsts = numbered(run, tensor, node.args[0].type.element, wants_groups=lines.count != 1)
    if lines.count == 1:
        return lines.summary(np.array([len(firsts)]), node.type)
    owners = lines.spread(np.arange(lines.count))
    _, firsts = combined((owners, lines.lengths), (lines.lay(values.reshape(tensor.shape)), firsts))
    return lines.summary(np.bincount(owners.take(firsts), minlength=lines.count), node.type)
