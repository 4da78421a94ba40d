"""`in` on the flights, with members that are written out or given at run time."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

import tyval as tv

from .case import Case, peer
from .frames import ROWS, Query, contenders, flights, polars

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .case import Contenders


def _some(column: str, count: int) -> list[Any]:
    """Values that occur, spread over all that do."""
    values = flights()[column].drop_nulls().unique().sort()
    return values.gather(np.linspace(0, len(values) - 1, count).astype(int)).to_list()  # type: ignore[no-any-return]


def _written(column: str, count: int) -> Contenders:
    members = _some(column, count)
    text = f"{column} in {tuple(members)}"
    return contenders(flights, Query("", text, lambda pl: pl.col(column).is_in(members), text))


def _given(column: str, count: int) -> Contenders:
    pl, frame = polars(), flights().select(column)
    members = pl.Series(_some(column, count))
    inputs = {column: frame[column], "members": members}
    made = {
        "tyval": lambda: tv.evaluate(f"{column} in members", inputs),
        "Polars": lambda: frame.select(pl.col(column).is_in(members.implode())).to_series(),
    }
    if duckdb := peer("duckdb"):
        connection = duckdb.connect(config={"threads": 1})
        connection.register("frame", frame.to_arrow())
        connection.register("members", members.to_frame("member").to_arrow())
        query = f"select {column} in (select member from members) from frame"
        made["DuckDB"] = lambda: connection.sql(query).pl().to_series()
    return made


def cases() -> Iterator[Case]:
    for name, make, column, count in (
        ("4 texts", _written, "dest", 4),
        ("500 texts", _written, "tailnum", 500),
        ("500 integers", _written, "flight", 500),
        ("500 integers, given at run time", _given, "flight", 500),
        ("500 texts, given at run time", _given, "tailnum", 500),
    ):
        yield Case("Membership", name, ROWS, functools.partial(make, column, count))
