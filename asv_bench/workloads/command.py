"""TPC-H's query 6 by `tyval run` and by DuckDB's command, as whole processes on one core."""

from __future__ import annotations

import functools
import importlib.util
import os
import subprocess
import sys
import tempfile
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

from .case import Case, Contenders, Unavailable
from .frames import write_lineitem

if TYPE_CHECKING:
    from collections.abc import Iterator

GROUP = "The command, Q6"
ROWS = 6_001_215
"""Those of `lineitem` at scale factor 1."""
FORMATS = {"CSV": "csv", "Parquet": "parquet"}
REVENUE = "sum(l_extendedprice * l_discount)"
# Both read the same text.
CHOSEN = (
    "l_shipdate >= '1994-01-01' and l_shipdate < '1995-01-01' "
    "and l_discount >= 0.05 and l_discount <= 0.07 and l_quantity < 24"
)
# A child's peak starts at that of its parent, so a small process stands between.
_PRINT_PEAK = "import os, subprocess, sys; print(os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)[2].ru_maxrss)"


def data_file(format_: str) -> Path:
    """It is made once, and kept in the folder for temporary files."""
    path = Path(tempfile.gettempdir(), f"tyval-bench-{os.getuid()}", f"lineitem.{format_}")
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            write_lineitem(format_, 1, folder).rename(path)
    return path


def commands(format_: str) -> dict[str, list[str]]:
    if not hasattr(os, "sched_setaffinity"):
        raise Unavailable("a process cannot be held to one core here")
    path = str(data_file(format_))
    made = {"tyval": [sys.executable, "-m", "tyval", "run", REVENUE, path, "--where", CHOSEN, "-t", "l_shipdate=date"]}
    if (package := importlib.util.find_spec("duckdb_cli")) and package.origin:
        # The program itself, without the Python script that the package starts it from.
        program = str(Path(package.origin).with_name("duckdb"))
        made["DuckDB"] = [program, "-csv", "-c", f"set threads = 1; select {REVENUE} from '{path}' where {CHOSEN}"]
    return made


def last_line(command: list[str]) -> str:
    pin = functools.partial(os.sched_setaffinity, 0, [max(os.sched_getaffinity(0))])
    return subprocess.run(command, check=True, capture_output=True, text=True, preexec_fn=pin).stdout.split()[-1]


def revenue(command: list[str]) -> Decimal:
    """From CSV both sum floats, in different orders."""
    return round(Decimal(last_line(command)), 4)


def peak_bytes(command: list[str]) -> int:
    return int(last_line([sys.executable, "-S", "-c", _PRINT_PEAK, *command])) * 1024


def contenders(format_: str) -> Contenders:
    return {name: functools.partial(revenue, command) for name, command in commands(format_).items()}


def cases() -> Iterator[Case]:
    for name, format_ in FORMATS.items():
        yield Case(GROUP, name, ROWS, functools.partial(contenders, format_))
