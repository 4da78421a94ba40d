"""A real model from ONNX. It is downloaded once."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

import numpy as np

from .case import Case, Contenders, Unavailable, peer

if TYPE_CHECKING:
    from collections.abc import Iterator

MODEL = "Xenova/all-MiniLM-L6-v2"
BATCH, TOKENS = 8, 128


def minilm(file: str, with_reference: bool) -> Contenders:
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
    program = importer.load(path)
    made = {"tyval": lambda: program(**feeds)}
    if with_reference:
        evaluator = reference.ReferenceEvaluator(path)
        made["onnx.reference"] = lambda: evaluator.run(None, feeds)[0]
    if runtime := peer("onnxruntime"):
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        session = runtime.InferenceSession(path, options)
        made["ONNX Runtime"] = lambda: session.run(None, feeds)[0]
    return {name: on_one_thread(work) for name, work in made.items()}


def cases() -> Iterator[Case]:
    size, count = f"{BATCH} x {TOKENS} tokens", BATCH * TOKENS
    yield Case("Models", f"MiniLM-L6, {size}", count, lambda: minilm("model.onnx", True), tolerance=1e-4)
    # onnx.reference lacks this model's DequantizeLinear. Rounding to 8 bits magnifies a difference in a last bit, so
    # that ONNX Runtime with and without its optimisations differs from itself by as much as this tolerance.
    yield Case(
        "Models", f"MiniLM-L6 in int8, {size}", count, lambda: minilm("model_quantized.onnx", False), tolerance=0.5
    )
