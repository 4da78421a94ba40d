from collections.abc import Callable
from typing import Any, NamedTuple, Self, final

from numpy.typing import DTypeLike, NDArray

from tyval._core.columns.column import Column
from tyval._language.types.base import Type

class Field(NamedTuple):
    format: str
    name: str
    extension: str | None
    children: tuple[Field, ...]
    dictionary: Field | None
    is_ordered: bool

@final
class Imported:
    length: int
    offset: int
    buffer_count: int
    may_have_nulls: bool
    dictionary: Imported
    def child(self, position: int) -> Imported: ...
    def buffer(self, position: int, dtype: DTypeLike, start: int, count: int) -> NDArray[Any]: ...

def texts_of(column: Column) -> list[Any]: ...
def read_array(schema_capsule: object, array_capsule: object) -> tuple[Field, list[Imported]]: ...
def read_stream(capsule: object) -> tuple[Field, list[Imported]]: ...

@final
class Exported:
    def __new__(
        cls,
        format: str,
        length: int,
        null_count: int,
        buffers: tuple[NDArray[Any] | None, ...],
        children: dict[str, Exported] | None = None,
        levels: Exported | None = None,
    ) -> Self: ...
    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]: ...

def text_layout(column: Column) -> tuple[str, tuple[NDArray[Any], ...]]: ...
def read_flat(
    producer: Any,
    type_of: Callable[[bytes], tuple[Type, Any] | None],
    enum_of: Callable[..., Type | None] | None = None,
) -> Column | None: ...
