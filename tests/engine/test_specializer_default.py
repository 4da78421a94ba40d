"""The default policy: loops, static parameters, tensors, text, payloads, flags and failures."""

import pickle

import numpy as np
import pytest
from differential import plain

import tyval as tv
from tyval._tools.cli import main

V = tv.Variant
MACHINE = """
input code: i64[N]; input x: i64
fn fetch[N](code: i64[N], pc: i64) -> i64 = code[pc]
fn run[N](code: i64[N], static pc: i64, x: i64, turns: i64) -> i64 = match fetch(code, pc) {
    0 => x + turns,
    1 => run(code, pc + 1, x - 3, turns),
    2 => run(code, pc + 1, x, turns + 1),
    3 => run(code, pc + 1, x, 2 * turns),
    _ => run(code, code[pc + 1], x, turns) if x > 0 else run(code, pc + 2, x, turns),
}
run(code, 0, x, 0)
"""


def outcome(program, inputs):
    try:
        result = program.run(inputs)
    except (tv.EvalError, tv.ShapeError) as error:
        return type(error)
    return {name: plain(tv.to_python(value)) for name, value in result.outputs.items()}, result.status


def residual(source, static, *rows, **options):
    """The residual's source, once it and its pickled copy have matched the original on each row."""
    program = tv.compile(source, **options)
    made = program.specialize(static, budget=tv.Budget(variants=2000)).program
    for row in rows or [{}]:
        for runner in made, pickle.loads(pickle.dumps(made)):
            assert outcome(runner, row) == outcome(program, static | row)
    return made.to_source()


@pytest.mark.parametrize(
    ("state", "start", "step"),
    [
        ("i64", "0", "s + 1"),
        ("str", "''", "s + 'a'"),
        ("(i64, (f64, i64))", "(7, (0.0, 1))", "(s[0], (s[1][0] + 1, s[1][1]))"),
        ("T", "A", "match s { A => B(0), B(k) => B(k + 1) }"),
        ("i64[?]", "[1]", "concat((s, [1]))"),
        ("i64", "None", "default_or(s, 0) + 1"),
    ],
)
def test_loops_end(state, start, step):
    source = f"""
        type T = A | B(i64)
        input n: i64
        fn loop(s: {state}, n: i64) -> {state} = s if n <= 0 else again({step}, n - 1)
        fn again(s: {state}, n: i64) -> {state} = loop(s, n)
        loop({start}, n)
        """
    assert residual(source, {}, {"n": 0}, {"n": 1}, {"n": 50}, {"n": None}).count("fn ") <= 3


def test_only_what_changes_becomes_dynamic():
    source = "input n: i64\nfn f(i: i64, by: i64, n: i64) -> i64 = i if i >= n else f(i + by, by, n)\nf(0, 7, n)"
    assert "(i: i64, n: i64) -> i64 = i if i >= n else f(i + 7, n)" in residual(source, {}, {"n": 30})


def test_calls_from_outside_a_recursion_are_not_compared():
    source = """
        input x: f64
        fn power(x: f64, n: i64) -> f64 = x if n == 1 else x * power(x, n - 1)
        power(x, 2) if x > 0 else power(x, 3)
        """
    assert "n:" not in residual(source, {}, {"x": 2.0}, {"x": -2.0})


def test_a_length_that_changes_becomes_dynamic():
    source = """
        input n: i64
        fn grow[N](t: i64[N], n: i64) -> i64 = sum(t) if n == 0 else grow(concat((t, [N])), n - 1)
        grow([5], n)
        """
    assert "[N]" in residual(source, {}, {"n": 0}, {"n": 9})


@pytest.mark.parametrize("code", [[1, 2, 0], [1, 2, 4, 0, 0], [2, 1, 4, 1, 3, 0], [4, 99, 0], [1, 1]])
def test_an_interpreter_loses_its_dispatch(code):
    text = residual(MACHINE, {"code": code}, *({"x": x} for x in (-1, 10, None, np.arange(-2, 9))))
    assert "match" not in text and "pc" not in text


def test_forward_jumps_do_not_multiply_variants():
    code = [op for at in range(0, 80, 4) for op in (3, 4, at + 4, 2)] + [0]
    assert tv.compile(MACHINE).specialize({"code": code}).usage.variants < 5 * len(code)
    residual(MACHINE, {"code": code}, {"x": 1}, {"x": 0})


def test_long_bytecode_runs_on_whole_columns():
    text = residual(MACHINE, {"code": [1] * 1500 + [0]}, {"x": np.arange(5)})
    assert "fn " not in text


@pytest.mark.parametrize("limits", [tv.Limits(), tv.Limits(nesting=20, source_bytes=200)])
def test_a_long_chain_of_branches_still_prints(limits):
    source = (
        "input x: i64\nfn f(static k: i64, x: i64) -> i64 = 0 if k == 0 else k if x == k else f(k - 1, x)\nf(300, x)"
    )
    residual(source, {}, {"x": 1}, {"x": np.array([0, 70])}, limits=limits)


def test_a_dynamic_value_for_a_static_parameter():
    with pytest.raises(tv.TypeMismatch, match=r"'pc' of run is static.*\n  at line 9"):
        tv.compile(MACHINE).specialize({})
    with pytest.raises(tv.TypeMismatch, match="element to element"):
        tv.compile("input x: i64\nfn f(static k: i64, x: i64) -> i64 = k * x\nf([1, 2], x)").specialize({})


def test_a_failure_waits_until_it_is_reached():
    program = tv.compile("input c: bool; input d: i64\n(10 // d, 1)[1] if c else 0")
    made = program.specialize({"d": 0}).program
    assert made(False) == 0
    assert type(made(np.array([False]))) is np.ndarray
    with pytest.raises(tv.EvalError, match="division by zero") as caught:
        made(True)
    assert (caught.value.line, caught.value.column) == (2, 2)


@pytest.mark.parametrize(
    ("expression", "static"),
    [
        ("k as f32", {"k": 0.1}),
        ("narrow(k) + narrow(k)", {"k": 1e-60}),
        ("sum(cast([k, k], f16))", {"k": 1e9}),
        ("sum(cast([k, k], u8, overflow='saturate'))", {"k": 300.0}),
        ("sum(cast([k, k], f16) * 60000)", {"k": 2.0}),
        ("fold([k, k], 0 as f32, lambda s, e: s + (e as f32))", {"k": 0.1}),
    ],
)
def test_a_fold_raises_its_flags_only_if_reached(expression, static):
    source = f"input c: bool; input k: f64\nfn narrow(k: f64) -> f32 = k as f32\n{expression} if c else 0"
    assert tv.compile(source).run(static | {"c": True}).status
    residual(source, static, {"c": True}, {"c": False}, {"c": np.array([False, False])})


@pytest.mark.parametrize("type_", ["f32", "f16", "bf16", "f8e4m3fn", "f8e8m0fnu", "f4e2m1fn", "u64", "i8", "c64"])
@pytest.mark.parametrize("value", [0.1, 1e-60, 1e60, -1, 2**63 + 1, float("inf"), float("nan"), "0.1", np.uint8(200)])
def test_a_static_value_converts_as_an_argument_does(type_, value):
    for shape, given in ("", value), ("[2]", [value, 1]):
        source = f"input k: {type_}{shape}\nk"
        if isinstance(error := outcome(tv.compile(source), {"k": given}), type):
            with pytest.raises(error):
                tv.compile(source).specialize({"k": given})
        else:
            residual(source, {"k": given})


def test_text_json_and_vecs_fold():
    source = """
        input rules: json; input land: str; input rates: vec_f64; input x: f64
        x * rates[rules.slots[lower(land)] as i64] if default_or(rules.on, False) and len(land) == 2 else x
        """
    static = {"rules": {"on": True, "slots": {"de": 1}}, "land": "DE", "rates": [0.5, 0.25]}
    assert residual(source, static, {"x": 8.0}).endswith("\nx * 0.25\n")


def test_static_values_are_copied():
    static = {"j": {"a": [1]}, "v": np.array([1.0]), "t": np.array([1.0])}
    program = tv.compile("input j: json; input v: vec_f64; input t: f64[1]; input i: i64\n(j.a[i], v[i], t[i], j, t)")
    made = program.specialize(static).program
    static["j"]["a"][0] = static["v"][0] = static["t"][0] = 2
    *_, j, t = made(0)
    j["a"][0] = t[0] = 3
    assert made(0)[:3] == (1, 1.0, 1.0)


def test_static_tensors_bind_shape_variables():
    program = tv.compile("input a: f32[N]; input b: f32[2 * N, M]\nsum(a) * b + (N as f32)")
    made = program.specialize({"a": np.ones(2, "f4")}).program
    assert made.inputs == {"b": tv.Type("f32[4, M]")}
    assert made(np.ones((4, 1), "f4")).tolist() == [[4]] * 4
    with pytest.raises(tv.ShapeError):
        made(np.ones((3, 1), "f4"))
    with pytest.raises(tv.ShapeError, match="b: expected shape"):
        program.specialize({"a": np.ones(2, "f4"), "b": np.ones((3, 1), "f4")})
    with pytest.raises(tv.ShapeError, match="does not settle"):
        tv.compile("input a: f32[N]; input b: f32[N + M]\nsum(a) + sum(b)").specialize({"b": [1, 2]})


@pytest.mark.parametrize(
    "expression",
    [
        "dot(a, t)",
        "dot(t, t) + dot(a, a)",
        "dot(a[1:], t)",
        "scaled(t, k) + scaled(a, k) + scaled(a, i)",
        "where(t > 1, scaled(t, k) + a, 6 // k)",
        "where(k > 0, t, a[0])",
        "where(t > 1, (t, k), (a, a[i]))[1]",
        "where(t > 0, at(a, 1, t), at(a, 0, i))",
        "map(t, lambda e: scaled(e, k) + a[i] + dot(a, a))",
        "fold(a, i, lambda s, e: s * k + e) + fold(a, 0, lambda s, e: s + e)",
        "scan(t, k, lambda s, e: scaled(s, e))",
        "iterate(k, t, lambda s: s + a)",
        "tabulate(k, lambda j: j + i)",
        "t[:k] if i > 0 else t[: k + 1]",
        "a if i > 0 else a[k:]",
        "same(a) + t",
        "a[t]",
        "a // (a - a) + t",
        "default_or(a, t)",
        "(a is None) or t > k",
    ],
)
@pytest.mark.parametrize("a", [np.array([4, 5, 6]), np.ma.array([4, 5, 6], mask=[0, 1, 0])])
@pytest.mark.parametrize("length", ["?", "3"])
def test_tensor_programs(expression, a, length):
    if expression == "dot(a[1:], t)" and length == "3":
        length = "?"
    source = f"""
        input a: i64[{length}]; input k: i64; input t: i64[?]; input i: i64
        fn dot[N](a: i64[N], b: i64[N]) -> i64 = sum(a * b) + N
        fn scaled(x: i64, k: i64) -> i64 = x * k if k > 0 else x
        fn at(a: i64[?], static j: i64, x: i64) -> i64 = a[j] * x
        fn same(a: i64[?]) -> i64[?] = a
        {expression}
        """
    rows = [{"t": np.array(t), "i": i} for t in ([0, 1, 2], [2, 1]) for i in (0, 1, 5, None)]
    for k in 0, 2, None:
        residual(source, {"a": a, "k": k}, *rows)


def test_unused_tensor_work_stays_beside_columns():
    residual("input k: i64; input t: i64[?]; input x: i64\n(sum(t // k), x)[1]", {"k": 2}, {"t": [1], "x": [1, 2]})


@pytest.mark.parametrize("expression", ["default_or(a + 1 if c else a, a)", "f(a if c else a, x)"])
def test_a_tensor_that_is_none(expression):
    source = f"input a: i64[N]; input c: bool; input x: i64\nfn f(a: i64, x: i64) -> i64 = a + x\n{expression}"
    residual(source, {"a": [1, 2], "c": None}, {"x": 1})


def test_a_tensor_of_sums():
    source = """
        type Inner = Off | On(f32)
        type Op = Stop | Add(i64) | Both((i64, str), Inner)
        input code: Op[N]; input i: i64
        output first := code[0]
        output chosen := code[i]
        """
    code = [V("Add", 1), V("Stop"), None, V("Both", (2, "two"), V("On", 0.5)), V("Add", None)]
    assert "first := Add(1)" in residual(source, {"code": code}, *({"i": i} for i in range(6)))


def test_a_tensor_of_sums_without_fields():
    source = "type Op = Up | Down\ninput code: Op[N]; input x: i64\nx + sum(match code { Up => 1, Down => -1 }) + N"
    assert residual(source, {"code": [V("Up"), V("Up"), V("Down")]}, {"x": 1}).endswith("x + 1 + 3\n")


def test_the_payload_is_read_but_never_called():
    calls = []
    payload = tv.Payload({"table": np.array([1.0, 2.0])}, {"log": lambda x: calls.append(x) or x})
    source = """
        extern table: f64[2]; extern fn log(x: f64) -> f64
        input k: i64; input i: i64
        log(table[k]) + table[i] + sum(map(table, lambda e: log(e)))
        """
    made = tv.compile(source, payload=payload).specialize({"k": 1})
    assert not calls and "log(2.0)" in made.program.to_source()
    assert (made.program(0), sorted(calls)) == (6.0, [1.0, 2.0, 2.0])
    other = tv.compile(source, payload=tv.Payload({"table": np.array([1.0, 3.0])})).specialize({"k": 1})
    assert other.request_hash != made.request_hash
    with pytest.raises(tv.UnknownName, match="table"):
        tv.compile(source).specialize({"k": 1}).program(0)


def test_host_objects_are_told_apart():
    first, second = object(), object()
    source = "input a: handle; input b: handle; input c: bool\nfn f(h: handle, c: bool) -> handle = h if c else None\n"
    made = tv.compile(source + "(f(a, c), f(b, c))").specialize({"a": first, "b": second})
    assert made.program(True) == (first, second)


def test_chosen_nan_bits_survive():
    residual("input k: u16\nbitcast(bitcast(k, f16), u16)", {"k": 0xFD01})


def test_costly_folds_are_left_to_the_run():
    program = tv.compile("input n: i64; input c: bool\niterate(n, 0, lambda s: s + 1) + sum(arange(n)) if c else 0")
    made = program.specialize({"n": 10**15}).program
    assert "iterate" in made.to_source() and made(False) == 0


def test_defaults_names_and_traces_remain():
    source = """
        fn base(k: i64) -> i64 = 1 if k == 0 else 2 * base(k - 1)
        input k: i64; input x: i64; input y: i64 = base(3)
        twice := 2 * k
        small := (x + y) as f16
        output total := small + (twice as f16)
        """
    made = tv.compile(source).specialize({"k": 4}).program
    assert made(1) == 17 and "small := " in made.to_source()
    traced, original = made.run({"x": 4093}, trace=True), tv.compile(source).run({"k": 4, "x": 4093}, trace=True)
    assert (traced.values, traced.statuses) == (original.values, original.statuses)


def test_a_residual_can_be_specialised_again():
    once = tv.compile(MACHINE).specialize({"code": [1, 2, 4, 0, 0]}).program
    assert once.specialize({"x": 10}).program() == once(10) == 2


def test_the_command_prints_a_program(capsys):
    assert main(["specialize", MACHINE, "--set", "code=[1, 1, 0]"]) == 0
    printed = capsys.readouterr().out
    assert "# variants = 4" in printed and tv.compile(printed)(10) == 4
    assert main(["specialize", MACHINE, "--set", "code=[1, 1, 0]", "--budget", "variants=3"]) == 1
    assert "budget of 3 variants" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        main(["specialize", MACHINE, "--budget", "variants=0"])
    assert "from 1 to 1,000,000" in capsys.readouterr().err


@pytest.mark.parametrize("function", ["f[K](x: i64[2 * K]) -> i64 = K", "f[K](x: i64[K]) -> i64 = sum(arange(K - 4))"])
def test_shapes_that_static_inputs_set_at_odds_fail_only_if_reached(function):
    source = f"input a: i64[N]; input b: i64[N]; input c: bool; fn {function}; f(b) if c else 0"
    residual = pickle.loads(pickle.dumps(tv.compile(source).specialize({"a": [1, 2, 3]}).program))
    assert residual([4, 5, 6], False) == 0
    with pytest.raises(tv.ShapeError):
        residual([4, 5, 6], True)


def test_recursion_on_known_arguments_folds_and_can_feed_a_static_parameter():
    program = tv.compile("""
        input labels: u8[?]; input n: i64; input x: i64
        fn fib(n: i64) -> i64 = n if n < 2 else fib(n - 1) + fib(n - 2)
        fn find(labels: u8[?], at: i64) -> i64 = at if labels[at] == 7 else find(labels, at + 1)
        fn shifted(static by: i64, x: i64) -> i64 = x + by
        shifted(find(labels, 0), x) * fib(n)
    """)
    assert program.specialize({"labels": [1, 4, 7], "n": 20}).program.to_source().endswith("\n(x + 2) * 6765\n")
    assert program.specialize({"labels": [7], "n": 25}).program(2) == 2 * 75025


@pytest.mark.parametrize(
    ("function", "use"),
    [
        ("f[K](x: i64[K]) -> i64[K - 4] = x[4:]", "sum(f(b) + 1)"),
        ("f[K](x: i64[K]) -> i64[K - 4] = x[4:]", "sum(f(a) * f(b))"),
        ("f[K](x: i64[K]) -> i64[K - 4] = x[4:]", "sum(f[N - 1](a[1:]))"),
        ("f[K](x: i64[K]) -> i64[K] = x + sum(arange(K - 4))", "(f(b) + a)[0]"),
        ("f[K](x: i64[2 * K]) -> i64[K] = x[:K]", "sum(f(b))"),
        ("f[K](x: i64[2 * K]) -> (i64[K], i64) = (x[:K], K)", "sum(f(b)[0] + 1) + f(a)[1]"),
        ("f[K]() -> i64[K - 4] = arange(K - 4)", "sum(f[N]())"),
        ("f[K]() -> i64 = sum(arange(K - 4))", "f[N]()"),
        ("f[K](x: i64[K], y: i64) -> i64[K - 4] = x[4:] + y", "sum(f(b, a))"),
        ("f[K](x: i64[K]) -> i64[K] = x + sum(reshape(x, [2, K // 2]))", "sum(f(b))"),
    ],
)
def test_a_doomed_call_with_a_shaped_result_survives_pickling(function, use):
    source = f"input a: i64[N]; input b: i64[N]; input c: bool; fn {function}; {use} if c else 0"
    made = tv.compile(source).specialize({"a": [1, 2, 3]}).program
    for residual in made, pickle.loads(pickle.dumps(made)):
        assert residual([4, 5, 6], False) == 0
        with pytest.raises((tv.ShapeError, tv.EvalError)):
            residual([4, 5, 6], True)
