"""The physical rows, on counts of units, and the steps in which erasure uses them."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING, Any

from tyval._language.ops import OPS, Binder, Cost, Op, add_rows, sig
from tyval._language.ops.text import FORMAT_COST
from tyval._language.types.scalars import I64, I128

if TYPE_CHECKING:
    from collections.abc import Callable

    from tyval._language.ir.builder import NodeBuilder
    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type

WORD_DIGITS, MOST_DIGITS = 18, 38
QUIETLY, WITH_FLAG, NEVER = range(3)
"""How a kernel may round."""

_EXACT, _BELOW_HALF, _HALF, _ABOVE_HALF = range(4)
ROUNDINGS: dict[str, Callable[[int, bool, bool], bool]] = {
    "nearest_even": lambda rest, is_odd, is_negative: rest == _ABOVE_HALF or (rest == _HALF and is_odd),
    "toward_zero": lambda rest, is_odd, is_negative: False,
    "nearest_away": lambda rest, is_odd, is_negative: rest >= _HALF,
    "up": lambda rest, is_odd, is_negative: rest != _EXACT and not is_negative,
    "down": lambda rest, is_odd, is_negative: rest != _EXACT and is_negative,
    "to_odd": lambda rest, is_odd, is_negative: rest != _EXACT and not is_odd,
}
"""Whether each takes a magnitude away from zero."""


def cases_of(rounding: str) -> int:
    """A bit for each case, in the order of the kernels' `rounds_away`."""
    return sum(ROUNDINGS[rounding](case % 4, bool(case & 4), bool(case & 8)) << case for case in range(16))


def physical_for(precision: int) -> Type:
    return I64 if precision <= WORD_DIGITS else I128


def step(build: NodeBuilder, name: str, *operands: Node | int) -> Node:
    return build.apply(name, *[build.const(x, I64) if isinstance(x, int) else x for x in operands])


def resized(build: NodeBuilder, units: Node, physical: Type) -> Node:
    """The same count, which the type is known to hold."""
    if units.type.element is physical:
        return units
    if units.type.element.bits == 128:
        return build.apply("low_word", units)
    return build.pointwise(OPS["adapt"], (units,), physical)


def raised(build: NodeBuilder, units: Node, shift: int, physical: Type) -> Node:
    """`units * 10 ** shift`, which the type is known to hold."""
    if not shift:
        return resized(build, units, physical)
    factor = build.const(10**shift, physical_for(shift))
    return product(build, units, factor, physical)


def product(build: NodeBuilder, left: Node, right: Node, physical: Type) -> Node:
    """Which the type is known to hold."""
    if physical is I128 and left.type.element is right.type.element is I64:
        return build.apply("multiply_words", left, right)
    return build.apply("mul", resized(build, left, physical), resized(build, right, physical), policy="wrap")


def rescaled(
    build: NodeBuilder,
    units: Node,
    shift: int,
    precision: int,
    may_round: int = NEVER,
    rounding: str = "toward_zero",
    zeros: int = 0,
) -> Node:
    """`units * 10 ** shift`, made whole, with `zeros` after it. It fails beyond the precision."""
    name = "rescale_to_word" if physical_for(precision) is I64 else "rescale_to_wide"
    units = resized(build, units, I64) if units.type.element.bits < 64 else units
    return step(build, name, units, shift, zeros, precision, cases_of(rounding), may_round)


def _packed(*fields: int) -> bytes:
    return struct.pack(f"{len(fields)}i", *fields)


def _kernel(name: str, doc: str, text: str, fields: int, cost: Cost, over: str = "", **properties: Any) -> Op:
    """`fields` more operands are the kernel's parameters."""
    text = text.replace(" ->", ", i64" * fields + " ->")
    binder = Binder(fields, _packed) if fields else None
    return Op(name, None, doc, sig(text, over, "c", cost=cost, binder=binder, **{"fails": True} | properties))


_BOTH = "i64 i128"

add_rows(
    "Decimals",
    _kernel("rescale_to_word", "Units at another scale, within a precision of up to 18.", "T -> i64", 5, Cost(4, alone=60), _BOTH),
    _kernel("rescale_to_wide", "The same, for a larger precision.", "T -> i128", 5, Cost(4, alone=60), _BOTH),
    _kernel("add_units", "A sum or a difference at one scale, within 38 digits.", "i128, i128 -> i128", 3, Cost(6)),
    _kernel("multiply_units", "A product within 38 digits.", "i128, T -> i128", 0, Cost(6), _BOTH),
    _kernel("multiply_words", "The whole product.", "i64, i64 -> i128", 0, Cost(1), fails=False),
    _kernel("divide_units", "A quotient, rounded once.", "i128, i128 -> i128", 5, Cost(200)),
    _kernel("remainder_of_units", "What a quotient that is rounded toward zero leaves.", "i128, i128 -> i128", 1, Cost(200)),
    _kernel("check_total", "A total within 38 digits.", "i128 -> i128", 0, Cost(2)),
    _kernel("low_word", "The low 64 bits.", "i128 -> i64", 0, Cost(1), fails=False),
    _kernel("spell_units", "A decimal's digits, with all that its scale has after the point.", "T -> str", 2, Cost(100, 0), _BOTH),
    Op("format_units", None, "A decimal in a format specification, given its scale.", sig("i128, i64, str -> str", home="text.formats", fails=True, cost=FORMAT_COST)),
    _kernel("parse_units", "The units that a numeral spells exactly.", "str -> i128", 2, Cost(20, 3)),
    _kernel("units_to_f64", "The nearest `f64`.", "T -> f64", 2, Cost(100), _BOTH),
)  # fmt: skip
