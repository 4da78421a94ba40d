"""Properties of the whole adapter catalog."""

import functools
import itertools
import math
import random

import ml_dtypes
import numpy as np
import pytest
from arrays import objects

import tyval as tv

INTEGERS = [f"{sign}{bits}" for bits in (2, 4, 8, 16, 32, 64, 128) for sign in "ui"]
FLOATS = ["f4e2m1fn", "f6e2m3fn", "f8e4m3fn", "f8e5m2", "f8e4m3fnuz", "f8e8m0fnu", "f16", "bf16", "f32", "f64"]
REALS = INTEGERS + FLOATS
NUMBERS = ["bool", *REALS, "c64", "c128"]
SERIAL = ["str", "bytes", "json"]
VECS = [f"vec_{element}" for element in ("i8", "i16", "i32", "i64", "f16", "f32", "f64")]
ALL = NUMBERS + SERIAL + VECS


def integer_range(name):
    bits = int(name[1:])
    return (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if name[0] == "i" else (0, 2**bits - 1)


@functools.cache
def samples(name, exhaustive_bits=8):
    """A column of every value of a narrow type, or of the edges and some random values of a wide one."""
    rng = random.Random(0)
    if name in SERIAL:
        return objects({"str": ["", "é"], "bytes": [b"", b"\xff"], "json": [{"a": [1, None]}, "text", 0.5]}[name])
    if name in VECS:
        return samples(name[4:])[:, None]
    if name in ("bool", "c64", "c128"):
        parts = [0.0, -0.0, 0.1, -3e38, math.inf, math.nan]
        values = [False, True] if name == "bool" else [complex(*pair) for pair in itertools.product(parts, parts)]
        return np.array(values, tv.Type(name).dtype)
    bits, dtype = tv.Type(name).bits, tv.Type(name).dtype
    if bits <= exhaustive_bits:
        return np.arange(2**bits).astype(f"u{dtype.itemsize}").view(dtype)

    powers = [2**power for power in (0, 1, 2, 3, 4, 7, 8, 15, 16, 31, 32, 63, 64, 127, 128)]
    edges = [sign * power + step for power in [*powers, 448, 464, 65520] for sign in (1, -1) for step in (-1, 0, 1)]
    drawn = np.frombuffer(rng.randbytes(50 * dtype.itemsize), dtype)
    if name in FLOATS:
        with np.errstate(over="ignore"):
            return np.concatenate([np.array([*edges, -0.5, math.inf, -math.inf, math.nan], float).astype(dtype), drawn])
    low, high = integer_range(name)
    codes = b"".join((edge % 2**bits).to_bytes(bits // 8, "little") for edge in edges if low <= edge <= high)
    return np.concatenate([np.frombuffer(codes, dtype), drawn])


def run(source, name, values):
    return tv.compile(source, {"x": name}).run({"x": values}, errors="none")


def spelled(values):
    """Each value's `repr`, which tells -0.0 from 0.0 and takes every NaN as one."""
    return [repr(value) for value in tv.to_python(values)]


def test_every_meaningful_pair_has_an_adapter():
    for source, target in itertools.product(ALL, ALL):
        crosses_ranks = (source in VECS and target in NUMBERS) or (source in NUMBERS and target in VECS)
        drops_a_part = source in ("c64", "c128") and target in ["bool", *REALS]
        adapter = tv.boundary_adapter(source, target)
        assert (adapter is None) == (source == target or crosses_ranks or drops_a_part), (source, target)
        assert (tv.auto_adapter(source, target) is not None) == (adapter is not None and adapter.total)


@pytest.mark.parametrize("source", ALL)
def test_class_a_never_fails_and_lossless_adapters_round_trip(source):
    values = samples(source, 16 if source in ("f16", "bf16") else 8)
    for target in ALL:
        if adapter := tv.auto_adapter(source, target):
            assert not run(f"x as {target}", source, values).failed.any(), target
            if adapter.lossless and tv.boundary_adapter(target, source):
                back = run(f"x as {target} as {source}", source, values)
                assert not back.failed.any(), target
                found = back.outputs["result"]
                assert found.tobytes() == values.tobytes() or spelled(found) == spelled(values), target


def outside(target, values):
    """Which of an array of Python numbers the target lacks, once they are truncated or rounded."""
    floats = values.astype(float)
    if target in INTEGERS:
        low, high = integer_range(target)
        return ~((values > low - 1) & (values < high + 1))
    info = ml_dtypes.finfo(tv.Type(target).dtype)
    largest = float(info.max)
    step = 2.0 ** (math.frexp(largest)[1] - 1 - info.nmant)
    # A tie goes to the even multiple of the step.
    beyond = np.greater if largest / step % 2 == 0 else np.greater_equal
    lacking = beyond(abs(values), largest + step / 2)
    if not any(word in target for word in ("fn", "fnu")):
        lacking &= np.isfinite(floats)
    if target in ("f4e2m1fn", "f6e2m3fn"):
        lacking |= np.isnan(floats)
    if target == "f8e8m0fnu":
        lacking |= floats <= 0
    return lacking


@pytest.mark.parametrize("source", REALS)
def test_class_b_fails_exactly_outside_its_range(source):
    values = samples(source, 16)
    numbers = objects(tv.to_python(values))
    with np.errstate(invalid="ignore"):
        for target in REALS:
            if source != target and not tv.auto_adapter(source, target):
                wrong = run(f"x as {target}", source, values).failed != outside(target, numbers)
                assert numbers[wrong].tolist() == [], target
    if source in FLOATS:
        assert run("x as json", source, values).failed.tolist() == [not math.isfinite(x) for x in numbers]


@pytest.mark.parametrize("form", ["str", "json"])
@pytest.mark.parametrize("target", REALS)
def test_serial_sources_fail_exactly_outside_the_range(form, target):
    numbers = objects(tv.to_python(samples("i128")) + tv.to_python(samples("u128")) + list(range(-300, 300)))
    result = run(f"x as {target}", form, objects([str(x) for x in numbers]) if form == "str" else numbers)
    assert result.failed.tolist() == outside(target, numbers).tolist()
    direct = run(f"x as {target}", "i128", samples("i128")).outputs["result"]
    assert spelled(result.outputs["result"])[: len(direct)] == spelled(direct)


@pytest.mark.parametrize("name", NUMBERS)
def test_bytes_are_the_little_endian_storage(name):
    values = samples(name)
    assert b"".join(tv.to_python(run("x as bytes", name, values).outputs["result"])) == values.tobytes()
    size = values.itemsize
    candidates = [bytes(length) for length in range(18)] + [b"\xff" * size]
    has_spare_bits = name != "bool" and tv.Type(name).bits < 8
    expected = [length != size for length in range(18)] + [has_spare_bits]
    assert run(f"x as {name}", "bytes", objects(candidates)).failed.tolist() == expected


def test_custom_formats():
    for format_ in tv.FloatFormat(3, 2, bias=-4), tv.FloatFormat(5, 0, encoding="fn"), tv.FloatFormat(6, 5, bias=100):
        name = str(tv.Type(format_))
        codes = np.arange(2**format_.bits).astype(tv.Type(format_).dtype)
        widened = spelled(run("x as f64", name, codes).outputs["result"])
        for form in "str", "bytes":
            assert spelled(run(f"x as {form} as {name} as f64", name, codes).outputs["result"]) == widened
