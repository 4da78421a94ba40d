"""compressed-tensors and transformers read what `write_quantized` writes. distilgpt2 is downloaded, once."""

import dataclasses
import json

import ml_dtypes
import numpy as np
import pytest
import torch
import transformers
from compressed_tensors.entrypoints.convert import CompressedTensorsDequantizer
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

import tyval as tv

SCHEMES = [
    tv.Scheme("nvfp4"),
    tv.Scheme("mxfp4", scale_rule="even"),
    tv.Scheme("mxfp6_e2m3"),
    tv.Scheme("mxfp8_e4m3", scale_rule="ceil"),
    tv.Scheme("q8_0"),
    tv.Scheme("q4_0"),
    tv.Scheme("f8e4m3fn"),
    tv.Scheme("f8e4m3fn", scale="channel", scale_type="bf16"),
    tv.Scheme("f8e4m3fn", block=(16, 128)),
    tv.Scheme("i8", scale="channel"),
    tv.Scheme("u8", scale="channel", zero_point=True),
    tv.Scheme("u8", zero_point=True),
    tv.Scheme("i4", block=32, scale_rule="range", scale_type="f16"),
    tv.Scheme("u4", block=32, zero_point=True),
    tv.Scheme("i4", block=(8, 16), zero_point=True),
    tv.Scheme("u2", block=16, zero_point=True),
]
ROWS_ONLY = {"f8e8m0fnu", "f8e4m3fn"}
"""The scale types of the formats that the library reads as `bf16`, and only along rows."""


def read_back(folder):
    tensors = {name: tensor for path in folder.glob("*.safetensors") for name, tensor in load_file(path).items()}
    return CompressedTensorsDequantizer(folder, dtype=torch.float32).validate(tensors)


def assert_holds(read, matrix, scheme, runs_down):
    is_own = str(scheme.scale_type) in ROWS_ONLY
    scaled = tv.cast_scaled(matrix.T if runs_down else matrix, scheme)
    expected = scaled.decode("bf16" if is_own else scheme.scale_type).astype("f4")
    np.testing.assert_array_equal(read.numpy(), expected.T if runs_down and not is_own else expected, strict=True)


@pytest.mark.filterwarnings("ignore:.*stored transposed")
@pytest.mark.parametrize("activations", [None, "mxfp8_e4m3", tv.Scheme("i8", scale="channel")], ids=str)
@pytest.mark.parametrize("scheme", SCHEMES, ids=str)
def test_every_scheme_that_the_layout_holds(scheme, activations, tmp_path):
    rng = np.random.default_rng(0)
    tensors = {"fc.weight": rng.standard_normal((37, 160), "f4"), "c_fc.weight": rng.standard_normal((96, 131), "f4")}
    tensors["fc.weight"][3] = 0
    tv.write_quantized(tensors, tmp_path, weights=scheme, activations=activations, shard_bytes=100)
    read = read_back(tmp_path)
    assert read.keys() == tensors.keys()
    for name, matrix in tensors.items():
        assert_holds(read[name], matrix, scheme, name == "c_fc.weight")


def as_divided(scaled):
    """With the library's arithmetic for a second level."""
    if scaled.tensor_scale is None:
        return scaled
    return tv.Scaled(scaled.codes, scaled.scales.astype("f4") / (1 / scaled.tensor_scale), block=scaled.block)


def test_nvfp4_is_read_back_differently_only_on_ties(tmp_path):
    noise = np.random.default_rng(0).uniform(-1, 1, (64, 256)) ** 9
    tensors = {f"{n}.weight": (noise * (1 + n / 128)).astype(ml_dtypes.bfloat16) for n in range(128)}
    tv.write_quantized(tensors, tmp_path, weights="nvfp4")
    for name, read in read_back(tmp_path).items():
        scaled, read = tv.cast_scaled(tensors[name], "nvfp4"), read.numpy()
        exact, ours = scaled.decode("f64"), scaled.decode("bf16").astype("f4")
        assert (abs(read - exact) <= abs(ours - exact) + abs(exact) * 2.0**-21).all()


@pytest.fixture(scope="module")
def distilgpt2():
    return snapshot_download("distilbert/distilgpt2", allow_patterns=["*.json", "*.txt", "model.safetensors"])


@pytest.mark.parametrize("scheme", ["nvfp4", "mxfp4", tv.Scheme("u4", block=128, zero_point=True)], ids=str)
def test_distilgpt2(scheme, distilgpt2, tmp_path):
    with pytest.warns(UserWarning, match="transposed|embedding"):
        tv.write_quantized(distilgpt2, tmp_path, weights=scheme, shard_bytes=30 * 10**6)
    source, read = load_file(f"{distilgpt2}/model.safetensors"), read_back(tmp_path)
    assert read.keys() == source.keys()
    matrices = [name for name, tensor in source.items() if tensor.ndim == 2]
    assert len(matrices) == 26
    for name, tensor in source.items():
        if name in matrices:
            assert_holds(read[name], tensor.numpy(), tv.Scheme(scheme), ".h." in name)
        else:
            assert torch.equal(read[name], tensor)


def test_transformers_runs_distilgpt2(distilgpt2, tmp_path):
    scheme = tv.Scheme("u4", block=128, zero_point=True)
    tv.write_quantized(distilgpt2, tmp_path, weights=scheme, overrides={"*.w?e": None})
    widening = transformers.CompressedTensorsConfig(dequantize=True)
    loaded = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, quantization_config=widening)
    expected = transformers.AutoModelForCausalLM.from_pretrained(distilgpt2)
    for name, weight in expected.named_parameters():
        if ".h." in name and weight.ndim == 2:
            weight.data = torch.from_numpy(tv.cast_scaled(weight.detach(), scheme, axis=0).decode())
    tokens = transformers.AutoTokenizer.from_pretrained(tmp_path)("One, two, three", return_tensors="pt")
    assert torch.equal(loaded(**tokens).logits, expected(**tokens).logits)


@pytest.mark.filterwarnings("ignore:.*quantised embedding")
@pytest.mark.parametrize("rounds_table", [False, True])
@pytest.mark.parametrize("is_tied", [False, True])
@pytest.mark.parametrize("scheme", [SCHEMES[0], SCHEMES[1], SCHEMES[7], SCHEMES[13]], ids=str)
def test_transformers_runs_a_llama(scheme, is_tied, rounds_table, tmp_path):
    sizes = {"vocab_size": 96, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 1}
    torch.manual_seed(0)
    config = transformers.LlamaConfig(**sizes, num_attention_heads=2, tie_word_embeddings=is_tied)
    model = transformers.LlamaForCausalLM(config).to(torch.bfloat16)
    model.save_pretrained(tmp_path / "wide")
    scheme = scheme if str(scheme.scale_type) in ROWS_ONLY else dataclasses.replace(scheme, scale_type="bf16")
    tv.write_quantized(
        tmp_path / "wide", tmp_path / "narrow", weights=scheme, exclude=[] if rounds_table else "*embed*"
    )
    assert json.loads((tmp_path / "narrow/config.json").read_text())["hidden_size"] == 64
    expected = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "wide")
    for name, weight in expected.named_parameters():
        if weight.ndim == 2 and (rounds_table or "embed" not in name):
            weight.data = tv.to_torch(as_divided(tv.cast_scaled(weight.detach(), scheme)).decode("bf16"))
    tokens = torch.arange(12)[None]
    options = {"quantization_config": transformers.CompressedTensorsConfig(dequantize=True)} if rounds_table else {}
    loaded = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "narrow", **options)
    assert torch.equal(loaded(tokens).logits, expected(tokens).logits)
