"""The type of a column that the program does not declare."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pyarrow import compute as pc

from tyval._api.adapters import convert
from tyval._base.errors import ConversionError
from tyval._language.types.scalars import BOOL, F64, I64, I128, STR, U64, U128
from tyval._tools.files.csv_numerals import INTEGER, NUMBER, without_spaces
from tyval._tools.files.csv_patterns import has, matches, tally

if TYPE_CHECKING:
    from tyval._language.types.base import Type
    from tyval._tools.files.csv_cells import Cells
    from tyval._tools.files.tensors import FileError

_ZERO_PADDED = r"^0[0-9]+$"
_MISSING_LIKE = r"^(?i:#?n/?a|null|none|[-?.])$"
_SHORT_DIGITS = 18
"""Any integer of this many digits is an `i64`."""


class Survey:
    """What a column's cells look like. Numbers with a few bad cells never become text."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._count = self._bools = self._numbers = self._words = 0
        self._integer_types = [I64, U64, I128, U128]
        self._is_integer = True
        self._padded: FileError | None = None

    def add(self, cells: Cells) -> None:
        text = cells.text(self._name, is_trimmed=True)
        self._count += (count := len(text) - text.null_count)
        # Arrow may leave bytes under a null, which the sum shows.
        if (plain := tally(text)) and sum(plain[:3]) == count:
            integers, fractions, words, has_minus = plain
            self._numbers, self._words = self._numbers + integers + fractions, self._words + words
            self._is_integer &= integers == count
            self._integer_types = [type_ for type_ in self._integer_types if type_.signed or not has_minus]
            return
        numbers = matches(text, INTEGER).true_count if self._is_integer else 0
        if numbers < count:
            self._is_integer = False
            numbers = matches(text, NUMBER).true_count
        self._numbers += numbers
        if numbers < count:
            self._bools += matches(text, "^(?i:true|false)$").true_count
            self._words += count - numbers - matches(text, _MISSING_LIKE).true_count
        if self._is_integer and count:
            self._narrow_down(without_spaces(text))
        if numbers and not self._padded and pc.starts_with(text, "0").true_count:
            reason = f"a number or a code? To say which, declare the column, as in --type {self._name}=str"
            self._padded = cells.first_error(self._name, matches(text, _ZERO_PADDED), reason)

    def type(self) -> Type | None:
        if not self._count:
            return None
        if self._bools == self._count:
            return BOOL
        if self._words > self._numbers or not self._numbers:
            return STR
        if self._padded:
            raise self._padded
        # Integers that no type holds fail when they are read, with their line.
        return (*self._integer_types, I128)[0] if self._is_integer else F64

    def _narrow_down(self, text: Any) -> None:
        if pc.max(pc.binary_length(text)).as_py() > _SHORT_DIGITS:
            self._integer_types = [type_ for type_ in self._integer_types if _fits(text, type_)]
        elif has(text, "-"):
            self._integer_types = [type_ for type_ in self._integer_types if type_.signed]


def _fits(text: Any, type_: Type) -> bool:
    try:
        convert(text, type_)
    except ConversionError:
        return False
    return True
