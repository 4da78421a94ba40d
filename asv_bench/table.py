"""Time every workload beside its peers, and print the tables in Markdown.

Usage: python -m asv_bench.table [--rounds N] [WORD ...]
Words choose the cases whose group or name holds one of them.
"""

from __future__ import annotations

import argparse
import itertools
import statistics
import sys
import time
from typing import TYPE_CHECKING, Any

import numpy as np

import tyval as tv

from .workloads import all_cases
from .workloads.case import Case, peer

if TYPE_CHECKING:
    from collections.abc import Callable

ROUND_SECONDS = 0.01


def use_threads(count: int) -> None:
    tv.set_num_threads(count)
    for name, setter in ("numexpr", "set_num_threads"), ("blosc2", "set_nthreads"), ("torch", "set_num_threads"):
        if name in sys.modules:
            getattr(peer(name), setter)(count)


def as_array(result: Any) -> Any:
    if hasattr(result, "detach"):
        return result.double().numpy()
    return (
        np.ma.filled(result, 0).astype(np.complex128)
        if np.ma.isMaskedArray(result)
        else np.asarray(result).astype(np.complex128)
    )


def require_agreement(case: Case, name: str, ours: Any, theirs: Any) -> None:
    if isinstance(ours, dict):
        for key, value in ours.items():
            require_agreement(case, name, value, theirs[key])
    elif isinstance(ours, tuple) and not isinstance(theirs, tuple):
        require_agreement(case, name, ours[0], theirs)
    elif ours is not None:
        # Peers sum in other orders and compute f32 in f64, which moves sums a little and flips a few comparisons.
        is_exact = getattr(ours, "dtype", np.dtype(bool)).kind in "iu"
        close = (
            ours == np.asarray(theirs)
            if is_exact
            else np.isclose(as_array(ours), as_array(theirs), 2e-2 if np.ndim(ours) == 0 else 1e-5, 1e-6, True)
        )
        if np.mean(close) < (1 if is_exact else 0.99999):
            raise SystemExit(f"{case.group}: {case.name}: {name} and tyval disagree")


def seconds_for(work: Callable[[], Any], repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    return (time.perf_counter() - start) / repeats


def measure(case: Case, rounds: int, threads: int) -> dict[str, float]:
    """Each contender's best time for an element or a call, in nanoseconds. They take turns."""
    contenders = case.make()
    use_threads(threads if case.all_threads else 1)
    ours = contenders["tyval"]()
    for name, work in contenders.items():
        if name != "tyval" and case.compares:
            require_agreement(case, name, ours, work())
    del ours
    repeats = {name: max(1, int(ROUND_SECONDS / seconds_for(work, 1))) for name, work in contenders.items()}
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, work in contenders.items():
            best[name] = min(best[name], seconds_for(work, repeats[name]))
    return {name: seconds * 1e9 / case.size for name, seconds in best.items()}


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def print_group(title: str, times: dict[str, dict[str, float]]) -> None:
    peers = [name for name in dict.fromkeys(itertools.chain(*times.values())) if name != "tyval"]
    lines = [[title, "tyval, ns", *peers], ["---", *["---:"] * (1 + len(peers))]]
    for name, row in times.items():
        ratios = (f"{figure(row[p])} ({figure(row[p] / row['tyval'])}x)" if p in row else "" for p in peers)
        lines.append([name, figure(row["tyval"]), *ratios])
    if len(times) > 2 and peers:
        means = (statistics.geometric_mean(r[p] / r["tyval"] for r in times.values() if p in r) for p in peers)
        lines.append(["**Geometric mean**", "", *(f"**{figure(mean)}x**" for mean in means)])
    print(
        "\n".join(
            "| " + " | ".join(cell.replace("*", r"\*") if cell[:2] != "**" else cell for cell in line) + " |"
            for line in lines
        ),
        end="\n\n",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Time tyval beside its peers.")
    parser.add_argument("words", nargs="*", help="run only the cases whose group or name holds one of these")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    tv.show_config()
    print("\nTimes are for one element or call. Beside each peer's is how many times faster tyval is.\n")
    threads = tv.get_num_threads()
    groups: dict[str, list[Case]] = {}
    for case in all_cases():
        if not arguments.words or any(word in f"{case.group}: {case.name}" for word in arguments.words):
            groups.setdefault(case.group, []).append(case)
    for title, cases in groups.items():
        print_group(title, {case.name: measure(case, arguments.rounds, threads) for case in cases})


if __name__ == "__main__":
    main()
