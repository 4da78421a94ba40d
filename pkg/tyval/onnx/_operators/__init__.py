"""ONNX's operators, by family. One that the standard defines by others, and that is not here, is inlined."""

from tyval.onnx._operators import (  # noqa: F401
    casts,
    control,
    elementwise,
    indexing,
    layout,
    microsoft,
    normalisation,
    products,
    recurrent,
    reductions,
    resizing,
    scatters,
    selecting,
    text,
    windows,
)
from tyval.onnx._operators.table import OPERATORS, Site, full_name

__all__ = ["OPERATORS", "Site", "full_name"]
