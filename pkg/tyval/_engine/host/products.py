"""Products of stacks of matrices: None, and the choice between BLAS, exact integers and an explicit accumulator."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from tyval._base.errors import EvalError, ShapeError, UnsupportedError
from tyval._core.kernels.dispatch import Routine
from tyval._core.kernels.sequences.products import INTEGER_STEP, multiply_in_order
from tyval._engine.host.arrays import cast_array, convert_array, first_failing, require_memory, scalar_at
from tyval._engine.host.blas import IS_X86, blas_product, merge_batches, product_shape, stacks_for_kernel
from tyval._engine.host.integer_products import (
    byte_product,
    exact_product,
    extent,
    holds,
    suits_byte_kernel,
    total_range,
)
from tyval._engine.host.operations import operation
from tyval._engine.host.totals import check_accumulator, rounding_step
from tyval._engine.lower.routines import UNDERFLOW, compound
from tyval._interop.masks import Array, split_mask, with_mask
from tyval._language.ir.nodes import CastOptions, Node
from tyval._language.types.catalog import widens
from tyval._language.types.dims import shape_text
from tyval._language.types.scalars import C64, F32, F64, I8, I128, integer_range, is_narrow

if TYPE_CHECKING:
    from collections.abc import Callable

    from tyval._core.runs.run import Run
    from tyval._language.types.base import Type

Multiply: TypeAlias = "Callable[[Run, Node, Array, Array], Array]"
"""The product of two plain stacks of matrices whose shapes agree, for a `matmul` or `conv` node."""

_ROWS_WORTH_A_COPY = 256
# Other processors call a result tiny before rounding it, and the UNDERFLOW flag means after.
_HAS_OUR_UNDERFLOW = IS_X86


def working_type(element: Type) -> Type:
    """A type that the processor has, and that holds every value of `element`."""
    return element if not is_narrow(element) else {"float": F32, "complex": C64}.get(element.kind, I8)


def widened(run: Run, tensor: Array, element: Type) -> Array:
    """The tensor in its `working_type`."""
    if not is_narrow(element):
        return tensor
    data, mask = split_mask(tensor)
    # Converting in the order of memory keeps a transposed operand from being gathered.
    order = sorted(range(data.ndim), key=lambda axis: -abs(data.strides[axis]))
    wide = convert_array(run, data.transpose(order), element, working_type(element))
    return with_mask(wide.transpose([order.index(axis) for axis in range(data.ndim)]), mask)


def multiply_numbers(run: Run, node: Node, left: Array, right: Array) -> Array:
    element, result = working_type(node.args[0].type.element), node.type.element
    acc, overflow = node.attr.acc, node.attr.overflow
    if result.kind != "integer":
        return blas_product(run, left, right) if acc is None else _rounding(run, node, left, right, element)
    check_accumulator(result)
    if suits_byte_kernel(left.shape[-1], element, result, overflow):
        return byte_product(run, left, right, element, result)
    # The order of the terms cannot show in a total that wraps, or that never leaves its type.
    if acc is None or overflow == "wrap" or holds(result, total_range(extent(left), extent(right), left.shape[-1])):
        return exact_product(run, left, right, element, result, overflow, node.op.name)
    if max(element.bits, result.bits) > 64:
        raise UnsupportedError(f"{node.op.name} cannot watch each step of a 128-bit total for overflow; leave out acc")
    bounds = [*integer_range(result), overflow == "saturate"]
    step = Routine("integer_step", INTEGER_STEP, b"".join(n.to_bytes(16, "little", signed=True) for n in bounds))
    return convert_array(run, _in_order(run, node, step, left, right, element, I128), I128, result)


def _rounding(run: Run, node: Node, left: Array, right: Array, element: Type) -> Array:
    acc = node.attr.acc
    if acc is F64 or (acc is F32 and (element is F32 or widens(element, F32))):
        earlier, run.flags = run.flags, 0
        totals = _in_order(run, node, None, left, right, element, acc)
        if _HAS_OUR_UNDERFLOW or not run.flags & UNDERFLOW:
            run.flags |= earlier
            return totals
        run.flags = earlier
    totals = _in_order(run, node, rounding_step(acc, node.attr.overflow), left, right, element, F64)
    return cast_array(run, totals, F64, CastOptions(acc, "nearest_even", "ieee"))


def _in_order(
    run: Run, node: Node, step: Routine | None, left: Array, right: Array, element: Type, held: Type
) -> Array:
    """Totals of type `held`, by a kernel for one step, or else by the processor's own fused multiply-add."""
    shape = product_shape(left, right)
    require_memory(run, shape, held.dtype.itemsize)
    # The kernels take a row of totals at a time, and a short one costs as much as a whole vector.
    rows = math.prod(shape[: -2 if shape[-1] == 1 else -1])
    run.spend((math.prod(shape) + 16 * rows) * (left.shape[-1] + 1) * (16 if step else 0.3))
    left, right = (
        operand if element is held and operand.flags.aligned else convert_array(run, operand, element, held)
        for operand in merge_batches(run, left, right)
    )
    if left.shape[-2] >= _ROWS_WORTH_A_COPY and right.strides[-1] != right.itemsize:
        # The kernel gathers the right side again for each block of rows.
        require_memory(run, right.shape, right.itemsize)
        right = np.ascontiguousarray(right)
    left, right = stacks_for_kernel(run, left, right)
    merged = product_shape(left, right)
    routine = step or compound(f"product_{held}")

    def multiplied(a: Array, b: Array) -> Array | None:
        out = totals = np.zeros((*a.shape[:-1], b.shape[-1]), held.dtype)
        if b.shape[-1] == 1:
            # The kernels run along a row of totals, so one column is better taken as one row.
            a, b, out = b.mT, a.mT, totals.mT
        return totals if multiply_in_order(routine, step is not None, run, a, b, out) else None

    if (totals := multiplied(left, right)) is not None:
        return totals.reshape(shape)
    place: list[slice] = []

    def fails(part: slice) -> bool:
        *matrix, rows, columns = [*place, part, *[slice(None)] * len(merged)][: len(merged)]
        return multiplied(left[(*matrix, rows)], right[(*matrix, slice(None), columns)]) is None

    for length in merged:
        place.append(first_failing(length, fails))
    index = np.unravel_index(np.ravel_multi_index([part.start for part in place], merged), shape)
    message = f"{node.attr.acc} overflow in a running total of {node.op.name}; use a wider accumulator"
    raise EvalError(message, index=tuple(map(int, index)))


def product(run: Run, node: Node, left: Array, right: Array, multiply: Multiply) -> Array:
    """A total is None if any of its terms is. Such totals are computed from zeros, so that they cannot fail."""
    operands, holes = [], []
    for tensor, axis in (left, -1), (right, -2):
        data, mask = split_mask(tensor)
        if mask is not None:
            require_memory(run, data.shape, data.itemsize)
            holes.append(mask.any(axis, keepdims=True))
            data = np.where(holes[-1], np.zeros((), data.dtype), data)
        operands.append(data)
    totals = multiply(run, node, *operands)
    if not holes:
        return totals
    is_none = np.broadcast_to(holes[0] | holes[-1], totals.shape).copy()
    totals[is_none] = np.zeros((), totals.dtype)
    return with_mask(totals, is_none)


@operation("matmul")
def matmul(run: Run, node: Node, a: Array, b: Array, multiply: Multiply = multiply_numbers) -> Any:
    inner = a.shape[-1], b.shape[-min(b.ndim, 2)]
    batches = zip(a.shape[-3::-1] * (a.ndim > 2), b.shape[-3::-1] * (b.ndim > 2), strict=False)
    for pair in (inner, *(pair for pair in batches if 1 not in pair)):
        if pair[0] != pair[1]:
            shapes = f"{shape_text(a.shape)} by {shape_text(b.shape)}"
            raise ShapeError(f"cannot multiply {shapes}: {pair[0]} is not {pair[1]}")
    left, right = (widened(run, tensor, node.args[0].type.element) for tensor in (a, b))
    left, right = left[None] if a.ndim == 1 else left, right[:, None] if b.ndim == 1 else right

    def without_added_axes(index: tuple[int, ...]) -> tuple[int, ...]:
        return index[:-2] + index[-2:-1] * (a.ndim > 1) + index[-1:] * (b.ndim > 1)

    try:
        totals = product(run, node, left, right, multiply)
    except EvalError as error:
        error.index = without_added_axes(error.index or ()) or None
        raise
    if not node.type.shape:
        return scalar_at(totals, (0, 0), node.type.element)
    return totals.reshape(without_added_axes(totals.shape))
