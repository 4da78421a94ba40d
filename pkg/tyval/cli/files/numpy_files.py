""".npy and .npz files. Nothing is pickled or unpickled."""

from __future__ import annotations

import contextlib
import io
import sys
import tokenize
import zipfile
import zlib
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from tyval.cli.files.table import FileError, Table
from tyval.errors import shorten
from tyval.evaluation import evaluate
from tyval.tensor.arrays import split_mask

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from tyval.cli.files.table import Column, ReadOptions, WriteOptions
    from tyval.tensor.arrays import Array
    from tyval.types.base import Type

_DAMAGE = ValueError, EOFError, SyntaxError, RuntimeError, tokenize.TokenError, zipfile.BadZipFile, zlib.error


class _Arrays(Table):
    def __init__(self, label: str, names: Sequence[str], arrays: Any) -> None:
        self._label, self.names, self._arrays = label, names, arrays

    def column(self, name: str, declared: Type | None) -> Any:
        with _reading(self._label):
            array = self._arrays[name]
        if not isinstance(array, np.ndarray):
            raise FileError(f"{self._label}: the entry {shorten(name)} is not an array")
        return array


def read(path: str, label: str, options: ReadOptions) -> Table:
    with _reading(label):
        if path == "-":
            loaded = np.load(io.BytesIO(sys.stdin.buffer.read()), allow_pickle=False)
        else:
            loaded = np.load(path, mmap_mode="r", allow_pickle=False)
    if not isinstance(loaded, np.ndarray):
        return _Arrays(label, loaded.files, loaded)
    if loaded.dtype.names and loaded.dtype.names not in (("lo", "hi"), ("lanes",)):
        return _Arrays(label, loaded.dtype.names, loaded)
    if len(options.wanted) != 1:
        names = ", ".join(options.wanted) or "none"
        raise FileError(f"{label} holds one array, so it needs a program with one input to fill; this one has {names}")
    return _Arrays(label, options.wanted, {options.wanted[0]: loaded})


@contextlib.contextmanager
def _reading(label: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        if "pickle" in str(error) or "Python objects" in str(error):
            raise FileError(f"{label} is not a NumPy file of plain arrays; pickled objects are never loaded") from None
        raise FileError(f"{label} is damaged or cut short: {error}") from None


def write_npy(stream: BinaryIO, columns: Sequence[Column], options: WriteOptions) -> None:
    """One output as an array, and several as the fields of a structured array."""
    arrays = {column.name: _storable(column) for column in columns}
    array, *others = arrays.values()
    if others:
        if any(other.shape != array.shape for other in others):
            raise FileError("outputs of different shapes do not fit one .npy file; write .npz")
        array = np.empty(array.shape, [(name, field.dtype) for name, field in arrays.items()])
        for name, field in arrays.items():
            array[name] = field
    if stream.seekable():
        np.save(stream, array, allow_pickle=False)
    else:
        # NumPy asks a real file for its position, which a pipe does not have.
        np.save(held := io.BytesIO(), array, allow_pickle=False)
        stream.write(held.getbuffer())


def write_npz(stream: BinaryIO, columns: Sequence[Column], options: WriteOptions) -> None:
    arrays = {column.name: _storable(column) for column in columns}
    # np.savez would take an output named `file` for its own argument.
    with zipfile.ZipFile(stream, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.save(entry, array, allow_pickle=False)


def _storable(column: Column) -> Array:
    """The column as an array that NumPy will load with the same values and type."""
    data, mask = split_mask(column.values)
    subject = f"the output {shorten(column.name)}"
    if mask is not None and mask.any():
        raise FileError(f"{subject} has None in it, which NumPy's files cannot hold; use default_or, or write CSV")
    if data.dtype.kind == "T":
        if evaluate(r"any(endswith(text, '\x00'))", {"text": data.reshape(-1)}):
            raise FileError(f"{subject} has text that ends in NUL, which NumPy's files would drop; write CSV")
        data = data.astype(f"U{np.strings.str_len(data).max(initial=1)}")
    elif data.dtype.hasobject or data.dtype.isbuiltin == 2 or column.element.name.startswith("float_"):
        raise FileError(f"{subject} is {column.element}, which NumPy's files cannot hold; convert it, or write CSV")
    return np.asarray(data)
