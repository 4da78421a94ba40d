"""Tables and batches that hand everything on to another, for those that change one thing."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

from tyval._tools.files.table import Batch, TableFile

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence

    from tyval._interop.masks import Array
    from tyval._language.types.base import Type
    from tyval._tools.files.table import Column


class TableView(TableFile):
    def __init__(self, table: TableFile) -> None:
        self._table = table
        self.label, self.names, self.is_tabular = table.label, table.names, table.is_tabular

    def infer(self, names: Sequence[str], kept: Sequence[str]) -> Mapping[str, Type]:
        return self._table.infer(names, kept)

    def rank(self, name: str, type_: Type) -> int:
        return self._table.rank(name, type_)

    def allow_rounds(self) -> None:
        self._table.allow_rounds()

    def batches(self, names: Sequence[str], is_whole: bool) -> Iterator[Batch]:
        return self._table.batches(names, is_whole)

    def fraction(self) -> float | None:
        return self._table.fraction()


class BatchView(Batch):
    def __init__(self, batch: Batch) -> None:
        self._batch, self.rows = batch, batch.rows

    def column(self, name: str, type_: Type) -> Any:
        return self._batch.column(name, type_)

    def kept(self, name: str, written_as: str) -> Column:
        return self._batch.kept(name, written_as)

    def place(self, row: int) -> str:
        return self._batch.place(row)

    def select(self, rows: Array) -> Batch:
        chosen = copy.copy(self)
        chosen._batch, chosen.rows = self._batch.select(rows), len(rows)
        return chosen
