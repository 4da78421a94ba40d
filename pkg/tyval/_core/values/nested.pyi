from collections.abc import Callable, Sequence
from typing import Any, final

from tyval._core.runs.run import Run
from tyval._core.values.items import Items
from tyval._core.values.value import Descriptor

KERNELS: dict[str, int]
KINDS: dict[str, int]

class OutOfSteps(Exception): ...

@final
class Part:
    def __init__(
        self,
        kind: str,
        name: str,
        first: int,
        depth: int,
        count: int,
        parts: tuple[Part, ...],
        descriptor: Descriptor | None,
        sizes: Sequence[int],
        guide: object,
    ) -> None: ...
    def with_codes(self, codes: dict[str, int]) -> Part: ...

@final
class Layout:
    def __init__(self, root: Part, descriptors: tuple[Descriptor, ...]) -> None: ...
    def cells_of(self, run: Run, given: object) -> tuple[list[Any], bool]: ...
    def value_of(self, cells: list[Any]) -> Any: ...
    def rows_of(self, columns: list[list[Any]]) -> list[Any]: ...

def items_in(cell: Items, item: Descriptor) -> list[Any]: ...
def changed_within(data: object, classes: tuple[type, ...], change: Callable[[Any], Any]) -> Any: ...
