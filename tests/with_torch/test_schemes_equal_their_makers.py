"""Each scheme's codes and scales, bit for bit, beside those of torchao, compressed-tensors and gguf."""

import gguf
import hard_blocks
import ml_dtypes
import numpy as np
import pytest
import torch
from compressed_tensors.quantization import QuantizationArgs, dequantize, quantize
from compressed_tensors.quantization.utils import calculate_qparams
from torchao.prototype.mx_formats.config import ScaleCalculationMode
from torchao.prototype.mx_formats.mx_tensor import to_mx
from torchao.prototype.mx_formats.nvfp4_tensor import NVFP4Tensor, per_tensor_amax_to_scale

import tyval as tv

sources = pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])


def rows(dtype, least=-149, most=128):
    parts = hard_blocks.ordinary(), hard_blocks.ties(), hard_blocks.edges(range(max(least, -126), most - 1, 3))
    return np.concatenate([*parts, hard_blocks.spread(least, most)]).astype(dtype)


def bits(array):
    if isinstance(array, torch.Tensor):
        return array.contiguous().reshape(-1).view(torch.uint8).numpy()
    return np.ascontiguousarray(array).reshape(-1).view("u1")


def same(ours, theirs):
    np.testing.assert_array_equal(bits(ours), bits(theirs), strict=True)


@sources
@pytest.mark.parametrize("rule, mode", [("floor", "FLOOR"), ("ceil", "RCEIL"), ("even", "EVEN")])
@pytest.mark.parametrize(
    "name, element",
    [
        ("mxfp8_e4m3", torch.float8_e4m3fn),
        ("mxfp8_e5m2", torch.float8_e5m2),
        ("mxfp6_e2m3", "fp6_e2m3"),
        ("mxfp6_e3m2", "fp6_e3m2"),
        ("mxfp4", torch.float4_e2m1fn_x2),
    ],
)
def test_mx(name, element, rule, mode, dtype):
    x = rows(dtype)
    ours = tv.cast_scaled(x, name, scale_rule=rule)
    scales, codes = to_mx(tv.to_torch(x), element, 32, ScaleCalculationMode[mode])
    same(ours.scales, scales)
    if rule == "floor":
        # Under the least scale torchao divides by twice that, where OCP and tyval divide by the scale itself.
        divisors = np.maximum(ours.scales.astype("f4"), np.float32(2.0**-126))
        is_least = np.repeat(divisors != ours.scales.astype("f4"), 32, 1)
        ours.codes[is_least] = tv.cast_scaled(x, name, scales=divisors).codes[is_least]
    same(tv.pack(ours.codes) if name == "mxfp4" else ours.codes, codes)


@sources
@pytest.mark.parametrize("factor", [1, 0.37, 2.0**-120, 1e-20, 1e20, 2.0**111])
@pytest.mark.parametrize("given", [None, 0.013])
def test_nvfp4(given, factor, dtype):
    for part in rows("f4", -12, 12), hard_blocks.ordinary(), *hard_blocks.ties().reshape(-1, 4, 256):
        x = (part * np.float32(factor if factor > 1e-30 else 2e-33 / abs(part).max())).astype(dtype)
        tensor = tv.to_torch(x)
        outer = per_tensor_amax_to_scale(tensor.abs().max()) if given is None else torch.tensor(given)
        theirs = NVFP4Tensor.to_nvfp4(tensor, per_tensor_scale=outer)
        ours = tv.cast_scaled(x, "nvfp4", tensor_scale=given)
        same(ours.tensor_scale, outer)
        same(ours.scales, theirs.scale)
        same(tv.pack(ours.codes), theirs.qdata)
        same(ours.decode(), theirs.dequantize(torch.float32))


def by_compressed_tensors(x, args, grouped):
    tensor = tv.to_torch(x)
    groups = grouped(tensor)
    scales, points = calculate_qparams(groups.amin(-1), groups.amax(-1), args)
    codes = quantize(tensor, scales, points, args, args.pytorch_dtype())
    return codes, scales, points, dequantize(codes, scales, points, args)


@pytest.mark.parametrize("name", ["f32", "bf16", "f16"])
@pytest.mark.parametrize("block", [(128, 128), (2, 32)])
def test_tiles_of_fp8(block, name):
    x = rows(tv.Type(name).dtype, *((-24, 15) if name == "f16" else (-149, 128)))
    x = np.concatenate([np.zeros((128, 256), x.dtype), x[: len(x) // 128 * 128], x[-128:]])
    args = QuantizationArgs(type="float", strategy="block", block_structure=list(block))
    codes, scales, _, values = by_compressed_tensors(
        x, args, lambda t: t.unfold(0, *block[:1] * 2).unfold(1, *block[1:] * 2).flatten(2)
    )
    ours = tv.cast_scaled(x, "f8e4m3fn", block=block, scale_type=name)
    same(ours.scales, scales)
    same(ours.codes, codes)
    same(ours.decode(name), values)


@pytest.mark.parametrize("name", ["f32", "bf16", "f16"])
@pytest.mark.parametrize("sharing", ["group", "channel"])
@pytest.mark.parametrize(
    "to, zero_point", [("u4", 1), ("u8", 1), ("u2", 1), ("i4", 1), ("i8", 1), ("i4", 0), ("i8", 0)]
)
def test_integers(to, zero_point, sharing, name):
    x = rows("f4", *((-24, 15) if name == "f16" else (-149, 127)))
    x = x[abs(x).max(1) < (2.0**15 if name == "f16" else np.inf)].astype(tv.Type(name).dtype)
    type_, block = tv.Type(to), 128 if sharing == "group" else None
    args = QuantizationArgs(num_bits=type_.bits, symmetric=not zero_point, strategy=sharing, group_size=block)
    codes, scales, points, values = by_compressed_tensors(x, args, lambda t: t.unflatten(1, (-1, block or 256)))
    options = {"zero_point": True} if zero_point else {"scale_rule": "range"}
    ours = tv.cast_scaled(x, to, block=block, axis=None if block else 0, scale_type=name, **options)
    middle = 0 if type_.signed else 2 ** (type_.bits - 1)
    same(ours.scales, scales)
    same((ours.codes.astype("i2") - middle).astype("i1"), codes)
    if zero_point:
        same((ours.zero_points.astype("i2") - middle).astype("i1"), points)
    same(ours.decode(name), values)


def test_f32_scales_are_those_of_the_widened_tensor():
    x = hard_blocks.ordinary().astype(ml_dtypes.bfloat16)
    args = QuantizationArgs(num_bits=4, symmetric=False, group_size=128)
    *_, values = by_compressed_tensors(x.astype("f4"), args, lambda t: t.unflatten(1, (-1, 128)))
    same(tv.cast_scaled(x, "u4", block=128, zero_point=True).decode(), values)


@sources
@pytest.mark.parametrize("name, most", [("q8_0", 22), ("q4_0", 18)])
def test_gguf(name, most, dtype):
    x, kind = rows(dtype, most=most), gguf.GGMLQuantizationType[name.upper()]
    with np.errstate(all="ignore"):
        stored = gguf.quantize(x.astype("f4"), kind)
    ours, theirs = tv.cast_scaled(x, name), stored.reshape(x.size // 32, -1)
    codes = ours.codes.astype("i1").reshape(-1, 32)
    same(ours.scales, theirs[:, :2])
    same(codes if name == "q8_0" else codes[:, :16] + 8 | codes[:, 16:] + 8 << 4, theirs[:, 2:])
    same(ours.decode(), gguf.dequantize(stored, kind))
