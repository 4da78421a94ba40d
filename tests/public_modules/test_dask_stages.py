"""Programs that need more than one row, on Dask. The oracle is the run in memory, whose bits they must have."""

import os
import pickle
import signal
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import tyval as tv
import tyval.dask

ROWS = 301
CHUNKS = 0, 1, 37, 0, 64, 2, 130, 67, 0
CHANCE = np.random.default_rng(7)
FLOATS = CHANCE.standard_normal(ROWS) * 10.0 ** CHANCE.integers(-3, 4, ROWS)
COLUMNS = {
    "x": FLOATS.astype(np.float32),
    "y": np.ma.array(FLOATS[::-1], mask=(CHANCE.random(ROWS) < 0.2) | (np.arange(ROWS) < 40)),
    "w": np.where(CHANCE.random(ROWS) < 0.1, np.nan, FLOATS),
    "n": CHANCE.integers(-(2**62), 2**62, ROWS),
    "k": CHANCE.integers(0, 9, ROWS),
    "g": np.ma.array(CHANCE.integers(0, 4, ROWS), mask=CHANCE.random(ROWS) < 0.1),
    "s": CHANCE.choice(["pear", "fig", "", "plum"], ROWS),
    "t": CHANCE.integers(0, 10**15, ROWS).astype("M8[us]"),
}
PROGRAMS = [
    "(x - mean(x)) / std(x)", "sum(y)", "prod(1 + y / 1e4, by=g)", "prod(1 + y / 1e4)", "var(y, ddof=1)", "y - min(y)",
    "count(y)", "mean(n)", "wrapping(sum(n) + prod(k + 1))", "mean(n as i128 * 1024)", "sum(x as bf16)",
    "max(x as f16)", "nanmean(w)", "nanmin(w)", "nanstd(w)", "max(w)", "argmax(w)", "argmin(y)", "argmax(k)",
    "argmax(s)", "max(s)", "t - min(t)", "mean(t - min(t))", "any(k > 7) and all(k < 9)",
    "sum((k as decimal(9, 2)) / 8)", "(k as decimal(9, 2)) > mean(k as decimal(9, 2))", "x / size(x)",
    "histogram(y, [-10.0, 0.0, 0.5, 100.0])", "bincount(g)", "bincount(k, weights=y, minlength=11)",
    "x - mean(x, by=g)", "std(y, by=(g, s))", "count(y, by=s)", "max(s, by=k)", "argmin(y, by=g)", "min(t, by=g)",
    "mean(k as decimal(9, 2), by=g)", "shift(x)", "shift(s, -70)", "y - shift(y, 2, by=g)", "shift(t, -1, by=s)",
    "shift(x, min(k) - 3)", "rolling_mean(x, 50)", "rolling_std(y, 3)", "rolling_max(x, 4, by=g)",
    "sum(rolling_sum(shift(x), 5))", "diff(x)", "mean(diff(y, 3))", "diff(x, by=g)", "x[5:-70]", "x[x > 0] * y[x > 0]",
    "mean(x[k > 3])", "mean(x[k > 9])", "diff(x[k > 3])", "x / std(x) if std(x) > 0 else x",
    "sum(1 // k) if min(k) > 0 else 0", "fn f[N](v: f32[N]) -> f32[N] = v / sum(v) * (N as f32); f(x)",
    "input x: f32[N]; input w: f64[N]; x * w / N", "input k: i64; k + sum(x)",
    "output a := x - max(x); output b := sum(k)", "x / sum(1, by=(g, s))", "count(1, by=g)", "max('a', by=k)",
    "histogram(x, [min(x), mean(x), max(x)])", "bincount(k)[k]", "mean(t, by=g)",
]  # fmt: skip


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def bits(value):
    """`repr` tells every float apart, and NaN from None."""
    return repr(tv.to_python(value))


def lazy_columns(columns, chunks=CHUNKS):
    return {name: da.from_array(column, (chunks,), asarray=False) for name, column in columns.items()}


@pytest.mark.parametrize("source", PROGRAMS)
def test_arrays_have_the_bits_of_the_run_in_memory(source):
    lazy, expected = tyval.dask.evaluate(source, lazy_columns(COLUMNS)), tv.evaluate(source, COLUMNS)
    (made,) = dask.compute(lazy)
    assert bits(made) == bits(expected)
    if isinstance(expected, np.ndarray):
        assert (lazy.dtype, type(made)) == (expected.dtype, type(expected))
        assert lazy.shape == expected.shape or np.isnan(lazy.size)


@pytest.fixture(scope="module")
def frames():
    """A filter leaves partitions of unknown lengths, and some of none."""
    nullable = {name: pd.array(COLUMNS[name].tolist()) for name in "yg"}
    frame = pd.DataFrame(COLUMNS | nullable | {"row": np.arange(ROWS)}, np.arange(ROWS) * 10)
    lazy = dd.from_pandas(frame, 7)
    return tuple(each[(each.row > 50) & (each.row % 7 > 0)] for each in (frame, lazy))


@pytest.mark.parametrize("source", PROGRAMS[::3])
def test_dataframes_have_them_too(frames, source):
    lazy, expected = tyval.dask.evaluate(source, frames[1]), tv.evaluate(source, frames[0])
    (made,) = dask.compute(lazy)
    assert bits(made) == bits(expected)
    if isinstance(expected, pd.Series):
        assert (lazy.dtype, made.dtype, made.index.tolist()) == (
            expected.dtype,
            expected.dtype,
            expected.index.tolist(),
        )


def test_results_line_up_with_their_frame(frames):
    frame, lazy = frames
    assert_frame_equal(
        lazy[tyval.dask.evaluate("x > mean(x, by=g)", lazy)][["x"]].compute(),
        frame[tv.evaluate("x > mean(x, by=g)", frame)][["x"]],
    )
    source = "output a := shift(x); output b := k - max(k)"
    assert_frame_equal(tyval.dask.evaluate(source, lazy).compute(), tv.evaluate(source, frame))
    assert_series_equal(
        lazy.assign(z=tyval.dask.evaluate("shift(k)", lazy)).z.compute(), frame.k.astype("Int64").shift().rename("z")
    )
    shuffled = lazy[["x", "k"]].shuffle("k", shuffle_method="tasks")
    assert tyval.dask.evaluate("k - max(k)", shuffled).sum().compute() == (frame.k - 8).sum()
    coded = lazy.assign(c=lazy.s.astype("category"))
    assert bits(tyval.dask.evaluate("sum(k, by=c)", coded).compute()) == bits(frame.groupby("s").k.transform("sum"))


def test_decimal_columns():
    prices = [None if at % 5 == 0 else Decimal(at) / 8 for at in range(40)]
    frame = pd.DataFrame({"p": pd.array(prices, pd.ArrowDtype(pa.decimal128(9, 3)))})
    assert tyval.dask.evaluate("sum(p)", dd.from_pandas(frame, 3)).compute() == sum(filter(None, prices))
    assert_series_equal(
        tyval.dask.evaluate("p - mean(p)", dd.from_pandas(frame, 3)).compute(), tv.evaluate("p - mean(p)", frame)
    )


@pytest.mark.parametrize("chunks", [(3, 5, 4), (11, 2, 4), (4, 2, 3)])
@pytest.mark.parametrize(
    "source",
    [
        "sum(a)", "a - mean(a, axis=0)", "std(a, axis=1)", "sum(a, axis=(0, 2), keepdims=True)", "argmax(a, axis=1)",
        "argmin(a)", "softmax(a, axis=2)", "cumsum(a, axis=2)", "a[:, :, 1:3] * 2", "a[:, :, 0] - max(a)",
        "median(a, axis=2)", "rolling_sum(a, 3, axis=1)", "diff(a, axis=0)", "histogram(a, [-1.0, 0.0, 1.0])",
        "a * row - mean(row)", "sum(a * fixed, axis=0)", "sum(transpose(a))", "a[a > 0]", "a - mean(other)",
        "argsort(a, axis=2)", "top_k(a, 2, axis=2)", "mean(mean(a, axis=0), axis=0)",
        "a - mean(fixed, axis=1, keepdims=True)",
    ],
)  # fmt: skip
def test_any_axes(source, chunks):
    grid = COLUMNS["x"][:220].reshape(11, 5, 4)
    whole = {"a": grid, "row": FLOATS[:4], "fixed": grid[:, :, :1], "other": FLOATS}
    lazy = {"a": da.from_array(grid, chunks), "row": da.from_array(FLOATS[:4], 3), "other": da.from_array(FLOATS, 150)}
    made, expected = tyval.dask.evaluate(source, whole | lazy), tv.evaluate(source, whole)
    assert bits(made.compute()) == bits(expected)
    assert made.shape == np.shape(expected) or source.startswith(("histogram", "a[a", "top_k"))


def test_unknown_lengths_and_lazy_scalars(frames):
    x, (frame, lazy) = da.from_array(FLOATS, 50), frames
    assert tyval.dask.evaluate("std(v)", {"v": x[x > 0]}).compute() == tv.evaluate("std(v)", {"v": FLOATS[FLOATS > 0]})
    total = tyval.dask.evaluate("sum(x)", {"x": x})
    for source in "x / m", "max(x) / m", "m * 2", "x + 1 // (m as i64)":
        expected = tv.evaluate(source, {"x": FLOATS, "m": total.compute()})
        assert bits(tyval.dask.evaluate(source, {"x": x, "m": total}).compute()) == bits(expected)
    for most in lazy.k.max(), tyval.dask.evaluate("max(k)", lazy), da.arange(9).max():
        assert tyval.dask.evaluate("k - m", lazy, {"m": most}).compute().tolist() == (frame.k - 8).tolist()
    assert tyval.dask.evaluate("x - m", {"x": x, "m": lazy.k.max()}).compute().tolist() == (FLOATS - 8).tolist()
    assert tyval.dask.evaluate("input m: i64; x - m", {"x": x, "m": dask.delayed(8)}).compute()[0] == FLOATS[0] - 8
    assert tyval.dask.evaluate("sum(x * 0 + i)", {"x": x}, position="i").compute() == sum(range(ROWS))


@pytest.mark.parametrize(
    "source",
    [
        "sum(1 // (r - 200))", "sum(1 // (r - 250)) + sum(1 // (r - 5))", "1 // (r - 90) + sum(1 // (r - 250))",
        "1 // (r - 290) + sum(r)", "1 // (r - max(r))", "sum(r + 2**62)", "sum(r + 2**62, by=r > 99)",
        "bincount(200 - r)", "rolling_sum(where(r in (101, 102), 2**62, 0), 2)", "sum(1 // (r[r > 50] - 200))",
        "1 // (r[3:] - 200)", "sum((r + 1) as decimal(38, 0) * 10**35)", "rolling_sum(r, min(r))",
    ],
)  # fmt: skip
def test_failures_are_those_of_the_run_in_memory(source):
    columns = {"r": np.arange(ROWS)}
    with pytest.raises(tv.EvalError) as expected:
        tv.evaluate(source, columns)
    with pytest.raises(tv.EvalError) as caught:
        tyval.dask.evaluate(source, lazy_columns(columns)).compute()
    assert (type(caught.value), str(caught.value)) == (type(expected.value), str(expected.value))


def test_flags_and_skipped_failures(frames):
    for source in (
        "sum(cast(w, f16))",
        "cast(x - mean(x), f8e4m3fn)",
        "k // (k - min(k))",
        "shift(k) // k",
        "bincount(k)",
    ):
        for whole, lazy in (COLUMNS, lazy_columns(COLUMNS)), frames:
            (made,) = dask.compute(tyval.dask.run(source, lazy, errors="none"))
            types = {
                name: f"{type_.element}[?]" for name, type_ in tv.schema(whole).items() if name in tv.free_names(source)
            }
            expected = tv.compile(source, types).run(whole, errors="none")
            assert (bits(made.outputs), made.status) == (bits(expected.outputs), expected.status)
            assert np.array_equal(made.failed, expected.failed)
    with pytest.raises(tv.EvalError, match="the row labelled 2000"):
        tyval.dask.evaluate("sum(1 // (row - 200))", frames[1]).compute()


@pytest.mark.parametrize(
    "name", ["sort", "median", "cumsum", "rank", "unique", "count_unique", "fill_forward", "nonzero"]
)
def test_what_cannot_keep_the_bits_is_refused_by_name(name):
    with pytest.raises(tv.UnsupportedError, match=f"^{name} needs a (whole array|mask)") as caught:
        tyval.dask.evaluate(f"x + {name}(x)", lazy_columns(COLUMNS))
    assert (type(caught.value), caught.value.column) == (tv.UnsupportedError, 5)


def test_many_groups_are_refused():
    x = da.arange(120_000, chunks=50_000)
    with pytest.raises(tv.UnsupportedError, match="100,000 groups"):
        tyval.dask.evaluate("sum(x, by=x)", {"x": x}).compute()


def test_a_partial_result_grows_as_the_logarithm_of_its_rows():
    def largest(rows):
        sizes = []
        x = da.ones(3 * rows, chunks=rows)

        def note(key, result, *_):
            if "gather" in key[0] or "join" in key[0]:
                sizes.append(len(pickle.dumps(result)))

        with dask.callbacks.Callback(posttask=note):
            tyval.dask.evaluate("sum(x) + max(sum(x, by=x))", {"x": x}).compute(optimize_graph=False)
        return max(sizes)

    assert largest(2**17 - 1) - largest(2**7 - 1) <= 10 * 2 * 8 + 32


def test_chunks_are_made_again_and_not_kept():
    made = []
    x = da.ones(40, chunks=10).map_blocks(lambda block: made.append(1) or block, meta=np.empty(0))
    lazy = tyval.dask.evaluate("(x - mean(x)) / std(x)", {"x": x})
    assert not made
    lazy.compute()
    assert len(made) == 3 * 4


def _dies_once(block, marker, block_id):
    """In the second round that reads a late chunk, when its worker holds results that others need."""
    if block_id == (9,):
        with open(marker, "ab") as file:
            file.write(b".")
        if os.path.getsize(marker) == 2:
            os.kill(os.getpid(), signal.SIGKILL)
    return block


@pytest.mark.slow
def test_the_death_of_a_worker_changes_no_bit(monkeypatch, tmp_path, frames):
    from distributed import Client, LocalCluster

    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(Path(tv.__file__).parent.parent), *sys.path]))
    values, marker = np.random.default_rng(1).standard_normal(100_003).astype(np.float32), tmp_path / "reads"
    x = da.from_array(values, 7777).map_blocks(_dies_once, str(marker), meta=values[:0])
    places = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **places) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        before = set(client.run(os.getpid).values())
        source = "(x - mean(x)) / std(x)"
        made = client.compute(tyval.dask.evaluate(source, {"x": x})).result(120)
        assert made.tobytes() == tv.evaluate(source, {"x": values}).tobytes()
        assert len(before - set(client.run(os.getpid).values())) == 1
        for source in "y - mean(y, by=s)", "rolling_mean(y, 3, by=g)":
            assert bits(client.compute(tyval.dask.evaluate(source, frames[1])).result(120)) == bits(
                tv.evaluate(source, frames[0])
            )
        persisted = client.persist(da.from_array(values, 7777))
        assert client.compute(tyval.dask.evaluate("std(x)", {"x": persisted})).result(120) == tv.evaluate(
            "std(x)", {"x": values}
        )


def test_none_changes_no_product():
    columns = {"y": np.ma.array([2.0, 3.0, 4.0], mask=[0, 1, 0]), "g": np.zeros(3)}
    assert tv.evaluate("prod(y, by=g)", columns).tolist() == [8.0] * 3
    assert tyval.dask.evaluate("prod(y)", lazy_columns(columns, (2, 1))).compute() == 8.0


def test_records_in_memory_are_cut_only_if_they_keep_their_type():
    x, days = da.arange(2, chunks=1), pa.array([{"d": date(2024, 1, 31)}] * 2)
    assert tyval.dask.evaluate("x + r.d.day", {"x": x, "r": days}).compute().tolist() == [31, 32]
    zoned = pa.array([{"t": 0}] * 2, pa.struct({"t": pa.timestamp("s", "Asia/Tokyo")}))
    with pytest.raises(tv.UnsupportedError, match="no Dask array keeps the type of 'r'"):
        tyval.dask.evaluate("x + r.t.hour", {"x": x, "r": zoned})


def test_rows_and_values(frames):
    values = {"rates": np.arange(9.0), "allowed": {"pe", "fi"}}
    for source in "s[:2] in allowed", "rates[k] + len(s)", "k / sum(rates)":
        for whole, lazy in (COLUMNS, lazy_columns(COLUMNS)), frames:
            made = tyval.dask.evaluate(source, lazy, values, rows=True).compute()
            assert bits(made) == bits(tv.evaluate(source, whole, values, rows=True))
    assert tyval.dask.run("s[:1]", frames[1], rows=True).outputs["result"].compute().isin(["p", "f", ""]).all()
    lazy_rates = {"rates": da.arange(9.0, chunks=4)}
    made = tyval.dask.evaluate("k / sum(rates)", lazy_columns(COLUMNS), lazy_rates, rows=True)
    assert bits(made.compute()) == bits(COLUMNS["k"] / 36)


@pytest.mark.parametrize(
    "source, expected",
    [
        ("x + (level < 'high')", [1, 1, None, 4]), ("x + (level == max(level, by=x % 2))", [1, 2, None, 3]),
        ("x + moment.hour", [9, 10, 11, 12]), ("max(x) + x * moment.hour", [3, 12, 21, 30]),
        ("x + aware.hour", [9, 10, 11, 12]), ("(x * price) as str", ["0.00", "2.25", "6.00", "12.00"]),
    ],
)  # fmt: skip
def test_a_column_in_memory_keeps_its_type_when_it_is_cut(source, expected):
    moment = pd.Series(pd.to_datetime(["2024-01-01 09:00"] * 4).tz_localize("Asia/Tokyo"))
    values = {
        "level": pd.Series(pd.Categorical(["low", "high", None, "mid"], ["low", "mid", "high"], ordered=True)),
        "moment": moment,
        "aware": np.array([each.to_pydatetime() for each in moment]),
        "price": [Decimal("1.5"), Decimal("2.25"), Decimal(3), Decimal(4)],
    }
    assert tv.to_python(tv.evaluate(source, {"x": np.arange(4)}, values)) == expected
    assert tv.to_python(tyval.dask.evaluate(source, {"x": da.arange(4, chunks=2)}, values).compute()) == expected
