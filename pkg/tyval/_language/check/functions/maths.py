"""Rules for the maths functions that are written out with others, and for the control functions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import TypeMismatch
from tyval._language.check import branches, doubts, exact
from tyval._language.check.coercion import adapt, bring, extract, meeting_type
from tyval._language.check.functions import Arguments, decimals, rule
from tyval._language.check.levels import as_text, in_one_order
from tyval._language.check.pointwise import applied, call
from tyval._language.check.weak import Computed, Literal, Value, Weak, WrittenNone
from tyval._language.ir.nodes import Node
from tyval._language.ops import OPS
from tyval._language.types.promotion import common_type
from tyval._language.types.scalars import BYTES, C64, C128, F32, F64, STR

if TYPE_CHECKING:
    from tyval._language.check.checker import Checker

_POLICIES = {name: op.sets_policy for name, op in OPS.items() if op.sets_policy}


@rule("where")
def _where(cx: Checker, args: Arguments) -> Value:
    return branches.conditional(cx, args.expr("c"), args.expr("x"), args.expr("y"), args.hint, broadcasts=True)


@rule("default_or")
def _default_or(cx: Checker, args: Arguments) -> Value:
    value = args.value("x")
    doubts.about_default(cx, value, args.expr("x"), args.expr("fallback"))
    return branches.default_or(cx, value, args.expr("fallback"))


@rule(*_POLICIES)
def _with_policy(cx: Checker, args: Arguments) -> Value:
    outer, cx.policy = cx.policy, _POLICIES[args.name]
    value = cx.value(args.expr("e"), args.hint)
    cx.policy = outer
    return value


def together(cx: Checker, values: list[Value]) -> list[Value]:
    """Operands in one type, so that the steps of a written-out function do not each choose their own."""
    if all(isinstance(value, Weak) for value in values):
        return values
    element = meeting_type(values)
    return [bring(cx, value, element) for value in values]


def with_fractions(cx: Checker, values: list[Value]) -> list[Value]:
    """Operands in one type, which is `f64` if they are all integers."""
    values = [extract(cx, value, F64) for value in values]
    if meeting_type(values).kind in ("bool", "integer"):
        values = [value if isinstance(value, Weak) else adapt(cx, value, F64) for value in values]
    return together(cx, values)


def _in_order(cx: Checker, args: Arguments, *parameters: str) -> list[Value]:
    """The arguments of a function that compares them all."""
    values = args.values()
    present = [at for at, value in enumerate(values) if type(value) is not WrittenNone]
    doubts.about_ordering_call(cx, [values[at] for at in present], [args.expr(parameters[at]) for at in present])
    return values


@rule("minimum", "maximum")
def _extreme_of_two(cx: Checker, args: Arguments) -> Value:
    return call(cx, args.name, *_in_order(cx, args, "x", "y"))


@rule("clip")
def _clip(cx: Checker, args: Arguments) -> Value:
    x, low, high = _in_order(cx, args, "x", "low", "high")
    steps = {step: bound for step, bound in (("maximum", low), ("minimum", high)) if type(bound) is not WrittenNone}
    # With no bound at all, `x` must still have an order.
    steps = steps or {"maximum": x}
    x, *bounds = together(cx, list(in_one_order(cx, [x, *steps.values()])))
    for step, bound in zip(steps, bounds, strict=True):
        x = call(cx, step, x, bound)
    return x


@rule("lerp")
def _lerp(cx: Checker, args: Arguments) -> Value:
    a, b, t = with_fractions(cx, args.values())
    return call(cx, "add", call(cx, "mul", call(cx, "sub", Literal(1, None), t), a), call(cx, "mul", t, b))


@rule("round")
def _round(cx: Checker, args: Arguments) -> Value:
    x = args.value("x")
    if exact.is_exact(x):
        return decimals.rounded(cx, "round_decimal", [x], args)
    digits = args.value("digits")
    if args.has("rounding") and args.constant("rounding", "constant text", str) != "nearest_even":
        message = f"round takes a rounding only for a decimal, not for {x.type.element}; convert it with `as decimal`"
        raise TypeMismatch(message, args.expr("rounding").span, source=x.type.element)
    if isinstance(digits, Literal) and digits.kind == "integer" and digits.value == 0:
        return call(cx, "rint", x)
    return call(cx, "round_digits", x, digits)


@rule("complex")
def _complex(cx: Checker, args: Arguments) -> Value:
    values = [extract(cx, value, F64) for value in args.values()]
    met = meeting_type(values)
    result = C64 if met.kind == "float" and common_type(met, F32) is F32 else C128
    node = cx.build.pointwise(OPS["complex"], tuple([adapt(cx, value, result.part) for value in values]), result)
    return Computed(node) if all(isinstance(value, Weak) for value in values) else node


@rule("hash")
def _hash(cx: Checker, args: Arguments) -> Value:
    x, op = args.value("x"), OPS["hash"]
    if isinstance(x, Node) and (x := as_text(cx, x)).type.element in (STR, BYTES):
        return applied(cx, op, op.overloads[1], [x], x.type.element)
    return call(cx, "hash", x)
