"""Rules for the functions that make and round decimals."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import ConversionError, TypeMismatch, shorten
from tyval._language.check import exact
from tyval._language.check.coercion import adapt, is_text_literal
from tyval._language.check.functions import Arguments, rule
from tyval._language.check.pointwise import applied
from tyval._language.check.weak import Literal, Value, Weak
from tyval._language.families.decimals.family import read_numeral, with_digits
from tyval._language.families.decimals.units import MOST_DIGITS
from tyval._language.ir.nodes import Node
from tyval._language.ops import OPS
from tyval._language.types.scalars import I64, STR

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._language.check.checker import Checker

_LEAST = with_digits(0, 0)


@rule("Decimal")
def _constant(cx: Checker, args: Arguments) -> Value:
    value = args.value("digits")
    if isinstance(value, Node) and is_text_literal(value) and value.attr is not None:
        try:
            digits, exponent = read_numeral(value.attr)
        except ValueError as reason:
            raise ConversionError(f"cannot convert {shorten(value.attr)} to a decimal: {reason}", value.span) from None
        before = len(digits.lstrip("+-0")) + exponent
        return adapt(cx, value, with_digits(max(before, 0), min(max(-exponent, 0), MOST_DIGITS)))
    (joined,) = exact.joined(cx, [value], _LEAST)
    if not exact.is_exact(joined):
        message = f"Decimal takes a literal or an integer, and this {value.type.element} does not tell its scale"
        raise TypeMismatch(f"{message}; state that, as in `x as decimal(15, 2)`")
    return joined


@rule("divide")
def _divide(cx: Checker, args: Arguments) -> Value:
    return rounded(cx, "divide", [args.value("a"), args.value("b")], args)


@rule("round_decimal")
def _round_decimal(cx: Checker, args: Arguments) -> Value:
    return rounded(cx, "round_decimal", [args.value("x")], args)


def rounded(cx: Checker, name: str, values: Sequence[Value], args: Arguments) -> Node:
    """A row on decimals that ends in the arguments `digits` and `rounding`."""
    neighbour = next((value.type.element for value in values if exact.is_exact(value)), _LEAST)
    operands = []
    for value in exact.joined(cx, values, neighbour):
        if isinstance(value, Weak) and value.kind == "none":
            value = adapt(cx, value, neighbour)
        if not (isinstance(value, Node) and exact.is_exact(value)):
            element = value.type.element
            raise TypeMismatch(f"{args.name} takes decimals and integers, not {element}", source=element)
        operands.append(value)
    digits = args.constant("digits", "a constant integer, since it is the result's scale", int)
    rounding = args.constant("rounding", "constant text", str)
    operands += adapt(cx, Literal(digits, args.expr("digits").span), I64), cx.build.const(rounding, STR)
    return applied(cx, OPS[name], OPS[name].overloads[0], operands, operands[0].type.element)
