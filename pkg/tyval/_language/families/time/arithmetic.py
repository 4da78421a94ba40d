"""Operators on times and durations, and making a duration from numbers."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from tyval._base.errors import TypeMismatch
from tyval._language.families.date import DATE
from tyval._language.families.means import count_or_none
from tyval._language.families.time.counted import Counted
from tyval._language.families.time.moments import datetime_of, midnight
from tyval._language.families.time.spans import TIMEDELTA, timedelta_of
from tyval._language.families.time.ticks import NUMBER, none_together, scaled, step
from tyval._language.families.time.units import ANY_TICKS, DAY, finest, per_second, unit_of, zone_of
from tyval._language.ir.nodes import is_known
from tyval._language.ops import OPS, Op, Overload, add_rows, order_as_physical, sig
from tyval._language.types.base import tensor_of
from tyval._language.types.family import way_out
from tyval._language.types.scalars import BOOL, F64, I8, I64, I128

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from tyval._language.ir.builder import NodeBuilder
    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type

POINT = "datetime|date"
_MICROSECONDS_IN = DAY * 10**6, 10**6, 1, 1000, 60 * 10**6, 3600 * 10**6, 7 * DAY * 10**6
"""For each parameter of `timedelta`."""


def bounds_of(type_: Type) -> tuple[int, int]:
    assert isinstance(type_._family, Counted)
    return type_._family.bounds(type_)


def _types(node: Node) -> list[Type]:
    return [arg.type.element for arg in node.args]


def _as(build: NodeBuilder, number: Node, type_: Type) -> Node:
    return number if number.type.element is type_ else build.pointwise(OPS["convert"], (number,), type_)


def _counts(build: NodeBuilder, node: Node, operands: Sequence[Node]) -> list[tuple[Node, int]]:
    """Each operand's ticks, and how many make a second. A date is its midnight, in the other's zone."""
    types = _types(node)
    in_seconds = datetime_of("s", max(map(zone_of, types)))
    return [
        (midnight(build, in_seconds, operand), 1) if type_ is DATE else (operand, per_second(type_))
        for operand, type_ in zip(operands, types, strict=True)
    ]


def _require_one_kind_of_clock(left: Type, right: Type) -> None:
    if left._family is right._family and bool(zone_of(left)) != bool(zone_of(right)):
        raise TypeMismatch(f"{left} and {right} have no common type{way_out(left, right)}", source=left, target=right)


def _unit_for(*types: Type) -> str:
    return finest(*[unit_of(type_) for type_ in types if type_ is not DATE] or ["us"])


def _difference_type(left: Type, right: Type) -> Type:
    _require_one_kind_of_clock(left, right)
    return timedelta_of(_unit_for(left, right))


def _moved_type(left: Type, right: Type) -> Type:
    return datetime_of(_unit_for(left, right), zone_of(left) or zone_of(right))


def _order_type(left: Type, right: Type) -> Type:
    _require_one_kind_of_clock(left, right)
    return BOOL


def _combine(sign: int, build: NodeBuilder, node: Node, *operands: Node) -> Node:
    (left, first), (right, second) = _counts(build, node, operands)
    each, bounds = per_second(node.type.element), bounds_of(node.type.element)
    return step(build, "combine_ticks", left, right, each // first, sign * each // second, *bounds)


def _move_date(sign: int, build: NodeBuilder, node: Node, *operands: Node) -> Node:
    at = _types(node).index(DATE)
    return step(build, "shift_days", operands[at], operands[1 - at], sign * DAY * per_second(_types(node)[1 - at]))


def _order(build: NodeBuilder, node: Node, *operands: Node) -> Node:
    """Exact, although the finer unit may lack the coarser one's value."""
    if _types(node) == [DATE, DATE]:
        return build.apply(node.op.name, *operands)
    (left, first), (right, second) = _counts(build, node, operands)
    if first == second:
        return build.apply(node.op.name, left, right)
    order = step(build, "order_ticks", left, right, max(1, second // first), max(1, first // second))
    return build.apply(node.op.name, order, build.const(0, I8))


def _in_unit(build: NodeBuilder, ticks: Node, type_: Type, each: int) -> Node:
    return ticks if per_second(type_) == each else scaled(build, ticks, each // per_second(type_))


def _in_one_unit(name: str, build: NodeBuilder, node: Node, *operands: Node) -> Node:
    types = _types(node)
    each = max(map(per_second, types))
    return build.apply(name, *[_in_unit(build, *pair, each) for pair in zip(operands, types, strict=True)])


def _scaled_type(*types: Type) -> Type:
    """Python keeps microseconds of a quotient, whatever the unit was."""
    return timedelta_of(finest("us", *[unit_of(type_) for type_ in types]))


def _product_type(left: Type, right: Type) -> Type:
    return _scaled_type(left, right) if "float" in (left.kind, right.kind) else left if left._family else right


def _by_number(count: str, real: str, build: NodeBuilder, node: Node, *operands: Node) -> Node:
    types, result = _types(node), node.type.element
    at = 0 if types[0]._family else 1
    ticks, number = _in_unit(build, operands[at], types[at], per_second(result)), operands[1 - at]
    if types[1 - at].kind == "float":
        return build.apply(real, ticks, _as(build, number, F64))
    most = [bounds_of(result)[1]] * (node.op.name == "mul")
    return step(build, count, ticks, _as(build, number, I64), *most)


def microseconds(build: NodeBuilder, amounts: Sequence[tuple[Node, int]]) -> Node:
    """The sum of numbers that each count so many microseconds, rounded once as Python rounds it."""
    total, spare = None, None
    counted = {each: amount for amount, each in amounts if not (is_known(amount) and amount.attr == 0)}
    units = sorted(counted)
    for each, amount in zip(units, none_together(build, [counted[each] for each in units]), strict=True):
        if amount.type.element.kind == "float":
            real = _as(build, amount, F64)
            amount, left_over, each = step(build, "whole_ticks", real, each), step(build, "spare_ticks", real, each), 1
            spare = build.apply("add", spare, left_over) if spare else left_over
        amount = _as(build, amount, I64)
        total = (
            step(build, "combine_ticks", total, amount, 1, each, *ANY_TICKS) if total else scaled(build, amount, each)
        )
    total = total or scaled(build, build.const(0, I64), 1)
    return build.apply("round_ticks", total, spare) if spare else total


def _made(build: NodeBuilder, node: Node, *amounts: Node) -> Node:
    return microseconds(build, list(zip(amounts, _MICROSECONDS_IN, strict=True)))


def _wide_total(build: NodeBuilder, node: Node, name: str, *operands: Node) -> Node:
    return build.emit(name, operands, tensor_of(I128, node.type.shape), node.attr._replace(ddof=0))


def _total(build: NodeBuilder, node: Node, *operands: Node) -> Node:
    total = _as(build, _wide_total(build, node, node.op.name, *operands), I64)
    return scaled(build, total, 1, bounds_of(node.type.element))


def _list_total(build: NodeBuilder, node: Node, ticks: Node) -> Node:
    total = _as(build, build.nested("list_sum", (ticks,), I128, "raise"), I64)
    return scaled(build, total, 1, bounds_of(node.type.element))


def _mean(build: NodeBuilder, node: Node, *operands: Node) -> Node:
    """The exact total over the count, to nearest even."""

    def wide(name: str, left: Node, right: Node | int) -> Node:
        return build.apply(name, left, build.const(right, I128) if isinstance(right, int) else right)

    factor = per_second(node.type.element) // per_second(_types(node)[0])
    total = wide("mul", _wide_total(build, node, "sum", *operands), factor)
    count = _as(build, count_or_none(build, node, *operands), I128)
    quotient = wide("floordiv", total, count)
    twice = wide("add", wide("mul", wide("mod", total, count), 2), wide("bitand", quotient, 1))
    return _as(build, wide("add", quotient, _as(build, wide("gt", twice, count), I128)), I64)


def _total_seconds(build: NodeBuilder, node: Node, ticks: Node) -> Node:
    return step(build, "ratio_of_ticks", ticks, per_second(_types(node)[0]))


def _timestamp_type(type_: Type) -> Type:
    if not zone_of(type_):
        raise TypeMismatch(
            f"{type_} has no zone, so it is no instant; give it one, as in localize(t, 'UTC')", source=type_
        )
    return F64


def _from_timestamp(build: NodeBuilder, node: Node, seconds: Node) -> Node:
    return scaled(build, microseconds(build, [(seconds, 10**6)]), 1, bounds_of(node.type.element))


def _forms(
    operands: str, result: str | Callable[..., Type], becomes: Callable[..., Node], over: str = ""
) -> list[Overload]:
    """With `over`, also for two operands of one type, which lets a text literal stand for either."""
    properties: dict[str, Any] = {"result": result, "becomes": becomes, "fails": True}
    return [sig(f"{each} -> ", **properties) for each in operands.split("; ")] + [
        sig("T, T -> ", over, **properties)
    ] * bool(over)


_part = functools.partial
_SPANS = "timedelta, timedelta"
for _op in OPS.values():
    if _op.holds_if:
        _op.extend(
            sig(f"{POINT}, {POINT} -> bool", result=_order_type, becomes=_order),
            sig(f"{_SPANS} -> bool", becomes=_order),
        )
order_as_physical("datetime timedelta time")
OPS["add"].extend(
    *_forms("datetime, timedelta; timedelta, datetime", _moved_type, _part(_combine, 1)),
    *_forms("date, timedelta; timedelta, date", "date", _part(_move_date, 1)),
    *_forms(_SPANS, _difference_type, _part(_combine, 1), "timedelta"),
)
OPS["sub"].extend(
    # None takes the type of the first that fits, and `now - shipped` is the usual case.
    *_forms(f"{POINT}, {POINT}", _difference_type, _part(_combine, -1), "date datetime"),
    *_forms("datetime, timedelta", _moved_type, _part(_combine, -1)),
    *_forms("date, timedelta", "date", _part(_move_date, -1)),
    *_forms(_SPANS, _difference_type, _part(_combine, -1), "timedelta"),
)
OPS["mul"].extend(
    *_forms(
        f"timedelta, {NUMBER}; {NUMBER}, timedelta",
        _product_type,
        _part(_by_number, "ticks_times_count", "ticks_times_real"),
    )
)
OPS["div"].extend(
    *_forms(f"timedelta, {NUMBER}", _scaled_type, _part(_by_number, "ticks_over_count", "ticks_over_real")),
    *_forms(_SPANS, "f64", _part(_in_one_unit, "ratio_of_ticks"), "timedelta"),
)
OPS["floordiv"].extend(
    *_forms("timedelta, integer", _scaled_type, _part(_by_number, "floordiv", "")),
    *_forms(_SPANS, "i64", _part(_in_one_unit, "floordiv"), "timedelta"),
)
OPS["mod"].extend(*_forms(_SPANS, _difference_type, _part(_in_one_unit, "mod"), "timedelta"))
for _name in "sum", "cumsum", "rolling_sum":
    OPS[_name].extend(sig("T -> T", "timedelta", becomes=_total))
OPS["list_sum"].extend(sig("T -> T", "timedelta", becomes=_list_total))
OPS["mean"].extend(sig("T -> timedelta", "timedelta", result=_scaled_type, becomes=_mean))
for _name in "neg", "abs":
    OPS[_name].extend(sig("T -> T", "timedelta", becomes=_name))

add_rows(
    "Time",
    Op(
        "timedelta",
        "timedelta(days=0, seconds=0, microseconds=0, milliseconds=0, minutes=0, hours=0, weeks=0)",
        "A duration, rounded to microseconds.",
        sig(f"{', '.join([NUMBER] * 7)} -> {TIMEDELTA}", becomes=_made, fails=True),
    ),
    Op("total_seconds", "total_seconds(x)", "A duration in seconds.", sig("timedelta -> f64", becomes=_total_seconds)),
    Op(
        "timestamp",
        "timestamp(t)",
        "The seconds since 1970 in UTC, for a datetime with a zone.",
        sig("datetime -> f64", result=_timestamp_type, becomes=_total_seconds),
    ),
    Op(
        "from_timestamp",
        "from_timestamp(x)",
        "The instant so many seconds after 1970 began in UTC, rounded to microseconds.",
        sig(f"{NUMBER} -> datetime", result=lambda _: datetime_of("us", "UTC"), becomes=_from_timestamp, fails=True),
    ),
)
