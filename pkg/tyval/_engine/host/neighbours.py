"""Elements that take the place of their neighbours, along an axis or within a group."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._core.columns.column import Column
from tyval._core.columns.encodings import packed
from tyval._core.kernels.columns.lines import places_of_least
from tyval._engine.host.lines import Lines
from tyval._engine.host.operations import operation
from tyval._engine.host.orders import laid_keys
from tyval._engine.host.ordinals import least_first
from tyval._interop.masks import Array, all_none, rearranged, split_mask, values_of, with_mask
from tyval._language.types.scalars import is_heap

if TYPE_CHECKING:
    from tyval._core.runs.run import Run
    from tyval._language.ir.nodes import Node


def _from_places(lines: Lines, tensor: Array, places: Array) -> Array:
    return lines.picked(tensor, lines.restore(places))


def _stretch(column: Any, start: int, stop: int) -> Column:
    """Nulls that are bits stay so."""
    nulls = column.nulls if type(column) is Column else None
    if nulls is not None:
        nulls = Column.of_bits(packed(nulls), start, stop - start) if type(nulls) is Column else nulls[start:stop]
    return Column(values_of(column)[start:stop], nulls)


@operation("shift")
def _shift(run: Run, node: Node, tensor: Array, distance: int, *groups: Array) -> Array:
    lines = Lines(node, tensor.shape, groups)
    distance = max(-lines.length, min(distance, lines.length))
    if groups or node.attr.axes is None:
        places = np.arange(tensor.size) - distance
        is_within = (lines.spread(lines.offsets[:-1]) <= places) & (places < lines.spread(lines.offsets[1:]))
        data, mask = split_mask(_from_places(lines, tensor, np.where(is_within, places, -1)))
        return with_mask(data, np.zeros(data.shape, bool) if mask is None else mask)
    (axis,) = node.attr.axes
    edge = all_none([abs(distance) if at == axis else length for at, length in enumerate(tensor.shape)], tensor.dtype)
    start, stop, order = max(-distance, 0), lines.length - max(distance, 0), 1 if distance > 0 else -1
    if tensor.ndim == 1 and node.args[0].type.element._leaves == 1 and not is_heap(node.type.element):
        return Column.of_chunks([edge, _stretch(tensor, start, stop)][::order])  # type: ignore[arg-type, return-value]
    rest = tensor[(*[slice(None)] * axis, slice(start, stop))]
    return rearranged(lambda *arrays: np.concatenate(arrays, axis), *(edge, rest)[::order])


@operation("roll")
def _roll(run: Run, node: Node, tensor: Array, distance: int, *groups: Array) -> Array:
    lines = Lines(node, tensor.shape, groups)
    if not groups:
        return rearranged(lambda array: np.roll(array, distance % max(lines.length, 1), node.attr.axes), tensor)
    starts, lengths = lines.spread(lines.offsets[:-1]), lines.spread(lines.lengths)
    return _from_places(lines, tensor, starts + (np.arange(len(starts)) - starts - distance % lengths) % lengths)


@operation("fill_forward", "fill_backward")
def _fill(run: Run, node: Node, tensor: Array, *groups: Array) -> Array:
    lines, mask = Lines(node, tensor.shape, groups), split_mask(tensor)[1]
    if mask is None:
        return tensor.copy()
    mask, places = lines.lay(mask), np.arange(mask.size)
    if node.op.name == "fill_forward":
        return _from_places(lines, tensor, places_of_least(-places, mask, lines.offsets))
    found = places_of_least(-places, mask[::-1].copy(), mask.size - lines.offsets[::-1])[::-1]
    return _from_places(lines, tensor, np.where(found < 0, -1, mask.size - 1 - found))


def _running_extremes(run: Run, node: Node, lines: Lines, tensor: Array) -> tuple[Array, Array | None]:
    keys, mask = laid_keys(run, node, lines, tensor)
    if not node.op.step and keys.dtype.kind == "f":
        # To `argmin` the two zeros tie.
        with np.errstate(invalid="ignore"):
            keys = keys + keys.dtype.type(0)
    return places_of_least(least_first(keys, node.op.prefers_greater), mask, lines.offsets), mask


@operation("cummin", "cummax")
def _running_extreme(run: Run, node: Node, tensor: Array, *groups: Array) -> Array:
    lines = Lines(node, tensor.shape, groups)
    places, mask = _running_extremes(run, node, lines, tensor)
    made = _from_places(lines, tensor, places if mask is None else np.where(mask, -1, places))
    return made if node.attr.axes else made.reshape(-1)


def extreme_of_groups(run: Run, node: Node, tensor: Array, groups: Array) -> Any:
    """`min` or `max` of any type, or where in its group that first stands."""
    lines = Lines(node, tensor.shape, [groups])
    places, mask = _running_extremes(run, node, lines, tensor)
    places = places.take(lines.offsets[1:] - 1)
    if node.op.step:
        return lines.summary(lines.picked(tensor, places), node.type)
    positions = np.maximum(places - lines.offsets[:-1], 0)
    return lines.summary(with_mask(positions, None if mask is None else places < 0), node.type)
