"""Arithmetic on what is known of a shape while a model is imported.

An entry is an `i64` or a `bool`: a Python value, a polynomial in the shape variables, or None if only the run knows.
"""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import Error
from tyval._language.types import dims

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from tyval._interop.masks import Array

MOST_ENTRIES = 64
"""Longer tensors are data, not shapes."""
_MOST_COEFFICIENT = 2**32


def is_natural(entry: Any) -> bool:
    return entry is not None and not dims.may_be_negative(entry)


def _less(a: Any, b: Any) -> bool | None:
    if isinstance(a, int) and isinstance(b, int):
        return a < b
    gap = dims.subtract(b, a)
    return True if is_natural(dims.subtract(gap, 1)) else False if is_natural(dims.multiply(gap, -1)) else None


def _equal(a: Any, b: Any) -> bool | None:
    return True if a == b else False if _less(a, b) or _less(b, a) else None


def _not(a: bool | None) -> bool | None:
    return None if a is None else not a


def _ordered(a: Any, b: Any) -> tuple[Any, Any]:
    return (a, b) if _less(b, a) is False else (b, a) if _less(a, b) is False else (None, None)


def _remainder(a: Any, b: Any) -> Any:
    return dims.subtract(a, dims.multiply(dims.divide(a, b), b))


_RULES: dict[str, Callable[..., Any]] = {
    "add": dims.add,
    "sub": dims.subtract,
    "mul": dims.multiply,
    "floordiv": dims.divide,
    "mod": _remainder,
    "fmod": lambda a, b: _remainder(a, b) if is_natural(a) and is_natural(b) else None,
    "neg": lambda a: dims.multiply(a, -1),
    "minimum": lambda a, b: _ordered(a, b)[0],
    "maximum": lambda a, b: _ordered(a, b)[1],
    "eq": _equal,
    "ne": lambda a, b: _not(_equal(a, b)),
    "lt": _less,
    "gt": lambda a, b: _less(b, a),
    "le": lambda a, b: _not(_less(b, a)),
    "ge": lambda a, b: _not(_less(a, b)),
    "bitand": operator.and_,
    "bitor": operator.or_,
    "invert": lambda a: not a if isinstance(a, bool) else -1 - a,
    "if": lambda condition, a, b: a if condition else b,
}


def pointwise(name: str, operands: Sequence[Array]) -> Array | None:
    """The entries of an operation's result, if there is a rule for it."""

    def entry(*entries: Any) -> Any:
        if None in (entries[:1] if name == "if" else entries):
            return None
        try:
            made = _RULES[name](*entries)
        except (Error, TypeError):
            # It overflows, divides by zero or takes the bits of a polynomial: the run will tell.
            return None
        # A dimension that overflows is an error, where ONNX's arithmetic wraps.
        is_huge = isinstance(made, dims.Polynomial) and max(map(abs, made.terms.values())) > _MOST_COEFFICIENT
        return None if is_huge else made

    return np.asarray(np.frompyfunc(entry, len(operands), 1)(*operands), object) if name in _RULES else None
