"""Regular expressions, on the flights' tail numbers and TPC-H's comments, and on one short text."""

from __future__ import annotations

import functools
import re
from typing import TYPE_CHECKING, Any

import tyval as tv

from .case import Case, Contenders
from .frames import Query, flights, lineitem, table_cases

if TYPE_CHECKING:
    from collections.abc import Iterator

GROUP = "Lists and regexes"
CALLS = 2000


def matching(kind: str, column: str, pattern: str) -> Query:
    return Query(
        f"`matches`, {kind}",
        f"matches({column}, {pattern!r})",
        lambda pl: pl.col(column).str.contains(pattern),
        f"regexp_matches({column}, '{pattern}')",
    )


def extracting(kind: str, column: str, pattern: str) -> Query:
    # DuckDB gives empty text where there is no match.
    return Query(
        f"`extract`, {kind}",
        f"extract({column}, {pattern!r})",
        lambda pl: pl.col(column).str.extract(pattern),
        f"nullif(regexp_extract({column}, '{pattern}', 1), '')",
    )


ON_FLIGHTS = (
    matching("a whole code", "tailnum", r"^N\d{3}[A-Z]{2}$"),
    matching("a code's end", "tailnum", "(AA|UA|DL)$"),
    extracting("a code's digits", "tailnum", r"^N(\d+)"),
)
ON_COMMENTS = (
    matching("anchored", "l_comment", "^(the|final) "),
    matching("two literals", "l_comment", "special.*requests"),
    matching("classes", "l_comment", r"\b[a-z]{4}ly\s\w+s\b"),
    matching("alternatives", "l_comment", "foxes|dolphins|pinto beans|platelets"),
    matching("any case", "l_comment", "(?i)FURIOUSLY (bold|even)"),
    extracting("after a literal", "l_comment", r"regular (\w+)"),
    extracting("classes", "l_comment", r"(\w+)ly\b"),
    extracting("the first word", "l_comment", r"^\W*(\w+)"),
)


def one_text(text: str, python: str, pattern: str) -> Contenders:
    """`eval` gets the pattern compiled."""
    email = "ann.lee@example.org"
    rule = tv.compile(text.format(repr(pattern)), {"email": "str"})
    code, names = compile(python, "<rule>", "eval"), {"email": email}
    known = {"__builtins__": {}, "search": re.compile(pattern).search}

    def called() -> Any:
        for _ in range(CALLS):
            result = rule(email)
        return result

    def evaluated() -> Any:
        for _ in range(CALLS):
            result = eval(code, known, names)
        return result

    return {"tyval": called, "eval": evaluated}


def cases() -> Iterator[Case]:
    yield from table_cases(GROUP, flights, ON_FLIGHTS)
    yield from table_cases(GROUP, lineitem, ON_COMMENTS)
    for name, *rule in (
        ("`matches`", "matches(email, {})", "search(email) is not None", r"@example\.(org|com)$"),
        ("`extract`", "extract(email, {})", "search(email)[1]", r"@([^.]+)\."),
    ):
        yield Case("A regex on one text", name, CALLS, functools.partial(one_text, *rule))
