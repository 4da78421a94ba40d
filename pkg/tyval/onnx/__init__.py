"""ONNX models as tyval programs. This needs the `onnx` extra."""

from tyval._base import optional as _optional

with _optional.importing("onnx", "tyval.onnx", _optional.install_extra("onnx")):
    import onnx as _onnx  # noqa: F401

from tyval.onnx import backend
from tyval.onnx._evaluator import Evaluator, load

Evaluator.__module__ = load.__module__ = __name__

__all__ = ["Evaluator", "backend", "load"]
