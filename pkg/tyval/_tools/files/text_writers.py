"""CSV, TSV, JSON Lines and JSON arrays out, in UTF-8."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from tyval._api.evaluation import evaluate
from tyval._api.program import compile as compile_program
from tyval._base.errors import shorten
from tyval._base.terminal import printable
from tyval._interop.importers import import_array
from tyval._interop.masks import split_mask
from tyval._language.types.family import levels_of
from tyval._language.types.scalars import STR
from tyval._tools.files.spelling import quoted, spelled
from tyval._tools.files.table import Column, common_rows
from tyval._tools.files.tensors import FileError

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

    from tyval._interop.masks import Array
    from tyval._tools.files.table import WriteOptions

_CELLS_AT_ONCE, _LEAST_CELLS_OF_COLUMN = 2**17, 2**8
_NOT_JSON_NUMBERS = {"nan": '"NaN"', "inf": '"Infinity"', "-inf": '"-Infinity"'}
_OPENS_FORMULA = r"""
substr(strip(cell), 0, 1) in ('=', '+', '-', '@', '＝', '＋', '－', '＠') or substr(cell, 0, 1) in ('\t', '\r')
"""  # noqa: RUF001 - spreadsheets take the full-width forms too
# Any mark at which a spreadsheet might split a cell, whatever the file's own delimiter is.
_QUOTED = r"""
splits := contains(cell, ',') or contains(cell, ';') or contains(cell, '\t')
breaks := contains(cell, '"') or contains(cell, '\n') or contains(cell, '\r')
'"' + replace(cell, '"', '""') + '"' if splits or breaks else cell
"""


def _write(delimiter: str, stream: BinaryIO, batches: Iterator[list[Column]], options: WriteOptions) -> None:
    def write_rows(cells: Sequence[Array]) -> None:
        lines = list(map(delimiter.join, zip(*(column.tolist() for column in cells), strict=True)))
        if (blank := delimiter * (len(cells) - 1)) in lines:
            # Readers skip a blank row.
            lines = list(map({blank: '""' + blank}.get, lines, lines))
        _write_lines(stream, lines, options)

    for number, batch in enumerate(batches):
        columns = _flattened(common_rows(batch))
        if number == 0:
            names = np.array([column.name for column in columns], STR.dtype)
            are_plain = all(column.name.isidentifier() for column in columns)
            write_rows(list((names if are_plain else _cells(Column("", STR, names), options))[:, None]))
        for part in _parts(columns):
            write_rows([_cells(column, options) for column in part])


write_csv = functools.partial(_write, ",")
write_tsv = functools.partial(_write, "\t")


def write_json_lines(stream: BinaryIO, batches: Iterator[list[Column]], options: WriteOptions) -> None:
    for objects in _json_objects(batches):
        _write_lines(stream, objects, options)


def write_json_array(stream: BinaryIO, batches: Iterator[list[Column]], options: WriteOptions) -> None:
    stream.write(b"[")
    for number, objects in enumerate(_json_objects(batches)):
        _write_text(stream, "," * (number > 0) + "\n" + ",\n".join(objects), options)
    stream.write(b"\n]\n")


def _json_objects(batches: Iterator[list[Column]]) -> Iterator[Iterable[str]]:
    for batch in batches:
        line = "{" + ",".join(quoted(column.name).replace("%", "%%") + ":%s" for column in batch) + "}"
        for part in _parts(common_rows(batch)):
            yield map(line.__mod__, zip(*map(_json_values, part), strict=True))


def _write_lines(stream: BinaryIO, lines: Iterable[str], options: WriteOptions) -> None:
    _write_text(stream, "\n".join(lines) + "\n", options)


def _write_text(stream: BinaryIO, text: str, options: WriteOptions) -> None:
    stream.write((printable(text, keep_layout=True) if options.is_terminal else text).encode())


def _parts(columns: Sequence[Column]) -> Iterator[list[Column]]:
    """A few rows at a time, since text takes more room than numbers."""
    # Each column costs some time in each part, so more columns must not mean more parts.
    cells = max(_CELLS_AT_ONCE, _LEAST_CELLS_OF_COLUMN * len(columns))
    step = max(1, cells // max(1, sum(math.prod(column.values.shape[1:]) for column in columns)))
    for start in range(0, len(columns[0].values), step):
        yield [column._replace(values=column.values[start : start + step]) for column in columns]


def _json_values(column: Column) -> list[str]:
    kind, shape = column.element.kind, column.values.shape
    flat = column._replace(values=column.values.reshape(-1))
    if kind in ("str", "bytes", "complex") or column.element._family:
        text, mask = split_mask(import_array(spelled(flat, None)))
        values = np.fromiter(map(quoted, text.tolist()), object, text.size)
        if mask is not None:
            values[mask] = "null"
        items = values.tolist()
    else:
        items = spelled(flat, "null").tolist()
    if kind == "float":
        items = list(map(_NOT_JSON_NUMBERS.get, items, items))
    for axis in range(len(shape) - 1, 0, -1):
        groups = zip(*[iter(items)] * shape[axis], strict=True) if shape[axis] else [()] * math.prod(shape[:axis])
        items = list(map("[%s]".__mod__, map(",".join, groups)))
    return list(items)


def _flattened(columns: Sequence[Column]) -> list[Column]:
    """Columns of one axis. A matrix gives several."""
    flat = []
    for name, element, values, _ in columns:
        if values.ndim > 2 or values.shape[1:] == (0,):
            raise FileError(f"the output {shorten(name)} has more axes than a table; write .npz or JSON Lines")
        if values.ndim == 2:
            flat += [Column(f"{name}[{index}]", element, values[:, index]) for index in range(values.shape[1])]
        else:
            flat.append(Column(name, element, values))
    return flat


def _cells(column: Column, options: WriteOptions) -> Array:
    cells: Array = spelled(column, "")
    # No user wrote these, so none is a formula, although a duration may start with a minus.
    if column.element.kind in ("bool", "integer", "float") or (
        column.element._family and not levels_of(column.element)
    ):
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
