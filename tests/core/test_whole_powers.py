"""A column to one small whole power takes a way of its own, which must give the general function's bits."""

from fractions import Fraction

import numpy as np
import pytest

import tyval as tv

EXPONENTS = 3, 4, 5, 7, 8, 15, 16, 1, -1, -2, -3, -16


def assert_as_in_general(bases, exponent):
    # A half among every few exponents rules the shortcut out.
    mixed_bases = np.insert(bases, np.arange(0, len(bases), 32), 1)
    exponents = np.insert(np.full_like(bases, exponent), np.arange(0, len(bases), 32), 0.5)
    general = tv.evaluate("x ** y", {"x": mixed_bases, "y": exponents})[exponents != 0.5]
    assert tv.evaluate(f"x ** {exponent}", {"x": bases}).tobytes() == general.tobytes()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("exponent", EXPONENTS)
def test_a_whole_power_has_the_bits_of_the_general_function(dtype, exponent):
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    # Powers from beyond the smallest subnormal to beyond the largest number.
    reach = min((limits.nmant - limits.minexp + 8) / abs(exponent), limits.maxexp - 1)
    ranging = np.exp2(rng.uniform(-reach, reach, 20_000)) * rng.choice([-1, 1], 20_000)
    edges = [0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan, -np.nan, limits.max, limits.tiny, limits.smallest_subnormal]
    any_bits = rng.integers(0, 256, 4000 * limits.bits // 8, np.uint8).view(dtype)
    for bases in rng.normal(size=30_001), ranging, rng.choice(edges, 999), any_bits, np.arange(-5000, 5000):
        assert_as_in_general(bases.astype(dtype), exponent)
    for length in 63, 64, 65, 127:
        assert_as_in_general(rng.random(length, dtype), exponent)


@pytest.mark.parametrize("exponent", EXPONENTS)
def test_a_column_gives_what_its_scalars_give_and_is_within_an_ulp(exponent):
    bases = np.random.default_rng(1).normal(size=200)
    program = tv.compile(f"x ** {exponent}", {"x": "f64"})
    for base, power in zip(bases.tolist(), program(bases).tolist(), strict=True):
        assert power == program(base)
        assert abs(Fraction(power) - Fraction(base) ** exponent) < np.spacing(abs(power))


@pytest.mark.slow
@pytest.mark.parametrize("exponent", EXPONENTS)
def test_every_f32_of_some_octaves(exponent):
    for octave in -110 // abs(exponent), -1, 0, 110 // abs(exponent):
        assert_as_in_general((np.arange(2**23, dtype=np.int32) + ((127 + octave) << 23)).view(np.float32), exponent)
