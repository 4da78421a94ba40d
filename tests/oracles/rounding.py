"""The rules for casts, on exact fractions. Nothing here comes from tyval.

A value is a `Fraction`, or a `float` for what a fraction cannot say: NaN, the infinities and negative zero.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property

INEXACT, OVERFLOW, UNDERFLOW, INVALID, SATURATED, WRAPPED = 1, 2, 4, 8, 16, 32
DETERMINISTIC_ROUNDINGS = ("nearest_even", "nearest_away", "toward_zero", "up", "down", "to_odd")

ANY_NAN = -1  # stands for a code, since casts do not promise a NaN's sign or payload

Value = Fraction | float
Outcome = tuple[int, int]  # a code and its flags


@cache
def two_to(exponent: int) -> Fraction:
    return Fraction(2) ** exponent


def is_negative(value: Value) -> bool:
    return math.copysign(1, value) < 0 if isinstance(value, float) else value.numerator < 0


def exponent_of(value: Fraction) -> int:
    """The floor of log2 of the magnitude, for a denominator that is a power of two."""
    return value.numerator.bit_length() - value.denominator.bit_length()


def count_units(value: Fraction, unit_exponent: int, rounding: str) -> tuple[int, bool]:
    """The whole number of units of 2**unit_exponent that the value rounds to, and whether it is exact."""
    numerator, denominator = value.numerator << max(-unit_exponent, 0), value.denominator << max(unit_exponent, 0)
    below, remainder = divmod(numerator, denominator)
    if remainder == 0:
        return below, True
    above = below + 1
    inner, outer = (below, above) if numerator > 0 else (above, below)
    even, odd = (above, below) if below % 2 else (below, above)
    if rounding.startswith("nearest") and 2 * remainder != denominator:
        return (below if 2 * remainder < denominator else above), False
    choices = {"nearest_even": even, "nearest_away": outer, "toward_zero": inner, "up": above, "down": below}
    return (odd if rounding == "to_odd" else choices[rounding]), False


@dataclass(frozen=True)
class Integer:
    bits: int
    signed: bool

    policies = ("saturate", "wrap")

    @cached_property
    def least(self) -> int:
        return -(2 ** (self.bits - 1)) if self.signed else 0

    @cached_property
    def greatest(self) -> int:
        return self.least + 2**self.bits - 1

    def value(self, code: int) -> Value:
        return Fraction((code - self.least) % 2**self.bits + self.least)

    def cast(self, value: Value, rounding: str) -> tuple[Outcome, Outcome]:
        """The outcome under each of `policies`."""
        modulus, out_of_range = 2**self.bits, INEXACT | OVERFLOW
        nearest_end = (self.least if is_negative(value) else self.greatest) % modulus
        if isinstance(value, float):
            if math.isinf(value):
                return (nearest_end, out_of_range | SATURATED), (0, INVALID)
            return ((0, INVALID if math.isnan(value) else 0),) * 2
        whole, exact = count_units(value, 0, rounding)
        if self.least <= whole <= self.greatest:
            return ((whole % modulus, 0 if exact else INEXACT),) * 2
        return (nearest_end, out_of_range | SATURATED), (whole % modulus, out_of_range | WRAPPED)


@dataclass(frozen=True)
class Float:
    exponent_bits: int
    mantissa_bits: int
    bias: int
    encoding: str
    signed: bool = True
    has_zero: bool = True

    policies = ("ieee", "saturate")

    @cached_property
    def bits(self) -> int:
        return self.signed + self.exponent_bits + self.mantissa_bits

    @cached_property
    def sign_code(self) -> int:
        return 2 ** (self.exponent_bits + self.mantissa_bits)

    @cached_property
    def greatest_code(self) -> int:
        special_codes = {"ieee": 2**self.mantissa_bits, "fn": 1, "fnuz": 0, "finite": 0}[self.encoding]
        return self.sign_code - special_codes - 1

    @cached_property
    def least_normal_exponent(self) -> int:
        return (1 if self.has_zero else 0) - self.bias

    def value(self, code: int) -> Value:
        negative, unsigned = divmod(code % 2**self.bits, self.sign_code)
        field, mantissa = divmod(unsigned, 2**self.mantissa_bits)
        if unsigned > self.greatest_code:
            return math.nan if self.encoding == "fn" or mantissa else -math.inf if negative else math.inf
        if negative and unsigned == 0:
            return math.nan if self.encoding == "fnuz" else -0.0
        if field or not self.has_zero:
            mantissa += 2**self.mantissa_bits
        exponent = max(field - self.bias, self.least_normal_exponent)
        return (-mantissa if negative else mantissa) * two_to(exponent - self.mantissa_bits)

    def cast(self, value: Value, rounding: str) -> tuple[Outcome, Outcome]:
        """The outcome under each of `policies`."""
        negative = is_negative(value)
        if isinstance(value, float) and math.isnan(value):
            return ((0, INVALID) if self.encoding == "finite" else (ANY_NAN, 0),) * 2
        if not value:
            if self.has_zero:
                return ((self._with_sign(0, negative), 0),) * 2
            return (ANY_NAN, INVALID), (0, INEXACT | UNDERFLOW)
        if negative and not self.signed:
            return ((ANY_NAN, INVALID),) * 2
        if isinstance(value, float):
            lost, saturated = self._overflow(negative, stays_finite=False)
            return ((lost[0], 0) if self.encoding == "ieee" else lost), saturated

        exponent = exponent_of(value)
        units, exact = count_units(value, exponent - self.mantissa_bits, rounding)
        if exponent >= self.least_normal_exponent:
            code = (exponent + self.bias - 1) * 2**self.mantissa_bits + abs(units)
            if code > self.greatest_code:
                return self._overflow(negative, rounding in ("toward_zero", "to_odd", "up" if negative else "down"))
            return ((self._with_sign(code, negative), 0 if exact else INEXACT),) * 2

        tiny = exponent + abs(units).bit_length() - 1 - self.mantissa_bits < self.least_normal_exponent
        subnormal_unit = self.least_normal_exponent - self.mantissa_bits
        units, exact = count_units(value, subnormal_unit, rounding) if self.has_zero else (0, False)
        flags = 0 if exact else INEXACT | UNDERFLOW if tiny else INEXACT
        return ((self._with_sign(abs(units), negative), flags),) * 2

    def _with_sign(self, code: int, negative: bool) -> int:
        keeps_sign = code or (self.signed and self.encoding != "fnuz")
        return code + self.sign_code if negative and keeps_sign else code

    def _overflow(self, negative: bool, stays_finite: bool) -> tuple[Outcome, Outcome]:
        greatest = self._with_sign(self.greatest_code, negative)
        beyond = {"ieee": greatest + 1, "finite": greatest}.get(self.encoding, ANY_NAN)
        return (greatest if stays_finite else beyond, INEXACT | OVERFLOW), (greatest, INEXACT | OVERFLOW | SATURATED)


Format = Integer | Float

INTEGERS = {f"{sign}{2**n}": Integer(2**n, sign == "i") for n in range(8) for sign in "iu"}
FLOATS = {
    "f64": Float(11, 52, 1023, "ieee"),
    "f32": Float(8, 23, 127, "ieee"),
    "f16": Float(5, 10, 15, "ieee"),
    "bf16": Float(8, 7, 127, "ieee"),
    "f8e3m4": Float(3, 4, 3, "ieee"),
    "f8e4m3": Float(4, 3, 7, "ieee"),
    "f8e4m3b11fnuz": Float(4, 3, 11, "fnuz"),
    "f8e4m3fn": Float(4, 3, 7, "fn"),
    "f8e4m3fnuz": Float(4, 3, 8, "fnuz"),
    "f8e5m2": Float(5, 2, 15, "ieee"),
    "f8e5m2fnuz": Float(5, 2, 16, "fnuz"),
    "f8e5m3fnu": Float(5, 3, 15, "fn", signed=False),
    "f8e8m0fnu": Float(8, 0, 127, "fn", signed=False, has_zero=False),
    "f6e2m3fn": Float(2, 3, 1, "finite"),
    "f6e3m2fn": Float(3, 2, 3, "finite"),
    "f4e2m1fn": Float(2, 1, 1, "finite"),
}
