"""Zones, around each of their transitions. `zoneinfo` is the oracle, and is asked only what its public methods say."""

import functools
import itertools
import random
import zoneinfo
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

import tyval as tv

SECOND = timedelta(seconds=1)
ODD = [
    "Europe/Berlin", "Europe/Dublin", "Australia/Lord_Howe", "Pacific/Apia", "Africa/Casablanca", "America/Nuuk",
    "America/Havana", "America/Sao_Paulo", "Asia/Gaza", "Etc/GMT+12",
]  # fmt: skip
ALL = sorted(name for name in zoneinfo.available_timezones() if name[0].isupper())
ZONES = [*ODD, *(pytest.param(name, marks=pytest.mark.slow) for name in ALL if name not in ODD)]


@functools.cache
def transitions(name):
    """No offset has lasted for less than the step."""
    zone, found = ZoneInfo(name), []

    def offset(instant):
        return instant.astimezone(zone).utcoffset()

    for first, last in (1830, 2090), (2436, 2441), (2486, 2491), (9990, 9999):
        days = range(date(first, 1, 1).toordinal(), date(last, 12, 28).toordinal(), 3)
        grid = [datetime.fromordinal(day).replace(tzinfo=UTC) for day in days]
        for (low, before), (high, after) in itertools.pairwise(zip(grid, map(offset, grid), strict=True)):
            while before != after and high - low > SECOND:
                middle = low + (high - low) // SECOND // 2 * SECOND
                low, high = (middle, high) if offset(middle) == before else (low, middle)
            found += [high] * (before != after)
    return found


def instants(name):
    rng = random.Random(name)
    near = [at + shift * SECOND for at in transitions(name) for shift in (-3601, -1, 0, 1799, 3600)]
    return near + [datetime(1, 1, 2, tzinfo=UTC) + rng.randrange(315_000_000_000) * SECOND for _ in range(200)]


def in_utc(column):
    return [each and each.astimezone(UTC) for each in tv.to_python(column)]


def instants_showing(wall, zone):
    both = {wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1)}
    return sorted(each for each in both if each.astimezone(zone).replace(tzinfo=None) == wall)


@pytest.mark.parametrize("name", ZONES)
def test_what_the_clocks_show(name):
    given = instants(name)
    local = [each.astimezone(ZoneInfo(name)) for each in given]
    text = f"z := astimezone(t, '{name}'); (z as str, z.strftime('%Z'), z.date(), z.time())"
    wanted = [(each.isoformat(), each.tzname(), each.date(), each.time()) for each in local]
    assert list(zip(*tv.to_python(tv.evaluate(text, {"t": given})), strict=True)) == wanted


@pytest.mark.parametrize("name", ZONES)
def test_when_the_clocks_show_a_time(name):
    zone = ZoneInfo(name)
    walls = [
        each.astimezone(zone).replace(tzinfo=None) + shift * SECOND for each in instants(name) for shift in (0, 1, -1)
    ]
    found = [instants_showing(wall, zone) for wall in walls]

    def localized(options):
        program = tv.compile(f"localize(t, '{name}'{options})", {"t": "datetime"})
        return in_utc(program.run({"t": walls}, errors="none").outputs["result"])

    assert localized("") == [each[0] if len(each) == 1 else None for each in found]
    assert localized(", 'earliest', 'shift'") == [wall.replace(tzinfo=zone).astimezone(UTC) for wall in walls]
    for wall, each, made in zip(walls, found, localized(", 'latest', 'forward'"), strict=True):
        if each:
            assert made == each[-1]
        else:
            before, after = (edge.astimezone(zone).replace(tzinfo=None) for edge in (made - SECOND, made))
            assert before < wall < after


@pytest.mark.parametrize("name", ODD)
def test_the_calendar_goes_by_the_zone(name):
    zone = ZoneInfo(name)
    local = [each.astimezone(zone) for each in instants(name)]
    text = "(truncate(t, 'day'), truncate(t, 'hour'), add_days(t, 0))"
    days, hours, same = map(in_utc, tv.evaluate(text, {"t": local}))
    assert same == in_utc(local)
    for each, instant, day, hour in zip(local, same, days, hours, strict=True):
        starts = instants_showing(datetime.combine(each.date(), datetime.min.time()), zone)
        assert (
            day == starts[0]
            if starts
            else (day - SECOND).astimezone(zone).date() < day.astimezone(zone).date() == each.date()
        )
        starts = instants_showing(each.replace(minute=0, second=0, tzinfo=None), zone)
        assert hour == max(start for start in starts if start <= instant) if starts else hour in transitions(name)

    program = tv.compile("add_days(t, 1)", {"t": f"datetime(us, '{name}')"})
    eves = [each - timedelta(hours=23, minutes=30) for each in in_utc(local)]
    found = [instants_showing(eve.astimezone(zone).replace(tzinfo=None) + timedelta(1), zone) for eve in eves]
    wanted = [each[0] if len(each) == 1 else None for each in found]
    assert in_utc(program.run({"t": eves}, errors="none").outputs["result"]) == wanted
