"""Floating-point formats. A format is a few parameters, and all else is derived from them."""

from __future__ import annotations

import math
from typing import Any, Literal, get_args

from tyval._base.public import public

Encoding = Literal["ieee", "fn", "fnuz", "finite"]
ENCODINGS = get_args(Encoding)


@public
class FloatFormat:
    """A binary floating-point format whose values are all exact in `f32`.

    `ieee` keeps the top exponent for infinities and NaN. `fn` has no infinities, and all bits set is NaN.
    `fnuz` has no infinities, and its NaN takes the place of negative zero. `finite` has neither.
    The default `bias` is 2**(exponent_bits - 1) - 1, or one more for `fnuz`.

    >>> e3m2 = tv.FloatFormat(3, 2, encoding="finite")
    >>> e3m2.max, tv.quantize(11.0, e3m2)
    (28.0, 12.0)
    """

    __slots__ = ("_has_zero", "_parameters", "_signed")

    def __init__(
        self, exponent_bits: int, mantissa_bits: int, *, bias: int | None = None, encoding: Encoding = "ieee"
    ) -> None:
        if encoding not in ENCODINGS:
            raise ValueError(f"unknown encoding {encoding!r}; the encodings are {', '.join(ENCODINGS)}")
        for name, value in ("exponent_bits", exponent_bits), ("mantissa_bits", mantissa_bits), ("bias", bias or 0):
            if not isinstance(value, int) or isinstance(value, bool):
                raise TypeError(f"{name} must be an integer, not {value!r}")
        if not (1 <= exponent_bits <= 8 and 0 <= mantissa_bits <= 23):
            raise ValueError(
                "a format's values must be exact in f32, so it has 1 to 8 exponent bits and 0 to 23 mantissa bits, "
                f"not {exponent_bits} and {mantissa_bits}"
            )
        if bias is None:
            bias = 2 ** (exponent_bits - 1) - (encoding != "fnuz")
        self._parameters: tuple[int, int, int, str] = (exponent_bits, mantissa_bits, bias, encoding)
        self._signed = self._has_zero = True

        if encoding == "ieee" and mantissa_bits == 0:
            raise ValueError("the ieee encoding needs a mantissa bit to tell NaN from infinity")
        if self._largest_code >> mantissa_bits == 0:
            raise ValueError(f"the {encoding} encoding leaves no normal numbers with one exponent bit")
        top, bottom = self._max_exponent, 1 - bias - mantissa_bits
        if top > 127 or bottom < -149:
            raise ValueError(
                f"a format's values must be exact in f32, whose exponents run from -149 to 127; "
                f"with bias {bias} these run from {bottom} to {top}"
            )

    @property
    def exponent_bits(self) -> int:
        """The width of the exponent."""
        return self._parameters[0]

    @property
    def mantissa_bits(self) -> int:
        """The width of the fraction, without the implicit leading bit."""
        return self._parameters[1]

    @property
    def bias(self) -> int:
        """What is subtracted from the stored exponent."""
        return self._parameters[2]

    @property
    def encoding(self) -> str:
        """Which infinities, NaNs and zeros it has."""
        return self._parameters[3]

    @property
    def bits(self) -> int:
        """The whole width, with the sign."""
        return self._signed + self.exponent_bits + self.mantissa_bits

    @property
    def max(self) -> float:
        """The largest finite value."""
        one: int = 2**self.mantissa_bits
        return math.ldexp(one + self._largest_code % one, self._max_exponent - self.mantissa_bits)

    @property
    def smallest_normal(self) -> float:
        """The smallest positive value that has full precision."""
        return math.ldexp(1.0, self._has_zero - self.bias)

    @property
    def smallest_subnormal(self) -> float:
        """The smallest positive value."""
        return math.ldexp(self.smallest_normal, -self.mantissa_bits)

    @property
    def _largest_code(self) -> int:
        reserved = {"ieee": 1 << self.mantissa_bits, "fn": 1}.get(self.encoding, 0)
        return (1 << self.exponent_bits + self.mantissa_bits) - 1 - reserved

    @property
    def _max_exponent(self) -> int:
        return (self._largest_code >> self.mantissa_bits) - self.bias

    def _key(self) -> tuple[Any, ...]:
        return *self._parameters, self._signed, self._has_zero

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FloatFormat) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __reduce__(self) -> tuple[Any, ...]:
        return FloatFormat._unchecked, self._key()

    @classmethod
    def _unchecked(
        cls,
        exponent_bits: int,
        mantissa_bits: int,
        bias: int,
        encoding: str,
        signed: bool = True,
        has_zero: bool = True,
    ) -> FloatFormat:
        """A format may be outside what users can define: wider than f32, or with no sign or no zero."""
        made = object.__new__(cls)
        made._parameters = (exponent_bits, mantissa_bits, bias, encoding)
        made._signed, made._has_zero = signed, has_zero
        return made

    def __repr__(self) -> str:
        return "FloatFormat({}, {}, bias={}, encoding={!r})".format(*self._parameters)


def contains(wide: FloatFormat, narrow: FloatFormat) -> bool:
    """Whether every value of `narrow`, the special ones included, is a value of `wide`."""
    return (
        wide.mantissa_bits >= narrow.mantissa_bits
        and wide.max >= narrow.max
        and wide.smallest_subnormal <= narrow.smallest_subnormal
        and wide._signed >= narrow._signed
        and wide._has_zero >= narrow._has_zero
        and (wide.encoding == "ieee" or narrow.encoding != "ieee")
        and (wide.encoding != "finite" or narrow.encoding == "finite")
        and (wide.encoding != "fnuz" or narrow.encoding == "fnuz" or not narrow._signed)
    )


def holds_integers(format_: FloatFormat, low: int, high: int) -> bool:
    """Whether every integer from `low` to `high` is exact."""
    largest = max(-low, high)
    return (
        format_._has_zero
        and (format_._signed or low >= 0)
        and format_.smallest_subnormal <= 1
        and largest <= min(format_.max, 2 ** (format_.mantissa_bits + 1))
    )


def takes_literal(format_: FloatFormat, value: float) -> bool:
    """Whether `value` rounds to nearest even without overflowing, vanishing or losing its sign."""
    if isinstance(value, float) and not math.isfinite(value):
        return format_.encoding == "ieee" or (math.isnan(value) and format_.encoding != "finite")
    if value == 0:
        return format_._has_zero
    if value < 0 and not format_._signed:
        return False
    size = abs(value)
    if size <= format_.max:
        return 2 * size > format_.smallest_subnormal
    half_step = math.ldexp(1.0, format_._max_exponent - format_.mantissa_bits - 1)
    excess = size - (int(format_.max) if isinstance(size, int) and format_.max.is_integer() else format_.max)
    return excess < half_step or (excess == half_step and format_._largest_code % 2 == 0)
