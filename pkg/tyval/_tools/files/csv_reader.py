"""CSV and TSV in. Cells stay text until the program's own adapters parse them."""

from __future__ import annotations

import contextlib
import itertools
from typing import TYPE_CHECKING, Any, Self

from tyval._api.adapters import convert
from tyval._base.errors import EvalError, shorten
from tyval._interop.importers import import_array, without_library
from tyval._language.types.base import tensor_of
from tyval._language.types.family import is_exact_number, levels_of
from tyval._language.types.scalars import STR, is_real
from tyval._tools.files.csv_cells import Cells, Splitter
from tyval._tools.files.csv_layout import HEAD_BYTES, find_layout, header_size
from tyval._tools.files.csv_numerals import FileMarks, Numerals
from tyval._tools.files.csv_survey import Survey
from tyval._tools.files.csv_totals import TAIL_ROWS, refuse_any_totals, refuse_closing_totals
from tyval._tools.files.table import Batch, Column, TableFile, batch_bytes, vec_of_lanes
from tyval._tools.files.tensors import FileError
from tyval._tools.files.text_source import open_text

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence

    from tyval._interop.masks import Array
    from tyval._language.types.base import Type
    from tyval._tools.files.table import ReadOptions
    from tyval._tools.files.text_source import TextSource


@contextlib.contextmanager
def read(path: str, label: str, options: ReadOptions) -> Iterator[TableFile]:
    with open_text(path, label, options) as source:
        yield _Delimited(source, label, options)


class _Delimited(TableFile):
    def __init__(self, source: TextSource, label: str, options: ReadOptions) -> None:
        self.label, self._source, self._options = label, source, options
        head = source.peek(HEAD_BYTES)
        self._layout = find_layout(head, label, options)
        self.names = self._layout.names
        source.take(header_size(head, self._layout))
        self._numerals: dict[str, Numerals] = {}
        self._surveys: dict[str, Survey] = {}
        self._has_rounds = False
        self._in_hand: list[Cells] = []
        """The current batch and the next, which the source has passed."""
        self._marks = FileMarks(self._layout, lambda: itertools.chain(self._in_hand, self._split(source.ahead())))

    def follow(self, earlier: Self) -> None:
        self._surveys, self._numerals = earlier._surveys, earlier._numerals
        self._marks.follow(earlier._marks)

    def infer(self, names: Sequence[str], kept: Sequence[str]) -> Mapping[str, Type]:
        surveys = {name: self._surveys.setdefault(name, Survey(name)) for name in names}
        for cells in self._read(self._source.ahead(), []) if names else ():
            for survey in surveys.values():
                survey.add(cells)
        return {name: tensor_of(type_, (None,)) for name, survey in surveys.items() if (type_ := survey.type())}

    def allow_rounds(self) -> None:
        self._has_rounds = True

    def batches(self, names: Sequence[str], is_whole: bool) -> Iterator[Batch]:
        source, in_hand = (self._source.ahead(), []) if self._has_rounds else (self._source, self._in_hand)
        return (_Rows(self, cells) for cells in self._read(source, in_hand, is_whole))

    def fraction(self) -> float | None:
        return self._source.fraction()

    def numerals(self, cells: Cells, name: str) -> Any:
        if name not in self._numerals:
            # Those who put semicolons between cells mostly do so because their commas are decimal.
            self._numerals[name] = Numerals(name, self._options.decimal, self._layout.delimiter == ";")
        return self._numerals[name].plain(cells, self._marks)

    def _split(self, source: TextSource, is_whole: bool = False) -> Iterator[Cells]:
        size = None if is_whole else batch_bytes(len(self.names))
        splitter = Splitter(self._layout)
        for chunk in source.chunks(splitter.end_of_records, size):
            cells = Cells(chunk, splitter(chunk.data), self._layout, self.label, self._options)
            if not self._options.decimal:
                self._marks.observe(cells)
            yield cells

    def _read(self, source: TextSource, in_hand: list[Cells], is_whole: bool = False) -> Iterator[Cells]:
        """Each batch waits for the next, so that the last is known to be the last."""
        tail: list[Cells] = []
        mixes_rows = (is_whole or self._has_rounds) and not self._options.keeps_totals
        for cells in self._split(source, is_whole):
            if not tail:
                in_hand[:] = [cells]
            elif cells.rows:
                in_hand.append(cells)
            tail += [cells] if cells.rows else []
            while sum(later.rows for later in tail[1:]) >= TAIL_ROWS:
                del tail[0]
            # Closing totals have their own advice, which an error in the rows around them must not forestall.
            while len(in_hand) > (max(1, len(tail)) if mixes_rows else 1):
                if mixes_rows:
                    refuse_any_totals(in_hand[0])
                yield in_hand[0]
                del in_hand[0]
        if not self._options.keeps_totals:
            refuse_closing_totals(tail, source.last_filled_line, mixes_rows)
            for cells in in_hand if mixes_rows else ():
                refuse_any_totals(cells)
        yield from in_hand


class _Rows(Batch):
    def __init__(self, table: _Delimited, cells: Cells) -> None:
        self._table, self._cells, self.rows = table, cells, cells.rows

    def column(self, name: str, type_: Type) -> Any:
        if is_real(type_.element) or is_exact_number(type_.element):
            return self._table.numerals(self._cells, name)
        if type_._nests:
            # As a column, its texts cannot be taken for the items of one list.
            return import_array(self._cells.text(name, is_trimmed=True))
        if type_.element.kind == "register":
            return self._lanes(name, vec_of_lanes(type_.element))
        is_text = type_.element.kind in ("str", "bytes") or levels_of(type_.element)
        return self._cells.text(name, is_trimmed=not is_text)

    def _lanes(self, name: str, vec: Type) -> Any:
        try:
            return convert(without_library(self._cells.text(name, is_trimmed=True)), vec)
        except EvalError as error:
            (row,) = error.index or (0,)
            raise FileError(f"{self.place(row)}, column {shorten(name)}: {error.message}") from None

    def kept(self, name: str, written_as: str) -> Column:
        return Column(written_as, STR, convert(self._cells.written(name), STR))

    def place(self, row: int) -> str:
        return self._cells.place(row)

    def select(self, rows: Array) -> Batch:
        return _Rows(self._table, self._cells.select(rows))
