"""A bytecode interpreter, specialised on its program."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np

import tyval as tv

from .case import Case, Contenders

MACHINE = """
input ops: u8[N]
input operands: f64[N]
input x: f64
fn run[N](ops: u8[N], operands: f64[N], static pc: i64, x: f64, a: f64, b: f64) -> f64 = match ops[pc] {
    0 => run(ops, operands, pc + 1, x, operands[pc], a),
    1 => run(ops, operands, pc + 1, x, x, a),
    2 => run(ops, operands, pc + 1, x, b + a, 0),
    3 => run(ops, operands, pc + 1, x, b * a, 0),
    _ => a,
}
run(ops, operands, 0, x, 0, 0)
"""
PUSH, LOAD, ADD, MUL, HALT = range(5)
ROWS = 100_000
CALLS = 1000


def polynomial(degree: int) -> tuple[dict[str, np.ndarray], str]:
    """Horner's rule as bytecode, and as a formula."""
    first, *others = np.random.default_rng(0).uniform(-1, 1, degree + 1).tolist()
    code, formula = [(PUSH, first)], repr(first)
    for coefficient in others:
        code += [(LOAD, 0.0), (MUL, 0.0), (PUSH, coefficient), (ADD, 0.0)]
        formula = f"({formula}) * x + {coefficient!r}"
    ops, operands = zip(*code, (HALT, 0.0), strict=True)
    return {"ops": np.array(ops, "u1"), "operands": np.array(operands)}, formula


def _programs(degree: int) -> tuple[tv.Program, tv.Program, dict[str, np.ndarray], tv.Program]:
    code, formula = polynomial(degree)
    machine = tv.compile(MACHINE)
    return machine.specialize(code).program, machine, code, tv.compile(formula, {"x": "f64"})


def _on_scalars(degree: int) -> Contenders:
    residual, machine, code, _ = _programs(degree)
    ops, operands = code.values()
    xs = np.linspace(-1, 1, CALLS).tolist()
    return {
        "tyval": lambda: [residual(x) for x in xs],
        "unspecialised": lambda: [machine(ops, operands, x) for x in xs],
    }


def _on_columns(degree: int, rival: str) -> Contenders:
    residual, machine, code, written = _programs(degree)
    x = np.linspace(-1, 1, ROWS)
    rivals = {"unspecialised": lambda: machine(**code, x=x), "written out": lambda: written(x)}
    return {"tyval": lambda: residual(x), rival: rivals[rival]}


def cases() -> Iterator[Case]:
    for degree in 8, 64:
        name = f"bytecode of {4 * degree + 2} instructions"
        yield Case(
            "Specializer", f"{name}, scalar calls", CALLS, functools.partial(_on_scalars, degree), has_mean=False
        )
        for rival in "unspecialised", "written out":
            make = functools.partial(_on_columns, degree, rival)
            yield Case("Specializer", f"{name}, columns, against {rival}", ROWS, make, has_mean=False)
