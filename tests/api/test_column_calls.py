"""A call on columns like those of an earlier call takes a short way, which must give what the long one does."""

import sys
import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tyval as tv

FRAMES = {
    "polars": pl.DataFrame,
    "table": pa.table,
    "batch": pa.record_batch,
    "pandas": lambda columns: pd.DataFrame({name: pd.array(values) for name, values in columns.items()}),
}


def listed(column):
    return pa.chunked_array([pa.array(column)] if not isinstance(column, pa.ChunkedArray) else column).to_pylist()


def own_functions_called(call):
    called = []
    sys.setprofile(lambda frame, event, _: event == "call" and called.append(frame.f_globals["__name__"]))
    try:
        call()
    finally:
        sys.setprofile(None)
    return sum(name.startswith("tyval") for name in called)


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_later_frames_may_differ_in_anything(make):
    for a, b, total in 2 * [
        ([1, 2], [3, 4], [4, 6]),
        ([1, None], [3, 4], [4, None]),
        ([1, 2, 3], [None, 4, 5], [None, 6, 8]),
        ([1.5, 2.5], [3, 4], [4.5, 6.5]),
        (["a", None], ["b", "c"], ["ab", None]),
    ]:
        frame = make({"b": b, "other": a, "a": a})
        made = tv.evaluate("a + b", frame)
        assert isinstance(made, pa.Array if isinstance(frame, pa.RecordBatch) else type(frame["a"]))
        assert listed(made) == total
    with pytest.raises(tv.UnknownName, match="'b'"):
        tv.evaluate("a + b", make({"a": [1]}))
    with pytest.raises(tv.EvalError, match="overflow") as raised:
        tv.evaluate("a + b", make({"a": [1, 2**63 - 1], "b": [1, 1]}))
    assert raised.value.index == (1,)


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_a_repeated_call_skips_most_of_the_python(make):
    frame, program = make({"a": [1, None], "b": [2, 3]}), tv.compile("a - b", {"a": "i64", "b": "i64"})
    for call in lambda: tv.evaluate("a - b", frame), lambda: program.run(frame):
        call()
        assert own_functions_called(call) < 45


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_a_column_hides_a_constant_after_calls_without_it(make):
    for _ in range(2):
        assert listed(tv.evaluate("a * pi", make({"a": [1.0]}))) == [np.pi]
    assert listed(tv.evaluate("a * pi", make({"a": [1.0], "pi": [3.0]}))) == [3.0]


def test_names_that_two_columns_have_stay_refused():
    tv.evaluate("a + 1", pd.DataFrame({"a": [1]}))
    tv.evaluate("a + 1", pa.table({"a": [1]}))
    for frame in pd.DataFrame([[1, 2]], columns=["a", "a"]), pa.table([[1], [2]], names=["a", "a"]):
        with pytest.raises(tv.TypeMismatch, match="2 columns"):
            tv.evaluate("a + 1", frame)


def test_each_result_has_its_own_frames_index():
    program = tv.compile("a * n + b", {"a": "f64", "b": "f64", "n": "i64"})
    for index in [0, 1], ["x", "y"], [5, 3]:
        frame = pd.DataFrame({"a": [1.0, 2.0], "b": [0.5, 0.5]}, index)
        pd.testing.assert_series_equal(tv.evaluate("a * 2 + b", frame), frame.a * 2 + frame.b)
        pd.testing.assert_series_equal(program(a=frame.a, b=frame.b, n=2), frame.a * 2 + frame.b)
    with pytest.raises(tv.ShapeError, match="different indexes"):
        program(a=frame.a, b=frame.b.sort_index(), n=2)


def test_scalars_beside_columns_are_still_checked():
    program, a = tv.compile("a + n", {"a": "i64", "n": "i64"}), pl.Series([1, 2])
    assert [program(a, n).to_list() for n in (1, 2, True, None)] == [[2, 3], [3, 4], [2, 3], [None, None]]
    with pytest.raises(tv.Error, match="9223372036854775808"):
        program(a, 2**63)


def test_flags_and_several_outputs():
    program = tv.compile("output x := a as f64\noutput p := a > 1", {"a": "i64"})
    for big, status in (2, tv.Status(0)), (2**53 + 1, tv.Status.INEXACT), (2, tv.Status(0)):
        result = program.run(pl.DataFrame({"a": [1, big, None]}))
        assert result.status == status
        assert [(column.name, column.to_list()) for column in result.outputs.values()] == [
            ("x", [1.0, float(big), None]),
            ("p", [False, True, None]),
        ]


def test_a_look_up_by_position_is_still_doubted():
    text = "table[k] + 0"
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for _ in range(2):
            tv.evaluate(text, {"table": pd.Series([1, 2]), "k": pd.Series([1, 0])})
    with pytest.warns(tv.AmbiguityWarning):
        tv.evaluate(text, {"table": pd.Series([1, 2], [7, 8]), "k": pd.Series([1, 0], [7, 8])})


def test_enums_of_other_levels_are_told_apart():
    for levels in 2 * [["a", "b"], ["b", "a"], ["b", "c", "a"]]:
        frame = pl.DataFrame({"e": pl.Series(["a", None, "b"], dtype=pl.Enum(levels))})
        assert tv.evaluate("e == 'a'", frame).to_list() == [True, None, False]
        assert tv.evaluate("e < 'b'", frame[:1]).to_list() == [levels[0] == "a"]


def test_an_enum_that_only_polars_metadata_marks_keeps_its_order():
    column = pa.DictionaryArray.from_arrays(pa.array([1], pa.uint8()), ["b", "a"])
    field = pa.field("e", column.type, metadata={"_PL_ENUM_VALUES2": "1;b1;a"})
    batch = pa.record_batch([column], schema=pa.schema([field]))
    producer = SimpleNamespace(__arrow_c_array__=batch.__arrow_c_array__)
    assert tv.to_python(tv.evaluate("e < 'b'", producer)) == [False]


@pytest.mark.parametrize("others", [0, 600, 9000])
@pytest.mark.parametrize("distinct", [3, 700])
@pytest.mark.parametrize("shape", ["whole", "sliced", "nulls", "chunks"])
def test_polars_categoricals_are_read_by_their_own_codes(others, distinct, shape):
    dtype = pl.Categorical(pl.Categories.random())
    earlier = pl.Series([f"other {at}" for at in range(others)], dtype=dtype)
    texts = [None if shape == "nulls" and at % 7 == 0 else f"K{at * 31 % distinct}" for at in range(9000)]
    column = pl.Series(texts, dtype=dtype)
    later = pl.Series([f"later {at}" for at in range(600)], dtype=dtype)
    if shape == "sliced":
        column, texts = column[13:], texts[13:]
    elif shape == "chunks":
        column = pl.concat([column[:4001], column[4001:]], rechunk=False)
    assert tv.evaluate("lower(c)", {"c": column}).to_list() == [text and text.lower() for text in texts]
    assert tv.evaluate("c == 'K2'", {"c": column}).to_list() == [text and text == "K2" for text in texts]
    assert column.to_list() == texts
    del earlier, later
