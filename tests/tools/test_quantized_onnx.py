"""Written ONNX models, run by ONNX Runtime."""

import os
import runpy
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from small_models import in_integers, model, normal, snr

import tyval as tv
from tyval.onnx import Evaluator

S = tv.Scheme
X, W, V = normal(2, 5, 40) * np.exp(normal(40)), normal(40, 48), normal(48, 30)
BATCH = {"x": X}
WEIGHTS = [
    "bf16", "f16", "f8e4m3fn", "f4e2m1fn", "i8", "i16", "nvfp4", "mxfp4", "mxfp8_e4m3", "q8_0", "q4_0",
    S("f8e5m2fnuz"), S("u8", zero_point=True), S("u2", scale="channel", zero_point=True), S("i4", block=7),
    S("u4", block=16, zero_point=True, scale_type="f16"), S("f8e4m3fn", block=(16, 32)),
    S("u4", block=(3, 8), zero_point=True), S("i8", scale="channel", rounding="stochastic", seed=1),
]  # fmt: skip
ACTIVATIONS = [
    "bf16", S("f16", scale="none", overflow="saturate"), "f8e4m3fn", "f4e2m1fn", "i8", "nvfp4", "mxfp4", "mxfp8_e4m3",
    S("mxfp8_e5m2", scale_rule="ceil"), S("mxfp4", scale_rule="even"), S("f8e4m3fn"), S("u8", zero_point=True),
    S("i8", scale="channel"), S("i4", block=16, scale_rule="range", scale_type="bf16"),
    S("u4", block=8, zero_point=True), S("i8", scale="channel", zero_point=True), S("f4e2m1fn", scale="channel"),
]  # fmt: skip


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(source, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    given = source if isinstance(source, str) else source.SerializeToString()
    return onnxruntime.InferenceSession(given, options).run(None, feeds)[0]


def two_layers(opset=18, element="float", dtype="f4"):
    body = "[first] h = MatMul(x, w)  r = Relu(h)  [second] y = MatMul(r, v)"
    weights = {"w": W.astype(dtype), "v": V.astype(dtype)}
    return model(f"({element}[B, N, 40] x) => ({element}[B, N, 30] y) {{ {body} }}", opset, **weights)


def assert_agrees(source, batches, within=0.01, **recipe):
    tv.write_quantized(source, "q.onnx", inputs=batches, **recipe)
    onnx.checker.check_model("q.onnx", full_check=True)
    report = tv.audit(source, inputs=batches, **recipe)
    found = snr([run(source, batch) for batch in batches], [run("q.onnx", batch) for batch in batches])
    assert found == pytest.approx(report.snr_db, abs=within)
    return report


@pytest.mark.parametrize("scheme", WEIGHTS, ids=str)
def test_weights(scheme):
    report = assert_agrees(two_layers(), [BATCH], weights=scheme)
    stored = sum(len(t.raw_data) for t in onnx.load("q.onnx").graph.initializer if "constant" not in t.name)
    is_padded = report.rows[0].scheme.zero_point and isinstance(report.rows[0].scheme.block, tuple)
    assert stored == pytest.approx(report.nbytes, abs=200 if is_padded else 2)


@pytest.mark.parametrize("scheme", ACTIVATIONS, ids=str)
def test_activations(scheme):
    assert_agrees(two_layers(), [BATCH, {"x": X[:1, :1] * 2}, {"x": X * 0}], activations=scheme)


def test_the_values_are_those_of_numpy_in_tyval_too():
    graph, feeds = (
        model("(float[40, 40] x) => (float[40, 48] y) { y = MatMul(x, w) }", w=W),
        {"x": np.eye(40, dtype="f4")},
    )
    tv.write_quantized(graph, "q.onnx", weights="i4", block=16)
    assert [node.op_type for node in onnx.load("q.onnx").graph.node] == ["DequantizeLinear", "MatMul"]
    for values in run("q.onnx", feeds), Evaluator("q.onnx").run(None, feeds)[0]:
        np.testing.assert_array_equal(values, in_integers(W, 7, 0, 16))


@pytest.mark.parametrize(
    "scheme",
    [S("i4", block=4), S("u4", block=5, zero_point=True), S("i8", scale="channel"), S("mxfp4"), S("i8")],
    ids=str,
)
@pytest.mark.parametrize(
    ("body", "shapes"),
    [
        ("y = Conv(x, w)", [(2, 8, 5, 5), (6, 8, 3, 3), 4]),
        ("y = Conv<group = 8>(x, w)", [(1, 8, 9), (8, 1, 3), 3]),
        ("y = Gemm<transA = 1, transB = 1>(x, w)", [(12, 5), (7, 12), 2]),
        ("y = MatMul(w, x)", [(3, 12, 5), (3, 7, 12), 3]),
        ("y = MatMul(x, w)", [(50, 12), (12,), 1]),
        ("y = MatMul(x, w)", [(12,), (12, 50), 1]),
        ("t = Transpose(w)  h = MatMul(x, t)  y = MatMul(h, w)", [(5, 12), (7, 12), 2]),
        ("h = MatMul(x, w)  y = MatMul(h, h)", [(2, 9, 12), (12, 9), 3]),
    ],
)
def test_each_kind_of_product(body, shapes, scheme):
    x, w, rank = shapes
    graph = model(f"(float{list(x)} x) => (float[{', '.join('?' * rank)}] y) {{ {body} }}", w=normal(*w))
    assert_agrees(graph, [{"x": normal(*x, seed=1)}], weights=scheme, activations=scheme)


def test_other_opsets_float_types_and_mixed_layers():
    recipe = {"weights": "nvfp4", "activations": "i8", "overrides": {"second": {"weights": "i8", "activations": None}}}
    for opset in 9, 21, 25:
        assert_agrees(two_layers(opset), [BATCH], **recipe)
    assert_agrees(two_layers(18, "float16", "f2"), [{"x": X.astype("f2")}], 0.1, **recipe)
    assert_agrees(two_layers(18, "double", "f8"), [{"x": X.astype("f8")}], **recipe)
    assert_agrees(two_layers(), [BATCH], activations="i8", calibration={"x": X / 4})


def test_weights_in_constant_nodes_bodies_and_functions():
    branch = "b () => (float[B, N, 30] z) { z = MatMul(r, v) }"
    body = f"h = MatMul(x, w)  r = local.Soft(h)  y = If<then_branch = {branch}, else_branch = {branch}>(c)"
    function = '<domain: "local", opset_import: ["" : 11]> Soft (a) => (b) { s = Softmax<axis = 1>(a)  b = Neg(s) }'
    graph = model(f"(float[B, N, 40] x, bool c) => (float[B, N, 30] y) {{ {body} }} {function}", 11, v=V)
    graph.opset_import.append(onnx.helper.make_opsetid("local", 1))
    graph.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["w"], value=onnx.numpy_helper.from_array(W)))
    onnx.save(graph, "m.onnx", save_as_external_data=True, location="weights", convert_attribute=True)
    assert_agrees("m.onnx", [{"x": X, "c": np.array(True)}], weights="i8")
    assert os.path.getsize("q.onnx.data") == V.nbytes + W.size


def test_external_data_and_the_command(tyval):
    onnx.save(two_layers(), "m.onnx", save_as_external_data=True, location="m.onnx.data")
    np.save("x.npy", X)
    os.mkdir("out")
    printed = tyval("quantize", "m.onnx", "out/q.onnx", "-w", "i4,block=8", "-a", "i8", "-x", "second", "-i", "x.npy")
    assert sorted(os.listdir("out")) == ["q.onnx", "q.onnx.data"]
    assert f"{sum(path.stat().st_size for path in Path('out').iterdir()):,} bytes" in printed
    report = tv.audit("m.onnx", weights="i4", block=8, activations="i8", exclude="second", inputs=BATCH)
    assert snr(run("m.onnx", BATCH), run("out/q.onnx", BATCH)) == pytest.approx(report.snr_db, abs=0.01)
    os.rename("m.onnx", "renamed.onnx")
    for target, part in ("renamed.onnx", "would replace"), ("m.onnx", "exists already"), ("no/q.onnx", "no folder"):
        assert part in tyval("quantize", "renamed.onnx", target, "-w", "i8", fails=True)
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(onnx.load("renamed.onnx").graph.initializer[0]), W)


@pytest.mark.parametrize(
    ("recipe", "part"),
    [
        ({"weights": "mxfp6_e2m3"}, "layer 'first'.*cannot hold mxfp6_e2m3"),
        ({"weights": S("i8", scale_type="f64")}, "scales of .* not of f64"),
        ({"weights": tv.FloatFormat(3, 2)}, "cannot hold"),
        ({"activations": "q8_0"}, "activations in q8_0"),
        ({"activations": S("f8e4m3fn", block=(2, 2))}, "one axis"),
        ({"activations": "i8"}, "needs inputs to fix the scales"),
        ({"weights": "i8", "overrides": {"third": None}}, "no layer matches"),
        ({"weights": "f8e4m3fn"}, "layer 'second'.*overflows"),
    ],
)
@pytest.mark.parametrize("is_external", [False, True])
def test_a_refusal_leaves_everything_as_it_was(recipe, part, is_external):
    graph = two_layers()
    graph.graph.initializer[1].CopyFrom(onnx.numpy_helper.from_array(V * 1000, "v"))
    onnx.save(graph, "m.onnx", save_as_external_data=is_external)
    Path("q.onnx").write_text("older")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(tv.Error, match=part):
        tv.write_quantized("m.onnx", "q.onnx", **recipe)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.slow
def test_memory_stays_near_one_tensor(peak_memory):
    peaks = []
    for count, length in (2, 64), (12, 2048):
        body = " ".join(f"x{k + 1} = MatMul(x{k}, w{k})" for k in range(count))
        weights = dict.fromkeys((f"w{k}" for k in range(count)), normal(length, length) / 50)
        graph = model(f"(float[1, {length}] x0) => (float[1, {length}] x{count}) {{ {body} }}", **weights)
        onnx.save(graph, f"m{count}.onnx", save_as_external_data=True)
        np.save("x.npy", normal(1, length))
        recipe = "-w", "nvfp4", "-a", "i8", "-i", "x.npy", "-x", "x2"
        peaks.append(peak_memory("quantize", f"m{count}.onnx", f"q{count}.onnx", *recipe))
    assert peaks[1] - peaks[0] < 3 * 2**24, peaks


@pytest.mark.slow
def test_minilm():
    """This downloads it."""
    runpy.run_path(str(Path(__file__).parents[2] / "tools/fetch_minilm.py"))
    batches = [dict(np.load("sentences.npz"))]
    for recipe in [
        {"weights": "i8"},
        {"weights": "i8", "activations": S("u8", zero_point=True)},
        {"weights": "i8", "activations": S("i8", scale="channel")},
        {"weights": "u4", "block": 128, "zero_point": True},
        {"weights": S("f8e4m3fn"), "activations": S("f8e4m3fn")},
        {"weights": "f8e4m3fn", "block": (128, 128)},
        {"weights": "mxfp4"},
        {"weights": "nvfp4", "activations": "mxfp8_e4m3"},
        {"weights": "nvfp4", "activations": "nvfp4", "overrides": {"*layer.5*": None}},
    ]:
        assert_agrees("minilm.onnx", batches, 0.5, **recipe)


def test_tensors_that_pass_through_a_sequence():
    body = """h = MatMul(x, w)
        parts = SplitToSequence<axis = 2>(h, half)  part = SequenceAt(parts, one)
        halves = SplitToSequence(v, half)  lower = SequenceAt(halves, one)
        [second] y = MatMul(part, lower)"""
    source = model(f"(float[B, N, 40] x) => (float[B, N, 30] y) {{ {body} }}", w=W, v=V, half=24, one=1)
    assert_agrees(source, [BATCH], weights="mxfp4", activations="i8")
    exact = (X @ W)[..., 24:] @ V[24:]
    rows = {row.name: row for row in tv.audit(source, weights="i4", inputs=BATCH, sensitivity=True).sensitivity}
    assert rows["second"].snr_db == pytest.approx(snr(exact, (X @ W)[..., 24:] @ in_integers(V[24:], 7, 0)), abs=1e-3)
    rows = {row.name: row for row in tv.audit(source, "bf16", inputs=BATCH, exclude=["lower"]).rows}
    assert rows["part"].own_snr_db == np.inf > rows["part"].snr_db > 40


@pytest.mark.parametrize("name", ["weights.data", "batch.npz"])
def test_no_file_that_is_read_is_replaced_through_a_link(name):
    onnx.save(two_layers(), "m.onnx", save_as_external_data=True, location="weights.data")
    np.savez("batch.npz", **BATCH)
    os.symlink(name, "q.onnx")
    before = Path(name).read_bytes()
    with pytest.raises(tv.Error, match=f"would replace the .* {name}"):
        tv.write_quantized("m.onnx", "q.onnx", weights="i8", activations="i8", inputs=["batch.npz"])
    assert Path(name).read_bytes() == before
