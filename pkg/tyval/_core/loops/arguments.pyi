from typing import Self, final

from tyval._core.values.nested import Layout

@final
class NestedArgument:
    @property
    def class_(self) -> type | None: ...
    def __new__(cls, layout: Layout, ports: list[tuple[int, bool]], class_: type | None) -> Self: ...

MOST_RESULT_CELLS: int

@final
class NestedResult:
    def __new__(cls, layout: Layout, ports: list[tuple[int, bool]]) -> Self: ...
