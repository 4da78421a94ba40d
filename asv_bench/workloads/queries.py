"""Queries on a pandas frame, beside pandas with numexpr."""

from __future__ import annotations

import functools
import importlib.util
import sys
from typing import TYPE_CHECKING, Any

from .case import Case, Contenders, peer
from .columns import columns

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

ROWS = 10**6
QUERIES = (
    "a > 0.5",
    "a > b and c < 0.5",
    "a*b + c > 1.5",
    "sqrt(a*a + b*b + c*c) < 0.5",
    "sin(a)**2 + cos(b)**2 > 1.2",
)


def by_engine(frame: Any, text: str) -> Any:
    return frame.query(text, engine="tyval")


def by_own_query(frame: Any, text: str) -> Any:
    return peer("tyval.pandas").query(frame, text)


def by_stand_in(frame: Any, text: str) -> Any:
    """As after `install()`. pandas looks numexpr up in each call, so one process can time both."""
    real, sys.modules["numexpr"] = sys.modules["numexpr"], peer("tyval.numexpr")
    try:
        return frame.query(text, engine="numexpr")
    finally:
        sys.modules["numexpr"] = real


def queries(way: Callable[[Any, str], Any], text: str) -> Contenders:
    peer("tyval.pandas").register()
    frame = peer("pandas").DataFrame(columns("a + b + c", "f64", ROWS))
    return {"tyval": lambda: way(frame, text), "numexpr": lambda: frame.query(text, engine="numexpr")}


def cases() -> Iterator[Case]:
    ways = {
        'df.query(engine="tyval")': by_engine,
        "tyval.pandas.query": by_own_query,
        "df.query, stand-in": by_stand_in,
    }
    for name, way in ways.items() if all(map(importlib.util.find_spec, ("pandas", "numexpr"))) else ():
        for text in QUERIES:
            yield Case(f"{name}, a million rows", text, ROWS, functools.partial(queries, way, text))
