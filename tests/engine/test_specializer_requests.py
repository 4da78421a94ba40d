"""Requests that fix a part of an input, and their replay. The oracle is the original, on the whole input."""

import collections
import copy
import dataclasses
import datetime
import decimal
import enum
import pickle
import random

import numpy as np
import pyarrow as pa
import pytest
from oracles.rules import draw, random_rule
from stored_objects import OBJECTS
from stored_programs import STORE

import tyval as tv
from tyval._tools.cli import main

ORDER = "{total: f64, land: str, buyer: {tier: i64, name: str}, tags: list[str], spot: (i64, f32)}"
FULL = {"total": 100.0, "land": "DE", "buyer": {"tier": 2, "name": "Ada"}, "tags": ["a"], "spot": (3, 0.5)}
POWER = (
    "input x: f64; input n: i64; fn power(x: f64, n: i64) -> f64 = x if n == 1 else x * power(x, n - 1); power(x, n)"
)


def size_of(land: str) -> int:
    return len(land)


def reopened(value):
    return pickle.loads(pickle.dumps(value))


def forms(made):
    """The residual, as it is and as it is stored."""
    made.verify()
    reopened(reopened(made)).verify()
    return made.program, reopened(made).program, tv.compile(made.program.to_source(), payload=made.program.payload)


def test_a_fixed_field_is_folded_and_no_longer_read():
    gross = tv.compile("order.total * (1.19 if order.land == 'DE' else 1.0)", {"order": ORDER})
    made = gross.specialize({"order.land": "DE"})
    assert made.program.to_source().endswith("\norder.total * 1.19\n")
    for residual in forms(made):
        assert (residual.inputs, residual.reads) == (gross.inputs, {"order.total"})
        assert residual({"total": 100.0}) == residual({"total": 100.0, "land": object()}) == 100.0 * 1.19
        assert residual(pa.array([{"total": 1.0}, {"total": None}])).to_pylist() == [1.19, None]


@pytest.mark.parametrize("type_", [ORDER, "json"])
@pytest.mark.parametrize(
    "source",
    [
        "o",
        "o.buyer",
        "(o is None, o.buyer is None, default_or(o, None).land)",
        "o['land'] + o.buyer.name",
        "[tag for tag in o.tags if o.buyer.tier > 1]",
        "(o if o.total > 0 else None).buyer.tier",
        "o == o",
        "fn f(p: TYPE) -> str = p.land if p.buyer.tier > 1 else p.buyer.name; f(o)",
        "fn f(p: TYPE, n: i64) -> TYPE = p if n < p.buyer.tier else f(p, n - 1); f(o, len(o.tags) * 9)",
        "fn f(p: {land: str, total: f64}) -> str = p.land; f(o)",
        "where([1, 200] > (o.total as f64), o, None)[1].land",
    ],
)
def test_parts_are_put_in_wherever_the_value_goes(source, type_):
    program = tv.compile(source.replace("TYPE", type_), {"o": type_})
    made = program.specialize({"o.buyer.tier": 2, "o.land": "DE"})
    without = {key: value for key, value in FULL.items() if key != "land"} | {"buyer": {"name": "Ada"}}
    wrong = FULL | {"land": "AT", "buyer": {"tier": 0, "name": "Ada"}}
    for residual in forms(made):
        assert tv.to_python(residual(without)) == tv.to_python(residual(wrong)) == tv.to_python(program(FULL))


@pytest.mark.parametrize("type_", ["{a: {b: i64, c: i64}}", "json"])
def test_what_holds_a_fixed_part_is_there(type_):
    program = tv.compile("o", {"o": type_})
    for given in None, {}, {"a": None}:
        assert program.specialize({"o.a.b": 1}).program(given) == program({"a": {"b": 1}})


@pytest.mark.parametrize("parameter", ["Order", "{land: str, total: f64}"])
def test_functions_are_specialised_to_a_field(parameter):
    source = f"""
        type Order = {ORDER}; input o: Order
        fn rate(p: {parameter}) -> f64 = match p.land {{ 'DE' => 0.19, 'AT' => 0.2, _ => 0 }}
        fn tax(p: {parameter}, n: i64) -> f64 = 0 if n < 1 else p.total * rate(p) + tax(p, n - 1)
        tax(o, len(o.tags))
    """
    made = tv.compile(source).specialize({"o.land": "AT"})
    assert "0.19" not in made.program.to_source()
    assert made.usage.variants == 2
    assert made.program({"total": 10.0, "tags": ["a", "b"]}) == 4.0


@pytest.mark.parametrize("key", ["p[1][0]", "p.1.0"])
def test_a_field_of_a_tuple(key):
    made = tv.compile("(p[0] * (p[1][0] + 1), p)", {"p": "(i64, (i64, f64))"}).specialize({key: 6}, policy="r1s2")
    for residual in forms(made):
        assert residual((2, (None, 0.5))) == (14, (2, (6, 0.5)))


def test_parts_of_every_kind_are_converted_and_copied():
    program = tv.compile("o", {"o": ORDER})
    tags = ["x"]
    made = program.specialize({"o.tags": tags, "o.spot[1]": 0.1, "o.buyer": {"tier": "7"}, "o.land": None})
    tags.append("y")
    wanted = program.run({"o": FULL | {"tags": ["x"], "spot": (3, 0.1), "buyer": {"tier": 7}, "land": None}})
    for residual in forms(made):
        got = residual.run({"o": FULL})
        assert (got.outputs, got.status) == (wanted.outputs, wanted.status)


def test_a_fixed_nan_is_none_if_the_program_says_so():
    source = "(default_or(o.a, 1) + default_or(o.b.c, 10) + default_or(o.b.d, 100), o.e)"
    program = tv.compile(source, {"o": "{a: f64, b: {c: f64, d: f64}, e: list[f64]}"}, nan="none")
    made = program.specialize({"o.a": np.nan, "o.b.c": 20.0, "o.e": [np.nan, 1]})
    assert "21.0" in made.program.to_source()
    for residual in forms(made):
        assert residual({"b": {"d": np.nan}}) == (121, [None, 1])


def test_the_command_takes_paths(capsys):
    types = ["--type", "o={code: str, n: i64, tags: list[str]}", "--type", "j=json"]
    settings = ["--set", "o.code=1.10", "--set", 'o.tags=["a"]', "--set", "j.k=2"]
    main(["specialize", "(o.code + o.tags[0], o.n * (j.k as i64))", *types, *settings])
    assert "('1.10a', o.n * 2)" in capsys.readouterr().out


def test_names_with_dots():
    program = tv.compile(
        "`a.b` + a.b + `c.d`.e + a.`x.y`", {"a.b": "i64", "a": "{b: i64, `x.y`: i64}", "c.d": "{e: i64}"}
    )
    assert list(program.specialize({"a.b": 1}).program.inputs) == ["a", "c.d"]
    assert program.specialize({"a.b": 1, "a.`b`": 20, "c.d.e": 300, "a.x.y": 4000}).program({}, {}) == 4321


@pytest.mark.parametrize(
    ("static", "error", "words"),
    [
        ({"o.lnd": "DE"}, tv.UnknownName, "unknown field of o 'lnd'; did you mean 'land'"),
        ({"o.buyer.teir": 1}, tv.UnknownName, "field of o.buyer 'teir'; did you mean 'tier'"),
        ({"jj.a": 1}, tv.UnknownName, "unknown input 'jj'; did you mean 'j'"),
        ({"o.land.x": 1}, tv.TypeMismatch, "'o.land' is str, which can only be fixed whole"),
        ({"o.tags[0]": "a"}, tv.TypeMismatch, "fixed whole"),
        ({"t.a": 1}, tv.TypeMismatch, "fixed whole"),
        ({"o.spot[2]": 1}, tv.TypeMismatch, r"\[0\] to \[1\]"),
        ({"j[0]": 1}, tv.TypeMismatch, "only members with names"),
        ({"o.": 1}, tv.TypeMismatch, "no path"),
        ({"o": FULL, "o.land": "AT"}, tv.TypeMismatch, "fix the same value"),
        ({"o.buyer.tier": 1, "o.buyer": {}}, tv.TypeMismatch, "fix the same value"),
        ({"o.buyer.tier": "high"}, tv.ConversionError, "^input 'o.buyer.tier': cannot convert 'high'"),
        ({"o.total": [1.0, 2.0]}, tv.ConversionError, "^input 'o.total': expected f64"),
        ({"o.spot[0]": 0.5}, tv.ConversionError, r"^input 'o.spot\[0\]'"),
        ({"j.a": object()}, tv.ConversionError, "^input 'j.a'"),
    ],
)
def test_bad_requests(static, error, words):
    with pytest.raises(error, match=words):
        tv.compile("(o, j, t)", {"o": ORDER, "j": "json", "t": "{a: i64}[N]"}).specialize(static)


def test_the_hash_has_the_paths_and_not_their_order():
    program = tv.compile("j", {"j": "json"})
    requests = {"j.a": 1, "j.b": 2}, {"j.b": 2, "j.a": 1}, {"j.a": 2, "j.b": 1}, {"j.a": 1, "j.c": 2}
    hashes = [program.specialize(static).request_hash for static in requests]
    assert hashes[0] == hashes[1]
    assert len(set(hashes)) == 3


def outcome(program, order):
    try:
        return repr(program(order))
    except tv.EvalError as error:
        return type(error)


@pytest.mark.parametrize("seed", range(40))
def test_random_rules(seed):
    rule, rng = random_rule(seed), random.Random(seed)
    program = tv.compile(rule.text, {"o": rule.schema})
    orders = [vars(draw(rule.schema, rng, none=0.1)) for _ in range(8)]
    names = rng.sample(list(orders[0]), rng.randint(1, len(orders[0])))
    fixed = {name: orders[0][name] for name in names}
    for residual in forms(program.specialize({f"o.{name}": value for name, value in fixed.items()})):
        assert [outcome(residual, order) for order in orders] == [outcome(program, order | fixed) for order in orders]


@pytest.mark.parametrize(
    ("type_", "value"),
    [
        ("f32", 0.1),
        ("u8", None),
        ("f32[N]", np.ma.array([1.0, 2.0], mask=[True, False])),
        ("date[2]", [datetime.date(2024, 2, 29), None]),
        ("str[N]", ["a", None]),
        ("i32x4", (1, 2, 3, 4)),
        ("vec_f32", [1, 2]),
        ("json", {"a": ["1", None]}),
        ("json", '"text"'),
        ("datetime(ns)", np.datetime64(1, "ns")),
        ("(set[str], dict[str, decimal(4, 2)], f32[2])", ({"b", "a"}, {"k": decimal.Decimal("1.5")}, [1, 2])),
        ("{a: i64, b: list[f64]}[N]", [{"a": 1, "b": [0.5]}, None]),
        ("S", tv.Variant("B", [1, None])),
        ("S[N]", [tv.Variant("A"), tv.Variant("B", [2])]),
        ("list[{a: list[json], d: date, v: vec_i8}]", [{"a": ["1", None, {}], "d": "2024-02-29", "v": [1]}, None]),
        ("list[(bf16, bytes, u128)]", [(0.5, b"a", 2**100), (None, None, None)]),
        ("handle", len),
    ],
)
def test_a_request_replays_after_pickling(type_, value):
    program = tv.compile(f"type S = A | B(list[i64]); input s: {type_}; input x: i64; (s is None, x)")
    made = program.specialize({"s": value}, budget=tv.Budget(variants=9))
    made.verify()
    reopened(made).verify()


def test_a_request_with_a_host_function_replays():
    made = tv.compile("size_of(o.land) * o.total", {"o": ORDER}, functions={"size_of": size_of}).specialize(
        {"o.land": "DE"}
    )
    assert [residual({"total": 1.5}) for residual in forms(made)] == [3.0] * 3


def test_a_replay_has_its_own_copy_of_the_values():
    weights = np.ones(3)
    made = tv.compile("sum(w) * x", {"w": "f64[N]", "x": "f64"}).specialize({"w": weights})
    weights[0] = 5
    made.verify()


def test_a_residual_of_a_residual_replays():
    first = tv.compile(POWER).specialize({"n": 3}).program
    assert [residual() for residual in forms(first.specialize({"x": 2}))] == [8] * 3


@pytest.mark.parametrize("stored", [copy.deepcopy, reopened])
@pytest.mark.parametrize("field", ["policy_hash", "request_hash", "residual_hash", "usage.variants", "program"])
def test_a_mismatch_is_named(field, stored):
    made, other = (tv.compile(POWER).specialize({"n": n}) for n in (3, 4))
    changes = {"usage.variants": {"usage": made.usage._replace(variants=9)}, "program": {"program": other.program}}
    with pytest.raises(tv.VerificationError, match=field) as caught:
        stored(dataclasses.replace(made, **changes.get(field, {field: "0" * 64}))).verify()
    assert reopened(caught.value).field == field


def test_a_payload_that_has_changed_is_a_mismatch():
    weights = np.ones(2)
    made = tv.compile("extern w: f64[2]; input x: f64; sum(w) * x", payload=tv.Payload({"w": weights})).specialize({})
    weights[0] = 5
    with pytest.raises(tv.VerificationError, match="payload"):
        made.verify()


def test_a_pickle_without_the_request_says_so():
    held = tv.compile("h is None", {"h": "handle"}).specialize({"h": lambda: None})
    held.verify()
    old = [pickle.loads((STORE / f"format-{n}/objects/specialization.pickle").read_bytes())[0] for n in (1, 2)]
    for made in reopened(held), *old:
        with pytest.raises(tv.UnsupportedError, match="cannot be verified"):
            made.verify()


def test_a_stored_request_has_the_hashes_that_it_had():
    (stored,) = pickle.loads((STORE / "format-2/objects/specialization.pickle").read_bytes())
    made = OBJECTS["specialization"]()[0]
    assert dataclasses.replace(made, program=stored.program) == stored


def test_a_fixed_member_is_read_as_a_call_reads_it():
    program = tv.compile("(j.a, j.a is None)", {"j": "json"})
    for value in enum.Enum("Land", "DE").DE, enum.IntEnum("Tier", "GOLD").GOLD, np.float32(0.1), np.True_, "5", None:
        assert repr(program.specialize({"j.a": value}).program({})) == repr(program({"a": value}))
    for value in float("nan"), np.arange(2):
        with pytest.raises(tv.ConversionError, match=r"input 'j\.a'"):
            program.specialize({"j.a": value})


def test_a_specialization_has_only_its_public_fields():
    made = tv.compile("x + y", {"x": "i64", "y": "i64"}).specialize({"x": 1})
    assert list(dataclasses.asdict(made)) == ["program", "usage", "policy_hash", "request_hash", "residual_hash"]


Point = collections.namedtuple("Point", "x y")


def test_static_json_keeps_what_its_text_would_lose():
    program, hashes = tv.compile("(j.a[at], j.a[key])", {"j": "json", "at": "i64", "key": "str"}), set()
    cases = [(Point(3, 4), (4, 3)), ([3, 4], (4, None)), ({"x": 3, 1: 4}, (4, 3)), ({"x": 3, "1": 4}, (None, 3))]
    for value, want in cases:
        whole, part = program.specialize({"j": {"a": value}}), program.specialize({"j.a": value})
        assert program({"a": value}, 1, "x") == whole.program(1, "x") == want
        assert pickle.loads(pickle.dumps(part)).program({}, 1, "x") == want
        hashes.add(whole.request_hash)
    assert len(hashes) == len(cases)
