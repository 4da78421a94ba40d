"""What a call on a table costs beside its rows: small frames, arms that few rows take, bad rows, and threads."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

import tyval as tv

from . import nulls, text_work
from .case import Case, Contenders, Unavailable, peer
from .frames import ROWS, flights, polars

if TYPE_CHECKING:
    from collections.abc import Iterator

SUM = "dep_delay + arr_delay"
COSTLY_ARMS = {
    "Maths functions": "(sin(distance) ** 1.5 + log(distance) * atan(distance)) if chosen else 0.0",
    "Text": "len(upper(tailnum + dest)) if chosen else 0",
}
FAILING = {"A division": "distance // divisor", "Parsing": "(written as i64) + distance"}


def small_polars() -> Contenders:
    frame, expression = flights().head(100), polars().col("dep_delay") + polars().col("arr_delay")
    return {
        "tyval": lambda: tv.evaluate(SUM, frame),
        "select": lambda: frame.select(expression).to_series(),
        "columns": lambda: frame["dep_delay"] + frame["arr_delay"],
    }


def small_pandas() -> Contenders:
    if peer("pandas") is None:
        raise Unavailable("pandas is not installed")
    frame = flights().head(100).to_pandas()
    return {"tyval": lambda: tv.evaluate(SUM, frame), "columns": lambda: frame["dep_delay"] + frame["arr_delay"]}


def _picked(share: float) -> Any:
    return polars().Series(np.random.default_rng(0).random(ROWS) < share)


def rare_arm(text: str) -> Contenders:
    few, all_ = (flights().with_columns(chosen=_picked(share)) for share in (0.01, 1))
    return {"tyval": lambda: tv.evaluate(text, few), "all rows": lambda: tv.evaluate(text, all_)}


def bad_rows(text: str) -> Contenders:
    pl = polars()

    def spoiled(share: float) -> Any:
        bad = pl.when(_picked(share))
        return flights().with_columns(
            divisor=bad.then(0).otherwise("day"), written=bad.then(pl.lit("n/a")).otherwise(pl.col("day").cast(str))
        )

    types = {"distance": "i64", "divisor": "i64", "written": "str"}
    program = tv.compile(text, {name: types[name] for name in tv.free_names(text)})
    some, none = spoiled(0.001), spoiled(0)
    return {"tyval": lambda: program.run(some, errors="none"), "clean": lambda: program.run(none, errors="none")}


def two_threads(text: str) -> Contenders:
    frame = flights()

    def on(threads: int) -> Any:
        before = tv.set_num_threads(threads)
        result = tv.evaluate(text, frame)
        tv.set_num_threads(before)
        return result

    return {"tyval": lambda: on(2), "one thread": lambda: on(1)}


def cases() -> Iterator[Case]:
    yield Case("A frame of 100 rows", "Polars", 1, small_polars)
    yield Case("A frame of 100 rows", "pandas", 1, small_pandas)
    for name, text in COSTLY_ARMS.items():
        yield Case("An arm that 1% of rows take", name, ROWS, functools.partial(rare_arm, text), compares=False)
    for name, text in FAILING.items():
        yield Case("0.1% bad rows", name, ROWS, functools.partial(bad_rows, text), compares=False)
    for query in nulls.QUERIES:
        yield Case("Two threads on nulls", query.name, ROWS, functools.partial(two_threads, query.text))
    for query in text_work.ON_FLIGHTS:
        yield Case("Two threads on text", query.name, ROWS, functools.partial(two_threads, query.text))
