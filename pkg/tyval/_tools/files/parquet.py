"""Parquet in and out.

A type that Parquet lacks is stored as one that holds its values, and named in the field's metadata. So other tools read
the right values, and tyval the right type.
"""

from __future__ import annotations

import contextlib
import itertools
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import parquet, types

from tyval._api.adapters import convert
from tyval._api.evaluation import evaluate
from tyval._api.precision.casts import cast
from tyval._base.errors import Error, shorten
from tyval._interop.inference import infer
from tyval._interop.libraries import without_library
from tyval._interop.masks import split_mask, with_mask
from tyval._language.types.base import Type, tensor_of
from tyval._language.types.scalars import F16, F32, I8, JSON, STR, U8, is_narrow, is_real
from tyval._tools.files import table
from tyval._tools.files.spelling import spelled
from tyval._tools.files.streams import regular_file
from tyval._tools.files.table import Batch, Column, TableFile, common_rows
from tyval._tools.files.tensors import FileError

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence

    from tyval._tools.files.table import ReadOptions, WriteOptions

_TYPE_KEY = b"tyval.type"
_MOST_ROWS = 2**16
_ROW_GROUP_BYTES = 2**24


@contextlib.contextmanager
def read(path: str, label: str, options: ReadOptions) -> Iterator[TableFile]:
    with regular_file(path) as regular, open(regular, "rb") as stream:
        with _reading(label):
            file = parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True)
            schema = file.schema_arrow
        yield _Parquet(label, file, schema, options.keeps_arrow)


@contextlib.contextmanager
def _reading(label: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise FileError(f"{label} is damaged, cut short or not Parquet: {str(error).strip()}") from None


class _Parquet(TableFile):
    def __init__(self, label: str, file: Any, schema: Any, keeps_arrow: bool) -> None:
        self.label, self._file, self._schema, self.names = label, file, schema, schema.names
        self._rows_read, self.keeps_arrow = 0, keeps_arrow

    def infer(self, names: Sequence[str], kept: Sequence[str]) -> Mapping[str, Type]:
        found = {name: _type_of(self._schema.field(name)) for name in names}
        for name, type_ in found.items():
            if type_ is None:
                held = f"{self.label}: the column {shorten(name)} is {self._schema.field(name).type}"
                raise FileError(f"{held}, which tyval lacks; declare a type to parse its text, as in --type {name}=str")
        return {name: type_ for name, type_ in found.items() if type_}

    def rank(self, name: str, type_: Type) -> int:
        own = _type_of(self._schema.field(name))
        return 1 if own is None or type_ is JSON else max(1, len(own.shape) - (type_.kind == "vec"))

    def batches(self, names: Sequence[str], is_whole: bool) -> Iterator[Batch]:
        metadata = self._file.metadata
        if is_whole or not metadata.num_rows:
            with _reading(self.label):
                whole = self._file.read(list(names), use_threads=False)
                whole.validate(full=True)
            yield _Rows(self, whole, 0)
            return
        size = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        rows = min(_MOST_ROWS, max(1, table.BATCH_BYTES * metadata.num_rows // max(1, size)))
        # Given all the row groups at once, Arrow keeps what it has read of them.
        for group in range(metadata.num_row_groups):
            with _reading(self.label):
                for batch in self._file.iter_batches(rows, [group], list(names), use_threads=False):
                    batch.validate(full=True)
                    self._rows_read += batch.num_rows
                    yield _Rows(self, batch, self._rows_read - batch.num_rows)
        if self._rows_read != metadata.num_rows:
            raise FileError(
                f"{self.label} is damaged: it lists {metadata.num_rows:,} rows, and has {self._rows_read:,}"
            )

    def fraction(self) -> float | None:
        return self._rows_read / self._file.metadata.num_rows if self._rows_read else None


class _Rows(Batch):
    def __init__(self, source: _Parquet, batch: Any, start: int) -> None:
        self._label, self._keeps_arrow, self._batch, self._start = source.label, source.keeps_arrow, batch, start

    def column(self, name: str, type_: Type) -> Any:
        field, array = self._batch.schema.field(name), self._array(name)
        own = _type_of(field)
        if own is None:
            return self._text(name)
        if types.is_nested(field.type) and JSON in (own.element, type_):
            return _objects(array)
        if own.element.kind == "vec" and _flattened(array)[1].flatten().null_count:
            raise FileError(f"{self._label}: the column {shorten(name)} has a null inside a list; declare it as json")
        if _TYPE_KEY not in (field.metadata or {}) and not types.is_fixed_size_list(field.type):
            return array
        shape, flat = _flattened(array)
        try:
            return convert(flat, STR if own.element is JSON else own.element).reshape(shape)
        except Error as error:
            raise FileError(f"{self._label}, column {shorten(name)}: {error.message}") from None

    def kept(self, name: str, written_as: str) -> Column:
        field, array = self._batch.schema.field(name), self._array(name)
        element = (_type_of(field) or STR).element
        if self._keeps_arrow:
            return Column(written_as, element, np.broadcast_to(0, len(array)), (field.with_name(written_as), array))
        if element is JSON and types.is_nested(field.type):
            values = _objects(array)
        else:
            values = evaluate(f"input x: {element}; x", {"x": without_library(self.column(name, element))})
        return Column(written_as, element, values)

    def place(self, row: int) -> str:
        return f"{self._label}, row {self._start + row + 1}"

    def _array(self, name: str) -> Any:
        array = self._batch[name]
        return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array

    def _text(self, name: str) -> Any:
        array = self._array(name)
        try:
            return array.cast(pa.large_string())
        except pa.ArrowException:
            raise FileError(f"{self._label}: the column {shorten(name)} is {array.type}, which has no text") from None


def _type_of(field: Any) -> Type | None:
    """A column's tensor type, or None for dates, decimals and the like."""
    stored, rank = field.type, 1
    while types.is_fixed_size_list(stored):
        stored, rank = stored.value_type, rank + 1
    with contextlib.suppress(Error, UnicodeError):
        if named := (field.metadata or {}).get(_TYPE_KEY):
            return tensor_of(Type(named.decode()).element, (None,) * rank)
    if types.is_list(stored) or types.is_large_list(stored):
        with contextlib.suppress(Error):
            return tensor_of(Type(f"vec_{infer(pa.array([], stored.value_type))[0].element}"), (None,) * rank)
    if types.is_nested(stored):
        return tensor_of(JSON, (None,))
    with contextlib.suppress(Error, pa.ArrowException):
        return tensor_of(infer(pa.array([], stored))[0].element, (None,) * rank)
    return None


def _flattened(array: Any) -> tuple[list[int], Any]:
    """The shape of nested lists of fixed sizes, and their items. Those of a null list are null."""
    shape = [len(array)]
    while types.is_fixed_size_list(array.type):
        shape.append(size := array.type.list_size)
        items = array.values.slice(array.offset * size, len(array) * size)
        if array.null_count:
            is_null = np.repeat(array.is_null().to_numpy(zero_copy_only=False), size)
            items = items.take(pa.array(np.arange(len(items)), mask=is_null))
        array = items
    return shape, array


def _objects(array: Any) -> Any:
    return np.fromiter(array.to_pylist(), object, len(array))


def write(stream: BinaryIO, batches: Iterator[list[Column]], options: WriteOptions) -> None:
    tables = map(_arrow_table, batches)
    first = next(tables)
    held: list[Any] = []
    with parquet.ParquetWriter(stream, first.schema, write_page_checksum=True) as writer:
        for part in itertools.chain([first], tables):
            if part.schema != first.schema:
                raise FileError("rows of different shapes do not fit one Parquet column; write JSON Lines")
            held.append(part)
            if sum(part.nbytes for part in held) >= _ROW_GROUP_BYTES:
                writer.write_table(pa.concat_tables(held))
                held.clear()
        if held:
            writer.write_table(pa.concat_tables(held))


def _arrow_table(batch: list[Column]) -> Any:
    fields, arrays = zip(*(column.original or _arrow_column(column) for column in common_rows(batch)), strict=True)
    return pa.table(list(arrays), schema=pa.schema(fields))


def _arrow_column(column: Column) -> tuple[Any, Any]:
    element, shape = column.element, column.values.shape
    if 0 in shape[1:]:
        raise FileError(f"the output {shorten(column.name)} has rows with no elements; write .npz")
    values, stored = column.values.reshape(-1), element
    if element.kind in ("complex", "json") or element.bits > 64:
        values, stored = spelled(column._replace(values=values), None), STR
    elif is_real(element) and is_narrow(element) and element is not F16:
        stored = F32 if element.kind == "float" else I8 if element.signed else U8
        data, mask = split_mask(values)
        values = with_mask(cast(data, stored, source=element), mask)

    data, mask = split_mask(values)
    mask = None if mask is None else np.ascontiguousarray(mask)
    if stored.kind in ("str", "bytes", "vec"):
        types_ = {"str": pa.string(), "bytes": pa.binary()}
        array = pa.array(
            data.tolist(), types_.get(stored.kind) or pa.list_(pa.from_numpy_dtype(stored.part.dtype)), mask
        )
    else:
        array = pa.array(data.astype(stored.dtype, copy=False), mask=mask)
    for size in reversed(shape[1:]):
        array = pa.FixedSizeListArray.from_arrays(array, size)
    return pa.field(column.name, array.type, metadata=None if stored is element else {_TYPE_KEY: str(element)}), array
