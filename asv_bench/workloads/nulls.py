"""Arithmetic and logic on the flights' delays, which are null where a flight was cancelled."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .frames import Query, flights, table_cases

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .case import Case

LATE = "dep_delay > 15 and arr_delay > 15 and distance < 1000"
QUERIES = (
    Query(
        "A sum", "dep_delay + arr_delay", lambda pl: pl.col("dep_delay") + pl.col("arr_delay"), "dep_delay + arr_delay"
    ),
    Query("A ratio", "distance / air_time", lambda pl: pl.col("distance") / pl.col("air_time"), "distance / air_time"),
    Query(
        "Three comparisons",
        LATE,
        lambda pl: (pl.col("dep_delay") > 15) & (pl.col("arr_delay") > 15) & (pl.col("distance") < 1000),
        LATE,
    ),
    Query("A default", "default_or(arr_delay, 0)", lambda pl: pl.col("arr_delay").fill_null(0), "ifnull(arr_delay, 0)"),
    Query("A mean", "mean(arr_delay)", lambda pl: pl.col("arr_delay").mean(), "avg(arr_delay)"),
)


def cases() -> Iterator[Case]:
    return table_cases("Nulls", flights, QUERIES)
