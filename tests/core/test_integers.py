"""Integer arithmetic against Python's: every pair of 8-bit values, and the boundaries of the wider types."""

import itertools
import math
import random

import numpy as np
import pytest
from differential import column
from oracles.generator import POLICIES
from oracles.reference import COMPARISONS, INTEGERS, Failure, bounds, common_type, fit, integer_operation, width

import tyval as tv

WITH_POLICY = ("+", "-", "*", "//", "**")
WITHOUT_POLICY = ("%", "&", "|", "^", "<<", ">>", "rotl", "rotr", "min", "max")
integers = pytest.mark.parametrize("type_", INTEGERS)


def boundaries(type_):
    low, high = bounds(type_)
    powers = (0, 1, 3, 7, 8, 31, 32, 63, 64, width(type_) // 2, width(type_) - 2, width(type_) - 1, width(type_))
    near = {sign * 2**power + step for power in powers for sign in (1, -1) for step in (-1, 0, 1)} | {high // 3, 10}
    return sorted(value for value in near if low <= value <= high)


def samples(type_):
    return range(bounds(type_)[0], bounds(type_)[1] + 1) if width(type_) == 8 else boundaries(type_)


def exactly(name, type_, policy, *operands):
    """None for a failure."""
    try:
        return integer_operation(name, type_, policy, *operands)
    except Failure:
        return None


def assert_rows(source, types, rows, wanted, policy="raise"):
    """As columns, with and without the failing rows, and some rows as scalars."""
    program = tv.compile(source, types, overflow=policy)
    columns = {name: column(values, types[name]) for name, values in zip(types, zip(*rows, strict=True), strict=True)}
    is_good = np.array([value is not None for value in wanted])
    good = program(**{name: values[is_good] for name, values in columns.items()})
    assert tv.to_python(good) == [value for value in wanted if value is not None], source
    if not is_good.all():
        assert tv.to_python(program.run(columns, errors="none").outputs["result"]) == wanted, source
        with pytest.raises(tv.EvalError) as caught:
            program(**columns)
        assert caught.value.index == (wanted.index(None),)
    for at in range(0, len(rows), len(rows) // 60 + 1):
        assert program.run(dict(zip(types, rows[at], strict=True)), errors="none").outputs["result"] == wanted[at]


@integers
@pytest.mark.parametrize(
    ("name", "policy"), [*itertools.product(WITH_POLICY, POLICIES), *itertools.product(WITHOUT_POLICY, ["raise"])]
)
def test_binary_operations(type_, name, policy):
    rows = list(itertools.product(samples(type_), repeat=2))
    source = f"{name}(x, y)" if name.isalpha() else f"x {name} y"
    assert_rows(source, {"x": type_, "y": type_}, rows, [exactly(name, type_, policy, *row) for row in rows], policy)


@integers
@pytest.mark.parametrize("policy", POLICIES)
def test_unary_operations(type_, policy):
    rows = [(value,) for value in samples(type_)]
    for name in "neg", "~", "abs", "sign", "popcount", "clz", "ctz":
        wanted = [exactly(name, type_, policy, *row) for row in rows]
        assert_rows(f"{name.replace('neg', '-')}(x)", {"x": type_}, rows, wanted, policy)


@integers
@pytest.mark.parametrize("policy", POLICIES)
def test_rounding_to_tens(type_, policy):
    rows = list(itertools.product(samples(type_), (1, 0, -1, -2, -9, -19, -38, -39, -100)))
    wanted = [exactly("+", type_, policy, round(*row), 0) for row in rows]
    assert_rows("round(x, digits)", {"x": type_, "digits": "i64"}, rows, wanted, policy)


@pytest.mark.parametrize(("left", "right"), list(itertools.permutations(INTEGERS, 2)))
def test_two_types(left, right):
    types, rows = {"x": left, "y": right}, list(itertools.product(boundaries(left), boundaries(right)))
    for name in "<", "==", ">=":
        assert_rows(f"x {name} y", types, rows, [COMPARISONS[name](*row) for row in rows])
    for name in "<<", ">>", "rotl":
        source = "rotl(x, y)" if name == "rotl" else f"x {name} y"
        assert_rows(source, types, rows, [exactly(name, left, "raise", *row) for row in rows])
    rows = [(value,) for value in samples(left)]
    assert_rows(f"x as {right}", {"x": left}, rows, [exactly("+", right, "raise", x, 0) for (x,) in rows])
    if common_type(left, right):
        assert tv.compile("x - y", types).outputs == {"result": tv.Type(common_type(left, right))}
    else:
        with pytest.raises(tv.TypeMismatch, match="as"):
            tv.compile("x - y", types)


@integers
def test_division_of_a_long_column_by_one_divisor(type_):
    rng, (low, high) = random.Random(type_), bounds(type_)
    values = boundaries(type_) + [rng.randint(low, high) >> rng.choice((0, 0, 5)) for _ in range(1500)]
    divisors = [*samples(type_), 7, *(rng.randint(low, high) >> rng.randrange(width(type_)) for _ in range(20))]
    given = tv.compile("(x // d, x % d)", {"x": type_, "d": type_}, overflow="wrap")
    x = column(values, type_)
    for divisor in filter(None, divisors):
        wanted = [[fit(value // divisor, type_, "wrap") for value in values], [value % divisor for value in values]]
        written = tv.evaluate(f"wrapping((x // {divisor}, x % {divisor}))", {"x": x})
        for results in given(x, divisor), written:
            assert [tv.to_python(result) for result in results] == wanted, divisor
    with pytest.raises(tv.EvalError, match="zero") as caught:
        given(x, 0)
    assert caught.value.index == (0,)


@pytest.mark.parametrize("type_", ["i64", "u64"])
@pytest.mark.parametrize("bits", [8, 33, 49, 50, 51, 54])
def test_division_of_words_that_a_float_could_hold(type_, bits):
    rng, least = random.Random(bits), -(2**bits) if type_ == "i64" else 0
    program = tv.compile("(x // y, x % y)", {"x": type_, "y": type_})
    sized = [3, 49, 2**bits - 1, *(rng.randrange(2**bits) >> rng.randrange(bits) | 1 for _ in range(60))]
    for y in [*([divisor] * 99 for divisor in sized), sized * 9, [7] * 30 + [9] + [7] * 70]:
        # Rounding would show beside a multiple of the divisor.
        x = [min(max(rng.randrange(least, 2**bits) // d * d + rng.randint(-1, 1), least), 2**bits - 1) for d in y]
        quotients, rests = map(tv.to_python, program(column(x, type_), column(y, type_)))
        assert list(zip(quotients, rests, strict=True)) == list(map(divmod, x, y))


@integers
def test_one_overflowing_product_among_small_ones(type_):
    root = math.isqrt(bounds(type_)[1])
    for large in root, root + 1:
        rows = [(3, 2)] * 70 + [(large, large)] + [(1, 5)] * 70
        assert_rows("x * y", {"x": type_, "y": type_}, rows, [exactly("*", type_, "raise", *row) for row in rows])


@pytest.mark.parametrize("type_", ["i8", "i32", "i64", "i128"])
def test_the_least_value_over_minus_one_is_found_in_a_long_column(type_):
    x = column([5] * 4321 + [bounds(type_)[0]] * 2, type_)
    for source in "x // -1", "x // d":
        with pytest.raises(tv.EvalError, match="overflow") as caught:
            tv.evaluate(source, {"x": x, "d": -1})
        assert caught.value.index == (4321,)


@pytest.mark.parametrize("type_", ["u128", "i128"])
@pytest.mark.parametrize("policy", POLICIES)
def test_random_128_bit_operands(type_, policy):
    rng = random.Random(128)
    rows = [[rng.randint(*bounds(type_)) >> rng.randrange(128) for _ in "xy"] for _ in range(2000)]
    for name in "+", "-", "*", "//", "%":
        wanted = [exactly(name, type_, policy, *row) for row in rows]
        assert_rows(f"x {name} y", {"x": type_, "y": type_}, rows, wanted, policy)
