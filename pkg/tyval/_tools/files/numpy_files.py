"""Reading .npy and .npz files."""

from __future__ import annotations

import contextlib
import functools
import lzma
import os
import tokenize
import zipfile
import zlib
from typing import IO, TYPE_CHECKING

from numpy.lib import format as npy

from tyval._base.errors import Error, shorten
from tyval._tools.files.tensors import FileError, Stored, cut_short

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

_DAMAGE = (
    *(ValueError, TypeError, EOFError, SyntaxError, RuntimeError, OverflowError),
    *(tokenize.TokenError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
)


@contextlib.contextmanager
def open_numpy(path: str, label: str) -> Iterator[Stored | dict[str, Stored]]:
    """The one array of a .npy file, or the entries of a .npz file."""
    with open(path, "rb") as file:
        is_archive = file.read(2) == b"PK"
    if not is_archive:
        yield _described(lambda: open(path, "rb"), os.path.getsize(path), label)  # noqa: SIM115
        return
    with _reading(label):
        archive = zipfile.ZipFile(path)
    with archive:
        yield {
            (name := entry.filename.removesuffix(".npy")): _described(
                functools.partial(archive.open, entry), entry.file_size, f"{label}, entry {shorten(name)}"
            )
            for entry in archive.infolist()
            if entry.filename.endswith(".npy") or _refuse_other(entry, label)
        }


def _refuse_other(entry: zipfile.ZipInfo, label: str) -> bool:
    if entry.filename.endswith(".pkl"):
        raise FileError(f"{label} holds pickled objects, which are never loaded; save it as safetensors")
    return False


def _described(open_: Callable[[], IO[bytes]], size: int, label: str) -> Stored:
    with _reading(label), open_() as stream:
        if stream.read(1) == b"\x80":
            raise FileError(f"{label} is not a NumPy file; pickled objects are never loaded")
        stream.seek(0)
        version = npy.read_magic(stream)
        if version not in ((1, 0), (2, 0), (3, 0)):
            raise FileError(f"{label} has version {version[0]}.{version[1]} of the .npy format, which is unknown")
        read_header = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(stream)
        if version == (3, 0) and dtype.names:
            # This version differs only in having UTF-8 for Latin-1.
            dtype.names = tuple(name.encode("latin-1").decode() for name in dtype.names)
        start = stream.tell()

    @contextlib.contextmanager
    def at_data() -> Iterator[IO[bytes]]:
        if dtype.hasobject:
            raise FileError(f"{label} holds pickled objects, which are never loaded")
        if dtype.kind == "V" and not dtype.names:
            hint = "NumPy saves bf16 and fp8 without their names, and safetensors keeps them"
            raise FileError(f"{label} holds {dtype.itemsize}-byte items of no known type; {hint}")
        with _reading(label), open_() as stream:
            stream.seek(start)
            yield stream

    stored = Stored(dtype, shape, at_data, is_fortran)
    if not dtype.hasobject and (min(shape, default=0) < 0 or start + stored.nbytes > size):
        raise cut_short(label, f"its shape {shape} needs {stored.nbytes:,} bytes, and it has {size - start:,}")
    return stored


@contextlib.contextmanager
def _reading(label: str) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except _DAMAGE as error:
        raise cut_short(label, error) from None
    except OSError as error:
        # A damaged archive sends a seek before the start of the file.
        raise error if error.filename else cut_short(label, error) from None
