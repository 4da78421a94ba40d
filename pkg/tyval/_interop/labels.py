"""Rows are matched by position, so labelled inputs must carry the same labels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from tyval._base.errors import ShapeError, shorten
from tyval._interop.libraries import known

if TYPE_CHECKING:
    from collections.abc import Iterable


class _Axis(NamedTuple):
    dimension: Any
    index: Any


def _axes(value: Any) -> list[_Axis]:
    match known(value):
        case "pandas", "Series" | "DataFrame":
            return [_Axis(None, index) for index in value.axes]
        case "xarray", class_:
            indexes = value.indexes if class_ == "DataArray" else {}
            return [_Axis(dimension, indexes.get(dimension)) for dimension in value.dims]
    return []


def require_same_labels(inputs: Iterable[tuple[str, Any]]) -> None:
    """Axes are paired from the last, as broadcasting pairs them."""
    dimensions: dict[int, tuple[str, Any]] = {}
    indexes: dict[int, tuple[str, Any]] = {}
    for name, value in inputs:
        for position, (dimension, index) in enumerate(reversed(_axes(value))):
            if dimension is not None:
                first, other = dimensions.setdefault(position, (name, dimension))
                if other != dimension:
                    raise ShapeError(
                        f"the dimension {shorten(other)} of {shorten(first)} would meet the dimension "
                        f"{shorten(dimension)} of {shorten(name)}; use xarray.broadcast, or pass their .values"
                    )
            if index is not None:
                first, other = indexes.setdefault(position, (name, index))
                if not (other is index or other.equals(index)):
                    raise ShapeError(
                        f"the inputs {shorten(first)} and {shorten(name)} have different indexes; align them first, "
                        "or pass to_numpy() of one to match rows by position"
                    )
