"""The form of an argument for a record or a collection, and the leaves to hand to the plan."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import ShapeError
from tyval._base.limits import exceeded
from tyval._core.columns.column import Column
from tyval._core.values.nested import OutOfSteps
from tyval._core.values.value import Box
from tyval._interop.forms import Form, as_column, classify, is_array_like, is_missing, survey
from tyval._interop.masks import either, is_masked
from tyval._interop.nested import layout_of, leaves_from_cells
from tyval._interop.structured import NumpySource
from tyval._language.types.base import Type, is_collection, is_nested, tensor_of
from tyval._language.types.dims import shape_text
from tyval._language.types.scalars import HOST, JSON, STR

if TYPE_CHECKING:
    from collections.abc import Callable

    from tyval._core.runs.run import Run
    from tyval._interop.nested import AdapterTo


_ROWS_LOOKED_AT, _DEEPEST = 1000, 200
_NOT_SPELLED = ("bool", "integer", "float", "record", "dict", "tuple")


def read_value(run: Run, value: Any, type_: Type, name: str, adapter_to: AdapterTo) -> tuple[list[Any], bool]:
    """The leaves of one Python value, and whether there is a None anywhere in it."""
    try:
        cells, has_none = layout_of(type_, name, adapter_to).cells_of(run, _plain(value))
    except (OutOfSteps, MemoryError) as passed:
        field = "steps" if isinstance(passed, OutOfSteps) else "memory"
        raise exceeded(run.settings.limits, field, f"reading the input {name}".rstrip()) from None  # type: ignore[arg-type]
    leaves = leaves_from_cells(cells, type_)
    return leaves, has_none or any(leaf is None for leaf in leaves)


def _plain(value: Any) -> Any:
    """With dicts for the rows of structured arrays."""
    if not (isinstance(value, np.void | np.ndarray) and value.dtype.names):
        return value
    if isinstance(value, np.ndarray) and value.ndim:
        return list(map(_plain, value))
    return {name: _plain(value[name]) for name in value.dtype.names}


def column_for(value: Any, declared: Type) -> Column | None:
    """The argument as a column of records or collections. None if it is one value, or text or JSON that spells one."""
    if isinstance(value, list | tuple):
        is_rows = declared.has_tensor or (declared.kind == "record" and isinstance(value, list))
        return Column(_objects(value, max(1, len(declared.shape)))) if is_rows else None
    if not is_array_like(value, declared.element):
        return None
    column = as_column(value)
    return None if column is not value and _holds_items(column, declared) else column


def _holds_items(column: Column, declared: Type) -> bool:
    """Whether an array fills one list, as it does one vec, since its rows are no deeper than the list's items."""
    if declared.kind not in ("list", "set"):
        return False
    item, depth = declared, 0
    while item.kind in ("list", "set", "vec"):
        item, depth = item.part, depth + 1
    if column.source is not None and not column.is_strided:
        return bool(column.source.depth < depth)
    if column.type is HOST:
        depths = [own for row in column.values.flat[:_ROWS_LOOKED_AT] if (own := _depth_of(row, item)) is not None]
        return bool(depths) and column.ndim + max(depths) <= depth
    # Text for items that are no text is JSON, which spells a list in each row.
    is_json = column.type is STR and column.ndim == 1 and (depth > 1 or item.kind in _NOT_SPELLED)
    return column.ndim + (column.type.kind == "vec") <= depth and not is_json


def _depth_of(row: Any, item: Type) -> int | None:
    """How many lists are around the first item in an object. None if there is no item to tell by."""
    depth = 0
    while depth < _DEEPEST and (isinstance(row, list | set | frozenset) or _is_sequence(row, item)):
        row, depth = next((inner for inner in row if inner is not None), None), depth + 1
    return None if is_missing(row) or (type(row) is float and row != row) else depth


def _is_sequence(row: Any, item: Type) -> bool:
    if isinstance(row, tuple):
        return item.kind not in ("tuple", "record")
    return isinstance(row, np.ndarray) and row.ndim > 0


def column_argument(column: Column, declared: Type, read: Type) -> tuple[Form, list[Any]]:
    """For an input of any type. `read` is its element type, without the fields that the program does not read."""
    source, rank = column.source, len(declared.shape) or 1
    if source is None and column.is_strided and column.ndim > rank and is_collection(read) and column.type is not HOST:
        source = NumpySource(
            np.ma.array(column.values, mask=np.ma.nomask if column.mask is None else column.mask),
            _typed_as(column),
            rank,
        )
    elif source is None:
        form, given = classify(column, tensor_of(HOST, declared.shape), is_lenient=False)
        return form._replace(read=read), [given]
    if source.refusal and not (is_nested(read) or read in (JSON, STR)):
        raise source.refusal
    # pandas' columns can hold None whatever their values are, and say so by nulls that are all False.
    element, leaves = source.leaves(read, is_nullable=column.nulls is not None)
    if declared.has_tensor and leaves[0].ndim != rank:
        raise ShapeError(f"expected {declared}, got shape {shape_text(leaves[0].shape)}")
    leaves = [_with_missing_objects(leaf) for leaf in leaves]
    has_mask = any(map(is_masked, leaves))
    return Form(element, True, has_mask, True, has_mask, read), leaves


def _typed_as(column: Column) -> Callable[[Any], Column]:
    element, has_nulls = column.type, column.nulls is not None
    return lambda part: Column(part.data, np.ma.getmaskarray(part) if has_nulls else None, element)


def _with_missing_objects(leaf: Column) -> Column:
    return leaf.with_nulls(either(leaf.nulls, survey(leaf.values, None)[0])) if leaf.type is HOST else leaf


def spelled_argument(value: Any, declared: Type, read: Type) -> tuple[Form, list[Any]] | None:
    """For text or JSON that spells one value, and for None in place of a tensor. Otherwise None."""
    if declared.has_tensor and is_missing(value):
        return Form(read, True, nullable=True, read=read), [None] * read._leaves
    if declared.has_tensor:
        raise ShapeError(f"expected {declared}, got one {type(value).__name__}")
    if not isinstance(value, Box | str):
        return None
    form, given = classify(value, STR if type(value) is str else JSON, is_lenient=False)
    return form._replace(read=read), [given]


def _objects(rows: Any, rank: int) -> Any:
    """Nested lists as an array of that many axes, whatever their items are."""
    if rank == 1 or not all(isinstance(row, list | tuple) for row in rows) or not rows:
        return np.fromiter(rows, object, len(rows))
    inner = [_objects(row, rank - 1) for row in rows]
    if len({row.shape for row in inner}) > 1:
        raise ShapeError("the rows have different lengths")
    return np.stack(inner)
