"""Models as PyTorch exports them and as ONNX Runtime quantises them, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnx_support import assert_is_ordinary, runtime
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from small_models import snr

import tyval as tv
from tyval.onnx import load

# PyTorch's exporter warns of its own use of its own old names.
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning", "ignore::DeprecationWarning")


def tokens(dice, batch, length):
    mask = np.arange(length) <= dice.integers(0, length, (batch, 1))
    return {"input_ids": dice.integers(0, 50, (batch, length)), "attention_mask": mask.astype("i8")}


@pytest.mark.parametrize(
    ("attention", "inputs", "options"),
    [
        ("sdpa", ["input_ids"], {}),
        ("eager", ["input_ids", "attention_mask"], {}),
        ("sdpa", ["input_ids", "attention_mask"], {"optimize": False}),
        ("sdpa", ["input_ids"], {"opset_version": 23}),
    ],
)
def test_gpt2_with_a_dynamic_length(attention, inputs, options, tmp_path):
    torch.manual_seed(0)
    sizes = {"n_layer": 2, "n_head": 2, "n_embd": 16, "n_positions": 64, "vocab_size": 50}
    config = transformers.GPT2Config(
        **sizes, bos_token_id=0, eos_token_id=0, use_cache=False, attn_implementation=attention
    )
    path, dice = tmp_path / "gpt2.onnx", np.random.default_rng(0)
    torch.onnx.export(
        transformers.GPT2LMHeadModel(config).eval(),
        (),
        path,
        kwargs={name: torch.from_numpy(tokens(dice, 2, 7)[name]) for name in inputs},
        dynamic_shapes={name: {0: "batch", 1: "length"} for name in inputs},
        dynamo=True,
        **options,
    )
    program = load(path)
    for batch, length in (2, 7), (1, 1), (3, 2), (1, 64):
        feeds = {name: array for name, array in tokens(dice, batch, length).items() if name in inputs}
        np.testing.assert_allclose(program(**feeds), runtime(onnx.load(path), feeds)[0], rtol=0, atol=1e-5)
    assert_is_ordinary(program, feeds)
    report = tv.audit(path, weights="i8", inputs=feeds)
    tv.write_quantized(path, tmp_path / "small.onnx", weights="i8")
    exact, found = (runtime(onnx.load(each), feeds) for each in (path, tmp_path / "small.onnx"))
    assert snr(exact, found) == pytest.approx(report.snr_db, abs=0.05)


@pytest.mark.parametrize("is_symmetric", [True, False])
def test_minilm_in_4_bits(is_symmetric):
    source = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    quantizer = MatMulNBitsQuantizer(source, block_size=32, is_symmetric=is_symmetric)
    quantizer.process()
    made, feeds = (
        quantizer.model.model,
        {**tokens(np.random.default_rng(0), 3, 17), "token_type_ids": np.zeros((3, 17), "i8")},
    )
    assert sum(node.op_type == "MatMulNBits" for node in made.graph.node) == 36
    np.testing.assert_allclose(load(made)(**feeds), runtime(made, feeds)[0], rtol=0, atol=1e-4)
