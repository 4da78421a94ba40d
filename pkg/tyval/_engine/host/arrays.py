"""Tensors at run time. One is an ndarray of its type's dtype, or a `Column` if it may have None in it."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import ShapeError
from tyval._base.limits import exceeded
from tyval._core.loops.blocks import map_columns
from tyval._core.values.value import Box, describe
from tyval._interop.importers import import_array
from tyval._interop.libraries import is_numpy_masked
from tyval._interop.masks import Array, is_masked, read_only, rearranged, split_mask, values_of, with_mask
from tyval._language.ir.nodes import CastOptions, Node
from tyval._language.ops import OPS
from tyval._language.types.base import Type
from tyval._language.types.dims import shape_text
from tyval._language.types.family import to_physical
from tyval._language.types.scalars import C128, F64, is_custom, is_heap

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from tyval._core.loops.blocks import BlockPlan
    from tyval._core.runs.run import Run


_ROW_WORK, _ELEMENT_WORK = 4000, 5


def require_memory(run: Run, shape: Sequence[int], itemsize: int) -> None:
    limits = run.settings.limits
    # An empty tensor counts by its other axes, which NumPy must describe and may walk.
    if math.prod(filter(None, shape)) * itemsize > (limits.memory or 2**62):
        raise exceeded(limits, "memory", f"a tensor of shape {shape_text(tuple(shape))}")


def text_bytes(tensor: Array) -> int:
    """About what a copy takes beyond its buffer."""
    return int(np.strings.str_len(values_of(tensor)).sum()) if tensor.dtype.kind == "T" else 0


def first_failing(count: int, fails: Callable[[slice], bool]) -> slice:
    """The first of `count` independent parts that fails, given that one does."""
    start, stop = 0, count
    while stop - start > 1:
        middle = (start + stop) // 2
        start, stop = (start, middle) if fails(slice(start, middle)) else (middle, stop)
    return slice(start, stop)


def convert_array(run: Run, array: Any, source: Type, target: Type, mode: str = "convert") -> Array:
    """Each element through an adapter. `mode` is `convert`, or `fit` to raise no flags."""
    converted: Array = map_columns(_plan_for(mode, source, target), run, [array])[0]
    return converted


def cast_array(run: Run, array: Array, source: Type, options: CastOptions) -> Array:
    made: Array = map_columns(_plan_for("cast", source, options.target, options), run, [array])[0]
    return made


@functools.lru_cache(maxsize=256)
def _plan_for(conversion: str, source: Type, target: Type, options: CastOptions | None = None) -> BlockPlan:
    from tyval._engine.lower.group_plans import lower_single

    return lower_single(Node(OPS[conversion], (Node(OPS["param"], (), source),), target, options))


@functools.lru_cache(maxsize=64)
def binary_plan(name: str, element: Type, result: Type) -> BlockPlan:
    from tyval._engine.lower.group_plans import lower_single

    return lower_single(Node(OPS[name], (Node(OPS["param"], (), element),) * 2, result))


def from_values(run: Run, values: Sequence[Any], element: Type) -> Array:
    """A tensor of one axis from scalars that are None or exactly of the type."""
    if element._family:
        values, element = [to_physical(element, value) for value in values], element._physical
    items = np.fromiter(values, object, len(values))
    mask = np.array([value is None for value in values]) if any(value is None for value in values) else None
    if element._nests:
        return with_mask(items, mask)
    if element.kind == "registered":
        blank = np.zeros((), element.dtype)
        return with_mask(np.array([blank if value is None else value for value in values], element.dtype), mask)
    # The block loop reads an object column of any type, and writes that type's own storage.
    return with_mask(convert_array(run, items, element, element), mask)


def scalar_at(tensor: Array, index: tuple[int, ...], element: Type) -> Any:
    """One element as a Python value."""
    data, mask = split_mask(tensor)
    if mask is not None and mask[index]:
        return None
    if is_heap(element):
        return data[(*index, ...)] if element.kind == "registered" else data[index]
    holder = Box()
    holder._fill_bytes(describe(element), data[(*index, ...)].tobytes())
    return holder._unboxed()


def stack_rows(run: Run, rows: Array, type_: Type, leading: tuple[int, ...]) -> Array:
    """One tensor from an object array that has a tensor, or None, for each index of `leading`."""
    run.spend(_ROW_WORK * rows.size)
    present = [row for row in rows.flat if row is not None]
    if present:
        shape = present[0].shape
    else:
        rank = len(type_.shape) - len(leading)
        shape = tuple(dim if isinstance(dim, int) else 0 for dim in type_.shape[-max(rank, 1) :])
    for row in present:
        if row.shape != shape:
            raise ShapeError(f"the results have different shapes, {shape_text(shape)} and {shape_text(row.shape)}")
    require_memory(run, (rows.size, *shape), type_.dtype.itemsize)
    run.spend(_ELEMENT_WORK * rows.size * math.prod(shape))
    data = np.zeros((rows.size, *shape), type_.dtype)
    has_none = len(present) < rows.size or any(map(is_masked, present))
    mask = np.ones(data.shape, bool) if has_none else None
    for position, row in enumerate(rows.flat):
        if row is not None:
            if run.settings.limits.memory and data.dtype.kind == "T":
                run.spend(_ROW_WORK)
                run.hold(text_bytes(row))
            data[position], row_mask = split_mask(row)
            if mask is not None:
                mask[position] = False if row_mask is None else row_mask
    return with_mask(data.reshape(leading + shape), None if mask is None else mask.reshape(leading + shape))


def constant_tensor(run: Run, array: Array, element: Type) -> Array:
    """The tensor for an IR constant, whose elements may be literals that have yet to be rounded."""
    element = element._physical
    if is_numpy_masked(array):
        return rearranged(read_only, import_array(array))
    if array.dtype != element.dtype or (is_custom(element) and array.dtype.kind != "u"):
        if array.dtype == object and element.kind == "integer":
            array = convert_array(run, array, element, element)
        elif array.dtype == object:
            wide = C128 if element.kind == "complex" else F64
            array = convert_array(run, array.astype(wide.dtype), wide, element, "fit")
        else:
            array = convert_array(run, array, Type(array.dtype), element, "fit")
    return read_only(array)
