"""The picture of the column formulas: each contender's time for an element."""

from __future__ import annotations

from typing import TYPE_CHECKING

from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter

from .targets import COLUMNS
from .workloads.case import COPY

if TYPE_CHECKING:
    from pathlib import Path

    from .table import Group

# The label, whether its times are in the native groups, its name there, the marker and the colour.
SERIES = (
    ("a plain copy", False, COPY, "|", "#555555"),
    ("numexpr", False, "numexpr", "s", "#d55e00"),
    ("NumPy", False, "NumPy", "^", "#e69f00"),
    ("numba", True, "numba", "x", "#cc79a7"),
    ("tyval", False, "tyval", "o", "#0072b2"),
    ("tyval, native", True, "tyval", ".", "#56d4f9"),
)


def draw_columns(run: dict[str, Group], path: Path) -> None:
    interpreted = run[COLUMNS]
    native = run["Native, arithmetic"] | run["Native, maths functions"] | run["Native, sums"]
    figure = Figure((9, 4), layout="constrained")
    axes = figure.subplots()
    for label, is_native, contender, marker, colour in SERIES:
        times = [(native if is_native else interpreted)[name][contender] for name in interpreted]
        axes.plot(times, list(interpreted), marker, color=colour, label=label, markersize=8)
    axes.set(xscale="log", xlabel="Nanoseconds for a row, on 100,000 rows and one thread. Left is faster.")
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.invert_yaxis()
    axes.grid(color="#e8e8e8")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=len(SERIES), frameon=False)
    figure.savefig(path, dpi=100, metadata={"Software": None})
