"""One chunk of a delimited file, split by pyarrow into cells of text."""

from __future__ import annotations

import copy
import functools
import itertools
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import csv

from tyval._base.errors import shorten
from tyval._tools.files.csv_layout import records
from tyval._tools.files.csv_quotes import SAY_WHICH_QUOTING, check_quotes
from tyval._tools.files.tensors import FileError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from tyval._tools.files.csv_layout import Layout
    from tyval._tools.files.table import ReadOptions
    from tyval._tools.files.text_source import Chunk

_BLOCK_BYTES = 2**26
_LAST_ROW = "end of file"


class Cells:
    def __init__(self, chunk: Chunk, layout: Layout, label: str, options: ReadOptions) -> None:
        self.chunk, self._layout, self._label, self._nulls = chunk, layout, label, options.nulls
        self._half_quoted = None if options.quoting else check_quotes(chunk, layout, label)
        cells = self._split()
        self._is_data = self._data_rows(cells)
        cells = pa.table([column.fill_null("") for column in cells.columns], cells.column_names)
        self._cells = cells if self._is_data is None else cells.filter(self._is_data)
        self.rows: int = self._cells.num_rows
        self._chosen: Any = None
        self._refuse_second_header()

    def select(self, rows: Any) -> Cells:
        chosen = copy.copy(self)
        chosen._cells, chosen.rows, chosen._chosen = self._cells.take(rows), len(rows), rows
        return chosen

    def every(self, rows: int) -> Any:
        """The cells of the first rows, by column. They are one array, since Arrow compiles a pattern for each."""
        parts = [part for column in self._cells.slice(0, rows).columns for part in column.chunks]
        return pa.chunked_array(parts, pa.large_string()).combine_chunks()

    def row(self, row: int) -> list[str]:
        return [column[row].as_py() for column in self._cells.columns]

    @functools.cached_property
    def labels(self) -> Any:
        """The first cell of each row that is not blank."""
        found = pa.nulls(self.rows, pa.large_string())
        for column in self._cells.columns:
            found = pc.coalesce(found, _null_if_empty(pc.utf8_trim_whitespace(column.combine_chunks())))
            if not found.null_count:
                break
        return found

    def written(self, name: str) -> Any:
        """A column as the file has it: an Arrow array, with nulls for the empty cells."""
        return _null_if_empty(self._column(name, is_trimmed=False))

    def text(self, name: str, is_trimmed: bool) -> Any:
        """A column with nulls for all the cells that mean None."""
        cells = _null_if_empty(self._column(name, is_trimmed))
        if self._nulls:
            is_marked = pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(self._nulls, pa.large_string()))
            cells = pc.if_else(is_marked, None, cells)
        return cells

    def line(self, row: int) -> int:
        row = row if self._chosen is None else int(self._chosen[row])
        record = row if self._is_data is None else pc.indices_nonzero(self._is_data)[row].as_py()
        whole = (first for first, _, cells in self._records() if len(cells) == len(self._layout.names))
        return next(itertools.islice(whole, record, None), self.chunk.lines_before + 1)

    def place(self, row: int) -> str:
        return f"{self._label}, line {self.line(row)}"

    def describe(self, column: int, row: int) -> str:
        name, cell = self._layout.names[column], self._cells[column][row].as_py()
        return f"{self.place(row)}, column {shorten(name)}: {shorten(cell)}"

    def first_error(self, name: str, is_bad: Any, reason: str) -> FileError | None:
        if (row := pc.index(is_bad, True).as_py()) < 0:
            return None
        return FileError(f"{self.describe(self._layout.positions[name], row)}: {reason}")

    def refuse_any(self, name: str, is_bad: Any, reason: str) -> None:
        if error := self.first_error(name, is_bad, reason):
            raise error

    def _column(self, name: str, is_trimmed: bool) -> Any:
        cells = self._cells[self._layout.positions[name]].combine_chunks()
        if self._half_quoted:
            reason = f"text follows its closing quote; {SAY_WHICH_QUOTING}"
            self.refuse_any(name, pc.is_in(cells, self._half_quoted), reason)
        if self._layout.is_padded and self._layout.has_quoting:
            hint = "a space comes before its quote; remove the spaces after the delimiters"
            self.refuse_any(name, pc.starts_with(cells, ' "'), hint)
        return pc.utf8_trim_whitespace(cells) if is_trimmed or self._layout.is_padded else cells

    def _records(self, more: bytes = b"") -> Iterator[tuple[int, int, list[str]]]:
        layout = self._layout
        return records(self.chunk.data + more, layout.delimiter, layout.has_quoting, self.chunk.lines_before)

    def _split(self) -> Any:
        delimiter, width = self._layout.delimiter, len(self._layout.names)
        keys = [str(index) for index in range(width)]
        # Arrow lets a quote run to the end of the file. One that does will swallow this row.
        last_row = f"\n{_LAST_ROW}{delimiter * (width - 1)}\n".encode()

        def on_ragged_row(row: Any) -> str:
            return "error" if row.text.replace(delimiter, "").strip() else "skip"

        try:
            cells = csv.read_csv(
                # Without the first line break, Arrow would drop a byte order mark wherever a chunk starts with one.
                pa.BufferReader(b"".join((b"\n", self.chunk.data, last_row))),
                csv.ReadOptions(column_names=keys, block_size=_BLOCK_BYTES, use_threads=False),
                csv.ParseOptions(
                    delimiter=delimiter,
                    quote_char='"' if self._layout.has_quoting else False,
                    newlines_in_values=True,
                    invalid_row_handler=on_ragged_row,
                ),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(keys, pa.large_string()),
                    check_utf8=False,
                    null_values=[""],
                    strings_can_be_null=True,
                    quoted_strings_can_be_null=False,
                ),
            )
        except pa.ArrowInvalid as error:
            raise self._malformed(last_row, str(error)) from None
        if not cells.num_rows or cells[0][-1].as_py() != _LAST_ROW:
            raise self._malformed(last_row, "a quote is never closed")
        return cells.slice(0, cells.num_rows - 1)

    def _malformed(self, last_row: bytes, cause: str) -> FileError:
        delimiter, width = self._layout.delimiter, len(self._layout.names)
        for line, _, cells in self._records(last_row):
            if cells[-1].endswith(last_row.decode()):
                cure = "if quotes are ordinary characters, give --quoting none"
                return FileError(f"{self._label}, line {line}: a quote is never closed; {cure}")
            if len(cells) != width and "".join(cells).strip():
                wanted = f"{width} cell{'s' * (width != 1)}"
                counts = f"expected {wanted} between {delimiter!r}, as in the header, got {len(cells)}"
                error = FileError(f"{self._label}, line {line}: {counts}: {shorten(delimiter.join(cells))}")
                if width == 1 and delimiter == ",":
                    error.add_note(
                        "if the commas are part of the one column, as decimal marks are, give --delimiter ';'"
                    )
                elif len(cells) < width:
                    error.add_note("if it is a note below the data, --footer LINES drops lines from the end")
                return error
        return FileError(f"{self._label}: {cause}")

    @staticmethod
    def _data_rows(cells: Any) -> Any:
        """A bool for each row, or None if all are data. A blank row is data only if `""` opens it and no other cell."""
        found = pc.equal(pc.binary_length(cells[0]), 0).fill_null(False)
        if cells.num_columns > 1:
            found = pc.and_(found, cells[1].is_null())
        for column in cells.columns:
            has_text = pc.not_equal(pc.binary_length(pc.utf8_trim_whitespace(column)), 0)
            found = pc.or_(found, has_text.fill_null(False))
            if pc.all(found).as_py():
                return None
        return found

    def _refuse_second_header(self) -> None:
        names = self._layout.names
        longest = max(range(len(names)), key=lambda index: len(names[index]))
        if len(names) == 1 or names[longest].replace('"', '""').encode() not in self.chunk.data:
            return
        is_header = pa.scalar(True)
        for column, name in zip(self._cells.columns, names, strict=True):
            is_header = pc.and_(is_header, pc.equal(pc.utf8_ltrim(pc.utf8_trim_whitespace(column), "\ufeff"), name))
            if not pc.any(is_header).as_py():
                return
        raise FileError(f"{self.place(pc.index(is_header, True).as_py())}: the header is repeated; remove that line")


def _null_if_empty(cells: Any) -> Any:
    is_empty = pc.equal(pc.binary_length(cells), 0)
    return pc.if_else(is_empty, None, cells) if is_empty.true_count else cells
