"""Comparing, searching and making text: the short texts of the flights, and the longer ones of TPC-H."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .frames import Query, flights, lineitem, table_cases

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .case import Case


def _equal(column: str, text: str) -> Query:
    return Query(
        f"{column} == '{text}'", f"{column} == '{text}'", lambda pl: pl.col(column) == text, f"{column} = '{text}'"
    )


def _contains(column: str, part: str) -> Query:
    text = f"contains({column}, '{part}')"
    return Query(text, text, lambda pl: pl.col(column).str.contains(part, literal=True), text)


def _lower(column: str) -> Query:
    text = f"lower({column})"
    return Query(text, text, lambda pl: pl.col(column).str.to_lowercase(), text)


def _length(column: str) -> Query:
    return Query(f"len({column})", f"len({column})", lambda pl: pl.col(column).str.len_chars(), f"length({column})")


def _part(column: str, start: int, stop: int) -> Query:
    text, count = f"substr({column}, {start}, {stop})", stop - start
    return Query(
        text, text, lambda pl: pl.col(column).str.slice(start, count), f"substr({column}, {start + 1}, {count})"
    )


def _joined(left: str, right: str) -> Query:
    text = f"{left} + '-' + {right}"
    return Query(text, text, lambda pl: pl.col(left) + "-" + pl.col(right), f"{left} || '-' || {right}")


def _label(column: str, high: int, low: int, labels: tuple[str, str, str]) -> Query:
    first, second, third = labels

    def in_polars(pl: Any) -> Any:
        chosen = pl.when(pl.col(column) > high).then(pl.lit(first))
        return chosen.when(pl.col(column) > low).then(pl.lit(second)).otherwise(pl.lit(third))

    return Query(
        f"a label from {column}",
        f"'{first}' if {column} > {high} else '{second}' if {column} > {low} else '{third}'",
        in_polars,
        f"case when {column} > {high} then '{first}' when {column} > {low} then '{second}' else '{third}' end",
    )


def _spelled(column: str) -> Query:
    return Query(
        f"{column} as str", f"{column} as str", lambda pl: pl.col(column).cast(pl.String), f"{column}::varchar"
    )


ON_FLIGHTS = (
    _equal("origin", "JFK"),
    _contains("tailnum", "AA"),
    _lower("tailnum"),
    _length("tailnum"),
    _part("tailnum", 1, 4),
    _joined("origin", "dest"),
    _label("distance", 2000, 700, ("long", "medium", "short")),
    _spelled("dep_delay"),
)
ON_LINEITEM = (
    _equal("l_shipinstruct", "DELIVER IN PERSON"),
    _contains("l_comment", "special"),
    _lower("l_shipinstruct"),
    _length("l_comment"),
    _part("l_comment", 5, 25),
    _joined("l_shipmode", "l_comment"),
    _label("l_linenumber", 5, 2, ("late in the order", "in the middle", "early")),
    _spelled("l_orderkey"),
)


def cases() -> Iterator[Case]:
    yield from table_cases("Text", flights, ON_FLIGHTS)
    yield from table_cases("Text", lineitem, ON_LINEITEM)
