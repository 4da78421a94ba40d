"""What operations on whole tensors cost beyond their results' buffers, which NumPy's allocator counts."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._engine.host.arrays import text_bytes
from tyval._interop.masks import is_array, values_of

if TYPE_CHECKING:
    from collections.abc import Callable

    from tyval._core.runs.run import Run
    from tyval._language.ir.nodes import Node

# Nanoseconds for each element of an operand in any layout, where the row states none; and for each byte of text.
ELEMENT_WORK = 10
_BYTE_WORK = 3


def pay_by_elements(run: Run, node: Node, *operands: Any, text_made: Callable[[], int] | None = None) -> None:
    """NumPy copies text with the elements. `text_made` says how much, if that is not just the operands'."""
    op, first = node.op, operands[0]
    if op.view == "always" or (op.view and type(first) is np.ndarray and first.flags.c_contiguous):
        return
    tensors = [values_of(operand) for operand in operands if is_array(operand)]
    # NumPy walks the other axes of an empty tensor too.
    elements = sum(math.prod(filter(None, tensor.shape)) for tensor in tensors)
    run.spend((ELEMENT_WORK if op.cost.each is None else op.cost.each) * elements + 2000 * len(tensors))
    if node.type.element.kind == "str":
        size = text_made() if text_made else sum(map(text_bytes, tensors))
        run.hold(size)
        run.spend(_BYTE_WORK * size)
