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
    "scatter(x, [2, 0, -1], x)": lambda x: x[[1, 1, 2]],
    "scatter(x, 1, x[0, 0], axis=1)": lambda x: np.where(np.arange(4) == 1, x[0, 0], x),
    "scatter(x, [[3], [0]], x[:, 1:3, None], axis=-1)": lambda x: x[:, [2, 1, 2, 1]],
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
    ("source", "wanted"),
    [
        ("scatter(x, i, [1, 2, 3])", [3, 1, 7]),
        ("scatter(x, i, None)", [None, None, 7]),
        ("scatter(x, [0, 1, 2], i)", [1, None, 0]),
        ("scatter(x[:0], i[1:2], 1)", []),
        ("scatter(x, i[:0], 1)", [5, 6, 7]),
        ("scatter(x, i[1], 1)", None),
        ("scatter(x, -1, 0.5)", [5.0, 6.0, 0.5]),
        ("scatter(x as f16, 0, 0.25)", [0.25, 6.0, 7.0]),
        ("scatter(cast(x, f8e4m3fn), 0, cast(0.3, f8e4m3fn)) as f32", [0.3125, 6.0, 7.0]),
        ("scatter(x as i8, [0, 1], [-1, 2]) & 15", [15, 2, 7]),
        ("scatter(x as decimal(5, 2), 0, 1.25) as str", ["1.25", "6.00", "7.00"]),
        ("scatter(broadcast_to(date(2020, 1, 1), (2,)), 1, date(2021, 1, x[0])).year", [2020, 2021]),
        ("scatter(['a', 'b'] as enum('a', 'b'), x[0] - 5, 'b') as str", ["b", "b"]),
        ("scatter(x as str, [1], 'six')", ["5", "six", "7"]),
        ("scatter(x as json, 1, 2) as i64", [5, 2, 7]),
        ("scatter(record(a=x), 1, record(a=0)).a", [5, 0, 7]),
        ("len(scatter(split(x as str, '6'), 0, split('a b c')))", [3, 2, 1]),
        ("scatter(broadcast_to(None, (2,)), 1, x[0])", [None, 5]),
        ("k := [2, 0, 2]; scatter(x, k, x[k] + sum(x, by=k))", [11, 6, 19]),
    ],
)
def test_scatter(source, wanted):
    given = {"x": np.arange(5, 8), "i": column([1, None, 0], "i64")}
    program = tv.compile(f"input x: i64[3]\ninput i: i64[?]\n{source}", limits=tv.Limits(steps=10**9, memory=10**7))
    for each in program, tv.compile(program.to_source()), program.specialize({"x": given["x"]}).program:
        assert tv.to_python(each(**{name: given[name] for name in each.inputs})) == wanted
    assert given["x"].tolist() == [5, 6, 7]


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("x[n]", tv.EvalError, "index 5 is out of range"),
        ("x[0, -n]", tv.EvalError, r"index \(0, -5\) is out of range"),
        ("take(x, [0, n])", tv.EvalError, "index 5 is out of range"),
        ("scatter(x, [0, -n], 1, axis=1)", tv.EvalError, "index -5 is out of range for axis 1"),
        ("scatter(x[:0], n, 1)", tv.EvalError, "index 5 is out of range"),
        ("scatter(x, [0, 1], x)", tv.ShapeError, r"cannot broadcast \[3, 4\] to \[2, 4\]"),
        ("scatter([1, 2, 3], [0, 1], [4, 5, 6])", tv.ShapeError, r"shape \[3\] do not broadcast to the \[2\]"),
        ("scatter([1, 2, 3], 3, 0)", tv.EvalError, "index 3 is out of range"),
        ("scatter(x, 0.5, 0)", tv.TypeMismatch, "an index"),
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
