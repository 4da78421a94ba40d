"""`why` and `reads`."""

import pickle
import random

import numpy as np
import pytest
from oracles.rules import as_data, draw, random_rule

import tyval as tv

TYPES = {"order": "{total: f64, n: i64, land: str, at: {day: date, zone: str}, items: list[{sku: str, qty: i64}]}"}
ORDER = {
    "total": 220.5,
    "n": 0,
    "land": "DE",
    "at": {"day": "2024-02-29"},
    "items": [{"qty": 2}, {"qty": 7}, {"qty": 9}],
}


def why(text, **changes):
    program = tv.compile(text, TYPES)
    first, again = (program.why({"order": ORDER | changes}) for _ in range(2))
    assert (first.steps, str(first)) == (again.steps, str(again))
    return first


def test_only_what_was_reached_is_shown():
    made = why("order.total > 100 or order.land == 'AT'")
    assert (made.steps, made.result, made.error) == ([("order.total", 220.5), ("order.total > 100", True)], True, None)
    assert why("order.total > 100 or order.land == 'AT'", total=None).steps == [
        ("order.total", None),
        ("order.total > 100", None),
        ("order.land", "DE"),
        ("order.land == 'AT'", False),
    ]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("order.total > 100", ["order.total (220.5) > 100 is True"]),
        ("(order.n + 1) * 2 >= (order.n)", ["((order.n + 1) * 2) (2) >= (order.n) (0) is True", "    order.n is 0"]),
        ("(order.n + 1) == 1", ["(order.n + 1) (1) == 1 is True", "    order.n is 0"]),
        ("1 < order.n < order.total", ["1 < order.n (0) < order.total is False"]),
        ("order.at.day.year == 2024", ["order.at.day.year (2024) == 2024 is True", "    order.at.day is 2024-02-29"]),
        ("bar := 100\n(order.total >\n  bar)", ["order.total (220.5) > bar (100) is True", "so the result is True"]),
        ("order.land in {'AT', 'FR'}", ["order.land ('DE') in {'AT', 'FR'} is False"]),
        ("order.items[0].qty is None", ["order.items[0].qty (2) is None is False"]),
        ("1 + 1", ["the result is 2"]),
        (
            "any(i.qty > 5 for i in order.items)",
            [
                "any(i.qty > 5 for i in order.items) is True",
                "    order.items is a list of 3",
                "    i.qty (2) > 5 is False",
                "    i.qty (7) > 5 is True",
            ],
        ),
        (
            "order.land.startswith('A') or matches(order.land, 'E$')",
            [
                "order.land.startswith('A') is False",
                "    order.land is 'DE'",
                "matches(order.land, 'E$') is True",
                "    order.land is 'DE'",
                "so the result is True",
            ],
        ),
        ("abs(order.n) + abs(1) > 0", ["(abs(order.n) + abs(1)) (1) > 0 is True", "    order.n is 0"]),
        ("(order.at).day is None", ["(order.at).day (2024-02-29) is None is False"]),
        (
            "fn f(a: i64) -> i64 = a + 1; order.total > f(order.n)",
            ["order.total (220.5) > f(order.n) (1) is True", "    order.n is 0", "    a is 0", "so the result is True"],
        ),
        ("order.at is None", ["order.at (a record) is None is False"]),
        (
            "order.total as f32 / 2205 == 0.1",
            ["(order.total as f32 / 2205) (0.1) == 0.1 is True", "    order.total is 220.5"],
        ),
        ("order.land in ('#', # or\n  'DE')  # home", ["order.land ('DE') in ('#', 'DE') is True"]),
    ],
)
def test_the_layout(text, lines):
    assert str(why(text)).splitlines() == lines


def test_a_failure_ends_the_steps():
    made = why("order.total > 1 and 100 // order.n > 10")
    assert (made.steps[-1], made.result, made.error.column) == (("order.n", 0), None, 21)
    assert "'order.total'" in str(why("order.total > 1", total="much"))


def test_a_failure_of_any_class_is_the_error():
    program = tv.compile("arange(n)", {"n": int})
    assert [type(program.why({"n": n}).error) for n in (-1, -1, object())] == [tv.ShapeError] * 2 + [tv.TypeMismatch]


def test_steps_do_not_take_a_call_past_its_limit():
    program = tv.compile("n if any(i < 0 for i in range(n)) else n", {"n": int}, limits=tv.Limits(steps=100))
    made = program.why({"n": 1000})
    assert (made.result, made.error) == (program(1000), None)


def test_a_long_search_shows_the_item_that_settles_it():
    lines = str(why("any(i.qty > 98 for i in order.items)", items=[{"qty": n} for n in range(200)])).splitlines()
    assert (len(lines), lines[11], lines[-1]) == (22, "    (81 more)", "    i.qty (99) > 98 is True")


def test_a_long_chain_of_tests_is_laid_out():
    made = tv.compile("flag" + ".default_or(True)" * 1200, {"flag": bool}).why({"flag": False})
    assert (len(made.steps), len(str(made).splitlines())) == (1201, 13)


def test_fields_that_are_not_read_are_not_shown():
    steps = dict(why("sum(i.qty for i in order.items)", land=object(), items=[{"qty": 1, "sku": object()}]).steps)
    assert steps == {"order.items": [{"qty": 1}], "i.qty": 1}


def test_a_long_loop_keeps_the_last_steps_and_its_limit():
    program = tv.compile("sum(i for i in range(n)) > 5", {"n": int}, limits=tv.Limits(steps=50_000))
    made = program.why({"n": 40_000})
    assert (len(made.steps), made.steps[-1][1], made.result) == (2002, True, True)
    assert len(str(made).splitlines()) < 30
    assert isinstance(program.why({"n": 60_000}).error, tv.LimitError)


def test_long_values_take_bounded_memory():
    made = tv.compile("any(s == str(i) for i in range(100))", {"s": str}).why({"s": "x" * 10**6})
    assert sum(len(value) for text, value in made.steps if text == "s" and value is not ...) <= 2**24


def test_programs_of_every_origin():
    text = "fn twice(x: f64) -> f64 = x + x; input k: f64 = 2; twice(k) + sum(w * w) > doc.bar"
    program, inputs = tv.compile(text, {"w": "f64[N]", "doc": "json"}), {"w": np.ones(2), "doc": {"bar": 5}}
    steps = tv.to_python(dict(program.why(inputs).steps))
    assert {name: steps[name] for name in ("x", "w", "doc.bar")} == {"x": 2.0, "w": [1.0, 1.0], "doc.bar": 5}
    assert program.specialize({"k": 1.0}).program.why(inputs).result is False
    assert program.function("twice").why({"x": 4.0}).result == 8.0


def test_columns_and_missing_inputs_are_refused():
    program = tv.compile("x > 1", {"x": float})
    with pytest.raises(tv.TypeMismatch, match="one call"):
        program.why({"x": np.ones(3)})
    with pytest.raises(tv.TypeMismatch, match="missing"):
        program.why({})


def test_text_stays_text():
    made = tv.compile("s == '\x1b[0m<b>'", {"s": str}).why({"s": "\x1b<i>"})
    assert "\x1b" not in str(made) and "<b>" not in made._repr_html_()


@pytest.mark.parametrize("seed", range(40))
def test_each_step_has_pythons_value(seed):
    rule = random_rule(seed)
    order = draw(rule.schema, random.Random(seed))
    made = tv.compile(rule.text, {"o": rule.schema}).why({"o": order})
    for text, value in made.steps:
        if set(tv.free_names(text)) == {"o"} and not isinstance(value, list | dict):
            assert as_data(rule._replace(text=f"({text})").by_eval(order)) == value, text
    assert made.error or made.result == rule.by_eval(order)


@pytest.mark.parametrize(
    ("text", "reads"),
    [
        ("order.total > 100 or order.land == 'AT'", {"order.total", "order.land"}),
        ("order is None or order.at.day.year > n", {"order.at.day", "n"}),
        ("order is None", {"order"}),
        ("order.at", {"order.at"}),
        ("len(order.items)", {"order.items"}),
        ("fn q(i: {sku: str, qty: i64}) -> i64 = i.qty; sum(q(i) for i in order.items)", {"order.items.qty"}),
        ("unused := order.n; 1", set()),
        ("doc.a.b > 1 and doc['c'][n] == 2 and len(doc.d) > 0", {"doc.a.b", "doc.c", "doc.d", "n"}),
        ("doc.a if n > 0 else doc", {"doc.a", "doc", "n"}),
        ("prices['a'].net", {"prices.net"}),
    ],
)
def test_reads(text, reads):
    assert (
        tv.compile(text, TYPES | {"n": int, "doc": "json", "prices": "dict[str, {net: f64, tax: f64}]"}).reads == reads
    )


def test_the_command_shows_why(tyval):
    arguments = "explain", "order.total > bar", "-t", "order={total: f64}", "-t", "bar=i64", "-s", 'order={"total": 3}'
    assert tyval(*arguments, "-s", "bar=2").endswith("why\n  order.total (3.0) > bar (2) is True\n")
    assert tyval(*arguments).endswith("give --set for bar too\n")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("broadcast_to([zfill('1', 100_000)], (400,))", "a tensor of shape [400]"),
        ("(broadcast_to(1, (2, 2, 2)), 1)", "(a tensor of shape [2, 2, 2], 1)"),
        ("[1, 2]", "[1, 2]"),
        ("type S = A(i64) | B; (A(1), B)", "(A(1), B)"),
    ],
)
def test_large_values_are_shown_briefly(text, shown):
    assert str(tv.compile(text).why()) == f"the result is {shown}"


def test_only_the_steps_pickle():
    made = why("sum(i.qty for i in order.items) > 1")
    assert pickle.loads(pickle.dumps(made.steps)) == made.steps
    with pytest.raises(TypeError, match="store its steps"):
        pickle.dumps(made)
