"""CSV and TSV out: UTF-8, with a header, and None as an empty cell."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from tyval.cli.files.table import Column, FileError
from tyval.cli.terminal import printable
from tyval.errors import shorten
from tyval.evaluation import evaluate
from tyval.program import compile as compile_program
from tyval.types.dims import shape_text
from tyval.types.scalars import STR

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval.cli.files.table import WriteOptions
    from tyval.tensor.arrays import Array

_CELLS_AT_ONCE = 2**17
_SPELLINGS = {"json": "to_json(x)", "bytes": "base64_encode(x)", "str": "x"}
_OPENS_FORMULA = r"""
substr(strip(cell), 0, 1) in ('=', '+', '-', '@', '＝', '＋', '－', '＠') or substr(cell, 0, 1) in ('\t', '\r')
"""  # noqa: RUF001 - spreadsheets take the full-width forms too
# Any mark at which a spreadsheet might split a cell, whatever the file's own delimiter is.
_QUOTED = r"""
splits := contains(cell, ',') or contains(cell, ';') or contains(cell, '\t')
breaks := contains(cell, '"') or contains(cell, '\n') or contains(cell, '\r')
'"' + replace(cell, '"', '""') + '"' if splits or breaks else cell
"""


def _write(delimiter: str, stream: BinaryIO, columns: Sequence[Column], options: WriteOptions) -> None:
    columns = _flattened(columns)
    rows = len(columns[0].values)

    def write_rows(cells: Sequence[Array]) -> None:
        if len(cells) == 1:
            # Readers skip an empty line.
            cells = [np.where(cells[0] == "", '""', cells[0])]
        text = "\n".join(map(delimiter.join, zip(*(column.tolist() for column in cells), strict=True))) + "\n"
        stream.write((printable(text, keep_layout=True) if options.is_terminal else text).encode())

    names = np.array([column.name for column in columns], STR.dtype)
    write_rows(list(_cells(Column("", STR, names), options)[:, None]))
    step = max(1, _CELLS_AT_ONCE // len(columns))
    for start in range(0, rows, step):
        write_rows([_cells(column._replace(values=column.values[start : start + step]), options) for column in columns])


write_csv = functools.partial(_write, ",")
write_tsv = functools.partial(_write, "\t")


def _flattened(columns: Sequence[Column]) -> list[Column]:
    """Columns of one axis and one length. A scalar fills its column, and a matrix gives several."""
    lengths = {len(column.values) for column in columns if column.values.ndim}
    if len(lengths) > 1:
        raise FileError("outputs of different lengths do not fit one table; write .npz")
    rows = lengths.pop() if lengths else 1
    flat = []
    for name, element, values in columns:
        if values.ndim > 2 or values.shape[1:] == (0,):
            raise FileError(f"the output {shorten(name)} has shape {shape_text(values.shape)}, no table's; write .npz")
        if element.kind in ("unit", "register", "ext", "handle"):
            raise FileError(f"the output {shorten(name)} is {element}, which has no text form")
        if values.ndim == 2:
            flat += [Column(f"{name}[{index}]", element, values[:, index]) for index in range(values.shape[1])]
        else:
            flat.append(Column(name, element, values if values.ndim else values.reshape(1).repeat(rows)))
    return flat


def _cells(column: Column, options: WriteOptions) -> Array:
    element = column.element
    spelling = _SPELLINGS.get(element.kind, "x as str")
    cells: Array = evaluate(f"input x: {element}; default_or({spelling}, '')", {"x": column.values})
    cells = np.asarray(cells)
    if element.kind in ("bool", "integer", "float"):
        return cells
    if not options.raw_text:
        cells = _defused(cells)
    return np.asarray(evaluate(_QUOTED, {"cell": cells}))


def _defused(cells: Array) -> Array:
    """The cells, with an apostrophe before any that a spreadsheet would run. A signed number is left alone."""
    suspects = np.flatnonzero(evaluate(_OPENS_FORMULA, {"cell": cells}))
    if suspects.size:
        parse = compile_program("replace(cell, ',', '.') as f64", {"cell": STR})
        formulas = suspects[np.broadcast_to(parse.run({"cell": cells[suspects]}, errors="none").failed, suspects.shape)]
        cells[formulas] = np.strings.add("'", cells[formulas])
    return cells
