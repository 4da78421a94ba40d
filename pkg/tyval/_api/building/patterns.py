"""The arms of a builder's `match`. A pattern is Python data, in which `...` stands for any value."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tyval._base.errors import TypeMismatch, shorten
from tyval._base.host_values import Variant
from tyval._language.ir.spelling import literal

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from tyval._api.building.terms import Fragment


class Arm(NamedTuple):
    """An arm whose body is yet to be made, from what its pattern binds."""

    pattern: list[str | None]
    body: Callable[..., Any]


def spell_pattern(pattern: Any) -> list[str | None]:
    """The pattern's text, with None for each place that it binds."""
    if pattern is ...:
        return [None]
    if isinstance(pattern, Variant | tuple):
        name, fields = (constructor_name(pattern), pattern.fields) if isinstance(pattern, Variant) else ("", pattern)
        return [f"{name}(", *(piece for field in fields for piece in (*spell_pattern(field), ", ")), ")"]
    pattern = pattern.item() if isinstance(pattern, np.generic) else pattern
    if pattern is None or isinstance(pattern, bool):
        return [repr(pattern)]
    if isinstance(pattern, int | str | bytes) or (isinstance(pattern, float) and np.isfinite(pattern)):
        return [literal(pattern).code]
    raise TypeMismatch(f"a pattern is a Variant, a tuple, a literal or `...`, not {shorten(pattern)}")


def filled(pattern: list[str | None], names: Iterable[Fragment]) -> list[Fragment]:
    remaining = iter(names)
    return [next(remaining) if piece is None else piece for piece in pattern]


def constructor_name(variant: Variant) -> str:
    name = variant.name
    if not (isinstance(name, str) and name.isidentifier() and name[0].isupper()):
        raise TypeMismatch(f"a constructor's name is a word that starts with a capital letter, not {shorten(name)}")
    return name
