"""Parquet in and out.

A type that Parquet lacks is stored as one that holds its values, and named in the field's metadata. So other tools read
the right values, and tyval the right type.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import parquet, types

from tyval._api.adapters import convert
from tyval._api.evaluation import evaluate
from tyval._api.origins import Origin
from tyval._api.precision.casts import cast
from tyval._base.errors import Error, shorten
from tyval._core.runs.run import Run
from tyval._engine.execution.runner import DEFAULT_SETTINGS, adapt
from tyval._interop.categories import enum_of
from tyval._interop.exporters import to_arrow
from tyval._interop.importers import import_array, without_library
from tyval._interop.inference import infer
from tyval._interop.masks import split_mask
from tyval._interop.nested_results import gives_arrow
from tyval._language.types.base import Type, parts_of, record_of, tensor_of
from tyval._language.types.family import levels_of
from tyval._language.types.scalars import F16, F32, HANDLE, I8, JSON, STR, U8, is_narrow, is_real
from tyval._tools.files.arrow_columns import as_json_data, as_text, flattened, is_tensor
from tyval._tools.files.spelling import spelled
from tyval._tools.files.streams import regular_file
from tyval._tools.files.table import Batch, Column, TableFile, batch_bytes, common_rows
from tyval._tools.files.tensors import FileError

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence

    from tyval._interop.masks import Array
    from tyval._tools.files.table import ReadOptions, WriteOptions

_TYPE_KEY = b"tyval.type"
_MOST_ROWS = 2**16
_ROW_GROUP_BYTES = 2**24
_ARROW_ERRORS = (pa.ArrowException, OSError, ValueError, OverflowError, NotImplementedError, RecursionError)
"""pyarrow raises Python's own errors too."""


@contextlib.contextmanager
def read(path: str, label: str, options: ReadOptions) -> Iterator[TableFile]:
    with regular_file(path) as regular, open(regular, "rb") as stream:
        with _reading(label):
            file = parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True)
            found = _Parquet(label, file, options.keeps_arrow)
        yield found


@contextlib.contextmanager
def _reading(label: str) -> Iterator[None]:
    try:
        yield
    except _ARROW_ERRORS as error:
        raise FileError(f"{label} is damaged, cut short or not Parquet: {str(error).strip()}") from None


class _Parquet(TableFile):
    def __init__(self, label: str, file: Any, keeps_arrow: bool) -> None:
        self.label, self._file, self.names = label, file, file.schema_arrow.names
        self.fields = {field.name: field for field in file.schema_arrow}
        self.type_of = functools.cache(self._type_of)
        self._rows_read, self.keeps_arrow = 0, keeps_arrow

    def _type_of(self, name: str) -> Type | None:
        """A schema does not list the entries of an ordered dictionary, so its column is read for them."""
        field = self.fields[name]
        found = _type_of(field)
        if not (types.is_dictionary(field.type) and field.type.ordered and found and found.element is STR):
            return found
        groups = range(self._file.metadata.num_row_groups)
        parts = (part for at in groups for part in self._file.iter_batches(_MOST_ROWS, [at], [name], use_threads=False))
        return tensor_of(enum_of(part[name].dictionary.to_pylist() for part in parts), (None,))

    def infer(self, names: Sequence[str], kept: Sequence[str]) -> Mapping[str, Type]:
        found = {}
        for name in names:
            with self.converting(name):
                if types.is_null(self.fields[name].type):
                    continue
                if (type_ := self.type_of(name)) is None:
                    held = f"{self.label}: the column {shorten(name)} is {self.fields[name].type}, which tyval lacks"
                    raise FileError(f"{held}; declare a type to parse its text, as in --type {name}=str")
                found[name] = type_
        return found

    def rank(self, name: str, type_: Type) -> int:
        with self.converting(name):
            own = self.type_of(name)
        if own is None or type_ is JSON or type_._nests or types.is_null(self.fields[name].type):
            return 1
        # A vec takes the last axis of numbers.
        return len(own.shape) - (type_.kind == "vec" and own.element.kind not in ("vec", "json", "str", "bytes"))

    @contextlib.contextmanager
    def converting(self, name: str) -> Iterator[None]:
        try:
            yield
        except FileError:
            raise
        except Error as error:
            raise FileError(f"{self.label}, column {shorten(name)}: {error.message}") from None
        except _ARROW_ERRORS as error:
            raise FileError(f"{self.label}: the column {shorten(name)} cannot be read: {error}") from None

    def batches(self, names: Sequence[str], is_whole: bool) -> Iterator[Batch]:
        metadata = self._file.metadata
        if is_whole or not metadata.num_rows:
            with _reading(self.label):
                whole = self._file.read(list(names), use_threads=False)
                whole.validate(full=True)
            yield _Rows(self, whole, 0)
            return
        size = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        rows = min(_MOST_ROWS, max(1, batch_bytes(len(names)) * metadata.num_rows // max(1, size)))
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
    def __init__(self, source: _Parquet, batch: Any, start: int, chosen: Array | None = None) -> None:
        self._source, self._batch, self._start = source, batch, start
        self.rows, self._chosen = batch.num_rows, chosen

    def column(self, name: str, type_: Type) -> Any:
        with self._source.converting(name):
            field, own, array = self._source.fields[name], self._source.type_of(name), self._array(name)
            if types.is_null(field.type) and type_.kind == "vec":
                return as_json_data(array)
            if type_._nests:
                return import_array(array)
            if own is None or (own.element._family and not type_.element._family):
                shape, flat = flattened(array)
                return as_text(flat) if len(shape) == 1 else convert(as_text(flat), STR).reshape(shape)
            if _is_nested(field.type) and (JSON in (own.element, type_) or own._nests):
                return as_json_data(array)
            if own.element.kind == "vec" and _has_null_in_list(flattened(array)[1]):
                held = f"{self._source.label}: the column {shorten(name)}"
                raise FileError(f"{held} has a null inside a list; declare it as list[{own.element.part}] or as json")
            if _TYPE_KEY not in (field.metadata or {}) and len(own.shape) == 1:
                return array
            shape, flat = flattened(array)
            return convert(flat, STR if own.element is JSON else own.element).reshape(shape)

    def kept(self, name: str, written_as: str) -> Column:
        with self._source.converting(name):
            field, array = self._source.fields[name], self._array(name)
            element = (self._source.type_of(name) or STR).element
            if self._source.keeps_arrow:
                return Column(written_as, element, np.broadcast_to(0, len(array)), (field.with_name(written_as), array))
            element = STR if element._family else JSON if element._nests else element
            values = self.column(name, element)
            if element is not JSON or not _is_nested(field.type):
                values = evaluate(f"input x: {element}; x", {"x": without_library(values)})
            return Column(written_as, element, values)

    def place(self, row: int) -> str:
        return f"{self._source.label}, row {self._start + (row if self._chosen is None else self._chosen[row]) + 1}"

    def select(self, rows: Array) -> Batch:
        return _Rows(self._source, self._batch.take(rows), self._start, rows)

    def _array(self, name: str) -> Any:
        array = self._batch[name]
        return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _type_of(field: Any) -> Type | None:
    """A column's tensor type, or None for times, decimals and the like."""
    shape, items = flattened(pa.nulls(0, field.type))
    axes = (None,) * len(shape)
    with contextlib.suppress(Error, UnicodeError):
        if named := (field.metadata or {}).get(_TYPE_KEY):
            return tensor_of(Type(named.decode()).element, axes)
    if types.is_nested(items.type):
        return _nested_type(field.type, items, axes)
    with contextlib.suppress(Error, pa.ArrowException):
        return tensor_of(infer(items)[0].element, axes)
    return None


def _nested_type(type_: Any, items: Any, axes: tuple[None, ...]) -> Type:
    """`items` are those inside any lists of fixed sizes. A column with a part that tyval lacks is `json`."""
    with contextlib.suppress(Error):
        if (element := infer(items)[0].element).kind == "vec":
            return tensor_of(element, axes)
        if not _has_part(found := infer(pa.nulls(0, type_))[0], HANDLE):
            return found
    return tensor_of(JSON, (None,))


def _has_part(type_: Type, wanted: Type) -> bool:
    return type_.element is wanted or any(_has_part(part, wanted) for part in parts_of(type_.element))


def _is_nested(type_: Any) -> bool:
    return bool(types.is_nested(type_)) or is_tensor(type_)


def _has_null_in_list(array: Any) -> bool:
    return bool(types.is_nested(array.type) and array.flatten().null_count)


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
    if element.kind in ("complex", "json") or element.bits > 64 or (element._nests and not _fits(element)):
        values, stored = spelled(column._replace(values=values), None), STR
    elif is_real(element) and is_narrow(element) and element is not F16:
        stored = F32 if element.kind == "float" else I8 if element.signed else U8
        values = cast(values, stored, source=element)

    array = _arrow_array(values, stored)
    for size in reversed(shape[1:]):
        array = pa.FixedSizeListArray.from_arrays(array, size)
    is_plain = stored is element and not levels_of(element)
    return pa.field(column.name, array.type, metadata=None if is_plain else {_TYPE_KEY: str(element)}), array


def _fits(element: Type) -> bool:
    """Parquet has no struct without fields."""
    return gives_arrow("pyarrow", element) and not _has_part(element, record_of({}))


def _arrow_array(values: Any, element: Type) -> Any:
    if element._nests:
        return Origin("pyarrow").columns({"": values}, {"": element})[""]
    if element._family:
        return pa.array(to_arrow(adapt(Run(DEFAULT_SETTINGS), import_array(values), element), element))
    data, mask = split_mask(import_array(values))
    mask = None if mask is None else np.ascontiguousarray(mask)
    if element.kind not in ("str", "bytes", "vec"):
        return pa.array(data.astype(element.dtype, copy=False), mask=mask)
    types_ = {"str": pa.string(), "bytes": pa.binary()}
    return pa.array(data.tolist(), types_.get(element.kind) or pa.list_(pa.from_numpy_dtype(element.part.dtype)), mask)
