from typing import final

from tyval._core.loops.scalar import ScalarPlan
from tyval._core.runs.run import Settings

API: object

@final
class Function:
    def __init__(self, plan: ScalarPlan, settings: Settings, output_names: tuple[str, ...]) -> None: ...
    def for_scipy(self) -> tuple[object, object]: ...
