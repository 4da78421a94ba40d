"""The `tyval` command, as a user at a shell meets it."""

import csv
import io
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

COMMAND = [sys.executable, "-m", "tyval"]
RULE = "input id: str; input unit_price: f64; input qty: u64; output code := id; output total := unit_price * qty"
CLEAN = "id,unit_price,qty\n007,1234.5,2\nZoë,-0.25,1200\n"
EXPECTED = "code,total\n007,2469.0\nZoë,-300.0\n"


@pytest.mark.parametrize(
    ("arguments", "printed"),
    [
        (["1 + 2"], "3"),
        (["0.1 as f32"], "0.1"),
        (["x > 1", "-s", "x=2"], "true"),
        (["x", "-s", "x=007"], "007"),
        (["x", "-s", "x=007", "-t", "x=u8"], "7"),
        (["x", "-s", f"x={2**64 - 1}"], str(2**64 - 1)),
        (["x", "-s", "x=a=b"], "a=b"),
        (["sum(x)", "-s", "x=[1, 2]"], "3"),
        (["x * 2", "-s", "x=[1, 2]", "-t", "x=f32[2]"], "[2.0, 4.0]"),
        (["x.a", "-s", 'x={"a": [true, null]}'], "[true,null]"),
        (["x.a", "-s", 'x={"a": "b"}'], '"b"'),
        (["x.b", "-s", 'x={"a": 1}'], "None"),
        (["pi", "-s", "pi=3"], "3"),
        (["output a := 1; output b := (2, 'x')"], "a = 1\nb = (2, 'x')"),
        (["200", "--returns", "f32"], "200.0"),
        (["--", "-1+2"], "1"),
    ],
)
def test_eval(tyval, arguments, printed):
    assert tyval("eval", *arguments) == printed + "\n"


@pytest.mark.parametrize(
    ("arguments", "parts"),
    [
        (["eval", "1 +"], ["line 1, column 4", "^"]),
        (["eval", "x + 1"], ["unknown name 'x'", "--set x=VALUE"]),
        (["eval", "1 // x", "-s", "x=0"], ["zero", "^^^^^^"]),
        (["eval", "price", "-s", "prize=1"], ["did you mean 'price'"]),
        (["eval", "x", "-t", "x=u8"], ["'x'", "missing"]),
        (["eval", "x", "-t", "x=u7", "-s", "x=1"], ["u7"]),
        (["eval", "x", "-s", "x=[1"], ["not JSON"]),
        (["eval", "x", "-s", "x=" + "9" * 5000], ["no integer type"]),
        (["eval", "fn f(n: i64) -> i64 = f(n); f(0)", "--untrusted"], ["steps"]),
        (["check", "absent.tv"], ["absent.tv", "No such file"]),
        (["check", "x", "-t", "x=u64", "--returns", "f64", "--strict"], ["strict"]),
        (["run", "x", "absent.csv"], ["absent.csv", "No such file"]),
        (["run", "x", "book.xlsx"], ["--from"]),
        (["run", "x", "d.parquet", "--footer", "1"], ["only for text"]),
        (["catalog", "u8[2]"], ["scalar"]),
    ],
)
def test_errors(tyval, arguments, parts):
    message = tyval(*arguments, fails=True)
    assert all(part in message for part in parts), message


def test_a_program_file_is_named_in_its_errors(tyval):
    Path("rule.tv").write_text("input a: u8\na + b\n")
    assert "rule.tv, line 2, column 5" in tyval("check", "rule.tv", fails=True)
    assert tyval("check", "rule.tv", "-t", "b=f32") == "input b: f32\ninput a: u8\noutput result: f32\n"
    assert "block loop" in tyval("explain", "rule.tv", "-t", "b=f32")


def test_catalog(tyval):
    rows = [line.split()[1:] for line in tyval("catalog", "u8", "u64", "f64", "vec_i8").splitlines()[1:5]]
    assert rows == [["u8", *"=AA."], ["u64", *"B=a."], ["f64", *"BB=."], ["vec_i8", *"...="]]


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("-", "\N{MINUS SIGN}").replace("1200", "1 200"),
        CLEAN.replace("1234.5", '"1,234.5"'),
        CLEAN.replace("id,unit_price,qty", "ID, Unit Price ,QTY"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n,,\n \n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        "Orders, by qty\nqty\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";").replace("1234.5", "1.234,5").replace("0.25", "0,25"),
    ],
)
def test_a_file_as_people_save_it(tyval, batch_bytes, data):
    assert tyval("run", RULE, "d.csv", data=data) == EXPECTED


@pytest.mark.parametrize(
    ("data", "parts", "cure"),
    [
        (CLEAN.replace("1200", '"1,200"'), ["line 3", "'qty'", "--decimal"], ["--decimal", "."]),
        ("id;unit_price;qty\n007;1234,5;2\nZoë;-0,25;1.200\n", ["line 3", "--decimal"], ["--decimal", ","]),
        (CLEAN.encode("cp1252"), ["line 3", "--encoding"], ["--encoding", "cp1252"]),
        (CLEAN + "Total,1234.25,1202\n", ["line 4", "--footer"], ["--footer", "1"]),
        (CLEAN.replace(",", ":"), ["unknown column"], ["--delimiter", ":"]),
        (CLEAN + '\n"two\nlines",1,2\nx,oops,3\n', ["line 7", "'unit_price'", "'oops'"], None),
        (CLEAN + "x,1\n", ["line 4", "expected 3 cells"], None),
        (CLEAN + 'x,1,"2\ny,3,4\n', ["line 4", "quote"], None),
        (CLEAN + 'x,"1,2\ny,3,4\n', ["line 4", "quote"], None),
        (CLEAN + CLEAN, ["line 4", "repeated"], None),
        (CLEAN.replace("1200", "1.5"), ["line 3", "'1.5'"], None),
        (CLEAN.replace("qty", "qtty"), ["unknown column 'qty'", "'qtty'"], None),
        ("id,unit_price,qty,qty\n1,2,3,4\n", ["2 columns named 'qty'"], None),
        ("", ["empty"], None),
    ],
)
def test_an_unclear_file_is_refused_with_its_cause(tyval, batch_bytes, data, parts, cure):
    message = tyval("run", RULE, "d.csv", "-o", "o.csv", data=data, fails=True)
    assert all(part in message for part in parts), message
    if cure:
        assert tyval("run", RULE, "d.csv", *cure) == EXPECTED


def test_undeclared_columns(tyval, batch_bytes):
    data = f"big,real,flag,word\n{2**64 - 1},1,TRUE,a\n,2.5,false,7b\n"
    rule = "output b := big - 1; output r := sum(real); output f := not flag; output w := word + word"
    assert tyval("run", rule, "d.csv", data=data) == f"b,r,f,w\n{2**64 - 2},3.5,false,aa\n,3.5,true,7b7b\n"
    assert tyval("run", "a + 1", "d.csv", data="a,b\n") == "result\n"


def test_numbers_with_a_bad_cell_do_not_become_text(tyval):
    assert "line 3" in tyval("run", "a + a", "d.csv", data="a\n1\nNA\nNA\n", fails=True)
    assert tyval("run", "a + a", "d.csv", "--null", "NA") == 'result\n2\n""\n""\n'
    assert "--type a=str" in tyval("run", "a", "d.csv", data="a\n007\n", fails=True)


def test_failing_rows(tyval):
    assert "d.csv, line 4" in tyval("run", "6 // n", "d.csv", data="n\n2\n\n0\n", fails=True)
    assert tyval("run", "6 // n", "d.csv", "--errors", "none", "-k", "n") == "n,result\n2,3\n0,\n"
    assert "d.csv, line" not in tyval("run", "6 // n[1:]", "d.csv", fails=True)


def test_text_cannot_become_a_formula(tyval):
    cells = ["=1+1", "+a", "-a", "@a", "\tb", " =c", "x;=1", "-5.5", 'say "hi"\r\nagain']
    csv.writer(data := io.StringIO()).writerows([["=t"], *zip(cells)])

    def written(*options):
        tyval("run", "input `=t`: str; output `=o` := `=t`", "d.csv", "-o", "o.csv", *options, data=data.getvalue())
        with open("o.csv", newline="") as file:
            return [cell for (cell,) in csv.reader(file)]

    assert written("--raw-text") == ["=o", *cells]
    assert written() == ["'=o", *("'" + cell for cell in cells[:6]), *cells[6:]]
    assert '"x;=1"' in Path("o.csv").read_text()


@pytest.mark.posix
def test_text_stays_text_on_a_terminal(tyval):
    assert "\x1b" not in tyval("run", "x", "d.csv", data="\x1b[2Jx,y\n1,2\n", fails=True)
    Path("d.csv").write_text("x\n\x1b[2Jwiped\u202e\n", encoding="utf-8")
    ours, theirs = os.openpty()
    subprocess.run([*COMMAND, "run", "x", "d.csv"], stdout=theirs, check=True, timeout=60)
    shown = b""
    while shown.count(b"\n") < 2:
        shown += os.read(ours, 1000)
    os.close(ours), os.close(theirs)
    assert shown.splitlines() == [b"result", rb"\x1b[2Jwiped\u202e"]


def test_other_types_in_csv(tyval):
    rule = "input j: json; output a := j.a; output v := j.a as vec_i8; output b := b'hi'; output w := 2**100 as u128"
    assert tyval("run", rule, "d.csv", data='j\n"{""a"": [1, 2]}"\n') == f'a,v,b,w\n"[1,2]","[1,2]",6869,{2**100}\n'
    assert "each part" in tyval("run", "(j, j)", "d.csv", fails=True)


def test_numpy_files(tyval):
    matrix = np.arange(4, dtype=">f4").reshape(2, 2)
    np.save("m.npy", matrix)
    assert tyval("run", "x * k", "m.npy", "-s", "k=0.5") == "result[0],result[1]\n0.0,0.5\n1.0,1.5\n"
    tyval("run", "x * k", "m.npy", "-s", "k=0.5", "-o", "m.npy")
    np.testing.assert_array_equal(np.load("m.npy"), (matrix / 2).astype("f4"), strict=True)
    assert "one input" in tyval("run", "x + y", "m.npy", fails=True)

    np.savez("d.npz", a=np.array([1, 2], np.uint8), name=["x", "yz"])
    for name in "o.npz", "o.npy":
        tyval("run", "output file := a + 1", "d.npz", "-k", "name", "-o", name)
        assert np.load(name)["file"].dtype == np.uint8
        assert tyval("run", "file", name, "-k", "name", "--to", "tsv") == "name\tresult\nx\t2\nyz\t3\n"


class Tripwire:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_nothing_is_unpickled(tyval):
    np.save("o.npy", np.array([Tripwire()]))
    np.savez("o.npz", x=np.array([Tripwire()]))
    for name in "o.npy", "o.npz":
        assert "pickled" in tyval("run", "x", name, fails=True)
    assert not Path("unpickled").exists()


@pytest.mark.parametrize("name", ["d.npy", "d.npz"])
def test_a_truncated_file(tyval, name):
    np.save("d.npy", np.arange(20)), np.savez("d.npz", x=np.arange(20))
    whole = Path(name).read_bytes()
    for length in range(0, len(whole) - 1, 23):
        Path(name).write_bytes(whole[:length])
        assert name in tyval("run", "x", name, fails=True)


@pytest.mark.parametrize("rule", ["x as bf16", "x as f8e5m2", "x as json", "x if x > 1 else None", "1 // (x - 2)"])
def test_a_failure_leaves_the_old_output(tyval, rule):
    Path("o.npz").write_text("old")
    tyval("run", rule, "d.csv", "-o", "o.npz", data="x\n1\n2\n", fails=True)
    assert Path("o.npz").read_text() == "old"
    assert sorted(os.listdir()) == ["d.csv", "o.npz"]


@pytest.mark.parametrize(
    ("module", "arguments", "extra"),
    [
        ("pyarrow", ["d.csv"], "arrow"),
        ("pyarrow", ["d.jsonl", "-o", "o.parquet"], "arrow"),
        ("safetensors", ["d.csv", "--from", "safetensors"], "safetensors"),
    ],
)
def test_a_missing_extra_gives_its_install_command(tyval, monkeypatch, module, arguments, extra):
    Path("d.jsonl").write_text('{"x": 1}')
    monkeypatch.setitem(sys.modules, module, None)
    for name in "csv_reader", "csv_cells", "parquet":
        monkeypatch.delitem(sys.modules, f"tyval._tools.files.{name}", raising=False)
    assert f'pip install ".[{extra}]"' in tyval("run", "x", *arguments, data="x\n1\n", fails=True)


def test_pipes(tyval):
    command = [*COMMAND, "run", RULE, "-"]
    assert subprocess.run(command, input=CLEAN.encode(), capture_output=True, timeout=60).stdout == EXPECTED.encode()

    np.save("d.npy", np.arange(10**6))
    with subprocess.Popen([*COMMAND, "run", "x", "d.npy"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"result\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait(60)) == (b"", 141)


@pytest.mark.posix
def test_ctrl_c_is_quiet(tyval):
    os.mkfifo("spin.tv")
    with subprocess.Popen(
        [*COMMAND, "eval", "spin.tv"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            # This returns once the command has started and opened its program.
            Path("spin.tv").write_text("fn f(n: u64) -> u64 = f(hash(n)); f(0)")
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            assert (process.communicate(timeout=60)[1], process.returncode) == (b"", 130)
        finally:
            process.kill()
