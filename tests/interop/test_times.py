"""Times in and out of other libraries and of files, with their units and zones."""

import sys
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

import tyval as tv
from tyval import dask as tyval_dask
from tyval import pandas as tyval_pandas

BERLIN = ZoneInfo("Europe/Berlin")
UNITS = "s", "ms", "us", "ns"
ARROW_TYPES = [pa.timestamp(unit, zone) for unit in UNITS for zone in (None, "Europe/Berlin")]
ARROW_TYPES += [pa.timestamp("us", "UTC"), pa.timestamp("ms", "-03:00"), *map(pa.duration, UNITS)]
COUNTS = [1_729_990_800, None, -1, 0]


@pytest.mark.parametrize("type_", ARROW_TYPES, ids=str)
def test_a_column_comes_back_as_it_went_in(type_):
    array = pa.array(COUNTS, type_)
    text = "t if t == max(t, t) else None"
    assert tv.evaluate(text, {"t": array}).equals(array)
    assert tv.evaluate(text, {"t": array.dictionary_encode()}).equals(array)
    chunks = pa.chunked_array([array[:1], array[1:]])
    assert tv.evaluate(text, {"t": chunks}).equals(chunks)
    series = pl.Series("result", array)
    assert tv.evaluate(text, {"t": series}).equals(series, check_dtypes=True)
    column = array.to_pandas()
    for given in column, column.astype("category"), column.astype(pd.ArrowDtype(type_)):
        made = tv.evaluate(text, {"t": given})
        assert pa.array(made).equals(array)
    assert tv.to_python(tv.evaluate(text, {"t": array.to_pylist()})) == tv.to_python(array) == array.to_pylist()
    if not getattr(type_, "tz", None):
        plain = column.to_numpy()
        for given in plain, plain.astype(plain.dtype.newbyteorder()), list(plain):
            made = tv.evaluate(text, {"t": given})
            assert made.dtype == plain.dtype and np.array_equal(made.filled(plain[1]), plain, equal_nan=True)


def test_a_result_shares_no_memory_with_a_frame():
    frame = pd.DataFrame({"t": pd.date_range("2024", periods=3), "z": pd.date_range("2024", periods=3, tz=BERLIN)})
    before = frame.copy()
    for name in frame:
        made = tv.evaluate(name, frame)
        made.iloc[0] = made.iloc[1]
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("type_", [pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns")], ids=str)
def test_times_of_day(type_):
    times = [time(23, 59, 59), None, time()]
    for given in pa.array(times, type_), pl.Series(times), pd.Series(times), times:
        assert tv.to_python(tv.evaluate("max(c, '09:30')", {"c": given})) == [times[0], None, time(9, 30)]
    assert tv.evaluate("c", {"c": pl.Series(times)}).dtype == pl.Time


def test_polars_has_only_offsets_of_whole_hours():
    with pytest.raises(tv.UnsupportedError, match="Polars refuses"):
        tv.evaluate("localize(t, '+05:30')", pl.DataFrame({"t": [datetime(2024, 1, 1)]}))


def test_duckdbs_results():
    query = """select timestamp '2024-02-29 12:00' t, timestamptz '2024-02-29 12:00+01' z, time '09:30' c,
        timestamp '2024-03-02 13:00' - t x, t::timestamp_s s, interval 1 month m"""
    table = pa.table(duckdb.sql(query))
    found = tv.to_python(tv.evaluate("(t + x, astimezone(z, 'UTC').hour, c, s == t)", table))
    assert found == ([datetime(2024, 3, 2, 13)], [11], [time(9, 30)], [True])
    with pytest.raises(tv.ConversionError, match="a month has no fixed length"):
        tv.evaluate("m", table)


def test_each_scalar_keeps_its_own_zone():
    noon = datetime(2024, 7, 1, 12, tzinfo=UTC)
    zones = [UTC, BERLIN, timezone(timedelta(hours=-3, minutes=-30)), ZoneInfo("Asia/Tokyo")] * 2
    given = [noon.astimezone(zone) for zone in zones]
    assert [tv.evaluate("t.hour", {"t": each}) for each in (*given, datetime(2024, 1, 1, 5))] == [12, 14, 8, 21] * 2 + [
        5
    ]
    assert [tv.evaluate("t", {"t": each}).tzinfo for each in given] == zones
    in_berlin = tv.compile("t.hour", {"t": "datetime(us, 'Europe/Berlin')"})
    assert [*map(in_berlin, given), *in_berlin(given), in_berlin(pd.Timestamp(noon))] == [14] * 17
    second = datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=BERLIN)
    assert tv.evaluate("(t as str, t)", {"t": second})[0] == "2024-10-27T02:30:00+01:00"
    assert tv.evaluate("t", {"t": second}).fold == 1


def test_nanoseconds_come_back_in_pandas_objects(monkeypatch):
    fine = pd.Timestamp("2024-01-01 00:00:00.000000001", tz=BERLIN)
    assert tv.evaluate("(t, t - truncate(t, 'day'))", {"t": fine}) == (fine, pd.Timedelta(1))
    assert type(tv.evaluate("truncate(t, 'second')", {"t": fine})) is datetime
    assert tv.evaluate("t.nanosecond", {"t": [fine.to_pydatetime(False), fine]}).tolist() == [0, 1]
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(tv.UnsupportedError, match=r"1970-01-01T00:00:00\.000000001"):
        tv.evaluate("t", {"t": np.datetime64(1, "ns")})


class Unnamed(tzinfo):
    def utcoffset(self, moment):
        return moment and timedelta(hours=moment.month > 6)


@pytest.mark.parametrize(
    ("given", "type_", "error", "words"),
    [
        (
            [datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 1, 1, tzinfo=BERLIN)],
            None,
            tv.TypeMismatch,
            "mixes 'Europe",
        ),
        ([datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 1, 1)], None, tv.TypeMismatch, "mixes no zone and 'UTC'"),
        ([datetime(2024, 1, 1), datetime(2024, 1, 1, tzinfo=UTC)], "datetime", tv.TypeMismatch, "localize"),
        (datetime(2024, 1, 1), "datetime(us, 'UTC')", tv.TypeMismatch, "localize"),
        (datetime(2024, 1, 1, tzinfo=Unnamed()), None, tv.UnsupportedError, "use zoneinfo"),
        (time(9, tzinfo=UTC), None, tv.UnsupportedError, "has no zone"),
        (datetime(2024, 1, 1, 0, 0, 0, 1), "datetime(s)", tv.ConversionError, "too coarse"),
        (pd.Timestamp(1), "datetime", tv.ConversionError, "too coarse"),
        (datetime.max, "datetime(ns)", tv.ConversionError, "runs from 1677"),
        (datetime.max.replace(tzinfo=ZoneInfo("America/Lima")), None, tv.ConversionError, "runs from"),
        (pd.Timestamp(np.datetime64("12000-01-01", "s")), None, tv.ConversionError, "runs from"),
        (timedelta.max, None, tv.ConversionError, "runs from"),
        (np.array([0, 2**40], "M8[s]"), None, tv.ConversionError, "runs from"),
        (np.array([1], "M8[M]"), None, tv.UnsupportedError, "astype"),
        (np.array([1], "m8[ps]"), None, tv.UnsupportedError, "astype"),
        (pa.array([1], pa.time64("ns")), None, tv.ConversionError, "too coarse"),
        (pa.array([86_400], pa.int32()).view(pa.time32("s")), None, tv.ConversionError, "runs from 00:00:00"),
        (pa.array([1], pa.timestamp("s", "Mars/Olympus")), None, tv.UnknownName, "unknown zone"),
        (np.array([1], "i8"), "datetime", tv.TypeMismatch, "expected datetime"),
        (np.array([1], "m8[s]"), "i64", tv.TypeMismatch, "expected i64"),
    ],
)
def test_what_would_lose_its_meaning_is_refused(given, type_, error, words):
    with pytest.raises(error, match=words):
        tv.compile("x", {"x": type_})(given) if type_ else tv.evaluate("x", {"x": given})


def test_pandas_midnights_fill_a_date():
    assert tv.compile("d", {"d": "date"})(pd.to_datetime(pd.Series(["2024-02-29", None]))).tolist() == [
        date(2024, 2, 29),
        None,
    ]


@pytest.fixture
def frame():
    start = pd.Series(pd.date_range("2024-03-30", periods=6, freq="11h", tz=BERLIN, unit="us"))
    return pd.DataFrame({"start": start, "end": start[::-1].array, "n": range(6)}).where(
        lambda rows: rows.shift().notna()
    )


def test_pandas_own_eval_and_ours(frame):
    tyval_pandas.register()
    for text in "end - start", "start > '2024-03-31 00:00+01:00'", "(end > start) & (n > 1)":
        pd.testing.assert_series_equal(frame.eval(text, engine="tyval"), frame.eval(text, engine="python"))
    wanted = frame[frame.end - frame.start > timedelta(hours=2)]
    pd.testing.assert_frame_equal(tyval_pandas.query(frame, "end - start > timedelta(hours=2)"), wanted)


def test_dask(frame):
    import dask.array
    import dask.dataframe

    lazy = dask.dataframe.from_pandas(frame, 3)
    for text in "add_days(start, 7)", "end - start", "start.hour":
        made, wanted = tyval_dask.evaluate(text, lazy), tv.evaluate(text, frame)
        assert made.dtype == wanted.dtype
        pd.testing.assert_series_equal(made.compute(scheduler="sync"), wanted, check_names=False)
    times = np.array(["2024-01-31T12", "NaT", "2024-03-01"], "M8[ms]")
    made = tyval_dask.evaluate("add_months(t, 1)", {"t": dask.array.from_array(times, 2)}).compute(scheduler="sync")
    assert tv.to_python(made) == [datetime(2024, 2, 29, 12), None, datetime(2024, 4, 1)]


TEXTS = {
    "datetime(s)": "2024-02-29T12:00:00",
    "datetime(ns, 'Europe/Berlin')": "2024-10-27T02:30:00.000000001+01:00",
    "datetime(s, 'UTC')": "2024-10-27T02:30:00+00:00",
    "timedelta(ms)": "-P1DT0.25S",
    "time": "09:30:00",
}


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "npz"])
@pytest.mark.parametrize("type_", TEXTS)
def test_files_keep_a_time_or_refuse_it(tyval, type_, suffix):
    declared, text = ("--type", f"t={type_}"), TEXTS[type_]
    writing = "run", "output u := t", "d.csv", *declared, "-o", f"u.{suffix}"
    if suffix == "npz" and tv.Type(type_).dtype == object:
        assert "cannot hold" in tyval(*writing, data=f"t\n{text}\n", fails=True)
        return
    tyval(*writing, data=f"t\n{text}\n")
    again = ("--type", f"u={type_}") * (suffix in ("csv", "jsonl"))
    printed = tyval(
        "run", "u if u == t else None", f"u.{suffix}", *again, *declared, "--set", f"t={text}", "--to", "jsonl"
    )
    assert printed == f'{{"result":"{text}"}}\n'
    assert tyval("eval", "t", *declared, "--set", f"t={text}") == f"{text}\n"


def test_other_tools_read_our_parquet(tyval, tmp_path):
    tyval(
        "run",
        "localize(t, 'Europe/Berlin')",
        "d.csv",
        "--type",
        "t=datetime(ms)",
        "-o",
        "u.parquet",
        data="t\n2024-07-01 12:00\n",
    )
    column = parquet.read_table(tmp_path / "u.parquet")["result"]
    assert (column.type, column.to_pylist()) == (
        pa.timestamp("ms", "Europe/Berlin"),
        [datetime(2024, 7, 1, 10, tzinfo=UTC)],
    )
