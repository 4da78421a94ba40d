"""Columns are read where they lie, in every layout. Arrow's own `to_pylist` is the oracle."""

import time
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest

import tyval as tv

ROWS = 9000


def drawn(kind, rows=ROWS):
    random = np.random.default_rng(1)
    numbers = random.integers(0, 9, rows).tolist()
    make = {"bool": lambda n: n > 4, "int": int, "text": lambda n: "é" * 2 * n, "list": lambda n: [0.5] * n}[kind]
    return pa.array(
        [None if is_null else make(n) for n, is_null in zip(numbers, random.random(rows) < 0.2, strict=True)]
    )


def in_chunks(array):
    whole = array.drop_null()
    return pa.chunked_array([array[3:5], whole[1:700], array[:0], array[13:5001], array[7:8]])


def through_a_dictionary(array):
    indices = pa.array([None if row % 11 == 0 else row % 37 for row in range(ROWS)], pa.int8())
    return pa.DictionaryArray.from_arrays(indices, array[5:42])[3:]


def in_runs(array):
    runs = through_a_dictionary(array)[:100]
    return pa.RunEndEncodedArray.from_arrays(pa.array(np.arange(1, 101) * 50), runs)[17:]


@pytest.mark.filterwarnings("ignore::tyval.AmbiguityWarning")
@pytest.mark.parametrize("kind", ["bool", "int", "text", "list"])
@pytest.mark.parametrize("layout", [in_chunks, through_a_dictionary, in_runs])
def test_layouts_nest(kind, layout):
    column = layout(drawn(kind))
    expected = column.to_pylist()
    assert tv.evaluate("a", {"a": column}).to_pylist() == expected
    assert tv.evaluate("a is None", {"a": column}).to_pylist() == [item is None for item in expected]
    assert tv.evaluate("a[::-3]", {"a": column}).to_pylist() == expected[::-3]
    assert tv.to_python(column) == expected


@pytest.mark.parametrize("start", range(9))
def test_bits_are_read_at_any_offset(start):
    bools, numbers = drawn("bool"), drawn("int")
    for length in 0, 1, 7, 8, 9, 63, 8191:
        p, n = bools.slice(start, length), numbers.slice(11 - start, length)
        pairs = list(zip(p.to_pylist(), n.to_pylist(), strict=True))
        chosen = [None if truth is None else number if truth else -1 for truth, number in pairs]
        assert tv.evaluate("n if p else -1", {"p": p, "n": n}).to_pylist() == chosen
        assert tv.evaluate("sum(n)", {"n": n}) == sum(number or 0 for _, number in pairs)
        assert tv.evaluate("n[i]", {"n": n, "i": np.arange(length)}).to_pylist() == n.to_pylist()


def test_bits_broadcast():
    p = drawn("bool")[3:20]
    expected = [[None if truth is None else truth == other for truth in p.to_pylist()] for other in (False, True)]
    assert tv.evaluate("p == q", {"p": p, "q": np.array([[False], [True]])}).tolist() == expected
    assert tv.evaluate("p == q", {"p": pa.array([None], pa.bool_()), "q": np.ones(3, bool)}).null_count == 3


@pytest.mark.parametrize(
    ("text", "make"),
    [
        ("sum(a)", lambda n: pa.array(np.ones(n), mask=np.arange(n) % 7 == 0)[3:]),
        ("any(a)", lambda n: pa.chunked_array([pa.array(np.ones(n // 2, bool), mask=np.arange(n // 2) % 7 == 0)] * 2)),
        ("sum(vec_sum(a))", lambda n: pa.ListArray.from_arrays(np.arange(n + 1, dtype="i4"), np.ones(n))),
    ],
    ids=["nulls", "bools", "lists"],
)
def test_nothing_is_unpacked_whole(text, make):
    rows = 2_000_000
    column = make(rows)
    assert tv.evaluate(text, {"a": column})
    tracemalloc.start()
    try:
        tv.evaluate(text, {"a": column})
        assert tracemalloc.get_traced_memory()[1] < rows // 4
    finally:
        tracemalloc.stop()


def test_lists_convert_to_the_declared_vec():
    lists = pa.array([[1, 2], None, [], [2**63 - 1]], pa.list_(pa.uint64()))
    assert tv.compile("v", {"v": "vec_f64"})(lists).to_pylist() == [[1, 2], None, [], [2.0**63]]
    with pytest.raises(tv.ConversionError) as raised:
        tv.compile("v", {"v": "vec_i16"})(lists)
    assert raised.value.index == (3,)
    with pytest.raises(tv.ConversionError, match="too large"):
        tv.evaluate("v", {"v": pa.array([[2**63]], lists.type)})
    assert tv.evaluate("v", {"v": pa.array([[], None])}).to_pylist() == [[], None]


def test_a_result_that_only_turns_out_to_have_none_is_a_masked_array():
    program = tv.compile("input a: f64[?, ?]; output low := min(a, axis=1); output high := max(a, axis=1)")
    for _ in range(2):  # the second call takes the compiled way
        assert [column.tolist() for column in program(np.zeros((1, 0))).values()] == [[None], [None]]


@pytest.mark.parametrize("layout", ["chunks", "dictionary", "indices", "lists", "bits"])
def test_out_may_overlap_any_buffer(layout):
    out, text = np.arange(ROWS)[::-1].copy(), "a + 1"
    if layout == "chunks":
        column = pa.chunked_array([out[ROWS // 2 :], out[: ROWS // 2]])
    elif layout == "dictionary":
        column = pa.DictionaryArray.from_arrays(out.copy(), out)
    elif layout == "indices":
        column = pa.DictionaryArray.from_arrays(out, np.arange(ROWS))
    elif layout == "lists":
        column, text = pa.LargeListViewArray.from_arrays(out.copy(), np.ones(ROWS, "i8"), out), "vec_sum(a) + 1"
    else:
        buffers = [pa.py_buffer(out[-ROWS // 2 :]), pa.py_buffer(np.arange(ROWS))]
        column, text, out = pa.Array.from_buffers(pa.int64(), ROWS, buffers), "default_or(a, -1) + 1", out[::-1]
    rows = [sum(row) if layout == "lists" else -1 if row is None else row for row in column.to_pylist()]
    assert tv.evaluate(text, {"a": column}, out=out).tolist() == [row + 1 for row in rows]


@pytest.mark.parametrize("holder", ["tensor", "vec", "tuple", "call", "objects"])
def test_out_may_overlap_the_payload_and_vecs_among_objects(holder):
    out = np.arange(ROWS)
    backwards, vecs = out[::-1].copy(), np.fromiter(out[::-1, None], object)
    text, payload = {
        "tensor": (f"extern w: i64[{ROWS}]; w[i] + 1", tv.Payload({"w": out})),
        "vec": ("extern w: vec_i64; w[i] + 1", tv.Payload({"w": out})),
        "tuple": (f"extern w: (i64[{ROWS}], u8); w[0][i] + 1", tv.Payload({"w": (out, 1)})),
        "call": ("extern fn w(i: i64) -> i64; w(i) + 1", tv.Payload(calls={"w": lambda i: int(out[i])})),
        "objects": ("input v: vec_i64; vec_sum(v) + 1", None),
    }[holder]
    tv.compile(text, {"i": "i64"}, payload=payload).run({"i": backwards, "v": vecs}, out=out)
    assert np.array_equal(out, backwards + 1)


@pytest.mark.posix
def test_a_wide_table_takes_linear_time():
    def seconds(width):
        table = pa.table({f"c{i}": [1.0] for i in range(width)})
        program = tv.compile("+".join(table.column_names), dict.fromkeys(table.column_names, "f64"))
        times = []
        for _ in range(3):
            start = time.process_time()
            assert program.run(table).outputs["result"].to_pylist() == [width]
            times.append(time.process_time() - start)
        return min(times)

    assert seconds(3000) < 25 * seconds(300)
