"""Tables as mappings. A column is looked at only when a program names it."""

from __future__ import annotations

import functools
import sys
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import Error, TypeMismatch, shorten
from tyval._interop.importers import from_arrow, from_pandas, from_polars, import_chunks
from tyval._interop.libraries import known, known_class, refuse_lazy, speaks_arrow

if TYPE_CHECKING:
    from collections.abc import Callable, Container, Iterable, Iterator, Sequence

    from tyval._core.columns.column import Column

    FrameReader = Callable[[Any, Sequence[str], Sequence[str]], tuple[list[Column], Any]]


class Table(Mapping[str, Any]):
    def __init__(self, names: Iterable[Any], column: Callable[[str], Any], class_: str = "") -> None:
        self._names, self._column = [name for name in names if isinstance(name, str)], column
        self._counts = Counter(self._names)
        self._read: dict[str, Any] = {}
        self.class_ = class_
        """The name of the table's class, if it is one that results can be given back as."""
        self.is_tabular = True
        """False if it stands for a mapping, whose arrays are no table's columns."""
        self.further: Container[str] = ()
        """The names of those entries that are no columns of it, but were given beside it."""

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._counts

    def __getitem__(self, name: str) -> Any:
        if name not in self._read:
            if (count := self._counts[name]) == 0:
                raise KeyError(name)
            if count > 1:
                raise TypeMismatch(f"the table has {count} columns named {shorten(name)}; rename all but one")
            self._read[name] = self._column(name)
        return self._read[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def named_inputs(inputs: Any) -> Mapping[str, Any]:
    """The named values of a mapping, a structured array, a table, or a row of a pandas table."""
    if inputs is None:
        return {}
    if isinstance(inputs, Mapping):
        return inputs
    if isinstance(inputs, np.ndarray | np.void) and inputs.dtype.names:
        return Table(inputs.dtype.names, inputs.__getitem__)
    match known(inputs):
        case "pandas", "DataFrame":
            return Table(inputs.columns.tolist(), inputs.__getitem__, "DataFrame")
        case "pandas", "Series":
            return Table(inputs.index.tolist(), inputs.loc.__getitem__)
        case "polars", "DataFrame":
            return Table(inputs.columns, inputs.get_column, "DataFrame")
        case "pyarrow", "RecordBatchReader":
            return named_inputs(inputs.read_all())
        case "pyarrow", "Table" | "RecordBatch" as class_:
            return Table(inputs.schema.names, inputs.column, class_)
    refuse_lazy(inputs)
    if speaks_arrow(inputs) and (table := _arrow_table(inputs)) is not None:
        return table
    raise TypeMismatch(f"expected a mapping from names to values, a structured array or a table, got {shorten(inputs)}")


@functools.lru_cache(maxsize=256)
def frame_reader(class_: type) -> FrameReader | None:
    """What gives the columns that have some names, and the index if there is one, without looking at other columns.

    It raises a `LookupError` unless each name is that of one column, and its last argument names none.
    """
    library, name = known_class(class_)
    if class_.__name__ != name or class_.__module__.partition(".")[0] != library:
        return None
    match library, name:
        case "polars", "DataFrame":
            return _polars_columns
        case "pandas", "DataFrame" if hasattr(class_, "_get_column_array"):
            return _pandas_columns
        case "pyarrow", "Table" | "RecordBatch":
            return _arrow_columns
    return None


def _polars_columns(frame: Any, names: Sequence[str], absent: Sequence[str]) -> tuple[list[Column], None]:
    if absent and any(map(frame.__contains__, absent)):
        raise LookupError
    try:
        return list(map(from_polars, map(frame.get_column, names))), None
    except sys.modules["polars"].exceptions.ColumnNotFoundError:
        raise LookupError from None


def _pandas_columns(frame: Any, names: Sequence[str], absent: Sequence[str]) -> tuple[list[Column], Any]:
    """Making a Series of a column takes as long as the rest of a small call."""
    labels = frame.columns
    if type(labels).__name__ != "Index" or any(map(labels.__contains__, absent)):
        raise LookupError
    positions = list(map(labels.get_loc, names))
    if any(type(position) is not int for position in positions):
        raise LookupError
    return [from_pandas(frame._get_column_array(position)) for position in positions], frame.index


def _arrow_columns(table: Any, names: Sequence[str], absent: Sequence[str]) -> tuple[list[Column], None]:
    if absent and not set(absent).isdisjoint(table.schema.names):
        raise LookupError
    return [from_arrow(table.column(name)) for name in names], None


def _arrow_table(producer: Any) -> Table | None:
    from tyval._interop.arrow import read_chunks

    batches = read_chunks(producer)
    struct = batches[0].field
    positions = {field.name: position for position, field in enumerate(struct.children)}

    def column(name: str) -> Any:
        try:
            return import_chunks([batch.member(positions[name]) for batch in batches])
        except Error as error:
            raise error._about(f"input {shorten(name)}") from None

    return Table([field.name for field in struct.children], column) if struct.format == "+s" else None


def with_values(table: Mapping[str, Any], values: Mapping[str, Any] | None) -> Mapping[str, Any]:
    """A table's columns and further named values. A name that is both is refused when a program uses it."""
    if values is None:
        return table
    if not isinstance(values, Mapping):
        raise TypeMismatch(f"values must be a mapping from names to values, not {shorten(values)}")

    def find(name: str) -> Any:
        if name in table and name in values:
            raise TypeMismatch(f"{shorten(name)} is both a column and one of the values; rename one")
        return table[name] if name in table else values[name]

    joined = Table(dict.fromkeys([*table, *values]), find, table.class_ if isinstance(table, Table) else "")
    joined.is_tabular, joined.further = isinstance(table, Table) and table.is_tabular, values
    return joined
