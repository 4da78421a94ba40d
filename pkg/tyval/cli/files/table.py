"""What readers give and writers take."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple

from tyval.errors import Error

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval.types.base import Type


class FileError(Error, ValueError):
    """A file cannot be read or written as asked."""


class ReadOptions(NamedTuple):
    wanted: Sequence[str]
    """The names that will be asked for, by which a header is recognised."""
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    nulls: Sequence[str] = ()
    footer: int | None = None
    """How many lines at the end are not data. None if the user has not said."""


class Table(ABC):
    """The named columns of a file."""

    names: Sequence[str]

    def find(self, name: str) -> str | None:
        """The file's own spelling of a name."""
        return name if name in self.names else None

    @abstractmethod
    def column(self, name: str, declared: Type | None) -> Any:
        """Values for an input of the declared type; without one, values of the type that the file suggests."""

    def kept(self, name: str) -> Any:
        """A column to be written out again unchanged."""
        return self.column(name, None)

    def place(self, row: int) -> str | None:
        """Where a row is in the file, if its index does not say."""
        return None


class Column(NamedTuple):
    """A column to write."""

    name: str
    element: Type
    values: Any
    """An array, perhaps masked."""


class WriteOptions(NamedTuple):
    raw_text: bool = False
    is_terminal: bool = False
