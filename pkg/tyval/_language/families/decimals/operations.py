"""The operations on decimals: the type that each gives, and the steps on units that it becomes.

A result has room for every value that its operands' types allow, up to 38 digits. So only an operation that runs into
that bound, or that divides, can fail, and the others are plain integer arithmetic.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from tyval._base.errors import TypeMismatch, shorten
from tyval._language.families.decimals.adapters import digits_of
from tyval._language.families.decimals.family import with_digits
from tyval._language.families.decimals.units import (
    MOST_DIGITS,
    QUIETLY,
    ROUNDINGS,
    WITH_FLAG,
    cases_of,
    physical_for,
    product,
    raised,
    rescaled,
    resized,
    step,
)
from tyval._language.families.means import count_or_none
from tyval._language.ops import OPS, Op, add_rows, defined, sig
from tyval._language.types.base import tensor_of
from tyval._language.types.scalars import I128

if TYPE_CHECKING:
    from collections.abc import Callable

    from tyval._language.ir.builder import NodeBuilder
    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type

_QUOTIENT_SCALE = 12


def _digits(node: Node) -> tuple[int, int]:
    return digits_of(node.type.element)


def _joint(left: Type, right: Type) -> tuple[int, int]:
    (left_before, left_after), (right_before, right_after) = digits_of(left), digits_of(right)
    return max(left_before, right_before), max(left_after, right_after)


def _operand_types(node: Node) -> list[Type]:
    return [arg.type.element for arg in node.args]


def _sum_type(left: Type, right: Type) -> Type:
    before, after = _joint(left, right)
    return with_digits(before + 1, after)


def _add(build: NodeBuilder, node: Node, left: Node, right: Node, *, subtracts: bool) -> Node:
    before, after = _joint(*_operand_types(node))
    shifts = [after - _digits(arg)[1] for arg in node.args]
    if before + 1 + after > MOST_DIGITS:
        return step(build, "add_units", resized(build, left, I128), resized(build, right, I128), *shifts, +subtracts)
    physical = node.type.element._physical
    left, right = raised(build, left, shifts[0], physical), raised(build, right, shifts[1], physical)
    return build.apply(node.op.name, left, right, policy="wrap")


def _product_type(left: Type, right: Type) -> Type:
    before, after = map(sum, zip(digits_of(left), digits_of(right), strict=True))
    if after > MOST_DIGITS:
        raise TypeMismatch(
            f"the product of {left} and {right} has {after} digits after the point, and a decimal has at most "
            f"{MOST_DIGITS}; round an operand first"
        )
    return with_digits(before, after)


def _multiply(build: NodeBuilder, node: Node, left: Node, right: Node) -> Node:
    if sum(type_._parameters[0] for type_ in _operand_types(node)) <= MOST_DIGITS:
        return product(build, left, right, node.type.element._physical)
    return build.apply("multiply_units", resized(build, left, I128), right)


def _compare(build: NodeBuilder, node: Node, *operands: Node) -> Node:
    before, after = _joint(*_operand_types(node))
    aligned = []
    for arg, units in zip(node.args, operands, strict=True):
        if _digits(arg)[0] + after > MOST_DIGITS:
            # What would not fit at the finer scale is beyond every value of the other operand, and so is this bound.
            bound = 10 ** (MOST_DIGITS - after + _digits(arg)[1])
            units = build.apply("minimum", units, build.const(bound, units.type.element))
            units = build.apply("maximum", units, build.const(-bound, units.type.element))
        aligned.append(raised(build, units, after - _digits(arg)[1], physical_for(before + after)))
    return build.apply(node.op.name, *aligned)


def _check_place(digits: int, rounding: str) -> None:
    if abs(digits) > MOST_DIGITS:
        raise TypeMismatch(f"a decimal is rounded to between -{MOST_DIGITS} and {MOST_DIGITS} digits, not {digits}")
    if rounding not in ROUNDINGS:
        raise TypeMismatch(f"rounding for a decimal is one of {', '.join(ROUNDINGS)}; not {shorten(rounding)}")


def _with_constants(result: Callable[..., Type]) -> Callable[..., Type]:
    """For a row that ends in `digits` and `rounding`."""
    return lambda *args: result(*[arg.type.element for arg in args[:-2]], args[-2].attr, args[-1].attr)


def _rounded_type(x: Type, digits: int = 0, rounding: str = "nearest_even") -> Type:
    _check_place(digits, rounding)
    before, after = digits_of(x)
    return with_digits(max(before, -digits) + (digits < after), max(digits, 0))


def _round(build: NodeBuilder, node: Node, units: Node, digits: Node, rounding: Node) -> Node:
    return _to_place(build, node, units, rounding=rounding.attr, digits=digits.attr)


def _to_place(build: NodeBuilder, node: Node, units: Node, *, rounding: str, digits: int = 0) -> Node:
    (before, after), result = _digits(node.args[0]), node.type.element
    if after <= digits <= MOST_DIGITS - before:
        return raised(build, units, digits - after, result._physical)
    return rescaled(build, units, digits - after, result._parameters[0], QUIETLY, rounding, max(-digits, 0))


def _quotient_type(left: Type, right: Type, digits: int | None = None, rounding: str = "nearest_even") -> Type:
    digits = max(_QUOTIENT_SCALE, _joint(left, right)[1]) if digits is None else digits
    _check_place(digits, rounding)
    return with_digits(max(digits_of(left)[0] + digits_of(right)[1], -digits) + 1, max(digits, 0))


def _quotient(
    build: NodeBuilder, result: Type, left: Node, right: Node, shift: int, digits: int, rounding: str, flag: int
) -> Node:
    """`shift` is the divisor's scale less the dividend's."""
    operands = resized(build, left, I128), resized(build, right, I128)
    fields = shift + digits, max(-digits, 0), result._parameters[0], cases_of(rounding), flag
    return resized(build, step(build, "divide_units", *operands, *fields), result._physical)


def _shift(node: Node) -> int:
    return _digits(node.args[1])[1] - _digits(node.args[0])[1]


def _divide(build: NodeBuilder, node: Node, left: Node, right: Node, *place: Node) -> Node:
    digits, rounding = [constant.attr for constant in place] or (_digits(node)[1], "nearest_even")
    return _quotient(build, node.type.element, left, right, _shift(node), digits, rounding, WITH_FLAG)


def _whole_quotient(build: NodeBuilder, node: Node, left: Node, right: Node) -> Node:
    return _quotient(build, node.type.element, left, right, _shift(node), 0, "toward_zero", QUIETLY)


def _remainder_type(left: Type, right: Type) -> Type:
    return with_digits(min(digits_of(left)[0], digits_of(right)[0]), _joint(left, right)[1])


def _remainder(build: NodeBuilder, node: Node, left: Node, right: Node) -> Node:
    rest = step(build, "remainder_of_units", resized(build, left, I128), resized(build, right, I128), _shift(node))
    return resized(build, rest, node.type.element._physical)


def _on_units(build: NodeBuilder, node: Node, units: Node) -> Node:
    """For what cannot overflow, since a decimal's range is symmetric."""
    return resized(build, build.apply(node.op.name, units, policy="wrap"), node.type.element._physical)


def _total_type(element: Type) -> Type:
    return with_digits(MOST_DIGITS, digits_of(element)[1])


def _total(build: NodeBuilder, node: Node, units: Node, *others: Node, name: str = "") -> Node:
    """A total that saturates is beyond 38 digits too."""
    options = node.attr._replace(overflow="saturate", ddof=0)
    total = build.emit(name or node.op.name, (units, *others), tensor_of(I128, node.type.shape), options)
    return build.apply("check_total", total)


def _list_total(build: NodeBuilder, node: Node, units: Node) -> Node:
    return build.apply("check_total", build.nested("list_sum", (units,), I128, "saturate"))


def _mean_type(element: Type) -> Type:
    return with_digits(MOST_DIGITS, max(_QUOTIENT_SCALE, digits_of(element)[1]))


def _mean(build: NodeBuilder, node: Node, units: Node, *groups: Node) -> Node:
    total = _total(build, node, units, *groups, name="sum")
    count = count_or_none(build, node, units, *groups)
    shift, digits = -_digits(node.args[0])[1], _digits(node)[1]
    return _quotient(build, node.type.element, total, count, shift, digits, "nearest_even", WITH_FLAG)


def _format(build: NodeBuilder, node: Node, units: Node, spec: Node) -> Node:
    return step(build, "format_units", resized(build, units, I128), _digits(node.args[0])[1], spec)


def _extend(name: str, text: str, becomes: str | Callable[..., Any], **properties: Any) -> None:
    OPS[name].extend(sig(text, "decimal", becomes=becomes, **properties))


_UNARY, _BINARY = "T -> decimal", "T, decimal -> decimal"

_extend("add", _BINARY, functools.partial(_add, subtracts=False), result=_sum_type, fails=True)
_extend("sub", _BINARY, functools.partial(_add, subtracts=True), result=_sum_type, fails=True)
_extend("mul", _BINARY, _multiply, result=_product_type, fails=True)
_extend("div", _BINARY, _divide, result=_quotient_type, fails=True)
_extend("floordiv", _BINARY, _whole_quotient, result=functools.partial(_quotient_type, digits=0), fails=True)
_extend("mod", _BINARY, _remainder, result=_remainder_type, fails=True)
_extend("neg", "T -> T", _on_units)
_extend("abs", "T -> T", _on_units)
_extend("sign", _UNARY, _on_units, result=lambda x: with_digits(1, 0))
for _name, _rounding in ("floor", "down"), ("ceil", "up"), ("trunc", "toward_zero"), ("rint", "nearest_even"):
    _extend(_name, _UNARY, functools.partial(_to_place, rounding=_rounding), result=_rounded_type)
for _op in OPS.values():
    if _op.holds_if:
        _extend(_op.name, "T, decimal -> bool", _compare)
    elif _op.picks_by_order:
        _extend(_op.name, "T, T -> T", _op.name)
_extend("format", "T, str -> str", _format, fails=True)
_extend("sum", _UNARY, _total, result=_total_type)
_extend("list_sum", _UNARY, _list_total, result=_total_type)
_extend("cumsum", _UNARY, _total, result=_total_type)
_extend("rolling_sum", _UNARY, _total, result=_total_type)
_extend("mean", _UNARY, _mean, result=_mean_type)

add_rows(
    "Decimals",
    defined("Decimal", "Decimal(digits)", "The constant that text or a literal spells, as in `Decimal('1.19')`."),
    Op("divide", "divide(a, b, digits, rounding='nearest_even')", "The quotient of decimals or integers, rounded once to `digits` after the point.", sig("T, decimal, i64, str -> decimal", "decimal", becomes=_divide, result=_with_constants(_quotient_type), sees_constants=True, fails=True)),
    Op("round_decimal", "round_decimal(x, digits, rounding)", "`round` of a decimal, whose scale becomes `digits`.", sig("T, i64, str -> decimal", "decimal", becomes=_round, result=_with_constants(_rounded_type), sees_constants=True, fails=True)),
)  # fmt: skip
