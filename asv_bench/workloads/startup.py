"""The costs that come before any work: importing and compiling."""

from __future__ import annotations

import functools
import itertools
import subprocess
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

import tyval as tv

from .case import Case, Contenders, peer

if TYPE_CHECKING:
    from collections.abc import Iterator

TWENTY_OPERATIONS = "(a*b + c*{0} - a/b) * (b - c*2.5) + sqrt(a*a + b*b) - where(a > c, a + 1.5, c*b) / (c + 3.0) + a"


def first_evaluation() -> Contenders:
    """Each call has new text, so it is parsed, checked, lowered and run on one row."""
    inputs = {name: np.ones(1) for name in "abc"}

    def uncached(evaluate: Any, counter: Iterator[int]) -> Any:
        return evaluate(TWENTY_OPERATIONS.format(next(counter) + 0.5), inputs)

    made: Contenders = {"tyval": functools.partial(uncached, tv.evaluate, itertools.count())}
    if numexpr := peer("numexpr"):
        made["numexpr"] = functools.partial(uncached, numexpr.evaluate, itertools.count())
    return made


def long_formula(operations: int) -> Contenders:
    inputs, counter = {"a": np.ones(1), "b": np.ones(1)}, itertools.count()
    body = " + ".join(f"{'ab'[i % 2]}*{i}" for i in range(operations // 2))
    return {"tyval": lambda: tv.compile(f"{body} + {next(counter)}", {"a": "f64", "b": "f64"})(**inputs)}


def importing() -> Contenders:
    def timed(statement: str) -> None:
        subprocess.run([sys.executable, "-c", statement], check=True)

    return {
        "tyval": functools.partial(timed, "import tyval"),
        "NumPy": functools.partial(timed, "import numpy"),
    }


def cases() -> Iterator[Case]:
    yield Case("Compiling", "20 operations, uncached", 1, first_evaluation)
    for operations in 1_000, 100_000:
        make = functools.partial(long_formula, operations)
        yield Case("Compiling, for each operation", f"{operations:,} operations", operations, make)
    yield Case("Importing", "in a new process", 1, importing)
