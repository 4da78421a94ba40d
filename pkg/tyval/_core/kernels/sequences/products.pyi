from typing import Any

from numpy.typing import NDArray

from tyval._core.kernels.dispatch import Routine
from tyval._core.runs.run import Run

INTEGER_STEP: int

def multiply_in_order(
    routine: Routine, is_step: bool, run: Run, left: NDArray[Any], right: NDArray[Any], out: NDArray[Any]
) -> bool: ...
