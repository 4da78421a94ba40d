"""The lines of an audit."""

from __future__ import annotations

import dataclasses
import math
from typing import TYPE_CHECKING, Any

from tyval._base.public import public

if TYPE_CHECKING:
    from collections.abc import Callable

    from tyval._api.precision.schemes import Scheme


@public
@dataclasses.dataclass(frozen=True, kw_only=True)
class AuditRow:
    """What becomes of one tensor. The range and the errors are over its finite elements."""

    name: str
    """The tensor's name."""
    operator: str | None = None
    """In a model: the node's operator, or "weight", "activation" or "input"."""
    type: str
    """The name of its element type before rounding."""
    shape: tuple[int, ...]
    """The length of each axis."""
    min: float | None = None
    """The least finite element, or None if there is none."""
    max: float | None = None
    """The greatest finite element, or None if there is none."""
    not_finite: int = 0
    """How many elements were NaN or infinite to begin with."""
    overflow: int = 0
    """How many elements raise `Status.OVERFLOW`."""
    underflow: int = 0
    """How many elements raise `Status.UNDERFLOW`."""
    invalid: int = 0
    """How many elements raise `Status.INVALID`."""
    flushed: int = 0
    """How many elements become zero."""
    max_error: float = 0.0
    """The largest absolute error. It is infinite if a finite element becomes NaN or infinite."""
    rms: float = 0.0
    """The root mean square of the elements."""
    rms_error: float = 0.0
    """The root mean square of the errors. It is infinite if `max_error` is."""
    snr_db: float = math.inf
    """The ratio of signal to noise, in decibels. Higher is better."""
    own_snr_db: float = math.inf
    """The same from this tensor's rounding alone, without the errors that a node inherits."""
    exponents: dict[int, int] = dataclasses.field(default_factory=dict, repr=False)
    """For each e, how many magnitudes are from 2**e to below 2**(e + 1), after scaling."""
    layer: str | None = None
    """Under a model's recipe: the layer that reads this weight or activation."""
    scheme: Scheme | None = None
    """Under a recipe: what the tensor is rounded to."""
    nbytes: int | None = None
    """Under a recipe: the size of a weight's codes, scales and zero points."""
    cosine: float | None = None
    """For an output under a recipe, as in `SensitivityRow`."""
    kl_divergence: float | None = None
    """For an output under a recipe, as in `SensitivityRow`."""

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def bits(self) -> float | None:
        """Under a recipe: what a weight stores for each of its values."""
        return 8 * self.nbytes / self.size if self.nbytes and self.size else None


@public
@dataclasses.dataclass(frozen=True, kw_only=True)
class SensitivityRow:
    """What becomes of a model's output when one layer alone is rounded."""

    name: str
    """The layer's. As a pattern in `overrides` it matches this layer."""
    operator: str
    """The layer's ONNX operator."""
    output: str
    """The output that the figures are of: the logits if there are any, or else the one that suffers most."""
    snr_db: float
    """That output's ratio of signal to noise, in decibels."""
    cosine: float
    """Between the full and the reduced output, each as one vector."""
    kl_divergence: float | None
    """The mean over the positions of logits, in nats. None for any other output."""
    nbytes: int
    """The size of the layer's weight in its scheme."""
    wide_nbytes: int
    """The size of the layer's weight as it is."""


def decibels(signal: float, noise: float) -> float:
    if noise == 0:
        return math.inf
    return 20 * (math.log10(signal) - math.log10(noise)) if signal else -math.inf


BROKEN = 1e9
"""Stands for an infinite error. It outweighs all others, and a sum with it is still a number."""


def noise_power(snr_db: float) -> float:
    """Relative to that of the signal."""
    return BROKEN if snr_db < -10 * math.log10(BROKEN) else math.pow(10, -snr_db / 10)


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
