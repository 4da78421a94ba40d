"""Rules on one request, which is a dict or a dataclass, beside `eval` and CEL."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import re
from typing import TYPE_CHECKING, Any, NamedTuple

import tyval as tv

from .case import Case, Contenders, peer

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

CALLS = 1000
DOMAINS = r"@example\.(org|com)$"


@dataclasses.dataclass
class Item:
    sku: str
    price: float
    qty: int
    taxable: bool


@dataclasses.dataclass
class Customer:
    tier: str
    age: int


@dataclasses.dataclass
class Order:
    id: int
    total: float
    land: str
    email: str
    coupon: str | None
    customer: Customer
    items: list[Item]


ITEMS = [Item(f"A-{n}", 2.5 + n, 1 + n % 3, n % 4 != 0) for n in range(10)]
ORDER = Order(7001, 220.5, "AT", "ann.lee@example.org", None, Customer("gold", 31), ITEMS)


class Rule(NamedTuple):
    name: str
    text: str
    in_python: str = ""
    """If it differs."""
    in_cel: str = ""


FOUR_CONDITIONS = Rule(
    "four conditions",
    "order.total > 100 and order.land in ('DE', 'AT') and order.customer.tier == 'gold' and order.customer.age >= 18",
    in_cel="order.total > 100.0 && order.land in ['DE', 'AT'] && order.customer.tier == 'gold' "
    "&& order.customer.age >= 18",
)
RULES = (
    FOUR_CONDITIONS,
    Rule("a filtered sum over ten items", "sum(i.price * i.qty for i in order.items if i.taxable)"),
    Rule("a regex on a field", f"matches(order.email, {DOMAINS!r})", "search(order.email) is not None"),
)


def _repeated(function: Callable[[Any], Any], argument: Any) -> Any:
    for _ in range(CALLS):
        result = function(argument)
    return result


def _cel_environment() -> Any:
    cel = peer("cel_expr_python.cel")
    return cel and cel.NewEnv(variables={"order": cel.Type.Map(cel.Type.STRING, cel.Type.DYN)})


def one_request(rule: Rule, as_dict: bool) -> Contenders:
    """`eval` gets compiled code and a compiled pattern, and reads a dict with brackets."""
    order = dataclasses.asdict(ORDER) if as_dict else ORDER
    python = rule.in_python or rule.text
    code = compile(re.sub(r"\.([a-z]+)", r"['\1']", python) if as_dict else python, "<rule>", "eval")
    names = {"__builtins__": {}, "sum": sum, "search": re.compile(DOMAINS).search, "order": order}

    def evaluated() -> Any:
        for _ in range(CALLS):
            result = eval(code, names)
        return result

    made: Contenders = {
        "tyval": functools.partial(_repeated, tv.compile(rule.text, {"order": Order}), order),
        "eval": evaluated,
    }
    if as_dict and rule.in_cel and (environment := _cel_environment()):
        run, data = environment.compile(rule.in_cel).eval, {"order": order}
        context = environment.Activation(data)
        made["CEL"] = lambda: [run(data=data).value() for _ in range(CALLS)][-1]
        made["CEL, context kept"] = lambda: [run(context).value() for _ in range(CALLS)][-1]
    return made


def first_call() -> Contenders:
    """Each call has new text."""
    order, types, ages = dataclasses.asdict(ORDER), {"order": Order}, itertools.count()

    def fresh(text: str) -> str:
        return text.replace("18", f"-{next(ages)}")

    made: Contenders = {"tyval": lambda: tv.compile(fresh(FOUR_CONDITIONS.text), types)(order)}
    if environment := _cel_environment():
        made["CEL"] = lambda: environment.compile(fresh(FOUR_CONDITIONS.in_cel)).eval(data={"order": order}).value()
    return made


def with_flags() -> Contenders:
    rule, inputs = tv.compile(FOUR_CONDITIONS.text, {"order": Order}), {"order": ORDER}

    def run() -> Any:
        for _ in range(CALLS):
            result = rule.run(inputs)
        return result.outputs["result"]

    return {"tyval": run, "a plain call": functools.partial(_repeated, rule, ORDER)}


def explained(rule: Rule) -> Contenders:
    program, inputs = tv.compile(rule.text, {"order": Order}), {"order": ORDER}

    def why() -> Any:
        for _ in range(CALLS):
            explanation = program.why(inputs)
            assert explanation.steps
        return explanation.result

    return {"tyval": why, "a plain call": functools.partial(_repeated, program, ORDER)}


def cases() -> Iterator[Case]:
    for rule, as_dict in itertools.product(RULES, (True, False)):
        name = f"{rule.name}, {'dict' if as_dict else 'dataclass'}"
        yield Case("One request", name, CALLS, functools.partial(one_request, rule, as_dict), has_mean=False)
    yield Case("A new rule", "compiling four conditions, and one call", 1, first_call)
    yield Case("With flags", "`run` on four conditions", CALLS, with_flags)
    for rule in RULES:
        yield Case("Why", f"the steps of {rule.name}", CALLS, functools.partial(explained, rule), has_mean=False)
