"""The modes of a cast, checked once for the language and for `tyval.cast`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, get_args

from tyval._base.errors import TypeMismatch, shorten
from tyval._language.ir.nodes import CastOptions
from tyval._language.types.catalog import adapter_class
from tyval._language.types.scalars import is_real

if TYPE_CHECKING:
    from collections.abc import Callable

    from tyval._base.errors import Span
    from tyval._language.types.base import Type

Rounding = Literal["nearest_even", "toward_zero", "nearest_away", "up", "down", "to_odd", "stochastic"]
Overflow = Literal["ieee", "saturate", "wrap", "raise"]

ROUNDINGS = get_args(Rounding)
_OVERFLOWS = {"float": ("ieee", "saturate", "raise"), "integer": ("raise", "saturate", "wrap")}
"""The first of each is the default."""
_REASONS = {"wrap": ", since only integers wrap", "ieee": ", since an integer has no infinity"}


def cast_options(
    verb: str,
    source: Type,
    target: Type,
    rounding: str | None,
    overflow: str | None,
    seed: int | None,
    span_of: Callable[[str], Span | None] = lambda parameter: None,
) -> CastOptions:
    """The options with their defaults filled in. `span_of` gives a parameter's place in the source."""
    if not (is_real(source) and is_real(target)):
        message = f"{verb} goes between real numbers, not from {source} to {target}"
        message += f"; write `x as {target}`" * bool(adapter_class(source, target))
        raise TypeMismatch(message, source=source, target=target)
    overflows = _OVERFLOWS[target.kind]
    for parameter, chosen, valid in ("rounding", rounding, ROUNDINGS), ("overflow", overflow, overflows):
        if chosen is not None and chosen not in valid:
            reason = _REASONS.get(str(chosen), "") if parameter == "overflow" else ""
            message = f"{parameter} for a cast to {target} is one of {', '.join(valid)}; not {shorten(chosen)}{reason}"
            raise TypeMismatch(message, span_of(parameter))
    check_seed(rounding, seed)
    return CastOptions(target, rounding or ROUNDINGS[target.kind == "integer"], overflow or overflows[0], seed)


def check_seed(rounding: str | None, seed: int | None) -> None:
    if rounding == "stochastic" and (seed is None or not 0 <= seed < 2**64):
        raise TypeMismatch("stochastic rounding needs a seed from 0 to 2**64 - 1, as in seed=1")
    if rounding != "stochastic" and seed is not None:
        raise TypeMismatch("a seed is only for rounding='stochastic'")
