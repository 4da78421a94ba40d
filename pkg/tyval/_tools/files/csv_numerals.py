"""Numbers as people write them, and which mark is decimal.

A cell such as 2,50 or 1,000,000 shows which mark is decimal. One such as 1.500 is unclear: it is read by what its own
column shows, and otherwise only if the rest of the file agrees that its mark is decimal.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np
from pyarrow import compute as pc

from tyval._base.errors import shorten
from tyval._tools.files.csv_patterns import has, matches
from tyval._tools.files.tensors import FileError

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from tyval._tools.files.csv_cells import Cells
    from tyval._tools.files.csv_layout import Layout

_SPACERS = "'\N{RIGHT SINGLE QUOTATION MARK} \xa0\u202f\u2009"
"""What may stand between thousands, besides a comma or a point."""
_SIGN, _EXPONENT, _FIRST_GROUP = "[+\N{MINUS SIGN}-]?", "([eE][+-]?[0-9]+)?", "[1-9][0-9]{0,2}"
_OTHER_MARK = {",": ".", ".": ","}
_MARK_NAMES = {",": "comma", ".": "point"}
_SAY_WHICH = "give --decimal . or --decimal ,"
_FIRST_ROWS = 16

INTEGER = rf"^{_SIGN}([0-9]+|{_FIRST_GROUP}([{_SPACERS}][0-9]{{3}})+)$"
_PLAIN = rf"([0-9]+[.,]?[0-9]*|[.,][0-9]+){_EXPONENT}|(?i:inf|nan)"
_GROUPED = (rf"{_FIRST_GROUP}([{_SPACERS}{_OTHER_MARK[mark]}][0-9]{{3}})+([{mark}][0-9]*)?" for mark in ".,")
NUMBER = rf"^{_SIGN}({_PLAIN}|{'|'.join(_GROUPED)})$"
"""What can be read as a number, under one decimal mark or the other."""

_ONE_GROUP = rf"{_FIRST_GROUP}[.,][0-9]{{3}}"
_IP_ADDRESS = r"[0-9]+(\.(1[0-9][0-9]|2[0-5][0-9])){3}"
_BARE = rf"^\s*{_SIGN}(%s)\s*$"
_UNCLEAR_COMMA = _BARE % rf"{_FIRST_GROUP},[0-9]{{3}}"
_WITH_UNIT = rf"^(\pL{{1,3}}[\p{{Sc}}{_SPACERS}])?[^\pL\pN.,]*(%s)([^\pL\pN.,]+\pL{{0,3}}|\pL{{0,3}})$"


def without_spaces(text: Any) -> Any:
    """Numerals with a plain minus sign, and without spaces or apostrophes between their thousands."""
    if has(text, *_SPACERS, "\N{MINUS SIGN}"):
        return _ungrouped(pc.replace_substring(text, "\N{MINUS SIGN}", "-"), f"[{_SPACERS}]", "[.,]")
    return text


class FileMarks:
    """What the cells of all the columns, named by the program or not, show about the decimal mark."""

    def __init__(self, layout: Layout, rest: Callable[[], Iterable[Cells]]) -> None:
        """`rest` gives the batches from the current one on, each of which has then been through `observe`."""
        self._layout, self._rest = layout, rest
        self.shown: set[str] = set()
        """The marks that a bare number shows to be decimal."""
        self.witnesses: dict[str, Callable[[], str]] = {}
        """A cell that speaks for each mark. One with a unit, as in 2,5 kg, is enough to raise a doubt."""
        self._unclear_comma: Callable[[], str] | None = None

    def follow(self, earlier: FileMarks) -> None:
        self.shown, self.witnesses, self._unclear_comma = earlier.shown, earlier.witnesses, earlier._unclear_comma

    def observe(self, cells: Cells) -> None:
        for mark in _OTHER_MARK.keys() - self.shown:
            if cells.may_show(mark):
                # The first rows mostly tell.
                self._search(cells, mark, min(cells.rows, _FIRST_ROWS))
                if mark not in self.shown and cells.rows > _FIRST_ROWS:
                    self._search(cells, mark, cells.rows)

    def _search(self, cells: Cells, mark: str, rows: int) -> None:
        def first(found: Any) -> Callable[[], str]:
            # Finding a cell's line is slow, so that waits for an error.
            return functools.partial(cells.describe, *divmod(pc.index(found, True).as_py(), rows))

        every = cells.every(rows)
        if (found := _shows(every, mark)).true_count:
            self.shown.add(mark)
        elif mark not in self.witnesses:
            found = _shows(every, mark, _WITH_UNIT)
        if found.true_count:
            self.witnesses.setdefault(mark, first(found))
        elif mark == "," and not self._unclear_comma and (found := matches(every, _UNCLEAR_COMMA)).true_count:
            self._unclear_comma = first(found)

    def against(self, mark: str) -> Callable[[], str] | None:
        """A cell that speaks against this mark. Of 1.500 and 2,500, one has thousands, and either may."""
        is_open = mark == "." and mark not in self.shown
        return self.witnesses.get(_OTHER_MARK[mark], self._unclear_comma if is_open else None)

    def look_ahead(self, name: str) -> set[str]:
        """Observes the rest of the file, and gives the marks that one column shows there."""
        return {mark for mark, columns in self._columns_ahead.items() if columns[self._layout.positions[name]]}

    @functools.cached_property
    def _columns_ahead(self) -> dict[str, Any]:
        width = len(self._layout.names)
        found = {mark: np.zeros(width, bool) for mark in _OTHER_MARK}
        for cells in self._rest():
            for mark in self.shown:
                if cells.may_show(mark):
                    found[mark] |= (
                        _shows(cells.every(cells.rows), mark)
                        .to_numpy(zero_copy_only=False)
                        .reshape(width, cells.rows)
                        .any(axis=1)
                    )
        return found


class Numerals:
    """Reads one column's numerals batch by batch. What it has settled binds the later batches."""

    def __init__(self, name: str, stated: str | None, doubts_points: bool) -> None:
        self._name, self._doubts_points = name, doubts_points
        self._decimal = stated
        """The mark that the user or one of the column's own cells has shown to be decimal."""
        self._assumed: str | None = None
        """The mark that was read as decimal in an unclear cell, without that."""

    def plain(self, cells: Cells, file: FileMarks) -> Any:
        """The cells as the adapters read them."""
        text = without_spaces(cells.text(self._name, is_trimmed=True))
        if self._decimal is None:
            self._settle(cells, text, file)
        if (decimal := self._decimal or self._assumed) and has(text, other := _OTHER_MARK[decimal]):
            if self._decimal:
                text = _ungrouped(text, f"[{other}]", f"[{decimal}]")
                reason = f"a decimal {_MARK_NAMES[other]} among decimal {_MARK_NAMES[decimal]}s; "
                reason += f"if the column is text, give --type {self._name}=str"
            else:
                reason = (
                    f"a {_MARK_NAMES[other]}, after {_MARK_NAMES[decimal]}s that were read as decimal; {_SAY_WHICH}"
                )
            has_other = matches(text, rf"^[+-]?[0-9{decimal}]*[{other}][0-9{decimal}]*{_EXPONENT}$")
            cells.refuse_any(self._name, has_other, reason)
        return pc.replace_substring(text, ",", ".") if decimal == "," else text

    def _settle(self, cells: Cells, text: Any, file: FileMarks) -> None:
        marks: set[str] = set()
        if has(text, ",", "."):
            marks = {mark for mark in _OTHER_MARK if _shows(text, mark).true_count}
            if not marks and (unclear := matches(text, _BARE % _ONE_GROUP)).true_count:
                marks = self._clear_up(cells, text, unclear, file)
        if marks and (self._assumed is None or self._assumed in marks):
            self._decimal = self._assumed or max(marks)
        elif self._assumed and file.against(self._assumed):
            if file.look_ahead(self._name) == {self._assumed}:
                self._decimal = self._assumed
            elif witness := file.against(self._assumed):
                earlier = f"{_MARK_NAMES[self._assumed]}s in {shorten(self._name)} that were read as decimal"
                other = _MARK_NAMES[_OTHER_MARK[self._assumed]]
                raise FileError(f"{witness()}: a sign of decimal {other}s, after {earlier}; {_SAY_WHICH}")

    def _clear_up(self, cells: Cells, text: Any, unclear: Any, file: FileMarks) -> set[str]:
        """For a batch with only unclear cells: the mark that the column shows later, or none if one is assumed."""
        used = {mark for mark in _OTHER_MARK if pc.match_substring(text.filter(unclear), mark).true_count}
        # Until something speaks against points, nothing is read ahead, so that a pipe keeps streaming.
        if used != {"."} or self._doubts_points or file.against("."):
            if len(marks := file.look_ahead(self._name)) == 1:
                return marks
            # Other columns may confirm that a mark is decimal. To drop one takes the column's own word.
            if len(used) > 1 or not used == file.shown == file.witnesses.keys():
                error = cells.first_error(self._name, unclear, f"decimals or thousands? To say which, {_SAY_WHICH}")
                assert error is not None
                for mark in sorted(used):
                    if witness := file.against(mark):
                        error.add_note(f"a sign of decimal {_MARK_NAMES[_OTHER_MARK[mark]]}s: {witness()}")
                raise error
        self._assumed = self._assumed or min(used)
        return set()


def _shows(text: Any, mark: str, form: str = _BARE) -> Any:
    """Whether each cell is a number only if this mark is the decimal one."""
    other = _OTHER_MARK[mark]
    whole_part = rf"[0-9]*|{_FIRST_GROUP}([{other}{_SPACERS}][0-9]{{2,3}})+"
    numeral = rf"({whole_part})[{mark}][0-9]+{_EXPONENT}|{_FIRST_GROUP}([{other}][0-9]{{3}}){{2,}}"
    found = matches(text, form % numeral)
    return pc.and_not(found, matches(text, form % f"{_ONE_GROUP}|{_IP_ADDRESS}")) if found.true_count else found


def _ungrouped(text: Any, separator: str, decimal: str) -> Any:
    """The cells without their separators of thousands, where those stand as they should."""
    is_grouped = matches(text, rf"^[+-]?{_FIRST_GROUP}({separator}[0-9]{{3}})+({decimal}[0-9]*)?$")
    return pc.if_else(is_grouped, pc.replace_substring_regex(text, separator, ""), text)
