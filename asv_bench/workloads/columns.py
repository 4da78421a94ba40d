"""Formulas over columns, at three sizes."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

import tyval as tv

from .case import Case, Contenders, peer, with_copy

if TYPE_CHECKING:
    from collections.abc import Iterator

FLOAT_FORMULAS = (
    "2*a + 3*b",
    "((0.25*a + 0.75)*a - 1.5)*a - 2",
    "sqrt(a*a + b*b + c*c)",
    "(a*b - 4.1*a > 2.5*b) & (c < 0.5)",
    "where(a > b, a*c, b - c)",
    "sin(a)**2 + cos(b)**2",
    "exp(-a*a) * log(b + 1)",
    "sum(a*b)",
)
FORMULAS = (
    *((formula, dtype) for dtype in ("f64", "f32") for formula in FLOAT_FORMULAS),
    ("(i*3 + j) % 1000 + i // 7", "i64"),
)
SMALL_CALLS = 200


def columns(formula: str, dtype: str, rows: int) -> dict[str, Any]:
    random, names = np.random.default_rng(0), tv.free_names(formula)
    if dtype == "i64":
        return {name: random.integers(0, 10**9, rows) for name in names}
    return {name: random.random(rows, tv.Type(dtype).dtype) for name in names}


def numexpr_for(formula: str, dtype: str) -> Any:
    """None where it would do other work: beside a literal with a point, numexpr computes `f32` in `f64`."""
    return None if dtype == "f32" and "." in formula else peer("numexpr")


def contenders(formula: str, dtype: str, rows: int) -> Contenders:
    inputs = columns(formula, dtype, rows)
    code, functions = compile(formula, "<formula>", "eval"), vars(np).copy()
    made = {
        "tyval": lambda: tv.evaluate(formula, inputs, engine="interpreter"),
        "NumPy": lambda: eval(code, functions, inputs),
    }
    if numexpr := numexpr_for(formula, dtype):
        made["numexpr"] = lambda: numexpr.evaluate(formula, inputs)
    if rows == 100_000 and (blosc2 := peer("blosc2")):
        made["blosc2"] = lambda: blosc2.evaluate(formula, inputs)
    return with_copy(made, *inputs.values())


def small_calls(formula: str, dtype: str) -> Contenders:
    def repeated(evaluate: Any) -> Any:
        for _ in range(SMALL_CALLS - 1):
            evaluate(formula, inputs)
        return evaluate(formula, inputs)

    inputs = columns(formula, dtype, 10)
    made: Contenders = {"tyval": functools.partial(repeated, tv.evaluate)}
    if numexpr := numexpr_for(formula, dtype):
        made["numexpr"] = functools.partial(repeated, numexpr.evaluate)
    return made


def cases() -> Iterator[Case]:
    for size, rows in ("100,000 rows", 10**5), ("10 million rows", 10**7):
        for formula, dtype in FORMULAS:
            group = f"{'f32 columns' if dtype == 'f32' else 'Columns'}, {size}"
            make = functools.partial(contenders, formula, dtype, rows)
            yield Case(group, f"{formula}, {dtype}", rows, make, all_threads=rows == 10**7)
    for formula, dtype in FORMULAS:
        make = functools.partial(small_calls, formula, dtype)
        yield Case("Columns, 10 rows", f"{formula}, {dtype}", SMALL_CALLS, make)
