from typing import final

from tyval._core.run import Settings
from tyval._core.scalar import ScalarPlan

API: object

@final
class Function:
    def __init__(self, plan: ScalarPlan, settings: Settings, output_names: tuple[str, ...]) -> None: ...
    def for_scipy(self) -> tuple[object, object]: ...
