"""None flows through, on scalars, columns and tensors alike."""

import itertools

import numpy as np
import pytest
from differential import column
from oracles.reference import three_valued

import tyval as tv

TRUTHS = list(itertools.product((False, True, None), repeat=2))


def assert_everywhere(source, types, rows, wanted):
    program = tv.compile(source, types)
    columns = {name: column(values, types[name]) for name, values in zip(types, zip(*rows, strict=True), strict=True)}
    assert [program(*row) for row in rows] == wanted
    assert [tv.compile(program.to_source())(*row) for row in rows] == wanted
    assert tv.to_python(program(**columns)) == wanted
    assert tv.to_python(tv.evaluate(source, columns)) == wanted


@pytest.mark.parametrize("operator", ["and", "or", "&", "|"])
def test_three_valued_logic(operator):
    wanted = [three_valued(operator in ("or", "|"), *row) for row in TRUTHS]
    assert_everywhere(f"a {operator} b", {"a": "bool", "b": "bool"}, TRUTHS, wanted)


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("x + 1", [4, None, 1]),
        ("x == None", [False, True, False]),
        ("None != x", [True, False, True]),
        ("missing := None; x == missing", [False, True, False]),
        ("x == (None as u8)", [None, None, None]),
        ("x == None + 1", [None, None, None]),
        ("x < None", [None, None, None]),
        ("x in (3, None)", [True, True, False]),
        ("x not in (None, 0)", [True, False, False]),
        ("blank := (0, None); x in blank", [False, True, True]),
        ("None in (x, 1)", [False, True, False]),
        ("x in (3, None as u8)", [True, None, None]),
        ("x in {3}", [True, None, False]),
        ("x not in {\n  0,\n  None,\n}", [True, False, False]),
        ("x in { t := (3, 4); t }", [True, None, False]),
        ("clip(x, None, 2)", [2, None, 0]),
        ("clip(x, 1, high=None)", [3, None, 1]),
        ("clip(x, None, None)", [3, None, 0]),
        ("clip(x, None as u8, 2)", [None, None, None]),
        ("x in (3, 4)", [True, None, False]),
        ("x is not None", [True, False, True]),
        ("1 if x > 0 else 2", [1, None, 2]),
        ("6 // x if x != 0 else None", [2, None, None]),
        ("default_or(x, 9)", [3, 9, 0]),
        ('"<{x}>"', ["<3>", None, "<0>"]),
        ("match x { 0 => 'none', _ => 'some' }", ["some", None, "none"]),
        ("match x { _ => 1 }", [1, None, 1]),
        ("(x, 5)[1] + default_or(x, 0)", [8, 5, 5]),
        ("fn seven(n: u8) -> u8 = 7\nseven(x)", [7, 7, 7]),
        ("type S = A(u8) | B\nmatch A(x) { A(n) => default_or(n, 1), B => 2 }", [3, 1, 0]),
        ("fn f(n: u8) -> u8 = iterate(n, 0, lambda s: s + 2)\nf(x)", [6, None, 0]),
    ],
)
def test_where_none_goes(source, wanted):
    assert_everywhere(source, {"x": "u8"}, [(3,), (None,), (0,)], wanted)


@pytest.mark.parametrize(
    ("use", "wanted"),
    [
        ("t is None", [False, True, False]),
        ("(t as (i64, f64)) is None", [False, True, False]),
        ("missing(t)", [False, True, False]),
        ("default_or(t, (1, 2.5))[1]", [3.0, 2.5, None]),
        ("match t { (a, b) => 1 }", [1, None, 1]),
    ],
)
def test_a_tuple_that_is_none_is_no_tuple_of_nones(use, wanted):
    source = f"fn missing(t: (u64, f64)) -> bool = t is None\nt := (x, x) if keep else None\n{use}"
    assert_everywhere(source, {"x": "u8", "keep": "bool"}, [(3, True), (3, False), (None, True)], wanted)


def test_a_none_tensor_reaches_what_takes_none():
    types = {"t": "i64[N]", "u": "i64[?]", "keep": "bool"}
    for source, wanted in {
        "default_or(lost, u)": [1, 2],
        "u if u > 1 else lost": [None, 2],
        "lost > 0 or u > 1": [None, True],
        "second(lost * 2, u)": [1, 2],
        "lost + u": None,
    }.items():
        text = f"fn second(a: i64, b: i64) -> i64 = b\nlost := t[:] if keep else cumsum(u)\n{source}"
        program = tv.compile(text.replace("t[:]", "t as i64[?]"), types)
        assert tv.to_python(program(np.arange(2), np.array([1, 2]), None)) == wanted, source


def test_what_lies_under_a_mask_neither_fails_nor_raises_flags():
    x = np.ma.array([4.0, np.nan, 1e300, 0.1, 0.0], mask=[0, 1, 1, 1, 1])
    result = tv.compile("8 // (x as f32 as u8)", {"x": "f64"}).run({"x": x})
    assert (result.outputs["result"].tolist(), result.status) == ([2, None, None, None, None], tv.Status(0))


@pytest.mark.parametrize("source", ["x + 1", "x", "x[::-1][::-1]", "concat((x[:1], x[1:]))", "cumsum(x)"])
def test_a_nullable_output_is_masked_with_zeros_under_the_mask(source):
    x = np.ma.array([1, 77], mask=[0, 1], dtype="u1")
    got = tv.evaluate(source, {"x": x})
    assert (got.mask.tolist(), got.data[1], got.filled()[0]) == ([False, True], 0, got[0])
    assert x.data.tolist() == [1, 77]
    assert isinstance(tv.evaluate(source, {"x": np.ma.array([1, 2])}), np.ma.MaskedArray)


def test_an_output_that_cannot_be_none_is_a_plain_array():
    x = column([1, None], "i64")
    for source in "default_or(x, 0)", "x is None":
        assert type(tv.evaluate(source, {"x": x})) is type(tv.compile(source, {"x": "i64"})(x)) is np.ndarray
    widened = tv.compile("fn f(t: (u8, u8)) -> (u64, u64) = t\nf((x, x))[0]", {"x": "u8"})
    assert type(widened(np.ones(2, "u1"))) is np.ndarray


def test_a_failing_row_becomes_none_in_every_output_and_raises_no_flags():
    program = tv.compile("output a := x as u8\noutput b := 6 // n", {"x": "f64", "n": "i8"})
    inputs = {"x": np.array([1.0, 2.5, -1.0, 4.0]), "n": column([2, 0, 1, None], "i8")}
    result = program.run(inputs, errors="none")
    assert [values.tolist() for values in result.outputs.values()] == [[1, None, None, 4], [3, None, None, None]]
    assert (result.failed.tolist(), result.status) == ([False, True, True, False], tv.Status(0))
    assert [(type(error), error.index) for error in result.errors] == [(tv.EvalError, (1,)), (tv.ConversionError, (2,))]


def test_an_unset_input_of_a_kernel_is_none():
    kernel = tv.compile("output a := x + 1\noutput b := sum(t)", {"x": "u8", "t": "f64[N]"}).kernel()
    assert (kernel.get("a"), kernel.get("b")) == (None, None)
    kernel.set("t", np.ma.array([1.0, 2.0], mask=[0, 1]))
    assert (kernel.get("a"), kernel.get("b")) == (None, 1.0)


@pytest.mark.parametrize(("function", "settling"), [("all", False), ("any", True)])
def test_a_list_of_conditions_is_three_valued(function, settling):
    source, wanted = f"{function}([a, b])", [three_valued(settling, *row) for row in TRUTHS]
    program = tv.compile(source, {"a": "bool", "b": "bool"})
    on_json = tv.compile(f"{function}([o.a, o.b])", {"o": "json"})
    for (a, b), answer in zip(TRUTHS, wanted, strict=True):
        assert program(a, b) is tv.evaluate(source, {"a": a, "b": b}) is on_json({"a": a, "b": b}) is answer
        assert tv.compile(program.specialize({"a": a}).program.to_source())(b) is answer
    assert tv.to_python(program(*[column(values, "bool") for values in zip(*TRUTHS, strict=True)])) == wanted


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("all([x > 0, True])", [True, None, False]),
        ("checks := [x > 0, False]; any(checks)", [True, None, False]),
        ("all([x > 0, True], axis=0)", [True, True, False]),
        ("all(stack((x > 0, True)))", [True, True, False]),
        ("pad([7, 8], 1, x)[0]", [3, None, 0]),
        ("pad([7, 8], 1, x)[1]", [7, 7, 7]),
    ],
)
def test_none_in_a_tensor_made_for_each_row(source, wanted):
    program, rows = tv.compile(source, {"x": "i64"}), [3, None, 0]
    assert list(map(program, rows)) == list(map(tv.compile(program.to_source()), rows)) == wanted
    assert tv.to_python(program(column(rows, "i64"))) == wanted


def test_a_tensor_of_conditions_is_still_reduced():
    flags = column([True, None], "bool")
    assert tv.evaluate("(all(t), all([t, t]))", {"t": flags}) == (True, True)
    program = tv.compile("fn every(t: bool[2]) -> bool = all(t); every([a, b])", {"a": "bool", "b": "bool"})
    assert tv.compile(program.specialize({"a": None}).program.to_source())(True) is True


def test_a_named_list_of_conditions_is_traced():
    traced = tv.compile("checks := [a, True]; all(checks)", {"a": "bool"}).run({"a": None}, trace=True)
    assert traced.outputs["result"] is None and tv.to_python(traced.values["checks"]) == [None, True]


@pytest.mark.parametrize("source", ["x == n", "n != x", "x in (0, n)", "clip(x, n, 2)", "clip(x, 0, n)"])
def test_a_none_that_is_given_is_not_the_literal(source):
    program = tv.compile(source, {"x": "i64", "n": "i64"})
    residual = program.specialize({"n": None}).program
    assert program(1, None) is residual(1) is tv.compile(residual.to_source())(1) is None
    assert tv.evaluate(source, {"x": 1, "n": None}) is None
    assert tv.to_python(tv.evaluate(source, {"x": np.array([1, 2]), "n": None})) == [None, None]


def test_the_literal_tests_every_type_and_shape():
    assert tv.evaluate("(x == None, x != None, x in (1, None))", {"x": None}) == (True, False, True)
    rule = tv.compile("(o.code == None, o.code not in ('', None))", {"o": "json"})
    assert [rule(o) for o in ({}, {"code": ""}, {"code": "X"})] == [(True, False), (False, False), (False, True)]
    grid = np.ma.array([["a", "b"], ["c", "d"]], mask=[[0, 1], [0, 0]])
    assert tv.evaluate("grid == None", {"grid": grid}).tolist() == grid.mask.tolist()
    assert tv.evaluate("(land in {'DE'}, land in ({'DE'}))", {"land": "D"}) == (False, True)


def test_a_builder_takes_none_as_text_does():
    builder = tv.Builder()
    x = builder.input("x", "i64")
    none, conditions = builder.constant(None), builder.constant([x > 0, True])
    made = [x == None, x != none, builder.is_in(x, (1, None)), builder.clip(x, none, 0)]  # noqa: E711
    builder.output("y", (*made, builder.all(conditions), builder.any(conditions), builder.all([x > 0, True])))
    program = builder.build()
    assert program(None) == (True, False, True, None, None, True, None)
    assert program(2) == (False, True, False, 0, True, True, True)


@pytest.mark.parametrize("items", [[1.5, 2.5], ["a", "bc"], [True, False]])
@pytest.mark.parametrize(
    ("source", "before", "after"),
    [
        ("pad(t, ((1, 2),), None)", 1, 2),
        ("concat(([None], t))", 1, 0),
        ("concat((broadcast_to(None, (2,)), t, [None, None]))", 2, 2),
        ("flatten(stack((t, [None, None])))", 0, 2),
        ("flatten(concat(([[None, None]], t[None])))", 2, 0),
    ],
)
def test_layout_puts_none_among_the_elements(items, source, before, after):
    wanted, tensor = [None] * before + items + [None] * after, np.array(items)
    assert tv.to_python(tv.evaluate(source, {"t": tensor}, limits=tv.Limits.untrusted())) == wanted
    program = tv.compile(source, {"t": f"{tv.Type(tensor.dtype)}[2]"})
    residual = program.specialize({"t": tensor}).program
    assert tv.to_python(tv.compile(program.to_source())(tensor)) == wanted
    assert tv.to_python(tv.compile(residual.to_source(), payload=residual.payload)()) == wanted


def test_a_tensor_of_sums_is_padded_with_none():
    padded = tv.evaluate("type S = A(i64) | B; pad(A(t), 1, None)", {"t": np.array([4])})
    assert tv.to_python(padded) == [None, tv.Variant("A", 4), None]
