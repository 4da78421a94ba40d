"""Usage: python -m costly.growth [WORD...]

Measures each kind of work under the default limits, at a large size and at ten times that.
Fails if time or memory grows more than twice as fast as the size.
"""

import functools
import sys

import numpy as np

import tyval as tv
from costly.child import measure
from costly.texts import steps
from costly.ways import warm_up

TEXTS = {
    "a chain": lambda k: "n" + "".join(f" + n * {i}" for i in range(k)),
    "bindings": lambda k: steps("a0 := n\n", "a{i} := a{j} ^ {i}\n", k, "a{i}"),
    "outputs": lambda k: steps("", "output a{i} := n + {i}\n", k, ""),
    "conditions": lambda k: steps("a0 := n\n", "a{i} := a{j} if n > {i} else {i}\n", k, "a{i}"),
    "functions": lambda k: steps("fn f0(x: i64) -> i64 = x\n", "fn f{i}(x: i64) -> i64 = f{j}(x) ^ 1\n", k, "f{i}(n)"),
    "helpers": lambda k: steps("a0 := n\n", "fn f{i}(x: i64) -> i64 = x ^ {i}; a{i} := f{i}(a{j})\n", k // 2, "a{i}"),
    "arms": lambda k: steps("match n { ", "{i} => n + {i}, ", k, "_ => 0 }"),
    "a table": lambda k: f"{list(range(10 * k))}[n]",
    "reductions": lambda k: steps("t0 := arange(n)\n", "t{i} := t{j} + max(t{j}) % 2\n", k // 4, "t{i}"),
}
STAGES = {
    "call": lambda program: program(3),
    "column": lambda program: program(np.full(10, 3)),
    "kernel": lambda program: program.kernel(),
    "specialize": lambda program: program.specialize({}),
    "print": lambda program: (program.to_source(), program.explain()),
}
RUNS = {
    "rows": (10**6, "sum(sqrt(cumsum(arange(n))))"),
    "rows of text": (2 * 10**5, "max(len(arange(n) as str + 'a longer piece of text'))"),
    "loop turns": (5 * 10**6, "iterate(n, 1, lambda s: s * 3 % 7)"),
    "recursion": (10**4, "fn f(k: i64) -> i64 = 0 if k == 0 else 1 + f(k - 1); sum(f(broadcast_to(n - 1, (200,))))"),
    "a scan of text": (5 * 10**4, "scan(arange(n), '', lambda s, i: i as str)"),
    "long text": (2 * 10**6, "len(upper(replace(to_vec((arange(n) & 0) as i8) as bytes as str, '00', 'ab')))"),
    "JSON": (2 * 10**5, "len(to_json(to_vec(arange(n)) as str as json))"),
}
STATEMENTS = 1000


def compile_and(stage, text):
    stage(tv.compile(text, {"n": "i64"}))


def into_out(count, is_interleaved):
    """As many inputs as outputs. The arrays of `out` are apart, or the columns of one matrix."""
    inputs = {f"x{i}": np.arange(10) for i in range(count)}
    program = tv.compile("".join(f"output a{i} := x{i} + 1\n" for i in range(count)), dict.fromkeys(inputs, "i64"))
    out = list(np.empty((10, count), int).T) if is_interleaved else [np.empty(10, int) for _ in inputs]
    for _ in range(10):
        program.run(inputs, out=dict(zip(program.outputs, out, strict=True)))


def rule_set(count):
    """Each rule has conditions of its own, and some that it shares."""
    text = "s != 'a{0}' and sum(xs) > {0} and n * {0} % 7 == 3".format
    rules = tv.RuleSet({f"r{i}": text(i) for i in range(count)}, {"n": int, "s": str, "xs": list[int]})
    for _ in range(100):
        rules.run({"n": 3, "s": "a", "xs": [1, 500]}).outputs.copy()


def works():
    yield "a rule set", [functools.partial(rule_set, k * STATEMENTS) for k in (1, 10)]
    for name, is_interleaved in ("out", False), ("out in one matrix", True):
        yield name, [functools.partial(into_out, k * STATEMENTS, is_interleaved) for k in (1, 10)]
    for name, (size, text) in RUNS.items():
        yield name, [functools.partial(tv.evaluate, text, {"n": k}) for k in (size, 10 * size)]
    for name, make in TEXTS.items():
        for way, stage in STAGES.items():
            if (name, way) == ("functions", "specialize"):
                continue  # each function of a chain is tried to a depth of 256, so the budget ends this one
            yield f"{name}: {way}", [functools.partial(compile_and, stage, make(k * STATEMENTS)) for k in (1, 10)]


def main(words):
    warm_up()
    failures = 0
    for name, pair in works():
        if any(word in name for word in words or [""]):
            small, large = (measure(work, cpu_seconds=20) for work in pair)
            # Below a few megabytes, the size of a process says little.
            ratio = max(large.seconds / small.seconds, large.megabytes / max(small.megabytes, 4))
            is_linear = ratio < 20 and small.outcome == large.outcome == "result"
            failures += not is_linear
            print(
                f"{name:24} {small.seconds:5.2f} to {large.seconds:5.2f} s, {small.megabytes:4.0f} to "
                f"{large.megabytes:4.0f} MB  {'' if is_linear else f'NOT LINEAR ({large.outcome})'}",
                flush=True,
            )
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
