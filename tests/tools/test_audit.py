"""The audit, against NumPy and ml_dtypes."""

import json
import math
import os
import re
import runpy
import shlex
import sys
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
import safetensors.numpy
import small_models
from small_models import in_integers, normal, snr

import tyval as tv

ROOT = Path(__file__).parents[2]
E4M3, BF16 = ml_dtypes.float8_e4m3fn, ml_dtypes.bfloat16
HOSTILE = '</td><script>alert("x")</script><img src=x onerror=alert(1)>\x1b[2J\n\u202e'


@pytest.fixture(autouse=True)
def small_slabs(monkeypatch, request):
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr("tyval._tools.auditing.scheme.SLAB", 50)


def spread(shape, low=-14, high=7, seed=0):
    chance = np.random.default_rng(seed)
    return (chance.standard_normal(shape) * 2.0 ** chance.integers(low, high, shape)).astype("f4")


def assert_errors(row, exact, result):
    exact, result = np.asarray(exact, "f8"), np.asarray(result).astype("f8")
    error, signal = np.abs(result - exact), np.sqrt(np.mean(exact**2))
    noise = np.sqrt(np.mean(error**2))
    assert (row.min, row.max, row.shape) == (exact.min(), exact.max(), exact.shape)
    assert (row.max_error, row.rms, row.rms_error) == pytest.approx((error.max(), signal, noise), rel=1e-9)
    assert row.snr_db == (pytest.approx(20 * np.log10(signal / noise), abs=1e-6) if noise else math.inf)


def exponents(values):
    return Counter((np.frexp(values[values != 0].astype("f8"))[1] - 1).tolist())


@pytest.mark.parametrize("source", ["f4", ">f4", "f2", BF16])
@pytest.mark.parametrize("dtype", [E4M3, ml_dtypes.float8_e5m2, ml_dtypes.float4_e2m1fn, BF16, np.float16])
def test_a_float_format(source, dtype):
    x = spread((9, 40)).astype(source).T
    (row,) = tv.audit({"x": x}, dtype).rows
    x, info = x.astype("f4"), ml_dtypes.finfo(dtype)
    result = x.astype(dtype).astype("f4")
    assert_errors(row, x, result)
    assert row.exponents == exponents(x)
    assert row.flushed == np.count_nonzero((result == 0) & (x != 0))
    fraction, exponent = np.frexp(np.abs(x).astype("f8"))
    unbounded = np.ldexp(np.rint(np.ldexp(fraction, info.nmant + 1)), exponent - info.nmant - 1)
    assert row.overflow == np.count_nonzero(unbounded > float(info.max))
    assert row.underflow == np.count_nonzero((unbounded < float(info.smallest_normal)) & (result != x))


def test_overflow_policies_and_special_values():
    x = {"x": np.array([[1, 500, np.nan], [-np.inf, 0, -1e-9]], "f4")}
    (row,) = tv.audit(x, "f8e4m3fn").rows
    assert (row.min, row.max, row.not_finite, row.overflow, row.flushed) == (np.float32(-1e-9), 500, 2, 2, 1)
    assert (row.max_error, row.rms_error, row.snr_db) == (math.inf, math.inf, -math.inf)
    (row,) = tv.audit(x, "f8e4m3fn", overflow="saturate").rows
    assert (row.max_error, row.rms_error) == pytest.approx((52, 26))
    assert tv.audit(x, "f4e2m1fn").rows[0].invalid == 1
    with pytest.raises(tv.ConversionError, match="tensor 'x'") as caught:
        tv.audit({"x": np.arange(600.0).reshape(20, 30)}, "f8e4m3fn", overflow="raise")
    assert caught.value.index == (15, 15)


@pytest.mark.parametrize("size", [1e300, 1e-300, 5e-324])
def test_the_ends_of_f64(size):
    (row,) = tv.audit({"x": np.full(3, size)}, "f32", overflow="saturate").rows
    assert (row.rms, row.rms_error, row.snr_db) == pytest.approx((size, size, 0), rel=1e-12, abs=0)
    assert row.exponents == {math.frexp(size)[1] - 1: 3}


def test_integers_and_other_roundings():
    x = spread(300, 0, 9)
    assert_errors(tv.audit({"x": x}, "i8").rows[0], x, np.clip(np.rint(x), -128, 127))
    assert_errors(
        tv.audit({"x": x}, "i8", rounding="down", overflow="wrap").rows[0], x, np.floor(x).astype(int).astype("i1")
    )
    assert_errors(tv.audit({"x": x}, "bf16", rounding="toward_zero").rows[0], x, (x.view("u4") & 0xFFFF0000).view("f4"))
    assert_errors(tv.audit({"x": x}, tv.FloatFormat(5, 10)).rows[0], x, x.astype("f2"))
    chance = {"rounding": "stochastic", "seed": 5}
    assert_errors(tv.audit({"x": x}, "bf16", **chance).rows[0], x, tv.cast(x, "bf16", **chance))


def test_scales_against_numpy():
    x = spread((6, 64))
    for options, axis in ({"scale": "tensor"}, None), ({"scale": "channel"}, 1), ({"scale": "channel", "axis": 1}, 0):
        scales = (np.abs(x).max(axis, keepdims=True).astype("f8") / 448).astype("f4")
        (row,) = tv.audit({"x": x}, "f8e4m3fn", **options).rows
        assert_errors(row, x, (x / scales).astype(E4M3).astype("f8") * scales)
        assert (row.exponents, row.overflow) == (exponents(x / scales), 0)
    blocks = x.reshape(-1, 32)
    scales = 2.0 ** (np.floor(np.log2(np.abs(blocks).max(1, keepdims=True))) - 2)
    result = (blocks / scales).astype("f4").astype(ml_dtypes.float4_e2m1fn).astype("f8") * scales
    (row,) = tv.audit({"x": x}, "mxfp4").rows
    assert_errors(row, x, result.reshape(x.shape))
    assert (row.overflow, row.flushed) == (np.count_nonzero(abs(blocks / scales) >= 7), np.count_nonzero(result == 0))


@pytest.mark.parametrize("shape", [(5, 7, 3), (3, 4, 130), (2, 3, 4), (70, 1, 2)])
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("block", [None, 3])
def test_slabs_give_what_cast_scaled_does(shape, axis, block):
    x, options = spread(shape), {"axis": axis, "block": block, "scale_type": "f16", "rounding": "stochastic", "seed": 1}
    (row,) = tv.audit({"x": x}, "i4", scale="block" if block else "channel", **options).rows
    assert_errors(row, x, tv.cast_scaled(x, "i4", **options).decode("f64"))


@pytest.mark.parametrize("options", [{}, {"scale": "tensor"}, {"scale": "channel", "axis": 2}, {"block": 4, "axis": 1}])
def test_tensors_with_little_in_them(options):
    tensors = {
        "empty": np.zeros((3, 0)),
        "one": np.float32(1),
        "zero": np.zeros(3),
        "nan": np.full(2, np.nan),
        "n": [1],
    }
    report = tv.audit(tensors, "f8e5m2", **options)
    assert [(row.name, row.shape, row.max, row.not_finite) for row in report.rows] == [
        ("empty", (3, 0), None, 0),
        ("one", (), 1, 0),
        ("zero", (3,), 0, 0),
        ("nan", (2,), None, 2),
    ]
    assert all(row.snr_db > 140 for row in report.rows)
    for found in report, tv.audit({}, "bf16"):
        assert len(json.loads(found.to_json())["rows"]) == found.to_html().count("data-counts=") == len(found.rows)
        assert f"{len(found.rows)} tensors" in str(found)


@pytest.mark.parametrize(
    ("options", "part"),
    [
        ({"to": "str"}, "real numbers"),
        ({"to": "mxfp3"}, "MX"),
        ({"to": "mxfp4", "overflow": "ieee"}, "saturates"),
        ({"rounding": "stochastic"}, "seed"),
        ({"scale": "block"}, "length"),
        ({"scale": "row"}, "channel"),
        ({"block": 0}, "at least one"),
        ({"axis": 0}, "axis"),
        ({"scale": "tensor", "scale_type": "i8"}, "scale_type"),
        ({"exclude": ["norm"]}, "'norm'"),
        ({"inputs": {}}, "ONNX"),
    ],
)
def test_options_that_make_no_sense(options, part):
    options = dict(options)
    with pytest.raises(tv.Error, match=part):
        tv.audit({"x": np.ones(1)}, options.pop("to", "bf16"), **options)


def test_files(tyval):
    tensors = {"a": spread(70), "b.norm": spread((3, 5)).astype("f2"), "c": np.array([1e9]), "ids": np.arange(3)}
    np.savez_compressed("w.npz", **tensors)
    safetensors.numpy.save_file(tensors, "w.safetensors")
    os.mkdir("shards")
    for name, tensor in tensors.items():
        safetensors.numpy.save_file({name: tensor}, f"shards/{name}.safetensors")
    expected = tv.audit(tensors, "f8e4m3fn")
    for path in "w.npz", "w.safetensors", Path("shards"):
        report = tv.audit(path, "f8e4m3fn")
        assert (sorted(report.rows, key=lambda row: row.name), report.skipped) == (list(expected.rows), ("ids",))

    def names(*options):
        lines = tyval("audit", "w.npz", "--to", "f8e4m3fn", *options).split("\n\n")[0].splitlines()
        return [line.split()[-1] for line in lines[1:]]

    assert names() == [row.name for row in sorted(expected.rows, key=lambda row: row.snr_db)]
    assert names("--sort", "size", "-x", "*norm") == ["a", "c"]
    assert names("--top", "1") == ["c", "more"]
    assert "1 overflow" in tyval("audit", "w.npz", "--to", "f8e4m3fn", "-o", "r.json", "-o", "r.html")
    data = json.loads(Path("r.json").read_text(), parse_constant=pytest.fail)
    assert (data["format"], data["totals"]["size"], data["rows"][2]["snr_db"]) == ("f8e4m3fn", 86, "-Infinity")
    assert Path("r.html").read_text(encoding="utf-8").startswith("<!doctype html>")

    whole = np.concatenate([tensors["a"], tensors["b.norm"].ravel()]).astype("f8")
    error = whole.astype(BF16).astype("f8") - whole
    totals = json.loads(tyval("audit", "w.npz", "--to", "bf16", "-x", "c", "--format", "json"))["totals"]
    assert totals["snr_db"] == pytest.approx(10 * np.log10(np.sum(whole**2) / np.sum(error**2)))


def test_bad_files(tyval):
    np.savez("objects.npz", x=np.array([{}]))
    np.savez("nameless.npz", x=np.ones(2, BF16))
    Path("cut.safetensors").write_bytes(safetensors.numpy.save({"x": np.ones(9)})[:-1])
    for name in "w.pt", "w.txt", "w.onnx":
        Path(name).write_text("not a model")
    causes = {
        "objects.npz": "pickled",
        "nameless.npz": "no known type",
        "cut.safetensors": "cut short",
        ".": "cut short",
    }
    causes |= {"w.pt": "pickle", "w.txt": "must end in", "w.onnx": "not an ONNX model", "no.npz": "No such file"}
    for name, cause in causes.items():
        assert cause in tyval("audit", name, "--to", "bf16", "-o", "r.html", fails=True)
    assert not Path("r.html").exists()


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = Counter(), set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def model(text, **weights):
    return small_models.model(text, **{name: np.asarray(value, "f4") for name, value in weights.items()})


def test_names_stay_text():
    named = model("(float[1] x) => (float[1] y) { y = Exp(x) }")
    named.graph.node[0].name = HOSTILE[:28]
    reports = [
        tv.audit({HOSTILE: np.ones(2), HOSTILE + "2": np.arange(2)}, "bf16"),
        tv.audit(named, "f8e4m3fn", inputs={"x": [9.0]}),
    ]
    for report in reports:
        page = Page(report.to_html())
        assert HOSTILE[:28] in page.text
        assert (page.tags["script"], page.tags["img"], page.tags["link"]) == (1, 0, 0)
        assert not page.attributes & {"src", "href", "onerror"}
        assert all(line.isprintable() for line in str(report).split("\n"))
    assert len(str(reports[0]).splitlines()) == 6
    assert json.loads(reports[0].to_json())["rows"][0]["name"] == HOSTILE


def test_a_model_against_numpy():
    x, w = spread((4, 3), -2, 1), spread((3, 5), -2, 1, seed=1)
    graph = "(float[4, 3] x) => (float[4, 5] y) { h = MatMul(x, w)  r = Relu(h)  y = Mul(r, h) }"

    def rounded(values):
        return values.astype(E4M3).astype("f4")

    report = tv.audit(model(graph, w=w), "f8e4m3fn", inputs={"x": x}, threshold=10)
    rows = {row.name: row for row in report.rows}
    assert [(row.name, row.operator) for row in report.rows] == [
        *[("x", "input"), ("w", "weight")],
        *[("h", "MatMul"), ("r", "Relu"), ("y", "Mul")],
    ]
    assert_errors(rows["w"], w, rounded(w))
    exact, h = np.maximum(x @ w, 0) * (x @ w), rounded(rounded(x) @ rounded(w))
    for figure, result in (rows["y"].snr_db, rounded(np.maximum(h, 0) * h)), (rows["y"].own_snr_db, rounded(exact)):
        assert figure == pytest.approx(snr(exact, result), abs=1e-3)
    assert (report.diverged, report.outputs) == (None, {"y": rows["y"]})

    report = tv.audit(model(graph, w=w), "f8e4m3fn", inputs={"x": x}, exclude=["x", "w", "MatMul", "Relu"])
    assert report.outputs["y"].snr_db == report.outputs["y"].own_snr_db == rows["y"].own_snr_db


def test_the_first_node_to_diverge(tyval):
    graph = "(float[N] x) => (float[N] y) { a = Neg(x)  [square] b = Mul(a, a)  y = Sqrt(b) }"
    onnx.save(model(graph), "m.onnx")
    np.save("in.npy", np.array([1, 300], "f4"))
    printed = tyval("audit", "m.onnx", "--to", "f16", "--inputs", "in.npy")
    assert "first node to diverge is square (Mul): finite values become NaN or infinite, with 1 of 2" in printed
    assert printed.splitlines()[1].endswith("square (Mul)")
    assert "No node falls below 20 dB" in tyval("audit", "m.onnx", "--to", "bf16", "-i", "in.npy")
    assert (
        json.loads(tyval("audit", "m.onnx", "--to", "f16", "-i", "in.npy", "--format", "json"))["diverged"] == "square"
    )
    assert "needs inputs: 'x'" in tyval("audit", "m.onnx", "--to", "f16", fails=True)


def test_a_decision_or_an_index_that_changes():
    chooser = model("(float[2] x) => (int64[1] y) { y = ArgMax(x) }")
    assert tv.audit(chooser, "f8e5m2", inputs={"x": [1.0, 1.01]}).diverged.operator == "ArgMax"
    assert tv.audit(chooser, "f16", inputs={"x": [1.0, 1.01]}).diverged is None
    picker = model("(float[1] x) => (float[1] y) { i = Cast<to = 7>(x)  y = Gather(table, i) }", table=np.ones(16))
    report = tv.audit(picker, "f8e5m2", inputs={"x": [15.0]})
    assert report.diverged.name == "i"
    assert "The reduced run stops" in str(report)


@pytest.mark.parametrize("shape", [(8, 64, 1, 1), (64, 1), (64, 1, 1, 1), (8, 1, 3, 3)])
@pytest.mark.parametrize("options", [{"block": 32}, {"scale": "channel"}])
def test_no_value_gets_a_scale_of_its_own_unasked(shape, options):
    assert tv.audit({"w": normal(*shape)}, "i4", **options).snr_db < 30


def test_a_scale_for_each_value_is_pointed_out():
    assert "each value has a scale of its own" in str(tv.audit({"w": normal(8, 1)}, "i4", block=32, axis=1))
    graph = model("(float[8, 1] x) => (float[8, 1] y) { y = Neg(x) }")
    assert "In 2 tensors each value" in str(tv.audit(graph, "i4", block=32, axis=1, inputs={"x": normal(8, 1)}))


@pytest.mark.parametrize(
    "body", ["y = MatMul(x, w)", "t = Transpose(u)  y = MatMul(x, t)", "y = Gemm<transB = 1>(x, u)"]
)
def test_blocks_follow_the_summed_axis(body):
    x, w = normal(4, 16), normal(16, 8)
    graph = model(f"(float[4, 16] x) => (float[4, 8] y) {{ {body} }}", w=w, u=w.T)
    report = tv.audit(graph, "i4", block=8, inputs={"x": x}, exclude=["y"])
    assert report.snr_db == pytest.approx(snr(x @ w, in_integers(x, 7, 1, 8) @ in_integers(w, 7, 0, 8)), abs=1e-3)


def test_layout_nodes_lose_nothing():
    graph = model("(float[8, 8] x) => (float[1, 64] y) { t = Transpose(x)  y = Flatten<axis = 0>(t) }")
    x, *moved = tv.audit(graph, "mxfp4", inputs={"x": normal(8, 8)}).rows
    assert [(row.snr_db, row.own_snr_db) for row in moved] == [(pytest.approx(x.snr_db), math.inf)] * 2


def test_an_excluded_node_keeps_its_weights():
    body = "t = Transpose(u)  [kept] a = MatMul(x, t)  [kept_too] b = MatMul(x, w)  c = MatMul(x, w)  n = Shape(x)"
    graph = model(
        f"(float[1, 8] x) => (float[1, 8] a, float[1, 8] b, float[1, 8] c) {{ {body} }}", w=normal(8, 8), u=normal(8, 8)
    )
    report = tv.audit(graph, "f8e4m3fn", inputs={"x": np.ones((1, 8))}, exclude=["kept*", "Shape"])
    assert [row.max_error > 0 for row in report.outputs.values()] == [False, False, True]
    assert sorted(report.skipped) == ["a", "b", "t", "u"]


@pytest.mark.parametrize("mask", [np.finfo("f4").min, -1e9, -1e4])
def test_a_mask_does_not_hide_the_scores_that_it_flushes(mask):
    graph = model("(float[4] x) => (float[4] y) { s = Add(x, mask)  y = Softmax(s) }", mask=[0, 0, 0, mask])
    row = tv.audit(graph, "i8", scale="tensor", inputs={"x": [4.0, 1, -2, 0]}).diverged
    assert (row.name, row.flushed, row.snr_db, row.own_snr_db) == ("s", 3, 0, 0)


def test_batches_count_as_one_input():
    graph, x = model("(float[N, 3] x) => (float[N, 5] y) { y = MatMul(x, w) }", w=normal(3, 5)), normal(6, 3)
    whole, parts = (tv.audit(graph, "f8e5m2", inputs=given) for given in ({"x": x}, [{"x": x[:2]}, {"x": x[2:]}]))
    assert str(parts) == str(whole)


def test_a_missing_extra(tyval, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert 'pip install ".[onnx]"' in tyval("audit", "m.onnx", "--to", "bf16", fails=True)


@pytest.mark.slow
def test_memory_stays_near_one_tensor(tyval, peak_memory):
    peaks = []
    for count, size in (1, 2**10), (10, 2**24):
        safetensors.numpy.save_file(dict.fromkeys(map(str, range(count)), np.ones(size, "f4")), "w.safetensors")
        peaks.append(peak_memory("audit", "w.safetensors", "--to", "mxfp4"))
    assert peaks[1] - peaks[0] < 1.5 * 2**26, peaks


@pytest.mark.slow
@pytest.mark.parametrize("page", ["audit.md", "tutorial-precision.md"])
def test_the_manual_shows_real_audits(tyval, page):
    """This downloads MiniLM."""
    runpy.run_path(str(ROOT / "tools/fetch_minilm.py"))
    manual = (ROOT / "docs" / page).read_text(encoding="utf-8")
    examples = re.findall(r"^\$ tyval (\w+ minilm.*?)\n(.*?)(?=^\$ |^```)", manual, re.M | re.S)
    assert len(examples) >= 2
    for command, shown in examples:
        printed = tyval(*shlex.split(command))
        # BLAS may differ in the last bit, which can tip a rounding and so the figures of a model.
        mask = (lambda text: re.sub(r" *-?\d[\d.,e+-]*", " 0", text)) if ".onnx" in command else str
        assert mask(printed) == mask(shown)


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("fp8", "'f8e4m3fn' or 'f8e5m2'?"),
        ("fp16", "'f16'?"),
        ("fp6", "'f6e2m3fn' or 'f6e3m2fn'?"),
        ("FP4", "'f4e2m1fn'?"),
        ("INT8", "'i8'?"),
        ("e4m3", "'f8e4m3fn' or 'f8e4m3'?"),
        ("fp8_e5m2fnuz", "'f8e5m2fnuz'?"),
        ("half", "'f16'?"),
        ("tf32", "'float_e8m10_b127_ieee'?"),
    ],
)
def test_other_tools_names_for_formats_lead_to_ours(name, meant):
    with pytest.raises(tv.UnknownName) as caught:
        tv.audit({"w": np.ones(2)}, name)
    assert f"did you mean {meant}" in caught.value.message
