"""Giving a public class or function the name by which users know it."""

from __future__ import annotations

from typing import TypeVar

_T = TypeVar("_T")


def public(defined: _T) -> _T:
    """Pickles and tracebacks then say `tyval.Name`, which holds wherever the definition moves."""
    defined.__module__ = "tyval"
    return defined
