"""One request at a time: the classes that hold it, what is read of it, and what is said when it is wrong."""

import collections
import dataclasses
import enum
import random
import types
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple, TypedDict

import numpy as np
import pytest

import tyval as tv

FIELDS = {"sku": str, "qty": int, "price": float, "taxable": bool}
ROWS = [("é-1", 2, 9.5, True), ("b", 7, 1.0, False), ("c", 1, 0.25, True)]
TAXED = "sum(i.price * i.qty + len(i.sku) for i in items if i.taxable)"


def pydantic_model():
    return pytest.importorskip("pydantic").create_model("Item", **{name: (t, ...) for name, t in FIELDS.items()})


def attrs_class(slots):
    attrs = pytest.importorskip("attrs")
    return attrs.make_class("Item", {name: attrs.field(type=t) for name, t in FIELDS.items()}, slots=slots)


CLASSES = {
    "dataclass": lambda: dataclasses.make_dataclass("Item", FIELDS.items()),
    "slots": lambda: dataclasses.make_dataclass("Item", FIELDS.items(), slots=True),
    "named tuple": lambda: NamedTuple("Item", list(FIELDS.items())),
    "TypedDict": lambda: TypedDict("Item", FIELDS),
    "pydantic": pydantic_model,
    "attrs": lambda: attrs_class(False),
    "attrs with slots": lambda: attrs_class(True),
}


@dataclasses.dataclass
class Item:
    sku: str
    qty: Annotated[int, tv.Type("u16")] = 1


@dataclasses.dataclass
class Order:
    items: list[Item]
    card: str = "4111 1111"
    total: Decimal = Decimal(0)
    placed: date | None = None
    tier: Literal["free", "pro"] = "free"
    stock: dict[str, list[int]] = dataclasses.field(default_factory=dict)
    extra: Any = None
    parent: "Order | None" = None


def twice(call, *arguments):
    """The second call takes the short way."""
    first, second = call(*arguments), call(*arguments)
    assert repr(first) == repr(second)
    return second


def refusal(text, order):
    program = tv.compile(text, {"order": Order})
    program(Order([Item("a")] * 4, stock={"k": [1]}, placed=date.min))
    with pytest.raises(tv.ConversionError) as caught:
        program(order)
    assert "4111" not in str(caught.value)
    return caught.value.message


@pytest.mark.parametrize("kind", CLASSES)
def test_each_kind_of_class_is_a_record(kind):
    class_ = CLASSES[kind]()
    assert tv.Type(class_) == tv.Type("{sku: str, qty: i64, price: f64, taxable: bool}")
    program, entries = tv.compile(TAXED, {"items": list[class_]}), [dict(zip(FIELDS, row, strict=True)) for row in ROWS]
    holders = [class_, lambda **entry: types.MappingProxyType(entry), types.SimpleNamespace, dict]
    for holder in holders:
        assert twice(program, [holder(**entry) for entry in entries]) == 23.25
    assert twice(program, [holder(**entry) for holder, entry in zip(holders, entries, strict=False)]) == 23.25


@pytest.mark.parametrize("slots", [False, True])
def test_attributes_are_read_whatever_has_been_done_to_them(slots):
    class_ = dataclasses.make_dataclass("Pair", [("a", int), ("b", int)], slots=slots)
    program, pair = tv.compile("(p.a, p.b)", {"p": class_}), class_(1, 2)
    assert twice(program, pair) == (1, 2)
    backwards = class_.__new__(class_)
    backwards.b = 4
    assert program(backwards) == (None, 4)
    backwards.a = 3
    assert program(backwards) == (3, 4)
    del pair.a
    assert twice(program, pair) == (None, 2)
    if not slots:
        vars(pair)["a"] = 5
        crowded = class_(6, 7)
        for number in range(100):
            setattr(crowded, f"more{number}", number)
        assert (program(pair), program(crowded), program(class_(8, 9))) == ((5, 2), (6, 7), (8, 9))
    class_.b = property(lambda self: pytest.fail("a property ran"))
    with pytest.raises(tv.ConversionError, match=r"p\.b.*is a property"):
        program(backwards)


def test_no_code_of_a_host_object_runs():
    ran = []

    def noted(name, default):
        return lambda *arguments: ran.append(name) or default(*arguments)

    hooks = {name: noted(name, getattr(object, name)) for name in ("__repr__", "__eq__", "__str__")}
    hooks |= {
        name: noted(name, lambda *_: 1) for name in ("__getattr__", "__len__", "__bool__", "__iter__", "__index__")
    }
    hooks["qty"] = property(noted("qty", lambda _: 1))
    watched = dataclasses.make_dataclass("Watched", [("sku", str)], namespace=hooks, eq=False, repr=False)
    order = Order([watched("a")])
    assert twice(tv.compile("order.items[0].sku if order.items[0] else ''", {"order": Order}), order) == "a"
    assert "is a property" in refusal("order.items[0].qty", order)
    assert "got a Watched" in refusal("order.items[0].sku", Order([Item(watched("a"))]))
    counts = collections.defaultdict(noted("__missing__", int))
    assert tv.compile("p.a", {"p": "{a: i64}"})(counts) is None
    assert not ran


@pytest.mark.parametrize(
    "text, changes, parts",
    [
        ("sum(i.qty for i in order.items)", {"items": [None] * 3 + [Item("b", "x")]}, ["items[3].qty", "'x'", "u16"]),
        ("sum(i.qty for i in order.items)", {"items": [Item("a", 70_000)]}, ["order.items[0].qty", "70000", "u16"]),
        ("sum(i.qty for i in order.items)", {"items": [Item("a", 1.5)]}, ["order.items[0].qty", "1.5", "u16"]),
        ("order.items[0].qty", {"items": [{"qty": {"card": "4111"}}]}, ["order.items[0].qty", "u16", "got a dict"]),
        ("order.items[0].qty", {"items": [7]}, ["order.items[0]", "a mapping", "the int 7"]),
        ("len(order.items)", {"items": {"card": "4111"}}, ["order.items", "expected list[", "got a dict"]),
        ("sum(order.stock['k'])", {"stock": {"k": [1, [2]]}}, ["order.stock['k'][1]", "i64", "a list of 1"]),
        ("order.placed.year", {"placed": "soon"}, ["order.placed", "'soon'", "date"]),
        ("order.tier == 'pro'", {"tier": "gold"}, ["order.tier", "'gold'"]),
        ("order.total > 1", {"total": Decimal("0.12345678")}, ["order.total", "0.12345678", "decimal(38, 6)"]),
    ],
)  # fmt: skip
def test_a_wrong_value_gives_its_path_what_was_expected_and_what_came(text, changes, parts):
    message = refusal(text, Order(**{"items": [], **changes}))
    assert [part for part in parts if part not in message] == [], message


@pytest.mark.parametrize(
    "text, advice",
    [
        ("order.totl", "did you mean 'total'?"),
        ("[i.qtty for i in order.items]", "did you mean 'qty'?"),
        ("order.items.qty", "write [x.qty for x in ...]"),
        ("order.stock.k", "write ['k'] or .get('k')"),
        ("order.items.length", "write len(x)"),
        ("'card' in order", "is None"),
        ("len(order.items) or 1", "default_or(x, 0)"),
        ("map(str, order.items)", "[str(x) for x in xs]"),
        ("next(i for i in order.items)", ".get(0)"),
        ("order.total is True", "never True or False"),
    ],
)
def test_a_mistake_in_a_rule_gets_advice(text, advice):
    with pytest.raises(tv.Error) as caught:
        tv.compile(text, {"order": Order})
    assert advice in caught.value.message


def test_cyclic_and_deep_data_end_quickly():
    order = Order([])
    order.parent, order.extra, deep = order, [], []
    order.extra.append(order.extra)
    for _ in range(100_000):
        deep = [deep]

    def run(text, given=order):
        return tv.compile(text, {"order": Order}, limits=tv.Limits.untrusted())(given)

    assert run("order.parent.parent.parent.card") == order.card
    assert run("len(order.extra[0][0])") == run("len(order.extra)", Order([], extra=deep)) == 1
    for text in (
        "to_json(order.extra)",
        "order.extra == order.extra[0]",
        "order as str",
        "order.extra as list[list[i64]]",
    ):
        for given in order, Order([], extra=deep):
            with pytest.raises((tv.EvalError, tv.LimitError)):
                run(text, given)


def test_shared_lists_count_as_often_as_they_are_read():
    cube = [[[1] * 2000] * 2000] * 2000
    program = tv.compile("c[0][0][0]", {"c": list[list[list[int]]]}, limits=tv.Limits.untrusted())
    assert program([[[5]]]) == 5
    with pytest.raises(tv.LimitError, match="reading the input c"):
        program(cube)


def test_a_list_too_long_for_memory_fails_at_once():
    with pytest.raises((MemoryError, tv.LimitError)):
        tv.compile("list(range(n))", {"n": int})(10**15)


def test_run_reports_the_same_flags_the_second_time():
    program = tv.compile("output y := x + o.a; output z := [x]", {"x": "f32", "o": "{a: f32}"})
    scalars = tv.compile("(x + o.a, n as f32)", {"x": "f32", "o": "{a: f32}", "n": "i64"})
    exact = {"x": 0.5, "o": {"a": 1.0}, "n": 1}
    for changes in {}, {"x": 0.1}, {"o": {"a": 0.1}}, {"n": 2**24 + 1}, {}:
        result = twice(scalars.run, exact | changes)
        assert result.status == (tv.Status.INEXACT if changes else tv.Status(0))
        assert (result.failed, result.errors, result.values, result.statuses) == (False, [], {}, {})
    assert twice(program.run, exact).outputs["y"] == 1.5


def test_a_result_is_the_callers_own():
    program = tv.compile("{'codes': [1, 2] + xs, 'more': '[1]' as json}", {"xs": list[int]})
    for _ in range(3):
        made = program([3])
        assert made == {"codes": [1, 2, 3], "more": [1]}
        made["codes"].clear()
        made["more"].clear()


def test_whole_numbers_and_short_texts_in_the_scalar_loop():
    rng, program = random.Random(0), tv.compile("(n * 1.0, a == b, a != b)", {"n": int, "a": str, "b": str})
    for n in (sign * 2**53 + step for sign in (0, 1, -1) for step in (-1, 0, 1)):
        for length in 0, 1, 8, 9, 17, 64, 65:
            a, b = ("x" * length + rng.choice(("", "é", "e")) for _ in "ab")
            result = twice(program.run, {"n": n, "a": a, "b": b})
            assert result.outputs["result"] == (float(n), a == b, a != b)
            assert (tv.Status.INEXACT in result.status) == (float(n) != n)


def test_times_and_levels_in_a_request():
    rng, level = random.Random(0), enum.Enum("Level", [f"L{number}" for number in range(300)])
    span = (datetime.max - datetime.min) // timedelta(microseconds=1)
    moments = [
        datetime.min + timedelta(microseconds=at) for at in (0, span, *(rng.randrange(span) for _ in range(500)))
    ]
    days, members = [moment.date() for moment in moments], rng.choices(list(level), k=500)
    program = tv.compile("(a, b, c)", {"a": list[datetime], "b": list[date], "c": list[level]})
    assert twice(program, moments, days, members) == (moments, days, [member.name for member in members])
    with pytest.raises(tv.ConversionError, match=r"a\[0\]"):
        program([datetime(2024, 1, 1, tzinfo=UTC)], [], [])
    merged = tv.compile("(len(d), d['L0'])", {"d": dict[level, int]})
    assert twice(merged, {level.L0: 1, "L0": 2}) == (1, 2)


Point = collections.namedtuple("Point", "x y")


@pytest.mark.parametrize(
    "text, given, expected",
    [
        ("2 in v", {1, 2}, True),
        ("v | {'b'}", frozenset("a"), {"a", "b"}),
        ("(1, 'a') in v", {(1, "a"), (2, "b")}, True),
        ("len(v)", set(), 0),
        ("v or 'guest'", None, "guest"),
        ("(v.a, v[0], v.get('a', 1), sum(x.n for x in v))", None, (None,) * 4),
        ("v.x + v.y", Point(1, 2), 3),
        ("v[0] + v[1]", Point(1, 2), 3),
        ("sum(p.x for p in v)", [Point(1, 2), Point(3, 4)], 4),
        ("sum(i.qty for i in v)", [Item("a", 2), Item("b", 3)], 5),
        ("len(v)", [4, 5, 6], 3),
        ("v[0] if v else 0", [4, 5], 4),
        ("v[7]", {7: "seven"}, "seven"),
        ("'yes' if v.tags and not v.name else 'no'", {"tags": [0], "name": ""}, "yes"),
        (
            "[bool(x) for x in v.xs]",
            {"xs": [{}, {"a": 1}, [], "a", False, None]},
            [False, True, False, True, False, None],
        ),
    ],
)
def test_evaluate_takes_pythons_values(text, given, expected):
    assert twice(tv.evaluate, text, {"v": given}) == expected


def test_json_text_serves_as_a_condition_too():
    documents = ['{"a": [ ]}', '{"a": [0]}', '{"a": {}}', '{"a": ""}', '{"a": " "}', '{"a": true}', "{}"]
    program = tv.compile("not j.a", {"j": "json"})
    assert tv.to_python(program(np.array(documents))) == [True, False, True, True, False, False, None]
    with pytest.raises(tv.EvalError, match=r"j\.a: expected a JSON true or false"):
        program(np.array(['{"a": 0}']))


@pytest.mark.parametrize("text", ["sum(items.price)", "sum(items.price * 2)"])
def test_a_total_over_rows_that_are_arrays_is_refused(text):
    program = tv.compile(text, {"items": "json[N]"})
    assert program([{"price": 1}, {}, {"price": 2}]) == 3 * (1 + ("*" in text))
    with pytest.raises(tv.EvalError, match="write a comprehension"):
        program([[{"price": 1}, {"price": 2}], [{"price": 5}]])


def test_convert():
    assert tv.convert(Item("a", 2), "{sku: str, qty: f32}") == {"sku": "a", "qty": 2.0}
    assert tv.convert(Item("a", 2), "str") == '{"sku":"a","qty":2}'
    assert tv.convert(Item("a", 2), "json") == {"sku": "a", "qty": 2}
    assert tv.convert({1, 2}, "set[f64]") == {1.0, 2.0}
    assert tv.convert('{"a": [1]}', "dict[str, list[u8]]") == {"a": [1]}
    with pytest.raises(tv.ConversionError, match="300"):
        tv.convert([1, 300], "list[u8]")


def test_the_builder():
    b = tv.Builder()
    order = b.input("order", Order)
    many = b.filter(lambda item: item.qty > 1, order.items)
    b.output("count", b.sum(b.map(many, lambda item: item.qty)))
    b.output("last", b.max(order.items, key=lambda item: item["sku"]).sku)
    b.output("known", b.is_in(order.card, {"1", "2"}))
    b.output("rate", b.get({"free": 0, "pro": 5}, order.tier))
    b.output("both", b.record(card=order.card, keys=b.keys(order.stock)))
    assert b.build()(Order([Item("b", 2), Item("c"), Item("a", 3)], "2", tier="pro", stock={"k": []})) == {
        "count": 5, "last": "c", "known": True, "rate": 5, "both": {"card": "2", "keys": ["k"]},
    }  # fmt: skip
    with pytest.raises(AttributeError, match="did you mean 'card'"):
        _ = order.cart


def test_a_class_is_read_again_while_a_name_in_it_is_undefined(monkeypatch):
    class_ = dataclasses.make_dataclass("Early", [("late", "Late")])
    class_.__module__ = __name__
    assert tv.Type(class_) == tv.Type("{late: handle}")
    monkeypatch.setitem(globals(), "Late", int)
    assert tv.Type(class_) == tv.Type("{late: i64}")
