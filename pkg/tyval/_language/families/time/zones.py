"""Time zones by name, and the stretches of time in which each keeps one offset."""

from __future__ import annotations

import datetime
import functools
import re
from typing import Any, NamedTuple

from tyval._base.errors import UnsupportedError, shorten, unknown_name
from tyval._language.families.time.units import DAY, FIRST_SECOND, PER_SECOND, datetime_bounds

CYCLE = 146_097 * DAY
"""The calendar repeats after 400 years, weekdays included, and so does any rule for summer time."""
_EPOCH = datetime.datetime(1970, 1, 1)
_SECOND = datetime.timedelta(seconds=1)
_OFFSET = r"([+-])([01]\d|2[0-3]):?([0-5]\d)(?::([0-5]\d))?"
_KEY = r"[A-Z][\w+-]{0,40}(/[A-Za-z][\w+-]{0,40}){0,2}"
"""Beside the zones lie files such as `localtime`, which would tell of the machine."""
_ZONES_KEPT = 1024


class Period(NamedTuple):
    start: int
    offset: int
    name: str


@functools.lru_cache(maxsize=_ZONES_KEPT)
def zone_named(name: str) -> datetime.tzinfo:
    if name == "UTC":
        return datetime.UTC
    if offset := re.fullmatch(_OFFSET, name, re.ASCII):
        size = datetime.timedelta(hours=int(offset[2]), minutes=int(offset[3]), seconds=int(offset[4] or 0))
        return datetime.timezone(-size if offset[1] == "-" else size)
    import zoneinfo

    try:
        if re.fullmatch(_KEY, name, re.ASCII):
            return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, OSError, ValueError):
        pass
    known = sorted(key for key in zoneinfo.available_timezones() if key[0].isupper())
    by_city = next((key for key in known if key.rpartition("/")[2].lower() == name.lower().replace(" ", "_")), None)
    raise unknown_name("zone", name, known, hint=f"; did you mean {by_city!r}?" if by_city else "")


def name_of(zone: Any) -> str:
    """For zoneinfo's zones, pytz's, and any with one offset."""
    if isinstance(key := getattr(zone, "key", None) or getattr(zone, "zone", None), str):
        return key
    if (offset := zone.utcoffset(None)) is None or offset % _SECOND:
        raise UnsupportedError(f"the zone {shorten(zone)} has no name that tyval knows; use zoneinfo.ZoneInfo")
    return datetime.time(tzinfo=datetime.timezone(offset)).isoformat()[8:] if offset else "UTC"


@functools.lru_cache(maxsize=_ZONES_KEPT)
def bounds_in(unit: str, name: str) -> tuple[int, int]:
    """Both the instant and what the zone's clocks show then are within a datetime's bounds."""
    each, (low, high) = PER_SECOND[unit], datetime_bounds(unit)
    ends = (_EPOCH + end // each * _SECOND for end in (low, high))
    first, last = ((zone_named(name).utcoffset(end) or 0 * _SECOND) // _SECOND * each for end in ends)
    return max(low, low - first), min(high, high - last)


@functools.lru_cache(maxsize=_ZONES_KEPT)
def periods_of(name: str) -> tuple[tuple[Period, ...], int | None]:
    """In order; and the second up to which they are listed, if they then repeat with the `CYCLE`."""
    zone = zone_named(name)
    if isinstance(zone, datetime.timezone):
        return (Period(FIRST_SECOND, zone.utcoffset(None) // _SECOND, zone.tzname(None)),), None
    # Only zoneinfo's implementation in Python shows its transitions.
    from zoneinfo._zoneinfo import ZoneInfo  # type: ignore[import-not-found]

    data: Any = ZoneInfo.no_cache(name)
    rule, starts = data._tz_after, data._trans_utc
    periods = [_period(FIRST_SECOND, data._tti_before if starts else getattr(rule, "std", rule))]
    periods += map(_period, starts, data._ttinfos)
    del periods[: max(at for at, period in enumerate(periods) if period.start <= FIRST_SECOND)]
    if not hasattr(rule, "transitions"):
        return tuple(periods), None
    latest = max(periods[-1].start, 0)
    year = (_EPOCH + latest * _SECOND).year
    periods += [period for period in _by_rule(_Rule(rule), year) if period.start > latest]
    return tuple(periods), latest + CYCLE + 2 * 366 * DAY


class _Rule:
    """Many zones share one rule for the future, which is then worked out once."""

    def __init__(self, rule: Any) -> None:
        self.rule = rule
        self._key = _period(0, rule.std), _period(0, rule.dst), *map(rule.transitions, range(2000, 2028))

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Rule) and other._key == self._key


@functools.lru_cache(maxsize=256)
def _by_rule(shared: _Rule, first_year: int) -> list[Period]:
    winter, summer = _period(0, shared.rule.std), _period(0, shared.rule.dst)
    by_start = {}
    for year in range(first_year, first_year + 405):
        start, end = shared.rule.transitions(year)
        # Summer time that lasts all year ends at the very second at which it starts again.
        by_start[start - winter.offset], by_start[end - summer.offset] = summer, winter
    return [Period(start, *by_start[start][1:]) for start in sorted(by_start)]


def _period(start: int, kept: Any) -> Period:
    return Period(start, kept.utcoff // _SECOND, kept.tzname)
