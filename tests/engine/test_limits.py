"""Limits stop what is costly, leave ordinary work alone, and give back what a call has finished with."""

import functools
import gc
import sys

import numpy as np
import pytest
from costly.child import measure
from costly.runs import RUNS
from costly.texts import TEXTS
from costly.ways import WAYS, compiled, warm_up
from differential import check_case, check_tensor_case
from oracles.generator import random_program
from oracles.tensor_generator import random_tensor_program

import tyval as tv

COSTLY = TEXTS | RUNS
# One for each way in which a limit has been passed unnoticed. `make limits` runs them all.
ESCAPES = [
    ("call", "many large defaults", "memory"),
    ("call", "many costly defaults", "steps"),
    ("call", "wide inputs", "source_bytes"),
    ("call", "large polynomials in shapes", "source_bytes"),
    ("call", "tail calls with wide frames", "steps"),
    ("call", "recursion through maps", "call_depth"),
    ("native", "long body of ^s^1", "steps"),
    ("call", "vast reduced product", "steps"),
    ("call", "many live tensors", "memory"),
    ("call", "vast empty broadcast", "memory"),
    ("call", "vast column of sums", "memory"),
    ("call", "repeated round(1e300+k,-290)>0", "steps"),
    ("kernel", "repeated contains(s[k:],'a1a1b')", "steps"),
    ("call", "repeated j[k]==j[0]", "steps"),
    ("kernel", "vast column of sums", "memory"),
    ("kernel", "many copied constants", "memory"),
    ("kernel", "many copies of a JSON constant", "memory"),
    ("call", "held text", "memory"),
    ("call", "items of list(range(10**12*n))", "memory"),
    ("call", "items of any(a<0 for a in range(10**9*n) for b in range(10**9))", "steps"),
    ("call", "items of iterate(99*n,list_of(n),lambda xs:xs+xs)", "memory"),
    ("call", "many copies of a text", "memory"),
    ("call", "many copies in a tensor", "memory"),
    ("call", "many copies of a JSON constant", "memory"),
    ("call", "text in take([s],arange(10**6)*0)", "memory"),
    ("column", "text in where(arange(10**6)>0,s,'')", "memory"),
    ("call", "pattern of nested counts", "source_bytes"),
    ("call", "pattern matches(s[k:],'a[ab]{30}c')", "steps"),
    ("call", "patterns made from 'a{40000}'", "steps"),
    ("call", "wide case change", "memory"),
    ("Arrow", "many outputs of a long row", "memory"),
    ("pandas tensor", "many outputs of a tensor", "memory"),
    ("Arrow tensor", "broadcast iterate(17,b'a',lambda b:b+b)", "memory"),
    ("Polars tensor", "broadcast s as vec_f64", "memory"),
    ("skipping", "many outputs to mask", "memory"),
    ("trace", "many names for a tensor", "memory"),
    ("trace", "many names for a text", "memory"),
    ("specialize", "broadcast s as json", "work_units"),
    ("specialize", "wide layout", "source_bytes"),
    ("native", "recursion with wide frames", "memory"),
    ("specialize nothing", "endless counting", "variants"),
]


@pytest.fixture(scope="module")
def warm():
    warm_up()


@pytest.mark.measures_process
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/self/status")
@pytest.mark.parametrize("way, name, field", ESCAPES)
def test_a_costly_program_is_stopped(way, name, field, warm):
    cost = measure(functools.partial(WAYS[way], COSTLY[name]))
    assert cost.outcome.endswith(f"Error {field}")
    assert cost.megabytes < 256


@pytest.mark.parametrize("engine", ["interpreter", "native"])
@pytest.mark.parametrize("type_, large", [("f64", 1e308), ("f32", 3e38)])
def test_a_remainder_pays_by_its_quotient(engine, type_, large):
    program = tv.compile("x % y + 1", {"x": type_, "y": type_}, limits=tv.Limits(steps=30_000), engine=engine)
    assert program(np.full(10**5, 7.5), 2).tolist() == [2.5] * 10**5
    with pytest.raises(tv.LimitError, match="steps"):
        program(np.full(10**5, large), 1 / large)


@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_an_ordinary_rule_runs_on_a_large_table(engine):
    text = "price * qty > 100 and startswith(lower(name), 'a') or code as u8 == 7"
    rows = 200_000
    columns = {"price": np.full(rows, 9.5), "qty": np.arange(rows) % 20, "name": np.resize(["Ada", "Bo"], rows)}
    columns["code"] = np.resize(["1", "7", "12"], rows)
    types = {"price": "f64", "qty": "i64", "name": "str", "code": "str"}
    rule = tv.compile(text, types, limits=tv.Limits.untrusted(), engine=engine)
    expected = (columns["qty"] > 10) & (columns["name"] == "Ada") | (columns["code"] == "7")
    np.testing.assert_array_equal(rule(**columns), expected)


@pytest.mark.parametrize("seed", [*range(5000, 5006), *(pytest.param(s, marks=pytest.mark.slow) for s in range(150))])
def test_counting_changes_no_answer(seed, monkeypatch):
    counted = tv.Limits(steps=2**50, memory=2**40)
    monkeypatch.setattr(tv, "compile", functools.partial(tv.compile, limits=counted))
    monkeypatch.setattr(tv, "evaluate", functools.partial(tv.evaluate, limits=counted))
    check_case(random_program(seed), seed)
    check_tensor_case(random_tensor_program(seed), seed)


def test_a_long_rule_compiles():
    lines = "".join(f"a{i + 1} := a{i} + n * {i} if n > {i % 5} else a{i}\n" for i in range(350))
    expected = sum(3 * i for i in range(350) if i % 5 < 3)
    program = compiled(f"a0 := 0 * n\n{lines}a350")
    assert (program(3), program(np.array([3]))[0], program.specialize({"n": 3}).program()) == (expected,) * 3


@pytest.mark.parametrize(
    "text, expected",
    [
        ("sum(iterate(200, arange(10**4 * n), lambda t: t + 1) - arange(10**4 * n))", 6 * 10**6),
        ("len(iterate(200, iterate(12 + n, 'ab', lambda s: s + s), lambda s: upper(s)))", 2**16),
        ("sum(len(iterate(9 + n, 'ab', lambda s: s + s) + (arange(5000) % 10) as str))", 5000 * (2**13 + 1)),
        ("sum(len(('[1,' + arange(10**4 * n) as str + ']') as json))", 6 * 10**4),
    ],
)
def test_memory_that_is_given_back_counts_no_longer(text, expected):
    assert tv.compile(text, {"n": "i64"}, limits=tv.Limits(memory=2**21))(3) == expected


def test_each_get_of_a_kernel_has_the_whole_allowance():
    text = "len(('[' + iterate(10, '1,', lambda s: s + s) + n as str + ']') as json) + iterate(500, n, lambda k: k)"
    kernel = tv.compile(text, {"n": "i64"}, limits=tv.Limits(steps=1000, memory=2**18)).kernel()
    for n in range(100):
        kernel.set("n", n)
        assert kernel.get("result") == 1025 + n


def test_a_result_outlives_the_call_that_counted_it():
    result = compiled("arange(1000 * n) + 1")(3)
    gc.collect()
    result.resize(10**7 + 1, refcheck=False)
    assert result[2999:3001].tolist() == [3000, 0]


@pytest.mark.slow
def test_new_texts_and_formats_leave_no_more_behind():
    def strangers(start):
        for k in range(start, start + 1100):
            name = f"float_e4m{1 + k % 20}_b{k // 20}_fn"
            tv.evaluate(f"type S{k} = A(u8[{k}]) | B; (cast(x, {name}, overflow='saturate') as f32, B)", {"x": 1.0})
        gc.collect()
        return sys.getallocatedblocks()

    before = strangers(0)
    assert strangers(1100) - before < 3000
