"""Reading safetensors files.

The library checks a file and lists its tensors. It cannot give NumPy an fp8 or fp4 array, so the bytes are read here.
"""

from __future__ import annotations

import contextlib
import functools
from typing import IO, TYPE_CHECKING

from tyval._base.errors import shorten
from tyval._language.types.scalars import SCALARS
from tyval._tools.files.tensors import FileError, Stored, cut_short, needing

if TYPE_CHECKING:
    from collections.abc import Iterator

_PLAIN = ("bool", "u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64", "c64")
_NARROW = {
    "F8_E4M3": "f8e4m3fn",
    "F8_E4M3FNUZ": "f8e4m3fnuz",
    "F8_E5M2": "f8e5m2",
    "F8_E5M2FNUZ": "f8e5m2fnuz",
    "F8_E8M0": "f8e8m0fnu",
    "F4": "f4e2m1fn",
}
TYPES = {code: SCALARS[name] for code, name in ({name.upper(): name for name in _PLAIN} | _NARROW).items()}
"""By the format's own names."""


def open_safetensors(path: str, label: str) -> dict[str, Stored]:
    with needing("safetensors"):
        from safetensors import SafetensorError, safe_open

    with open(path, "rb") as file:
        start = 8 + int.from_bytes(file.read(8), "little")
    try:
        with safe_open(path, "numpy") as opened:
            listed = [(name, opened.get_slice(name)) for name in opened.offset_keys()]
    except SafetensorError as error:
        raise FileError(f"{label} is damaged, cut short or not a safetensors file: {error}") from None

    tensors = {}
    for name, entry in listed:
        if (type_ := TYPES.get(entry.get_dtype())) is None:
            raise FileError(f"{label}: the tensor {shorten(name)} is {entry.get_dtype()}, which is not supported")
        at_data = functools.partial(_at, path, start, f"{label}, tensor {shorten(name)}")

        tensors[name] = Stored(type_.dtype, tuple(entry.get_shape()), at_data, is_packed=type_.bits == 4)
        # The library has checked that the tensors leave no gaps.
        start += tensors[name].nbytes
    return tensors


@contextlib.contextmanager
def _at(path: str, start: int, label: str) -> Iterator[IO[bytes]]:
    with open(path, "rb") as file:
        file.seek(start)
        try:
            yield file
        except (EOFError, ValueError) as error:
            raise cut_short(label, error) from None
