"""Syntax to IR: type inference, shapes, and the insertion of adapters."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import Error
from tyval._base.headroom import with_headroom
from tyval._base.limits import DEFAULT_LIMITS, Limits
from tyval._language.check.program import ProgramChecker
from tyval._language.ops import POLICIES
from tyval._language.types.dims import paying

if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Mapping

    from tyval._language.ir.nodes import Function, Module
    from tyval._language.syntax import Parsed
    from tyval._language.types.base import Type

__all__ = ["check", "known_policy"]


def known_policy(overflow: str) -> str:
    if overflow not in POLICIES:
        raise ValueError(f"unknown overflow policy {overflow!r}; the policies are {', '.join(POLICIES)}")
    return overflow


def check(
    parsed: Parsed,
    types: Mapping[str, Type],
    *,
    weak: Collection[str] = (),
    overflow: str = "raise",
    strict: bool = False,
    returns: Type | None = None,
    nan_is_none: bool = False,
    limits: Limits = DEFAULT_LIMITS,
    element_types: Mapping[str, Type] = {},
    functions: Mapping[str, Function] = {},
    checker_class: Callable[..., ProgramChecker] = ProgramChecker,
) -> Module:
    """The IR of a program. `parsed` is left as it was, and errors come located.

    Each entry of `types` is an input. Those named in `weak` adapt to their neighbours as literals do.
    `element_types` names the registered types that the text may mention, and `functions` the host's that it may call.
    """
    known_policy(overflow)

    def attempt() -> Module:
        checker = checker_class(overflow, strict, limits, element_types)
        with paying(lambda units: checker.spend(units, "the arithmetic on shapes")):
            return checker.module(parsed, types, weak, returns, nan_is_none, functions)

    try:
        return with_headroom(attempt)
    except Error as error:
        raise error._locate(parsed.source) from None
