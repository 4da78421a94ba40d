"""Columns of lists: TPC-H's million line items, gathered into their orders."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from .case import Case
from .frames import Query, contenders, lineitem, polars
from .regexes import GROUP

if TYPE_CHECKING:
    from collections.abc import Iterator

ORDERS = 249_000


@functools.cache
def orders() -> Any:
    pl = polars()
    item = pl.struct(
        price=pl.col("l_extendedprice").cast(pl.Float64),
        qty=pl.col("l_quantity").cast(pl.Int64),
        taxable=pl.col("l_tax") > 0.03,
        mode="l_shipmode",
    )
    grouped = lineitem().group_by("l_orderkey", maintain_order=True)
    return grouped.agg(items=item, modes="l_shipmode", suppliers="l_suppkey").head(ORDERS).rechunk()


def _field(pl: Any, name: str) -> Any:
    return pl.element().struct.field(name)


QUERIES = (
    Query(
        "A filtered sum over records",
        "sum(i.price * i.qty for i in items if i.taxable)",
        lambda pl: (
            pl.col("items")
            .list.eval((_field(pl, "price") * _field(pl, "qty")).filter(_field(pl, "taxable")))
            .list.sum()
        ),
        "coalesce(list_sum([i.price * i.qty for i in items if i.taxable]), 0)",
    ),
    Query(
        "`any` over records",
        "any(i.qty > 45 and i.mode == 'AIR' for i in items)",
        lambda pl: pl.col("items").list.eval((_field(pl, "qty") > 45) & (_field(pl, "mode") == "AIR")).list.any(),
        "list_bool_or([i.qty > 45 and i.mode = 'AIR' for i in items])",
    ),
    Query(
        "`in` a list of texts",
        "'AIR' in modes",
        lambda pl: pl.col("modes").list.contains("AIR"),
        "list_contains(modes, 'AIR')",
    ),
    Query(
        "`in` a list of integers",
        "77 in suppliers",
        lambda pl: pl.col("suppliers").list.contains(77),
        "list_contains(suppliers, 77)",
    ),
    Query(
        "A filtered list",
        "[i.qty * 2 for i in items if i.qty > 20]",
        lambda pl: pl.col("items").list.eval((_field(pl, "qty") * 2).filter(_field(pl, "qty") > 20)),
        "[i.qty * 2 for i in items if i.qty > 20]",
    ),
)


def cases() -> Iterator[Case]:
    for query in QUERIES:
        yield Case(GROUP, query.name, ORDERS, functools.partial(contenders, orders, query))
