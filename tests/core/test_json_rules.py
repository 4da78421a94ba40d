"""Rules over the data that a service has: large integers, host objects, times and decimals, and what errors show."""

import collections
import dataclasses
import datetime
import enum
import pickle
import types
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pytest
from arrays import objects

import tyval as tv

BIG = 1234567890123456789
DAY, MOMENT = datetime.date(2024, 2, 29), datetime.datetime(2024, 2, 29, 12, 30, 0, 250)


def rule(text, value, types=None, **others):
    """The result of one call, which a second call, a column and the printed program must repeat."""
    program = tv.compile(text, {"o": "json", **(types or {})})
    alone = program(o=value, **others)
    assert program(o=value, **others) == tv.compile(program.to_source())(o=value, **others) == alone
    assert tv.to_python(program(o=objects([value] * 2), **others)) == [alone] * 2
    return alone


def message(text, value):
    with pytest.raises(tv.Error) as caught:
        tv.compile(text, {"o": "json"})(value)
    return caught.value.message


@pytest.mark.parametrize(
    "text",
    [
        "o.id % 100", "o.id + 0", "o.id + o.one", "-o.id", "abs(o.id)", "default_or(o.id, 0)", "o.id if o.ok else 0",
        "max(o.id, 1)", "[o.id, 1][0]", "match o.id { 1 => 0, n => n }", "x: f64 := o.id; x",
    ],
)  # fmt: skip
def test_no_integer_is_rounded_in_silence(text):
    assert "`as i64`" in message(text, {"id": BIG, "one": 1, "ok": True})
    with pytest.raises(tv.EvalError, match="`as i64`"):
        tv.compile(text, {"o": "json"})(pl.Series([f'{{"id": {BIG}, "one": 1, "ok": true}}']))


def test_large_integers_that_need_no_rounding():
    order = {"id": BIG, "round": 2**60}
    assert rule("(o.id as i64) % 100", order) == BIG % 100
    assert rule("o.round / 2", order) == 2**59
    assert rule("fn last(id: u64) -> u64 = id % 100; last(o.id)", order) == BIG % 100
    assert rule(f"match o.id {{ 1 => 'a', {BIG + 1} => 'b', {BIG} => 'c', _ => 'd' }}", order) == "c"
    assert rule("match o.id { 1 => 'a', _ => 'd' }", order) == "d"


@dataclasses.dataclass
class Order:
    total: int
    customer: object

    @property
    def secret(self):
        raise AssertionError("a property ran")

    def __repr__(self):
        raise AssertionError("a method ran")


@dataclasses.dataclass(slots=True, frozen=True)
class Slotted:
    total: int
    customer: object


def of_attrs(**fields):
    return pytest.importorskip("attrs").make_class("Order", list(fields), slots=True)(**fields)


def of_pydantic(**fields):
    return pytest.importorskip("pydantic").create_model("Order", **dict.fromkeys(fields, (object, ...)))(**fields)


HOLDERS = [
    Order,
    Slotted,
    collections.namedtuple("Row", "total customer"),
    types.SimpleNamespace,
    collections.UserDict,
    lambda **fields: types.MappingProxyType(fields),
    lambda **fields: collections.ChainMap({}, fields),
    of_attrs,
    of_pydantic,
]


@pytest.mark.parametrize("make", HOLDERS)
def test_mappings_and_records_are_objects(make):
    order = make(total=200, customer=make(total=1.5, customer=["é"]))
    plain = {"total": 200, "customer": {"total": 1.5, "customer": ["é"]}}
    for text in (
        "o.total > 100 and o.customer.customer[0] == 'é'", "o['customer'].total * 2", "o.absent", "o.count", "len(o)",
        "'total' in o and 'x' not in o.customer", "to_json(o)", "o.customer as str", "o == to_json(o) as json",
    ):  # fmt: skip
        assert rule(text, order) == rule(text, plain), text
    fixed = tv.compile("o.total + x if o.customer != p else 0", {"o": "json", "p": "json", "x": "f64"}).specialize(
        {"o": order}
    )
    assert pickle.loads(pickle.dumps(fixed.program))(p=order, x=1) == 201


def test_one_rule_meets_many_classes():
    program = tv.compile("o.total + 1", {"o": "json"})
    orders = [make(total=at, customer=None) for at, make in enumerate(HOLDERS[:7] * 2)]
    assert [program(order) for order in orders] == list(range(1, 15))


def test_nothing_of_a_host_object_runs():
    assert "property" in message("o.secret", Order(1, None))
    assert "an object" in message("o.customer > 1", Order(1, Order(2, None)))

    class Stranger:
        def __repr__(self):
            raise AssertionError("a method ran")

    assert "o.customer" in message("o.customer.name", Order(1, Stranger()))
    assert "Stranger" in message("o.name", Stranger())


@pytest.mark.parametrize(
    ("value", "name"),
    [
        (DAY, "date"),
        (MOMENT, "datetime"),
        (MOMENT.replace(tzinfo=datetime.UTC), "datetime(us, 'Europe/Berlin')"),
        (MOMENT.time(), "time"),
        (datetime.timedelta(days=-2, microseconds=5), "timedelta"),
        (Decimal("1234567890123456789.01"), "decimal(30, 2)"),
    ],
)
def test_times_and_decimals(value, name):
    order = {"a": value, "b": value, "text": tv.evaluate(f"x as {name} as str", {"x": value}), "many": [value]}
    assert rule(f"o.a as {name}", order) == rule(f"(to_json(o) as json).a as {name}", order) == value
    for text in (
        "o.a == x",
        "x <= o.text",
        "max(o.a, x) == x",
        "default_or(o.a, x) == x",
        "x in o.many",
        "o.a in (x, x)",
    ):
        assert rule(text, order, {"x": name}, x=value) is True, text
    assert rule("o.a == o.b and o.a <= o.b", order) is True


def test_what_times_and_decimals_do_by_themselves():
    class Level(enum.Enum):
        HIGH = "high"

    order = {"day": DAY, "at": MOMENT, "ten": Decimal("10.10"), "nine": Decimal(9), "level": Level.HIGH}
    assert rule("o.day.year == 2024 and o.at.hour == 12 and o.day == '2024-02-29' and o.level == 'high'", order) is True
    assert rule("o.nine < o.ten and o.ten > 10 and o.ten == 10.1 and o.nine in (1, 9)", order) is True
    assert (rule("o.ten as i64", order), rule("o.ten as f64", order), rule("o.ten as str", order)) == (
        10,
        10.1,
        "10.10",
    )
    assert rule("(now - o.at).days", order, {"now": "datetime(s)"}, now=datetime.datetime(2024, 3, 2)) == 1
    assert "`as decimal`" in message("o.ten + o.nine", order)
    assert "order" in message("o.day < o.at", order)
    assert "runs from" in message("o.n as i64", {"n": Decimal("1e999999999")})


@pytest.mark.parametrize(
    "text",
    ["o['s'][0]", "o['s'][-1]", "o['s'][1:3]", "o['s'][-2:]", "o['s'][:99]", "o['s'] + o['t']", "o['s'] + o['t'] + '!'",
     "(o['s'] + o['t'])[2:].upper()", "o['xs'][1:]", "o['xs'] + o['xs']", "o['n'] + o['n'] > 3", "o['s'][o['n']:]"],
)  # fmt: skip
def test_strings_and_arrays_do_as_in_python(text):
    order = {"s": "4é😀1", "t": "x", "xs": [1, "a", None], "n": 2}
    assert rule(text, order) == eval(text, {"o": order})


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("bool", True, 1),
        ("u8", 200, 256),
        ("i64", BIG, 2.5),
        ("f32", 0.5, "0.5"),
        ("f64", 3, True),
        ("date", DAY, 20240229),
        ("list[list[i64]]", [[BIG], None], [[1.5]]),
        ("dict[str, f64]", {"a": 2}, {"a": BIG}),
        ("{a: u8, b: list[str]}", {"a": 1, "b": ["x"]}, {"a": 1.5}),
        ("decimal(4, 2)", Decimal("1.25"), 1.255),
    ],
)
def test_a_value_fills_a_declared_place(name, good, bad):
    for program in (
        tv.compile("o.x", {"o": "json"}, returns=name),
        tv.compile(f"fn same(x: {name}) -> {name} = x; same(o.x)", {"o": "json"}),
        tv.compile(f"fn read(j: json) -> {name} = j.x if j.c else j.x; read(o)", {"o": "json"}),
    ):
        assert (program.outputs["result"], program({"x": good, "c": True})) == (tv.Type(name), good)
        assert program({"c": True}) is None
        with pytest.raises(tv.EvalError):
            program({"x": bad, "c": True})
    with pytest.raises(tv.TypeMismatch):
        tv.compile("o.x", {"o": "json"}, returns=name, strict=True)


@pytest.mark.parametrize(("name", "wanted"), [("vec_i64", [2, 2]), ("set[u8]", {2})])
def test_an_array_fills_a_vec_or_a_set(name, wanted):
    program = tv.compile("o.x", {"o": "json"}, returns=name)
    assert tv.to_python(program({"x": [2, 2.0]})) == wanted
    with pytest.raises(tv.EvalError, match="whole"):
        program({"x": [2.5]})


def test_a_column_of_sums_holds_floats():
    text, documents = "(d as json).a + (d as json).b", ['{"a": 1, "b": 2.5}', "{}"]
    assert tv.evaluate(text, {"d": pa.array(documents)}).equals(pa.array([3.5, None]))
    assert tv.evaluate(text, {"d": pl.Series(documents)}).dtype == pl.Float64
    assert tv.compile("o.a + o.b", {"o": "json"})(objects(documents)).dtype == float
    assert tv.evaluate(text, {"d": pl.Series([*documents, '{"a": "x", "b": "y"}'])}).to_list() == [3.5, None, "xy"]


def test_missing_fields_are_not_approved():
    for text in "all([o.age >= 18, o.kyc == 'ok'])", "all([o.adult, o.known])", "all([o.age >= 18])":
        assert rule(text, {}) is None


@pytest.mark.parametrize(
    "text",
    [
        "o > 1", "o.inner > 1", "o.inner + 1", "o.inner == 'x'", "o.inner or o.inner", "o.inner + o.n", "o.inner < o.n",
        "1 in o", "o.inner in (1, 2)", "o.inner as i64", "o.inner as decimal", "o.inner as date", "o.inner as vec_f64",
        "o.bad > 1", "o.many > 1", "o.many as vec_f64", "to_json(o)", "o as str", "o.inner[1:]", "o.inner.upper()",
        "o.inner as bytes", "x: i64 := o.inner; x", "o.inner as enum(a, b)", "o == o", "sum(o.many)", "int(o.inner)",
        "o.many as list[i64]", "f'{o.inner:.2f}'", "[n + 1 for n in o.many]", "','.join(o.many)",
    ],
)  # fmt: skip
def test_an_error_shows_only_what_was_read(text):
    secret = {"card": "4111"}
    said = message(text, {"inner": secret, "many": [secret], "n": 1, "bad": {4111}, **secret})
    assert not any(part in said for part in ("4111", "card", "json_"))


def test_an_error_says_where_and_what():
    assert (
        message("o.items[1].qty > 0", {"items": [0, {"qty": "2"}]}) == "o.items[1].qty: expected a JSON number, got '2'"
    )
    assert message("len(o['a b'])", {"a b": True}) == "o['a b']: expected a JSON array, object or string, got true"


@pytest.mark.parametrize("text", ["to_json(o)", "o == o", "o in o.customer", "o as str"])
def test_cycles_end(text):
    order = Order(1, [])
    order.customer += [order, order]
    assert "contains itself" in message(text, order)
    assert tv.compile("o.customer[1].customer[0].total", {"o": "json"})(order) == 1


def test_a_list_that_holds_itself_is_no_column():
    cycle = []
    cycle += [cycle, cycle]
    with pytest.raises(tv.Error):
        tv.evaluate("x + 1", {"x": cycle})
