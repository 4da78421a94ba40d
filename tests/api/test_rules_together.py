"""Each rule of a set gives what it gives alone, whatever its neighbours do."""

import dataclasses
import enum
import gc
import pickle
import random
import signal
import sys
import threading
import tracemalloc
from datetime import date
from decimal import Decimal
from types import MappingProxyType

import numpy as np
import pytest
from oracles.rules import FAILS, as_data, draw, random_rules

import tyval as tv

TYPES = {"order": "{total: f64, n: i64, land: str, items: list[{sku: str, qty: i64}]}"}
RULES = {"large": "order.total > 100", "share": "100 // order.n > 10", "home": "order.land == 'DE'"}
ORDER = {"total": 220.5, "n": 0, "land": "DE", "items": [{"sku": "a", "qty": 2}, {"sku": "b", "qty": 3}]}


def alone(text, types, inputs, **options):
    try:
        outputs = tv.compile(text, types, **options).run(inputs).outputs
    except tv.Error as error:
        return type(error), str(error)
    return tv.to_python(outputs if len(outputs) > 1 else outputs.popitem()[1])


def assert_as_alone(texts, types, *requests, **options):
    rules = tv.RuleSet(texts, types, **options)
    for inputs in requests:
        result = rules.run(inputs)
        made = tv.to_python(result.outputs) | {name: (type(error), str(error)) for name, error in result.errors.items()}
        assert made == {name: alone(text, types, inputs, **options) for name, text in texts.items()}
        assert list(result.outputs) == list(texts)
        assert all(result.outputs[name] is None for name in result.errors)
        assert result.matched == [name for name in texts if made[name] is True]
    return result


def check_random_set(seed):
    rng, drawn = random.Random(seed), random_rules(seed, 12)
    # Each comes twice, so that all its costly work is shared.
    drawn = {f"r{at}": rule for at, rule in enumerate(rng.sample(2 * drawn, 2 * len(drawn)))}
    schema, limits = drawn["r0"].schema, tv.Limits.untrusted() if seed % 2 else None
    first = {name: rule.text for name, rule in drawn.items() if rng.random() < 0.7}
    rules = tv.RuleSet(first | {"gone": drawn["r1"].text}, {"o": schema}, limits=limits)
    rules = rules.replace({"gone": None}).replace(
        {name: rule.text for name, rule in drawn.items() if name not in first}
    )
    for turn in range(8):
        order = draw(schema, rng, none=0.15 * (turn % 2))
        result = rules.run({"o": as_data(order) if turn > 3 else order})
        for name, rule in drawn.items():
            made = FAILS if name in result.errors else result.outputs[name]
            assert made == rule.expect(order), (rule.text, order)
            if turn < 2 and int(name[1:]) < 8:
                explanation = rules.why(name, {"o": order})
                assert (explanation.result, str(explanation.error)) == (
                    result.outputs[name],
                    str(result.errors.get(name)),
                )
                assert str(explanation)


@pytest.mark.parametrize("seed", range(6))
def test_random_sets_give_what_python_does(seed):
    check_random_set(seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6, 400))
def test_many_random_sets(seed):
    check_random_set(seed)


CONDITIONS = (
    "x > {n}",
    "{n} <= x",
    "x != {n}",
    "x == nan",
    "h < {n}.1",
    "n in (1, {n}, 3)",
    "n not in ({n}, 200)",
    "12 // n > {n}",
    "s == 'a{n}'",
    "s < 'a{n}'",
    "s in ('a1', 'é', 'a{n}')",
    "s.startswith('a{n}')",
    "'{n}' in s",
    "s.lower() == 'a{n}'",
    "s is None",
    "flag",
    "flag == True",
    "cost >= {n}.50",
    "day > '2024-01-0{n}'",
    "tier > 'basic'",
    "tier in ('gold',)",
    "x in (1.0, {n}.0, nan)",
    "sum(i for i in xs) > {n}",
    "xs[{n}] > 1",
    "len(s.zfill(n as i64 * 10_000)) > {n}",
    "doc.a > {n}",
    "n * 100 > {n}",
    "12 // n + x * {n} > 4",
    "1 / (x * -0.0) > {n}",
    "1 / (x * 0.0) > {n}",
    "n % {n} == 0",
    "{n} in xs",
    "doc.a + {n} < h",
    "{{ m := 12 // n; x > {n} or m > 2 }}",
)
RESULTS = (
    ("x * K.5", "x", "K", "-0.0", "None", "x + 12 // n"),
    ("h + K", "0.1", "h"),
    ("n * K", "K", "K0 // n", "K if flag else 7"),
    ("s", "'aK'", "s + 'K'", "None"),
    ("round(cost * 0.1K, 2)", "K", "cost"),
    ("day", "day + timedelta(days=K)", "'2020-01-0K'"),
    ("tier", "'gold'"),
)
VALUES = {
    "x": ("f64", [1.0, 2.5, float("nan"), -0.0]),
    "h": ("f32", [1.1, 2.1, 3.0]),
    "n": ("u8", [0, 1, 2, 200, "bad"]),
    "s": ("str", ["a1", "A2", "é", "a2" * 600]),
    "flag": ("bool", [True, False]),
    "cost": ("decimal(9, 2)", [Decimal("1.50"), Decimal("2.49")]),
    "day": ("date", [date(2024, 1, 2)]),
    "tier": ("enum('basic', 'gold')", ["basic", "gold"]),
    "xs": ("list[i64]", [[], [1, None, 2, 3], list(range(5000))]),
    "doc": ("json", [{"a": 2}, {"a": "text"}, {}]),
}


@pytest.mark.parametrize("seed", range(2))
def test_conditions_that_rules_have_in_common(seed):
    rng = random.Random(seed)

    def formula(depth):
        if not depth or rng.random() < 0.2:
            return rng.choice(CONDITIONS).format(n=rng.randint(1, 3))
        form = rng.choice(["({}) and ({})", "({}) or ({})", "not ({})", "({}) if ({}) else ({})"])
        return form.format(*[formula(depth - 1) for _ in range(3)])

    def choice(values):
        cases = [f"({rng.choice(values)}) if ({formula(1)}) else " for _ in range(rng.randrange(3))]
        return ("".join(cases) + values[0]).replace("K", str(rng.randint(1, 3)))

    texts, types = (
        {f"r{at}": formula(at % 4) for at in range(120)},
        {name: type_ for name, (type_, _) in VALUES.items()},
    )
    texts |= {f"v{at}": choice(rng.choice(RESULTS)) for at in range(60)}
    rules = tv.RuleSet(texts, types)
    programs = {
        name: tv.compile(text, {own: types[own] for own in tv.free_names(text)}) for name, text in texts.items()
    }
    for _ in range(25):
        inputs = {name: None if rng.random() < 0.15 else rng.choice(values) for name, (_, values) in VALUES.items()}
        result = rules.run(inputs)
        for name, program in programs.items():
            try:
                wanted = program.run(inputs).outputs["result"], "None"
            except tv.Error as error:
                wanted = None, str(error)
            assert repr((result.outputs[name], str(result.errors.get(name)))) == repr(wanted), (texts[name], inputs)


def test_work_that_no_rule_reaches_costs_little():
    endless = "any(i < 0 for i in range(10**15 + order.n))", "len(order.land.zfill(10**11 + order.n)) > 1"
    texts = {f"{text} {at}": f"order.n > {at} and {text}" for text in endless for at in range(9)}
    assert set(tv.RuleSet(texts, TYPES).run({"order": ORDER}).outputs.values()) == {False}


def test_one_failing_rule_leaves_the_others():
    result = pickle.loads(pickle.dumps(assert_as_alone(RULES, TYPES, {"order": ORDER})))
    assert (result.matched, list(result.errors)) == (["large", "home"], ["share"])
    assert result.outputs == {"large": True, "share": None, "home": True}


def test_a_bad_field_fails_the_rules_that_read_it():
    texts = RULES | {"skus": "[i.sku for i in order.items]", "qty": "sum(i.qty for i in order.items)"}
    texts["both"] = "order.n + order.total"
    changes = {"total": "much"}, {"n": "7"}, {"n": 1.5, "total": []}, {"items": [{"sku": "a", "qty": "x"}]}, {"n": None}
    assert_as_alone(texts, TYPES, *[{"order": ORDER | change} for change in changes], {"order": 5}, {"order": None})


def test_the_same_bad_input_is_blamed_in_the_same_place():
    inputs = {"k": 300, "order": ORDER | {"n": "x"}, "own": {"a": -1}}
    assert_as_alone(
        {"two": "k > order.n", "again": "k < order.n", "other": "k > order.total"}, {"k": "u8"} | TYPES, inputs
    )
    result = assert_as_alone({"one": "input k: u8; k > 1", "field": "input own: {a: u8}; own.a > 1"}, {}, inputs)
    assert [error.column for error in result.errors.values()] == [7, 7]


def test_with_nan_as_none_a_rule_reads_only_its_own_fields():
    texts = {"both": "order.total > 1 and order.n > 1", "total": "order.total > 2", "home": "order.land == 'DE'"}
    changes = {"n": "x"}, {"items": 5}, {"total": float("nan")}, {"total": "much"}
    assert_as_alone(texts, TYPES, *[{"order": ORDER | change} for change in changes], nan="none")


def test_a_record_may_come_as_json_text_or_in_any_mapping():
    assert_as_alone(RULES, TYPES, {"order": '{"total": 3, "n": 4}'}, MappingProxyType({"order": ORDER}))


class Tier(enum.Enum):
    BASIC, GOLD = "basic", "gold"


def test_single_inputs_pass_their_adapters():
    types = {"x": "f32", "n": "u8", "day": date, "tier": Tier, "cost": "decimal(9, 2)", "doc": "json", "v": "vec_f64"}
    texts = {name: name for name in types if name != "v"} | {"v": "len(v)", "sum": "x + n", "member": "doc.a.b > 1"}
    exact = {
        "x": 0.1,
        "n": 3,
        "day": date(2024, 2, 29),
        "tier": Tier.GOLD,
        "cost": Decimal("1.50"),
        "doc": {"a": {"b": 2}},
    }
    spelled = {"x": "0.1", "n": "3", "day": "2024-02-29", "tier": "gold", "cost": 7, "doc": '{"a": [1]}'}
    vec = {"v": np.ones(3)}
    assert_as_alone(texts, types, exact | vec, spelled | {"v": [1, 2]}, dict.fromkeys(types))
    assert_as_alone(texts, types, exact | vec | {"x": float("nan"), "n": float("nan")}, nan="none")
    result = tv.RuleSet(texts, types).run(exact | vec | {"n": 300})
    assert {name: error.message for name, error in result.errors.items()} == dict.fromkeys(
        ("n", "sum"), "input 'n': cannot convert 300 from i64 to u8: u8 runs from 0 to 255"
    )


def test_rules_of_every_form():
    texts = {
        "tensor input": "sum(w) > 2",
        "tuple input": "pair[0] + pair[1]",
        "tensor inside": "sum([1, 2, 3] * order.n)",
        "failing tensor": "sum([1, 2] // order.n)",
        "tensor result": "[1, 2] + order.n",
        "default": "input bar: i64 = 200; order.total > bar",
        "outputs": "output a := order.n; output b := order.land + '!'",
        "record": "record(land=order.land, skus=[i.sku for i in order.items])",
        "sum type": "type Size = Small | Large(f64); Large(order.total)",
        "constant": "True",
        "recursion": "fn f(n: i64, s: str) -> i64 = len(s) if n == 0 else 1 + f(n - 1, s); f(900, order.land + 'x')",
        "after it": "order.land.lower() == 'de'",
        "wide": "(" + ", ".join(f"order.n + {at}" for at in range(70)) + ")",
    }
    types = TYPES | {"w": "f64[N]", "pair": "(i64, i64)"}
    inputs = {"order": ORDER, "w": np.ones(3), "pair": (1, 2)}
    assert_as_alone(texts, types, inputs, inputs | {"order": ORDER | {"n": None, "land": None}})


def test_only_inputs_that_a_rule_uses_must_be_given():
    rules = tv.RuleSet(RULES, TYPES | {"unused": int})
    assert rules.run({"order": ORDER}).matched == ["large", "home"]
    for inputs in {"ordr": ORDER}, MappingProxyType({"ordr": ORDER}):
        with pytest.raises(tv.TypeMismatch, match=r"'order' .* is missing; did you mean 'ordr'"):
            rules.run(inputs)
    assert tv.RuleSet({}).run().outputs == {}
    assert tv.RuleSet({np.str_("r"): "s == 'wow'"}, {"w": "f64[N]", "s": str}).run({"s": "wow"}).matched == ["r"]
    assert_as_alone({"shape": "N", "constant": "pi"}, {"w": "f64[N]", "pi": int}, {"w": np.ones(2), "pi": 3})


def test_limits_are_for_each_rule():
    texts = {
        "spin": "fn f(n: i64) -> bool = f(n + 1); f(order.n)",
        "deep": "fn f(n: i64) -> i64 = 1 + f(n + 1); f(order.n)",
        "huge": "len(order.land.zfill(100_000_000)) > 0",
    }
    texts |= {f"loop {at}": f"any(i == -{at} for i in range(1, 4000 + order.n))" for at in range(5)}
    texts |= {f"text {at}": f"len(order.land.zfill({300_000 + at})) > 0" for at in range(5)}
    limits = tv.Limits(steps=10_000, memory=2_000_000, call_depth=500)
    # Native code may meet a limit at another place in the text.
    result = assert_as_alone(texts, TYPES, {"order": ORDER}, limits=limits, engine="interpreter")
    assert {name: error.field for name, error in result.errors.items()}.keys() == {"spin", "deep", "huge"}


def test_shared_work_counts_against_each_rule():
    search = "any(i == -{} for i in range(order.n, 6000))".format
    texts = {"one": search(1), "other": search(2), "both": f"{search(1)} or {search(2)}"}
    assert list(assert_as_alone(texts, TYPES, {"order": ORDER}, limits=tv.Limits(steps=10_000)).errors) == ["both"]


def test_work_that_a_rule_repeats_or_does_not_need_costs_what_it_does_alone():
    texts = {
        "lower": " or ".join(f"s.lower() == 'x{at}'" for at in range(60)),
        "split": " or ".join(f"any(part == 'x{at}' for part in s.lower().split(','))" for at in range(60)),
        "unused": "s if any(i == 1 for i in range(-10**6, 0)) else s",
    }
    assert not assert_as_alone(texts, {"s": str}, {"s": "É" * 100_000}, limits=tv.Limits(steps=100_000)).errors


def test_shared_work_fails_with_each_rules_own_caret():
    work = "sum(i.qty // order.n for i in order.items)"
    result = assert_as_alone(
        {"a": f"{work} > 1", "b": f"1 < {work}", "c": f"order.n != 0 and {work} > 1"}, TYPES, {"order": ORDER}
    )
    assert [error.column for error in result.errors.values()] == [5, 9]


def test_work_that_only_looks_alike_is_not_shared():
    parts = (
        "order.total * 0.0",
        "order.total * -0.0",
        "copysign(order.total, nan)",
        "copysign(order.total, -nan)",
        "order.n + 1",
        "order.n + 1.0",
        "order.land in ('DE', 'AT', 'FR')",
    )
    texts = {part: f"str({part})" for part in (*parts, "order.land in ('IT', 'AT', 'FR')")}
    texts |= {f"fn {n}": f"fn f(s: str) -> str = s + '{n}'; f(order.land).lower()" for n in range(2)}
    pairs = "[sum({} for j in order.items) for i in order.items][0] + len(order.items)".format
    texts |= {name: pairs(f"{name}.qty") for name in "ij"}
    assert_as_alone(texts, TYPES, {"order": ORDER}, {"order": ORDER | {"land": None}})


def test_constants_that_only_look_alike_stay_apart():
    assert repr(tv.evaluate("(True as json, 1 as json, 1.0 as json)")) == "(True, 1, 1.0)"
    assert tv.compile("(copysign(x, nan), copysign(x, -nan))", {"x": float})(1.0) == (1.0, -1.0)


def test_a_function_is_called_once_and_only_if_it_is_reached():
    calls = []

    def risk(land: str) -> float:
        calls.append(land)
        return 1 / (len(land) - 1)

    texts = {f"r{at}": f"order.total > 100 and risk(order.land) > {at} and order.n >= {at}" for at in range(3)}
    rules = tv.RuleSet(texts | {"other": "order.total > 100 and risk(order.land) > 0"}, TYPES, functions={"risk": risk})
    for change in {}, {"total": 1.0}, {"n": None}, {"land": None}:
        rules.run({"order": ORDER | change})
    assert calls == ["DE", "DE"]
    result = rules.run({"order": ORDER | {"land": "X"}})
    assert calls[2:] == ["X"]
    assert [type(error.__cause__) for error in result.errors.values()] == 4 * [ZeroDivisionError]


def test_an_extern_fn_is_never_shared():
    counter = iter(range(9))
    texts = dict.fromkeys("ab", "extern fn next(s: str) -> i64; next(order.land)")
    rules = tv.RuleSet(texts, TYPES, payload=tv.Payload(calls={"next": lambda _: next(counter)}))
    assert rules.run({"order": ORDER}).outputs == {"a": 0, "b": 1}


def test_every_bad_rule_is_reported_with_its_caret():
    bad = {
        "typo": "order.totl > 1",
        "input": "ordre.n > 1",
        "broken": "1 +",
        "pattern": "matches(order.land, '(')",
        "none": None,
        "no result": "fn f(n: i64) -> bool = n > 1",
    }
    with pytest.raises(tv.RuleSetError) as caught:
        tv.RuleSet(RULES | bad, TYPES)
    error = pickle.loads(pickle.dumps(caught.value))
    assert list(error.errors) == list(bad)
    assert str(error).count("at line 1") == 5
    assert "did you mean 'order'" in str(error.errors["input"])
    with pytest.raises(TypeError, match="mapping from names to text"):
        tv.RuleSet(["order.n > 1"], TYPES)


def test_replace_keeps_places_and_leaves_the_old_set():
    rules = tv.RuleSet(RULES, TYPES)
    newer = rules.replace({"large": "order.total > 500", "share": None, "skus": "len(order.items) == 2"})
    assert (list(rules), list(newer), "share" in newer, len(newer)) == (
        list(RULES),
        ["large", "home", "skus"],
        False,
        3,
    )
    assert (rules.run({"order": ORDER}).matched, newer.run({"order": ORDER}).matched) == (
        ["large", "home"],
        ["home", "skus"],
    )
    assert newer.reads == {"order.total", "order.land", "order.items"}
    with pytest.raises(tv.RuleSetError, match="unknown rule 'hom'; did you mean 'home'") as caught:
        newer.replace({"hom": None, "bad": "1 +", "fine": "True"})
    assert list(caught.value.errors) == ["hom", "bad"]


def test_a_long_line_of_replacements_reuses_slots():
    types = {"r": "{" + ", ".join(f"f{at}: i64" for at in range(30)) + "}"}
    record, rng, texts = {f"f{at}": at for at in range(30)}, random.Random(0), {}
    rules = tv.RuleSet({}, types)
    for turn in range(150):
        name = f"rule {rng.randrange(4)}"
        text = (
            None if name in texts and rng.random() < 0.3 else f"r.f{rng.randrange(30)} * 100 + r.f{rng.randrange(30)}"
        )
        rules = rules.replace({name: text})
        texts = {own: kept for own, kept in (texts | {name: text}).items() if kept}
        if turn % 50 > 39:
            wanted = [(own, eval(kept.replace("r.", ""), dict(record))) for own, kept in texts.items()]
            assert list(rules.run({"r": record}).outputs.items()) == wanted
    assert max(reading.end for reading in rules._readings.in_use()) <= 1 + 4 * 2 * 4


def test_threads_run_while_rules_are_replaced():
    def pause(n: int) -> int:
        threading.Event().wait(1e-5)
        return n

    def texts(version):
        return {f"r{at}": f"pause(order.n) + sum(i.qty for i in order.items) * {version}" for at in range(20)}

    current, wrong = [(0, tv.RuleSet(texts(0), TYPES, functions={"pause": pause}))], []

    def serve(n):
        for _ in range(150):
            version, rules = current[0]
            outputs = rules.run({"order": ORDER | {"n": n}}).outputs
            wrong.extend(value for value in outputs.values() if value != (None if n is None else n + 5 * version))

    threads = [threading.Thread(target=serve, args=(n,)) for n in (1, 2, None, None)]
    for thread in threads:
        thread.start()
    for version in range(1, 6):
        current[0] = version, current[0][1].replace(texts(version))
    for thread in threads:
        thread.join()
    assert wrong == []


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer")
def test_an_interruption_is_no_rules_failure():
    rules = tv.RuleSet({"spin": "fn f(n: i64) -> bool = f(n); f(order.n)"} | RULES, TYPES)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            rules.run({"order": ORDER})
    finally:
        signal.signal(signal.SIGALRM, before)


@pytest.mark.measures_process
def test_runs_keep_nothing():
    texts = RULES | {f"r{at}": f"order.land.lower() + note + '{at}'" for at in range(3)} | {"doc": "doc.a"}
    rules, note, doc = tv.RuleSet(texts, TYPES | {"note": str, "doc": "json"}), "é" * 100, {"a": [1]}
    requests = [{"order": ORDER | change, "note": note, "doc": doc} for change in ({}, {"n": "x"}, {"land": None})]

    def serve():
        for inputs in requests * 200:
            assert rules.run(inputs).errors
        gc.collect()
        return sys.getrefcount(note), sys.getrefcount(doc), tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        _, _, before, after = serve(), serve(), serve(), serve()
    finally:
        tracemalloc.stop()
    assert after[:2] == before[:2]
    assert after[2] - before[2] < 5000


@pytest.mark.parametrize("library", ["pyarrow", "polars", "pandas", "lists"])
def test_a_table_gives_what_its_rows_do(library):
    pa = pytest.importorskip("pyarrow")
    rows = [{"order": ORDER | change} for change in ({"n": 2}, {}, {"n": None, "land": "AT"}, {"total": 1.0})]
    table = pa.Table.from_pylist(rows)
    if library != "lists":
        module = pytest.importorskip(library)
        table = {"pyarrow": lambda: table, "polars": lambda: module.from_arrow(table), "pandas": table.to_pandas}[
            library
        ]()
    else:
        table = {"order": [row["order"] for row in rows]}
    texts = RULES | {"never": "order.total < 0", "always": "1 < 2", "spin": "fn f(n: i64) -> bool = f(n); f(1)"}
    rules = tv.RuleSet(texts | {"qty": "sum(i.qty for i in order.items)"}, TYPES, limits=tv.Limits(steps=10_000))
    result, by_row = rules.run(table), [rules.run(row).outputs for row in rows]
    assert tv.to_python(result.outputs) == {name: [row[name] for row in by_row] for name in rules}
    assert result.matched == ["large", "share", "home", "always"]
    assert (list(result.errors), result.errors["share"].index) == (["share", "spin"], (1,))


def test_a_bad_column_fails_the_rules_that_read_it():
    rules = tv.RuleSet(
        {"a": "a > limit", "b": "b > 1", "limit": "limit > 0"}, dict.fromkeys(["a", "b", "limit"], float)
    )
    result = rules.run({"a": np.array([1, 5]), "b": np.array(["2024-01-01"] * 2, "M8[D]"), "limit": 2})
    assert tv.to_python(result.outputs) == {"a": [False, True], "b": [None, None], "limit": [True, True]}
    assert list(result.errors) == ["b"]


def test_a_set_pickles_with_its_options():
    @dataclasses.dataclass
    class Local:
        n: int

    rules = tv.RuleSet({"next": "r.n + 2**62 + 2**62"}, {"r": Local}, overflow="saturate", limits=tv.Limits.untrusted())
    assert pickle.loads(pickle.dumps(rules)).run({"r": Local(1)}).outputs == {"next": 2**63 - 1}
