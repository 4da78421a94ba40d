"""Records, lists, sets, dicts and comprehensions. Python's `eval` is the oracle."""

import dataclasses
import pickle
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pytest
from oracles.python import python_gives

import tyval as tv
from tyval._language.ir.verify import verify


@dataclasses.dataclass
class Item:
    sku: str
    price: Decimal
    qty: int
    weight: float
    marks: list[int]


@dataclasses.dataclass
class Address:
    city: str
    zip: str | None


@dataclasses.dataclass
class Order:
    id: int
    email: str
    land: str
    placed: date
    coupon: str | None
    address: Address
    tags: list[str]
    items: list[Item]
    stock: dict[str, int]
    waits: list[timedelta]
    grid: list[list[float]]
    pairs: list[tuple[str, int]]
    flags: set[int]


ORDERS = [
    Order(
        1234567890123456789, " Ann@Example.org", "DE", date(2024, 5, 4), None, Address("Köln", "50667"),
        ["vip", "new", "vip"],
        [Item("a-1", Decimal("9.99"), 3, 0.1, [1, 2]), Item("b-2", Decimal("0.50"), 0, 0.2, []),
         Item("c-3", Decimal("-1.25"), 7, 0.3, [9])],
        {"a-1": 4, "zz": 0}, [timedelta(hours=1), timedelta(days=2)], [[1.5, 2.5], [], [4.0]],
        [("b", 2), ("a", 9), ("b", 1)], {3},
    ),
    Order(7, "bo@test.example", "D", date(2023, 1, 2), "X", Address("", None), [], [], {}, [], [], [], set()),
    Order(
        -3, "", "AT", date(1999, 12, 31), "", Address("Wien", "1010"), ["x"],
        [Item("é", Decimal(100), 2, 1e16, [5, 5, 6])], {"é": 2}, [timedelta(0)], [[0.0]], [("", 0)], {8},
    ),
]  # fmt: skip

AS_PYTHON = """
o.id % 100
o.address.city + '/' + o.land
o.address
sum(i.price * i.qty for i in o.items if i.qty > 0)
sum(i.weight for i in o.items)
sum((i.weight for i in o.items), 0.7)
sum(i.qty for i in o.items) + sum([i.qty for i in o.items], 5)
sum(1 for t in o.tags if t == 'vip')
sum(t == 'vip' for t in o.tags)
sum(o.waits, timedelta(0))
[i.sku.upper() for i in o.items]
o.items
[i for i in o.items if i.qty > 0 if 6 // i.qty > 0]
[(i.sku, m) for i in o.items for m in i.marks if m > 1]
[[m * i.qty for m in i.marks] for i in o.items]
[x for row in o.grid for x in row]
[sum(row) for row in o.grid if row]
any(i.qty == 0 for i in o.items)
any(i.qty > 0 and 6 // i.qty == 2 for i in o.items)
any(6 // i.qty == 2 for i in o.items)
all(i.qty > 1 for i in o.items if i.sku != 'b-2')
any(m == 9 for i in o.items for m in i.marks)
all(o.tags)
any([i.marks for i in o.items])
any((o.id > 7, o.land == 'D'))
'vip' in o.tags and len(o.tags) > 1
o.land not in o.tags
3 in o.flags
2.5 in [x for row in o.grid for x in row]
('a', 9) in o.pairs
[1, 2] in [i.marks for i in o.items]
'zz' in o.stock
o.land in {'DE'}
o.land in {'DE': 1, 'AT': 2}
sorted(o.tags)
sorted(o.tags, reverse=True)
sorted(o.pairs)
sorted(o.pairs, key=lambda p: p[0], reverse=True)
sorted(o.tags, key=len)
[i.sku for i in sorted(o.items, key=lambda i: i.price)]
list(reversed(o.tags))
o.tags[::-1]
o.tags[1:]
o.tags[:-1]
o.tags[-2::-1]
o.tags[5:1:-2]
o.tags[::2]
o.tags[o.id:]
o.tags[0] if o.tags else 'none'
o.items[-1].marks[0] if o.items else 0
o.tags + ['z'] + o.tags
[o.land] + o.tags
o.items + o.items[:1]
o.tags == ['x']
o.tags != []
o.grid == [[0.0]]
o.items[:1] == o.items[-1:]
o.stock == {'é': 2}
o.flags == {8}
set(o.tags)
len(set(o.tags))
set(o.tags) & {'vip', 'x'}
set(o.tags) - {'vip'}
set(o.tags) | {o.land}
set(o.tags) <= {'vip', 'new'}
{'x'} < set(o.tags + ['y'])
{i.qty % 3 for i in o.items}
{i.sku: i.qty for i in o.items}
{k: v for k, v in o.pairs}
dict(o.pairs)
o.stock | {'zz': 1, 'n': 2}
{'DE': 19, 'AT': 20}.get(o.land, 0)
{'DE': 19, 'AT': 20}.get(o.coupon, 0)
{'DE': 'de', 'D': 'd', 'AT': 'at'}[o.land]
{'DE': ['a'], 'AT': []}.get(o.land, ['other'])
{(1, 'DE'): 0.5}.get((1, o.land))
{'n': o.id, 'land': o.land}
[o.stock.get(i.sku) for i in o.items]
[o.stock[k] for k in o.stock]
[k + str(v) for k, v in o.stock.items()]
sum(o.stock.values()) + len(o.stock.keys())
o.coupon or 'none'
o.coupon or o.address.zip or o.email or 'nothing'
o.email and o.land
o.tags or ['none']
o.coupon != None
not o.items
not o.coupon
bool(o.tags and o.coupon)
1 if o.coupon or o.id > 7 else 0
[n * i.qty for n, i in enumerate(o.items)]
[(n, t) for n, t in enumerate(o.tags, 1)]
[t + i.sku for t, i in zip(o.tags[1:], o.items)]
list(zip(o.tags, range(2), 'ab'))
[x * x for x in range(len(o.tags))]
list(range(2, len(o.tags) + 4, 2))
list(range(len(o.tags), -1, -1))
[k * len(o.tags) for k in (1, 2, 3)]
[k * len(o.tags) for k in [0.5, 2]]
any(o.email.endswith(s) for s in ['.org', '.com'])
max((i.price for i in o.items), default=0)
min(o.tags, default='')
max(o.items, key=lambda i: i.weight).sku if o.items else ''
max(i.qty for i in o.items) if o.items else 0
min((o.id, 5, 9))
o.tags.count('vip')
o.tags.index('new') if 'new' in o.tags else -1
len([1, 2, 3]) + len(o.grid) + len(o.stock)
[(o.land, 1), ('x', 2)]
o.id in range(7, 10**19 // 2, 2)
o.id not in range(9, -5, -3)
len(o.tags) in range(1, 4)
(o.id, o.land) >= (7, 'DE')
(o.id > 7) is True
(o.coupon == 'X') is not True
('none', 'one', 'two', 'many')[len(o.tags)]
set(o.tags) ^ {'vip', 'z'}
set(o.tags).issubset(['vip', 'new'])
set(o.tags).issuperset({'x'})
set(o.tags).isdisjoint(o.stock)
o.flags.union([1]).difference({8}).symmetric_difference(range(2)).intersection((0, 3))
o.stock.keys() & {'zz', 'q'}
o.stock.keys() == {'é'}
max(o.stock, key=o.stock.get) if o.stock else ''
sorted(o.tags + ['B'], key=str.lower)
max(o.land, o.email, key=len)
list(filter(lambda i: i.qty > 2, o.items))
list(filter(None, o.grid))
list(map(lambda i: i.qty + 1, o.items))
['DE', 'D', 'AT'].index(o.land)
{'id': o.id, 'half': len(o.tags) / 2, 'known': o.id > 7}
{'DE': len(o.tags), 'D': len(o.tags) / 2}.get(o.land, 0)
""".strip().splitlines()  # fmt: skip

# On a column, these act on the whole of it.
ON_ONE_ROW = [
    "[c for c in o.land]",
    "[[1], [2, o.id], []]",
    "o.email[::-1] + o.email[1::3]",
    "(['big'] if o.id > 7 else []) + (['a', 'b'] if o.tags else ['c'] if o.coupon else ['d'])",
    "[k for k in {'n': o.id, 'land': o.land} if k in {'n': o.id, 'x': o.land}]",
]


def plain(value):
    if dataclasses.is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return type(value)(map(plain, value)) if isinstance(value, list | tuple) else value


def rows_of(result):
    listed = tv.to_python(result)
    return list(zip(*listed, strict=True)) if isinstance(listed, tuple) else listed


@pytest.mark.parametrize("text", [*AS_PYTHON, *ON_ONE_ROW])
def test_python_gives_the_same(text):
    expected = [plain(python_gives(text, {"o": order, "timedelta": timedelta})) for order in ORDERS]
    program = tv.compile(text, {"o": Order})
    verify(program._module)
    for _ in range(2):
        assert [program(order) for order in ORDERS] == expected
    assert [program(dataclasses.asdict(order)) for order in ORDERS] == expected
    assert rows_of(program(ORDERS)) == expected
    printed = tv.compile(program.to_source(), payload=program.payload)
    assert [printed(order) for order in ORDERS] == expected
    assert pickle.loads(pickle.dumps(program))(ORDERS[0]) == expected[0]
    assert program.run({"o": ORDERS[0]}, trace=True).outputs == {"result": expected[0]}
    kernel = program.kernel()
    for order, wanted in zip(ORDERS, expected, strict=True):
        kernel.set("o", order)
        assert kernel.get("result") == wanted
        fixed = program.specialize({"o": order}).program
        assert fixed() == tv.compile(fixed.to_source(), payload=fixed.payload)() == wanted


@pytest.mark.parametrize("text", AS_PYTHON)
def test_a_column_works_inside_each_row(text):
    expected = [plain(python_gives(text, {"o": order, "timedelta": timedelta})) for order in ORDERS]
    program = tv.compile(text, {"o": tv.Type(f"{tv.Type(Order)}[?]")})
    verify(program._module)
    column = np.fromiter(ORDERS, object)
    assert rows_of(program(column)) == expected
    assert rows_of(tv.compile(program.to_source(), payload=program.payload)(column)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "set(xs) & set(xs[::3])",
        "sum(d[k] for k in d)",
        "[x / 2 in halves for x in xs]",
        "[sum(d.get(str(x + y), 0) for y in xs[:70]) for x in xs[:3]]",
        "[sum(x in row for x in xs[:100]) for row in (xs[:9], xs[50:], xs[:0])]",
        "d == dict(reversed(d.items()))",
    ],
)
def test_searches_in_a_loop_take_linear_time(text):
    """Comparing each item with each would take many times the steps."""
    xs = list(range(10_000))
    given = {"xs": xs, "d": {str(x): x for x in xs[::2]}, "halves": [None, -0.0, float("nan"), *map(float, xs[5:])]}
    types = {"xs": list[int], "d": dict[str, int], "halves": list[float]}
    program, expected = tv.compile(text, types, limits=tv.Limits(steps=200_000)), eval(text, dict(given))
    assert program(**given) == expected
    kernel = program.kernel()
    for values in {name: type(value)() for name, value in given.items()}, given:
        for name, value in values.items():
            kernel.set(name, value)
        assert kernel.get("result") == eval(text, dict(values))


def test_rows_that_share_a_list_of_bytes():
    program = tv.compile("sum(b + n for b in bytes)", {"n": "i64", "bytes": "list[u8]"})
    assert program(np.arange(3), [7, 9]).tolist() == [16, 18, 20]


def test_a_constructor_that_was_not_chosen_makes_no_values():
    text = """
    type S = Plain(i64) | Level(enum('a', 'b'), date)
    fn f(k: i64) -> S = record(s=Level('b', '2020-01-01') if k < 0 else Plain(k), n=k * k % 1000003).s
    (k * 77777777777 // 3, f(k))
    """
    for k in range(250, 260):
        assert tv.compile(text, {"k": "i64"}).run({"k": k}).outputs["result"][1] == tv.Variant("Plain", k)
