"""Branches on scalars, loops and calls over whole tensors give what the same program gives on columns."""

import pickle

import numpy as np
import pytest
from arrays import objects

import tyval as tv

A, B, D = np.array([4, 5, 6]), np.array([1, 1, 0]), np.array([0, 1, 1])
TYPES = {"a": "i64[?]", "b": "i64[?]", "d": "i64[?]", "c": "bool"}


def programs(source, types, values):
    """The program, its printed form, and its residuals on each input and on all."""
    program = tv.compile(source, types)
    for static in None, *([name] for name in types), types:
        made = program if static is None else program.specialize({name: values[name] for name in static}).program
        yield made
        yield pickle.loads(pickle.dumps(made))


@pytest.mark.parametrize(
    "source",
    ["(a // b if c else a) + a // d", "a // b + (a // d if c else a)", "((a // b if c else a) if c else b) // d"],
)
@pytest.mark.parametrize("length", ["?", "N", "3"])
def test_the_lowest_row_fails(source, length):
    program = tv.compile(source, {name: type_.replace("?", length) for name, type_ in TYPES.items()})
    assert program(A, A, A, True).shape == (3,)
    for call in lambda: program(A, B, D, True), lambda: program.run({"a": A, "b": B, "d": D, "c": True}):
        with pytest.raises(tv.EvalError) as caught:
            call()
        assert caught.value.index == (0,)
    result = program.run({"a": A, "b": B, "d": D, "c": True}, errors="none")
    assert result.failed.tolist() == [True, False, True]


def test_a_choice_gives_one_arm_and_does_not_broadcast():
    program = tv.compile("a // d if c else b * 2", TYPES)
    assert program(A, B[:1], A, False).tolist() == [2]
    assert program(A, B[:2], A, None) is None
    with pytest.raises(tv.EvalError) as caught:
        program(A, B[:2], B, True)
    assert caught.value.index == (2,)


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("a * 2 if c else b", [None] * 3),
        ("default_or(a * 2 if c else b, d)", [0, 1, 1]),
        ("(a if c else b) is None", [True] * 3),
        ("sum(a if c else b)", 0),
        ("default_or(((a, 1) if c else (b, 2))[0], 7)", [7] * 3),
        ("match c { True => a as str, False => b as str }", [None] * 3),
    ],
)
def test_a_choice_on_none_keeps_its_shape(source, wanted):
    values = {"a": A, "b": B, "d": D, "c": None}
    for program in programs(source, TYPES, values):
        assert tv.to_python(program.run(values).outputs["result"]) == wanted


@pytest.mark.parametrize(
    "source",
    ["((a // b, 1) if c else (a, 2))[0] if b != 0 else -1", "(0 if (a // b, d) is None else a) if b != 0 else -1"],
)
@pytest.mark.parametrize("c", [True, False])
def test_a_tensor_condition_guards_a_choice_of_mixed_tuples(source, c):
    values = {"a": A, "b": B, "d": D, "c": c}
    for program in programs(source, TYPES, values):
        assert program.run(values).outputs["result"].tolist() == [4, 5, -1]


ROWS = """
fn same(p: (i64[?], i64[?])) -> (i64[?], i64[?]) = p
fn again(n: i64, p: (i64[?], i64[?])) -> (i64[?], i64[?]) = p if n == 0 else again(n - 1, p)
fn pairs(a: i64[?], b: i64[?]) -> (i64[?], i64[?]) = (a, b) if b > 0 else None
p := (a, b) if b > 0 else None
"""


@pytest.mark.parametrize(
    "crossing",
    [
        "p",
        "(p, 1)[0]",
        "p if c else (cumsum(a), b)",
        "(a, b) if not c else p",
        "((p, 1) if c else ((a, b), 2))[0]",
        "iterate(2, p, lambda s: s)",
        "iterate(2, (a, b), lambda s: p)",
        "iterate(2, (a, b), lambda s: (a, b) if b > 0 and not (s is None) else None)",
        "fold(a, p, lambda s, x: None if s is None else (a, b))",
        "scan(b, (0, 0), lambda s, x: (x, x) if x > 0 else None)",
        "same(p)",
        "again(3, p)",
        "pairs(a, b)",
    ],
)
def test_none_rows_of_tuples_cross_whole(crossing):
    source = f"{ROWS}q := {crossing}\n(q is None, default_or(q, (8, 9))[1], match q {{ (x, y) => 1 }})"
    values = {"a": A, "b": B, "d": D, "c": True}
    for program in programs(source, TYPES, values):
        found = tv.to_python(program.run(values).outputs["result"])
        assert list(found) == [[False, False, True], [1, 1, 9], [1, 1, None]], program.to_source()


@pytest.mark.parametrize("source", ["a[1:] * d[1:] if c else b[1:]", "((cumsum(a), 1) if c else (b, 2))[0]"])
def test_a_branch_over_whole_tensors_gives_one_none_however_it_is_folded(source):
    values = {"a": A, "b": B, "d": D, "c": None}
    for program in programs(source, TYPES, values):
        assert program.run(values).outputs["result"] is None


V = tv.Variant
SUM = tv.compile("type S = Y | Z((f32, (bool, u8))); input s: S[N]; s").inputs["s"]


@pytest.mark.parametrize(
    ("type_", "given", "wanted"),
    [
        (SUM, [V("Z", (1.0, (True, 2))), V("Y")], None),
        (SUM, [V("Z", None), V("Z", (1.0, None)), V("Z", (None, (None, None))), None], None),
        (SUM, [], None),
        ("json[N]", ['"text"', '"[1]"', "[1]", None], ["text", "[1]", [1], None]),
        ("str[N]", ["a", "b"], None),
        ("vec_f32[N]", [], None),
        ("c64[N]", [1j, None], None),
    ],
)
def test_tensors_of_any_element_are_chosen_matched_and_kept(type_, given, wanted):
    source = "(t, t if c else t, match t { _ => 1 })"
    wanted = (wanted or given, [None] * len(given), [None if item is None else 1 for item in given])
    values = {"t": objects(given), "c": None}
    for program in programs(source, {"t": type_, "c": "bool"}, values):
        assert tv.to_python(program.run(values).outputs["result"]) == wanted, program.to_source()
    kernel = tv.compile(source, {"t": type_, "c": "bool"}).kernel()
    kernel.set("t", values["t"])
    assert tv.to_python(kernel.get("result")) == wanted


@pytest.mark.parametrize("source", ["fold(a // d, k as u8, lambda s, x: s)", "(a // d)[k as u8]"])
def test_a_tensor_fails_before_the_operands_after_it(source):
    with pytest.raises(tv.EvalError, match="division by zero"):
        tv.compile(source, {"a": "i64[N]", "d": "i64[N]", "k": "i64"})(A, D, -1)


_FAILING = {"a": "i64[N]", "d": "i64[N]", "k": "i64"}


@pytest.mark.parametrize(
    "source",
    [
        "t := a // d; s := k as u8; sum(t) + s",
        "t := a // d; s := a[k * 99]; sum(t) + s",
        "t := a // d; s := (k as u8 if k < 0 else 0); sum(t) + s",
        "t := a // d; s := take(a, a + 99); t + s",
        "fn down(n: i64) -> u8 = n as u8 if n < -3 else down(n - 1)\nt := a // d; s := down(k); sum(t) + s",
        "fn late(t: i64[?], n: i64) -> i64 = n as u8 + sum(t)\nlate(a // d, k)",
    ],
)
def test_work_that_is_put_off_fails_before_what_follows_it(source):
    program, a = tv.compile(source, _FAILING), np.array([4, 5, 6])
    for k in (-1, -1, np.array([-1, -1])):
        with pytest.raises(tv.EvalError, match="division by zero"):
            program(a, np.array([1, 0, 1]), k if np.ndim(k) == 0 or "sum(t)" in source else -1)
    with pytest.raises(tv.EvalError, match=r"out of range|runs from"):
        program(a, a, -1)


@pytest.mark.parametrize(("d", "message"), [([0, 1], "division by zero"), ([1, 0], "runs from")])
def test_a_scalar_fails_in_the_first_row_of_tensors_as_of_columns(d, message):
    for types in (_FAILING, dict.fromkeys(_FAILING, "i64")):
        with pytest.raises(tv.EvalError, match=message):
            tv.compile("a // d + k as u8", types)(np.array([4, 5]), np.array(d), -1)


@pytest.mark.parametrize("made", ["shifted(b, a)", "map(a, lambda y: b + y)", "pair(b, a)[0]"])
@pytest.mark.parametrize(
    ("use", "expected"),
    [
        ("t + 1", lambda t: t + 1),
        ("t * t - b", lambda t: t * t - B),
        ("t if t > 5 else 0", lambda t: np.where(t > 5, t, 0)),
        ("shifted(b, t)", lambda t: t[..., None] + B),
        ("sum(t)", np.sum),
        ("mean(t, axis=1)", lambda t: t.mean(1)),
        ("max(t, axis=0)", lambda t: t.max(0)),
        ("t - max(t, axis=1, keepdims=true)", lambda t: t - t.max(1, keepdims=True)),
    ],
)
def test_a_tensor_for_each_row_feeds_pointwise_work_and_reductions(made, use, expected):
    functions = (
        "fn shifted(x: i64[3], y: i64) -> i64[3] = x + y; fn pair(x: i64[3], y: i64) -> (i64[3], i64) = (x + y, y)"
    )
    program = tv.compile(f"{functions}; t := {made}; {use}", {"a": "i64[N]", "b": "i64[3]"})
    np.testing.assert_array_equal(program(A[:2], B), expected(A[:2, None] + B), strict=True)
