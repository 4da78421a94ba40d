"""Splitting TPC-H's comments into words."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .frames import Query, lineitem, table_cases
from .regexes import GROUP

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .case import Case

TEXT, SQL = "split(l_comment, ' ')", "string_split(l_comment, ' ')"


def _words(pl: Any) -> Any:
    return pl.col("l_comment").str.split(" ")


QUERIES = (
    Query("`split`, the list", TEXT, _words, SQL),
    Query("`split`, the last part", f"{TEXT}[-1]", lambda pl: _words(pl).list.last(), f"{SQL}[-1]"),
    Query("`split`, how many parts", f"len({TEXT})", lambda pl: _words(pl).list.len(), f"len({SQL})"),
)


def cases() -> Iterator[Case]:
    return table_cases(GROUP, lineitem, QUERIES)
