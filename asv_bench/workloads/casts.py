"""Casts to and from narrow floats, scaled casts, arithmetic in fp8 and checked narrowing, with flags throughout."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np

import tyval as tv

from .case import Case, Contenders, peer, with_copy

SIZE = 100_000
NARROW = (
    "f8e4m3fn", "f8e5m2", "f8e4m3fnuz", "f8e5m2fnuz", "f8e4m3b11fnuz", "f8e4m3", "f8e3m4", "f8e8m0fnu", "f6e2m3fn",
    "f6e3m2fn", "f4e2m1fn",
)  # fmt: skip
OTHER_ROUNDINGS = ("nearest_away", "toward_zero", "up", "down", "to_odd", "stochastic")
SCALED_SHAPE = 1024, 1024
SCHEMES: list[tuple[str, dict[str, Any]]] = [
    ("mxfp4", {}),
    ("mxfp4", {"scale_rule": "ceil"}),
    ("mxfp8_e4m3", {"scale_rule": "even"}),
    ("nvfp4", {}),
    ("f8e4m3fn", {"block": (128, 128)}),
    ("i4", {"block": 128, "scale_rule": "range"}),
    ("u4", {"block": 128, "zero_point": True}),
    ("q8_0", {}),
    ("q4_0", {}),
]


def samples(name: str) -> Any:
    """Normally distributed f32 values, or their magnitudes for a format that has no sign."""
    values = np.random.default_rng(0).standard_normal(SIZE, np.float32)
    return values if tv.Type(name).signed else abs(values)


def converting(values: Any, name: str) -> Contenders:
    source, target = values.dtype, tv.Type(name).dtype
    library = "ml_dtypes" if hasattr(ml_dtypes, source.name) or hasattr(ml_dtypes, target.name) else "NumPy"
    contenders: Contenders = {
        "tyval": lambda: tv.cast(values, name, return_status=True)[0],
        library: lambda: values.astype(target),
    }
    if (torch := peer("torch")) and hasattr(torch, source.name) and hasattr(torch, target.name):
        torch.set_num_threads(1)
        tensor, dtype = tv.to_torch(values), getattr(torch, target.name)
        contenders["PyTorch"] = lambda: tensor.to(dtype)
    return with_copy(contenders, values)


def encoding(name: str) -> Contenders:
    return converting(samples(name), name)


def decoding(name: str) -> Contenders:
    return converting(tv.cast(samples(name), name), "f32")


def other_rounding(rounding: str) -> Contenders:
    values, seed = samples("f8e4m3fn"), 1 if rounding == "stochastic" else None
    return {
        "tyval": lambda: tv.cast(values, "f8e4m3fn", rounding=rounding, seed=seed, return_status=True)[0],
        "nearest_even": lambda: tv.cast(values, "f8e4m3fn", return_status=True)[0],
    }


def scaling(scheme: tv.Scheme) -> Contenders:
    """Beside the simplest scaled cast to as many bits: the peak of each run over the largest code."""
    values = np.random.default_rng(0).standard_normal(SCALED_SHAPE, np.float32)
    codes, run = str(scheme.type).replace("u", "i"), np.atleast_1d(scheme.block)[-1]
    return {
        "tyval": lambda: tv.cast_scaled(values, scheme).codes,
        "plain scales": lambda: tv.cast_scaled(values, codes, block=run).codes,
    }


def arithmetic(name: str) -> Contenders:
    a = tv.cast(samples(name), name)
    return with_copy({"tyval": lambda: tv.evaluate("a*a + a", {"a": a}), "ml_dtypes": lambda: a * a + a}, a)


def narrowing() -> Contenders:
    values = np.random.default_rng(0).integers(-(2**15), 2**15, SIZE)
    contenders: Contenders = {"tyval": lambda: tv.cast(values, "i16", return_status=True)[0]}
    if np.lib.NumpyVersion(np.__version__) >= "2.4.0":
        contenders["NumPy"] = lambda: values.astype(np.int16, casting="same_value")
    return with_copy(contenders, values)


def cases() -> Iterator[Case]:
    for name in NARROW:
        yield Case("f32 to 8, 6 and 4 bits", name, SIZE, partial(encoding, name))
    for rounding in OTHER_ROUNDINGS:
        name = rounding if rounding == "stochastic" else f"deterministic: {rounding}"
        yield Case(
            "Other roundings to f8e4m3fn", name, SIZE, partial(other_rounding, rounding), compares=False, has_mean=False
        )
    for to, options in SCHEMES:
        scheme = tv.Scheme(to, **options)
        yield Case("Scaled casts", str(scheme), math.prod(SCALED_SHAPE), partial(scaling, scheme), compares=False)
    for name in "f16", "bf16":
        yield Case("f32 to 16 bits", name, SIZE, partial(encoding, name))
    for name in "f8e4m3fn", "f8e5m2":
        yield Case("fp8 to f32", name, SIZE, partial(decoding, name))
        yield Case("Arithmetic in fp8", f"a*a + a in {name}", SIZE, partial(arithmetic, name))
    yield Case("Checked narrowing", "i64 to i16", SIZE, narrowing)
