"""Layouts, axes, masks and sizes where an evaluator could fall behind NumPy."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

import tyval as tv

from .case import Case, Contenders, with_copy

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

SIZE = 240_000
_random = np.random.default_rng(0)


def uniform(*shape: int) -> Any:
    return _random.random(shape)


def integers(dtype: str, *shape: int) -> Any:
    return _random.integers(1, 10, shape or SIZE).astype(dtype)


def masked() -> Any:
    return np.ma.array(uniform(SIZE), mask=uniform(SIZE) < 0.1)


# A name, a formula that NumPy reads too, and the maker of a and b.
LAYOUTS: list[tuple[str, str, Callable[[], tuple[Any, ...]]]] = [
    ("strided", "2*a + b", lambda: (uniform(2 * SIZE)[::2], uniform(SIZE)[::-1])),
    ("both transposed", "2*a + b", lambda: (uniform(400, 600).T, uniform(400, 600).T)),
    ("one transposed", "2*a + b", lambda: (uniform(400, 600).T, uniform(600, 400))),
    ("outer product", "a*b + 1", lambda: (uniform(400, 1), uniform(600))),
    ("maths on a broadcast operand", "exp(a) * sin(b)", lambda: (uniform(400, 1), uniform(600))),
    ("short last axis", "a*b + 1", lambda: (uniform(SIZE // 3, 3), uniform(3))),
    ("short last axis, by row", "a*b + 1", lambda: (uniform(SIZE // 3, 3), uniform(SIZE // 3, 1))),
    ("one addition", "a + b", lambda: (uniform(SIZE), uniform(SIZE))),
    ("mixed types", "a*b + 1", lambda: (integers("int16"), uniform(SIZE).astype("float32"))),
    ("checked i8", "a*b + a", lambda: (integers("int8"), integers("int8"))),
    ("checked i32", "a*b + a", lambda: (integers("int32"), integers("int32"))),
    ("division by a column", "a // b", lambda: (integers("int64"), integers("int64"))),
    ("bools", "(a & b) | ~a", lambda: (uniform(SIZE) < 0.5, uniform(SIZE) < 0.5)),
    ("a cube", "a**3 + b", lambda: (uniform(SIZE), uniform(SIZE))),
    ("an integer cube", "a**3 + b", lambda: (integers("int64"), integers("int64"))),
    ("complex", "a*b + a", lambda: (uniform(SIZE) + 1j, uniform(SIZE) + 2j)),
    ("masked", "2*a + b", lambda: (masked(), masked())),
    ("gather", "a[b]", lambda: (uniform(100), integers("int64"))),
    ("sum", "sum(a)", lambda: (uniform(SIZE),)),
    ("sum, transposed", "sum(a)", lambda: (uniform(400, 600).T,)),
    ("sum of integers", "sum(a)", lambda: (integers("int64"),)),
    ("mean of integers", "mean(a)", lambda: (integers("int64"),)),
    ("count", "sum(a > 0.5)", lambda: (uniform(SIZE),)),
    ("sum on axis 0", "sum(a, axis=0)", lambda: (uniform(400, 600),)),
    ("sum on axis 1", "sum(a, axis=1)", lambda: (uniform(400, 600),)),
    ("integer sum on axis 0", "sum(a, axis=0)", lambda: (integers("int64", 400, 600),)),
    ("sum down 3 columns", "sum(a, axis=0)", lambda: (uniform(SIZE // 3, 3),)),
    ("sum across 3 columns", "sum(a, axis=1)", lambda: (uniform(SIZE // 3, 3),)),
    ("max", "max(a)", lambda: (uniform(SIZE),)),
    ("max of bytes", "max(a)", lambda: (integers("uint8"),)),
    ("any", "any(a > 2)", lambda: (uniform(SIZE),)),
    ("argmax", "argmax(a)", lambda: (uniform(SIZE),)),
    ("std", "std(a)", lambda: (uniform(SIZE),)),
    ("cumsum", "cumsum(a)", lambda: (uniform(SIZE),)),
]


def contenders(formula: str, arrays: Callable[[], tuple[Any, ...]]) -> Contenders:
    inputs = dict(zip("ab", arrays(), strict=False))
    code, functions = compile(formula, "<formula>", "eval"), vars(np).copy()
    made = {"tyval": lambda: tv.evaluate(formula, inputs), "NumPy": lambda: eval(code, functions, inputs)}
    return with_copy(made, *inputs.values())


def cases() -> Iterator[Case]:
    for name, formula, arrays in LAYOUTS:
        yield Case(
            "Layouts", f"{name}: {formula}", SIZE, functools.partial(contenders, formula, arrays), has_mean=False
        )
    for rows in 100, 1_000, 10_000:
        arrays = functools.partial(lambda rows: (uniform(rows), uniform(rows)), rows)
        make = functools.partial(contenders, "2*a + 3*b", arrays)
        yield Case("Layouts", f"{rows:,} rows: 2*a + 3*b", rows, make, has_mean=False)
