"""Parts of dates and times, making them from parts, and moving them by the calendar or between zones."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from tyval._base.errors import Error, TypeMismatch, shorten
from tyval._language.families.date import DATE
from tyval._language.families.time.arithmetic import POINT, bounds_of
from tyval._language.families.time.clock import TIME
from tyval._language.families.time.moments import DATETIME, datetime_of, instant_ticks, local_ticks, midnight
from tyval._language.families.time.ticks import none_together, scaled, step
from tyval._language.families.time.units import datetime_bounds, per_second, unit_of, zone_of
from tyval._language.ops import Op, Overload, add_rows, sig
from tyval._language.types.scalars import I64

if TYPE_CHECKING:
    from collections.abc import Callable, Collection

    from tyval._language.ir.builder import NodeBuilder
    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type

_CALENDAR_STEPS = "year", "quarter", "month", "week", "day"
_CLOCK_STEPS = {"hour": 3600 * 10**9, "minute": 60 * 10**9, "second": 10**9, "millisecond": 10**6, "microsecond": 10**3}
_AMBIGUOUS, _MISSING = ("raise", "earliest", "latest"), ("raise", "forward", "shift")
_POLICIES = "ambiguous='raise', missing='raise'"


def _first_type(node: Node) -> Type:
    return node.args[0].type.element


def _days(build: NodeBuilder, node: Node, value: Node) -> Node:
    """The day that the first operand's clocks show."""
    type_ = _first_type(node)
    return value if type_ is DATE else step(build, "days_of_ticks", local_ticks(build, type_, value), per_second(type_))


def _of_day(build: NodeBuilder, node: Node, value: Node) -> Node:
    return build.apply(f"{node.op.name}_of_days", _days(build, node, value))


def _of_clock(part: str, build: NodeBuilder, node: Node, ticks: Node) -> Node:
    type_ = _first_type(node)
    return step(build, f"{part}_of_ticks", local_ticks(build, type_, ticks), per_second(type_))


def _part(kinds: str, part: str) -> Overload:
    return sig(f"{kinds} -> {'time' if part == 'clock' else 'i32'}", becomes=functools.partial(_of_clock, part))


def _on_the_hour(build: NodeBuilder, node: Node, hour: Node) -> Node:
    return step(build, "clock_of_parts", hour, 0, 0, 0)


def _from_parts(build: NodeBuilder, node: Node, *given: Node) -> Node:
    parts = none_together(build, given)
    start = midnight(build, DATETIME, build.apply("days_of_parts", *parts[:3]))
    return build.apply("add", start, build.apply("clock_of_parts", *parts[3:]))


def _word(node: Node, parameter: str, choices: Collection[str] = ()) -> str:
    """An operand that must be constant text."""
    if node.op.name != "const" or not isinstance(node.attr, str):
        raise TypeMismatch(f"{parameter} must be constant text", node.span)
    if choices and node.attr not in choices:
        raise TypeMismatch(
            f"{parameter} is one of {', '.join(map(repr, choices))}, not {shorten(node.attr)}", node.span
        )
    return node.attr


def _with_choices(value: Node, _: Node, ambiguous: Node, missing: Node) -> Type:
    _word(ambiguous, "ambiguous", _AMBIGUOUS)
    _word(missing, "missing", _MISSING)
    return value.type.element


def _in_zone(value: Node, zone: Node) -> Type:
    try:
        return datetime_of(unit_of(value.type.element), _word(zone, "the zone") or " ")
    except Error as error:
        raise error._at(zone.span) from None


def _astimezone_type(value: Node, zone: Node) -> Type:
    if not zone_of(source := value.type.element):
        raise TypeMismatch(f"{source} has no zone to start from; give it one with localize(t, zone)", source=source)
    return _in_zone(value, zone)


def _localize_type(value: Node, zone: Node, *choices: Node) -> Type:
    if zone_of(source := _with_choices(value, zone, *choices)):
        raise TypeMismatch(f"{source} has a zone already; see it in another with astimezone(t, zone)", source=source)
    return _in_zone(value, zone)


def _astimezone(build: NodeBuilder, node: Node, ticks: Node, zone: Node) -> Node:
    return scaled(build, ticks, 1, bounds_of(node.type.element))


def _localize(build: NodeBuilder, node: Node, ticks: Node, zone: Node, ambiguous: Node, missing: Node) -> Node:
    made = instant_ticks(build, node.type.element, ticks, ambiguous, missing)
    return scaled(build, ticks, 1) if made is ticks else made


def _shift(
    row: str, each: int, build: NodeBuilder, node: Node, value: Node, count: Node, ambiguous: Node, missing: Node
) -> Node:
    type_ = node.type.element
    days = step(build, row, _days(build, node, value), count, each)
    if type_ is DATE:
        return days
    bounds = datetime_bounds(unit_of(type_))
    local = step(build, "ticks_on_day", local_ticks(build, type_, value), days, per_second(type_), *bounds)
    return instant_ticks(build, type_, local, ambiguous, missing, value)


def _truncated_type(value: Node, unit: Node) -> Type:
    type_ = value.type.element
    _word(
        unit, f"a unit for {type_}", [*_CALENDAR_STEPS * (type_ is not TIME), *list(_CLOCK_STEPS) * (type_ is not DATE)]
    )
    return type_


def _truncate(build: NodeBuilder, node: Node, value: Node, unit: Node) -> Node:
    type_ = node.type.element
    if unit.attr in _CLOCK_STEPS:
        size = max(1, _CLOCK_STEPS[unit.attr] * per_second(type_) // 10**9)
        local = step(build, "floor_ticks", local_ticks(build, type_, value), size, *datetime_bounds(unit_of(type_)))
        return instant_ticks(build, type_, local, "not after the hint", "forward", value)
    days = _days(build, node, value)
    days = days if unit.attr == "day" else build.apply(f"{unit.attr}_start_of_days", days)
    return days if type_ is DATE else midnight(build, type_, days)


def _typed_by_constants(operands: str, result: Callable[..., Type], becomes: Callable[..., Node]) -> Overload:
    return sig(f"{operands} -> ", result=result, sees_constants=True, becomes=becomes, fails=True)


def _adding(name: str, row: str, each: int, doc: str) -> Op:
    overload = _typed_by_constants(f"{POINT}, i64, str, str", _with_choices, functools.partial(_shift, row, each))
    return Op(name, f"{name}(t, n, {_POLICIES})", doc, overload)


_OF_DAY = sig(f"{POINT} -> i32", becomes=_of_day)
_CLOCKS = "datetime|time"
add_rows(
    "Time",
    *(Op(part, None, "", sig("datetime -> i32", becomes=_of_day)) for part in ("year", "month", "day")),
    Op("hour", "t.hour", "From 0 to 23.", _part(_CLOCKS, "hour")),
    Op("minute", "t.minute", "From 0 to 59.", _part(_CLOCKS, "minute")),
    Op("second", "t.second", "From 0 to 59.", _part(_CLOCKS, "second")),
    Op("microsecond", "t.microsecond", "From 0 to 999,999.", _part(_CLOCKS, "microsecond")),
    Op("nanosecond", "t.nanosecond", "Those beyond the microseconds, from 0 to 999.", _part("datetime", "nanosecond")),
    Op("days", "x.days", "The whole days of a duration, rounded down.", _part("timedelta", "days")),
    Op("seconds", "x.seconds", "The whole seconds beyond `days`. For all of them, use `total_seconds`.", _part("timedelta", "seconds")),
    Op("microseconds", "x.microseconds", "The whole microseconds beyond `seconds`.", _part("timedelta", "microsecond")),
    Op("weekday", "weekday(t)", "From 0 for Monday to 6 for Sunday.", _OF_DAY),
    Op("isoweekday", "isoweekday(t)", "From 1 for Monday to 7 for Sunday.", _OF_DAY),
    Op("day_of_year", "day_of_year(t)", "From 1 to 366.", _OF_DAY),
    Op("iso_week", "iso_week(t)", "The week of ISO 8601, from 1 to 53. It may belong to the year before or after.", _OF_DAY),
    Op("quarter", "quarter(t)", "From 1 to 4.", _OF_DAY),
    Op(
        "date", "date(year, month, day)", "A date from its parts. `date(t)` is the day of a datetime, in its zone.",
        sig("i64, i64, i64 -> date", becomes="days_of_parts", fails=True), sig(f"{POINT} -> date", becomes=_days),
    ),
    Op(
        "time", "time(hour=0, minute=0, second=0, microsecond=0)",
        "A time of day from its parts. `time(t)` is that of a datetime, in its zone and to the microsecond.",
        sig("i64, i64, i64, i64 -> time", becomes="clock_of_parts", fails=True),
        sig("i64 -> time", becomes=_on_the_hour, fails=True), _part("datetime", "clock"),
    ),
    Op(
        "datetime", "datetime(year, month, day, hour=0, minute=0, second=0, microsecond=0)", "A datetime without a zone.",
        sig(f"{', '.join([I64.name] * 7)} -> datetime", becomes=_from_parts, fails=True),
    ),
    Op(
        "truncate", "truncate(t, unit)",
        "The start of the `'year'`, `'quarter'`, `'month'`, `'week'` (a Monday), `'day'`, `'hour'`, `'minute'`, `'second'`, "
        "`'millisecond'` or `'microsecond'`, in the zone of `t`.",
        _typed_by_constants(f"{POINT}|time, str", _truncated_type, _truncate),
    ),
    _adding("add_days", "shift_days", 1, "The same time of day, so many days on. The choices are those of `localize`."),
    _adding("add_months", "shift_months", 1, "The same for months. A day that the month lacks becomes its last."),
    _adding("add_years", "shift_months", 12, "The same for years."),
    Op(
        "astimezone", "astimezone(t, zone)", "The same instant, seen in another zone.",
        _typed_by_constants("datetime, str", _astimezone_type, _astimezone),
    ),
    Op(
        "localize", f"localize(t, zone, {_POLICIES})",
        "The instant at which the zone's clocks show `t`. For a time that they show twice, `ambiguous` may be `'earliest'` or "
        "`'latest'`. For one that they skip, `missing` may be `'forward'`, to the end of the gap, or `'shift'`, by its length.",
        _typed_by_constants("datetime, str, str, str", _localize_type, _localize),
    ),
)  # fmt: skip
