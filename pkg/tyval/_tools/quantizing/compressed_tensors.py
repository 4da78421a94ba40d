"""The tensors in which compressed-tensors stores one matrix."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tyval._api.precision.formulas import compute
from tyval._api.precision.packing import pack
from tyval._language.types.base import Type
from tyval._language.types.scalars import F32, I8, I32, I64, U8
from tyval._tools.quantizing.shards import Entry

if TYPE_CHECKING:
    from tyval._api.precision.scaled import Scaled
    from tyval._api.precision.schemes import Scheme
    from tyval._interop.masks import Array
    from tyval._tools.quantizing.compressed_formats import Form

_WORD = 32


def entries_of(scheme: Scheme, form: Form, matrix_shape: tuple[int, int]) -> dict[str, Entry]:
    """By their names within the module. A header lists them before any is made."""
    order, bits = -1 if form.runs_down else 1, scheme.type.bits
    rows, columns = shape = matrix_shape[::order]
    scales = (*scheme._grouping(2, None).scales_shape(matrix_shape), 1)[:2][::order]
    is_integer, scale_type = scheme.type.kind == "integer", scheme.scale_type or F32
    entries = {"weight_scale": Entry(scale_type if scale_type.signed else U8, scales)}
    if not form.is_packed:
        entries["weight"] = Entry(I8 if is_integer else scheme.type, shape)
    elif is_integer:
        entries["weight_packed"] = Entry(I32, (rows, _words(columns, bits)))
        entries["weight_shape"] = Entry(I64, (2,))
    else:
        entries["weight_packed"] = Entry(U8, (rows, columns * bits // 8))
    if scheme.zero_point:
        packed = _packs_zero_points(form) and Entry(I32, (_words(rows, bits), scales[1]))
        entries["weight_zero_point"] = packed or Entry(I8, scales)
    if scheme.two_level:
        entries["weight_global_scale"] = Entry(F32, (1,))
    if _has_unscaled_inputs(form):
        entries["input_scale"] = Entry(F32, (1,))
    return entries


def arrays_of(scaled: Scaled, form: Form) -> dict[str, Array]:
    def stored(array: Array) -> Array:
        return array.T if form.runs_down else array

    codes, scales, is_integer = stored(scaled.codes), stored(scaled.scales), scaled.type.kind == "integer"
    arrays = {"weight_scale": scales}
    if not form.is_packed:
        arrays["weight"] = _signed(codes) if is_integer else codes
    elif is_integer:
        arrays |= {"weight_packed": _in_words(codes), "weight_shape": np.array(codes.shape, np.int64)}
    else:
        arrays["weight_packed"] = pack(codes) if scaled.type.bits == 4 else _four_in_three_bytes(codes)
    if (points := scaled.zero_points) is not None and _packs_zero_points(form):
        arrays["weight_zero_point"] = _in_words(points.reshape(len(points), -1).T).T
    elif points is not None:
        arrays["weight_zero_point"] = _signed(stored(points))
    if scaled.tensor_scale is not None:
        # The library divides by it.
        arrays["weight_global_scale"] = compute("1 / scale", scale=scaled.tensor_scale)
    if _has_unscaled_inputs(form):
        arrays["input_scale"] = np.ones(1, np.float32)
    return arrays


def _packs_zero_points(form: Form) -> bool:
    return form.is_packed and form.group["weights"]["strategy"] in ("group", "channel")


def _has_unscaled_inputs(form: Form) -> bool:
    return bool(form.group["input_activations"]) and not form.group["input_activations"]["dynamic"]


def _words(count: int, bits: int) -> int:
    return -(-count * bits // _WORD)


def _signed(codes: Array) -> Array:
    """The library's integers are all signed. Moving codes and zero points alike leaves their difference."""
    type_ = Type(codes.dtype)
    return compute(f"cast(code as i16 - {0 if type_.signed else 2 ** (type_.bits - 1)}, i8)", code=codes)


def _in_words(codes: Array) -> Array:
    """Each row in words of 32 bits, from the lowest bits up, with the least code as 0."""
    type_, (rows, columns) = Type(codes.dtype), codes.shape
    bits, unsigned = type_.bits, Type(f"u{type_.bits}")
    padded = np.zeros((rows, _words(columns, bits) * _WORD // bits), np.uint8)
    np.bitwise_xor(codes.view(np.uint8), 2 ** (bits - 1) * type_.signed, out=padded[:, :columns])
    return (padded if bits == 8 else pack(padded, source=unsigned)).reshape(rows, -1).view("<i4")


def _four_in_three_bytes(codes: Array) -> Array:
    words = np.ascontiguousarray(codes).view("<u4")
    fields = " | ".join(f"(word >> {2 * place} & {63 << 6 * place})" for place in range(4))
    return compute(fields, word=words).astype("<u4", copy=False).view(np.uint8).reshape(-1, 4)[:, :3]
