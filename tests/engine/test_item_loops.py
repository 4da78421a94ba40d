"""Comprehensions on columns, where the turns of many rows run together. Python's `eval` is the oracle."""

import random
from types import SimpleNamespace

import numpy as np
import pytest
from oracles.python import python_gives

import tyval as tv

TYPES = {"xs": "list[{price: f64, qty: i64, sku: str, marks: list[i32]}]", "k": "i64", "c": "i64"}


def objects(rows):
    return np.fromiter(rows, object, len(rows))


@pytest.fixture(scope="module")
def orders():
    """With lists that are empty, that fill a batch of turns, and that take several."""
    rng = random.Random(1)

    def item():
        marks = [rng.randrange(9) for _ in range(rng.randrange(4))]
        return SimpleNamespace(price=rng.random(), qty=rng.randrange(5), sku=rng.choice(["a", "Bc", ""]), marks=marks)

    lengths = [rng.choice([0, 0, 1, 3, 9]) for _ in range(1200)] + [63, 64, 65, 200, 256, 257, 1024, 4097, 5000]
    rng.shuffle(lengths)
    return [[item() for _ in range(length)] for length in lengths]


@pytest.mark.parametrize("engine", ["interpreter", "native"])
@pytest.mark.parametrize(
    "text",
    [
        "sum(i.price * i.qty for i in xs if i.sku != 'a')",
        "any(i.qty > k for i in xs)",
        "any(i.price > 0.9995 for i in xs)",
        "all(12 // i.qty > 2 for i in xs if i.qty > 0)",
        "[i.sku.lower() + str(j + k) for j, i in enumerate(xs)]",
        "[(i.qty + c, 7) for i in xs if i.qty > c]",
        "[k for i in xs]",
        "[m + i.qty for i in xs for m in i.marks if m != k]",
        "sum(sum(m * k for m in range(i.qty - 1)) for i in xs)",
        "[any(m == k for m in i.marks) for i in xs if len(i.marks) < 3]",
        "[a.qty - b.qty for a, b in zip(xs, xs[1:])]",
        "[i.qty * 2 for i in reversed(xs)] if k > 3 else [c * c for _ in range(k)]",
        "sum(len(i.sku.upper()) for i in xs) if k == 0 else -1",
    ],
)
def test_python_gives_the_same(orders, text, engine):
    program, ks = tv.compile(text, TYPES, engine=engine), np.arange(len(orders)) % 7
    assert "row by row" not in program.explain()
    wanted = [python_gives(text, {"xs": xs, "k": k, "c": 2}) for xs, k in zip(orders, ks.tolist(), strict=True)]
    assert tv.to_python(program(objects(orders), ks, 2)) == wanted


def test_an_item_after_the_one_that_settles_neither_fails_nor_raises_a_flag():
    rows = objects([[1, 0], [9, 1, 0], [9]] * 400)
    assert tv.compile("any(6 // x > 1 for x in xs)", {"xs": "list[i64]"})(rows).tolist() == [True, True, False] * 400
    wrapping = tv.compile("any(cast(x, i8, overflow='wrap') > 0 for x in xs)", {"xs": "list[i64]"})
    for errors in ("raise", "none"):
        assert wrapping.run({"xs": objects([[1, 300]] * 400)}, errors=errors).status == tv.Status(0)
    assert tv.Status.WRAPPED in wrapping.run({"xs": objects([[1]] * 400 + [[300, 1]])}).status


def test_only_the_rows_with_a_failing_item_fail():
    rows = [[1, 2, 3 * (row % 300)] for row in range(1, 1000)]
    program = tv.compile("[600 // x for x in xs if x != 2]", {"xs": "list[i64]"})
    with pytest.raises(tv.EvalError) as caught:
        program(objects(rows))
    assert caught.value.index == (299,)
    result = program.run({"xs": objects(rows)}, errors="none")
    assert tv.to_python(result.outputs["result"]) == [[600, 600 // row[2]] if row[2] else None for row in rows]


def test_none_among_the_lists_and_the_items():
    rows = objects([None, [None], [None, 5], [1, None], []] * 200)
    program = tv.compile(
        "(any(x > 2 for x in xs), [x + 1 for x in xs], sum(x for x in xs if x > 0))", {"xs": "list[i64]"}
    )
    assert tv.to_python(program(rows)) == (
        [None, None, True, None, False] * 200,
        [None, [None], [None, 6], [2, None], []] * 200,
        [None, 0, 5, 1, 0] * 200,
    )


def test_a_search_over_a_huge_range_ends_with_its_first_find():
    assert tv.compile("any(i > k for i in range(10**15))", {"k": "i64"})(np.arange(3000)).all()


def test_a_limit_on_steps_ends_long_loops():
    program = tv.compile("all(i >= 0 for i in range(k))", {"k": "i64"}, limits=tv.Limits(steps=10_000))
    with pytest.raises(tv.LimitError, match="steps"):
        program(np.full(1000, 10**12))
