"""`tyval.dask`. The oracles are NumPy and pandas, and for casts the same program on the whole array."""

import os
import pickle
import sys
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pandas.testing import assert_frame_equal, assert_series_equal

import tyval as tv
import tyval.dask

GRID = np.random.default_rng(0).random((30, 20), np.float32)
COUNTS = np.arange(600, dtype=np.uint16).reshape(30, 20)
STOCHASTIC = "cast(x, bf16, rounding='stochastic', seed=7, counter=i)"


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def frame():
    rows = np.arange(40)
    columns = {"x": rows / 7, "n": pd.array(np.where(rows == 33, None, rows), "Int32"), "s": rows.astype(str)}
    return pd.DataFrame({**columns, "when": pd.Timestamp(0)}, rows * 10)


def test_arrays_broadcast_and_stay_lazy():
    computed = []

    def watched(block):
        computed.append(block.size)
        return block

    a = da.from_array(GRID, (7, 6)).map_blocks(watched, meta=GRID[:0, :0])
    inputs = {"a": a, "row": da.from_array(GRID[0], 9), "column": COUNTS[:, :1], "k": 2, "table": GRID[:, 0]}
    source = "output y := a * k + row - column; output z := table[(a * 29) as u8] > max(table) / 2"
    result = tyval.dask.run(source, inputs)
    assert ([output.dtype for output in result.outputs.values()], computed) == ([np.float32, bool], [])
    (done,) = dask.compute(result)
    assert sum(computed) == GRID.size
    assert np.array_equal(done.outputs["y"], GRID * 2 + GRID[0] - COUNTS[:, :1])
    assert np.array_equal(done.outputs["z"], GRID[:, 0][(GRID * 29).astype(int)] > GRID[:, 0].max() / 2)
    assert np.array_equal(result.outputs["y"][3:9, ::2].compute(), done.outputs["y"][3:9, ::2])


@pytest.mark.parametrize(
    "source",
    [
        "a + 1 if flag else a * 2",
        "where(a > 0.5, n // 2, 0)",
        "input a: f32[N, M]; input n: u16[N, M]; a * n",
        "input a: f64; input n: u32; fn f(k: u32) -> u32 = 0 if k == 0 else 1 + f(k // 2); f(n) * a",
        '"{n}:{flag}"',
        "(p, q) := (a, n); p + q",
        "n in (1, 2, 300)",
        "map(n, lambda k: k + 1)",
    ],
)
def test_what_is_pointwise_runs(source):
    whole = {"a": GRID, "n": COUNTS, "flag": np.array(False)}
    lazy = tyval.dask.evaluate(source, {**whole, "a": da.from_array(GRID, 11), "n": da.from_array(COUNTS, (4, 20))})
    expected = tv.evaluate(source, whole)
    assert (lazy.dtype, lazy.compute().tolist()) == (expected.dtype, expected.tolist())


@pytest.mark.parametrize(
    "source",
    [
        "cumsum(a)", "a[::-1]", "a + a[0]", "a[i]", "a + arange(8)", "a @ a", "a + [1, 2, 3, 4, 5, 6, 7, 8]",
        "a + b[::-1]", "input a: f64[2 * N]; a", "map(a, lambda v: v / sum(a))", "where(i > 0, a[i], a)", "(a, a)",
        "input i: i64; input a: f64[?]; a[i]", "input a: f64; a * [1, 2]", "scan(a, 0.0, lambda s, v: s + v)", "i[i]",
        "a + b[i] + b", "fn f(t: f64[?], v: f64) -> f64 = v + t[0]; f(a, a)", "where(a > 0.5, a + b[i], b)",
        "sum(a, acc=f32)", "a[:3]", "a[1:] + a[a > 0]", "roll(a, 1)",
    ],
)  # fmt: skip
def test_what_crosses_chunks_is_refused(source):
    inputs = {"a": da.ones(8, chunks=3), "i": da.arange(8, chunks=3), "b": np.ones(8), "flag": True}
    with pytest.raises(tv.UnsupportedError):
        tyval.dask.evaluate(source, {**inputs, "wide": np.ones((2, 1))})


@pytest.mark.parametrize(
    "source",
    [
        "a / size(a)", "softmax(a)", "input a: f64[N]; a / N", "input a: f64[8]; a", "a - max(a) if flag else a",
        "output p := a; output q := 1", "output p := a; output q := a * wide", "a * b - sum(i * b)",
        "input a: f64[N]; input b: f64[N]; a + sum(b)",
    ],
)  # fmt: skip
def test_what_needs_the_whole_length_runs(source):
    whole = {"a": np.arange(8) / 3, "i": np.arange(8), "b": np.ones(8), "flag": True, "wide": np.ones((2, 1))}
    lazy = tyval.dask.evaluate(source, whole | {name: da.from_array(whole[name], 3) for name in "ai"})
    assert tv.to_python(dask.compute(lazy)[0]) == tv.to_python(tv.evaluate(source, whole))


def test_flags_errors_and_masks():
    x = da.from_array(np.array([[1.0, 2.0], [0.1, 1e9]]), 1)
    assert tyval.dask.run("cast(x, f16)", {"x": x[0]}).status.compute() == tv.Status(0)
    assert tyval.dask.run("cast(x, f16)", {"x": x}).status.compute() == tv.Status.INEXACT | tv.Status.OVERFLOW
    with pytest.raises(tv.ConversionError) as caught:
        tyval.dask.evaluate("x as u8", {"x": x}).compute()
    assert caught.value.index == (1, 1)
    (done,) = dask.compute(tyval.dask.run(tv.compile("x as u8", {"x": "f64"}), {"x": x}, errors="none"))
    assert (done.outputs["result"].tolist(), done.failed.tolist()) == ([[1, 2], [0, None]], [[0, 0], [0, 1]])
    masked = da.from_array(np.ma.masked_equal([1, 2, 3], 3), 2, asarray=False)
    assert tyval.dask.evaluate("m + k", {"m": masked, "k": [None, 1, 1]}).compute().tolist() == [None, 3, None]
    assert tyval.dask.evaluate("v * 2", {"v": x[x > 1]}).compute().tolist() == [4, 2e9]
    assert tyval.dask.evaluate("v * 2", xr.Dataset({"v": ("t", x[0])})).compute().tolist() == [2, 4]


@pytest.mark.parametrize("chunks", [(30, 20), (7, 3), (1, 20)])
def test_stochastic_casts_do_not_depend_on_chunks(chunks):
    expected, status = tv.cast(GRID, "bf16", rounding="stochastic", seed=7, return_status=True)
    assert not np.array_equal(expected, tv.cast(GRID, "bf16"))
    x = da.from_array(GRID, chunks)
    made = dask.compute(*tyval.dask.cast(x, "bf16", rounding="stochastic", seed=7, return_status=True))
    assert (made[0].tobytes(), made[1]) == (expected.tobytes(), status)
    assert tyval.dask.evaluate(STOCHASTIC, {"x": x}, position="i").compute().tobytes() == expected.tobytes()
    format_ = tv.FloatFormat(3, 2)
    assert np.array_equal(tyval.dask.cast(x, format_, rounding="up").compute(), tv.cast(GRID, format_, rounding="up"))


@pytest.mark.parametrize("partitions", [1, 3])
def test_frames(frame, partitions):
    lazy = dd.from_pandas(frame, partitions)
    made = tyval.dask.evaluate("output m := n * k; output t := s + '!'; output big := x > 1", lazy, {"k": 2})
    expected = pd.DataFrame({"m": frame.n * 2, "t": frame.s + "!", "big": frame.x > 1})
    if expected.t.dtype == object:
        expected = expected.astype({"t": "string"})  # before pandas 3
    assert made.dtypes.tolist() == expected.dtypes.tolist()
    assert_frame_equal(made.compute(), expected)
    assert_series_equal(tyval.dask.evaluate("x + n", {"x": lazy.x, "n": lazy.n}).compute(), frame.x + frame.n)
    assert lazy[tyval.dask.evaluate("x > 5", lazy)].compute().index.tolist() == frame.index[frame.x > 5].tolist()
    assert tyval.dask.evaluate("x * 2", lazy[lazy.x > 5]).compute().tolist() == (frame.x[frame.x > 5] * 2).tolist()

    result = tyval.dask.run(STOCHASTIC, lazy, position="i")
    expected = tv.cast(frame.x.to_numpy(), "bf16", rounding="stochastic", seed=7)
    assert result.outputs["result"].compute().tolist() == expected.tolist()
    assert result.status.compute() == tv.Status.INEXACT

    program = tv.compile("100 // (n - 20)", {"n": "i32"})
    with pytest.raises(tv.EvalError, match="the row labelled 200"):
        tyval.dask.evaluate(program, lazy).compute()
    (done,) = dask.compute(tyval.dask.run(program, lazy, errors="none"))
    assert done.failed[done.failed].index.tolist() == [200]
    assert done.outputs["result"][done.outputs["result"].isna()].index.tolist() == [200, 330]


@pytest.mark.parametrize("source", ["x > 3", "output big := x > 3", "i > 21 and x > 0"])
def test_a_result_picks_rows_of_its_frame(frame, source):
    frame = frame[["x", "n"]]
    lazy, wanted = dd.from_pandas(frame, 3), frame[frame.x > 3]
    mask = tyval.dask.evaluate(source, lazy, position="i" if source.startswith("i") else None)
    for chosen in lazy[mask], lazy.loc[mask], lazy[~~mask], lazy[mask & (lazy.x > 0)]:
        assert_frame_equal(chosen.compute(), wanted)
    assert_series_equal(lazy.x[mask].compute(), wanted.x)
    assert lazy[mask].n.sum().compute() == wanted.n.sum()


def test_failures_pick_rows_and_results_can_be_filtered(frame):
    frame = frame[["x", "n"]]
    lazy = dd.from_pandas(frame, 3)
    result = tyval.dask.run("1 // (n % 8)", lazy, errors="none")
    assert_frame_equal(lazy[result.failed].compute(), frame.iloc[::8])
    doubled = tyval.dask.evaluate("x * 2", lazy)
    assert_series_equal(doubled[doubled > 6].compute(), (frame.x * 2)[frame.x > 3].rename(None))
    both = tyval.dask.evaluate("output twice := x * 2; output big := x > 3", lazy)
    assert_frame_equal(lazy[both.big].compute(), frame[frame.x > 3])
    assert both[both.big].twice.compute().tolist() == (frame.x * 2)[frame.x > 3].tolist()


def test_positions_survive_dasks_rewrites(frame, tmp_path):
    frame = frame.set_axis(np.arange(40) // 3)
    dd.from_pandas(frame, 8).to_parquet(tmp_path)
    for lazy in dd.from_pandas(frame, 8), dd.read_parquet(tmp_path):
        # Some partitions are left empty, the first among them.
        for chosen in lazy, lazy[((lazy.x > 1.5) & (lazy.x < 2.5)) | (lazy.x > 4)]:
            made = tyval.dask.evaluate("output p := i; output self := x + n", chosen, position="i")
            whole = chosen.compute()
            assert made.p.compute().tolist() == list(range(len(whole)))
            assert_series_equal(made["self"].compute(), (whole.x + whole.n).rename("self"))
            assert made.tail(1).p.tolist() == [len(whole) - 1]


def test_each_partition_runs_once(frame):
    seen = []
    payload = tv.Payload(calls={"see": lambda x: seen.append(x) or x})
    source = "extern fn see(x: f64) -> f64; output p := see(x); output q := x + 1"
    dask.compute(tyval.dask.run(source, dd.from_pandas(frame, 3), payload=payload))
    assert sorted(seen) == frame.x.tolist()


def test_deep_errors_still_pickle_once_dask_is_imported():
    for source in "(" * 300 + "1" + ")" * 300, "-(" * 95 + "1 + 'a'" + ")" * 95, "abs(" * 190 + "'a'" + ")" * 190:
        with pytest.raises(tv.Error) as caught:
            tv.evaluate(source)
        assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_bad_calls(frame):
    lazy, ones = dd.from_pandas(frame, 2), da.ones(40, chunks=7)
    for class_, cause, call in [
        (tv.UnsupportedError, "tyval.dask", lambda: tv.evaluate("x", lazy)),
        (tv.UnsupportedError, "tyval.dask", lambda: tv.evaluate("x", {"x": lazy.x})),
        (tv.UnsupportedError, "tyval.dask", lambda: tv.evaluate("x", {"x": xr.DataArray(ones)})),
        (tv.UnsupportedError, "no Dask", lambda: tyval.dask.run("x", frame)),
        (tv.UnsupportedError, "whole array", lambda: tyval.dask.run("x / cumsum(x)", lazy)),
        (tv.UnsupportedError, "period", lambda: tyval.dask.run("when", lazy.assign(when=lazy.when.dt.to_period("D")))),
        (tv.UnsupportedError, "in memory", lambda: tyval.dask.run("x + y", lazy, {"y": np.ones(20)})),
        (tv.UnsupportedError, "mixed", lambda: tyval.dask.run("x + y", lazy, {"y": ones})),
        (tv.UnsupportedError, "declare", lambda: tyval.dask.run("x", {"x": ones.astype(object)})),
        (tv.UnsupportedError, "sizes", lambda: tyval.dask.run("x + i", {"x": ones[ones > 0]}, position="i")),
        (tv.UnknownName, "did you mean 'when'", lambda: tyval.dask.run("wen", lazy)),
        (tv.UnknownName, "position", lambda: tyval.dask.run("x", lazy, position="i")),
        (tv.TypeMismatch, "a name", lambda: tyval.dask.run("x", ones)),
        (tv.UnsupportedError, "no Dask", lambda: tyval.dask.run("i", lazy, position="i")),
        (tv.UnsupportedError, "vec_f64", lambda: tyval.dask.run("input v: vec_f64; vec_sum(v)", {"v": ones})),
        (tv.TypeMismatch, "both", lambda: tyval.dask.run("x + n", lazy, position="n")),
        (tv.TypeMismatch, "needs a seed", lambda: tyval.dask.cast(ones, "bf16", rounding="stochastic")),
        (tv.ShapeError, "broadcast", lambda: tyval.dask.run("x + y", {"x": ones, "y": ones[1:]})),
        (tv.ShapeError, "partitioned", lambda: tyval.dask.run("x + y", lazy, {"y": dd.from_pandas(frame.x, 3)})),
        (tv.TypeMismatch, "meta", lambda: tyval.dask.evaluate("x", {"x": ones.map_blocks(abs, dtype="i1")}).compute()),
    ]:
        with pytest.raises(class_, match=cause):
            call()


def test_on_two_worker_processes(frame, monkeypatch, tmp_path):
    from distributed import Client, LocalCluster

    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(Path(tv.__file__).parent.parent), *sys.path]))
    places = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(tmp_path)}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **places) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        payload = tv.Payload(calls={"pid": os.getpid})
        rule = tv.compile("extern fn pid() -> i64; n * 0 + pid()", {"n": "i64"}, payload=payload)
        workers = client.run(os.getpid)
        assert len({os.getpid(), *workers.values()}) == 3
        for address, pid in workers.items():
            # Equal inputs make equal keys, and the scheduler may still hold the other worker's result.
            lazy = tyval.dask.evaluate(rule, {"n": da.arange(pid, pid + 4, chunks=2)})
            assert client.compute(lazy, workers=address).result().tolist() == [pid] * 4

        x = da.from_array(GRID, 8)
        made, status = client.compute(
            tyval.dask.cast(x, "f8e4m3fn", rounding="stochastic", seed=1, return_status=True), sync=True
        )
        expected = tv.cast(GRID, "f8e4m3fn", rounding="stochastic", seed=1, return_status=True)
        assert (made.tobytes(), status) == (expected[0].tobytes(), expected[1])
        table = tyval.dask.evaluate(
            "output m := n + i as i32; output t := len(s)", dd.from_pandas(frame, 4), position="i"
        )
        assert_frame_equal(
            client.compute(table).result(), pd.DataFrame({"m": frame.n * 2, "t": frame.s.str.len()}), check_dtype=False
        )
        with pytest.raises(tv.EvalError) as caught:
            client.compute(tyval.dask.evaluate("1 // (n - 555)", {"n": da.from_array(COUNTS.astype(int), 8)})).result()
        assert (caught.value.index, caught.value.column) == ((27, 15), 1)
