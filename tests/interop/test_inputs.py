"""Arrays in every layout and from other libraries, and `out`."""

import datetime
import decimal
import itertools
import sys
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
from arrays import unaligned

import tyval as tv

STRINGS = np.dtypes.StringDType


def field(array):
    records = np.zeros(array.shape, [("pad", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


LAYOUTS = {
    "plain": np.copy,
    "strided": lambda array: np.repeat(array, 3, -1)[..., ::3],
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "fortran": np.asfortranarray,
    "unaligned": unaligned,
    "swapped": lambda array: array.astype(array.dtype.newbyteorder()),
    "read-only": lambda array: np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape),
    "field": field,
}
layouts = pytest.mark.parametrize("lay_out", LAYOUTS.values(), ids=LAYOUTS)


def assert_same(got, expected):
    np.testing.assert_array_equal(got, expected, strict=True)


@layouts
@pytest.mark.parametrize("dtype", ["u1", "i2", "i8", "f2", "f4", "f8", "c16"])
def test_any_layout(lay_out, dtype):
    program = tv.compile("a * 2 + b", {"a": np.dtype(dtype), "b": np.dtype(dtype)})
    for shape in (0,), (1,), (5000,), (3, 0), (37, 71), (2, 3, 5):
        a, b = np.random.default_rng(0).integers(0, 50, (2, *shape)).astype(dtype)
        given = lay_out(a)
        assert_same(program(given, b), a * 2 + b)
        assert_same(tv.evaluate("a * 2 + b", {"a": given, "b": lay_out(b)}), a * 2 + b)
        assert_same(tv.evaluate("a", {"a": given}), a)
        assert tv.evaluate("sum(a)", {"a": given}) == a.astype(complex).sum()
        assert given.tolist() == a.tolist()


@layouts
def test_the_lowest_failing_row_wins(lay_out):
    tv.set_num_threads(4)
    divisors = np.ones((600, 700), np.int32)
    divisors[599, 0] = divisors[301, 2] = divisors[300, 650] = 0
    for call in lambda n: tv.evaluate("1 // n", {"n": n}), tv.compile("1 // n", {"n": "i32"}):
        with pytest.raises(tv.EvalError) as caught:
            call(lay_out(divisors))
        assert caught.value.index == (300, 650)


def test_broadcast_zero_dimensional_mapped_and_structured(tmp_path):
    program = tv.compile("a + b", {"a": "i64", "b": "i64"})
    column, row = np.arange(3)[:, None], np.arange(4)
    assert_same(program(column, row), column + row)
    assert_same(program(np.broadcast_to(column, (3, 4)), np.array(2)), np.repeat(column + 2, 4, 1))
    assert program(np.array(1), np.int8(2)) == tv.evaluate("a + 2", {"a": np.array(1)}) == 3
    with pytest.raises(tv.ShapeError, match=r"3.*4"):
        program(np.arange(3), row)

    np.save(tmp_path / "a.npy", row)
    total = program(np.load(tmp_path / "a.npy", mmap_mode="r"), 1)
    assert type(total) is np.ndarray
    assert_same(total, row + 1)
    table = np.array([(1, 2), (3, 4)], [("a", ">i2"), ("b", "u1")])
    assert tv.evaluate("a + b", table).tolist() == program.run(table).outputs["result"].tolist() == [3, 7]
    assert tv.evaluate("a + b", table[1]) == 7


def test_a_bool_is_true_whatever_its_byte():
    assert tv.evaluate("b + 0", {"b": np.array([0, 1, 2, 255], np.uint8).view(bool)}).tolist() == [0, 1, 1, 1]


def test_masked_rows_are_none_and_cannot_fail():
    result = tv.evaluate("6 // n", {"n": np.ma.array([2, 0, 3], mask=[0, 1, 0])})
    assert (result.tolist(), result.data.tolist()) == ([3, None, 2], [3, 0, 2])
    assert isinstance(tv.evaluate("n + 1", {"n": np.ma.array([1])}), np.ma.MaskedArray)
    assert tv.evaluate("x is None", {"x": np.array([np.nan])}).tolist() == [False]


@pytest.mark.parametrize("dtype", ["U", ">U9", STRINGS(), STRINGS(na_object=None), object])
def test_text(dtype):
    words = ["", "a\0b", "Zoë", "日本語😀"]
    column = np.array(words, dtype)[::-1]
    assert tv.evaluate("s + '!'", {"s": column}).tolist() == [word + "!" for word in reversed(words)]
    assert tv.compile("len(s)", {"s": str})(column).tolist() == [4, 3, 3, 0]


def test_missing_text_bytes_objects_and_lists():
    for missing in None, np.nan:
        for dtype in object, STRINGS(na_object=missing):
            assert tv.evaluate("len(s)", {"s": np.array(["ab", missing], dtype)}).tolist() == [2, None]
    assert tv.evaluate("len(s)", {"s": np.array([b"a", b"b\0c"])}).tolist() == [1, 3]
    assert tv.compile("x", {"x": "u64"})([1, 2**64 - 1, "7", 2.0, None]).tolist() == [1, 2**64 - 1, 7, 2, None]
    assert tv.to_python(tv.evaluate("x + 1", {"x": [[2**100], [-1]]})) == [[2**100 + 1], [0]]


@pytest.mark.parametrize(
    ("value", "class_"),
    [
        (np.array(["2020-01-01"], "M8[M]"), tv.UnsupportedError),
        (np.timedelta64(1, "Y"), tv.UnsupportedError),
        (datetime.time(12, tzinfo=datetime.UTC), tv.UnsupportedError),
        ([decimal.Decimal("Infinity")], tv.ConversionError),
        (pa.array([decimal.Decimal(1)], pa.decimal256(76, 40)), tv.UnsupportedError),
        (pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])]), tv.UnsupportedError),
        (object(), tv.TypeMismatch),
        (iter([1]), tv.TypeMismatch),
    ],
)
def test_refusals_name_the_input(value, class_):
    for call in lambda: tv.evaluate("x + 1", {"x": value}), lambda: tv.compile("x + 1", {"x": "i64"})(value):
        with pytest.raises(class_, match="input 'x'"):
            call()


ARROW_VALUES = {
    **dict.fromkeys([pa.int8(), pa.uint16(), pa.int64(), pa.float32()], (1, 2, 100)),
    pa.float16(): tuple(np.array([1, 2, 100], np.float16)),
    pa.uint64(): (0, 2**64 - 1, 2**53 + 1),
    pa.bool_(): (True, False, False),
    **dict.fromkeys([pa.string(), pa.large_string(), pa.string_view()], ("", "Zoë", "a long\0text " * 3)),
    **dict.fromkeys([pa.binary(), pa.large_binary(), pa.binary(2)], (b"ab", b"\xff\0", b"\0\0")),
    pa.dictionary(pa.int8(), pa.string()): ("a", "b", "a"),
    pa.null(): (None,) * 3,
}


@pytest.mark.parametrize("type_", ARROW_VALUES, ids=str)
@pytest.mark.parametrize("tail", [(), (None,)], ids=["full", "nulls"])
def test_arrow_columns(type_, tail):
    whole = pa.array([*ARROW_VALUES[type_], *tail] * 900, type_)
    chunked = [pa.chunked_array(chunks, type_) for chunks in ([], [whole[3:]], [whole[5:9], whole[:0], whole])]
    for column in whole, whole[11:2000], whole[:0], *chunked:
        values = column.to_pylist()
        assert tv.to_python(tv.evaluate("x", {"x": column})) == values
        assert tv.evaluate("x is None", {"x": column}).to_pylist() == [value is None for value in values]
        assert tv.to_python(tv.evaluate("x[::-2]", {"x": column})) == values[::-2]


def test_arrow_for_declared_inputs():
    parse = tv.compile("x + y", {"x": "u8", "y": "u8"})
    assert parse(pa.array(["007", None, " 9"]), np.array([[1], [2]])).tolist() == [[8, None, 10], [9, None, 11]]
    with pytest.raises(tv.ConversionError, match=r"'x'.*'300'.*row 1"):
        parse(pa.array(["0", "1", "300"])[1:], 0)
    assert tv.compile("j.a as u8", {"j": "json"})(pa.array(['{"a": 1}', None])).tolist() == [1, None]
    total = tv.compile("vec_sum(v)", {"v": "vec_i64"})
    for type_ in pa.list_(pa.int64()), pa.large_list(pa.int64()), pa.list_(pa.int64(), 2):
        assert total(pa.array([[0, 0], [2**60, 1], None, [3, 4]], type_)[1:]).tolist() == [2**60 + 1, None, 7]
    runs = pa.RunEndEncodedArray.from_arrays([2, 3], [5, None])
    assert tv.evaluate("x + 1", {"x": runs}).tolist() == [6, 6, None]


@pytest.mark.parametrize("source", ["sum(x)", "sum(len(s))"])
def test_arrow_is_read_in_place(source):
    inputs = {"x": pa.chunked_array([pa.array(np.full(10**6, 8))[1:]]), "s": pa.repeat("abcdefgh", 10**6)[1:]}
    tv.evaluate(source, inputs)
    tracemalloc.start()
    try:
        assert tv.evaluate(source, inputs) == 8 * (10**6 - 1)
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()


@layouts
def test_out_in_any_layout(lay_out):
    a = np.arange(6000.0).reshape(60, 100)
    out = lay_out(np.zeros_like(a))
    if out.flags.writeable:
        assert tv.evaluate("a + 1", {"a": a}, out=out) is out
        assert out.tolist() == (a + 1).tolist()
    else:
        with pytest.raises(tv.TypeMismatch, match="read-only"):
            tv.evaluate("a + 1", {"a": a}, out=out)


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("source", ["a * 2 + 1", "a - max(a)", "a[::-1] + a", "a + a[0]"])
def test_out_may_overlap_an_input(source, threads):
    tv.set_num_threads(threads)
    n = 200_000
    views = [np.s_[:n], np.s_[1 : n + 1], np.s_[5000 : n + 5000], np.s_[n - 1 :: -1], np.s_[::2], np.s_[1::2]]
    for given, written in itertools.product(views, repeat=2):
        memory = np.arange(2.0 * n)
        expected = memory.copy()
        expected[written] = eval(source, {"a": memory[given], "max": np.max})
        tv.evaluate(source, {"a": memory[given]}, out=memory[written])
        assert np.array_equal(memory, expected), (given, written)


def test_out_overlaps_in_stranger_ways():
    square = np.arange(90000).reshape(300, 300)
    for given in np.transpose, lambda array: array[0], lambda array: array[:, :1]:
        expected = square + given(square)
        assert_same(tv.evaluate("a + b", {"a": square, "b": given(square)}, out=square), expected)

    wide = np.zeros(5000, np.int64)
    narrow = wide.view(np.int8)[:5000]
    narrow[:] = 3
    assert (tv.evaluate("a as i64", {"a": narrow}, out=wide) == 3).all()

    for rule in (
        "output x := b; output y := a",
        "output x := b + 0; output y := a + 0",
        "output x := b + 0; output y := a",
    ):
        a, b = np.zeros(5000, int), np.ones(5000, int)
        tv.evaluate(rule, {"a": a, "b": b}, out=(a, b))
        assert a.all() and not b.any(), rule

    a, b = np.arange(5000), np.zeros(5000, int)
    tv.evaluate("output x := a + 1; output y := a[::-1]", {"a": a}, out=(a, b))
    assert (a[0], b[-1]) == (1, 0)

    a = np.arange(5000)
    assert tv.evaluate("output x := a + 1; output y := sum(a)", {"a": a}, out={"x": a})["y"] == sum(range(5000))
    text = np.array(["a" * 40, "b"], STRINGS())
    assert tv.evaluate("s + s", {"s": text}, out=text).tolist() == ["a" * 80, "bb"]


def test_a_failure_in_place_reports_the_original_value():
    a = np.full(5000, 100, np.uint8)
    a[4000] = 200
    with pytest.raises(tv.EvalError, match=r"200 \+ 100.*row 4000"):
        tv.evaluate("a + 100", {"a": a}, out=a)


@pytest.mark.parametrize(
    ("out", "message"),
    [(np.zeros(3, "f4"), "dtype"), (np.zeros(2), "shape"), ([0.0] * 3, "array"), (np.zeros(3), "masked")],
)
def test_a_wrong_out(out, message):
    a = np.ma.array([1.0, 2, 3], mask=[0, 1, 0]) if message == "masked" else np.ones(3)
    with pytest.raises(tv.Error, match=message):
        tv.evaluate("a + 1", {"a": a}, out=out)


def test_a_pointwise_result_is_never_the_input():
    a = np.arange(4)
    for source in "a", "a as i64", "+a", "a * 1":
        assert not np.shares_memory(tv.evaluate(source, {"a": a}), a), source


@pytest.mark.parametrize("count", range(4))
def test_a_list_of_tuples_is_rows_whatever_its_length(count):
    program = tv.compile("p[0] - p[1]", {"p": "(i64, i64)"})
    assert program([(10, 1), (20, 2), (30, 3)][:count]).tolist() == [9, 18, 27][:count]
    assert program([(10, 1), None]).tolist() == [9, None]
    assert program(([10, 20], [1, 2])).tolist() == [9, 18]
    assert program([10, 1]) == 9


def test_a_listed_vec_keeps_large_integers_beside_floats():
    program = tv.compile("v", {"v": "vec_i64"})
    assert program([2**53 + 1, 2.0]).tolist() == [2**53 + 1, 2]
    for items in [2**53 + 1, 2.5], [2**53 + 1, 1e30], [2**53 + 1, float("inf")]:
        with pytest.raises(tv.ConversionError):
            program(items)


_OBJECTS = [
    *(True, 3, -1, 300, 2**53 + 1, 2**63, -(2**100), 2**127, 2**200, 0.1, 2.0, 1e300, 1 + 2j, 0j),
    *("12", "0.1", "true", "null", "[1, 2]", "x", "\ud800", np.str_("7"), b"12", b"\xff", {"a": 1}, (1, 2.5)),
    *(np.float64(0.1), np.float32(2), np.int8(-3), np.uint64(2**63), np.bool_(True), np.timedelta64(1), np.void(b"a")),
    *([], [1, True], [0.1, 2], [np.float64(1), 2], [2**53 + 1, 1.0], [2**63], [1, None], ["1"], [[1]]),
    *(np.array([0.1, 2]), np.arange(4, dtype="i2")[::2], np.arange(2, dtype="u1"), np.array([1, 2], ">i4")),
]


@pytest.mark.parametrize("type_", ["bool", "u8", "i128", "f32", "bf16", "c64", "str", "json", "vec_f32", "vec_i64"])
def test_an_object_in_a_column_is_adapted_as_it_is_alone(type_):
    program = tv.compile("x", {"x": type_})

    def outcome(given):
        try:
            result = program.run({"x": given})
        except tv.Error as error:
            return type(error), error.message
        return tv.to_python(result.outputs["result"]), result.status

    for item in _OBJECTS:
        if isinstance(item, list | tuple | np.ndarray) and not type_.startswith("vec"):
            continue
        value, rest = outcome(item)
        wanted = value if isinstance(value, type) else [value] * 2
        assert outcome(np.fromiter([item] * 2, object, 2)) == (wanted, rest), item


@pytest.mark.parametrize(
    ("type_", "items"),
    [
        ("f32", ["1.5", 1, 0.1, True, 2**70, np.int16(3), np.float64(0.1)]),
        ("vec_f32", [[1, 2], (0.5, 1), np.ones(3)]),
        ("json", [1, 0.5, "[1]"]),
    ],
)
def test_objects_are_adapted_with_no_python_for_each_row(type_, items):
    program, calls = tv.compile("x is None", {"x": type_}), []
    column = np.fromiter(items * 1000, object)
    program(column)
    sys.setprofile(lambda frame, event, _: calls.append(event))
    try:
        program(column)
    finally:
        sys.setprofile(None)
    assert calls.count("call") < 500
