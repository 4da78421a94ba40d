"""Functions on operands of another kind than usual: square brackets, tensors of records, and None among several."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

import tyval as tv

TYPES = {"r": "{id: u8}", "xs": "list[i64]", "t": "i64[N]", "n": "i64", "c": "bool", "e": "decimal(5, 2)", "j": "json"}
VALUES = {"r": {"id": 7}, "xs": [1, 2], "t": [5, 6], "n": 3, "c": True, "e": Decimal("1.50"), "j": 1.5}


def compiled(text):
    return tv.compile(text, {name: TYPES[name] for name in tv.free_names(text)})


def result_of(program):
    return tv.to_python(program(**{name: VALUES[name] for name in program.inputs}))


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("broadcast_to(r, (2,))", [{"id": 7}] * 2),
        ("reshape(xs, (1, 1))", [[[1, 2]]]),
        ("stack((xs, None))", [[1, 2], None]),
        ("not stack((xs, xs[:0]))", [False, True]),
        ("[stack((r, r))]", [[{"id": 7}]] * 2),
        ("{t, 1}", [{5, 1}, {6, 1}]),
        ("{t: 1}", [{5: 1}, {6: 1}]),
        ("index(t as str, '')", [0, 0]),
        ("any(k in ['a', '6'] for k in t as str)", True),
        ("map(t as json, lambda k: k in (1, 5))", [True, False]),
        ("[k in (1, 3, 5, 7, 9) for k in xs]", [True, False]),
        ("[round(e, 1) + k for k in xs]", [Decimal("2.5"), Decimal("3.5")]),
        ("take(stack((xs, xs[:1])), n - 2)", [1]),
        ("take(record(a=t, b=xs), n - 2)", {"a": 6, "b": [1, 2]}),
        ("iterate(n, j, lambda k: e)", "1.50"),
        ("iterate(n, j, lambda k: date(2024, 1, n))", "2024-01-03"),
        ("n * 0.5 == 10**50", False),
        ("-(10**50) != n * 0.5", True),
        ("n * 0.5 in (10**50, 1.5)", True),
        ("2**200 in (n * 0.5, 2.0**200)", True),
        ("2**200 if c else n * 0.5", 2.0**200),
        ("logical_and(10**50, c)", True),
        ("values(record())", []),
        ("[].year", []),
        ("j in [e, e + 1]", True),
        ("j in [e + 1, None]", False),
        ("matches('a1', ['a', 'b'])", [True, False]),
        ("format_u64([5, 5], [2, 10])", ["0b101", "5"]),
        ("from_timestamp([0, 60])", [datetime.fromtimestamp(seconds, UTC) for seconds in (0, 60)]),
        ("timedelta(days=[0, 2], hours=n)", [timedelta(days=days, hours=3) for days in (0, 2)]),
    ],
)
def test_the_value_survives_specializing_and_printing(text, wanted):
    program = compiled(text)
    residual = program.specialize({name: VALUES[name] for name in program.inputs}).program
    for each in program, residual:
        assert result_of(each) == wanted
        assert result_of(tv.compile(each.to_source(), payload=each.payload)) == wanted


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("size([(1, 2)])", "size takes a tensor, which holds no tuples"),
        ("flatten(zip(xs, xs))", "flatten takes a tensor, which holds no tuples"),
        ("[[1.5, None]] as list[f64]", r"an item of a list\[f64\] is a single f64, not a list"),
        ("xs if c else [[1, 2]]", r"an item of a list\[i64\] is a single i64, not a list"),
        ("[] if c else (n,)", "no common type"),
        ("fn f(k: (i64, i64)) -> (i64, i64) = k; f([])", r"\(i64, i64\)"),
        ("scatter([n, n], 0, xs)", r"cannot put a list\[i64\] into i64\[2\]"),
        ("xs in [n, n]", "cannot be compared"),
        ("get(record(a=1), [(1, 2)])", "no common type"),
        ("j as {a: unit}", "got json"),
        ("-stack((r, r))", "takes integers, .* not {id: u8}"),
    ],
)
def test_what_makes_no_sense_is_refused(text, message):
    with pytest.raises(tv.TypeMismatch, match=message):
        compiled(text)


@pytest.mark.parametrize(
    ("text", "fixed", "type_", "wanted"),
    [
        ("diff(t * n)", "t", "i64[?]", [3]),
        ("t + n if c else t[n:]", "c", "i64[?]", [8, 9]),
        ("stack((xs, xs[:1])) if c else broadcast_to(xs, (n,))", "c", "list[i64][?]", [[1, 2], [1]]),
        ("[t for k in xs]", "t", "list[i64][2]", [[5, 5], [6, 6]]),
    ],
)
def test_a_residual_prints_with_its_own_type(text, fixed, type_, wanted):
    residual = compiled(text).specialize({fixed: VALUES[fixed]}).program
    for each in residual, tv.compile(residual.to_source(), payload=residual.payload):
        assert each.outputs == {"result": tv.Type(type_)}
        assert result_of(each) == wanted


@pytest.mark.parametrize(
    "text",
    [
        "stack((listed(n),)) if c else broadcast_to(xs, (n,))",
        "record(a=t * len(listed(n))) if c else record(a=t[n:])",
    ],
)
def test_printed_text_calls_a_host_function_no_more_often(text):
    calls = []

    def listed(n: int) -> list[int]:
        calls.append(n)
        return [n]

    types = {name: TYPES[name] for name in ("c", "n", "xs")} | {"t": "i64[2]"}
    residual = tv.compile(text, types, functions={"listed": listed}).specialize({"c": True}).program
    again = tv.compile(residual.to_source(), payload=residual.payload)
    assert result_of(again) == result_of(residual)
    assert calls == [3, 3]


@pytest.mark.parametrize("text", ["j + []", "[] + j", "j + [1]"])
def test_square_brackets_are_a_tensor_and_join_no_json_array(text):
    with pytest.raises(tv.EvalError, match="number"):
        compiled(text)(j=[1, 2])


@pytest.mark.parametrize("text", ["n + 10**50", "n if c else -(10**50)", "[n, 10**50]", "[-1, 2**127]", "(10**50, 1)"])
def test_an_integer_that_no_type_holds_is_not_rounded_beside_integers(text):
    with pytest.raises(tv.ConversionError, match="does not fit"):
        compiled(text)


def test_a_histogram_has_the_same_edges_for_all_rows():
    with pytest.raises(tv.ShapeError, match="one list for all rows"):
        compiled("histogram(xs, (t, t))")


@pytest.mark.parametrize("engine", ["interpreter", "native"])
@pytest.mark.parametrize(
    ("text", "bad"),
    [
        ("datetime(2024, bad, 1, missing)", 13),
        ("datetime(2024, missing, 1, bad)", 25),
        ("timedelta(days=missing, hours=bad)", 2**62),
        ("timedelta(days=bad, hours=missing)", 2**62),
    ],
)
def test_one_none_among_the_parts_of_a_time_hides_a_bad_part(text, bad, engine):
    program = tv.compile(text, {"bad": "i64", "missing": "i64"}, engine=engine)
    assert program(bad=bad, missing=None) is None
    assert tv.to_python(program(bad=[bad, bad], missing=[None, None])) == [None, None]
    with pytest.raises(tv.EvalError, match=str(bad)) as caught:
        program(bad=[bad, bad], missing=[None, 1])
    assert caught.value.index == (1,)
