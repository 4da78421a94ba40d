"""Time every workload beside its peers, and print the tables in Markdown.

Usage: python -m asv_bench.table [--rounds N] [WORD ...]
Words choose the cases whose group or name holds one of them.
"""

from __future__ import annotations

import argparse
import itertools
import re
import statistics
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import tyval as tv

from .timing import Times, measure
from .workloads import all_cases
from .workloads.case import COPY, Case, Unavailable

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

Group = dict[str, Times]
PAGE = Path(__file__).parent.parent / "docs/performance.md"
TABLE_PEERS = "Polars", "DuckDB"
FASTER = "The faster"
_MEAN = "**Geometric mean**"


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["---:"] * (len(header) - 1)]
    # In a formula, a star is not emphasis and a bar ends no cell.
    lines = ([cell if cell[:2] == "**" else re.sub(r"[*|]", r"\\\g<0>", cell) for cell in row] for row in rows)
    return "\n".join("| " + " | ".join(line) + " |" for line in (header, rule, *lines))


def ratios(group: Group, peer: str) -> dict[str, float]:
    """How many times faster tyval is, in each case that the peer has."""
    rivals = TABLE_PEERS if peer == FASTER else (peer,)
    theirs = {name: [times[rival] for rival in rivals if rival in times] for name, times in group.items()}
    return {name: min(found) / group[name]["tyval"] for name, found in theirs.items() if found}


def on_tables(groups: dict[str, Group]) -> list[str]:
    """The titles of those that stand beside both Polars and DuckDB."""
    return [title for title, group in groups.items() if all(ratios(group, peer) for peer in TABLE_PEERS)]


def group_table(title: str, group: Group, has_mean: bool) -> str:
    contenders = dict.fromkeys(itertools.chain(*group.values()))
    peers = [name for name in contenders if name not in ("tyval", COPY)]
    peers += [FASTER] * all(peer in peers for peer in TABLE_PEERS)
    columns, copies = {peer: ratios(group, peer) for peer in peers}, ["Copies"] * (COPY in contenders)

    def cell(name: str, peer: str) -> str:
        if name not in columns[peer]:
            return ""
        ratio = f"{figure(columns[peer][name])}x"
        return ratio if peer == FASTER else f"{figure(group[name][peer])} ({ratio})"

    rows = [
        [name, figure(times["tyval"]), *(cell(name, peer) for peer in peers)]
        + [figure(times["tyval"] / times[COPY]) if COPY in times else "" for _ in copies]
        for name, times in group.items()
    ]
    if has_mean and len(group) > 2 and peers:
        means = (f"**{figure(statistics.geometric_mean(column.values()))}x**" for column in columns.values())
        rows.append([_MEAN, "", *means, *[""] * len(copies)])
    return markdown([title, "tyval", *peers, *copies], rows)


def read_groups(page: str) -> dict[str, Group]:
    """The times in the tables that `group_table` wrote."""
    groups = {}
    for table in re.findall(r"(?m)^\| [^|]+ \| tyval \|.*\n(?:\|.*\n)+", page):
        (title, *names), _, *rows = (line[2:-2].split(" | ") for line in table.splitlines())
        group = groups[title] = {}
        for case, *cells in rows[:-1] if rows[-1][0] == _MEAN else rows:
            given = ((name, cell) for name, cell in zip(names, cells, strict=True) if cell and name != FASTER)
            times = group[case.replace("\\", "")] = {
                name: float(cell.split()[0].replace(",", "")) for name, cell in given
            }
            if "Copies" in times:
                times[COPY] = times["tyval"] / times.pop("Copies")
    return groups


def measured_tables(cases: Iterable[Case], rounds: int) -> Iterator[tuple[str, str]]:
    """Each group's title and table."""
    threads = tv.get_num_threads()
    groups: dict[str, list[Case]] = {}
    for case in cases:
        groups.setdefault(case.group, []).append(case)
    for title, members in groups.items():
        group = {}
        for case in members:
            try:
                group[case.name] = measure(case, rounds, threads)
            except Unavailable as reason:
                print(f"Skipped {title}: {case.name}, because {reason}", file=sys.stderr)
        tv.set_num_threads(threads)
        if group:
            yield title, group_table(title, group, all(case.has_mean for case in members))


def main() -> None:
    parser = argparse.ArgumentParser(description="Time tyval beside its peers.")
    parser.add_argument("words", nargs="*", help="run only the cases whose group or name holds one of these")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    words = arguments.words or [""]
    cases = [case for case in all_cases() if any(word in f"{case.group}: {case.name}" for word in words)]
    tv.show_config()
    print("\nTimes are nanoseconds for an element or a call. Beside each peer's is how many times faster tyval is.")
    print('"Copies" is tyval\'s time over that of a plain copy of the same bytes.\n')
    for _, table in measured_tables(cases, arguments.rounds):
        print(table, end="\n\n", flush=True)


if __name__ == "__main__":
    main()
