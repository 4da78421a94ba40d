"""What a rule set gives, for one request or for a table."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from tyval._base.public import public
from tyval._core.loops.rules import Outcome

if TYPE_CHECKING:
    from tyval._base.errors import Error


@public
class RuleResult(Outcome):
    """What `RuleSet.run` gives. Each part is made when it is first asked for."""

    def __init__(self, matched: list[str], outputs: dict[str, Any], errors: dict[str, Error]) -> None:
        self.matched, self.outputs, self.errors = matched, outputs, errors

    @functools.cached_property
    def matched(self) -> list[str]:
        """The rules that gave True, in order. On a table, those that did for some row."""
        return self._matched()

    @functools.cached_property
    def outputs(self) -> dict[str, Any]:
        """Each rule's result, which is None where it failed. On a table they are columns."""
        return self._outputs()

    @functools.cached_property
    def errors(self) -> dict[str, Error]:
        """The error of each rule that failed. On a table, that of its first failing row."""
        return self._errors()

    def __reduce__(self) -> tuple[Any, ...]:
        return RuleResult, (self.matched, self.outputs, self.errors)

    def __repr__(self) -> str:
        return f"<RuleResult: {len(self.matched):,} of {len(self.outputs):,} matched, {len(self.errors):,} failed>"
