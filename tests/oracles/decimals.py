"""Decimals by exact fractions. It imports nothing from tyval."""

import math
import operator
from decimal import Decimal
from fractions import Fraction

ROUNDINGS = {
    "nearest_even": round,
    "toward_zero": math.trunc,
    "nearest_away": lambda x: math.trunc(x + Fraction(1 if x > 0 else -1, 2)),
    "up": math.ceil,
    "down": math.floor,
    "to_odd": lambda x: int(x) if x.denominator == 1 else math.floor(x) | 1,
}
_EXACT = {"+": operator.add, "-": operator.sub, "*": operator.mul, "%": lambda x, y: x - math.trunc(x / y) * y}


def decimal_of(units, scale):
    return Decimal(f"{units}e-{scale}")


def scale_of(value):
    return -value.as_tuple().exponent


def fitted(exact, precision, scale):
    """The `Decimal` with that scale, or None if the type lacks the number."""
    units = Fraction(exact) * 10**scale
    return decimal_of(int(units), scale) if units.denominator == 1 and abs(units) < 10**precision else None


def rounded(exact, digits, rounding="nearest_even"):
    """None beyond 38 digits."""
    unit = Fraction(10) ** -digits
    return fitted(ROUNDINGS[rounding](Fraction(exact) / unit) * unit, 38, max(digits, 0))


def operation(symbol, left, right):
    """None where it fails."""
    x, y, scale = Fraction(left), Fraction(right), max(scale_of(left), scale_of(right))
    if symbol in ("/", "//", "%") and not y:
        return None
    if symbol in ("/", "//"):
        return rounded(x / y, max(scale, 12)) if symbol == "/" else rounded(x / y, 0, "toward_zero")
    return fitted(_EXACT[symbol](x, y), 38, scale_of(left) + scale_of(right) if symbol == "*" else scale)


def draw_decimal(rng, precision, scale):
    """Of any length, and often an end of the range, a tie, or near the end of a word."""
    length = rng.choice((precision, rng.randint(0, precision)))
    size, place = rng.randrange(10**length), 10 ** rng.randint(0, length)
    size = rng.choice(
        (size, size, size // place * place + place // 2, 10**length - 1, place, 2**63 - rng.randint(0, 1))
    )
    return decimal_of(min(size, 10**precision - 1) * rng.choice((1, -1)), scale)
