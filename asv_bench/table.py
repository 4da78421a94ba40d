"""Time every workload beside its peers, and print the tables in Markdown.

Usage: python -m asv_bench.table [--rounds N] [--json] [WORD ...]
Words choose the cases whose group or name holds one of them.
"""

from __future__ import annotations

import argparse
import itertools
import json
import re
import statistics
import sys
from typing import TYPE_CHECKING

import tyval as tv

from .timing import Times, measure
from .workloads import all_cases
from .workloads.case import COPY, Case, Unavailable

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

Group = dict[str, Times]


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> str:
    rule = ["---" if column < text_columns else "---:" for column in range(len(header))]
    # In a formula, a star is not emphasis and a bar ends no cell.
    lines = ([cell if cell[:2] == "**" else re.sub(r"[*|]", r"\\\g<0>", cell) for cell in row] for row in rows)
    return "\n".join("| " + " | ".join(line) + " |" for line in (header, rule, *lines))


def group_table(title: str, group: Group, on_avx2: Group | None = None) -> str:
    contenders = dict.fromkeys(itertools.chain(*group.values()))
    peers = [name for name in contenders if name not in ("tyval", COPY)]
    rows = []
    for name, times in group.items():
        ours = times["tyval"]
        row = [name, figure(ours)]
        row += [figure(on_avx2[name]["tyval"])] if on_avx2 else []
        row += [f"{figure(times[peer])} ({figure(times[peer] / ours)}x)" if peer in times else "" for peer in peers]
        row += [figure(ours / times[COPY]) if COPY in times else ""] if COPY in contenders else []
        rows.append(row)
    own = ["tyval", *["AVX2"] * bool(on_avx2)]
    copies = ["Copies"] * (COPY in contenders)
    if len(group) > 2 and peers:
        means = (statistics.geometric_mean(t[p] / t["tyval"] for t in group.values() if p in t) for p in peers)
        rows.append(
            ["**Geometric mean**", *[""] * len(own), *(f"**{figure(x)}x**" for x in means), *[""] * len(copies)]
        )
    return markdown([title, *own, *peers, *copies], rows)


def measured_groups(words: Sequence[str], rounds: int) -> Iterator[tuple[str, Group]]:
    threads = tv.get_num_threads()
    groups: dict[str, list[Case]] = {}
    for case in all_cases():
        if not words or any(word in f"{case.group}: {case.name}" for word in words):
            groups.setdefault(case.group, []).append(case)
    for title, cases in groups.items():
        group = {}
        for case in cases:
            try:
                group[case.name] = measure(case, rounds, threads)
            except Unavailable as reason:
                print(f"Skipped {title}: {case.name}, because {reason}", file=sys.stderr)
        if group:
            yield title, group


def main() -> None:
    parser = argparse.ArgumentParser(description="Time tyval beside its peers.")
    parser.add_argument("words", nargs="*", help="run only the cases whose group or name holds one of these")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--json", action="store_true", help="print the times as JSON")
    arguments = parser.parse_args()
    groups = measured_groups(arguments.words, arguments.rounds)
    if arguments.json:
        print(json.dumps(dict(groups)))
        return
    tv.show_config()
    print("\nTimes are nanoseconds for an element or a call. Beside each peer's is how many times faster tyval is.")
    print('"Copies" is tyval\'s time over that of a plain copy of the same bytes.\n')
    for title, group in groups:
        print(group_table(title, group), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
