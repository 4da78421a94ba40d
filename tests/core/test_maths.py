"""The maths functions: their error bounds, exact cases and special values."""

import itertools

import numpy as np
import pytest
from mpmath import mp, mpc
from oracles.maths import FUNCTIONS, any_finite, mixed, points, spread, worst_error

import tyval

reals = pytest.mark.parametrize("dtype", [np.float32, np.float64])
complexes = pytest.mark.parametrize("dtype", [np.complex64, np.complex128])

COMPLEX_FUNCTIONS = {
    "sqrt": mp.sqrt,
    "log2": lambda z: mp.log(z, 2),
    **{name: getattr(mp, name) for name in ("exp", "expm1", "log", "log10", "log1p", "sign")},
    **{name: getattr(mp, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"arc{name}": getattr(mp, f"a{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
}
COMPLEX_BOUND = 4


@pytest.fixture
def rng():
    return np.random.default_rng(20)


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def run(source, *arguments):
    return tyval.evaluate(source, dict(zip("xy", arguments, strict=False)))


def special_values(dtype):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.smallest_normal, 0.5, 1, 2, 3, 2000, 2.0**30, info.max, np.inf]
    return np.array([*sizes, *(-float(size) for size in sizes), np.nan], dtype)


def every_combination(values, count):
    return [np.array(column) for column in zip(*itertools.product(values, repeat=count), strict=True)]


def join(re, im, dtype):
    return np.stack([re, im], axis=-1).astype(np.finfo(dtype).dtype).view(dtype).ravel()


def assert_matches(got, expected, arguments, ulps=0, signed_zeros=True):
    """NaNs, infinities and the signs of zeros must agree, and other values to within `ulps`."""
    assert got.dtype == expected.dtype
    if got.dtype.kind == "c":
        assert_matches(got.real, expected.real, arguments, ulps, signed_zeros)
        assert_matches(got.imag, expected.imag, arguments, ulps, signed_zeros)
        return
    close = (got == expected) | (np.abs(got - expected) <= 2 * ulps * np.spacing(np.abs(expected) / 2))
    if signed_zeros:
        close &= np.signbit(got) == np.signbit(expected)
    wrong = np.flatnonzero(~(close | (np.isnan(got) & np.isnan(expected))))
    assert not wrong.size, [([column[i] for column in arguments], got[i], expected[i]) for i in wrong[:5]]


@reals
@pytest.mark.parametrize("name", FUNCTIONS)
def test_error_is_within_the_bound(name, dtype, rng):
    function = FUNCTIONS[name]
    arguments = function.sample(rng, dtype, 1200)
    error, where = worst_error(function, arguments, run(function.source, *arguments))
    assert error < function.bound, where


@reals
@pytest.mark.parametrize("name", FUNCTIONS)
def test_bits_do_not_depend_on_length_or_neighbours(name, dtype, rng):
    function = FUNCTIONS[name]
    arguments = function.sample(rng, dtype, 2000)
    together = run(function.source, *arguments)
    littered = [np.stack([column, rng.choice(special_values(dtype), column.size)], 1).ravel() for column in arguments]
    assert run(function.source, *littered)[::2].tobytes() == together.tobytes()
    by_size = np.argsort(np.abs(np.log(np.abs(arguments[0]))) + 1000 * np.signbit(arguments[0]))
    for rows in np.array_split(by_size, 10):  # runs of ordinary arguments take shortcuts
        assert run(function.source, *(column[rows] for column in arguments)).tobytes() == together[rows].tobytes()
    for length in (*[1] * 30, 2, 3, 7, 9, 15, 17, 33, together.size):
        rows = rng.choice(together.size, length)
        assert run(function.source, *(column[rows] for column in arguments)).tobytes() == together[rows].tobytes()


@reals
@pytest.mark.parametrize("name", [name for name in FUNCTIONS if hasattr(np, name)])
@pytest.mark.skipif(np.finfo(np.longdouble).nmant == 52, reason="the oracle needs a float that is wider than f64")
def test_special_values_match_numpy(name, dtype):
    ufunc = getattr(np, name)
    arguments = every_combination(special_values(dtype), ufunc.nin)
    expected = ufunc(*(column.astype(np.longdouble) for column in arguments)).astype(dtype)
    assert_matches(run(FUNCTIONS[name].source, *arguments), expected, arguments, ulps=FUNCTIONS[name].bound + 1)


@reals
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("rsqrt", [np.nan, -np.inf, np.inf, 0.0, np.nan]),
        ("erf", [-1.0, -0.0, 0.0, 1.0, np.nan]),
        ("sigmoid", [0.0, 0.5, 0.5, 1.0, np.nan]),
        ("softplus", [0.0, np.log(2), np.log(2), np.inf, np.nan]),
        ("gelu", [-0.0, -0.0, 0.0, np.inf, np.nan]),
    ],
)
def test_limits_of_functions_that_numpy_lacks(name, expected, dtype):
    x = np.array([-np.inf, -0.0, 0.0, np.inf, np.nan], dtype)
    assert_matches(run(f"{name}(x)", x), np.array(expected, dtype), [x])


@reals
def test_exact_cases_are_exact(dtype):
    def check(source, expected, *arguments):
        arguments = [np.array(column, dtype) for column in np.broadcast_arrays(*arguments)]
        assert_matches(run(source, *arguments), np.array(expected, dtype), arguments)

    info = np.finfo(dtype)
    exponents = np.arange(info.minexp - info.nmant, info.maxexp)
    check("exp2(x)", np.ldexp(1.0, exponents), exponents)
    check("x ** y", np.ldexp(1.0, exponents), 2, exponents)
    check("log2(x)", exponents, np.ldexp(1.0, exponents))
    decades = range(11 if dtype is np.float32 else 23)
    check("log10(x)", decades, [float(10**k) for k in decades])
    check("x ** y", [float(10**k) for k in decades], 10, decades)
    whole = np.arange(1, 256)
    check("cbrt(x)", -whole, -(whole**3))
    check("x ** y", -(whole**3), -whole, 3)
    check("x ** y", whole, whole**2, 0.5)
    check("hypot(x, y)", 5 * whole, 3 * whole, 4 * whole)
    check("rsqrt(x)", [1, 0.5, 0.25], [1, 4, 16])


@reals
def test_small_powers_are_plain_arithmetic(dtype, rng):
    x = mixed(rng, dtype, 4000)
    y = rng.choice(np.array([1, 2], dtype), x.size)
    assert_matches(run("x ** y", x, y), np.where(y == 2, x * x, x), [x, y])
    assert_matches(run("x ** y", x, np.full_like(x, 2)), x * x, [x])


@reals
@pytest.mark.parametrize(
    ("source", "ufunc"), [("fmod(x, y)", np.fmod), ("x % y", np.remainder), ("x // y", np.floor_divide)]
)
def test_remainders_equal_numpy(source, ufunc, dtype, rng):
    divisors = mixed(rng, dtype, 20_000)
    near_multiples = (divisors * np.rint(spread(rng, divisors.size, 0, np.finfo(dtype).nmant + 3))).astype(dtype)
    for x, y in (points(rng, dtype, 20_000), (near_multiples, divisors), every_combination(special_values(dtype), 2)):
        assert_matches(run(source, x, y), ufunc(x, y), [x, y])


def python_round(x, digits):
    try:
        rounded = round(float(x), int(digits))
    except OverflowError:
        return np.copysign(np.inf, x)
    with np.errstate(over="ignore"):
        return x.dtype.type(rounded)


@reals
@pytest.mark.parametrize("digits", [-(2**63), -400, -308, -38, -23, -22, -2, 0, 1, 2, 7, 22, 23, 44, 323, 2**63 - 1])
def test_round_equals_python(digits, dtype, rng):
    near_ties = (np.rint(spread(rng, 600, -2, 56)) + 0.5) * np.float64(10) ** -float(digits)
    x = np.concatenate([mixed(rng, dtype, 400), near_ties.astype(dtype), special_values(dtype)])
    expected = np.array([python_round(value, digits) for value in x], dtype)
    assert_matches(run("round(x, y)", x, np.full(x.size, digits)), expected, [x])


@reals
def test_round_takes_digits_from_each_row(dtype, rng):
    x = np.concatenate([any_finite(rng, dtype, 2000), mixed(rng, dtype, 2000)])
    digits = rng.integers(-2, 19, x.size) - np.log10(np.abs(x)).astype(np.int64)
    expected = np.array([python_round(*row) for row in zip(x, digits, strict=True)], dtype)
    assert_matches(run("round(x, y)", x, digits), expected, [x, digits])


def assert_complex_close(results, exact, arguments, bound=COMPLEX_BOUND):
    """The error is measured against the result's modulus."""
    info = np.finfo(results.dtype)
    for result, *row in zip(results.tolist(), *(column.tolist() for column in arguments), strict=True):
        # mpmath's formulas cancel by up to twice the arguments' exponents.
        with mp.workprec(160 + 2 * max(abs(mp.mag(part)) for z in row for part in (z.real, z.imag))):
            expected = exact(*map(mpc, row))
            if abs(expected) < float(info.max):
                allowed = bound * float(info.eps) * max(abs(expected), float(info.smallest_normal))
                assert abs(result - expected) <= allowed, row


@complexes
@pytest.mark.parametrize("name", COMPLEX_FUNCTIONS)
def test_complex_error_is_within_the_bound(name, dtype, rng):
    z = join(*points(rng, np.finfo(dtype).dtype.type, 160), dtype)
    if name in ("exp", "expm1", "sinh", "cosh", "tanh"):
        z = z[np.abs(z.real) < 2000]
    if name in ("sin", "cos", "tan"):
        z = z[np.abs(z.imag) < 2000]
    assert_complex_close(run(f"{name}(x)", z), COMPLEX_FUNCTIONS[name], [z])


@pytest.mark.posix
@complexes
@pytest.mark.parametrize("name", COMPLEX_FUNCTIONS)
def test_complex_cuts_and_special_values_match_numpy(name, dtype):
    parts = [0.0, -0.0, 0.75, -0.75, 1, -1, 2.5, -2.5, np.inf, -np.inf, np.nan]
    z = join(*every_combination(parts, 2), dtype)
    got, expected = run(f"{name}(x)", z), getattr(np, name)(z.astype(np.complex128)).astype(dtype)
    if name == "arccosh":
        expected.imag[(z.real == 0) & np.isnan(z.imag)] = np.pi / 2  # as in C17; NumPy 2.0 gives C99's NaN
    # C99 leaves signs open beside a NaN, and where an infinite part stands for an unknown angle.
    settled = np.isfinite(z) | ~(np.isnan(z) | np.isnan(expected) | (name in ("exp", "tan", "tanh")))
    assert_matches(got[settled], expected[settled], [z[settled]], ulps=32)
    got, expected = (join(np.abs(values.real), np.abs(values.imag), dtype) for values in (got, expected))
    assert_matches(got, expected, [z], ulps=32)


@complexes
def test_complex_abs_is_hypot(dtype, rng):
    part = np.finfo(dtype).dtype.type
    for re, im in (points(rng, part, 1000), every_combination(special_values(part), 2)):
        assert_matches(run("abs(x)", join(re, im, dtype)), run("hypot(x, y)", re, im), [re, im])


@complexes
def test_complex_division_and_powers(dtype, rng):
    a, b = (join(*points(rng, np.finfo(dtype).dtype.type, 400), dtype) for _ in range(2))
    assert_complex_close(run("x / y", a, b), lambda a, b: a / b, [a, b])
    square = join(a.real * a.real - a.imag * a.imag, a.real * a.imag + a.imag * a.real, dtype)
    assert_matches(run("x ** y", a, np.full_like(a, 2)), square, [a])
    a, b = (join(*rng.uniform(-3, 3, (2, 200)), dtype) for _ in range(2))
    assert_complex_close(run("x ** y", a, b), mp.power, [a, b], bound=16)


@complexes
@pytest.mark.parametrize(
    ("source", "ufunc"), [("x / y", np.divide), pytest.param("x ** y", np.power, marks=pytest.mark.posix)]
)
def test_complex_operators_match_numpy_on_special_values(source, ufunc, dtype):
    a, b = every_combination(join(*every_combination([0.0, 1, -3, np.inf, -np.inf, np.nan], 2), dtype), 2)
    expected = ufunc(a.astype(np.complex128), b.astype(np.complex128)).astype(dtype)
    assert_matches(run(source, a, b), expected, [a, b], ulps=1000, signed_zeros=False)
