from typing import Any

from tyval._core.loops.scalar import ScalarPlan
from tyval._core.runs.run import Settings

class Session:
    def _start(
        self,
        plan: ScalarPlan,
        settings: Settings,
        entries: list[int],
        inputs: dict[str, tuple[int, int, bytes, bool]],
        outputs: dict[str, tuple[int, int, bytes, bool]],
    ) -> None: ...
    def set(self, name: str, value: Any, /) -> None: ...
    def get(self, name: str, /) -> Any: ...
