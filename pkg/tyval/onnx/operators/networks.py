"""Matrix products and normalisation."""

from __future__ import annotations

from tyval.onnx.operators.table import Site, operator
from tyval.onnx.wires import Wire, matmul


@operator("MatMul")
def _matmul(site: Site, a: Wire, b: Wire) -> Wire:
    return matmul(a, b)
