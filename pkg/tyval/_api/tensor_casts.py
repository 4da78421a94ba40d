"""An array in any other built-in element type, with the flags."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._api.precision.casts import cast
from tyval._base.errors import TypeMismatch, UnsupportedError, shorten
from tyval._base.status import Status
from tyval._core.kernels.dispatch import ROUNDINGS
from tyval._core.runs.run import Run
from tyval._engine.execution.runner import DEFAULT_SETTINGS, identity
from tyval._interop.aggregates import as_json_data
from tyval._interop.forms import as_column, holds_codes
from tyval._interop.masks import split_mask, with_mask
from tyval._language.types.catalog import adapter_class, is_lossless, no_adapter
from tyval._language.types.scalars import BOOL, JSON, is_number, is_real

if TYPE_CHECKING:
    from tyval._language.check.cast_options import Rounding
    from tyval._language.types.base import Type


def cast_elements(
    array: Any, source: Type, target: Type, rounding: Rounding | None, options: dict[str, Any]
) -> tuple[Any, Status]:
    if target.has_tensor:
        raise TypeMismatch(f"a tensor is cast to an element type, not to {target}", target=target)
    if is_real(target) and (is_real(source) or source is BOOL):
        codes = source if holds_codes(array, source) else None
        return cast(array, target, rounding=rounding, source=codes, return_status=True, **options)  # type: ignore[no-any-return]
    if source is not target and adapter_class(source, target) is None:
        raise no_adapter(source, target)
    if target.kind == "complex" and is_number(source):
        return _by_parts(array, source, target, rounding, options)
    require_rounding(rounding)
    is_exact = source is target or target is BOOL or is_lossless(source, target)
    if refused := [*options, *["rounding"] * (rounding not in (None, "nearest_even") and not is_exact)]:
        raise UnsupportedError(f"{source} becomes {target} as with `as`, which takes no {' and no '.join(refused)}")
    if source is target:
        return array, Status(0)
    run = Run(DEFAULT_SETTINGS)
    (made,) = identity(source, target).outputs(run, [as_json_data(array) if source is JSON else array])
    return made, Status(run.flags)


def _by_parts(
    array: Any, source: Type, target: Type, rounding: Rounding | None, options: dict[str, Any]
) -> tuple[Any, Status]:
    """A complex array is one of real numbers with a last axis of two."""
    if "out" in options:
        raise UnsupportedError("a cast to a complex type takes no out")
    if source.kind != "complex":
        real, status = cast_elements(array, source, target.part, rounding, options)
        return identity(target.part, target).outputs(Run(DEFAULT_SETTINGS), [real])[0], status
    data, mask = split_mask(as_column(array))
    parts = np.ascontiguousarray(data[..., None], source.dtype).view(source.part.dtype)
    given = parts if mask is None else np.ma.array(parts, mask=np.stack([mask, mask], -1))
    made, status = cast_elements(given, source.part, target.part, rounding, options)
    return with_mask(np.asarray(made, order="C").view(target.dtype)[..., 0], mask), status


def require_rounding(rounding: object) -> None:
    if rounding not in (None, *ROUNDINGS):
        raise ValueError(f"rounding is one of {', '.join(ROUNDINGS)}; not {shorten(rounding)}")
