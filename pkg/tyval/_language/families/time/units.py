"""The units of times, and the ranges that they allow."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from tyval._language.types.base import Type

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
"""In order of fineness. Arrow names each by its first letter."""
DAY = 86_400
MOST_TICKS = 2**63 - 1
"""The least `i64` is left out, since it is NumPy's NaT."""
ANY_TICKS = -MOST_TICKS, MOST_TICKS
FIRST_SECOND, END_SECOND = -719_162 * DAY, 2_932_897 * DAY
_SECONDS_IN = {"m": 60, "h": 3600, "D": DAY, "W": 7 * DAY}


def unit_of(type_: Type) -> str:
    return type_._parameters[0] if type_._parameters else "us"


def zone_of(type_: Type) -> str:
    """Empty where there is none."""
    return type_._parameters[1] if len(type_._parameters) > 1 else ""


def per_second(type_: Type) -> int:
    return PER_SECOND[unit_of(type_)]


def finest(*units: str) -> str:
    return max(units, key=PER_SECOND.__getitem__)


def numpy_tick(dtype: np.dtype[Any]) -> tuple[str, int] | None:
    """One count of a NumPy time, as so many of one of our units. Months and picoseconds are neither."""
    unit, count = np.datetime_data(dtype)
    return (unit, count) if unit in PER_SECOND else ("s", count * _SECONDS_IN[unit]) if unit in _SECONDS_IN else None


def arrow_unit(letter: str) -> str | None:
    return next((unit for unit in PER_SECOND if unit[0] == letter), None)


def datetime_bounds(unit: str) -> tuple[int, int]:
    """The years 1 to 9999, as far as they fit an `i64`."""
    return max(FIRST_SECOND * PER_SECOND[unit], -MOST_TICKS), min(END_SECOND * PER_SECOND[unit] - 1, MOST_TICKS)
