"""The costs that come before any work: importing and compiling."""

from __future__ import annotations

import functools
import itertools
import random
import subprocess
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

import tyval as tv

from .case import Case, Contenders, peer

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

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


def else_chain(cases: int) -> str:
    return "".join(f"'tier {i}' if a < {i} and b != {i % 4} else " for i in range(cases)) + "''"


def decision_table(rows: int) -> str:
    """Each row tests three of eight columns."""
    rng = random.Random(0)
    tests = [{at: str(rng.randrange(8)) for at in rng.sample(range(8), 3)} for _ in range(rows)]
    arms = [f"({', '.join(row.get(at, '_') for at in range(8))}) => {i}, " for i, row in enumerate(tests)]
    return f"match (a, b, c, d, e, f, g, h) {{ {''.join(arms)}_ => -1 }}"


def large_rule(write: Callable[[int], str], size: int) -> Contenders:
    text, types = write(size), dict.fromkeys("abcdefgh", "i64")
    return {"tyval": lambda: tv.compile(text, types)(*range(8))}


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
    for size in 200, 2_000:
        for name, write in ("`else` cases", else_chain), ("rows of a `match`", decision_table):
            make = functools.partial(large_rule, write, size)
            yield Case("Compiling a large rule, for each case", f"{size:,} {name}", size, make, has_mean=False)
    yield Case("Importing", "in a new process", 1, importing)
