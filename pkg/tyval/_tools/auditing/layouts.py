"""Which tensors of a checkpoint are matrices and filters, and along which axes a product sums them."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Mapping

    from tyval._interop.masks import Array

_BUFFER = re.compile(r"(^|_)(bias|mask|ids|freqs?|cached?|running|pe|pos|scales?|scale_inv|zero_point)(_|$)")
_WEIGHT = re.compile(r"weight|kernel|proj|^embedding$|^w\d?$")
_TABLE = re.compile(r"(embed(ding)?s?(_tokens|_positions|_in)?|wte|wpe|shared|attention_bias)(\.weight)?$")
_CONV1D = re.compile(r"(^|\.)(c_attn|q_attn|c_fc|c_proj)\.weight$")
_WIDENING_CONV1D = re.compile(r"(c_attn|c_fc(_\d)?)\.weight$")
# Nothing but its name and its size tells a filter from a stack of matrices.
_LONGEST_WINDOW = {3: 16, 4: 32, 5: 32}


class Layout(NamedTuple):
    """How an operand of a product is read as a matrix, with a row for each sum. Blocks run along those rows."""

    summed: tuple[int, ...]
    """The axes that a row runs over, the innermost last."""

    @classmethod
    def of_filter(cls, rank: int) -> Layout:
        """For [outputs, inputs, *window]. Input channels are innermost, as in a convolution done as a product."""
        return cls((*range(2, rank), 1))

    def order(self, rank: int) -> tuple[int, ...]:
        return *(axis for axis in range(rank) if axis not in self.summed), *self.summed

    def matrix_shape(self, shape: tuple[int, ...]) -> tuple[int, int]:
        rows = math.prod(length for axis, length in enumerate(shape) if axis not in self.summed)
        return rows, math.prod(shape[axis] for axis in self.summed)

    def matrix(self, tensor: Array) -> Array:
        return tensor.transpose(self.order(tensor.ndim)).reshape(self.matrix_shape(tensor.shape))

    def tensor(self, matrix: Array, shape: tuple[int, ...]) -> Array:
        """The inverse of `matrix`."""
        order = self.order(len(shape))
        return matrix.reshape([shape[axis] for axis in order]).transpose(np.argsort(order))


def checkpoint_layouts(shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Layout]:
    """The matrices and filters among these float tensors. A checkpoint has no graph, so names and shapes decide."""
    has_modules = any(name.endswith(".weight") for name in shapes)
    # GPT-2's Conv1D holds [inputs, outputs]. Other models give the same names to ordinary layers.
    widening = [shape for name, shape in shapes.items() if _WIDENING_CONV1D.search(name) and len(shape) == 2]
    has_conv1d = all(rows <= columns for rows, columns in widening)
    layouts = {}
    for name, shape in shapes.items():
        part = _last_part(name)
        is_weight = _WEIGHT.search(part) or not has_modules or "." not in name
        if len(shape) < 2 or not is_weight or _BUFFER.search(part):
            continue
        bias = shapes.get(name.removesuffix("weight") + "bias")
        if part == "kernel":
            layouts[name] = Layout(tuple(range(len(shape) - 1)))
        elif bias == shape[1:2] != shape[:1] or (has_conv1d and len(shape) == 2 and _CONV1D.search(name)):
            layouts[name] = Layout((*range(2, len(shape)), 0))
        elif "conv" in name.lower() or shape[-1] <= _LONGEST_WINDOW.get(len(shape), 0):
            layouts[name] = Layout.of_filter(len(shape))
        else:
            layouts[name] = Layout((len(shape) - 1,))
    return layouts


def is_table(name: str) -> bool:
    """Whether a checkpoint's matrix is named as an embedding is, whose rows are looked up."""
    return bool(_TABLE.search(name))


def is_packed(name: str) -> bool:
    """Whether a tensor is named as the packed codes of compressed-tensors, GPTQ or AWQ are."""
    return _last_part(name) in ("weight_packed", "qweight")


def is_buffer(name: str, rank: int) -> bool:
    """Whether a tensor is named as a mask, a cache or a running statistic is. GPT-2 calls its mask a bias."""
    return rank > 2 if (part := _last_part(name)) == "bias" else bool(_BUFFER.search(part))


def _last_part(name: str) -> str:
    return re.split(r"[./]", name.lower())[-1]
