"""Measure some groups of workloads, or all, and rewrite their figures in docs/performance.md and the README.

Usage: python -m asv_bench.report [--rounds N] [GROUP ...]
A name chooses the groups whose titles start with it. `Threads` and `Memory` choose the figures under those headings.
"""

from __future__ import annotations

import argparse
import importlib.metadata
import importlib.util
import multiprocessing
import platform
import re
import resource
import statistics
import textwrap
from pathlib import Path

import tyval as tv
from tyval._core.kernels import dispatch

from .plot import draw_columns
from .table import FASTER, PAGE, Group, figure, markdown, measured_tables, on_tables, ratios, read_groups
from .targets import COLUMNS, ENCODING, LONG_COLUMNS
from .timing import measure
from .workloads import all_cases, command
from .workloads.columns import FORMULAS, columns

README = PAGE.parent.parent / "README.md"
PEERS = (
    "numpy ml_dtypes polars duckdb jax numexpr blosc2 numba llvmlite torch pyarrow pandas simpleeval onnx onnxruntime"
)
THREADS, MEMORY = "Threads", "Memory"


def machine() -> str:
    cpu = dict(re.findall(r"(?m)^(model name|cpu family|model)\s*: (.*)", Path("/proc/cpuinfo").read_text()))
    installed = filter(importlib.util.find_spec, PEERS.split())
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in installed)
    return (
        f"Measured on {tv.get_num_threads()} cores of an {cpu['model name']} (family {cpu['cpu family']}, model "
        f"{cpu['model']}), whose best CPU level is `{dispatch.current_level()}`, with {platform.system()}, "
        f"Python {platform.python_version()}, {versions}."
    )


def threads_table(rounds: int) -> str:
    most = tv.get_num_threads()
    counts = sorted({most, *(2**power for power in range(most.bit_length()))})
    rows = []
    for case in all_cases():
        if case.group == LONG_COLUMNS:
            times = [measure(case, rounds, count, alone=True)["tyval"] for count in counts]
            scaled = (f"{figure(time)} ({figure(times[0] / time)}x)" for time in times[1:])
            rows.append([case.name, figure(times[0]), *scaled])
    tv.set_num_threads(most)
    return markdown([THREADS, "1 thread", *(f"{count} threads" for count in counts[1:])], rows)


def extra_bytes(formula: str, dtype: str) -> int:
    """How far one run raises this process's peak memory, beyond its result."""
    tv.evaluate(formula, columns(formula, dtype, 10))
    inputs = columns(formula, dtype, 10**7)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    result = tv.evaluate(formula, inputs)
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 - getattr(result, "nbytes", 0)


def memory_sentence() -> str:
    # A fork server's children start with a low peak, which a child of this process would not.
    with multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1) as pool:
        most = max(pool.starmap(extra_bytes, FORMULAS, chunksize=1))
    return f"On 10 million rows, no formula took more than {most / 1e6:.1f} MB beyond its inputs and its result."


def command_memory_sentence() -> str:
    def peaks(format_: str) -> str:
        commands = command.commands(format_).items()
        return " and ".join(f"{command.peak_bytes(words) / 1e6:.0f} MB for {name}" for name, words in commands)

    return " ".join(f"On {name}, memory peaks at {peaks(format_)}." for name, format_ in command.FORMATS.items())


def headline(groups: dict[str, Group]) -> str:
    def mean(group: Group, peer: str) -> float:
        return statistics.geometric_mean(ratios(group, peer).values())

    tables = [mean(groups[title], FASTER) for title in on_tables(groups)]
    formulas, casts = groups[COLUMNS], groups[ENCODING]
    beside_casts = f"{mean(casts, 'ml_dtypes'):.1f} times as fast as in ml_dtypes"
    if ratios(casts, "PyTorch"):
        beside_casts = f"{mean(casts, 'PyTorch'):.1f} times as fast as in PyTorch, for its formats, and {beside_casts}"
    return (
        f"On one thread, work on a table of a million rows runs {min(tables):.1f} to {max(tables):.1f} times as "
        "fast as in the faster of Polars and DuckDB, depending on the kind of data. Formulas on 100,000 64-bit numbers "
        f"run {mean(formulas, 'numexpr'):.1f} times as fast as in numexpr and {mean(formulas, 'NumPy'):.1f} times as "
        f"fast as in NumPy. Casts to floats of 8 bits or fewer run {beside_casts}. These are geometric means; "
        "[Performance](docs/performance.md) has every case, the machine, the method and the losses."
    )


def fill(path: Path, name: str, sentences: str) -> None:
    """Replace what stands between `<!-- name -->` and `<!-- end -->`."""
    before, mark, rest = path.read_text(encoding="utf-8").partition(f"<!-- {name} -->")
    body = textwrap.fill(sentences, 120, break_on_hyphens=False)
    path.write_text(f"{before}{mark}\n\n{body}\n\n{rest[rest.index('<!-- end -->') :]}", encoding="utf-8")


def publish(title: str, table: str) -> None:
    """Replace the page's table whose first cell is this title."""
    page = PAGE.read_text(encoding="utf-8")
    old = re.search(rf"(?m)^\| {re.escape(title)} \|.*\n\| --- \| ---:.*\n(?:\|.*\n)*", page)
    PAGE.write_text(page.replace(old[0], f"{table}\n") if old else f"{page}\n{table}\n", encoding="utf-8")
    print(table, "" if old else f"This table is new, so it is at the end of {PAGE.name}.\n", sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure workloads, and write the figures into the documentation.")
    parser.add_argument("groups", nargs="*", help="how the titles of the groups to measure start; by default, all")
    parser.add_argument("--rounds", type=int, default=15)
    arguments, cases = parser.parse_args(), all_cases()
    titles, starts = [*dict.fromkeys(case.group for case in cases), THREADS, MEMORY], tuple(arguments.groups or [""])
    for start in starts:
        if not any(title.startswith(start) for title in titles):
            parser.error(f"no title starts with {start!r}; there are: {'; '.join(titles)}")
    fill(PAGE, "machine", machine())
    if MEMORY.startswith(starts):
        fill(PAGE, "memory", memory_sentence())
    if THREADS.startswith(starts):
        publish(THREADS, threads_table(arguments.rounds))
    for title, table in measured_tables([case for case in cases if case.group.startswith(starts)], arguments.rounds):
        publish(title, table)
        if title == command.GROUP:
            fill(PAGE, "command memory", command_memory_sentence())
    groups = read_groups(PAGE.read_text(encoding="utf-8"))
    fill(README, "headline", headline(groups))
    draw_columns(groups, PAGE.with_suffix(".png"))


if __name__ == "__main__":
    main()
