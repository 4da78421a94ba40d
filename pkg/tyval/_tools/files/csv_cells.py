"""One chunk of a delimited file, as Arrow's arrays of text."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from tyval._base.errors import shorten
from tyval._core.columns.delimited import Split, count_lines
from tyval._tools.files.csv_layout import records
from tyval._tools.files.csv_quotes import SAY_WHICH_QUOTING, check_quotes
from tyval._tools.files.tensors import FileError

if TYPE_CHECKING:
    from tyval._tools.files.csv_layout import Layout
    from tyval._tools.files.table import ReadOptions
    from tyval._tools.files.text_source import Chunk


class _Copied(NamedTuple):
    cells: Any
    has_empty: bool
    may_have_spaces: bool


class Splitter:
    """Only splitting tells where the last record ends, so that split is kept for the chunk that comes of it."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._latest: Split | None = None

    def __call__(self, data: bytes) -> Split:
        if self._latest is None or self._latest.data is not data:
            self._latest = Split(data, ord(self._layout.delimiter), self._layout.has_quoting, len(self._layout.names))
        return self._latest

    def end_of_records(self, lines: bytes) -> int:
        """Where the last record ends that leaves no quote open."""
        split = self(lines)
        return split.misfit if split.has_open_quote else len(lines)


class Cells:
    def __init__(self, chunk: Chunk, split: Split, layout: Layout, label: str, options: ReadOptions) -> None:
        self.chunk, self._layout, self._label, self._nulls = chunk, layout, label, options.nulls
        self._split = split
        doubts_quotes = (split.has_odd_quotes or split.misfit >= 0) and not options.quoting
        self._half_quoted = check_quotes(chunk, layout, label) if doubts_quotes else None
        if split.misfit >= 0:
            raise self._malformed()
        self._bounds, self.rows = split.bounds, len(split.bounds)
        self.may_show = split.may_show
        self._refuse_second_header()

    def select(self, rows: Any) -> Cells:
        chosen = copy.copy(self)
        chosen._bounds = self._bounds[rows]
        chosen.rows = len(chosen._bounds)
        return chosen

    def every(self, rows: int) -> Any:
        """The cells of the first rows, by column. They are one array, since Arrow compiles a pattern for each."""
        return self._copy(0, len(self._layout.names), slice(rows)).cells

    def row(self, row: int) -> list[str]:
        return list(self._copy(0, len(self._layout.names), slice(row, row + 1)).cells.to_pylist())

    @property
    def labels(self) -> Any:
        """The first cell of each row that is not blank."""
        found = pa.nulls(self.rows, pa.large_string())
        for column in range(len(self._layout.names)):
            found = pc.coalesce(found, _null_if_empty(pc.utf8_trim_whitespace(self._copy(column, column + 1).cells)))
            if not found.null_count:
                break
        return found

    def starts_with_figures(self) -> bool:
        """Whether every row's first cell is filled and has no letter, as an id or a date."""
        cells, has_empty, may_have_spaces = self._copy(0, 1)
        return not (has_empty or may_have_spaces) and np.frombuffer(cells.buffers()[2], np.uint8).max(initial=0) < ord(
            "A"
        )

    def written(self, name: str) -> Any:
        """A column as the file has it: an Arrow array, with nulls for the empty cells."""
        return self._column(name, is_trimmed=False)

    def text(self, name: str, is_trimmed: bool) -> Any:
        """A column with nulls for all the cells that mean None."""
        cells = self._column(name, is_trimmed)
        if self._nulls:
            is_marked = pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(self._nulls, pa.large_string()))
            cells = pc.if_else(is_marked, None, cells)
        return cells

    def line(self, row: int) -> int:
        return self._line_at(int(self._bounds[row, 0]) + 1)

    def place(self, row: int) -> str:
        return f"{self._label}, line {self.line(row)}"

    def describe(self, column: int, row: int) -> str:
        name, cell = self._layout.names[column], self.row(row)[column]
        return f"{self.place(row)}, column {shorten(name)}: {shorten(cell)}"

    def first_error(self, name: str, is_bad: Any, reason: str) -> FileError | None:
        if (row := pc.index(is_bad, True).as_py()) < 0:
            return None
        return FileError(f"{self.describe(self._layout.positions[name], row)}: {reason}")

    def refuse_any(self, name: str, is_bad: Any, reason: str) -> None:
        if error := self.first_error(name, is_bad, reason):
            raise error

    def _column(self, name: str, is_trimmed: bool) -> Any:
        position = self._layout.positions[name]
        cells, has_empty, may_have_spaces = self._copy(position, position + 1)
        if self._half_quoted:
            reason = f"text follows its closing quote; {SAY_WHICH_QUOTING}"
            self.refuse_any(name, pc.is_in(cells, self._half_quoted), reason)
        if self._layout.is_padded and self._layout.has_quoting:
            hint = "a space comes before its quote; remove the spaces after the delimiters"
            self.refuse_any(name, pc.starts_with(cells, ' "'), hint)
        if may_have_spaces and (is_trimmed or self._layout.is_padded):
            return _null_if_empty(pc.utf8_trim_whitespace(cells))
        return _null_if_empty(cells) if has_empty else cells

    def _copy(self, first: int, stop: int, rows: slice = slice(None)) -> _Copied:
        offsets, data, has_empty, may_have_spaces = self._split.cells(self._bounds[rows], first, stop)
        cells = pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))
        return _Copied(cells, has_empty, may_have_spaces)

    def _line_at(self, place: int) -> int:
        return self.chunk.lines_before + count_lines(self.chunk.data[:place]) + 1

    def _malformed(self) -> FileError:
        delimiter, width = self._layout.delimiter, len(self._layout.names)
        place = f"{self._label}, line {self._line_at(self._split.misfit)}"
        if self._split.has_open_quote:
            return FileError(
                f"{place}: a quote is never closed; if quotes are ordinary characters, give --quoting none"
            )
        _, _, cells = next(records(self.chunk.data[self._split.misfit :], delimiter, self._layout.has_quoting))
        counts = f"expected {width} cell{'s' * (width != 1)} between {delimiter!r}, as in the header, got {len(cells)}"
        error = FileError(f"{place}: {counts}: {shorten(delimiter.join(cells))}")
        if width == 1 and delimiter == ",":
            error.add_note("if the commas are part of the one column, as decimal marks are, give --delimiter ';'")
        elif len(cells) < width:
            error.add_note("if it is a note below the data, --footer LINES drops lines from the end")
        return error

    def _refuse_second_header(self) -> None:
        names = self._layout.names
        if len(names) == 1 or not self._split.has_row_as_wide(np.fromiter(map(len, names), np.int64)):
            return
        if max(names, key=len).replace('"', '""').encode() not in self.chunk.data:
            return
        is_header = pa.scalar(True)
        for position, name in enumerate(names):
            column = self._copy(position, position + 1).cells
            is_header = pc.and_(is_header, pc.equal(pc.utf8_ltrim(pc.utf8_trim_whitespace(column), "\ufeff"), name))
            if not pc.any(is_header).as_py():
                return
        raise FileError(f"{self.place(pc.index(is_header, True).as_py())}: the header is repeated; remove that line")


def _null_if_empty(cells: Any) -> Any:
    is_empty = pc.equal(pc.binary_length(cells), 0)
    return pc.if_else(is_empty, None, cells) if is_empty.true_count else cells
