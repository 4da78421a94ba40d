"""`date`, the first logical type. Python's own dates are the oracle."""

import pickle
import random
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tyval as tv
from tyval._language.ir.erasure import Erasure, has_logical_types
from tyval._language.ir.verify import verify

DAYS = [date(2024, 2, 29), None, date(1, 1, 1), date(1969, 12, 31), date(9999, 12, 31)]
COLUMNS = {
    "list": list,
    "numpy": lambda days: np.array(days, "datetime64[D]"),
    "swapped": lambda days: np.array(days, ">M8[D]"),
    "strided": lambda days: np.repeat(np.array(days, "datetime64[D]"), 2)[::2],
    "masked": lambda days: np.ma.array([day or date.min for day in days], "M8[D]", mask=[not day for day in days]),
    "scalars": lambda days: [np.datetime64(day, "D") for day in days],
    "date32": pa.array,
    "date64": lambda days: pa.array(days, pa.date64()),
    "chunks": lambda days: pa.chunked_array([days[:3], days[3:]]),
    "dictionary": lambda days: pa.array(days).dictionary_encode(),
    "polars": pl.Series,
    "pandas": pd.Series,
    "pandas on arrow": lambda days: pd.Series(days, dtype=pd.ArrowDtype(pa.date32())),
}


@pytest.mark.cpu_level
def test_every_day():
    days = np.arange("0001-01-01", "10000-01-01", dtype="datetime64[D]")
    parts = tv.evaluate("(d.year, d.month, d.day, (d as str) as date == d)", {"d": days})
    months = days.astype("M8[M]")
    assert np.array_equal(parts[0], days.astype("M8[Y]").astype(int) + 1970)
    assert np.array_equal(parts[1], months.astype(int) % 12 + 1)
    assert np.array_equal(parts[2], (days - months).astype(int) + 1)
    assert parts[3].all()
    sample = days[::97]
    assert tv.convert(sample, "str").tolist() == [day.isoformat() for day in sample.tolist()]


@pytest.mark.parametrize("text", ["a < b", "a == b", "a >= b", "max(a, b)", "a if a.day > b.month else b", "a.year"])
def test_python_gives_the_same(text):
    rng = random.Random(text)
    rows = [{name: date.fromordinal(rng.randint(738_000, 738_009)) for name in "ab"} for _ in range(50)]
    wanted = [eval(text, None, row) for row in rows]
    program = tv.compile(text, {"a": date, "b": "date"})
    for each in program, pickle.loads(pickle.dumps(program)), tv.compile(program.to_source()):
        assert [each(**row) for row in rows] == wanted
    assert [tv.evaluate(text, row) for row in rows] == wanted
    assert [program.specialize({"b": row["b"]}).program(row["a"]) for row in rows] == wanted
    assert tv.evaluate(text, pa.Table.from_pylist(rows)).to_pylist() == wanted


@pytest.mark.parametrize("make", COLUMNS.values(), ids=COLUMNS)
def test_columns_come_in_and_go_out(make):
    for program in tv.compile("d", {"d": "date"}), tv.compile("d[::1]", {"d": "date[N]"}):
        assert tv.to_python(program(make(DAYS))) == DAYS
    assert tv.to_python(tv.evaluate("d.day", {"d": make(DAYS)})) == [day and day.day for day in DAYS]
    assert tv.evaluate("(min(d), max(d), argmax(d), d[3])", {"d": make(DAYS)}) == (date.min, date.max, 4, DAYS[3])
    assert tv.to_python(tv.compile("d", {"d": "str"})(make(DAYS))) == [day and day.isoformat() for day in DAYS]


def test_results_are_each_librarys_dates():
    program = tv.compile("max(d, '2000-01-01')", {"d": "date"})
    for _ in range(2):
        assert program(np.array(["1999-01-01"], "M8[D]")).dtype == "M8[D]"
        assert tv.compile("s as date", {"s": "str"})(np.array(["1999-01-01"])).dtype == "M8[D]"
    assert program(pa.array(DAYS)).type == pa.date32()
    assert program(pl.Series(DAYS)).dtype == pl.Date
    assert program(pd.Series(DAYS)).tolist() == [day and max(day, date(2000, 1, 1)) for day in DAYS]
    days = np.array(["1999-01-01", "2001-01-01"], "M8[D]")
    program.run({"d": days}, out=days)
    assert days.tolist() == [date(2000, 1, 1), date(2001, 1, 1)]


def test_scalars():
    class Birthday(date):
        pass

    program = tv.compile("d.month", {"d": "date"})
    given = [date(2024, 2, 1), np.datetime64("2024-02-01"), "2024-02-01", Birthday(2024, 2, 1)]
    given += [tv.Value("2024-02-01", "date"), np.array("2024-02-01", "M8[D]")]
    assert [program(day) for day in given] == [2] * 6
    assert program(np.datetime64("NaT", "D")) is program(None) is None
    value = pickle.loads(pickle.dumps(tv.Value(date(1969, 12, 31))))
    assert (value.type, value.item(), value.to("str").item()) == (tv.Type(date), date(1969, 12, 31), "1969-12-31")
    for wrong in 19_000, 1.5, datetime(2024, 2, 1, 12), np.datetime64("2024-02-01T12"), np.array([19_000], "i4"):
        with pytest.raises((tv.TypeMismatch, tv.ConversionError)):
            program(wrong)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (np.array(["2024-01-01", "10000-01-01"], "M8[D]"), "9999-12-31"),
        (np.array([0, 2**32], "M8[D]"), "9999-12-31"),
        (pa.array([0, -719_163], pa.date32()), "0001-01-01"),
        (pa.array([0, 1]).cast(pa.date64(), safe=False), "time of day"),
        (["2024-02-29", "2023-02-29"], "'2023-02-29' from str to date: there is no such day"),
        (["2024-02-29", "2024-13-01"], "no such day"),
        (["2024-02-29", "2024-01-00"], "no such day"),
        (["2024-02-29", "0000-01-01"], "0001-01-01"),
        (["2024-02-29", "20240229"], "YYYY-MM-DD"),
        (["2024-02-29", "2024-0x-01"], "YYYY-MM-DD"),
    ],
)
def test_what_is_no_date_is_refused_with_its_row(given, words):
    program = tv.compile("d.year", {"d": "date"})
    with pytest.raises(tv.ConversionError, match=words) as caught:
        program(given)
    assert caught.value.index == (1,)
    assert program.run({"d": given}, errors="none").failed.tolist() == [False, True]


@pytest.mark.parametrize(
    ("text", "error", "words"),
    [
        ("d + d", tv.TypeMismatch, "not date"),
        ("d > 5", tv.TypeMismatch, "no common type"),
        ("d as i32", tv.TypeMismatch, "expected i32, got date"),
        ("bitcast(d, i32)", tv.TypeMismatch, "equal widths"),
        ("sum([d, d])", tv.TypeMismatch, "not date"),
        ("d < '2023-02-29'", tv.ConversionError, "'2023-02-29' from str to date"),
        ("d.yaer", tv.UnknownName, "'year'"),
        ("(1).year", tv.TypeMismatch, "date"),
        ("d as date(3)", tv.TypeMismatch, "takes no parameters"),
    ],
)
def test_mistakes_are_found_when_compiling(text, error, words):
    with pytest.raises(error, match=words):
        tv.compile(text, {"d": "date"})


def test_the_programs_own_names_come_first():
    assert tv.compile("type date = Early | Late; input d: date; d == Late")(tv.Variant("Late"))
    assert tv.evaluate("date.year + year", {"date": {"year": 2}, "year": 1}) == 3


WHOLE = """
type Term = Open | Until(date)
input d: date[N]
input start: date = '2000-01-01'
extern holidays: date[2]
extern fn after(day: date) -> date
fn ends(term: Term, day: date) -> date = match term { Open => day, Until(last) => min(day, last) }
fn latest(a: date, n: i64) -> date = a if n == 0 else latest(max(a, holidays[0]), n - 1)
clipped := ends(Until(after(start)), d)
output all := concat((clipped, holidays, [latest(start, 2)]))
output running := scan(d, start, lambda best, day: max(best, day))
output text := ("{start}", to_json(start), (start as json) as date, start in ('2000-01-01', '2000-01-02'))
output term := Until(d[0])
"""


@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_dates_go_wherever_values_go(engine):
    holidays = np.array(["2000-12-25", "2001-01-01"], "M8[D]")
    payload = tv.Payload({"holidays": holidays}, {"after": lambda day: day.replace(day=9)})
    program = tv.compile(WHOLE, payload=payload, engine=engine, limits=tv.Limits.untrusted())
    days, start = [date(2000, 1, 5), date(2000, 3, 1), date(1999, 1, 1)], date(2000, 1, 1)
    clipped = [days[0], date(2000, 1, 9), days[2]]
    wanted = {
        "all": [*clipped, *holidays.tolist(), date(2000, 12, 25)],
        "running": [days[0], days[1], days[1]],
        "text": ("2000-01-01", '"2000-01-01"', start, True),
        "term": tv.Variant("Until", days[0]),
    }
    inputs = {"d": np.array(days, "M8[D]")}
    residuals = [program.specialize(static).program for static in (inputs, {"start": start})]
    for each in program, *residuals:
        assert tv.to_python(each.run(inputs).outputs) == wanted
        assert tv.to_python(tv.compile(each.to_source(), payload=each.payload).run(inputs).outputs) == wanted
    assert tv.to_python(program.run(inputs, trace=True).values["clipped"]) == clipped
    kernel = program.kernel()
    kernel.set("d", days)
    assert {name: tv.to_python(kernel.get(name)) for name in wanted} == wanted
    assert "date" in program.explain()

    erased = Erasure(program._module).module
    verify(erased)
    assert not any(map(has_logical_types, (erased.main, *erased.functions.values())))


def test_the_builder():
    builder = tv.Builder()
    day = builder.input("d", "date[N]")
    builder.output(
        "result", builder.where(day < date(2000, 1, 1), day.year, builder.constant(np.datetime64(0, "D")).day)
    )
    assert builder.build()([date(1999, 1, 1), date(2000, 1, 1)]).tolist() == [1999, 1]


def test_dask():
    import dask.array

    import tyval.dask

    days = np.array(DAYS, "M8[D]")
    lazy = tyval.dask.evaluate("max(d, '2000-01-01')", {"d": dask.array.from_array(days, 2)})
    assert tv.to_python(lazy.compute(scheduler="sync")) == [day and max(day, date(2000, 1, 1)) for day in DAYS]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "npz"])
def test_files(tyval, suffix):
    declared = "--type", "d=date"
    tyval(
        "run",
        "output d2 := max(d, '2000-01-01')",
        "d.csv",
        *declared,
        "-o",
        f"e.{suffix}",
        data="d\n1999-01-01\n2024-02-29\n",
    )
    printed = tyval(
        "run",
        "d2.day if d2 > since else 0",
        f"e.{suffix}",
        "--type",
        "d2=date",
        "--type",
        "since=date",
        "--set",
        "since=2001-01-01",
    )
    assert printed.split() == ["result", "0", "29"]
    assert tyval("eval", "d", *declared, "--set", "d=2024-02-29").strip() == "2024-02-29"
