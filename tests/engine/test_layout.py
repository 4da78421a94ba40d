"""Layout needs storage only: it works on every element type, and gives views where it can."""

import ml_dtypes
import numpy as np
import pytest
from arrays import objects
from differential import column

import tyval as tv

VIEWS = {
    "x[1]": lambda x: x[1],
    "x[:, -1]": lambda x: x[:, -1],
    "x[::-1, 1:9:2]": lambda x: x[::-1, 1:9:2],
    "transpose(x)": np.transpose,
    "permute(x, (1, 0))": np.transpose,
    "reshape(x, (2, -1, 3))": lambda x: x.reshape(2, -1, 3),
    "flatten(x)": np.ravel,
    "broadcast_to(x, (2, 3, 4))": lambda x: np.broadcast_to(x, (2, 3, 4)),
}
COPIES = {
    "flatten(transpose(x))": lambda x: x.T.ravel(),
    "x[3:]": lambda x: x[3:],
    "concat((x, x[:, :1]), axis=-1)": lambda x: np.concatenate([x, x[:, :1]], -1),
    "stack((x, x[::-1]), axis=1)": lambda x: np.stack([x, x[::-1]], 1),
    "take(x, [[3, -4], [0, 0]], axis=1)": lambda x: np.take(x, [[3, -4], [0, 0]], 1),
    "x[[2, 0], [1, -1]]": lambda x: x[[2, 0], [1, -1]],
    "[x[0, 1], x[2, 3]]": lambda x: x[[0, 2], [1, 3]],
    "[x[2], x[0]]": lambda x: x[[2, 0]],
    "broadcast_to(x[0, 1], (2,))": lambda x: x[[0, 0], [1, 1]],
    "pad(x, ((1, 0), (0, 2)), x[0, 1])": lambda x: np.pad(x, ((1, 0), (0, 2)), constant_values=x[0, 1]),
    "scan(x, x[0], lambda before, row: row)": lambda x: x,
    "scan(x[0], x[1, 1], lambda before, item: item)": lambda x: x[0],
    "map(x, lambda item: item)": lambda x: x,
}
NUMBERS = ("u1", "i2", "u4", "i8", "f2", "f4", "f8", "c8", "c16", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn)


ELEMENTS = {
    **{str(tv.Type(np.dtype(dtype))): np.arange(12).astype(dtype) for dtype in NUMBERS},
    "i4": (np.arange(12) - 6).astype(ml_dtypes.int4),
    "f4e2m1fn": np.arange(12, dtype="u1").view(ml_dtypes.float4_e2m1fn),
    "bool": np.arange(12) % 3 == 1,
    "i128": column([(-7) ** (4 * at + 1) for at in range(12)], "i128"),
    "str": column(["é" * 3 * at for at in range(12)], "str"),
    "bytes": objects(b"\0" * at for at in range(12)),
    "json": objects({"at": [at]} for at in range(12)),
    "vec_i32": objects(np.arange(at, dtype="i4") for at in range(12)),
    "Shape": objects(tv.Variant("Box", at, str(at)) if at % 2 else tv.Variant("Dot") for at in range(12)),
}


def program_for(source, type_):
    return tv.compile(f"type Shape = Dot | Box(u8, str)\ninput x: {type_}[?, ?]\n{source}")


def items(array):
    return [repr(item) for item in tv.to_python(array.ravel())]


@pytest.mark.parametrize("type_", ELEMENTS)
@pytest.mark.parametrize("is_masked", [False, True])
def test_every_element_type(type_, is_masked):
    x = ELEMENTS[type_].reshape(3, 4)
    x = np.ma.array(x, mask=np.arange(12) % 5 == 0) if is_masked else x
    for source, arrange in (VIEWS | COPIES).items():
        got, positions = program_for(source, type_)(x), arrange(np.arange(12).reshape(3, 4))
        assert (got.shape, got.dtype) == (positions.shape, x.dtype), source
        assert items(got) == [items(x)[at] for at in positions.ravel()], source


@pytest.mark.parametrize("type_", ["f32", "i4", "i128", "str"])
@pytest.mark.parametrize("source", VIEWS)
def test_views_copy_nothing(type_, source):
    x = ELEMENTS[type_].reshape(3, 4)
    assert np.shares_memory(program_for(source, type_)(x), x)


def test_a_result_cannot_change_the_program():
    program = tv.compile("[1, 2, 3][1:]")
    first = program()
    if first.flags.writeable:
        first[:] = 0
    assert program().tolist() == [2, 3]


def test_slices_are_pythons():
    program = tv.compile("x[a:b:c]", {"x": "i64[N]", "a": "i64", "b": "i64", "c": "i64"})
    ends = (-(2**63), -6, -5, -1, 0, 2, 5, 2**63 - 1)
    for a, b, c in ((a, b, c) for a in ends for b in ends for c in ends if c):
        assert program(np.arange(5), a, b, c).tolist() == list(range(5))[a:b:c]


def test_none_as_an_index_gives_none():
    indices = column([1, None], "i64")
    for source in "x[i]", "take(x, i)":
        assert tv.evaluate(source, {"x": np.arange(5, 8), "i": indices}).tolist() == [6, None]
        assert tv.evaluate(source, {"x": np.arange(0), "i": indices[1:]}).tolist() == [None]


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("x[n]", tv.EvalError, "index 5 is out of range"),
        ("x[0, -n]", tv.EvalError, r"index \(0, -5\) is out of range"),
        ("take(x, [0, n])", tv.EvalError, "index 5 is out of range"),
        ("x[::n - 5]", tv.EvalError, "step cannot be 0"),
        ("reshape(x, (n, -1))", tv.ShapeError, r"cannot reshape \[3, 4\]"),
        ("reshape(x, (-n, 2))", tv.ShapeError, "negative"),
        ("broadcast_to(x, (n, 4))", tv.ShapeError, "cannot broadcast"),
        ("concat((x, transpose(x)))", tv.ShapeError, "cannot join"),
        ("stack((x, x[1:]))", tv.ShapeError, "cannot stack"),
        ("pad(x, ((0, -n), (0, 0)))", tv.ShapeError, "negative"),
        ("arange(-n)", tv.ShapeError, "negative"),
        ("arange(n ** 27)", tv.LimitError, "memory"),
        ("arange(n ** 22)", tv.LimitError, "memory"),
        ("reshape(x[:0], (0, n ** 27, n ** 27))", tv.LimitError, "memory"),
        ("pad(x[:0], ((0, 0), (n ** 27, n ** 27)))", tv.LimitError, "memory"),
        ("x as f64[4, 3]", tv.ShapeError, r"expected shape \[4, 3\], got \[3, 4\]"),
    ],
)
def test_bad_layout_is_named(source, error, message):
    with pytest.raises(error, match=message) as caught:
        tv.evaluate(source, {"x": np.zeros((3, 4)), "n": np.int64(5)})
    assert "line 1" in str(caught.value)
