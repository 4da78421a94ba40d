from collections.abc import Hashable
from typing import Any

from numpy.typing import NDArray

from tyval._core.columns.column import Column

PLAIN: int
PACKED: int
CODED: int
VIEWED: int
FULL: int

def all_true(length: int) -> Column: ...
def packed(bools: Any, inverted: bool = False) -> NDArray[Any]: ...
def as_bits(bools: Any, inverted: bool = False) -> NDArray[Any]: ...
def validity_of(column: Any) -> tuple[int, NDArray[Any] | None]: ...
def layouts_of(tag: Hashable, values: list[Any]) -> tuple[Hashable, list[Any]]: ...
