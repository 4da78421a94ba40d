"""Rows for regular expressions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tyval._language.ops.overload import Binder, Cost, Overload, sig
from tyval._language.ops.row import Op

if TYPE_CHECKING:
    from collections.abc import Callable

_HOME = "regex.regex"
# These are for reading a text through states that are known. The kernels pay for new states, and for each match.
_TESTING, _FINDING = Cost(60, 6), Cost(120, 15)


def _bound(types: str, use: str, cost: Cost = _FINDING, home: str = _HOME) -> Overload:
    def make(pattern: str, operand: int | str | None = None, *, pay: Callable[[float], None]) -> Any:
        from tyval._language.regex.program import program_for

        return program_for(use, pattern, operand, pay)

    return sig(types, home=home, fails=True, cost=cost, binder=Binder(types.count(","), make, holder="Pattern"))


def _for_groups(result: str, home: str = _HOME) -> list[Overload]:
    return [_bound(f"str, str, {group} -> {result}", "group", home=home) for group in ("i64", "str")]


REGEXES = (
    Op("matches", "matches(s, pattern)", "Whether the pattern matches anywhere in `s`.", _bound("str, str -> bool", "test", _TESTING)),
    Op("extract", "extract(s, pattern, group=1)", "A group of the first match, by number or name, or None.", *_for_groups("str", "lowered"), gives_none=True, located_by="locate_group"),
    Op("extract_all", "extract_all(s, pattern, group=None)", "A group of each match: by default the first, or the whole match if there is none.", _bound("str, str -> list[str]", "group"), *_for_groups("list[str]")),
    Op("regex_replace", "regex_replace(s, pattern, new)", "With every match replaced by `new`, which may name groups.", _bound("str, str, str -> str", "replace")),
    Op("locate_group", None, "Where a group of the first match is, or zero.", *_for_groups("u128")),
    Op("text_at", None, "The part of a text at such a place.", sig("str, u128 -> str", home=_HOME, cost=Cost(5, 0))),
)  # fmt: skip
