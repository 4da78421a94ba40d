"""Files whose library gives Arrow's record batches."""

from __future__ import annotations

import contextlib
import functools
from abc import abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from tyval._api.adapters import convert
from tyval._api.evaluation import evaluate
from tyval._base.errors import Error, shorten
from tyval._interop.categories import enum_of
from tyval._interop.forms import rows_are_no_lanes
from tyval._interop.importers import import_array, without_library
from tyval._interop.inference import infer
from tyval._language.types.base import Type, parts_of, tensor_of
from tyval._language.types.scalars import HANDLE, JSON, STR, is_real, takes_last_axis
from tyval._tools.files.arrow_columns import as_json_data, as_text, flattened, is_tensor, taken
from tyval._tools.files.table import Batch, Column, TableFile
from tyval._tools.files.tensors import FileError

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence

    from tyval._interop.masks import Array

TYPE_KEY = b"tyval.type"
MOST_ROWS = 2**16
_ARROW_ERRORS = (pa.ArrowException, OSError, ValueError, OverflowError, NotImplementedError, RecursionError)
"""pyarrow raises Python's own errors too."""


@contextlib.contextmanager
def reading(label: str, format_name: str) -> Iterator[None]:
    try:
        yield
    except FileError:
        raise
    except _ARROW_ERRORS as error:
        raise FileError(f"{label} is damaged, cut short or not {format_name}: {str(error).strip()}") from None


class ArrowFile(TableFile):
    def __init__(self, label: str, format_name: str, schema: Any, keeps_arrow: bool) -> None:
        self.label, self._format_name, self._schema, self.names = label, format_name, schema, schema.names
        self.fields = {field.name: field for field in schema}
        self.type_of = functools.cache(self._type_of)
        self.keeps_arrow = keeps_arrow

    @abstractmethod
    def record_batches(self, names: Sequence[str]) -> Iterator[Any]:
        """All the rows of these columns, from the first, in validated batches of a modest size."""

    def _type_of(self, name: str) -> Type | None:
        """A schema does not list the entries of an ordered dictionary, so its column is read for them."""
        field = self.fields[name]
        found = _type_of(field)
        if not (types.is_dictionary(field.type) and field.type.ordered and found and found.element is STR):
            return found
        parts = self.record_batches([name])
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
        return len(own.shape) - (takes_last_axis(type_) and own.element.kind not in ("vec", "json", "str", "bytes"))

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
        # A batch may outlive the open file.
        for name in names:
            with self.converting(name):
                self.type_of(name)
        start = 0
        with reading(self.label, self._format_name):
            parts = (part for part in self.record_batches(names) if part.num_rows)
            if is_whole:
                parts = (pa.Table.from_batches(held) for held in [list(parts)] if held)
            for part in parts:
                yield _Rows(self, part, start)
                start += part.num_rows
            if not start:
                yield _Rows(self, self._schema.empty_table().select(names), 0)


class _Rows(Batch):
    def __init__(self, source: ArrowFile, batch: Any, start: int, chosen: Array | None = None) -> None:
        self._source, self._batch, self._start = source, batch, start
        self.rows, self._chosen = batch.num_rows if chosen is None else len(chosen), chosen

    def column(self, name: str, type_: Type) -> Any:
        with self._source.converting(name):
            field, own = self._source.fields[name], self._source.type_of(name)
            if (chosen := self._chosen) is not None and _is_flat(field) and own and own.element is type_.element:
                # Arrow's `take` has to import all of its compute functions.
                return import_array(self._batch[name]).rearranged(lambda values: values.take(chosen))
            array = self._array(name)
            if types.is_null(field.type) and type_.kind == "vec":
                return as_json_data(array)
            if type_._nests:
                return import_array(array)
            if own is None or (own.element._family and not type_.element._family):
                shape, flat = flattened(array)
                return as_text(flat) if len(shape) == 1 else convert(as_text(flat), STR).reshape(shape)
            if _is_nested(field.type) and (JSON in (own.element, type_) or own._nests):
                return as_json_data(array)
            if type_.element.kind == "register" and len(own.shape) == 1 and is_real(own.element):
                raise rows_are_no_lanes(type_.element, own.element)
            if own.element.kind == "vec" and _has_null_in_list(flattened(array)[1]):
                held = f"{self._source.label}: the column {shorten(name)}"
                raise FileError(f"{held} has a null inside a list; declare it as list[{own.element.part}] or as json")
            if TYPE_KEY not in (field.metadata or {}) and len(own.shape) == 1:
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
        return _Rows(self._source, self._batch, self._start, rows)

    def _array(self, name: str) -> Any:
        array = self._batch[name]
        if self._chosen is not None:
            array = taken(array, self._chosen)
        return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _type_of(field: Any) -> Type | None:
    """A column's tensor type, or None for times, decimals and the like."""
    shape, items = flattened(pa.nulls(0, field.type))
    axes = (None,) * len(shape)
    with contextlib.suppress(Error, UnicodeError):
        if named := (field.metadata or {}).get(TYPE_KEY):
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
        if not has_part(found := infer(pa.nulls(0, type_))[0], HANDLE):
            return found
    return tensor_of(JSON, (None,))


def has_part(type_: Type, wanted: Type) -> bool:
    return type_.element is wanted or any(has_part(part, wanted) for part in parts_of(type_.element))


def _is_flat(field: Any) -> bool:
    """Whether each row is one value of a fixed width, of the type that Arrow says."""
    is_fixed = types.is_primitive(field.type) or types.is_decimal(field.type)
    return is_fixed and TYPE_KEY not in (field.metadata or {})


def _is_nested(type_: Any) -> bool:
    return bool(types.is_nested(type_)) or is_tensor(type_)


def _has_null_in_list(array: Any) -> bool:
    return bool(types.is_nested(array.type) and array.flatten().null_count)
