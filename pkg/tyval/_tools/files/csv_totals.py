"""Rows that add up other rows, and so are not data."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pyarrow import compute as pc

from tyval._base.errors import shorten
from tyval._tools.files.csv_layout import AMOUNT
from tyval._tools.files.csv_patterns import matches
from tyval._tools.files.tensors import FileError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._tools.files.csv_cells import Cells

TAIL_ROWS = 20
"""How far above the end of a file its totals are looked for."""

_WORD = r"(grand|sub)?[\s\pZ_-]*totals?|sum|(gesamt|zwischen)?summe|(ins)?gesamt|totale|totaal|合計|合计"
_TOTALS = rf"(?i)^[^\pL\pN]*({_WORD})([^\pL\pN]*|[\s\pZ]*\(.*\):?)$"
_MENTIONS_TOTALS = rf"(?i)^[^\pL\pN]*({_WORD})([\s\pZ:]|$)|[\s\pZ]totals?:?$|{_TOTALS}"


def refuse_closing_totals(tail: Sequence[Cells], last_line: int, mixes_rows: bool) -> None:
    """Totals are in the last row, or have only notes below them. `tail` is the last batches."""
    rows = [(cells, row) for cells in tail for row in range(max(0, cells.rows - TAIL_ROWS), cells.rows)][-TAIL_ROWS:]
    pattern = _MENTIONS_TOTALS if mixes_rows else _TOTALS
    are_named = [
        found for cells in tail for found in matches(cells.select(slice(-TAIL_ROWS, None)).labels, pattern).to_pylist()
    ]
    if len(rows) < 2 or not any(are_named):
        return
    amounts_below: set[int] = set()
    for (cells, row), is_named in zip(reversed(rows), reversed(are_named), strict=False):
        amounts = _amounts(cells, row)
        if is_named and ((cells, row) == rows[-1] or (amounts and amounts.isdisjoint(amounts_below))):
            lines = last_line - cells.line(row) + 1
            raise _error(cells, row, f"give --footer {lines} to drop it{' and what follows' * (lines > 1)}")
        amounts_below |= amounts


def refuse_any_totals(cells: Cells) -> None:
    """For a program that mixes rows, where a subtotal would count its rows twice."""
    if cells.rows <= 1 or cells.starts_with_figures():
        return
    for row in pc.indices_nonzero(matches(cells.labels, _TOTALS)).to_pylist():
        if _amounts(cells, row):
            raise _error(cells, row, "remove it")


def _amounts(cells: Cells, row: int) -> set[int]:
    return {column for column, text in enumerate(cells.row(row)) if AMOUNT.fullmatch(text)}


def _error(cells: Cells, row: int, cure: str) -> FileError:
    cause = f"the row {shorten(cells.select([row]).labels[0].as_py())} looks like totals"
    return FileError(f"{cells.place(row)}: {cause}; {cure}, or give --keep-totals if it is data")
