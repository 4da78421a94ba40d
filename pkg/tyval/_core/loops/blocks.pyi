from collections.abc import Callable
from typing import Any, final

from tyval._base.errors import EvalError
from tyval._core.kernels.dispatch import Routine
from tyval._core.loops.scalar import ScalarPlan
from tyval._core.runs.run import Promotable, Run
from tyval._core.values.value import Descriptor

class ShapesDiffer(Exception): ...

@final
class BlockPlan(Promotable):
    successor: BlockPlan | None
    rows: int
    def __init__(
        self,
        steps: list[tuple[Routine, int, int, list[int], bool]],
        uniform_steps: int,
        inputs: list[tuple[Descriptor, bool, bool]],
        constants: list[tuple[Any, Descriptor]],
        outputs: list[tuple[int, int, Descriptor, bool, bool]],
        sizes: list[int],
        *,
        special: dict[int, tuple[str, int, int, float, bool, bool]],
        rows: int,
        cost: float,
        row_by_row: bool,
        can_fail: bool,
        make_scalar: Callable[[], ScalarPlan],
        block_work: float = 0,
        row_work: float = 0,
    ) -> None: ...
    def scalar_plan(self) -> ScalarPlan: ...

@final
class Extents:
    starts: list[int]
    stops: list[int]
    arrays: list[list[Any]]
    def __init__(self, values: list[Any]) -> None: ...
    def reach(self, array: Any) -> bool: ...

@final
class Marks:
    skips: bool
    keeps_flags: bool
    failed: Any
    flags: Any
    errors: list[EvalError]
    def __init__(self, skips: bool, keeps_flags: bool = False, failed: Any = None) -> None: ...

def map_columns(
    plan: BlockPlan, run: Run, arguments: list[Any], outs: list[Any] | None = None, marks: Marks | None = None
) -> list[Any]: ...
