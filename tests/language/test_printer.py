"""`to_source` and `listing`. The checker's tests also print and recompile each of their examples."""

import ml_dtypes
import numpy as np
import pytest
from front_end import assert_round_trips, compiled, in_context, operations, outline

from tyval._language.ir.builder import NodeBuilder
from tyval._language.ir.nodes import Function, Module, Region
from tyval._language.ir.printer import listing, to_source
from tyval._language.ir.verify import verify
from tyval._language.types.base import Type


def built(make, **inputs):
    """A module whose one output is `make(builder, *inputs)`."""
    main = Function("main", (), None)
    build = NodeBuilder(main.body)
    main.body.params = tuple(build.param(name, Type(spec)) for name, spec in inputs.items())
    main.body.results = (make(build, *main.body.params),)
    module = Module(main, ("result",))
    verify(module)
    return module


def reprinted(module):
    text, constants = to_source(module)
    return compiled(text), constants


def test_the_text_reads_as_it_was_written():
    text = """\
type Discount = Nothing | Flat(u64)

input amount: u64
input rate: u32 = 1000
extern fee: u64

extern fn lookup(key: str) -> u64
fn apply(static d: Discount, x: u64) -> u64 = match d { Nothing => x, Flat(n) => x - minimum(x, n) }

gross := amount * rate as u64 // 100
output net := apply(Flat(fee), gross) if gross > 0 else 0
output code := wrapping(net * 31 + checked(lookup('{a}') + 1))
"""
    assert to_source(compiled(text)) == (text, {})


@pytest.mark.parametrize(
    "value, type_",
    [
        (float("nan"), "f64"), (-0.0, "f32"), (float("-inf"), "f16"), (5e-324, "f64"), (0.1, "f8e4m3fn"),
        (-(2**127), "i128"), (2**128 - 1, "u128"), (-1.5 - 2j, "c64"), (2j, "c128"), ("{'\"\\\n\0é}", "str"),
        (b"'\xff", "bytes"), ((), "unit"), (None, "f32"), (None, "(u8, str[2])"), (None, "json"),
    ],
)  # fmt: skip
@pytest.mark.parametrize("inputs", [{}, {"inf": "u8", "nan": "u8"}])
def test_scalar_constants(value, type_, inputs):
    again, _ = reprinted(built(lambda build, *_: build.const(value, Type(type_)), **inputs))
    (result,) = again.main.body.results
    assert (repr(result.attr), result.type) == (repr(value), Type(type_))


@pytest.mark.parametrize(
    "value, type_",
    [
        ({"a": [1, "{é}", None]}, "json"),
        (2**127 + 1, "f32x4"),
        (complex(float("inf"), -0.0), "c64"),
        (np.zeros((0, 3), "f2"), "f16[0, 3]"),
        (np.zeros(0, "T"), "str[0]"),
        (np.array([[True], [False]]), "bool[2, 1]"),
        (np.array(["a", "'"], "T"), "str[2]"),
    ],
)
def test_constants_that_are_spelled_with_operations(value, type_):
    again, constants = reprinted(built(lambda build: build.const(value, Type(type_))))
    assert again.main.body.results[0].type is Type(type_) and not constants


@pytest.mark.parametrize(
    "array, type_",
    [
        (np.array([[1, np.nan], [-0.0, 0.1]], "f4"), "f32[2, 2]"),
        (np.array([0.1, -np.inf], ml_dtypes.bfloat16), "bf16[2]"),
        (np.array([(1, -1)], Type("i128").dtype), "i128[1]"),
        (np.array([1, -2], "i2"), "vec_i16"),
        (np.zeros(0, "f8"), "vec_f64"),
    ],
)
def test_small_arrays_are_written_out(array, type_):
    again, constants = reprinted(built(lambda build: build.const(array, Type(type_))))
    (result,) = again.main.body.results
    assert result.type is Type(type_) and result.attr.astype(array.dtype).tobytes() == array.tobytes() and not constants


def test_large_arrays_become_externs():
    table = np.arange(1000, dtype="f4")
    again, constants = reprinted(built(lambda build, _: build.const(table, Type("f32[1000]")), constant0="u8"))
    ((name, value),) = constants.items()
    assert value is table and again.externs == {name: Type("f32[1000]")}


@pytest.mark.parametrize("name", ["unit price", "if", "match", "a`b", "", "line\nbreak", "Dot", "v1", "type", "_"])
def test_odd_names(name):
    quoted = "`" + name.replace("`", "``") + "`"
    assert_round_trips(compiled(f"type S = Dot; output `o o` := (sin({quoted} - 1) ** 2, Dot())", {name: "f32"}))


def test_outputs_keep_their_order():
    assert_round_trips(
        compiled(
            "b := x * 2; a := x + 1; output p := a; output q := b; output r := a; output s := x; output t := 1",
            {"x": "u8"},
        )
    )


def test_a_function_steps_aside_for_a_built_in_that_the_text_needs():
    again, _ = reprinted(compiled("fn minimum(a: u8) -> u8 = a; min(minimum(x), 1)", {"x": "u8"}))
    assert operations(again) == ["call", "minimum"]


def test_order_of_evaluation_is_kept():
    assert_round_trips(in_context("first := 1 // i64; second := 2 // i64; second - (first if p else 0) + first"))
    assert_round_trips(in_context("first := 1 // i64; second := 2 // i64; second - first"))


def test_unused_values_still_run():
    def make(build, p, n):
        arm, other = Region(), Region()
        build.apply("floordiv", n, n)
        with build.inside(arm):
            build.apply("mod", n, n)
        arm.results = other.results = (n,)
        return build.branch("if", p, (arm, other))

    again, _ = reprinted(built(make, p="bool", n="i64"))
    assert outline(again.main.body) == "floordiv tuple field if{mod tuple field}{}"


def test_a_constant_bad_index_still_fails_only_when_it_is_reached():
    module = built(lambda build, t: build.emit("element", (t, build.const(5, Type("i64"))), Type("u8")), t="u8[2]")
    assert "element" in operations(reprinted(module)[0])


@pytest.mark.parametrize(
    "text",
    [
        " + ".join(["a"] * 3000),
        "v0 := a\n" + "".join(f"v{n + 1} := a - sin(v{n})\n" for n in range(1000)) + "v1000",
        "(a + 1) ** 2 if a > 0 else " * 190 + "a",
    ],
    ids=["left", "right", "else"],
)
def test_long_programs_stay_within_the_nesting_limit(text):
    module = compiled(text, {"a": "f64"})
    module.bindings = []
    assert operations(reprinted(module)[0]) == operations(module)


def test_listing():
    assert (
        listing(compiled("total := a + b; total if total > 0.5 else -total", {"a": "i64", "b": "f32"}))
        == """\
input a: i64
input b: f32
%0: f64 = adapt(a)  # inserted adapter i64 -> f64, lossy
%1: f64 = adapt(b)  # inserted adapter f32 -> f64, lossless
%2: f64 = add(%0, %1)  # total
%3: bool = gt(%2, 0.5)
%4: f64 = if(%3)
  then:
    give %2
  else:
    %5: f64 = neg(%2)
    give %5
output result: f64 = %4"""
    )


@pytest.mark.parametrize(
    "damage",
    [
        lambda body: body.nodes.reverse(),
        lambda body: setattr(body.nodes[0], "type", Type("f64")),
        lambda body: setattr(body.nodes[1], "mapped", False),
        lambda body: setattr(body.nodes[1].regions[0].nodes[0], "attr", "wrap"),
        lambda body: body.nodes[1].regions[0].nodes.insert(0, body.nodes.pop(0)),
        lambda body: setattr(body, "results", body.nodes[1].regions[0].results),
    ],
    ids=["order", "type", "mapped", "policy", "masked", "scope"],
)
def test_the_verifier_finds_damage(damage):
    module = in_context("t / sum(t) if mask else 0")
    damage(module.main.body)
    with pytest.raises(AssertionError):
        verify(module)
