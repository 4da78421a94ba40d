"""Which rows `tyval run` takes: conditions, parts, compression, JSON arrays and date formats."""

import csv
import gzip
import json
import os
import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import ipc, parquet

ROWS = [{"n": n, "d": n % 3, "tag": "abc"[n % 3] + "é"} for n in range(1, 13)]
FORMATS = ["csv", "jsonl", "json", "parquet", "arrow", "arrows"]


def save(path, rows):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        parquet.write_table(pa.Table.from_pylist(rows), path, row_group_size=5)
    elif path.suffix in (".arrow", ".arrows"):
        table = pa.Table.from_pylist(rows)
        with (ipc.new_file if path.suffix == ".arrow" else ipc.new_stream)(path, table.schema) as writer:
            writer.write_table(table, max_chunksize=5)
    elif path.suffix == ".csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
    elif path.suffix == ".json":
        path.write_text(json.dumps(rows, indent=1, ensure_ascii=False), encoding="utf-8")
    else:
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def result(tyval, *arguments, **more):
    return tyval("run", *arguments, **more).splitlines()[1:]


def refusal(tyval, *arguments, **more):
    message = tyval("run", *arguments, "-o", "out.csv", fails=True, **more)
    assert not os.path.exists("out.csv")
    return message


@pytest.fixture(params=[(name, count) for name in FORMATS for count in (1, 3)], ids=str)
def data(request, tyval):
    """`ROWS` in one file, or in a folder of parts among files that are not data."""
    ending, count = request.param
    if count == 1:
        return save(f"d.{ending}", ROWS)
    for name, rows in ("part-2", ROWS[:1]), ("part-10", ROWS[1:7]), ("rest/part-1", ROWS[7:]):
        save(f"d/{name}.{ending}", rows)
    save(f"d/_temporary/part-0.{ending}", ROWS)
    Path("d/_SUCCESS").touch()
    Path("d/.part-2.crc").write_bytes(b"\0\1")
    return "d"


def test_dropped_rows_neither_fail_nor_count(tyval, batch_bytes, data):
    kept = [row for row in ROWS if row["d"]]
    assert result(tyval, "n // d", data, "--where", "d != 0") == [str(row["n"] // row["d"]) for row in kept]
    assert result(tyval, "mean(n // d)", data, "--where", "tag != 'aé'") == [
        str(np.mean([r["n"] // r["d"] for r in kept]))
    ]
    assert result(tyval, "cumsum(n)", data, "--where", "n > mean(n) + 4", "-k", "tag") == ["cé,11", "aé,23"]
    assert result(tyval, "sum(n)", data, "--where", "n < 0") == ["0"]
    assert tyval("run", "n", data, "--where", "false", "-k", "tag") == "tag,result\n"


def test_all_columns_are_kept(tyval, batch_bytes, data):
    written = json.loads(tyval("run", "output twice := 2 * n", data, "--keep-all", "--where", "d == 1", "--to", "json"))
    expected = [{**row, "twice": 2 * row["n"]} for row in ROWS if row["d"] == 1]
    assert [{key: str(value) for key, value in row.items()} for row in written] == [
        {key: str(value) for key, value in row.items()} for row in expected
    ]


@pytest.mark.parametrize("program", ["n as u8", "input n: u8[?]; sum(n)"])
@pytest.mark.parametrize(
    "ending, place", [("csv", "line 5"), ("jsonl", "line 4"), ("json", "line 14"), ("parquet", "row 4")]
)
def test_an_error_names_the_part_and_its_row(tyval, batch_bytes, program, ending, place):
    rows = [{"n": n, "m": n} for n in (1, 2, -3, 4, 300)]
    parts = save(f"a.{ending}", rows[:1]), save(f"b.{ending}", rows[1:])
    assert f"b.{ending}, {place}" in refusal(tyval, program, *parts, "--where", "m > 0")


def test_the_condition_shares_types_and_settings(tyval):
    data = "day,x\n2024-01-05,1\n2024-02-10,x\n,4\n2023-12-31,8\n"
    where = "--where", "day.month == m", "-s", "m=1"
    assert result(tyval, "input day: date; day.day", "d.csv", *where, data=data) == ["5"]
    assert result(tyval, "input x: u8; x", "d.csv", *where, "-t", "day=date") == ["1"]
    assert "must give a bool" in refusal(tyval, "day", "d.csv", "--where", "len(day)")
    assert "dya" in refusal(tyval, "day", "d.csv", "--where", "dya == ''")
    assert "d.csv, line 3, in --where" in refusal(tyval, "day", "d.csv", "--where", "x > 2")


def test_a_failing_condition_and_ordered_text_are_reported(tyval, capsys):
    from tyval._tools.cli import main

    Path("d.csv").write_text("day,x\n31.12.2023,0\n15.01.2024,1\n")
    assert main(["run", "x", "d.csv", "--where", "1 // x == 1 and day > '01.01.2024'", "--errors", "none"]) == 0
    printed = capsys.readouterr()
    assert printed.out == "result\n1\n"
    assert "warning" in printed.err and "failed on 1 rows" in printed.err and "line 2" in printed.err


def test_rows_of_arrays_are_chosen(tyval, batch_bytes):
    np.savez("d.npz", x=np.arange(6), m=np.arange(12).reshape(6, 2), short=np.arange(2))
    tyval("run", "m * 2", "d.npz", "--where", "x > 3", "-o", "o.npy")
    assert np.load("o.npy").tolist() == [[16, 18], [20, 22]]
    assert "different lengths" in refusal(tyval, "short", "d.npz", "--where", "x > 3")
    assert "several parts" in refusal(tyval, "x", "d.npz", "d.npz")


@pytest.mark.parametrize("ending", FORMATS)
def test_parts_that_disagree(tyval, ending):
    first = save(f"a.{ending}", [{"x": 1, "y": 2}])
    assert result(tyval, "x - y", first, save(f"b.{ending}", [{"y": 1, "x": 5}])) == ["-1", "4"]
    assert f"c.{ending} has no column 'y'" in refusal(tyval, "x - y", first, save(f"c.{ending}", [{"x": 1, "z": 2}]))
    floats = save(f"e.{ending}", [{"x": 1.5, "y": None}])
    assert result(tyval, "sum(x)", first, floats, "-t", "x=f64[?]") == ["2.5"]
    assert result(tyval, "sum(y)", first, floats) == ["2"]
    if ending in ("parquet", "arrow", "arrows"):
        assert f"e.{ending}: the column 'x' is f64, but i64 in a.{ending}" in refusal(tyval, "x", first, floats)
        assert "cannot be kept" in refusal(tyval, "y", first, floats, "-k", "x")
    else:
        assert result(tyval, "x", first, floats) == ["1.0", "1.5"]


def test_a_decimal_mark_holds_across_parts(tyval):
    Path("a.tsv").write_text("x\ty\n1.500\t1\n")
    Path("b.tsv").write_text("x\ty\n2,50\t1\n")
    assert result(tyval, "x", "b.tsv", "a.tsv") == ["2.5", "1500.0"]
    for declared in [], ["-t", "x=f64"]:
        assert "--decimal" in refusal(tyval, "x", "a.tsv", "b.tsv", *declared)


def test_folders_that_are_not_data(tyval):
    os.mkdir("d")
    Path("d/_SUCCESS").touch()
    assert "d is a folder with no data files" in refusal(tyval, "x", "d")
    save("d/1.csv", [{"x": 1}])
    Path("d/0.csv").touch()
    assert result(tyval, "x", "d") == ["1"]
    assert "would become a part" in tyval("run", "x", "d", "-o", "d/2.csv", fails=True)
    assert "2.jsonl has another format" in refusal(tyval, "x", "d", save("2.jsonl", [{"x": 1}]))
    Path("d/notes.txt").write_text("x\n5\n")
    assert "notes.txt" in refusal(tyval, "x", "d")


@pytest.mark.parametrize("codec, suffix", [("gzip", "gz"), ("zstd", "zst")])
@pytest.mark.parametrize("ending", [*FORMATS, "npy", "npz"])
def test_compressed_files_both_ways(tyval, codec, suffix, ending):
    name = f"o.{ending}.{suffix}"
    tyval("run", "output n2 := n * 2", save("d.csv", ROWS), "-o", name)
    Path(f"plain.{ending}").write_bytes(pa.input_stream(name, compression=codec).read())
    assert result(tyval, "sum(n2)", name) == result(tyval, "sum(n2)", f"plain.{ending}") == ["156"]
    whole = Path(name).read_bytes()
    for length in 3, len(whole) // 2, len(whole) - 1:
        Path(name).write_bytes(whole[:length])
        assert f"{name} is damaged or cut short" in refusal(tyval, "n2", name)


def test_every_member_of_a_gzip_file_is_read(tyval, batch_bytes):
    Path("d.csv.gz").write_bytes(gzip.compress(b"x\n2\n") + gzip.compress(b"3\n"))
    assert result(tyval, "x * 2", "d.csv.gz") == ["4", "6"]
    assert "line 3" in tyval("run", "1 // (x - 3)", "d.csv.gz", "-o", "o.csv.gz", fails=True)
    assert os.listdir() == ["d.csv.gz"]


@pytest.mark.parametrize(
    "text, cause",
    [
        ('[{"x": 1},\n{"x": 2}', "line 2: not valid JSON, or cut short"),
        ('[{"x": 1},\n{"x": 2},]', "line 2: not valid JSON"),
        ('[{"x": 1}\n{"x": 2}]', "not valid JSON"),
        ('[{"x": 1},\n\n{"x": tru}]', "line 3: not valid JSON"),
        ('[{"x": 1},\n 5]', "line 2: expected an object"),
        ('[{"x": 1}]\n[{"x": 2}]', "line 2: more text follows"),
        ('{"x": 1}\n', "--from jsonl"),
        ("[" * 100_000, "too deep"),
        ("[ ]", "is empty"),
        ("", "is empty"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_json_arrays(tyval, batch_bytes, text, cause):
    Path("d.json").write_text(text)
    assert cause in refusal(tyval, "x", "d.json")


def test_a_json_array_keeps_its_digits_and_late_keys(tyval, batch_bytes):
    Path("d.json").write_text('[{"x": 0.10, "s": "],€"},{"x": 12345678901234567.89, "late": [1]}]', encoding="utf-16")
    assert result(tyval, "x", "d.json", "-t", "x=decimal(20, 2)") == ["0.10", "12345678901234567.89"]
    assert tyval("run", "x", "d.json", "--keep-all").splitlines()[0] == "x,s,late,result"


@pytest.mark.parametrize("ending", FORMATS)
def test_date_formats(tyval, ending):
    rows = [{"day": "01/02/2024", "at": "2.1.2024 13:05", "iso": "2024-03-04"}, {"day": None, "at": None, "iso": None}]
    name = save(f"d.{ending}", [{"n": 1, **row} for row in rows])
    program = "input day: date; input at: datetime; input iso: date; output a := day; output b := at; output c := iso"
    formats = "--date-format", "%d/%m/%Y", "--date-format", "at=%m.%d.%Y %H:%M"
    assert (
        result(tyval, program, name, *formats, "-k", "day")[0] == "01/02/2024,2024-02-01,2024-02-01T13:05:00,2024-03-04"
    )
    assert result(tyval, "n", name, "--where", "day.month == 2", "-t", "day=date", *formats) == ["1"]
    assert "--date-format" in refusal(tyval, program, name)
    assert "--type" in refusal(tyval, "day", name, *formats)
    assert "13:05" in refusal(tyval, "at", name, "-t", "at=date", *formats)


def test_cells_that_do_not_fit_the_date_format(tyval):
    options = "d.csv", "-t", "d=date", "--date-format"
    assert "line 3" in refusal(tyval, "d", *options, "%m/%d/%Y", data="d\n01/02/2024\n13/02/2024\n")
    assert result(tyval, "d", *options, "%m/%d/%Y", "--errors", "none") == ["2024-01-02", '""']
    assert "%Q" in refusal(tyval, "d", *options, "%Q")
    assert "line 2" in refusal(tyval, "d", *options, "%Y-%d-%m", data="d\n2024-01-13\n")
    assert result(tyval, "t", "d.csv", "-t", "t=time", "--date-format", "%I:%M %p", data="t\n1:05 PM\n") == ["13:05:00"]


def test_nested_columns_of_parts_are_joined(tyval):
    for ending in "jsonl", "parquet", "arrow":
        parts = save(f"a.{ending}", [{"v": ["a"]}, {"v": None}]), save(f"b.{ending}", [{"v": ["b", "c"]}])
        assert result(tyval, "input v: list[str][?]; sum(len(v))", *parts) == ["3"]


@pytest.mark.parametrize("to, reader", [("arrow", ipc.open_file), ("arrows", ipc.open_stream)])
def test_arrow_keeps_its_types(tyval, batch_bytes, to, reader):
    table = pa.table(
        {
            "day": pa.array([date(2024, 2, 29), None, date(1969, 12, 31)]),
            "price": pa.array([Decimal("1.10"), Decimal("2.25"), Decimal("-0.05")], pa.decimal128(9, 2)),
            "code": pa.array(["a", "b", "c"], pa.string_view()),
        }
    )
    with ipc.new_stream(
        "d.arrow", table.schema.append(pa.field("kind", pa.dictionary(pa.int32(), pa.string())))
    ) as writer:
        for row, kind in enumerate("xyz"):
            writer.write_table(table.slice(row, 1).append_column("kind", pa.array([kind]).dictionary_encode()))
    program = "output twice := price * 2; output narrow := day.day as f8e4m3fn"
    tyval("run", program, "d.arrow", "--keep-all", "--where", "code != 'b'", "-o", f"o.{to}")
    written = reader(f"o.{to}").read_all()
    assert written.select(table.column_names).to_pylist() == table.to_pylist()[::2]
    assert written["kind"].to_pylist() == ["x", "z"]
    assert written["twice"].to_pylist() == [Decimal("2.20"), Decimal("-0.10")]
    assert result(tyval, "narrow", f"o.{to}") == ["28.0", "32.0"]


@pytest.mark.parametrize("ending", ["arrow", "arrows"])
def test_arrow_that_is_cut_short_anywhere(tyval, ending):
    whole = Path(save(f"d.{ending}", [{"n": n} for n in range(12)])).read_bytes()
    for length in [*range(0, len(whole), 8), len(whole) - 1]:
        Path(f"d.{ending}").write_bytes(whole[:length])
        assert f"d.{ending} is damaged" in refusal(tyval, "n", f"d.{ending}"), length
    if ending == "arrows":
        Path("d.arrows").write_bytes(whole * 2)
        assert "more follows" in refusal(tyval, "n", "d.arrows")


def test_the_command_leaves_pandas_alone(tyval):
    script = "import sys; from tyval._tools.cli import main; main(); assert 'pandas' not in sys.modules"
    command = [sys.executable, "-c", script, "run", "sum(n)", save("d.csv", [*ROWS, {"n": None, "d": 1, "tag": ""}])]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "result\n78\n"


def test_empty_parts_have_no_rows_but_an_empty_archive_is_damaged(tyval):
    Path("0.json").write_text("[]")
    assert result(tyval, "sum(x)", "0.json", save("1.json", [{"x": 2}]), "0.json") == ["2"]
    assert "0.json is empty" in refusal(tyval, "x", "0.json", "0.json")
    Path("2.json.gz").touch()
    assert "2.json.gz is damaged" in refusal(tyval, "x", "1.json", "2.json.gz")


def test_parts_are_joined_after_their_files_are_closed(tyval):
    Path("d.csv.gz").write_bytes(gzip.compress(b"x;y\n1,500;2,5\n"))
    assert result(tyval, "input x: f64[?]; median(x)", "d.csv.gz", "d.csv.gz") == ["1.5"]


@pytest.mark.parametrize("output", ["o.arrow", "o.parquet"])
def test_arrow_as_polars_saves_it(tyval, output):
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame(
        {
            "text": ["a", "more than twelve bytes", None],
            "kind": pl.Series(["x", "y", "y"], dtype=pl.Categorical),
            "level": pl.Series(["lo", "hi", "lo"], dtype=pl.Enum(["lo", "hi"])),
            "tags": [["a"], [], None],
            "owner": [{"name": "q"}, {"name": "w"}, None],
        }
    )
    frame.write_ipc("d.arrow", compression="zstd")
    tyval("run", "max(level)", "d.arrow", "d.arrow", "--keep-all", "--where", "kind == 'y'", "-o", output)
    written = (pl.read_ipc if output == "o.arrow" else pl.read_parquet)(output)
    assert written.to_dicts() == [{**row, "result": "hi"} for row in frame.to_dicts()[1:] * 2]
