"""gzip and zstd, by Arrow's codecs. A file's name says which it has."""

from __future__ import annotations

import contextlib
import io
import os
from typing import TYPE_CHECKING, Any, BinaryIO

from tyval._tools.files.tensors import cut_short, needing

if TYPE_CHECKING:
    from collections.abc import Iterator

_CODECS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd"}


def split_codec(path: str) -> tuple[str, str | None]:
    """The path without a codec's ending, and that codec."""
    stem, ending = os.path.splitext(path)
    return (stem, codec) if (codec := _CODECS.get(ending.lower())) else (path, None)


@contextlib.contextmanager
def unpacking(path: str, codec: str) -> Iterator[BinaryIO]:
    with needing("arrow"):
        import pyarrow as pa
    with open(path, "rb") as packed, pa.CompressedInputStream(packed, codec) as stream:
        if not packed.peek(1):
            raise cut_short(path, "it has no bytes")
        yield io.BufferedReader(_Unpacked(stream, path))


@contextlib.contextmanager
def packing(stream: BinaryIO, codec: str) -> Iterator[BinaryIO]:
    with needing("arrow"):
        import pyarrow as pa
    with io.BufferedWriter(_Forward(pa.CompressedOutputStream(_Forward(stream), codec), closes=True)) as packed:
        yield packed


class _Unpacked(io.RawIOBase):
    """Arrow's errors do not name the file."""

    def __init__(self, stream: Any, path: str) -> None:
        self._stream, self._path = stream, path

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return int(self._stream.readinto(buffer))
        except OSError as error:
            raise cut_short(self._path, error) from None


class _Forward(io.RawIOBase):
    """A stream that cannot seek. Arrow closes what it writes to, which would be too early for an output file."""

    def __init__(self, stream: Any, closes: bool = False) -> None:
        self._stream, self._closes = stream, closes

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        return int(self._stream.write(data))

    def close(self) -> None:
        super().close()
        if self._closes:
            self._stream.close()
