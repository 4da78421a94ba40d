"""Elements of any type as numbers that NumPy can sort, or that say which are equal."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._core.kernels.columns.grouping import number_texts, number_words, rank_texts
from tyval._engine.host.arrays import convert_array
from tyval._engine.host.lines import contiguous
from tyval._engine.lower.fusion import is_read_in_place
from tyval._interop.masks import Array, is_laid_out, split_mask, values_of, with_mask
from tyval._language.types.scalars import C128, F64, I16, is_heap, is_narrow

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._core.runs.run import Run
    from tyval._language.types.base import Type

_LOWEST, _HIGHEST = np.iinfo(np.int64).min, np.iinfo(np.int64).max


def widened(run: Run, data: Array, element: Type) -> Array:
    """Narrow numbers in a type that NumPy has."""
    if not is_narrow(element):
        return data
    return convert_array(run, data, element, {"integer": I16, "complex": C128}.get(element.kind, F64), "fit")


def _halves(data: Array, element: Type) -> tuple[Array, Array]:
    """The high and the low words of 128-bit integers."""
    words = contiguous(data).reshape(-1).view(np.uint64)
    return words[1::2].view(np.int64 if element.signed else np.uint64), words[::2]


def ordinals(run: Run, tensor: Array, element: Type) -> Array:
    """Numbers in the order of the elements, with anything in place of a None."""
    data = values_of(tensor)
    if is_heap(element):
        groups, firsts = numbered(run, tensor, element)
        texts = split_text(run, tensor.reshape(-1), element)[0]
        return rank_texts(texts.take(firsts)).take(groups).reshape(data.shape)
    if element.bits == 128:
        high, low = _halves(data, element)
        if element.signed and (high == low.view(np.int64) >> 63).all():
            return low.view(np.int64).reshape(data.shape)
        ranks = [np.unique(half, return_inverse=True)[1] for half in (high, low)]
        return (ranks[0] * len(low) + ranks[1]).reshape(data.shape)
    return widened(run, data, element)


def least_first(keys: Array, is_falling: bool) -> Array:
    """`i64`s of which the least is that of the minimum, or of the maximum. NaN is either."""
    if keys.dtype.kind == "f":
        bits = keys.astype(np.float64).view(np.int64)
        whole = np.where(bits < 0, bits ^ _HIGHEST, bits)
        return np.where(np.isnan(keys), _LOWEST, ~whole if is_falling else whole)
    whole = keys.view(np.int64) ^ _LOWEST if keys.dtype == np.uint64 else keys.astype(np.int64, copy=False)
    return ~whole if is_falling else whole


def _words(run: Run, data: Array, element: Type) -> Sequence[Array]:
    """Arrays whose bits are all equal just where the elements are, or where both are NaN."""
    if element.kind == "unit":
        return [np.zeros(data.shape, bool)]
    if element.kind == "complex":
        data = widened(run, data, element)
        return [word for part in (data.real, data.imag) for word in _words(run, part, F64)]
    if element.bits == 128:
        return _halves(data, element)
    data = widened(run, data, element)
    if data.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            data = data + data.dtype.type(0)
        data[np.isnan(data)] = np.nan
    return [data]


def _number(values: Array, mask: Array | None, wants_groups: bool = True) -> tuple[Array, Array]:
    groups = np.empty(len(values) * wants_groups, np.int64)
    number = number_texts if values.dtype.hasobject else number_words
    values = values if values.dtype.hasobject else contiguous(values)
    return groups, number(values, None if mask is None else contiguous(mask), groups if wants_groups else None)


def combined(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
    """The numbering of pairs, from those of their halves."""
    return _number(first[0] * len(second[1]) + second[0], None)


def in_own_dtype(run: Run, tensor: Any, element: Type) -> Any:
    """For a row that reads in place: Arrow's layouts stay as they are, and an array of another dtype is converted."""
    if not is_read_in_place(element) or tensor.dtype == element.dtype or is_laid_out(tensor):
        return tensor
    data, mask = split_mask(tensor)
    return with_mask(convert_array(run, data, element, element), mask)


def split_text(run: Run, tensor: Any, element: Type) -> tuple[Any, Array | None]:
    """As `split_mask`, for such a row."""
    tensor = in_own_dtype(run, tensor, element)
    return (tensor.with_nulls(None), tensor.mask) if is_laid_out(tensor) else split_mask(tensor)


def numbered(run: Run, tensor: Array, element: Type, wants_groups: bool = True) -> tuple[Array, Array]:
    """Each element's group, flattened, with the groups numbered as they first come; and where each first comes."""
    data, mask = split_text(run, tensor, element)
    data, mask = data if data.ndim == 1 else data.reshape(-1), None if mask is None else mask.reshape(-1)
    words = [data] if is_heap(element) else _words(run, data, element)
    return functools.reduce(combined, [_number(word, mask, wants_groups or len(words) > 1) for word in words])
