"""Python's `eval`, with the same value in each of its versions."""

import functools
import operator


def sum_from_the_left(items, start=0):
    """From 3.12, Python's own compensates floats for their rounding."""
    return functools.reduce(operator.add, items, start)


def python_gives(text, names):
    return eval(text, {"sum": sum_from_the_left, **names})
