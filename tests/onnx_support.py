"""What the ONNX tests share: the package's own node tests, ONNX Runtime as an oracle, and small models."""

import copy
import pickle
import re
import warnings

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

import tyval as tv
import tyval.onnx
from tyval._language.ir.verify import verify
from tyval.onnx._observing import Run, Stepper
from tyval.onnx._reading import Model

# The standard leaves a cast out of an integer's range undefined, and the expanded LogSoftmax cases expect more
# digits than their own graphs can give.
MAY_DIFFER = re.compile(r"test_cast(like)?_FLOAT(16)?_to_U?INT[24]|test_logsoftmax_small_log_probability.*_expanded")
# Where each product of integers has its weight, and that weight's zero point.
WEIGHT_PLACES = {"MatMulInteger": (1, 3), "ConvInteger": (1, 3), "QLinearMatMul": (3, 5), "QLinearConv": (3, 5)}


def all_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return load_model_tests(kind="node")


def model(text, opset=18):
    """A model from ONNX's own text form, starting at the graph's inputs."""
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]> main {text}')


def session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def _with_unsigned_weights(model, feeds):
    """The same sums, with 128 added to int8 weights and their zero points.

    On x86 without VNNI, ONNX Runtime saturates pairs of uint8 by int8 products at 16 bits. Its uint8 kernels are exact.
    """
    if not any(node.op_type in WEIGHT_PLACES for node in model.graph.node):
        return model
    model = copy.deepcopy(model)
    known = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer} | feeds
    signed = {name: array for name, array in known.items() if array.dtype == np.int8}
    for node in model.graph.node:
        places = WEIGHT_PLACES.get(node.op_type)
        if places and node.input[places[0]] in signed and node.input[0] not in signed:
            node.input.extend([""] * (places[1] + 1 - len(node.input)))
            for place in places:
                shifted = np.asarray(signed.get(node.input[place], 0) + np.int16(128), np.uint8)
                node.input[place] = f"{node.output[0]}.unsigned{place}"
                model.graph.initializer.append(numpy_helper.from_array(shifted, node.input[place]))
    return model


def runtime(model, feeds):
    return session(_with_unsigned_weights(model, feeds)).run(None, feeds)


def _array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def assert_matches(got, wanted, rtol, atol):
    """As strict as ONNX's runner, and exact on integers."""
    assert len(got) == len(wanted)
    for ours, theirs in zip(got, map(np.asarray, wanted), strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if ours.dtype == object or tv.Type(ours.dtype).kind in ("integer", "bool"):
            assert ours.tolist() == theirs.tolist()
        else:
            wide = complex if ours.dtype.kind == "c" else float
            bound = max(rtol, 2**-6) if ours.dtype.name == "bfloat16" else rtol
            with np.errstate(invalid="ignore"):
                np.testing.assert_allclose(ours.astype(wide), theirs.astype(wide), bound, atol)


def assert_is_ordinary(program, feeds):
    """It verifies, and its text compiles to a program with the same results."""
    verify(program._module)
    results, again = (each.run(feeds).outputs for each in (program, pickle.loads(pickle.dumps(program))))
    assert list(results) == list(again)
    for name, type_ in program.outputs.items():
        first, second = (np.asarray(each[name], type_.element.dtype) for each in (results, again))
        assert first.shape == second.shape
        assert first.tobytes() == second.tobytes() or repr(first.tolist()) == repr(second.tolist())


def run_case(case):
    """Raises `UnsupportedError` if the case is refused, and anything else if it is wrong."""
    prepared = tyval.onnx.backend.prepare(case.model)
    for inputs, outputs in case.data_sets:
        inputs = list(map(_array, inputs))
        assert_matches(prepared.run(inputs), list(map(_array, outputs)), case.rtol, case.atol)
    evaluator = prepared._evaluator
    for program in filter(None, [*evaluator._general.values(), *evaluator._special.values()]):
        assert_is_ordinary(program, dict(zip(evaluator.input_names, inputs, strict=True)))


def node_outputs(source, feeds, change=lambda name, array: array):
    """What each node gives, when the model runs one node at a time. `change` gets the weights too."""
    stepper = Stepper(Model(source))
    run = Run(stepper, feeds, lambda name: change(name, stepper.model.weight(name)))
    return [run.step(change=change) for _ in stepper.nodes]
