"""Products, convolutions, pools and normalisations, against loops over Python numbers."""

import itertools
import math
import os
import pickle
import random
import signal
import subprocess
import sys
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import tyval as tv


def run(source, /, **inputs):
    """The result, which must have its inferred type and survive printing."""
    types = {name: f"{tv.Type(x.dtype)}{list(x.shape)}" for name, x in inputs.items()}
    program = tv.compile(source, types)
    result, type_ = program(**inputs), program.outputs["result"]
    if type_.shape:
        assert (result.shape, result.dtype) == (type_.shape, type_.dtype)
    printed = tv.compile(program.to_source(), payload=program.payload)
    assert repr(tv.to_python(printed(**inputs))) == repr(tv.to_python(result))
    return result


def normal(*shape, dtype="f8"):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def integers(values, name):
    return tv.convert(np.array(values, object), name)


SHAPES = [
    ((5,), (5,)), ((3, 5), (5,)), ((5,), (5, 2)), ((5,), (2, 5, 3)), ((2, 3, 5), (5, 4)), ((2, 1, 3, 5), (4, 5, 2)),
    ((3, 5), (1, 1, 5, 2)), ((3, 0), (0, 2)), ((0, 3, 2), (2, 2)), ((100, 130), (130, 270)), ((2, 3, 5), (2, 5, 1)),
]  # fmt: skip


@pytest.mark.parametrize("shapes", SHAPES)
@pytest.mark.parametrize(("dtype", "acc"), [("f4", None), ("c16", None), ("i2", None), ("f4", "f32"), ("i1", "f16")])
def test_shapes_follow_numpy(shapes, dtype, acc):
    a, b = (np.rint(normal(*shape)).astype(dtype) for shape in shapes)
    np.testing.assert_array_equal(run(f"matmul(a, b, acc={acc})", a=a, b=b), a.astype("c16") @ b.astype("c16"))


@pytest.mark.parametrize("acc", [None, "f64", "f32"])
def test_layout_changes_nothing(acc):
    a = np.rint(normal(14, 14) * 4)
    unaligned = np.frombuffer(b"\0" + a.tobytes(), offset=1).reshape(a.shape)
    views = [a.T, a[::-1, ::-1], np.tile(a, (2, 2))[::2, ::2], np.broadcast_to(a[0], a.shape), unaligned]
    for left, right in itertools.product([*views, a.astype(">f8")], repeat=2):
        got = tv.evaluate(f"matmul(a, b, acc={acc})", {"a": left, "b": right})
        np.testing.assert_array_equal(got, np.einsum("ik,kj", left, right))


def test_many_rows_against_a_transposed_matrix():
    a = np.rint(normal(2, 300, 5, dtype="f4"))
    np.testing.assert_array_equal(run("linear(a, a[0], acc=f32)", a=a), a @ a[0].T)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float4_e2m1fn])
def test_narrow_floats_give_f32(dtype):
    a = normal(4, 9, dtype=dtype)
    got = run("a @ transpose(a)", a=a)
    assert got.dtype == np.float32
    np.testing.assert_allclose(got, a.astype("f8") @ a.astype("f8").T, atol=1e-5)


def limits_of(name):
    bits = int(name[1:])
    return (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if name[0] == "i" else (0, 2**bits - 1)


def under(policy, value, name):
    low, high = limits_of(name)
    if policy == "checked" and not low <= value <= high:
        raise OverflowError
    return (value - low) % (high - low + 1) + low if policy == "wrapping" else max(low, min(high, value))


@pytest.mark.parametrize("name", ["i4", "i8", "u8", "u16", "i32", "u32", "i64", "u64", "i128", "u128"])
@pytest.mark.parametrize("policy", ["checked", "wrapping", "saturating"])
def test_integer_products(name, policy):
    rng, (low, high) = random.Random(name), limits_of(name)
    for acc in [None, "i8", "u16", "i32", "i64"] if "128" not in name else [None]:
        program = tv.compile(f"{policy}(matmul(a, b, acc={acc}))", {"a": f"{name}[2, 3]", "b": f"{name}[3, 2]"})
        total_type = acc or name[0] + ("128" if "128" in name else "64")
        for shift in range(0, int(name[1:]), max(1, int(name[1:]) // 16)):
            a, b = (
                [[rng.choice([low, high, 1, rng.randint(low, high)]) >> shift for _ in range(n)] for _ in range(m)]
                for m, n in ((2, 3), (3, 2))
            )

            def total(row, column, acc=acc, total_type=total_type):
                value = 0
                for x, y in zip(row, column, strict=True):
                    value = under(policy, value + x * y, acc) if acc else value + x * y
                return under(policy, value, total_type)

            try:
                expected = [[total(row, column) for column in zip(*b, strict=True)] for row in a]
            except OverflowError:
                with pytest.raises(tv.EvalError, match="overflow"):
                    program(integers(a, name), integers(b, name))
            else:
                assert tv.to_python(program(integers(a, name), integers(b, name))) == expected


def test_only_the_exact_total_overflows():
    a, b = np.array([[1, 1, 1], [2**62, 2**62, -(2**62)]]), np.array([8, 8, 15])
    assert run("a @ b", a=a, b=b).tolist() == [31, 2**62]
    with pytest.raises(tv.EvalError, match="i64 overflow in matmul") as caught:
        run("a @ b", a=a, b=b - [0, 0, 1])
    assert caught.value.index == (1,)
    long = np.full(2**21 + 5, 2**20 - 1)
    assert run("a @ a", a=long) == len(long) * (2**20 - 1) ** 2


@pytest.mark.parametrize(("acc", "bits"), [("f64", 53), ("f32", 24), ("bf16", 8)])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_an_accumulator_rounds_once_a_step(acc, bits, dtype):
    def total(row, column):
        value = Fraction(0)
        for x, y in zip(row, column, strict=True):
            value += Fraction(x) * Fraction(y)
            unit = Fraction(2) ** (abs(value.numerator).bit_length() - value.denominator.bit_length() + 1 - bits)
            value = round(value / unit) * unit
        return float(value)

    a, b = normal(7, 140, dtype=dtype), normal(140, 3, dtype=dtype)
    expected = [[total(row, column) for column in b.T.tolist()] for row in a.tolist()]
    assert run(f"matmul(a, b, acc={acc})", a=a, b=b).astype("f8").tolist() == expected


@pytest.mark.parametrize("size", [1.0, 0.1, 1e30, 1e-30])
def test_flags_are_those_of_a_sum(size):
    a = np.full(3, size, "f4")
    products, summed = (
        tv.compile(source, {"a": "f32[3]"}).run({"a": a})
        for source in ("matmul(a, a, acc=f32)", "sum((a as f64) * a, acc=f32)")
    )
    assert (products.outputs, products.status) == (summed.outputs, summed.status)


def test_every_cpu_level_gives_the_same_bits():
    script = (
        "import numpy as np, tyval as tv, zlib\n"
        "a = np.random.default_rng(0).standard_normal((101, 150)).astype('f4')\n"
        "print([zlib.crc32(tv.evaluate(f'matmul(a, transpose(a), acc={t})', {'a': a})) for t in ('f32', 'f64')])"
    )
    environments = ({**os.environ, "TYVAL_CPU": level} for level in ("baseline", "avx2", "avx512"))
    assert len({subprocess.check_output([sys.executable, "-c", script], env=env) for env in environments}) == 1


@pytest.mark.parametrize("acc", ["f64", "bf16"])
@pytest.mark.posix
def test_a_signal_stops_an_accumulator(acc):
    program = tv.compile(f"matmul(a, a, acc={acc})", {"a": "f64[N]"})
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        with pytest.raises(KeyboardInterrupt):
            program(np.broadcast_to(1.0, 2**40))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def test_none_reaches_what_reads_it():
    a = np.ma.array([[2**62, 1], [3, 4]], mask=[[0, 1], [0, 0]])
    assert run("a @ b", a=a, b=np.array([[8, 0], [1, 1]])).tolist() == [[None, None], [28, 4]]
    assert run("a[0] @ a[1]", a=a) is None
    x = np.ma.array([[[1.0, 2, 3, 4]]], mask=[[[1, 0, 0, 0]]])
    assert run("conv(x, [[[1, 1]]])", x=x).tolist() == [[[None, 5, 7]]]
    assert run("max_pool(x, 2)", x=x).tolist() == [[[None, 4]]]
    assert run("avg_pool(x, 2)", x=x).tolist() == [[[None, 3.5]]]
    assert run("softmax(x[0, 0, :3] * 0)", x=x).tolist() == [None, 0.5, 0.5]


def taps(place, kernel, stride, padding, dilation):
    for tap in np.ndindex(*kernel):
        yield (
            tap,
            tuple(p * s + t * d - m[0] for p, s, t, d, m in zip(place, stride, tap, dilation, padding, strict=True)),
        )


def is_inside(at, lengths):
    return all(0 <= i < n for i, n in zip(at, lengths, strict=True))


def random_window(seed):
    rng = random.Random(seed)
    rank = seed % 3 + 1
    kernel, stride, dilation = (tuple(rng.randint(1, most) for _ in range(rank)) for most in (3, 3, 2))
    kernel = (11,) if seed % 9 == 0 else kernel
    padding = tuple((rng.randrange(k), rng.randrange(k)) for k in kernel)
    lengths = [(k - 1) * d + rng.randint(1, 4) for k, d in zip(kernel, dilation, strict=True)]
    slack = [n + sum(m) - (k - 1) * d - 1 for n, m, k, d in zip(lengths, padding, kernel, dilation, strict=True)]
    return lengths, slack, kernel, stride, padding, dilation


@pytest.mark.parametrize("seed", range(20))
def test_conv(seed):
    lengths, slack, kernel, stride, padding, dilation = random_window(seed)
    dtype, groups = ["f4", "i1", ml_dtypes.bfloat16, "f8"][seed % 4], seed // 2 % 2 + 1
    x, w, b = (np.rint(3 * normal(*shape)) for shape in ((2, 2 * groups, *lengths), (4, 2, *kernel), (4,)))
    expected = np.zeros((2, 4, *(room // s + 1 for room, s in zip(slack, stride, strict=True))))
    for n, o, *place in np.ndindex(expected.shape):
        first = o // (4 // groups) * 2
        inside = [pair for pair in taps(place, kernel, stride, padding, dilation) if is_inside(pair[1], lengths)]
        expected[n, o, *place] = b[o] + sum(x[n, first + c, *at] * w[o, c, *t] for t, at in inside for c in range(2))
    source = f"conv(x, w, b, {stride}, {padding}, {dilation}, {groups}, acc={'f32' if seed % 5 == 0 else None})"
    np.testing.assert_array_equal(run(source, x=x.astype(dtype), w=w.astype(dtype), b=b.astype(dtype)), expected)


def test_a_large_conv_goes_in_parts():
    x = np.rint(normal(2, 8, 200, 200))
    expected = sum(x[:, :, i : i + 198, j : j + 198].sum(1, keepdims=True) for i in range(3) for j in range(3))
    np.testing.assert_array_equal(run("conv(x, w)", x=x, w=np.ones((1, 8, 3, 3))), expected)


@pytest.mark.parametrize("seed", range(24))
def test_pools(seed):
    lengths, slack, kernel, stride, padding, dilation = random_window(seed)
    ceil, counts_padding = seed % 2 == 1, seed % 4 > 1
    x = np.rint(3 * normal(1, 2, *lengths)).clip(-8, 7)
    places = [(math.ceil if ceil else math.floor)(room / s) + 1 for room, s in zip(slack, stride, strict=True)]
    places = [p - ((p - 1) * s >= n + m[0]) for p, s, n, m in zip(places, stride, lengths, padding, strict=True)]
    greatest, mean = np.zeros((2, 1, 2, *places))
    for n, c, *place in np.ndindex(mean.shape):
        reached = [at for _, at in taps(place, kernel, stride, padding, dilation)]
        values = [x[n, c, *at] for at in reached if is_inside(at, lengths)]
        padded = sum(all(i < size + m[1] for i, size, m in zip(at, lengths, padding, strict=True)) for at in reached)
        greatest[n, c, *place], mean[n, c, *place] = (
            max(values),
            sum(values) / (padded if counts_padding else len(values)),
        )
    x = x.astype(["f4", "i2", ml_dtypes.float8_e4m3fn, ml_dtypes.int4, "f8"][seed % 5])
    options = f"{kernel}, {stride}, {padding}, {dilation}, {ceil}"
    np.testing.assert_array_equal(run(f"max_pool(x, {options})", x=x).astype("f8"), greatest)
    np.testing.assert_allclose(run(f"avg_pool(x, {options}, {counts_padding})", x=x), mean, rtol=1e-6)


def test_max_pool_orders_as_max_does():
    x = np.array([[[-0.0, 0.0, 0.0, -0.0, np.nan, 1.0]]])
    assert repr(run("max_pool(x, 2)", x=x).tolist()) == "[[[0.0, 0.0, nan]]]"
    assert run("max_pool(x > 0, 3)", x=x).tolist() == [[[False, True]]]
    assert not np.shares_memory(run("max_pool(x, 1)", x=x), x)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i4", ml_dtypes.bfloat16])
def test_normalisations(dtype):
    given = {"x": normal(2, 3, 4) * 40, "c": normal(3) ** 2 + 1, "w": normal(3, 4) * 4}
    given = {name: value.astype(dtype) for name, value in given.items()}
    x, c, w = (value.astype("f8") for value in given.values())
    per = c[:, None]
    expected = {
        "softmax(x, axis=1)": np.exp(x) / np.exp(x).sum(1, keepdims=True),
        "layer_norm(x)": (x - x.mean(2, keepdims=True)) / np.sqrt(x.var(2, keepdims=True) + 1e-5),
        "layer_norm(x, w, w, axis=1, epsilon=0)": (x.T - x.mean((1, 2))).T / x.std((1, 2), keepdims=True) * w + w,
        "batch_norm(x, c, c, c, c)": (x - per) / np.sqrt(per + 1e-5) * per + per,
        "linear(x, w, c)": x @ w.T + c,
    }
    for source, value in expected.items():
        np.testing.assert_allclose(run(source, **given), value, rtol=1e-4, atol=1e-5)
        np.testing.assert_allclose(tv.evaluate(source, given), value, rtol=1e-4, atol=1e-5)


def test_symbolic_shapes():
    types = {"x": "f32[B, 2 * C, H, 2 * W]", "w": "f32[O, C, 3, 3]"}
    program = tv.compile("max_pool(conv(x, w, padding=1, groups=2), (1, 2))", types)
    assert str(program.outputs["result"]) == "f32[B, O, H, W]"
    x = np.ones((1, 4, 5, 6), "f4")
    assert pickle.loads(pickle.dumps(program))(x, np.ones((6, 2, 3, 3), "f4")).shape == (1, 6, 5, 3)
    with pytest.raises(tv.ShapeError, match="3 filters do not divide"):
        program(x, np.ones((3, 2, 3, 3), "f4"))
    with pytest.raises(tv.ShapeError):
        tv.compile("max_pool(x, 3)", {"x": "f32[1, 1, N]"})(np.ones((1, 1, 2), "f4"))
    with pytest.raises(tv.ShapeError):
        tv.compile("a @ b", {"a": "f64[N, 2, 2]", "b": "f64[?, 2, 2]"})(np.ones((1, 2, 2)), np.ones((3, 2, 2)))


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("m @ m", tv.ShapeError, "3 is not 2"),
        ("x @ permute(x, (1, 2, 0))", tv.ShapeError, "2"),
        ("linear(m, m, [1.0])", tv.ShapeError, r"\[1\]"),
        ("linear(m, x)", tv.ShapeError, "takes a weight of shape"),
        ("conv(m, m)", tv.ShapeError, "1 to 3 spatial axes"),
        ("conv(x, x, groups=2)", tv.ShapeError, "6 channels in 2 groups"),
        ("conv(x, x, dilation=2)", tv.ShapeError, "spans 7"),
        ("conv(x, x, stride=0)", tv.TypeMismatch, "stride of conv"),
        ("conv(x, x, stride=(1, 1))", tv.ShapeError, "each of 1 spatial"),
        ("max_pool(x, 2, padding=2)", tv.ShapeError, "narrower"),
        ("max_pool(x[:, :, :1], 2, 1, 1, 2)", tv.ShapeError, "nothing but padding"),
        ("softmax(x * 1j)", tv.TypeMismatch, "real numbers"),
        ("matmul(m, m[0], acc=i32)", tv.TypeMismatch, "cast the operands"),
        ("batch_norm(x, m[0, :1], m[0])", tv.ShapeError, r"\[1\]"),
    ],
)
def test_errors(source, error, message):
    inputs = {"m": normal(2, 3), "x": normal(2, 3, 4)}
    for attempt in (lambda: run(source, **inputs)), (lambda: tv.evaluate(source, inputs)):
        with pytest.raises(error, match=message) as caught:
            attempt()
        assert caught.value.line == 1


@pytest.mark.parametrize(
    "source",
    [
        "v @ transpose(v)",
        "matmul(v, transpose(v), acc=f32)",
        "conv(x, x, padding=10**6)",
        "avg_pool(x, 10**6, 1, 999999)",
    ],
)
def test_the_memory_limit(source):
    with pytest.raises(tv.LimitError) as caught:
        tv.evaluate(source, {"v": np.ones((2000, 1)), "x": np.ones((1, 1, 1))}, limits=tv.Limits(memory=2**20))
    assert caught.value.field == "memory"


@pytest.mark.parametrize("source", ["m @ m", "matmul(m, m, acc=bf16)", "conv(x, x[:, :, :100000])"])
def test_the_step_limit(source):
    inputs = {"m": np.ones((1000, 1000)), "x": np.ones((1, 1, 200_000))}
    with pytest.raises(tv.LimitError) as caught:
        tv.evaluate(source, inputs, limits=tv.Limits(steps=10_000))
    assert caught.value.field == "steps"
