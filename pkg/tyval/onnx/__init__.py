"""ONNX models as tyval programs. This needs the `onnx` extra."""

try:
    import onnx as _onnx  # noqa: F401
except ImportError as error:
    raise ImportError('tyval.onnx needs the onnx package: pip install ".[onnx]" in a clone of tyval') from error

from tyval.onnx import backend
from tyval.onnx.evaluator import Evaluator, load

__all__ = ["Evaluator", "backend", "load"]
