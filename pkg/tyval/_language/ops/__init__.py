"""The table of operations. Kernel loops, opcodes, dispatch and the function reference are generated from it."""

from __future__ import annotations

from tyval._language.ops import adapters, numeric, structure, tensors, values
from tyval._language.ops.numeric import ALIASES
from tyval._language.ops.row import POLICIES, Op, Overload, kernel_name

__all__ = ["ALIASES", "FAMILIES", "OPS", "POLICIES", "Op", "Overload", "kernel_name"]

FAMILIES: dict[str, tuple[Op, ...]] = {
    "Structure": structure.STRUCTURE,
    "Operators": numeric.OPERATORS,
    "Control": structure.CONTROL,
    "Maths": numeric.MATHS,
    "Integers": numeric.INTEGERS,
    "Conversions": values.CONVERSIONS,
    "Text": values.TEXTS,
    "JSON": values.JSONS,
    "Vecs": values.VECS,
    "Registers": values.REGISTERS,
    "Reductions": tensors.REDUCTIONS,
    "Layout": tensors.LAYOUT,
    "Networks": tensors.NETWORKS,
    "Loops": structure.LOOPS,
    "Adapter steps": adapters.STEPS,
}

OPS: dict[str, Op] = {}
for _family, _rows in FAMILIES.items():
    for _row in _rows:
        _row.family = _family
        OPS[_row.name] = _row
