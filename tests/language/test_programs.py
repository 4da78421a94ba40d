"""Functions, sums, shapes and limits."""

import numpy as np
import pytest
from arrays import objects
from differential import column

import tyval as tv

FIBONACCI = "fn fib(n: u8) -> u64 = n if n < 2 else fib(n - 1) + fib(n - 2)\n"
PARITY = """
fn even(n: u64) -> bool = True if n == 0 else odd(n - 1)
fn odd(n: u64) -> bool = match n { 0 => False, _ => { m := n - 1; even(m) } }
"""
DISCOUNTS = """
type Discount = Nothing | Flat(u64) | Percent(u8)
fn apply(d: Discount, x: u64) -> u64 = match d {
    Nothing => x, Flat(n) => x - min(x, n), Percent(p) => x - x * p // 100,
}
"""
DOT = "fn dot[N](a: f64[N], b: f64[N]) -> f64 = sum(a * b)\n"


def test_recursion_on_scalars_and_columns():
    program = tv.compile(FIBONACCI + "fib(n)", {"n": "u8"})
    assert program(20) == 6765
    assert program(np.arange(8, dtype="u1").reshape(2, 4)).tolist() == [[0, 1, 1, 2], [3, 5, 8, 13]]


@pytest.mark.parametrize("n", [1_000_001, column([1_000_001, None], "u64")])
def test_tail_calls_take_no_space(n):
    program = tv.compile(PARITY + "odd(n)", {"n": "u64"}, limits=tv.Limits(call_depth=10))
    assert tv.to_python(program(n)) in (True, [True, None])


@pytest.mark.parametrize(
    "function",
    [
        "fn f(n: i64, t: (u8, str)) -> (u8, str) = t if n == 0 else f(n - 1, t)\nf(n, (1, 'a'))[0]",
        "fn f(n: i64, t: (u8, u8)) -> u8 = match t { (a, b) => a if n == 0 else f(n - 1, (b, a)) }\nf(n, (1, 2))",
        "fn f(n: i64) -> bool = n == 0 or f(n - 1)\nf(n)",
        "fn f(n: i64, t: i64[2]) -> i64 = t[0] if n == 0 else f(n - 1, t + 0)\nf(n, [1, 2])",
    ],
)
def test_other_tail_positions(function):
    assert tv.compile(function, {"n": "i64"}, limits=tv.Limits(call_depth=10))(1000) == 1


@pytest.mark.parametrize("n", [1, np.arange(3)])
@pytest.mark.parametrize(
    ("source", "limits", "field"),
    [
        ("fn f(n: i64) -> i64 = 1 + f(n)\nf(n)", tv.Limits(), "call_depth"),
        ("fn f(n: i64) -> i64 = sum(map([n], f))\nf(n)", tv.Limits(), "call_depth"),
        ("fn f(n: i64) -> i64 = fold([n], 0, lambda a, b: f(b))\nf(n)", tv.Limits(), "call_depth"),
        ("fn f(n: i64) -> i64 = f(n)\nf(n)", tv.Limits(steps=10_000), "steps"),
        ("iterate(10**15, n, lambda s: s)", tv.Limits(steps=10_000), "steps"),
        ("sum(arange(10**6 + n))", tv.Limits(memory=10**6), "memory"),
        ("len(iterate(60 + n, 'ab', lambda s: s + s))", tv.Limits(memory=10**6), "memory"),
    ],
)
def test_limits_stop_a_program(source, limits, field, n):
    program = tv.compile(source, {"n": "i64"}, limits=limits)
    for errors in "raise", "none":
        with pytest.raises(tv.LimitError) as caught:
            program.run({"n": n}, errors=errors)
        assert caught.value.field == field


def test_deep_recursion_needs_no_c_stack():
    source = "fn depth(n: i64) -> i64 = 0 if n == 0 else 1 + depth(n - 1)\ndepth(n)"
    assert tv.compile(source, {"n": "i64"}, limits=tv.Limits(call_depth=2_000_000))(1_000_000) == 1_000_000


def test_a_chain_of_ten_thousand_functions():
    lines = [f"fn f{at}(x: i64) -> i64 = f{at + 1}(x) + 1" for at in range(10_000)]
    program = tv.compile("\n".join([*lines, "fn f10000(x: i64) -> i64 = x", "f0(x)"]), {"x": "i64"})
    assert program(5) == 10_005
    assert program(np.arange(2)).tolist() == [10_000, 10_001]


def test_inlining_does_not_explode():
    lines = [f"fn f{at}(x: i64) -> i64 = f{at + 1}(x) if x > {at} else f{at + 1}(x + 1)" for at in range(60)]
    assert tv.compile("\n".join([*lines, "fn f60(x: i64) -> i64 = x", "f0(x)"]), {"x": "i64"})(0) == 60


def test_a_function_as_a_program():
    program = tv.compile(FIBONACCI + DOT + "0")
    assert program.function("fib").inputs == {"n": tv.Type("u8")}
    assert program.function("fib")(n=10) == 55
    assert program.function("dot")(np.arange(3.0), np.arange(3.0)) == 5
    with pytest.raises(tv.UnknownName, match="fib"):
        program.function("fob")


def test_sums_in_and_out():
    apply = tv.compile(DISCOUNTS + "0").function("apply")
    discounts = [tv.Variant("Nothing"), tv.Variant("Flat", 300), tv.Variant("Percent", 10), None]
    assert [apply(discount, 200) for discount in discounts] == [200, 0, 180, None]
    assert apply(objects(discounts), 200).tolist() == [200, 0, 180, None]
    assert tv.compile(DISCOUNTS + "input d: Discount\nd")(objects(discounts)).tolist() == discounts
    for bad in tv.Variant("Flot", 1), tv.Variant("Flat"), tv.Variant("Percent", 300), 5:
        for given in bad, objects([discounts[0], bad]):
            with pytest.raises(tv.Error, match="input 'd'"):
                apply(given, 200)


def test_a_sum_within_a_constructor_that_was_not_chosen():
    source = """
    type Inner = A(u8) | B
    type Outer = Plain(i32) | Nested(Inner, (str, u8))
    Nested(A(n as u8), ('a', 1)) if n < 9 else Plain(n * 1000)
    """
    program = tv.compile(source, {"n": "i32"})
    wanted = [tv.Variant("Nested", tv.Variant("A", 3), ("a", 1)), tv.Variant("Plain", 77_000)]
    assert [program(3), program(77)] == program(np.array([3, 77], "i4")).tolist() == wanted


def test_columns_of_tuples():
    program = tv.compile("input t: (u8, (str, f64))\n(t[1][0], t[0] + t[1][1])")
    assert program((1, ("a", 0.5))) == ("a", 1.5)
    for given in objects([(1, ("a", 0.5)), (2, ("a", 0.5))]), (np.array([1, 2]), ("a", 0.5)):
        assert [field.tolist() for field in program(given)] == [["a", "a"], [1.5, 2.5]]


def test_a_none_in_a_column_of_tuples():
    program = tv.compile("input t: (u8, u8)\nt is None")
    assert program(objects([(1, 2), None, (None, None)])).tolist() == [False, True, False]
    rows = [tv.Variant("Holds", fields) for fields in ((1, 2), None, (None, None))]
    assert tv.compile("type S = Holds((u8, u8))\ninput s: S\ns")(objects(rows)).tolist() == rows


def test_a_missing_case_is_named():
    with pytest.raises(tv.TypeMismatch, match=r"no arm for \(Percent\(_\), False\)"):
        tv.compile(
            DISCOUNTS + "match (Nothing, b) { (_, True) => 0, (Nothing, _) => 1, (Flat(_), _) => 2 }", {"b": bool}
        )


def test_functions_that_do_not_recurse_stay_in_the_block_loop():
    # A call that is made row by row costs a step, and the block loop takes none.
    source = DISCOUNTS + "fn both(x: u64) -> (u64, u64) = (x, apply(Flat(5) if x > 9 else Percent(50), x))\nboth(x)[1]"
    x = np.arange(5000, dtype="u8")
    program = tv.compile(source, {"x": "u64"}, limits=tv.Limits(steps=10))
    assert np.array_equal(program(x), np.where(x > 9, x - 5, x - x // 2))
    assert "row by row" not in program.explain()


def test_shape_variables_are_solved():
    program = tv.compile("input x: f64[2 * N + 1]\n(N, x[:N] as f64[N], concat((x, x)))")
    assert str(program.outputs["result"].fields[2]).replace(" ", "") == "f64[4*N+2]"
    count, half, double = program(np.arange(7.0))
    assert (count, half.tolist(), double.shape) == (3, [0, 1, 2], (14,))
    with pytest.raises(tv.ShapeError, match=r"2 ?\* ?N \+ 1"):
        program(np.arange(8.0))


def test_a_shape_error_names_both_shapes_and_where_the_variable_was_bound():
    with pytest.raises(tv.ShapeError, match=r"(?s)(?=.*\bN\b)(?=.*\b3\b)(?=.*\b4\b)(?=.*argument a)"):
        tv.compile(DOT + "dot(x, y)", {"x": "f64[3]", "y": "f64[4]"})
    for program in tv.compile(DOT + "dot(a, b)", {"a": "f64[?]", "b": "f64[?]"}), tv.compile(DOT + "0").function("dot"):
        with pytest.raises(tv.ShapeError, match=r"(?s)(?=.*\bN\b)(?=.*\b3\b)(?=.*\b4\b)(?=.*\ba\b)"):
            program(np.zeros(3), np.zeros(4))
    with pytest.raises(tv.ShapeError, match=r"\[3\] \(of x\) and \[4\] \(of y\) do not broadcast"):
        tv.evaluate("2 * sum(x + y)", {"x": np.zeros(3), "y": np.zeros(4)})


@pytest.mark.parametrize("use", ["x + y", "pair(x, y)[0]", "((x, y) if x > y else (y, x))[1]"])
def test_a_variable_never_stretches(use):
    program = tv.compile(f"fn pair(a: f64, b: f64) -> (f64, f64) = (a, b)\n{use}", {"x": "f64[N]", "y": "f64[?]"})
    for form in program, tv.compile(program.to_source()):
        assert form.outputs == {"result": tv.Type("f64[N]")}
        assert form(np.zeros(3), np.zeros(1)).shape == (3,)
        with pytest.raises(tv.ShapeError):
            form(np.zeros(1), np.zeros(3))


def test_a_negative_dimension_is_found_when_it_binds():
    program = tv.compile("fn tail[N](t: f64[N]) -> f64[N - 1] = t[1:]\ntail(x)", {"x": "f64[?]"})
    assert program(np.arange(3.0)).tolist() == [1, 2]
    with pytest.raises(tv.ShapeError, match="negative"):
        program(np.zeros(0))


def test_loops_over_rows():
    x = np.arange(6).reshape(3, 2)
    assert tv.evaluate("scan(x, [0, 0], lambda s, row: s + row)", {"x": x}).tolist() == x.cumsum(0).tolist()
    assert tv.evaluate("tabulate(3, lambda i: x[i] * i)", {"x": x}).tolist() == [[0, 0], [2, 3], [8, 10]]
    assert tv.evaluate("iterate(10, (0, 1), lambda s: (s[1], s[0] + s[1]))") == (55, 89)
    assert tv.evaluate("iterate(n, 7, lambda s: s + 1)", {"n": -1}) == 7


def test_a_kernel_runs_a_scan_afresh():
    kernel = tv.compile("sum(scan([1, 2], 0, lambda s, item: s + item * n))", {"n": "i64"}).kernel()
    for n in 1, 10, 2:
        kernel.set("n", n)
        assert kernel.get("result") == 4 * n


def test_a_value_that_is_dropped_fails_at_the_lowest_row():
    with pytest.raises(tv.EvalError) as caught:
        tv.evaluate("(1 // (x - 2), 1 // (x - 1))[1]", {"x": np.arange(4)})
    assert caught.value.index == (1,)


def test_the_printer_keeps_policies_in_indices_and_lambdas():
    source = "wrapping(x + 1)[checked(n - 1):][saturating(n - 1)] + fold(x, wrapping(n * 2), lambda s, i: s + i)"
    program = tv.compile(source, {"x": "i64[N]", "n": "i64"})
    assert tv.compile(program.to_source())(np.arange(4), 2) == program(np.arange(4), 2) == 13


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("iterate(2, b, lambda v: v * a)", [8.0, 18.0]),
        ("iterate(0, b, lambda v: v * a)", [2.0, 2.0]),
        ("fold(stack((a, a)), b, lambda total, row: total + row)", [6.0, 8.0]),
        ("scan(a, b, lambda v, e: v + e * a)", [[6.0, 8.0], [12.0, 17.0]]),
        ("iterate(2, (b, b), lambda p: (p[0] + 1, p[1] * a))", (4.0, [8.0, 18.0])),
    ],
)
def test_a_typed_start_takes_the_shape_of_the_body(source, wanted):
    assert tv.to_python(tv.evaluate(source, {"a": np.array([2.0, 3.0]), "b": np.float64(2)})) == wanted


@pytest.mark.parametrize("shape", [(0, 2), (0, 3, 1), (2, 0)])
def test_a_scan_has_its_states_shape_without_a_turn(shape):
    a = np.zeros(shape)
    assert tv.evaluate("scan(a, 0, lambda s, v: s + v)", {"a": a}).shape == shape
    pair = tv.evaluate("scan(a, (0, 0), lambda s, v: (s[0] + v, s[1] + 1))", {"a": np.ma.array(a, mask=False)})
    assert [part.shape for part in pair] == [shape, shape[:1]]
