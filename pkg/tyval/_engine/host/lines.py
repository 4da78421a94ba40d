"""Lines: the runs of elements that a function works on one by one, whether an axis or a key says what they are."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import ShapeError
from tyval._core.kernels.columns.lines import by_group, by_row
from tyval._engine.host.arrays import scalar_at
from tyval._interop.masks import Array, all_none, rearranged, split_mask, with_mask

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type


def contiguous(array: Array) -> Array:
    return np.require(array, requirements=("C", "A"))


def require_as_long(name: str, what: str, length: int, rows: int) -> None:
    if length != rows:
        raise ShapeError(f"{name} has {rows:,} rows and {length:,} {what}; it takes one for each row")


class Lines:
    """The elements of a tensor, with those of each line side by side: line `i` is `offsets[i]:offsets[i + 1]`."""

    def __init__(self, node: Node, shape: tuple[int, ...], groups: Sequence[Array] = ()) -> None:
        self.shape, self.groups = shape, contiguous(groups[0]) if groups else None
        self._axes = node.attr.axes or tuple(range(len(shape)))
        self._order = *(axis for axis in range(len(shape)) if axis not in self._axes), *self._axes
        self._kept = [
            1 if a in self._axes else n for a, n in enumerate(shape) if node.attr.keepdims or a not in self._axes
        ]
        self.length = math.prod(shape[axis] for axis in self._axes)
        """Of each line, unless there are groups."""
        if self.groups is None:
            self.count = math.prod(self._kept)
        else:
            require_as_long(node.op.name, "keys", len(self.groups), shape[0])
            self.lengths = np.bincount(self.groups)
            self.count = len(self.lengths)

    @functools.cached_property
    def lengths(self) -> Array:
        return np.full(self.count, self.length)

    @functools.cached_property
    def offsets(self) -> Array:
        return np.concatenate([[0], np.cumsum(self.lengths)]).astype(np.int64, copy=False)

    def spread(self, figures: Array) -> Array:
        """For each element, the figure of its line."""
        return np.repeat(figures, self.lengths)

    def totals(self, counts: Array) -> Array:
        """For each line, the total of its elements' counts."""
        if self.groups is None:
            return counts.reshape(self.count, self.length).sum(1)  # type: ignore[no-any-return]
        return np.add.reduceat(counts, self.offsets[:-1], dtype=np.int64)

    def lay(self, array: Array) -> Array:
        if self.groups is None:
            return contiguous(array.transpose(self._order).reshape(-1))
        if array.dtype.hasobject:
            return array.take(self.lay(np.arange(len(array))))
        return by_group(contiguous(array), self.groups, self.offsets)

    def lay_both(self, tensor: Array) -> tuple[Array, Array | None]:
        """Its values and its mask."""
        return split_mask(rearranged(self.lay, tensor))

    def restore(self, laid: Array) -> Array:
        """The inverse of `lay`."""
        if self.groups is None:
            return laid.reshape([self.shape[axis] for axis in self._order]).transpose(np.argsort(self._order))
        if laid.dtype.hasobject:
            return laid.take(self.restore(np.arange(len(laid))))
        return by_row(contiguous(laid), self.groups, self.offsets)

    def of_length(self, laid: Array, length: int, is_flat: bool) -> Array:
        """A tensor from lines of another length, along the one axis or flattened."""
        if is_flat:
            return laid.reshape(-1)
        return np.moveaxis(laid.reshape(*(self.shape[axis] for axis in self._order[:-1]), length), -1, self._axes[0])

    def picked(self, tensor: Array, places: Array) -> Array:
        """The laid elements at these places, with None for -1."""
        data, mask = split_mask(tensor)
        is_none = places < 0
        if not data.size:
            return all_none(places.shape, data.dtype) if places.size or mask is not None else data.reshape(places.shape)
        sources = places if self.groups is None and len(self.shape) == 1 else self.lay(self._positions).take(places)
        values: Array = data.reshape(-1).take(sources)
        if mask is None and not is_none.any():
            return values
        is_none = is_none if mask is None else is_none | mask.reshape(-1).take(sources)
        values[is_none] = None if values.dtype == object else np.zeros((), values.dtype)
        return with_mask(values, is_none)

    @functools.cached_property
    def _positions(self) -> Array:
        return np.arange(math.prod(self.shape)).reshape(self.shape)

    def summary(self, figures: Array, type_: Type) -> Any:
        """A reduction's result, from a figure for each line on the last axis."""
        if (groups := self.groups) is not None:
            return rearranged(lambda array: array.take(groups, -1), figures)
        if not type_.shape:
            return scalar_at(figures, (0,), type_)
        return figures.reshape((*figures.shape[:-1], *self._kept))
