"""Chains of cases, decision tables and long lists of codes, against Python itself."""

import dataclasses
import datetime
import gc
import itertools
import pickle
import random
import tracemalloc
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

import tyval as tv
from tyval._base.limits import most_tokens, with_room_for
from tyval._language.check import else_chains, match_tables
from tyval._language.ir.verify import verify
from tyval._language.syntax.tokens import count_tokens

UNTRUSTED = tv.Limits.untrusted()


@dataclasses.dataclass
class Order:
    total: float
    land: str
    qty: int


def forms_of(program, limits):
    """The program, and what is made of it by each pass that gives a program."""
    verify(program._module)
    residual = program.specialize({}).program
    printed = tv.compile(program.to_source(), payload=program.payload, limits=limits)
    return program, printed, pickle.loads(pickle.dumps(residual))


def check_everywhere(text, types, rows, want, limits=UNTRUSTED):
    program = tv.compile(text, types, limits=limits)
    table = pl.DataFrame(rows, schema=list(types), orient="row")
    for each in *forms_of(program, limits), tv.compile(text, types, limits=limits, engine="native"):
        assert [each(*row) for row in rows] == want
        assert each.run(table).outputs["result"].to_list() == want
    first = dict(zip(types, rows[0], strict=True))
    assert program.run(first, trace=True).outputs["result"] == want[0]
    assert program.specialize(first).program() == want[0]
    assert tv.evaluate(text, table, limits=limits).to_list() == want
    assert program.explain()


def in_python(cases, last, names):
    return eval(next((value for value, condition in cases if eval(condition, {}, names)), last), {}, names)


def chain_text(cases, last):
    return "".join(f"{value} if {condition} else " for value, condition in cases) + last


@pytest.mark.parametrize("result", ["'tier {i}'", "x * {i} // (y + 1)"])
def test_a_chain_of_200_cases(result):
    rng = random.Random(1)
    cases = [(result.format(i=i), f"x < {5 * i} and y != {rng.randrange(4)}") for i in range(200)]
    last, rows = result.format(i=-1), [(rng.randrange(1100), rng.randrange(4)) for _ in range(60)]
    want = [in_python(cases, last, {"x": x, "y": y}) for x, y in rows]
    check_everywhere(chain_text(cases, last), {"x": "i64", "y": "i64"}, rows, want)


def test_a_chain_on_the_fields_of_a_record():
    rng, lands = random.Random(2), ["DE", "AT", "CH"]
    cases = [
        (f"'discount-{i}'", f"order.total > {1000 - 5 * i}.5 and order.land == {rng.choice(lands)!r} and order.qty > 1")
        for i in range(200)
    ]
    orders = [Order(rng.uniform(0, 1100), rng.choice(lands), rng.randrange(6)) for _ in range(50)]
    want = [in_python(cases, "order.land", {"order": order}) for order in orders]
    for program in forms_of(tv.compile(chain_text(cases, "order.land"), {"order": Order}, limits=UNTRUSTED), UNTRUSTED):
        assert list(map(program, orders)) == want
        assert program(pl.Series(list(map(dataclasses.asdict, orders)))).to_list() == want


def test_thousands_of_cases_under_the_default_limits():
    program = tv.compile(chain_text([(str(-i), f"x <= {i}") for i in range(2100)], "1"), {"x": "i64"})
    given = [0, 7, 8, 127, 128, 2047, 2048, 2099, 2100]
    want = [-x if x < 2100 else 1 for x in given]
    assert list(map(program, given)) == program(np.array(given)).tolist() == want


def test_only_what_a_chain_reaches_runs():
    cases = [(f"9 // (x - {i + 1})", f"1 // (x + 1 - {i}) == 1") for i in range(99)]
    program = tv.compile(chain_text(cases, "0"), {"x": "i64"})
    assert program(np.arange(99)).tolist() == [program(x) for x in range(99)] == [-9] * 99
    assert program(None) is None
    text = chain_text([("0", f"9 // (x - {i}) > 9") for i in range(99)], "1")
    failing = tv.compile(text, {"x": "i64"})
    with pytest.raises(tv.EvalError) as caught:
        failing(70)
    assert caught.value.column == 1 + text.index("9 // (x - 70)")
    assert failing.run({"x": np.array([70, 99])}, errors="none").outputs["result"].tolist() == [None, 1]


def test_a_chain_with_a_total_runs_in_chunks():
    dask_array = pytest.importorskip("dask.array")
    from tyval import dask

    x = np.arange(300.0)
    cases = [(f"x - mean(x) * {i}", f"x < {6 * i}") for i in range(40)]
    got = dask.evaluate(chain_text(cases, "x"), {"x": dask_array.from_array(x, 100)}).compute(scheduler="sync")
    assert got.tolist() == [in_python(cases, "x", {"x": each, "mean": lambda _: x.mean()}) for each in x]


ARMS = [
    ["1", "2.5", "None", "n", "f", "0.1", "u", "300"],
    ["1", "t", "f", "sum(t)", "t * f", "None", "m"],
    ["[1]", "[1, 2]", "[n, n, 3]", "None", "[]"],
    ["[1, 2]", "j", "1", "None"],
    ["(1, 'a')", "(n, s)", "(f, 'b')", "None", "(t, s)"],
    ["d", "0.125", "7", "n", "None"],
    ["'lo'", "e", "'hi'", "s", "'other'"],
]
GIVEN = {
    "n": ("i64", 5), "f": ("f32", 0.5), "u": ("u8", 9), "s": ("str", "s"), "j": ("json", 4),
    "t": ("i64[?]", np.array([3, 20, 7])), "m": ("i64[?, ?]", np.arange(6).reshape(2, 3)),
    "d": ("decimal(9, 2)", Decimal("1.25")), "e": ("enum('lo', 'hi')", "hi"), "k": ("i64", 0),
}  # fmt: skip


@pytest.mark.parametrize("seed", range(70))
def test_a_long_chain_means_what_nested_conditionals_do(seed, monkeypatch):
    rng = random.Random(seed)
    arms = rng.sample(ARMS[seed % len(ARMS)], 3)
    subjects = ["k"] * 9 + ["t"] * (seed % 3 == 0)
    text = chain_text([(rng.choice(arms), f"{rng.choice(subjects)} == {i}") for i in range(12)], rng.choice(arms))

    def result(program, k):
        try:
            return repr(program(**{name: value for name, (_, value) in GIVEN.items()} | {"k": k}))
        except tv.Error as error:
            return type(error)

    def outcome():
        try:
            program = tv.compile(text, {name: type_ for name, (type_, _) in GIVEN.items()})
        except tv.Error as error:
            return str(error)
        verify(program._module)
        return program.outputs, [result(program, k) for k in (0, 1, 4, 8, 9, 11, 12)]

    nested = outcome()
    monkeypatch.setattr(else_chains, "_MOST_NESTED", 0)
    assert outcome() == nested


CASES = [
    (["1", "2.5", "-3", "0.1"], ["({}) * f", "({}) + n", "{}"]),
    (["1", "255", "7"], ["({}) + u", "wrapping(({}) + u)", "({}) * d"]),
    (["1", "256", "-1"], ["({}) + u", "({}) as u8", "({}) + 1"]),
    (["n // (k - 4)", "2", "None", "n * 2**62", "u"], ["{}", "default_or({}, -1)"]),
    (["f / (k - 8)", "f * 1e38 * 1e38", "sqrt(-f)", "1", "16777217"], ["{}", "({}) as f16"]),
]
CONDITIONS = ["p and k >= {}", "k == {} or q", "k - 20 > {} or p", "9 // (k - {}) > 9", "f / (k - {}) > 9"]


@pytest.mark.parametrize("seed", range(20))
def test_a_long_chain_fails_flags_and_gives_none_as_nested_conditionals_do(seed, monkeypatch):
    rng, (arms, uses) = random.Random(seed), CASES[seed % len(CASES)]
    cases = [(rng.choice(arms), rng.choice(["k == {}"] * 12 + CONDITIONS).format(i)) for i in range(20)]
    text = rng.choice(uses).format(chain_text(cases, rng.choice(arms)))
    types = {name: GIVEN[name][0] for name in "nfudk"} | {"p": "bool", "q": "bool"}
    fixed = {name: GIVEN[name][1] for name in "nfud"}
    rows = [(k, *truths) for k in (*range(21), None) for truths in ((False, False), (None, False), (False, None))]
    table = pl.DataFrame(rows, schema=["k", "p", "q"], orient="row").to_dict()

    def result(program, given, errors="raise"):
        try:
            ran = program.run(fixed | given, errors=errors)
        except tv.EvalError as error:
            return str(error)
        value = ran.outputs["result"]
        return repr(value.to_list() if isinstance(value, pl.Series) else value), ran.status

    def outcome():
        try:
            program = tv.compile(text, types)
        except tv.Error as error:
            return str(error)
        by_row = [result(program, dict(zip("kpq", row, strict=True))) for row in rows]
        return program.outputs, by_row, result(program, table), result(program, table, "none")

    nested = outcome()
    monkeypatch.setattr(else_chains, "_MOST_NESTED", 0)
    assert outcome() == nested


@pytest.mark.parametrize("seed", range(12))
def test_a_none_in_a_long_chain_of_whole_tensors_has_the_shape_that_later_arms_give(seed, monkeypatch):
    rng, arms = random.Random(seed), ["t", "t * 2", "t + k"] * 3 + ["t[:1]", "u", "w + 1", "t * u[0]"]
    conditions = ["p{}"] * 9 + ["p{} and sum(t) > 0"]
    text = chain_text([(rng.choice(arms), rng.choice(conditions).format(i)) for i in range(10)], rng.choice(arms))
    types = dict.fromkeys("tuw", "i64[?]") | {"k": "i64"} | {f"p{i}": "bool" for i in range(10)}

    def outcome():
        program = tv.compile(text, types)
        given = np.arange(3), np.arange(1), np.arange(2), 1
        return [repr(program(*given, *[None if i == at else False for i in range(10)])) for at in range(11)]

    nested = outcome()
    monkeypatch.setattr(else_chains, "_MOST_NESTED", 0)
    assert outcome() == nested


def test_many_rates_keep_their_digits():
    rates = chain_text([(f"0.{i:03}", f"k == {i}") for i in range(400)], "1")
    assert tv.evaluate(f"price * ({rates})", {"price": Decimal("0.10"), "k": 333}) == Decimal("0.0333")


@pytest.mark.parametrize(("symbol", "term"), [("and", "x != {}"), ("or", "x == {}"), ("+", "x * {}")])
def test_long_chains_of_operators(symbol, term):
    terms, rows = [term.format(i) for i in range(300)], [(0,), (299,), (300,)]
    want = [eval(f" {symbol} ".join(terms), {"x": x}) for (x,) in rows]
    check_everywhere(f" {symbol} ".join(terms), {"x": "i64"}, rows, want)


def random_rows(rng, count, columns, named=3):
    return [
        {at: rng.choice(columns[at]) for at in sorted(rng.sample(range(len(columns)), named))} for _ in range(count)
    ]


def table_text(rows, width, bodies=None, spell=repr):
    arms = [
        f"({', '.join(spell(row[at]) if at in row else '_' for at in range(width))}) => {body}"
        for row, body in zip(rows, bodies or itertools.count(), strict=False)
    ]
    return f"match ({', '.join('abcdefgh'[:width])}) {{{', '.join(arms)}}}"


def first_row(rows, values):
    return next((at for at, row in enumerate(rows) if all(values[c] == want for c, want in row.items())), None)


@pytest.mark.parametrize(
    ("type_", "cases"),
    [("i64", range(8)), ("str", ["DE", "AT", "CH", "FR", "IT", "NL"])],
)
def test_a_table_of_200_rows_with_wildcards(type_, cases):
    rng = random.Random(3)
    rows = [*random_rows(rng, 200, [cases] * 8), {}]
    given = [tuple(rng.choices(cases, k=8)) for _ in range(80)]
    check_everywhere(table_text(rows, 8), dict.fromkeys("abcdefgh", type_), given, [first_row(rows, v) for v in given])


@pytest.mark.parametrize("seed", range(12))
def test_a_table_without_a_last_wildcard_must_cover_every_value(seed):
    rng, columns = random.Random(seed), [["x", "y", "z"], [True, False]] * 3
    rows = random_rows(rng, rng.choice([40, 80, 200]), columns)
    types = dict(zip("abcdef", ["enum('x', 'y', 'z')", "bool"] * 3, strict=True))
    values = list(itertools.product(*columns))
    want = [first_row(rows, each) for each in values]
    # What no value reaches may have any type.
    text = table_text(rows, 6, [at if at in want else "'never'" for at in range(len(rows))])
    if None not in want:
        assert list(itertools.starmap(tv.compile(text, types, limits=UNTRUSTED), values)) == want
        return
    with pytest.raises(tv.TypeMismatch, match="no arm for") as caught:
        tv.compile(text, types, limits=UNTRUSTED)
    missing = eval(caught.value.message.partition("for ")[2], {"_": ...})
    choices = [column if case is ... else [case] for case, column in zip(missing, columns, strict=True)]
    assert {first_row(rows, each) for each in itertools.product(*choices)} == {None}


def test_a_table_of_200_rows_over_enums_that_covers_every_value():
    rng, levels = random.Random(4), list("wxyz")
    rows = [*random_rows(rng, 196, [levels] * 8), *({7: level} for level in levels)]
    types = dict.fromkeys("abcdefgh", "enum('w', 'x', 'y', 'z')")
    program = tv.compile(table_text(rows, 8, [f"{at} * k" if at % 2 else at for at in range(200)]),
                         types | {"k": "i64"}, limits=UNTRUSTED)  # fmt: skip
    given = [rng.choices(levels, k=8) for _ in range(100)]
    assert [program(*values, 1) for values in given] == [first_row(rows, values) for values in given]


def test_a_table_over_sums_binds_their_fields():
    rng, patterns = random.Random(5), ["No", "Flat(1)", "Flat(_)", "Until(_, 'a')", "Until(_, _)"]
    rows = random_rows(rng, 60, [patterns] * 6)
    bodies = ["v" if row.get(0) == "Flat(_)" else str(at + 10) for at, row in enumerate(rows)]
    rows = [row | {0: "Flat(v)"} if body == "v" else row for row, body in zip(rows, bodies, strict=True)]
    head = "type D = No | Flat(i64) | Until(date, str)\n" + "".join(f"input {name}: D\n" for name in "abcdef")
    program = tv.compile(head + table_text([*rows, {}], 6, [*bodies, -1], str), limits=UNTRUSTED)
    day, variant = datetime.date(2020, 1, 1), tv.Variant
    values = {
        variant("No"): {"No"},
        variant("Flat", 1): {"Flat(1)", "Flat(_)", "Flat(v)"},
        variant("Flat", 2): {"Flat(_)", "Flat(v)"},
        variant("Until", day, "a"): {"Until(_, 'a')", "Until(_, _)"},
        variant("Until", day, "b"): {"Until(_, _)"},
    }
    for each in forms_of(program, UNTRUSTED):
        for _ in range(60):
            given = rng.choices(list(values), k=6)
            fits = (b for r, b in zip(rows, bodies, strict=True) if all(p in values[given[c]] for c, p in r.items()))
            body = next(fits, "-1")
            assert each(*given) == (given[0].fields[0] if body == "v" else int(body))


def test_a_field_that_some_rows_lack_is_not_read_whole(monkeypatch):
    monkeypatch.setattr(match_tables, "_DEEPEST_TREE", 0)
    text = "type D = No | Flat(i64)\nmatch (Flat(t) if t > 0 else No) {{ Flat(v) => {}, No => 0 }}"
    got = tv.evaluate(text.format("v + sum(t)"), {"t": np.array([-1, 3])})
    assert type(got) is np.ndarray and got.tolist() == [0, 5]
    with pytest.raises(tv.ShapeError, match="element by element"):
        tv.evaluate(text.format("sum(v)"), {"t": np.array([-1, 3])})


def first_row_or_none(rows, values):
    tested = set()
    for at, row in enumerate(rows):
        if all(values[column] == row[column] for column in tested & row.keys()):
            for column, case in row.items():
                tested.add(column)
                if values[column] is None:
                    return None
                if values[column] != case:
                    break
            else:
                return at
    raise AssertionError("no row fits")


@pytest.mark.parametrize(("type_", "cases", "named"), [("i64", range(6), 6), ("str", "wxyz", 3)])
def test_none_in_a_table_of_200_rows(type_, cases, named):
    rng = random.Random(6)
    # The last columns come late, so that a None in them is often not tested.
    rows = [*random_rows(rng, 150, [cases] * 6, named - 1), *random_rows(rng, 50, [cases] * 8, named), {}]
    given = [tuple(rng.choices([*cases, *cases, None], k=8)) for _ in range(80)]
    want = [first_row_or_none(rows, values) for values in given]
    assert {each is None for each, values in zip(want, given, strict=True) if None in values} == {True, False}
    text, types = table_text(rows, 8), dict.fromkeys("abcdefgh", type_)
    check_everywhere(text, types, given, want)
    program, rules = tv.compile(text, types, limits=UNTRUSTED), tv.RuleSet({"table": text}, types, limits=UNTRUSTED)
    requests = [dict(zip(types, values, strict=True)) for values in given]
    assert [program.why(request).result for request in requests] == want
    assert [rules.run(request).outputs["table"] for request in requests] == want
    assert rules.run(pl.DataFrame(requests)).outputs["table"].to_list() == want


def test_a_large_last_arm_is_not_copied():
    rows = [{0: a, 1: b} for a in range(60) for b in range(2)]
    text = table_text([*rows, {}], 2, [*range(120), " + ".join(f"a * {i}" for i in range(300))])
    want = [7, 3 * sum(range(300)), None]
    check_everywhere(text, {"a": "i64", "b": "i64"}, [(3, 1), (3, 2), (3, None)], want)


@pytest.mark.parametrize("type_", ["i64", "str"])
def test_5000_codes(type_):
    numbers = random.Random(7).sample(range(-(10**12), 10**12), 5040)
    codes = numbers if type_ == "i64" else [f"SKU-{number:x}" for number in numbers]
    rows = [(code,) for code in codes[4960:]]
    for opening, closing in "()", "[]", "{}":
        text = f"x in {opening}{', '.join(map(repr, codes[:5000]))}{closing}"
        assert tv.compile(text, {"x": type_}, limits=UNTRUSTED)(codes[17]) is True
    check_everywhere(text, {"x": type_}, rows, [True] * 40 + [False] * 40)


def test_a_strangers_text_has_more_room_for_literals_than_for_code():
    for text in "1" + "+1" * 9000, '"' + "{1+n}" * 4000 + '"':
        with pytest.raises(tv.LimitError, match="more than 16384 names") as caught:
            tv.compile(text, {"n": "i64"}, limits=UNTRUSTED)
        assert caught.value.field == "source_bytes"
    with pytest.raises(tv.LimitError, match="more than 16384 names"):
        tv.compile("1" + "+1" * 9000, limits=dataclasses.replace(UNTRUSTED, steps=10**8))


@pytest.mark.parametrize("size", [20_000, 2**16, 100_000, 128_000, 2**17])
def test_any_other_size_allows_a_token_for_each_byte(size):
    for limits in tv.Limits(steps=10**6, source_bytes=size), dataclasses.replace(UNTRUSTED, source_bytes=size):
        assert most_tokens(limits) == size
    assert tv.evaluate("1" + "+1" * 9000, limits=limits) == 9001


def test_the_densest_text_of_16_kib_suits_untrusted_limits():
    assert tv.evaluate("-1" + "+1" * (2**13 - 1), limits=UNTRUSTED) == 2**13 - 2
    rng = random.Random(9)
    pieces = [*"(){}'\"`#\\\n\r +1é", "enum(", "decimal", "f'{x}'", "x" * 70]
    for _ in range(2000):
        text = "".join(rng.choices(pieces, k=rng.randrange(12)))
        assert count_tokens(text) <= len(text)


@pytest.mark.parametrize("size", [2**14, 2**14 + 1, 129_999, 130_000, 130_001])
def test_printed_text_has_room_at_every_size(size):
    for limits in UNTRUSTED, tv.Limits(source_bytes=100):
        assert most_tokens(with_room_for(limits, "+" * size)) >= max(size, most_tokens(limits))


def test_a_program_of_format_1_opens_whatever_its_tokens():
    restore, (_, stored) = tv.compile("1", limits=UNTRUSTED).__reduce__()
    assert restore(1, stored | {"text": "1" + "+1" * 9000})() == 9001


def test_an_arm_that_nothing_reaches_need_not_convert(monkeypatch):
    monkeypatch.setattr(match_tables.Table, "leaves_of_tree", lambda _: None)
    program = tv.compile("match (a, b) { (_, 1) => a, (2, 1) => 'x', _ => 0 }", {"a": "i8", "b": "i8"}, returns="i64")
    assert [program(2, 1), program(2, 2)] == [2, 0]


def test_a_called_rule_keeps_little_memory():
    def called(least):
        rule = tv.compile(
            f"o.total > 100 and o.land in ('DE', 'AT') and o.land != '' and o.qty >= {least}", {"o": Order}
        )
        assert rule(Order(120.0, "AT", 500))
        return rule

    called(0)
    tracemalloc.start()
    try:
        rules = [called(least) for least in range(50)]
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] < 15_000 * len(rules)
    finally:
        tracemalloc.stop()


def test_why_shows_the_conditions_of_a_chain_that_were_reached():
    for count in 5, 50:
        program = tv.compile(chain_text([(str(i), f"x == {i}") for i in range(count)], "-1"), {"x": "i64"})
        steps = [(text, value) for text, value in program.why({"x": count - 2}).steps if "==" in text]
        assert steps == [(f"x == {i}", i == count - 2) for i in range(count - 1)]


def test_a_rule_set_takes_large_rules():
    rng = random.Random(8)
    rows, cases = [*random_rows(rng, 200, [range(8)] * 8), {}], [(str(i), f"a * b + c == {i}") for i in range(200)]
    texts = {"table": table_text(rows, 8), "chain": chain_text(cases, "-1")}
    rules = tv.RuleSet(texts, dict.fromkeys("abcdefgh", "i64"), limits=UNTRUSTED)
    for _ in range(20):
        given = dict(zip("abcdefgh", values := rng.choices(range(8), k=8), strict=True))
        assert rules.run(given).outputs == {"table": first_row(rows, values), "chain": in_python(cases, "-1", given)}
