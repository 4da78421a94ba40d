"""Batches of several files, end to end, for a program that needs its columns whole."""

from __future__ import annotations

import bisect
import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._api.adapters import convert
from tyval._base.errors import EvalError, shorten
from tyval._interop.importers import import_array
from tyval._interop.libraries import known
from tyval._tools.files.table import Batch
from tyval._tools.files.tensors import FileError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._interop.masks import Array
    from tyval._language.types.base import Type
    from tyval._tools.files.table import Column


class Joined(Batch):
    def __init__(self, batches: Sequence[Batch], label: str) -> None:
        self._batches, self._label = [batch for batch in batches if batch.rows] or batches[:1], label
        *self._starts, self.rows = itertools.accumulate((batch.rows for batch in self._batches), initial=0)

    def column(self, name: str, type_: Type) -> Any:
        pieces = [batch.column(name, type_) for batch in self._batches]
        if len(pieces) == 1:
            return pieces[0]
        if all(isinstance(piece, list) for piece in pieces):
            return list(itertools.chain(*pieces))
        if all(known(piece)[0] == "pyarrow" and piece.type == pieces[0].type for piece in pieces):
            return _chunked(pieces)
        if all(isinstance(piece, np.ndarray) and piece.dtype == pieces[0].dtype for piece in pieces):
            return self._concatenated(name, pieces)
        # The parts hold the column in different ways, which only its declared type brings together.
        for at, batch in enumerate(self._batches):
            try:
                pieces[at] = convert(import_array(pieces[at]), type_.element)
            except EvalError as error:
                place = batch.place((error.index or (0,))[0])
                raise FileError(f"{place}, column {shorten(name)}: {error.message}") from None
        return import_array(self._concatenated(name, pieces))

    def kept(self, name: str, written_as: str) -> Column:
        first, *_ = columns = [batch.kept(name, written_as) for batch in self._batches]
        original = first.original and (first.original[0], _chunked([column.original[1] for column in columns]))
        return first._replace(values=self._concatenated(name, [one.values for one in columns]), original=original)

    def place(self, row: int) -> str:
        at = bisect.bisect_right(self._starts, row) - 1
        return self._batches[at].place(row - self._starts[at])

    def select(self, rows: Array) -> Batch:
        shares = zip(self._batches, self._starts, np.split(rows, rows.searchsorted(self._starts[1:])), strict=True)
        return Joined([batch.select(share - start) for batch, start, share in shares], self._label)

    def _concatenated(self, name: str, arrays: Sequence[Any]) -> Any:
        if len({array.shape[1:] for array in arrays}) > 1:
            raise FileError(f"{self._label}: the rows of {shorten(name)} have different shapes in different parts")
        if not any(map(np.ma.isMaskedArray, arrays)):
            return np.concatenate(arrays)
        mask = np.concatenate([np.ma.getmaskarray(array) for array in arrays])
        return np.ma.array(np.concatenate([np.ma.getdata(array) for array in arrays]), mask=mask)


def _chunked(arrays: Sequence[Any]) -> Any:
    import pyarrow as pa

    return pa.chunked_array(arrays)
