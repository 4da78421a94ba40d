"""The table of a tensor's elements."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._engine.host.arrays import text_bytes
from tyval._engine.host.costs import pay_by_elements
from tyval._engine.host.operations import operation
from tyval._engine.lower.members import table_of
from tyval._interop.masks import Array, split_mask
from tyval._language.ir.members import Members
from tyval._language.types.scalars import JSON, integer_range, is_heap

if TYPE_CHECKING:
    from tyval._core.runs.run import Run
    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type

_OBJECT_BYTES, _OBJECT_WORK = 100, 300


def _pay(run: Run, node: Node, tensor: Array) -> None:
    if _known(run, node, tensor) is not None:
        return
    pay_by_elements(run, node, tensor)
    held = _held_type(node)
    if is_heap(held) or held is not node.attr:
        size = sum(map(len, _present(tensor))) if held.kind == "bytes" else text_bytes(tensor)
        run.spend(_OBJECT_WORK * tensor.size + 3 * size)
        run.hold(_OBJECT_BYTES * tensor.size + 2 * size)


@operation("member_table", pay=_pay)
def _member_table(run: Run, node: Node, tensor: Array) -> Members:
    """A function or a loop may ask again and again, so the run keeps the latest table of each node."""
    if run.member_tables is None:
        run.member_tables = {}
    elif (known := _known(run, node, tensor)) is not None:
        return known
    sought, held = node.attr, _held_type(node)
    values: Any = tensor if type(tensor) is np.ndarray and tensor.ndim == 1 else _present(tensor)
    if sought is JSON or values.dtype.kind in "OT":
        values = values.tolist()
    elif held is not sought:
        values = _in_units_of(sought, Members(None, held, values))
    made = Members(table_of(values, sought), sought, values)
    if run.settings.limits.memory is not None:
        made.table.fill()
    run.member_tables[node] = tensor, made
    return made


def _known(run: Run, node: Node, tensor: Array) -> Members | None:
    source, members = (run.member_tables or {}).get(node, (None, None))
    return members if source is tensor else None


def _held_type(node: Node) -> Type:
    return (node.origin or node).args[0].type.element


def _present(tensor: Array) -> Array:
    data, mask = split_mask(tensor)
    present: Array = data.reshape(-1) if mask is None else data[~mask]
    return present


def _in_units_of(sought: Type, members: Members) -> Any:
    """Those that a type of the same family, with another unit or scale, can hold."""
    assert sought._family is not None
    new, old = sought._family.counts_in_one(sought), sought._family.counts_in_one(members.sought)
    low, high = integer_range(sought._physical)
    is_small = sought._physical.bits == members.values.itemsize * 8 == 64 and max(new, old) <= high
    counts = members.values if is_small else np.array(members.listed(), object)
    up, down = max(1, new // old), max(1, old // new)
    counts = counts[counts % down == 0] // down
    counts = counts[(-(-low // up) <= counts) & (counts <= high // up)] * up
    return counts if is_small else counts.tolist()
