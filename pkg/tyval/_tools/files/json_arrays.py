"""One JSON array of objects in. Python's decoder says where each object ends, so the file streams."""

from __future__ import annotations

import contextlib
import functools
import json
import re
from typing import TYPE_CHECKING

from tyval._base.errors import shorten
from tyval._core.columns.delimited import count_lines
from tyval._tools.files.json_reader import JsonObjects, Texts
from tyval._tools.files.table import EmptyFile
from tyval._tools.files.tensors import FileError
from tyval._tools.files.text_source import LONGEST_RECORD, open_text

if TYPE_CHECKING:
    from collections.abc import Iterator

    from tyval._tools.files.table import ReadOptions, TableFile
    from tyval._tools.files.text_source import Chunk, TextSource

_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)
_AFTER_ITEM = re.compile(r"[ \t\r\n]*(?:(\])|,[ \t\r\n]*(?=[^ \t\r\n]))")


@contextlib.contextmanager
def read(path: str, label: str, options: ReadOptions) -> Iterator[TableFile]:
    if options.footer:
        raise FileError("--footer is not for a JSON array")
    with open_text(path, label, options) as source:
        _skip_space(source)
        if not (first := source.peek(1)):
            raise EmptyFile(f"{label} is empty")
        if first != b"[":
            hint = "; if each line is an object, give --from jsonl" * (first == b"{")
            raise FileError(f"{label} is not a JSON array of objects{hint}")
        source.take(1)
        _skip_space(source)
        yield JsonObjects(source, label, options, functools.partial(_items, label))


def _skip_space(source: TextSource) -> None:
    while spaces := len(head := source.peek(4096)) - len(head.lstrip(b" \t\r\n")):
        source.take(spaces)


def _items(label: str, source: TextSource, usual_size: int) -> Iterator[Texts]:
    """Between batches, the source stands at an item or at the closing bracket."""
    size = usual_size
    while source.peek(1) != b"]":
        data = source.peek(size)
        # The last character may be cut in two.
        text = data.decode(errors="ignore")
        spans, end, stop = _whole_items(text)
        if spans:
            chunk = source.take(len(text[:end].encode()))
            yield Texts([text[start:end].encode() for start, end in spans], functools.partial(_line, chunk, spans))
            size = usual_size
        elif len(data) == size < LONGEST_RECORD:
            size *= 2
        else:
            line = source.take(0).lines_before + count_lines(text[: stop.pos].encode()) + 1
            shown = shorten(text[stop.pos : stop.pos + 40])
            raise FileError(
                f"{label}, line {line}: not valid JSON, or cut short ({stop.msg.removesuffix(' at')}): {shown}"
            )
    rest = source.ahead()
    rest.take(1)
    _skip_space(rest)
    if rest.peek(1):
        raise FileError(f"{label}, line {rest.take(0).lines_before + 1}: more text follows the array")
    yield Texts([], int)


def _whole_items(text: str) -> tuple[list[tuple[int, int]], int, json.JSONDecodeError]:
    """Where each item lies, where the rest starts, and why that is no item."""
    spans, start = [], 0
    try:
        while True:
            end = _DECODER.raw_decode(text, start)[1]
            if (after := _AFTER_ITEM.match(text, end)) is None:
                raise json.JSONDecodeError("Expecting ',' or ']'", text, end)
            if not after[1] and text[after.end()] == "]":
                raise json.JSONDecodeError("Expecting an object after the comma", text, end)
            spans.append((start, end))
            start = after.start(1) if after[1] else after.end()
    except json.JSONDecodeError as error:
        return spans, start, error
    except RecursionError:
        return spans, start, json.JSONDecodeError("The nesting is too deep", text, start)


def _line(chunk: Chunk, spans: list[tuple[int, int]], row: int) -> int:
    return chunk.lines_before + count_lines(chunk.data.decode()[: spans[row][0]].encode()) + 1
