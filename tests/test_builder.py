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
        (lambda: x + {}, tv.TypeMismatch, "cannot be an operand"),
        (lambda: b.softmx, AttributeError, "softmax"),
        (lambda: b.dim("M"), tv.UnknownName, "shape variable"),
    ]:
        with pytest.raises(error, match=message):
            attempt()
