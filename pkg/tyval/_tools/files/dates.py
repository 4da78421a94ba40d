"""Dates and times in another spelling than ISO 8601, which is all that the inputs' adapters read."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._api.program import compile as compile_program
from tyval._base.errors import Error, shorten
from tyval._interop.importers import import_array
from tyval._interop.inference import infer
from tyval._language.types.scalars import STR
from tyval._tools.files.table import column_named
from tyval._tools.files.tensors import FileError
from tyval._tools.files.views import BatchView, TableView

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence

    from tyval._api.program import Program
    from tyval._language.types.base import Type
    from tyval._tools.files.table import Batch, TableFile

# What the type has no room for stays in the text, for its adapter to refuse.
_AS_ISO = {
    "date": "t.date() as str if t == truncate(t, 'day') else t as str",
    "time": "t.time() as str if t.date() == '1900-01-01' else t as str",
    "datetime": "t as str",
}


def is_moment(type_: Type) -> bool:
    return _kind(type_) in _AS_ISO


def _kind(type_: Type) -> str:
    return str(type_.element).partition("(")[0]


@functools.cache
def _respelling(format_: str, kind: str) -> Program:
    spelling = _AS_ISO["datetime" if "%z" in format_ else kind]
    try:
        return compile_program(f"input cell: str; t := strptime(strip(cell), {format_!r}); {spelling}")
    except Error as error:
        raise FileError(f"--date-format {shorten(format_)}: {error.message}") from None


@functools.cache
def _either() -> Program:
    return compile_program("input iso: str; input cell: str; default_or(iso, cell)")


class WithDateFormats(TableView):
    def __init__(self, table: TableFile, formats: Mapping[str, str]) -> None:
        """The format under the empty name is for every column that has none of its own."""
        super().__init__(table)
        self._formats = {name and column_named(table, name): format_ for name, format_ in formats.items()}

    def batches(self, names: Sequence[str], is_whole: bool) -> Iterator[Batch]:
        return (_Respelled(batch, self._formats) for batch in super().batches(names, is_whole))


class _Respelled(BatchView):
    def __init__(self, batch: Batch, formats: Mapping[str, str]) -> None:
        super().__init__(batch)
        self._formats = formats

    def column(self, name: str, type_: Type) -> Any:
        values, format_ = super().column(name, type_), self._formats.get(name, self._formats.get(""))
        if format_ is None or not is_moment(type_) or not self.rows or infer(values)[0].element is not STR:
            return values
        cells = import_array(values)
        read = _respelling(format_, _kind(type_)).run({"cell": cells}, errors="none")
        if not read.errors:
            return read.outputs["result"]
        # A cell that does not fit is left for the adapter, unless ISO 8601 would swap this format's day and month.
        if format_.replace("%-", "%").startswith(("%Y-%d", "%Y-%e")):
            place = self.place(int(np.argmax(read.failed)))
            raise FileError(f"{place}, column {shorten(name)}: {read.errors[0].message}")
        return _either()(iso=read.outputs["result"], cell=cells)
