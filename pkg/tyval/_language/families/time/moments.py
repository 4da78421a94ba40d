"""`datetime`: ticks since 1970. With a zone they count to an instant, and without one to what some clock shows."""

from __future__ import annotations

import datetime
import functools
import operator
import re
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import TypeMismatch, shorten
from tyval._language.families.date import DATE
from tyval._language.families.time.counted import (
    EPOCH,
    MICROSECOND,
    SPACES,
    TYPES_KEPT,
    Counted,
    fraction_nanoseconds,
    since,
    stored_as,
    unit_in_python,
    unit_parameter,
    with_nat,
)
from tyval._language.families.time.ticks import scaled, step
from tyval._language.families.time.units import (
    DAY,
    arrow_unit,
    datetime_bounds,
    finest,
    numpy_tick,
    per_second,
    unit_of,
    zone_of,
)
from tyval._language.types.family import Conversion, PythonForm, from_physical
from tyval._language.types.scalars import I64

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._language.ir.builder import NodeBuilder
    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type

_UTC_EPOCH = EPOCH.replace(tzinfo=datetime.UTC)
_ISO = (
    r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?:(:\d\d)(?:[.,](\d+))?)?"
    r"(?: ?(Z|[+-]\d\d(?:(?::[0-5]\d){0,2}|(?:[0-5]\d){0,2})))?)?"
)


def _zone(name: str) -> datetime.tzinfo:
    from tyval._language.families.time.zones import zone_named

    return zone_named(name)


def _name(zone: datetime.tzinfo | None) -> str:
    from tyval._language.families.time.zones import name_of

    return "" if zone is None else name_of(zone)


def local_ticks(build: NodeBuilder, type_: Type, ticks: Node) -> Node:
    """What the clocks show."""
    return ticks if zone_of(type_) in ("", "UTC") else step(build, "local_ticks", ticks, unit_of(type_), zone_of(type_))


def instant_ticks(
    build: NodeBuilder, type_: Type, local: Node, ambiguous: Node | str, missing: Node | str, hint: Node | None = None
) -> Node:
    """The inverse of `local_ticks`. The instant `hint` is the answer wherever it is one."""
    if zone_of(type_) in ("", "UTC"):
        return local
    frame = unit_of(type_), zone_of(type_)
    return step(build, "instant_ticks", local, hint or local, *frame, ambiguous, missing, int(hint is not None))


def midnight(build: NodeBuilder, type_: Type, days: Node) -> Node:
    """A day's first instant, which is later than 00:00 where the clocks skip that."""
    local = scaled(build, days, DAY * per_second(type_), datetime_bounds(unit_of(type_)))
    return instant_ticks(build, type_, local, "earliest", "forward")


def _from_date(build: NodeBuilder, node: Node, days: Node) -> Node:
    return midnight(build, node.type.element, days)


def _to_date(build: NodeBuilder, node: Node, ticks: Node) -> Node:
    source = node.args[0].type.element
    return step(build, "whole_days", local_ticks(build, source, ticks), per_second(source))


class Datetimes(Counted):
    kind = "datetime"
    python_class = datetime.datetime

    def type_for(self, parameters: Sequence[object]) -> Type:
        zone = parameters[1] if len(parameters) > 1 else ""
        if len(parameters) > 2 or not isinstance(zone, str):
            raise TypeMismatch("a datetime takes a unit and a zone, as in datetime(us, 'Europe/Berlin')")
        return datetime_of(unit_parameter(self.kind, parameters), zone)

    def bounds(self, type_: Type) -> tuple[int, int]:
        if not zone_of(type_):
            return datetime_bounds(unit_of(type_))
        from tyval._language.families.time.zones import bounds_in

        return bounds_in(unit_of(type_), zone_of(type_))

    def common_type(self, left: Type, right: Type) -> Type | None:
        if DATE in (left, right):
            return left if right is DATE else right
        if left._family is not right._family or zone_of(left) != zone_of(right):
            return None
        return datetime_of(finest(unit_of(left), unit_of(right)), zone_of(left))

    def conversion(self, source: Type, target: Type) -> Conversion | None:
        if source is DATE:
            holds_all = not zone_of(target) and unit_of(target) != "ns"
            return Conversion("A" if holds_all else "B", _from_date, is_lossless=holds_all)
        if target is DATE:
            return Conversion("B", _to_date)
        if source._family is target._family:
            return self.between_units(source, target) if bool(zone_of(source)) == bool(zone_of(target)) else None
        return super().conversion(source, target)

    def types_for_comparing(self, type_: Type) -> Sequence[Type]:
        return [datetime_of(unit, zone_of(type_)) for unit in ("us", "ns")]

    def way_out(self, left: Type, right: Type) -> str:
        if left._family is not right._family:
            return "; a duration is written as in timedelta(days=1)" * bool(
                {left.kind, right.kind} & {"integer", "float"}
            )
        zone = zone_of(left) or zone_of(right)
        if zone_of(left) and zone_of(right):
            return f"; bring both to one zone, as in astimezone(t, {zone!r})"
        return f"; give the one without a zone its own, as in localize(t, {zone!r})" * bool(zone)

    def spell(self, build: NodeBuilder, type_: Type, ticks: Node) -> Node:
        return step(
            build, "format_ticks", ticks, unit_of(type_), zone_of(type_), "%FT%T%." + "%:" * bool(zone_of(type_)), 1
        )

    def parse(self, build: NodeBuilder, type_: Type, text: Node) -> Node:
        return step(build, "parse_ticks", text, unit_of(type_), zone_of(type_))

    def spelled(self, type_: Type, ticks: int) -> str:
        micros, nanos = divmod(ticks * 10**9 // per_second(type_), 1000)
        text: str = from_physical(datetime_of("us", zone_of(type_)), micros).isoformat(
            timespec="microseconds" if nanos else "auto"
        )
        return f"{text[:26]}{nanos:03}{text[26:]}" if nanos else text

    def from_text(self, type_: Type, text: str) -> Any:
        if not (parts := re.fullmatch(_ISO, text.strip(SPACES), re.ASCII)):
            raise ValueError("a datetime is written as YYYY-MM-DDTHH:MM:SS")
        day, clock, seconds, fraction, offset = parts.groups()
        if (clock or "") >= "24":
            raise ValueError("there is no such time of day")
        whole = datetime.datetime.fromisoformat(f"{day}T{clock or '00:00'}{seconds or ''}{offset or ''}")
        if offset and not zone_of(type_):
            raise ValueError("it has an offset from UTC, so its type needs a zone, as in datetime(us, 'UTC')")
        if zone_of(type_) and not offset:
            whole = whole.replace(tzinfo=_zone(zone_of(type_)))
            if change := self.nanoseconds(type_, whole.replace(fold=1)) - self.nanoseconds(type_, whole):
                raise ValueError(f"the zone's clocks {'show that time twice' if change > 0 else 'skip that time'}")
        return from_physical(type_, self.ticks(type_, self.nanoseconds(type_, whole) + fraction_nanoseconds(fraction)))

    def nanoseconds(self, type_: Type, value: Any) -> int:
        return datetime.datetime.__sub__(value, _UTC_EPOCH if zone_of(type_) else EPOCH) // MICROSECOND * 1000

    def python_form(self, type_: Type) -> PythonForm:
        epoch = _UTC_EPOCH if zone_of(type_) else EPOCH
        to_zone = [operator.methodcaller("astimezone", _zone(zone_of(type_)))] if zone_of(type_) else []
        store = since(epoch), *self.store_steps(type_)
        return PythonForm(datetime.datetime, store, self.load_steps(type_, epoch.__add__, *to_zone))

    def type_of(self, value: Any) -> Type | None:
        if value != value:
            return None
        return (
            datetime_of(getattr(value, "unit", "us"), _name(value.tzinfo))
            if value.tzinfo or hasattr(value, "asm8")
            else DATETIME
        )

    def type_of_column(self, values: Sequence[Any]) -> Type | None:
        zones = list(map(operator.attrgetter("tzinfo"), values))
        first, *others = sorted(set(map(_name, dict(zip(map(id, zones), zones, strict=True)).values())))
        if others:
            mixed = f"{shorten(first) if first else 'no zone'} and {shorten(others[0])}"
            advice = "; declare the zone to see them in, as in datetime(us, 'UTC')" * bool(first)
            raise TypeMismatch(f"a column of datetimes mixes {mixed}{advice}")
        return datetime_of(unit_in_python(values), first)

    def from_dtype(self, dtype: np.dtype[Any]) -> Type | None:
        if dtype.kind != "M" or not (tick := numpy_tick(dtype)) or np.datetime_data(dtype) == ("D", 1):
            return None
        return stored_as(datetime_of(tick[0]), *tick)

    def from_pandas(self, dtype: Any) -> Type | None:
        return stored_as(datetime_of(dtype.unit, _name(dtype.tz)), dtype.unit) if hasattr(dtype, "tz") else None

    def to_pandas(self, type_: Type, physical: np.ndarray[Any, Any], mask: np.ndarray[Any, Any] | None) -> Any:
        import pandas as pd

        counts = with_nat(physical, mask)
        if not zone_of(type_):
            return pd.array(counts.view(type_.dtype), copy=False)
        return pd.array(counts, pd.DatetimeTZDtype(unit_of(type_), _zone(zone_of(type_))), copy=False)

    def from_arrow(self, format_: str) -> Type | None:
        if format_[:2] != "ts" or format_[3:4] != ":" or not (unit := arrow_unit(format_[2])):
            return None
        return stored_as(datetime_of(unit, format_[4:]), unit)

    def arrow_format(self, type_: Type) -> str:
        return f"ts{unit_of(type_)[0]}:{zone_of(type_)}"


@functools.lru_cache(maxsize=TYPES_KEPT)
def datetime_of(unit: str, zone: str = "") -> Type:
    if zone:
        zone = _name(_zone(zone))
        return _DATETIMES.define(I64, unit, zone, name=f"datetime({unit}, {zone!r})")
    return DATETIME if unit == "us" else _DATETIMES.define(I64, unit, dtype=f"M8[{unit}]", name=f"datetime({unit})")


_DATETIMES = Datetimes()
_DATETIMES.register()
DATETIME = _DATETIMES.define(I64, dtype=np.dtype("M8[us]"))
