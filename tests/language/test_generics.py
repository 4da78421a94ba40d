"""Type parameters. The oracle is the same text with each type written in place of its parameter."""

import datetime
import pickle
import random
import re
from decimal import Decimal

import numpy as np
import pytest
from differential import plain
from oracles.generator import random_program

import tyval as tv

DOT = "fn dot[T, N](a: T[N], b: T[N]) -> T = sum(a * b)\n"
SAME = "fn same[T](x: T) -> T = x\n"
UNTRUSTED = tv.Limits.untrusted()


def forms(program):
    printed = tv.compile(program.to_source(), payload=program.payload)
    return program, printed, pickle.loads(pickle.dumps(program)), program.specialize({}).program


@pytest.mark.parametrize(
    ("source", "type_", "wanted"),
    [
        (DOT + "(dot([1, 2], [3, 4]), dot([0.5], [3.0]))", "(i64, f64)", (11, 1.5)),
        (DOT + "dot([1, 2] as f32[2], [0.5, 4])", "f32", 8.5),
        (DOT + "dot([1] as f32[1], [2] as f64[1])", "f64", 2.0),
        (DOT + "y: f32 := dot([1], [2.5]); y", "f32", 2.5),
        (DOT + "(dot[f32]([1], [2]), dot[u8, 1](b=[1], a=[2]))", "(f32, u8)", (2.0, 2)),
        (DOT + "fn norm[U, M](v: U[M]) -> U = sqrt(dot(v, v)); norm([3, 4] as f32[2])", "f32", 5.0),
        (DOT + "fn twice(v: i64[2]) -> i64 = 2 * dot(v, v); twice([1, 2])", "i64", 10),
        (
            SAME + "(same('a'), same((1, 0.5)), 2.0.same(), same(None as u8))",
            "(str, (i64, f64), f64, u8)",
            ("a", (1, 0.5), 2.0, None),
        ),
        (SAME + "same(record(a=1)).a + sum(map([1, 2], same)) + sum(same([3, 4]))", "i64", 11),
        (SAME + "type S = A | B(u8); same(B(1))", "S", tv.Variant("B", 1)),
        ("fn round_in[T](x: f64) -> f64 = cast(x, T) as f64; round_in[f16](0.1)", "f64", float(np.float16(0.1))),
        (SAME + "y: decimal(4, 2) := same(0.1); y", "decimal(4, 2)", Decimal("0.10")),
        ("fn zero[T]() -> T = 0; y: u8 := zero(); y", "u8", 0),
        ("fn swap[A, B](p: (A, B)) -> (B, A) = (p[1], p[0]); swap(swap((1, 'a')))", "(i64, str)", (1, "a")),
        (
            "fn head[T](xs: list[T]) -> T = xs[0]; (head([[1.5], [2]]), head(split('a b')))",
            "(list[f64], str)",
            ([1.5], "a"),
        ),
        ("fn head[T](xs: list[T], d: T) -> T = default_or(xs.get(0), d); head([], 2.5)", "f64", 2.5),
        ("fn at[K, V](d: dict[K, V], k: K) -> V = d[k]; at({'a': 1.5}, 'a')", "f64", 1.5),
        ("fn a_of[T](r: {a: T}) -> T = r.a; a_of(record(a=True, b=2))", "bool", True),
        ("fn add[T](a: T, b: T) -> T = a + b; fold([1, 2] as u8[2], 0, add)", "u8", 3),
        (
            "fn add[T](a: T, b: T) -> T = (a + b) as T; add(1.25 as decimal(6, 2), 0.1)",
            "decimal(6, 2)",
            Decimal("1.35"),
        ),
        (
            "fn later[T](a: T, b: T) -> T = max(a, b); later('2024-01-01' as date, '2024-02-29')",
            "date",
            datetime.date(2024, 2, 29),
        ),
        (
            "fn up[T](x: T, static n: i64) -> T = 1 if n == 0 else x * up(x, n - 1); (up(2, 3), up(0.5, 2))",
            "(i64, f64)",
            (8, 0.25),
        ),
        (
            "fn flip[A, B](a: A, b: B, n: i64) -> str = a as str if n < 1 else flip(b, a, n - 1); flip(1, True, 3)",
            "str",
            "true",
        ),
        ("fn max[T](a: T, b: T) -> T = a; max(1, 2)", "i64", 1),
        (SAME + "fn same_i64(x: i64) -> i64 = -x; (same(1), same_i64(1))", "(i64, i64)", (1, -1)),
        (SAME + "input n: u8 = same(7); n", "u8", 7),
        ("type T = u8; fn count[T](t: T[T]) -> i64 = T; count([5, 6])", "i64", 2),
    ],
)
def test_values(source, type_, wanted):
    for program in forms(tv.compile(source)):
        assert (str(program.outputs["result"]), tv.to_python(program())) == (type_, wanted)


@pytest.mark.parametrize("type_", ["u8", "i32", "i64", "f16", "bf16", "f32", "f64", "c64"])
def test_a_total_comes_back_as_the_parameter(type_):
    x = np.array([3, 4], tv.Type(type_).dtype)
    assert tv.evaluate(DOT + "dot(x, x)", {"x": x}) == 25
    assert tv.compile(DOT).function("dot", T=type_).outputs == {"result": tv.Type(type_)}


def test_a_total_that_does_not_fit_is_an_error():
    with pytest.raises(tv.ConversionError, match="288"):
        tv.evaluate(DOT + "dot(x, x)", {"x": np.array([12, 12], "u1")})
    with pytest.raises(tv.TypeMismatch, match="as u8"):
        tv.compile(DOT + "dot(x, x)", {"x": "u8[2]"}, strict=True)


def test_columns_none_and_a_trace():
    program = tv.compile("fn twice[T](x: T) -> T = x + x; y := twice(n); output z := twice(y / 4)", {"n": "u8"})
    result = program.run({"n": np.ma.array([1, 200, 0], "u1", mask=[0, 0, 1])}, errors="none", trace=True)
    assert tv.to_python(result.outputs["z"]) == [1.0, None, None]
    assert result.errors[0].column == 26


def test_rule_sets_and_explanations():
    half = "fn half[T](x: T) -> T = x / 2; half(o.a) > 1"
    types, inputs = {"o": "{a: f32, b: f64}"}, {"o": {"a": 3.0, "b": 1.0}}
    rules = tv.RuleSet({"a": half, "b": half.replace("o.a", "o.b")}, types)
    assert rules.run(inputs).matched == ["a"]
    assert dict(rules.why("a", inputs).steps)["half(o.a)"] == 1.5


def test_the_policy_is_that_of_the_definition():
    source = "fn twice[T](x: T) -> T = x + x; wrapping(twice(n))"
    assert tv.compile(source, {"n": "u8"}, overflow="saturate")(200) == 255


def test_shapes_are_checked_in_an_instance_that_a_loop_first_tried():
    source = """
        fn rest[N](t: i64[N]) -> i64[N - 1] = t[1:]
        fn step[T](s: T, x: T) -> T = s + x + size(rest(arange(0)))
        fold([1, 2], 0, lambda s, x: step(s, x))
    """
    with pytest.raises(tv.ShapeError, match="negative"):
        tv.compile(source)


def test_an_error_points_at_the_use_and_into_the_bodies():
    with pytest.raises(tv.TypeMismatch) as caught:
        tv.compile(DOT + "fn square[U, M](v: U[M]) -> U = dot(v, v)\n\n1 + square(['a'])")
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert (error.line, error.column) == (4, 5)
        assert re.findall(r"  in (.*)", str(error)) == [
            "square with U = str, at line 2, column 33",
            "dot with T = str, at line 1, column 43",
        ]


@pytest.mark.parametrize(
    ("source", "error", "words"),
    [
        (DOT + "dot(['a'], [1])", tv.TypeMismatch, "T of dot: str and i64 have no common type"),
        (DOT + "dot([1], [1, 2])", tv.ShapeError, "argument b of dot: "),
        (DOT + "dot([1])", tv.TypeMismatch, "the argument b of dot is missing"),
        (DOT + "dot[f32, 1, 2]([1], [2])", tv.TypeMismatch, "1 type between its brackets"),
        (DOT + "dot[3]([1], [2])", tv.TypeMismatch, "T of dot is a type"),
        (DOT + "dot[u8]([0.5], [2])", tv.TypeMismatch, "expected u8"),
        (DOT + "dot(x, x)", tv.TypeMismatch, r"T = decimal\(6, 2\): .*`as decimal"),
        ("fn half[T](x: T) -> T = x / 2; half(1)", tv.TypeMismatch, "expected i64, got f64"),
        ("fn zero[T]() -> T = 0; zero()", tv.TypeMismatch, r"cannot be worked out.*zero\[f32\]"),
        ("fn f[T](a: T, b: f33) -> T = a; 1", tv.UnknownName, "f33"),
        ("fn f[T](a: T) -> T = x; f(1)", tv.UnknownName, "sees only its parameters"),
        ("fn f[T](a: T) -> T = g(a); fn g(a: i64) -> i64 = a as T; f(1)", tv.UnknownName, "unknown type 'T'"),
        (SAME + "type V = f32[2]; same[V]([1, 2])", tv.TypeMismatch, "holds no tensor"),
        ("extern fn f[T](a: T) -> T; 1", tv.UnsupportedError, "no type parameters"),
    ],
)
def test_refusals(source, error, words):
    with pytest.raises(error, match=words):
        tv.compile(source, {"x": "decimal(6, 2)[2]"})


@pytest.mark.parametrize(
    "body", ["f((x, x))", "f(list_of(x))", "f((x, 1)) + f((x, 0.5))", "f(record(a=x, b=x)) + f(list_of(x))"]
)
def test_new_types_without_end_are_refused(body):
    with pytest.raises(tv.LimitError) as caught:
        tv.compile(f"fn f[T](x: T) -> i64 = {body}; f(1)", limits=UNTRUSTED)
    assert len(str(caught.value)) < 2000


def test_a_function_is_checked_once_for_each_type():
    program = tv.compile(SAME + " + ".join(["same(1) + same(0.5)"] * 200), limits=UNTRUSTED)
    assert (program(), program.to_source().count("fn ")) == (300, 2)


def test_function_types():
    program = tv.compile(DOT + "extern fn e(x: u8) -> str; fn f[N](t: f32[N]) -> f32 = dot(t, t)\n1")
    shown = {name: str(type_) for name, type_ in program.functions.items()}
    assert shown == {"dot": "fn[T, N](T[N], T[N]) -> T", "e": "fn(u8) -> str", "f": "fn[N](f32[N]) -> f32"}
    dot, _, f = pickle.loads(pickle.dumps(program.functions)).values()
    assert (dot.type_parameters, dot.shape_variables, dot.result) == (("T",), ("N",), "T")
    assert (f.parameters, f.result) == ({"t": tv.Type("f32[N]")}, tv.Type("f32"))


def test_a_generic_function_as_a_program():
    library = tv.compile(DOT + SAME + "type S = A | B")
    for each in library, pickle.loads(pickle.dumps(library)), tv.compile(library.to_source()):
        assert [dot([1, 2], [3, 4]) for dot in forms(each.function("dot", T=np.float32))] == [11.0] * 4
    assert library.function("same", T="S")(tv.Variant("B")) == tv.Variant("B")
    with pytest.raises(tv.TypeMismatch, match=r"function\('dot', T='f32'"):
        library.function("dot")
    with pytest.raises(tv.UnknownName, match="type parameter of dot 'U'"):
        library.function("dot", U="f32")
    with pytest.raises(tv.TypeMismatch, match="dot with T = str") as caught:
        library.function("dot", T=str)
    assert caught.value.column == 43


def outcome(program, row):
    try:
        result = program.run(row)
    except tv.EvalError as error:
        return type(error)
    return plain(tv.to_python(result.outputs)), result.status


@pytest.mark.parametrize("seed", range(30))
def test_random_programs_made_generic(seed):
    """Each function's first parameter of a number type gets a type parameter, which its calls state."""
    case, rng = random_program(seed), random.Random(seed)
    source = case.source
    for name, type_ in re.findall(r"fn (\w+)\(\w+: ([uif]\d+)[,)]", source):
        source = re.sub(rf"fn {name}\((\w+): {type_}", rf"fn {name}[Own](\1: Own", source)
        source = re.sub(rf"\b{name}\(", f"{name}[{type_}](", source)
    written, generic = (tv.compile(text, case.inputs, overflow=case.overflow) for text in (case.source, source))
    rows = [case.draw(rng) for _ in range(6)]
    for program in forms(generic)[:3]:
        assert [outcome(program, row) for row in rows] == [outcome(written, row) for row in rows]


@pytest.mark.parametrize("stated", ["U", "N, U"])
def test_a_parameter_that_is_only_passed_on_is_a_type(stated):
    program = tv.compile(f"""
        fn loss[V](x: f64[2]) -> f64[2] = x - rounded[2, V](x)
        fn rounded[N, U](x: f64[N]) -> f64[N] = through[{stated}](x)
        fn through[M, T](x: f64[M]) -> f64[M] = x as T
        input x: f64[2]
        (loss[f16](x), loss[f32](x))
    """)
    x = np.array([0.1, 1000.3])
    assert [part.tolist() for part in program(x)] == [(x - x.astype(dtype)).tolist() for dtype in ("f2", "f4")]
    assert [program.functions[name].type_parameters for name in ("loss", "rounded")] == [("V",), ("U",)]


def test_python_states_a_type_by_the_programs_names():
    library = tv.compile(f"type Money = decimal(10, 2)\ntype Side = Buy | Sell\n{SAME}")
    assert str(library.function("same", T="Money")(Decimal("1.5"))) == "1.50"
    pair = tv.Variant("Sell"), 2
    assert library.function("same", T="(Side, i8)")(pair) == pair
