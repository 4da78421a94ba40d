"""The table of operations. Kernel loops, opcodes, dispatch and the function reference are generated from it."""

from __future__ import annotations

from tyval._language.ops import (
    adapters,
    columns,
    conversions,
    json,
    lanes,
    members,
    nested,
    numeric,
    regexes,
    structure,
    tensors,
    text,
)
from tyval._language.ops.numeric import ALIASES
from tyval._language.ops.overload import POLICIES, Binder, Cost, Instance, Overload, sig
from tyval._language.ops.row import Op, defined

__all__ = [
    "ALIASES",
    "OPS",
    "POLICIES",
    "Binder",
    "Cost",
    "Instance",
    "Op",
    "Overload",
    "add_rows",
    "defined",
    "order_as_physical",
    "sig",
]

OPS: dict[str, Op] = {}


def add_rows(section: str, *rows: Op) -> None:
    """A row whose name is in the table already gives that row its overloads."""
    for row in rows:
        if row.name in OPS:
            OPS[row.name].extend(*row.overloads)
        else:
            OPS[row.name], row.section = row, section


def order_as_physical(kinds: str) -> None:
    """Have the types of these kinds compare, and so take `min` and `max`, as their physical values do."""
    for op in OPS.values():
        if op.holds_if or op.picks_by_order:
            op.extend(sig(f"T, T -> {'bool' if op.holds_if else 'T'}", kinds, becomes=op.name))


add_rows("Structure", *structure.STRUCTURE, *members.MEMBERS)
add_rows("Operators", *numeric.OPERATORS)
add_rows("Control", *structure.CONTROL)
add_rows("Maths", *numeric.MATHS)
add_rows("More of NumPy", *numeric.EVERYDAY)
add_rows("Integers", *numeric.INTEGERS)
add_rows("Conversions", *conversions.CONVERSIONS)
add_rows("Text", *text.TEXTS)
add_rows("Regular expressions", *regexes.REGEXES)
add_rows("JSON", *json.JSONS)
add_rows("Records", *nested.RECORDS)
add_rows("Collections", *nested.COLLECTIONS)
add_rows("Vecs", *lanes.VECS)
add_rows("Registers", *lanes.REGISTERS)
add_rows("Reductions", *tensors.REDUCTIONS)
add_rows("Down a column", *columns.COLUMNS)
add_rows("Layout", *tensors.LAYOUT)
add_rows("Networks", *tensors.NETWORKS)
add_rows("Loops", *structure.LOOPS)
add_rows("Adapter steps", *adapters.STEPS, *json.SPANS)
