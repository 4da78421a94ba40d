"""The stand-in beside numexpr itself: values, dtypes, shapes, layouts and classes of errors."""

import itertools
import random
import sys

import numpy as np
import pytest

import tyval.numexpr as ours
from tyval._language.ir.verify import verify
from tyval.numexpr import _running

real = pytest.importorskip("numexpr")

DTYPES = ("bool", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "f2", "f4", "f8", "c8", "c16")
OPERATORS = ("+", "-", "*", "/", "//", "%", "**", "<<", ">>", "&", "|", "^", "<", "<=", "==", "!=", ">", ">=")
BINARY_FUNCTIONS = ("arctan2", "fmod", "hypot", "nextafter", "copysign", "maximum", "minimum", "complex")
UNARY_FUNCTIONS = sorted(
    set(real.expressions.functions) - {*BINARY_FUNCTIONS, "where", "contains", "sum", "prod", "min", "max"}
)
KIND_DTYPES = ("bool", "i4", "i8", "f4", "f8", "c16")


@pytest.fixture(autouse=True)
def verify_every_module(monkeypatch):
    translate = _running.translate

    def verified(*arguments):
        verify(module := translate(*arguments))
        return module

    monkeypatch.setattr(_running, "translate", verified)


def sample(rng, dtype, shape=(23,)):
    """Small multiples of a quarter, for which numexpr's `//` and `%` on floats are exact."""
    kind = np.dtype(dtype).kind
    if kind == "c":
        return (sample(rng, "f8", shape) + 0.125 + 1j * (sample(rng, "f8", shape) + 0.125)).astype(dtype)
    whole = rng.integers(0 if kind in "bu" else -9, 2 if kind == "b" else 10, shape)
    return np.asarray(whole / 4 if kind == "f" else whole).astype(dtype)


def outcome(module, text, values, **options):
    try:
        with np.errstate(all="ignore"):
            return module.evaluate(text, values, {}, **options)
    except (NotImplementedError, TypeError, ValueError, ZeroDivisionError) as error:
        return error


def compare(text, values, lifted=False, **options):
    """Whether there was a value to compare. With `lifted`, we may give one where numexpr has no operation."""
    want, got = outcome(real, text, values, **options), outcome(ours, text, values, **options)
    label = f"{text} {options} on { {name: np.asarray(value).dtype.str for name, value in values.items()} }"
    if isinstance(want, Exception):
        assert isinstance(got, type(want)) or lifted, f"{label}: {got!r}, not {want!r}"
        return False
    assert type(got) is np.ndarray, f"{label}: {got!r}"
    assert (got.dtype, got.shape) == (want.dtype, want.shape), label
    if want.dtype.kind in "fc":
        has_single = any(np.asarray(value).dtype in ("f2", "f4") for value in (want, *values.values()))
        tolerance = 2e-5 if has_single or "bool" in label or "b1" in label else 1e-11
        # The parts of a complex infinity are not agreed on.
        kept = np.isfinite(want) if want.dtype.kind == "c" else ...
        np.testing.assert_allclose(got[kept], want[kept], tolerance, tolerance, err_msg=label)
    else:
        np.testing.assert_array_equal(got, want, label)
    return True


@pytest.mark.parametrize("operator", [*OPERATORS, *BINARY_FUNCTIONS])
def test_every_pair_of_kinds(operator):
    rng, text = np.random.default_rng(1), f"{operator}(a, b)" if operator.isalnum() else f"a {operator} b"
    compared = 0
    for left, right in itertools.product(KIND_DTYPES, repeat=2):
        values = {"a": sample(rng, left), "b": sample(rng, right)}
        if operator == "**":
            # For numexpr, 0 to any complex power is 0, and -1 to any negative integer power is -1.
            values["a"][values["a"] == (0 if right == "c16" else -1)] = 1
            if sys.platform == "win32":
                values["a"][values["a"] == 0] = 1  # to a negative integer power, it crashes numexpr there
        compared += compare(text, values, lifted=operator == "complex")
    assert compared


@pytest.mark.parametrize("form", [*[f"{name}(a)" for name in UNARY_FUNCTIONS], "a", "-a", "~a", "a.real", "a.imag"])
def test_every_function_on_every_dtype(form):
    rng = np.random.default_rng(2)
    dtypes = DTYPES if form in ("a", "-a", "sqrt(a)") else KIND_DTYPES
    assert sum(compare(form, {"a": sample(rng, dtype)}, lifted="ones_like" in form) for dtype in dtypes)


@pytest.mark.parametrize("optimization", ["none", "moderate", "aggressive"])
def test_constant_powers(optimization):
    rng = np.random.default_rng(3)
    for dtype, exponent in itertools.product(KIND_DTYPES[1:], (0, 1, 2, 2.0, 7, -1, -2.0, 0.5, -1.5, 2.3)):
        compare(f"a ** {exponent}", {"a": sample(rng, dtype)}, optimization=optimization)


@pytest.mark.parametrize("name", ["sum", "prod", "min", "max"])
def test_reductions(name):
    rng = np.random.default_rng(4)
    for dtype, axis in itertools.product(("i2", *KIND_DTYPES[1:]), (None, 0, 2, -1)):
        if name in ("min", "max") and dtype in ("i2", "i4"):
            continue  # numexpr raises SystemError
        compare(f"{name}(a * b, axis={axis})", {"a": sample(rng, dtype, (3, 2, 2)), "b": sample(rng, dtype, (2, 1))})
    holes = np.array([[np.nan, 1, -2], [3, np.nan, -np.inf], [np.nan] * 3])
    for dtype, axis in itertools.product(("f4", "f8"), (None, 0, 1)):
        if name in ("min", "max") and sys.platform == "win32":
            continue  # there, numexpr's answer depends on where the NaN stands
        assert compare(f"{name}(a, axis={axis})", {"a": holes.astype(dtype)})
    for dtype in ("i4", "i8") if name in ("sum", "prod") else ():
        assert compare(f"{name}(a)", {"a": np.full(5, np.iinfo(dtype).max, dtype)})


def random_text(choose, depth, may_be_constant=False):
    if depth == 0 or choose.random() < 0.15:
        return choose.choice([*"abcd", *["2", "3", "0.5", "4.0", "3000000000"] * may_be_constant])
    x, y, z = (random_text(choose, depth - 1, may_be_constant=place > 0) for place in range(3))
    form = choose.choice(
        [
            *("({} + {})", "({} - {})", "({} * {})", "({} + {})", "({} * {})", "({} / 4)", "({} / 2.0)", "(-{})"),
            *("({} ** 2)", "({} % 4)", "({} // 2)", "abs({})", "floor({})", "sign({})", "maximum({}, {})"),
            *("where({} > 1, {}, {})", "where(({} <= 2) | (a != b), {}, {})", "({} > 0)", "real({})", "round({})"),
        ]
    )
    return form.format(x, y, z)


def laid_out(choose, array):
    style = choose.randrange(6)
    if array.ndim == 0:
        return (array, array[()], array.item())[style % 3]
    if style == 0:
        record = np.zeros(array.shape, [("pad", "u1"), ("field", array.dtype)])
        record["field"] = array
        return record["field"]
    swapped = array.astype(array.dtype.newbyteorder())
    return (None, swapped, np.asfortranarray(array), array[::-1], array, array)[style]


@pytest.mark.parametrize("seed", [*range(3), *[pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 60)]])
def test_random_expressions(seed):
    choose, rng, compared = random.Random(seed), np.random.default_rng(seed), 0
    for _ in range(100):
        values = {
            name: laid_out(choose, sample(rng, choose.choice(DTYPES[1:-2]), choose.choice([(), (5,), (3, 5), (3, 1)])))
            for name in "abcd"
        }
        text = random_text(choose, 3)
        # The second call takes the short way that the first one taught.
        compared += compare(text, values, lifted=True) and compare(text, values)
    assert compared > 75


def test_text():
    words = np.array([b"", b"a", b"ab", b"a\0b", b"b ", b"\x7f"])
    values = {"s": words[:, None], "t": words, "one": b"ab"}
    for operator in ("<", "<=", "==", "!=", ">", ">="):
        assert all(compare(f"s {operator} {other}", values) for other in ("t", "one", "b'a'", "'ab'", "'{t}'"))
    assert all(compare(text, values) for text in ("s", "copy(t)", "one", "contains(t, 'a')", "contains(b'xab', one)"))
    assert not any(compare(text, values) for text in ("s + t", "s < 1", "s + 1", "-s", "contains(s, 1)"))


@pytest.mark.parametrize("casting", ["no", "equiv", "safe", "same_kind", "unsafe"])
def test_casting(casting):
    rng = np.random.default_rng(5)
    for dtype, target in itertools.product(("i1", "i4", ">f8", "f8", "g"), (None, "i8", "f4", "f8", ">f8", "c16")):
        values = {"a": sample(rng, dtype)}
        results = [
            outcome(module, "a + a", values, casting=casting, out=target and np.zeros(23, target))
            for module in (real, ours)
        ]
        assert type(results[0]) is type(results[1]), (dtype, target)
        if type(results[0]) is np.ndarray:
            np.testing.assert_array_equal(*results, strict=True)


@pytest.mark.parametrize("order", "CFAK")
def test_order(order):
    grid = np.arange(24.0).reshape(2, 3, 4)
    for a in grid, np.asfortranarray(grid), grid.transpose(1, 0, 2), grid[:, ::2]:
        want, got = (module.evaluate("a * 2 + 1", {"a": a}, order=order) for module in (real, ours))
        np.testing.assert_array_equal(got, want)
        assert got.strides == want.strides


@pytest.mark.parametrize(
    "text",
    [
        *("1 / 0", "7 // 2", "2 ** -1", "2 ** 31", "-2 ** 31", "True + True", "~True", "1 < 2", "abs(-2) * a", "1.5j"),
        *("sin(1) * a", "where(1, a, 2.5)", "1 and a", "a if 0 else 2", "(2).real", "a % 0", "a // 0", "2 ** a"),
        *("a and a", "not a", "1 < a < 2", "a if a else 1", "None", "(a, a)", "a @ a", "nothing(a)", "sin(x=a)"),
        *("a[0]", "a.shape", "__name__", "lambda: 1", "a; a", "where(a, 1, 2)", "a ** -1", "sum(a, axis=a)"),
    ],
)
def test_constants_and_refusals(text):
    compare(text, {"a": np.array([3, -7, 0], "i4")})
