from collections.abc import Callable

from tyval._core.kernels.dispatch import Routine
from tyval._core.values.value import Descriptor

def binder(make: Callable[..., object], descriptors: tuple[Descriptor, ...]) -> Routine: ...
def taking_parameters(routine: Routine, sizes: list[int], result_size: int) -> Routine: ...
