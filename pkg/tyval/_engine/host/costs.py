"""What operations on whole tensors cost beyond their results' buffers, which NumPy's allocator counts."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._engine.host.arrays import text_bytes
from tyval._interop.masks import Array, is_array, values_of

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._core.runs.run import Run
    from tyval._language.ir.nodes import Node

_VIEWS = ("slice", "permute", "assume", "from_vec")
# Nanoseconds for each element of an operand, in any layout.
_ELEMENT_WORK = {"min": 600, "max": 600, "cumsum": 40, "sum": 40, "prod": 40, "mean": 40, "matmul": 2, "take": 0}
_OTHER_ELEMENT_WORK = 10


def pay_for_operation(run: Run, node: Node, operands: Sequence[Any]) -> None:
    name = node.op.name
    if name in _VIEWS:
        return
    tensors = [values_of(operand) for operand in operands if is_array(operand)]
    if name in ("reshape", "flatten") and type(operands[0]) is np.ndarray and operands[0].flags.c_contiguous:
        return
    if name == "take":
        run.spend(_OTHER_ELEMENT_WORK * _taken_size(node, *map(values_of, operands)))
    # NumPy walks the other axes of an empty tensor too.
    elements = sum(math.prod(filter(None, tensor.shape)) for tensor in tensors)
    run.spend(_ELEMENT_WORK.get(name, _OTHER_ELEMENT_WORK) * elements + 2000 * len(tensors))
    if node.type.element.kind == "str" and tensors:
        size = _text_made(node, tensors, operands)
        run.hold(size)
        run.spend(size * (30 if name in ("min", "max") else 3))
    elif name == "broadcast_to" and isinstance(operands[0], str):
        run.hold(len(operands[0].encode()) * math.prod(max(length, 0) for length in operands[1:]))
    elif name in ("min", "max"):
        run.spend(3 * sum(len(item or b"") for item in tensors[0].flat))


def _taken_size(node: Node, tensor: Array, indices: Any) -> int:
    taken = np.size(indices) * math.prod(filter(None, tensor.shape[: node.attr] + tensor.shape[node.attr + 1 :]))
    # NumPy first makes the tensor contiguous.
    return int(taken + np.size(indices) + (0 if tensor.flags.c_contiguous else tensor.size))


def _text_made(node: Node, tensors: list[Array], operands: Sequence[Any]) -> int:
    """NumPy copies text with the elements. A broadcast counts as its copy, which any later operation may make."""
    name, first = node.op.name, tensors[0]
    if name == "broadcast_to":
        return text_bytes(first) * math.prod(max(length, 0) for length in operands[1:]) // max(first.size, 1)
    if name == "take":
        others = tuple(axis for axis in range(first.ndim) if axis != node.attr)
        lengths = np.strings.str_len(first).sum(others)
        taken = int(lengths[np.asarray(values_of(operands[1])) % len(lengths)].sum()) if len(lengths) else 0
        return taken + (0 if first.flags.c_contiguous else text_bytes(first))
    if name == "pad":
        margins = zip(first.shape, operands[2::2], operands[3::2], strict=True)
        return text_bytes(first) + len(operands[1]) * math.prod(max(sum(parts), 0) for parts in margins)
    return sum(map(text_bytes, tensors)) * (4 if name in ("min", "max") else 1)
