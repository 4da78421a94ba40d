from typing import Any

from numpy.typing import NDArray

from tyval._core.kernels.dispatch import Routine
from tyval._core.runs.run import Run

KERNELS: dict[str, int]

def running_sums(states: NDArray[Any], terms: NDArray[Any]) -> bool: ...
def accumulate(
    step: Routine, run: Run, states: NDArray[Any], terms: list[NDArray[Any] | None]
) -> tuple[int, int] | None: ...
