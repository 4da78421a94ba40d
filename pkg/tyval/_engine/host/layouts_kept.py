"""Groups beside an operation that reads and gives Arrow's layouts, which spare it a conversion."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tyval._core.columns.selection import are_mostly_used_views
from tyval._core.columns.sinks import Sink, ViewSink
from tyval._engine.host.recovery import Recovering

if TYPE_CHECKING:
    from tyval._core.runs.run import Run


class GivingBits(Recovering):
    def lay_out(self, run: Run, arguments: list[Any], outputs: list[int | None] | None) -> Any:
        states, ways, operands, _ = super().lay_out(run, arguments, None)
        return states, ways and (ways[0], (True,)), operands, [Sink]


class HandingOnViews(Recovering):
    """A copy of text, which is not made where the caller wants the views that it has."""

    def __call__(self, run: Run, arguments: list[Any]) -> list[Any]:
        wants_views = self.lay_out(run, arguments, self.group.outputs)[3] == [ViewSink]
        if wants_views and not (run.failures and run.failures.noted) and are_mostly_used_views(arguments[0]):
            return arguments
        return super().__call__(run, arguments)
