"""The expressions and sums of TPC-H's queries 1 and 6, on exact decimals."""

from __future__ import annotations

from decimal import Decimal
from typing import TYPE_CHECKING, Any

from .frames import Query, lineitem, table_cases

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .case import Case

NET = "l_extendedprice * (1 - l_discount)"
CHARGE = f"{NET} * (1 + l_tax)"
REVENUE = "l_extendedprice * l_discount"
CHOSEN = "l_discount >= 0.06 - 0.01 and l_discount <= 0.06 + 0.01 and l_quantity < 24"


def _times(pl: Any, left: Any, right: Any, scale: int) -> Any:
    """Polars rounds a product to its operands' larger scale, so one of them must have the whole scale first."""
    return left.cast(pl.Decimal(38, scale)) * right


def _net(pl: Any) -> Any:
    return _times(pl, pl.col("l_extendedprice"), 1 - pl.col("l_discount"), 4)


def _charge(pl: Any) -> Any:
    return _times(pl, _net(pl), 1 + pl.col("l_tax"), 6)


def _chosen(pl: Any) -> Any:
    return pl.col("l_discount").is_between(Decimal("0.05"), Decimal("0.07")) & (pl.col("l_quantity") < 24)


def _revenue(pl: Any) -> Any:
    price, discount = (pl.col(name).filter(_chosen(pl)) for name in ("l_extendedprice", "l_discount"))
    return _times(pl, price, discount, 4).sum()


QUERIES = (
    Query("Q1, the net price", NET, _net, NET),
    Query("Q1, the charge", CHARGE, _charge, CHARGE),
    Query("Q1, a column's sum", "sum(l_quantity)", lambda pl: pl.col("l_quantity").sum(), "sum(l_quantity)"),
    Query("Q1, the sum of net prices", f"sum({NET})", lambda pl: _net(pl).sum(), f"sum({NET})"),
    Query("Q1, the sum of charges", f"sum({CHARGE})", lambda pl: _charge(pl).sum(), f"sum({CHARGE})"),
    Query("Q1, a mean", "mean(l_extendedprice)", lambda pl: pl.col("l_extendedprice").mean(), "avg(l_extendedprice)"),
    Query("Q6, the condition", CHOSEN, _chosen, CHOSEN),
    Query("Q6, the revenue", f"sum({REVENUE} if {CHOSEN} else 0)", _revenue, f"sum({REVENUE}) filter ({CHOSEN})"),
)


def cases() -> Iterator[Case]:
    return table_cases("Decimals", lineitem, QUERIES)
