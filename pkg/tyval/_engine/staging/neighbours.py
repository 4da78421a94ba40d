"""Steps whose rows depend on other rows: groups, windows, and the loss of some rows."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tyval._base.errors import EvalError
from tyval._engine.host.operations import operation_of
from tyval._engine.staging.merges import end_to_end, unknown
from tyval._engine.staging.steps import Carry, Merge, Place, Placed, Refusal
from tyval._language.ir.nodes import Node, is_known
from tyval._language.types.scalars import I64

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._core.runs.run import Run
    from tyval._interop.masks import Array

MOST_GROUPS = 100_000
"""Every chunk handles a figure for each."""


def _along(tensor: Array, axis: int, start: int, stop: int | None = None) -> Array:
    return tensor[(*[slice(None)] * axis, slice(start, stop))]


class _Distinct(NamedTuple):
    keys: list[Array]
    first_rows: Array
    rows: int


class Keys(Merge):
    """The distinct keys as they first come, after the row at which each does."""

    def __init__(self, node: Node) -> None:
        self.operands = node.args
        self.results = unknown(I64, 1), *(unknown(key.type.element, 1) for key in node.args)
        physical = tuple([unknown(key.type.element._physical, 1) for key in node.args])
        self._numbering = Node(node.op, physical, node.type, None, node.span)

    def numbers(self, run: Run, *keys: Array) -> Array:
        return operation_of(self._numbering.op).compute(run, self._numbering, *keys)  # type: ignore[no-any-return]

    def _firsts(self, run: Run, keys: Sequence[Array]) -> Array:
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(self.numbers(run, *keys)), prepend=-1))
        if len(firsts) > MOST_GROUPS:
            message = f"by has more than {MOST_GROUPS:,} groups, too many for every chunk to hold"
            raise Refusal(message, self._numbering.span)
        return firsts

    def part(self, place: Place, *values: Any) -> _Distinct:
        firsts = self._firsts(place.run, values)
        return _Distinct([key[firsts] for key in values], firsts, len(values[0]))

    def join(self, run: Run, left: _Distinct, right: _Distinct) -> _Distinct:
        keys = list(map(end_to_end, left.keys, right.keys))
        firsts, rows = self._firsts(run, keys), end_to_end(left.first_rows, right.first_rows + left.rows)
        return _Distinct([key[firsts] for key in keys], rows[firsts], left.rows + right.rows)

    def finish(self, run: Run, joined: _Distinct) -> Sequence[Any]:
        return joined.first_rows, *joined.keys


class Groups(Placed):
    """Each row's group, numbered as in the whole."""

    def __init__(self, keys: Keys) -> None:
        self.operands, self.first_rows, self._keys = (*keys.results[1:], *keys.operands), keys.results[0], keys

    def value(self, place: Place, *values: Any) -> Array:
        distinct, own = values[: len(values) // 2], values[len(values) // 2 :]
        return self._keys.numbers(place.run, *map(end_to_end, distinct, own))[len(distinct[0]) :]


class _Rim(NamedTuple):
    depth: int
    rows: int
    """How many it was taken from."""
    tensor: Array
    groups: list[Array]


class _Edge(Carry):
    """The last rows of each group, or the first."""

    def __init__(self, operands: Sequence[Node], axis: int, looks_back: bool, spare: int = 0) -> None:
        """The operands are a tensor, how far back a row looks if `spare` rows are counted too, and perhaps groups."""
        self.operands, self._axis, self.looks_back, self._spare = operands, axis, looks_back, spare

    def _rim(self, depth: int, rows: int, tensor: Array, groups: Sequence[Array]) -> _Rim:
        if not groups:
            length = tensor.shape[self._axis]
            bounds = (max(length - depth, 0), length) if self.looks_back else (0, depth)
            return _Rim(depth, rows, _along(tensor, self._axis, *bounds).copy(), [])
        order, lengths = np.argsort(groups[0], kind="stable"), np.bincount(groups[0])
        to_end = np.repeat(np.cumsum(lengths), lengths) - np.arange(len(order))
        kept = np.sort(order[(to_end if self.looks_back else np.repeat(lengths, lengths) + 1 - to_end) <= depth])
        return _Rim(depth, rows, tensor[kept], [groups[0][kept]])

    def part(self, place: Place, *values: Any) -> _Rim:
        tensor, distance, *groups = values
        depth = max(distance - self._spare if self.looks_back else -distance, 0)
        return self._rim(depth, tensor.shape[self._axis], tensor, groups)

    def join(self, run: Run, left: _Rim, right: _Rim) -> _Rim:
        tensor = end_to_end(left.tensor, right.tensor, axis=self._axis)
        return self._rim(left.depth, left.rows + right.rows, tensor, list(map(end_to_end, left.groups, right.groups)))


class Near(Placed):
    """An operation that has a `reach`, run on the chunk between its neighbours' edges."""

    def __init__(self, node: Node, axis: int) -> None:
        self.operands, self._node, self._axis = node.args, node, axis
        is_window, distance = node.op.reach == "window", node.args[1]
        sides = [True] if is_window else [distance.attr >= 0] if is_known(distance) else [True, False]
        self.carries = [_Edge(node.args, axis, looks_back, is_window) for looks_back in sides]

    def value(self, place: Place, *values: Any) -> Array:
        tensor, distance, *groups = values
        start, length = 0, tensor.shape[self._axis]
        for carry in self.carries:
            if (rim := place.carried(carry)) is not None:
                order = slice(None, None, 1 if carry.looks_back else -1)
                tensor = end_to_end(*(rim.tensor, tensor)[order], axis=self._axis)
                groups = [end_to_end(*pair[order]) for pair in zip(rim.groups, groups, strict=True)]
                start += rim.tensor.shape[self._axis] * carry.looks_back
        try:
            return _along(place.apply(self._node, tensor, distance, *groups), self._axis, start, start + length)
        except EvalError as error:
            if error.index:
                error.index = tuple([at - start * (axis == self._axis) for axis, at in enumerate(error.index)])
            raise


class Trimmed(Placed):
    """`t[first:-last]`. Each row moves `last` places on, so that slices of one length are cut alike."""

    def __init__(self, tensor: Node, axis: int, first: int, last: Node) -> None:
        self.operands, self._axis, self._first = (tensor, last), axis, first
        self.carries = (_Edge(self.operands, axis, looks_back=True),)

    def value(self, place: Place, *values: Any) -> Array:
        (tensor, last), skipped = values, self._first
        if (rim := place.carried(self.carries[0])) is not None:
            skipped -= rim.rows - rim.tensor.shape[self._axis]
            tensor = end_to_end(rim.tensor, tensor, axis=self._axis) if last else tensor
        return _along(tensor, self._axis, max(skipped, 0), max(tensor.shape[self._axis] - last, 0))


class Apart(Placed):
    """An operation on the chunk alone that changes its number of rows, which are then counted."""

    def __init__(self, node: Node) -> None:
        self.operands, self._node = node.args, node

    def value(self, place: Place, *values: Any) -> Any:
        return place.apply(self._node, *values)
