"""Everything that a host may do with a stranger's text. Each way starts by compiling it."""

import numpy as np

import tyval as tv


def compiled(text, **options):
    return tv.compile(text, {"n": "i64"}, limits=tv.Limits.untrusted(), **options)


def _kernel(text):
    program = compiled(text)
    kernel = program.kernel()
    kernel.set("n", 3)
    kernel.get(list(program.outputs)[-1])


WAYS = {
    "call": lambda text: compiled(text)(3),
    "native": lambda text: compiled(text, engine="native")(3),
    "column": lambda text: compiled(text).run({"n": np.full(1000, 3)}, errors="none"),
    "native column": lambda text: compiled(text, engine="native")(np.full(1000, 3)),
    "trace": lambda text: compiled(text).run({"n": 3}, trace=True),
    "kernel": _kernel,
    "specialize": lambda text: compiled(text).specialize({"n": 3}),
    "specialize nothing": lambda text: compiled(text).specialize({}),
    "explain": lambda text: compiled(text).explain(),
    "to_source": lambda text: compiled(text).to_source(),
}


def warm_up():
    """Imports are paid once by a process, not by a program."""
    for way in WAYS.values():
        way("(match n { _ => sum([n] @ [[1.0]]) }, n as str as json, tabulate(3, lambda i: i)[n - 1])")
