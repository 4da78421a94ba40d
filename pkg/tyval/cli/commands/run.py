"""`tyval run`."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._core.run import Run
from tyval.adapters import convert
from tyval.boundary.executable import DEFAULT_SETTINGS
from tyval.cli.arguments import Draft, add_program_arguments
from tyval.cli.files import FORMATS, format_of, read_table, write_table
from tyval.cli.files.table import Column, FileError, ReadOptions, WriteOptions
from tyval.cli.terminal import printable
from tyval.errors import EvalError, shorten, unknown_name
from tyval.tensor.arrays import from_values
from tyval.types.base import Type
from tyval.types.scalars import BYTES, STR

if TYPE_CHECKING:
    from tyval.cli.files.table import Table
    from tyval.program import Program


def configure(parser: argparse.ArgumentParser) -> None:
    add_program_arguments(parser)
    parser.add_argument("data", metavar="DATA", help="a file whose columns are the inputs, or - for standard input")
    failures = "with `none`, a row that fails gives an empty cell"
    parser.add_argument("--errors", choices=("raise", "none"), default="raise", help=failures)
    many: dict[str, Any] = {"action": "append", "default": []}

    group = parser.add_argument_group("reading")
    group.add_argument("--from", dest="from_", choices=FORMATS, help="the format (default: by the name, or csv)")
    group.add_argument("--delimiter", type=_delimiter, help="the character between cells (default: by the header)")
    group.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, . or ,")
    group.add_argument("--encoding", help="the encoding of text with no byte order mark (default: utf-8)")
    group.add_argument("--null", **many, metavar="TEXT", help="a cell that means None, besides the empty one")
    group.add_argument("--footer", type=_count, metavar="LINES", help="how many lines at the end are not data")

    group = parser.add_argument_group("writing")
    group.add_argument("-o", "--output", default="-", metavar="FILE", help="default: standard output")
    group.add_argument("--to", choices=FORMATS, help="the format (default: by the name, or csv)")
    group.add_argument("-k", "--keep", **many, metavar="NAME", help="write a column of DATA before the outputs")
    group.add_argument("--raw-text", action="store_true", help="leave text that a spreadsheet would run unguarded")


def _delimiter(text: str) -> str:
    text = "\t" if text in ("tab", r"\t") else text
    if len(text) != 1 or not text.isascii() or text.isalnum() or text in '"\r\n':
        raise argparse.ArgumentTypeError(f"expected one punctuation mark or `tab`, got {shorten(text)}")
    return text


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a count, got {shorten(text)}")
    return int(text)


def execute(args: argparse.Namespace) -> None:
    draft = Draft(args)
    source, target = format_of(args.data, args.from_, "--from"), format_of(args.output, args.to, "--to")
    unset = [name for name in draft.names if name not in draft.settings]
    wanted = [name for name in unset if name not in draft.defaulted] or unset
    wanted = [*dict.fromkeys(wanted + args.keep)]
    options = ReadOptions(wanted, args.delimiter, args.decimal, args.encoding, args.null, args.footer)
    table = read_table(args.data, source, options)

    optional = {*draft.defaulted, *draft.constant_names}
    spelled = {
        name: _find(table, name)
        for name in (*unset, *draft.constant_names)
        if name not in draft.settings and (name not in optional or table.find(name))
    }
    inputs = {name: table.column(own, None) for name, own in spelled.items() if not draft.is_declared(name)}
    program = draft.compile(inputs)
    inputs |= {name: table.column(own, program.inputs[name]) for name, own in spelled.items() if name not in inputs}
    kept = [_kept(table, name) for name in dict.fromkeys(args.keep)]
    for column in kept:
        if column.name in program.outputs:
            raise FileError(f"{shorten(column.name)} is both kept and an output; rename the output")

    outputs = _run(program, inputs | draft.parameters(program), table, args.errors)
    columns = [_column(name, type_, outputs[name]) for name, type_ in program.outputs.items()]
    write_table(args.output, target, kept + columns, WriteOptions(args.raw_text))


def _find(table: Table, name: str) -> str:
    if (own := table.find(name)) is None:
        error = unknown_name("column", name, table.names)
        error.add_note(f"the file has {', '.join(map(shorten, table.names[:20]))}{', ...' * (len(table.names) > 20)}")
        raise error
    return own


def _kept(table: Table, name: str) -> Column:
    values = table.kept(_find(table, name))
    element = Type(values.dtype)
    return Column(name, element, convert(values, element) if element in (STR, BYTES) else values)


def _run(program: Program, inputs: dict[str, Any], table: Table, errors: Any) -> dict[str, Any]:
    def placed(error: EvalError) -> EvalError:
        # After a slice, an index is no longer a row of the file.
        is_row = error.index is not None and (_keeps_rows(program) or error.message.startswith("input "))
        if is_row and error.index and (place := table.place(error.index[0])):
            error.index = None
            error._about(place)
        return error

    try:
        result = program.run(inputs, errors=errors)
    except EvalError as error:
        raise placed(error) from None
    if result.errors:
        if not isinstance(result.failed, np.ndarray):
            raise placed(result.errors[0])
        count = f"{np.count_nonzero(result.failed):,} of {result.failed.size:,} rows failed"
        print(printable(f"tyval: {count}; the first: {placed(result.errors[0])}", keep_layout=True), file=sys.stderr)
    return result.outputs


def _keeps_rows(program: Program) -> bool:
    """Whether each tensor that the program makes has the rows of its inputs."""
    makers = (node for node in program._module.main.body.nodes if node.type.has_tensor)
    return all(node.op.family != "Layout" and node.op.form != "tensor" for node in makers)


def _column(name: str, type_: Type, value: Any) -> Column:
    element = type_.element
    if element.kind in ("tuple", "sum"):
        raise FileError(f"the output {shorten(name)} is {type_}, which no file holds; make each part an output")
    if not isinstance(value, np.ndarray) or (element.kind == "vec" and value.dtype != object):
        value = from_values(Run(DEFAULT_SETTINGS), [value], element).reshape(())
    return Column(name, element, value)
