"""Codes narrower than a byte, several to a byte, in ONNX's order: the first in the lowest bits."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._api.precision.operands import read_unmasked, whole_number
from tyval._api.program import Program, compile
from tyval._base.errors import ShapeError, TypeMismatch
from tyval._base.public import public
from tyval._language.types.base import Type
from tyval._language.types.dims import shape_text
from tyval._language.types.scalars import U8, is_real

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._interop.masks import Array


@public
def pack(codes: Any, /, *, source: object = None) -> Array:
    """An array of a 4-, 2- or 1-bit type as a flat array of bytes, in C order. Zeros fill the last byte.

    `source` names the format whose codes an array of `uint8` holds.

    >>> packed = tv.pack(tv.cast([1, 2, 3], "u4"))
    >>> packed.tobytes().hex(), tv.unpack(packed, "u4", 3).tolist()
    ('2103', [1, 2, 3])
    """
    data, _, type_, _ = read_unmasked("pack", codes, source)
    per_byte = _per_byte(type_)
    flat = np.ascontiguousarray(data).reshape(-1).view(np.uint8)
    whole, rest = divmod(flat.size, per_byte)
    packed = np.empty(whole + (rest > 0), np.uint8)
    gather, word = _gatherer(type_.bits), f"<u{per_byte}"
    gather.run({"word": flat[: whole * per_byte].view(word)}, out=packed[:whole])
    if rest:
        packed[-1] = gather(int.from_bytes(flat[-rest:].tobytes(), "little"))
    return packed


@public
def unpack(packed: Any, type: object, /, shape: int | Sequence[int] | None = None) -> Array:
    """The array that `pack` made these bytes from. Without `shape` it is flat, and has every code of every byte."""
    element = Type(type)
    per_byte = _per_byte(element)
    if isinstance(packed, bytes | bytearray | memoryview):
        packed = np.frombuffer(packed, np.uint8)
    data, _, stored, _ = read_unmasked("unpack", packed)
    if stored is not U8:
        raise TypeMismatch(f"unpack takes bytes or an array of uint8, not {stored}", source=stored, target=U8)
    if shape is None:
        shape = data.size * per_byte
    lengths = tuple([whole_number("a length", n) for n in (shape if isinstance(shape, tuple | list) else [shape])])
    count = math.prod(lengths)
    if min(lengths, default=0) < 0 or -(-count // per_byte) != data.size:
        raise ShapeError(f"{data.size} bytes are not a packed {element}{shape_text(lengths)}")
    words: Array = _scatterer(element.bits)(data.reshape(-1)).astype(f"<u{per_byte}", copy=False)
    return words.view(element.dtype)[:count].reshape(lengths)


def _per_byte(type_: Type) -> int:
    if not is_real(type_) or type_.bits not in (1, 2, 4):
        raise TypeMismatch(f"packing is for types of 4, 2 or 1 bits, such as f4e2m1fn and i4; not {type_}")
    return 8 // type_.bits


@functools.cache
def _gatherer(bits: int) -> Program:
    """From a word with a code in each byte, to one byte."""
    fields = (f"(word >> {place * (8 - bits)} & {2**bits - 1 << place * bits})" for place in range(8 // bits))
    return compile(f"cast({' | '.join(fields)}, u8, overflow='wrap')", {"word": f"u{64 // bits}"})


@functools.cache
def _scatterer(bits: int) -> Program:
    fields = (f"(word << {place * (8 - bits)} & {2**bits - 1 << place * 8})" for place in range(8 // bits))
    return compile(f"word := byte as u{64 // bits}; {' | '.join(fields)}", {"byte": "u8"})
