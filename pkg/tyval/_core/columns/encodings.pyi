from typing import Any

from numpy.typing import NDArray

PLAIN: int
PACKED: int
CODED: int
VIEWED: int

def encodings_of(operands: list[Any], is_column: list[bool]) -> bytes | None: ...
def packed(bools: Any, inverted: bool = False) -> tuple[NDArray[Any], int]: ...
