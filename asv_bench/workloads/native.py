"""The column formulas as machine code, beside loops that numba compiles."""

from __future__ import annotations

import ast
import functools
import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

import tyval as tv

from .arithmetic import ARITHMETIC
from .case import Case, Contenders, peer, with_copy
from .columns import FORMULAS, columns

if TYPE_CHECKING:
    from collections.abc import Iterator

ROWS = 100_000
MAP = """
def loop({names}):
    out = empty(len({first}), result_type)
    for k in range(len(out)):
        out[k] = {element}
    return out
"""
TOTAL = """
def loop({names}):
    total = element_type(0)
    for k in range(len({first})):
        total += {element}
    return total
"""


class OnOneRow(ast.NodeTransformer):
    """A formula as a careful user of numba writes it: no array temporaries, and no f32 widened by a literal."""

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Subscript(node, ast.Name("k"))

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return ast.Call(ast.Name("element_type"), [node], [])

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        right = node.right if isinstance(node.op, ast.Pow) else self.visit(node.right)
        return ast.BinOp(self.visit(node.left), node.op, right)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name, arguments = ast.unparse(node.func), [self.visit(argument) for argument in node.args]
        if name == "where":
            return ast.IfExp(*arguments)
        return arguments[0] if name == "sum" else ast.Call(node.func, arguments, [])


def numba_loop(formula: str, inputs: dict[str, Any], result_type: Any) -> Any:
    first, element = next(iter(inputs)), ast.unparse(OnOneRow().visit(ast.parse(formula, mode="eval")))
    source = (TOTAL if formula.startswith("sum") else MAP).format(names=", ".join(inputs), first=first, element=element)
    scope = {**vars(np), "element_type": inputs[first].dtype.type, "result_type": result_type, "__name__": __name__}
    exec(source, scope)
    return peer("numba").njit(scope["loop"], error_model="numpy")


def contenders(formula: str, dtype: str) -> Contenders:
    inputs = columns(formula, dtype, ROWS)
    made: Contenders = {"tyval": lambda: tv.evaluate(formula, inputs, engine="native")}
    if peer("numba"):
        loop, arrays = numba_loop(formula, inputs, np.asarray(made["tyval"]()).dtype.type), inputs.values()
        made["numba"] = lambda: loop(*arrays)
    return with_copy(made, *inputs.values())


def compiling() -> Contenders:
    """Each call has a new formula, so it is compiled and run on one row."""
    inputs, counter = {"a": np.ones(1)}, itertools.count()

    def formula() -> str:
        return f"((0.25*a + 0.75)*a - 1.5)*a - {next(counter)}.5"

    made: Contenders = {"tyval": lambda: tv.evaluate(formula(), inputs, engine="native")}
    if peer("numba"):
        made["numba"] = lambda: numba_loop(formula(), inputs, np.float64)(inputs["a"])
    return made


def cases() -> Iterator[Case]:
    if not peer("llvmlite"):
        return
    for formula, dtype in dict.fromkeys([*FORMULAS, *ARITHMETIC]):
        kind = "maths functions" if formula.startswith(("sin", "exp")) else "sums" if "sum" in formula else "arithmetic"
        yield Case(f"Native, {kind}", f"{formula}, {dtype}", ROWS, functools.partial(contenders, formula, dtype))
    yield Case("Native, compiling", "the polynomial", 1, compiling, compares=False)
