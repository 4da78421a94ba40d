"""How a delimited text file is laid out: its delimiter, its header and where its records end."""

from __future__ import annotations

import csv
import io
import itertools
import re
from typing import TYPE_CHECKING, NamedTuple

from tyval._tools.files.table import EmptyFile, folded
from tyval._tools.files.tensors import FileError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from tyval._tools.files.table import ReadOptions

_DELIMITERS = ",;\t|"
HEAD_BYTES, _HEAD_ROWS = 2**20, 50
AMOUNT = re.compile(r"\W*\d[\d\W]*")
"""A cell with digits and no letters."""


class Layout(NamedTuple):
    delimiter: str
    names: list[str]
    lines: int
    """How many lines there are up to the end of the header."""
    is_padded: bool
    """Whether a space follows each delimiter."""
    has_quoting: bool
    positions: dict[str, int]
    """The place of each name among the columns."""


def records(
    data: bytes, delimiter: str, has_quoting: bool, skipped_lines: int = 0
) -> Iterator[tuple[int, int, list[str]]]:
    """The first line, the last line and the cells of each record. This is slow: it is for the head and for errors."""
    csv.field_size_limit(2**31 - 1)
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", "replace", newline="")
    reader = csv.reader(lines, delimiter=delimiter, quoting=csv.QUOTE_MINIMAL if has_quoting else csv.QUOTE_NONE)
    last = skipped_lines
    for cells in reader:
        first, last = last + 1, skipped_lines + reader.line_num
        if cells:
            yield first, last, cells


def find_layout(data: bytes, label: str, options: ReadOptions) -> Layout:
    """The header is the row that names the most wanted columns, under whichever delimiter makes it so."""
    wanted, has_quoting = {folded(name) for name in options.wanted}, options.quoting != "none"
    best, best_score = None, (0, 0)
    for delimiter in options.delimiter or _DELIMITERS:
        rows = records(data, delimiter, has_quoting)
        if options.header is not None:
            rows = (row for row in itertools.islice(rows, options.header) if row[0] == options.header)
        for _, last, cells in itertools.islice(rows, _HEAD_ROWS):
            names = [cell.strip() for cell in cells]
            is_padded = len(cells) > 1 and all(cell[:1] == " " for cell in cells[1:] if cell) and any(cells[1:])
            if is_padded:
                names = [name.strip('"') for name in names]
            score = _count_named(wanted, names), sum(map(bool, names))
            if score > best_score and not _is_data_under(best, best_score, score, delimiter):
                positions = {name: index for index, name in enumerate(names)}
                best, best_score = Layout(delimiter, names, last, is_padded, has_quoting, positions), score
    if best is None and options.header is not None and data.strip():
        raise FileError(f"{label} has no header on line {options.header}")
    if best is None:
        raise EmptyFile(f"{label} is empty")
    if options.header is None and best_score[0]:
        _refuse_rival(data, best, wanted, label)
    return best


def _count_named(wanted: set[str], cells: list[str]) -> int:
    return len(wanted.intersection(map(folded, cells)))


def _refuse_rival(data: bytes, layout: Layout, wanted: set[str], label: str) -> None:
    """A detail such as `Region,North` may name the same columns as the header below it. So may a row of data."""
    rows = itertools.islice(records(data, layout.delimiter, layout.has_quoting), _HEAD_ROWS + 1)
    filled = [(first, last, [cell.strip() for cell in cells]) for first, last, cells in rows if "".join(cells).strip()]
    named, spelling = _count_named(wanted, layout.names), list(map(folded, layout.names))
    header_line = next(first for first, last, _ in filled if last == layout.lines)
    for (_, end_above, _), (line, _, cells), (_, _, below) in zip(
        filled, filled[1:], [*filled[2:], (0, 0, [])], strict=False
    ):
        if line <= layout.lines or _count_named(wanted, cells) < named or list(map(folded, cells)) == spelling:
            continue
        is_set_off = line > end_above + 1
        is_fuller = sum(map(bool, cells)) > sum(map(bool, layout.names))
        heads_numbers = any(cell and AMOUNT.fullmatch(under) for cell, under in zip(cells, below, strict=False))
        if is_set_off or ((is_fuller or heads_numbers) and not any(map(AMOUNT.fullmatch, cells))):
            cure = f"give --header {header_line} or --header {line}"
            raise FileError(f"{label}, line {line}: this line or line {header_line} could be the header; {cure}")


def _is_data_under(best: Layout | None, best_score: tuple[int, int], score: tuple[int, int], delimiter: str) -> bool:
    """Whether a fuller row is only data, below a header that leaves some columns unnamed."""
    return best is not None and best.delimiter == delimiter and score[0] == best_score[0] and best_score[1] > 1


def header_size(head: bytes, layout: Layout) -> int:
    """How many bytes there are up to the end of the header."""
    return max(match.end() for match in itertools.islice(re.finditer(rb"\r\n|\r|\n|\Z", head), layout.lines))
