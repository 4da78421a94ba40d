"""The ratios that tyval aims for, beside those that docs/performance.md gives.

Usage: python -m asv_bench.targets
"""

from __future__ import annotations

import statistics
from typing import NamedTuple

from .table import FASTER, PAGE, Group, figure, markdown, on_tables, ratios, read_groups
from .workloads import down_a_column


class Target(NamedTuple):
    group: str
    peer: str
    goal: float
    word: str = ""
    """Chooses the group's cases by name."""
    holds_for_each: bool = False
    """Whether the worst case counts, and not the geometric mean."""

    def row(self, groups: dict[str, Group]) -> list[str]:
        found = [ratio for name, ratio in ratios(groups.get(self.group, {}), self.peer).items() if self.word in name]
        ratio = (min if self.holds_for_each else statistics.geometric_mean)(found) if found else None
        outcome = "not measured" if ratio is None else f"{figure(ratio)}x{', missed' * (ratio < self.goal)}"
        work = ", ".join(filter(None, (self.group, self.word, "the worst case" * self.holds_for_each)))
        return [work, self.peer, f"{self.goal:.2g}x", outcome]


COLUMNS, LONG_COLUMNS, ENCODING = "Columns, 100,000 rows", "Columns, 10 million rows", "f32 to 8, 6 and 4 bits"
ROUNDINGS = "Other roundings to f8e4m3fn"
TARGETS = (
    Target("A frame of 100 rows", "select", 1, "Polars"),
    Target("A frame of 100 rows", "columns", 1, "pandas"),
    Target("An arm that 1% of rows take", "all rows", 10, holds_for_each=True),
    Target("0.1% bad rows", "clean", 1 / 1.3, holds_for_each=True),
    Target("Two threads on nulls", "one thread", 1.7),
    Target("Two threads on text", "one thread", 1.7),
    Target("The command, Q6", "DuckDB", 0.7, "CSV"),
    Target("The command, Q6", "DuckDB", 0.7, "Parquet"),
    Target("Arithmetic", "jax.jit", 1.2),
    Target("Arithmetic", "jax.jit", 0.8, holds_for_each=True),
    Target("Layouts", "NumPy", 0.9, holds_for_each=True),
    Target(COLUMNS, "numexpr", 5),
    Target(COLUMNS, "NumPy", 2),
    Target(COLUMNS, "blosc2", 2),
    Target(COLUMNS, "NumPy", 0.8, holds_for_each=True),
    Target(LONG_COLUMNS, "numexpr", 2),
    Target("Columns, 10 rows", "numexpr", 5),
    Target("Native, arithmetic", "numba", 1, holds_for_each=True),
    Target("Native, maths functions", "numba", 3),
    Target("Native, compiling", "numba", 1),
    Target("Scalar rule", "eval", 2, "interpreter"),
    Target("Scalar rule", "simpleeval", 25, "interpreter"),
    Target("Scalar rule", "lambda", 1, "native"),
    Target("One request", "eval", 1, holds_for_each=True),
    Target("One request", "CEL", 10),
    Target("A new rule", "CEL", 0.25),
    Target("With flags", "a plain call", 1 / 3),
    Target("Why", "a plain call", 1 / 30, holds_for_each=True),
    Target("A rule set", "eval", 4),
    Target("A rule set", "eval", 4, holds_for_each=True),
    Target("A regex on one text", "eval", 1, holds_for_each=True),
    Target("Hash graph", "C", 0.7, "interpreter"),
    Target("Hash graph", "C", 1.2, "native"),
    Target("Recursion, interpreter", "CPython", 3),
    Target("Recursion, native", "CPython", 30),
    Target("Kernel", "full run", 10),
    Target(ENCODING, "ml_dtypes", 10),
    Target(ENCODING, "PyTorch", 1.5),
    Target(ROUNDINGS, "nearest_even", 0.5, "deterministic", holds_for_each=True),
    Target(ROUNDINGS, "nearest_even", 0.25, "stochastic"),
    Target("f32 to 16 bits", "PyTorch", 0.7),
    Target("fp8 to f32", "ml_dtypes", 15),
    Target("Arithmetic in fp8", "ml_dtypes", 15),
    Target("Checked narrowing", "NumPy", 1.5),
    Target("Text columns", "pyarrow", 1),
    Target("Specializer", "unspecialised", 10, holds_for_each=True),
    Target("Specializer", "written out", 0.8),
    Target("numexpr stand-in, 100,000 rows", "numexpr", 3),
    Target("numexpr stand-in, 10 rows", "numexpr", 3),
    Target('df.query(engine="tyval"), a million rows', "numexpr", 2),
    Target("df.query, stand-in, a million rows", "numexpr", 2),
    Target("tyval.pandas.query, a million rows", "numexpr", 2),
    Target("Models", "onnx.reference", 2),
    Target("Models", "ONNX Runtime", 0.6),
    Target("Compiling", "numexpr", 0.5),
)


def main() -> None:
    groups = read_groups(PAGE.read_text(encoding="utf-8"))
    of_tables = [
        Target(title, FASTER, goal, holds_for_each=holds_for_each)
        for title in on_tables(groups)
        for goal, holds_for_each in ((1 if title == down_a_column.GROUP else 1.5, False), (0.7, True))
    ]
    print(
        markdown(["Work", "Beside", "Target", "Published"], (target.row(groups) for target in (*of_tables, *TARGETS)))
    )


if __name__ == "__main__":
    main()
