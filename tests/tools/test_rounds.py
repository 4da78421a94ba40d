"""`tyval run` on programs that need whole columns, which read the file in rounds."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import tyval as tv
from tyval._tools.cli.commands import run

CHANCE = np.random.default_rng(3)
COLUMNS = {
    "x": CHANCE.standard_normal(41) * 10.0 ** CHANCE.integers(-3, 4, 41),
    "y": np.ma.array(CHANCE.standard_normal(41), mask=CHANCE.random(41) < 0.3),
    "k": np.arange(41),
    "g": CHANCE.choice(["a", "b", "c"], 41),
}
PROGRAMS = [
    "(x - mean(x)) / std(x)", "sum(y)", "y - mean(y, by=g)", "shift(y, -3, by=g)", "shift(shift(x, -5), 2)",
    "argmax(y)", "rolling_sum(x, 7)", "diff(x, 2)", "x[x > mean(x)]", "histogram(x, [-1.0, 0.0, 9.0])", "max(g)",
    "mean(x[k > 99])", "(mean(k as decimal(9, 2)) - k) as str", "bincount(k % 5, weights=y)",
    "nanstd(where(k > 9, x, nan))",
]  # fmt: skip


@pytest.fixture
def never_whole(monkeypatch):
    monkeypatch.setattr(run._Job, "_run", lambda *_: pytest.fail("the columns were read whole"))


@pytest.fixture
def stored(tyval):
    table = pa.table({name: column.tolist() for name, column in COLUMNS.items()})
    parquet.write_table(table, "d.parquet", row_group_size=9)
    for name in "d.csv", "d.jsonl", "d.arrow":
        tyval("run", "output n := 0", "d.parquet", "--keep-all", "-o", name)


def column(text):
    return [json.loads(line)["result"] for line in text.splitlines()]


@pytest.mark.parametrize(("number", "source"), list(enumerate(PROGRAMS)))
def test_the_bits_are_those_of_the_run_in_memory(tyval, stored, batch_bytes, request, number, source):
    request.getfixturevalue("never_whole")
    expected = tv.to_python(tv.evaluate(source, COLUMNS))
    formats = "parquet", "csv", "jsonl", "arrow"
    for format_ in formats if number < 1 else [formats[number % 4]]:
        made = column(tyval("run", source, f"d.{format_}", "--to", "jsonl"))
        assert repr(made) == repr(expected if isinstance(expected, list) else [expected])


def test_pipes_parts_filters_and_kept_columns(tyval, batch_bytes, never_whole):
    data = "a,b\n" + "".join(f"{a},r{a}\n" for a in range(1, 21))
    Path("d.csv").write_text(data)
    assert tyval("run", "a - max(a)", "d.csv", "d.csv", "--where", "a > 18").split()[1:] == ["-1", "0", "-1", "0"]
    assert tyval("run", "sum(a)", "d.csv", "-k", "b").split()[1:3] == ["r1,210", "r2,210"]
    assert tyval("run", "output s := sum(a); output d := a - s", "d.csv").split()[-1] == "210,-190"
    assert tyval("run", "1 // (a - min(a))", "d.csv", "--errors", "none", "-k", "b").split()[1:3] == ["r1,", "r2,1"]


def test_standard_input_is_kept_for_the_later_rounds():

    command = [sys.executable, "-m", "tyval", "run", "a - mean(a)", "-", "-t", "a=f64[?]"]
    done = subprocess.run(command, input="a\n1\n2\n6\n", capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["result", "-2.0", "-1.0", "3.0"]


def test_arrays_and_their_axes(tyval, batch_bytes, never_whole):
    grid = COLUMNS["x"][:40].reshape(10, 4).astype(np.float32)
    np.save("g.npy", grid)
    source = "output m := mean(g, axis=0); output z := (g - m) / std(g); output r := sum(g, axis=1); output s := sum(g)"
    tyval("run", source, "g.npy", "-o", "o.npz")
    with np.load("o.npz") as made:
        for name, expected in tv.evaluate(source, {"g": grid}).items():
            assert made[name].tobytes() == np.float32(expected).tobytes()


def test_failures_name_their_line_and_leave_no_file(tyval, batch_bytes, never_whole):
    Path("d.csv").write_text("a\n" + "".join(f"{a}\n" for a in range(30)))
    for source, place in [
        ("sum(1 // (a - 20)) + sum(1 // (a - 3))", "d.csv, line 22"),
        ("1 // (a - max(a))", "d.csv, line 31"),
        ("1 // (a[a > 9] - 25)", "at row 15"),
        ("sum(1 // (a[a > 9] - 25))", "at row 15"),
    ]:
        assert place in tyval("run", source, "d.csv", "-o", "o.csv", fails=True)
        assert not Path("o.csv").exists()


def test_a_subtotal_is_found_in_any_batch(tyval, monkeypatch):
    monkeypatch.setattr("tyval._tools.files.table.BATCH_BYTES", 64)
    Path("d.csv").write_text("name,a\n" + "x,1\n" * 30 + "Total,30\n" + "x,1\n" * 90)
    assert "line 32" in tyval("run", "sum(a)", "d.csv", fails=True)


def test_many_groups_are_read_whole(tyval, batch_bytes, monkeypatch):
    monkeypatch.setattr("tyval._engine.staging.neighbours.MOST_GROUPS", 5)
    Path("d.csv").write_text("a\n" + "".join(f"{a // 2}\n" for a in range(30)))
    assert tyval("run", "count(a, by=a)", "d.csv").split()[1:] == ["2"] * 30
