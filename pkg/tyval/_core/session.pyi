from typing import Any

from tyval._core.run import Settings
from tyval._core.scalar import ScalarPlan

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
