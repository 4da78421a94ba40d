"""The interface of casts: what they take, what they give, and what they refuse."""

import os
import subprocess
import sys
import tracemalloc
from fractions import Fraction
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import tyval as tv

S = tv.Status
CHANCE = {"rounding": "stochastic", "seed": 2**63 + 11}


def noise(*shape, dtype="f4"):
    return np.random.default_rng(5).standard_normal(shape).astype(dtype)


def layouts(x):
    yield x
    yield np.asfortranarray(x)
    yield np.repeat(x, 2, -1)[..., ::2]
    yield np.flip(np.flip(x).copy())
    yield x.astype(x.dtype.newbyteorder())
    yield np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


@pytest.mark.parametrize(
    "value, to, expected",
    [
        (1.1, "bf16", 1.1015625),
        (-2.9, "i4", -2),
        (True, "f16", 1.0),
        (2**64 - 1, "u128", 2**64 - 1),
        (2**100 + 2**92 + 1, "bf16", 2.0**100 + 2.0**93),
        (np.float32(3.3), "f4e2m1fn", 3.0),
        (ml_dtypes.bfloat16(2.5), "u8", 2),
        (tv.Value(200, "u8"), "f8e5m2", 192.0),
        (1.3, tv.FloatFormat(3, 1), 1.5),
        (None, "f16", None),
    ],
)
def test_scalars_give_python_numbers(value, to, expected):
    got = tv.cast(value, to)
    assert got == expected and type(got) is type(expected)


def test_lists_and_shapes():
    assert tv.cast([[1, 2], [3, 300]], "u8", overflow="saturate").tolist() == [[1, 2], [3, 255]]
    assert tv.cast((1, 2.5), "f16").tolist() == [1, 2.5]
    assert tv.cast([1.5, None], "i8").tolist() == [1, None]
    assert tv.to_python(tv.cast([2**127, 1], "i128", overflow="wrap")) == [-(2**127), 1]
    assert tv.cast(np.array([True, False]), "bf16").tolist() == [1, 0]
    assert tv.quantize([1.1], "f4e2m1fn").tolist() == [1.0]
    for shape in (), (0,), (3, 0), (1, 1, 1):
        for options in {}, CHANCE:
            got = tv.cast(np.ones(shape), "bf16", **options)
            assert (got.shape, got.dtype) == (shape, ml_dtypes.bfloat16)
    assert tv.cast([], "f16").shape == (0,)


@pytest.mark.parametrize("shape", [(70,), (800_001,), (3, 270_001), (4001, 7, 11), (2, 3, 1200, 90)])
@pytest.mark.parametrize("offset", [0, 2**32 - 40, 2**64 - 40])
def test_stochastic_counters_are_the_index_in_c_order(shape, offset):
    x = noise(*shape)
    counters = (np.arange(x.size, dtype="u8") + offset).reshape(shape)
    text = f"cast(x, f8e4m3fn, rounding='stochastic', seed={CHANCE['seed']}, counter=c)"
    expected = tv.evaluate(text, {"x": x, "c": counters})
    for given in layouts(x):
        assert tv.cast(given, "f8e4m3fn", offset=offset, **CHANCE).tobytes() == expected.tobytes()
        assert tv.cast(given, "f8e4m3fn").tobytes() == x.astype(ml_dtypes.float8_e4m3fn).tobytes()


@pytest.mark.parametrize("overflow", ["ieee", "saturate"])
@pytest.mark.parametrize(
    "to",
    [
        *("bf16", "f16", "f8e4m3fn", "f8e5m2", "f8e4m3fnuz", "f8e8m0fnu", "f6e3m2fn", "f4e2m1fn"),
        *(tv.FloatFormat(8, 10), tv.FloatFormat(4, 0, encoding="fn"), tv.FloatFormat(3, 2, bias=127)),
    ],
)
def test_stochastic_kernels_agree_whatever_the_source(to, overflow):
    bits = np.random.default_rng(3).integers(0, 2**32, 40_000).astype("u4")
    # In order of magnitude, long runs hold no edge.
    x = np.concatenate([bits[np.argsort(bits << 1)].view("f4"), noise(5000), abs(noise(5000))])
    x = x[~np.isnan(x)]
    for function in tv.cast, tv.quantize:
        for part in x, x[:9000], x[-5000:], x[19_000:21_000]:
            narrow, wide = (
                function(part.astype(dtype), to, overflow=overflow, return_status=True, **CHANCE)
                for dtype in ("f4", "f8")
            )
            source = to if function is tv.cast else None
            np.testing.assert_array_equal(*(tv.cast(got[0], "f64", source=source) for got in (narrow, wide)))
            assert narrow[1] == wide[1]


@pytest.mark.parametrize("options", [{}, CHANCE])
def test_the_error_is_that_of_the_lowest_index(options):
    x = np.zeros((3, 270_001))
    x[1, 270_000], x[2, 5] = 300, 400
    for given in layouts(x):
        with pytest.raises(tv.ConversionError, match=r"300\.0 from f64 to u8.*\(1, 270000\)") as caught:
            tv.cast(given, "u8", **options)
        assert caught.value.index == (1, 270_000)
    with pytest.raises(tv.ConversionError, match="i8 cannot hold") as caught:
        tv.quantize(np.int8(127), "f8e4m3fn", rounding="up")
    assert caught.value.index is None


@pytest.mark.parametrize("options", [{}, CHANCE])
def test_masked_rows_neither_fail_nor_flag(options):
    x = np.ma.array(np.tile([1.0, 1e9, 3.0], 40_000), mask=np.tile([False, True, False], 40_000))
    got, status = tv.cast(x, "u8", return_status=True, **options)
    assert got[:3].tolist() == [1, None, 3] and not got.data[1::3].any() and not status
    assert not np.shares_memory(got.mask, x.mask)
    assert not any(tv.count_flags(x, "u8", **options).values())
    out = np.ma.zeros(x.shape, "u1")
    assert tv.cast(x, "u8", out=out, **options) is out and out.tolist() == got.tolist()


@pytest.mark.parametrize("options", [{}, CHANCE])
def test_out_may_overlap(options):
    x = noise(800_001)
    expected = tv.quantize(x[:-1], "f8e5m2", **options)
    for shift in 0, 1:
        memory = x.copy()
        out = memory[shift : shift + 800_000]
        assert tv.quantize(memory[:-1], "f8e5m2", out=out, **options) is out
        np.testing.assert_array_equal(out, expected)
    np.testing.assert_array_equal(tv.quantize(x[:-1], "f8e5m2", out=np.empty(800_000, ">f4"), **options), expected)


def test_source_names_the_format_of_codes():
    e3m1 = tv.FloatFormat(3, 1)
    codes = tv.cast(np.array([1.5, -6]), e3m1)
    for _ in range(2):
        assert tv.cast(codes, "f32", source=e3m1).tolist() == [1.5, -6]
        assert tv.cast(codes, "f32").tolist() == [0b00111, 0b11011]
        assert tv.cast(np.array([0x3F80], ">u2"), "f32", source="bf16").tolist() == [1]


def test_flags_are_counted():
    x = np.tile(np.array([1, 1.1, 1000, 1e-3, 1e-9, np.nan], "f4"), (400, 500))
    flags = tv.cast_flags(x, "f8e4m3fn", overflow="raise")
    tiny = S.INEXACT | S.UNDERFLOW
    assert list(map(S, flags[0, :6].tolist())) == [S(0), S.INEXACT, S.INEXACT | S.OVERFLOW, tiny, tiny, S(0)]
    each = x.size // 6
    for given in x, x.T, x[:, ::-1]:
        assert tv.count_flags(given, "f8e4m3fn", overflow="saturate") == {
            **dict.fromkeys(("OVERFLOW", "SATURATED", "FLUSHED"), each),
            "INEXACT": 4 * each,
            "UNDERFLOW": 2 * each,
            "INVALID": 0,
            "WRAPPED": 0,
        }
    x = noise(700, 1000).T
    for to in "f4e2m1fn", "i8":
        flushed = np.count_nonzero(tv.cast(x, to, offset=9, **CHANCE).astype("f4") == 0)
        assert tv.count_flags(x, to, offset=9, **CHANCE)["FLUSHED"] == flushed
    assert tv.count_flags(0.3, "i8")["FLUSHED"] == 1


def test_no_temporary_is_as_large_as_the_array():
    x = np.broadcast_to(np.float32(1.1), 8_000_000)
    out = np.empty(x.shape, ml_dtypes.float8_e5m2)
    tracemalloc.start()
    tv.cast(x, "f8e5m2", out=out, **CHANCE)
    tv.count_flags(x, "f8e5m2", **CHANCE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.size // 3


def test_threads_change_nothing():
    x, before = noise(2_000_003), tv.get_num_threads()
    try:
        results = []
        for count in 1, 4:
            tv.set_num_threads(count)
            results.append(tv.cast(x, "f8e4m3fn", **CHANCE).tobytes())
    finally:
        tv.set_num_threads(before)
    assert results[0] == results[1]


@pytest.mark.parametrize(
    "x, to, options, error, words",
    [
        (np.ones(2), "f16", {"rounding": "nearest"}, tv.TypeMismatch, "one of nearest_even, toward_zero"),
        (np.ones(2), "f16", {"rounding": ["up"]}, tv.TypeMismatch, "one of nearest_even"),
        (np.ones(2), "f16", {"overflow": "wrap"}, tv.TypeMismatch, "only integers wrap"),
        (np.ones(2), "fp8", {}, tv.UnknownName, "f8e4m3fn"),
        (np.ones(2), "str", {}, tv.TypeMismatch, "between real numbers"),
        (np.ones(2), "f16", {"rounding": "stochastic"}, tv.TypeMismatch, "needs a seed"),
        (np.ones(2), "f16", {"seed": 1}, tv.TypeMismatch, "only for rounding='stochastic'"),
        (np.ones(2), "f16", {**CHANCE, "seed": 1.5}, tv.TypeMismatch, "seed must be an integer"),
        (np.ones(2), "f16", {**CHANCE, "offset": -1}, tv.TypeMismatch, "offset runs from 0"),
        (np.ones(2), "f16", {"out": np.ones(2)}, tv.TypeMismatch, "dtype float16"),
        (np.ones(2), "f64", {"out": np.ones(3)}, tv.ShapeError, r"shape \[2\]"),
        (np.ones(2), "f64", {"out": np.broadcast_to(1.0, 2)}, tv.TypeMismatch, "read-only"),
        (np.ones(2), "f64", {"source": "bf16"}, tv.TypeMismatch, "array of uint16"),
        (np.ma.ones(2), "f64", {"out": np.ones(2)}, tv.TypeMismatch, "masked"),
        (np.ones(2, "c8"), "f16", {}, tv.TypeMismatch, "real numbers"),
        ("1.5", "f16", {}, tv.TypeMismatch, "real numbers"),
        (Fraction(1, 3), "f16", {}, tv.TypeMismatch, "Fraction"),
        (2**200, "f64", {}, tv.ConversionError, "no integer type"),
        ([2**60 + 1, 0.5], "bf16", {}, tv.ConversionError, "exactly"),
    ],
)
def test_bad_input(x, to, options, error, words):
    tv.cast(np.ones(2), "f16"), tv.cast(np.ones(2), "f16", **CHANCE)
    with pytest.raises(error, match=words):
        tv.cast(x, to, **options)


@pytest.mark.slow
@pytest.mark.parametrize("level", ["baseline", "avx2"])
def test_lower_cpu_levels(level):
    files = [
        __file__,
        *(Path(__file__).parents[1] / f"core/test_{name}.py" for name in ("cast_oracle", "narrow_arithmetic")),
    ]
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", "-m", "not slow", *files]
    done = subprocess.run(command, env={**os.environ, "TYVAL_CPU": level}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
