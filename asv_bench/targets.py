"""The ratios that tyval aims for, and how a run's times give them."""

from __future__ import annotations

import statistics
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from .table import Group


class Target(NamedTuple):
    work: str
    group: str
    word: str
    """Chooses the group's cases by name."""
    peer: str
    """Of several that are joined by "or", the faster counts in each case."""
    goal: float
    holds_for_each: bool = False
    """Whether the worst case counts, and not the geometric mean."""

    def ratio(self, run: dict[str, Group]) -> float | None:
        """How many times faster than the peer tyval was; None if the run lacks either."""
        peers = self.peer.split(" or ")
        ratios = [
            min(times[peer] for peer in peers) / times["tyval"]
            for name, times in run.get(self.group, {}).items()
            if self.word in name and all(peer in times for peer in peers)
        ]
        return (min if self.holds_for_each else statistics.geometric_mean)(ratios) if ratios else None


COLUMNS, LONG_COLUMNS, ENCODING = "Columns, 100,000 rows", "Columns, 10 million rows", "f32 to 8, 6 and 4 bits"
ROUNDINGS = "Other roundings to f8e4m3fn"
TABLE_PEERS = "Polars or DuckDB"
TARGETS = (
    Target(COLUMNS, COLUMNS, "", "numexpr", 5),
    Target(COLUMNS, COLUMNS, "", "NumPy", 2),
    Target(COLUMNS, COLUMNS, "", "blosc2", 2),
    Target("The worst of those", COLUMNS, "", "NumPy", 0.8, True),
    Target("Columns, 10 million rows, all threads", LONG_COLUMNS, "", "numexpr", 2),
    Target("Columns, 10 rows", "Columns, 10 rows", "", "numexpr", 5),
    Target("Native columns, arithmetic", "Native, arithmetic", "", "numba", 1),
    Target("Native columns, maths functions", "Native, maths functions", "", "numba", 3),
    Target("Native compile", "Native, compiling", "", "numba", 1),
    Target("Scalar rule", "Scalar rule", "interpreter", "eval", 2),
    Target("Scalar rule", "Scalar rule", "interpreter", "simpleeval", 25),
    Target("Scalar rule, native", "Scalar rule", "native", "lambda", 1),
    Target("Hash graph", "Hash graph", "interpreter", "C", 0.7),
    Target("Hash graph, native", "Hash graph", "native", "C", 1.2),
    Target("Recursion", "Recursion", "interpreter", "CPython", 3),
    Target("Recursion, native", "Recursion", "native", "CPython", 30),
    Target("A kernel's update of 1 input in 100", "Kernel", "", "full run", 10),
    Target(ENCODING, ENCODING, "", "ml_dtypes", 10),
    Target(ENCODING, ENCODING, "", "PyTorch", 1.5),
    Target("The slowest other deterministic rounding", ROUNDINGS, "deterministic", "nearest_even", 0.5, True),
    Target("Stochastic rounding", ROUNDINGS, "stochastic", "nearest_even", 0.25),
    Target("f32 to f16 and bf16", "f32 to 16 bits", "", "PyTorch", 0.7),
    Target("fp8 to f32", "fp8", "to f32", "ml_dtypes", 15),
    Target("Arithmetic in fp8", "fp8", "a + a", "ml_dtypes", 15),
    Target("Checked i64 to i16", "Checked narrowing", "", "NumPy", 1.5),
    Target("Text to f64 and i64", "Text columns", "", "pyarrow", 1),
    Target("A specialised bytecode interpreter", "Specializer", "", "unspecialised", 10),
    Target("The same on columns", "Specializer", "", "written out", 0.8),
    Target("The numexpr stand-in, 100,000 rows", "numexpr stand-in, 100,000 rows", "", "numexpr", 3),
    Target("The numexpr stand-in, 10 rows", "numexpr stand-in, 10 rows", "", "numexpr", 3),
    Target('`df.query` with `engine="tyval"`', 'df.query(engine="tyval"), a million rows', "", "numexpr", 2),
    Target("`df.query` after `install()`", "df.query, stand-in, a million rows", "", "numexpr", 2),
    Target("`tyval.pandas.query`", "tyval.pandas.query, a million rows", "", "numexpr", 2),
    Target("Time", "Time", "", TABLE_PEERS, 1.5),
    Target("The worst of those", "Time", "", TABLE_PEERS, 0.7, True),
    Target("Decimals", "Decimals", "", TABLE_PEERS, 1.5),
    Target("The worst of those", "Decimals", "", TABLE_PEERS, 0.7, True),
    Target("MiniLM-L6 from ONNX", "Models", "", "onnx.reference", 2),
    Target("MiniLM-L6 from ONNX", "Models", "", "ONNX Runtime", 0.6),
    Target("Compiling 20 operations", "Compiling", "", "numexpr", 0.5),
    Target("Importing", "Importing", "", "NumPy and ml_dtypes", 1 / 1.5),
)
