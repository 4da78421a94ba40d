"""NumPy's structured arrays as the leaves of records, and its further axes as those of lists."""

from __future__ import annotations

import contextlib
import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import ConversionError, UnsupportedError, shorten
from tyval._core.columns.column import Column
from tyval._core.columns.survey import pack_text
from tyval._interop.leaf_columns import Bounds, list_leaves, only_none, units, wanted_part
from tyval._language.types.base import Type, is_collection, list_of, record_of
from tyval._language.types.scalars import HANDLE, HOST, UNIT
from tyval._language.types.specs import from_dtype

if TYPE_CHECKING:
    from collections.abc import Callable

    from tyval._interop.masks import Array


@functools.lru_cache(maxsize=256)
def _type_of(dtype: np.dtype[Any]) -> Type:
    """A field of objects is a `handle`. So is one that no type holds, which is refused when it is read."""
    if dtype.subdtype:
        return functools.reduce(lambda item, _: list_of(item), dtype.shape, _type_of(dtype.base))
    with contextlib.suppress(UnsupportedError):
        return HANDLE if dtype.kind == "O" else from_dtype(dtype)
    return record_of({name: _type_of(dtype[name]) for name in dtype.names}) if dtype.names else HANDLE


class NumpySource:
    """An array, which may be masked. Its axes after the first `rank` are lists. `read_flat` imports any other."""

    refusal = None
    depth = 0

    def __init__(self, array: Array, read_flat: Callable[[Any], Column], rank: int | None = None) -> None:
        self._array, self._read_flat, self._rank = array, read_flat, array.ndim if rank is None else rank

    @property
    def type(self) -> Type:
        return _type_of(self._array.dtype)

    def leaves(self, wanted: Type, is_nullable: bool) -> tuple[Type, list[Any]]:
        """The type that the leaves have as they lie, and a column for each."""
        return self._read(self._array, self._rank, wanted)

    def _read(self, array: Array, rank: int, wanted: Type | None) -> tuple[Type, list[Column]]:
        if array.ndim > rank:
            return self._lists(array, rank, wanted)
        if _type_of(array.dtype).kind != "record":
            column = self._read_flat(array)
            return column.type, [Column(column.values, column.nulls, column.type)]
        names = array.dtype.names or ()
        members, leaves = {}, [units(array.size, None).reshape(array.shape)]
        for name in wanted._members if wanted and wanted.kind == "record" else names:
            if name not in names:
                members[name], parts = UNIT, [only_none(array.size).reshape(array.shape)]
            else:
                try:
                    members[name], parts = self._read(array[name], rank, wanted_part(wanted, name, names.index(name)))
                except UnsupportedError as error:
                    raise error._about(f"field {shorten(name)}") from None
            leaves += parts
        return record_of(members), leaves

    def _lists(self, array: Array, rank: int, wanted: Type | None) -> tuple[Type, list[Column]]:
        if rank != 1:
            raise UnsupportedError(f"an array whose rows hold lists must have one axis of rows, not {rank}")
        items = array.reshape(math.prod(array.shape[:2]), *array.shape[2:])
        item, leaves = self._read(items, 1, wanted.part if wanted and is_collection(wanted) else None)
        bounds = Bounds.of_offsets(np.arange(len(array) + 1, dtype=np.int64) * array.shape[1], None)
        return list_of(item), list_leaves(bounds, item, list(map(_as_items, leaves)))


def _as_items(leaf: Column) -> Column:
    """In a layout that the cells of lists can be loaded from."""
    if not leaf.is_strided or leaf.type is UNIT:
        return leaf
    if leaf.type is HOST:
        raise UnsupportedError("an array of objects has no further axes that are lists; pass a list for each row")
    if leaf.dtype.kind not in "STU":
        return Column(np.require(leaf.values, leaf.type._physical.dtype, ["C", "A"]), leaf.nulls, leaf.type)
    try:
        offsets, data = pack_text(leaf.values.astype(object))
    except UnicodeEncodeError:
        raise ConversionError("the column's text has a lone surrogate") from None
    return Column.of_offsets(offsets[:-1], offsets[1:], data, leaf.nulls, leaf.type)
