"""`--where`: a table without the rows for which a condition is not true."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tyval._base.errors import EvalError, ShapeError, TypeMismatch
from tyval._interop.importers import without_library
from tyval._language.types.scalars import BOOL
from tyval._tools.cli.empty_columns import compile_with_empty_columns
from tyval._tools.cli.rows import refuse_pairs_of_rows
from tyval._tools.files.table import column_named
from tyval._tools.files.views import TableView

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence

    from tyval._api.program import Program
    from tyval._interop.masks import Array
    from tyval._language.types.base import Type
    from tyval._tools.cli.arguments import Draft
    from tyval._tools.files.table import Batch, TableFile


class Condition:
    """What is known of the condition. It outlives an opening of the data."""

    def __init__(self, main: Draft, errors: Literal["raise", "none"]) -> None:
        self._main, self._errors = main, errors
        draft = main.of_condition()
        self.wanted = [name for name in draft.names if name not in draft.settings]
        self.optional = [name for name in draft.constant_names if name not in draft.settings]
        self.columns: dict[str, str] = {}
        """The file's spelling of each input that it fills."""
        self.inferred: Mapping[str, Type] = {}
        self._program: Program | None = None
        self.failures = 0
        self.first_failure: EvalError | None = None

    def find_columns(self, table: TableFile) -> None:
        self.columns = {name: column_named(table, name) for name in (*self.wanted, *filter(table.find, self.optional))}

    @property
    def undeclared(self) -> dict[str, str]:
        return {name: own for name, own in self.columns.items() if not self._main.is_declared(name)}

    def program(self) -> Program:
        """This waits for the main program, whose text may declare the columns."""
        if self._program is None:
            draft, undeclared = self._main.of_condition(), self.undeclared
            inferred = {name: self.inferred[own] for name, own in undeclared.items() if own in self.inferred}
            program = compile_with_empty_columns(draft, inferred, [name for name in undeclared if name not in inferred])
            refuse_pairs_of_rows(program, self.columns)
            if [type_.element for type_ in program.outputs.values()] != [BOOL]:
                given = ", ".join(str(type_.element) for type_ in program.outputs.values())
                raise TypeMismatch(f"--where must give a bool for each row, not {given}")
            self._program, self._parameters = program, draft.parameters(program)
            self._types = program.inputs
            self._whole_columns = [name for name in inferred if self._types[name].has_tensor]
        return self._program

    def is_row_wise(self) -> bool:
        inputs = self.program().inputs
        return not any(inputs[name].has_tensor for name in self.columns)

    def rows_of(self, batch: Batch) -> Array:
        """The indices at which it is true."""
        program = self.program()
        inputs: dict[str, Any] = {name: batch.column(own, self._types[name]) for name, own in self.columns.items()}
        program._ambiguities.warn(inputs, self._whole_columns)
        given = {name: without_library(value) for name, value in inputs.items()} | self._parameters
        try:
            result = program.run(given, errors=self._errors)
        except EvalError as error:
            raise self._placed(error, batch) from None
        if result.errors:
            if not isinstance(result.failed, np.ndarray):
                raise self._placed(result.errors[0], batch)
            self.failures += int(np.count_nonzero(result.failed))
            self.first_failure = self.first_failure or self._placed(result.errors[0], batch)
        (holds,) = result.outputs.values()
        holds = np.asarray(holds.filled(False) if hasattr(holds, "filled") else holds, bool)
        if holds.shape not in ((), (batch.rows,)):
            raise ShapeError(f"--where must give one bool for each of {batch.rows:,} rows, and gives {holds.size:,}")
        return np.flatnonzero(holds) if holds.ndim else np.arange(batch.rows if holds else 0)

    def _placed(self, error: EvalError, batch: Batch) -> EvalError:
        place = "--where"
        if error.index and (self.is_row_wise() or error.message.startswith("input ")):
            place, error.index = f"{batch.place(error.index[0])}, in --where", None
        error._about(place)
        if " from str " in error.message:
            error.add_note("--null names a mark for missing values, and --date-format a spelling of dates")
        return error


class Filtered(TableView):
    def __init__(self, table: TableFile, condition: Condition) -> None:
        super().__init__(table)
        self._condition = condition
        condition.find_columns(table)

    def infer(self, names: Sequence[str], kept: Sequence[str]) -> Mapping[str, Type]:
        found = super().infer([*dict.fromkeys([*names, *self._condition.undeclared.values()])], kept)
        self._condition.inferred = found
        return found

    def batches(self, names: Sequence[str], is_whole: bool) -> Iterator[Batch]:
        condition = self._condition
        condition.failures, is_empty = 0, True
        names = [*dict.fromkeys([*names, *condition.columns.values()])]
        for batch in super().batches(names, is_whole or not condition.is_row_wise()):
            chosen = batch.select(condition.rows_of(batch))
            if chosen.rows:
                is_empty = False
                yield chosen
        if is_empty:
            yield chosen
