"""A builder makes the programs, and raises the errors, that text does."""

import math
import pickle

import numpy as np
import pytest

import tyval as tv

TYPES = {"x": "f32[N, 3]", "n": "u8[N]", "k": "i32", "s": "str"}
VALUES = np.arange(6, dtype="f4").reshape(2, 3), np.array([0, 200], "u1"), 4, "a'{b}"


def built(make, **options):
    b = tv.Builder(**options)
    value = make(b, *[b.input(name, type_) for name, type_ in TYPES.items()])
    b.output("result", value)
    program = b.build()
    assert program.outputs["result"] is value.type
    return program


@pytest.mark.parametrize(
    ("source", "make"),
    [
        ("2 * x - k / 3", lambda b, x, n, k, s: 2 * x - k / 3),
        ("(-2) ** k + abs(-k) % 3 << 1", lambda b, x, n, k, s: (-2) ** k + abs(-k) % 3 << 1),
        ("(n > 1) & ~(n == 7)", lambda b, x, n, k, s: (n > 1) & ~(n == 7)),
        ("x * (1 / 3)", lambda b, x, n, k, s: x * (b.constant(1) / 3)),
        ("x[::-1, 1:][..., 0]", lambda b, x, n, k, s: x[::-1, 1:][..., 0]),
        ("x @ [1, 2, 3]", lambda b, x, n, k, s: x @ [1, 2, 3]),
        ("([1, 2, 3] as f64) - x", lambda b, x, n, k, s: np.array([1.0, 2, 3]) - x),
        ("k * (2 as i64)", lambda b, x, n, k, s: k * np.int64(2)),
        ("min(x, inf) * 2j", lambda b, x, n, k, s: b.min(x, math.inf) * 2j),
        ("reshape(x, (3, N))", lambda b, x, n, k, s: b.reshape(x, (3, b.dim("N")))),
        ("concat((x, x), axis=1)", lambda b, x, n, k, s: b.concat((x, x), axis=1)),
        ("cast(x / 7, f16, rounding='up')", lambda b, x, n, k, s: b.cast(x / 7, np.float16, rounding="up")),
        ("sum(softmax(x), acc=bf16) as f64", lambda b, x, n, k, s: b.sum(b.softmax(x), acc="bf16").astype(float)),
        ("upper(s) + '{x}'", lambda b, x, n, k, s: b.upper(s) + "{x}"),
        ("k // n if n != 0 else 0", lambda b, x, n, k, s: b.cond(n != 0, k // n, 0)),
        ("where(n == 0, 1, { q := k // n; q * q })", lambda b, x, n, k, s: b.where(n == 0, 1, (q := k // n) * q)),
        ("n == 0 or not k // n in (1, 2)", lambda b, x, n, k, s: b.or_(n == 0, b.not_(b.is_in(k // n, (1, 2))))),
        ("k is None and k // 0 > 0", lambda b, x, n, k, s: b.and_(b.is_none(k), k // 0 > 0)),
        ("default_or(k, k // 0)", lambda b, x, n, k, s: b.default_or(k, k // 0)),
        ("fold(n, 0, lambda t, e: t + e // 2)", lambda b, x, n, k, s: b.fold(n, 0, lambda t, e: t + e // 2)),
        (
            "tabulate(2, lambda i: sum(map(n, lambda e: e * i)))",
            lambda b, x, n, k, s: b.tabulate(2, lambda i: b.sum(b.map(n, lambda e: e * i))),
        ),
        (
            "iterate(k, (0, 1), lambda p: (p[1], p[0] + p[1]))[0]",
            lambda b, x, n, k, s: b.iterate(k, (0, 1), lambda p: (p[1], p[0] + p[1]))[0],
        ),
    ],
)
def test_the_same_program_as_text(source, make):
    text, program = tv.compile(source, TYPES), built(make)
    assert (program.inputs, program.outputs) == (text.inputs, text.outputs)
    for version in (
        program,
        pickle.loads(pickle.dumps(program)),
        tv.compile(program.to_source(), payload=program.payload),
    ):
        np.testing.assert_array_equal(version(*VALUES), text(*VALUES), strict=True)


@pytest.mark.parametrize(
    ("source", "make"),
    [
        ("x + n", lambda b, x, n, k, s: x + n),
        ("n + 256", lambda b, x, n, k, s: n + 256),
        ("s * 2", lambda b, x, n, k, s: s * 2),
        ("x @ x", lambda b, x, n, k, s: x @ x),
        ("sum(x, axes=0)", lambda b, x, n, k, s: b.sum(x, axes=0)),
        ("1 if k else 2", lambda b, x, n, k, s: b.cond(k, 1, 2)),
        ("map(x, lambda e: e + s)", lambda b, x, n, k, s: b.map(x, lambda e: e + s)),
    ],
)
def test_the_same_error_as_text_comes_at_once(source, make):
    with pytest.raises(tv.Error) as expected:
        tv.compile(source, TYPES)
    b = tv.Builder()
    inputs = [b.input(name, type_) for name, type_ in TYPES.items()]
    with pytest.raises(type(expected.value)) as caught:
        make(b, *inputs)
    assert str(caught.value) == expected.value.message
    b.output("still works", inputs[2] + 1)
    assert b.build()(*VALUES) == 5


def test_a_policy_covers_the_operations_made_under_it():
    b = tv.Builder(overflow="saturate")
    n = b.input("v1", "u8", 200)
    clamped = n + n
    with b.overflow("wrap"):
        b.output("mixed", clamped + n)
        b.output("wrapped", wrapped := n + n)
    b.output("after", wrapped + wrapped)
    assert b.build()() == {"mixed": 199, "wrapped": 144, "after": 255}


def test_a_payload_and_what_a_loop_leaves_outside():
    seen = []
    b = tv.Builder(payload=tv.Payload({"k": 2}, {"total": lambda t: seen.append(t) or (t.sum(), len(t))}))
    weights = np.ones(100)
    total, count = b.extern_function("total", {"t": "f64[K]"}, "(f64, i64)")(weights)
    weights[:] = 0
    k = b.extern("k", "i64")
    b.output("y", b.tabulate(3, lambda i: total * i + count * k))
    assert b.build()().tolist() == [200, 300, 400] and len(seen) == 1


def test_a_long_chain():
    b = tv.Builder()
    x = b.input("x", "i64")
    for _ in range(2000):
        x = x + 1
    b.output("y", x)
    assert b.build()(1) == 2001


def test_registered_types():
    interpreter = tv.Interpreter()
    interpreter.register("q", "i16", pointwise={"add": np.add})
    b = tv.Builder(interpreter)
    b.output("y", b.input("x", "q[2]") + b.constant(np.array([1, 2], "i2"), "q"))
    assert b.build()(np.ones(2, "i2")).tolist() == [2, 3]


def test_misuse():
    b = tv.Builder()
    x = b.input("x", "f32[N]")
    for attempt, error, message in [
        (b.build, tv.ParseError, "needs an output"),
        (lambda: b.output("N", x), tv.ParseError, "already in use"),
        (lambda: 0 < x < 1, tv.TypeMismatch, "no value until it runs"),
        (lambda: tv.Builder().exp(x), tv.TypeMismatch, "another builder"),
        (lambda: x + object(), tv.TypeMismatch, "cannot be an operand"),
        (lambda: b.softmx, AttributeError, "softmax"),
        (lambda: b.dim("M"), tv.UnknownName, "shape variable"),
    ]:
        with pytest.raises(error, match=message):
            attempt()


V = tv.Variant


def test_functions_sums_and_match_make_the_program_that_text_does():
    text = tv.compile("""
        type Shape = Dot | Rect(i64, (i64, bool)) | Named(str)
        input s: Shape; input n: i64
        fn even(n: i64) -> bool = True if n == 0 else odd(n - 1)
        fn odd(n: i64) -> bool = False if n == 0 else even(n - 1)
        fn area(s: Shape, static k: i64) -> i64 =
            match s { Rect(-1, _) => k, Rect(a, (b, True)) => a // b, Named('x{') => 2, _ => 0 }
        output area := area(s, 7)
        output next := Rect(n, (n, even(n))) if n > 0 else Dot
    """)
    b = tv.Builder()
    shape = b.sum_type("Shape", Dot=[], Rect=[int, "(i64, bool)"], Named=[str])
    s, n = b.input("s", shape), b.input("n", int)
    even, odd = (b.function(name, {"n": int}, bool) for name in ("even", "odd"))
    even.define(lambda n: b.cond(n == 0, True, odd(n - 1)))
    odd.define(lambda n: b.cond(n == 0, False, even(n=n - 1)))

    @b.function("area", {"s": "Shape", "k": int}, int, static=["k"]).define
    def area(s, k):
        quotient = V("Rect", ..., (..., True)), lambda a, b: a // b
        return b.match(s, (V("Rect", -1, ...), k), quotient, (V("Named", "x{"), 2), (..., 0))

    b.output("area", area(s, 7))
    b.output("next", b.cond(n > 0, V("Rect", n, (n, even(n))), V("Dot")))
    program = pickle.loads(pickle.dumps(b.build()))
    assert (program.inputs, program.outputs) == (text.inputs, text.outputs)
    assert "static k" in program.to_source()
    shapes = (
        V("Dot"),
        V("Rect", -1, (0, True)),
        V("Rect", 9, (2, True)),
        V("Rect", 9, (0, False)),
        V("Named", "x{"),
        None,
    )
    for count, given in enumerate(shapes):
        assert program(given, count) == text(given, count)


def test_a_generic_function_sees_its_shape_variables_and_constants():
    b = tv.Builder()
    weights, scale = b.constant(np.array([1.0, 10.0])), b.constant(2) * 3
    padded = b.function("padded", {"v1": "f64[N]"}, "f64[N + 2]")
    padded.define(lambda t: b.concat(((twice := t * b.dim("N")) + twice, weights * scale)))
    count = b.function("count", {}, "i64[K]").define(lambda: b.arange(b.dim("K")))
    add = b.function("plus", {"total": float, "item": float}, float).define(lambda total, item: total + item)
    x = b.input("x", "f64[M]")
    b.output("y", padded(x) + count["M + 2"]())
    b.output("total", b.fold(x, scale, add))
    assert tv.to_python(b.build()(np.array([1.0, 2.0]))) == {"y": [4, 9, 8, 63], "total": 9}


def test_a_match_guards_what_only_its_arm_uses():
    b = tv.Builder()
    n = b.input("n", "i64[?]")
    share = 12 // n
    b.output("result", b.match(n, (0, -1), (..., lambda other: share * share + other)))
    assert b.build()(np.array([0, 3])).tolist() == [-1, 19]


def test_a_sum_from_another_program_is_declared():
    b = tv.Builder()
    s = b.input("s", tv.compile("type A = X(u8) | Y; type B = Z(A); input b: B; b").inputs["b"])
    b.output("result", b.match(s, (V("Z", V("X", ...)), lambda x: x), (..., 0)))
    assert b.build()(V("Z", V("X", 4))) == 4


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda b, f, x: f.define(lambda n: n + x), tv.UnknownName, "'f' cannot see 'x'"),
        (lambda b, f, x: f.define(lambda n: n / 2), tv.TypeMismatch, "f64"),
        (lambda b, f, x: f.define(lambda n: n).define(lambda n: n), tv.ParseError, "already defined"),
        (lambda b, f, x: f.define(lambda n: b.extern("n", int)), tv.ParseError, "hides the extern"),
        (lambda b, f, x: (b.output("y", f(x)), b.build()), tv.ParseError, "has no body"),
        (lambda b, f, x: (f.define(lambda n: b.output("y", n) or n), b.build()), tv.UnknownName, "cannot see 'n'"),
        (lambda b, f, x: f(x, x), tv.TypeMismatch, "f"),
        (lambda b, f, x: b.function("g", {}, int, static=["k"]), tv.UnknownName, "parameter 'k'"),
        (lambda b, f, x: b.match(x, (0, 1)), tv.TypeMismatch, "no arm for _"),
        (lambda b, f, x: b.match(x, ([0], 1)), tv.TypeMismatch, "a pattern is"),
        (lambda b, f, x: b.match(x, 1), tv.TypeMismatch, "an arm is"),
        (lambda b, f, x: b.constant(V("Nobody")), tv.UnknownName, "Nobody"),
        (lambda b, f, x: b.sum_type("S", lower=[]), tv.TypeMismatch, "capital"),
        (lambda b, f, x: b.sum_type("S", One="u8"), tv.TypeMismatch, "list of types"),
        (lambda b, f, x: b.sum_type("u8", One=[]), tv.ParseError, "already a type"),
        (lambda b, f, x: [b.sum_type(name, One=[]) for name in "ST"], tv.ParseError, "already a constructor"),
    ],
)
def test_mistakes_in_functions_and_matches(make, error, message):
    b = tv.Builder()
    with pytest.raises(error, match=message):
        make(b, b.function("f", {"n": int}, int), b.input("x", int))
