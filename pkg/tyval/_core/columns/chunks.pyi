from collections.abc import Sequence
from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

@final
class Chunks:
    dtype: np.dtype[Any]
    shape: tuple[int]
    def __new__(
        cls,
        pieces: Sequence[tuple[NDArray[Any], Sequence[NDArray[Any]] | None, NDArray[Any] | None]],
        dtype: np.dtype[Any],
    ) -> Self: ...
    @property
    def ndim(self) -> int: ...
    def joined(self) -> Any: ...

def pack_text(column: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]: ...
def split_lists(items: NDArray[Any], starts: list[int], stops: list[int]) -> NDArray[Any]: ...
def pack_lists(column: NDArray[Any], dtype: np.dtype[Any]) -> tuple[NDArray[Any], NDArray[Any]]: ...
