"""Finding a value in a list, a set or a dict's keys by a table, where the collection is the same for all rows."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from tyval._core.kernels import dispatch
from tyval._core.kernels.dispatch import Routine
from tyval._engine.lower.graph import Term
from tyval._language.ops import OPS, Instance
from tyval._language.types.scalars import HOST, is_heap

if TYPE_CHECKING:
    from collections.abc import Container, Sequence

    from tyval._core.values.items import Items
    from tyval._engine.lower.steps import Step
    from tyval._language.types.base import Type

_MOST_COMPARED = 4
_TABLES_KEPT = 16
_ROW = OPS["is_member"]


def has_table(item: Type) -> bool:
    return item.kind in ("integer", "float", "str", "bytes")


def constant_finder(cells: Sequence[Term], item: Type) -> Routine | None:
    """The routine that finds its one operand in these cells, if they are constants and worth a table."""
    are_known = all(cell.kind == "const" and cell.payload is not None for cell in cells)
    if not (are_known and has_table(item) and len(cells[1].payload) > _MOST_COMPARED):
        return None
    return _for_constants(cells[0].payload, cells[1].payload, item)


@functools.lru_cache(maxsize=_TABLES_KEPT)
def _for_constants(presence: Items, values: Items, item: Type) -> Routine:
    from tyval._core.kernels.members.tables import MemberTable

    table = MemberTable.of_cells(presence, values, item)
    return _finder(item, table.parameters(), table)


def _finder(item: Type, parameters: bytes | None = None, table: object = None) -> Routine:
    instance = Instance(_ROW, _ROW.overload_for(item), item)
    return Routine("find_member", dispatch.kernel_address("find_member"), parameters, keeps=table, instance=instance)


@functools.cache
def at_run_time(item: Type) -> tuple[Routine, Routine]:
    """The routine that makes a table of a list's cells, and the one that finds a value in that."""
    from tyval._core.kernels.members.tables import finding, indexing
    from tyval._core.runs.metering import metered

    find = finding(_finder(item))
    return indexing(item), metered(find, [1.0], 0) if is_heap(item) else find


def with_tables(steps: list[Step], searches: Container[Term], uniform: Container[Term]) -> list[Step]:
    """The operands of `searches` are a list's presence, its values, and what is wanted."""
    made: list[Step] = []
    for step in steps:
        _, target, live, operands = step
        is_shared = target in searches and operands[0] in uniform and operands[1] in uniform
        if is_shared and operands[2] not in uniform and operands[2].kind != "const" and has_table(operands[2].type):
            index, find = at_run_time(operands[1].type.part)
            made.append((index, table := Term("kernel", HOST), None, operands[:2]))
            step = find, target, live, (operands[2], table)
        made.append(step)
    return made
