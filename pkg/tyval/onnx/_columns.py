"""The language's functions down a column, on wires."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import UnsupportedError
from tyval._language.check.functions.reductions import total_type
from tyval._language.ir.nodes import Reduction
from tyval._language.ops import OPS
from tyval._language.types.base import tensor_of
from tyval._language.types.scalars import I64

if TYPE_CHECKING:
    from tyval.onnx._wires import Wire


def kept(column: Wire, mask: Wire) -> Wire:
    return column.emitter.emit("select_rows", [column, mask], tensor_of(column.element, (None,)), 0)


def true_places(mask: Wire) -> Wire:
    return kept(mask.positions(0), mask)


def unraveled(places: Wire, like: Wire) -> list[Wire]:
    """From positions in C order, the index on each axis of a tensor."""
    indices: list[Wire] = []
    for length in reversed(like.lengths()[1:]):
        indices.insert(0, places % length)
        places //= length
    return [places, *indices]


def _require_order(x: Wire) -> None:
    if not OPS["minimum"].overload_for(x.element):
        raise UnsupportedError(f"{x.element} has no order")


def in_order(name: str, x: Wire, axis: int = 0) -> Wire:
    """`argsort`, which is stable, or `rank`."""
    _require_order(x)
    return x.emitter.emit(name, [x], tensor_of(I64, x.shape), Reduction((axis,)))


def falling_order(x: Wire, axis: int) -> Wire:
    """From the greatest down, with equal elements as they came."""
    return x.length(axis) - 1 - in_order("argsort", x.reversed(axis), axis).reversed(axis)


def groups_of(keys: Wire) -> Wire:
    """For each row, the number of its key, from 0 in the order in which the keys first come."""
    return keys.emitter.emit("group_index", [keys], tensor_of(I64, keys.shape))


def group_sizes(groups: Wire) -> Wire:
    return groups.emitter.emit("bincount", [groups, groups.like(0)], tensor_of(I64, (None,)))


def in_groups(name: str, column: Wire, groups: Wire) -> Wire:
    """For each row, the `sum`, `prod`, `min` or `max` of its group, in the column's type."""
    element, is_total = column.element, OPS[name].identity is not None
    if not is_total:
        _require_order(column)
    type_ = tensor_of(total_type(name, element, None) if is_total else element, column.shape)
    options = Reduction(overflow="wrap" if element.kind == "integer" else "raise")
    return column.emitter.emit(name, [column, groups], type_, options).to(element)
