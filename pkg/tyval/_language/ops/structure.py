"""Rows for what holds a program together: leaves, aggregates, branches, calls and loops."""

from __future__ import annotations

from typing import Any

from tyval._language.ops.row import Op, defined


def _branch(name: str, usage: str, doc: str, **properties: Any) -> Op:
    return Op(name, usage, doc, form="branch", **properties)


def _lazy(name: str, usage: str, doc: str, arm: str, **properties: Any) -> Op:
    return _branch(name, usage, doc, arms=(arm,), keeps_subject=True, accepts_none=True, **properties)


def _stateful(name: str, usage: str, doc: str, **properties: Any) -> Op:
    return Op(name, usage, doc, form="loop", fails=True, has_state=True, lambda_at=2, **properties)


STRUCTURE = (
    Op("param", "name", "An input, a parameter, or what a pattern or a lambda binds.", form="leaf", is_named=True),
    Op("const", "1.5", "A constant.", form="leaf", is_ambient=True),
    Op("extern", "extern name: T", "A constant from the payload.", form="leaf", is_ambient=True, is_named=True),
    Op("dim", "N", "A shape variable, read as an `i64`.", form="leaf", is_ambient=True),
    Op("tuple", "(x, y)", "A tuple.", form="aggregate", lists_operands=True, passes_tensors=True, accepts_none=True, is_constructor=True),
    Op("field", "t[0]", "A tuple's field.", form="aggregate", passes_tensors=True),
    Op("construct", "Name(x)", "A sum's value.", form="aggregate", accepts_none=True, is_constructor=True),
    Op("call", "f(x)", "A call of a `fn` or an `extern fn`.", form="call", fails=True, accepts_none=True, takes_whole=True),
    _branch("if", "x if c else y", "The chosen side; only it runs.", arms=("then", "else")),
    _branch("match", "match s { Name(x) => y }", "The arm for a sum's constructor.", has_cases=True),
    _branch("switch", "match n { 1 => x, _ => y }", "The arm for a literal, or the last.", has_cases=True),
    _lazy("and", "x and y", "Three-valued; `y` runs unless `x` is false.", "right", settled_by=False),
    _lazy("or", "x or y", "Three-valued; `y` runs unless `x` is true.", "right", settled_by=True),
    Op("shared", None, "The value of its region, which another rule of the same run may have worked out.", form="branch"),
    Op("note", None, "Keeps a value for an explanation.", form="aggregate", accepts_none=True, reads_no_fields=True),
)  # fmt: skip

CONTROL = (
    defined("where", "where(c, x, y)", "`x if c else y`, with all three broadcast.", arms=("x", "y")),
    _lazy("default_or", "default_or(x, fallback)", "`x`, or `fallback` where it is None.", "fallback"),
    defined("checked", "checked(e)", "Integer overflow written inside `e` is an error.", sets_policy="raise"),
    defined("wrapping", "wrapping(e)", "Integer overflow written inside `e` wraps.", sets_policy="wrap"),
    defined("saturating", "saturating(e)", "Overflow written inside `e` gives the nearest value.", sets_policy="saturate"),
)  # fmt: skip

LOOPS = (
    defined("tabulate", "tabulate(n, f)", "`map(arange(n), f)`.", lambda_at=1),
    Op("map", "map(t, f)", "`f` of each element.", form="loop", lambda_at=1, takes_whole=True, takes_collections=True),
    _stateful("fold", "fold(t, init, f)", "`f(state, item)` along the first axis; the last state.", reads_elements=True),
    _stateful("scan", "scan(t, init, f)", "Like `fold`, but gives the state after each item.", reads_elements=True, keeps_states=True),
    _stateful("iterate", "iterate(n, init, f)", "`f(state)`, `n` times over."),
)  # fmt: skip
