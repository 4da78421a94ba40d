"""A shop's pricing and fraud rules: checked when they are saved, run on each order, replayed over a month, explained.

The orders are made up. It needs pydantic and pyarrow.
"""

import ipaddress
import random
import tempfile
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

import tyval as tv

Money = Annotated[Decimal, tv.Type("decimal(12, 2)")]


class Item(BaseModel):
    sku: str
    price: Money
    qty: int


class Customer(BaseModel):
    email: str
    tier: Literal["basic", "silver", "gold"]
    joined: date


class Order(BaseModel):
    placed: datetime
    land: str
    ip: str | None = None
    customer: Customer
    items: list[Item]


BLOCKED = ipaddress.ip_network("203.0.113.0/24")


def risk(ip: str) -> float:
    """An order with no address never gets here, and a malformed one fails only the rules that ask."""
    return 0.9 if ipaddress.ip_address(ip) in BLOCKED else 0.1


WORTH = "sum(i.price * i.qty for i in order.items)"
RULES = {
    "discount": f"round({WORTH} * (0.1 if order.customer.tier >= 'silver' else 0), 2, rounding='nearest_away')",
    "free shipping": f"{WORTH} >= 50 and order.land in {{'DE', 'AT'}}",
    "new and large": f"order.placed.date() - order.customer.joined < timedelta(days=7) and {WORTH} > 200",
    "throwaway mail": r"matches(order.customer.email, r'(?i)@(trash|temp)mail\.')",
    "risky address": "risk(order.ip) > 0.8 and order.land not in {'DE', 'AT'}",
}


def made_up_order(choose: random.Random) -> Order:
    placed = datetime(2026, 3, 1) + timedelta(minutes=choose.randrange(44_640))
    customer = Customer(
        email=f"c{choose.randrange(1000)}@{choose.choices(['shop', 'tempmail'], [30, 1])[0]}.example",
        tier=choose.choice(["basic", "basic", "silver", "gold"]),
        joined=placed.date() - timedelta(days=choose.randrange(400)),
    )
    items = [
        Item(
            sku=f"A-{choose.randrange(50)}", price=Decimal(choose.randrange(100, 6000)) / 100, qty=choose.randint(1, 3)
        )
        for _ in range(choose.randint(1, 4))
    ]
    ip = choose.choices(["192.0.2.7", "203.0.113.9", None, "unknown"], [90, 5, 4, 1])[0]
    return Order(placed=placed, land=choose.choice(["DE", "AT", "FR"]), ip=ip, customer=customer, items=items)


def main() -> None:
    rules = tv.RuleSet(RULES, {"order": Order}, functions={"risk": risk}, limits=tv.Limits.untrusted())

    print("Saving a rule with a mistake in it:")
    try:
        rules = rules.replace({"loyal": "order.customer.tier == 'gold' and order.customer.joind < '2025-01-01'"})
    except tv.RuleSetError as error:
        print(error)

    order = Order(
        placed=datetime(2026, 3, 14, 9, 30),
        land="FR",
        ip="203.0.113.9",
        customer=Customer(email="c1@shop.example", tier="silver", joined=date(2026, 3, 12)),
        items=[Item(sku="A-1", price=Decimal("119.95"), qty=2), Item(sku="A-2", price=Decimal("4.95"), qty=1)],
    )
    result = rules.run({"order": order})
    print(f"\nOne order: a discount of {result.outputs['discount']}, and it matched {result.matched}")
    for name in result.matched:
        print(f"\nWhy {name!r}:\n{rules.why(name, {'order': order})}")

    choose = random.Random(0)
    orders = [made_up_order(choose) for _ in range(2000)]
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(
            pa.table({"order": [each.model_dump() for each in orders]}), path := Path(folder, "march.parquet")
        )
        month = rules.run(pq.read_table(path))
    print(f"\nThe same rules over {len(orders):,} orders in Parquet:")
    for name, column in month.outputs.items():
        print(f"  {name}: {tv.evaluate('sum(column)', {'column': column})}")
    for name, error in month.errors.items():
        print(f"  {name} first failed in row {error.index[0]}: {error.__cause__}")

    one_by_one = [rules.run({"order": each}).outputs for each in orders]
    assert pa.table(month.outputs).to_pylist() == one_by_one, "a table gives what its rows do"


if __name__ == "__main__":
    main()
