"""Layout operations. They need storage only, so they work on every element type, and give views where they can."""

from __future__ import annotations

import contextlib
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import EvalError, ShapeError
from tyval._engine.host.arrays import from_values, require_memory, text_bytes
from tyval._engine.host.costs import ELEMENT_WORK, pay_by_elements
from tyval._engine.host.operations import operation
from tyval._interop.masks import Array, all_none, filled, first_none, none_like, rearranged, split_mask, values_of
from tyval._language.types import dims
from tyval._language.types.dims import shape_text

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from tyval._core.runs.run import Run
    from tyval._language.ir.nodes import Node

_WRITE_WORK = 30


def _joined(run: Run, tensors: Sequence[Array], join: Callable[[Sequence[Array]], Array]) -> Array:
    require_memory(run, [sum(tensor.size for tensor in tensors)], tensors[0].itemsize)
    return rearranged(lambda *parts: join(parts), *tensors)


def _require_natural(what: str, lengths: Sequence[int]) -> None:
    if min(lengths, default=0) < 0:
        raise ShapeError(f"{what} cannot be negative: got {list(lengths)}")


@operation("slice")
def _slice(run: Run, node: Node, tensor: Array, *operands: int) -> Array:
    given = iter(operands)
    index: list[int | slice] = []
    for axis, item in enumerate(node.attr):
        if item is None:
            index.append(position := next(given))
            if not -tensor.shape[axis] <= position < tensor.shape[axis]:
                raise EvalError(f"index {position} is out of range for axis {axis} of shape {shape_text(tensor.shape)}")
        else:
            index.append(part := slice(*(next(given) if is_given else None for is_given in item)))
            if part.step == 0:
                raise EvalError("a slice's step cannot be 0")
    return rearranged(lambda array: array[tuple(index)], tensor)


@operation("pack")
def _pack(run: Run, node: Node, *items: Any) -> Array:
    if len(node.type.shape) == 1:
        return from_values(run, items, node.type.element)
    return _stacked(run, items, 0)


def _stacked(run: Run, tensors: Sequence[Array], axis: int) -> Array:
    for other in tensors:
        if other.shape != tensors[0].shape:
            raise ShapeError(f"cannot stack shapes {shape_text(tensors[0].shape)} and {shape_text(other.shape)}")
    return _joined(run, tensors, lambda parts: np.stack(parts, axis))


@operation("stack")
def _stack(run: Run, node: Node, *tensors: Array) -> Array:
    return _stacked(run, tensors, node.attr)


@operation("concat")
def _concat(run: Run, node: Node, *tensors: Array) -> Array:
    axis, first = node.attr, tensors[0].shape
    for other in (tensor.shape for tensor in tensors):
        if other[:axis] + other[axis + 1 :] != first[:axis] + first[axis + 1 :]:
            raise ShapeError(f"cannot join shapes {shape_text(first)} and {shape_text(other)} along axis {axis}")
    return _joined(run, tensors, lambda parts: np.concatenate(parts, axis))


@operation("assume")
def _assume(run: Run, node: Node, tensor: Array, *values: int) -> Array:
    bound = dict(zip(sorted(dims.variables(node.type.shape)), values, strict=True))
    wanted = tuple(dims.substitute(dim, bound) for dim in node.type.shape)
    if any(dim not in (None, length) for dim, length in zip(wanted, tensor.shape, strict=True)):
        where = f", which is {shape_text(wanted)} here" if bound else ""
        raise ShapeError(f"expected shape {shape_text(node.type.shape)}{where}, got {shape_text(tensor.shape)}")
    return tensor


@operation("reshape")
def _reshape(run: Run, node: Node, tensor: Array, *shape: int) -> Array:
    known = math.prod(length for length in shape if length != -1)
    is_open = shape.count(-1) == 1 and known > 0
    _require_natural("a dimension", [length for length in shape if length != -1 or not is_open])
    if tensor.size % known if is_open else known != tensor.size:
        raise ShapeError(f"cannot reshape {shape_text(tensor.shape)} to {shape_text(shape)}")
    if not (tensor.size and values_of(tensor).flags.c_contiguous):
        require_memory(run, shape if not is_open else (tensor.size // known, known), tensor.itemsize)
    return rearranged(lambda array: array.reshape(shape), tensor)


def _repeated_text(tensor: Any, size: int) -> int:
    """The bytes of a text, or of a tensor of text, once it is repeated to fill so many elements."""
    return len(tensor.encode()) * size if isinstance(tensor, str) else text_bytes(tensor) * size // max(tensor.size, 1)


def _pay_to_broadcast(run: Run, node: Node, tensor: Any, *shape: int) -> None:
    """Text counts as its copy, which any later operation may make."""
    size = math.prod(max(length, 0) for length in shape)
    pay_by_elements(run, node, tensor, text_made=lambda: _repeated_text(tensor, size))


@operation("broadcast_to", pay=_pay_to_broadcast)
def _broadcast_to(run: Run, node: Node, tensor: Any, *shape: int) -> Array:
    _require_natural("a dimension", shape)
    return _broadcast(run, node, 0, tensor, shape)


def _broadcast(run: Run, node: Node, at: int, tensor: Any, shape: tuple[int, ...]) -> Array:
    """`tensor` is the value of the node's operand `at`."""
    if not node.args[at].type.has_tensor:
        tensor = from_values(run, [tensor], node.type.element).reshape(())
    pairs = zip(reversed(tensor.shape), reversed(shape), strict=False)
    if tensor.ndim > len(shape) or any(have not in (1, want) for have, want in pairs):
        raise ShapeError(f"cannot broadcast {shape_text(tensor.shape)} to {shape_text(shape)}")
    # The view takes no memory, but the work that follows grows with it.
    require_memory(run, [max(length, 1) for length in shape], tensor.itemsize)
    return rearranged(lambda array: np.broadcast_to(array, shape), tensor)


def _pay_to_take(run: Run, node: Node, tensor: Array, indices: Any) -> None:
    data, positions = values_of(tensor), np.asarray(values_of(indices))
    others = tuple(axis for axis in range(data.ndim) if axis != node.attr)
    # NumPy first makes the tensor contiguous.
    is_copied = not data.flags.c_contiguous
    taken = positions.size * math.prod(data.shape[axis] or 1 for axis in others)
    run.spend(ELEMENT_WORK * (taken + positions.size + is_copied * data.size))

    def text_made() -> int:
        lengths = np.strings.str_len(data).sum(others)
        return (int(lengths[positions % len(lengths)].sum()) if len(lengths) else 0) + is_copied * text_bytes(data)

    pay_by_elements(run, node, tensor, indices, text_made=text_made)


@operation("take", pay=_pay_to_take)
def _take(run: Run, node: Node, tensor: Array, indices: Any) -> Array:
    axis, length = node.attr, tensor.shape[node.attr]
    positions = np.asarray(filled(indices, 0))
    shape = tensor.shape[:axis] + positions.shape + tensor.shape[axis + 1 :]
    require_memory(run, shape, tensor.itemsize)

    def taken() -> Array:
        return none_like(rearranged(lambda array: array.take(positions, axis), tensor), indices, tensor.ndim - axis - 1)

    # NumPy checks the indices itself, unless it has nothing to take.
    if tensor.size:
        with contextlib.suppress(IndexError):
            return taken()
    _require_in_range(tensor, axis, indices)
    # Nothing is in range on an empty axis, so every index is None.
    return all_none(shape, tensor.dtype) if positions.size and not length else taken()


def _require_in_range(tensor: Array, axis: int, indices: Any) -> None:
    positions, length = np.asarray(filled(indices, 0)), tensor.shape[axis]
    if not positions.size or -length <= positions.min() <= positions.max() < length:
        return
    is_bad = filled(none_like((positions < -length) | (positions >= length), indices), False)
    if is_bad.any():
        bad = tuple(map(int, np.argwhere(is_bad)[0]))
        message = f"index {positions[bad]} is out of range for axis {axis} of shape {shape_text(tensor.shape)}"
        raise EvalError(message, index=bad or None)


def _pay_to_scatter(run: Run, node: Node, tensor: Array, indices: Any, values: Any) -> None:
    written = np.size(values_of(indices)) * math.prod(n or 1 for at, n in enumerate(tensor.shape) if at != node.attr)
    run.spend(_WRITE_WORK * written)

    def text_made() -> int:
        return text_bytes(tensor) + (0 if values is None else _repeated_text(values, written))

    pay_by_elements(run, node, tensor, indices, values, text_made=text_made)


@operation("scatter", pay=_pay_to_scatter)
def _scatter(run: Run, node: Node, tensor: Array, indices: Any, values: Any) -> Array:
    axis, (positions, is_none) = node.attr, split_mask(indices)
    positions, before, after = np.asarray(positions), tensor.shape[:axis], tensor.shape[axis + 1 :]
    _require_in_range(tensor, axis, indices)
    require_memory(run, tensor.shape, tensor.itemsize)
    values = _broadcast(run, node, 2, values, (*before, *positions.shape, *after))
    # NumPy writes in order only along one axis of indices.
    places = positions.ravel() if is_none is None else positions[~is_none]

    def scattered(array: Array, parts: Array) -> Array:
        made, lead = array.copy(), (slice(None),) * axis
        made[(*lead, places)] = (
            parts.reshape(*before, len(places), *after) if is_none is None else parts[(*lead, ~is_none)]
        )
        return made

    return rearranged(scattered, tensor, values)


def _pay_to_pad(run: Run, node: Node, tensor: Array, value: Any, *widths: int) -> None:
    size = math.prod(max(sum(parts), 0) for parts in zip(tensor.shape, widths[::2], widths[1::2], strict=True))
    pay_by_elements(run, node, tensor, text_made=lambda: text_bytes(tensor) + len(value or "") * size)


@operation("pad", pay=_pay_to_pad)
def _pad(run: Run, node: Node, tensor: Array, value: Any, *widths: int) -> Array:
    _require_natural("a margin", widths)
    margins = list(zip(widths[::2], widths[1::2], strict=True))
    shape = [before + length + after for length, (before, after) in zip(tensor.shape, margins, strict=True)]
    require_memory(run, shape, tensor.itemsize)
    middle = tuple(slice(before, before + length) for length, (before, _) in zip(tensor.shape, margins, strict=True))

    def padded(array: Array, fill: Any) -> Array:
        made = np.empty(shape, array.dtype)
        made[...] = fill
        made[middle] = array
        return made

    return rearranged(padded, tensor, from_values(run, [value], node.type.element))


@operation("arange")
def _arange(run: Run, node: Node, count: int) -> Array:
    _require_natural("a length", [count])
    require_memory(run, [count], 8)
    return np.arange(count, dtype=np.int64)


@operation("to_vec")
def _to_vec(run: Run, node: Node, tensor: Array) -> Array:
    if (position := first_none(tensor)) is not None:
        raise EvalError("a vec cannot hold None", index=(position,))
    return np.ascontiguousarray(values_of(tensor))


@operation("flatten")
def _flatten(run: Run, node: Node, tensor: Array) -> Array:
    return _reshape(run, node, tensor, tensor.size)


@operation("permute")
def _permute(run: Run, node: Node, tensor: Array) -> Array:
    return rearranged(lambda array: array.transpose(node.attr), tensor)


@operation("from_vec")
def _from_vec(run: Run, node: Node, vec: Array) -> Array:
    return vec
