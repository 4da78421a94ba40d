"""Enums. The oracles are pandas, Polars, Python's lists, and the same program on plain text."""

import enum
import gc
import pickle
import random
import warnings
import weakref
from datetime import date
from typing import Annotated, Any, Literal, Optional

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

import tyval as tv
import tyval.pandas

LEVELS = ["low", "mid", "high"]
RISK = "enum('low', 'mid', 'high')"
ROWS = ["high", None, "low", "mid", "low"]
Risk = enum.StrEnum("Risk", "LOW MID HIGH")


def ordered(rows, levels=LEVELS):
    return pd.Series(pd.Categorical(rows, levels, ordered=True))


def dictionary(rows, levels=LEVELS, index="int32"):
    indices = pa.array([row and levels.index(row) for row in rows], index)
    return pa.DictionaryArray.from_arrays(indices, pa.array(levels), ordered=True)


COLUMNS = {
    "pandas": ordered,
    "pandas on arrow": lambda rows: pd.Series(pd.arrays.ArrowExtensionArray(dictionary(rows))),
    "polars": lambda rows: pl.Series(rows, dtype=pl.Enum(LEVELS)),
    "arrow": dictionary,
    "slice": lambda rows: dictionary(["mid", *rows], index="uint8")[1:],
    "chunks": lambda rows: pa.chunked_array([dictionary(rows[:2], LEVELS[1:]), dictionary(rows[2:], LEVELS[:2])]),
    "repeats": lambda rows: dictionary(rows, ["low", None, "low", "mid", "high"]),
    "members": lambda rows: [row and Risk(row) for row in rows],
}


@pytest.fixture(autouse=True)
def _no_warning_of_brackets():
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*inside each row", tv.AmbiguityWarning)
        yield


def listed(text, **inputs):
    return tv.to_python(tv.evaluate(text, inputs))


@pytest.mark.parametrize("make", COLUMNS.values(), ids=COLUMNS)
def test_columns_come_in_with_their_order(make):
    assert listed("g > 'low'", g=make(ROWS)) == [True, None, False, True, False]
    assert listed("(min(g), max(g), argmax(g), argmin(g), g[3])", g=make(ROWS)) == ("low", "high", 0, 2, "mid")
    for declared in RISK, "str", "enum('high', 'other', 'low', 'mid')":
        assert tv.to_python(tv.compile("g", {"g": declared})(make(ROWS))) == ROWS


def test_results_keep_their_levels():
    program, wanted = tv.compile("max(g, 'mid')", {"g": RISK}), ["high", None, "mid", "mid", "mid"]
    pd.testing.assert_series_equal(program(ordered(ROWS)), ordered(wanted))
    assert program(pl.Series(ROWS)).equals(pl.Series(wanted, dtype=pl.Enum(LEVELS)), check_dtypes=True)
    (arrow := program(pa.array(ROWS))).validate(full=True)
    assert (arrow.type.ordered, arrow.dictionary.to_pylist(), arrow.to_pylist()) == (True, LEVELS, wanted)
    matrix = np.array([["low", "high"]], "T")
    for _ in range(2):
        assert (program(matrix).dtype, program(matrix).tolist()) == (matrix.dtype, [["mid", "high"]])
    program.run({"g": matrix}, out=matrix)
    assert matrix.tolist() == [["mid", "high"]]
    assert tv.evaluate("g", {"g": COLUMNS["polars"]([])}).dtype == pl.Enum(LEVELS)


@pytest.mark.cpu_level
@pytest.mark.parametrize("count", [1, 127, 128, 255, 256, 257, 2**16])
def test_any_number_of_levels(count):
    rng = random.Random(count)
    levels = rng.sample([f"é{at}" if at else "" for at in range(count)], count)
    a, b = (ordered([levels[0], levels[-1], *rng.choices(levels, k=50)][::step], levels) for step in (1, -1))
    got = tv.evaluate(
        "(a < b, a >= s, a == t, a == 'no' + t, max(a, b))", {"a": a, "b": b, "s": a[2], "t": b.astype(str)}
    )
    wanted = a < b, a >= a[2], a == b, a != a, a.where(a > b, b)
    assert [each.tolist() for each in got] == [each.tolist() for each in wanted]
    assert got[-1].dtype == a.dtype
    assert tv.evaluate("a", {"a": pa.array(a)}).to_pylist() == a.tolist()
    assert pickle.loads(pickle.dumps(tv.compile("a", {"a": Literal[tuple(levels)]})))(levels[-1]) == levels[-1]


@pytest.mark.parametrize("engine", ["interpreter", "native"])
@pytest.mark.parametrize("symbol", ["<", "<=", "==", "!=", ">=", ">"])
def test_comparisons_are_those_of_polars(symbol, engine):
    rng, relation = random.Random(symbol), eval(f"lambda a, b: a {symbol} b")
    frame = pl.DataFrame({name: COLUMNS["polars"](rng.choices([*LEVELS, None], k=40)) for name in "ab"})
    for right, other in ("b", frame["b"]), ("'mid'", "mid"), ("(b as str)", frame["b"]), ("(b as json)", frame["b"]):
        wanted = relation(frame["a"], other).to_list()
        assert tv.evaluate(f"a {symbol} {right}", frame, engine=engine).to_list() == wanted
    program = tv.compile(f"b {symbol} a", {"a": RISK, "b": "str"}, engine=engine)
    assert [program(**row) for row in frame.to_dicts()] == relation(frame["b"], frame["a"]).to_list()


AS_TEXT = [
    "upper(g) + '!'", "len(g)", "g + g", "s + g", "'{g}'", '"<{g}>"', "printf('{}', g)", "substr(g, 1)", "g == s",
    "map(g, lambda x: x[0] + x[1:])", "map(g, lambda x: 'i' in x)", "g in 'highlow'", "g in ('low', s)", "s in g",
    "g in ['low', 'mid']", "contains(s, g)", "replace(g, 'i', g)", "g if g == 'low' else 'other'", "default_or(g, s)",
    "default_or(g, 'low')", "default_or(g, 'other')", "g is None", "g == None", "concat((g, ['x']))", "[g[0], s]",
    "pad(g, 1)", "pad(g, 1, 'x')", "pad(g, 1, 'low')", "pad(g, 1, None)", "j[g]", "g in j", "g == j.low",
    "g if g == 'mid' else j.low", "g as bytes", "g as i64", "g as date", "g as bool", "g[::-1]", "g + 1", "sum(g)",
    "fold(g[2:], g[0], lambda a, x: a + x)", "scan(g[2:], (g[0], 0), lambda a, x: (a[0] + x, a[1] + 1))",
    "iterate(2, g, lambda a: a if a == 'low' else 'other')", "fn f(t: str) -> str = t + t; f(g)", "t: str := g; t < s",
    "match g { 'low' => 'l', other => other }", "match (g, 1) { ('mid', 1) => 1, ('none', _) => 2, _ => 3 }",
    "type T = A(str) | B; A(g)", "take(g, [0, 2])", "g as str[5]", "g == h", "g if g == h else h",
    "where(g == s, s, g)", "(g, 1) == (s, 1)",
]  # fmt: skip


@pytest.mark.parametrize("text", AS_TEXT)
def test_an_enum_serves_as_text(text):
    def outcome(make, strict):
        inputs = {"g": make(ROWS, LEVELS), "h": make(["low"] * 5, ["low", "x"]), "s": "mid", "j": {"low": "high"}}
        try:
            return tv.to_python(tv.evaluate(text, inputs, strict=strict))
        except tv.Error as error:
            return type(error), getattr(error, "index", None)

    for strict in False, True:
        assert outcome(ordered, strict) == outcome(lambda *given: ordered(*given).cat.as_unordered(), strict)


def test_every_way_of_ordering_follows_the_levels():
    g = ordered(["high", "low", "mid"])
    assert listed("max(s, g, 'low')", g=g, s="mid") == ["high", "mid", "mid"]
    assert listed("clip(g, s, t)", g=g, s="mid", t="high") == ["high", "mid", "mid"]
    assert listed("'low' < g <= s", g=g, s="high") == [True, False, True]
    assert listed("fold(g, 'low', lambda best, x: max(best, x))", g=g) == "high"
    assert listed("default_or(g, 'low') > 'mid'", g=g) == [True, False, False]
    assert listed("max(stack((g, g[::-1])), axis=0)", g=g) == ["high", "low", "high"]


def test_json():
    assert listed("(to_json(g), (g as json) as " + RISK + ")", g=Risk.MID) == ('"mid"', "mid")
    assert listed("(g as json) + 1", g=ordered(["2", "10"], ["2", "10"])) == [3, 11]


@pytest.mark.parametrize(
    ("text", "error", "words"),
    [
        ("g > 'hgih'", tv.ConversionError, "'hgih' .* the nearest is 'high'"),
        ("min(g, g, 'LOW')", tv.ConversionError, "the nearest is 'low'"),
        ("g < h", tv.TypeMismatch, "no common order"),
        ("g > 1", tv.TypeMismatch, "no common type"),
        ("match g { 'low' => 1, 'high' => 2 }", tv.TypeMismatch, "no arm for 'mid'"),
        ("match g { 1 => 1, _ => 2 }", tv.TypeMismatch, "cannot match"),
        ("g as enum", tv.TypeMismatch, "takes its levels"),
        ("g as enum(1, 2)", tv.TypeMismatch, "takes its levels"),
        ("g as enum('a', 'b', 'a')", tv.TypeMismatch, "'a' more than once"),
    ],
)
def test_mistakes_are_found_when_compiling(text, error, words):
    with pytest.raises(error, match=words):
        tv.compile(text, {"g": RISK, "h": "enum('high', 'low')"})


@pytest.mark.parametrize(
    ("text", "spellings", "wanted"),
    [
        ("g == 'hgih'", ("g == 'high'", "(g as str) == 'hgih'"), False),
        ("'Mid' != g", ("'mid' != g", "'Mid' != (g as str)"), True),
        ("g in ('high', 'lo')", ("g in ('high', 'low')", "(g as str) in ('high', 'lo')"), True),
        ("match g {'hi' => 1, _ => 2}", ("match g {'high' => 1, _ => 2}", "match (g as str) {'hi' => 1, _ => 2}"), 2),
    ],
)  # fmt: skip
def test_an_unknown_level_equals_nothing_and_warns(text, spellings, wanted):
    with pytest.warns(tv.AmbiguityWarning, match="not one of the enum's levels"):
        program = tv.compile(text, {"g": RISK})
    assert (program("high"), program.warnings[0].spellings) == (wanted, spellings)
    assert not any(tv.compile(spelling, {"g": RISK}).warnings for spelling in spellings)


@pytest.mark.parametrize(
    ("text", "declared", "given"),
    [
        ("g", RISK, ["low", "top"]),
        ("g", RISK, np.array(["low", "top"])),
        ("g", RISK, ordered(["low", "top"], ["low", "top"])),
        ("g", RISK, list(enum.Enum("Other", "low top"))),
        (f"g > 'low' as {RISK}", "str", ["low", "top"]),
        (f"g as {RISK}", "json", np.array(['"low"', '"top"'])),
    ],
)
def test_what_is_no_level_is_refused_with_its_row(text, declared, given):
    program = tv.compile(text, {"g": declared})
    with pytest.raises(tv.ConversionError, match=r"'top' .* not one of the levels") as caught:
        program(given)
    assert caught.value.index == (1,)
    assert list(program.run({"g": given}, errors="none").failed) == [False, True]


@pytest.mark.parametrize("second", [["mid", "low"], ["low", "high"]], ids=["contrary", "open"])
def test_chunks_with_no_one_order_are_text_that_has_none(second):
    g = pa.chunked_array([dictionary(["mid"], ["low", "mid"]), dictionary(["low"], second)])
    assert listed("(g, upper(g), g == 'low')", g=g) == (["mid", "low"], ["MID", "LOW"], [False, True])
    for text in "g > 'low'", "max(g)", "min(g, g)":
        with pytest.raises(tv.TypeMismatch, match="order"):
            listed(text, g=g)
    assert listed(f"g as {RISK} > 'low'", g=g) == [True, False]


@pytest.mark.parametrize("make", [ordered, dictionary])
@pytest.mark.parametrize("values", [[1, 2, 3], [b"a", b"b", b"c"]])
def test_other_categories_keep_their_order_or_are_refused(make, values):
    assert listed("g > x", g=make(values, values), x=values[1]) == [False, False, True]
    with pytest.raises(tv.UnsupportedError, match="ordered otherwise"):
        listed("g > x", g=make(values, values[::-1]), x=values[1])


def test_an_index_outside_the_dictionary_is_refused():
    with pytest.raises(tv.ConversionError, match="outside its dictionary"):
        listed("g", g=pa.DictionaryArray.from_arrays(pa.array([0, 256]), LEVELS, ordered=True, safe=False))


def test_pythons_enums():
    plain, numbered = enum.Enum("Plain", "LOW HIGH"), enum.IntEnum("Numbered", {"HIGH": 2, "LOW": 1})
    assert tv.Type(plain) is tv.Type(numbered) is tv.Type("enum(LOW, HIGH)")
    program = tv.compile("g > 'LOW'", {"g": plain})
    given = [plain.HIGH, numbered.HIGH, "HIGH", plain.LOW, numbered.LOW, "LOW", None]
    assert [program(each) for each in given] == tv.to_python(program(given)) == [True] * 3 + [False] * 3 + [None]
    assert [listed("g < 'HIGH'", g=each) for each in [*plain] * 2] == [True, False] * 2
    assert listed("n + 1", n=numbered.HIGH) == 3
    assert listed("g + '!'", g=[Risk.LOW, "other"]) == ["low!", "other!"]
    assert tv.compile("g", {"g": "str"})(Risk.LOW) == "low"
    value = pickle.loads(pickle.dumps(tv.Value(Risk.HIGH)))
    assert (value.type, value.item()) == (tv.Type(RISK), "high")


def test_members_that_are_other_values_stay_so():
    document, day = (
        enum.Enum("Document", {"A": "[1]", "B": "x"}, type=str),
        enum.Enum("Day", {"A": (2020, 1, 2)}, type=date),
    )
    assert tv.evaluate("j.k", {"j": {"k": document.B}}) == "x"
    assert tv.evaluate("d.day", {"d": day.A}) == 2


def test_a_payloads_categorical_serves_as_text():
    assert tv.to_python(tv.compile("extern g: str[5]; g", payload=tv.Payload({"g": ordered(ROWS)}))()) == ROWS


@pytest.mark.parametrize(
    ("annotation", "name"),
    [
        (Risk, RISK), (Literal["low", "mid", "high", None], RISK), (Literal["low"] | Literal["mid", "high"], RISK),
        (Risk | None, RISK), (int | None, "i64"), (Optional[str], "str"), (Any, "json"), (Literal[1, 2], "i64"),  # noqa: UP045
        (Annotated[int, "a count", tv.Type("u16")] | None, "u16"), (Annotated[float, "metres"], "f64"),
    ],
)  # fmt: skip
def test_annotations(annotation, name):
    assert tv.Type(annotation) is tv.compile("x", {"x": annotation}).inputs["x"] is tv.Type(name)


@pytest.mark.parametrize(
    "annotation", [int | str, Literal[1, "a"], enum.Flag("Bits", "A B"), Literal["\ud800"], enum.Enum]
)
def test_annotations_that_are_no_type(annotation):
    with pytest.raises(tv.TypeMismatch):
        tv.Type(annotation)


def test_any_text_is_a_level():
    levels = ("it's {x}", '"', "", " a ", "\n\0", "😀", "\\", "{'")
    type_ = tv.Type(Literal[levels])
    assert tv.Type(str(type_)) is type_
    again = tv.compile(tv.compile("max(g, ' a ')", {"g": type_}).to_source())
    assert again(list(levels)).tolist() == [*[" a "] * 3, *levels[3:]]


def test_types_are_let_go():
    def used(at):
        program = tv.compile("upper(max(g, 'a')) if g == s else s", {"g": f"enum('a', '{at}')", "s": "str"})
        assert program("a", "a") == "A"
        return weakref.ref(program.inputs["g"])

    first = used(0)
    for at in range(1, 300):
        used(at)
    for _ in range(3):
        gc.collect()
    assert first() is None


WHOLE = f"""
type Verdict = Pass | Flag({RISK})
input g: {RISK}[N]
input floor: {RISK} = 'mid'
extern limits: {RISK}[2]
extern fn lowered(risk: {RISK}) -> {RISK}
fn fee(risk: {RISK}) -> i64 = match risk {{ 'low' => 0, 'high' => 20, 'mid' => 5 }}
fn worst(a: {RISK}, n: i64) -> {RISK} = a if n == 0 else worst(max(a, limits[1]), n - 1)
raised := max(g, floor)
output all := concat((raised, limits, [worst(lowered(floor), 2)]))
output running := scan(g, g[0], lambda best, risk: max(best, risk))
output fees := (fee(g), fee(floor), upper(floor))
output verdict := Flag(g[0])
"""


@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_enums_go_wherever_values_go(engine):
    payload = tv.Payload({"limits": np.array(["low", "high"])}, {"lowered": {"mid": "low"}.get})
    program = tv.compile(WHOLE, payload=payload, engine=engine, limits=tv.Limits.untrusted())
    inputs, raised = {"g": np.array(["low", "high", "mid"])}, ["mid", "high", "mid"]
    wanted = {
        "all": [*raised, "low", "high", "high"],
        "running": ["low", "high", "high"],
        "fees": ([0, 20, 5], 5, "MID"),
        "verdict": tv.Variant("Flag", "low"),
    }
    for each in program, *[program.specialize(static).program for static in (inputs, {"floor": Risk.MID})]:
        assert tv.to_python(each.run(inputs).outputs) == wanted
        assert tv.to_python(tv.compile(each.to_source(), payload=each.payload).run(inputs).outputs) == wanted
    assert tv.to_python(program.run(inputs, trace=True).values["raised"]) == raised
    kernel = program.kernel()
    kernel.set("g", inputs["g"])
    assert {name: tv.to_python(kernel.get(name)) for name in wanted} == wanted
    assert "enum" in program.explain()


def test_the_text_of_levels_counts_against_the_limits():
    long = "x" * 2**14
    with pytest.raises(tv.LimitError):
        tv.evaluate("g as str", {"g": ordered([long] * 1000, [long])}, limits=tv.Limits(memory=2**20))
    with pytest.raises(tv.LimitError):
        tv.evaluate("g", {"g": [enum.Enum("Long", {"A": long}).A] * 1000}, limits=tv.Limits(memory=2**20))


def test_the_builder():
    builder, plain = tv.Builder(), enum.Enum("Plain", "LOW HIGH")
    g, h = builder.input("g", Risk), builder.input("h", plain)
    builder.output("result", builder.where((g > Risk.LOW) & (h == plain.HIGH), g, "low"))
    assert builder.build()(["high", "mid"], ["HIGH", "LOW"]).tolist() == ["high", "low"]


def test_pandas_own_queries():
    tyval.pandas.register()
    frame, floor = pd.DataFrame({"g": ordered(ROWS), "h": ordered(ROWS[::-1])}), "mid"
    for text in "g > 'low'", "g >= @floor", "g < h", "g == 'low'":
        wanted = frame.query(text, local_dict={"floor": floor}, engine="python")
        pd.testing.assert_frame_equal(frame.query(text, engine="tyval"), wanted)
        pd.testing.assert_frame_equal(tyval.pandas.query(frame, text.replace("@floor", "'mid'")), wanted)


def test_duckdb():
    duckdb = pytest.importorskip("duckdb")
    relation = duckdb.sql(f"select unnest(['high', null, 'low'])::{RISK} as g")
    assert tv.to_python(tv.evaluate("g > 'low'", relation)) == [
        row[0] for row in relation.select(f"g > 'low'::{RISK}").fetchall()
    ]


def test_dask():
    import dask.dataframe

    from tyval.dask import evaluate

    g = dask.dataframe.from_pandas(ordered(ROWS), 2)
    got = evaluate("max(g, 'mid')", {"g": g}).compute(scheduler="sync")
    pd.testing.assert_series_equal(got, ordered(["high", None, "mid", "mid", "mid"]))
    unknown = {"g": g.cat.as_unknown()}
    assert tv.to_python(evaluate("len(g)", unknown).compute(scheduler="sync")) == [4, None, 3, 3, 3]
    with pytest.raises(tv.TypeMismatch, match="order"):
        evaluate("g > 'low'", unknown)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet", "npz", "npy"])
def test_files(tyval, suffix):
    tyval(
        "run", "output h := max(g, 'mid')", "d.csv", "--type", f"g={RISK}", "-o", f"h.{suffix}", data="g\nlow\nhigh\n"
    )
    declared = ("--type", f"h={RISK}") * (suffix != "parquet")
    printed = tyval("run", "h > floor", f"h.{suffix}", *declared, "--type", f"floor={RISK}", "--set", "floor=mid")
    assert printed.split() == ["result", "false", "true"]
    assert tyval("eval", "g", "--type", f"g={RISK}", "--set", "g=mid").strip() == "mid"


@pytest.mark.parametrize("writer", ["pandas", "polars"])
def test_parquet_of_other_tools(tyval, writer):
    if writer == "pandas":
        pd.DataFrame({"g": ordered(ROWS)}).to_parquet("g.parquet", row_group_size=1)
    else:
        pl.DataFrame({"g": COLUMNS["polars"](ROWS)}).write_parquet("g.parquet", row_group_size=2)
    tyval("run", "output h := min(g, 'mid')", "g.parquet", "-o", "h.parquet")
    pd.testing.assert_series_equal(
        parquet.read_table("h.parquet").to_pandas()["h"], ordered(["mid", *ROWS[1:]]).rename("h")
    )
