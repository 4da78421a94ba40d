from collections.abc import Callable
from typing import Any, final

from tyval._base.limits import Limits
from tyval._core.runs.run import Promotable, Run
from tyval._core.values.value import Descriptor

OPCODES: dict[str, int]
COMMON: int
NOTED_TURNS: int
NATIVE_REFUEL: int
NATIVE_GAVE_UP: int

_Offsets = list[tuple[int | None, int | None]]

@final
class Subexpression:
    plans: int

@final
class ScalarPlan(Promotable):
    holds_references: bool
    calls_host: bool
    has_loops: bool
    def __init__(
        self,
        code: list[list[Any]],
        constants: list[tuple[Any, Descriptor]],
        inputs: list[tuple[int, int | None, Descriptor]],
        outputs: list[tuple[int, int | None, Descriptor]],
        frame_slots: int,
        sites: dict[int, tuple[Any, list[tuple[int, int | None, Descriptor]], Callable[[], Any] | None]],
        explain: Callable[[Any, str, Any, list[Any], Limits], BaseException],
        first_failure: Callable[[Run, list[Any]], list[Any]] | None = None,
    ) -> None: ...
    @property
    def is_native(self) -> bool: ...
    def port_offsets(self) -> tuple[_Offsets, _Offsets]: ...
    def install(self, address: int, depth: int, owner: object) -> None: ...
    def __call__(self, run: Run, arguments: list[Any], failures: Any = None) -> list[Any]: ...

def put_off(run: Run) -> list[tuple[Any, list[Any]]]: ...
