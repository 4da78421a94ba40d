"""Products of bytes are exact. `make test` runs this file under each CPU level."""

import numpy as np
import pytest

import tyval as tv

DTYPES = ["i1", "u1"]
LAYOUTS = [
    lambda matrix: matrix,
    np.asfortranarray,
    lambda matrix: matrix[::-1, ::-1].copy()[::-1, ::-1],
    lambda matrix: matrix.repeat(3, 1)[:, ::3],
]


def random_bytes(dice, shape, dtype):
    return dice.integers(0, 256, shape, "u1").view(dtype)


def product(a, b, source="a @ b"):
    return tv.evaluate(source, {"a": a, "b": b})


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("depth", [0, 1, 2, 3, 5, 255, 258, 512, 1031])
def test_every_edge_of_a_tile_in_every_layout(dtype, depth):
    dice = np.random.default_rng(depth)
    for rows, columns in (0, 16), (3, 0), (1, 1), (1, 64), (5, 17), (13, 130), (7, 263), (391, 24):
        a, b = random_bytes(dice, (rows, depth), dtype), random_bytes(dice, (depth, columns), dtype)
        wanted = a.astype(float) @ b.astype(float)
        for arrange in LAYOUTS:
            np.testing.assert_array_equal(product(arrange(a), arrange(b)), wanted)


@pytest.mark.parametrize("dtype", DTYPES)
def test_batches_broadcast(dtype):
    dice = np.random.default_rng(0)
    for left, right in ((3, 1, 7, 9), (2, 9, 20)), ((2, 3, 9), (1, 9, 20)), ((9,), (2, 9, 20)), ((9,), (9,)):
        a, b = random_bytes(dice, left, dtype), random_bytes(dice, right, dtype)
        np.testing.assert_array_equal(product(a, b), a.astype(int) @ b.astype(int))


@pytest.mark.parametrize(
    ("x", "y", "dtype"), [(-128, -128, "i1"), (127, -128, "i1"), (127, 127, "i1"), (255, 255, "u1")]
)
@pytest.mark.parametrize("depth", [2, 33_025, 33_026, 131_072, 140_000])
def test_the_ends_of_the_range_neither_saturate_nor_wrap_unasked(x, y, dtype, depth):
    a, b, total = np.full((2, depth), x, dtype), np.full((depth, 16), y, dtype), x * y * depth
    assert set(product(a, b).flat) == {total}
    for acc, bits in ("i32", 32), ("i16", 16):
        wrapped = (total + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)
        assert set(product(a, b, f"wrapping(matmul(a, b, acc={acc}))").flat) == {wrapped}
    if not -(2**31) <= total < 2**31:
        with pytest.raises(tv.EvalError, match="overflow"):
            product(a[:1], b, "matmul(a, b, acc=i32)")


def test_threads_share_a_product():
    dice = np.random.default_rng(0)
    a, b = random_bytes(dice, (800, 600), "i1"), random_bytes(dice, (600, 300), "i1")
    tv.set_num_threads(3)
    np.testing.assert_array_equal(product(a, b), a.astype(float) @ b.astype(float))
