"""Work that looks down a column of the flights."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .frames import Query, flights, table_cases

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .case import Case

GROUP = "Down a column"
# DuckDB gives the rows of partitions in an order of its own.
IN_ORDER = "from (select *, row_number() over () as place from frame) order by place"
QUERIES = (
    Query(
        "`x[mask]`",
        "arr_delay[distance > 900]",
        lambda pl: pl.col("arr_delay").filter(pl.col("distance") > 900),
        "arr_delay",
        "from frame where distance > 900",
    ),
    Query(
        "`x[mask]` of text",
        "tailnum[dep_delay > 15]",
        lambda pl: pl.col("tailnum").filter(pl.col("dep_delay") > 15),
        "tailnum",
        "from frame where dep_delay > 15",
    ),
    Query(
        "A mean by 16 texts",
        "arr_delay - mean(arr_delay, by=carrier)",
        lambda pl: pl.col("arr_delay") - pl.col("arr_delay").mean().over("carrier"),
        "arr_delay - avg(arr_delay) over (partition by carrier)",
        IN_ORDER,
    ),
    Query(
        "A mean by two integers",
        "mean(arr_delay, by=(month, day))",
        lambda pl: pl.col("arr_delay").mean().over("month", "day"),
        "avg(arr_delay) over (partition by month, day)",
        IN_ORDER,
    ),
    Query(
        "`shift`",
        "dep_delay - shift(dep_delay)",
        lambda pl: pl.col("dep_delay") - pl.col("dep_delay").shift(),
        "dep_delay - lag(dep_delay) over ()",
    ),
    Query(
        "A rolling mean of 20",
        "rolling_mean(dep_delay, 20)",
        lambda pl: pl.col("dep_delay").rolling_mean(20),
        "case when count(dep_delay) over w = 20 then avg(dep_delay) over w end",
        "from frame window w as (rows 19 preceding)",
    ),
    Query(
        "`quantile`",
        "quantile(arr_delay, 0.9)",
        lambda pl: pl.col("arr_delay").quantile(0.9, "linear"),
        "quantile_cont(arr_delay, 0.9)",
    ),
    Query(
        "`unique` integers",
        "unique(flight)",
        lambda pl: pl.col("flight").unique().sort(nulls_last=True),
        "distinct flight",
        "from frame order by 1",
    ),
    Query(
        "`unique` texts",
        "unique(tailnum)",
        lambda pl: pl.col("tailnum").unique().sort(nulls_last=True),
        "distinct tailnum",
        "from frame order by 1",
    ),
)


def cases() -> Iterator[Case]:
    return table_cases(GROUP, flights, QUERIES)
