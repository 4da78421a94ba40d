from typing import Any

from numpy.typing import NDArray

from tyval._core.columns.column import Column

def are_tidy(offsets: NDArray[Any], nulls: Column | None) -> bool: ...
def offsets_of(lengths: Column, nulls: Column | None) -> NDArray[Any]: ...
