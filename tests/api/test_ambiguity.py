"""`AmbiguityWarning`: where it is issued, where it is not, and that its spellings do what it says."""

import pickle
import warnings

import numpy as np
import pytest

import tyval as tv
from tyval._tools.cli import main

pd, pl, pa = map(pytest.importorskip, ("pandas", "polars", "pyarrow"))
pytestmark = pytest.mark.filterwarnings("error::tyval.AmbiguityWarning")


class ArrowOnly:
    """A table of some other library."""

    def __arrow_c_stream__(self, requested_schema=None):
        return pa.table(TEXTS).__arrow_c_stream__(requested_schema)


TEXTS = {"code": ["abc", "def", "b"], "due": ["2020-02-01", "2019-12-31", "2020-01-31"], "n": [1, 0, 0]}
TABLES = [pd.DataFrame(TEXTS), pl.DataFrame(TEXTS), pa.table(TEXTS), np.rec.fromarrays(TEXTS.values(), names=[*TEXTS])]
TABLES += [ArrowOnly()]
VECS = pl.DataFrame({"v": [[1.0, 2.0], [3.0]]})
FLOATS = pd.DataFrame({"x": [1.0, np.nan]})
RATES = pd.Series([0.5, 0.25, 0.125], index=[2, 0, 1])


@pytest.fixture(autouse=True)
def nothing_compiled_yet(monkeypatch):
    monkeypatch.setattr("tyval._api.evaluation._formulas", {})


def values(source, inputs):
    return tv.to_python(tv.evaluate(source, inputs))


def the_warning(action):
    with pytest.warns(tv.AmbiguityWarning) as caught:
        result = action()
    assert [entry.filename for entry in caught] == [__file__]
    return caught[0].message, result


@pytest.mark.parametrize("table", TABLES, ids=lambda table: type(table).__module__)
@pytest.mark.parametrize(
    ("source", "in_each_row", "on_the_column"),
    [
        ("code[0]", ["a", "d", "b"], "abc"),
        ("code[:2]", ["ab", "de", "b"], ["abc", "def"]),
        ("upper(code)[1:]", ["BC", "EF", ""], ["DEF", "B"]),
        ("(code + 'x')[-1]", ["x", "x", "x"], "bx"),
        ("code[n]", ["b", "d", "b"], ["def", "abc", "abc"]),
        ("'e' in code", [False, True, False], False),
        ("'b' not in code", [False, True, False], False),
    ],
)
def test_a_column_keeps_its_meaning_and_says_so_once(table, source, in_each_row, on_the_column):
    warning, result = the_warning(lambda: values(source, table))
    assert result == values(source, table) == on_the_column
    assert [values(spelling, table) for spelling in warning.spellings] == [in_each_row, on_the_column]
    assert str(warning).endswith(f"line 1, column 1\n    {source}\n    {'^' * len(source)}")


@pytest.mark.parametrize(("source", "wanted"), [("v[0]", [[1, 3], [1, 2]]), ("v[:1]", [[[1], [3]], [[1, 2]]])])
def test_brackets_on_a_column_of_vecs(source, wanted):
    warning, _ = the_warning(lambda: values(source, VECS))
    assert [values(spelling, VECS) for spelling in warning.spellings] == wanted


@pytest.mark.parametrize(
    ("source", "kept", "meant"),
    [
        ("x is None", [False, False], [False, True]),
        ("x != None", [True, True], [True, False]),
        ("default_or(2 * x, 0)", [2, np.nan], [2, 0]),
    ],
)
def test_none_on_numpy_floats_in_pandas(source, kept, meant):
    values(source, {"x": FLOATS.x.to_numpy()})
    warning, result = the_warning(lambda: values(source, FLOATS))
    np.testing.assert_equal(result, kept)
    for_nan, conversion = warning.spellings
    assert values(for_nan, FLOATS) == values(source, {"x": eval(conversion, {"x": FLOATS.x})}) == meant


def test_a_look_up_table_with_labels():
    inputs = {"rates": RATES, "k": np.array([0, 2])}
    warning, result = the_warning(lambda: values("rates[k]", inputs))
    by_position, by_label = warning.spellings
    assert result == values(by_position, inputs) == [0.5, 0.125]
    assert eval(by_label, inputs).tolist() == [0.25, 0.5]


def test_a_compiled_program_warns_at_the_first_call_that_shows_it():
    source = (
        "fn at[N](t: f64[N], i: i64) -> f64 = t[i]\ninput rates: f64[?]; input x: f64\nat(rates, 0) + default_or(x, 0)"
    )
    program = tv.compile(source)
    assert program(RATES.sort_index(), 1.0) == 1.25 and program.warnings == []
    by_position, _ = the_warning(lambda: program(RATES, 1.0))
    of_nan, _ = the_warning(lambda: program.run({"rates": RATES, "x": FLOATS.x}))
    program(RATES, FLOATS.x)
    assert program.warnings == [by_position, of_nan] and (by_position.line, of_nan.line) == (1, 3)


@pytest.mark.parametrize("table", TABLES, ids=lambda table: type(table).__module__)
@pytest.mark.parametrize(
    "source",
    ["due < '2020-01-31'", "'2020-01-01' <= due", "due > due", "max(due)", "argmin(due, axis=0)",
     "min(due, '2020-01-01')", "maximum(y=due, x='2020-01-01')", "clip(due, None, '2020-01-15')"],
)  # fmt: skip
def test_dates_as_text(table, source):
    warning, result = the_warning(lambda: values(source, table))
    as_dates, as_text = warning.spellings
    assert values(as_text, table) == result
    assert np.array(values(as_dates, table)).astype(str).tolist() == np.array(result).astype(str).tolist()


@pytest.mark.parametrize("date", ["2020-01-31", "31/01/2020", "1/2/20", "31.1.2020"])
@pytest.mark.parametrize("type_", ["str", "json"])
def test_the_text_alone_can_show_dates(date, type_):
    warning, program = the_warning(lambda: tv.compile(f"1 + 1 == 2 and d >= '{date}'", {"d": type_}))
    assert program.warnings == [warning] and warning.column == 16 and isinstance(warning, UserWarning)
    assert [tv.compile(spelling, {"d": type_}).warnings for spelling in warning.spellings] == [[], []]


def test_printed_text_is_not_ambiguous():
    _, program = the_warning(lambda: tv.compile("(d < '2020-01-31', max(d, '2020-01-31' as str))", {"d": "str"}))
    assert tv.compile(program.to_source())("2019") == (True, "2020-01-31")


def test_what_is_made_from_a_program_lists_its_warnings_and_does_not_repeat_them():
    warning, program = the_warning(lambda: tv.compile("d < '2020-01-31' and p", {"d": "str", "p": "bool"}))
    residual, restored = program.specialize({"p": True}).program, pickle.loads(pickle.dumps(program))
    assert residual("2019-01-01") and restored("2019-01-01", True)
    assert [str(*other.warnings) for other in (residual, restored)] == [str(warning)] * 2
    copy = pickle.loads(pickle.dumps(warning))
    assert (type(copy), str(copy), copy.spellings) == (tv.AmbiguityWarning, str(warning), warning.spellings)


def test_a_builder_warns_as_it_builds():
    builder = tv.Builder()
    builder.output("late", builder.input("due", "str") > "2020-01-31")
    warning, program = the_warning(builder.build)
    assert program.warnings == [warning]


@pytest.mark.parametrize(
    ("source", "inputs"),
    [
        ("code[0]", {"code": np.array(["abc"])}),
        ("input code: str; code[:2]", TABLES[0]),
        ("input code: str[N]; code[:2]", TABLES[0]),
        ("(code[::2], n[0], code in code, 1 in n)", TABLES[0]),
        ("1 in v", VECS),
        ("x is None or isnan(x)", FLOATS),
        ("default_or(x if x > 0 else None, 0)", FLOATS),
        ("x is None", FLOATS.astype("Float64")),
        ("x is None", pl.from_pandas(FLOATS)),
        ("(rates[-1], rates[1:], sum(rates))", {"rates": RATES}),
        ("rates[k]", {"rates": RATES.sort_index(), "k": 1}),
        ("rates[0]", {"rates": RATES.set_axis(["a", "b", "c"])}),
        ("(due == '2020-01-31', due >= '2020', substr(due, 0, 4) < code, max(code))", TABLES[0]),
        ("version < '1.2.10'", {"version": "1.2.3"}),
    ],
)
def test_plain_text_gets_no_warning(source, inputs):
    with warnings.catch_warnings(record=True, action="always") as caught:
        tv.evaluate(source, inputs)
    assert caught == []


def test_as_an_error_it_is_raised_every_time():
    for _ in range(2):
        with pytest.raises(tv.AmbiguityWarning):
            tv.evaluate("d < '2020-01-31'", {"d": "x"})


def test_warnings_are_bounded():
    with pytest.warns(tv.AmbiguityWarning) as caught:
        program = tv.compile(" or ".join(["d < '2020-01-31'"] * 100), {"d": "str"})
    assert len(caught) == len(program.warnings) == 20


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["check", "d < '2020-01-31'", "--type", "d=str"], "as date"),
        (["eval", "a < b", "-s", "a=1/2/2020", "-s", "b=2/1/2019"], "as date"),
        (["run", "due < due", "FILE"], "as date"),
        (["run", "code[:2]", "FILE"], "substr(code, 0, 2)"),
    ],
)
def test_the_command_prints_them(arguments, words, tmp_path, capsys):
    TABLES[0].to_csv(path := tmp_path / "data.csv", index=False)
    assert main([str(path) if word == "FILE" else word for word in arguments]) == 0
    printed = capsys.readouterr().err
    assert printed.startswith("tyval: warning: ") and printed.count("warning") == 1
    assert words in printed and "^^^" in printed
