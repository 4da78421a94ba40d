"""A real model from ONNX. It is downloaded once."""

from __future__ import annotations

import functools
import importlib
from typing import TYPE_CHECKING

import numpy as np

from .case import Case, Contenders, Unavailable, peer

if TYPE_CHECKING:
    from collections.abc import Iterator

MODEL = "Xenova/all-MiniLM-L6-v2"
BATCH, TOKENS = 8, 128


def minilm(file: str) -> Contenders:
    try:
        importer, reference = map(importlib.import_module, ("tyval.onnx", "onnx.reference"))
        # NumPy's BLAS does the products, and tyval's own setting does not reach it.
        on_one_thread = importlib.import_module("threadpoolctl").ThreadpoolController().wrap(limits=1)
        path = importlib.import_module("huggingface_hub").hf_hub_download(MODEL, f"onnx/{file}")
    except Exception as error:
        raise Unavailable(f"{MODEL} cannot be fetched and loaded: {error}") from error
    random = np.random.default_rng(0)
    feeds = {
        "input_ids": random.integers(1000, 30_000, (BATCH, TOKENS)),
        "attention_mask": (np.arange(TOKENS) < random.integers(TOKENS // 2, TOKENS + 1, (BATCH, 1))).astype("int64"),
        "token_type_ids": np.zeros((BATCH, TOKENS), "int64"),
    }
    program, evaluator = importer.load(path), reference.ReferenceEvaluator(path)
    made = {"tyval": lambda: program(**feeds), "onnx.reference": lambda: evaluator.run(None, feeds)[0]}
    if runtime := peer("onnxruntime"):
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        session = runtime.InferenceSession(path, options)
        made["ONNX Runtime"] = lambda: session.run(None, feeds)[0]
    return {name: on_one_thread(work) for name, work in made.items()}


def cases() -> Iterator[Case]:
    # Rounding to 8 bits magnifies a last bit's difference: ONNX Runtime's two levels of optimisation differ by as much.
    for precision, file, tolerance in ("", "model.onnx", 1e-4), (" in int8", "model_quantized.onnx", 0.5):
        name, make = f"MiniLM-L6{precision}, {BATCH} x {TOKENS} tokens", functools.partial(minilm, file)
        yield Case("Models", name, BATCH * TOKENS, make, tolerance=tolerance, has_mean=False)
