"""`date`: a day of the years 1 to 9999, as its distance from 1970-01-01. The kernels are in `kernels/time/date.c`."""

from __future__ import annotations

import datetime
import re
import struct
from typing import TYPE_CHECKING, Any

from tyval._language.ops import Binder, Cost, Op, add_rows, order_as_physical, sig
from tyval._language.types.family import Conversion, Family, PythonForm, stored
from tyval._language.types.scalars import I32, I64, JSON, STR

if TYPE_CHECKING:
    import numpy as np

    from tyval._language.ir.builder import NodeBuilder
    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type

_EPOCH = datetime.date(1970, 1, 1).toordinal()
_PER_SECOND = Binder(1, struct.Struct("q").pack)


class Dates(Family):
    kind = "date"
    python_class = datetime.date

    def conversion(self, source: Type, target: Type) -> Conversion | None:
        return _CONVERSIONS.get((source, target))

    def way_out(self, left: Type, right: Type) -> str:
        return "; days are added as in add_days(d, 1)" * ("integer" in (left.kind, right.kind))

    def range_of(self, type_: Type) -> str:
        return "dates run from 0001-01-01 to 9999-12-31"

    def python_form(self, type_: Type) -> PythonForm:
        date = datetime.date
        return PythonForm(date, (date.toordinal, _EPOCH.__rsub__), (_EPOCH.__add__, date.fromordinal))

    def type_of(self, value: Any) -> Type | None:
        return None if isinstance(value, datetime.datetime) else DATE

    def from_text(self, type_: Type, text: str) -> datetime.date:
        if not re.fullmatch(r"\d{4}-\d\d-\d\d", text := text.strip(" \t\n\v\f\r"), re.ASCII):
            raise ValueError("a date is written as YYYY-MM-DD")
        return datetime.date.fromisoformat(text)

    def from_dtype(self, dtype: np.dtype[Any]) -> Type | None:
        return _DAYS_64 if dtype.name == "datetime64[D]" else None

    def from_arrow(self, format_: str) -> Type | None:
        return {"tdD": _DAYS_32, "tdm": _MILLISECONDS}.get(format_)

    def arrow_format(self, type_: Type) -> str:
        return "tdD"


_DATES = Dates()
_DATES.register()
DATE = _DATES.define(I32, dtype="datetime64[D]")
_DAYS_32, _DAYS_64, _MILLISECONDS = stored(DATE, I32), stored(DATE, I64), stored(DATE, I64, "ms")


def _to_json(build: NodeBuilder, node: Node, days: Node) -> Node:
    return build.apply("as_json", build.apply("spell_days", days))


def _from_json(build: NodeBuilder, node: Node, json: Node) -> Node:
    return build.apply("parse_days", build.apply("json_spelling", json))


_CONVERSIONS = {
    (DATE, STR): Conversion("A", "spell_days", is_lossless=True),
    (DATE, JSON): Conversion("A", _to_json, is_lossless=True),
    (STR, DATE): Conversion("B", "parse_days"),
    (JSON, DATE): Conversion("B", _from_json),
    (_DAYS_32, DATE): Conversion("B", "check_days"),
    (_DAYS_64, DATE): Conversion("B", "check_days"),
    (_MILLISECONDS, DATE): Conversion(
        "B", lambda build, node, ticks: build.apply("whole_days", ticks, build.const(1000, I64))
    ),
}

order_as_physical("date")
add_rows(
    "Time",
    Op("year", "d.year", "The year.", sig("date -> i32", becomes="year_of_days")),
    Op("month", "d.month", "The month, from 1 to 12.", sig("date -> i32", becomes="month_of_days")),
    Op("day", "d.day", "The day of the month, from 1.", sig("date -> i32", becomes="day_of_days")),
    Op("year_of_days", None, "The year of a count of days.", sig("i32 -> i32", home="c", cost=Cost(3))),
    Op("month_of_days", None, "The month of a count of days.", sig("i32 -> i32", home="c", cost=Cost(3))),
    Op("day_of_days", None, "The day of the month of a count of days.", sig("i32 -> i32", home="c", cost=Cost(3))),
    Op("check_days", None, "A count of days that is a date's.", sig("T -> i32", "i32 i64", "c", fails=True)),
    Op("whole_days", None, "The date whose midnight is so many ticks on.", sig("i64, i64 -> i32", home="c", binder=_PER_SECOND, fails=True, cost=Cost(3))),
    Op("spell_days", None, "A date as YYYY-MM-DD.", sig("i32 -> str", home="c", fails=True, cost=Cost(20, 0))),
    Op("parse_days", None, "The inverse of `spell_days`.", sig("str -> i32", home="c", fails=True, cost=Cost(20, 1))),
)  # fmt: skip
