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
    def set(self, name: str, value: Any, /) -> None:
        """Give an input a value or None. If that fails, the old one stays."""
    def get(self, name: str, /) -> Any:
        """An output's value for the inputs as they now are."""
