"""Each scheme beside its definition in plain NumPy, and `Scheme` as a value."""

import dataclasses
import math
import pickle
from fractions import Fraction

import hard_blocks
import ml_dtypes
import numpy as np
import pytest

import tyval as tv

F = np.float32
MX = ["mxfp8_e4m3", "mxfp8_e5m2", "mxfp6_e2m3", "mxfp6_e3m2", "mxfp4"]
EVERY = [
    *(tv.Scheme(name, scale_rule=rule) for name in ("mxfp8_e5m2", "mxfp4") for rule in ("floor", "ceil", "even")),
    *map(tv.Scheme, ["nvfp4", "q8_0", "q4_0", "i8", "f8e4m3fn"]),
    tv.Scheme("f8e4m3fn", block=(2, 16)),
    tv.Scheme("i4", block=8, scale_rule="range"),
    tv.Scheme("u4", block=8, zero_point=True),
    tv.Scheme("i8", scale="channel", zero_point=True, scale_type="bf16"),
    tv.Scheme("i8", block=32, scale_rule="ceil", rounding="up"),
]
sources = pytest.mark.parametrize("dtype", [F, ml_dtypes.bfloat16])
pytestmark = pytest.mark.filterwarnings("ignore:.*encountered in:RuntimeWarning")


def rows(dtype, least=-149, most=128):
    return np.concatenate([hard_blocks.ordinary(), hard_blocks.ties(), hard_blocks.spread(least, most)]).astype(dtype)


def blocks(x, length):
    return x.astype(F).reshape(len(x), -1, length)


def same(ours, expected):
    assert ours.dtype == expected.dtype
    np.testing.assert_array_equal(ours.reshape(-1).view("u1"), np.ravel(expected).view("u1"))


def saturated(x, dtype):
    largest = float(ml_dtypes.finfo(dtype).max)
    return x.clip(-largest, largest).astype(dtype)


def mx_exponent(peak, rule, info):
    if peak == 0:
        return -127
    if rule == "ceil":
        return max(-127, math.ceil(F(math.log2(max(F(peak) / F(info.max), 2.0**-149)))))
    binade = math.frexp(peak)[1] - 1
    rounds_up = Fraction(peak) / Fraction(2) ** binade >= 2 - Fraction(1, 2 ** (info.nmant + 1))
    return max(-127, binade + (rule == "even" and rounds_up) - (info.maxexp - 1))


@sources
@pytest.mark.parametrize("rule, least_divisor", [("floor", 2.0**-127), ("ceil", 1), ("even", 2.0**-126)])
@pytest.mark.parametrize("name", MX)
def test_mx_rules(name, rule, least_divisor, dtype):
    x = np.concatenate([rows(dtype), hard_blocks.edges([-126, -20, 0, 8, 100]).astype(dtype)])[:, :32]
    ours = tv.cast_scaled(x, name, scale_rule=rule)
    info = ml_dtypes.finfo(ours.codes.dtype)
    exponents = np.array([[mx_exponent(float(peak), rule, info)] for peak in abs(x.astype(F)).max(1)])
    same(ours.scales.view("u1"), (exponents + 127).astype("u1"))
    divisors = np.where(exponents == -127, least_divisor, 2.0**exponents).astype(F)
    same(ours.codes, saturated(x.astype(F) / divisors, ours.codes.dtype))


@sources
@pytest.mark.parametrize("given", [None, 0.013])
def test_nvfp4(given, dtype):
    for x in rows(dtype, -20, 12), *hard_blocks.ties().astype(dtype).reshape(-1, 16, 256):
        ours, runs = tv.cast_scaled(x, "nvfp4", tensor_scale=given), blocks(x, 16)
        outer = F(given or abs(runs).max() / F(6 * 448))
        scales = (abs(runs).max(2, keepdims=True) / F(6) / outer).clip(2.0**-6, 448).astype("float8_e4m3fn")
        codes = saturated(runs * (1 / outer / scales.astype(F)), ml_dtypes.float4_e2m1fn)
        same(ours.tensor_scale, outer), same(ours.scales, scales), same(ours.codes, codes)
        same(ours.decode(), codes.astype(F) * (scales.astype(F) * outer))


@pytest.mark.parametrize("dtype, work", [(F, F), ("bfloat16", F), ("bfloat16", "bfloat16")])
@pytest.mark.parametrize("to, zero_point", [("u4", True), ("i4", True), ("u8", True), ("i4", False), ("i8", False)])
def test_the_range_rule(to, zero_point, dtype, work):
    x, type_, number = rows(dtype, most=126), tv.Type(to), np.dtype(work).type
    ours = tv.cast_scaled(x, to, block=128, zero_point=zero_point, scale_rule="range", scale_type=work)
    runs, half = blocks(x, 128).astype(work), 2 ** (type_.bits - 1)
    low, high = (end(2, keepdims=True, initial=0) for end in (runs.min, runs.max))
    scales = (high - low) / number(2 * half - 1) if zero_point else np.maximum(high, -low) / number(half - 0.5)
    points = np.nan_to_num(np.rint((number(-half) - low / scales).astype(F).clip(-half, half - 1))) * zero_point
    scales[scales == 0] = ml_dtypes.finfo(work).eps
    codes = np.rint((runs / scales + points.astype(work)).astype(F).clip(-half, half - 1))
    same(ours.scales, scales), same(ours.codes, (codes + half * (not type_.signed)).astype(type_.dtype))
    assert (ours.zero_points is None) != zero_point
    if zero_point:
        same(ours.zero_points, (points + half * (not type_.signed)).astype(type_.dtype))
    np.testing.assert_array_equal(blocks(ours.decode(), 128), (codes - points) * scales.astype(F))


@pytest.mark.parametrize("shape, block", [((256, 256), (128, 128)), ((130, 70), (16, 32)), ((3, 5), (8, 8))])
def test_tiles(shape, block):
    x = rows(F, -60, 60)[: shape[0], : shape[1]]
    x[: block[0], : block[1] // 2 * (shape[0] > 3) * 2] = 0
    ours = tv.cast_scaled(x, "f8e4m3fn", block=block)
    assert (ours.axis, ours.block) == ((0, 1), block)
    for row, column in np.ndindex(-(-shape[0] // block[0]), -(-shape[1] // block[1])):
        tile = slice(row * block[0], (row + 1) * block[0]), slice(column * block[1], (column + 1) * block[1])
        scale = abs(x[tile]).max() / F(448) or np.finfo(F).eps
        assert ours.scales[row, column] == scale
        same(ours.codes[tile], saturated(x[tile] / scale + 0, ours.codes.dtype))
        same(ours.decode()[tile], ours.codes[tile].astype(F) * scale)


@sources
def test_q8_0(dtype):
    ours, runs = tv.cast_scaled(x := rows(dtype, most=22), "q8_0"), blocks(x, 32)
    scales = abs(runs).max(2, keepdims=True) / F(127)
    steps = (runs * np.nan_to_num(1 / scales, posinf=0)).astype("f8")
    same(ours.scales, scales.astype("f2")), same(ours.codes, np.trunc(steps + np.copysign(0.5, steps)).astype("i1"))


@sources
def test_q4_0(dtype):
    ours, runs = tv.cast_scaled(x := rows(dtype, most=18), "q4_0"), blocks(x, 32)
    scales = np.take_along_axis(runs, abs(runs).argmax(2, keepdims=True), 2) / F(-8)
    reciprocals = np.where(scales == 0, 0, 1 / scales)
    stored = np.where(np.isinf(reciprocals), 0, np.trunc(runs * reciprocals + F(8.5)).clip(0, 15))
    same(ours.scales, scales.astype("f2")), same(ours.codes.astype("i1"), (stored - 8).astype("i1"))


@pytest.mark.parametrize("name", ["q8_0", "q4_0"])
def test_a_saturated_gguf_scale_keeps_the_values_that_fit(name):
    assert tv.cast_scaled(np.array([1e30, 3 * 65504], F), name).decode()[1] == 3 * 65504


@pytest.mark.parametrize("name", ["f16", "bf16", "f32", "f64"])
@pytest.mark.parametrize("scheme", EVERY, ids=str)
def test_a_finite_value_decodes_to_a_finite_value(scheme, name):
    info = ml_dtypes.finfo(dtype := tv.Type(name).dtype)
    largest, tiny = float(info.max), float(info.smallest_subnormal)
    for pair in (-largest, 0), (largest, -largest), (largest, tiny), (tiny, -tiny), (0, 0), (largest * 0.9, 1):
        scaled = tv.cast_scaled(np.array([pair, pair], dtype), scheme)
        values = scaled.decode(name).astype("f8")
        assert np.isfinite(values).all() and np.sign(values[0, 0]) in (np.sign(pair[0]), 0 if abs(pair[0]) < 1 else 2)
        assert name == "f64" or np.isfinite(scaled.decode()).all()


def test_a_value_far_beyond_the_decoded_type_is_still_infinite():
    scaled = tv.cast_scaled(np.array([[65504], [1e6]], F), "mxfp4", scale_rule="ceil")
    assert scaled.decode("f16").tolist() == [[65504], [np.inf]]
    assert np.isfinite(tv.cast_scaled([np.finfo("f8").max], "i8", scale_type="f64").decode("f64")).all()


@pytest.mark.parametrize("scheme", EVERY, ids=str)
def test_a_nan_is_never_hidden_and_an_infinity_stays_the_largest(scheme):
    x = np.ones((2, 64), F)
    x[0, 1] = np.nan
    assert np.isnan(tv.cast_scaled(x, scheme).decode()[0, 1])
    x[0, 1] = -np.inf
    values = tv.cast_scaled(x, scheme).decode()
    assert values[0, 1] == values.min() < -1e5


@pytest.mark.parametrize("scheme", [scheme for scheme in EVERY if scheme.block], ids=str)
@pytest.mark.parametrize("shape", [(70, 3), (1, 1), (0, 4), (5, 0)])
def test_blocks_follow_their_axis_in_any_layout(scheme, shape):
    x = hard_blocks.ties()[: shape[1], : shape[0]].T
    down, along = tv.cast_scaled(x.astype(">f4"), scheme, axis=0), tv.cast_scaled(x.T.copy(), scheme)
    same(down.codes.T.copy(), along.codes), same(down.scales.T.copy(), along.scales)
    same(down.decode().T.copy(), along.decode())
    extras = {"zero_points": down.zero_points, "tensor_scale": down.tensor_scale}
    same(tv.Scaled(down.codes, down.scales, axis=down.axis, block=down.block, **extras).decode(), down.decode())
    points = 0 if along.zero_points is None else along.zero_points.size
    bits = (x.size + points) * scheme.type.bits + along.scales.nbytes * 8 + 32 * scheme.two_level
    assert scheme.nbytes(shape, 0) == math.ceil(bits / 8)


@pytest.mark.parametrize("rounding, way", [("up", np.ceil), ("down", np.floor), ("toward_zero", np.trunc)])
def test_a_direction_is_that_of_the_value_whatever_the_zero_point(rounding, way):
    x = np.array([-1e-9, 1e-9, -2.5, 2.5, 100, -100], F)
    scaled = tv.cast_scaled(x, "u4", scales=F(1), zero_points=5, rounding=rounding)
    assert scaled.decode().tolist() == way(x).clip(-5, 10).tolist()


def test_stochastic_rounding_with_a_zero_point_is_unbiased():
    x = np.full(40_000, -0.3, F)
    values = tv.cast_scaled(x, "u4", scales=1.0, zero_points=5, rounding="stochastic", seed=3).decode()
    assert set(values.tolist()) == {-1, 0} and abs(values.mean() + 0.3) < 0.01


@pytest.mark.parametrize("scheme", [scheme for scheme in EVERY if "gguf" not in scheme.scale_rule], ids=str)
def test_fitted_scales_serve_as_given_ones(scheme):
    fitted = tv.cast_scaled(x := hard_blocks.ordinary(), scheme)
    given = {"scales": fitted.scales, "zero_points": fitted.zero_points, "tensor_scale": fitted.tensor_scale}
    np.testing.assert_array_equal(tv.cast_scaled(x, scheme, **given).decode(), fitted.decode())


@pytest.mark.parametrize("scheme", [*EVERY, tv.Scheme("i8", scale="none", rounding="stochastic", seed=0)], ids=str)
def test_a_scheme_is_a_value(scheme):
    copies = pickle.loads(pickle.dumps(scheme)), eval(repr(scheme), vars(tv).copy()), dataclasses.replace(scheme)
    assert {scheme, tv.Scheme(scheme), *copies} == {scheme} and EVERY.count(scheme) <= 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        scheme.block = 2


def test_bits_for_each_value():
    names = {"nvfp4": 4.5, "mxfp4": 4.25, "mxfp8_e4m3": 8.25, "q8_0": 8.5, "q4_0": 4.5, "i8": 8}
    assert {name: tv.Scheme(name).bits for name in names} == names
    assert tv.Scheme("u4", block=128, zero_point=True, scale_type="f16").bits == 4 + 20 / 128


@pytest.mark.parametrize(
    "to, options, error, words",
    [
        ("nvfp8", {}, tv.UnknownName, "nvfp4"),
        ("nvfp4", {"block": 32}, tv.TypeMismatch, "nvfp4 fixes block"),
        ("nvfp4", {"scale_rule": "ceil"}, tv.TypeMismatch, "does not give f8e4m3fn scales"),
        ("nvfp4", {"scales": np.ones((2, 1))}, tv.TypeMismatch, "tensor_scale too"),
        ("nvfp4", {"tensor_scale": 0.0}, tv.ConversionError, "positive"),
        ("nvfp4", {"tensor_scale": [1.0, 2.0]}, tv.ShapeError, "one number"),
        ("mxfp4", {"tensor_scale": 1.0}, tv.TypeMismatch, "fixes two_level"),
        ("mxfp4", {"scale_rule": "round"}, tv.TypeMismatch, "floor, ceil, even"),
        ("mxfp4", {"scale_rule": "peak"}, tv.TypeMismatch, "floor, ceil, even"),
        ("f8e4m3fn", {"zero_point": True}, tv.TypeMismatch, "for integers"),
        ("f8e4m3fn", {"scale_rule": "gguf"}, tv.TypeMismatch, "integer codes"),
        ("u4", {"zero_point": 8}, tv.TypeMismatch, "True, False"),
        ("u4", {"zero_point": True, "scale_rule": "peak"}, tv.TypeMismatch, "'range' does"),
        ("u4", {"zero_point": True, "scales": 1.0}, tv.TypeMismatch, "zero_points too"),
        ("u4", {"zero_points": 3}, tv.TypeMismatch, "need their scales"),
        ("u4", {"zero_points": 16, "scales": 1.0}, tv.EvalError, "16"),
        ("u4", {"zero_points": 1.5, "scales": 1.0}, tv.TypeMismatch, "integers"),
        ("u4", {"zero_points": [1], "scales": 1.0}, tv.ShapeError, "zero points of shape"),
        ("u4", {"scale_rule": "range"}, tv.TypeMismatch, "no sign"),
        ("i8", {"block": (2, 0)}, tv.ShapeError, "at least one"),
        ("i8", {"block": (2, 2, 2)}, tv.ShapeError, "pair"),
        ("i8", {"block": (2, 2), "axis": (1, -1)}, tv.ShapeError, "different axes"),
        (tv.Scheme("i8"), {"axis": 0}, tv.TypeMismatch, "by channel or by block"),
        (tv.Scheme("bf16", scale="none"), {}, tv.TypeMismatch, "no scales"),
    ],
)
def test_options_that_make_no_sense(to, options, error, words):
    with pytest.raises(error, match=words):
        tv.cast_scaled(np.ones((2, 3)), to, **options)
