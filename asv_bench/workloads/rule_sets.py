"""Many rules on each request, beside a loop of `eval` over compiled code."""

from __future__ import annotations

import dataclasses
import functools
import random
import re
from typing import TYPE_CHECKING, Any

import tyval as tv

from .case import Case, Contenders
from .requests import Customer, Item, Order

if TYPE_CHECKING:
    from collections.abc import Iterator

GROUP = "A rule set"
REQUESTS = 20
LANDS, TIERS = ("DE", "AT", "FR", "IT", "ES", "NL", "PL", "SE"), ("basic", "silver", "gold")
PATTERNS = [rf"@{name}\.(org|com)$" for name in ("example", "mail", "shop", "post")]


def _comparison(choose: random.Random) -> str:
    return choose.choice(
        [
            f"order.total > {choose.randrange(1000)}",
            f"order.total * 1.19 <= {choose.randrange(1000)}",
            f"order.land == {choose.choice(LANDS)!r}",
            f"order.land in {tuple(choose.sample(LANDS, 3))}",
            f"order.customer.tier == {choose.choice(TIERS)!r}",
            f"order.customer.age >= {choose.randrange(18, 80)}",
            f"order.id % {choose.randrange(2, 100)} == 0",
        ]
    )


def _any_condition(choose: random.Random) -> str:
    if choose.random() < 0.7:
        return _comparison(choose)
    return choose.choice(
        [
            f"sum(i.price * i.qty for i in order.items) > {choose.randrange(500)}",
            f"any(i.sku == 'A-{choose.randrange(200)}' for i in order.items)",
            f"matches(order.email, {choose.choice(PATTERNS)!r})",
            f"order.email.lower().startswith('c{choose.randrange(10)}')",
            f"order.coupon is not None and order.coupon == 'SAVE{choose.randrange(10)}'",
        ]
    )


KINDS = {
    "one comparison each": _comparison,
    "two to four comparisons": lambda choose: _joined(choose, _comparison),
    "with lists, text and None": lambda choose: _joined(choose, _any_condition),
    "a price each": lambda choose: f"order.total * {choose.randrange(100) / 100} if {_comparison(choose)} else 0.0",
}


def _joined(choose: random.Random, condition: Any) -> str:
    first, *rest = [f"({condition(choose)})" for _ in range(choose.randint(2, 4))]
    return first + "".join(f" {choose.choice(['and', 'and', 'or'])} {each}" for each in rest)


def texts(kind: str, count: int) -> dict[str, str]:
    choose = random.Random(0)
    return {f"rule {number}": KINDS[kind](choose) for number in range(count)}


def _order(choose: random.Random) -> Order:
    items = [
        Item(f"A-{choose.randrange(200)}", choose.randrange(200) / 4, choose.randint(1, 3), True)
        for _ in range(choose.randint(1, 10))
    ]
    email = f"C{choose.randrange(100)}@{choose.choice(['example', 'mail'])}.org"
    coupon = choose.choice([None, None, "SAVE5"])
    customer = Customer(choose.choice(TIERS), choose.randrange(18, 80))
    return Order(
        choose.randrange(10**6), choose.randrange(4000) / 4, choose.choice(LANDS), email, coupon, customer, items
    )


def rule_set(
    kind: str, count: int, part: str = "matched", as_dict: bool = False, type_: object = Order, **options: Any
) -> Contenders:
    """The requests differ, so neither side learns its branches. `eval` gets compiled patterns."""
    written, choose = texts(kind, count), random.Random(1)
    orders = [_order(choose) for _ in range(REQUESTS)]
    requests = [{"order": dataclasses.asdict(order) if as_dict else order} for order in orders]
    names: dict[str, Any] = {"__builtins__": {}, "sum": sum, "any": any}
    names |= {f"search{at}": re.compile(pattern).search for at, pattern in enumerate(PATTERNS)}

    def in_python(text: str) -> Any:
        for at, pattern in enumerate(PATTERNS):
            text = text.replace(f"matches(order.email, {pattern!r})", f"search{at}(order.email) is not None")
        return compile(re.sub(r"\.([a-z]+)\b(?!\()", r"['\1']", text) if as_dict else text, "<rule>", "eval")

    codes, rules = (
        [(name, in_python(text)) for name, text in written.items()],
        tv.RuleSet(written, {"order": type_}, **options),
    )

    def evaluated(request: dict[str, Any]) -> Any:
        scope = names | request
        if part == "matched":
            return [name for name, code in codes if eval(code, scope)]
        return {name: eval(code, scope) for name, code in codes}

    return {
        "tyval": lambda: [getattr(rules.run(request), part) for request in requests],
        "eval": lambda: [evaluated(request) for request in requests],
    }


def cases() -> Iterator[Case]:
    def case(name: str, kind: str, count: int = 1000, **given: Any) -> Case:
        return Case(
            GROUP, f"{count:,} rules, {name}", count * REQUESTS, functools.partial(rule_set, kind, count, **given)
        )

    plain = "two to four comparisons"
    for kind in KINDS:
        yield case(kind, kind, part="outputs" if kind == "a price each" else "matched")
    yield case("through json", plain, as_dict=True, type_="json")
    yield case("on dicts", plain, as_dict=True)
    yield case("all outputs", plain, part="outputs")
    yield case("under limits", plain, limits=tv.Limits.untrusted())
    yield case(plain, plain, 10_000)
