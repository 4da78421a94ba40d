"""What a row can ask of the passes. Each test adds its own rows, with no change to any pass."""

import functools

import numpy as np
import pytest

import tyval as tv
from tyval._engine.host.operations import operation
from tyval._engine.lower import chains
from tyval._language.check import functions
from tyval._language.ir.verify import verify
from tyval._language.ops import OPS, Binder, Op, add_rows, sig
from tyval._language.ops.row import operands
from tyval._language.types.base import tensor_of, tuple_of
from tyval._language.types.scalars import I64


@pytest.fixture
def add_row():
    before = dict(OPS)
    yield functools.partial(add_rows, "Layout")
    for name in OPS.keys() - before.keys():
        del OPS[name]
        functions._found.pop(name, None)


def every_form(program, **static):
    verify(program._module)
    yield program
    yield tv.compile(program.to_source(), payload=program.payload)
    yield program.specialize(static).program


def test_an_operation_on_whole_tensors_is_a_row_a_rule_and_a_function(add_row):
    usage, takes = "best(t, k, reverse=False)", operands("t: tensor, k: i64")
    add_row(Op("best", usage, "", form="tensor", operands=takes, option="reverse", shaped_by_operands=True))

    @functions.rule("best")
    def shape(cx, args):
        tensor, count = args.tensor("t"), args.integer("k")
        results = tuple_of([tensor_of(element, (None,)) for element in (tensor.type.element, I64)])
        return cx.build.emit("best", (tensor, count), results, args.constant("reverse", "True or False", bool))

    @operation("best")
    def compute(run, node, tensor, count):
        places = np.argsort(tensor)[:: 1 if node.attr else -1][:count]
        return tensor[places], places

    text = "(low, at) := best(x * 2, k, reverse=True); (low + 1, at, best(x, 1)[0])"
    for limits in None, tv.Limits.untrusted():
        for program in every_form(tv.compile(text, {"x": "f32[N]", "k": "i64"}, limits=limits), k=2):
            result = program.run({"x": np.array([5, 1, 9, 3], "f4"), "k": 2}).outputs["result"]
            assert tv.to_python(result) == ([3, 7], [1, 3], [9])


def test_overloads_have_their_own_operands_and_may_compute_their_result(add_row):
    def widest(*types):
        return max(types, key=lambda type_: type_.bits)

    def days_on(build, node, days, count):
        return build.apply("check_days", build.apply("add", build.pointwise(OPS["adapt"], (days,), I64), count))

    def as_it_is(build, node, days, number):
        return number

    add_row(
        Op(
            "on",
            "on(d, n)",
            "",
            sig("date, i64 -> date", becomes=days_on, fails=True),
            sig("date, float -> the float", becomes=as_it_is, result=widest),
        )
    )
    types = {"d": "date", "n": "u8", "x": "f32"}
    for program in every_form(tv.compile("(on(d, n).day, on(d, x))", types), n=3):
        assert str(program.outputs["result"]) == "(i32, f32)"
        assert program.run({"d": np.datetime64("2024-02-27"), "n": 3, "x": 0.5}).outputs["result"] == (1, 0.5)
    with pytest.raises(tv.TypeMismatch, match=r"on takes \(date, i64\) or \(date, float\), not \(date, str\)"):
        tv.compile("on(d, 'a')", types)
    with pytest.raises(tv.EvalError, match="9999-12-31 in on"):
        tv.compile("on(d, 1)", types)(d="9999-12-31", n=0, x=0)


@pytest.fixture
def recipes(add_row):
    """`chain(x, recipe)` runs the chain kernel, whose parameters are its steps. The list has each recipe bound."""
    bound = []

    def bind(recipe):
        bound.append(recipe)
        if unknown := set(recipe) - set("sn"):
            raise tv.EvalError(f"no step is called {unknown.pop()}")
        actions = [chains._LOAD, *({"s": chains._SQUARE, "n": chains._NEG}[step] for step in recipe), chains._END]
        return bytes([1, 0, 0, 0, 0, len(actions)]) + b"".join(bytes([action, 0, 0, 0, 0]) for action in actions)

    add_row(Op("chain", "chain(x, recipe)", "", sig("T, str -> T", "f64", "c", binder=Binder(1, bind), fails=True)))
    tv.set_num_threads(1)
    return bound


X = np.arange(50_000.0)


@pytest.mark.parametrize("engine", ["interpreter", "native"])
@pytest.mark.parametrize("type_", ["f64", "f64[N]"])
def test_constant_and_uniform_operands_are_bound_once(recipes, type_, engine):
    constant = tv.compile("chain(x, 'sn')", {"x": type_}, engine=engine)
    assert np.array_equal(constant(X), -(X * X))
    recipes.clear()
    assert np.array_equal(constant(X), -(X * X))
    assert not recipes

    uniform = tv.compile("chain(x, recipe) if x > 2 else x", {"x": type_, "recipe": "str"}, engine=engine)
    assert np.array_equal(uniform(X, "ns"), np.where(X > 2, X * X, X))
    assert recipes == ["ns"]


def test_bound_operands_may_differ_by_row_and_fail_only_where_reached(recipes):
    program = tv.compile("chain(x, recipe) if x > 0 else x", {"x": "f64", "recipe": "str"})
    x, given = np.array([3.0, 0.0, 2.0, 5.0, 4.0]), ["s", "?", None, "?", "n"]
    assert (program(3.0, "s"), program(0.0, "?"), program(np.zeros(2), "?").tolist()) == (9, 0, [0, 0])
    result = program.run({"x": x, "recipe": given}, errors="none")
    assert tv.to_python(result.outputs["result"]) == [9, 0, None, None, -4]
    assert [(error.index, error.message) for error in result.errors] == [((3,), "no step is called ?")]
    with pytest.raises(tv.EvalError, match="no step") as caught:
        tv.compile("1 + chain(x, 'q')", {"x": "f64"})
    assert caught.value.column == 5


def test_a_method_is_its_function():
    text = "fn twice(x: i64, by: i64) -> i64 = x * by; (s.upper().len(), n.twice(by=3).max(4), x.cast(u8), n.abs() + 1)"
    assert tv.evaluate(text, {"s": "ab", "n": -2, "x": 3.0}) == (2, 4, 3, 3)
    assert tv.evaluate("n" + ".abs()" * 5000, {"n": -2}) == 2
    assert tv.free_names("a.max(b)") == ["a", "b"]
    with pytest.raises(tv.TypeMismatch, match=r"called as wrapping\(...\)"):
        tv.compile("(n + 1).wrapping()", {"n": "u8"})
    with pytest.raises(tv.UnknownName, match="'upper'"):
        tv.compile("s.uper()", {"s": "str"})
