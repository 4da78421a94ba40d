"""The decimal types, and what they are in Python, in text and in Arrow.

Python's `decimal` takes milliseconds to import, so that waits until one of its values is wanted.
"""

from __future__ import annotations

import functools
import re
import sys
from operator import methodcaller
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import ConversionError, TypeMismatch, shorten
from tyval._language.families.decimals import adapters
from tyval._language.families.decimals.adapters import digits_of
from tyval._language.families.decimals.units import MOST_DIGITS, WORD_DIGITS, physical_for
from tyval._language.types.family import Conversion, Family, PythonForm, from_physical, stored
from tyval._language.types.scalars import I32, I64, I128

if TYPE_CHECKING:
    import decimal
    from collections.abc import Sequence

    from tyval._language.types.base import Type

_DEFAULT_SCALE = 6
_NUMERAL = r"[ \t-\r]*+([+-]?)(?=\.?\d)(\d*+)\.?(\d*+)(?:[eE]([+-]?)(\d++))?[ \t-\r]*+"
_ARROW_WIDTHS = {32: I32, 64: I64, 128: I128, 256: I128}


class Decimals(Family):
    kind = "decimal"
    is_exact_number = True

    @property
    def python_class(self) -> type | None:  # type: ignore[override]
        return getattr(sys.modules.get("decimal"), "Decimal", None)

    def type_for(self, parameters: Sequence[object]) -> Type:
        match parameters:
            case []:
                return decimal_of(MOST_DIGITS, _DEFAULT_SCALE)
            case [int(precision), int(scale)] if 0 <= scale <= precision and 1 <= precision <= MOST_DIGITS:
                return decimal_of(precision, scale)
        raise TypeMismatch(
            f"a decimal has from 1 to {MOST_DIGITS} digits, and a scale that says how many of them follow the point, "
            "as in decimal(15, 2)"
        )

    def type_with_digits(self, before: int, after: int) -> Type:
        return with_digits(before, after)

    def counts_in_one(self, type_: Type) -> int:
        return int(10 ** digits_of(type_)[1])

    def common_type(self, left: Type, right: Type) -> Type | None:
        if not {left.kind, right.kind} <= {"decimal", "integer"}:
            return None
        return with_digits(*map(max, digits_of(left), digits_of(right)))

    def conversion(self, source: Type, target: Type) -> Conversion | None:
        return adapters.conversion(source, target)

    def way_out(self, left: Type, right: Type) -> str:
        if {left.kind, right.kind} != {"decimal", "float"}:
            return ""
        return "; a float is not exact, so convert one of them, with `as f64` or as in `round(x, 2) as decimal(15, 2)`"

    def python_form(self, type_: Type) -> PythonForm:
        return _python_form(*type_._parameters)

    def type_of(self, value: Any) -> Type:
        if not value.is_finite():
            raise ConversionError(f"no decimal type holds {shorten(value)}; a missing value is None")
        _, digits, exponent = value.as_tuple()
        found = _inferred(len(digits) + exponent if value else 0, -exponent)
        if len(digits) + max(exponent, 0) <= MOST_DIGITS and -exponent <= MOST_DIGITS:
            return found
        try:
            self.python_form(found).store[0](value)
        except ArithmeticError:
            raise ConversionError(f"no decimal type holds {shorten(value)}, which needs more than 38 digits") from None
        return found

    def type_of_column(self, values: Sequence[Any]) -> Type:
        """What it does not hold fails later, in its row."""
        exact = _context(4 * MOST_DIGITS, traps=False)
        sizes = list(map(exact.abs, filter(exact.is_finite, values))) or [exact.abs(0)]
        # An exact sum has the largest scale of its terms.
        exponent = functools.reduce(exact.add, sizes).as_tuple().exponent
        largest = max(sizes)
        return _inferred(largest.adjusted() + 1 if largest else 0, -exponent if isinstance(exponent, int) else 0)

    def from_text(self, type_: Type, text: str) -> Any:
        digits, exponent = read_numeral(text)
        precision, scale = type_._parameters
        significant = digits.lstrip("+-0").rstrip("0")
        zeros = exponent + scale + len(digits) - len(digits.rstrip("0")) if significant else 0
        if len(significant) + zeros > precision:
            raise ValueError("it has too many digits before the point")
        if zeros < 0:
            raise ValueError("it would lose digits after the point")
        return from_physical(type_, int(significant or 0) * 10**zeros * (-1 if digits[0] == "-" else 1))

    def to_text(self, type_: Type, value: Any) -> str:
        return format(value, "f")

    def from_arrow(self, format_: str) -> Type | None:
        if not (parts := re.fullmatch(r"d:(\d+),(-?\d+)(?:,(32|64|128|256))?", format_)):
            return None
        precision, scale, width = map(int, parts.groups("128"))
        if abs(scale) > MOST_DIGITS:
            return None
        meant = with_digits(max(precision - scale, 0), max(scale, 0))
        return stored(meant, _ARROW_WIDTHS[width], *[scale] * (scale < 0))

    def to_numpy(self, type_: Type, physical: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        if physical.dtype.names:
            physical = np.asarray(physical["hi"].astype(object) << 64 | physical["lo"].astype(object), object)
        return super().to_numpy(type_, physical)

    def arrow_format(self, type_: Type) -> str:
        return "d:{},{}".format(*type_._parameters)

    def arrow_values(self, type_: Type, physical: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        """Few libraries read Arrow's decimals of 64 bits."""
        if type_._physical is I128:
            return physical
        wide = np.empty(len(physical), I128.dtype)
        wide["lo"] = physical
        np.right_shift(physical, 63, out=wide["hi"])
        return wide


DECIMALS = Decimals()
DECIMALS.register()


@functools.cache
def decimal_of(precision: int, scale: int) -> Type:
    return DECIMALS.define(physical_for(precision), precision, scale)


def with_digits(before: int, after: int) -> Type:
    """The type with so many digits around the point, or with as many before it as there is room for."""
    return decimal_of(max(1, min(before + after, MOST_DIGITS)), after)


def _inferred(before: int, after: int) -> Type:
    """For values that nothing declares. It has 18 digits or 38, so that few programs are compiled."""
    before = min(max(before, 0), MOST_DIGITS)
    scale = min(max(after, 0), MOST_DIGITS - before)
    return decimal_of(WORD_DIGITS if before + scale <= WORD_DIGITS else MOST_DIGITS, scale)


def read_numeral(text: str) -> tuple[str, int]:
    """Its sign and digits, and the power of ten that they count; or a ValueError."""
    if not (parts := re.fullmatch(_NUMERAL, text, re.ASCII)):
        raise ValueError("expected a decimal number")
    sign, whole, fraction, exponent_sign, exponent = parts.groups("0")
    # No text has as many digits as an exponent of 18 figures counts, so further figures change nothing.
    return sign + whole + fraction, int(exponent_sign + (exponent.lstrip("0")[:18] or "0")) - len(fraction)


@functools.cache
def _context(precision: int, traps: bool = True) -> decimal.Context:
    """With nothing left to the caller's own context, or to the default one."""
    import decimal

    signals: list[Any] = [decimal.Inexact, decimal.InvalidOperation] * traps
    return decimal.Context(precision, decimal.ROUND_DOWN, decimal.MIN_EMIN, decimal.MAX_EMAX, 1, 0, [], signals)


@functools.cache
def _python_form(precision: int, scale: int) -> PythonForm:
    from decimal import Decimal

    exact = _context(MOST_DIGITS + 1)
    fit = methodcaller("quantize", Decimal((0, (1,), -scale)), None, _context(precision))
    store = fit, methodcaller("scaleb", scale, exact), int
    return PythonForm(Decimal, store, (Decimal, methodcaller("scaleb", -scale, exact)))
