from typing import Any, final

from numpy.typing import NDArray

@final
class PackedText:
    offsets: NDArray[Any]
    data: NDArray[Any]
    is_text: bool
    def __init__(self, offsets: NDArray[Any], data: NDArray[Any], is_text: bool) -> None: ...
    @property
    def shape(self) -> tuple[int]: ...
    @property
    def ndim(self) -> int: ...
