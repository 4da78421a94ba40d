"""A bound on the lowering that one call may cause. Inlining and fusion can make far more than the text shows."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import LimitError
from tyval._base.limits import DEFAULT_LIMITS, most_tokens

if TYPE_CHECKING:
    from tyval._base.limits import Limits
    from tyval._core.runs.run import Run

STEPS_IN_UNIT = 48
_UNITS_PER_TOKEN = 2
_FLOOR = 2**12


class Effort:
    """A unit is about the time that one node or one term takes."""

    __slots__ = ("left", "reserve")

    def __init__(self, limits: Limits = DEFAULT_LIMITS, left: int | None = None) -> None:
        whole = _FLOOR + _UNITS_PER_TOKEN * most_tokens(limits)
        self.left = whole if left is None else left
        self.reserve = whole * 2 // 3
        """What optional work must leave."""

    def spend(self, units: int) -> None:
        self.left -= units
        if self.left < 0:
            raise LimitError("the program expands to too much code", field="source_bytes")

    def can_spare(self, units: int = 0) -> bool:
        """Whether there is enough for work that only makes a plan faster."""
        return self.left - units >= self.reserve


def effort_of(run: Run) -> Effort:
    if run.effort is None:
        run.effort = Effort(run.settings.limits)
    effort: Effort = run.effort
    return effort
