"""Handing matrices to NumPy in the forms that reach BLAS, and to our own kernels in theirs."""

from __future__ import annotations

import math
import platform
from typing import TYPE_CHECKING

import numpy as np

from tyval._core.runs.run import ieee_defaults
from tyval._engine.host.arrays import require_memory
from tyval._interop.masks import Array

if TYPE_CHECKING:
    from tyval._core.runs.run import Run

IS_X86 = platform.machine().lower() in ("x86_64", "amd64")


def product_shape(left: Array, right: Array) -> tuple[int, ...]:
    batch = left.shape[:-2]
    if right.ndim > 2 and right.shape[:-2] != batch:
        batch = np.broadcast_shapes(batch, right.shape[:-2])
    return (*batch, left.shape[-2], right.shape[-1])


def merge_batches(run: Run, left: Array, right: Array) -> tuple[Array, Array]:
    """Where a whole batch meets one matrix, the same product as that of two matrices."""
    if max(left.ndim, right.ndim) == 2 or math.prod(right.shape[:-2]) != 1:
        return left, right
    if not left.flags.c_contiguous:
        require_memory(run, left.shape, left.itemsize)
    return left.reshape(math.prod(left.shape[:-1]), left.shape[-1]), right.reshape(right.shape[-2:])


def stacks_for_kernel(run: Run, left: Array, right: Array) -> tuple[Array, Array]:
    """The same product, of two stacks with the same batch axes."""
    left, right = merge_batches(run, left, right)
    batch = product_shape(left, right)[:-2]
    left, right = (m if m.shape[:-2] == batch else np.broadcast_to(m, batch + m.shape[-2:]) for m in (left, right))
    return left, right


def blas_product(run: Run, left: Array, right: Array) -> Array:
    shape = product_shape(left, right)
    require_memory(run, shape, left.itemsize)
    run.spend(math.prod(shape) * left.shape[-1] * left.itemsize / 64 + 100 * math.prod(shape[:-2]))
    left, right = merge_batches(run, left, right)
    with np.errstate(all="ignore"), ieee_defaults():
        totals: Array = np.matmul(_in_blas_layout(run, left), _in_blas_layout(run, right))
    return totals.reshape(shape)


def _in_blas_layout(run: Run, array: Array) -> Array:
    """BLAS takes rows or columns that are contiguous and do not overlap. For the rest NumPy has a slow loop."""
    (rows, columns), (down, across), size = array.shape[-2:], array.strides[-2:], array.itemsize
    by_rows = across == size and down >= columns * size and down % size == 0
    by_columns = down == size and across >= rows * size and across % size == 0
    if array.flags.aligned and (by_rows or by_columns or array.flags.c_contiguous):
        return array
    require_memory(run, array.shape, size)
    return array.copy()
