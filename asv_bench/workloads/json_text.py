"""One nested member of each document of a text column. The documents are flights, of about 145 bytes."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from .frames import Query, flights, polars, table_cases

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .case import Case


@functools.cache
def documents() -> Any:
    pl = polars()
    document = pl.struct(
        "flight",
        plane=pl.struct("carrier", "tailnum"),
        route=pl.struct("origin", "dest"),
        delays=pl.struct(out="dep_delay", hours=pl.col("arr_delay") / 60),
    )
    return flights().select(doc=document.struct.json_encode())


def _member(pl: Any, path: str) -> Any:
    return pl.col("doc").str.json_path_match(path)


QUERIES = (
    Query(
        "an integer, compared",
        "(doc as json).delays.out > 3",
        lambda pl: _member(pl, "$.delays.out").cast(pl.Int64) > 3,
        "(doc ->> '$.delays.out')::bigint > 3",
    ),
    Query(
        "a text, compared",
        "(doc as json).route.dest == 'ATL'",
        lambda pl: _member(pl, "$.route.dest") == "ATL",
        "(doc ->> '$.route.dest') = 'ATL'",
    ),
    Query(
        "a float",
        "(doc as json).delays.hours as f64",
        lambda pl: _member(pl, "$.delays.hours").cast(pl.Float64),
        "(doc ->> '$.delays.hours')::double",
    ),
    Query(
        "a text",
        "(doc as json).plane.tailnum as str",
        lambda pl: _member(pl, "$.plane.tailnum"),
        "doc ->> '$.plane.tailnum'",
    ),
)


def cases() -> Iterator[Case]:
    return table_cases("JSON text", documents, QUERIES)
