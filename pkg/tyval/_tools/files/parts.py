"""Several files, or a folder of them, as one table. One is open at a time."""

from __future__ import annotations

import contextlib
import os
import re
from typing import TYPE_CHECKING, TypeAlias

from tyval._base.errors import shorten
from tyval._tools.files.joined import Joined
from tyval._tools.files.table import EmptyFile, TableFile
from tyval._tools.files.tensors import FileError
from tyval._tools.files.views import BatchView

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping, Sequence

    from tyval._language.types.base import Type
    from tyval._tools.files.table import Batch, Column, ReadOptions


def files_in(folder: str) -> list[str]:
    """Those at any depth, with `part-2` before `part-10`. A name that starts with `.` or `_` marks what is not data."""

    def order(name: str) -> tuple[list[str | int], str]:
        return [int(piece) if at % 2 else piece for at, piece in enumerate(re.split("([0-9]+)", name))], name

    paths = [os.path.join(folder, name) for name in sorted(os.listdir(folder), key=order) if name[0] not in "._"]
    return [file for path in paths for file in (files_in(path) if os.path.isdir(path) else [path])]


Opener: TypeAlias = "Callable[[], contextlib.AbstractContextManager[TableFile]]"


@contextlib.contextmanager
def open_parts(label: str, openers: Sequence[Opener], options: ReadOptions, is_text: bool) -> Iterator[TableFile]:
    with contextlib.ExitStack() as closer:
        for opener in openers:
            try:
                first = closer.enter_context(opener())
                break
            except EmptyFile:
                if opener is openers[-1]:
                    raise
        yield _Parts(label, openers, first, options, is_text) if len(openers) > 1 else first


class _Parts(TableFile):
    def __init__(
        self, label: str, openers: Sequence[Opener], first: TableFile, options: ReadOptions, is_text: bool
    ) -> None:
        """`first` is open, and stands for all in what is asked before the rows are read."""
        if not first.is_tabular:
            raise FileError(f"{first.label} holds arrays and not a table, so it cannot be one of several parts")
        self.label, self.names = label, first.names
        self._openers, self._first, self._options, self._is_text = openers, first, options, is_text
        self._latest: TableFile | None = None
        self._begun, self._has_rounds = 0, False
        self._kept_types: dict[str, tuple[str, str]] = {}

    def infer(self, names: Sequence[str], kept: Sequence[str]) -> Mapping[str, Type]:
        found: dict[str, Type] = {}
        shown_by: dict[str, str] = {}
        for part in self._each():
            for name, type_ in part.infer(names, kept).items():
                # A text part has gone on from the parts before it.
                if not self._is_text and found.get(name, type_) is not type_:
                    held = f"{shorten(name)} is {type_.element}, but {found[name].element} in {shown_by[name]}"
                    raise FileError(f"{part.label}: the column {held}; give --type to read both as one type")
                found[name], shown_by[name] = type_, part.label
        return found

    def rank(self, name: str, type_: Type) -> int:
        return self._first.rank(name, type_)

    def allow_rounds(self) -> None:
        self._has_rounds = True

    def batches(self, names: Sequence[str], is_whole: bool) -> Iterator[Batch]:
        batches = (
            _OfPart(batch, part, self._kept_types) for part in self._each() for batch in part.batches(names, is_whole)
        )
        if is_whole:
            yield Joined(list(batches), self.label)
        else:
            yield from batches

    def fraction(self) -> float | None:
        within = self._latest.fraction() if self._latest else None
        return (max(self._begun, 1) - 1 + (within or 0)) / len(self._openers)

    def _each(self) -> Iterator[TableFile]:
        for self._begun, opener in enumerate(self._openers, 1):  # noqa: B020
            with contextlib.ExitStack() as closer:
                try:
                    part = closer.enter_context(opener())
                except EmptyFile:
                    continue
                self._require_same_columns(part)
                if self._latest is not None:
                    part.follow(self._latest)
                if self._has_rounds:
                    part.allow_rounds()
                self._latest = part
                yield part

    def _require_same_columns(self, part: TableFile) -> None:
        first, options = self._first, self._options
        for one, other in (first, part), (part, first):
            names = one.names
            if not (one.has_header or options.keeps_all):
                names = [*filter(None, map(one.find, (*options.wanted, *options.optional)))]
            others = set(other.names)
            if (extra := next((name for name in names if name not in others), None)) is not None:
                cause = f"{other.label} has no column {shorten(extra)}, which {one.label} has"
                raise FileError(f"{cause}; all parts must have the same columns")


class _OfPart(BatchView):
    def __init__(self, batch: Batch, part: TableFile, kept_types: dict[str, tuple[str, str]]) -> None:
        super().__init__(batch)
        self._label, self._kept_types = part.label, kept_types

    def kept(self, name: str, written_as: str) -> Column:
        column = super().kept(name, written_as)
        type_ = str(column.original[0].type if column.original else column.element)
        first_type, first_label = self._kept_types.setdefault(name, (type_, self._label))
        if type_ != first_type:
            held = f"the column {shorten(name)} is {type_}, but {first_type} in {first_label}"
            raise FileError(f"{self._label}: {held}, so it cannot be kept")
        if column.original:
            # One part may allow nulls where another does not.
            column = column._replace(original=(column.original[0].with_nullable(True), column.original[1]))
        return column
