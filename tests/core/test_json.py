"""JSON access, comparison and conversion, against Python's `json`."""

import collections
import enum
import json
import math
import operator
import random
import sys

import numpy as np
import pytest
from arrays import objects

import tyval as tv

LEAVES = [None, True, False, 0, -7, 2**63, -(10**30), 0.1, -0.0, 1e300, "", 'a"\\/\b\f\n\r\t\0\x1f\x7f', "é😀", "[{"]


def document(rng, depth=3):
    members = [document(rng, depth - 1) if depth and rng.random() < 0.4 else rng.choice(LEAVES) for _ in range(4)]
    members = members[: rng.randint(0, 4)]
    return members if rng.random() < 0.5 else dict(zip(rng.sample(["a", "b", "é", "", "\n"], 4), members, strict=False))


def nested(depth):
    value = []
    for _ in range(depth - 1):
        value = [value]
    return value


def run(source, **documents):
    """The result for one row, which a column of that row must repeat."""
    program = tv.compile(source, dict.fromkeys(documents, "json"))
    alone = program(**documents)
    assert tv.to_python(program(**{name: objects([value] * 3) for name, value in documents.items()})) == [alone] * 3
    return alone


def test_serialising_and_parsing():
    rng = random.Random(0)
    documents = [document(rng) for _ in range(1000)]
    compact = [json.dumps(value, separators=(",", ":"), ensure_ascii=False) for value in documents]
    serialise, parse = tv.compile("to_json(j)", {"j": "json"}), tv.compile("s as json", {"s": "str"})
    assert tv.to_python(serialise(objects(documents))) == compact == [serialise(value) for value in documents]
    spaced = [json.dumps(value, indent=1) for value in documents]
    assert repr(tv.to_python(parse(objects(spaced)))) == repr(documents) == repr([parse(text) for text in spaced])


def test_a_string_converts_to_its_content():
    assert run("j.s as str", j={"s": 'a"b'}) == 'a"b'
    assert run("to_json(j.s)", j={"s": 'a"b'}) == r'"a\"b"'
    assert run("j as str", j={"b": 1, "a": [1.0]}) == '{"b":1,"a":[1.0]}'


@pytest.mark.parametrize("text", ["", "{bad", "NaN", "[-Infinity]", "[1,]", "1 2", "'a'", '"\0"', "01"])
def test_malformed_text_is_described(text):
    wrapped = tv.convert(text, "json", source="str")
    assert list(wrapped) == ["error", "message", "raw"]
    assert (wrapped["error"], wrapped["raw"]) == ("invalid JSON", text)


@pytest.mark.parametrize("text", ["[" * 501 + "]" * 501, '{"a":' * 100_000, "[1e999]", "9" * 100_000], ids=len)
def test_text_beyond_the_limits_fails(text):
    with pytest.raises(tv.ConversionError):
        tv.convert(text, "json", source="str")


def test_the_limit_on_depth():
    assert tv.evaluate("to_json(s as json)", {"s": "[" * 500 + "]" * 500}) == "[" * 500 + "]" * 500
    assert tv.convert(json.dumps(['"' + "[" * 1000]), "json", source="str") == ['"' + "[" * 1000]
    assert run("j == k", j=nested(500), k=nested(500)) is True
    cycle = []
    cycle.append({"again": cycle})
    for value in nested(501), cycle:
        for source in "to_json(j)", "j == j[0] or j == k":
            with pytest.raises(tv.EvalError, match="500"):
                tv.compile(source, {"j": "json", "k": "json"})(value, value)


@pytest.mark.parametrize(
    "bad", [math.nan, -math.inf, {1}, b"x", 1j, "\ud800", {1: 2}, np.datetime64(1, "ns")], ids=ascii
)
def test_what_is_not_json_fails_when_it_is_reached(bad):
    value = {"good": 1, "bad": bad}
    assert run("j.good + 1", j=value) == 2.0
    for source in "to_json(j)", "j.bad as str", "j.bad > 0", "j == k":
        with pytest.raises(tv.EvalError):
            tv.compile(source, {"j": "json", "k": "json"})(value, dict(value))


def test_near_relatives_of_json_are_accepted():
    level = enum.IntEnum("Level", "LOW")
    ordered = collections.OrderedDict(a=(1, 2), b=[np.int8(-3), np.float32(0.5), np.float64(2), np.True_, level.LOW])
    ordered.move_to_end("a")
    assert run("to_json(j)", j=ordered) == '{"b":[-3,0.5,2.0,true,1],"a":[1,2]}'
    assert run("j.a[1] + j.b[0]", j=ordered) == -1.0
    lazy = collections.defaultdict(list)
    assert run("j.missing is None", j=lazy) is True
    assert not lazy


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("j.list[0]", 1),
        ("j['list'][-1].deep", "yes"),
        ("j.list[3]", None),
        ("j.list[-4]", None),
        ("j.list[1]", None),
        ("j.absent.further", None),
        ("j.list.key", None),
        ("j[0]", None),
        ("j.text[0]", "é"),
        ("len(j) + len(j.list) + len(j.text)", 3 + 3 + 2),
        ("j.flag and j.text == 'é😀'", True),
        ("default_or(j.absent, 5) + 1", 6),
        ("1 in j.list", True),
        ("1.0 in j.list", True),
        ("True in j.list", False),
        ("nan in j.list", False),
        ("'flag' in j", True),
        ("'deep' in j", False),
        ("'😀' in j.text", True),
        ("j.list[2] in j.list", True),
    ],
)
def test_access(source, expected):
    assert run(source, j={"list": [1, None, {"deep": "yes"}], "text": "é😀", "flag": True}) == expected


def test_keys_from_a_column():
    table = {f"{'k' * (number % 90)}-{number}-suffix__": number for number in range(3000)}
    program = tv.compile("json_get(j, key) as i64", {"j": "json", "key": "str"})
    assert tv.to_python(program(table, objects(list(table) * 2))) == list(table.values()) * 2


@pytest.mark.parametrize(
    "source", ["j.text + 1", "j.flag > 0", "j.number == 'a'", "j.number and True", "len(j.number)", "1 in j", "j < j"]
)
def test_the_wrong_kind_is_an_error(source):
    with pytest.raises(tv.EvalError):
        run(source, j={"text": "1", "flag": True, "number": 1})


@pytest.mark.parametrize(
    ("name", "others"),
    [
        ("i64", [-(2**63), 0, 2**53 + 1, 2**63 - 1]),
        ("u64", [2**63, 2**64 - 1]),
        ("i128", [-(2**127), 2**64]),
        ("u128", [2**128 - 1]),
        ("f64", [0.5, 2.0**53, 2.0**128, math.inf, math.nan]),
    ],
)
def test_numbers_compare_exactly(name, others):
    numbers = [0, 0.5, 2**53 + 1, 2.0**53, 2**63, 2.0**64, 2**64 - 1, -(2**127), 2**128 - 1, 2.0**128, -(10**400)]
    for symbol, compare in ("<", operator.lt), ("==", operator.eq), ("!=", operator.ne), (">=", operator.ge):
        program = tv.compile(f"j[0] {symbol} x", {"j": "json", "x": name})
        for other in others:
            found = tv.to_python(program(objects([[number] for number in numbers]), other))
            assert found == [compare(number, other) for number in numbers]


@pytest.mark.parametrize(
    ("left", "right", "equal"),
    [
        ([1], (1.0,), True),
        ({"a": 1, "b": None}, {"b": None, "a": 1}, True),
        ([1], [True], False),
        ([0], [None], False),
        (["1"], [1], False),
        ([], {}, False),
        ({"a": None}, {"b": None}, False),
        ([1], [1, 1], False),
    ],
)
def test_equality(left, right, equal):
    assert (run("j == k", j=left, k=right), run("k != j", j=left, k=right)) == (equal, not equal)


def test_conversions_from_json():
    assert run("j[0] as i8", j=[-2.9]) == -2
    assert run("j[0] as u128", j=[str(2**128 - 1)]) == run("j[0] as u128", j=[2**128 - 1]) == 2**128 - 1
    assert run("j[0] as f32", j=[2**60 + 2**36 + 1]) == 2**60 + 2**37
    assert run("j[0] as f64", j=[-(10**300)]) == -1e300
    assert run("j[0] as bytes", j=["cafe"]) == b"\xca\xfe"
    assert run("j as c64", j=[1, 2.5]) == 1 + 2.5j
    assert tv.compile("j[0] as f64", {"j": "json"}).run({"j": [2**53 + 1]}).status == tv.Status.INEXACT


@pytest.mark.parametrize(
    ("value", "target"),
    [
        ("1", "i64"),
        (True, "u8"),
        (1, "bool"),
        (-1, "u64"),
        (2**128, "u128"),
        (10**400, "f64"),
        (1e39, "f32"),
        ([1], "c64"),
    ],
    ids=lambda value: str(value)[:10],
)
def test_refused_conversions_from_json(value, target):
    with pytest.raises(tv.ConversionError):
        run(f"j[0] as {target}", j=[value])


def test_an_input_keeps_its_fraction():
    program = tv.compile("n", {"n": "i32"})
    assert program(tv.Value(2.0, "json")) == 2
    with pytest.raises(tv.ConversionError):
        program(tv.Value(2.5, "json"))


def test_ext():
    program = tv.compile("output text := ext_text(x); output port := ext_json(x).port + 1", {"x": "ext"})
    assert program(tv.Ext(object(), text="é:80", json={"port": 80})) == {"text": "é:80", "port": 81.0}


def test_no_reference_leaks():
    member = ["x" * 10]
    value = {"member": member, "bad": math.nan}
    program = tv.compile("to_json(j.member) + (j.bad as str if fail else '')", {"j": "json", "fail": "bool"})
    rows = {"j": objects([value] * 100), "fail": np.arange(100) % 2 == 0}
    program.run(rows, errors="none")
    before = sys.getrefcount(member)
    for _ in range(10):
        program(value, False)
        program.run(rows, errors="none")
    assert sys.getrefcount(member) == before


def test_a_match_compares_json_numbers_exactly():
    source = "match j.id { 9007199254740993 => 1, 3 => 2, 9007199254740992 => 3, 18446744073709551617 => 4, n => -n }"
    program = tv.compile(source, {"j": "json"})
    ids = [2**53 + 1, 3, 2**53, float(2**53), 2**64 + 1, 2**64, 5, None]
    wanted = [1, 2, 3, 3, 4, -(2.0**64), -5, None]
    assert [program({"id": id_}) for id_ in ids] == wanted
    assert tv.compile(program.to_source())(np.array([{"id": id_} for id_ in ids])).tolist() == wanted
