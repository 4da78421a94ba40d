"""What readers give and writers take."""

from __future__ import annotations

import functools
import re
import unicodedata
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from tyval._base.errors import shorten, unknown_name
from tyval._interop.importers import import_array
from tyval._interop.masks import split_mask
from tyval._language.types.scalars import SCALARS
from tyval._tools.files.tensors import FileError

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping, Sequence

    from tyval._interop.masks import Array
    from tyval._language.types.base import Type

BATCH_BYTES = 2**20
"""About how much of a file is worked on at once."""
_BETWEEN_WORDS = re.compile(r"[\s_\-\u200b\ufeff]+")
_USUAL_WIDTH, _MOST_BATCHES_IN_ONE = 128, 48


def batch_bytes(columns: int) -> int:
    """Each column costs some time in each batch, so that a wide file needs larger batches."""
    return BATCH_BYTES * min(max(columns, _USUAL_WIDTH), _USUAL_WIDTH * _MOST_BATCHES_IN_ONE) // _USUAL_WIDTH


class EmptyFile(FileError):
    """A text file names no columns. Among parts, it is a share that had no rows."""


class ReadOptions(NamedTuple):
    wanted: Sequence[str]
    """The names that will be asked for, by which a header is recognised."""
    optional: Sequence[str] = ()
    """Names that will be used if the file has them."""
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    nulls: Sequence[str] = ()
    footer: int | None = None
    """How many lines at the end are not data."""
    header: int | None = None
    """The line that names the columns."""
    quoting: str | None = None
    """`csv` or `none`. Unless it is stated, quotes that could be meant either way are refused."""
    keeps_totals: bool = False
    keeps_arrow: bool = False
    """Whether the writer takes a kept column's Arrow array, and so needs no values."""
    keeps_all: bool = False
    """Whether every column will be asked for."""


class WriteOptions(NamedTuple):
    raw_text: bool = False
    is_terminal: bool = False
    folder: str | None = None
    """Where temporary files go."""


class Column(NamedTuple):
    """A column to write."""

    name: str
    element: Type
    values: Any
    """An array, perhaps masked."""
    original: Any = None
    """For a column kept from Parquet or Arrow, its Arrow field and array."""


class Batch(ABC):
    """Some rows of a table, in order."""

    rows: int

    @abstractmethod
    def column(self, name: str, type_: Type) -> Any:
        """Values for an input of this type."""

    @abstractmethod
    def kept(self, name: str, written_as: str) -> Column:
        """A column to be written out again unchanged."""

    @abstractmethod
    def place(self, row: int) -> str:
        """Where a row of this batch is in the file."""

    @abstractmethod
    def select(self, rows: Array) -> Batch:
        """The rows at these rising indices. The others' cells are never parsed. Not for a batch that it gave."""


class TableFile(ABC):
    """The named columns of a file."""

    label: str
    names: Sequence[str]
    is_tabular = True
    """False where the columns are arrays of any shapes."""
    has_header = True
    """False where `names` are only those that have been seen."""

    def find(self, name: str) -> str | None:
        """The file's own spelling of a name."""
        alike = self._spellings.get(folded(name), [])
        found = [own for own in alike if own == name] or alike
        if len(found) > 1:
            raise FileError(f"{self.label} has {len(found)} columns named {shorten(name)}; rename all but one")
        return found[0] if found else None

    @functools.cached_property
    def _spellings(self) -> dict[str, list[str]]:
        return by_folded_name(self.names)

    @abstractmethod
    def infer(self, names: Sequence[str], kept: Sequence[str]) -> Mapping[str, Type]:
        """A tensor type that fits all the rows, for each of `names` that has values. Called once, before `batches`."""

    def follow(self, earlier: Self) -> None:  # noqa: B027 - a typed format has nothing to learn
        """Takes over what another part of the same data has shown about its cells. Called before anything is read."""

    def rank(self, name: str, type_: Type) -> int:
        """How many axes the column has, as values of this scalar type."""
        return 1

    def allow_rounds(self) -> None:  # noqa: B027
        """From now on `batches` starts at the first row each time, for a program that mixes rows."""

    @abstractmethod
    def batches(self, names: Sequence[str], is_whole: bool) -> Iterator[Batch]:
        """At least one batch, and with `is_whole` exactly one. Only the named columns need be in it."""

    @abstractmethod
    def fraction(self) -> float | None:
        """How much has been read, if that is known."""


def column_named(table: TableFile, name: str) -> str:
    """The file's own spelling of a column that it must have."""
    if (own := table.find(name)) is None:
        error = unknown_name("column", name, table.names)
        error.add_note(f"the file has {', '.join(map(shorten, table.names[:20]))}{', ...' * (len(table.names) > 20)}")
        raise error
    return own


def folded(name: str) -> str:
    """A name without what people vary in a header: case, and the spaces, hyphens or underscores between words."""
    return _BETWEEN_WORDS.sub("_", unicodedata.normalize("NFKC", name).casefold()).strip("_")


def by_folded_name(names: Iterable[str]) -> dict[str, list[str]]:
    spellings: dict[str, list[str]] = {}
    for name in names:
        spellings.setdefault(folded(name), []).append(name)
    return spellings


def common_rows(columns: Iterable[Column]) -> list[Column]:
    """Columns of one length, for a format that holds a table. A scalar fills its column."""
    columns = [_as_vecs(column) if column.element.kind == "register" else column for column in columns]
    lengths = {len(column.values) for column in columns if column.values.ndim}
    if len(lengths) > 1:
        raise FileError("outputs of different lengths do not fit one table; write .npz")
    rows = lengths.pop() if lengths else 1
    for name, element, *_ in columns:
        if element.kind in ("unit", "ext", "handle"):
            raise FileError(f"the output {shorten(name)} is {element}, which no table holds")
    return [
        column if column.values.ndim else column._replace(values=column.values.reshape(1).repeat(rows))
        for column in columns
    ]


def vec_of_lanes(register: Type) -> Type:
    """What a table holds in the place of a register. No vec is of `u8`."""
    return SCALARS.get(f"vec_{register.part}") or SCALARS["vec_i16"]


def _as_vecs(column: Column) -> Column:
    vec, (registers, mask) = vec_of_lanes(column.element), split_mask(import_array(column.values))
    lanes = registers.reshape(-1)["lanes"].astype(vec.part.dtype)
    vecs = np.fromiter(lanes, object, len(lanes)).reshape(registers.shape)
    return column._replace(element=vec, values=vecs if mask is None else np.ma.array(vecs, mask=mask))
