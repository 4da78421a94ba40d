"""`tyval run` on each format, and in batches."""

import csv
import datetime
import decimal
import io
import json
import os
import random
import subprocess
import sys
import uuid
from pathlib import Path

import ml_dtypes
import numpy as np
import pyarrow as pa
import pytest
import safetensors
import safetensors.numpy
from pyarrow import parquet

COMMAND = [sys.executable, "-m", "tyval"]
FORMATS = ("csv", "tsv", "jsonl", "parquet", "npy", "npz", "safetensors")
TEXT, TYPED = {"csv", "tsv", "jsonl", "parquet"}, {"parquet", "npy", "npz", "safetensors"}
RULE = "input id: str; input unit_price: f64; input qty: u64; output code := id; output total := unit_price * qty"
LINES = '{"id": "007", "unit_price": 1234.5, "qty": 2}\n{"id": "Zoë", "unit_price": -0.25, "qty": 1200}\n'
EXPECTED = "code,total\n007,2469.0\nZoë,-300.0\n"


def write(name, text):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def records(text):
    return [json.loads(line, parse_constant=pytest.fail) for line in text.splitlines()]


@pytest.mark.parametrize(
    ("type_", "cells", "holders"),
    [
        ("u64", [str(2**64 - 1), "0"], FORMATS),
        ("f32", ["0.1", "nan", "-inf", "-0.0"], FORMATS),
        ("f16", ["65504.0", "0.0999755859375"], FORMATS),
        ("bool", ["true", "false"], FORMATS),
        ("c64", ["(1+2j)", "(-0.5-1j)"], FORMATS),
        ("bf16", ["0.10009765625", "inf"], {*TEXT, "safetensors"}),
        ("f8e4m3fn", ["448.0", "nan"], {*TEXT, "safetensors"}),
        ("f8e5m2", ["57344.0", "-inf"], {*TEXT, "safetensors"}),
        ("f8e8m0fnu", ["0.25", "1024.0"], {*TEXT, "safetensors"}),
        ("f4e2m1fn", ["6.0", "-0.5", "1.5"], {*TEXT, "safetensors"}),
        ("f6e2m3fn", ["7.5", "0.125"], TEXT),
        ("float_e3m1_b3_ieee", ["1.5", "-6.0"], TEXT),
        ("i4", ["-8", "7"], TEXT),
        ("i128", [str(-(2**127)), "1"], {*TEXT, "npy", "npz"}),
        ("u8", ["1", '""'], TEXT),
        ("str", ["007", "a", "né longer"], {*TEXT, "npy", "npz"}),
        ("bytes", ["00ff", "abcd"], TEXT),
        ("json", ['"""12"""', '"{""a"":[1,null]}"', '"""a"""'], TEXT),
        ("vec_i32", ['"[1,2]"', "[]"], TEXT),
    ],
)
@pytest.mark.parametrize("format_", FORMATS)
def test_a_type_survives_or_is_refused(tyval, monkeypatch, format_, type_, cells, holders):
    monkeypatch.setattr("tyval._tools.files.table.BATCH_BYTES", 24)
    data, name = "x\n" + "\n".join(cells * 4) + "\n", f"o.{format_}"
    printed = tyval(
        "run", f"input x: {type_}; output y := x", "d.csv", "-o", name, data=data, fails=format_ not in holders
    )
    if format_ not in holders:
        assert "cannot hold" in printed
        assert os.listdir() == ["d.csv"]
        return
    # A format with types needs no declaration, and `--strict --returns` would refuse a wider type.
    rule = ["y"] if format_ in TYPED else ["y", "-t", f"y={type_}"]
    assert tyval("run", *rule, name, "--raw-text") == data.replace("x", "result", 1)
    if format_ in TYPED:
        assert f"is ({type_}" in tyval("run", "(y, 1)", name, fails=True)


def test_other_libraries_read_what_is_written(tyval, batch_bytes):
    rule = "input x: f32; output h := x as bf16; output q := x as f4e2m1fn; output n := x as i8; output m := x * [1, 2]"
    values = np.array([1.5, -6, 0.5, 3, 2, 4] * 3, "f4")
    np.save("x.npy", values)
    tyval("run", rule, "x.npy", "-o", "o.safetensors")
    saved = dict(safetensors.deserialize(Path("o.safetensors").read_bytes()))
    codes = values.astype(ml_dtypes.float4_e2m1fn).view("u1")
    assert saved["h"] == {"dtype": "BF16", "shape": [18], "data": values.astype(ml_dtypes.bfloat16).tobytes()}
    assert saved["q"] == {"dtype": "F4", "shape": [18], "data": (codes[::2] | codes[1::2] << 4).tobytes()}
    assert saved["m"] == {"dtype": "F32", "shape": [18, 2], "data": np.outer(values, [1, 2]).astype("f4").tobytes()}

    expected = [{"h": x, "q": x, "n": int(x), "m": [x, 2 * x]} for x in values.tolist()]
    tyval("run", rule, "x.npy", "-o", "o.parquet")
    assert parquet.read_table("o.parquet").to_pylist() == expected
    assert records(tyval("run", rule, "x.npy", "--to", "jsonl")) == expected
    assert records(tyval("run", "m", "o.parquet", "--to", "jsonl")) == [{"result": row["m"]} for row in expected]


def test_safetensors_from_the_library(tyval, batch_bytes):
    tensors = {"w": np.arange(12, dtype="f2").reshape(6, 2), "b": np.array([10, 20], "i1"), "k": np.array(2.0)}
    safetensors.numpy.save_file(tensors, "d.safetensors", metadata={"made": "here"})
    tyval("run", "output y := (w + b) * k; output z := -w", "d.safetensors", "-o", "o.safetensors")
    saved = safetensors.numpy.load_file("o.safetensors")
    np.testing.assert_array_equal(saved["y"], (tensors["w"] + tensors["b"]) * tensors["k"], strict=True)
    tyval("run", "0 - w", "d.safetensors", "-o", "o.npy")
    np.testing.assert_array_equal(np.load("o.npy"), -tensors["w"], strict=True)
    assert "odd last axis" in tyval(
        "run", "[1, 2, 3] as f4e2m1fn", "o.npy", "-k", "x", "--to", "safetensors", fails=True
    )


def test_arrays_in_other_layouts(tyval, batch_bytes):
    matrix = np.arange(24, dtype=">i4").reshape(8, 3)
    np.savez_compressed("d.npz", a=np.asfortranarray(matrix), b=matrix, row=matrix[0], square=matrix[:3])
    for rule, expected in (
        ("a + b", 2 * matrix),
        ("a + row", matrix + matrix[0]),
        ("square * row", matrix[:3] * matrix[0]),
    ):
        tyval("run", rule, "d.npz", "-o", "o.npy")
        np.testing.assert_array_equal(np.load("o.npy"), expected)
    assert "d.npz, index 6, element [2]" in tyval("run", "1 // (a - 20)", "d.npz", "-o", "o.npy", fails=True)
    np.savez("d.npz", x=np.ones(2, ml_dtypes.bfloat16))
    assert "safetensors keeps" in tyval("run", "x", "d.npz", fails=True)


def test_a_mapped_file_can_be_its_own_output(tyval):
    x = np.arange(2**20).reshape(2, -1).T
    np.save("d.npy", x)
    safetensors.numpy.save_file({"a": np.ones(3, "u8"), "x": x.copy()}, "d.safetensors")
    for name in "d.npy", "d.safetensors":
        tyval("run", "x - max(x)", name, "-o", "d.npy")
        np.testing.assert_array_equal(np.load("d.npy"), x - x.max())


def test_parquet_columns_that_tyval_lacks(tyval, batch_bytes):
    source = pa.table(
        {
            "Day": [datetime.date(2024, 1, 31), None, datetime.date(2024, 2, 1)],
            "price": [decimal.Decimal("19.99"), decimal.Decimal("0.01"), None],
            "meta": [{"n": 1, "tag": "a"}, {"n": 0, "tag": None}, None],
            "vec": [[1.5], None, []],
            "kind": pa.array(["a", "b", "a"]).dictionary_encode(),
        }
    )
    parquet.write_table(source, "d.parquet", row_group_size=2)
    keep = ["-k", "Day", "-k", "price", "-k", "meta", "-k", "vec", "-k", "kind"]
    tyval("run", "meta.n + 1", "d.parquet", *keep, "-o", "o.parquet")
    assert parquet.read_table("o.parquet").to_pydict() == source.to_pydict() | {"result": [2, 1, None]}
    assert parquet.read_schema("o.parquet").types[:5] == source.schema.types
    assert records(tyval("run", "price * 2", "d.parquet", *keep, "-t", "price=f64", "--to", "jsonl"))[0] == {
        "Day": "2024-01-31",
        "price": "19.99",
        "meta": {"n": 1, "tag": "a"},
        "vec": [1.5],
        "kind": "a",
        "result": 39.98,
    }
    parquet.write_table(pa.table({"v": [[1, None]]}), "holes.parquet")
    assert "'v' has a null inside" in tyval("run", "vec_len(v)", "holes.parquet", fails=True)
    assert tyval("run", "len(v)", "holes.parquet", "-t", "v=json") == "result\n2\n"
    assert tyval("run", "price * 2", "d.parquet").split()[1] == "39.98"
    parquet.write_table(pa.table({"fine": pa.array([1], pa.decimal256(76, 40))}), "fine.parquet")
    assert "--type fine=" in tyval("run", "fine * 2", "fine.parquet", fails=True)
    assert "d.parquet, row 2" in tyval("run", "1 // (meta.n as i64)", "d.parquet", "-o", "o.csv", fails=True)


@pytest.mark.parametrize("format_", FORMATS[2:])
def test_a_damaged_file_gives_an_error_or_a_result(tyval, format_, capsys):
    from tyval._tools.cli import main

    name = f"o.{format_}"
    tyval("run", "output x := a", "d.csv", "-o", name, data="a\n" + "12345\n" * 20)
    whole, chance = Path(name).read_bytes(), random.Random(1)
    for length in range(1, len(whole) - 1, 29) if format_ != "jsonl" else [len(whole) - 3]:
        assert name in tyval("run", "x", write(name, whole[:length]), fails=True)
    for _ in range(60):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.randrange(256)
        assert main(["run", "x", write(name, bytes(damaged))]) in (0, 1)


@pytest.mark.parametrize(
    "data",
    [
        LINES,
        LINES.rstrip(),
        LINES.replace("\n", "\r\n \r\n"),
        LINES.replace("\n", "\r"),
        LINES.replace("ë", "\\u00eb"),
        LINES.replace("1200", "1.2e3").replace("1234.5", '"1234.5"'),
        LINES.replace("unit_price", "Unit Price"),
        LINES.replace('"qty": 2', '"qty": 2, "other": [{}]'),
        LINES.encode("utf-8-sig"),
        LINES.encode("utf-16"),
    ],
)
def test_json_lines_as_people_save_them(tyval, batch_bytes, data):
    assert tyval("run", RULE, write("d.jsonl", data)) == EXPECTED


@pytest.mark.parametrize(
    ("data", "parts"),
    [
        (LINES + '\n{"id": "a",}', ["line 4, column", "not valid JSON"]),
        (LINES + "{}, {}", ["line 3", "not valid JSON"]),
        (LINES + "7", ["line 3", "expected an object"]),
        (LINES + "[" * 100_000, ["line 3", "too deep"]),
        ("[" + LINES.replace("\n", ",\n", 1) + "]", ["line 1", "--from json"]),
        (LINES + '{"qty": true}', ["line 3", "'qty'", "'true'"]),
        (LINES + '{"qty": 1.5}', ["line 3", "'qty'", "'1.5'"]),
        (LINES + '{"qty": [1]}', ["line 3", "'qty'", "an array"]),
        (LINES + '{"Qty": 1}', ["line 3", "'Qty'"]),
        (LINES + '{"unit_price": 1e999}', ["line 3", "1e999"]),
        (LINES + '{"id": "\\ud800"}', ["line 3", "surrogate"]),
        (LINES.replace("qty", "n"), ["unknown column 'qty'"]),
        (LINES.encode("cp1252"), ["line 2", "--encoding"]),
        (b"\x1f\x8b\x08", ["gzip"]),
        ("\n", ["empty"]),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_bad_json_lines(tyval, batch_bytes, data, parts):
    message = tyval("run", RULE, write("d.jsonl", data), "-o", "o.csv", fails=True)
    assert all(part in message for part in parts), message


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_programs_and_data_are_decoded_alike(tyval, batch_bytes, encoding, mark):
    write("p.tv", f"{mark}s + 'é😀'".encode(encoding))
    write("d.csv", f"{mark}s\n{'Zoë😀' * 9}\n".encode(encoding))
    expected = f"result\n{'Zoë😀' * 9}é😀\n"
    assert tyval("run", "p.tv", "d.csv") == expected
    assert tyval("run", "p.tv", "d.csv", "--encoding", "cp1252" if mark else encoding) == expected

    bad = "\udc00".encode(encoding, "surrogatepass")
    write("p.tv", f"{mark}1\n# é".encode(encoding) + bad)
    assert "line 2, column 4" in tyval("check", "p.tv", fails=True)
    write("d.csv", (f"{mark}s\n" + "é\n" * 30).encode(encoding) + bad + "\n\n\n".encode(encoding))
    assert "line 32: the file is not UTF-" in tyval("run", "s", "d.csv", "-o", "o.csv", fails=True)


def test_stated_encodings(tyval, batch_bytes):
    for encoding in "shift_jis", "iso2022_jp", "utf-16-le", "utf-7":
        write("d.csv", ("一\n" + "日本語\n" * 9).encode(encoding))
        assert tyval("run", "一", "d.csv", "--encoding", encoding) == "result\n" + "日本語\n" * 9
    for encoding in "base64", "undefined", "klingon":
        assert "unknown encoding" in tyval("run", "x", "d.csv", "--encoding", encoding, fails=True)
    assert "line 2" in tyval("run", "x", write("d.csv", "x\n+2AA-\n"), "--encoding", "utf-7", fails=True)


def test_json_numerals_are_parsed_by_the_declared_type(tyval):
    # Through f64, the last would become a tie and round down.
    write("d.jsonl", '{"n": 18446744073709551615.0, "s": 1.50, "f": 1.00000005960464477539062500001}')
    rule = "input n: u64; input s: str; input f: f32; output a := n; output b := s; output c := f > 1"
    assert tyval("run", rule, "d.jsonl") == f"a,b,c\n{2**64 - 1},1.50,true\n"


def test_json_values_are_kept_as_they_are(tyval, batch_bytes):
    rows = [{"a": "12", "b": 2**53 + 1, "c": {"k": "[1"}}, {"a": 12, "b": 0.5, "c": "x"}, {"a": None, "b": 1, "c": []}]
    write("d.jsonl", "\n".join(map(json.dumps, rows)))
    printed = tyval("run", "c['k']", "d.jsonl", "-k", "a", "-k", "b", "-k", "c", "--to", "jsonl")
    assert records(printed) == [row | {"result": k} for row, k in zip(rows, ["[1", None, None], strict=True)]
    assert "line 1, key 'a': '12' is text" in tyval("run", "a + a", "d.jsonl", fails=True)


@pytest.mark.parametrize(
    ("last", "printed"),
    [("2.5", ["1.0", "2.5"]), (str(2**64 - 1), ["1", str(2**64 - 1)]), (str(-(2**70)), ["1", str(-(2**70))])],
)
def test_the_last_row_has_a_say_in_a_type(tyval, batch_bytes, last, printed):
    cells = ["1"] * 30 + [last]
    for name, text in ("d.csv", "x\n" + "\n".join(cells)), ("d.jsonl", "\n".join(f'{{"x": {c}}}' for c in cells)):
        assert tyval("run", "x", write(name, text)).split() == ["result", *printed[:1] * 30, printed[1]]


def test_a_key_that_comes_late(tyval, batch_bytes):
    write("d.jsonl", '{"a": 1}\n' * 9 + '{"a": 1, "b": 5}')
    assert tyval("run", "input a: u8; input b: u8 = 0; a + b", "d.jsonl").split() == ["result", *['""'] * 9, "6"]


@pytest.mark.parametrize(
    ("delimiter", "first", "last", "value"),
    [
        (";", "1.234", "0,5", "1234.0"),
        (";", "1.234", "0.5", "1.234"),
        (";", "1,234", "0,5", "1.234"),
        (",", '"1,234"', "0.5", "1234.0"),
        (";", "1.234", "7", None),
        (";", "0,5", "0.5", None),
        (",", "0.5", '"0,5"', None),
        (",", "1.234", '"1,234"', None),
    ],
)
def test_the_last_row_has_a_say_in_the_decimal_mark(tyval, batch_bytes, delimiter, first, last, value):
    data = "".join(f"{cell}{delimiter}0\n" for cell in ["x", first, *["1"] * 20, last])
    tyval("run", "input x: f64; x", "d.csv", "-o", "o.csv", "--errors", "none", data=data, fails=value is None)
    assert value is None or Path("o.csv").read_text().split()[1] == value


def test_a_guess_that_a_later_batch_belies_is_an_error(tyval, monkeypatch):
    monkeypatch.setattr("tyval._tools.files.table.BATCH_BYTES", 16)
    data = "x,y\n1.234,0\n" + "1,0\n" * 20 + '"0,5",0\n'
    message = tyval("run", "input x: f64; x", "d.csv", "-o", "o.csv", data=data, fails=True)
    assert "line 23" in message
    assert "--decimal" in message


@pytest.mark.parametrize("seed", range(12))
def test_batches_change_no_cell_and_no_line(tyval, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr("tyval._tools.files.table.BATCH_BYTES", chance.randrange(5, 90))
    end, encoding = chance.choice(["\n", "\r\n", "\r"]), chance.choice(["utf-8", "utf-16"])
    texts = ["a" + "".join(chance.choices('é😀\n\r",; ', k=chance.randrange(6))) for _ in range(25)] + ['5" disk']
    chance.shuffle(texts)
    cells = [text if text == '5" disk' else '"' + text.replace('"', '""') + '"' for text in texts]
    body = "".join(f"{cell},{n}{end * chance.randint(1, 2)}" for n, cell in enumerate(cells))
    data = f"s,n{end}{body}"
    printed = tyval("run", "n", "d.csv", "-k", "s", "--footer", "1", data=f"{data}the end{end * 2}".encode(encoding))
    assert list(csv.reader(io.StringIO(printed, newline="")))[1:] == [[text, str(n)] for n, text in enumerate(texts)]
    message = tyval("run", "input n: u8; n", "d.csv", "-o", "o.csv", data=f"{data}b,256".encode(encoding), fails=True)
    assert f"line {len(data.splitlines()) + 1}:" in message


def test_a_row_of_none_is_no_blank_row(tyval):
    write("d.jsonl", '{"a": 1, "b": 2}\n{}\n')
    data = tyval("run", "b", "d.jsonl", "-k", "a")
    assert tyval("run", "a is None", "d.csv", data=data + ',\n"",""\n') == "result\nfalse\ntrue\n"


def test_failures_are_counted_over_all_batches(tyval, batch_bytes, capsys):
    from tyval._tools.cli import main

    write("d.csv", "n\n" + "1\n" * 20 + "0\n1\n" * 10)
    assert main(["run", "1 // n", "d.csv", "--errors", "none", "-o", "o.csv"]) == 0
    assert "10 of 40 rows failed; the first: d.csv, line 22" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["a - min(a)"], range(20)),
        (["cumsum(b)"], range(2, 42, 2)),
        (["a[::-1]"], range(20, 0, -1)),
        (["a * b", "-t", "a=u8"], range(2, 42, 2)),
        (["a + sum(b)", "-t", "a=u8"], range(41, 61)),
        (["a if k else b", "-s", "k=true"], range(1, 21)),
    ],
)
def test_whole_columns_and_single_rows(tyval, batch_bytes, arguments, expected):
    data = "a,b\n" + "".join(f"{a},2\n" for a in range(1, 21))
    assert tyval("run", *arguments, "d.csv", data=data).split()[1:] == list(map(str, expected))
    assert "u8[?]" in tyval("run", "a + cumsum(b)", "d.csv", "-t", "a=u8", fails=True)


@pytest.mark.parametrize("format_", FORMATS)
def test_no_rows(tyval, format_):
    tyval("run", "input a: u8; output x := a", "d.csv", "-o", f"o.{format_}", data="a\n")
    if format_ == "jsonl":
        assert Path("o.jsonl").read_text() == ""
    else:
        assert tyval("run", "x", f"o.{format_}") == "result\n"


@pytest.mark.parametrize("format_", FORMATS)
def test_standard_input_and_output(tyval, monkeypatch, format_):
    monkeypatch.setattr("tyval._tools.files.table.BATCH_BYTES", 16)
    monkeypatch.setattr("tyval._tools.files.csv_reader.HEAD_BYTES", 16)
    write("d.csv", "a\n" + "1\n" * 20 + "2.5\n")
    reading, writing = os.pipe()
    with open(writing, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        tyval("run", "output x := a", "d.csv", "--to", format_)
    with open(reading) as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        assert tyval("run", "x * 2", "-", "--from", format_).split() == ["result", *["2.0"] * 20, "5.0"]


@pytest.mark.posix
def test_a_pipe_streams_shows_progress_and_leaves_nothing_when_killed(tyval):
    ours, theirs = os.openpty()
    command, shown = [*COMMAND, "run", "input x: u8; x", "-", "-o", "o.csv"], b""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        process.stdin.write(b"x,y\n" + (b"1," + b"y" * 97 + b"\n") * 70_000)
        process.stdin.flush()
        while b" rows" not in shown:
            shown += os.read(ours, 1000)
        process.kill()
    os.close(ours)
    assert os.listdir() == []


@pytest.mark.slow
@pytest.mark.parametrize("format_", FORMATS)
def test_memory_is_flat(tyval, peak_memory, format_):
    peaks = []
    for rows in 10**6, 10**7:
        np.save("x.npy", np.random.default_rng(1).random(rows))
        tyval("run", "output x := a", "x.npy", "-o", f"d.{format_}")
        command = ["run", "x * 2", f"d.{format_}", "-o", f"o.{format_}"]
        peaks.append(peak_memory(*command))
    assert peaks[1] - peaks[0] < 60 * 2**20, peaks


@pytest.mark.posix
def test_an_output_never_replaces_a_checkpoint_or_a_program(tyval):
    command = "audit", "w.npz", "--to", "f16", "--format", "json"
    np.savez("w.npz", x=np.ones(2), y=np.zeros(2))
    os.symlink("w.npz", "link.npz")
    before = Path("w.npz").read_bytes()
    for name in ("./w.npz", "link.npz"):
        assert "would replace the input" in tyval(*command, "-o", name, fails=True)
    assert Path("w.npz").read_bytes() == before
    assert "would replace" in tyval("run", write("p.tv", "x"), "w.npz", "--to", "csv", "-o", "p.tv", fails=True)


def test_a_model_is_not_read_as_source(tyval):
    assert "is an ONNX model" in tyval("run", write("m.onnx", b"\x08\n"), write("d.csv", "x\n1\n"), fails=True)


def test_one_column_of_decimal_commas_gets_advice_that_works(tyval):
    assert "--delimiter ';'" in tyval("run", "x", write("d.csv", "x\n1,5\n"), fails=True)
    assert tyval("run", "x", "d.csv", "--delimiter", ";") == "result\n1.5\n"


def parquet_results(tyval, column, program="a", *options):
    parquet.write_table(pa.table({"a": column}), "d.parquet")
    return [row["result"] for row in records(tyval("run", program, "d.parquet", *options, "--to", "jsonl"))]


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 2, 1, 3), (0, 3, 1, 2)])
def test_a_parquet_column_of_tensors(tyval, batch_bytes, axes):
    values = np.arange(72).reshape(3, 2, 3, 4).transpose(axes)
    # The format orders the stored axes by `permutation` to give the logical ones.
    type_ = pa.fixed_shape_tensor(pa.int64(), [2, 3, 4], permutation=[axis - 1 for axis in axes[1:]])
    column = pa.ExtensionArray.from_storage(type_, pa.FixedSizeListArray.from_arrays(np.arange(72), 24))
    assert parquet_results(tyval, column, "a * 2") == (values * 2).tolist()


@pytest.mark.skipif(not hasattr(pa, "uuid"), reason="this pyarrow has no UUIDs")
def test_parquet_uuids_are_text(tyval, batch_bytes):
    ids = [uuid.UUID(int=2**127 + 255), None, uuid.UUID(int=0)]
    column = pa.array([id_ and id_.bytes for id_ in ids], pa.uuid())
    assert parquet_results(tyval, column, "a", "-t", "a=str") == [id_ and str(id_) for id_ in ids]


def test_dates_and_decimals_inside_parquet_columns_are_text(tyval, batch_bytes):
    day, cents = datetime.date(2024, 1, 31), decimal.Decimal("1.10")
    type_ = pa.struct({"days": pa.list_(pa.date32()), "prices": pa.map_(pa.string(), pa.decimal128(3, 2))})
    rows = [{"days": [day, None], "prices": None}, None, {"days": None, "prices": [("a", cents)]}]
    expected = [{"days": ["2024-01-31", None], "prices": None}, None, {"days": None, "prices": {"a": "1.10"}}]
    for options in (), ("-t", "a=json"):
        assert parquet_results(tyval, pa.array(rows, type_), "a", *options) == expected
    far = pa.array([(day.replace(9999).toordinal() + 999) * 86_400_000], pa.timestamp("ms"))
    assert parquet_results(tyval, pa.StructArray.from_arrays([pa.array([1]), far], ["n", "until"]), "a.n") == [1]
    assert parquet_results(tyval, pa.nulls(1), "default_or(a, 'none')") == ["none"]


def test_a_parquet_column_declared_as_a_vec(tyval, batch_bytes):
    assert parquet_results(tyval, pa.array([1, 2, 3]), "a", "-t", "a=vec_i32") == [[1, 2, 3]]
    assert parquet_results(tyval, pa.nulls(2), "a", "-t", "a=vec_i32") == [None, None]


@pytest.mark.parametrize(
    "column",
    [
        pa.array([2**31 - 1], pa.date32()),
        pa.array([1], pa.timestamp("ms", "Nowhere/Land")),
        pa.StructArray.from_arrays([pa.array([1]), pa.array([2])], ["n", "n"]),
        pa.StructArray.from_arrays([pa.array([2**62], pa.duration("s"))], ["n"]),
    ],
    ids=lambda column: str(column.type),
)
def test_a_parquet_column_that_cannot_be_read(tyval, column):
    parquet.write_table(pa.table([column, [1], [2], [3]], ["a", "b", "c", "c"]), "d.parquet")
    assert "d.parquet: the column 'a' cannot be read" in tyval("run", "a", "d.parquet", "-t", "a=str", fails=True)
    assert "2 columns named 'c'" in tyval("run", "c", "d.parquet", fails=True)
    assert tyval("run", "b", "d.parquet") == "result\n1\n"
