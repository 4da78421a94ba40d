"""Rows for what holds a program together: leaves, aggregates, branches, calls and loops."""

from __future__ import annotations

from tyval._language.ops.row import Op, defined


def _structure(name: str, usage: str, doc: str, *, fails: bool = False, accepts_none: bool = False) -> Op:
    return Op(name, usage, doc, form="structure", fails=fails, accepts_none=accepts_none)


STRUCTURE = (
    _structure("param", "name", "An input, a parameter, or what a pattern or a lambda binds."),
    _structure("const", "1.5", "A constant."),
    _structure("extern", "extern name: T", "A constant from the payload."),
    _structure("dim", "N", "A shape variable, read as an `i64`."),
    _structure("tuple", "(x, y)", "A tuple.", accepts_none=True),
    _structure("field", "t[0]", "A tuple's field."),
    _structure("construct", "Name(x)", "A sum's value.", accepts_none=True),
    _structure("call", "f(x)", "A call of a `fn` or an `extern fn`.", fails=True, accepts_none=True),
    _structure("if", "x if c else y", "The chosen side; only it runs."),
    _structure("match", "match s { Name(x) => y }", "The arm for a sum's constructor."),
    _structure("switch", "match n { 1 => x, _ => y }", "The arm for a literal, or the last."),
    _structure("and", "x and y", "Three-valued; `y` runs unless `x` is false.", accepts_none=True),
    _structure("or", "x or y", "Three-valued; `y` runs unless `x` is true.", accepts_none=True),
)

CONTROL = (
    defined("where", "where(c, x, y)", "`x if c else y`, with all three broadcast."),
    _structure("default_or", "default_or(x, fallback)", "`x`, or `fallback` where it is None.", accepts_none=True),
    defined("checked", "checked(e)", "Integer overflow written inside `e` is an error."),
    defined("wrapping", "wrapping(e)", "Integer overflow written inside `e` wraps."),
    defined("saturating", "saturating(e)", "Overflow written inside `e` gives the nearest value."),
)

LOOPS = (
    defined("tabulate", "tabulate(n, f)", "`map(arange(n), f)`."),
    _structure("map", "map(t, f)", "`f` of each element."),
    _structure("fold", "fold(t, init, f)", "`f(state, item)` along the first axis; the last state.", fails=True),
    _structure("scan", "scan(t, init, f)", "Like `fold`, but gives the state after each item.", fails=True),
    _structure("iterate", "iterate(n, init, f)", "`f(state)`, `n` times over.", fails=True),
)
