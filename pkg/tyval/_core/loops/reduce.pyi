from collections.abc import Callable, Sequence
from typing import Any, final

from tyval._core.loops.blocks import BlockPlan
from tyval._core.runs.run import Run
from tyval._core.values.value import Descriptor

@final
class Reducers:
    def __init__(
        self,
        reducers: Sequence[tuple[str, Descriptor]],
        axes: tuple[int, ...] | None,
        keepdims: bool,
        policy: str,
        overflow: Callable[[int, tuple[int, ...]], Exception],
    ) -> None: ...

def reduce_columns(plan: BlockPlan, reducers: Reducers, run: Run, arguments: list[Any]) -> list[Any]: ...
