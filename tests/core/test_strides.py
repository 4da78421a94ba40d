"""Layouts and types that have loops of their own, beside NumPy."""

import numpy as np
import pytest

import tyval as tv


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "f4", "i8", ">i8", "c16"])
def test_strided_and_transposed_operands_are_read_in_order(dtype):
    numbers = np.random.default_rng(0).integers(0, 2 if dtype == "?" else 200, 9000).astype(dtype)
    views = [numbers[start:stop:step] for start, stop in ((0, None), (1, 39)) for step in (2, 3)]
    views += [numbers[::-1], numbers[36::-1], numbers[::-2]]
    views += [
        numbers[: rows * columns].reshape(rows, columns).T for rows in (3, 17, 90) for columns in (3, 4, 7, 11, 99)
    ]
    for view in views:
        everywhere = np.ones(view.shape, bool)
        assert np.array_equal(tv.evaluate("where(m, x, y)", {"m": everywhere, "x": view, "y": view.copy()}), view)


@pytest.mark.parametrize("dtype", ["c8", "c16"])
@pytest.mark.parametrize("length", [1, 2, 3, 4, 5, 1001])
def test_a_complex_product_rounds_each_product_of_parts(dtype, length):
    x, y = np.random.default_rng(length).normal(size=(2, length, 2)).view("c16")[..., 0].astype(dtype)
    made = tv.evaluate("x * y", {"x": x, "y": y})
    assert np.array_equal(made.real, x.real * y.real - x.imag * y.imag)
    assert np.array_equal(made.imag, x.real * y.imag + x.imag * y.real)


@pytest.mark.parametrize("dtype", ["i4", "f4", "u8", "f8", ">f8"])
def test_taking_from_one_axis_counts_from_either_end_and_no_further(dtype):
    table, positions = np.arange(10, 17).astype(dtype), np.arange(-7, 7).reshape(2, 7)
    for given in positions, positions.T, positions[1], positions[1, 1:]:
        assert np.array_equal(tv.evaluate("x[i]", {"x": table, "i": given}), table[given])
    for beyond in 7, -8, -(2**63):
        with pytest.raises(tv.EvalError, match=f"index {beyond} is out of range"):
            tv.evaluate("x[i]", {"x": table, "i": np.array([0, beyond, 1, 2, 3])})
