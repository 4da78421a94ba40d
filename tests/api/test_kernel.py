"""A kernel runs only what is stale and needed, as the calls into its payload show."""

import random

import numpy as np
import pytest

import tyval as tv

SHEET = """
extern fn seen(name: str, x: i64) -> i64
input a: i64
input b: i64 = 10
left := seen('left', a)
right := seen('right', b)
output one := left + 1
output other := right + 1
output both := seen('both', left // right)
"""


def watched(source):
    """A kernel, and a function that gives an output with the calls that it took."""
    calls = []
    kernel = tv.compile(source, payload=tv.Payload(calls={"seen": lambda name, x: calls.append(name) or x})).kernel()

    def get(name):
        calls.clear()
        return kernel.get(name), list(calls)

    return kernel, get


def test_only_stale_parts_run():
    kernel, get = watched(SHEET)
    kernel.set("a", 50)
    assert get("one") == (51, ["left"])
    assert get("one") == (51, [])
    assert get("both") == (5, ["right", "both"])
    kernel.set("b", 1)
    kernel.set("b", "25")
    assert get("one") == (51, [])
    assert get("both") == (2, ["right", "both"])
    assert get("other") == (26, [])


def test_more_inputs_than_a_word_has_bits():
    lines = [f"input x{i}: i64 = {i}; output y{i} := seen('{i}', x{i})" for i in range(150)]
    kernel, get = watched("\n".join(["extern fn seen(name: str, x: i64) -> i64", *lines]))
    assert [get(f"y{i}") for i in range(150)] == [(i, [str(i)]) for i in range(150)]
    for changed in 0, 63, 64, 149:
        kernel.set(f"x{changed}", -1)
        assert [call for i in range(150) for call in get(f"y{i}")[1]] == [str(changed)]


def test_a_failed_set_changes_nothing():
    kernel, get = watched(SHEET)
    kernel.set("a", 1)
    get("one")
    for bad in "x", 2.5, 2**63, np.arange(2), object():
        with pytest.raises(tv.Error, match="input 'a'"):
            kernel.set("a", bad)
    assert get("one") == (2, [])


def test_a_failure_touches_only_what_needs_it():
    kernel, get = watched(SHEET)
    kernel.set("a", 6), kernel.set("b", 0)
    for _ in range(2):
        with pytest.raises(tv.EvalError, match="zero"):
            kernel.get("both")
    assert get("one") == (7, [])
    kernel.set("b", 2)
    assert get("both") == (3, ["right", "both"])


def test_unset_inputs_and_unknown_names():
    program = tv.compile("output twice := amount * 2", {"amount": "u8"})
    kernel, other = program.kernel(), program.kernel()
    kernel.set("amount", 4)
    assert (kernel.get("twice"), other.get("twice")) == (8, None)
    kernel.set("amount", None)
    assert kernel.get("twice") is None
    with pytest.raises(tv.UnknownName, match="did you mean 'amount'"):
        kernel.set("amont", 1)
    with pytest.raises(tv.UnknownName, match="did you mean 'twice'"):
        kernel.get("twise")


def test_the_callers_later_changes_do_not_reach_it():
    kernel = tv.compile("output t := x + 1; output k := j.k", {"x": "i64[N]", "j": "json"}).kernel()
    x, j = np.arange(2), {"k": [1]}
    kernel.set("x", x), kernel.set("j", j)
    x[0], j["k"][0] = 9, 9
    kernel.get("t")[1], kernel.get("k")[0] = 9, 9
    assert (kernel.get("t").tolist(), kernel.get("k")) == ([1, 2], [1])


def test_any_history_agrees_with_a_fresh_call():
    program = tv.compile("""
        type Shape = Dot | Line(i64)
        input n: i64; input s: str; input pair: (i64, str); input shape: Shape
        size := match shape { Dot => 0, Line(k) => k * n }
        output text := s + pair[1] if n > 0 else upper(s)
        output count := default_or(size, -1) + len(text)
        output whole := (size, Line(pair[0]))
    """)
    choices = {
        "n": [-1, 3, None],
        "s": ["", "long enough for the heap " * 2, None],
        "pair": [(1, "a"), (None, "b"), None],
        "shape": [tv.Variant("Dot"), tv.Variant("Line", 5), None],
    }
    rng, kernel, now = random.Random(0), program.kernel(), dict.fromkeys(choices)
    for _ in range(500):
        name, output = rng.choice(list(choices)), rng.choice(list(program.outputs))
        now[name] = rng.choice(choices[name])
        kernel.set(name, now[name])
        assert kernel.get(output) == program(**now)[output]
