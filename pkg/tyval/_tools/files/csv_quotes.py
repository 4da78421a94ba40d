"""Quotes that may be part of the text, as in a file whose writer never quotes a cell."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pyarrow import compute as pc

from tyval._core.columns.delimited import count_lines
from tyval._tools.files.csv_patterns import matches, occurs
from tyval._tools.files.tensors import FileError

if TYPE_CHECKING:
    from tyval._tools.files.csv_layout import Layout
    from tyval._tools.files.text_source import Chunk

SAY_WHICH_QUOTING = "give --quoting none if quotes are ordinary characters, or --quoting csv if they enclose cells"


def check_quotes(chunk: Chunk, layout: Layout, label: str) -> Any:
    """Refuses quotes that may join rows. Gives the cells that would lose quotes, as `"Big" apple` would, or None."""
    if b'"' not in chunk.data:
        return None
    ends = rf"\x{ord(layout.delimiter):02x}\r\n"
    # A quote that is a whole cell is followed by the end of a cell. A tab is rare in text.
    spanning = r'(?:[^"\t]|"")*' if layout.delimiter == "\t" else rf'(?:[^"{ends}]|"")(?:[^"]|"")*'
    usual = rf'(?:"(?:(?:[^"\r\n]|"")*|{spanning})" *|[^"{ends}][^{ends}]*|)'
    if occurs(chunk.data, rf"\A{usual}(?:[{ends}]{usual})*\z"):
        return None

    quoted = re.compile(rf'(?<![^{ends}])"((?:[^"]++|"")*+)"([^{ends}]*)'.encode())
    if not (found := quoted.findall(chunk.data)):
        return None
    inside, after = (pa.array(parts, pa.string()) for parts in zip(*found, strict=True))
    if matches(inside, r"[\r\n]").true_count:
        for cell in quoted.finditer(chunk.data):
            if count_lines(cell[1]) and (cell[2].strip() or _could_be_rows(cell, layout)):
                first = chunk.lines_before + count_lines(chunk.data[: cell.start()]) + 1
                cause = f"a quote joins this line to line {first + count_lines(cell[1])}"
                raise FileError(f"{label}, line {first}: {cause}; {SAY_WHICH_QUOTING}")
    cells = pc.binary_join_element_wise(pc.replace_substring(inside, '""', '"'), after, "")
    return cells.filter(matches(after, r"\S")).cast(pa.large_string())


def _could_be_rows(cell: re.Match[bytes], layout: Layout) -> bool:
    """Whether the lines of a quoted cell are each a whole row, if the quotes are taken as text."""
    data, start, end = cell.string, cell.start(), cell.end()
    line_start = data.rfind(b"\n", 0, start) + 1
    line_start = data.rfind(b"\r", line_start, start) + 1 or line_start
    line_end = re.compile(rb"[\r\n]|\Z").search(data, end)
    assert line_end is not None
    rows = [line.split(layout.delimiter.encode()) for line in data[line_start : line_end.start()].splitlines() if line]
    is_odd = b"\t" in cell[1] if layout.delimiter == "\t" else b'"' in rows[0] and b'"' in rows[-1]
    return is_odd and all(len(row) == len(layout.names) for row in rows)
