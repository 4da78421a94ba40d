"""NumPy's everyday pointwise functions, against NumPy and `math`."""

import itertools
import math

import numpy as np
import pytest

import tyval as tv
from tyval._language.ops.numeric import OPERATORS_BY_NAME

REALS = [0.0, -0.0, 1.0, 1.00001, 1.0000100101, 1e-9, -2.5, 700.25, -1e30, np.inf, -np.inf, np.nan]
UNARY = (
    "degrees radians rad2deg deg2rad square reciprocal fabs fix around angle isposinf isneginf nan_to_num logical_not"
)
BINARY = "isclose fmin fmax heaviside logaddexp logaddexp2 float_power logical_and logical_or logical_xor"


def require_same(text, inputs, rtol=0):
    with np.errstate(all="ignore"):
        expected = eval(text, vars(np) | inputs)
    made = tv.evaluate(text, inputs)
    np.testing.assert_allclose(made, expected, rtol, strict=True)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    "text",
    [
        *(f"{name}(x)" for name in UNARY.split()),
        *(f"{name}(x, y)" for name in BINARY.split()),
        "isclose(x, y, 0.5, 1e-3, True)",
        "nan_to_num(x, nan=1, neginf=-5)",
        "nan_to_num(z)",
        "angle(z)",
        "sinc(clip(x, -2.5, 0.7))",
    ],
)
def test_floats(text, dtype):
    x, y = np.array(list(itertools.product(REALS, REALS)), dtype).T
    z = np.stack([x, y], 1).view(f"c{2 * x.itemsize}")[:, 0]
    require_same(text, {"x": x, "y": y, "z": z}, 4 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    "text",
    [
        *(f"{name}({'x, y' if 'y' in form else 'x'})" for name, form in OPERATORS_BY_NAME.items()),
        "gcd(x, y - 1)",
        "lcm(x, y - 1)",
        "divmod(x, y)",
        "fmax(x, y)",
        "nan_to_num(x)",
        "fabs(x)",
        "degrees(x)",
        "isclose(x, y)",
    ],
)
def test_integers(text):
    x, y = np.array(list(itertools.product(range(-12, 13), range(1, 10)))).T
    require_same(text, {"x": x, "y": y})


def test_pythons_tolerances():
    pairs = list(itertools.product([*REALS, 1 + 1e-10, 1.5], repeat=2))
    x, y = np.array(pairs).T
    for options in {"rel_tol": 1e-9}, {"rel_tol": 0.4}, {"abs_tol": 1e-8}:
        text = "isclose(x, y, {}={})".format(*next(iter(options.items())))
        assert tv.evaluate(text, {"x": x, "y": y}).tolist() == [math.isclose(*pair, **options) for pair in pairs]


def test_divisors_and_multiples_can_overflow():
    inputs = {"x": np.int8(-128), "y": np.int8(3)}
    assert tv.evaluate("(saturating(gcd(x, x)), wrapping(gcd(x, 0)), saturating(lcm(x, y)), gcd(x, 96))", inputs) == (
        127,
        -128,
        127,
        32,
    )
    for text in "gcd(x, x)", "lcm(y, 43)":
        with pytest.raises(tv.EvalError, match="overflow"):
            tv.evaluate(text, inputs)
