"""Puts what docs/audit.md audits in the current folder: MiniLM's checkpoint, its ONNX model, and inputs for that."""

import json
import shutil
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

# Each of these words is one token.
SENTENCES = ["the cat sat on the mat", "a small number can vanish , and a large one can break the whole model ."]

shutil.copyfile(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors"), "minilm.safetensors")
shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), "minilm.onnx")

tokenizer = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
vocabulary = json.loads(tokenizer.read_text(encoding="utf-8"))["model"]["vocab"]
rows = [[vocabulary[word] for word in f"[CLS] {sentence} [SEP]".split()] for sentence in SENTENCES]
ids = np.array([row + [0] * (max(map(len, rows)) - len(row)) for row in rows], np.int64)
np.savez("sentences.npz", input_ids=ids, attention_mask=(ids > 0).astype(np.int64), token_type_ids=np.zeros_like(ids))
