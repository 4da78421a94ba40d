from collections.abc import Callable, Hashable
from typing import Any, TypeVar, final

from tyval._core.loops.arguments import NestedResult
from tyval._core.loops.blocks import BlockPlan, Marks
from tyval._core.loops.reduce import Reducers
from tyval._core.loops.scalar import ScalarPlan
from tyval._core.runs.run import Run, Settings

_F = TypeVar("_F", bound=Callable[..., Any])
_C = TypeVar("_C", bound=type[Caller])

MISSED: object

@final
class Shortcut:
    key: tuple[Any, ...]
    def __init__(
        self,
        plan: ScalarPlan,
        settings: Settings,
        expected: tuple[Any, ...],
        names: tuple[str, ...],
        finish: Callable[[list[Any]], Any],
        results: tuple[int | NestedResult, ...] | None,
    ) -> None: ...

class Caller:
    _names: tuple[str, ...]
    _absent: tuple[str, ...]
    def _remember(self, shortcut: Shortcut) -> None: ...
    def _remember_for_runs(self, shortcut: Shortcut) -> None: ...
    def _attempt_in(self, run: Run, inputs: object) -> Any: ...
    def _attempt(self, values: list[Any]) -> Any: ...
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """The one output, or a dict of several. Inputs go by position or by name, and each may be a column."""

def call_without_tuples(subclass: _C) -> _C: ...

@final
class QuickRun:
    def __get__(self, instance: object, owner: type | None = None, /) -> Any: ...
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...

def tries_shortcuts(result_class: type) -> Callable[[_F], _F]: ...
def attempt_cached(callers: dict[Any, Any], key: Hashable, inputs: object) -> Any: ...

class FusedCall:
    plain: BlockPlan | None
    reducers: Reducers | None
    needs_equal_shapes: bool
    fewest_split_rows: float
    is_column: list[bool]
    plans: dict[Any, Any]
    sinks: tuple[Any, ...] | None
    def offer_plain(self, plan: BlockPlan, reducers: Reducers | None) -> None: ...
    def __call__(self, run: Run, arguments: list[Any]) -> list[Any]: ...
    def lay_out(
        self, run: Run, arguments: list[Any], outputs: list[int | None] | None
    ) -> tuple[tuple[Any, ...], tuple[bytes, tuple[bool, ...]] | None, list[Any], list[Any] | None]: ...
    def run_plan(
        self,
        run: Run,
        made: Any,
        sinks: tuple[Any, ...],
        operands: list[Any],
        outs: list[Any] | None,
        marks: Marks | None,
    ) -> list[Any]: ...
