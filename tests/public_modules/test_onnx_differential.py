"""Single nodes against ONNX Runtime, in every opset that changed their operator, with fixed and with open shapes."""

import itertools

import numpy as np
import pytest
from onnx import defs, helper, numpy_helper, printer
from onnx_support import assert_is_ordinary, assert_matches, runtime
from onnxruntime.capi import onnxruntime_pybind11_state as states
from oracles.onnx_nodes import MAKERS, Dice, Fixed

import tyval.onnx

OLDEST, NEWEST = 7, 25
REFUSALS = (states.Fail, states.InvalidGraph, states.InvalidArgument, states.NotImplemented, states.RuntimeException)
SPELLINGS = [lambda length: length, lambda length: f"n{length}", lambda length: None]


def opsets(name):
    schemas = [schema for schema in defs.get_all_schemas_with_history() if (schema.name, schema.domain) == (name, "")]
    versions = {max(schema.since_version, OLDEST) for schema in schemas if not schema.deprecated}
    return sorted(version for version in versions if version <= NEWEST)


def model_of(dice, sample, spell):
    attributes, names, feeds, weights = dict(sample.attributes), [], {}, []
    for at, operand in enumerate(sample.inputs):
        if isinstance(operand, Fixed) and operand.name in dice.schema.attributes:
            attributes |= {} if operand.value is None else {operand.name: operand.value}
        elif operand is None or (isinstance(operand, Fixed) and operand.value is None):
            names.append("")
        else:
            names.append(f"x{at}")
            if isinstance(operand, Fixed):
                weights.append(numpy_helper.from_array(np.array(operand.value, operand.dtype), names[-1]))
            else:
                feeds[names[-1]] = np.array(operand, order="C")
    while not names[-1]:
        names.pop()
    outputs = [f"y{at}" for at in range(sample.outputs)]
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), [*map(spell, array.shape)])
        for name, array in feeds.items()
    ]
    node = helper.make_node(dice.name, names, outputs, **attributes)
    graph = helper.make_graph([node], "g", inputs, list(map(helper.make_empty_tensor_value_info, outputs)), weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", dice.opset)], ir_version=10), feeds


def agrees(name, opset, seed):
    """False if ONNX Runtime lacks the node, as it does many of old opsets in types other than f32."""
    dice = Dice([seed, opset, *name.encode()], name, opset)
    model, feeds = model_of(dice, MAKERS[name](dice), SPELLINGS[seed % len(SPELLINGS)])
    try:
        wanted = runtime(model, feeds)
    except REFUSALS:
        return False
    try:
        evaluator = tyval.onnx.Evaluator(model)
        assert_matches(evaluator.run(None, feeds), wanted, 1e-4, 3e-5)
        for program in filter(None, [*evaluator._general.values(), *evaluator._special.values()]):
            assert_is_ordinary(program, feeds)
    except Exception as error:
        error.add_note(f"seed {seed}, opset {opset}: {printer.to_text(model)}\n{feeds}")
        raise
    return True


@pytest.mark.parametrize("seeds", [range(3), pytest.param(range(3, 60), marks=pytest.mark.slow)], ids=["few", "many"])
@pytest.mark.parametrize("name", MAKERS)
def test_nodes_agree_with_onnx_runtime(name, seeds):
    compared = [agrees(name, opset, seed) for opset, seed in itertools.product(opsets(name), seeds)]
    assert sum(compared) >= len(compared) / 3
