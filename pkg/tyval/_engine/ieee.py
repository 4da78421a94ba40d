"""Shielding an entry point from the host's rounding mode and flush-to-zero, which Python and NumPy obey too."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from tyval._core.runs.run import ieee_defaults

if TYPE_CHECKING:
    from collections.abc import Callable

_P = ParamSpec("_P")
_T = TypeVar("_T")


def in_ieee(function: Callable[_P, _T]) -> Callable[_P, _T]:
    @functools.wraps(function)
    def shielded(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        with ieee_defaults():
            return function(*args, **kwargs)

    return shielded
