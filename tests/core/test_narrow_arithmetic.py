"""Arithmetic in narrow formats against ml_dtypes and exact fractions, on columns and on scalars."""

import math
import operator
from fractions import Fraction
from functools import reduce

import numpy as np
import pytest
from oracles import rounding as oracle
from test_cast_oracle import FORMATS, array_of, available, codes_of, public, skip_if_ml_dtypes_breaks_ties_otherwise

import tyval as tv

S = tv.Status
BUILT_IN = available(name for name, format_ in oracle.FLOATS.items() if format_.bits <= 16)
CUSTOM = ["tf32", "no_mantissa", "one_exponent_bit", "below_f32_normals", "negative_bias", "full_mantissa"]
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
COMPARISONS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne}


def pairs(name, count=None):
    """Every pair of codes of a small format, or else pairs of its extremes and of random codes."""
    format_ = FORMATS[name]
    codes = np.arange(2**format_.bits) if format_.bits <= 8 and count is None else None
    if codes is None:
        extremes = [0, 1, format_.greatest_code, format_.greatest_code + 1, 2**format_.bits - 1]
        codes = np.append(extremes, np.random.default_rng(4).integers(0, 2**format_.bits, count or 200))
        codes %= 2**format_.bits
    return (array_of(side.reshape(-1), name) for side in np.meshgrid(codes, codes))


def compiled(text, name, **options):
    return tv.compile(text, {"a": public(name), "b": public(name)}, **options)


@pytest.mark.parametrize("name", BUILT_IN)
def test_operators_equal_ml_dtypes(name):
    skip_if_ml_dtypes_breaks_ties_otherwise(name)
    a, b = pairs(name)
    is_finite = FORMATS[name].encoding == "finite"
    with np.errstate(all="ignore"):
        for text, function in {
            **{f"a {symbol} b": function for symbol, function in OPERATORS.items()},
            "sqrt(abs(a))": lambda a, b: np.sqrt(abs(a)),
            "a * a + b": lambda a, b: a * a + b,
            "floor(a) - abs(b)": lambda a, b: np.floor(a) - abs(b),
        }.items():
            wide = function(a.astype("f4"), b.astype("f4"))
            # ml_dtypes differs in NaN to a finite format, and in the lowest binade of f8e8m0fnu.
            rows = ~(is_finite & np.isnan(wide)) & (FORMATS[name].has_zero | ~(abs(wide) < 2.0**-125))
            program = compiled(f"({text}, a, b)[0]", name, overflow="saturate")
            got, expected = program(a[rows], b[rows]), function(a[rows], b[rows])
            np.testing.assert_array_equal(codes_of(got, name), codes_of(expected, name), text)
        for symbol, function in COMPARISONS.items():
            got = compiled(f"a {symbol} b", name)(a, b)
            np.testing.assert_array_equal(got, function(a.astype("f4"), b.astype("f4")), symbol)


@pytest.mark.parametrize("symbol", OPERATORS)
@pytest.mark.parametrize("name", BUILT_IN + CUSTOM)
def test_values_and_flags_equal_fractions_on_scalars_and_columns(name, symbol):
    format_, (a, b) = FORMATS[name], pairs(name, 9)
    program = compiled(f"a {symbol} b", name, overflow="saturate")
    column = program.run({"a": a, "b": b})
    codes, union = codes_of(column.outputs["result"], name), S(0)
    for row in range(len(a)):
        x, y = (format_.value(int(side.view(f"u{side.itemsize}")[row])) for side in (a, b))
        scalar = program.run({"a": a[row, ...], "b": b[row, ...]})
        union |= scalar.status
        value = math.nan if codes[row] == oracle.ANY_NAN else format_.value(int(codes[row]))
        assert repr(scalar.outputs["result"]) == repr(float(value))
        if isinstance(x, float) or isinstance(y, float) or not y or not (exact := OPERATORS[symbol](x, y)):
            continue
        if abs(exact) < 2.0**-126 and name in BUILT_IN:
            continue  # f32 rounds first
        # The oracle takes binary fractions. An odd last bit keeps a quotient off every tie.
        units, rest = divmod(exact * 2**600, 1)
        code, flags = format_.cast(Fraction(units | (rest > 0), 2**600), "nearest_even")[format_.encoding == "finite"]
        assert (codes[row], scalar.status) == (code, S(flags) & ~(S.INEXACT | S.UNDERFLOW)), (x, y)
    assert column.status == union


@pytest.mark.parametrize(
    "name, text, a, b, overflows",
    [
        ("bf16", "a * b", 2.0**127, 2.0**127, True),
        ("bf16", "a + b", 2.0**127, 2.0**127, True),
        ("bf16", "a / b", 2.0**127, 2.0**-100, True),
        ("bf16", "fma(a, a, b)", 2.0**127, 1, True),
        ("bf16", "a ** 2 + b", 2.0**127, 1, True),
        ("f16", "exp(a) + b", 1000, 1, True),
        ("f8e5m2", "a ** b", 1024, 1024, True),
        ("bf16", "a * b", math.inf, 2, False),
        ("bf16", "fma(a, b, a)", 2, math.inf, False),
        ("bf16", "a / b", 1, 0, False),
        ("f16", "a ** b", 0, -1, False),
        ("f16", "log(a) + b", 0, 1, False),
        ("bf16", "a * a if b > 0 else b", 2.0**127, 0, False),
    ],
)
def test_overflow_of_the_wide_type_is_flagged(name, text, a, b, overflows):
    program, columns = compiled(text, name), np.ones((2, 100), tv.Type(name).dtype)
    columns[:, 77] = a, b
    for inputs in {"a": a, "b": b}, dict(zip("ab", columns, strict=True)):
        assert program.run(inputs).status == (S.OVERFLOW if overflows else S(0))


def test_a_format_without_infinity_or_nan_fails():
    a = tv.cast(np.array([1.0, 6, 0]), "f4e2m1fn")
    with pytest.raises(tv.EvalError, match=r"f4e2m1fn overflow in mul.*row 1"):
        tv.evaluate("a * a - a", {"a": a})
    with pytest.raises(tv.EvalError, match=r"no NaN.*row 2"):
        tv.evaluate("a / a", {"a": a})
    assert tv.evaluate("a * a if a < 2 else a", {"a": a}).tolist() == [1, 6, 0]


@pytest.mark.parametrize("name", BUILT_IN)
def test_extremes_neighbours_and_reductions(name):
    format_ = FORMATS[name]
    a = array_of(range(format_.greatest_code + 1), name)
    after = tv.evaluate("nextafter(a, b)", {"a": a[:-1], "b": a[-1:]})
    assert after.tobytes() == a[1:].tobytes()
    assert tv.evaluate("nextafter(a, b)", {"a": a[1:], "b": a[:1]}).tobytes() == a[:-1].tobytes()
    assert tv.evaluate("max(a, b)", {"a": a[:-1], "b": after}).tobytes() == after.tobytes()

    x = tv.cast(np.random.default_rng(1).choice([0.5, 1, 2, 4], (30, 100)), name)
    for function in "sum", "min", "max", "argmax", "mean", "cumsum":
        for axis in None, 0, 1:
            got = tv.evaluate(f"{function}(x{'' if axis is None else f', axis={axis}'})", {"x": x})
            np.testing.assert_array_equal(np.asarray(got, "f8"), getattr(np, function)(x.astype("f4"), axis), function)
    assert tv.evaluate("sum(x, axis=0)", {"x": x}).dtype == "f4"
    assert tv.evaluate("min(x, axis=0)", {"x": x}).dtype == x.dtype


@pytest.mark.parametrize("policy", ["raise", "wrap", "saturate"])
@pytest.mark.parametrize("name", available(["i1", "u1", "i2", "u2", "i4", "u4"]))
def test_narrow_integers(name, policy):
    format_, (a, b) = FORMATS[name], pairs(name)
    for text in "a + b", "a - b", "a * b", "a // b", "a % b", "a ** b", "-a", "abs(a)", "a ^ b", "min(a, b)":
        expected = []
        for x, y in zip(a.tolist(), b.tolist(), strict=True):
            is_undefined = (y == 0 and text[2:3] in ("/", "%")) or (y < 0 and "**" in text)
            exact = None if is_undefined else eval(text, {"a": x, "b": y})
            if exact is not None and not format_.least <= exact <= format_.greatest:
                bounded = min(max(exact, format_.least), format_.greatest)
                exact = {"raise": None, "wrap": format_.value(exact), "saturate": bounded}[policy]
            expected.append(exact)
        program = compiled(f"({text}, a, b)[0]", name, overflow=policy)
        assert program.run({"a": a, "b": b}, errors="none").outputs["result"].tolist() == expected, text
        scalars = [program.run({"a": x, "b": y}, errors="none").outputs["result"] for x, y in zip(a, b, strict=True)]
        assert scalars == expected, text
    assert tv.evaluate("~a", {"a": a}).tolist() == [format_.value(~x) for x in a.tolist()]
    assert tv.evaluate("a << 1", {"a": a}).tolist() == [format_.value(2 * x) for x in a.tolist()]
    assert tv.evaluate("a >> 1", {"a": a}).tolist() == [x >> 1 for x in a.tolist()]
    assert tv.evaluate("(sum(a), max(a))", {"a": a}) == (sum(a.tolist()), format_.greatest)


@pytest.mark.parametrize("acc", ["f32", "f16", "bf16", "f8e4m3fn", "f8e5m2", "tf32"])
def test_an_accumulator_rounds_each_step_once(acc):
    format_, name = FORMATS[acc], tv.Type(public(acc))
    a, b = np.random.default_rng(8).standard_normal((2, 3, 40)).astype("f4")

    def step(total, term):
        return Fraction(format_.value(format_.cast(total + term, "nearest_even")[0][0]))

    def run(text):
        return tv.evaluate(f"{text} as f64", {"a": a, "b": b}).tolist()

    rows, others = ([list(map(Fraction, row)) for row in side.tolist()] for side in (a, b))
    sums = [reduce(step, row, Fraction(0)) for row in rows]
    assert run(f"sum(a, axis=1, acc={name})") == sums
    assert [row[-1] for row in run(f"cumsum(a, axis=1, acc={name})")] == sums
    products = [[reduce(step, map(operator.mul, row, other), Fraction(0)) for other in others] for row in rows]
    assert run(f"matmul(a, transpose(b), acc={name})") == products


def test_an_accumulator_stalls_and_overflows():
    ones = np.ones(1000, tv.Type("bf16").dtype)
    assert tv.evaluate("(sum(a), sum(a, acc=bf16))", {"a": ones}) == (1000, 256)
    result = tv.compile("sum(a, acc=f8e5m2)", {"a": "f32[N]"}).run({"a": np.full(3, 32768, "f4")})
    assert result.outputs["result"] == math.inf and S.OVERFLOW in result.status


@pytest.mark.parametrize("declared", ["f32", "f32[N]"])
def test_a_trace_gives_each_binding_its_own_flags(declared):
    text = "h := cast(x, f16); square := h * h; q := cast(square, f4e2m1fn); output y := q as f32"
    program, x = tv.compile(text, {"x": declared}), np.array([1.0001, 300], "f4")
    traced, plain = program.run({"x": x}, trace=True), program.run({"x": x})
    assert traced.statuses == {"h": S.INEXACT, "square": S.OVERFLOW, "q": S.INEXACT | S.OVERFLOW, "y": S(0)}
    assert traced.values["square"].tolist() == [1, math.inf]
    assert traced.status == plain.status and traced.outputs["y"].tolist() == plain.outputs["y"].tolist() == [1, 6]
