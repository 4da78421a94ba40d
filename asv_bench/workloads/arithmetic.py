"""Arithmetic in the interpreter, beside what XLA compiles for `jax.jit`."""

from __future__ import annotations

import functools
import os
from typing import TYPE_CHECKING, Any

import tyval as tv

from .case import Case, Contenders, peer, with_copy
from .columns import columns

if TYPE_CHECKING:
    from collections.abc import Iterator

ROWS = 100_000
_FORMULAS = (
    "2*a + 3*b",
    "((0.25*a + 0.75)*a - 1.5)*a - 2",
    "sqrt(a*a + b*b + c*c)",
    "(a-b)*(a+b)/(c+1)",
    "(a+b)*(b-c) - (a-c)*(c+2)",
    "(a*b - 4.1*a > 2.5*b) & (c < 0.5)",
    "where(a > b, a*c, b - c)",
    "where(a*b > 0.25, a + c, minimum(b, c))",
    "a**3 + b",
    "a**4 - 2*b**2",
)
ARITHMETIC = (
    *((formula, dtype) for dtype in ("f64", "f32") for formula in _FORMULAS),
    ("(i*3 + j) % 1000 + i // 7", "i64"),
    ("where(i > j, i - j, j*2)", "i64"),
)


@functools.cache
def _jax() -> Any:
    """On one thread, which is the caller's, and with `f64`."""
    os.environ.update(PJRT_NPROC="1", XLA_FLAGS="--xla_cpu_multi_thread_eigen=false", JAX_PLATFORMS="cpu")
    if jax := peer("jax"):
        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_cpu_enable_async_dispatch", False)
    return jax


def contenders(formula: str, dtype: str) -> Contenders:
    inputs = columns(formula, dtype, ROWS)
    made: Contenders = {"tyval": lambda: tv.evaluate(formula, inputs, engine="interpreter")}
    if jax := _jax():
        jitted = jax.jit(eval(f"lambda {', '.join(inputs)}: {formula}", vars(jax.numpy).copy()))
        arrays = [jax.numpy.asarray(column) for column in inputs.values()]
        made["jax.jit"] = lambda: jitted(*arrays).block_until_ready()
    return with_copy(made, *inputs.values())


def cases() -> Iterator[Case]:
    for formula, dtype in ARITHMETIC:
        yield Case("Arithmetic", f"{formula}, {dtype}", ROWS, functools.partial(contenders, formula, dtype))
