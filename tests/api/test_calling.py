"""`values`, `rows`, `nan`, `errors` and `schema`; a program as a function; and notebooks."""

import datetime
import inspect
import math
import pickle
import subprocess
import sys
from decimal import Decimal
from html.parser import HTMLParser

import numpy as np
import pytest

import tyval as tv
from tyval._tools.cli import main

pd, pl, pa = map(pytest.importorskip, ("pandas", "polars", "pyarrow"))
pytestmark = pytest.mark.filterwarnings("error::tyval.AmbiguityWarning")

COLUMNS = {"code": ["abc", "def", "a"], "x": [1.0, math.nan, 3.0], "n": [5, 0, 2]}


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame, pa.table, dict], ids=["pandas", "polars", "arrow", "dict"])
def table(request):
    return request.param({name: np.array(rows) for name, rows in COLUMNS.items()})


def got(*args, **options):
    """The first call goes the long way, and the second a short one."""
    first, second = (tv.to_python(tv.evaluate(*args, **options)) for _ in range(2))
    assert repr(first) == repr(second)
    return first


def test_values_are_further_inputs(table):
    assert got("n + k", table, {"k": 1}) == [6, 1, 3]
    assert got("n + k", table, {"k": 0.5}) == [5.5, 0.5, 2.5]
    assert got("n + k", table, {"k": np.array([1, 2, 3])}) == [6, 2, 5]
    assert type(tv.evaluate("n + k", table, {"k": 1})) is type(tv.evaluate("n + 1", table))
    for _ in range(2):
        both = tv.evaluate("output a := n + k; output b := n * k", table, {"k": 2})
        assert type(both) is type(table)
        assert tv.to_python(both) == {"a": [7, 2, 4], "b": [10, 0, 4]}
    with pytest.raises(tv.TypeMismatch, match="'n' is both a column and one of the values"):
        tv.evaluate("n + k", table, {"k": 1, "n": 2})
    with pytest.raises(tv.TypeMismatch, match="values must be a mapping"):
        tv.evaluate("n", table, [1])


def test_inputs_may_have_the_names_of_options():
    inputs = {"values": 1, "rows": 2, "nan": 3, "errors": 4}
    assert got("values + rows + nan + errors", inputs) == 10
    assert tv.compile("values + rows + nan + errors", dict.fromkeys(inputs, "i64"))(**inputs) == 10


@pytest.mark.parametrize("rows", [False, True])
@pytest.mark.parametrize("nan", ["keep", "none"])
@pytest.mark.parametrize(
    "make", [set, frozenset, list, tuple, np.array, pl.Series, pa.array, pd.Index, lambda m: pd.Series(m, [7, 9])]
)
def test_in_takes_any_collection(make, rows, nan):
    frame = pd.DataFrame(COLUMNS)
    for name, members in ("n", [5, 2]), ("code", ["abc", "a"]), ("x", [1.0, 3.0]):
        missing = None if (name, nan) == ("x", "none") else False
        assert got(f"{name} in m", frame, {"m": make(members)}, rows=rows, nan=nan) == [True, missing, True]


def test_errors_none(table):
    assert got("10 // n", table, errors="none") == [2, None, 5]
    assert got("output a := 10 // n; output b := n", table, errors="none") == {"a": [2, None, 5], "b": [5, None, 2]}
    assert got("sum(10 // n)", table, errors="none") is None
    assert got("1 // k", None, {"k": 0}, errors="none") is None
    with pytest.raises(tv.EvalError):
        tv.evaluate("10 // n", table)


@pytest.mark.parametrize("option", [{"errors": "skip"}, {"nan": None, "rows": "yes"}, {"nan": "null"}])
def test_bad_options(option):
    with pytest.raises((TypeError, ValueError), match="must be"):
        tv.evaluate("1", **option)


def test_rows(table):
    assert got("code[:k]", table, {"k": 2}, rows=True) == ["ab", "de", "a"]
    assert got("'b' in code", table, rows=True) == [True, False, False]
    assert got("names[n % 2]", table, {"names": ["even", "odd"]}, rows=True) == ["odd", "even", "even"]
    assert got("n * w", table, {"w": np.array([1, 2, 3])}, rows=True) == [5, 0, 6]
    with pytest.raises(tv.ShapeError, match="takes a tensor"):
        tv.evaluate("sum(n)", table, rows=True)


def test_rows_of_a_matrix():
    matrix = np.arange(4.0).reshape(2, 2)
    assert got("m * k", {"m": matrix}, {"k": 2}, rows=True) == [[0, 2], [4, 6]]
    structured = np.array([(row,) for row in matrix], [("m", "f8", 2)])
    assert got("m[k]", structured, {"k": 1}, rows=True) == [1, 3]


def test_rows_tells_columns_from_values():
    texts = pl.Series(["ab", "c"])
    assert got("'a' in s", {"s": texts}, rows=True) == [True, False]
    assert got("'a' in s", {}, {"s": texts}, rows=True) is False
    assert got("'a' in s", {"s": texts}, rows=True) == [True, False]


def test_rows_of_nested_columns():
    frame = pd.DataFrame({"doc": [{"items": [1, 2]}, {"items": [4]}], "none": [None, None]})
    assert got("sum(i as i64 for i in doc.items)", frame, rows=True) == [3, 4]
    assert got("len(none)", frame, rows=True) == [None, None]
    assert got("o.k as i64", {"o": [{"k": 1}, {"k": 2}]}, rows=True) == [1, 2]
    for dtype in pl.List(pl.Float64), pl.Array(pl.Float64, 2):
        assert got("v[1]", pl.DataFrame({"v": [[1.0, 2.0], [3.0, 4.0]]}, {"v": dtype}), rows=True) == [2, 4]


def test_nan_none(table):
    assert got("default_or(x, 0)", table, nan="none") == [1, 0, 3]
    assert got("x is None", table, nan="none", rows=True) == [False, True, False]
    assert got("mean(x)", table, nan="none") == 2
    assert got("isnan(x * inf * 0)", table, nan="none") == [True, None, True]
    assert got("default_or(k, 7)", table, {"k": math.nan}, nan="none") == 7
    assert math.isnan(got("mean(x)", table))


@pytest.mark.parametrize("engine", ["interpreter", "native"])
@pytest.mark.parametrize("type_", ["f64", "f16", "bf16", "i64", "decimal(5, 0)"])
def test_nan_none_in_a_program(type_, engine):
    if engine == "native":
        pytest.importorskip("llvmlite")
    program = tv.compile("default_or(x, k)", {"x": type_, "k": type_}, nan="none", engine=engine)
    column = np.array([1.0, math.nan])
    for each in program, pickle.loads(pickle.dumps(program)):
        assert [each(x, 7) for x in (1.0, math.nan, 1.0, math.nan, np.float32("nan"))] == [1, 7, 1, 7, 7]
        assert tv.to_python(each([1, math.nan, None], 7)) == [1, 7, 7]
        assert tv.to_python(each(column, 7)) == tv.to_python(each(pl.Series(column), 7)) == [1, 7]
    assert tv.to_python(program.run({"x": column, "k": 7}, trace=True).outputs) == {"result": [1, 7]}
    residual = program.specialize({"k": 7}).program
    assert residual(math.nan) == pickle.loads(pickle.dumps(residual))(math.nan) == 7
    assert program.specialize({"x": math.nan}).program(7) == 7
    kernel = program.kernel()
    kernel.set("x", math.nan)
    kernel.set("k", 7)
    assert kernel.get("result") == 7
    whole = tv.compile("output total := sum(x); output same := x", {"x": f"{type_}[N]"}, nan="none", engine=engine)
    assert tv.to_python(whole(column)) == {"total": 1, "same": [1, None]}


@pytest.mark.parametrize(
    "type_, given, expected",
    [
        ("{a: f64, n: i64, s: str}", {"a": math.nan, "n": math.nan, "s": "x"}, {"a": None, "n": None, "s": "x"}),
        ("list[f32]", [1.0, math.nan, None], [1.0, None, None]),
        ("list[{p: list[f64]}]", [{"p": [math.nan]}, None, {"p": None}], [{"p": [None]}, None, {"p": None}]),
        ("dict[str, f64]", {"a": math.nan, "b": 2.0}, {"a": None, "b": 2.0}),
        ("(f64, str)", (math.nan, "x"), (None, "x")),
    ],
)
def test_nan_none_inside_records_and_collections(type_, given, expected):
    program = tv.compile("v", {"v": type_}, nan="none")
    for each in program, pickle.loads(pickle.dumps(program)), tv.compile(program.to_source()):
        assert [each(given), each(given), each(None)] == [expected, expected, None]
    assert program.specialize({"v": given}).program() == expected


def test_nan_none_in_nested_columns():
    frame = pl.DataFrame(
        {"o": [{"n": 2.0, "items": [{"p": math.nan}, {"p": 1.5}]}, {"n": math.nan, "items": []}, None]}
    )
    for table in frame, frame.to_arrow():
        assert got("sum(item.p for item in o.items)", table, nan="none") == [1.5, 0, None]
        assert got("o.n", table, nan="none") == got("input o: {n: i64}; o.n", table, nan="none") == [2, None, None]
    program = tv.compile("o.a", {"o": "{a: f64, unread: f64}"}, nan="none")
    assert program({"a": math.nan, "unread": object()}) is None


@pytest.mark.parametrize("source", ["mean(x)", "x[x > 0]", "count(x)", "x - max(x, by=x)"])
def test_looking_down_a_column_blames_rows(source, tmp_path, capsys):
    with pytest.raises(tv.Error, match=r"^[^;]*; with rows=True a name is one row's value"):
        tv.evaluate(source, {"x": np.ones(3)}, rows=True)
    (path := tmp_path / "d.csv").write_text("x\n1.5\n")
    assert main(["run", source, str(path), "--rows"]) == 1
    assert "with --rows a name is one row's value" in capsys.readouterr().err


def test_nan_none_in_text_and_functions():
    program = tv.compile("fn f(y: f64) -> f64 = default_or(y, 7); f(x)", {"x": "f64"}, nan="none")
    assert tv.compile(program.to_source())(math.nan) == program.function("f")(math.nan) == 7


def test_the_command_has_rows_and_nan(tmp_path, capsys):
    (path := tmp_path / "d.csv").write_text("code,x\nabc,1.5\ndef,nan\n")
    assert main(["run", "code[:2]", str(path), "--rows"]) == 0
    assert main(["run", "default_or(x, 0)", str(path), "--nan", "none"]) == 0
    assert capsys.readouterr().out.split() == ["result", "ab", "de", "result", "1.5", "0.0"]


def test_schema():
    frame = pl.DataFrame(
        {
            "s": ["abc"],
            "n": pl.Series([1], dtype=pl.UInt8),
            "d": [datetime.date(2024, 2, 29)],
            "m": pl.Series([Decimal("1.50")], dtype=pl.Decimal(9, 2)),
            "e": pl.Series(["b"], dtype=pl.Enum(["b", "a"])),
        }
    )
    wanted = {"s": "str", "n": "u8", "d": "date", "m": "decimal(9, 2)", "e": "enum('b', 'a')"}
    for each in frame, frame.lazy(), frame.schema, frame.to_arrow():
        assert tv.schema(each) == {name: tv.Type(spec) for name, spec in wanted.items()}
    assert tv.compile("'b' in s and d.day > n", tv.schema(frame)).run(frame).outputs["result"].to_list() == [True]
    with pytest.raises(tv.UnsupportedError, match="column 'e': only its rows"):
        tv.schema(frame.to_arrow().schema)
    reader = pa.table({"n": [1]}).to_reader()
    assert tv.schema(reader) == {"n": tv.Type("i64")}
    assert reader.read_all().num_rows == 1
    with pytest.raises(tv.UnsupportedError, match="column 'p'"):
        tv.schema(pd.DataFrame({"p": pd.period_range("2020", periods=1)}))


def test_a_signature_and_a_name(tmp_path):
    program = tv.compile(
        "input a: i64 = 1; input `b c`: i64; input d: i64; input e: i64 = 2; output z := a + `b c` + d + e"
    )
    shown = [(p.name, p.kind == p.POSITIONAL_ONLY, p.default) for p in inspect.signature(program).parameters.values()]
    empty = inspect.Parameter.empty
    assert shown == [("a", True, empty), ("input_1", True, empty), ("d", False, empty), ("e", False, 2)]
    (path := tmp_path / "vat.tv").write_text("1")
    assert (program.__name__, tv.load(path).__name__, tv.compile("1").__name__) == ("z", "vat", "program")
    assert tv.Program.__name__ == "Program"
    assert "module" in inspect.signature(tv.Program).parameters


def test_tools_that_take_a_function():
    optimize, xr, da = map(pytest.importorskip, ("scipy.optimize", "xarray", "dask.array"))
    line, x = tv.compile("a * x + b", {"x": "f64", "a": "f64", "b": "f64"}), np.arange(4.0)
    np.testing.assert_allclose(optimize.curve_fit(line, x, 2 * x + 1 + [0, 1e-9, 0, 0])[0], [2, 1])
    labelled = xr.DataArray(x, dims="i")
    xr.testing.assert_equal(xr.apply_ufunc(line, labelled, 2, 1), 2 * labelled + 1)
    lazy = xr.apply_ufunc(line, labelled.chunk(2), 2, 1, dask="parallelized")
    xr.testing.assert_equal(lazy.compute(scheduler="sync"), 2 * labelled + 1)
    lazy = da.apply_gufunc(tv.compile("x * 2", {"x": "f64"}), "()->()", da.ones(4, chunks=2), output_dtypes=float)
    assert lazy.compute(scheduler="sync").tolist() == [2.0] * 4


def test_map_batches():
    frame = pl.DataFrame({"a": [3, None], "b": [2, 5]})
    # Polars' made-up rows are ones.
    share = tv.compile("10 // (a - 1)", {"a": "i64"})
    assert frame.select(pl.col("a").map_batches(share)).to_series().to_list() == [5, None]
    assert frame.select(pl.col("a").map_batches(share, pl.Int64)).to_series().to_list() == [5, None]
    less = tv.compile("a - b", {"a": "i64", "b": "i64"})
    for expression in pl.map_batches(["a", "b"], less), pl.struct("b", "a").map_batches(less):
        assert frame.lazy().select(expression).collect().to_series().to_list() == [1, None]
    assert frame.select(pl.col("b").map_batches(tv.compile("sum(b)", {"b": "i64[N]"}), returns_scalar=True)).item() == 7


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data + " "


def test_html_escapes_what_users_wrote():
    name = "<img src=x>"
    program = tv.compile(f"output `{name}` := s + '<script>' + (1 // n) as str", {"s": "str", "n": "i64"})
    result = program.run({"s": ["<img>"] * 100, "n": np.arange(100)}, errors="none", trace=True)
    for shown in program, result, program.specialize({"n": 1}).program, tv.audit({name: np.ones(3)}, "f16"):
        page = Page(shown)
        assert name in page.text
        assert "table" in page.tags
        assert page.tags.isdisjoint({"img", "script"})
    assert "None, '<img><script>1', '<img><script>0'" in Page(result).text
    assert "1 row failed" in Page(result).text


def test_html_shows_a_few_rows(table):
    assert "6, 1, 3 (shape" in Page(tv.compile("n + 1", {"n": "i64"}).run(table)).text
    assert len(tv.compile("x", {"x": "f64"}).run({"x": np.zeros((300, 300))})._repr_html_()) < 1000


def test_ipython_shows_the_caret_and_only_the_users_frames(tmp_path):
    pytest.importorskip("IPython")
    cell = "import tyval\ntyval.evaluate('1 + prce', {'price': 2})"
    command = [sys.executable, "-m", "IPython", f"--ipython-dir={tmp_path}", "-c", cell]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False).stdout
    assert "did you mean 'price'?\n  at line 1, column 5\n    1 + prce\n        ^^^^" in shown
    assert shown.count('File "') == 1


@pytest.mark.parametrize("make", [pl.Series, pa.array])
@pytest.mark.parametrize("rows", [[[1, None], None], [{"a": 1, "b": ["x"]}, None]])
def test_nested_columns_become_python_data(make, rows):
    assert tv.to_python(make(rows)) == rows
    same = tv.compile("x", tv.schema({"x": make(rows)}))
    assert f"{rows[0]}, None" in Page(same.run({"x": make(rows)})).text
