"""ONNX's operators, by family. One that the standard defines by others, and that is not here, is inlined."""

from tyval.onnx._operators import (  # noqa: F401
    casts,
    control,
    elementwise,
    indexing,
    layout,
    normalisation,
    products,
    recurrent,
    reductions,
    resizing,
    windows,
)
from tyval.onnx._operators.table import OPERATORS, Site

__all__ = ["OPERATORS", "Site"]
