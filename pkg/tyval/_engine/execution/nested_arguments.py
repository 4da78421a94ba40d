"""The form of an argument for a record or a collection, and the leaves to hand to the plan."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import ShapeError
from tyval._base.limits import exceeded
from tyval._core.columns.column import Column
from tyval._core.values.nested import OutOfSteps
from tyval._core.values.value import Box
from tyval._interop.forms import Form, as_column, classify, is_array_like, is_missing
from tyval._interop.masks import is_array
from tyval._interop.nested import layout_of, leaves_from_cells
from tyval._language.types.base import Type, is_collection, tensor_of
from tyval._language.types.scalars import HOST, JSON, STR

if TYPE_CHECKING:
    from tyval._core.runs.run import Run
    from tyval._interop.nested import AdapterTo


def read_value(run: Run, value: Any, type_: Type, name: str, adapter_to: AdapterTo) -> tuple[list[Any], bool]:
    """The leaves of one Python value, and whether there is a None anywhere in it."""
    try:
        cells, has_none = layout_of(type_, name, adapter_to).cells_of(run, value)
    except (OutOfSteps, MemoryError) as passed:
        field = "steps" if isinstance(passed, OutOfSteps) else "memory"
        raise exceeded(run.settings.limits, field, f"reading the input {name}".rstrip()) from None  # type: ignore[arg-type]
    leaves = leaves_from_cells(cells, type_)
    return leaves, has_none or any(leaf is None for leaf in leaves)


def is_one_value(value: Any, declared: Type) -> bool:
    """As opposed to a column of them, or to text or JSON that spells one."""
    if declared.has_tensor or isinstance(value, str | Box):
        return False
    if isinstance(value, tuple) or not is_array_like(value, declared):
        return True
    if not is_collection(declared) or isinstance(value, Column):
        return False
    # A flat array fills a list, as it does a vec.
    column = as_column(value)
    if column.type is HOST and column.size:
        return (
            column.ndim == 1
            and not any(map(_has_items, column.values[:_ROWS_LOOKED_AT]))
            and any(item is not None for item in column.values[:_ROWS_LOOKED_AT])
        )
    return (
        column.ndim == 1
        and not (column.type._nests or column.type is HOST or column.type.kind == "vec")
        and _is_like_items(column.type, declared)
    )


_ROWS_LOOKED_AT = 1000


def _has_items(item: object) -> bool:
    return isinstance(item, list | tuple | set | frozenset | dict) or is_array(item)


def _is_like_items(element: Type, declared: Type) -> bool:
    return declared.kind != "dict" and not declared.part._nests


def column_argument(value: Any, declared: Type, read: Type) -> tuple[Form, list[Any]]:
    """For all that `is_one_value` is not."""
    if is_missing(value):
        return Form(read, declared.has_tensor, nullable=True, read=read), [None] * read._leaves
    if isinstance(value, Box | str):
        if declared.has_tensor:
            raise ShapeError(f"expected {declared}, got one {type(value).__name__}")
        form, given = classify(value, STR if type(value) is str else JSON, is_lenient=False)
        return form._replace(read=read), [given]
    if isinstance(value, list | tuple):
        value = _objects(value, max(1, len(declared.shape)))
    column = as_column(value) if is_array_like(value, None) else value
    form, given = classify(column, tensor_of(HOST, declared.shape), is_lenient=False)
    return form._replace(read=read), [given]


def _objects(rows: Any, rank: int) -> Any:
    """Nested lists as an array of that many axes, whatever their items are."""
    if rank == 1 or not all(isinstance(row, list | tuple) for row in rows) or not rows:
        return np.fromiter(rows, object, len(rows))
    inner = [_objects(row, rank - 1) for row in rows]
    if len({row.shape for row in inner}) > 1:
        raise ShapeError("the rows have different lengths")
    return np.stack(inner)
