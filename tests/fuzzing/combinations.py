"""Every function and form of syntax on operands of every kind, most of which it was not made for."""

import random
import re

from fuzzing.targets import INPUTS, compiled_or_none
from tyval._language.check import functions

OPERANDS = [
    *INPUTS, *INPUTS, "r.xs", "r.d", "r.id", "r.xs[0]", "j.a", "(n as i128)", "(x as f16)", "(t > 1)", "(t as str)",
    "(t as json)", "None", "None", "0", "1", "1", "2", "-1", "1.5", "nan", "1j", "2**70", "True", "'a'", "''", "'%Y'",
    "'month'", "'UTC'", "'2024-01-01'", "b'a'", "date(2024, 1, n)", "datetime(2024, 1, n)", "timedelta(days=n)",
    "Decimal('1.5')", "()", "(2,)", "(n,)", "(1, 2)", "(s, n)", "(t, t)", "(r, r)", "[]", "[None]", "[1, 2]",
    "[1.5, None]", "[n, n]", "['a', 'b']", "[True, False]", "[g, g]", "[e, e]", "[v, v]", "[r]", "[(1, 2)]",
    "[[1], [2, 3]]", "[[1, 2], [3, 4]]", "list_of(1, 2)", "list_of(None)", "{1, 2}", "{}", "{'a': 1}", "record(a=1)",
    "record(a=None)", "stack((r, r))", "stack((r.xs,))", "range(n)", "(k for k in t)", "lambda k: k", "lambda p, q: p",
    "f64", "u8", "(t * x)", "(m * x)", "diff(t)", "stack((r.d, r.d))", "reshape(r.xs, (1, 1))", "(j.k + s)",
]  # fmt: skip
FORMS = [
    *(f"(A {symbol} A)" for symbol in (*"+-*/%@<&|", "//", "**", "==", "<<", "in", "and", "or")),
    *(f"(A as {name})" for name in ("json", "str", "f64", "list[i64]", "list[f64]", "i64[2]")),
    "(not A)", "(-A)", "(~A)", "(A is None)", "(A if c else A)", "(A if A else A)", "(A)[A]", "(A)[A:A]", "(A)[A, A]",
    "(A).a", "(A).year", "[A]", "[A, A]", "{A, A}", "{A: A}", "(A, A)", "[A for k in A]", "[k for k in A if A]",
    "{k: A for k in A}", "f'{A}'", "f'{A:>{A}}'", "(A)[A, None]", "(A)[A::A]", "(A < A <= A)", "(A in (A, A))",
    *(f"{name}(A, A)" for name in ("min", "zip", "coalesce", "list_of", "range", "count")),
    *(f"{name}((A, A))" for name in ("concat", "stack", "sum", "dict")),
    *(f"{name}(K for k in A)" for name in ("any", "sum", "max", "set", "dict", "sorted", "mean")),
    "[K for k in A]", "{K: K for k in A}", "[K for k, _ in A if K]", "map(A, lambda k: K)",
    "fold(A, A, lambda k, _: K)", "scan(A, A, lambda _, k: K)", "sorted(A, key=lambda k: K)", "min(A, key=lambda k: K)",
    "match A { 1 => A, _ => A }", "match A { 'a' => A, None => A, k => K }", "match (A, A) { (True, k) => K, _ => A }",
    *(f"fn f(k: {name}) -> {name} = K; f(A)" for name in ("i64", "str", "json", "list[i64]", "f64[2]", "(i64, i64)")),
    "fn f[T](k: T) -> T = K; f(A)", "fn f[T, M](k: T[M]) -> T[M] = K; f(A)", "record(a=A, b=A)",
    "iterate(A, A, lambda k: K)", "take(A, n)", "iterate(n, j, lambda k: K)", "(A)[1:]", "(A)[::-1]",
]  # fmt: skip
BODIES = ["k", "k", "A", "(k, A)", "[k, A]", "[k]", "k + A", "k == A", "k[A]", "k in A", "(k if c else A)", "(k or A)"]


def draw_combinations(seed):
    """Texts without end. Some of those that compile become operands of later ones."""
    rng, names, made = random.Random(seed), functions.names(), list(OPERANDS)

    def operand(*_):
        return rng.choice(made if rng.random() < 0.25 else OPERANDS)

    def call():
        found, given = functions.find(name := rng.choice(names)), []
        for parameter in found.parameters:
            if parameter not in found.defaults:
                given.append(given[0] if given and rng.random() < 0.15 else operand())
            elif rng.random() < 0.25:
                given.append(f"{parameter}={operand()}")
        return f"{name}({', '.join(given)})"

    def form():
        return re.sub("A", operand, re.sub("K", lambda _: rng.choice(BODIES), rng.choice(FORMS)))

    while True:
        yield (text := form() if rng.random() < 0.5 else call())
        if len(text) < 50 and rng.random() < 0.2 and compiled_or_none(text):
            made.append(text)
