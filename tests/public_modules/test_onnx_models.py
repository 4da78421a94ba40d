"""Whole models against ONNX Runtime. MiniLM is downloaded from the Hugging Face Hub, once."""

import pickle
from pathlib import Path

import numpy as np
import onnx
import pytest
from huggingface_hub import hf_hub_download
from onnx_support import node_outputs, runtime

from tyval import Limits
from tyval.onnx import load
from tyval.onnx._importer import run_node
from tyval.onnx._reading import Model

pytestmark = pytest.mark.slow
LIGHT_MODELS = Path(onnx.__file__).parent / "backend/test/data/light"


def test_minilm():
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    program, dice = load(path), np.random.default_rng(0)
    assert str(program.outputs["last_hidden_state"]) == "f32[batch_size, sequence_length, 384]"
    for batch, tokens in (8, 128), (1, 1), (3, 17):
        feeds = {
            "input_ids": dice.integers(0, 30_000, (batch, tokens)),
            "attention_mask": (np.arange(tokens) <= dice.integers(0, tokens, (batch, 1))).astype("i8"),
            "token_type_ids": dice.integers(0, 2, (batch, tokens)),
        }
        result = program(**feeds)
        np.testing.assert_allclose(result, runtime(onnx.load(path), feeds)[0], rtol=0, atol=1e-4)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(program))(**feeds), result)
    *_, last = node_outputs(path, feeds)
    np.testing.assert_allclose(last["last_hidden_state"], result, rtol=0, atol=1e-5)


def test_minilm_in_int8():
    """A last bit can move a code, so whole runs drift apart. Each node, given equal operands, must agree."""
    made, dice = (
        onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")),
        np.random.default_rng(0),
    )
    feeds = {"input_ids": dice.integers(0, 30_000, (2, 40))}
    feeds |= {"attention_mask": np.ones((2, 40), "i8"), "token_type_ids": np.zeros((2, 40), "i8")}
    result = load(made)(**feeds)
    nodes = [node for node in made.graph.node if node.op_type in ("MatMulInteger", "DynamicQuantizeLinear")]
    known = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in made.graph.initializer}
    names = list({name for node in nodes for name in (*node.input, *node.output)} - set(known))
    made.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    wanted, *inner = runtime(made, feeds)
    known |= dict(zip(names, inner, strict=True))
    for node in nodes:
        for name, array in run_node(Model(made), node, {name: known[name] for name in node.input}, Limits()).items():
            np.testing.assert_array_equal(array, known[name], name)
    assert len(nodes) == 60
    assert np.linalg.norm(result - wanted) < 0.2 * np.linalg.norm(wanted)


@pytest.mark.parametrize("name", ["squeezenet", "shufflenet", "inception_v1", "resnet50", "densenet121"])
def test_image_networks(name):
    """The onnx package holds these with constants for weights, so here they get random ones."""
    model, dice = onnx.load(LIGHT_MODELS / f"light_{name}.onnx"), np.random.default_rng(0)
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    for node in [node for node in model.graph.node if node.op_type == "ConstantOfShape"]:
        shape = stored[node.input[0]]
        spread = dice.normal(0, np.prod(shape[1:]) ** -0.5, shape) if len(shape) > 1 else dice.uniform(0.5, 1, shape)
        value = onnx.numpy_helper.from_array(spread.astype("f4"))
        node.CopyFrom(onnx.helper.make_node("Constant", [], node.output, value=value))
    if model.graph.node[-1].op_type == "Softmax":
        model.graph.node[-1].CopyFrom(
            onnx.helper.make_node("Identity", model.graph.node[-1].input, model.graph.node[-1].output)
        )
    program = load(model)
    feeds = {name: dice.random(type_.shape, "f4") for name, type_ in program.inputs.items()}
    (wanted,) = runtime(model, feeds)
    assert wanted.std() > 0
    np.testing.assert_allclose(program(**feeds), wanted, rtol=0, atol=1e-4 * abs(wanted).max())
