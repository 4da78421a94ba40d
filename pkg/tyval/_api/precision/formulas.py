"""The small programs in which scaled casts do their arithmetic."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._api.program import Program, compile
from tyval._language.types.base import Type
from tyval._language.types.catalog import widens
from tyval._language.types.scalars import F32, F64, integer_range, is_real

if TYPE_CHECKING:
    from tyval._interop.masks import Array


@functools.lru_cache(maxsize=256)
def program(text: str, **types: Type) -> Program:
    return compile(text, types)


def compute(text: str, **operands: Any) -> Array:
    """A formula on arrays of one shape, the first operand's, and on single numbers."""
    arrays = {name: np.asarray(operand) for name, operand in operands.items()}
    compiled = program(text, **{name: Type(array.dtype) for name, array in arrays.items()})
    result: Array = compiled(*(array.reshape(-1) for array in arrays.values()))
    return result.reshape(next(iter(arrays.values())).shape)


def holding(*types: Type) -> Type:
    """`f32` if that holds every value of the types, or else `f64`."""
    return F32 if all(type_ is F32 or (is_real(type_) and widens(type_, F32)) for type_ in types) else F64


def bounds(type_: Type) -> tuple[float, float]:
    """The least and the largest finite value."""
    if type_.format is None:
        least, largest = integer_range(type_)
        return float(least), float(largest)
    return -type_.format.max * type_.signed, type_.format.max
