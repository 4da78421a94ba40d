"""Casts against the exact oracle, in values and in flags, and against ml_dtypes."""

import math
import random
from fractions import Fraction
from functools import cache

import ml_dtypes
import numpy as np
import pytest
from oracles import rounding as oracle
from oracles.rounding import ANY_NAN, DETERMINISTIC_ROUNDINGS, FLOATS, INTEGERS, Float, Integer

import tyval as tv

CUSTOM = {
    "tf32": Float(8, 10, 127, "ieee"),
    "no_mantissa": Float(4, 0, 7, "fn"),
    "one_exponent_bit": Float(1, 2, 0, "finite"),
    "below_f32_normals": Float(5, 3, 140, "fnuz"),
    "negative_bias": Float(3, 2, -20, "ieee"),
    "full_mantissa": Float(5, 23, 15, "fn"),
}
FORMATS = INTEGERS | FLOATS | CUSTOM
SMALL = [name for name, format_ in FORMATS.items() if format_.bits < 16]
SIXTEEN_BIT = [name for name, format_ in FORMATS.items() if format_.bits == 16]
WIDE = [name for name, format_ in FORMATS.items() if format_.bits > 16]
FAILING = oracle.OVERFLOW | oracle.INVALID


def public(name):
    if name not in CUSTOM:
        return name
    custom = CUSTOM[name]
    return tv.FloatFormat(custom.exponent_bits, custom.mantissa_bits, bias=custom.bias, encoding=custom.encoding)


def source_option(name):
    return {"source": public(name)} if name in CUSTOM else {}


@cache
def dtype_of(name):
    return np.min_scalar_type(2 ** CUSTOM[name].bits - 1) if name in CUSTOM else tv.Type(name).dtype


def available(names):
    """Leaves out the types that an older ml_dtypes lacks."""
    recent = {"i1": "int1", "u1": "uint1", "f8e5m3fnu": "float8_e5m3fnu"}
    return [name for name in names if name not in recent or hasattr(ml_dtypes, recent[name])]


def skip_if_ml_dtypes_breaks_ties_otherwise(name):
    if name == "f8e8m0fnu" and float(ml_dtypes.float8_e8m0fnu(3.0)) != 4:
        pytest.skip("ml_dtypes 0.5.0 takes a tie to the even exponent, where later ones take it up")


def array_of(codes, name):
    size = dtype_of(name).itemsize
    if size == 16:
        return np.array([(code % 2**64, code >> 64) for code in codes], "u8").reshape(-1).view(dtype_of(name))
    return np.array(codes, f"u{size}").view(dtype_of(name))


def code_dtype(name):
    """Holds every code of the format, and ANY_NAN."""
    return object if FORMATS[name].bits >= 64 else np.int64


def codes_of(array, name):
    if array.itemsize == 16:
        halves = array.view("u8").astype(object)
        return halves[::2] + (halves[1::2] << 64)
    stored, format_ = array.view(f"u{array.itemsize}"), FORMATS[name]
    codes = stored.astype(code_dtype(name))
    if isinstance(format_, Float):
        last_number = format_.greatest_code + (format_.encoding == "ieee")
        codes[stored & (format_.sign_code - 1) > last_number] = ANY_NAN
        if format_.encoding == "fnuz":
            codes[stored == format_.sign_code] = ANY_NAN
    return codes


def assert_same(got, expected, values, description):
    wrong = np.flatnonzero(got != expected)
    assert not wrong.size, f"{description}: {values[wrong[0]]} gave {got[wrong[0]]}, not {expected[wrong[0]]}"


def check(source, array, values, target, rounding, outcomes):
    """`outcomes[row, policy]` is the oracle's code and flags."""
    options = {"rounding": rounding, **source_option(source)}
    for index, policy in enumerate(FORMATS[target].policies):
        codes, flags = outcomes[:, index, 0], outcomes[:, index, 1].astype("u1")
        description = f"{source} to {target}, {rounding}, {policy}"
        got, status = tv.cast(array, public(target), overflow=policy, return_status=True, **options)
        assert_same(codes_of(got, target), codes, values, description)
        assert status.value == np.bitwise_or.reduce(flags), description
        assert_same(tv.cast_flags(array, public(target), overflow=policy, **options), flags, values, description)

    # Without the rows that overflow, whole vectors take the short way through a kernel.
    codes, flags = outcomes[:, 0, 0], outcomes[:, 0, 1].astype("u1")
    passing, failing = np.flatnonzero(flags & FAILING == 0), np.flatnonzero(flags & FAILING)
    description = f"{source} to {target}, {rounding}, raise"
    got, status = tv.cast(array[passing], public(target), overflow="raise", return_status=True, **options)
    assert_same(codes_of(got, target), codes[passing], values[passing], description)
    assert status.value == np.bitwise_or.reduce(flags[passing]), description
    if failing.size:
        with pytest.raises(tv.ConversionError):
            tv.cast(array[np.append(passing[:40], failing[0])], public(target), overflow="raise", **options)


def outcomes_of(values, target, rounding):
    return np.array([FORMATS[target].cast(value, rounding) for value in values], code_dtype(target))


def values_of(codes, source):
    return np.array([FORMATS[source].value(code) for code in codes], object)


@cache
def every_code(source):
    codes = range(2 ** FORMATS[source].bits)
    return array_of(codes, source), values_of(codes, source)


@cache
def pooled_small_values():
    """The distinct values of the small formats, and where each format's codes are among them."""
    places, rows = {}, {}
    for source in available(SMALL):
        rows[source] = [places.setdefault(repr(value), (len(places), value))[0] for value in every_code(source)[1]]
    return [value for _, value in places.values()], rows


@pytest.mark.parametrize("target", available(FORMATS))
def test_every_code_of_the_small_formats(target):
    pool, rows = pooled_small_values()
    for rounding in DETERMINISTIC_ROUNDINGS:
        outcomes = outcomes_of(pool, target, rounding)
        for source in rows:
            check(source, *every_code(source), target, rounding, outcomes[rows[source]])


def outcomes_by_bisection(values, target, rounding):
    """For the codes of one format, whose values are in order within each half.

    Rounding to a float is monotonic, so rows between two with one outcome share it, unless the result
    itself lies between them.
    """
    format_ = FORMATS[target]
    outcomes = np.empty((len(values), 2, 2), code_dtype(target))

    def describe(row):
        value = values[row]
        outcomes[row] = outcome = format_.cast(value, rounding)
        return outcome, type(value), value != value or value < format_.value(outcome[1][0])

    def fill(first, at_first, last, at_last):
        if at_first == at_last:
            outcomes[first:last] = outcomes[first]
        elif last - first > 1:
            middle = (first + last) // 2
            at_middle = describe(middle)
            fill(first, at_first, middle, at_middle)
            fill(middle, at_middle, last, at_last)

    for first in 0, len(values) // 2:
        last = first + len(values) // 2 - 1
        fill(first, describe(first), last, describe(last))
    return outcomes


NARROW_FLOATS = [name for name in available(SMALL) if isinstance(FORMATS[name], Float)]


@pytest.mark.parametrize("target", NARROW_FLOATS)
@pytest.mark.parametrize("source", SIXTEEN_BIT)
def test_every_sixteen_bit_code_to_narrow_floats(source, target):
    array, values = every_code(source)
    for rounding in DETERMINISTIC_ROUNDINGS:
        check(source, array, values, target, rounding, outcomes_by_bisection(values, target, rounding))


@pytest.mark.parametrize(
    "source, target, rounding",
    [
        *((source, "f32", "nearest_even") for source in SIXTEEN_BIT),
        ("f16", "bf16", "nearest_even"),
        ("bf16", "f16", "up"),
        ("f16", "i8", "nearest_away"),
        ("bf16", "i64", "toward_zero"),
        ("i16", "u8", "toward_zero"),
        ("u16", "f16", "to_odd"),
    ],
)
def test_every_sixteen_bit_code_to_other_formats(source, target, rounding):
    array, values = every_code(source)
    check(source, array, values, target, rounding, outcomes_of(values, target, rounding))


@pytest.mark.slow
@pytest.mark.parametrize("rounding", DETERMINISTIC_ROUNDINGS)
@pytest.mark.parametrize("target", available(FORMATS))
@pytest.mark.parametrize("source", SIXTEEN_BIT)
def test_every_sixteen_bit_code_to_every_format(source, target, rounding):
    array, values = every_code(source)
    check(source, array, values, target, rounding, outcomes_of(values, target, rounding))


@cache
def landmarks(target):
    """Magnitudes where a cast to the target changes its mind: its values, and the quarters between them."""
    format_ = FORMATS[target]
    if isinstance(format_, Integer):
        wholes = {0, 1, 2, format_.greatest, -format_.least, 2**23, 2**31, 2**52, 2**63, 2**64, 2**128}
        return [whole + Fraction(half, 2) for whole in wholes for half in (-1, 0, 1, 2) if whole or half >= 0]
    binade, greatest = 2**format_.mantissa_bits, format_.greatest_code
    one = format_.bias * binade
    codes = {0, 1, binade - 1, binade, one, one + 1, one + 30 * binade + 1, greatest - 1, greatest}
    marks = [format_.value(0) * Fraction(eighths, 8) for eighths in (3, 4, 6)]
    for code in (code for code in codes if 0 <= code <= greatest):
        value = format_.value(code)
        exponent = max(code // binade - format_.bias, format_.least_normal_exponent)
        marks += [value + quarters * oracle.two_to(exponent - format_.mantissa_bits - 2) for quarters in (0, 2, 3, 4)]
    return marks


@cache
def boundary_codes(source, target):
    """The source's codes at and beside each of the target's landmarks, its own extremes, and a few at random."""
    format_, generator = FORMATS[source], random.Random(f"{source} {target}")
    modulus = 2**format_.bits
    centres = {format_.cast(mark, "toward_zero")[format_.policies.index("saturate")][0] for mark in landmarks(target)}
    centres |= {0, modulus // 2 - 1, format_.greatest_code + 1 if isinstance(format_, Float) else 0}
    codes = {centre + step for centre in centres for step in (-1, 0, 1)}
    codes |= {generator.getrandbits(generator.randint(1, format_.bits)) for _ in range(10)}
    codes |= {code + modulus // 2 if isinstance(format_, Float) else -code for code in codes}
    return sorted({code % modulus for code in codes})


@pytest.mark.parametrize("target", available(FORMATS))
def test_boundaries_of_the_wide_formats(target):
    for source in WIDE:
        codes = boundary_codes(source, target)
        array, values = array_of(codes, source), values_of(codes, source)
        for rounding in DETERMINISTIC_ROUNDINGS:
            check(source, array, values, target, rounding, outcomes_of(values, target, rounding))


@pytest.mark.parametrize("target", ["f32", "f16", "bf16", "f8e4m3fn", "f8e8m0fnu", "i8", "u64"])
@pytest.mark.parametrize("source", ["f32", "f64", "i64"])
def test_one_row_among_exact_neighbours_sets_the_status(source, target):
    codes, format_ = boundary_codes(source, target), FORMATS[target]
    for row, value in zip(array_of(codes, source), values_of(codes, source), strict=True):
        for rounding in "nearest_even", "toward_zero":
            expected = format_.cast(value, rounding)[0]
            for length in 1, 67:
                array, place = np.ones(length, row.dtype), length // 2
                array[place] = row
                options = {"rounding": rounding, "overflow": format_.policies[0]}
                got, status = tv.cast(array, target, return_status=True, **options)
                assert (codes_of(got, target)[place], status.value) == expected, (value, rounding, length)


@pytest.mark.parametrize("target", available(["f16", "bf16", *NARROW_FLOATS, "i4", "u8", "i32"]))
@pytest.mark.parametrize("source", ["f32", "f64"])
def test_codes_stay_the_same_once_their_flags_are_raised(source, target):
    """Kernels stop looking for a flag that is already raised, which only a long array shows."""
    codes = [code for code in boundary_codes(source, target) if math.isfinite(FORMATS[source].value(code))]
    array, values = array_of(codes, source), values_of(codes, source)
    for rounding in DETERMINISTIC_ROUNDINGS:
        outcomes = outcomes_of(values, target, rounding)
        rows = np.arange(5003) % len(codes)
        check(source, array[rows], values[rows], target, rounding, outcomes[rows])


@pytest.mark.parametrize("target", available(["f32", "f16", "bf16", *NARROW_FLOATS, "i8", "u32"]))
@pytest.mark.parametrize("source", ["f64", "f32", "f16"])
def test_quantize_is_a_cast_there_and_back(source, target):
    codes, there, back = boundary_codes(source, target), FORMATS[target], FORMATS[source]
    array, values = array_of(codes, source), values_of(codes, source)
    for rounding in DETERMINISTIC_ROUNDINGS:
        for index, policy in enumerate(there.policies):
            expected, raised = [], 0
            for value in values:
                code, flags = there.cast(value, rounding)[index]
                rounded = math.nan if code == ANY_NAN else there.value(code)
                code, added = back.cast(rounded, rounding)[policy == "saturate"]
                expected.append(code)
                raised |= flags | added
            got, status = tv.quantize(array, public(target), rounding=rounding, overflow=policy, return_status=True)
            assert_same(codes_of(got, source), np.array(expected, object), values, f"{rounding}, {policy}")
            assert status.value == raised


@pytest.mark.parametrize("target", available(name for name in FLOATS if FLOATS[name].bits <= 16))
def test_nearest_even_equals_ml_dtypes(target):
    skip_if_ml_dtypes_breaks_ties_otherwise(target)
    high_halves = np.arange(2**16, dtype="u4")[:, None] << 16
    low_halves = np.array([0, 1, 0xFFF, 0x1000, 0x1001, 0x3000, 0x7FFF, 0x8000, 0x8001, 0xFFFF], "u4")
    sources = (high_halves | low_halves).reshape(-1).view("f4")
    if FLOATS[target].encoding == "finite":
        sources = sources[~np.isnan(sources)]  # ml_dtypes gives a zero of either sign
    if not FLOATS[target].has_zero:
        sources = sources[~((sources > 2.0**-127) & (sources < 1.5 * 2.0**-127))]  # ml_dtypes rounds these up
    with np.errstate(all="ignore"):
        expected = sources.astype(dtype_of(target))
    assert_same(codes_of(tv.cast(sources, target), target), codes_of(expected, target), sources, target)


@pytest.mark.parametrize(
    "value, target, below, above",
    [
        (1 + 2**-9, "bf16", 1, 1 + 2**-7),
        (-1100, "f8e5m2", -1024, -1280),
        (2**-16, "f8e4m3fn", 0, 2**-9),
        (5, "f8e8m0fnu", 4, 8),
        (-2.75, "i8", -2, -3),
        (2**-10, "u64", 0, 1),
    ],
)
def test_stochastic_rounding_is_unbiased_and_depends_on_the_value_alone(value, target, below, above):
    count, chance = 200_000, (value - below) / (above - below)

    def rounded(dtype, start=0, stop=count):
        sources = np.full(stop - start, value, dtype)
        return tv.cast(sources, target, rounding="stochastic", seed=7, offset=2**32 - 50 + start).astype("f8")

    results = rounded("f4")
    assert set(np.unique(results)) == {below, above}
    assert abs((results == above).mean() - chance) < 4 * math.sqrt(chance * (1 - chance) / count)
    for dtype in ["f2", "f8"] + ["i2", "i8"] * isinstance(value, int):
        np.testing.assert_array_equal(rounded(dtype), results)
    np.testing.assert_array_equal([rounded("f4", row, row + 1)[0] for row in range(100)], results[:100])


@pytest.mark.parametrize("source", available(["i1", "i2", "i4", "u1", "u2", "u4"]))
def test_upper_bits_of_a_narrow_integer_are_ignored(source):
    array = np.arange(256, dtype="u1").view(dtype_of(source))
    assert tv.cast(array, "i16").tolist() == values_of(range(256), source).tolist()
