"""`tyval.numexpr` beside numexpr, on the column formulas. Both find their operands in the caller's frame."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import tyval.numexpr

from .case import Case, Contenders, peer
from .columns import FORMULAS, SMALL_CALLS, columns

if TYPE_CHECKING:
    from collections.abc import Iterator


def on_floats(evaluate: Any, formula: str, calls: int, a: Any, b: Any = None, c: Any = None) -> Any:
    for _ in range(calls - 1):
        evaluate(formula)
    return evaluate(formula)


def on_integers(evaluate: Any, formula: str, calls: int, i: Any, j: Any) -> Any:
    for _ in range(calls - 1):
        evaluate(formula)
    return evaluate(formula)


def contenders(formula: str, dtype: str, rows: int, calls: int) -> Contenders:
    inputs, caller = columns(formula, dtype, rows), on_integers if dtype == "i64" else on_floats
    modules = {"tyval": tyval.numexpr, "numexpr": peer("numexpr")}
    return {
        name: functools.partial(caller, module.evaluate, formula, calls, **inputs)
        for name, module in modules.items()
        if module
    }


def cases() -> Iterator[Case]:
    for rows, calls in (100_000, 1), (10, SMALL_CALLS):
        for formula, dtype in FORMULAS:
            make = functools.partial(contenders, formula, dtype, rows, calls)
            yield Case(f"numexpr stand-in, {rows:,} rows", f"{formula}, {dtype}", rows if calls == 1 else calls, make)
