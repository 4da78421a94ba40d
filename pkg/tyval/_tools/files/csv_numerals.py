"""Numbers as people write them: which mark is decimal, and which type an undeclared column has."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pyarrow import compute as pc

from tyval._api.adapters import convert
from tyval._base.errors import ConversionError
from tyval._language.types.scalars import BOOL, F64, I64, I128, STR, U64, U128

if TYPE_CHECKING:
    from collections.abc import Callable, Collection

    from tyval._language.types.base import Type
    from tyval._tools.files.csv_cells import Cells
    from tyval._tools.files.tensors import FileError

_SPACES = r" \x{a0}\x{202f}\x{2009}"
_INTEGER = rf"^[+\x{{2212}}-]?([0-9]+|[1-9][0-9]{{0,2}}(['{_SPACES}][0-9]{{3}})+)$"
_ZERO_PADDED = r"^0[0-9]+$"
_NUMBER_LIKE = rf"^[^\pL\pN]{{0,3}}[0-9][0-9.,'’{_SPACES}]*([eE][+-]?[0-9]+)?[^\pL\pN]{{0,3}}$|^[+-]?(?i:inf|nan)$"  # noqa: RUF001
_MISSING_LIKE = r"^(?i:#?n/?a|null|none|[-?.])$"
_DECIMALS = {",": r"^[+-]?[0-9.]*,[0-9]+([eE][+-]?[0-9]+)?$", ".": r"^[+-]?[0-9,]*\.[0-9]+([eE][+-]?[0-9]+)?$"}
_ONE_GROUP = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_OTHER_MARK = {",": ".", ".": ","}
_MARK_NAMES = {",": "comma", ".": "point"}
_SAY_WHICH = "give --decimal . or --decimal ,"
_SHORT_DIGITS = 18
"""Any integer of this many digits is an `i64`."""


def marks_shown(text: Any, besides: Collection[str] = ()) -> set[str]:
    """The marks that some cell uses in a way that can only be decimal. One before three digits may group thousands."""
    return {mark for mark in _DECIMALS if mark not in besides and _has(text, mark) and _shows(text, mark).true_count}


def without_spaces(text: Any) -> Any:
    """Numerals with a plain minus sign, and without spaces or apostrophes between their thousands."""
    if _has(text, " ", "'", "\xa0", "\u202f", "\u2009", "\N{MINUS SIGN}"):
        return _ungrouped(pc.replace_substring(text, "\N{MINUS SIGN}", "-"), f"['{_SPACES}]", "[.,]")
    return text


class Numerals:
    """Reads one column's numerals batch by batch. What it has settled binds the later batches."""

    def __init__(self, name: str, stated: str | None, doubts_points: bool) -> None:
        self._name, self._doubts_points = name, doubts_points
        self.decimal = stated
        """The mark that the user or one of the column's own cells has shown to be decimal."""
        self._assumed: str | None = None
        """The mark that was read as decimal in a cell such as 1.234, without that."""

    def plain(self, cells: Cells, text: Any, look_ahead: Callable[[], tuple[set[str], set[str]]]) -> Any:
        """The cells as the adapters read them. `look_ahead` gives the marks of this column and of the whole file."""
        text = without_spaces(text)
        if self.decimal is None:
            self._settle(cells, text, look_ahead)
        decimal = self.decimal or self._assumed
        if self.decimal and _has(text, other := _OTHER_MARK[self.decimal]):
            text = _ungrouped(text, f"[{other}]", f"[{decimal}]")
            reason = f"a decimal {_MARK_NAMES[other]} among decimal {_MARK_NAMES[self.decimal]}s"
            cells.refuse_any(self._name, text, _matches(text, rf"^[+-]?[0-9.,]*[{other}][0-9.,]*([eE].*)?$"), reason)
        elif self._assumed and _has(text, other := _OTHER_MARK[self._assumed]):
            reason = f"after {_MARK_NAMES[self._assumed]}s that were read as decimal; {_SAY_WHICH}"
            cells.refuse_any(self._name, text, _matches(text, _DECIMALS[other]), f"a {_MARK_NAMES[other]}, {reason}")
        return pc.replace_substring(text, ",", ".") if decimal == "," else text

    def _settle(self, cells: Cells, text: Any, look_ahead: Callable[[], tuple[set[str], set[str]]]) -> None:
        marks = marks_shown(text)
        if not marks and _has(text, ",", ".") and (unclear := _matches(text, _ONE_GROUP)).true_count:
            used = {mark for mark in _DECIMALS if pc.match_substring(text.filter(unclear), mark).true_count}
            marks, in_file = look_ahead() if self._doubts_points or "," in used else (marks, used)
            # Other columns may confirm that a mark is decimal. To drop one takes the column's own word.
            if not marks and len(used) == 1 and in_file == used:
                self._assumed = self._assumed or min(used)
            elif len(marks) != 1:
                cells.refuse_any(self._name, text, unclear, f"decimals or thousands? To say which, {_SAY_WHICH}")
        if marks and (self._assumed is None or self._assumed in marks):
            self.decimal = self._assumed or max(marks)


class Survey:
    """What the cells of an undeclared column look like. Numbers with a few bad cells never become text."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._count = self._bools = self._numbers = self._words = 0
        self._integer_types = [I64, U64, I128, U128]
        self._is_integer = True
        self._padded: FileError | None = None

    def add(self, cells: Cells) -> None:
        text = cells.text(self._name, is_trimmed=True)
        self._count += (count := len(text) - text.null_count)
        numbers = _matches(text, _INTEGER).true_count if self._is_integer else 0
        if numbers < count:
            self._is_integer = False
            numbers = _matches(text, _NUMBER_LIKE).true_count
        self._numbers += numbers
        if numbers < count:
            self._bools += _matches(text, "^(?i:true|false)$").true_count
            self._words += count - numbers - _matches(text, _MISSING_LIKE).true_count
        if self._is_integer and count:
            self._narrow_down(without_spaces(text))
        if numbers and not self._padded and pc.starts_with(text, "0").true_count:
            reason = f"a number or a code? To say which, declare the column, as in --type {self._name}=str"
            self._padded = cells.first_error(self._name, text, _matches(text, _ZERO_PADDED), reason)

    def type(self) -> Type:
        if self._count and self._bools == self._count:
            return BOOL
        if self._words > self._numbers:
            return STR
        if self._padded:
            raise self._padded
        # Integers that no type holds fail when they are read, with their line.
        return (*self._integer_types, I128)[0] if self._is_integer and self._count else F64

    def _narrow_down(self, text: Any) -> None:
        if pc.max(pc.binary_length(text)).as_py() > _SHORT_DIGITS:
            self._integer_types = [type_ for type_ in self._integer_types if _fits(text, type_)]
        elif _has(text, "-"):
            self._integer_types = [type_ for type_ in self._integer_types if type_.signed]


def _fits(text: Any, type_: Type) -> bool:
    try:
        convert(text, type_)
    except ConversionError:
        return False
    return True


def _has(text: Any, *parts: str) -> bool:
    """A quick look at an array's bytes. These may include cells outside it, so only False is certain."""
    data = bytes(text.buffers()[2] or b"")
    return any(part.encode() in data for part in parts)


def _matches(text: Any, pattern: str) -> Any:
    return pc.match_substring_regex(text, pattern)


def _shows(text: Any, mark: str) -> Any:
    return pc.and_not(_matches(text, _DECIMALS[mark]), _matches(text, _ONE_GROUP))


def _ungrouped(text: Any, separator: str, decimal: str) -> Any:
    """The cells without their separators of thousands, where those stand as they should."""
    is_grouped = _matches(text, rf"^[+-]?[1-9][0-9]{{0,2}}({separator}[0-9]{{3}})+({decimal}[0-9]*)?$")
    return pc.if_else(is_grouped, pc.replace_substring_regex(text, separator, ""), text)
