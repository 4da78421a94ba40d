"""Everything that a host may do with a stranger's text. Each way starts by compiling it."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import tyval as tv


def compiled(text, **options):
    return tv.compile(text, {"n": "i64"}, limits=tv.Limits.untrusted(), **options)


def _on_a_tensor(text, column):
    """Results of one axis become columns of the same library, whatever their length."""
    tv.compile(f"n := given[0]\n{text}", {"given": "i64[1]"}, limits=tv.Limits.untrusted())(column)


def _kernel(text):
    program = compiled(text)
    kernel = program.kernel()
    kernel.set("n", 3)
    kernel.get(list(program.outputs)[-1])


def _in_a_set(text):
    tv.RuleSet({"rule": text}, {"n": "i64"}, limits=tv.Limits.untrusted()).run({"n": 3}).errors.copy()


WAYS = {
    "call": lambda text: compiled(text)(3),
    "native": lambda text: compiled(text, engine="native")(3),
    "column": lambda text: compiled(text).run({"n": np.full(1000, 3)}, errors="none"),
    "native column": lambda text: compiled(text, engine="native")(np.full(1000, 3)),
    "Arrow": lambda text: compiled(text).run(pa.table({"n": [3, 3]})),
    "Arrow tensor": lambda text: _on_a_tensor(text, pa.array([3])),
    "pandas tensor": lambda text: _on_a_tensor(text, pd.Series([3])),
    "Polars tensor": lambda text: _on_a_tensor(text, pl.Series([3])),
    "trace": lambda text: compiled(text).run({"n": 3}, trace=True),
    "skipping": lambda text: compiled(text).run({"n": 3}, errors="none"),
    "skipping trace": lambda text: compiled(text).run({"n": 3}, errors="none", trace=True),
    "kernel": _kernel,
    "rule set": _in_a_set,
    "why": lambda text: str(compiled(text).why({"n": 3})),
    "specialize": lambda text: compiled(text).specialize({"n": 3}),
    "specialize nothing": lambda text: compiled(text).specialize({}),
    "explain": lambda text: compiled(text).explain(),
    "to_source": lambda text: compiled(text).to_source(),
}


def warm_up():
    """Imports are paid once by a process, not by a program."""
    text = "(match n { _ => sum([n] @ [[1.0]]) }, len(n as str as json as str), tabulate(3, lambda i: i as bf16))"
    for way in WAYS.values():
        way(text)
