"""Parsing columns of text."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import numpy as np

import tyval as tv

from .case import Case, Contenders, peer, with_copy

if TYPE_CHECKING:
    from collections.abc import Iterator

ROWS = 200_000


def parsing(target: str, storage: str) -> Contenders:
    random = np.random.default_rng(0)
    numbers = random.random(ROWS) * 1000 if target == "f64" else random.integers(-(10**9), 10**9, ROWS)
    texts = [str(number) for number in numbers.tolist()]
    program, column = tv.compile(f"s as {target}", {"s": "str"}), np.array(texts, "T")
    made: Contenders = {"tyval": lambda: program(column)}
    if arrow := peer("pyarrow"):
        packed, compute = arrow.array(texts), peer("pyarrow.compute")
        column = packed if storage == "Arrow" else column
        made["pyarrow"] = lambda: compute.cast(packed, arrow.from_numpy_dtype(numbers.dtype))
    return with_copy(made, column)


def cases() -> Iterator[Case]:
    for target in "f64", "i64":
        for storage in "Arrow", "StringDType":
            yield Case("Text columns", f"{storage} to {target}", ROWS, functools.partial(parsing, target, storage))
