"""A None inside the subject of a `match`: the decision tree and the rows in order, against a model of the rule."""

import functools
import random

import numpy as np
import polars as pl
import pytest

import tyval as tv
from tyval._language.check import match_nones, match_tables
from tyval._language.ir.verify import verify

DECLARED = """
type Inner = Zero | One(i64) | Two(bool, i64)
type Outer = Bare | Left(Inner, bool) | Both(Inner, (i64, Inner))
type Top = Only(Outer, Outer, Inner)
type Pair = P(bool, bool)
type Pairs = Q(Pair, bool, Pair)
"""
LITERALS = {"i64": [0, 1], "bool": [True, False], "str": ["", "a"], "f32": [0.0, 0.5], "enum('x', 'y')": ["x", "y"]}
SUMS = {
    "Inner": {"Zero": (), "One": ("i64",), "Two": ("bool", "i64")},
    "Outer": {"Bare": (), "Left": ("Inner", "bool"), "Both": ("Inner", ("i64", "Inner"))},
    "Top": {"Only": ("Outer", "Outer", "Inner")},
    "Pair": {"P": ("bool", "bool")},
    "Pairs": {"Q": ("Pair", "bool", "Pair")},
}
SUBJECTS = [
    ("i64", "bool", "str", "enum('x', 'y')", "f32"),
    (("bool", "i64"), "enum('x', 'y')", ("str", ("i64", "bool"))),
    ("i64", "Inner", "bool", "Inner"),
    ("Inner", "Inner", "Inner"),
    ("bool", "Outer", "Outer"),
    "Top",
    ("Pairs", "bool", "Pairs", "Pairs"),
]


def drawn(rng, type_, share, blank):
    """A value or a pattern, in which each part is `blank` with the chance `share`."""

    def part(of):
        return blank if rng.random() < share else drawn(rng, of, share, blank)

    if isinstance(type_, tuple):
        return tuple(map(part, type_))
    if type_ in SUMS:
        (name,) = rng.choices(list(SUMS[type_]), [1 + 3 * len(fields) ** 2 for fields in SUMS[type_].values()])
        return tv.Variant(name, *map(part, SUMS[type_][name]))
    return rng.choice(LITERALS[type_] + ["no level"] * (blank is ... and "enum" in type_))


def spelled(item, leaf):
    if isinstance(item, tv.Variant):
        return item.name + (spelled(item.fields, leaf) if item.fields else "")
    return f"({', '.join(spelled(part, leaf) for part in item)})" if isinstance(item, tuple) else leaf(item)


def text_of(patterns):
    arms = [spelled(each, lambda leaf: "_" if leaf is ... else repr(leaf)) for each in patterns]
    return "{" + "".join(f"{arm} => {at}, " for at, arm in enumerate(arms)) + "_ => -1}"


def opened(pattern, value, path=()):
    """The outermost tests of a pattern."""
    if not isinstance(pattern, tuple):
        return [] if pattern is ... else [(path, pattern, value)]
    parts = zip(pattern, value or [None] * len(pattern), strict=True)
    return [test for at, pair in enumerate(parts) for test in opened(*pair, (*path, at))]


def narrowed(tests, path):
    """What is left of an arm's tests once the place is known, or None if it disagrees."""
    rest = [test for test in tests if test[0] != path]
    for _, pattern, value in [test for test in tests if test[0] == path]:
        if not isinstance(pattern, tv.Variant):
            return rest if pattern == value else None
        return opened(pattern.fields, value.fields, path) + rest if pattern.name == value.name else None
    return rest


def model(patterns, value):
    arms = {at: opened(pattern, value) for at, pattern in enumerate(patterns)} | {-1: []}
    while tests := arms[first := next(iter(arms))]:
        path, _, found = tests[0]
        if found is None:
            return None
        arms = {at: left for at, own in arms.items() if (left := narrowed(own, path)) is not None}
    return first


@pytest.fixture
def forms(monkeypatch):
    """Compiles a text as a tree, and as rows in both ways of following the tree."""

    def compiled(text, *settings):
        with monkeypatch.context() as patch:
            for setting in settings:
                patch.setattr(*setting)
            program = tv.compile(text)
        verify(program._module)
        return program

    as_tree, as_rows = (match_tables, "_SMALL_TREE", 10**9), (match_tables, "_DEEPEST_TREE", 0)
    ways = [as_tree], [as_rows], [as_rows, (match_nones, "_PLACES_IN_WORD", 0)]
    return lambda text: [compiled(text, *settings) for settings in ways]


@pytest.mark.parametrize("seed", range(35))
def test_every_form_gives_none_where_the_tree_tests_one(seed, forms):
    rng, type_ = random.Random(seed), SUBJECTS[seed % len(SUBJECTS)]
    patterns = [drawn(rng, type_, 0.4, ...) for _ in range(rng.randrange(3, 12))]
    values = [drawn(rng, type_, rng.choice([0.04, 0.15]), None) for _ in range(250)]
    want = [model(patterns, value) for value in values]
    programs = forms(f"{DECLARED}input s: {spelled(type_, str)}\nmatch s {text_of(patterns)}")
    for program in *programs, tv.compile(programs[1].to_source()):
        assert list(map(program, values)) == want
        assert program(None) is None


def test_the_fields_of_the_latest_constructor_go_first(forms):
    variant = functools.partial(tv.Variant, "One")
    head = f"{DECLARED}input a: Inner; input b: Inner; input c: i64\nmatch (a, b, c) "
    for first, want in ("(One(_), One(_), 0) => 0", [None, 2]), ("(_, One(_), 0) => 0, (Zero, _, _) => 0", [2, None]):
        for program in forms(head + f"{{{first}, (One(1), One(1), _) => 1, _ => 2}}"):
            assert [program(variant(5), variant(None), 1), program(variant(None), variant(5), 1)] == want


def test_constructors_that_one_arm_tests_out_of_turn_keep_that_order(forms):
    def left(field):
        return tv.Variant("Left", tv.Variant("One", field), True)

    head = f"{DECLARED}input a: Outer; input b: Outer; input c: i64\nmatch (a, b, c) "
    rest = "(Left(One(_), _), Left(One(_), _), 0) => 0, (Left(One(1), _), Left(One(1), _), _) => 1, _ => 2"
    for first, want in ("", [None, 2]), ("(_, Bare, _) => 0, ", [2, None]):
        for program in forms(f"{head}{{{first}{rest}}}"):
            assert [program(left(5), left(None), 1), program(left(None), left(5), 1)] == want


@pytest.mark.parametrize("type_", ["f8e8m0fnu", "f8e4m3fn", "bf16", "f32", "f64", "i4", "u128"])
def test_every_form_prints_for_any_type_of_number(type_, forms):
    for program in forms(f"input a: {type_}; input b: i64\nmatch (a, b) {{ (_, 3) => 0, (2, 2) => 1, _ => 2 }}"):
        for each in program, tv.compile(program.to_source()):
            assert [each(a, b) for a in (2, None) for b in (2, 5, None)] == [1, 2, None, None, 2, None]


@pytest.mark.parametrize("seed", range(8))
def test_every_form_on_columns_and_tensors(seed, forms):
    rng, shape = random.Random(seed), "[N]" * (seed % 2)
    patterns = [drawn(rng, ("i64", "Inner", "Inner"), 0.35, ...) for _ in range(8)]
    rows = [drawn(rng, ("i64", "bool", "i64", "i64"), 0.15, None) for _ in range(200)]
    zero, one, two = (functools.partial(tv.Variant, name) for name in SUMS["Inner"])
    want = [model(patterns, (a, two(p, b), None if p is None else one(c) if p else zero())) for a, p, b, c in rows]
    types = {"a": "i64", "p": "bool", "b": "i64", "c": "i64"}
    head = DECLARED + "".join(f"input {name}: {type_}{shape}\n" for name, type_ in types.items())
    table = pl.DataFrame(rows, schema=list(types), orient="row")
    for program in forms(f"{head}match (a, Two(p, b), One(c) if p else Zero) {text_of(patterns)}"):
        assert program(*table).to_list() == want
        assert type(program(*[column.to_numpy() for column in table.drop_nulls()])) is np.ndarray


def test_a_table_with_more_places_than_a_word_has_bits():
    rng, type_ = random.Random(1), ("bool",) * 70
    patterns = [drawn(rng, type_, 0.9, ...) for _ in range(40)]
    values = [drawn(rng, type_, 0.02, None) for _ in range(100)]
    program = tv.compile(f"input s: {spelled(type_, str)}\nmatch s {text_of(patterns)}", limits=tv.Limits.untrusted())
    assert list(map(program, values)) == [model(patterns, value) for value in values]


def test_200_rows_over_8_sums_suit_untrusted_limits():
    rng, type_ = random.Random(2), ("Inner",) * 8
    patterns = [drawn(rng, type_, 0.45, ...) for _ in range(220)]
    patterns = [pattern for pattern in patterns if pattern.count(...) < 7][:200]
    values = [drawn(rng, type_, 0.02, None) for _ in range(40)]
    text = f"{DECLARED}input s: {spelled(type_, str)}\nmatch s {text_of(patterns)}"
    assert list(map(tv.compile(text, limits=tv.Limits.untrusted()), values)) == [model(patterns, v) for v in values]
