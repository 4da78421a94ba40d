"""Rules for those of NumPy's pointwise functions that are written out with others."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

from tyval._base.errors import TypeMismatch
from tyval._language.check import exact
from tyval._language.check.branches import choose
from tyval._language.check.coercion import adapt, extract, meeting_type, settle, strengthen, widen
from tyval._language.check.functions import Arguments, rule
from tyval._language.check.functions.conversions import truth_of
from tyval._language.check.functions.maths import together, with_fractions
from tyval._language.check.pointwise import call
from tyval._language.check.weak import Literal, Value
from tyval._language.ops import OPS
from tyval._language.ops.numeric import OPERATORS_BY_NAME
from tyval._language.syntax import tree
from tyval._language.types.scalars import BOOL, C128, F64, format_of, is_number

if TYPE_CHECKING:
    from tyval._language.check.checker import Checker

_LOGICAL = {"logical_and": "bitand", "logical_or": "bitor", "logical_xor": "bitxor", "logical_not": "invert"}


def _step(cx: Checker, name: str, *operands: Value | float) -> Value:
    return call(cx, name, *[Literal(x, None) if isinstance(x, int | float) else x for x in operands])


def _floats(cx: Checker, args: Arguments, *parameters: str) -> list[Value]:
    """The arguments in one float or complex type."""
    values = [args.value(parameter) for parameter in parameters]
    values = [widen(cx, settle(cx, value), F64) if exact.is_exact(value) else value for value in values]
    values = with_fractions(cx, values)
    if not (is_number(met := meeting_type(values)) or met.kind == "unit"):
        raise TypeMismatch(f"{args.name} takes numbers, not {met}", source=met)
    return values


@rule(*OPERATORS_BY_NAME)
def _operator(cx: Checker, args: Arguments) -> Value:
    words, x, span = OPERATORS_BY_NAME[args.name].split(), args.expr("x"), cx.build.span or (0, 0)
    if len(words) == 2:
        return cx.value(tree.Unary(words[0], x, span))
    if any(op.symbol == words[1] and op.holds_if for op in OPS.values()):
        return cx.value(tree.Comparison(x, [(words[1], args.expr("y"))], span))
    return cx.value(tree.Binary(words[1], x, args.expr("y"), span))


@rule(*_LOGICAL)
def _logical(cx: Checker, args: Arguments) -> Value:
    return call(cx, _LOGICAL[args.name], *[truth_of(cx, value) for value in args.values()])


@rule("square")
def _square(cx: Checker, args: Arguments) -> Value:
    return _step(cx, "pow", args.value("x"), 2)


@rule("reciprocal")
def _reciprocal(cx: Checker, args: Arguments) -> Value:
    x = args.value("x")
    if x.type.element.kind in ("bool", "integer"):
        raise TypeMismatch("NumPy rounds the reciprocal of an integer; write `1 / x` or `1 // x`")
    return _step(cx, "div", 1, x)


@rule("fabs")
def _fabs(cx: Checker, args: Arguments) -> Value:
    return _step(cx, "copysign", *_floats(cx, args, "x"), 1.0)


@rule("float_power")
def _float_power(cx: Checker, args: Arguments) -> Value:
    values = _floats(cx, args, "x", "y")
    widest = C128 if meeting_type(values).kind == "complex" else F64
    return call(cx, "pow", *[adapt(cx, value, widest) for value in values])


@rule("divmod")
def _divmod(cx: Checker, args: Arguments) -> Value:
    values = args.values()
    return cx.build.make_tuple([settle(cx, call(cx, name, *values)) for name in ("floordiv", "mod")])


@rule("degrees", "radians")
def _angle_in_other_unit(cx: Checker, args: Arguments) -> Value:
    return _step(cx, "mul", *_floats(cx, args, "x"), 180 / math.pi if args.name == "degrees" else math.pi / 180)


@rule("angle")
def _angle(cx: Checker, args: Arguments) -> Value:
    (z,) = _floats(cx, args, "z")
    return call(cx, "arctan2", call(cx, "imag", z), call(cx, "real", z))


@rule("isposinf", "isneginf")
def _is_one_infinity(cx: Checker, args: Arguments) -> Value:
    (x,) = _floats(cx, args, "x")
    is_negative = call(cx, "signbit", x)
    has_sign = is_negative if args.name == "isneginf" else call(cx, "invert", is_negative)
    return call(cx, "bitand", call(cx, "isinf", x), has_sign)


@rule("isclose")
def _isclose(cx: Checker, args: Arguments) -> Value:
    step, (a, b) = functools.partial(_step, cx), _floats(cx, args, "a", "b")

    def tolerance(parameter: str, default: float) -> Value | float:
        return args.value(parameter) if args.has(parameter) else default

    gap, are_finite = step("abs", step("sub", a, b)), step("isfinite", b)
    if args.has("rel_tol") or args.has("abs_tol"):
        if args.has("rtol") or args.has("atol"):
            raise TypeMismatch("isclose takes NumPy's rtol and atol, or Python's rel_tol and abs_tol, but not both")
        size, are_finite = (
            step("maximum", step("abs", a), step("abs", b)),
            step("bitand", are_finite, step("isfinite", a)),
        )
        allowed = step("maximum", step("mul", tolerance("rel_tol", 1e-9), size), tolerance("abs_tol", 0.0))
    else:
        allowed = step("add", tolerance("atol", 1e-8), step("mul", tolerance("rtol", 1e-5), step("abs", b)))
    is_close = step("bitor", step("bitand", step("le", gap, allowed), are_finite), step("eq", a, b))
    if not args.constant("equal_nan", "True or False", bool):
        return is_close
    return step("bitor", is_close, step("bitand", step("isnan", a), step("isnan", b)))


@rule("nan_to_num")
def _nan_to_num(cx: Checker, args: Arguments) -> Value:
    x = extract(cx, args.value("x"), F64)
    element = x.type.element
    if element.kind not in ("float", "complex"):
        if not (is_number(element) or element.kind in ("bool", "unit") or exact.is_exact(x)):
            raise TypeMismatch(f"nan_to_num takes numbers, not {element}", source=element)
        return x
    largest, for_nan = format_of(element.part).max, args.value("nan")
    high = args.value("posinf") if args.has("posinf") else Literal(largest, None)
    low = args.value("neginf") if args.has("neginf") else Literal(-largest, None)

    def mended(part: Value) -> Value:
        unless_infinite = choose(cx, call(cx, "isnan", part), for_nan, part)
        return choose(cx, call(cx, "isinf", part), choose(cx, call(cx, "signbit", part), low, high), unless_infinite)

    if element.kind == "float":
        return mended(x)
    parts = [adapt(cx, mended(call(cx, name, x)), element.part) for name in ("real", "imag")]
    return cx.build.pointwise(OPS["complex"], tuple(parts), element)


@rule("fmin", "fmax")
def _extreme_number(cx: Checker, args: Arguments) -> Value:
    x, y = together(cx, [extract(cx, value, F64) for value in args.values()])
    extreme = call(cx, "minimum" if args.name == "fmin" else "maximum", x, y)
    if extreme.type.element.part.kind != "float":
        return extreme
    return choose(cx, call(cx, "isnan", x), y, choose(cx, call(cx, "isnan", y), x, extreme))


@rule("heaviside")
def _heaviside(cx: Checker, args: Arguments) -> Value:
    x, at_zero = _floats(cx, args, "x", "at_zero")
    return choose(cx, _step(cx, "eq", x, 0), at_zero, _step(cx, "maximum", call(cx, "sign", x), 0.0))


@rule("sinc")
def _sinc(cx: Checker, args: Arguments) -> Value:
    (x,) = _floats(cx, args, "x")
    is_zero, one = _step(cx, "eq", x, 0), Literal(1.0, None)
    angle = choose(cx, is_zero, one, _step(cx, "mul", math.pi, x))
    return choose(cx, is_zero, one, call(cx, "div", call(cx, "sin", angle), angle))


@rule("logaddexp", "logaddexp2")
def _logaddexp(cx: Checker, args: Arguments) -> Value:
    step, (x, y) = functools.partial(_step, cx), _floats(cx, args, "x", "y")
    # Equal infinities have no difference.
    gap = choose(cx, step("eq", x, y), Literal(0.0, None), step("neg", step("abs", step("sub", x, y))))
    if args.name == "logaddexp":
        return step("add", step("maximum", x, y), step("log1p", step("exp", gap)))
    return step("add", step("maximum", x, y), step("div", step("log1p", step("exp2", gap)), math.log(2)))


@rule("copy")
def _copy(cx: Checker, args: Arguments) -> Value:
    return args.value("x")


@rule("ones_like")
def _ones_like(cx: Checker, args: Arguments) -> Value:
    x = args.node("x")
    element = x.type.element
    if not is_number(element) and element is not BOOL:
        raise TypeMismatch(f"ones_like takes numbers, not {element}", source=element)
    one = cx.build.const(True, BOOL) if element is BOOL else strengthen(cx, Literal(1, None), element)
    return choose(cx, cx.build.apply("eq", x, x), one, one)
