"""The digits of literals, which are what they mean beside an exact number."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

_MOST_DIGITS = 38
_LONGEST_NUMERAL = 400


class Digits:
    """`units * 10 ** -scale`. It has the arithmetic that is exact, with a decimal's scales."""

    __slots__ = ("scale", "units")

    def __init__(self, units: int, scale: int) -> None:
        self.units, self.scale = units, scale

    def __add__(self, other: Digits) -> Digits:
        scale = max(self.scale, other.scale)
        return Digits(self.units_at(scale) + other.units_at(scale), scale)

    def __sub__(self, other: Digits) -> Digits:
        return self + -other

    def __mul__(self, other: Digits) -> Digits:
        return Digits(self.units * other.units, self.scale + other.scale)

    def __neg__(self) -> Digits:
        return Digits(-self.units, self.scale)

    def __abs__(self) -> Digits:
        return Digits(abs(self.units), self.scale)

    def __str__(self) -> str:
        text = str(abs(self.units)).zfill(self.scale + 1)
        return "-" * (self.units < 0) + (f"{text[: -self.scale]}.{text[-self.scale :]}" if self.scale else text)

    def units_at(self, scale: int) -> int:
        return int(self.units * 10 ** (scale - self.scale))

    @property
    def before(self) -> int:
        """How many stand before the point."""
        return max(len(str(abs(self.units))) - self.scale, 0)


Spelling: TypeAlias = Digits | str | None
"""What is known of a float literal's digits. A numeral is read only if they are wanted."""


def digits_of(number: Any, spelling: Spelling) -> Digits | None:
    """None for a literal that has no exact digits, or too many."""
    if type(number) is int:
        return Digits(number, 0) if abs(number) < 10**_MOST_DIGITS else None
    if type(number) is not float or not isinstance(spelling, str):
        return spelling if isinstance(spelling, Digits) else None
    mantissa, _, exponent = spelling.replace("_", "").lower().partition("e")
    whole, _, fraction = mantissa.partition(".")
    if len(spelling) > _LONGEST_NUMERAL or abs(scale := len(fraction) - int(exponent or 0)) > _MOST_DIGITS:
        return None
    return _if_held(Digits(int(whole + fraction) * 10 ** max(-scale, 0), max(scale, 0)))


def combined(operation: Callable[..., Any], operands: Sequence[Digits | None]) -> Digits | None:
    if None in operands:
        return None
    try:
        return _if_held(operation(*operands))
    except TypeError:
        return None


def is_shortest(number: Any, spelling: Spelling) -> bool:
    """Whether the literal's digits can be told from its `f64` alone."""
    exact = digits_of(number, spelling)
    shortest = exact and digits_of(float(number), repr(float(number)))
    return bool(exact and shortest and not (exact - shortest).units)


def _if_held(digits: Digits) -> Digits | None:
    return digits if digits.before + digits.scale <= _MOST_DIGITS else None
