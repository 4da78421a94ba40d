from tyval._core.dispatch import Routine
from tyval.types.base import Type

def pack_options(
    *,
    source: Type | None = None,
    target: Type | None = None,
    cast: Routine | None = None,
    reducer: str | None = None,
    to_odd: bool = False,
    refuse_fraction: bool = False,
) -> bytes: ...
