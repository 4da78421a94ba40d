"""A tensor that has yet to be read."""

from __future__ import annotations

import contextlib
import io
import math
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tyval._api.precision.packing import unpack
from tyval._base.errors import Error
from tyval._base.optional import install_extra

if TYPE_CHECKING:
    from collections.abc import Callable, Generator, Iterator

    from tyval._interop.masks import Array

_BYTES_AT_ONCE = 2**22


class FileError(Error, ValueError):
    """A file cannot be read or written as asked."""


@contextlib.contextmanager
def needing(extra: str) -> Iterator[None]:
    """Turns a failed import into the command that installs the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise FileError(f"this format needs {error.name}; {install_extra(extra)}") from None


class Stored(NamedTuple):
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    open: Callable[[], contextlib.AbstractContextManager[IO[bytes]]]
    """Gives a stream at the first element. Within its block, damage becomes a `FileError`."""
    is_fortran: bool = False
    is_packed: bool = False
    """Whether a byte holds two elements."""

    @property
    def nbytes(self) -> int:
        return self._bytes(self.shape)

    def read(self) -> Array:
        """The whole tensor. A large one in a plain file is mapped, so it need not fit in memory."""
        shape = self.shape[::-1] if self.is_fortran else self.shape
        with self.open() as stream:
            if isinstance(stream, io.BufferedReader) and self.nbytes > _BYTES_AT_ONCE:
                array = self._elements(np.memmap(stream, np.uint8, "r", stream.tell(), self.nbytes), shape)
            else:
                array = self._next(stream, shape)
        return array.T if self.is_fortran else array

    def runs(self, rows: int) -> Generator[Array]:
        """The tensor, an even number of rows at a time."""
        if self.is_fortran:
            whole = self.read()
            yield from (whole[start : start + rows] for start in range(0, len(whole), rows))
            return
        with self.open() as stream:
            for start in range(0, self.shape[0], rows):
                yield self._next(stream, (min(rows, self.shape[0] - start), *self.shape[1:]))

    def _bytes(self, shape: tuple[int, ...]) -> int:
        return math.prod(shape) * self.dtype.itemsize >> self.is_packed

    def _next(self, stream: IO[bytes], shape: tuple[int, ...]) -> Array:
        data = np.empty(self._bytes(shape), np.uint8)
        for start in range(0, data.size, _BYTES_AT_ONCE):
            part = data[start : start + _BYTES_AT_ONCE]
            if stream.readinto(part) != part.size:  # type: ignore[attr-defined]
                raise EOFError("the data ends early")
        return self._elements(data, shape)

    def _elements(self, data: Array, shape: tuple[int, ...]) -> Array:
        return unpack(data, self.dtype, shape) if self.is_packed else np.ndarray(shape, self.dtype, data)


def cut_short(label: str, cause: object) -> FileError:
    return FileError(f"{label} is damaged or cut short: {cause}")
