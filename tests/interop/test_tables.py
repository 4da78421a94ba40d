"""pandas, Polars and Arrow data in, and their own columns out. Each library's own `to_list` is the oracle."""

import gc
import itertools
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from pandas.testing import assert_frame_equal, assert_series_equal

import tyval as tv

ROWS = {"n": [1, None, 3, 2**53 + 1], "x": [0.5, 1.5, None, -2.0], "s": ["Zoë", None, "", "a rather long text"]}
SOURCE = "output m := n + 1; output big := x > 1 or n > 2; output t := upper(s) + '!'"
EXPECTED = {
    "m": [2, None, 4, 2**53 + 2],
    "big": [False, True, True, True],
    "t": ["ZOË!", None, "!", "A RATHER LONG TEXT!"],
}


class Stream:
    """A producer that is no library's."""

    def __init__(self, source):
        self.__arrow_c_stream__ = source.__arrow_c_stream__


class OneArray:
    def __init__(self, source):
        self.__arrow_c_array__ = source.__arrow_c_array__


def in_batches():
    return pa.Table.from_batches(pa.table(ROWS).to_batches(3))


def plain(column):
    if isinstance(column, pd.Series):
        return column.astype(object).where(column.notna(), None).tolist()
    return pl.Series.to_list(column) if isinstance(column, pl.Series) else column.to_pylist()


TABLES = {
    "pandas, masked": (lambda: pd.DataFrame({name: pd.array(values) for name, values in ROWS.items()}), pd.DataFrame),
    "pandas, Arrow": (lambda: in_batches().to_pandas(types_mapper=pd.ArrowDtype), pd.DataFrame),
    "pandas, objects": (lambda: pd.DataFrame(ROWS, dtype=object), pd.DataFrame),
    "pandas, categories": (
        lambda: pd.DataFrame({name: pd.Categorical(pd.array(values)) for name, values in ROWS.items()}),
        pd.DataFrame,
    ),
    "Polars": (lambda: pl.from_arrow(in_batches(), rechunk=False), pl.DataFrame),
    "table": (in_batches, pa.Table),
    "batch": (lambda: pa.record_batch(ROWS), pa.RecordBatch),
    "reader": (lambda: in_batches().to_reader(), pa.Table),
}


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_gets_its_own_kind_back(kind):
    make, class_ = TABLES[kind]
    result = tv.evaluate(SOURCE, make())
    assert type(result) is class_
    assert {name: plain(result[name]) for name in EXPECTED} == tv.to_python(result) == EXPECTED
    assert type(tv.evaluate("n + 1", make())) is type(result["m"])
    assert tv.evaluate("sum(n)", make()) == 2**53 + 5

    program = tv.compile(SOURCE, {"n": "i64", "x": "f64", "s": "str"})
    outputs = program.run(make()).outputs
    assert {name: plain(column) for name, column in outputs.items()} == EXPECTED
    if kind != "reader":
        outputs = program(*(make()[name] for name in ROWS))
        assert {name: plain(column) for name, column in outputs.items()} == EXPECTED


@pytest.mark.parametrize("kind", [kind for kind in TABLES if kind not in ("reader", "pandas, objects")])
def test_a_table_with_no_rows(kind):
    result = tv.evaluate(SOURCE, TABLES[kind][0]()[:0])
    assert tv.to_python(result) == {"m": [], "big": [], "t": []}


def test_any_producer_of_capsules():
    for producer in Stream(in_batches()), OneArray(pa.record_batch(ROWS)), Stream(pl.DataFrame(ROWS)):
        assert tv.to_python(tv.evaluate(SOURCE, producer)) == EXPECTED
    columns = {"n": Stream(in_batches()["n"]), "x": OneArray(pa.array(ROWS["x"])), "s": Stream(pl.Series(ROWS["s"]))}
    assert tv.to_python(tv.evaluate(SOURCE, columns)) == EXPECTED
    # A struct's own offset and nulls apply to its fields.
    struct = pa.StructArray.from_arrays([pa.array(range(20))[3:]], ["k"], mask=pa.array(np.arange(17) == 10))
    assert tv.evaluate("k", struct[9:12]).tolist() == [12, None, 14]


def test_a_bad_producer():
    def batches():
        yield pa.record_batch({"k": [1]})
        raise RuntimeError("the disk is gone")

    with pytest.raises(OSError, match="the disk is gone"):
        tv.evaluate("k", Stream(pa.RecordBatchReader.from_batches(pa.schema({"k": pa.int64()}), batches())))
    broken = OneArray(pa.array([1]))
    used = broken.__arrow_c_array__()
    for capsules in (1, 2), None, used[::-1]:
        broken.__arrow_c_array__ = lambda capsules=capsules: capsules
        with pytest.raises(tv.UnsupportedError, match="input 'k': the OneArray does not give Arrow data"):
            tv.evaluate("k", {"k": broken})
    broken.__arrow_c_array__ = lambda: used
    assert tv.evaluate("k", {"k": broken}).tolist() == [1]
    with pytest.raises(tv.UnsupportedError, match="used already"):
        tv.evaluate("k", {"k": broken})
    with pytest.raises(tv.ConversionError, match="outside its dictionary of 1"):
        tv.evaluate("k", {"k": pa.DictionaryArray.from_arrays([0, 5], ["a"], safe=False)})
    with pytest.raises(tv.TypeMismatch, match="or a table"):
        tv.evaluate("k", pa.array([1]))


def random_chunks(random, values, type_):
    """Chunks of uneven lengths, each a slice of something longer, and some behind a dictionary."""
    cuts = [0, *sorted(random.integers(0, len(values), 6)), len(values)]
    chunks = [pa.array(values[:3] + values[start:stop], type_)[3:] for start, stop in itertools.pairwise(cuts)]
    if random.random() < 0.4 and type_ != pa.string_view():
        chunks = [chunk.dictionary_encode(random.choice(["mask", "encode"])) for chunk in chunks]
    return pa.chunked_array(chunks)


@pytest.mark.parametrize("seed", range(12))
def test_chunks_that_do_not_line_up(seed):
    random, rows = np.random.default_rng(seed), 20_000
    tv.set_num_threads(1 + seed % 3)

    def some_none(values):
        return np.where(random.random(rows) < 0.1 * (seed % 2), None, values.astype(object)).tolist()

    a, b, c = (
        some_none(random.integers(-99, 99, rows)),
        some_none(random.random(rows)),
        some_none(random.random(rows) < 0.5),
    )
    s = some_none(np.array(["é" * k for k in range(12)])[random.integers(0, 12, rows)])
    inputs = {
        "a": random_chunks(random, a, [pa.int8(), pa.int32(), pa.int64()][seed % 3]),
        "b": random_chunks(random, b, pa.float64()),
        "c": random_chunks(random, c, pa.bool_()),
        "s": random_chunks(random, s, [pa.string(), pa.large_string(), pa.string_view()][seed % 3]),
    }
    expected = [
        None if pick is None or None in ((x, y) if pick else (t,)) else x * y if pick else len(t)
        for x, y, pick, t in zip(a, b, c, s, strict=True)
    ]
    assert tv.evaluate("a * b if c else len(s) as f64", inputs).to_pylist() == expected
    assert tv.evaluate("s[::-1]", inputs).to_pylist() == s[::-1]
    joined = np.ma.masked_invalid(np.array(b, float))
    assert tv.evaluate("sum(b)", inputs) == tv.evaluate("sum(b)", {"b": joined})
    scales = np.array([[1.0], [2.0], [4.0]])
    assert tv.evaluate("b * k", {**inputs, "k": scales}).tolist() == (joined * scales).tolist()
    assert tv.evaluate("reshape(b, (-1, 1)) * [1, 2]", inputs).tolist() == (joined[:, None] * [1, 2]).tolist()


def test_chunks_wherever_an_array_goes():
    chunks = pa.chunked_array([[1.0, 2.0], [], [300.0]])
    assert tv.cast(chunks, "i8", overflow="saturate").tolist() == [1, 2, 127]
    assert tv.convert(chunks, "str").tolist() == ["1.0", "2.0", "300.0"]
    assert tv.compile("vec_sum(v)", {"v": "vec_f64"})(chunks) == 303
    assert tv.evaluate("x + y", {"x": pa.chunked_array([[], [5.0]], "f8"), "y": chunks}).to_pylist() == [6, 7, 305]
    with pytest.raises(tv.ConversionError, match="row 2"):
        tv.evaluate("x as u8", {"x": chunks})
    result = tv.compile("y := x as u8; y + 1", {"x": "f64"}).run({"x": chunks[:2]}, trace=True)
    assert (result.values["y"].to_pylist(), result.outputs["result"].to_pylist()) == ([1, 2], [2, 3])
    out = np.zeros(3)
    assert tv.evaluate("x * 2", {"x": chunks}, out=out) is out
    assert out.tolist() == [2, 4, 600]


@pytest.mark.measures_process
@pytest.mark.parametrize("source", ["sum(x)", "sum(len(s))", "sum(len(k))"])
@pytest.mark.parametrize("convert", [pa.table, lambda table: pl.from_arrow(table, rechunk=False)], ids=["pa", "pl"])
def test_chunks_are_not_joined(source, convert):
    half = pa.table({"x": np.full(10**6, 16), "s": pa.repeat("sixteen letters!", 10**6)})
    half = half.append_column("k", half["s"].dictionary_encode())
    table = convert(pa.concat_tables([half, half[1:]]))
    tv.evaluate(source, table)
    tracemalloc.start()
    try:
        assert tv.evaluate(source, table) == 16 * (2 * 10**6 - 1)
        assert tracemalloc.get_traced_memory()[1] < 10**5
    finally:
        tracemalloc.stop()


def test_arrow_memory_is_held_and_then_released():
    gc.collect()
    before = pa.total_allocated_bytes()
    view = tv.evaluate("x[1:]", {"x": pa.array(range(1000))})
    gc.collect()
    assert pa.total_allocated_bytes() > before
    assert view.to_pylist() == list(range(1, 1000))
    del view
    gc.collect()
    assert pa.total_allocated_bytes() == before


def test_lists():
    values = [[1.0, 2.0], None, [3.0, 4.5]]
    total = tv.compile("vec_sum(v)", {"v": "vec_f64"})
    for type_ in pa.list_(pa.float64()), pa.list_view(pa.float64()), pa.list_(pa.float64(), 2):
        column = pa.array(values, type_)
        assert total(pa.chunked_array([column, column[1:]])).to_pylist() == [3, None, 7.5, None, 7.5]
    for dtype in pl.List(pl.Float64), pl.Array(pl.Float64, 2):
        assert total(pl.Series(values, dtype=dtype)).to_list() == [3, None, 7.5]
    assert tv.evaluate("v", {"v": pa.array(values)}).to_pylist() == values
    assert tv.evaluate("v", {"v": pl.Series(values)}).to_list() == values
    assert tv.evaluate("v", {"v": pa.array([[255], []], pa.list_(pa.uint8()))}).to_pylist() == [[255], []]
    assert tv.evaluate("m @ [1, 2]", {"m": pl.Series(values[::2], dtype=pl.Array(float, 2))}).to_list() == [5, 12]


def test_the_index_is_kept():
    index = pd.MultiIndex.from_tuples([("b", 1), ("a", 1), ("a", 1)])
    frame = pd.DataFrame({"a": np.array([1, 2, 3], np.uint8), "when": pd.Timestamp(0), pd.NA: 0}, index)
    assert_series_equal(tv.evaluate("a * 2", frame), (frame.a * 2).rename(None))
    named = tv.evaluate("output y := a + b", {"a": frame.a, "b": pl.Series([1, 1, 1])})
    assert_series_equal(named, pd.Series([2, 3, 4], index, name="y"))
    both = tv.evaluate("output y := a / 2; output z := a > 1", frame)
    assert_frame_equal(both, pd.DataFrame({"y": frame.a / 2, "z": frame.a > 1}))
    mixed = tv.evaluate("output y := a; output total := sum(a); output part := a[1:]", frame)
    assert (type(mixed["y"]), mixed["total"], type(mixed["part"])) == (pd.Series, 6, np.ndarray)
    assert tv.evaluate("a + 1", frame.iloc[2]) == 4


def test_pandas_dtypes_follow_dtypes_and_not_values():
    text = "string" if pd.__version__.startswith("2.") else "str"
    for dtype, values, result in [
        ("int64", [1, 2], "int64"), ("Int16", [1, 2], "Int16"), ("Float32", [1, 2], "Float32"),
        ("int8[pyarrow]", [1, 2], "Int8"), ("boolean", [True, False], "boolean"), ("category", [1, 2], "Int64"),
        ("object", [1, 2], "Int64"), ("string[python]", ["a", "b"], text), ("Sparse[int]", [0, 2], "int64"),
    ]:  # fmt: skip
        made = tv.evaluate("x", {"x": pd.Series(values, dtype=dtype)})
        assert (str(made.dtype), made.tolist()) == (result, values)
    for dtype in text, "string[python]", "string[pyarrow]":
        assert plain(tv.evaluate("len(s)", {"s": pd.Series([None, None], dtype=dtype)})) == [None, None]
    with pytest.warns(tv.AmbiguityWarning):
        assert tv.evaluate("only_nan is None", {"only_nan": pd.Series([np.nan])}).tolist() == [False]
    assert plain(tv.evaluate("x + y", {"x": pd.Series([1]), "y": pd.NA})) == [None]
    assert tv.evaluate("x + 1", {"x": pd.array([1, None])}).tolist() == [2, pd.NA]
    assert tv.evaluate("x + 1", {"x": pd.RangeIndex(2)}).tolist() == [1, 2]
    assert tv.evaluate("x", {"x": pd.Categorical([b"a", None, b"b"])}).tolist() == [b"a", None, b"b"]


def test_results_can_be_changed_by_themselves():
    frame = pd.DataFrame({"a": pd.array([1, None, 3]), "b": [1.0, 2.0, 3.0]})
    before = frame.copy(deep=True)
    result = tv.evaluate("output p := a + 1; output q := a + 1; output r := a; output s := b[::-1]", frame)
    for name in "prs":
        result.loc[0, name] = None
        result.loc[1, name] = 9
    assert plain(result.q) == [2, None, 4]
    assert_frame_equal(frame, before)


def test_failing_rows_become_nulls():
    program = tv.compile("100 // n", {"n": "i32"})
    for table in pd.DataFrame({"n": [5, 0]}), pl.DataFrame({"n": [5, 0]}), pa.table({"n": [5, 0]}):
        result = program.run(table, errors="none")
        assert (plain(result.outputs["result"]), result.failed.tolist()) == ([20, None], [False, True])
        with pytest.raises(tv.EvalError, match="row 1"):
            program.run(table)


@pytest.mark.parametrize("make", [pd.Series, pl.Series, pa.array], ids=["pandas", "Polars", "Arrow"])
def test_types_that_tables_lack(make):
    x = make([1.0, 3.3])

    def result(source, value=x):
        return plain(tv.evaluate(source, {"x": value}))

    assert result("cast(x, f8e4m3fn)") == result(f"cast(x, {tv.Type(tv.FloatFormat(4, 3))})") == [1, 3.25]
    assert result("cast(x, i4)") == [1, 3]
    assert result("x as f16") == [1, float(np.float16(3.3))]
    assert result("b'a' if x > 2 else b''") == [b"", b"a"]
    assert [plain(part) for part in tv.evaluate("(x, x > 2)", {"x": x})] == [[1, 3.3], [False, True]]
    assert result("x as json") == [1, 3.3]
    unheld = {"x as i128 << 100": [2**100, 3 * 2**100], "x * 1j": [1j, 3.3j], "(x > 2) as json": [False, True]}
    for source, expected in unheld.items():
        if make is pa.array:
            with pytest.raises(tv.UnsupportedError, match="no Arrow column holds; write"):
                result(source)
        else:
            assert result(source) == expected


def test_polars_own_types():
    assert tv.evaluate("x + 1", {"x": pl.Series([2**100, None], dtype=pl.Int128)}).to_list() == [2**100 + 1, None]
    assert tv.evaluate("output y := x", {"x": pl.Series([1])}).name == "y"
    for dtype in pl.Categorical, pl.Enum(["b", "a"]), pl.Object:
        assert tv.evaluate("s + 'x'", {"s": pl.Series(["a", None, "b"], dtype=dtype)}).to_list() == ["ax", None, "bx"]
    assert tv.evaluate("x is None", {"x": pl.Series([None, None])}).to_list() == [True, True]


def test_labels_must_agree():
    a, b = pd.Series([1, 2], ["p", "q"]), pd.Series([10, 20], ["q", "p"])
    program = tv.compile("a + b", {"a": "i64", "b": "i64"})
    for call in (
        lambda: tv.evaluate("a + b", {"a": a, "b": b}),
        lambda: program(a, b),
        lambda: program.run({"a": a, "b": b}),
    ):
        with pytest.raises(tv.ShapeError, match="'a' and 'b' have different indexes"):
            call()
    with pytest.raises(tv.ShapeError, match="different indexes"):
        tv.evaluate("t[0] + t[1]", {"t": (a, b)})
    assert program(a, b.sort_index()).to_dict() == {"p": 21, "q": 12}
    assert tv.evaluate("a * 2", {"a": a, "b": b}).to_dict() == {"p": 2, "q": 4}
    look_up = tv.compile("t[i]", {"t": "i64[?]", "i": "i64"})
    with pytest.warns(tv.AmbiguityWarning):
        assert look_up(b, a - 1).to_dict() == {"p": 10, "q": 20}
    assert type(look_up(b, np.array([1, 0]))) is np.ndarray

    grid = xr.DataArray(np.ones((2, 2)), {"y": [0, 1]}, ("x", "y"))
    assert tv.evaluate("g + h", xr.Dataset({"g": grid, "h": grid[0]})).tolist() == [[2, 2], [2, 2]]
    for other, cause in (
        (grid.T, "dimension 'y' of 'g'"),
        (grid[:, 0], "dimension"),
        (grid[:, ::-1], "indexes"),
        (a, "indexes"),
    ):
        with pytest.raises(tv.ShapeError, match=cause):
            tv.evaluate("g + h", {"g": grid, "h": other})
    frame = pd.DataFrame(np.eye(2), columns=["p", "q"])
    assert tv.evaluate("m * a", {"m": frame, "a": a}).tolist() == [[1, 0], [0, 2]]
    with pytest.raises(tv.ShapeError, match="indexes"):
        tv.evaluate("m * b", {"m": frame, "b": b})


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(pd.period_range("2020", periods=1)),
        pd.Series(pd.interval_range(0, 1)),
        pa.array(pd.Series(pd.period_range("2020", periods=1))),
        pa.StructArray.from_arrays([pa.array(pd.Series(pd.period_range("2020", periods=1)))], ["a"]),
    ],
    ids=lambda column: str(getattr(column, "dtype", "extension")),
)
def test_types_that_tyval_lacks(column):
    with pytest.raises(tv.UnsupportedError, match="input 'x'"):
        tv.evaluate("x", {"x": column})


def test_bad_tables():
    twice = pa.table([[1], [2], [3]], ["a", "a", "price"])
    for table in twice, pd.DataFrame([[1, 2, 3]], columns=twice.column_names), Stream(twice):
        assert tv.evaluate("sum(price)", table) == 3
        with pytest.raises(tv.TypeMismatch, match="2 columns named 'a'"):
            tv.evaluate("a", table)
        with pytest.raises(tv.UnknownName, match="did you mean 'price'"):
            tv.evaluate("prise", table)
    with pytest.raises(tv.UnsupportedError, match="collect"):
        tv.evaluate("a", pl.LazyFrame({"a": [1]}))
    with pytest.raises(tv.TypeMismatch, match="one NumPy dtype"):
        tv.evaluate("m", {"m": pd.DataFrame({"a": [2**53 + 1], "b": [0.5]})})
    with pytest.raises(tv.ConversionError, match="surrogate"):
        tv.evaluate("s", {"s": pd.Series(["\ud800"], dtype="string[python]")})


WITHOUT_PYARROW = """
import sys, tyval as tv
assert not {"pandas", "polars", "pyarrow", "dask", "scipy", "xarray"} & set(sys.modules)
class Absent:
    def find_spec(name, *_):
        if name == "pyarrow":
            raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, Absent)
import pandas as pd, polars as pl
for library in pl, pd:
    kept = tv.evaluate("output t := s + '!'; output n := len(s)", library.DataFrame({"s": ["ab", None]}))
    assert type(kept) is library.DataFrame and tv.to_python(kept) == {"t": ["ab!", None], "n": [2, None]}
kept = tv.evaluate("x + 1", {"x": pl.Series([1])})
"""


def test_no_library_is_imported_early_and_pyarrow_is_not_needed():
    environment = os.environ | {"PYTHONPATH": str(Path(tv.__file__).parent.parent)}
    done = subprocess.run([sys.executable, "-c", WITHOUT_PYARROW], env=environment, capture_output=True, timeout=120)
    assert (done.returncode, done.stderr.decode()) == (0, "")
