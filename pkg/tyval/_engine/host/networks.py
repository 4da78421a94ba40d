"""Matrix products, convolutions and pools. A result is None if any element that it reads is."""

from __future__ import annotations

import functools
import itertools
import math
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tyval._base.errors import EvalError, ShapeError
from tyval._core.loops.blocks import map_columns
from tyval._engine.host.arrays import binary_plan, convert_array, from_values, require_memory
from tyval._engine.host.operations import operation
from tyval._engine.host.products import Multiply, multiply_numbers, product, widened, working_type
from tyval._interop.masks import Array, split_mask, with_mask
from tyval._language.ir.nodes import Node
from tyval._language.types.scalars import BOOL, integer_range
from tyval._language.types.windows import conv_shape, pool_shape

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from tyval._core.runs.run import Run
    from tyval._language.types.base import Type
    from tyval._language.types.windows import Window

_PATCH_BYTES = 1 << 22
_PART_WORK = 50_000
_FOLDED_IN_TURN = 8


def _padded(run: Run, array: Array, kernel: Sequence[int], places: Sequence[int], window: Window, fill: Any) -> Array:
    """The array with room for every window."""
    sizes = zip(array.shape[2:], window.padding, places, window.stride, kernel, window.dilation, strict=True)
    lengths = [max(before + n, (count - 1) * s + (k - 1) * d + 1) for n, (before, _), count, s, k, d in sizes]
    if tuple(lengths) == array.shape[2:]:
        return array
    shape = (*array.shape[:2], *lengths)
    require_memory(run, shape, array.itemsize)
    made = np.full(shape, fill, array.dtype)
    middle = [slice(before, before + n) for n, (before, _) in zip(array.shape[2:], window.padding, strict=True)]
    made[(slice(None), slice(None), *middle)] = array
    return made


def _view(array: Array, shape: Sequence[int], strides: Sequence[int]) -> Array:
    # `as_strided` goes through a description of the dtype, which ml_dtypes' types do not survive.
    return as_strided(array.view(f"V{array.itemsize}"), shape, strides, writeable=False).view(array.dtype)


def _patches(run: Run, array: Array, kernel: Sequence[int], places: Sequence[int], window: Window, fill: Any) -> Array:
    """A view with the axes (batch, channel, *tap, *place)."""
    array = _padded(run, array, kernel, places, window, fill)
    steps = [
        stride * factor * (count > 1)
        for factors, counts in ((window.dilation, kernel), (window.stride, places))
        for stride, factor, count in zip(array.strides[2:], factors, counts, strict=True)
    ]
    return _view(array, (*array.shape[:2], *kernel, *places), (*array.strides[:2], *steps))


@operation("conv")
def conv(run: Run, node: Node, x: Array, weight: Array, multiply: Multiply = multiply_numbers, zero: Any = 0) -> Array:
    """The filters times a matrix of patches, which is laid out a few megabytes at a time."""
    window, element = node.attr, node.args[0].type.element
    shape = cast("tuple[int, ...]", conv_shape(x.shape, weight.shape, window))
    kernel, places, groups, depth = weight.shape[2:], shape[2:], window.groups, math.prod(weight.shape[1:])
    require_memory(run, shape, node.type.dtype.itemsize)
    filters = widened(run, weight, element).reshape(groups, shape[1] // groups, depth)
    data, mask = split_mask(widened(run, x, element))
    patches = _patches(run, data, kernel, places, window, zero)
    holes = None if mask is None else _patches(run, mask, kernel, places, window, False)
    totals = np.empty(shape, node.type.dtype)
    is_none = None if mask is None and split_mask(weight)[1] is None else np.empty(shape, bool)

    line = math.prod(places[1:])
    lines = max(1, _PATCH_BYTES // max(1, groups * depth * line * data.itemsize))
    images = max(1, lines // places[0])
    failures: dict[tuple[int, ...], EvalError] = {}
    for image, first in itertools.product(range(0, shape[0] if totals.size else 0, images), range(0, places[0], lines)):
        if failures and not first:
            break
        taken = (slice(image, image + images), *[slice(None)] * (1 + len(kernel)), slice(first, first + lines))
        target = (taken[0], slice(None), taken[-1])
        part = totals[target].shape
        flat = (part[0], groups, depth, part[2] * line)
        require_memory(run, flat, data.itemsize)
        run.spend(4 * math.prod(flat) + _PART_WORK)
        columns = with_mask(patches[taken].reshape(flat), None if holes is None else holes[taken].reshape(flat))
        try:
            made, made_mask = split_mask(product(run, node, filters, columns, multiply))
        except EvalError as error:
            if error.index is None:
                raise
            # A later part of this image may fail in an earlier channel.
            within = np.unravel_index(
                np.ravel_multi_index(error.index, (flat[0], groups, filters.shape[1], flat[3])), part
            )
            error.index = tuple(map(int, (within[0] + image, within[1], within[2] + first, *within[3:])))
            failures[error.index] = error
            continue
        totals[target] = made.reshape(part)
        if is_none is not None and made_mask is not None:
            is_none[target] = made_mask.reshape(part)
    if failures:
        raise failures[min(failures)]
    return with_mask(totals, is_none)


def fold_first_axis(run: Run, terms: Array, combine: Callable[[Array, Array], Array]) -> Array:
    """Combine one or more terms, in an order that depends only on how many there are."""
    if len(terms) <= _FOLDED_IN_TURN:
        return functools.reduce(combine, terms)
    half = len(terms) // 2
    require_memory(run, (half, *terms.shape[1:]), terms.itemsize)
    total = fold_first_axis(run, combine(terms[:half], terms[half : 2 * half]), combine)
    return combine(total, terms[-1]) if len(terms) % 2 else total


def _pooled(run: Run, array: Array, places: Sequence[int], window: Window, name: str, held: Type, fill: Any) -> Array:
    """Each window combined by a pointwise operation, one axis after another."""
    kernel, plan = window.kernel or (), binary_plan(name, held, held)
    array = _padded(run, array, kernel, places, window, fill)
    for axis, (taps, count, stride, dilation) in enumerate(
        zip(kernel, places, window.stride, window.dilation, strict=True), 2
    ):
        shape, strides = list(array.shape), list(array.strides)
        step = strides[axis]
        shape[axis], strides[axis] = count, step * stride
        terms = _view(array, (taps, *shape), (step * dilation, *strides))
        array = fold_first_axis(run, terms, lambda a, b: map_columns(plan, run, [a, b])[0])
    return array if array.flags.writeable else array.copy()


def _taps_within(window: Window, axis: int, places: int, low: int, high: int) -> Array:
    """For each place on a spatial axis, how many taps fall from `low` up to `high`."""
    taps, dilation = (window.kernel or ())[axis], window.dilation[axis]
    starts = np.arange(places) * window.stride[axis] - window.padding[axis][0]
    first, last = (np.clip(-((starts - bound) // dilation), 0, taps) for bound in (low, high))
    counts: Array = last - first
    return counts


@operation("max_pool", "avg_pool")
def _pool(run: Run, node: Node, x: Array) -> Array:
    name, window, element, result = node.op.name, node.attr, node.args[0].type.element, node.type.element
    shape = cast("tuple[int, ...]", pool_shape(name, x.shape, window))
    require_memory(run, [max(length, 1) for length in shape], result.dtype.itemsize)
    places, counts = shape[2:], []
    for axis, (length, (before, after)) in enumerate(zip(x.shape[2:], window.padding, strict=True)):
        bounds = (-before, length + after) if window.count_padding else (0, length)
        counts.append(_taps_within(window, axis, places[axis], *bounds))
        if not counts[-1].all():
            raise ShapeError(f"a window of {name} holds nothing but padding on axis {axis + 2}, of length {length}")
    data, mask = split_mask(x)
    if name == "max_pool":
        held = working_type(element)
        least = -math.inf if held.kind == "float" else False if held is BOOL else integer_range(held)[0]
        fill = from_values(run, [least], held)
        made = _pooled(run, widened(run, data, element), places, window, "maximum", held, fill)
        made = made if held is result else convert_array(run, made, held, result)
    else:
        data = data if element is result else convert_array(run, data, element, result, "fit")
        totals = _pooled(run, data, places, window, "add", result, 0)
        divisors = functools.reduce(np.multiply.outer, counts).astype(result.dtype)
        (made,) = map_columns(binary_plan("div", result, result), run, [totals, divisors])
    if mask is not None:
        mask = _pooled(run, mask, places, window, "maximum", BOOL, False)
        made[mask] = np.zeros((), made.dtype)
    return with_mask(made, mask)
