"""What the leaves of a result cost, and copies of them that the caller may change."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.headroom import with_headroom
from tyval._base.limits import exceeded
from tyval._engine.host.arrays import text_bytes
from tyval._language.types.scalars import JSON

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._base.limits import Limits
    from tyval._language.types.base import Type

_BOXED_BYTES = 160


def overlaps(array: Any, targets: Sequence[Any]) -> bool:
    return any(target is not None and np.may_share_memory(array, target) for target in targets)


def _members(pending: list[Any], most: int) -> int:
    """Of JSON values at all depths, as far as `most`. A container counts twice."""
    count = 0
    while pending and count <= most:
        value = pending.pop()
        value = value.ravel().tolist() if isinstance(value, np.ndarray) else value
        if isinstance(value, list | tuple | dict):
            count += 1 + len(value)
            pending.extend(value.values() if isinstance(value, dict) else value)
    return count


def _in_sums(type_: Type) -> list[bool]:
    if type_.kind == "tuple":
        return [False, *(is_in_sum for field in type_.fields for is_in_sum in _in_sums(field))]
    return [type_.element.kind == "sum"] * type_._leaves


def boxed_leaves(types: Sequence[Type]) -> list[int]:
    """The positions of the leaves whose elements become Python objects."""
    in_sums = (is_in_sum for type_ in types for is_in_sum in _in_sums(type_))
    return [index for index, is_in_sum in enumerate(in_sums) if is_in_sum]


def require_room(
    limits: Limits,
    leaves: list[Any],
    copied: dict[int, Type],
    boxed: Sequence[int],
    masked: Sequence[int] = (),
    uncleared: Sequence[int] = (),
) -> None:
    """For the copies and the Python objects that become of a result's leaves."""
    if (most := limits.memory) is None:
        return
    sizes = [0 if not isinstance(leaf, np.ndarray) else leaf.size for leaf in leaves]
    total = sum(sizes[index] for index in masked) + _BOXED_BYTES * sum(sizes[index] for index in boxed)
    for index in (*copied, *uncleared, *boxed):
        if sizes[index] and total <= most:
            total += leaves[index].nbytes + text_bytes(leaves[index])
    copied_json = [leaves[index] for index, type_ in copied.items() if type_.element is JSON]
    total += _BOXED_BYTES * _members(copied_json, most // _BOXED_BYTES)
    if total > most:
        raise exceeded(limits, "memory", "the result")


def detached(value: Any, type_: Type) -> Any:
    """A copy of JSON data or of a tensor, which no later change to the original reaches."""
    if type_.element is JSON:
        return with_headroom(lambda: copy.deepcopy(value))
    return copy.copy(value) if type_.has_tensor else value
