"""Dates and times, on the flights that left New York in 2013."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from .frames import Query, flights, polars, table_cases

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .case import Case

ZONE = "America/New_York"
ISO, LOCAL = "%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M"


@functools.cache
def timetable() -> Any:
    """When each flight was due to leave and when it left, which is None if it was cancelled."""
    pl = polars()
    instant = pl.col("time_hour").str.to_datetime(time_zone="UTC") + pl.duration(minutes="minute")
    due = instant.dt.convert_time_zone(ZONE).dt.replace_time_zone(None)
    columns = {
        "instant": instant,
        "due": due,
        "left_at": due + pl.duration(minutes="dep_delay"),
        "on_day": due.dt.date(),
    }
    return flights().select(**columns, iso=due.dt.strftime(ISO), written=due.dt.strftime(LOCAL)).rechunk()


QUERIES = (
    Query("A date's year", "on_day.year", lambda pl: pl.col("on_day").dt.year(), "year(on_day)"),
    Query("A datetime's month", "due.month", lambda pl: pl.col("due").dt.month(), "month(due)"),
    Query("Its hour", "due.hour", lambda pl: pl.col("due").dt.hour(), "hour(due)"),
    Query("Its weekday", "due.isoweekday()", lambda pl: pl.col("due").dt.weekday(), "isodow(due)"),
    # DuckDB's own difference is an interval, which Polars does not read.
    Query(
        "A difference",
        "left_at - due",
        lambda pl: pl.col("left_at") - pl.col("due"),
        "epoch_us(left_at) - epoch_us(due)",
    ),
    Query(
        "The start of the month",
        "truncate(due, 'month')",
        lambda pl: pl.col("due").dt.truncate("1mo"),
        "date_trunc('month', due)",
    ),
    Query(
        "The start of the hour",
        "truncate(due, 'hour')",
        lambda pl: pl.col("due").dt.truncate("1h"),
        "date_trunc('hour', due)",
    ),
    Query(
        "A zone's hour",
        f"astimezone(instant, '{ZONE}').hour",
        lambda pl: pl.col("instant").dt.convert_time_zone(ZONE).dt.hour(),
        f"hour(timezone('{ZONE}', instant))",
    ),
    Query("Parsing ISO 8601", "iso as datetime", lambda pl: pl.col("iso").str.to_datetime(ISO), "iso::timestamp"),
    Query(
        "Parsing a format",
        f"strptime(written, '{LOCAL}')",
        lambda pl: pl.col("written").str.to_datetime(LOCAL),
        f"strptime(written, '{LOCAL}')",
    ),
    Query(
        "Formatting",
        f"due.strftime('{LOCAL}')",
        lambda pl: pl.col("due").dt.strftime(LOCAL),
        f"strftime(due, '{LOCAL}')",
    ),
)


def cases() -> Iterator[Case]:
    return table_cases("Time", timetable, QUERIES)
