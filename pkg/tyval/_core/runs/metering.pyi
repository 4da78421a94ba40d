from collections.abc import Sequence

from tyval._core.kernels.dispatch import Routine

TOLL: Routine

def metered(routine: Routine, operand_rates: Sequence[float], result_rate: float) -> Routine: ...
def metered_remainder(routine: Routine, is_double: bool) -> Routine: ...
