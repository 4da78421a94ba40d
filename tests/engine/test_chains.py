"""Chains of float arithmetic, comparisons and selections, beside NumPy doing one operation at a time."""

import random

import numpy as np
import pytest
from differential import configured

import tyval as tv

SPECIALS = [0.0, -0.0, 1.0, -1.0, 0.5, np.inf, -np.inf, np.nan, 1e-40, 3e38]
# Around the tiles of every level, and beyond a block.
LENGTHS = 1, 3, 23, 24, 25, 48, 49, 95, 96, 129, 256, 257, 4500


def least(x, y):
    return np.where(x == y, np.where(np.signbit(x), x, y), np.minimum(x, y))


ORACLE = {**vars(np), "minimum": least, "maximum": lambda x, y: -least(-x, -y)}


class Formulas:
    """Draws text that tyval and NumPy read alike. Parts come up again, so that some values are shared."""

    def __init__(self, seed):
        self.random, self.seen = random.Random(seed), {"real": [], "truth": []}

    def draw(self, kind, depth, leaves, shapes):
        pick = self.random.choice
        if depth <= 0 or self.random.random() < 0.1:
            return pick(self.seen[kind] if self.seen[kind] and self.random.random() < 0.2 else leaves)
        shape = pick(shapes)
        parts = {"x": self.real, "y": self.real, "p": self.truth, "q": self.truth, "s": lambda _: pick("st")}
        wanted = [name for name in parts if f"{{{name}}}" in shape]
        made = shape.format(**{name: parts[name](depth - pick((1, 1, 2))) for name in wanted})
        if len(made) < 60:
            self.seen[kind].append(made)
        return made

    def real(self, depth):
        shapes = [f"({left} {sign} {right})" for sign in "+-*/" for left, right in SIDES]
        shapes += [f"{name}({left}, {right})" for name in ("minimum", "maximum") for left, right in SIDES[1:]]
        shapes += [f"where({{p}}, {left}, {right})" for left, right in (*SIDES, ("{s}", "t"))]
        shapes += [f"{name}({{x}})" for name in ("-", "abs", "sqrt", "floor", "ceil")]
        return self.draw("real", depth, "abc", [*shapes, "({x} * {x})"])

    def truth(self, depth):
        shapes = [
            f"({left} {sign} {right})" for sign in ("<", "<=", ">", ">=", "==", "!=") for left, right in SIDES[1:]
        ]
        shapes += 4 * ["({p} & {q})", "({p} | {q})", "({p} ^ {q})", "(~{p})"]
        return self.draw("truth", depth, ["m", "(a < b)", "(c >= s)", "(t >= b)"], shapes)


SIDES = ("{x}", "{y}"), ("{x}", "{y}"), ("{x}", "{s}"), ("{s}", "{x}")


def inputs_of(dtype, seed):
    rng, rows = np.random.default_rng(seed), max(LENGTHS) + 1
    columns = np.where(rng.random((3, rows)) < 0.3, rng.choice(SPECIALS, (3, rows)), rng.normal(size=(3, rows)))
    return dict(zip("abc", columns.astype(dtype), strict=True), m=rng.random(rows) < 0.5, s=dtype(0.5), t=dtype(-1.25))


def assert_same(program, expected_of, inputs):
    for length in LENGTHS:
        given = {name: value[1 : length + 1] if value.ndim else value for name, value in inputs.items()}
        with np.errstate(all="ignore"):
            expected = expected_of(given)
        made = program(given)
        for ours, theirs in zip(made.values() if isinstance(made, dict) else [made], expected, strict=True):
            assert ours.dtype == theirs.dtype
            assert np.where(ours == ours, ours, True).tobytes() == np.where(theirs == theirs, theirs, True).tobytes()


def check(text, expected_of, dtype, seed):
    inputs = inputs_of(dtype, seed)
    types = {name: "bool" if name == "m" else f"f{8 * inputs[name].itemsize}" for name in tv.free_names(text)}
    program = tv.compile(text, types, engine="interpreter")
    assert_same(lambda given: program(**{name: given[name] for name in types}), expected_of, inputs)


def check_drawn(dtype, seeds):
    for seed in seeds:
        formulas = Formulas(seed)
        text = (formulas.real if seed % 3 else formulas.truth)(2 + seed % 6)
        check(text, lambda given, text=text: [eval(text, ORACLE, given)], dtype, seed)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_drawn_formulas_give_numpys_bits(dtype):
    check_drawn(dtype, range(150))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_many_drawn_formulas_give_numpys_bits(dtype):
    check_drawn(dtype, range(150, 2000))


def test_a_value_that_is_also_a_result_leaves_its_chain():
    def expected(given):
        d = given["a"] - given["b"]
        return d, d > 0, np.where(d > 0, d * d, given["c"] + d)

    check("output d := a - b; output p := d > 0; output e := where(p, d * d, c + d)", expected, np.float64, 0)


@pytest.mark.parametrize(
    "shape", ["({0} * a + {1})", "where(m ^ (a < {1}), {0} + b, c * {1})", "(a - {1}) / (b + c) - ({0})"]
)
def test_a_formula_with_more_operands_than_slots_takes_several_chains(shape):
    text = "a"
    for k in range(45):
        text = shape.format(text, k / 64)
    check(text, lambda given: [eval(text, ORACLE, given)], np.float64, 0)


def test_a_condition_that_guards_a_failure_is_still_a_mask():
    a, n = np.array([1.0, -1.0] * 100), np.array([2, 0] * 100)
    made = tv.evaluate("((10 // n) as f64) * a if a * 2 > 0 else a + 1", {"a": a, "n": n}, engine="interpreter")
    assert made.tolist() == [5.0, 0.0] * 100


def test_a_chain_is_explained_as_its_formula():
    program = tv.compile("d := a - b; where(d > 0, d * c, 1 - c)", dict.fromkeys("abc", "f64[?]"), engine="interpreter")
    assert "chain_f64: t0 := " in program.explain()


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("start", [0, 1, 5])
def test_a_lone_chain_covers_every_row_of_long_arrays(threads, start):
    a, b = np.random.default_rng(0).random((2, 700_003))[:, start:]
    with configured(threads, None):
        assert np.array_equal(tv.evaluate("(a - b) * (a + 2)", {"a": a, "b": b}), (a - b) * (a + 2))
        assert np.array_equal(tv.evaluate("a * 2 > b", {"a": a, "b": b}), a * 2 > b)


def test_a_lone_chain_keeps_the_flags_of_its_scalars():
    program = tv.compile("a * cast(s, f32) + 1", {"a": "f32[?]", "s": "f64"})
    assert program.run({"a": np.ones(500, "f4"), "s": 0.1}).status == tv.Status.INEXACT
