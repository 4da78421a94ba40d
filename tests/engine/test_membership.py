"""`in` by a table, against Python's sets and against the comparisons that it stands for."""

import dataclasses
import datetime
import math
import pickle
import random
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from arrays import objects
from table_programs import column_of, edge_values

import tyval as tv
from tyval._interop.inference import infer


def texts(rng, count):
    return ["".join(rng.choices("ab\0é", k=rng.choice([*range(10), 15, 16, 17, 33]))) for _ in range(count)]


DRAWS = {
    "dense integers": (pa.int32(), lambda rng, n: [rng.randint(-n, n) for _ in range(n)]),
    "sparse integers": (pa.int64(), lambda rng, n: [rng.randint(-n, n) << 40 for _ in range(n)]),
    "unsigned": (pa.uint64(), lambda rng, n: [2**63 + rng.randint(-n, n) for _ in range(n)]),
    "floats": (pa.float64(), lambda rng, n: [rng.randint(-n, n) / 3 for _ in range(n)]),
    "texts": (pa.string(), texts),
    "views": (pa.string_view(), texts),
    "bytes": (pa.binary(), lambda rng, n: [text.encode() for text in texts(rng, n)]),
    "dates": (pa.date32(), lambda rng, n: [datetime.date.fromordinal(rng.randint(1, 2 * n)) for _ in range(n)]),
    "decimals": (pa.decimal128(15, 2), lambda rng, n: [Decimal(rng.randint(-n, n)) / 4 for _ in range(n)]),
    "wide": (pa.decimal128(30, 2), lambda rng, n: [Decimal(rng.randint(-n, n) << at % 3 * 35) for at in range(n)]),
}


def written(value):
    return (
        repr(str(value)) if isinstance(value, datetime.date) else str(value) if type(value) is Decimal else repr(value)
    )


@pytest.mark.parametrize("count", [2, 5, 700])
@pytest.mark.parametrize("kind", DRAWS)
def test_columns_against_a_set(kind, count):
    rng, (type_, draw) = random.Random(count), DRAWS[kind]
    members = draw(rng, count)
    rows = [None if rng.random() < 0.1 else value for value in rng.choices(members + draw(rng, count), k=3000)]
    column = pa.chunked_array([pa.array(rows[:1500], type_)[3:], pa.array(rows[1500:], type_)])
    wanted = [None if row is None else row in members for row in rows[3:]]
    listed = ", ".join(map(written, members))
    for text in f"x in ({listed})", f"x in [{listed}]", f"x in {{{listed}}}":
        assert tv.evaluate(text, {"x": column}).to_pylist() == wanted
    for given in (
        members,
        tuple(members),
        {None, *members},
        dict.fromkeys(members).keys(),
        pa.array([None, *members, None], type_)[1:],
    ):
        assert tv.evaluate("x in given", {"x": column, "given": given}).to_pylist() == wanted
    program = tv.compile(f"x in ({listed})", {"x": infer(column)[0].element})
    for each in program, tv.compile(program.to_source()):
        assert [each(row) for row in rows[3:40]] == wanted[:37]


NUMBERS = "0, -0.0, 1, -1, 2, 255, 256, 0.1, 0.5, 2.5, 448, 2**24 + 1, 2**53, 2.0**53, 2**63, 2**64 - 1, -(2**63), 2**127, 1e39, 1e-50, inf, nan"  # noqa: E501


@pytest.mark.parametrize(
    "type_", ["u4", "u8", "i8", "i64", "u64", "i128", "u128", "f8e4m3fn", "f16", "bf16", "f32", "f64", "decimal(4, 2)"]
)
def test_literals_mean_what_their_comparisons_do(type_):
    members = [text for text in NUMBERS.split(", ") if not (type_.startswith("decimal") and text == "2**127")]
    column = column_of([*edge_values(type_), None], type_)
    for extra in [], ["None"], ["y"]:
        types, inputs = {"x": type_, "y": type_}, {"x": column, "y": None}
        compared = tv.compile(" | ".join(f"(x == {text})" for text in members + extra), types).run(inputs)
        program = tv.compile(f"x in ({', '.join(members + extra)})", types)
        for each in program, tv.compile(program.to_source()):
            found = each.run(inputs)
            assert (tv.to_python(found.outputs), found.status) == (tv.to_python(compared.outputs), compared.status)


KINDS = [
    ["u4", "u8", "i16", "i64", "u64", "i128", "u128", "f8e4m3fn", "f16", "f32", "f64"],
    ["i8", "u64", "decimal(4, 2)", "decimal(18, 0)", "decimal(38, 6)"],
    ["datetime", "datetime(ns)"],
    ["timedelta(s)", "timedelta(ns)"],
    ["str", "enum(inf, nan, ß)", "enum(nan, Long_enough_for_the_heap)"],
]


@pytest.mark.parametrize("kinds", KINDS, ids=lambda kinds: kinds[-1])
def test_elements_mean_what_their_comparisons_do(kinds):
    rng = random.Random(0)
    pairs = [(left, right) for left in kinds for right in kinds]
    for left, right in rng.sample(pairs, min(len(pairs), 30)):
        inputs = {"x": column_of([*edge_values(left), None], left), "t": column_of([*edge_values(right), None], right)}
        types = {"x": left, "t": f"{right}[N]"}
        wanted = tv.to_python(tv.compile("None if x is None else any(t == x)", types)(**inputs))
        program = tv.compile("x in t", types)
        fixed = program.specialize({"t": inputs["t"]}).program
        assert tv.to_python(program(**inputs)) == wanted, (left, right)
        assert tv.to_python(pickle.loads(pickle.dumps(fixed))(inputs["x"])) == wanted, (left, right)


def test_a_zoned_time_is_not_sought_among_naive_ones():
    with pytest.raises(tv.TypeMismatch):
        tv.compile("x in t", {"x": "datetime(us, UTC)", "t": "datetime[N]"})


def test_json_numbers_are_sought_exactly():
    members = [1, 2.5, 2**53 + 1, 2.0**64, -(2**100), 1e300, 0]
    numbers = [*members, 1.0, -0.0, 2**53, 2**64, 2**64 + 1, float(-(2**100)), int(1e300), int(1e300) + 1, 10**400, 3]
    documents = objects([{"n": number} for number in numbers])
    program = tv.compile(f"j.n in {tuple(members)}", {"j": "json"})
    assert tv.to_python(program(documents)) == [number in members for number in numbers]
    for given in np.array([1, 2**53 + 1]), np.array([2.5, 2.0**64, math.nan]):
        found = tv.evaluate("j.n in given", {"j": documents, "given": given})
        assert tv.to_python(found) == [number in given.tolist() for number in numbers]
    assert program({}) is None
    with pytest.raises(tv.EvalError, match="number"):
        program({"n": True})


def test_levels():
    level = pd.Categorical(["a", None, "f", "g"], list("abcdefg"), ordered=True)
    found = tv.compile("x in ('a', 'b', 'c', 'd', 'g')", {"x": "enum(a, b, c, d, e, f, g)"})(level)
    assert tv.to_python(found) == [True, None, False, True]


@pytest.mark.parametrize(
    "text",
    [
        "x in t",
        "x >= 0 and x in t",
        "fn has(n: i64, members: i64[?]) -> bool = n in members; has(x, t)",
        "any(map([x], lambda n: n in t))",
    ],
)
def test_a_table_is_made_once_for_a_call(text):
    """Making it for each row would pass the limit."""
    x, t = np.arange(2000), np.arange(0, 60_000, 3)
    program = tv.compile(text, {"x": "i64", "t": "i64[N]"}, limits=tv.Limits(steps=2_000_000))
    assert program(x, t).tolist() == (x % 3 == 0).tolist()
    t += 1
    assert program(x, t).tolist() == (x % 3 == 1).tolist()
    assert (program(4, t), program(5, t), program(4, t[:0])) == (True, False, False)


def test_a_payload_constant_is_made_a_table_when_compiling():
    payload = tv.Payload({"allowed": np.arange(0, 10**6, 10)})
    program = tv.compile("extern allowed: i64[?]; x in allowed", {"x": "i64"}, payload=payload)
    assert (program(30), program(31), program(np.arange(11)).sum()) == (True, False, 2)


def test_members_that_a_fixed_hash_would_crowd():
    for members in np.arange(100_000) << 46, np.arange(100_000) * (2**31 - 1), np.repeat([0, 2**62], 50_000):
        assert tv.evaluate("x in t", {"x": members, "t": members}).all()
        assert not tv.evaluate("x in t", {"x": members + 1, "t": members}).any()
    long = ["x" * 40 + str(number) + "x" * 40 for number in range(20_000)]
    assert tv.evaluate("x in t", {"x": pl.Series(long), "t": long[::2]}).to_list() == [True, False] * 10_000


@pytest.mark.parametrize("member", ["{0}", "{0}.5", "'t{0}'"])
def test_many_literals_fit_untrusted_limits(member):
    members = [member.format(7 * number) for number in range(5000)]
    limits = dataclasses.replace(tv.Limits.untrusted(), source_bytes=2**16)
    value = tv.evaluate(members[-1])
    assert tv.compile(f"x in ({','.join(members)})", {"x": type(value)}, limits=limits)(value) is True


def test_the_specializer_tells_tables_apart():
    made = [
        tv.compile(f"x + y in (1, 2, 3, 4, {last})", {"x": "i64", "y": "i64"}).specialize({"y": 1})
        for last in (5, 5, 6)
    ]
    assert made[0].residual_hash == made[1].residual_hash != made[2].residual_hash
    assert made[0].program.specialize({"x": 4}).program.to_source() == "True\n"


def test_members_need_no_labels():
    x, members = pd.Series([1, 2, 3], ["a", "b", "c"]), pd.Series([3, 7, 1], [10, 20, 30], dtype="int32")
    for found in (
        tv.evaluate("x in members", {"members": members, "x": x}),
        tv.compile("x in members", {"members": "i32[N]", "x": "i64"})(members, x),
    ):
        assert found.to_dict() == {"a": True, "b": False, "c": True}
    assert type(tv.evaluate("x in members", {"members": members, "x": x.to_numpy()})) is np.ndarray
    assert tv.evaluate("n in members and n in x", {"members": members, "x": x, "n": 3}) is True
    with pytest.raises(tv.ShapeError, match="indexes"):
        tv.evaluate("x in members and x < members", {"members": members, "x": x})


def test_an_empty_list_has_no_members():
    assert tv.evaluate("x in members", {"x": pl.Series(["a", None]), "members": []}).to_list() == [False, None]


@pytest.mark.parametrize("count", [2, 700])
@pytest.mark.parametrize("kind", DRAWS)
def test_lists_and_dicts_that_all_rows_share(kind, count):
    rng, (type_, draw) = random.Random(count), DRAWS[kind]
    members = draw(rng, count)
    rows = [None if rng.random() < 0.1 else value for value in rng.choices(members + draw(rng, count), k=1500)]
    column = pa.chunked_array([pa.array(rows[:700], type_)[3:], pa.array(rows[700:], type_)])
    name, rows = infer(column)[0].element, rows[3:]
    items, numbers = [None, *members, *members], {member: at for at, member in enumerate(members)}
    for text, declared, given, answer in (
        ("x in c", f"set[{name}]", set(members), numbers.__contains__),
        ("c.index(x) if x in c else -1", f"list[{name}]", items, lambda x: items.index(x) if x in numbers else -1),
        ("c.get(x, -1)", f"dict[{name}, i64]", numbers, lambda x: numbers.get(x, -1)),
    ):
        program = tv.compile(f"None if x is None else {text}", {"x": name, "c": declared})
        wanted = [None if row is None else answer(row) for row in rows]
        fixed = program.specialize({"c": given}).program
        assert program(column, given).to_pylist() == fixed(column).to_pylist() == wanted
        assert [fixed(row) for row in rows[:30]] == wanted[:30]


def test_a_shared_list_is_not_walked_for_each_row():
    x, limits = np.arange(5000, dtype="f4"), tv.Limits(steps=100_000)
    program = tv.compile("x in c", {"x": "f32", "c": "list[f32]"}, limits=limits)
    assert program(x, [math.nan, -0.0, *map(float, range(3, 30_000, 3))]).tolist() == (x % 3 == 0).tolist()
    assert program(np.array([math.nan, 1], "f4"), [math.nan]).tolist() == [False, False]
    assert program(x[:2], None).tolist() == [None, None]


def test_collections_beside_columns():
    x = np.array([1.0, 2.5, 3.0])
    for members, wanted in ({1, 3}, [True, False, True]), ({2.5: "a"}, [False, True, False]), (set(), [False] * 3):
        assert tv.evaluate("x in c", {"x": x, "c": members}).tolist() == wanted
    assert tv.evaluate("x in c and x > c[1]", {"x": x, "c": tuple(range(20))}).tolist() == [False, False, True]
    assert tv.evaluate("x in c", {"x": x, "c": [2**70, *range(20)]}).tolist() == [True, False, True]


def test_a_comprehension_searches_a_shared_set():
    rows, allowed = [list(range(at, 2 * at)) for at in range(300)], set(range(0, 600, 7))
    program = tv.compile("[n for n in row if n in allowed]", {"row": "list[i64]", "allowed": "set[i64]"})
    assert tv.to_python(program(objects(rows), allowed)) == [[n for n in row if n in allowed] for row in rows]
