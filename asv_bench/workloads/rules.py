"""Rules on single values, the hash graph, recursion, and a kernel's partial update."""

from __future__ import annotations

import ctypes
import functools
import os
import subprocess
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import tyval as tv

from .case import Case, Contenders, peer, with_copy

if TYPE_CHECKING:
    from collections.abc import Iterator

CALLS = 2000
RULE = "(price*qty - discount if qty > 10 else price*qty) * (1 + rate) > limit"

HASH_GRAPH = """
input cycle: u64; input tenant: u64; input op: u64
h1 := hash(cycle + tenant)
output account := h1 % 10**7
h2 := hash(account ^ op)
output shard := h2 % 64
h3 := hash(h1 + op)
output kind := h3 % 8
output token := hash(h2 + h3)
"""
HASH_ROWS = 100_000

RECURSION = """
fn fib(n: i64) -> i64 = n if n < 2 else fib(n - 1) + fib(n - 2)
fn total(n: i64, acc: i64) -> i64 = acc if n == 0 else total(n - 1, acc + n)
"""
FIB_N, FIB_CALLS, LOOP_TURNS = 24, 150_049, 200_000


def scalar_rule(engine: str) -> Contenders:
    names = {"price": 9.5, "qty": 12, "discount": 4.0, "rate": 0.2, "limit": 100.0}
    price, qty, discount, rate, limit = names.values()
    rule = tv.compile(RULE, {name: type(value) for name, value in names.items()}, engine=engine)
    code, empty = compile(RULE, "<rule>", "eval"), {"__builtins__": {}}

    def positional(function: Any) -> Any:
        for _ in range(CALLS):
            result = function(price, qty, discount, rate, limit)
        return result

    def evaluated() -> Any:
        for _ in range(CALLS):
            result = eval(code, empty, names)
        return result

    made: Contenders = {
        "tyval": functools.partial(positional, rule),
        "eval": evaluated,
        "lambda": functools.partial(positional, eval(f"lambda {', '.join(names)}: {RULE}")),
    }
    if simpleeval := peer("simpleeval"):
        evaluator = simpleeval.SimpleEval(names=names)
        tree = evaluator.parse(RULE)
        made["simpleeval"] = lambda: [evaluator.eval(RULE, previously_parsed=tree) for _ in range(CALLS)][-1]
    return made


def hash_graph(engine: str) -> Contenders:
    columns = np.random.default_rng(0).integers(0, 2**64, (3, HASH_ROWS), dtype=np.uint64)
    program = tv.compile(HASH_GRAPH, overflow="wrap", engine=engine)
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "hash_graph.so")
        source = Path(__file__).with_name("hash_graph.c")
        subprocess.run([os.environ.get("CC", "cc"), "-O2", "-shared", "-fPIC", "-o", library, source], check=True)
        loop = ctypes.CDLL(str(library)).hash_graph
    loop.argtypes = [ctypes.c_size_t] + [ctypes.c_void_p] * 7

    def in_c() -> dict[str, Any]:
        outputs = {name: np.empty(HASH_ROWS, np.uint64) for name in program.outputs}
        loop(HASH_ROWS, *(array.ctypes.data for array in (*columns, *outputs.values())))
        return outputs

    cycle, tenant, op = columns
    return with_copy({"tyval": lambda: program(cycle, tenant, op), "C": in_c}, columns)


def fib(n: int) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def total(n: int, acc: int) -> int:
    # CPython has no tail calls, so it gets the loop that one becomes.
    while n != 0:
        n, acc = n - 1, acc + n
    return acc


def recursion(engine: str, function: Any, *arguments: int) -> Contenders:
    program = tv.compile(RECURSION, engine=engine).function(function.__name__)
    return {"tyval": lambda: program(*arguments), "CPython": lambda: function(*arguments)}


def partial_update() -> Contenders:
    program = tv.compile("\n".join(f"input x{i}: f64; output y{i} := sqrt(x{i} * x{i} + {i}) / 3" for i in range(100)))
    values = [float(i) for i in range(100)]
    kernel = program.kernel()
    for name, value in zip(program.inputs, values, strict=True):
        kernel.set(name, value)

    def updated() -> Any:
        for _ in range(CALLS):
            kernel.set("x7", 7.0)
            result = kernel.get("y7")
        return result

    return {"tyval": updated, "full run": lambda: [program(*values)["y7"] for _ in range(CALLS)][-1]}


def cases() -> Iterator[Case]:
    for engine in ("interpreter", "native") if peer("llvmlite") else ("interpreter",):
        yield Case("Scalar rule", engine, CALLS, functools.partial(scalar_rule, engine))
        yield Case("Hash graph", engine, HASH_ROWS, functools.partial(hash_graph, engine))
        group = f"Recursion, {engine}"
        yield Case(group, "naive Fibonacci", FIB_CALLS, functools.partial(recursion, engine, fib, FIB_N))
        yield Case(group, "tail-recursive loop", LOOP_TURNS, functools.partial(recursion, engine, total, LOOP_TURNS, 0))
    yield Case("Kernel", "set one of 100 inputs, then get", CALLS, partial_update)
