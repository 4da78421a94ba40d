"""Views that cut an array into runs along one axis, so that a small array can broadcast over the runs."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Iterator

    from tyval._interop.masks import Array


class Stretch(NamedTuple):
    """`runs` runs of `length` along an axis, from the index `start` on."""

    axis: int
    start: int
    runs: int
    length: int

    def of(self, array: Array) -> Array:
        """A view in which the axis has become two: the runs, and the places in a run."""
        axis, start, count, length = self
        part = array[(slice(None),) * axis + (slice(start, start + count * length),)]
        return part.reshape(*array.shape[:axis], count, length, *array.shape[axis + 1 :])

    def index_in_whole(self, index: tuple[int, ...]) -> tuple[int, ...]:
        run, place = index[self.axis : self.axis + 2]
        return *index[: self.axis], self.start + run * self.length + place, *index[self.axis + 2 :]


def cut(shape: tuple[int, ...], axis: int, length: int) -> list[Stretch]:
    """The whole runs, and then the ragged end."""
    count, rest = divmod(shape[axis], length)
    return [Stretch(axis, 0, count, length)] * (count > 0) + [Stretch(axis, count * length, 1, rest)] * (rest > 0)


def cut_point(shape: tuple[int, ...], most: int) -> tuple[int, int]:
    """The axis and the length of the longest runs that hold at most `most` elements, consecutive in C order."""
    axis, inner = len(shape) - 1, 1
    while axis and inner * shape[axis] <= most:
        axis, inner = axis - 1, inner * shape[axis]
    return axis, most // inner


def slabs(shape: tuple[int, ...], most: int) -> Iterator[Any]:
    """Indexes that cover an array in C order, with at most `most` elements each."""
    if math.prod(shape) <= most:
        yield ...
        return
    axis, length = cut_point(shape, most)
    for outer in np.ndindex(shape[:axis]):
        for start in range(0, shape[axis], length):
            yield *outer, slice(start, start + length)
