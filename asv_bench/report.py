"""Run every workload, and rewrite the figures in docs/performance.md and the README.

Usage: python -m asv_bench.report [--rounds N]
"""

from __future__ import annotations

import argparse
import importlib.metadata
import importlib.util
import json
import multiprocessing
import os
import platform
import re
import resource
import subprocess
import sys
import textwrap
from pathlib import Path

import tyval as tv
from tyval._core.kernels import dispatch

from .plot import draw_columns
from .table import Group, figure, group_table, markdown, measured_groups
from .targets import COLUMNS, ENCODING, LONG_COLUMNS, TARGETS
from .timing import measure
from .workloads import all_cases
from .workloads.columns import FORMULAS, columns

ROOT = Path(__file__).parent.parent
PEERS = "numpy ml_dtypes numexpr blosc2 numba llvmlite torch pyarrow pandas simpleeval onnx onnxruntime"
ONLY_AVX2 = {
    "TYVAL_CPU": "avx2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "ATEN_CPU_CAPABILITY": "avx2",
    "NUMBA_CPU_NAME": "x86-64-v3",
    "NUMBA_CPU_FEATURES": "",
}
Run = dict[str, Group]


def machine() -> str:
    cpu = dict(re.findall(r"(?m)^(model name|cpu family|model)\s*: (.*)", Path("/proc/cpuinfo").read_text()))
    installed = filter(importlib.util.find_spec, PEERS.split())
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in installed)
    return (
        f"Measured on {tv.get_num_threads()} cores of an {cpu['model name']} (family {cpu['cpu family']}, model "
        f"{cpu['model']}), whose best CPU level is `{dispatch.current_level()}`, with {platform.system()}, "
        f"Python {platform.python_version()}, {versions}."
    )


def run_on_avx2(rounds: int) -> Run | None:
    """A second run, if the first had AVX-512. The peers that can be held to AVX2 are."""
    if dispatch.current_level() != "avx512":
        return None
    command = [sys.executable, "-m", "asv_bench.table", "--json", f"--rounds={rounds}"]
    run: Run = json.loads(subprocess.check_output(command, env=os.environ | ONLY_AVX2, cwd=ROOT))
    return run


def targets_table(runs: dict[str, Run]) -> str:
    def cell(ratio: float | None, goal: float) -> str:
        return "not run" if ratio is None else f"{figure(ratio)}x" if ratio >= goal else f"**{figure(ratio)}x, missed**"

    rows = (
        [
            target.work,
            target.peer,
            f"{target.goal:.2g}x",
            *(cell(target.ratio(run), target.goal) for run in runs.values()),
        ]
        for target in TARGETS
    )
    return markdown(["Work", "Beside", "Target", *runs], rows, text_columns=2)


def threads_table(rounds: int) -> str:
    most = tv.get_num_threads()
    counts = sorted({most, *(2**power for power in range(most.bit_length()))})
    rows = []
    for case in all_cases():
        if case.group == LONG_COLUMNS and not case.name.endswith("f32"):
            times = [measure(case, rounds, count, alone=True)["tyval"] for count in counts]
            scaled = (f"{figure(time)} ({figure(times[0] / time)}x)" for time in times[1:])
            rows.append([case.name, figure(times[0]), *scaled])
    tv.set_num_threads(most)
    return markdown(["10 million rows", "1 thread", *(f"{count} threads" for count in counts[1:])], rows)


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


def headline(run: Run) -> str:
    ratio = {(target.group, target.peer): f"{target.ratio(run):.1f}" for target in TARGETS if not target.holds_for_each}
    return (
        f"On 100,000 rows and one thread, formulas run {ratio[COLUMNS, 'numexpr']} times as fast as in numexpr and "
        f"{ratio[COLUMNS, 'NumPy']} times as fast as in NumPy, with overflow checks on. Casts to fp8, fp6 and fp4 run "
        f"{ratio[ENCODING, 'ml_dtypes']} times as fast as in ml_dtypes, with flags. "
        "[Performance](docs/performance.md) has the machine, the method and the losses."
    )


def fill(path: Path, **parts: str) -> None:
    """Replace what stands between `<!-- name -->` and `<!-- end -->`."""
    text = path.read_text(encoding="utf-8")
    for name, part in parts.items():
        before, _, rest = text.partition(f"<!-- {name} -->")
        body = part if part.startswith("|") else textwrap.fill(part, 120)
        text = f"{before}<!-- {name} -->\n\n{body}\n\n{rest[rest.index('<!-- end -->') :]}"
    path.write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure everything, and write it into the documentation.")
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    about, memory, threads = machine(), memory_sentence(), threads_table(rounds)
    run, on_avx2 = dict(measured_groups([], rounds)), run_on_avx2(rounds)
    runs = {dispatch.current_level(): run, **({"avx2": on_avx2} if on_avx2 else {})}
    tables = "\n\n".join(group_table(title, group, on_avx2 and on_avx2[title]) for title, group in run.items())
    page = ROOT / "docs/performance.md"
    fill(page, machine=about, targets=targets_table(runs), threads=threads, memory=memory, tables=tables)
    fill(ROOT / "README.md", headline=headline(run))
    draw_columns(run, page.with_suffix(".png"))


if __name__ == "__main__":
    main()
