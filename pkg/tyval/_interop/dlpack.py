"""Tensors in through DLPack, in the narrow formats that NumPy's own import refuses too; and out to PyTorch."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import TypeMismatch, UnsupportedError, shorten
from tyval._base.optional import importing
from tyval._base.public import public
from tyval._interop.libraries import is_numpy_masked
from tyval._interop.meaning import require_bare
from tyval._language.types.base import Type
from tyval._language.types.scalars import SCALARS, is_real
from tyval._language.types.specs import find_named

if TYPE_CHECKING:
    import torch

    from tyval._core.columns.dlpack import Borrowed
    from tyval._interop.masks import Array

_VERSION = (1, 1)
_HOST_DEVICES = (1, 3, 11, 13)
"""The processor's memory, memory pinned by CUDA or ROCm, and CUDA's managed memory."""
_FAMILIES = {0: "i", 1: "u", 2: "f", 4: "bf", 5: "c"}
_BOOL_CODE = 6
_FORMATS = {
    7: "e3m4", 8: "e4m3", 9: "e4m3b11fnuz", 10: "e4m3fn", 11: "e4m3fnuz", 12: "e5m2", 13: "e5m2fnuz", 14: "e8m0fnu",
    15: "e2m3fn", 16: "e3m2fn", 17: "e2m1fn",
}  # fmt: skip


def from_dlpack(tensor: Any) -> Array:
    """A read-only array over the tensor's own memory."""
    from tyval._core.columns.dlpack import Borrowed

    if getattr(tensor, "requires_grad", False):
        raise UnsupportedError("the tensor requires grad, and no gradient flows through tyval; pass tensor.detach()")
    if hasattr(tensor, "resolve_neg"):
        # PyTorch may negate or conjugate lazily, which DLPack cannot express.
        tensor = tensor.resolve_conj().resolve_neg()
    try:
        _require_host(tensor, tensor.__dlpack_device__()[0] if hasattr(tensor, "__dlpack_device__") else 1)
        if _is_below_a_byte(getattr(tensor, "dtype", None)) and hasattr(tensor, "__array__"):
            # JAX gives these to DLPack packed, or not at all.
            return np.asarray(tensor)
        try:
            capsule = tensor.__dlpack__(max_version=_VERSION)
        except TypeError:
            capsule = tensor.__dlpack__()
    except UnsupportedError:
        raise
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise UnsupportedError(f"the {type(tensor).__name__} does not share its memory: {error}") from error
    borrowed = Borrowed(capsule)
    _require_host(tensor, borrowed.device_type)
    dtype = _element(borrowed).dtype
    if 0 in borrowed.shape:
        return np.empty(borrowed.shape, dtype)
    if not borrowed.address:
        raise UnsupportedError(f"the {type(tensor).__name__} has a shape but no memory")
    borrowed.__array_interface__ = {
        "version": 3,
        "data": (borrowed.address, True),
        "typestr": f"|V{dtype.itemsize}",
        "shape": borrowed.shape,
        "strides": tuple([stride * dtype.itemsize for stride in borrowed.strides]) if borrowed.strides else None,
    }
    return np.asarray(borrowed).view(dtype)


def _is_below_a_byte(dtype: object) -> bool:
    element = find_named(dtype.name) if isinstance(dtype, np.dtype) else None
    return element is not None and is_real(element) and element.bits < 8


def _require_host(tensor: Any, device_type: int) -> None:
    if device_type not in _HOST_DEVICES:
        place = getattr(tensor, "device", f"DLPack device type {int(device_type)}")
        raise UnsupportedError(f"the tensor is on {place}, and tyval runs on the CPU; copy it there, as with .cpu()")


def _element(borrowed: Borrowed) -> Type:
    code, bits, lanes = borrowed.code, borrowed.bits, borrowed.lanes
    name = f"f{bits}{_FORMATS[code]}" if code in _FORMATS else f"{_FAMILIES.get(code)}{bits}"
    element = SCALARS.get("bool" if (code, bits) == (_BOOL_CODE, 8) else name)
    if element is not None and bits < 8 and (lanes > 1 or not borrowed.is_padded):
        raise UnsupportedError(f"the tensor's {element} elements are packed; view it as uint8 and use tyval.unpack")
    if element is None or lanes != 1:
        raise UnsupportedError(f"no tyval type is DLPack's type {code} with {bits} bits and {lanes} lanes")
    return element


@public
def to_torch(array: Any, /) -> torch.Tensor:
    """A PyTorch tensor of the same type, `bf16` and fp8 included.

    It shares the array's memory, unless that is read-only, byte-swapped, unaligned or runs backwards.
    """
    with importing("torch", "to_torch"):
        import torch

    if not isinstance(array, np.ndarray | np.generic):
        raise TypeMismatch(f"to_torch takes a NumPy array, not {shorten(array)}")
    if isinstance(array, np.ndarray):
        require_bare(array)
    if is_numpy_masked(array) and np.ma.is_masked(array):
        raise TypeMismatch("a PyTorch tensor has no place for None; fill the missing elements first")
    data = np.asarray(array)
    element = Type(data.dtype)
    fills_bytes = element.kind == "bool" or element.bits >= 8
    dtype = getattr(torch, data.dtype.name, None) if fills_bytes else None
    if not isinstance(dtype, torch.dtype):
        raise UnsupportedError(f"PyTorch has no dtype for {element}; cast to a wider type, or send tyval.pack's bytes")
    strides_fit = all(stride >= 0 and stride % data.itemsize == 0 for stride in data.strides)
    if not (strides_fit and data.flags.writeable and data.flags.aligned and data.dtype.isnative):
        data = np.array(data, element.dtype, order="C")
    return torch.from_numpy(data.view(f"i{data.itemsize}") if element.kind == "float" else data).view(dtype)
