"""One line of an audit."""

from __future__ import annotations

import dataclasses
import math
from typing import TYPE_CHECKING, Any

from tyval._base.public import public

if TYPE_CHECKING:
    from collections.abc import Callable


@public
@dataclasses.dataclass(frozen=True, kw_only=True)
class AuditRow:
    """What becomes of one tensor. The range and the errors are over its finite elements."""

    name: str
    operator: str | None = None
    """In a model: the node's operator, or "weight" or "input"."""
    type: str
    shape: tuple[int, ...]
    min: float | None = None
    max: float | None = None
    """None if no element is finite."""
    not_finite: int = 0
    """How many elements were NaN or infinite to begin with."""
    overflow: int = 0
    underflow: int = 0
    invalid: int = 0
    """How many elements raise each of these `Status` flags."""
    flushed: int = 0
    """How many elements become zero."""
    max_error: float = 0.0
    rms: float = 0.0
    rms_error: float = 0.0
    """The errors are infinite if a finite element becomes NaN or infinite."""
    snr_db: float = math.inf
    own_snr_db: float = math.inf
    """The same from this tensor's rounding alone, without the errors that a node inherits."""
    exponents: dict[int, int] = dataclasses.field(default_factory=dict, repr=False)
    """For each e, how many magnitudes are from 2**e to below 2**(e + 1), after scaling."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def decibels(signal: float, noise: float) -> float:
    if noise == 0:
        return math.inf
    return 20 * (math.log10(signal) - math.log10(noise)) if signal else -math.inf


ORDERS: dict[str, Callable[[AuditRow], Any]] = {
    "snr": lambda row: row.snr_db,
    "error": lambda row: -row.max_error,
    "overflow": lambda row: -row.overflow,
    "underflow": lambda row: -row.underflow,
    "flushed": lambda row: -row.flushed,
    "size": lambda row: -row.size,
    "name": lambda row: row.name,
    "file": lambda row: 0,
}
"""Keys that put the worst first."""
