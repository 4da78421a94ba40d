"""Scaled formats against gfloat and NumPy, and packed codes against integer arithmetic."""

import ml_dtypes
import numpy as np
import pytest

import tyval as tv

MX = ["mxfp8_e4m3", "mxfp8_e5m2", "mxfp6_e2m3", "mxfp6_e3m2", "mxfp4_e2m1"]


def noise(*shape):
    return np.random.default_rng(2).standard_normal(shape).astype("f4")


@pytest.mark.parametrize("dtype", ["f4", "f8", ml_dtypes.bfloat16])
@pytest.mark.parametrize("rounding, mode", [("nearest_even", "TiesToEven"), ("up", "TowardPositive")])
@pytest.mark.parametrize("name", MX)
def test_mx_equals_gfloat(name, rounding, mode, dtype):
    gfloat = pytest.importorskip("gfloat")
    info = getattr(pytest.importorskip("gfloat.formats"), f"format_info_{name}")
    x = noise(8, 70) * np.array([1, 1e-40, 1e37, 0, 1e-3, 1e30, 1, 1e-36], "f4")[:, None]
    x[5, 1::2], x[6, 3], x[6, 40] = 1e-38, np.inf, -np.inf
    x = x.astype(dtype)
    scaled = tv.cast_scaled(x, name, rounding=rounding)
    assert scaled.scales.shape == (8, 3)
    for row, block in np.ndindex(8, 3):
        place = row, slice(32 * block, 32 * block + 32)
        values = x[place].astype("f8")
        scale = gfloat.compute_scale_amax(info.etype.emax, values)
        expected = list(gfloat.encode_block(info, scale, values / scale, gfloat.RoundMode[mode]))
        assert [scaled.scales.view("u1")[row, block], *scaled.codes[place].view("u1")] == expected
        assert scaled.decode("f64")[place].tolist() == list(gfloat.decode_block(info, expected))
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(scaled.decode(), scaled.decode("f64").astype("f4"))


@pytest.mark.parametrize("name", ["mxfp8_e4m3", "mxfp4"])
def test_a_nan_spoils_its_own_block_only(name):
    x = np.ones(96, "f4")
    x[40], x[70] = np.nan, -np.inf
    values = tv.cast_scaled(x, name).decode()
    assert (values[:32] == 1).all() and np.isnan(values[32:64]).all() and values[70] == -np.inf


@pytest.mark.parametrize("options", [{}, {"rounding": "stochastic", "seed": 1}])
@pytest.mark.parametrize("shape", [(40, 3, 5), (32, 1, 1), (1, 2, 3), (0, 2, 2), (33, 0, 2)])
def test_blocks_run_along_any_axis(shape, options):
    x = noise(*shape)
    first = tv.cast_scaled(x, "mxfp4", axis=0, **options)
    last = tv.cast_scaled(x.T, "mxfp4", **options)
    assert first.scales.tobytes() == last.scales.T.tobytes()
    divisors = np.repeat(first.scales.astype("f4"), 32, 0)[: shape[0]]
    expected = tv.cast(x / divisors, "f4e2m1fn", overflow="saturate", **options)
    assert first.codes.tobytes() == expected.tobytes()
    np.testing.assert_array_equal(first.decode(), expected.astype("f4") * divisors)


@pytest.mark.parametrize("to, largest", [("f8e4m3fn", 448), ("i8", 127), ("i4", 7)])
@pytest.mark.parametrize("axis, others", [(None, None), (0, 1), (-1, 0)])
def test_tensor_and_channel_scales(to, largest, axis, others):
    x = noise(5, 300)
    scaled, status = tv.cast_scaled(x, to, axis=axis, return_status=True)
    scales = abs(x).max(others, keepdims=True) / np.float32(largest)
    np.testing.assert_array_equal(scaled.scales, scales.squeeze(), strict=True)
    codes = (np.rint(x / scales) if to[0] == "i" else x / scales).astype(tv.Type(to).dtype)
    assert scaled.codes.tobytes() == codes.tobytes() and tv.Status.SATURATED not in status
    np.testing.assert_array_equal(scaled.decode(), codes.astype("f4") * scales)


def test_zeros_given_scales_and_custom_codes():
    zeros = tv.cast_scaled(np.zeros((2, 3), "f4"), "i8", axis=0)
    assert (zeros.scales > 0).all() and not zeros.decode().any()
    assert tv.cast_scaled(3.0, "i8").decode().tolist() == pytest.approx(3)
    scaled, status = tv.cast_scaled([1.0, 100.0], "i8", scales=0.5, return_status=True)
    assert scaled.codes.tolist() == [2, 127] and tv.Status.SATURATED in status
    e3m1 = tv.FloatFormat(3, 1)
    scaled = tv.cast_scaled([24.0, 3, 12], e3m1, block=2, scale_type="f8e4m3fn")
    assert tv.Scaled(scaled.codes, scaled.scales, block=2, source=e3m1).decode("bf16").tolist() == [24, 3, 12]


@pytest.mark.parametrize(
    "to, options, error, words",
    [
        ("mxfp5", {}, tv.UnknownName, "mxfp4"),
        ("mxfp4", {"block": 16}, tv.TypeMismatch, "cast to f4e2m1fn"),
        ("i8", {"axis": 2}, tv.ShapeError, "axis 2"),
        ("i8", {"block": 0}, tv.ShapeError, "at least one"),
        ("i8", {"scale_type": "i8"}, tv.TypeMismatch, "scale_type"),
        ("i8", {"scales": [1.0, 0.0], "axis": 0}, tv.ConversionError, "positive.*row 1"),
        ("i8", {"scales": [1.0, 2.0], "axis": 1}, tv.ShapeError, r"scales of shape \[3\]"),
        ("i8", {"rounding": "stochastic"}, tv.TypeMismatch, "seed"),
    ],
)
def test_bad_scaling(to, options, error, words):
    with pytest.raises(error, match=words):
        tv.cast_scaled(np.ones((2, 3)), to, **options)


@pytest.mark.parametrize("name", ["f4e2m1fn", "i4", "u4", "i2", "u2"])
@pytest.mark.parametrize("shape", [(), (0,), (1,), (7,), (3, 5), (41, 102)])
def test_packing(name, shape):
    type_ = tv.Type(name)
    stored = np.random.default_rng(1).integers(0, 256, shape[::-1], "u1").T
    codes = (stored % 2**type_.bits).reshape(-1).tolist()
    number = sum(code << type_.bits * place for place, code in enumerate(codes))
    packed = tv.pack(np.asarray(stored).view(type_.dtype))
    assert packed.tobytes() == number.to_bytes(-(-len(codes) * type_.bits // 8), "little")
    back = tv.unpack(packed.tobytes(), name, shape)
    assert (back.shape, back.dtype, back.view("u1").reshape(-1).tolist()) == (shape, type_.dtype, codes)


def test_bad_packing():
    with pytest.raises(tv.TypeMismatch, match="4, 2 or 1 bits"):
        tv.pack(np.ones(2, "u1"))
    with pytest.raises(tv.ShapeError, match=r"2 bytes are not a packed i4\[5\]"):
        tv.unpack(b"ab", "i4", 5)
    with pytest.raises(tv.TypeMismatch, match="uint8"):
        tv.unpack(np.ones(2), "i4")
    with pytest.raises(tv.TypeMismatch, match="None"):
        tv.pack(np.ma.array(np.ones(2, "u1"), mask=[0, 1]), source="u4")
