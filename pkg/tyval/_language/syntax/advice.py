"""What to say of a name that the language lacks: its own spelling of the same thing, a typo's fix, or nothing."""

from __future__ import annotations

import builtins
import math
from typing import TYPE_CHECKING

import numpy as np

from tyval._base.errors import shorten
from tyval._language.ops import OPS

if TYPE_CHECKING:
    from collections.abc import Iterable

_SPELLINGS = {
    "x is None": "isnull is_null is_none",
    "x is not None": "notna notnull is_not_null has hasattr",
    "default_or(x, y)": "fillna fill_null ifnull nvl",
    "x in (y, z)": "isin is_in",
    "y <= x <= z": "between is_between",
    "x as f32": "astype",
    "x if c else y": "iif if_else ifelse",
    "t @ t": "dot",
    "mean(t)": "avg average",
    "std(t, ddof=1)": "stdev stddev",
    "concat((t, t))": "concatenate",
    "count_unique(t)": "nunique n_unique count_distinct",
    "fill_forward(t)": "ffill forward_fill",
    "fill_backward(t)": "bfill backward_fill",
    "shift(t)": "lag",
    "shift(t, -1)": "lead",
    "quantile(t, 0.9)": "percentile",
    "nonzero(t)": "flatnonzero",
    "log(x)": "ln",
    "ceil(x)": "ceiling",
    "clip(x, y, z)": "clamp",
    "len(s)": "length strlen",
    "strip(s)": "trim",
    "[v for v in t if v > x].get(0)": "next first",
    "any(v > x for v in t)": "exists",
    "set(t)": "frozenset",
    "list(t)": "tuple",
}
FUNCTIONS_ELSEWHERE = {name: spelling for spelling, names in _SPELLINGS.items() for name in names.split()}
"""Other tools' functions that are written differently here."""
WORDS_ELSEWHERE = {
    **{word.lower(): word for word in ("None", "True", "False", "nan", "inf", "pi")},
    "null": "None",
    "nil": "None",
    "infinity": "inf",
}

_NEAR_MISSES = (
    "acot", "acoth", "arccot", "arccoth", "cosd", "cosm", "coth", "erfi", "expi", "expm", "expn", "geglu", "logb",
    "logm", "maxx", "minx", "mode", "rand", "reglu", "sind", "sinm", "slerp", "sqrtm", "stdp", "sumx", "tand", "tanm",
    "varp",
)  # fmt: skip
"""Functions of other tools, beyond Python's and NumPy's, that are one letter from one of ours."""


def for_function(name: str, known: Iterable[str]) -> str:
    """The end of the message for a call of `name`, where the functions are `known`."""
    if spelling := FUNCTIONS_ELSEWHERE.get(name.lower()):
        return f"; write it as in `{spelling}`"
    ways = [f"`timedelta({name}=30)`"] if name in OPS["timedelta"].parameters else []
    if name in OPS and OPS[name].is_attribute:
        ways.append(f"`{OPS[name].usage}`")
    if ways:
        return f"; write it as in {' or '.join(ways)}"
    return for_typo(name, known)


def for_name(name: str) -> str:
    """For another language's way to write a constant."""
    return f"; write `{WORDS_ELSEWHERE[name.lower()]}`" if name.lower() in WORDS_ELSEWHERE else ""


def for_typo(name: str, known: Iterable[str]) -> str:
    """Offers one of `known` only if `name` is hardly a word of its own: `median` is not a slip for `mean`."""
    by_letters = {_letters(other): other for other in known}
    written = _letters(name)
    meant = by_letters.get(written)
    if meant is None and not _is_well_known(name.lower()):
        meant = next((other for letters, other in by_letters.items() if _is_one_slip(written, letters)), None)
    return f"; did you mean {shorten(meant)}?" if meant else ""


def _letters(name: str) -> str:
    return name.lower().replace("_", "")


def _is_well_known(name: str) -> bool:
    return name in _NEAR_MISSES or any(name in vars(home) for home in (builtins, math, np, str))


def _is_one_slip(written: str, meant: str) -> bool:
    """One letter dropped, added, changed or swapped with the next. `lpad`, `relu6` and `lag` are other functions."""
    at = next((at for at, pair in enumerate(zip(written, meant, strict=False)) if pair[0] != pair[1]), None)
    at = min(len(written), len(meant)) if at is None else at
    left, right = written[at:], meant[at:]
    if left[:2] == right[1::-1] and left[2:] == right[2:]:
        return True
    if at == 0 or len(meant) < 3 or left[:1].isdigit() or right[:1].isdigit():
        return False
    return left[1:] == right or (len(meant) > 3 and right[1:] in (left, left[1:]))
