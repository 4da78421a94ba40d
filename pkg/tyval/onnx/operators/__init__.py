"""ONNX's operators, by family. One that the standard defines by others, and that is not here, is inlined."""

from tyval.onnx.operators import casts, control, elementwise, indexing, layout, networks, reductions  # noqa: F401
from tyval.onnx.operators.table import OPERATORS, Site, Subgraph

__all__ = ["OPERATORS", "Site", "Subgraph"]
