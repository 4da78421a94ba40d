"""Whether any two of many arrays share memory, without looking at every pair."""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING

import numpy as np

from tyval._core.loops.blocks import Extents

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._interop.masks import Array

_ELEMENTS_IN_PAIR = 500
"""Marking this many elements takes about as long as comparing two arrays."""


def any_share_memory(arrays: list[Array]) -> bool:
    """Exactly: the columns of one matrix do not."""
    if len(arrays) <= 4:
        return _any_pair_shares(arrays)
    extents = Extents(arrays)
    return any(map(_any_interleaved_share, extents.arrays, extents.starts, extents.stops))


def _any_pair_shares(arrays: Sequence[Array]) -> bool:
    return any(itertools.starmap(np.shares_memory, itertools.combinations(arrays, 2)))


def _any_interleaved_share(arrays: Sequence[Array], start: int, stop: int) -> bool:
    """Each array in turn marks its place on a map of the stretch."""
    if math.comb(len(arrays), 2) * _ELEMENTS_IN_PAIR <= sum(array.size for array in arrays):
        return _any_pair_shares(arrays)
    offsets = [array.ctypes.data - start for array in arrays]
    unit = math.gcd(*offsets, *(step for array in arrays for step in (array.itemsize, *array.strides)))
    is_taken = np.zeros((stop - start) // unit, bool)
    for array, offset in zip(arrays, offsets, strict=True):
        strides = [*(step // unit for step in array.strides), 1]
        place: Array = np.ndarray((*array.shape, array.itemsize // unit), bool, is_taken, offset // unit, strides)
        if place.any():
            return True
        place[...] = True
    return False
