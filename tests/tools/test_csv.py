"""Delimited files that could be read in two ways."""

from pathlib import Path

import pytest

from tyval._tools.files import FORMATS, open_table
from tyval._tools.files.table import ReadOptions

FILLER = 30


def result(tyval, program, *options, data=None):
    return tyval("run", program, "d.csv", *options, data=data).splitlines()[1:]


def refusal(tyval, program, *options, data=None):
    return tyval("run", program, "d.csv", "-o", "o.csv", *options, data=data, fails=True)


def table(delimiter, *rows):
    quoted = ([f'"{cell}"' if delimiter in cell else cell for cell in row] for row in rows)
    return "".join(delimiter.join(row) + "\n" for row in quoted)


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize(
    "witness", ["2,50", "2,500", "1.234,5", "2.000.000", "2,50 €", "EUR 2,50", "12,5%", "(0,5)", "2,5 kg"]
)
@pytest.mark.parametrize("is_above", [False, True])
def test_any_column_casts_doubt_on_a_point(tyval, batch_bytes, delimiter, witness, is_above):
    rows = [("1.500", "1"), *[("1", "1")] * 17, ("1", witness)]
    data = table(delimiter, ("qty", "price"), *(rows[::-1] if is_above else rows))
    for declared in [], ["-t", "qty=f64"]:
        message = refusal(tyval, "qty", *declared, data=data)
        assert all(part in message for part in ("--decimal", "'qty'", f"line {2 if is_above else 20}", witness)), (
            message
        )
    assert "1500.0" in result(tyval, "qty", "--decimal", ",")
    assert "1.5" in result(tyval, "qty", "--decimal", ".")


@pytest.mark.parametrize("other", ["Oslo, 5", "1,2,3", "31.12.2023", "192.168.100.200", "0.5", "5"])
@pytest.mark.parametrize("delimiter", ",\t")
def test_other_text_casts_no_doubt(tyval, batch_bytes, delimiter, other):
    assert result(tyval, "x", data=table(delimiter, "xy", ("1.500", other), ("2", other))) == ["1.5", "2.0"]


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_column_that_shows_its_own_mark(tyval, batch_bytes, delimiter):
    filler = [("1", "1")] * FILLER
    for row in 0, FILLER - 10:
        data = table(delimiter, "xy", ("1.500", "1"), *filler[:row], ("1", "2,5"), *filler[row:], ("0.25", "1"))
        assert result(tyval, "x", "-t", "x=f64", data=data)[0] == "1.5"
    for one, two in ("1,500", "2,000,000"), ("1.500", "2.000.000"):
        data = table(delimiter, "xy", (one, "1"), *filler, (two, "1"))
        assert result(tyval, "x as u32", data=data)[:: FILLER + 1] == ["1500", "2000000"]


def test_points_in_another_column_settle_two_unclear_cells(tyval, batch_bytes):
    rows = [("1.500", "1", "1"), *[("1", "1", "1")] * 8, ("1", "2,500", "1"), *[("1", "1", "1")] * 8, ("1", "1", "0.5")]
    assert result(tyval, "x", "-t", "x=f64", data=table("\t", "xyz", *rows))[0] == "1.5"


def test_a_mark_that_an_earlier_batch_showed_confirms(tyval, batch_bytes):
    data = table(";", "xy", ("1", "2,50"), *[("1", "1")] * FILLER, ("1,500", "1"))
    assert result(tyval, "x", "-t", "x=f64", data=data)[-1] == "1.5"
    assert "--decimal" in refusal(tyval, "x", data=data.replace("2,50", "2,5 St"))


@pytest.mark.parametrize(
    "label", ["Total", "TOTAL:", "Grand total", "Total (EUR)", "Summe", "Total sales", "Net total"]
)
@pytest.mark.parametrize("notes", ["", "Source: till,\n", "\n,\nSource,till\nChecked by,Ann\n\n"])
def test_closing_totals(tyval, batch_bytes, label, notes):
    data, lines = f"item,x\na,1\nb,2\n{label},3\n{notes}", 1 + len(notes.rstrip().splitlines())
    for options in [], ["--footer", "1"]:
        if lines > len(options) // 2:
            message = refusal(tyval, "sum(x)", "-t", "x=i64[?]", *options, data=data)
            assert "line 4" in message
            assert f"--footer {lines} " in message
    assert result(tyval, "sum(x)", "--footer", str(lines)) == ["3"]


def test_totals_above_notes_in_a_stream(tyval, batch_bytes):
    data = "item,x\na,1\nTotal,1\n" + "A note,\n" * 9
    assert "--footer 10 " in refusal(tyval, "input x: u8; x", data=data)


@pytest.mark.parametrize("row", [0, 2])
def test_totals_among_the_rows(tyval, batch_bytes, row):
    rows = [("a", "1")] * FILLER
    rows.insert(row, ("Total", "2"))
    assert f"line {row + 2}: the row 'Total'" in refusal(tyval, "sum(x)", data=table(",", ("firm", "x"), *rows))
    assert result(tyval, "x") == [x for _, x in rows]
    assert result(tyval, "sum(x)", "--keep-totals") == result(tyval, "sum(x)", "--footer", "0") == [str(FILLER + 2)]


@pytest.mark.parametrize(
    ("data", "line"),
    [
        ("Region,North\n\nregion,sales\nNorth,2\nSouth,3\n", 3),
        ("Region,North\nregion,sales\nNorth,2\nSouth,3\n", 2),
        ("Region,North,\nYear,2024,\nregion,boss,town\nNorth,a,b\nSouth,c,d\n", 3),
        ("Region;North\n;\nregion;2024\nNorth;2\nSouth;3\n", 3),
    ],
)
def test_two_lines_that_could_be_the_header(tyval, batch_bytes, data, line):
    assert f"--header 1 or --header {line}" in refusal(tyval, "upper(region)", data=data)
    assert result(tyval, "upper(region)", "--header", str(line)) == ["NORTH", "SOUTH"]
    assert "no header on line 9" in refusal(tyval, "region", "--header", "9")


def test_data_may_hold_the_name_of_a_column(tyval):
    assert result(tyval, "city", data="city,kind\nOslo,city\nAlta,town\n") == ["Oslo", "Alta"]
    assert result(tyval, "word", data="word,n\nword,1\nthe,2\n") == ["word", "the"]


@pytest.mark.parametrize(
    "data",
    [
        'mark\tx\n"\t2\n"\t4\nb\t1\n',
        'mark,x\n",2\n",4\nb,1\n',
        'x,mark\r\n2,"\r\n4,"\r\n1,b\r\n',
        'mark\tx\n"a\t2\nb"\t4\nc\t1\n',
        'mark,x\n"a,2\n"b,4\nc,1\n',
        'mark\tx\n"a\t2\nb\t4\nc\t1\n',
    ],
)
def test_quotes_that_would_join_rows(tyval, batch_bytes, data):
    message = refusal(tyval, "sum(x)", data=data)
    assert "line 2" in message
    assert "--quoting none" in message
    assert result(tyval, "sum(x)", "--quoting", "none") == ["7"]


def test_quotes_that_enclose_lines(tyval, batch_bytes):
    assert result(tyval, "len(s)", data='s,x\n"a,b\nc",1\n"\nd\n",2\n') == ["5", "3"]
    assert result(tyval, "len(s)", data='s\tx\n"a\nb"\t1\n') == ["3"]
    assert result(tyval, "len(s)", "--quoting", "csv", data='s\tx\n"a\tb\nc"\t1\n') == ["5"]


def test_text_after_a_closing_quote(tyval, batch_bytes):
    assert result(tyval, "x", data='s\tx\nplum\t1\n"Big" apple\t2\n') == ["1", "2"]
    assert "line 3, column 's'" in refusal(tyval, "len(s)")
    assert result(tyval, "len(s)", "--quoting", "none") == ["4", "11"]
    assert result(tyval, "len(s)", "--quoting", "csv") == ["4", "9"]


def test_null_leaves_a_kept_column_alone(tyval, batch_bytes):
    options = "--null", "NA", "-k", "land", "-k", "price"
    assert result(tyval, "price", *options, data="land,price\nNA,2.5\nDE,NA\n") == ["NA,2.5,2.5", "DE,NA,"]
    Path("d.jsonl").write_text('{"land": "NA", "price": 2.5}\n{"land": "DE", "price": "NA"}\n')
    assert tyval("run", "price", "d.jsonl", *options, "--to", "jsonl").splitlines() == [
        '{"land":"NA","price":2.5,"result":2.5}',
        '{"land":"DE","price":"NA","result":null}',
    ]
    Path("d.jsonl").write_text('{"j": "NA"}\n{"j": [1]}\n')
    assert tyval("run", "j is None", "d.jsonl", "--null", "NA") == "result\ntrue\nfalse\n"


@pytest.mark.parametrize(
    "cell", ["31.12.2023", "$9.50", "9.50 €", "12%", "(5)", "1.2.3", "10.0.0.1", "#12", "55 51", "NA"]
)
def test_what_is_no_number_is_text(tyval, cell):
    assert result(tyval, "x", data=f"id,x\n1,{cell}\n2,{cell}\n") == [cell, cell]
    assert "line 4" in refusal(tyval, "x", data=f"x\n1\n2\n{cell}\n")


@pytest.mark.parametrize("cell", ["1234.5", "+1.2345e3", "1,234.5", "1.234,5", "1 234,5", "1'234.5", "1\u2019234.5"])
def test_what_is_inferred_as_a_number_is_read(tyval, cell):
    assert result(tyval, "x * 2", data=f"id;x\n1;{cell}\n") == ["2469.0"]


def test_a_column_with_no_values_takes_the_type_that_fits(tyval):
    Path("d.csv").write_text("id,a,b\n1,,\n")
    Path("d.jsonl").write_text('{"id": 1, "a": null, "b": null}')
    for name in "d.csv", "d.jsonl":
        for program, value in [
            ("default_or(a, 'none')", "none"),
            ("default_or(a, 1)", "1.0"),
            ("a or true", "true"),
            ("default_or(a, 'x') if default_or(b, 2) > 1 else 'y'", "x"),
        ]:
            assert tyval("run", program, name) == f"result\n{value}\n"
        assert "no values for a" in tyval("run", "a + (id and true)", name, fails=True)


def test_a_declared_column_points_to_null(tyval):
    assert "--null" in refusal(tyval, "x * 2", "-t", "x=f64", data="x\n2\nNA\n")
    assert "--null" not in refusal(tyval, "x", "-t", "x=u8", data="x\n256\n")


def test_more_columns_make_no_more_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("tyval._tools.files.table.BATCH_BYTES", 2**11)
    counts = []
    for width in 128, 1280:
        path = tmp_path / "d.csv"
        path.write_text(table(",", [f"c{index}" for index in range(width)], *[["1"] * width] * 24), newline="")
        with open_table(str(path), FORMATS["csv"], ReadOptions(["c0"])) as file:
            counts.append(len(list(file.batches(["c0"], is_whole=False))))
    assert counts == [3, 3]
