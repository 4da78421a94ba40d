"""What one attempt to specialise may use, and what it did use."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from tyval._base.errors import BudgetError, shorten
from tyval._base.public import public

if TYPE_CHECKING:
    from tyval._base.errors import Span
    from tyval._base.limits import Limits


class Usage(NamedTuple):
    """The exact counts of one specialisation. A `Budget` of these numbers is just enough."""

    work_units: int
    partial_value_nodes: int
    variants: int
    control_splits: int
    dynamic_parameters: int
    helper_unfolds: int
    residual_nodes: int
    residual_bytes: int


CAPS = Usage(10**8, 10**6, 10**6, 10**6, 10**6, 10**6, 10**6, 2**30)
_STEPS_IN_UNIT, _FEWEST_UNITS = 64, 10_000
_SHARES = {"work_units": 1, "partial_value_nodes": 1, "variants": 40, "dynamic_parameters": 4, "residual_nodes": 4}


@public
@dataclass(frozen=True, slots=True, kw_only=True)
class Budget:
    """Limits for `Program.specialize`. Using more than one of them is a `BudgetError` whose `field` names it."""

    work_units: int = 10**7
    """Work of all kinds: about one unit for each operation that is visited, folded or written."""
    partial_value_nodes: int = 10**6
    """The known values, unknown values, tuples and sums that are made."""
    variants: int = 50_000
    """The specialised versions of functions, and the entry."""
    control_splits: int = 10**6
    """The branches on values that are not known yet."""
    dynamic_parameters: int = 10**6
    """The parameters of all the versions and of the entry."""
    helper_unfolds: int = 10**6
    """The times that a call is followed into a function's body."""
    residual_nodes: int = 10**6
    """The operations that are written."""
    residual_bytes: int = 2**28
    """The length of the residual's encoding."""

    def __post_init__(self) -> None:
        for name, cap in CAPS._asdict().items():
            value = getattr(self, name)
            if not isinstance(value, int) or isinstance(value, bool) or not 0 < value <= cap:
                raise ValueError(f"the budget {name} must be an integer from 1 to {cap:,}, not {shorten(value)}")


def default_budget(limits: Limits) -> Budget:
    """Under a limit on steps, specialising takes about as long as a call may."""
    if limits.steps is None:
        return Budget()
    units = min(_FEWEST_UNITS + limits.steps // _STEPS_IN_UNIT, Budget().work_units)
    most = {name: min(units // share, getattr(Budget(), name)) for name, share in _SHARES.items()}
    return Budget(**most, residual_bytes=min(256 * units, Budget().residual_bytes))


class Meter:
    """Counts against a budget. Nothing else reads the limits, so they cannot change a residual."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._left = {name: getattr(budget, name) for name in Usage._fields}
        self.span: Span | None = None
        """The place that the work has reached."""

    def spend(self, field: str, amount: int = 1) -> None:
        self._left[field] -= amount
        if self._left[field] < 0:
            message = f"specialising needs more than the budget of {getattr(self._budget, field):,} {field}"
            if field == "variants":
                message += "; if a known argument takes new values without end, make it dynamic"
            raise BudgetError(message, self.span, field=field)

    def usage(self) -> Usage:
        return Usage(*[getattr(self._budget, name) - left for name, left in self._left.items()])
