"""`timedelta`: a signed count of ticks."""

from __future__ import annotations

import datetime
import functools
import re
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import TypeMismatch
from tyval._language.families.time.counted import (
    MICROSECOND,
    SPACES,
    Counted,
    fraction_nanoseconds,
    stored_as,
    unit_in_python,
    unit_parameter,
    with_nat,
)
from tyval._language.families.time.ticks import step
from tyval._language.families.time.units import DAY, MOST_TICKS, arrow_unit, finest, numpy_tick, per_second, unit_of
from tyval._language.types.family import Conversion, PythonForm, from_physical, stored
from tyval._language.types.scalars import I64, I128

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._language.ir.builder import NodeBuilder
    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type

_ISO = r"([+-]?)P(?!$)(?:(\d+)W)?(?:(\d+)D)?(?:T(?!$)(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)(?:[.,](\d+))?S)?)?"


class Timedeltas(Counted):
    kind = "timedelta"
    python_class = datetime.timedelta

    def type_for(self, parameters: Sequence[object]) -> Type:
        if len(parameters) > 1:
            raise TypeMismatch("a timedelta takes only a unit, as in timedelta(ns)")
        return timedelta_of(unit_parameter(self.kind, parameters))

    def bounds(self, type_: Type) -> tuple[int, int]:
        most = min(MOST_TICKS, datetime.timedelta.max.days * DAY * per_second(type_))
        return -most, most

    def common_type(self, left: Type, right: Type) -> Type | None:
        return timedelta_of(finest(unit_of(left), unit_of(right))) if left._family is right._family else None

    def conversion(self, source: Type, target: Type) -> Conversion | None:
        if source is _INTERVAL:
            return Conversion("B", "ticks_of_interval")
        return (
            self.between_units(source, target)
            if source._family is target._family
            else super().conversion(source, target)
        )

    def types_for_comparing(self, type_: Type) -> Sequence[Type]:
        return [timedelta_of(unit) for unit in ("s", "us", "ns")]

    def way_out(self, left: Type, right: Type) -> str:
        is_beside_number = {left.kind, right.kind} & {"integer", "float"}
        return "; a duration is written as in timedelta(days=1), and total_seconds(x) is a number" * bool(
            is_beside_number
        )

    def spell(self, build: NodeBuilder, type_: Type, ticks: Node) -> Node:
        return step(build, "spell_span", ticks, per_second(type_))

    def parse(self, build: NodeBuilder, type_: Type, text: Node) -> Node:
        return step(build, "parse_span", text, per_second(type_), self.bounds(type_)[1])

    def spelled(self, type_: Type, ticks: int) -> str:
        whole, nanos = divmod(abs(ticks) * 10**9 // per_second(type_), 10**9)
        seconds = f"{whole % 60}.{nanos:09}".rstrip("0").rstrip(".")
        amounts = (whole // DAY, "D"), (whole // 3600 % 24, "H"), (whole // 60 % 60, "M"), (seconds, "S")
        days, *clock = (f"{amount}{letter}" * (str(amount) != "0") for amount, letter in amounts)
        return f"{'-' * (ticks < 0)}P{days}{'T' * any(clock)}{''.join(clock)}" if ticks else "PT0S"

    def from_text(self, type_: Type, text: str) -> Any:
        if not (parts := re.fullmatch(_ISO, text.strip(SPACES), re.ASCII)):
            raise ValueError("a timedelta is written as in P2DT3H4M5.6S, without years or months")
        sign, *amounts, fraction = parts.groups()
        seconds = sum(
            int(amount or 0) * each for amount, each in zip(amounts, (7 * DAY, DAY, 3600, 60, 1), strict=True)
        )
        nanos = seconds * 10**9 + fraction_nanoseconds(fraction)
        return from_physical(type_, self.ticks(type_, -nanos if sign == "-" else nanos))

    def nanoseconds(self, type_: Type, value: Any) -> int:
        return datetime.timedelta.__floordiv__(value, MICROSECOND) * 1000

    def python_form(self, type_: Type) -> PythonForm:
        return PythonForm(datetime.timedelta, self.store_steps(type_), self.load_steps(type_))

    def type_of(self, value: Any) -> Type | None:
        return timedelta_of(getattr(value, "unit", "us"))

    def type_of_column(self, values: Sequence[Any]) -> Type | None:
        return timedelta_of(unit_in_python(values))

    def from_dtype(self, dtype: np.dtype[Any]) -> Type | None:
        return stored_as(timedelta_of(tick[0]), *tick) if dtype.kind == "m" and (tick := numpy_tick(dtype)) else None

    def to_pandas(self, type_: Type, physical: np.ndarray[Any, Any], mask: np.ndarray[Any, Any] | None) -> Any:
        import pandas as pd

        return pd.array(with_nat(physical, mask).view(type_.dtype), copy=False)

    def from_arrow(self, format_: str) -> Type | None:
        if format_[:2] == "tD" and (unit := arrow_unit(format_[2:])):
            return stored_as(timedelta_of(unit), unit)
        return _INTERVAL if format_ == "tin" else None

    def arrow_format(self, type_: Type) -> str:
        return f"tD{unit_of(type_)[0]}"


@functools.cache
def timedelta_of(unit: str) -> Type:
    return TIMEDELTA if unit == "us" else _TIMEDELTAS.define(I64, unit, dtype=f"m8[{unit}]", name=f"timedelta({unit})")


_TIMEDELTAS = Timedeltas()
_TIMEDELTAS.register()
TIMEDELTA = _TIMEDELTAS.define(I64, dtype=np.dtype("m8[us]"))
_INTERVAL = stored(TIMEDELTA, I128, "interval")
"""Months, days and nanoseconds, as which DuckDB gives its durations."""
