"""Making a table of members, and lowering the search in one."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._core.kernels.members.tables import MemberTable, searching
from tyval._engine.lower.conversions import nearest
from tyval._engine.lower.routines import kernel, routine_of, with_parameters
from tyval._language.ops import Instance
from tyval._language.types.scalars import BOOL, I64, I128, JSON, is_heap, is_narrow

if TYPE_CHECKING:
    from tyval._core.kernels.dispatch import Routine
    from tyval._engine.lower.graph import Graph, Term
    from tyval._language.ir.members import Members
    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type

_TABLES_KEPT = 16
_FEW_MEMBERS, _FEW_CHARACTERS = 64, 1024


def table_of(values: Any, sought: Type) -> MemberTable:
    """`values` are as in `Members`."""
    element = sought._physical
    if element is I64 and type(values) is np.ndarray and values.flags.c_contiguous and values.flags.aligned:
        return MemberTable.of_words(values)
    if element is JSON:
        from tyval._core.kernels.json.json import number_key

        element, values = I128, list(map(number_key, values))
    elif is_heap(element):
        return MemberTable.of_texts(values)
    if element.bits == 128:
        if type(values) is list:
            values = np.frombuffer(b"".join([key.to_bytes(16, "little", signed=True) for key in values]), I128.dtype)
        return MemberTable.of_wide(values.copy())
    if element.kind == "float":
        if is_narrow(element):
            values = np.array([nearest(value, element) for value in values.tolist()])
        return MemberTable.of_words(values[~np.isnan(values)].astype(np.float64) + 0.0)
    return MemberTable.of_words(np.asarray(values).astype(np.int64))


def lower_search(graph: Graph, instance: Instance, operands: tuple[Term, ...], site: Node | None) -> Term:
    item, members = operands
    if item.type is JSON:
        item = graph.apply(kernel("json_key"), (item,), I128, site, fails=True)
        instance = Instance(instance.op, instance.op.overload_for(I128), I128)
    if members.kind == "const" and members.payload is not None:
        _, sought, values = members.payload
        is_short = type(values) is list and is_heap(sought) and sought is not JSON and len(values) <= _FEW_MEMBERS
        is_shared = is_short and sum(map(len, values)) <= _FEW_CHARACTERS
        routine = _for_texts(instance, *values) if is_shared else _bound(instance, members.payload)
        made = graph.apply(routine, (item,), BOOL, site)
    else:
        made = graph.apply(_searching(instance), (item, members), BOOL, site)
    made.is_masked |= is_heap(item.type)
    return made


@functools.lru_cache(maxsize=_TABLES_KEPT)
def _bound(instance: Instance, members: Members) -> Routine:
    table = members.table or table_of(members.values, members.sought)
    return with_parameters(instance, table.parameters(), table)


@functools.lru_cache(maxsize=256)
def _for_texts(instance: Instance, *texts: str | bytes) -> Routine:
    """The rules of one service name the same few countries or states again and again."""
    table = MemberTable.of_texts(list(texts))
    return with_parameters(instance, table.parameters(), table)


@functools.cache
def _searching(instance: Instance) -> Routine:
    return searching(routine_of(instance))
