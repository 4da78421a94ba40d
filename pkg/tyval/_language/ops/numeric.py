"""Rows for operators and for the functions on numbers."""

from __future__ import annotations

import operator
from typing import Any

from tyval._base.limits import MAX_LITERAL_BITS, too_many_bits
from tyval._language.ops.overload import Cost, Overload, sig
from tyval._language.ops.row import Op, defined
from tyval._language.types import dims

WORD = "u8 u16 u32 u64 u128 i8 i16 i32 i64 i128"
INTEGER_LANES = "i8x16 i16x8 i32x4 i64x2"
LANES = f"{INTEGER_LANES} f32x4 f64x2"
NUMBER_LANES = f"{LANES} f16x8"
VIEWS = f"reg128 {NUMBER_LANES}"
UNARY, BINARY, COMPARE, TEST = "T -> T", "T, T -> T", "T, T -> bool", "T -> bool"
MATHS_COST = Cost(15, alone=60)
_DIVISION, _REMAINDER, _POWER = Cost(15), MATHS_COST._replace(grows_with="quotient"), Cost(150)
_EUCLID = Cost(600)


def _ring(*more: Overload) -> tuple[Overload, ...]:
    return (
        sig(BINARY, "integer", policy=True),
        sig(BINARY, "float"),
        sig(BINARY, "complex", "loop"),
        sig(BINARY, LANES, "loop"),
        sig(BINARY, "f16x8", "c"),
        *more,
    )


def _comparison(name: str, symbol: str, doc: str, holds_if: str, *more: Overload, text: Cost | None = None) -> Op:
    plain, texts = sig(COMPARE, "bool integer float"), sig(COMPARE, "str bytes", "text.text", cost=text or Cost())
    return Op(name, f"x {symbol} y", doc, plain, texts, *more, holds_if=holds_if)


def _equality(name: str, symbol: str, doc: str, holds_if: str) -> Op:
    json = sig(COMPARE, "json", "json.json", fails=True, gil=True, cost=Cost(10, 0.1))
    return _comparison(name, symbol, doc, holds_if, sig(COMPARE, f"complex {VIEWS}", "loop"), json, text=Cost(10, 0.1))


def _maths(name: str, doc: str, over: str = "float complex", **properties: Any) -> Op:
    return Op(name, f"{name}(x)", doc, sig(UNARY, over, "c", cost=MATHS_COST), **properties)


def _rounding(name: str, doc: str) -> Op:
    return Op(name, f"{name}(x)", doc, sig(UNARY, "integer", "lowered"), sig(UNARY, "float", "loop"))


def _test(name: str, doc: str, over: str = "float complex") -> Op:
    return Op(name, f"{name}(x)", doc, sig(TEST, over, "loop"))


def _power(base: Any, exponent: Any) -> Any:
    is_exact = isinstance(base, int) and isinstance(exponent, int) and exponent > 0
    if is_exact and (abs(base).bit_length() - 1) * exponent > MAX_LITERAL_BITS:
        raise too_many_bits(None)
    return base**exponent


def _shift_left(value: Any, count: Any) -> Any:
    if isinstance(value, int) and isinstance(count, int) and value and count > MAX_LITERAL_BITS:
        raise too_many_bits(None)
    return value << count


OPERATORS = (
    Op("add", "x + y", "The sum; for text and bytes, one after the other.", *_ring(sig(BINARY, "str bytes", "text.text", fails=True, cost=Cost(40, 0.5))), python=operator.add, on_dims=dims.add, growth="polynomial"),
    Op("sub", "x - y", "The difference.", *_ring(), python=operator.sub, on_dims=dims.subtract, growth="polynomial"),
    Op("mul", "x * y", "The product.", *_ring(), python=operator.mul, on_dims=dims.multiply, growth="polynomial"),
    Op("div", "x / y", "The quotient. Integers give `f64`.", sig(BINARY, "float"), sig(BINARY, "complex", "c"), python=operator.truediv, growth="polynomial", pole=1),
    Op("floordiv", "x // y", "The quotient, rounded down; for decimals toward zero, as in Python.", sig(BINARY, "integer", policy=True, fails=True, cost=_DIVISION), sig(BINARY, "float", "c", cost=_REMAINDER), python=operator.floordiv, on_dims=dims.divide, growth="polynomial", pole=1),
    Op("mod", "x % y", "The remainder, with the sign of `y`; for decimals that of `x`, as in Python.", sig(BINARY, "integer", fails=True, cost=_DIVISION), sig(BINARY, "float", "c", cost=_REMAINDER), python=operator.mod, pole=1),
    Op("pow", "x ** y", "The power. `x ** 2` is `x * x`.", sig(BINARY, "integer", "loop", policy=True, fails=True, cost=_POWER), sig(BINARY, "float complex", "c", cost=_POWER), python=_power, growth="exponential", pole=0),
    Op("neg", "-x", "The negation.", sig(UNARY, "integer", policy=True), sig(UNARY, "float"), sig(UNARY, f"complex {NUMBER_LANES}", "loop"), python=operator.neg),
    Op("bitand", "x & y", "Bitwise and; three-valued on bools.", sig(BINARY, "bool integer"), sig(BINARY, VIEWS, "loop"), accepts_none=True, python=operator.and_, is_bitwise=True, settled_by=False),
    Op("bitor", "x | y", "Bitwise or; three-valued on bools.", sig(BINARY, "bool integer"), sig(BINARY, VIEWS, "loop"), accepts_none=True, python=operator.or_, is_bitwise=True, settled_by=True),
    Op("bitxor", "x ^ y", "Bitwise exclusive or.", sig(BINARY, "bool integer"), sig(BINARY, VIEWS, "loop"), python=operator.xor, is_bitwise=True),
    Op("invert", "~x", "Every bit flipped; on a bool, `not x`.", sig(UNARY, "bool integer"), sig(UNARY, VIEWS, "loop"), python=operator.invert, is_bitwise=True),
    Op("shl", "x << count", "A left shift, which drops the bits that leave.", sig("T, count -> T", "integer"), sig("T, count -> T", INTEGER_LANES, "loop"), fails=True, python=_shift_left),
    Op("shr", "x >> count", "A right shift, which keeps the sign.", sig("T, count -> T", "integer"), sig("T, count -> T", INTEGER_LANES, "loop"), fails=True, python=operator.rshift),
    _equality("eq", "==", "Equal.", "="),
    _equality("ne", "!=", "Not equal.", "<>"),
    _comparison("lt", "<", "Less. Text is ordered by code point.", "<"),
    _comparison("le", "<=", "Less or equal.", "<="),
    _comparison("gt", ">", "Greater.", ">"),
    _comparison("ge", ">=", "Greater or equal.", ">="),
    Op("is_none", "x is None", "Whether `x` is None.", form="special", accepts_none=True, reads_no_fields=True),
    Op("shift_count", None, "A shift count, checked and capped.", sig(UNARY, f"integer {INTEGER_LANES}", "loop", fails=True)),
    Op("select", None, "One of two values that are both computed, by their size.", sig("bool, T, T -> T", "u8 u16 u32 u64 u128", "loop")),
)  # fmt: skip

MATHS = (
    Op("abs", "abs(x)", "The magnitude.", sig(UNARY, "integer", policy=True), sig(UNARY, "float"), sig("T -> part", "complex", "c"), python=abs),
    Op("sign", "sign(x)", "-1, 0 or 1; NaN stays NaN.", sig(UNARY, "integer float", "loop"), sig(UNARY, "complex", "c")),
    Op("minimum", "minimum(x, y)", "The lesser, as `min(x, y)`. NaN wins, and -0 is below +0.", sig(BINARY, "bool integer float"), sig(BINARY, "str bytes", "text.text"), sig(BINARY, NUMBER_LANES, "loop"), picks_by_order=True),
    Op("maximum", "maximum(x, y)", "The greater, as `max(x, y)`. NaN wins, and +0 is above -0.", sig(BINARY, "bool integer float"), sig(BINARY, "str bytes", "text.text"), sig(BINARY, NUMBER_LANES, "loop"), picks_by_order=True),
    defined("clip", "clip(x, low, high)", "`min(max(x, low), high)`."),
    defined("lerp", "lerp(a, b, t)", "`(1 - t) * a + t * b`, which is exact at both ends."),
    _rounding("floor", "The greatest whole number that is not above `x`."),
    _rounding("ceil", "The least whole number that is not below `x`."),
    _rounding("trunc", "`x` without its fraction."),
    _rounding("rint", "The nearest whole number, ties to even."),
    defined("round", "round(x, digits=0, rounding='nearest_even')", "The nearest multiple of `10 ** -digits`, ties to even, in the type of `x`. A decimal gets `digits` as its scale, and takes other roundings too."),
    Op("round_digits", "round_digits(x, digits)", "`round` with its second argument.", sig("T, i64 -> T", "integer", "loop", policy=True, cost=Cost(30)), sig("T, i64 -> T", "float", "c", cost=Cost(30, alone=60, grows_with="digits")), growth="exponential"),
    Op("sqrt", "sqrt(x)", "The square root.", sig(UNARY, "float"), sig(UNARY, "complex", "c")),
    _maths("rsqrt", "`1 / sqrt(x)`.", "float"),
    _maths("cbrt", "The cube root.", "float"),
    _maths("exp", "e to the power `x`.", growth="exponential"),
    _maths("exp2", "2 to the power `x`.", "float", growth="exponential"),
    _maths("expm1", "`exp(x) - 1`, accurate near 0.", growth="exponential"),
    _maths("log", "The natural logarithm."),
    _maths("log2", "The logarithm to base 2."),
    _maths("log10", "The logarithm to base 10."),
    _maths("log1p", "`log(1 + x)`, accurate near 0."),
    _maths("sin", "The sine of an angle in radians."),
    _maths("cos", "The cosine."),
    _maths("tan", "The tangent."),
    _maths("arcsin", "The inverse sine; also `asin`."),
    _maths("arccos", "The inverse cosine; also `acos`."),
    _maths("arctan", "The inverse tangent; also `atan`."),
    _maths("sinh", "The hyperbolic sine.", growth="exponential"),
    _maths("cosh", "The hyperbolic cosine.", growth="exponential"),
    _maths("tanh", "The hyperbolic tangent."),
    _maths("arcsinh", "The inverse hyperbolic sine; also `asinh`."),
    _maths("arccosh", "The inverse hyperbolic cosine; also `acosh`."),
    _maths("arctanh", "The inverse hyperbolic tangent; also `atanh`."),
    _maths("erf", "The error function.", "float"),
    Op("arctan2", "arctan2(y, x)", "The angle of the point (x, y); also `atan2`.", sig(BINARY, "float", "c", cost=MATHS_COST)),
    Op("hypot", "hypot(x, y)", "`sqrt(x*x + y*y)`, without overflow on the way.", sig(BINARY, "float", "c", cost=MATHS_COST), growth="polynomial"),
    Op("fmod", "fmod(x, y)", "The remainder, with the sign of `x`.", sig(BINARY, "integer", "loop", fails=True, cost=_DIVISION), sig(BINARY, "float", "c", cost=_REMAINDER)),
    Op("fma", "fma(x, y, z)", "`x * y + z`, rounded once.", sig("T, T, T -> T", "float", "loop"), growth="polynomial"),
    Op("copysign", "copysign(x, y)", "`x` with the sign of `y`.", sig(BINARY, "float", "loop")),
    Op("nextafter", "nextafter(x, y)", "The next value after `x` toward `y`.", sig(BINARY, "float", "loop")),
    _test("isnan", "Whether `x` is NaN."),
    _test("isinf", "Whether `x` is infinite."),
    _test("isfinite", "Whether `x` is neither infinite nor NaN."),
    _test("signbit", "Whether the sign bit is set.", "float"),
    Op("complex", "complex(re, im)", "A complex number from its parts.", sig("part, part -> T", "complex", "loop")),
    Op("real", "real(z)", "The real part.", sig("T -> part", "complex", "loop"), sig(UNARY, "integer float", "lowered")),
    Op("imag", "imag(z)", "The imaginary part.", sig("T -> part", "complex", "loop"), sig(UNARY, "integer float", "lowered")),
    Op("conj", "conj(z)", "The conjugate; also `conjugate`.", sig(UNARY, "complex", "loop"), sig(UNARY, "integer float", "lowered")),
)  # fmt: skip

EVERYDAY = (
    defined("isposinf", "isposinf(x)", "Whether `x` is `inf`."),
    defined("isneginf", "isneginf(x)", "Whether `x` is `-inf`."),
    defined("isclose", "isclose(a, b, rtol=None, atol=None, equal_nan=False, rel_tol=None, abs_tol=None)", "NumPy's test, by default within `1e-8 + 1e-5 * abs(b)`. With `rel_tol` or `abs_tol`, or as `math.isclose`, it is Python's."),
    defined("nan_to_num", "nan_to_num(x, nan=0, posinf=None, neginf=None)", "With numbers in place of NaN and the infinities: by default 0 and the largest of the type."),
    defined("fmin", "fmin(x, y)", "`minimum`, in which NaN loses."),
    defined("fmax", "fmax(x, y)", "`maximum`, in which NaN loses."),
    defined("degrees", "degrees(x)", "An angle in radians, in degrees."),
    defined("radians", "radians(x)", "An angle in degrees, in radians."),
    defined("heaviside", "heaviside(x, at_zero)", "0 below zero and 1 above it."),
    defined("sinc", "sinc(x)", "`sin(pi * x) / (pi * x)`, and 1 at zero."),
    defined("logaddexp", "logaddexp(x, y)", "`log(exp(x) + exp(y))`, without overflow on the way."),
    defined("logaddexp2", "logaddexp2(x, y)", "The same in base 2."),
    defined("divmod", "divmod(x, y)", "`(x // y, x % y)`."),
    defined("angle", "angle(z)", "The angle of a complex number, in radians."),
)  # fmt: skip

INTEGERS = (
    Op("popcount", "popcount(x)", "How many bits are set.", sig(UNARY, WORD, "loop")),
    Op("clz", "clz(x)", "How many zero bits lead.", sig(UNARY, WORD, "loop")),
    Op("ctz", "ctz(x)", "How many zero bits trail.", sig(UNARY, WORD, "loop")),
    Op("rotl", "rotl(x, count)", "The bits rotated left, by `count` modulo the width.", sig("T, count -> T", WORD, "loop")),
    Op("rotr", "rotr(x, count)", "The bits rotated right.", sig("T, count -> T", WORD, "loop")),
    Op("gcd", "gcd(x, y)", "The greatest common divisor.", sig(BINARY, "integer", "loop", policy=True, cost=_EUCLID)),
    Op("lcm", "lcm(x, y)", "The least common multiple.", sig(BINARY, "integer", "loop", policy=True, cost=_EUCLID)),
    Op("hash", "hash(x)", "SplitMix64 of an integer; XXH64 of bytes, or of text in UTF-8. Neither will change.", sig("u64 -> u64"), sig("T -> u64", "str bytes", "text.hashing", cost=Cost(30, 0.3))),
    Op("unit_interval", "unit_interval(x)", "The top 53 bits, as a number in [0, 1).", sig("u64 -> f64")),
)  # fmt: skip

ALIASES = {
    **{name: "arc" + name[1:] for name in ("asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh")},
    "absolute": "abs",
    "around": "round",
    "conjugate": "conj",
    "deg2rad": "radians",
    "fix": "trunc",
    "power": "pow",
    "rad2deg": "degrees",
}

OPERATORS_BY_NAME = {
    "add": "x + y", "subtract": "x - y", "multiply": "x * y", "true_divide": "x / y", "floor_divide": "x // y",
    "mod": "x % y", "remainder": "x % y", "negative": "- x", "positive": "+ x",
    "equal": "x == y", "not_equal": "x != y", "less": "x < y", "less_equal": "x <= y", "greater": "x > y",
    "greater_equal": "x >= y", "bitwise_and": "x & y", "bitwise_or": "x | y", "bitwise_xor": "x ^ y",
    "bitwise_not": "~ x", "invert": "~ x", "left_shift": "x << y", "right_shift": "x >> y",
}  # fmt: skip
"""NumPy's functions that are operators here."""
