"""Other tools' data."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval.errors import TypeMismatch, UnsupportedError, shorten
from tyval.interop.dlpack import from_dlpack
from tyval.tensor.arrays import split_mask

if TYPE_CHECKING:
    from tyval.tensor.arrays import Array


def import_array(value: Any) -> tuple[Any, Array | None]:
    """The data and the mask of an array that is not NumPy's, without a copy where its owner allows that."""
    if (pyarrow := sys.modules.get("pyarrow")) and isinstance(value, pyarrow.Array | pyarrow.ChunkedArray):
        from tyval.interop.arrow import import_arrow

        return import_arrow(value)
    if hasattr(value, "__dask_graph__") and value.__dask_graph__() is not None:
        raise UnsupportedError("a lazy array is not computed here; run the program on its chunks, with map_blocks")
    if hasattr(value, "__dlpack__"):
        return from_dlpack(value), None
    return split_mask(np.asanyarray(value))


def named_inputs(inputs: Any) -> Mapping[str, Any]:
    """The named values of a mapping or a structured array."""
    if inputs is None:
        return {}
    if isinstance(inputs, Mapping):
        return inputs
    if isinstance(inputs, np.ndarray | np.void) and inputs.dtype.names:
        return {name: inputs[name] for name in inputs.dtype.names}
    raise TypeMismatch(f"expected a mapping from names to values or a structured array, got {shorten(inputs)}")
