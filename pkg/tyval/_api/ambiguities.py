"""Settling a program's doubts against the values that it is given, and issuing each warning once."""

from __future__ import annotations

import sys
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._api.typed_value import as_numpy
from tyval._base.ambiguity import looks_like_date
from tyval._base.errors import Error
from tyval._core.columns.column import Column
from tyval._interop.libraries import known
from tyval._interop.tables import Table

if TYPE_CHECKING:
    from collections.abc import Callable, Container, Iterable, Mapping, Sequence

    from tyval._base.ambiguity import AmbiguityWarning, Doubt
    from tyval._base.errors import Source, Span

_MOST_WARNINGS = 20
_SAMPLED_ROWS = 32


class Ambiguities:
    def __init__(self, doubts: Iterable[Doubt], source: Source | None) -> None:
        self._source = source
        self.found: dict[Span, AmbiguityWarning] = {}
        self.open = list(doubts)
        """Those that no warning has been issued for, and that a value may yet bear out."""
        self._harmless: tuple[type, ...] = ()
        """The classes of the latest call in which no value could bear out a doubt."""
        for doubt in self.open:
            if doubt.input is None:
                self._warning_for(doubt)

    def among(self, inputs: Container[str | None]) -> Ambiguities:
        """For a program that is made from this one and has these inputs. What is found so far is not issued again."""
        left = [doubt for doubt in self.open if doubt.span not in self.found and doubt.input in inputs]
        made = Ambiguities(left, self._source)
        made.found = dict(self.found)
        return made

    @property
    def turn_on_labels(self) -> bool:
        """Whether a column could bear out a doubt although others of its class and type have not."""
        return any(_TESTS.get(doubt.trap) in (_has_labels, _has_integer_labels) for doubt in self.open)

    def warn_of_call(self, names: Sequence[str], values: Sequence[Any], table: Mapping[str, Any] | None = None) -> None:
        """`table` is where the values came from, if their types were inferred."""
        if (classes := (type(table), *map(type, values))) == self._harmless:
            return
        self.warn(dict(zip(names, values, strict=True)), () if table is None else _TableColumns(table))
        if not isinstance(table, Table) and not any(known(value)[0] for value in values):
            self._harmless = classes

    def warn(self, values: Mapping[str, Any] = {}, columns: Container[str] = ()) -> None:
        """`columns` are the inputs that are tensors only because they are a table's columns."""
        left, issued = [], set["Span"]()
        for doubt in self.open:
            if doubt.span in issued:
                continue
            if _holds(doubt, values, columns):
                issued.add(doubt.span)
                if warning := self._warning_for(doubt):
                    warnings.warn(warning, stacklevel=_callers_level())
            elif doubt.trap != "dates" or doubt.input not in values:
                # Rows are sampled for dates on the first call only, which keeps later ones fast.
                left.append(doubt)
        self.open = [doubt for doubt in left if doubt.span not in issued] if issued else left

    def _warning_for(self, doubt: Doubt) -> AmbiguityWarning | None:
        if self._source and doubt.span not in self.found and len(self.found) < _MOST_WARNINGS:
            self.found[doubt.span] = doubt.warning(self._source)
        return self.found.get(doubt.span)


def _holds(doubt: Doubt, values: Mapping[str, Any], columns: Container[str]) -> bool:
    if doubt.input is None:
        return True
    if doubt.trap == "column":
        return doubt.input in columns
    return doubt.input in values and _TESTS[doubt.trap](values[doubt.input])


def _callers_level() -> int:
    """The `stacklevel`, for the function that calls this one, of the first frame outside tyval."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and str(frame.f_globals.get("__name__")).partition(".")[0] == "tyval":
        frame, level = frame.f_back, level + 1
    return level


class _TableColumns:
    """The names of those inputs that are a table's columns."""

    def __init__(self, inputs: Mapping[str, Any]) -> None:
        self._inputs = inputs

    def __contains__(self, name: Any) -> bool:
        if isinstance(self._inputs, Table) and (self._inputs.is_tabular or name in self._inputs.further):
            return name not in self._inputs.further
        return known(self._inputs[name])[1] in ("Series", "Array", "ChunkedArray")


def _marks_missing_as_nan(value: Any) -> bool:
    library, class_ = known(value)
    dtypes = () if library != "pandas" else value.dtypes if class_ == "DataFrame" else (value.dtype,)
    return any(isinstance(dtype, np.dtype) and dtype.kind == "f" for dtype in dtypes)


def _has_labels(value: Any) -> bool:
    if known(value) not in (("pandas", "Series"), ("pandas", "DataFrame")) or not len(index := value.index):
        return False
    # pandas remembers these two properties, so the index is not read again on each call.
    rises = index.dtype.kind in "iu" and index.is_monotonic_increasing and index.is_unique
    return not (rises and index[0] == 0 and index[-1] == len(index) - 1)


def _has_integer_labels(value: Any) -> bool:
    return _has_labels(value) and value.index.dtype.kind in "iu"


def _holds_dates(value: Any) -> bool:
    try:
        texts = [item for item in _first_rows(value) if isinstance(item, str) and item]
    except Error:
        return False  # the run will say what is wrong with the column
    return bool(texts) and all(map(looks_like_date, texts))


def _first_rows(value: Any) -> list[Any]:
    """A stream is not opened, since reading would use it up."""
    if known(value) == ("pandas", "Series"):
        value = value.array
    if known(value)[1] in ("Index", "ExtensionArray", "Series", "Array", "ChunkedArray") and known(value)[0] != "dask":
        value = as_numpy(value[:_SAMPLED_ROWS])
    elif isinstance(value, Column):
        value = as_numpy(value)
    if not isinstance(value, np.ndarray):
        return value[:_SAMPLED_ROWS] if isinstance(value, list) else [value]
    first_line = value[(0,) * (value.ndim - 1)] if value.ndim > 1 and value.size else value.reshape(-1)
    return list(first_line[:_SAMPLED_ROWS].tolist())


_TESTS: dict[str, Callable[[Any], bool]] = {
    "nan": _marks_missing_as_nan,
    "position": _has_labels,
    "constant position": _has_integer_labels,
    "dates": _holds_dates,
}
