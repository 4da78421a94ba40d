""".npy, .npz and safetensors in."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any

from tyval._api.adapters import convert
from tyval._base.errors import Error, shorten
from tyval._language.types.base import Type, tensor_of
from tyval._language.types.scalars import BYTES, STR, takes_last_axis
from tyval._tools.files import table
from tyval._tools.files.numpy_files import open_numpy
from tyval._tools.files.safetensors_files import open_safetensors
from tyval._tools.files.streams import regular_file
from tyval._tools.files.table import Batch, Column, TableFile
from tyval._tools.files.tensors import FileError, Stored

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence

    from tyval._interop.masks import Array
    from tyval._tools.files.table import ReadOptions


@contextlib.contextmanager
def read_numpy(path: str, label: str, options: ReadOptions) -> Iterator[TableFile]:
    with regular_file(path) as regular, open_numpy(regular, label) as found:
        if not isinstance(found, Stored):
            yield _Arrays(label, found)
        elif found.dtype.names and found.dtype.names not in (("lo", "hi"), ("lanes",)):
            yield _Arrays(label, dict.fromkeys(found.dtype.names, found), are_fields=True)
        elif len(options.wanted) == 1:
            yield _Arrays(label, {options.wanted[0]: found})
        else:
            inputs = ", ".join(options.wanted) or "none"
            raise FileError(f"{label} holds one array, so it needs a program with one input to fill, not {inputs}")


@contextlib.contextmanager
def read_safetensors(path: str, label: str, options: ReadOptions) -> Iterator[TableFile]:
    with regular_file(path) as regular:
        yield _Arrays(label, open_safetensors(regular, label))


class _Arrays(TableFile):
    is_tabular = False

    def __init__(self, label: str, tensors: Mapping[str, Stored], are_fields: bool = False) -> None:
        self.label, self.names, self._tensors, self._are_fields = label, list(tensors), tensors, are_fields
        self._fraction: float | None = None

    def infer(self, names: Sequence[str], kept: Sequence[str]) -> Mapping[str, Type]:
        return {name: self._type(name) for name in names}

    def rank(self, name: str, type_: Type) -> int:
        own = self._type(name)
        return len(own.shape) - (takes_last_axis(type_) and own.element.kind not in ("str", "bytes", "register"))

    def batches(self, names: Sequence[str], is_whole: bool) -> Iterator[Batch]:
        sources = {name: self._tensors[name] for name in (names[:1] if self._are_fields else names)}
        lengths = {tensor.shape[0] if tensor.shape else 0 for tensor in sources.values()}
        if is_whole or len(lengths) != 1 or (rows := min(lengths)) <= 1:
            yield self._batch({name: tensor.read() for name, tensor in sources.items()}, 0)
            return
        # Outputs and their text may be wider than a narrow input.
        row_bytes = (
            sum(tensor.nbytes * max(1, 8 // (tensor.dtype.itemsize or 1)) for tensor in sources.values()) // rows
        )
        step = 2 * max(1, table.batch_bytes(len(names)) // max(1, row_bytes))
        with contextlib.ExitStack() as closer:
            runs = [closer.enter_context(contextlib.closing(tensor.runs(step))) for tensor in sources.values()]
            for number, arrays in enumerate(zip(*runs, strict=True)):
                self._fraction = number * step / rows
                yield self._batch(dict(zip(sources, arrays, strict=True)), number * step)

    def fraction(self) -> float | None:
        return self._fraction

    def _batch(self, arrays: dict[str, Array], start: int) -> Batch:
        return _Rows(self.label, next(iter(arrays.values()), {}) if self._are_fields else arrays, start)

    def _type(self, name: str) -> Type:
        tensor = self._tensors[name]
        dtype = tensor.dtype[name] if self._are_fields else tensor.dtype
        # Opening refuses what is never read, and says why.
        with tensor.open():
            pass
        try:
            return tensor_of(Type(dtype.base), (None,) * (len(tensor.shape) + dtype.ndim))
        except Error as error:
            raise error._about(f"{self.label}, {shorten(name)}") from None


class _Rows(Batch):
    def __init__(self, label: str, arrays: Any, start: int) -> None:
        self._label, self._arrays, self._start = label, arrays, start
        self._chosen: Array | None = None
        whole = arrays.values() if isinstance(arrays, dict) else [arrays]
        self._lengths = {len(array) if array.ndim else None for array in whole}
        self.rows = max(filter(None, self._lengths), default=0)

    def select(self, rows: Array) -> Batch:
        if self._lengths != {self.rows}:
            raise FileError(f"{self._label}: rows cannot be chosen among arrays of different lengths")
        arrays = self._arrays
        taken = {name: array[rows] for name, array in arrays.items()} if isinstance(arrays, dict) else arrays[rows]
        chosen = _Rows(self._label, taken, self._start)
        chosen._chosen = rows
        return chosen

    def column(self, name: str, type_: Type) -> Any:
        return self._arrays[name]

    def kept(self, name: str, written_as: str) -> Column:
        values = self._arrays[name]
        element = Type(values.dtype)
        if element in (STR, BYTES):
            values = convert(values.reshape(-1), element).reshape(values.shape)
        return Column(written_as, element, values)

    def place(self, row: int) -> str:
        return f"{self._label}, index {self._start + (row if self._chosen is None else self._chosen[row])}"
