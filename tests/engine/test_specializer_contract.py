"""The specializer's contract: partial values, version keys, helpers, budgets and hashes."""

import ast
import dataclasses
import os
import subprocess
import sys

import pytest
from differential import plain

import tyval as tv

POWER = """
input x: f64; input n: i64
fn power(x: f64, n: i64) -> f64 = 1.0 if n == 0 else x * power(x, n - 1)
power(x, n)
"""
SHAPES = """
type Shape = Dot | Square(f64) | Box(f64, f64)
input s: Shape; input x: f64; input k: f64
fn flip(p: (f64, f64)) -> (f64, f64) = (p[1], p[0])
fn area(s: Shape, p: (f64, f64)) -> f64 = match s { Dot => p[0], Square(a) => a * p[1], Box(a, b) => a * b + p[0] }
area(s, flip(flip((x, k + 1))))
"""
CAPS = dict.fromkeys([field.name for field in dataclasses.fields(tv.Budget)], 10**6)
CAPS |= {"work_units": 10**8, "residual_bytes": 2**30}


def strictly(source, static=None, **options):
    return tv.compile(source).specialize(static or {}, policy="r1s2", **options)


def body(made):
    return made.program.to_source().rstrip().rpartition("\n\n")[2]


def test_projections_of_a_built_tuple_are_erased():
    made = strictly("input x: i64; input k: i64\np := (x, k + 1)\np[0] * p[1]", {"k": 2})
    assert (body(made), made.usage.residual_nodes) == ("x * 3", 1)


def test_a_partial_result_is_built_children_first():
    made = strictly("input x: i64; input k: i64\n((x, k), (k, (x, x)))", {"k": 2})
    assert made.usage.residual_nodes == 4
    assert made.program(1) == ((1, 2), (2, (1, 1)))


def test_projections_of_a_dynamic_tuple_stay():
    made = strictly("input p: (i64, i64); input k: i64\np[1] + k", {"k": 2})
    assert body(made) == "p[1] + 2"
    assert [made.program(p) for p in ((1, 5), (1, None), None)] == [7, None, None]


def test_a_match_on_a_known_constructor_is_erased():
    made = strictly(SHAPES, {"s": tv.Variant("Square", 3.0), "k": 1.0})
    assert (body(made), made.usage.control_splits) == ("6.0 as f64", 0)
    made = strictly("type T = A(i64) | B\ninput x: i64\nmatch A(x) { A(y) => y + 1, B => 0 }")
    assert (body(made), made.usage.control_splits) == ("x + 1", 0)


def test_a_match_on_an_unknown_sum_keeps_every_arm():
    made = strictly(SHAPES, {"k": 1.0})
    assert made.usage.control_splits == 2
    shapes = tv.Variant("Dot"), tv.Variant("Square", 3.0), tv.Variant("Box", 2.0, 4.0), None
    assert [made.program(shape, 0.5) for shape in shapes] == [0.5, 6.0, 8.5, None]


def test_nested_structure_crosses_a_call_flattened():
    made = strictly(
        """
        type T = Leaf | Pair((i64, f64), i64)
        input x: i64; input y: f64
        fn f(p: (i64, (T, bool))) -> f64 = match p[1][0] { Leaf => 0, Pair(q, n) => q[1] * ((q[0] + n + p[0]) as f64) }
        f((7, (Pair((x, y), x), True)))
        """
    )
    assert (made.usage.variants, made.usage.dynamic_parameters, made.usage.control_splits) == (2, 2 + 2, 0)
    assert made.program(1, 0.5) == 4.5


def test_known_and_partial_helper_results_flow_on():
    made = strictly(
        """
        input x: i64
        fn twice(n: i64) -> i64 = n + n
        fn tag(x: i64, n: i64) -> (i64, i64) = (x, twice(n)) if n > 0 else (0, 0)
        p := tag(x, 4)
        p[0] if p[1] == 8 else 0
        """
    )
    assert (body(made), made.usage.variants, made.usage.helper_unfolds, made.usage.residual_nodes) == ("x", 1, 2, 0)


def test_a_helper_with_dynamic_control_stays_a_call():
    made = strictly("input c: bool\nfn pick(c: bool) -> i64 = 1 if c else 1\npick(c) + 1")
    assert (made.usage.variants, made.usage.helper_unfolds, made.usage.control_splits) == (2, 1, 1)
    assert [made.program(c) for c in (True, None)] == [2, None]


def test_a_recursive_function_is_never_unfolded():
    made = strictly(POWER, {"x": 2.0, "n": 2})
    assert (made.usage.variants, made.usage.helper_unfolds, made.program()) == (4, 0, 4.0)


@pytest.mark.parametrize(("length", "variants", "unfolds"), [(256, 1, 256), (257, 2, 512)])
def test_helpers_nest_to_256_frames(length, variants, unfolds):
    chain = "".join(f"fn h{at}(n: i64) -> i64 = h{at + 1}(n + 1)\n" for at in range(1, length))
    made = strictly(f"{chain}fn h{length}(n: i64) -> i64 = n + 1\nh1(0)")
    assert (made.usage.variants, made.usage.helper_unfolds, made.program()) == (variants, unfolds, length)


@pytest.mark.parametrize(
    ("calls", "variants", "parameters"),
    [
        ("f(x, x)", 1, 1),
        ("f(x, y)", 1, 2),
        ("f(x, y) + f(y, x)", 1, 2),
        ("f(x, x) + f(y, y)", 1, 1),
        ("f(x, x) + f(x, y)", 2, 3),
        ("f(p[0], p[0])", 1, 1),
        ("f(p[0], p[1])", 1, 2),
        ("match s { A(a) => match s { A(b) => f(a, b), B(_) => 0.0 }, B(_) => 0.0 }", 1, 1),
        ("match s { A(a) => match s { A(_) => 0.0, B(b) => f(a, b) }, B(_) => 0.0 }", 1, 2),
    ],
)
def test_keys_number_aliases(calls, variants, parameters):
    head = "type S = A(f64) | B(f64)\ninput x: f64; input y: f64; input p: (f64, f64); input s: S\n"
    program = tv.compile(f"{head}fn f(a: f64, b: f64) -> f64 = a - 2 * b\n{calls}")
    made = program.specialize({}, policy="r1s2")
    assert (made.usage.variants - 1, made.usage.dynamic_parameters - 4) == (variants, parameters)
    arguments = 1.0, 10.0, (100.0, 1000.0), tv.Variant("A", 0.5)
    assert made.program(*arguments) == program(*arguments)


def test_recursion_on_an_aggregate_meets_its_pending_key():
    made = strictly(
        """
        input n: i64
        fn go(p: (i64, bool)) -> bool = p[1] if p[0] == 0 else go((p[0] - 1, not p[1]))
        go((n, True))
        """
    )
    assert (made.usage.variants, made.usage.dynamic_parameters) == (3, 3)
    assert [made.program(n) for n in (0, 1, 1_000_001)] == [True, False, False]


@pytest.mark.parametrize(("a", "b", "variants"), [("nan", "-nan", 1), ("0.0", "-0.0", 2), ("1.5", "1.5", 1)])
def test_keys_join_nans_and_part_zeros(a, b, variants):
    source = """
        input a: f64; input b: f64; input x: f64
        fn f(p: ((f64, bool), f64)) -> f64 = p[1] / p[0][0]
        (f(((a, True), x)), f(((b, True), x)))
        """
    static = {"a": float(a), "b": float(b)}
    made = strictly(source, static)
    assert made.usage.variants - 1 == variants
    assert plain(made.program(1.0)) == plain(tv.compile(source)(x=1.0, **static))
    swapped = strictly(source, {"a": float(b), "b": float(a)})
    assert (
        (swapped.request_hash == made.request_hash) == (swapped.residual_hash == made.residual_hash) == (variants == 1)
    )


@pytest.mark.parametrize("policy", ["default", "r1s2"])
@pytest.mark.parametrize("field", CAPS)
def test_a_budget_is_exact(field, policy):
    program = tv.compile(SHAPES)
    first = program.specialize({"k": 1.0}, policy=policy)
    exact = program.specialize({"k": 1.0}, policy=policy, budget=tv.Budget(**first.usage._asdict()))
    assert (exact.usage, exact.policy_hash, exact.residual_hash) == (
        first.usage,
        first.policy_hash,
        first.residual_hash,
    )
    assert exact.request_hash != first.request_hash
    with pytest.raises(tv.BudgetError, match=field) as caught:
        program.specialize({"k": 1.0}, policy=policy, budget=tv.Budget(**{field: getattr(first.usage, field) - 1}))
    assert caught.value.field == field


@pytest.mark.parametrize(("field", "cap"), CAPS.items())
def test_a_budget_has_a_range(field, cap):
    assert getattr(tv.Budget(**{field: cap}), field) == cap
    for bad in 0, -1, cap + 1, 1.0, True, None:
        with pytest.raises(ValueError, match=field):
            tv.Budget(**{field: bad})


def test_running_out_inside_a_helper_rejects_the_attempt():
    doubling = "".join(f"fn h{at}(n: i64) -> i64 = h{at + 1}(h{at + 1}(n))\n" for at in range(60))
    with pytest.raises(tv.BudgetError) as caught:
        strictly(f"{doubling}fn h60(n: i64) -> i64 = n\nh0(0)", budget=tv.Budget(helper_unfolds=5000))
    assert (caught.value.field, caught.value.line is None) == ("helper_unfolds", False)


LOCKED = {
    "default": (
        "7b7726b695a236abd69c921746df9e375a42946f8258b242434ddbb43f0bb96f",
        "09d29cc028a2309ecdf917f8308023c014570c836226249e3d64d8b0159d1e42",
        "2a205d1e6064d7a9139dd2cd07f17c7fa7258384781708f038c5b7d01139fabf",
        (33, 19, 2, 2, 4, 3, 5, 512),
    ),
    "r1s2": (
        "130be7e5ff1785c8492d369e0ffe3edccbbdbbe730776e74f4af71cd5046754c",
        "96ee91666f9d134952cd6cc6651ebab089c5d26bf44571254e587becb7e71a57",
        "2a205d1e6064d7a9139dd2cd07f17c7fa7258384781708f038c5b7d01139fabf",
        (33, 19, 2, 2, 4, 3, 5, 512),
    ),
}


def identity(policy):
    made = tv.compile(SHAPES).specialize({"k": -0.0}, policy=policy)
    return made.policy_hash, made.request_hash, made.residual_hash, tuple(made.usage)


@pytest.mark.parametrize("seed", ["0", "4321"])
def test_hashes_and_usage_are_locked(seed):
    script = "import test_specializer_contract as t; print({policy: t.identity(policy) for policy in t.LOCKED})"
    environment = os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
    assert ast.literal_eval(done.stdout) == LOCKED


def test_hashes_follow_meaning_and_not_spelling():
    made = strictly(POWER, {"n": 3, "x": 2.0})
    respelled = strictly("# A comment.\n" + POWER.replace(" * ", "*"), {"x": 2, "n": "3"})
    assert (respelled.request_hash, respelled.residual_hash) == (made.request_hash, made.residual_hash)
    for other in strictly(POWER, {"n": 4, "x": 2.0}), strictly(POWER.replace("*", "+"), {"n": 3, "x": 2.0}):
        assert other.request_hash != made.request_hash and other.residual_hash != made.residual_hash


@pytest.mark.parametrize(
    ("declarations", "avoided", "lacking"),
    [
        ("", "len(x as str)", "type str"),
        ("", "(x as u8) as i64", "type u8"),
        ("", "sum([x, x])", r"type i64\[2\]"),
        ("", "iterate(3, x, lambda s: s + 1)", "iterate"),
        ("extern k: i64", "k", "payload"),
        ("extern fn f(x: i64) -> i64", "f(x)", "payload"),
        ("type T = A | B(f32)\nfn f(t: T) -> i64 = 1", "f(A)", "type f32"),
        ("fn f(x: i64) -> i64 = f(x)\nfn g(x: i64) -> i64 = g(x)", "f(x) + g(x)", "recursive"),
    ],
)
def test_the_reference_policy_refuses_what_is_reachable(declarations, avoided, lacking):
    head = f"input c: bool; input x: i64\n{declarations}\n"
    with pytest.raises(tv.UnsupportedError, match=lacking) as caught:
        strictly(f"{head}x if c else {avoided}", {"c": True})
    assert caught.value.line is not None
    assert strictly(f"{head}x", {"c": True}).program(5) == 5
    assert tv.compile(f"{head}x if c else {avoided}").specialize({"c": True}).program(5) == 5


@pytest.mark.parametrize(
    ("static", "error", "message"),
    [
        ({"nn": 3}, tv.UnknownName, "did you mean 'n'"),
        ({"n": 2.5}, tv.ConversionError, "input 'n'.*whole number\n  at line 2"),
        ({"n": "many"}, tv.ConversionError, "input 'n'"),
        ({"n": [1, 2]}, tv.TypeMismatch, "not a column"),
        ({"n": object()}, tv.TypeMismatch, "input 'n'"),
        ([("n", 3)], TypeError, "mapping"),
    ],
)
def test_bad_static_inputs(static, error, message):
    with pytest.raises(error, match=message):
        tv.compile(POWER).specialize(static)


def test_bad_options():
    with pytest.raises(ValueError, match="default, r1s2"):
        tv.compile(POWER).specialize({}, policy="fast")
    with pytest.raises(TypeError, match="Budget"):
        tv.compile(POWER).specialize({}, budget={"variants": 3})


def test_a_long_chain_takes_no_python_stack(monkeypatch):
    monkeypatch.setattr(sys, "setrecursionlimit", lambda _: pytest.fail("the recursion limit was reached"))
    made = strictly(POWER, {"n": 3000})
    assert made.usage.variants == 3002
    assert "fn " not in made.program.to_source()
    assert made.program(-1.0) == 1.0
