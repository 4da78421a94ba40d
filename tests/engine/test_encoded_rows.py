"""Bits, dictionaries, arms and skipped rows in the block loop give what Python gives a row at a time."""

import datetime
import functools
import itertools
import operator
import random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tyval as tv

pytestmark = pytest.mark.cpu_level

WORDS = ["", "7", "-12", "Ab", "aB", "0.1", "n/a", "9007199254740993", "a word that no view holds", "É"]
TYPES = {"a": "i64", "b": "i64", "x": "f64", "h": "i32", "p": "bool", "q": "bool", "s": "str", "t": "str"}
ARROW = {"i64": pa.int64(), "i32": pa.int32(), "f64": pa.float64(), "bool": pa.bool_(), "str": pa.string()}


def lifted(function):
    return lambda *values: None if None in values else function(*values)


def both(x, y):
    """`y` is a function, since it runs only if `x` is not false."""
    return False if x is False or (y := y()) is False else x and y


def either(x, y):
    return True if x or (y := y()) else None if None in (x, y) else False


def choice(condition, yes, no):
    return None if condition is None else yes() if condition else no()


def above(x, y):
    return lifted(lambda x, y: x > y)(x, y)


def is_word(s, word):
    return lifted(str.__eq__)(s, word)


quotient, number = lifted(lambda x, y: x // y), lifted(int)
joined = lifted(lambda s, t: (s + t).upper())

LOGIC = {
    "a + b": lifted(lambda a, b: a + b),
    "h * 2": lifted(lambda h: h * 2),
    "x * 0.5 + a": lifted(lambda x, a: x * 0.5 + a),
    "p": lambda p: p,
    "not p": lifted(lambda p: not p),
    "p ^ q": lifted(lambda p, q: p ^ q),
    "p == q": lifted(lambda p, q: p == q),
    "p or not p": lambda p: None if p is None else True,
    "p and False": lambda p: False,
    "a is None": lambda a: a is None,
    "default_or(a, 7)": lambda a: 7 if a is None else a,
    "default_or(h, 7) if p else 1": lambda h, p: choice(p, lambda: 7 if h is None else h, lambda: 1),
    "default_or(p, q)": lambda p, q: q if p is None else p,
    "a > 1 and b > 1 and p": lambda a, b, p: both(both(above(a, 1), lambda: above(b, 1)), lambda: p),
    "p or x > 0.5 and q": lambda p, x, q: either(p, lambda: both(above(x, 0.5), lambda: q)),
    "q if p else a > 0": lambda q, p, a: choice(p, lambda: q, lambda: above(a, 0)),
    "a if p else None": lambda a, p: a if p else None,
    "a // b": quotient,
    "a % b if p else -1": lambda a, b, p: choice(p, lambda: lifted(int.__mod__)(a, b), lambda: -1),
}
ENTRIES = {
    "s == 'Ab'": lambda s: is_word(s, "Ab"),
    "s != 'Ab'": lifted(lambda s: s != "Ab"),
    "s + '' == 'absent'": lifted(lambda s: False),
    "lower(s) == 'ab'": lifted(lambda s: s.lower() == "ab"),
    "s in ('7', 'Ab', 'É')": lifted(lambda s: s in ("7", "Ab", "É")),
    "len(s) + a": lifted(lambda s, a: len(s) + a),
    "upper(s + '!')": lifted(lambda s: s.upper() + "!"),
    "upper(s + t)": joined,
    "lower(s) == lower(t)": lifted(lambda s, t: s.lower() == t.lower()),
    "s as i64": number,
    "(s as i64) as f64": lifted(lambda s: float(int(s))),
    "s as i64 if p else 0": lambda s, p: choice(p, lambda: number(s), lambda: 0),
    "s as i64 if s == '7' else len(s)": lifted(lambda s: 7 if s == "7" else len(s)),
    "len(lower(s) if s == 'Ab' else s + s)": lifted(lambda s: 2 if s == "Ab" else 2 * len(s)),
    "(len(s) if p else None) if s == '7' else 5": lambda s, p: choice(
        is_word(s, "7"), lambda: 1 if p else None, lambda: 5
    ),
    "s == '-12' and a // len(s) > 0": lambda s, a: both(is_word(s, "-12"), lambda: above(quotient(a, s and len(s)), 0)),
    "default_or(lower(s), t)": lambda s, t: t if s is None else s.lower(),
}
ARMS = {
    "floor(exp(x) * 0.0) + a if p else 2.0": lambda x, a, p: choice(
        p, lambda: lifted(lambda x, a: float(a))(x, a), lambda: 2.0
    ),
    "upper(s + t) if p else 'no'": lambda s, t, p: choice(p, lambda: joined(s, t), lambda: "no"),
    "upper(s + t) if p else s": lambda s, t, p: choice(p, lambda: joined(s, t), lambda: s),
    "(t as i64 if q else a // b) + a // 3 if p else b": lambda t, q, a, b, p: choice(
        p,
        lambda: lifted(int.__add__)(choice(q, lambda: number(t), lambda: quotient(a, b)), quotient(a, 3)),
        lambda: b,
    ),
    "p and len(upper(t + t)) > 2 or q": lambda p, t, q: either(
        both(p, lambda: lifted(lambda t: len(t) > 1)(t)), lambda: q
    ),
}


def drawn(rng, name, rows, nulls, chance, bad):
    """`chance` is that of a true bool, and `bad` that of a zero divisor or of text that is no integer."""

    def value():
        match TYPES[name]:
            case "bool":
                return rng.random() < (chance if name == "p" else 0.5)
            case "f64":
                return rng.randrange(-8, 9) / 4
            case "str":
                return rng.choice(WORDS if rng.random() < bad else ("7", "-12"))
        return 0 if rng.random() < bad else rng.choice((-9, -2, 1, 3, 50))

    return [None if rng.random() < nulls else value() for _ in range(rows)]


def as_arrow(rng, values, type_, is_coded):
    """A slice at some bit offset, of a longer array. A dictionary has its own order, and entries that no row uses."""
    skipped = rng.randrange(70)
    padded = [None] * skipped + values + [None]
    if not is_coded:
        return pa.array(padded, type_).slice(skipped, len(values))
    entries = [*WORDS, *(f"unused {at}" for at in range(rng.choice((0, 300))))]
    rng.shuffle(entries)
    width = rng.choice((pa.int16(), pa.uint32(), pa.int64(), pa.int8() if len(entries) < 100 else pa.uint16()))
    codes = pa.array([None if value is None else entries.index(value) for value in padded], width)
    return pa.DictionaryArray.from_arrays(codes, entries).slice(skipped, len(values))


def laid_out(rng, layout, name, values):
    type_, is_coded = ARROW[TYPES[name]], name == "s"
    if layout == "sliced":
        return as_arrow(rng, values, type_, is_coded)
    if layout == "chunks":
        cuts = [0, *sorted(rng.choices(range(len(values) + 1), k=4)), len(values)]
        parts = [as_arrow(rng, values[start:stop], type_, is_coded) for start, stop in itertools.pairwise(cuts)]
        return pa.chunked_array([part.cast(parts[0].type if not is_coded else CODED) for part in parts])
    if layout == "pandas":
        dtype = {"i64": "Int64", "i32": "Int32", "f64": "Float64", "bool": "boolean", "str": "string"}[TYPES[name]]
        return pd.Series(values, dtype=pd.CategoricalDtype(WORDS) if is_coded else dtype)
    series = pl.Series(as_arrow(rng, values, type_, False))
    return series.cast(pl.Enum(WORDS) if layout == "enum" else pl.Categorical) if is_coded else series


CODED = pa.dictionary(pa.int16(), pa.string())


def listed(column):
    if isinstance(column, pd.Series):
        return column.astype(object).where(column.notna(), None).tolist()
    return column.to_list() if isinstance(column, pl.Series) else column.to_pylist()


def expected(oracle, names, columns):
    """The values, and the rows that fail."""
    own = oracle.__code__.co_varnames[: oracle.__code__.co_argcount] or names
    values, failed = [], []
    for at, row in enumerate(zip(*(columns[name] for name in own), strict=True)):
        try:
            values.append(oracle(*row))
        except (ZeroDivisionError, ValueError):
            values.append(None)
            failed.append(at)
    return values, failed


SETTINGS = [
    # layout, rows, nulls, chance, bad
    ("sliced", 2500, 0.1, 0.02, 0.01),
    ("sliced", 67, 0.5, 0.5, 0.9),
    ("chunks", 3000, 0.02, 0.3, 0.003),
    ("chunks", 1300, 0, 0.9, 0),
    ("polars", 1500, 0.1, 0, 0.3),
    ("enum", 700, 0.1, 0.1, 0.1),
    ("pandas", 700, 0.1, 1, 0.02),
]


def check(text, oracle, engine, settings):
    names = tv.free_names(text)
    program = tv.compile(text, {name: TYPES[name] for name in names}, engine=engine)
    for layout, *shape in settings:
        rng = random.Random(f"{text}{layout}{shape}")
        columns = {name: drawn(rng, name, *shape) for name in names}
        given = {name: laid_out(rng, layout, name, values) for name, values in columns.items()}
        values, failed = expected(oracle, names, columns)
        result = program.run(given, errors="none")
        assert listed(result.outputs["result"]) == values, layout
        assert np.flatnonzero(result.failed).tolist() == failed, layout
        assert [error.index for error in result.errors] == [(at,) for at in failed[:5]], layout
        rows = set(zip(*columns.values(), strict=True))
        statuses = [program.run(dict(zip(names, row, strict=True)), errors="none").status for row in rows]
        assert result.status == functools.reduce(operator.or_, statuses), layout
        if failed:
            with pytest.raises(tv.EvalError) as raised:
                program(**given)
            assert str(raised.value) == str(result.errors[0]), layout
        else:
            assert listed(program(**given)) == listed(tv.evaluate(text, given, engine=engine)) == values, layout


CASES = LOGIC | ENTRIES | ARMS


@pytest.mark.parametrize("text", CASES)
def test_rows_are_those_of_python(text):
    check(text, CASES[text], "interpreter", SETTINGS)


@pytest.mark.parametrize("text", [*list(LOGIC)[::4], *list(ENTRIES)[::5], *list(ARMS)[::3]])
def test_native_code_gives_the_same(text):
    pytest.importorskip("llvmlite")
    check(text, CASES[text], "native", SETTINGS[:1])


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["interpreter", "native"])
@pytest.mark.parametrize("text", CASES)
def test_long_columns_on_three_threads(text, engine):
    tv.set_num_threads(3)
    check(text, CASES[text], engine, [("sliced", 70_001, 0.1, 0.03, 0.002), ("chunks", 70_001, 0.01, 0.4, 0)])


def test_an_unused_entry_neither_fails_nor_raises_a_flag():
    entries = ["n/a", "9007199254740993", "4", "5"]
    column = pa.DictionaryArray.from_arrays(pa.array([2, 3, None] * 2000, pa.int8()), entries)
    result = tv.compile("(s as i64) as f64", {"s": "str"}).run({"s": column})
    assert result.outputs["result"].to_pylist() == [4.0, 5.0, None] * 2000
    assert not result.status


def test_an_entry_counts_only_in_the_rows_that_reach_it():
    program = tv.compile("(s as i64) as f64 if p else 0.0", {"s": "str", "p": "bool"})
    column = pa.array(["n/a", "9007199254740993", "4"] * 2000).dictionary_encode()
    chosen = np.tile([False, False, True], 2000)
    assert not program.run({"s": column, "p": chosen}).status
    chosen[4000] = True
    assert program.run({"s": column, "p": chosen}).status == tv.Status.INEXACT
    chosen[5001] = True
    with pytest.raises(tv.EvalError) as raised:
        program(column, chosen)
    assert raised.value.index == (5001,)


def test_work_on_a_dictionary_is_paid_for_by_entry():
    texts = ["a" * 3000, "B" * 3000] * 5000
    program = tv.compile("len(lower(s))", {"s": "str"}, limits=tv.Limits(steps=20_000))
    assert program(pa.array(texts).dictionary_encode()).to_pylist() == [3000] * 10_000
    with pytest.raises(tv.LimitError):
        program(pa.array(texts))


def test_text_made_from_entries_outlasts_being_forgotten():
    entries = [f"{at:04}" * 300 for at in range(4000)]
    codes = np.random.default_rng(0).integers(0, len(entries), 12_000)
    made = tv.evaluate("s + '!'", {"s": pa.DictionaryArray.from_arrays(codes, entries)})
    assert made.to_pylist() == [entries[code] + "!" for code in codes]


def test_a_dictionary_of_numbers():
    codes = np.arange(5000) % 3
    column = pa.DictionaryArray.from_arrays(codes, [4, 9, 16, 0])
    assert tv.evaluate("144 // n", {"n": column}).to_pylist() == [(36, 16, 9)[code] for code in codes]


def test_a_failing_row_raises_no_flag_and_its_neighbours_do():
    program = tv.compile("(a as f64) + (1 // b)", {"a": "i64", "b": "i64"})
    a, b = np.ones(5000, np.int64), np.ones(5000, np.int64)
    a[[70, 3000]], b[[70, 3000]] = 2**53 + 1, 0
    assert not program.run({"a": a, "b": b}, errors="none").status
    a[3001] = 2**53 + 1
    assert program.run({"a": a, "b": b}, errors="none").status == tv.Status.INEXACT


@pytest.mark.parametrize("rows", [1, 63, 64, 4097, 70_000])
def test_reductions_read_bits(rows):
    rng = random.Random(rows)
    columns = {name: drawn(rng, name, rows, 0.2 * (rows > 1), 0.5, 0) for name in ("a", "p", "s")}
    given = {name: laid_out(rng, "chunks", name, values) for name, values in columns.items()}
    a, p, s = ([value for value in values if value is not None] for values in columns.values())
    made = tv.evaluate("(mean(a), max(a), sum(p), sum(s == '7'))", given)
    assert made == (sum(a) / len(a), max(a), sum(p), s.count("7"))


def test_bits_meet_a_column_that_broadcasts():
    made = tv.evaluate("p and q", {"p": pa.array([True, None, False] * 50), "q": pa.array([True])})
    assert made.to_pylist() == [True, None, False] * 50


@pytest.mark.parametrize("dtype", ["u1", "u4", "i4", "i8", "f4", "f8"])
def test_comparisons_give_bits(dtype):
    limits = np.finfo(dtype) if dtype[0] == "f" else np.iinfo(dtype)
    edges = [limits.min, 0, 3, limits.max, *([np.nan, -0.0, np.inf] if dtype[0] == "f" else [])]
    x, y = np.random.default_rng(0).choice(np.array(edges, dtype), (2, 4096 + 77))
    given = {"x": pa.array(x), "y": pa.array(y)}
    for text in (f"{left} {symbol} {right}" for symbol in ("==", "!=", "<", "<=", ">", ">=") for left, right in SIDES):
        assert tv.evaluate(text, given).to_pylist() == eval(text, {"x": x, "y": y}).tolist(), text


SIDES = ("x", "y"), ("x", 3), (3, "y")


@pytest.mark.parametrize("edge", [2**51 - 1, 2**51, -(2**51), -(2**51) - 1, 2**53 + 1, -(2**63)])
def test_integers_around_the_quick_way_to_floats(edge):
    a = np.arange(-64, 64)
    a[77] = edge
    result = tv.compile("a as f64", {"a": "i64"}).run({"a": a})
    assert result.outputs["result"].tobytes() == a.astype(float).tobytes()
    assert bool(result.status) == (float(edge) != edge)


@pytest.mark.parametrize("year", [1, 700, 1400, 2024, 2540, 3200, 9999])
def test_times_around_the_quick_check_of_their_range(year):
    moments = [datetime.datetime(2024, 1, 1)] * 100
    moments[41] = datetime.datetime(year, 6, 1)
    a, b = pa.array(moments), pa.array([None, *moments[:-1]])
    assert tv.evaluate("a - b", {"a": a, "b": b}).to_pylist() == [None, *np.diff(moments)]
    beyond = pa.array([0] * 41 + [2**62] + [0] * 58, a.type)
    with pytest.raises(tv.EvalError) as raised:
        tv.evaluate("a - b", {"a": beyond, "b": b})
    assert raised.value.index == (41,)


def test_an_arm_whose_work_has_all_gone_to_a_dictionary():
    given = {"s": pa.array(["1", "2"] * 50).dictionary_encode(), "p": pa.array([True, None] * 50)}
    assert tv.evaluate("(s as i64) + len('7' if p else '7')", given).to_pylist() == [2, None] * 50


def test_a_long_chain_of_costly_arms():
    text = "".join(f"len(t + '{'x' * at}') if a == {at} else " for at in range(80)) + "-1"
    a = [*range(82), None] * 9
    made = tv.evaluate(text, {"a": pa.array(a), "t": pa.array(["ab", "ab", None] * 249)})
    wanted = [None if n is None else -1 if n > 79 else None if at % 3 == 2 else n + 2 for at, n in enumerate(a)]
    assert made.to_pylist() == wanted


@pytest.mark.parametrize("member", ["(j as json).n", "(j as json)[-1]", "(None if p else (j as json).n)"])
def test_a_member_that_an_entry_lacks_is_not_read(member):
    j = pa.array(['{"n": 7}', "[7]", "{}", "[]", None] * 40).dictionary_encode()
    made = tv.evaluate(f"{member} as i64", {"j": j, "p": np.zeros(200, bool)}, rows=True)
    assert made.to_pylist() == [*((None, 7) if "-1" in member else (7, None)), None, None, None] * 40
