"""Causal self-attention with fp8 weights, bf16 activations and f32 accumulation, beside the same steps in NumPy."""

import argparse
import timeit

import numpy as np
from ml_dtypes import bfloat16, float8_e4m3fn

import tyval as tv

BATCH, HEADS, WIDTH = 4, 8, 512

SOURCE = """
input x: bf16[B, T, 512]

# Each fp8 matrix has a scale for each of its rows.
extern qkv_weight: f8e4m3fn[1536, 512]
extern qkv_scale: f32[1536]
extern out_weight: f8e4m3fn[512, 512]
extern out_scale: f32[512]

normal := cast(layer_norm(x), bf16)
qkv := cast(linear(normal, qkv_weight, acc=f32) * qkv_scale, bf16)
heads := permute(reshape(qkv, (B, T, 3, 8, 64)), (2, 0, 3, 1, 4))

scores := matmul(heads[0], permute(heads[1], (0, 1, 3, 2)), acc=f32)
is_past := arange(T) <= reshape(arange(T), (T, 1))
attention := cast(softmax(where(is_past, scores * 0.125, -inf)), bf16)

mixed := cast(matmul(attention, heads[2], acc=f32), bf16)
joined := reshape(permute(mixed, (0, 2, 1, 3)), (B, T, 512))
output y := cast(x + linear(joined, out_weight, acc=f32) * out_scale, bf16)
"""


def in_numpy(x, qkv_weight, qkv_scale, out_weight, out_scale):
    def rounded(array):
        return array.astype(bfloat16).astype(np.float32)

    tokens = x.shape[1]
    x = x.reshape(-1, WIDTH).astype(np.float32)
    centred = x - x.mean(-1, keepdims=True)
    normal = rounded(centred / np.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5))
    qkv = rounded(normal @ qkv_weight.astype(np.float32).T * qkv_scale)
    q, k, v = qkv.reshape(BATCH, tokens, 3, HEADS, -1).transpose(2, 0, 3, 1, 4)
    scores = np.where(np.tri(tokens, dtype=bool), q @ k.mT * 0.125, -np.inf)
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    attention = rounded(powers / powers.sum(-1, keepdims=True))
    joined = rounded(attention @ v).transpose(0, 2, 1, 3).reshape(-1, WIDTH)
    return (x + joined @ out_weight.astype(np.float32).T * out_scale).astype(bfloat16).reshape(BATCH, tokens, WIDTH)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=256)
    parser.add_argument("--rounds", type=int, default=10)
    options = parser.parse_args()

    rng = np.random.default_rng(0)
    weights = {}
    for name, rows in ("qkv", 3 * WIDTH), ("out", WIDTH):
        matrix = rng.standard_normal((rows, WIDTH), np.float32) / WIDTH**0.5
        weights[f"{name}_scale"] = scale = np.abs(matrix).max(1) / 448
        weights[f"{name}_weight"] = tv.cast(matrix / scale[:, None], float8_e4m3fn)
    x = rng.standard_normal((BATCH, options.tokens, WIDTH)).astype(bfloat16)

    block = tv.compile(SOURCE, payload=tv.Payload(weights))
    ours, theirs = block(x).astype(np.float32), in_numpy(x, **weights).astype(np.float32)
    # BLAS adds in another order, which moves a few values across a rounding boundary of bf16.
    np.testing.assert_allclose(ours, theirs, rtol=2**-7, atol=2**-7)
    print(f"{np.mean(ours == theirs):.2%} of the outputs have NumPy's bits, and the rest are close")
    for name, call in ("tyval", lambda: block(x)), ("NumPy and ml_dtypes", lambda: in_numpy(x, **weights)):
        print(f"{name}: {min(timeit.repeat(call, number=1, repeat=options.rounds)) * 1000:.1f} ms")


if __name__ == "__main__":
    main()
