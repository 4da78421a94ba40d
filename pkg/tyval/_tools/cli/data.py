"""The arguments of `tyval run` that say which rows are the data, and the table that they make."""

from __future__ import annotations

import argparse
import contextlib
import functools
import os
import sys
from typing import TYPE_CHECKING

from tyval._base.terminal import printable
from tyval._tools.cli.where import Condition, Filtered
from tyval._tools.files import format_of, open_table
from tyval._tools.files.dates import WithDateFormats, is_moment
from tyval._tools.files.parts import files_in, open_parts
from tyval._tools.files.streams import label_of
from tyval._tools.files.tensors import FileError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from tyval._tools.cli.arguments import Draft
    from tyval._tools.files.table import ReadOptions, TableFile


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    files = "files or folders whose columns are the inputs, or - for standard input"
    parser.add_argument("data", metavar="DATA", nargs="+", help=files)
    parser.add_argument("--where", metavar="EXPRESSION", help="take only the rows for which this is true")
    dates = "how the declared dates and times are spelled, or those of one column, as in %%d.%%m.%%Y"
    parser.add_argument(
        "--date-format", action="append", default=[], type=_date_format, metavar="[NAME=]FORMAT", help=dates
    )


def _date_format(text: str) -> tuple[str, str]:
    if "%" not in text:
        raise argparse.ArgumentTypeError("expected a format such as %d.%m.%Y")
    name, _, format_ = text.partition("=") if "=" in text.partition("%")[0] else ("", "", text)
    return name, format_


class Data:
    """It can be opened again, unless it comes through a pipe."""

    def __init__(self, args: argparse.Namespace, draft: Draft) -> None:
        self._draft, self._date_formats = draft, dict(args.date_format)
        if len(self._date_formats) < len(args.date_format):
            raise FileError("a column has one --date-format; name the columns, as in --date-format day=%d.%m.%Y")
        self.label = label_of(args.data[0]) + ", ..." * (len(args.data) > 1)
        self.paths = [path for given in args.data for path in _files(given, args.output)]
        self.format = format_of(self.paths[0], args.from_, "--from")
        for path in self.paths[1:]:
            if format_of(path, args.from_, "--from") is not self.format:
                raise FileError(f"{path} has another format than {self.paths[0]}; all parts must have the same")
        if len(self.paths) > 1:
            for path in self.paths:
                if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
                    raise FileError(f"{label_of(path)} is not a regular file, so it cannot be one of several parts")
        self._condition = Condition(draft, args.errors) if draft.condition else None

    @contextlib.contextmanager
    def open(self, options: ReadOptions) -> Iterator[TableFile]:
        if condition := self._condition:
            wanted = [*dict.fromkeys([*options.wanted, *condition.wanted])]
            options = options._replace(wanted=wanted, optional=[*options.optional, *condition.optional])
        openers = [functools.partial(open_table, path, self.format, options) for path in self.paths]
        with open_parts(self.label, openers, options, self.format.is_text) as table:
            if self._date_formats:
                table = WithDateFormats(table, self._date_formats)
            yield Filtered(table, condition) if condition else table

    def require_declared_dates(self) -> None:
        """Called once the program is compiled."""
        if self._date_formats and not any(map(is_moment, self._draft.declared.values())):
            raise FileError("--date-format is for inputs that are declared as dates or times, as in --type day=date")

    def report(self) -> None:
        if (condition := self._condition) and condition.first_failure:
            summary = f"tyval: --where failed on {condition.failures:,} rows, and dropped them"
            print(printable(f"{summary}; the first: {condition.first_failure}", keep_layout=True), file=sys.stderr)


def _files(path: str, output: str) -> list[str]:
    if path == "-" or not os.path.isdir(path):
        return [path]
    inside = os.path.join(os.path.realpath(path), "")
    if output != "-" and os.path.realpath(output).startswith(inside):
        raise FileError(f"{output}: the output would become a part of {path}; write it elsewhere")
    if not (found := files_in(path)):
        raise FileError(f"{path} is a folder with no data files")
    return found
