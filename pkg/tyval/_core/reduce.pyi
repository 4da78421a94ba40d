from collections.abc import Callable, Sequence
from typing import Any, final

from tyval._core.blocks import BlockPlan
from tyval._core.run import Run
from tyval._core.value import Descriptor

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
