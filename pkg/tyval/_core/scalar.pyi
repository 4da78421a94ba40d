from collections.abc import Callable
from typing import Any

from tyval._core.run import Run
from tyval._core.value import Descriptor
from tyval.limits import Limits

OPCODES: dict[str, int]

class ScalarPlan:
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
        sites: dict[int, tuple[Any, list[tuple[int, Descriptor]]]],
        explain: Callable[[Any, str, Any, list[Any], Limits], BaseException],
    ) -> None: ...
    def __call__(self, run: Run, arguments: list[Any]) -> list[Any]: ...
