"""A rounded weight as stored codes, and the nodes that bring it back."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._api.precision.casts import cast
from tyval._base.errors import ConversionError
from tyval._language.types.base import Type
from tyval._language.types.scalars import F32
from tyval._tools.quantizing.onnx_nodes import FP4, is_plain

if TYPE_CHECKING:
    from collections.abc import Callable

    from tyval._api.precision.scaled import Scaled
    from tyval._interop.masks import Array
    from tyval._tools.auditing.layouts import Layout
    from tyval._tools.auditing.scheme import Rounded
    from tyval._tools.quantizing.onnx_nodes import Nodes


def add_weight(add: Nodes, rounded: Rounded, layout: Layout) -> str:
    """The name of its values, in the type and the shape of the original."""
    tensor, scheme, codes = rounded.tensor, rounded.scheme, rounded.codes()
    if not np.isfinite(tensor).all():
        raise ConversionError("its weight holds an infinity or a NaN; override the layer with None")
    if not np.isfinite(codes).all():
        raise ConversionError(f"its weight overflows {scheme.type}; give it scales, or overflow='saturate'")
    if rounded.scaled:
        name = _scaled(add, rounded.scaled, layout, tensor.shape)
    elif is_plain(scheme):
        name = add.stored("codes", layout.tensor(codes, tensor.shape))
    else:
        name = add("DequantizeLinear", _codes(add, layout.tensor(codes, tensor.shape)), 1.0)
    found, wanted = scheme.type if is_plain(scheme) else F32, Type(tensor.dtype)
    return name if found is wanted else add.cast(name, wanted)


def _scaled(add: Nodes, scaled: Scaled, layout: Layout, shape: tuple[int, ...]) -> str:
    """The codes keep the weight's shape where ONNX can say what shares a scale in it."""
    block, inner, outer = scaled.block, layout.summed[-1], [at for at in range(len(shape)) if at not in layout.summed]
    if scaled.axis is None or (block is None and len(outer) == 1):
        return _dequantize(add, scaled, layout.tensor(scaled.codes, shape), {"axis": outer[0] if outer else 0})
    if isinstance(block, int) and outer and (len(layout.summed) == 1 or shape[inner] % block == 0):
        few = tuple(-(-length // block) if at == inner else length for at, length in enumerate(shape))
        codes, attributes = layout.tensor(scaled.codes, shape), {"axis": inner, "block_size": block}
        return _dequantize(add, scaled, codes, attributes, lambda matrix: layout.tensor(matrix, few))
    attributes = {"axis": 1, "block_size": block[1] if isinstance(block, tuple) else block} if block else {"axis": 0}
    name, order = _dequantize(add, scaled, scaled.codes, attributes), layout.order(len(shape))
    if (ordered := [shape[axis] for axis in order]) != list(scaled.codes.shape):
        name = add("Reshape", name, ordered)
    return name if list(order) == sorted(order) else add("Transpose", name, perm=np.argsort(order).tolist())


def _dequantize(
    add: Nodes,
    scaled: Scaled,
    codes: Array,
    attributes: dict[str, Any],
    arranged: Callable[[Array], Array] = np.asarray,
) -> str:
    scales, points = add.scales("scales", arranged(scaled.scales)), scaled.zero_points
    if scaled.tensor_scale is not None:
        scales = add("Mul", scales, add.stored("tensor_scale", scaled.tensor_scale))
    if isinstance(scaled.block, tuple):
        # ONNX's blocks have one row, so each row looks up the scales of its tiles.
        rows, height = len(codes), scaled.block[0]
        tiles = add("Div", add("Range", np.int64(0), np.int64(rows), np.int64(1)), np.int64(height))
        scales, points = add("Gather", scales, tiles), points if points is None else points[np.arange(rows) // height]
    zero = [] if points is None else [add.stored("zero_points", arranged(points))]
    return add("DequantizeLinear", _codes(add, codes), scales, *zero, **attributes)


def _codes(add: Nodes, codes: Array) -> str:
    if Type(codes.dtype) is not FP4:
        return add.stored("codes", codes)
    # The four bits are stored as they are, and look up their value, which fp8 holds exactly.
    bits = add.cast(add.stored("codes", codes.view(Type("u4").dtype)), Type("i32"))
    values = cast(np.arange(16, dtype=np.uint8).view(FP4.dtype), F32)
    return add.cast(add("Gather", values, bits), Type("f8e4m3fn"))
