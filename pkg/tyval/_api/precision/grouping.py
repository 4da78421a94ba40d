"""Which elements of a tensor share a scale."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tyval._api.precision.operands import whole_number
from tyval._api.precision.pieces import Stretch, cut
from tyval._base.errors import ShapeError, shorten

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from tyval._interop.masks import Array


class Grouping(NamedTuple):
    """All of them, those at one index of an axis, or a block along one axis or two. No axis is negative."""

    axis: int | tuple[int, int] | None
    block: int | tuple[int, int] | None

    @classmethod
    def of(cls, rank: int, axis: Any, block: Any) -> Grouping:
        block = block_lengths(block)
        if axis is None and block is None:
            return cls(None, None)
        if not isinstance(block, tuple):
            return cls(_axis(rank, -1 if axis is None else axis), block)
        if rank < 2:
            raise ShapeError(f"a block of {block[0]} by {block[1]} needs two axes, and the array has {rank}")
        if not isinstance(axis, tuple | list):
            columns = _axis(rank, -1 if axis is None else axis)
            return cls((rank - 1 - (columns == rank - 1), columns), block)
        axes = [_axis(rank, each) for each in axis]
        if len(axes) != 2 or axes[0] == axes[1]:
            raise ShapeError(f"a block of {block[0]} by {block[1]} lies along two different axes, not {shorten(axis)}")
        return cls((axes[0], axes[1]), block)

    @property
    def lengths(self) -> dict[int, int]:
        """A block's length along each of its axes, the last axis first."""
        if isinstance(self.axis, tuple) and isinstance(self.block, tuple):
            return dict(sorted(zip(self.axis, self.block, strict=True), reverse=True))
        return {self.axis: self.block} if isinstance(self.axis, int) and isinstance(self.block, int) else {}

    def scales_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        if lengths := self.lengths:
            return tuple([-(-length // lengths.get(axis, 1)) for axis, length in enumerate(shape)])
        return (shape[self.axis],) if isinstance(self.axis, int) else ()

    def views(self, shared: Sequence[Array], elements: Sequence[Array]) -> Iterator[list[Array]]:
        """Views of arrays shaped as the scales and as the codes, such that the former broadcast over the latter."""
        shape, lengths = elements[0].shape, self.lengths
        if not lengths:
            spread = [length if axis == self.axis else 1 for axis, length in enumerate(shape or (1,))]
            yield [*(array.reshape(spread) for array in shared), *map(np.atleast_1d, elements)]
            return
        for pieces in itertools.product(*(cut(shape, axis, length) for axis, length in lengths.items())):
            few, many = shared, elements
            for piece in pieces:
                of_scales = Stretch(piece.axis, piece.start // lengths[piece.axis], piece.runs, 1)
                few, many = list(map(of_scales.of, few)), list(map(piece.of, many))
            yield [*few, *many]


def block_lengths(block: Any) -> int | tuple[int, int] | None:
    if not isinstance(block, tuple | list):
        return None if block is None else _length(block)
    if len(block) != 2:
        raise ShapeError(f"a block is a length, or a pair of rows and columns; not {shorten(block)}")
    return _length(block[0]), _length(block[1])


def _length(given: Any) -> int:
    if (length := whole_number("block", given)) < 1:
        raise ShapeError(f"a block has at least one element, not {length}")
    return length


def _axis(rank: int, given: Any) -> int:
    if not -rank <= (axis := whole_number("axis", given)) < rank:
        raise ShapeError(f"axis {axis} is out of range for an array of {rank} axes")
    return axis % rank
