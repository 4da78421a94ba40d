"""What the leaves of a result cost, and copies of them that the caller may change."""

from __future__ import annotations

import copy
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.headroom import with_headroom
from tyval._base.host_values import named_tuple
from tyval._base.limits import exceeded
from tyval._engine.host.arrays import text_bytes
from tyval._interop.masks import filled, is_array, is_laid_out, split_mask, values_of, with_mask
from tyval._language.types.family import is_exact_number, levels_of
from tyval._language.types.scalars import JSON

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._base.limits import Limits
    from tyval._language.types.base import Type

_BOXED_BYTES = 160
_OBJECT_BYTES = 48


def _members(pending: list[Any], most: int) -> int:
    """Of JSON values at all depths, as far as `most`. A container counts twice."""
    count = 0
    while pending and count <= most:
        value = pending.pop()
        value = values_of(value).ravel().tolist() if is_array(value) else value
        if isinstance(value, list | tuple | dict):
            count += 1 + len(value)
            pending.extend(value.values() if isinstance(value, dict) else value)
    return count


def _are_boxed(type_: Type) -> list[bool]:
    if type_.kind == "tuple":
        return [False, *(is_boxed for field in type_.fields for is_boxed in _are_boxed(field))]
    return [type_.element.kind == "sum" or type_._nests or is_exact_number(type_.element)] * type_._leaves


def boxed_leaves(types: Sequence[Type]) -> list[int]:
    """The positions of the leaves whose elements become Python objects."""
    are_boxed = (is_boxed for type_ in types for is_boxed in _are_boxed(type_))
    return [index for index, is_boxed in enumerate(are_boxed) if is_boxed]


class Room:
    """What the results of one call may still take, beyond what its plans have counted. All results pass through here.

    With `as_columns`, those of one axis are to become another library's columns, in which nothing is shared.
    With `masks_all`, every tensor is to get a mask of its own.
    """

    def __init__(self, limits: Limits, as_columns: bool = False, masks_all: bool = False) -> None:
        self._limits, self._as_columns, self._masks_all = limits, as_columns, masks_all
        self._left = limits.memory or 0

    def take(
        self,
        leaves: Sequence[Any],
        types: Sequence[Type],
        copied: Sequence[int],
        boxed: Sequence[int],
        masked: Sequence[int] = (),
        uncleared: Sequence[int] = (),
    ) -> None:
        """For the copies and the Python objects that become of these leaves. There must be a limit."""
        sizes = [leaf.size if is_array(leaf) else 0 for leaf in leaves]
        self._spend(sum(sizes) if self._masks_all else sum(sizes[index] for index in masked))
        self._spend(_BOXED_BYTES * sum(sizes[index] for index in boxed))
        for index in (*copied, *uncleared, *boxed):
            if sizes[index]:
                self._spend(leaves[index].nbytes + text_bytes(leaves[index]))
        copied_json = [leaves[index] for index in copied if types[index].element is JSON]
        self._spend(_BOXED_BYTES * _members(copied_json, self._left // _BOXED_BYTES))
        for leaf, type_, size in zip(leaves, types, sizes, strict=True):
            if type_.kind == "items" and leaf is not None:
                # Each cell's items become Python objects.
                self._spend(leaf.nbytes * 2 + _OBJECT_BYTES * leaf.count_at(_depth_of(type_)))
            elif not type_.has_tensor and type_.kind in ("str", "bytes", "vec"):
                self._spend(leaf.nbytes if size else operator.length_hint(leaf))
            elif size and self._as_columns and leaf.ndim == 1 and not is_laid_out(leaf):
                self._take_column(values_of(leaf), type_.element)

    def take_levels(self, leaves: Sequence[Any], types: Sequence[Type]) -> None:
        """For the codes that become text, as all do but a table's ordered columns."""
        for leaf, type_ in zip(leaves, types, strict=True):
            if not (is_array(leaf) and (levels := levels_of(type_.element))):
                continue
            if not (self._as_columns and leaf.ndim == 1 and levels.is_ordered):
                self._spend(_OBJECT_BYTES * leaf.size)
                self._spend(2 * int(np.strings.str_len(levels.array).take(values_of(leaf), mode="clip").sum()))

    def _take_column(self, column: Any, element: Type) -> None:
        if element.kind in ("bool", "integer", "float") and element.bits <= 64:
            # Tables lack most narrow floats.
            self._spend(column.size * max(column.itemsize, 4 * (element.kind == "float")))
            return
        self._spend(_OBJECT_BYTES * column.size)
        if column.dtype == object and element.kind in ("bytes", "vec"):
            self._spend(sum(map(operator.length_hint, column)) * max(1, element.part.bits // 8))
        # Characters are counted, and each may take several bytes.
        self._spend(2 * text_bytes(column))

    def _spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise exceeded(self._limits, "memory", "the result")


def _depth_of(cell: Type) -> int:
    return 1 + _depth_of(cell.part) if cell.kind == "items" else 0


def holds_json(leaf: Type) -> bool:
    return holds_json(leaf.part) if leaf.kind == "items" else leaf.element is JSON


def detached(value: Any, type_: Type) -> Any:
    """A copy of JSON data or of a tensor, which no later change to the original reaches."""
    if type_.kind == "items" and value is not None and holds_json(type_):
        return value.with_objects(lambda data: detached(data, JSON))
    if type_.element is JSON:
        return with_headroom(lambda: _plain_copy(value, {}))
    return copy.copy(value) if type_.has_tensor else value


def _plain_copy(data: Any, copies: dict[int, tuple[Any, Any]]) -> Any:
    """With a dict for every kind of object but a named tuple, since copying a host's own would run its methods."""
    from tyval._core.kernels.json.data import members_of

    if id(data) in copies:
        return copies[id(data)][1]
    made: Any
    members = members_of(data)
    if members is not None and isinstance(data, tuple):
        # A named tuple keeps its positions.
        items = [_plain_copy(member, copies) for member in tuple.__iter__(data)]
        _, made = copies[id(data)] = data, named_tuple(tuple(map(str, members)), items)
    elif members is not None:
        _, made = copies[id(data)] = data, {}
        made.update({key: _plain_copy(member, copies) for key, member in members.items()})
    elif isinstance(data, list):
        _, made = copies[id(data)] = data, []
        made += [_plain_copy(member, copies) for member in data]
    elif isinstance(data, tuple):
        _, made = copies[id(data)] = data, tuple([_plain_copy(member, copies) for member in data])
    elif is_array(data) and data.dtype == object:
        made = data.copy()
        values_of(made).flat = np.fromiter(
            (_plain_copy(row, copies) for row in values_of(data).flat), object, data.size
        )
    else:
        made = copy.copy(data) if is_array(data) else data
    return made


def as_floats_if_it_is(sums: Any) -> Any:
    """`+` on JSON may join strings, but a column in which it only added numbers is one of floats."""
    if not is_array(sums):
        return sums
    numbers = filled(sums, 0.0)
    return with_mask(numbers.astype(float), split_mask(sums)[1]) if set(map(type, numbers.flat)) <= {float} else sums
