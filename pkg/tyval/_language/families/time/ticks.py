"""The physical rows on counts of ticks, which is what every time is to the engine."""

from __future__ import annotations

import functools
import struct
from typing import TYPE_CHECKING, Any

from tyval._language.families.time.units import ANY_TICKS, PER_SECOND
from tyval._language.ir.nodes import is_known
from tyval._language.ops import Binder, Cost, Op, add_rows, sig
from tyval._language.types.scalars import I64, STR

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from tyval._language.ir.builder import NodeBuilder
    from tyval._language.ir.nodes import Node


NUMBER = "integer|float"


def step(build: NodeBuilder, name: str, *operands: Node | int | str) -> Node:
    """A physical row, with Python's numbers and text as constants."""
    nodes = [build.const(x, STR if isinstance(x, str) else I64) if isinstance(x, int | str) else x for x in operands]
    return build.apply(name, *nodes)


def none_together(build: NodeBuilder, operands: Sequence[Node]) -> list[Node]:
    """Each is None where any is, so that no step fails on some of them when the result is None."""
    unknown = [operand for operand in operands if not is_known(operand)]
    if not unknown or len(operands) == 1:
        return list(operands)
    with_none = functools.partial(build.apply, "with_none_of")
    witness = functools.reduce(with_none, unknown)
    return [with_none(operand, witness) for operand in operands]


def scaled(build: NodeBuilder, ticks: Node, factor: int, bounds: tuple[int, int] = ANY_TICKS) -> Node:
    """`ticks * factor` as an `i64`, which fails outside the bounds."""
    if factor == 1 and ticks.type.element._physical is I64:
        return step(build, "bounded_ticks", ticks, *bounds)
    return step(build, "scale_ticks", ticks, factor, -(-bounds[0] // factor), bounds[1] // factor)


def rescaled(build: NodeBuilder, ticks: Node, source: str, target: str, bounds: tuple[int, int]) -> Node:
    """In another unit, which must hold it."""
    have, want = PER_SECOND[source], PER_SECOND[target]
    if want >= have:
        return scaled(build, ticks, want // have, bounds)
    return step(build, "coarsen_ticks", ticks, have // want, *bounds)


def _numbers(*values: int) -> bytes:
    return struct.pack(f"{len(values)}q", *values)


def _with_zone(name: str) -> Callable[..., bytes]:
    """Few programs have a zone or a format, so the code for them is imported when one does."""

    def bind(*values: Any) -> bytes:
        from tyval._language.families.time import frames

        return getattr(frames, name)(*values)  # type: ignore[no-any-return]

    return functools.lru_cache(maxsize=64)(bind)


def _row(name: str, doc: str, types: str, bound: str = "", bind: Any = _numbers, over: str = "", **more: Any) -> Op:
    """`bound` lists the operands that become the kernel's parameters, after those of `types`."""
    operands, result = types.split(" -> ")
    binder = Binder(len(bound.split()), bind) if bound else None
    return Op(
        name, None, doc, sig(f"{', '.join([operands, *bound.split()])} -> {result}", over, "c", binder=binder, **more)
    )


_BOUNDED, _FRAME = "i64 i64 i64", "str str"
_QUICK: dict[str, Any] = {"fails": True, "cost": Cost(2)}
_SLOW: dict[str, Any] = {"fails": True, "cost": Cost(9, alone=40)}

add_rows(
    "Time",
    Op("with_none_of", None, "The first operand, or None if either is.", sig(f"T, {NUMBER} -> T", "integer float", "lowered"), only_adds_none=True),
    _row("scale_ticks", "Times a factor, if the operand is within bounds.", "T -> i64", _BOUNDED, over="i32 i64", fails=True),
    _row("bounded_ticks", "The operand, if it is within bounds.", "i64 -> i64", "i64 i64", fails=True, only_checks="check_ticks"),
    _row("coarsen_ticks", "Over a divisor, if that leaves nothing and is within bounds.", "i64 -> i64", _BOUNDED, **_QUICK),
    _row("combine_ticks", "The sum of each operand times its factor.", "i64, i64 -> i64", f"i64 {_BOUNDED}", **_QUICK),
    _row("order_ticks", "-1, 0 or 1, for each operand times its factor.", "i64, i64 -> i8", "i64 i64", cost=Cost(2)),
    _row("floor_ticks", "The multiple of a step at or below.", "i64 -> i64", _BOUNDED, **_QUICK),
    _row("ticks_on_day", "The same time of day on another day.", "i64, i32 -> i64", _BOUNDED, **_QUICK),
    _row("clock_of_parts", "Microseconds since midnight.", "i64, i64, i64, i64 -> i64", **_QUICK),
    _row("clock_of_ticks", "Microseconds since midnight.", "i64 -> i64", "i64", cost=Cost(2)),
    *(
        _row(f"{part}_of_ticks", "A part of a time.", "i64 -> i32", "i64", cost=Cost(2))
        for part in ("days", "seconds", "hour", "minute", "second", "microsecond", "nanosecond")
    ),
    *(
        _row(f"{part}_of_days", "A part of a date.", "i32 -> i32", cost=Cost(4))
        for part in ("quarter", "weekday", "isoweekday", "day_of_year", "iso_week")
    ),
    *(
        _row(f"{span}_start_of_days", f"The first day of the {span}.", "i32 -> i32", cost=Cost(4))
        for span in ("week", "month", "quarter", "year")
    ),
    _row("days_of_parts", "The date of a year, a month and a day.", "i64, i64, i64 -> i32", fails=True, cost=Cost(5)),
    _row("shift_days", "A date so many ticks on, which are whole days.", "i32, i64 -> i32", "i64", **_SLOW),
    _row("shift_months", "A date so many times some months on.", "i32, i64 -> i32", "i64", **_SLOW),
    _row("ticks_times_count", "An exact product.", "i64, i64 -> i64", "i64", **_QUICK),
    _row("ticks_times_real", "A rounded product.", "i64, f64 -> i64", fails=True, cost=Cost(30)),
    _row("ticks_over_count", "A rounded quotient.", "i64, i64 -> i64", **_SLOW),
    _row("ticks_over_real", "A rounded quotient.", "i64, f64 -> i64", fails=True, cost=Cost(30)),
    _row("ratio_of_ticks", "A quotient as a float, rounded once.", "i64, i64 -> f64", **_SLOW),
    _row("whole_ticks", "The whole ticks in a float of some unit.", "f64 -> i64", "i64", **_SLOW),
    _row("spare_ticks", "The fraction of a tick that `whole_ticks` leaves.", "f64 -> f64", "i64", cost=Cost(4)),
    _row("round_ticks", "A total and the fractions that its terms left, rounded.", "i64, f64 -> i64", **_SLOW),
    _row("ticks_of_interval", "Microseconds of one of Arrow's intervals.", "i128 -> i64", **_QUICK),
    _row("local_ticks", "What a zone's clocks show at an instant.", "i64 -> i64", _FRAME, _with_zone("frame"), cost=Cost(6)),
    _row("instant_ticks", "When a zone's clocks show a time.", "i64, i64 -> i64", f"{_FRAME} str str i64", _with_zone("choosing"), **_SLOW),
    _row("format_ticks", "A time as text.", "i64 -> str", f"{_FRAME} str i64", _with_zone("writing"), fails=True, cost=Cost(300, 0)),
    _row("read_ticks", "Microseconds from text in a format.", "str -> i64", "str str", _with_zone("reading"), fails=True, cost=Cost(60, 8)),
    _row("parse_ticks", "A datetime from ISO 8601.", "str -> i64", _FRAME, _with_zone("frame"), fails=True, cost=Cost(40, 1)),
    _row("parse_clock", "A time of day from ISO 8601.", "str -> i64", fails=True, cost=Cost(30, 1)),
    _row("spell_span", "A duration in ISO 8601.", "i64 -> str", "i64", fails=True, cost=Cost(60, 0)),
    _row("parse_span", "The inverse of `spell_span`.", "str -> i64", "i64 i64", fails=True, cost=Cost(40, 2)),
)  # fmt: skip
