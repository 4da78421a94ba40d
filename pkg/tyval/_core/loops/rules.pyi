from collections.abc import Callable
from typing import Any, Self, TypeVar, final

from tyval._base.errors import Error
from tyval._core.kernels.dispatch import Routine
from tyval._core.loops.arguments import NestedArgument
from tyval._core.loops.scalar import ScalarPlan
from tyval._core.runs.run import Settings
from tyval._core.values.value import Descriptor

AND: int
OR: int
NOT: int
THEN: int
MOST_REGISTERS: int

_O = TypeVar("_O", bound=Outcome)

@final
class Reading:
    name: str
    first: int
    end: int
    bit: int
    def __new__(
        cls,
        name: str,
        first: int,
        number: int,
        argument: NestedArgument | None,
        descriptors: tuple[Descriptor, ...],
        slowly: Callable[[Any], tuple[list[Any], bool]],
    ) -> Self: ...

@final
class RulePlan:
    def __new__(cls, plan: ScalarPlan, finish: Callable[[list[Any]], Any] | None) -> Self: ...

class RuleBase:
    name: str
    readings: tuple[Reading, ...]
    def __init__(
        self,
        name: str,
        readings: tuple[Reading, ...] | None,
        formula: tuple[object, ...],
        result: Descriptor | None,
        usual: RulePlan | None,
    ) -> None: ...

class ProbeBase:
    plan: RulePlan | None
    readings: tuple[Reading, ...]

@final
class Template:
    def __new__(
        cls,
        probes: tuple[ProbeBase, ...],
        descriptors: tuple[Descriptor, ...],
        steps: list[tuple[Routine, list[int]]],
        passes_none: bool,
        result_size: int,
    ) -> Self: ...

@final
class Rules:
    def __new__(
        cls, rules: tuple[RuleBase, ...], readings: tuple[Reading, ...], settings: Settings, for_probes: Settings
    ) -> Self: ...
    def run(self, inputs: dict[str, Any], result_class: type[_O]) -> _O: ...

class Outcome:
    def _matched(self) -> list[str]: ...
    def _outputs(self) -> dict[str, Any]: ...
    def _errors(self) -> dict[str, Error]: ...
