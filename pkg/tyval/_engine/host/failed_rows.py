"""The record of the rows that have failed in one run of a plan, and the errors and flags that follow from it."""

from __future__ import annotations

import copy
import functools
import itertools
import weakref
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from tyval._base.errors import EvalError
    from tyval._core.loops.blocks import Marks
    from tyval._interop.masks import Array

Rows: TypeAlias = tuple[int, ...]
"""The shape of the tensors in some pointwise work."""

_Host = TypeVar("_Host")

ERRORS_KEPT = 5
_ALWAYS_WITHHELD, _WITHHELD_BYTES = 8, 2**27


def takes_failed_rows(function: _Host) -> _Host:
    """Declare that a host function may be given tensors with failed rows. Any other stops the run there."""
    function.takes_failed_rows = True  # type: ignore[attr-defined]
    return function


class FailedRows:
    """Work is noted in source order, so the first error noted for a row is the row's own.

    With `skips` every failing row is found. Without, only the lowest is, and the rows after it count as failed.
    A plan starts a record at its first failure, and raises at its end; one that the caller gives is left to be read.
    """

    def __init__(self, skips: bool, raises: bool = False, keeps_flags: bool = False) -> None:
        self.skips, self.raises = skips, raises
        self.keeps_flags = keeps_flags
        """Whether the caller wants even the last group's flags by row."""
        self.marked: dict[int, tuple[Array, object]] = {}
        """The marks of each living tensor that has failed rows, by its identity."""
        self.failed: dict[Rows, Array] = {}
        self.noted: list[tuple[Rows, EvalError]] = []
        self.row_flags: dict[Rows, Array] = {}
        self.flags = 0
        """Those that count whichever rows fail."""
        self._withheld: list[tuple[int, Callable[[FailedRows], object]]] = []
        self._withheld_bytes = 0

    def draft(self) -> FailedRows:
        """An empty record for work that is run out of turn. It knows the same tensors."""
        made = FailedRows(self.skips)
        made.marked = self.marked
        return made

    def admit(self, function: object, arguments: Iterable[object]) -> None:
        """Stop the run, if this would read a tensor with failed rows whole."""
        if self.marked and not hasattr(function, "takes_failed_rows") and self.touches(arguments):
            raise self.errors()[0]

    def touches(self, values: Iterable[object]) -> bool:
        return bool(self.marked) and any(id(value) in self.marked for value in values)

    def marks_on(self, tensors: Iterable[Any]) -> Array | None:
        """The rows of these tensors' broadcast that have failed in any of them."""
        union = None
        for tensor in tensors:
            if id(tensor) in self.marked:
                marks = self.marked[id(tensor)][0]
                if marks.shape != tensor.shape:
                    # Each row is a whole tensor, which broadcasting would not line up with its mark.
                    raise self.errors()[0]
                union = marks if union is None else union | marks
        return union

    def note(self, marks: Marks, tensors: Sequence[object] = (), is_read_whole: bool = False) -> None:
        """Take in what one pass found, and remember the marks of the tensors that it made."""
        _unite(self.failed, marks.failed)
        self.noted += [(marks.failed.shape, error) for error in marks.errors]
        if marks.flags is not None and is_read_whole:
            self.flags |= int(np.bitwise_or.reduce(marks.flags, None))
        elif marks.flags is not None:
            _unite(self.row_flags, marks.flags)
        for tensor in tensors if tensors and marks.failed.any() else ():
            forget = functools.partial(self.marked.pop, id(tensor))
            self.marked[id(tensor)] = marks.failed, weakref.ref(tensor, forget)

    def adopt(self, draft: FailedRows) -> None:
        self.noted += draft.noted
        self.flags |= draft.flags
        for own, other in (self.failed, draft.failed), (self.row_flags, draft.row_flags):
            for rows in other.values():
                _unite(own, rows)

    def withhold(self, flags: int, size: int, recount: Callable[[FailedRows], object], memory: int | None) -> None:
        """Keep back flags whose rows may yet fail. `recount` holds `size` bytes, and notes them by row.

        A long loop must not hold all its tensors, so past a share of the `memory` flags count for every row.
        """
        self._withheld_bytes += size
        is_few = len(self._withheld) < (_ALWAYS_WITHHELD if memory is None else 1)
        if is_few or self._withheld_bytes < (_WITHHELD_BYTES if memory is None else memory // 8):
            self._withheld.append((flags, recount))
        else:
            self.flags |= flags

    def conclude(self) -> None:
        if self.raises:
            raise self.errors()[0]

    def errors(self) -> list[EvalError]:
        """Those of the first few rows. A row that broadcasting has repeated fails wherever it stands."""
        failing = self._failing()
        widest = {shape: _widest(shape, failing) for shape in failing}
        firsts: dict[tuple[Rows, tuple[int, ...]], EvalError] = {}
        for shape, error in self.noted:
            rows = widest[shape]
            axes = zip(rows, _padded(shape, len(rows), 1), _padded(error.index or (), len(rows), 0), strict=True)
            places = [(at,) if own == length else range(min(length, ERRORS_KEPT)) for length, own, at in axes]
            for index in itertools.islice(itertools.product(*places), ERRORS_KEPT):
                firsts.setdefault((rows, index), error)
        rank = max(map(len, failing), default=0)
        lowest = sorted(firsts, key=lambda place: _padded(place[1], rank, 0))[:ERRORS_KEPT]
        return [at_index(firsts[place], place[1] or None) for place in lowest]

    def by_shape(self) -> dict[Rows, Array]:
        """The failed rows of each shape, with those of the shapes that broadcast to it."""
        if not (failing := self.noted and self._failing()):
            return dict(self.failed)
        parts = {rows: [marks for shape, marks in failing.items() if _fills(shape, rows)] for rows in failing}
        return {rows: functools.reduce(np.bitwise_or, marks) for rows, marks in parts.items()}

    def surviving_flags(self) -> int:
        """The flags of the rows that did not fail."""
        flags = 0
        for withheld, recount in self._withheld:
            if self.noted:
                recount(self)
            else:
                flags |= withheld
        self._withheld.clear()
        failed = self.by_shape() if self.row_flags else {}
        for shape, raised in self.row_flags.items():
            flags |= int(np.bitwise_or.reduce(raised * ~failed.get(_widest(shape, failed), np.False_), None))
        return flags | self.flags

    def _failing(self) -> dict[Rows, Array]:
        return {shape: marks for shape, marks in self.failed.items() if marks.any()}


def at_index(error: EvalError, index: tuple[int, ...] | None) -> EvalError:
    """The same failure in another place."""
    if error.index == index:
        return error
    made = copy.copy(error)
    made.index, made.__cause__ = index, error.__cause__
    return made


def _unite(by_shape: dict[Rows, Array], rows: Array) -> None:
    by_shape[rows.shape] = by_shape[rows.shape] | rows if rows.shape in by_shape else rows


def _padded(numbers: tuple[int, ...], rank: int, filler: int) -> tuple[int, ...]:
    return (filler,) * (rank - len(numbers)) + numbers


def _widest(shape: Rows, among: Iterable[Rows]) -> Rows:
    return max((rows for rows in among if _fills(shape, rows)), key=lambda rows: (len(rows), rows), default=shape)


def _fills(shape: Rows, rows: Rows) -> bool:
    """Whether broadcasting repeats `shape` to make `rows`, and loses none of it."""
    if len(shape) > len(rows) or 0 in rows:
        return shape == rows
    return all(own in (1, length) for own, length in zip(reversed(shape), reversed(rows), strict=False))
