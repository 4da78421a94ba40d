from tyval._core.kernels.dispatch import Routine
from tyval._language.types.base import Type

def pack_options(
    *,
    source: Type | None = None,
    target: Type | None = None,
    cast: Routine | None = None,
    reducer: str | None = None,
    to_odd: bool = False,
    refuse_fraction: bool = False,
) -> bytes: ...
