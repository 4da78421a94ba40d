"""Bad models get a clear error."""

import contextlib
import os
import random

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_support import model

import tyval as tv
from tyval.onnx import Evaluator, load

DATA = np.arange(4, dtype="f4")


def stored_in(folder, location, **entries):
    made = model("(float[4] x) => (y) { y = Add(x, w) }")
    weight = made.graph.initializer.add(name="w", dims=[4], data_type=1, data_location=TensorProto.EXTERNAL)
    for key, value in {"location": location, **entries}.items():
        weight.external_data.add(key=key, value=str(value))
    folder.mkdir(exist_ok=True)
    (folder / "m.onnx").write_bytes(made.SerializeToString())
    return folder / "m.onnx"


def test_external_data_as_onnx_saves_it(tmp_path):
    made = model("(float[4] x) => (y) { a = Add(x, w) b = Cast<to = 1>(packed) y = Mul(a, b) }", opset=21)
    packed = numpy_helper.from_array(tv.cast([1, -2, 3, -4], "i4"), "packed")
    made.graph.initializer.extend([numpy_helper.from_array(DATA, "w"), packed])
    onnx.save(made, tmp_path / "m.onnx", save_as_external_data=True, location="data", size_threshold=0)
    assert load(tmp_path / "m.onnx")(DATA).tolist() == [0, -4, 12, -24]
    with pytest.raises(tv.ParseError, match="give the model's path"):
        load((tmp_path / "m.onnx").read_bytes())


def test_external_data_outside_the_folder(tmp_path):
    folder, outside = tmp_path / "model", tmp_path / "model-other"
    for each in folder, outside:
        each.mkdir()
    DATA.tofile(outside / "data")
    (folder / "link").symlink_to(outside / "data")
    (folder / "door").symlink_to(outside)
    for location in "../model-other/data", outside / "data", "link", "door/data", "door/../model-other/data":
        with pytest.raises(tv.ParseError, match=r"the tensor 'w' is stored in .* outside the model's folder"):
            load(stored_in(folder, location))


def test_a_model_and_its_data_may_be_links_into_one_cache(tmp_path):
    real = stored_in(tmp_path / "blobs", "data")
    DATA.tofile(tmp_path / "blobs/0123")
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/m.onnx").symlink_to(real)
    (tmp_path / "snapshot/data").symlink_to("../blobs/0123")
    assert load(tmp_path / "snapshot/m.onnx")(DATA).tolist() == [0, 2, 4, 6]


@pytest.mark.parametrize(
    ("location", "entries", "message"),
    [
        ("absent", {}, "no such file"),
        ("pipe", {}, "no such file"),
        ("", {}, "no such file"),
        ("x" * 300, {}, "no such file"),
        ("data", {"offset": 4}, "cut short at 16"),
        ("data", {"offset": -1}, "at '-1'"),
        ("data", {"length": 12}, "it takes 16 bytes"),
    ],
)
def test_bad_external_data(tmp_path, location, entries, message):
    DATA.tofile(tmp_path / "data")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(tv.ParseError, match=message):
        load(stored_in(tmp_path, location, **entries))


def small():
    made = model("""(float[n, 2, 4] x, bool c) => (y) {
        h = Conv<pads = [1, 1], strides = [1]>(x, w)
        p = MaxPool<kernel_shape = [2]>(h)
        shape = Constant<value_ints = [0, -1]>()
        flat = Reshape(p, shape)
        y = If(c) <then_branch = g () => (a) { a = Softmax<axis = 1>(flat) },
                   else_branch = h () => (b) { b = Einsum<equation = "ij,kj">(flat, flat) }>
    }""")
    made.graph.initializer.append(numpy_helper.from_array(np.ones((1, 2, 3), "f4"), "w"))
    return made


def test_every_truncation_is_refused(tmp_path):
    data = small().SerializeToString()
    for length in range(len(data) - 16):
        with pytest.raises(tv.ParseError):
            load(data[:length])
    (tmp_path / "m.onnx").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(tv.ParseError, match=r"m\.onnx is not an ONNX model: it is a Git LFS pointer"):
        load(tmp_path / "m.onnx")


@pytest.mark.parametrize("count", [1000, pytest.param(30_000, marks=pytest.mark.slow)])
def test_damaged_bytes_raise_only_our_errors(count):
    data, dice, runs = small().SerializeToString(), random.Random(count), 0
    for _ in range(count):
        damaged = bytearray(data)
        for _ in range(dice.randint(1, 2)):
            damaged[dice.randrange(len(data))] = dice.choice([dice.randrange(256), dice.randrange(8)])
        with contextlib.suppress(tv.Error):
            Evaluator(bytes(damaged), limits=tv.Limits.untrusted()).run(None, {"x": np.ones((3, 2, 4)), "c": True})
            runs += 1
    assert 0 < runs < count / 2


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        ("a = Add(x, y) y = Neg(a)", tv.ParseError, "cycle: Add node 'a' -> Neg node 'y' -> Add node 'a'"),
        ("y = Neg(y)", tv.ParseError, "cycle"),
        ("y = Neg(x) y = Abs(x)", tv.ParseError, "both make 'y'"),
        ("x = Constant<value_int = 1>() y = Neg(x)", tv.ParseError, "which is an input or a weight"),
        ("y = Neg(z)", tv.UnknownName, "Neg node 'y': unknown tensor 'z'"),
        ("z = Neg(x)", tv.UnknownName, "unknown tensor 'y'"),
        ("y = Add(x)", tv.ParseError, "cannot take 1 inputs"),
        ("y = Softmax<axes = 0>(x)", tv.ParseError, "no attribute 'axes'"),
        ("y = Softmax<axis = 2>(x)", tv.ShapeError, r"Softmax node 'y': f32\[2, 3\] has no axis 2"),
        ("y = Not(x)", tv.TypeMismatch, "cannot be f32"),
        ("y = MatMul(x, x)", tv.ShapeError, r"cannot multiply \[2, 3\] by \[2, 3\]"),
    ],
)
def test_malformed_graphs(body, error, message):
    with pytest.raises(error, match=message):
        load(model(f"(float[2, 3] x) => (y) {{ {body} }}"))


def test_nodes_need_not_be_in_order():
    assert load(model("(float x) => (y) { y = Neg(a) a = Add(x, x) }"))(2.0) == -4


def test_a_weight_whose_data_is_too_short():
    made = model("(float[4] x) => (y) { y = Add(x, w) }")
    made.graph.initializer.add(name="w", dims=[2**40, 4], data_type=1, raw_data=b"1234")
    with pytest.raises(tv.ParseError, match="the data of the tensor 'w' is not f32"):
        load(made)


def test_a_function_that_calls_itself():
    made = model("""(float x) => (y) { y = local.F(x) }
        <domain: "local", opset_import: ["local" : 1]> F(a) => (b) { b = local.F(a) }""")
    with pytest.raises(tv.LimitError, match="functions and subgraphs expand"):
        load(made)


def test_all_missing_operators_are_named_at_once():
    made = model("""(float[2, 2] x, bool c) => (y) {
        a = Det(x)
        b = com.example.Fused(a)
        y = If(c) <then_branch = g () => (p) { p = DFT(b) }, else_branch = h () => (q) { q = local.F(b) }>
    }
    <domain: "local", opset_import: ["" : 18]> F(a) => (b) { b = Bernoulli(a) }""")
    for entry in load, Evaluator:
        with pytest.raises(tv.UnsupportedError, match=r"operators: Bernoulli, DFT, Det, com\.example\.Fused$"):
            entry(made)


def test_opsets_whose_text_is_not_followed():
    with pytest.raises(tv.UnsupportedError, match=r"Add \(as of opset 6\)"):
        load(model("(float x) => (y) { y = Add(x, x) }", opset=6))
    with pytest.raises(tv.UnsupportedError, match="opset 999"):
        load(model("(float x) => (y) { y = Neg(x) }", opset=999))


def test_sparse_weights():
    made = model("(float[2, 2] x) => (y) { y = Add(x, w) }")
    values, places = numpy_helper.from_array(DATA[1:3], "w"), numpy_helper.from_array(np.array([1, 2]))
    made.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [2, 2]))
    assert load(made)(np.ones((2, 2), "f4")).tolist() == [[1, 2], [3, 1]]
    made.graph.sparse_initializer[0].dims[0] = 2**45
    with pytest.raises(tv.Error, match="the sparse tensor 'w'"):
        load(made)
