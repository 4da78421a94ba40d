"""How a delimited text file is laid out: its delimiter, its header and where its records end."""

from __future__ import annotations

import csv
import io
import itertools
import re
from typing import TYPE_CHECKING, NamedTuple

from tyval._tools.files.table import folded
from tyval._tools.files.tensors import FileError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from tyval._tools.files.table import ReadOptions

_DELIMITERS = ",;\t|"
HEAD_BYTES, _HEAD_ROWS = 2**20, 50


class Layout(NamedTuple):
    delimiter: str
    names: list[str]
    lines: int
    """How many lines there are up to the end of the header."""
    is_padded: bool
    """Whether a space follows each delimiter."""


def records(data: bytes, delimiter: str, skipped_lines: int = 0) -> Iterator[tuple[int, int, list[str]]]:
    """The first line, the last line and the cells of each record. This is slow: it is for the head and for errors."""
    csv.field_size_limit(2**31 - 1)
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", "replace", newline="")
    reader, last = csv.reader(lines, delimiter=delimiter), skipped_lines
    for cells in reader:
        first, last = last + 1, skipped_lines + reader.line_num
        if cells:
            yield first, last, cells


def find_layout(data: bytes, label: str, options: ReadOptions) -> Layout:
    """The header is the row that names the most wanted columns, under whichever delimiter makes it so."""
    wanted = {folded(name) for name in options.wanted}
    best, best_score = None, (0, 0)
    for delimiter in options.delimiter or _DELIMITERS:
        for _, last, cells in itertools.islice(records(data, delimiter), _HEAD_ROWS):
            names = [cell.strip() for cell in cells]
            is_padded = len(cells) > 1 and all(cell[:1] == " " for cell in cells[1:] if cell) and any(cells[1:])
            if is_padded:
                names = [name.strip('"') for name in names]
            score = len(wanted.intersection(map(folded, names))), sum(map(bool, names))
            if score > best_score and not _is_data_under(best, best_score, score, delimiter):
                best, best_score = Layout(delimiter, names, last, is_padded), score
    if best is None:
        raise FileError(f"{label} is empty")
    return best


def _is_data_under(best: Layout | None, best_score: tuple[int, int], score: tuple[int, int], delimiter: str) -> bool:
    """Whether a fuller row is only data, below a header that leaves some columns unnamed."""
    return best is not None and best.delimiter == delimiter and score[0] == best_score[0] and best_score[1] > 1


def header_size(head: bytes, layout: Layout) -> int:
    """How many bytes there are up to the end of the header."""
    return max(match.end() for match in itertools.islice(re.finditer(rb"\r\n|\r|\n|\Z", head), layout.lines))


def end_of_records(delimiter: str, lines: bytes) -> int:
    """Where the last record ends that leaves no quote open. Only a quote at the start of a cell opens one."""
    if b'"' not in lines:
        return len(lines)
    within = rf"[^{re.escape(delimiter)}\r\n]"
    closed = re.compile(rf"""(?:[^"]++|(?<={within})"|"(?:[^"]++|"")*+")*+""".encode())
    end = len(lines)
    while (match := closed.match(lines, 0, end)) and match.end() < end:
        end = max(lines.rfind(b"\n", 0, match.end()), lines.rfind(b"\r", 0, match.end())) + 1
    return end
