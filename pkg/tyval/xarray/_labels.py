"""Elements are matched by position, so the arrays' coordinates must agree."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import xarray as xr

from tyval._base.errors import ShapeError, shorten

if TYPE_CHECKING:
    from collections.abc import Hashable, Mapping


def shared_coordinates(arrays: Mapping[str, xr.DataArray]) -> xr.Dataset:
    """Those of all the arrays. As in xarray's arithmetic, one of no dimensions is dropped where they differ on it."""
    sizes: dict[Hashable, tuple[str, int]] = {}
    found: dict[Hashable, tuple[str, Any]] = {}
    dropped = set()
    for name, array in arrays.items():
        if len(array.sizes) != array.ndim:
            raise ShapeError(f"{shorten(name)} has two dimensions of one name; rename one")
        for dim, size in array.sizes.items():
            first, other = sizes.setdefault(dim, (name, size))
            if other != size:
                raise ShapeError(
                    f"the dimension {shorten(dim)} is {other} long in {shorten(first)} and {size} in {shorten(name)}"
                )
        for label, coordinate in array.coords.variables.items():
            first, known = found.setdefault(label, (name, coordinate))
            if known is coordinate or (set(known.dims) == set(coordinate.dims) and known.broadcast_equals(coordinate)):
                continue
            if known.ndim and coordinate.ndim:
                raise ShapeError(
                    f"{shorten(first)} and {shorten(name)} differ in their coordinate {shorten(label)}; "
                    "use xarray.align or assign_coords first"
                )
            if coordinate.ndim:
                found[label] = name, coordinate
            elif not known.ndim:
                dropped.add(label)
    shared = xr.Dataset()
    for name, array in arrays.items():
        # One of no dimensions yields to a dimension of its name.
        own = {
            label
            for label, (owner, coordinate) in found.items()
            if owner == name and (coordinate.ndim or not (label in dropped or label in sizes))
        }
        if own:
            coordinates = array.coords.to_dataset()
            shared = shared.assign_coords(coordinates.drop_vars(set(array.coords) - own).coords)
    return shared
