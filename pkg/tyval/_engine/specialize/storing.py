"""The static values of a request as data that pickles, and back."""

from __future__ import annotations

import pickle
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._core.values.nested import items_in
from tyval._core.values.value import describe
from tyval._engine.specialize.encoding import Encoder
from tyval._engine.specialize.partial_values import scalar_data
from tyval._engine.specialize.statics import Static, Statics
from tyval._interop.masks import is_array, split_mask, with_mask
from tyval._language.types.base import list_of
from tyval._language.types.leaves import leaf_types

if TYPE_CHECKING:
    from collections.abc import Callable

    from tyval._language.types.base import Type


def to_plain(statics: Statics) -> dict[str, Any] | None:
    """None if they would not come back as they are, as a `handle` that holds a lambda would not."""
    values = {
        path: (type_, list(map(_stored, leaves, leaf_types(type_)))) for path, (type_, leaves) in statics.values.items()
    }
    plain = {"values": values, "flags": statics.flags}
    try:
        return plain if _digest(from_plain(pickle.loads(pickle.dumps(plain)))) == _digest(statics) else None
    except Exception:
        return None


def from_plain(plain: dict[str, Any]) -> Statics:
    values = {
        path: Static(type_, list(map(_opened, leaves, leaf_types(type_))))
        for path, (type_, leaves) in plain["values"].items()
    }
    return Statics(values, plain["flags"])


def _stored(leaf: Any, type_: Type) -> tuple[Any, Any]:
    data, mask = split_mask(leaf)
    return _each_cell(_as_lists, data, type_.element), mask


def _opened(stored: tuple[Any, Any], type_: Type) -> Any:
    return with_mask(_each_cell(_as_cell, stored[0], type_.element), stored[1])


def _each_cell(change: Callable[[Any, Type], Any], data: Any, element: Type) -> Any:
    if data is None or element.kind != "items":
        return data
    if not is_array(data):
        return change(data, element)
    cells = (_each_cell(change, cell, element) for cell in data.flat)
    return np.fromiter(cells, object, data.size).reshape(data.shape)


def _as_lists(cell: Any, type_: Type) -> list[Any]:
    items = items_in(cell, describe(type_.part))
    return [_as_lists(item, type_.part) for item in items] if type_.part.kind == "items" else items


def _as_cell(items: list[Any], type_: Type) -> Any:
    """A list's last leaf has its innermost values."""
    return scalar_data(items, _list_with(type_))[-1]


def _list_with(cell: Type) -> Type:
    return list_of(_list_with(cell.part)) if cell.kind == "items" else cell


def _digest(statics: Statics) -> str:
    encoder = Encoder("tyval statics")
    for type_, leaves in statics.values.values():
        encoder.leaves(leaves, type_)
    return encoder.digest()
