"""Exact products of integer matrices: kernels for bytes, and float BLAS on values small enough that nothing rounds."""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING

import numpy as np

from tyval._base.errors import overflow_at
from tyval._core.kernels.sequences.products import multiply_in_order
from tyval._engine.host.arrays import convert_array, from_values, require_memory
from tyval._engine.host.blas import IS_X86, blas_product, product_shape, stacks_for_kernel
from tyval._engine.lower.routines import compound
from tyval._interop.masks import Array
from tyval._language.types.scalars import F32, F64, I32, integer_range

if TYPE_CHECKING:
    from tyval._core.runs.run import Run
    from tyval._language.types.base import Type

_PASS_WORK = 15_000
_DIGIT_BITS = 16
_DIGIT_MASK = (1 << _DIGIT_BITS) - 1
_TERMS_AT_ONCE = 1 << 53 - 2 * _DIGIT_BITS


def extent(array: Array) -> tuple[int, int]:
    """A range that holds 0 and every element."""
    if not array.dtype.names:
        return int(array.min(initial=0)), int(array.max(initial=0))
    low, high = extent(array["hi"])
    return low << 64, high << 64 | int(array["lo"].max(initial=0))


def total_range(left: tuple[int, int], right: tuple[int, int], depth: int) -> tuple[int, int]:
    """A range that holds every partial total, given the operands' extents."""
    corners = [a * b for a in left for b in right]
    return min(corners) * depth, max(corners) * depth


def holds(type_: Type, span: tuple[int, int]) -> bool:
    low, high = integer_range(type_)
    return low <= span[0] and span[1] <= high


def suits_byte_kernel(depth: int, element: Type, result: Type, overflow: str) -> bool:
    """Whether totals that wrap at 32 bits give the result. Only on x86 are the kernels quicker than BLAS."""
    if element.bits != 8 or result.bits > 64 or not (depth and IS_X86):
        return False
    span = total_range(integer_range(element), integer_range(element), depth)
    return (overflow == "wrap" and result.bits <= 32) or (holds(I32, span) and holds(result, span))


def byte_product(run: Run, left: Array, right: Array, element: Type, result: Type) -> Array:
    shape = product_shape(left, right)
    require_memory(run, shape, max(4, result.dtype.itemsize))
    # A tile costs as much with few columns as with all, and packing the right side as much as some more rows.
    run.spend(math.prod(shape[:-2]) * (shape[-2] + 16) * (shape[-1] + 16) * (left.shape[-1] + 16) / 16)
    if left.strides[-1] != 1:
        require_memory(run, left.shape, 1)
        left = np.ascontiguousarray(left)
    left, right = stacks_for_kernel(run, left, right)
    totals = np.empty(product_shape(left, right), np.int32)
    multiply_in_order(compound(f"product_{element}"), False, run, left, right, totals)
    return totals.astype(result.dtype, copy=False).reshape(shape)


def exact_product(run: Run, left: Array, right: Array, element: Type, result: Type, overflow: str, name: str) -> Array:
    """The policy acts on the exact total, and on nothing before it."""
    extents = extent(left), extent(right)
    span = total_range(*extents, left.shape[-1])
    largest = max(abs(bound) for bound in (*span, *extents[0], *extents[1]))
    if largest <= 2**53 and holds(result, span):
        carrier = F32 if largest <= 2**24 else F64
        operands = (convert_array(run, operand, element, carrier, "fit") for operand in (left, right))
        totals = blas_product(run, *operands)
        return convert_array(run, totals, carrier, result) if result.bits > 64 else totals.astype(result.dtype)

    digits = _total_digits(run, _digits(run, left, extents[0]), _digits(run, right, extents[1]), result)
    kept = -(-result.bits // _DIGIT_BITS)
    words = np.moveaxis(digits[:kept], 0, -1).astype(np.uint16, order="C")
    totals = (words.astype(np.uint8) if result.bits == 8 else words).view(result.dtype)[..., 0]
    if overflow == "wrap":
        return totals
    # A total fits if all the bits from the result's sign upwards are copies of its own sign.
    is_negative = digits[-1] < 0
    fill = np.where(is_negative & result.signed, _DIGIT_MASK, 0)
    place, shift = divmod(result.bits - result.signed, _DIGIT_BITS)
    outside = (digits[place] >> shift != fill >> shift) | (digits[place + 1 : -1] != fill).any(0)
    outside |= digits[-1] != -(fill & 1)
    if overflow == "raise" and outside.any():
        raise overflow_at(result, name, int(outside.argmax()), outside.shape)
    totals[outside] = from_values(run, integer_range(result), result)[np.where(is_negative[outside], 0, 1)]
    return totals


def _digits(run: Run, array: Array, span: tuple[int, int]) -> list[Array]:
    """The fewest digits that hold the elements, as f64, from the lowest. Only the last may be negative."""
    is_signed = span[0] < 0
    count = max(1, -(-(max(~span[0], span[1]).bit_length() + is_signed) // _DIGIT_BITS))
    require_memory(run, (count, *array.shape), 8)
    if count == 1 and not array.dtype.names:
        return [array.astype(np.float64)]
    words = np.ascontiguousarray(array)[..., None].view(np.uint16)
    top = words[..., count - 1].view(np.int16 if is_signed else np.uint16)
    return [words[..., at].astype(np.float64) for at in range(count - 1)] + [top.astype(np.float64)]


def _total_digits(run: Run, left: list[Array], right: list[Array], result: Type) -> Array:
    """Long multiplication. The last digit, which lies beyond the result's width, carries the sign and all above."""
    shape = (max(len(left) + len(right), result.bits // _DIGIT_BITS + 2), *product_shape(left[0], right[0]))
    require_memory(run, shape, 8)
    run.spend(_PASS_WORK * (len(left) * len(right) + shape[0]))
    digits = np.zeros(shape, np.int64)
    for start in range(0, left[0].shape[-1], _TERMS_AT_ONCE):
        terms = slice(start, start + _TERMS_AT_ONCE)
        for (i, a), (j, b) in itertools.product(enumerate(left), enumerate(right)):
            digits[i + j] += blas_product(run, a[..., terms], b[..., terms, :]).astype(np.int64)
        for digit, following in itertools.pairwise(digits):
            following += digit >> _DIGIT_BITS
            digit &= _DIGIT_MASK
    return digits
