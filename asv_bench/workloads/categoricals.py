"""Tests on the flights' airlines and airports, held as Polars' categoricals and enums."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from .frames import Query, flights, polars, table_cases

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .case import Case

HUBS = ("ATL", "ORD", "DFW", "DEN")
PATTERN = "^[A-M].[LW]$"


@functools.cache
def coded() -> Any:
    pl = polars()
    airports = pl.Enum(flights()["dest"].unique().sort())
    return flights().select(pl.col("carrier", "dest").cast(pl.Categorical), airport=pl.col("dest").cast(airports))


def _lowered(pl: Any, name: str) -> Any:
    return pl.col(name).cast(pl.String).str.to_lowercase()


QUERIES = (
    Query("Equality", "carrier == 'UA'", lambda pl: pl.col("carrier") == "UA", "carrier = 'UA'"),
    Query(
        "In lower case", "lower(carrier) == 'ua'", lambda pl: _lowered(pl, "carrier") == "ua", "lower(carrier) = 'ua'"
    ),
    Query("One of four", f"dest in {HUBS}", lambda pl: pl.col("dest").is_in(HUBS), f"dest in {HUBS}"),
    Query(
        "A regex",
        f"matches(dest, '{PATTERN}')",
        lambda pl: pl.col("dest").cast(pl.String).str.contains(PATTERN),
        f"regexp_matches(dest, '{PATTERN}')",
    ),
    Query("An enum's equality", "airport == 'ATL'", lambda pl: pl.col("airport") == "ATL", "airport = 'ATL'"),
    Query(
        "An enum in lower case",
        "lower(airport) == 'atl'",
        lambda pl: _lowered(pl, "airport") == "atl",
        "lower(airport) = 'atl'",
    ),
)


def cases() -> Iterator[Case]:
    return table_cases("Categoricals", coded, QUERIES)
