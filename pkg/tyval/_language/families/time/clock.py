"""`time`: a time of day, as microseconds since midnight."""

from __future__ import annotations

import datetime
import functools
import re
from typing import TYPE_CHECKING, Any

from tyval._base.errors import UnsupportedError, shorten
from tyval._language.families.time.counted import (
    EPOCH,
    MICROSECOND,
    SPACES,
    Counted,
    fraction_nanoseconds,
    in_microseconds,
    since,
    stored_as,
)
from tyval._language.families.time.ticks import step
from tyval._language.families.time.units import DAY, arrow_unit
from tyval._language.types.family import PythonForm, from_physical
from tyval._language.types.scalars import I32, I64

if TYPE_CHECKING:
    from tyval._language.ir.builder import NodeBuilder
    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type


class Times(Counted):
    kind = "time"
    python_class = datetime.time

    def bounds(self, type_: Type) -> tuple[int, int]:
        return 0, DAY * 10**6 - 1

    def spell(self, build: NodeBuilder, type_: Type, ticks: Node) -> Node:
        return step(build, "format_ticks", ticks, "us", "", "%T%.", 1)

    def parse(self, build: NodeBuilder, type_: Type, text: Node) -> Node:
        return build.apply("parse_clock", text)

    def spelled(self, type_: Type, ticks: int) -> str:
        return str(from_physical(type_, ticks))

    def from_text(self, type_: Type, text: str) -> Any:
        if not (parts := re.fullmatch(r"(\d\d):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?", text.strip(SPACES), re.ASCII)):
            raise ValueError("a time is written as HH:MM:SS")
        whole = datetime.time(int(parts[1]), int(parts[2]), int(parts[3] or 0))
        return from_physical(type_, self.ticks(type_, self.nanoseconds(type_, whole) + fraction_nanoseconds(parts[4])))

    def nanoseconds(self, type_: Type, value: Any) -> int:
        return (datetime.datetime.combine(EPOCH, value) - EPOCH) // MICROSECOND * 1000

    def python_form(self, type_: Type) -> PythonForm:
        store = functools.partial(datetime.datetime.combine, EPOCH), since(EPOCH), in_microseconds
        return PythonForm(datetime.time, store, self.load_steps(type_, EPOCH.__add__, datetime.datetime.time))

    def type_of(self, value: Any) -> Type | None:
        if value.tzinfo is not None:
            raise UnsupportedError(f"a time of day has no zone in tyval, and {shorten(value)} has one; use a datetime")
        return TIME

    def from_arrow(self, format_: str) -> Type | None:
        if format_[:2] != "tt" or not (unit := arrow_unit(format_[2:])):
            return None
        return stored_as(TIME, unit, 1, I32 if unit in ("s", "ms") else I64)

    def arrow_format(self, type_: Type) -> str:
        return "ttu"


_TIMES = Times()
_TIMES.register()
TIME = _TIMES.define(I64)
