"""`tyval run`."""

from __future__ import annotations

import argparse
import functools
import itertools
import sys
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tyval._base.errors import EvalError, shorten
from tyval._base.terminal import printable
from tyval._core.runs.run import Run
from tyval._engine.execution.runner import DEFAULT_SETTINGS
from tyval._engine.host.arrays import from_values
from tyval._interop.exporters import to_numpy
from tyval._interop.importers import without_library
from tyval._language.types.dims import shape_text
from tyval._tools.cli.arguments import Draft, add_program_arguments, count
from tyval._tools.cli.data import Data, add_data_arguments
from tyval._tools.cli.empty_columns import compile_with_empty_columns
from tyval._tools.cli.progress import showing_progress
from tyval._tools.cli.rounds import Rounds, stages_for
from tyval._tools.cli.rows import keeps_rows, refuse_pairs_of_rows
from tyval._tools.files import FORMATS, format_of, write_table
from tyval._tools.files.dates import is_moment
from tyval._tools.files.streams import refuse_to_replace
from tyval._tools.files.table import Column, ReadOptions, WriteOptions, column_named
from tyval._tools.files.tensors import FileError

if TYPE_CHECKING:
    from collections.abc import Collection, Iterator, Mapping, Sequence

    from tyval._api.running import Result
    from tyval._language.types.base import Type
    from tyval._tools.files.table import Batch, TableFile


def configure(parser: argparse.ArgumentParser) -> None:
    add_program_arguments(parser)
    add_data_arguments(parser)
    failures = "with `none`, a row that fails gives an empty cell"
    parser.add_argument("--errors", choices=("raise", "none"), default="raise", help=failures)
    parser.add_argument("--rows", action="store_true", help="a column's name means one row's value")
    many: dict[str, Any] = {"action": "append", "default": []}

    group = parser.add_argument_group("reading")
    group.add_argument("--from", dest="from_", choices=FORMATS, help="the format (default: by the name, or csv)")
    group.add_argument("--delimiter", type=_delimiter, help="the character between cells (default: by the header)")
    group.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, . or ,")
    group.add_argument("--encoding", help="the encoding of text with no byte order mark (default: Unicode)")
    group.add_argument("--null", **many, metavar="TEXT", help="a cell that means None, besides the empty one")
    group.add_argument("--footer", type=count, metavar="LINES", help="how many lines at the end are not data")
    group.add_argument("--header", type=count, metavar="LINE", help="the line that names the columns, from 1")
    group.add_argument("--quoting", choices=("csv", "none"), help="whether quotes enclose cells, or are ordinary text")
    group.add_argument("--keep-totals", action="store_true", help="take rows that look like totals as data")

    group = parser.add_argument_group("writing")
    group.add_argument("-o", "--output", default="-", metavar="FILE", help="default: standard output")
    group.add_argument("--to", choices=FORMATS, help="the format (default: by the name, or csv)")
    group.add_argument("-k", "--keep", **many, metavar="NAME", help="write a column of DATA before the outputs")
    group.add_argument("--keep-all", action="store_true", help="write every column of DATA before the outputs")
    group.add_argument("--raw-text", action="store_true", help="leave text that a spreadsheet would run unguarded")


def _delimiter(text: str) -> str:
    text = "\t" if text in ("tab", r"\t") else text
    if len(text) != 1 or not text.isascii() or text.isalnum() or text in '"\r\n':
        raise argparse.ArgumentTypeError(f"expected one punctuation mark or `tab`, got {shorten(text)}")
    return text


def execute(args: argparse.Namespace) -> None:
    draft = Draft(args)
    refuse_to_replace(args.output, args.program)
    data, target = Data(args, draft), format_of(args.output, args.to, "--to")
    unset = [name for name in draft.names if name not in draft.settings]
    wanted = [name for name in unset if name not in draft.defaulted] or unset
    optional = [name for name in (*draft.defaulted, *draft.constant_names) if name not in draft.settings]
    wanted = [*dict.fromkeys(wanted + args.keep)]
    options = ReadOptions(
        wanted,
        optional,
        delimiter=args.delimiter,
        decimal=args.decimal,
        encoding=args.encoding,
        nulls=args.null,
        footer=args.footer,
        header=args.header,
        quoting=args.quoting,
        keeps_totals=args.keep_totals or args.footer == 0,
        keeps_arrow=target.takes_arrow,
        keeps_all=args.keep_all,
    )

    job = _Job(draft, args.errors, data.format.is_text)
    writes_to_terminal = args.output == "-" and sys.stdout.isatty()
    with showing_progress(job.state) as hide, data.open(options) as table:
        job.prepare(table, [*unset, *optional], set(optional), table.names if args.keep_all else args.keep)
        data.require_declared_dates()
        batches = job.batches(fills_table=target.is_text or target.takes_arrow)
        first = next(batches)
        if writes_to_terminal:
            hide()
        write_table(args.output, target, itertools.chain([first], batches), WriteOptions(args.raw_text))
    data.report()
    if job.first_failure:
        summary = f"tyval: {job.failures:,} of {job.elements:,} rows failed; the first: {job.first_failure}"
        print(printable(summary, keep_layout=True), file=sys.stderr)


class _Job:
    """One program on its way through one table."""

    def __init__(self, draft: Draft, errors: Literal["raise", "none"], reads_text: bool) -> None:
        self._draft, self._errors, self._reads_text = draft, errors, reads_text
        self._table: TableFile | None = None
        self._rows = self.elements = self.failures = 0
        self.first_failure: EvalError | None = None

    def state(self) -> tuple[str, float | None]:
        return f"{self._rows:,} rows" if self._rows else "reading", self._table.fraction() if self._table else None

    def prepare(self, table: TableFile, names: Sequence[str], optional: Collection[str], keep: Sequence[str]) -> None:
        self._table = table
        self._columns = {name: column_named(table, name) for name in names if name not in optional or table.find(name)}
        """The file's spelling of each input that it fills."""
        self._kept = {name: column_named(table, name) for name in keep}
        undeclared = {name: own for name, own in self._columns.items() if not self._draft.is_declared(name)}
        found = table.infer([*dict.fromkeys(undeclared.values())], [*self._kept.values()])
        self._inferred = {name: found[own] for name, own in undeclared.items() if own in found}
        empty = [name for name in undeclared if name not in self._inferred]
        self._program = program = compile_with_empty_columns(self._draft, self._inferred, empty)
        if table.is_tabular:
            refuse_pairs_of_rows(program, self._columns)
        for name, type_ in program.outputs.items():
            if name in self._kept:
                raise FileError(f"{shorten(name)} is both kept and an output; rename the output")
            if type_.element.kind in ("tuple", "sum"):
                raise FileError(f"the output {shorten(name)} is {type_}, which no file holds; make each part an output")

    def batches(self, fills_table: bool) -> Iterator[list[Column]]:
        """`fills_table` says whether the outputs are written as columns of one length."""
        table, program = self._table, self._program
        assert table is not None
        types, parameters = program.inputs, self._draft.parameters(program)
        ranks = {name: len(types[name].shape) or table.rank(own, types[name]) for name, own in self._columns.items()}
        needs_columns = any(types[name].has_tensor for name in ranks)
        if needs_columns and (stages := stages_for(program, ranks, parameters, bool(self._kept), fills_table)):
            table.allow_rounds()
            rounds = Rounds(stages, self._read, functools.partial(self._placed, is_row_wise=True))
            if rounds.gather(parameters):
                yield from self._last_round(rounds, bool(stages.staged.output_cuts), fills_table)
                return
        # Arrays of different ranks broadcast from their last axes, so the first axis is not the same rows in each.
        is_row_wise = not needs_columns and len({*ranks.values()}) == 1 and all(ranks.values())
        for batch, inputs in self._read(True, is_whole=not is_row_wise):
            yield self._columns_of(batch, self._run(inputs | parameters, batch, is_row_wise))

    def _read(self, keeps: bool, is_whole: bool = False) -> Iterator[tuple[Batch, dict[str, Any]]]:
        assert self._table is not None
        types, self._rows = self._program.inputs, 0
        columns_of_rows = [name for name in self._inferred if types[name].has_tensor]
        names = [*dict.fromkeys([*self._columns.values(), *(self._kept.values() if keeps else ())])]
        for batch in self._table.batches(names, is_whole):
            inputs = {name: batch.column(own, types[name]) for name, own in self._columns.items()}
            self._program._ambiguities.warn(inputs, columns_of_rows)
            yield batch, {name: without_library(value) for name, value in inputs.items()}
            self._rows += batch.rows

    def _columns_of(self, batch: Batch | None, outputs: Mapping[str, Any]) -> list[Column]:
        columns = [batch.kept(own, name) for name, own in self._kept.items()] if batch else []
        return columns + [_column(n, type_, outputs[n]) for n, type_ in self._program.outputs.items() if n in outputs]

    def _last_round(self, rounds: Rounds, has_rows: bool, fills_table: bool) -> Iterator[list[Column]]:
        whole = self._counted(rounds.whole_outputs(self._errors == "none"))
        if not (has_rows or self._kept):
            yield self._columns_of(None, whole)
            return
        for batch, result in rounds.cut_outputs(self._errors == "none"):
            yield self._columns_of(batch, whole | (self._counted(result) if result else {}))
            # A table repeats a scalar in every row, and other files hold it once.
            whole = whole if fills_table else {}

    def _run(self, inputs: dict[str, Any], batch: Batch, is_row_wise: bool) -> dict[str, Any]:
        try:
            result = self._program.run(inputs, errors=self._errors)
        except EvalError as error:
            raise self._placed(error, batch, is_row_wise) from None
        result.errors = [self._placed(error, batch, is_row_wise) for error in result.errors[:1]]
        return self._counted(result)

    def _counted(self, result: Result) -> dict[str, Any]:
        if isinstance(result.failed, np.ndarray):
            self.failures += int(np.count_nonzero(result.failed))
            self.elements += result.failed.size
        elif result.errors:
            raise result.errors[0]
        self.first_failure = self.first_failure or next(iter(result.errors), None)
        return result.outputs

    def _placed(self, error: EvalError, batch: Batch, is_row_wise: bool) -> EvalError:
        assert self._table is not None
        input_ = next((name for name in self._program.inputs if error.message.startswith(f"input {shorten(name)}")), "")
        # After a slice, an index is no longer a row of the file.
        is_row = input_ in self._columns if input_ else is_row_wise or keeps_rows(self._program)
        if error.index and is_row and (is_row_wise or self._table.is_tabular):
            row, *within = error.index
            error.index = None
            error._about(batch.place(row) + (f", element {shape_text(tuple(within))}" if within else ""))
        if input_ in self._columns and " from str " in error.message:
            if self._reads_text and " runs from " not in error.message:
                error.add_note("if it marks a missing value, give --null and that text")
            if is_moment(self._program.inputs[input_]):
                error.add_note("if it is not ISO 8601, give its spelling, as in --date-format %d.%m.%Y")
            if input_ in self._inferred:
                error.add_note(f"if the column is text, declare it, as in --type {input_}=str")
        return error


def _column(name: str, type_: Type, value: Any) -> Column:
    element = type_.element
    if not isinstance(value, np.ndarray) or (element.kind == "vec" and value.dtype != object):
        value = to_numpy(from_values(Run(DEFAULT_SETTINGS), [value], element).reshape(()), element)
    return Column(name, element, value)
