"""One chunk of a delimited file, split by pyarrow into cells of text."""

from __future__ import annotations

import functools
import itertools
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import csv

from tyval._base.errors import shorten
from tyval._tools.files.csv_layout import records
from tyval._tools.files.table import folded
from tyval._tools.files.tensors import FileError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._tools.files.csv_layout import Layout
    from tyval._tools.files.text_source import Chunk

_BLOCK_BYTES = 2**26
_LAST_ROW = "end of file"
_TOTALS = ("total", "totals", "grand_total", "subtotal", "sum", "summe", "gesamt", "totale", "totaal", "合計", "合计")


class Cells:
    def __init__(self, chunk: Chunk, layout: Layout, label: str, nulls: Sequence[str]) -> None:
        self._chunk, self._layout, self._label, self._nulls = chunk, layout, label, nulls
        cells = self._split()
        self._is_data = self._data_rows(cells)
        cells = pa.table([column.fill_null("") for column in cells.columns], cells.column_names)
        self._cells = cells if self._is_data is None else cells.filter(self._is_data)
        self.rows: int = self._cells.num_rows
        self._refuse_second_header()

    def trimmed_columns(self) -> list[Any]:
        return [pc.utf8_trim_whitespace(column.combine_chunks()) for column in self._cells.columns]

    def text(self, name: str, is_trimmed: bool) -> Any:
        """An Arrow array, with nulls for the cells that mean None."""
        cells = self._cells[self._layout.names.index(name)].combine_chunks()
        if self._layout.is_padded:
            hint = "a space comes before its quote; remove the spaces after the delimiters"
            self.refuse_any(name, cells, pc.starts_with(cells, ' "'), hint)
        if is_trimmed or self._layout.is_padded:
            cells = pc.utf8_trim_whitespace(cells)
        is_null = pc.equal(pc.binary_length(cells), 0)
        if self._nulls:
            is_marked = pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(self._nulls, pa.large_string()))
            is_null = pc.or_(is_null, is_marked)
        return pc.if_else(is_null, None, cells) if is_null.true_count else cells

    def place(self, row: int) -> str:
        record = row if self._is_data is None else pc.indices_nonzero(self._is_data)[row].as_py()
        found = records(self._chunk.data, self._layout.delimiter, self._chunk.lines_before)
        whole = (first for first, _, cells in found if len(cells) == len(self._layout.names))
        return f"{self._label}, line {next(itertools.islice(whole, record, None), '?')}"

    def first_error(self, name: str, text: Any, is_bad: Any, reason: str) -> FileError | None:
        if (row := pc.index(is_bad, True).as_py()) < 0:
            return None
        return FileError(f"{self.place(row)}, column {shorten(name)}: {shorten(text[row].as_py())}: {reason}")

    def refuse_any(self, name: str, text: Any, is_bad: Any, reason: str) -> None:
        if error := self.first_error(name, text, is_bad, reason):
            raise error

    def refuse_totals(self) -> None:
        last = self.rows - 1
        first_cell = next((text for column in self._cells.columns if (text := column[last].as_py().strip())), "")
        if folded(first_cell.rstrip(":")) in _TOTALS:
            hint = "give --footer 1 to drop it, or --footer 0 if it is data"
            raise FileError(f"{self.place(last)}: the row {shorten(first_cell)} looks like totals; {hint}")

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
                pa.BufferReader(b"".join((b"\n", self._chunk.data, last_row))),
                csv.ReadOptions(column_names=keys, block_size=_BLOCK_BYTES, use_threads=False),
                csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_ragged_row),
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
        for line, _, cells in records(self._chunk.data + last_row, delimiter, self._chunk.lines_before):
            if cells[-1].endswith(last_row.decode()):
                return FileError(f"{self._label}, line {line}: a quote is never closed")
            if len(cells) != width and "".join(cells).strip():
                wanted = f"{width} cell{'s' * (width != 1)}"
                counts = f"expected {wanted} between {delimiter!r}, as in the header, got {len(cells)}"
                error = FileError(f"{self._label}, line {line}: {counts}: {shorten(delimiter.join(cells))}")
                if width == 1 and delimiter == ",":
                    error.add_note(
                        "if the commas are part of the one column, as decimal marks are, give --delimiter ';'"
                    )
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
        if len(names) > 1 and names[longest].replace('"', '""').encode() in self._chunk.data:
            bare = (pc.utf8_ltrim(pc.utf8_trim_whitespace(column), "\ufeff") for column in self._cells.columns)
            same = [pc.equal(column, name) for column, name in zip(bare, names, strict=True)]
            if (row := pc.index(functools.reduce(pc.and_, same), True).as_py()) >= 0:
                raise FileError(f"{self.place(row)}: the header is repeated; remove that line")
