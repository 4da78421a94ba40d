from collections.abc import Callable
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from tyval._core.loops.scalar import ScalarPlan
from tyval._core.runs.run import Settings
from tyval._core.values.value import Descriptor

def survey_objects(
    column: NDArray[Any],
    missing: tuple[object, ...],
    nan_is_missing: bool,
    holders: tuple[type, ...],
    holds_none: Callable[[Any], bool],
) -> tuple[NDArray[Any] | None, list[Any], int, int]: ...
def missing_strings(column: NDArray[Any]) -> NDArray[Any]: ...
def has_surrogates(column: NDArray[Any]) -> bool: ...
def pack_text(column: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]: ...
def pack_lists(column: NDArray[Any], dtype: np.dtype[Any]) -> tuple[NDArray[Any], NDArray[Any]]: ...
def with_text_as(column: NDArray[Any], class_: type[str]) -> NDArray[Any]: ...
def boxed(column: NDArray[Any], descriptor: Descriptor) -> NDArray[Any]: ...
def split_rows(
    column: NDArray[Any], layouts: dict[str | None, tuple[int, int, int]], width: int, variant_class: type
) -> tuple[NDArray[Any], list[list[Any]], int]: ...
def join_rows(
    tags: list[int | None], layouts: list[tuple[str | None, int, int]], fields: list[list[Any]], variant_class: type
) -> NDArray[Any]: ...

@final
class ObjectAdapter:
    def __init__(
        self,
        settings: Settings,
        sources_of: Callable[[type], list[Descriptor]],
        plan_from: Callable[[Descriptor], ScalarPlan],
        explain: Callable[[Any], tuple[Any, int]],
    ) -> None: ...
    def __call__(self, given: object) -> tuple[Any, int]: ...
