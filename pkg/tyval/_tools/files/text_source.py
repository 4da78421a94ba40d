"""A text file in any encoding, as chunks of whole records in UTF-8."""

from __future__ import annotations

import contextlib
import copy
import io
import os
import shutil
import stat
import tempfile
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from tyval._base.decoding import Decoder, NotText
from tyval._core.columns.delimited import count_lines
from tyval._tools.files import table
from tyval._tools.files.streams import open_source
from tyval._tools.files.tensors import FileError

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

LONGEST_RECORD = 2**26
_NOT_TEXT = {
    b"\x1f\x8b": "is compressed with gzip; give it a name that ends in .gz, or pipe it through zcat",
    b"\x28\xb5\x2f\xfd": "is compressed with zstd; give it a name that ends in .zst, or pipe it through zstdcat",
    b"ARROW1\0\0": "is an Arrow file; give --from arrow",
    b"PK\x03\x04": "is a zip archive, such as a workbook or a .npz file; save a workbook as CSV",
    b"\xd0\xcf\x11\xe0": "is an old Office document; save it as CSV",
    b"PAR1\x15": "is Parquet; give --from parquet",
    b"\x93NUMPY": "is a NumPy file; give --from npy",
}


class Chunk(NamedTuple):
    data: bytes
    lines_before: int


class _Bytes:
    """A stream for several readers, each at its own place. A pipe serves one, until `pin` is called."""

    def __init__(self, stream: BinaryIO, closer: contextlib.ExitStack) -> None:
        self._stream, self._closer = stream, closer
        self._passed = 0
        """How much has gone from a pipe."""
        self._origin = self.size = None
        with contextlib.suppress(io.UnsupportedOperation):
            if stat.S_ISREG((status := os.fstat(stream.fileno())).st_mode):
                self._origin = stream.tell()
                self.size = status.st_size - self._origin

    def read(self, place: int, count: int) -> bytes:
        if self._origin is not None:
            self._stream.seek(self._origin + place)
        data = self._stream.read(count)
        self._passed = place + len(data)
        return data

    def pin(self) -> None:
        if self._origin is None:
            rest = self._closer.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(self._stream, rest)
            self._stream, self._origin, self.size = rest, -self._passed, self._passed + rest.tell()


class TextSource:
    def __init__(self, bytes_: _Bytes, label: str, encoding: str | None, footer: int | None) -> None:
        self._bytes, self._label, self._footer = bytes_, label, footer or 0
        start = bytes_.read(0, 8)
        for magic, problem in _NOT_TEXT.items():
            if start.startswith(magic):
                raise FileError(f"{label} {problem}")
        try:
            self._decoder = Decoder(start, encoding)
        except (LookupError, UnicodeError):
            raise FileError(f"unknown encoding {encoding!r}") from None
        self._pending, self._lines, self._place, self._has_ended = b"", 0, len(start), not start
        self.last_filled_line = 0
        """The last line taken that is not blank."""
        self._furthest = [self]
        """This source, and the one that is looking ahead of it."""
        self._decode(start)
        # A tool that does not know the byte order mark keeps it, and may write another.
        self._pending = self._pending.decode().lstrip("\ufeff").encode()

    def peek(self, count: int) -> bytes:
        self._fill(count)
        return self._pending[:count]

    def chunks(self, end_of_records: Callable[[bytes], int], usual_size: int | None) -> Iterator[Chunk]:
        """At least one chunk, and without a size just one. `end_of_records` says how much of some lines is records."""
        size = usual_size
        while True:
            self._fill(size)
            if size is None or (self._has_ended and len(self._pending) <= size):
                last = self.take(len(self._pending))
                yield last._replace(data=_without_last_lines(last.data, self._footer))
                return
            data = _without_last_lines(self._pending[:size], self._footer)
            # A last carriage return may be half of a line's end.
            end = data.rfind(b"\n") + 1
            lines = data[: data.rfind(b"\r", end, -1) + 1 or end]
            if end := end_of_records(lines):
                yield self._pass(lines[:end])
                size = usual_size
            elif size < LONGEST_RECORD:
                size *= 2
            else:
                cause = f"no record ends within {LONGEST_RECORD >> 20} MiB; is a quote never closed?"
                raise FileError(f"{self._label}, line {self._lines + 1}: {cause}")

    def ahead(self) -> TextSource:
        """Another source at this place, which leaves this one where it is."""
        if not self._has_ended:
            self._bytes.pin()
        other = copy.copy(self)
        other._decoder = self._decoder.fork()
        self._furthest[1:] = [other]
        return other

    def fraction(self) -> float | None:
        source = next((source for source in reversed(self._furthest) if not source._has_ended), self)
        return source._place / self._bytes.size if self._bytes.size else None

    def take(self, count: int) -> Chunk:
        return self._pass(self._pending[:count])

    def _pass(self, first_bytes: bytes) -> Chunk:
        chunk = Chunk(first_bytes, self._lines)
        self._pending = self._pending[len(first_bytes) :]
        self._lines += count_lines(chunk.data)
        tail = chunk.data[-64:] if chunk.data[-64:].strip() else chunk.data
        if filled := len(tail.rstrip()):
            self.last_filled_line = self._lines + 1 - count_lines(tail[filled:])
        return chunk

    def _fill(self, count: int | None) -> None:
        while not self._has_ended and (count is None or len(self._pending) < count):
            wanted = max(table.BATCH_BYTES, len(self._pending)) if count is None else count - len(self._pending)
            data = self._bytes.read(self._place, wanted)
            self._place, self._has_ended = self._place + len(data), len(data) < wanted
            self._decode(data)

    def _decode(self, data: bytes) -> None:
        try:
            self._pending += self._decoder.to_utf8(data, self._has_ended)
        except NotText as error:
            raise self._unreadable(error.before, str(error)) from None
        except UnicodeEncodeError as error:
            raise self._unreadable(error.object[: error.start], "not text: it has a lone surrogate") from None
        if self._has_ended:
            # DOS programs end a file with Ctrl-Z.
            self._pending = self._pending.removesuffix(b"\x1a")

    def _unreadable(self, before: str, cause: str) -> FileError:
        line = self._lines + count_lines(self._pending + before.encode(errors="replace")) + 1
        hint = "save it as UTF-8, or give its encoding, as in --encoding cp1252"
        return FileError(f"{self._label}, line {line}: the file is {cause}; {hint}")


@contextlib.contextmanager
def open_text(path: str, label: str, options: table.ReadOptions) -> Iterator[TextSource]:
    with contextlib.ExitStack() as closer:
        bytes_ = _Bytes(closer.enter_context(open_source(path)), closer)
        yield TextSource(bytes_, label, options.encoding, options.footer)


def _without_last_lines(data: bytes, count: int) -> bytes:
    return b"".join(data.rstrip().splitlines(keepends=True)[:-count]) if count else data
