"""Columns of records and collections, in and out. Python and pyarrow's own `to_pylist` are the oracles."""

import datetime
import decimal
import gc
import random
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tyval as tv

# It comes with a pyarrow that can build these columns. The oldest dependencies have neither.
duckdb = pytest.importorskip("duckdb")

LEVELS = ["low", "mid", "high"]
SCALARS = {
    pa.int64(): lambda r: r.randrange(-(2**40), 2**40),
    pa.uint8(): lambda r: r.randrange(256),
    pa.float32(): lambda r: r.randrange(99) / 4,
    pa.bool_(): lambda r: r.random() < 0.9,
    pa.string(): lambda r: "é" * r.randrange(12),
    pa.string_view(): lambda r: r.choice(["", "short", "one that no view has room for"]),
    pa.binary(): lambda r: r.randbytes(r.randrange(20)),
    pa.date32(): lambda r: datetime.date(2020, 1, 1) + datetime.timedelta(r.randrange(999)),
    pa.timestamp("us"): lambda r: datetime.datetime(2020, 1, 1, microsecond=r.randrange(999)),
    pa.decimal128(9, 2): lambda r: decimal.Decimal(r.randrange(-9999, 9999)) / 100,
    pa.dictionary(pa.int8(), pa.string()): lambda r: r.choice(LEVELS),
}
LISTS = {"list": pa.ListArray, "large": pa.LargeListArray, "view": pa.ListViewArray, "fixed": None}


def random_shape(r, depth, lists=tuple(LISTS)):
    kind = r.choice(["struct", "struct", "map", *lists]) if depth else None
    if kind is None:
        return r.choice(list(SCALARS))
    count = r.randint(1, 3) if kind == "struct" else 1
    return kind, [random_shape(r, r.randrange(depth), lists) for _ in range(count)]


def random_array(r, shape, rows, share):
    """A slice of a longer one, with values under its nulls. `share` of its parts at each level are null."""
    skipped = r.choice([0, 0, 3, 9])
    total = rows + skipped
    if isinstance(shape, pa.DataType):
        return pa.array([None if r.random() < share else SCALARS[shape](r) for _ in range(total)], shape)[skipped:]
    kind, parts = shape
    mask = pa.array([r.random() < share for _ in range(total)], pa.bool_())
    if kind == "struct":
        fields = [random_array(r, part, total, share) for part in parts]
        return pa.StructArray.from_arrays(fields, list("abc")[: len(parts)], mask=mask)[skipped:]
    if kind == "fixed":
        return pa.FixedSizeListArray.from_arrays(random_array(r, parts[0], 2 * total, share), 2, mask=mask)[skipped:]
    offsets = np.cumsum([r.randrange(4) for _ in range(total + 1)], dtype=np.int32)
    items = random_array(r, parts[0], int(offsets[-1]) + 1, share)
    if kind == "map":
        keys = pa.array([f"k{at}" for at in range(len(items))])
        return pa.MapArray.from_arrays(offsets, keys, items, mask=mask)[skipped:]
    if kind == "view":
        order = r.sample(range(total), total)
        return pa.ListViewArray.from_arrays(offsets[order], np.diff(offsets)[order], items, mask=mask)[skipped:]
    return LISTS[kind].from_arrays(offsets, items, mask=mask)[skipped:]


def random_column(r, shape):
    share = r.choice([0, 0.2, 0.2])
    chunks = [random_array(r, shape, r.choice([0, 1, 30, 70]), r.choice([share, 0])) for _ in range(r.randint(0, 2))]
    return pa.chunked_array([*chunks, random_array(r, shape, 20, share)])


def listed(column):
    if isinstance(column, pl.Series):
        return column.to_list()
    if isinstance(column, pd.Series):
        column = pa.array(column)
    if isinstance(column, np.ndarray):
        return column.tolist()
    column.validate(full=True)
    return column.to_pylist(maps_as_pydicts="strict")


def rebuilt(shape, name, depth=0):
    """Text that takes a value apart and puts it together again."""
    if isinstance(shape, pa.DataType):
        return name
    kind, parts = shape
    if kind == "struct":
        fields = ", ".join(f"{f}={rebuilt(part, f'{name}.{f}', depth)}" for f, part in zip("abc", parts, strict=False))
        return f"(None if {name} is None else record({fields}))"
    item = rebuilt(parts[0], f"v{depth}", depth + 1)
    if kind == "map":
        return f"{{k{depth}: {item} for k{depth}, v{depth} in {name}.items()}}"
    return f"[{item} for v{depth} in {name}[::-1]][::-1]"


@pytest.mark.parametrize("seed", range(40))
def test_random_columns_come_back_as_they_were(seed):
    r = random.Random(seed)
    shape = "struct", [random_shape(r, 3) for _ in range(2)]
    column = random_column(r, shape)
    rows = listed(column)
    assert listed(tv.evaluate("x", {"x": column})) == rows
    declared = str(tv.evaluate("x", {"x": column[:0]}).type)
    assert str(tv.evaluate("x", pd.DataFrame({"x": pd.arrays.ArrowExtensionArray(column)})).dtype).startswith(declared)
    assert listed(tv.evaluate(rebuilt(shape, "x"), pa.table({"x": column}))) == rows
    picks = [r.randrange(len(rows)) for _ in range(9)]
    assert listed(tv.evaluate(f"take(x, {picks})", {"x": column})) == [rows[at] for at in picks]


@pytest.mark.parametrize("seed", range(15))
def test_random_columns_through_polars(seed):
    r = random.Random(seed)
    shape = "struct", [random_shape(r, 3, ("list", "large")) for _ in range(2)]
    series = pl.concat([pl.Series(chunk) for chunk in random_column(r, shape).chunks], rechunk=False)[2:]
    assert tv.evaluate(rebuilt(shape, "x"), {"x": series}).to_list() == series.to_list()


ORDER = "{id: i64, tags: list[str], items: list[{qty: u8, price: f64, codes: list[str]}], taxes: dict[str, i64]}"


def random_orders(r, count):
    def maybe(value):
        return None if r.random() < 0.1 else value

    def several(make):
        return maybe([maybe(make()) for _ in range(r.randrange(4))])

    def word():
        return r.choice(["a", "vip", "a word that is rather long"])

    def item():
        return {"qty": maybe(r.randrange(4)), "price": maybe(r.randrange(99)), "codes": several(word)}

    def taxes():
        return maybe({word(): maybe(r.randrange(9)) for _ in range(r.randrange(3))})

    return [
        maybe({"id": maybe(at), "tags": several(word), "items": several(item), "taxes": taxes()}) for at in range(count)
    ]


def orders_column(rows):
    item = pa.struct({"qty": pa.int64(), "price": pa.int32(), "codes": pa.list_(pa.string())})
    taxes = pa.map_(pa.string(), pa.int64())
    return pa.array(
        rows, pa.struct({"id": pa.int64(), "tags": pa.list_(pa.string()), "items": pa.list_(item), "taxes": taxes})
    )


@pytest.mark.parametrize(
    "text",
    [
        "sum(i.price * i.qty for i in o.items if i.qty > 1)",
        "'vip' in o.tags",
        "o.tags[0]",
        "[6 // i.qty for i in o.items]",
        "[c.upper() for i in o.items for c in i.codes]",
        "[i.codes if i.qty > 1 else None for i in o.items]",
        "default_or(o.tags, ['none']) + ['x']",
        "o.items[1:] if o.id % 2 == 0 else []",
        "record(n=len(o.items), first=o.items[0], tax=o.taxes.get('a', 0))",
        "{k + '!': v for k, v in o.taxes.items()}",
        "to_json(o as json)",
    ],
)
def test_a_column_gives_what_its_rows_give(text):
    rows = random_orders(random.Random(1), 200)
    program = tv.compile(text, {"o": ORDER})
    singles = [program.run({"o": row}, errors="none") for row in rows]
    expected = [single.outputs["result"] for single in singles]
    array = orders_column(rows)
    for column in pa.chunked_array([array[:77], array[77:]]), pl.Series(array):
        result = program.run({"o": column}, errors="none")
        assert listed(result.outputs["result"]) == expected
        assert result.failed.tolist() == [bool(single.failed) for single in singles]
    whole = tv.compile(text, {"o": ORDER + "[N]"}).run({"o": array}, errors="none")
    assert listed(whole.outputs["result"]) == expected


@pytest.mark.parametrize("library", [pa.array, pl.Series])
def test_long_results_on_several_threads(library):
    words = np.array(["a", "", "a word that is rather long"], object)
    sizes = np.arange(60_000) % 5 * (np.arange(60_000) > 9000)
    offsets = np.append(0, np.cumsum(sizes))
    inner = pa.LargeListArray.from_arrays(offsets, pa.array(words[np.arange(offsets[-1]) % 3]))
    column = pa.LargeListArray.from_arrays(np.arange(0, 60_001, 2), inner)
    expected = [[[None if word == "" else word + "!" for word in part] for part in row] for row in column.to_pylist()]
    before = tv.get_num_threads()
    try:
        for threads in 1, 3:
            tv.set_num_threads(threads)
            made = tv.evaluate("[[w + '!' if w else None for w in part] for part in x]", {"x": library(column)})
            assert listed(made) == expected
    finally:
        tv.set_num_threads(before)


def test_what_lies_under_a_null_neither_fails_nor_shows():
    mask = pa.array([False, True])
    structs = pa.StructArray.from_arrays([pa.array([1, 999])], ["n"], mask=mask)
    assert tv.compile("6 // o.n", {"o": "{n: u8}"})(structs).to_pylist() == [6, None]
    lists = pa.ListArray.from_arrays([0, 1, 3], pa.array([2, 0, 999]), mask=mask)
    assert tv.compile("[6 // n for n in x]", {"x": "list[u8]"})(lists).to_pylist() == [[3], None]
    assert tv.compile("x", {"x": "list[i64]"})(lists).values.to_pylist() == [2]


def test_only_the_fields_that_are_read_are_imported():
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
    column = pa.StructArray.from_arrays([pa.array([4]), union, pa.array(["x"])], ["n", "odd", "bad"])
    assert tv.evaluate("o.n", {"o": column}).to_pylist() == [4]
    assert tv.compile("default_or(o.absent, o.n)", {"o": "{n: u8, bad: u8, absent: u8}"})(column).to_pylist() == [4]
    with pytest.raises(tv.UnsupportedError, match=r"input 'o': field 'odd'.*unions"):
        tv.evaluate("o.odd", {"o": column})


def test_a_wrong_value_has_its_row_and_its_path():
    column = pa.array([{"items": []}, {"items": [{"qty": 1}, {"qty": 300}]}])
    with pytest.raises(tv.ConversionError, match=r"o\.items\[\]\.qty.*300") as raised:
        tv.compile("sum(i.qty for i in o.items)", {"o": "{items: list[{qty: u8}]}"})(column)
    assert raised.value.index == (1,)


@pytest.mark.parametrize("offsets", [[0, 2, 1, 3], [0, 9, 9, 3], [0, -5, 2, 3], [0, 1, 2, 2**31 - 1]])
@pytest.mark.parametrize("items", [[1, 2, 3], ["a", "b", "c"], [{"a": 1}] * 3])
def test_damaged_offsets_are_refused(offsets, items):
    buffer = np.arange(4, dtype=np.int32)
    column = pa.ListArray.from_arrays(buffer, pa.array(items))
    buffer[:] = offsets
    with pytest.raises(tv.ConversionError, match="input 'x': the Arrow data is malformed: a list runs from"):
        tv.evaluate("[item for item in x]", {"x": column})


def test_the_last_value_of_a_repeated_key_counts():
    column = pa.array([[("k", 1), ("j", 5), ("k", 2)], None], pa.map_(pa.string(), pa.int64()))
    assert tv.evaluate("m", {"m": column}).to_pylist() == [[("k", 2), ("j", 5)], None]
    assert tv.compile("m.k", {"m": "{k: f64}"})(column).to_pylist() == [2.0, None]
    assert tv.compile("m.k == 2", {"m": "json"})(column).to_pylist() == [True, None]


def test_lists_of_numbers_are_vecs_unless_one_holds_none():
    assert tv.evaluate("vec_sum(v)", {"v": pa.array([[1, 2], [3]])}).to_pylist() == [3, 3]
    assert tv.evaluate("[n is None for n in v]", {"v": pa.array([[1, None]])}).to_pylist() == [[False, True]]
    assert tv.compile("max(v)", {"v": "list[u64]"})(pa.array([[2**63]], pa.list_(pa.uint64())))[0].as_py() == 2**63
    with pytest.raises(tv.UnsupportedError, match="null inside a list"):
        tv.compile("v", {"v": "vec_i64"})(pa.array([[1, None]]))


@pytest.mark.parametrize(
    ("declared", "value", "expected"),
    [
        ("list[i64]", np.array([1, 2, 3]), 3),
        ("list[i64]", np.ones((2, 3), int), [3, 3]),
        ("list[list[i64]]", np.ones((2, 3), int), 2),
        ("list[str]", pl.Series(["a", "b"]), 2),
        ("list[i64]", pl.Series(["[1]", "[]"]), [1, 0]),
        ("list[list[str]]", pa.array([["a"], []]), 2),
        ("list[str]", pa.array([["a"], []]), [1, 0]),
        ("list[{a: i64}]", pa.array([{"a": 1}] * 2), 2),
        ("list[{a: i64}]", np.array([{"a": 1}, None]), 2),
        ("list[list[i64]]", pd.Series([[], [], None]), [0, 0, None]),
        ("list[list[i64]]", pd.Series([[1], [2, 3]]), 2),
        ("list[i64]", pd.Series([[1], [2, 3]]), [1, 2]),
        ("dict[str, i64]", pd.Series([{"a": 1}, {}]), [1, 0]),
    ],
)
def test_an_array_of_items_is_one_list(declared, value, expected):
    made = tv.compile("len(x)", {"x": declared})(value)
    assert (made if isinstance(made, int) else listed(made)) == expected


def test_structured_arrays():
    inner = [("n", ">i4"), ("day", "M8[D]")]
    dtype = [("name", "U3"), ("at", inner), ("pair", "f4", 2), ("parts", [("code", "S2")], 1), ("note", "O")]
    rows = np.array(
        [("ab", (1, "2020-03-01"), (1, 2), [(b"x",)], "5"), ("c", (2, "NaT"), (3, 4), [(b"",)], None)], dtype
    )
    assert tv.evaluate("o.at.n + len(o.name) + o.at.day.month", {"o": rows}).tolist() == [6, None]
    assert tv.evaluate("sum(o.pair)", {"o": rows[::-1]}).tolist() == [7, 3]
    assert tv.evaluate("[p.code for p in o.parts]", {"o": rows}).tolist() == [[b"x"], [b""]]
    assert tv.evaluate("at.n", rows).tolist() == [1, 2]
    program = tv.compile("o.note + o.at.n", {"o": "{note: u8, at: {n: f64}}"})
    assert program(rows).tolist() == [6, None]
    assert program(rows[0]) == 6
    masked = np.ma.array([(1, 2), (3, 4)], [("a", "i8"), ("b", "i8")], mask=[(0, 1), (0, 0)])
    assert tv.evaluate("o", {"o": masked}).tolist() == [{"a": 1, "b": None}, {"a": 3, "b": 4}]


def test_duckdb_and_pandas():
    relation = duckdb.sql("select {'a': 1, 'tags': ['x', 'y']} as o, map {'k': 2.5} as m")
    assert tv.evaluate("o.a + len(o.tags) + m['k']", relation).tolist() == [decimal.Decimal("5.5")]
    frame = pd.DataFrame({"o": pd.arrays.ArrowExtensionArray(pa.array([{"n": 1, "s": "a b"}]))}, index=["r"])
    assert str(tv.evaluate("o.n", frame).dtype) == "Int64"
    assert tv.evaluate("o.s.split(' ')", frame).to_dict() == {"r": ["a", "b"]}


def test_enums_keep_their_order_inside_lists():
    series = pl.Series([["high", None, "low"], None], dtype=pl.List(pl.Enum(LEVELS)))
    assert tv.evaluate("max(x)", {"x": series}).to_list() == ["high", None]
    made = tv.evaluate("[record(level=level) for level in x]", {"x": series})
    assert made.dtype == pl.List(pl.Struct({"level": pl.Enum(LEVELS)}))
    assert made.to_list() == [[{"level": "high"}, {"level": None}, {"level": "low"}], None]


def test_results_of_every_kind():
    table = pa.table({"n": [1, 2], "v": [[1.0], [2.0, 3.0]]})

    def run(text, **options):
        return listed(tv.compile(text, {"n": "i64", "v": "vec_f64"}, **options).run(table).outputs["result"])

    assert run("{1, n}") == [[1], [1, 2]]
    assert run("[(n, 'a') for i in range(1)]") == [[{"field_0": n, "field_1": "a"}] for n in (1, 2)]
    assert run("record(v=v, vs=[v for i in range(n)], x=n as bf16, none=None)")[1] == {
        "v": [2, 3], "vs": [[2, 3], [2, 3]], "x": 2, "none": None,
    }  # fmt: skip
    assert run("[str(i) for i in range(n)]", limits=tv.Limits.untrusted()) == [["0"], ["0", "1"]]
    first, second = tv.compile("(n, [i for i in range(n)])", {"n": "i64"})(table["n"])
    assert (listed(first), listed(second)) == ([1, 2], [[0], [0, 1]])
    with pytest.raises(tv.UnsupportedError, match=r"holds json.*to_json"):
        run("record(a=n as json)")
    with pytest.raises(tv.UnsupportedError, match="None for a key"):
        run("{(n if n > 1 else None): 1 for i in range(1)}")
    out = np.empty(2, object)
    assert tv.evaluate("record(a=n)", table, out=out) is out
    assert out.tolist() == [{"a": 1}, {"a": 2}]
    traced = tv.compile("r := record(a=n); r.a", {"n": "i64"}).run(table, trace=True)
    assert listed(traced.values["r"]) == [{"a": 1}, {"a": 2}]


def test_a_large_result_counts_against_the_limit():
    program = tv.compile("[i for i in range(n)]", {"n": "i64"}, limits=tv.Limits(memory=2**22))
    with pytest.raises(tv.LimitError):
        program(pa.array([1000] * 2000))


def test_a_column_is_read_in_place_and_let_go():
    before = pa.total_allocated_bytes()
    items = pa.StructArray.from_arrays([pa.array(range(400_000)), pa.array(["ab"] * 400_000)], ["n", "s"])
    column = pa.ListArray.from_arrays(pa.array(range(0, 400_001, 2), pa.int32()), items)
    text = "any(i.n < 0 or i.s == 'c' for i in x)"
    tv.evaluate(text, {"x": column[:9]})
    tracemalloc.start()
    try:
        assert tv.evaluate(text, {"x": column}).true_count == 0
        assert tracemalloc.get_traced_memory()[1] < 300_000
    finally:
        tracemalloc.stop()
    gc.disable()
    try:
        del items, column
        assert pa.total_allocated_bytes() <= before
    finally:
        gc.enable()
