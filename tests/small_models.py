"""Small ONNX models, and the NumPy that says what rounding does to them."""

import numpy as np
import onnx.parser
from onnx import numpy_helper


def model(text, opset=18, **weights):
    made = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : {opset}]> g {text}')
    made.graph.initializer.extend(numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items())
    return made


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype("f4")


def snr(exact, other):
    exact, other = (np.concatenate([np.ravel(part).astype("f8") for part in each]) for each in (exact, other))
    return 10 * np.log10(np.sum(exact**2) / np.sum((other - exact) ** 2))


def in_integers(x, largest, axis=None, block=None, peak=None):
    """Symmetric integers, with a scale for each block along the axis, each line along it, or the whole."""
    if block:
        parts = np.split(x, range(block, x.shape[axis], block), axis)
        return np.concatenate([in_integers(part, largest, axis) for part in parts], axis)
    scale = (np.abs(x).max(axis, keepdims=True) if peak is None else peak) / np.float32(largest)
    return np.clip(np.rint(x / scale), -largest - 1, largest) * scale
