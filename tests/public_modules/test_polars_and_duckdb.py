"""Programs inside Polars' expressions and DuckDB's SQL, against what those compute themselves."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pytest

import tyval as tv

pl = pytest.importorskip("polars", "2.2")
duckdb = pytest.importorskip("duckdb")
from polars.testing import assert_frame_equal  # noqa: E402

from tyval.duckdb import register  # noqa: E402
from tyval.polars import expr  # noqa: E402

FRAME = pl.DataFrame(
    {"x": [3.0, None, 1.0, 8.0, 5.0, 2.0], "n": [1, 2, 0, 4, 5, 6], "g": ["a", "b", "a", None, "b", "a"]}
)
X, N = pl.col("x"), pl.col("n")
TYPED = pl.DataFrame(
    {
        "day": [dt.date(2024, 2, 29), None],
        "clock": [dt.time(1, 2, 3), None],
        "moment": [dt.datetime(2024, 3, 31, 1, 30), None],
        "zoned": pl.Series([dt.datetime(2024, 3, 31, 1, 30), None]).dt.replace_time_zone("Europe/Berlin"),
        "span": [dt.timedelta(days=2, microseconds=3), None],
        "money": pl.Series([Decimal("1.25"), None], dtype=pl.Decimal(9, 2)),
        "level": pl.Series(["it's", None], dtype=pl.Enum(["low", "it's"])),
        "small": pl.Series([200, None], dtype=pl.UInt8),
        "single": pl.Series([1.5, None], dtype=pl.Float32),
        "flag": [True, None],
        "blob": [b"\xff", None],
        "text": ["é", None],
        "vec": [[1.0, 2.0], None],
        "texts": [["a", None], None],
        "order": [{"id": 1, "items": [{"sku": "a", "day": dt.date(2024, 1, 1)}]}, None],
    }
)


@pytest.mark.parametrize(
    "text, own",
    [
        ("x * 2 + n", X * 2 + N),
        ("x > 1.5 and g != 'b'", (X > 1.5) & (pl.col("g") != "b")),
        ("x - mean(x)", X - X.mean()),
        ("sum(n)", N.sum()),
        ("max(g)", pl.col("g").max()),
        ("cumsum(n)", N.cum_sum()),
        ("n[::-1]", N.reverse()),
        ("x - shift(x)", X - X.shift()),
        ("x - mean(x, by=n % 2)", X - X.mean().over(N % 2)),
        ("fill_forward(x)", X.forward_fill()),
        ("sort(n)", N.sort()),
        ("median(x)", X.median()),
        ("n + size(n)", N + pl.len()),
        ("input n: i64[K]; n + K", N + pl.len()),
        ("n + arange(size(n))", N + pl.int_range(pl.len())),
        ("input n: i64; input x: f64[K]; n + sum(x)", N + X.sum()),
        ("1 + 2", pl.lit(3, pl.Int64)),
    ],
)
def test_polars_gives_the_same_in_every_context(text, own):
    parts = pl.concat([FRAME.lazy()] * 3)
    contexts = [
        lambda e: parts.select(y=e),
        lambda e: parts.with_columns(y=e).filter(N > 1).head(7),
        lambda e: parts.with_columns(y=e.over("g")),
        lambda e: parts.group_by("g", maintain_order=True).agg(y=e),
        lambda e: parts.clear().select(y=e),
    ]
    for context in contexts:
        wanted = context(own).collect()
        assert context(expr(text)).collect_schema() == wanted.schema
        for engine in "in-memory", "streaming":
            assert_frame_equal(context(expr(text)).collect(engine=engine), wanted)


def test_only_a_row_wise_program_runs_in_batches():
    frame, are_whole = pl.DataFrame({"n": np.arange(1000)}).lazy(), []
    with pl.Config(streaming_chunk_size=100):
        for text in "n * k", "table[n % 2]", "n - min(n)", "n + whole":
            values = {"k": 2, "table": [3, 4], "whole": np.arange(1000)}
            query = frame.select(expr(text, values))
            wanted = tv.evaluate(text, frame.collect(), values)
            assert query.collect(engine="streaming").to_series().to_list() == wanted.to_list()
            are_whole.append("columnar" in query.show_graph(plan_stage="physical", engine="streaming", raw_output=True))
    assert are_whole == [False, False, True, True]


def test_polars_options_outputs_and_reuse():
    def got(expression, frame=FRAME):
        return frame.select(expression).to_series().to_list()

    assert FRAME.lazy().filter(expr("x > k and g != 'b'", {"k": 1.5})).collect()["x"].to_list() == [3.0, 2.0]
    assert got(expr("10 // n", errors="none")) == [10, 5, None, 2, 2, 1]
    assert got(expr("g[:1] in allowed", {"allowed": ["a", "zz"]}, rows=True)) == [True, False, True, None, False, True]
    assert got(expr("default_or(x, 0)", nan="none"), pl.DataFrame({"x": [float("nan")]})) == [0]
    assert got(expr("output a := n + 1; output b := sum(n)"))[0] == {"a": 2, "b": 18}
    assert got(expr("output a := min(n); output b := sum(n)")) == [{"a": 0, "b": 18}]
    assert got(expr("`^a$` + pi"), pl.DataFrame({"^a$": [1], "pi": [2], "a": [9]})) == [3]
    assert FRAME.with_columns(expr("output total := x * n")).columns == ["x", "n", "g", "total"]
    assert got(expr("x[x > 2]")) == [3, 8, 5]
    assert got(expr("sum(len(item.sku) for item in order.items)"), TYPED) == [1, None]
    twice = expr("x + x")
    assert (got(twice)[0], got(twice, pl.DataFrame({"x": ["a"]}))) == (6, ["aa"])
    assert got(expr("sum(10 // n)", errors="none")) == [None]
    for text in "x - sum(10 // n)", "x + 1 // k":
        assert FRAME.with_columns(expr(text, {"k": 0}, errors="none"))["result"].to_list() == [None] * 6


@pytest.mark.parametrize("name", TYPED.columns)
def test_polars_holds_each_type(name):
    for rows in False, True:
        assert_frame_equal(TYPED.select(expr(name, rows=rows).alias(name)), TYPED.select(name))
    first = expr(f"take({name}, 0)").alias(name)
    assert_frame_equal(TYPED.with_columns(first), TYPED.with_columns(pl.col(name).first()))


def test_polars_errors():
    with pytest.raises(tv.ParseError):
        expr("x +")
    with pytest.raises(tv.UnknownName, match="did you mean 'x'"):
        FRAME.lazy().select(expr("xx + 1")).collect_schema()
    with pytest.raises(tv.TypeMismatch, match=r"\^"):
        TYPED.lazy().select(expr("sqrt(day)")).collect_schema()
    with pytest.raises(tv.EvalError, match="division by zero"):
        FRAME.select(expr("1 // n"))
    with pytest.raises(tv.TypeMismatch, match="both a column"):
        FRAME.select(expr("x", {"x": 1}))
    with pytest.raises(tv.UnsupportedError, match="tuple"):
        FRAME.select(expr("(x, n)"))


def call(program, arguments, table="(select 1)", **options):
    with duckdb.connect() as connection:
        register(connection, "f", program, **options)
        return [row[0] for row in connection.sql(f"select {arguments} from {table}").fetchall()]


def test_duckdb_passes_null_and_takes_many_batches():
    twice = tv.compile("default_or(n, -1) * 2", {"n": "i64"})
    assert call(twice, "f(n)", "(values (4), (null)) t(n)") == [8, -2]
    assert call(twice, "sum(f(n) - 2 * n)", "range(10000) t(n)") == [0]
    assert call("input n: i64[K]; n + 1", "sum(f(n) - n)", "range(10000) t(n)") == [10000]
    assert call("input n: u8; output a := n + 1; output b := n as str", "f(2)") == [{"a": 3, "b": "2"}]
    assert call("1 + 2", "f()", "range(2)") == [3, 3]
    assert call("input n: i64; input s: u8; 7", "f(n, 1)", "range(2) t(n)") == [7, 7]
    assert call("input n: i64; 4 // n", "f(n)", "range(3) t(n)", errors="none") == [None, 4, 2]


@pytest.mark.parametrize("name", TYPED.columns)
def test_duckdb_holds_each_type(name):
    with duckdb.connect() as connection:
        connection.register("typed", TYPED.to_arrow())
        register(connection, "f", tv.compile(name, tv.schema(TYPED.select(name))))
        assert (
            connection.sql(f"select f(t.{name}) is not distinct from t.{name} from typed t").fetchall() == [(True,)] * 2
        )
        assert connection.sql("select f(null) is null").fetchall() == [(True,)]


def test_duckdb_types():
    assert call("input e: enum('b', 'a'); e", "f('a') > f('b')") == [True]
    assert call("input m: decimal(9, 2); m * m", "typeof(f(1.25))") == ["DECIMAL(18,4)"]
    assert call("input n: i128; n * n", "f(10000000000000000000)") == [10**38]
    assert call("input j: json; j.k", """f('{"k": {"a": "b"}}') ->> 'a'""") == ["b"]
    assert call("input s: str; {w: len(w) for w in split(s)}", "f('a bc')") == [{"a": 1, "bc": 2}]
    assert call("input x: bf16; x", "f(1.5)") == call("input x: f16; x", "f(1.5)") == [1.5]


@pytest.mark.parametrize(
    "program, arguments, message",
    [
        ("input m: decimal(9, 2); m", "f(1.555)", "cannot convert"),
        ("input n: u8; n", "f(300)", "u8 runs from 0 to 255"),
        ("input t: timedelta; t", "f(interval 1 month)", "month"),
        ("input n: i64; 1 // n", "f(0)", "division by zero"),
        ("input n: u8; n", "f(1, 2)", "does not support the supplied arguments"),
    ],
)
def test_duckdb_loses_nothing_in_silence(program, arguments, message):
    with pytest.raises(duckdb.Error, match=message):
        call(program, arguments)


@pytest.mark.parametrize(
    "text",
    [
        "x - mean(x)",
        "cumsum(x)",
        "x / N",
        "x[::-1]",
        "x + [1.0, 2.0]",
        "x + x[0]",
        "1",
        "shift(x)",
        "x[x > 0]",
        "rank(x, by=x)",
    ],
)
def test_duckdb_refuses_what_looks_down_a_column(text):
    with pytest.raises(tv.UnsupportedError, match="one batch at a time"):
        call(tv.compile(text, {"x": "f64[N]" if "N" in text else "f64[?]"}), "1")


def test_duckdb_refuses_results_that_it_cannot_hold():
    for text, message in ("input t: timedelta(ns); t", "nanoseconds"), ("input x: f64; [x, x]", "tensor for each row"):
        with pytest.raises(tv.UnsupportedError, match=message):
            call(text, "1")


LARGEST = f"{2**128 - 1}::uhugeint"


@pytest.mark.parametrize("is_lossless", [False, True])
def test_duckdb_integers_of_128_bits_keep_their_values(is_lossless):
    with duckdb.connect(config={"arrow_lossless_conversion": is_lossless}) as connection:
        for type_, sql, value in (
            ("u128", "uhugeint", 2**128 - 1),
            ("i128", "hugeint", -(2**127)),
            ("i8", "hugeint", -5),
        ):
            register(connection, type_, f"input x: {type_}; input keeps: bool; x if keeps else 0")
            rows = f"(values ('{value}'::{sql}), (null)) t(x)"
            assert connection.sql(f"select {type_}(x, true) from {rows}").fetchall() == [(value,), (None,)]
        relation = connection.sql(f"select {LARGEST} x, {{'a': [{LARGEST}]}} r, -3::hugeint h, '1'::bit unused")
        assert tv.to_python(tv.evaluate("x - 1 if x == r.a[0] else 0", relation)) == [2**128 - 2]
        assert tv.to_python(tv.evaluate("h", relation)) == [-3]


@pytest.mark.parametrize(
    "type_, argument",
    [
        ("i128", LARGEST), ("i8", LARGEST), ("f32", LARGEST), ("decimal(9, 2)", LARGEST), ("list[i64]", f"[{LARGEST}]"),
        ("{a: i64}", f"{{'a': {LARGEST}}}"), ("time", "'12:00:00+02'::timetz"), ("json", "'101'::bit"),
        ("u8", "1::bignum"),
    ],
)  # fmt: skip
def test_duckdb_arguments_that_would_come_garbled_are_refused(type_, argument):
    with pytest.raises(duckdb.Error, match="input 'x' cannot take this type without loss; cast it from"):
        call(f"input x: {type_}; x", f"f({argument})")


@pytest.mark.parametrize("column", ["'12:00:00+02'::timetz", "'101'::bit", "[1::bignum]", "map {'a': '1'::bit}"])
def test_so_are_such_columns_of_a_relation(column):
    with duckdb.connect() as connection, pytest.raises(tv.UnsupportedError, match="cast it in the query"):
        tv.evaluate("x", connection.sql(f"select {column} x"))


def test_a_duckdb_function_can_be_replaced_and_have_any_name():
    with duckdb.connect() as connection:
        for text, arguments in ("input x: i8; x + 1", "1"), ("input x: i64; input y: i64; x + y", "1, 1"):
            register(connection, "f", text)
            assert connection.sql(f"select f({arguments})").fetchall() == [(2,)]
        connection.remove_function("f")
        register(connection, "a'b\"", "input x: i8; x")
        assert connection.sql('select "a\'b"""(1)').fetchall() == [(1,)]
