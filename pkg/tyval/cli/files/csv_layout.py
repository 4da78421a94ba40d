"""How a delimited text file is laid out: its encoding, its delimiter and its header."""

from __future__ import annotations

import codecs
import csv
import io
import itertools
import re
import unicodedata
from typing import TYPE_CHECKING, NamedTuple

from tyval.cli.files.table import FileError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from tyval.cli.files.table import ReadOptions

_DELIMITERS = ",;\t|"
_HEAD_BYTES, _HEAD_ROWS = 2**20, 50
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}


class Layout(NamedTuple):
    delimiter: str
    names: list[str]
    lines: int
    """How many lines there are up to the end of the header."""
    is_padded: bool
    """Whether a space follows each delimiter."""


def as_utf8(data: bytes, label: str, stated: str | None) -> bytes:
    encoding = next((name for mark, name in _MARKS.items() if data.startswith(mark)), stated or "utf-8")
    try:
        text = data.decode(encoding)
    except LookupError:
        raise FileError(f"unknown encoding {encoding!r}") from None
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        hint = "save it as UTF-8, or give its encoding, as in --encoding cp1252"
        raise FileError(f"{label}, line {line}: the text is not {encoding.upper()}; {hint}") from None
    if "\0" in text[:2]:
        raise FileError(f"{label} starts with a NUL; if it is UTF-16, give --encoding utf-16-le or utf-16-be")
    # DOS programs end a file with Ctrl-Z.
    return text.lstrip("\ufeff").removesuffix("\x1a").encode(errors="replace")


def folded(name: str) -> str:
    """A name without what people vary in a header: case, and the spaces, hyphens or underscores between words."""
    return re.sub(r"[\s_\-\u200b\ufeff]+", "_", unicodedata.normalize("NFKC", name).casefold()).strip("_")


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
        for _, last, cells in itertools.islice(records(data[:_HEAD_BYTES], delimiter), _HEAD_ROWS):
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


def body_of(data: bytes, layout: Layout, footer: int | None) -> bytes:
    ends = itertools.islice(re.finditer(rb"\r\n|\r|\n|\Z", data), layout.lines)
    body = data[max(match.end() for match in ends) :]
    return b"".join(body.rstrip().splitlines(keepends=True)[:-footer]) if footer else body
