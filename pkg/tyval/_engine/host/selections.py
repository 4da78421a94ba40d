"""Keeping some rows: those of a mask, or the distinct ones."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import ShapeError
from tyval._core.columns.selection import Selection
from tyval._engine.host.arrays import convert_array
from tyval._engine.host.lines import Lines
from tyval._engine.host.operations import operation
from tyval._engine.host.orders import rising_order
from tyval._engine.host.ordinals import combined, in_own_dtype, numbered, ordinals, split_text
from tyval._interop.masks import Array, is_laid_out, rearranged, split_mask, with_mask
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
    return _kept(run, node, tensor, Selection(mask if mask.ndim == 1 else mask.reshape(-1)), axis, stop)


def _kept(run: Run, node: Node, tensor: Array, chosen: Selection, axis: int, stop: int) -> Array:
    """The rows are on the axes from `axis` up to `stop`."""
    tensor = in_own_dtype(run, tensor, node.type.element)
    if stop - axis == tensor.ndim and (is_laid_out(tensor) or not tensor.dtype.hasobject):
        return chosen.of(tensor if tensor.ndim == 1 else tensor.reshape(-1))  # type: ignore[no-any-return]
    shape = *tensor.shape[:axis], math.prod(tensor.shape[axis:stop]), *tensor.shape[stop:]
    positions = chosen.positions()
    data, mask = split_mask(rearranged(lambda array: array.reshape(shape).take(positions, axis), tensor))
    if mask is not None and not data.dtype.hasobject:
        data[np.nonzero(mask)] = np.zeros((), data.dtype)
    return with_mask(data, mask)


def _as_array(run: Run, node: Node, tensor: Array) -> Array:
    data, mask = split_text(run, tensor, element := node.type.element)
    return with_mask(convert_array(run, data, element, element) if is_laid_out(data) else data, mask)


def _ranks(run: Run, node: Node, tensor: Array) -> Array:
    """For each element, where it stands among the distinct ones."""
    element = node.args[0].type.element
    groups, firsts = numbered(run, tensor, element)
    return np.argsort(_order_of(run, node, tensor.reshape(-1)[firsts])).take(groups).reshape(tensor.shape)


def _order_of(run: Run, node: Node, column: Array) -> Array:
    return rising_order(ordinals(run, column, node.type.element), split_mask(column)[1])


@operation("unique")
def _unique(run: Run, node: Node, tensor: Array) -> Array:
    if node.attr.axes is None or tensor.ndim == 1:
        _, firsts = numbered(run, tensor, node.type.element, wants_groups=False)
        is_first = np.zeros(tensor.size, bool)
        is_first[firsts] = True
        distinct = _as_array(run, node, _kept(run, node, tensor, Selection(is_first), 0, tensor.ndim))
        return distinct[_order_of(run, node, distinct)]
    (axis,), tensor = node.attr.axes, _as_array(run, node, tensor)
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
