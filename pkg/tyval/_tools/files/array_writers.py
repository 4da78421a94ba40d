""".npy, .npz and safetensors out. A header gives the number of rows, so batches wait on disk for the last."""

from __future__ import annotations

import contextlib
import json
import math
import tempfile
import zipfile
from typing import IO, TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from tyval._api.evaluation import evaluate
from tyval._api.precision.packing import pack
from tyval._api.precision.pieces import slabs
from tyval._base.errors import shorten
from tyval._interop.importers import import_array
from tyval._interop.masks import first_none
from tyval._language.types.base import Type
from tyval._language.types.dims import shape_text
from tyval._language.types.family import is_exact_number
from tyval._language.types.scalars import is_custom
from tyval._tools.files.safetensors_files import TYPES
from tyval._tools.files.spelling import spelled
from tyval._tools.files.tensors import FileError

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from tyval._interop.masks import Array
    from tyval._tools.files.table import Column, WriteOptions

_ELEMENTS_AT_ONCE = 2**18
_CODES = {type_: code for code, type_ in TYPES.items()}


class _Spool:
    """The batches of one output: the last in memory, and the others in a temporary file."""

    def __init__(self, first: Array, open_file: Callable[[], IO[bytes]]) -> None:
        self._last, self._open_file = first, open_file
        self._file: IO[bytes] | None = None
        self._earlier: list[tuple[np.dtype[Any], tuple[int, ...]]] = []
        self.dtype, self.shape = first.dtype, first.shape

    def add(self, part: Array) -> None:
        if part.shape[1:] != self.shape[1:]:
            shapes = f"{shape_text(self.shape[1:])} and {shape_text(part.shape[1:])}"
            raise FileError(f"rows of the shapes {shapes} do not fit one array; write JSON Lines")
        self._file = self._file or self._open_file()
        _write_elements(self._file, self._last)
        self._earlier.append((self._last.dtype, self._last.shape))
        self._last, self.shape = part, (self.shape[0] + len(part), *self.shape[1:])
        self.dtype = max(self.dtype, part.dtype, key=lambda dtype: dtype.itemsize)

    def parts(self) -> Iterator[Array]:
        """Text comes in each batch's own width."""
        if self._file:
            self._file.seek(0)
            for dtype, shape in self._earlier:
                yield np.ndarray(shape, dtype, self._file.read(math.prod(shape) * dtype.itemsize))
        yield self._last


@contextlib.contextmanager
def _spooled(
    batches: Iterator[list[Column]], storable: Callable[[Column], Array], options: WriteOptions
) -> Iterator[dict[str, _Spool]]:
    with contextlib.ExitStack() as closer:

        def open_file() -> IO[bytes]:
            return closer.enter_context(tempfile.TemporaryFile(dir=options.folder))

        spools = {column.name: _Spool(storable(column), open_file) for column in next(batches)}
        for batch in batches:
            for column in batch:
                spools[column.name].add(storable(column))
        yield spools


def write_npy(stream: BinaryIO, batches: Iterator[list[Column]], options: WriteOptions) -> None:
    """One output as an array, and several as the fields of a structured array."""
    with _spooled(batches, _for_numpy, options) as spools:
        first, *others = spools.values()
        if any(other.shape != first.shape for other in others):
            raise FileError("outputs of different shapes do not fit one .npy file; write .npz")
        if not others:
            _write_array(stream, first)
            return
        dtype = np.dtype([(name, spool.dtype) for name, spool in spools.items()])
        _write_header(stream, dtype, first.shape)
        for parts in zip(*(spool.parts() for spool in spools.values()), strict=True):
            for slab in slabs(parts[0].shape, max(1, 8 * _ELEMENTS_AT_ONCE // dtype.itemsize)):
                _write_elements(stream, np.rec.fromarrays([part[slab] for part in parts], dtype))


def write_npz(stream: BinaryIO, batches: Iterator[list[Column]], options: WriteOptions) -> None:
    with _spooled(batches, _for_numpy, options) as spools, zipfile.ZipFile(stream, "w") as archive:
        for name, spool in spools.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                _write_array(entry, spool)


def write_safetensors(stream: BinaryIO, batches: Iterator[list[Column]], options: WriteOptions) -> None:
    """The library writes only tensors that are whole in memory, and only to a path, so the header is made here."""
    with _spooled(batches, _for_safetensors, options) as spools:
        # With the widest first, every tensor is aligned.
        spools = dict(sorted(spools.items(), key=lambda item: -item[1].dtype.itemsize))
        header: dict[str, Any] = {}
        end = 0
        for name, spool in spools.items():
            code = _CODES[Type(spool.dtype)]
            if code == "F4" and (not spool.shape or spool.shape[-1] % 2):
                raise FileError(f"safetensors packs f4e2m1fn in pairs, and {shorten(name)} has an odd last axis")
            start, end = end, end + (math.prod(spool.shape) * spool.dtype.itemsize >> (code == "F4"))
            header[name] = {"dtype": code, "shape": spool.shape, "data_offsets": (start, end)}
        text = json.dumps(header, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 8)
        stream.write(len(text).to_bytes(8, "little") + text)
        for name, spool in spools.items():
            for part in _packed(spool) if header[name]["dtype"] == "F4" else spool.parts():
                _write_elements(stream, part)


def _packed(spool: _Spool) -> Iterator[Array]:
    odd = np.empty(0, spool.dtype)
    for part in spool.parts():
        codes = np.concatenate([odd, part.reshape(-1)])
        even, odd = np.split(codes, [codes.size // 2 * 2])
        yield pack(even)


def _write_array(stream: IO[bytes], spool: _Spool) -> None:
    _write_header(stream, spool.dtype, spool.shape)
    for part in spool.parts():
        for slab in slabs(part.shape, max(1, 8 * _ELEMENTS_AT_ONCE // spool.dtype.itemsize)):
            _write_elements(stream, part[slab].astype(spool.dtype, copy=False))


def _write_header(stream: IO[bytes], dtype: np.dtype[Any], shape: tuple[int, ...]) -> None:
    try:
        npy.write_array_header_1_0(stream, {"descr": npy.dtype_to_descr(dtype), "fortran_order": False, "shape": shape})
    except ValueError:
        raise FileError("the outputs' names are too long for a .npy file, or not in Latin-1; write .npz") from None


def _write_elements(stream: IO[bytes], array: Array) -> None:
    for slab in slabs(array.shape, _ELEMENTS_AT_ONCE):
        stream.write(array[slab].tobytes())


def _without_none(column: Column, files: str) -> Array:
    if first_none(import_array(column.values)) is not None:
        cure = "use default_or, or write Parquet or text"
        raise FileError(f"the output {shorten(column.name)} has None in it, which {files} cannot hold; {cure}")
    return np.asarray(column.values)


def _for_numpy(column: Column) -> Array:
    """The column as an array that NumPy will load with the same values and type."""
    data, subject = _without_none(column, "NumPy's files"), f"the output {shorten(column.name)}"
    if is_exact_number(column.element):
        data = spelled(column, "")
    if data.dtype.kind == "T":
        if evaluate(r"any(endswith(text, '\x00'))", {"text": data.reshape(-1)}):
            raise FileError(f"{subject} has text that ends in NUL, which NumPy's files would drop; write CSV")
        return data.astype(f"U{np.strings.str_len(data).max(initial=1)}")
    if data.dtype.hasobject or data.dtype.isbuiltin == 2 or is_custom(column.element):
        others = "safetensors or Parquet" if column.element in _CODES else "Parquet"
        raise FileError(f"{subject} is {column.element}, which NumPy's files cannot hold; write {others}")
    return data


def _for_safetensors(column: Column) -> Array:
    subject = f"the output {shorten(column.name)}"
    if column.element not in _CODES:
        raise FileError(f"{subject} is {column.element}, which safetensors cannot hold; convert it, or write Parquet")
    if column.name == "__metadata__":
        raise FileError(f"{subject} has a name that safetensors reserves")
    return _without_none(column, "safetensors").astype(column.element.dtype, copy=False)
