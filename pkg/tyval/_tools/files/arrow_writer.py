"""Columns as Arrow's tables.

A type that Arrow lacks is stored as one that holds its values, and named in the field's metadata. So other tools read
the right values, and tyval the right type.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from tyval._api.origins import Origin
from tyval._api.precision.casts import cast
from tyval._base.errors import shorten
from tyval._core.runs.run import Run
from tyval._engine.execution.runner import DEFAULT_SETTINGS, adapt
from tyval._interop.exporters import to_arrow
from tyval._interop.importers import import_array
from tyval._interop.masks import split_mask
from tyval._interop.nested_results import gives_arrow
from tyval._language.types.base import Type, record_of
from tyval._language.types.family import levels_of
from tyval._language.types.scalars import F16, F32, I8, STR, U8, is_narrow, is_real
from tyval._tools.files.arrow_reader import TYPE_KEY, has_part
from tyval._tools.files.spelling import spelled
from tyval._tools.files.table import Column, common_rows
from tyval._tools.files.tensors import FileError

if TYPE_CHECKING:
    from collections.abc import Iterator


def arrow_tables(batches: Iterator[list[Column]]) -> tuple[Any, Iterator[Any]]:
    """The schema, and a table for each batch."""
    first = _arrow_table(next(batches))

    def tables() -> Iterator[Any]:
        yield first
        for table in map(_arrow_table, batches):
            if table.schema != first.schema:
                raise FileError("rows of different shapes do not fit one column of this format; write JSON Lines")
            yield table

    return first.schema, tables()


def _arrow_table(batch: list[Column]) -> Any:
    fields, arrays = zip(*(column.original or _arrow_column(column) for column in common_rows(batch)), strict=True)
    return pa.table(list(arrays), schema=pa.schema(fields))


def _arrow_column(column: Column) -> tuple[Any, Any]:
    element, shape = column.element, column.values.shape
    if 0 in shape[1:]:
        raise FileError(f"the output {shorten(column.name)} has rows with no elements; write .npz")
    values, stored = column.values.reshape(-1), element
    if element.kind in ("complex", "json") or element.bits > 64 or (element._nests and not _fits(element)):
        values, stored = spelled(column._replace(values=values), None), STR
    elif is_real(element) and is_narrow(element) and element is not F16:
        stored = F32 if element.kind == "float" else I8 if element.signed else U8
        values = cast(values, stored, source=element)

    array = _arrow_array(values, stored)
    for size in reversed(shape[1:]):
        array = pa.FixedSizeListArray.from_arrays(array, size)
    is_plain = stored is element and not levels_of(element)
    return pa.field(column.name, array.type, metadata=None if is_plain else {TYPE_KEY: str(element)}), array


def _fits(element: Type) -> bool:
    """Parquet has no struct without fields."""
    return gives_arrow("pyarrow", element) and not has_part(element, record_of({}))


def _arrow_array(values: Any, element: Type) -> Any:
    if element._nests:
        return Origin("pyarrow").columns({"": values}, {"": element})[""]
    if element._family:
        return pa.array(to_arrow(adapt(Run(DEFAULT_SETTINGS), import_array(values), element), element))
    data, mask = split_mask(import_array(values))
    mask = None if mask is None else np.ascontiguousarray(mask)
    if element.kind not in ("str", "bytes", "vec"):
        return pa.array(data.astype(element.dtype, copy=False), mask=mask)
    types_ = {"str": pa.string(), "bytes": pa.binary()}
    return pa.array(data.tolist(), types_.get(element.kind) or pa.list_(pa.from_numpy_dtype(element.part.dtype)), mask)
