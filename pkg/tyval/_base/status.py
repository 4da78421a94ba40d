"""The flags that conversions raise."""

import enum

from tyval._base.public import public


@public
class Status(enum.Flag):
    """What casts, adapters, payload calls and narrow float arithmetic met. A run reports the union."""

    INEXACT = 1
    """A result's value differs from its source's, a NaN source aside."""
    OVERFLOW = 2
    """Rounded with an unbounded exponent, a value was out of range; or an infinity was lost."""
    UNDERFLOW = 4
    """A result was inexact, and below the smallest normal number."""
    INVALID = 8
    """The target has no NaN, or no sign, for its source."""
    SATURATED = 16
    """A value out of range became the nearest one in range."""
    WRAPPED = 32
    """An integer out of range kept only its low bits."""
