"""`tyval run` on columns of records and collections."""

import datetime
import decimal
import json
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

ORDER = "{id: i64, day: date, items: list[{price: decimal(5, 2), tags: list[str]}], taxes: dict[str, u8]}"
ITEM = {"price": decimal.Decimal("1.10"), "tags": ["a,b", None]}
ROWS = [
    {"id": 2**62 + 1, "day": datetime.date(2024, 1, 31), "items": [ITEM, ITEM], "taxes": {"DE": 19}},
    None,
    {"id": None, "day": None, "items": [], "taxes": None},
]
SPELLED = json.loads(json.dumps(ROWS, default=str))


def results(tyval, *arguments):
    return [json.loads(line)["result"] for line in tyval("run", *arguments, "--to", "jsonl").splitlines()]


@pytest.fixture
def orders(tyval):
    item = pa.struct({"price": pa.decimal128(5, 2), "tags": pa.list_(pa.string())})
    taxes = pa.map_(pa.string(), pa.uint8())
    type_ = pa.struct({"id": pa.int64(), "day": pa.date32(), "items": pa.list_(item), "taxes": taxes})
    parquet.write_table(pa.table({"o": pa.array(ROWS, type_)}), "d.parquet")
    return "d.parquet"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("o.id % 10", [(2**62 + 1) % 10, None, None]),
        ("o.day.year", [2024, None, None]),
        ("sum(i.price for i in o.items)", ["2.20", None, "0.00"]),
        ("len(o.items)", [2, None, 0]),
        ("o.taxes['DE']", [19, None, None]),
        ("o.taxes.DE", [19, None, None]),
        ("o.absent", [None] * 3),
    ],
)
def test_parquet_columns_have_their_own_types(tyval, orders, text, expected):
    assert results(tyval, text, orders) == expected


@pytest.mark.parametrize("format_", ["csv", "tsv", "jsonl", "parquet"])
def test_nested_results_survive_a_file(tyval, orders, format_):
    tyval("run", "o", orders, "-o", f"out.{format_}")
    assert results(tyval, "result", f"out.{format_}", "-t", f"result={ORDER}") == SPELLED
    tyval("run", "[t for i in o.items for t in i.tags]", orders, "-o", f"tags.{format_}")
    assert results(tyval, "len(result)", f"tags.{format_}", "-t", "result=list[str]") == [4, None, 0]


def test_parquet_gets_structs_lists_and_maps(tyval, orders):
    tyval("run", "o", orders, "-o", "out.parquet")
    assert parquet.read_table("out.parquet")["result"].to_pylist(maps_as_pydicts="strict") == ROWS
    tyval("run", "record(n=o.id as i128)", orders, "-o", "out.parquet")
    assert results(tyval, "result.n", "out.parquet") == [2**62 + 1, None, None]


def test_a_kept_column_is_json(tyval, orders):
    lines = tyval("run", "o.id", orders, "-k", "o", "--to", "jsonl").splitlines()
    assert [json.loads(line)["o"] for line in lines] == SPELLED


def test_lists_of_unsigned_numbers_and_of_nulls(tyval):
    parquet.write_table(pa.table({"a": pa.array([[1, 2]], pa.list_(pa.uint8())), "b": [[1, None]]}), "d.parquet")
    assert results(tyval, "sum(a)", "d.parquet") == [3]
    assert results(tyval, "len(b)", "d.parquet", "-t", "b=list[i64]") == [2]


def test_a_nested_setting_and_one_nested_result(tyval):
    Path("d.csv").write_text("land\nDE\nFR\n")
    options = "-t", "vat=dict[str, u8]", "--set", 'vat={"DE": 19}'
    assert results(tyval, "vat.get(land, 0)", "d.csv", *options) == [19, 0]
    assert results(tyval, "record(last=land[-1])", "d.csv", "-t", "land=str[N]") == [{"last": "FR"}]
    assert "NumPy's files" in tyval("run", "record(a=land)", "d.csv", "-o", "out.npy", fails=True)
