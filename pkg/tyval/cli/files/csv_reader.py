"""CSV and TSV in. pyarrow splits the cells; they stay text until the program's own adapters parse them."""

from __future__ import annotations

import functools
import itertools
import sys
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import csv

from tyval.adapters import convert
from tyval.cli.files.csv_layout import as_utf8, body_of, find_layout, folded, records
from tyval.cli.files.table import FileError, Table
from tyval.errors import ConversionError, shorten
from tyval.evaluation import evaluate
from tyval.types.scalars import is_real

if TYPE_CHECKING:
    from tyval.cli.files.table import ReadOptions
    from tyval.types.base import Type

_BLOCK_BYTES = 2**24
_LAST_ROW = "end of file"
_TOTALS = ("total", "totals", "grand_total", "subtotal", "sum", "summe", "gesamt", "totale", "totaal", "合計", "合计")
_SPACES = r" \x{a0}\x{202f}\x{2009}"
_INTEGER = r"^[+-]?[0-9]+$"
_ZERO_PADDED = r"^0[0-9]+$"
_NUMBER_LIKE = rf"^[^\pL\pN]{{0,3}}[0-9][0-9.,'’{_SPACES}]*([eE][+-]?[0-9]+)?[^\pL\pN]{{0,3}}$|^[+-]?(?i:inf|nan)$"  # noqa: RUF001
_COMMA_DECIMAL = r"^[+-]?[0-9.]*,[0-9]+([eE][+-]?[0-9]+)?$"
_POINT_DECIMAL = r"^[+-]?[0-9,]*\.[0-9]+([eE][+-]?[0-9]+)?$"
_ONE_GROUP = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


def read(path: str, label: str, options: ReadOptions) -> Table:
    if path == "-":
        return _Delimited(sys.stdin.buffer.read(), label, options)
    with open(path, "rb") as file:
        return _Delimited(file.read(), label, options)


class _Delimited(Table):
    def __init__(self, data: bytes, label: str, options: ReadOptions) -> None:
        self._label, self._options = label, options
        data = as_utf8(data, label, options.encoding)
        self._layout = find_layout(data, label, options)
        self.names = self._layout.names
        self._body = body_of(data, self._layout, options.footer)
        cells = self._split()
        trimmed = [pc.utf8_trim_whitespace(column) for column in cells.columns]
        self._is_data = functools.reduce(pc.or_, [pc.not_equal(column, "") for column in trimmed])
        self._cells = cells.filter(self._is_data)
        self._refuse_second_header(trimmed)
        if options.footer is None and self._cells.num_rows > 1:
            self._refuse_totals()

    def find(self, name: str) -> str | None:
        found = [own for own in self.names if own == name] or [own for own in self.names if folded(own) == folded(name)]
        if len(found) > 1:
            raise FileError(f"{self._label} has {len(found)} columns named {shorten(name)}; rename all but one")
        return found[0] if found else None

    def kept(self, name: str) -> Any:
        return evaluate("text as str", {"text": self._text(name, is_trimmed=self._layout.is_padded)})

    def column(self, name: str, declared: Type | None) -> Any:
        if declared is None:
            return self._inferred(name)
        if declared.element.kind in ("str", "bytes"):
            return self._text(name, is_trimmed=self._layout.is_padded)
        text = self._text(name, is_trimmed=True)
        return self._with_points(name, text) if is_real(declared.element) else text

    def place(self, row: int) -> str:
        record = pc.indices_nonzero(self._is_data)[row].as_py()
        return self._place_of_record(record)

    def _place_of_record(self, record: int) -> str:
        found = records(self._body, self._layout.delimiter, self._layout.lines)
        whole = (first for first, _, cells in found if len(cells) == len(self.names))
        return f"{self._label}, line {next(itertools.islice(whole, record, None), '?')}"

    def _split(self) -> Any:
        delimiter, width = self._layout.delimiter, len(self.names)
        keys = [str(index) for index in range(width)]
        # Arrow lets a quote run to the end of the file. One that does will swallow this row.
        last_row = f"\n{_LAST_ROW}{delimiter * (width - 1)}\n".encode()

        def on_ragged_row(row: Any) -> str:
            return "error" if row.text.replace(delimiter, "").strip() else "skip"

        try:
            cells = csv.read_csv(
                pa.BufferReader(self._body + last_row),
                csv.ReadOptions(column_names=keys, block_size=_BLOCK_BYTES, use_threads=False),
                csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_ragged_row),
                csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.large_string())),
            )
        except pa.ArrowInvalid as error:
            raise self._malformed(last_row, str(error)) from None
        if not cells.num_rows or cells[0][-1].as_py() != _LAST_ROW:
            raise self._malformed(last_row, "a quote is never closed")
        return cells.slice(0, cells.num_rows - 1)

    def _malformed(self, last_row: bytes, cause: str) -> FileError:
        delimiter, width = self._layout.delimiter, len(self.names)
        for line, _, cells in records(self._body + last_row, delimiter, self._layout.lines):
            if cells[-1].endswith(last_row.decode()):
                return FileError(f"{self._label}, line {line}: a quote is never closed")
            if len(cells) != width and "".join(cells).strip():
                counts = f"expected {width} cells between {delimiter!r}, as in the header, got {len(cells)}"
                return FileError(f"{self._label}, line {line}: {counts}: {shorten(delimiter.join(cells))}")
        return FileError(f"{self._label}: {cause}")

    def _refuse_second_header(self, trimmed: list[Any]) -> None:
        if len(self.names) > 1:
            pairs = zip(trimmed, self.names, strict=True)
            same = [pc.equal(pc.utf8_ltrim(column, "\ufeff"), name) for column, name in pairs]
            if (record := pc.index(functools.reduce(pc.and_, same), True).as_py()) >= 0:
                raise FileError(f"{self._place_of_record(record)}: the header is repeated; remove that line")

    def _refuse_totals(self) -> None:
        last = self._cells.num_rows - 1
        first_cell = next((text for column in self._cells.columns if (text := column[last].as_py().strip())), "")
        if folded(first_cell.rstrip(":")) in _TOTALS:
            hint = "give --footer 1 to drop it, or --footer 0 if it is data"
            raise FileError(f"{self.place(last)}: the row {shorten(first_cell)} looks like totals; {hint}")

    def _text(self, name: str, is_trimmed: bool) -> Any:
        cells = self._cells[self.names.index(name)]
        trimmed = pc.utf8_trim_whitespace(cells)
        if self._layout.is_padded:
            hint = "a space comes before its quote; remove the spaces after the delimiters"
            self._refuse_any(name, trimmed, pc.starts_with(cells, ' "'), hint)
        cells = trimmed if is_trimmed else cells
        is_null = pc.or_(pc.equal(cells, ""), pc.is_in(trimmed, pa.array(self._options.nulls, pa.large_string())))
        return pc.if_else(is_null, None, cells).combine_chunks()

    def _refuse_any(self, name: str, text: Any, is_bad: Any, reason: str) -> None:
        if (row := pc.index(is_bad, True).as_py()) >= 0:
            raise FileError(f"{self.place(row)}, column {shorten(name)}: {shorten(text[row].as_py())}: {reason}")

    def _with_points(self, name: str, text: Any) -> Any:
        """Numerals as the adapters read them: with a decimal point, and without groups of thousands."""
        if pc.any(_matches(text, rf"['\x{{2212}}{_SPACES}]")).as_py():
            text = _ungrouped(pc.replace_substring(text, "\N{MINUS SIGN}", "-"), f"['{_SPACES}]", "[.,]")
        decimal = self._options.decimal or self._evident_decimal(name, text)
        if decimal is None:
            return text
        plain = _ungrouped(text, "[.]" if decimal == "," else ",", f"[{decimal}]")
        if decimal == ".":
            return plain
        self._refuse_any(name, text, pc.match_substring(plain, "."), "a decimal point among decimal commas")
        return pc.replace_substring(plain, ",", ".")

    def _evident_decimal(self, name: str, text: Any) -> str | None:
        """The decimal mark, if a cell shows it. A mark before three digits may as well group thousands."""
        has_comma = pc.any(pc.match_substring(text, ",")).as_py()
        if not has_comma and self._layout.delimiter != ";":
            return None
        marks = _decimal_marks([text])
        if not marks and self._marks_in_file == ("," if has_comma else "."):
            # Other columns may confirm that a mark is decimal. To drop one as a separator takes the column's own word.
            marks = self._marks_in_file
        if len(marks) == 1:
            return marks[0]
        hint = "give --decimal . or --decimal ,"
        self._refuse_any(name, text, _matches(text, _ONE_GROUP), f"decimals or thousands? To say which, {hint}")
        self._refuse_any(name, text, _matches(text, _COMMA_DECIMAL), "a decimal comma among decimal points")
        return None

    @functools.cached_property
    def _marks_in_file(self) -> str:
        return _decimal_marks(self._cells.columns)

    def _inferred(self, name: str) -> Any:
        """Bools, integers, floats or text. Numbers with a few bad cells are an error, and never become text."""
        text = self._text(name, is_trimmed=True)
        if pc.all(_matches(text, "^(?i:true|false)$")).as_py():
            return convert(text, "bool")
        declare = f"declare the column, as in --type {name}=str"
        is_number = _matches(text, _NUMBER_LIKE)
        is_word = pc.and_(pc.invert(is_number), pc.invert(_matches(text, r"^(?i:#?n/?a|null|none|[-?.])$")))
        if (pc.sum(is_word).as_py() or 0) > (pc.sum(is_number).as_py() or 0):
            return self._text(name, is_trimmed=self._layout.is_padded)
        self._refuse_any(name, text, _matches(text, _ZERO_PADDED), f"a number or a code? To say which, {declare}")
        text = self._with_points(name, text)
        for type_ in ("i64", "u64", "i128", "u128") if pc.all(_matches(text, _INTEGER)).as_py() else ("f64",):
            try:
                return convert(text, type_)
            except ConversionError as error:
                failure = error
        assert failure.index is not None
        hint = f"if it marks a missing value, give --null; if the column is text, {declare}"
        raise FileError(f"{self.place(failure.index[0])}, column {shorten(name)}: {failure.message}\n  {hint}")


def _matches(text: Any, pattern: str) -> Any:
    return pc.match_substring_regex(text, pattern)


def _ungrouped(text: Any, separator: str, decimal: str) -> Any:
    """The cells without their separators of thousands, where those stand as they should."""
    is_grouped = _matches(text, rf"^[+-]?[1-9][0-9]{{0,2}}({separator}[0-9]{{3}})+({decimal}[0-9]*)?$")
    return pc.if_else(is_grouped, pc.replace_substring_regex(text, separator, ""), text)


def _decimal_marks(columns: list[Any]) -> str:
    """The marks that some cell uses in a way that can only be decimal."""

    def shows(pattern: str) -> bool:
        clear = (pc.and_not(_matches(cells, pattern), _matches(cells, _ONE_GROUP)) for cells in columns)
        return any(pc.any(found).as_py() for found in clear)

    return "," * shows(_COMMA_DECIMAL) + "." * shows(_POINT_DECIMAL)
