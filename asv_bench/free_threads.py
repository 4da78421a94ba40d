"""How scalar calls of one program scale from one thread to two, on a free-threaded Python.

Usage: python -m asv_bench.free_threads
"""

from __future__ import annotations

import dataclasses
import datetime as dt
import statistics
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import tyval as tv

if TYPE_CHECKING:
    from collections.abc import Callable

CALLS, ROUNDS, TARGET = 1_000_000, 9, 1.7


@dataclasses.dataclass
class Order:
    total: float
    quantity: int
    land: str


FLOATS, DATES = {"a": "f64", "b": "f64"}, {"a": "date", "b": "date"}
RULE = "o.total > limit and o.quantity < 10 and o.land == 'DE'"
RECORD = {"o": Order, "limit": "f64"}

# The text, its inputs, and what makes a thread's own two arguments.
WORKLOADS: dict[str, tuple[str, dict[str, Any], Callable[[int], tuple[Any, Any]]]] = {
    "Floats": ("a * b + 1", FLOATS, lambda n: (n + 0.5, n + 1.5)),
    "Integers and a branch": ("a // b if a > b else a + b", {"a": "i64", "b": "i64"}, lambda n: (9000 + n, 700 + n)),
    "Maths": ("exp(-a) * sin(b)", FLOATS, lambda n: (n + 0.5, n + 1.5)),
    "Text": ("startswith(a, 'id') and len(a) > b", {"a": "str", "b": "i64"}, lambda n: (f"id-{n}", n)),
    "A label": ("'high' if a > b else 'low'", FLOATS, lambda n: (n + 0.5, n + 1.5)),
    "A regex": (r"matches(a, r'^id-\d+$') and b >= 0", {"a": "str", "b": "i64"}, lambda n: (f"id-{n}", n)),
    "Dates": ("a.year == 2024 and a < b", DATES, lambda n: (dt.date(2024, 1, n + 1), dt.date(2025, 1, n + 1))),
    "Decimals": ("a * b", {"a": "decimal(9, 2)", "b": "decimal(9, 2)"}, lambda n: (Decimal("1.25"), Decimal(n + 3))),
    "JSON": ("a.total > b", {"a": "json", "b": "f64"}, lambda n: ({"total": n + 220.5}, n + 0.5)),
    "A dict": (RULE, RECORD, lambda n: (dataclasses.asdict(Order(n + 220.5, 3, "DE")), n + 0.5)),
    "A dataclass": (RULE, RECORD, lambda n: (Order(n + 220.5, 3, "DE"), n + 0.5)),
    "A sum over ten dataclasses": (
        "sum(o.total * o.quantity for o in a if o.land == 'DE') > b",
        {"a": list[Order], "b": "f64"},
        lambda n: ([Order(n + k + 0.5, k, "DE") for k in range(10)], n + 0.5),
    ),
    "A record as the result": ("record(total=a + b, product=a * b)", FLOATS, lambda n: (n + 0.5, n + 1.5)),
}


def seconds_for(program: tv.Program, arguments: Callable[[int], tuple[Any, Any]], threads: int) -> float:
    """For so many threads to make `CALLS` calls each."""
    start = threading.Barrier(threads)

    def call(number: int) -> tuple[float, float]:
        first, second = arguments(number)
        start.wait()
        began = time.perf_counter()
        for _ in range(CALLS):
            program(first, second)
        return began, time.perf_counter()

    with ThreadPoolExecutor(threads) as pool:
        starts, ends = zip(*pool.map(call, range(threads)), strict=True)
    return max(ends) - min(starts)


def main() -> None:
    if getattr(sys, "_is_gil_enabled", lambda: True)():
        sys.exit("this needs a free-threaded Python, with its GIL off")
    programs = {name: (tv.compile(source, types), make) for name, (source, types, make) in WORKLOADS.items()}
    # A virtual machine can lose a core for seconds on end, so the rounds of a workload are spread over the whole run.
    rounds = [
        [[seconds_for(*program, threads) for threads in (1, 2)] for program in programs.values()] for _ in range(ROUNDS)
    ]
    print("| Scalar calls | ns a call, on one thread | Two threads' rate over one's | The same, by the medians |")
    print("|---|--:|--:|--:|")
    by_best, by_median = [], []
    for name, own_rounds in zip(programs, zip(*rounds, strict=True), strict=True):
        alone, together = zip(*own_rounds, strict=True)
        by_best.append(2 * min(alone) / min(together))
        by_median.append(2 * statistics.median(alone) / statistics.median(together))
        print(f"| {name} | {min(alone) / CALLS * 1e9:.0f} | {by_best[-1]:.2f} | {by_median[-1]:.2f} |")
    best, median = map(statistics.geometric_mean, (by_best, by_median))
    print(f"\nThe geometric means are {best:.2f} and {median:.2f}, and the target is {TARGET}.")


if __name__ == "__main__":
    main()
