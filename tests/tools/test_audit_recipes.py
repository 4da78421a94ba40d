"""Recipes, sensitivity and budgets, against NumPy."""

import collections
import itertools
import json
import math
import pickle
import shlex
import weakref
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
import safetensors.numpy
from small_models import in_integers, model, normal, snr

import tyval as tv

X, W, V = normal(5, 16), normal(16, 24), normal(24, 8)
LOWEST = np.finfo("f4").min


def two_layers(output="y"):
    body = f"[first] h = MatMul(x, w)  r = Relu(h)  [lm_head] {output} = MatMul(r, v)"
    return model(f"(float[N, 16] x) => (float[N, 8] {output}) {{ {body} }}", w=W, v=V)


def forward(x, w=W, v=V, change=lambda x: x):
    return change(np.maximum(change(x) @ w, 0)) @ v


def close(value):
    return pytest.approx(value, abs=1e-3)


def test_only_the_weights_are_rounded_along_the_summed_axis():
    report = tv.audit(two_layers(), weights="i4", block=8, inputs={"x": X})
    exact, result = forward(X), forward(X, in_integers(W, 7, 0, 8), in_integers(V, 7, 0, 8))
    assert report.snr_db == report.outputs["y"].snr_db == close(snr(exact, result))
    assert report.outputs["y"].cosine == pytest.approx(
        np.sum(exact * result) / math.prod(map(np.linalg.norm, (exact, result)))
    )
    assert [(row.name, row.layer, row.bits) for row in report.rows] == [
        ("w", "first", 8), ("v", "lm_head", 8), ("first", None, None), ("lm_head", None, None),
    ]  # fmt: skip
    assert (report.source_nbytes, report.nbytes, report.bytes_saved, report.bits) == (2304, 576, 1728, 8)
    assert str(pickle.loads(pickle.dumps(report))) == str(report)


@pytest.mark.parametrize(
    ("options", "rounded"),
    [
        ({"weights": "i8"}, lambda w: in_integers(w, 127, 0)),
        ({"weights": "i8", "scale": "channel", "axis": 0}, lambda w: in_integers(w, 127, 1)),
        ({"weights": "i4", "block": 4, "axis": -1}, lambda w: in_integers(w, 7, 1, 4)),
        ({"weights": tv.Scheme("i8")}, lambda w: in_integers(w, 127)),
        ({"weights": "f8e5m2"}, lambda w: w.astype(ml_dtypes.float8_e5m2).astype("f4")),
        ({"weights": "bf16", "rounding": "toward_zero"}, lambda w: (w.view("u4") & 0xFFFF0000).view("f4")),
        ({"weights": "nvfp4"}, lambda w: tv.cast_scaled(w, "nvfp4", axis=0).decode()),
        ({"weights": "i4", "block": (4, 8)}, lambda w: tv.cast_scaled(w, "i4", block=(8, 4)).decode()),
        ({"weights": "u4", "zero_point": True}, lambda w: tv.cast_scaled(w, "u4", axis=1, zero_point=True).decode()),
    ],
)  # fmt: skip
def test_the_options_of_the_weights(options, rounded):
    report = tv.audit(two_layers(), inputs={"x": X}, **options)
    assert report.snr_db == close(snr(forward(X), forward(X, rounded(W), rounded(V))))
    assert report.rows[0].snr_db == close(snr(W, rounded(W)))
    assert report.rows[0].flushed == np.count_nonzero(rounded(W) == 0)


@pytest.mark.parametrize(("a", "b"), list(itertools.product((0, 1), repeat=2)))
def test_gemm_says_which_axes_are_summed(a, b):
    x, w = X.T if a else X, W.T if b else W
    graph = model(
        f"(float[M, N] x) => (float[5, 24] y) {{ y = Gemm<transA = {a}, transB = {b}>(x, w, c) }}", w=w, c=W[0]
    )
    scheme = tv.Scheme("i4", block=8)
    report = tv.audit(graph, weights=scheme, activations=scheme, inputs={"x": x})
    assert report.snr_db == close(snr(X @ W + W[0], in_integers(X, 7, 1, 8) @ in_integers(W, 7, 0, 8) + W[0]))


def test_a_weight_on_the_left_or_behind_a_transpose_and_one_tensor_on_both_sides():
    scheme, square = tv.Scheme("i4", block=8), normal(16, 16)
    left, right = in_integers(square, 7, 1, 8), in_integers(square, 7, 0, 8)
    for body, options, result in [
        ("y = MatMul(w, x)", {"weights": scheme}, left @ square),
        ("t = Transpose(u)  y = MatMul(x, t)", {"weights": scheme}, square @ right),
        ("y = MatMul(x, x)", {"activations": scheme}, left @ right),
    ]:
        graph = model(f"(float[16, 16] x) => (float[16, 16] y) {{ {body} }}", w=square, u=square.T)
        assert tv.audit(graph, inputs={"x": square}, **options).snr_db == close(snr(square @ square, result))


def test_the_blocks_of_a_convolution_run_over_its_input_channels():
    x, w, scheme = normal(1, 8, 3, 3), normal(4, 8, 3, 3), tv.Scheme("i4", block=4)
    graph = model("(float[1, 8, 3, 3] x) => (float[1, 4, 1, 1] y) { y = Conv(x, w) }", w=w)
    report = tv.audit(graph, weights=scheme, activations=scheme, inputs={"x": x})
    result = in_integers(x, 7, 1, 4) * in_integers(w, 7, 1, 4)
    assert report.snr_db == close(snr((x * w).sum((1, 2, 3)), result.sum((1, 2, 3))))


def test_static_scales_come_from_every_batch():
    batches, others = [X, 3 * normal(2, 16)], [X / 2, X / 4]
    for seen, keywords in (batches, {}), (others, {"calibration": ({"x": x} for x in others)}):
        joined = np.concatenate(seen)
        peaks = {16: np.abs(joined).max(), 24: (joined @ W).max()}
        results = [
            forward(x, change=lambda a, peaks=peaks: in_integers(a, 127, peak=peaks[a.shape[1]])) for x in batches
        ]
        report = tv.audit(two_layers(), activations="i8", inputs=[{"x": x} for x in batches], **keywords)
        assert report.snr_db == close(snr(map(forward, batches), results))
        assert (report.rows[0].shape, report.bytes_saved, bool(report.rows[0].overflow)) == ((7, 16), 0, seen is others)


def test_the_last_override_that_matches_counts():
    def figure(overrides, **more):
        return tv.audit(two_layers(), weights="i4", overrides=overrides, inputs={"x": X}, **more).snr_db

    narrow = in_integers(W, 7, 0)
    for pattern in "*lm_head*", "v", "y":
        assert figure({pattern: None}) == figure({}, exclude=pattern) == close(snr(forward(X), forward(X, narrow)))
    assert figure({"MatMul": "i8", "first": "i4"}) == close(snr(forward(X), forward(X, narrow, in_integers(V, 127, 0))))
    only_first = {"lm_head": None, "first": {"weights": None, "activations": "i4"}}
    assert figure(only_first) == close(snr(forward(X), forward(in_integers(X, 7))))


def test_sensitivity_rounds_one_layer_at_a_time():
    def log_softmax(z):
        return z - np.log(np.exp(z.astype("f8")).sum(1, keepdims=True))

    exact = forward(X)
    results = {"first": forward(X, w=in_integers(W, 7, 0)), "lm_head": forward(X, v=in_integers(V, 7, 0))}
    batches = [{"x": X[:2]}, {"x": X[2:]}]
    rows = tv.audit(two_layers("logits"), weights="i4", inputs=batches, sensitivity=True).sensitivity
    assert [row.name for row in rows] == sorted(results, key=lambda name: snr(exact, results[name]))
    for row in rows:
        p, q = log_softmax(exact), log_softmax(results[row.name])
        assert row.snr_db == close(snr(exact, results[row.name]))
        assert row.kl_divergence == pytest.approx(np.mean(np.sum(np.exp(p) * (p - q), 1)), rel=1e-3)
    for name, expected in (None, None), ("y", pytest.approx(rows[0].kl_divergence, rel=1e-3)):
        report = tv.audit(two_layers(), weights="i4", inputs={"x": X}, sensitivity=True, logits=name)
        assert report.sensitivity[0].kl_divergence == expected


def test_a_layer_is_judged_by_the_output_that_it_harms():
    graph = model(
        "(float[5, 16] x) => (float[5, 24] a, float[5, 24] b) { a = MatMul(x, w)  b = MatMul(x, u) }", w=W, u=W**3
    )
    rows = tv.audit(graph, weights="i4", inputs={"x": X}, sensitivity=True).sensitivity
    assert [(row.name, row.output, row.snr_db < 30) for row in rows] == [("b", "b", True), ("a", "a", True)]


def test_a_budget_keeps_the_best_set_of_layers_wide():
    sizes, gains = [8, 24, 16, 16, 8], [1, 1.5, 1.2, 0.9, 0.2]
    weights = {
        f"w{k}": normal(16, size, seed=k) * gain for k, (size, gain) in enumerate(zip(sizes, gains, strict=True))
    }
    body = " ".join(f"h{k} = MatMul(x, w{k})" for k in range(5)) + " y = Concat<axis = 1>(h0, h1, h2, h3, h4)"
    graph, recipe = (
        model(f"(float[5, 16] x) => (float[5, 72] y) {{ {body} }}", **weights),
        {"weights": "i4", "inputs": {"x": X}},
    )
    errors = [np.sum((X @ (w - in_integers(w, 7, 0))) ** 2) for w in weights.values()]
    least, extra = 12 * sum(sizes), 64 - 12
    for columns in 0, 8, 24, 32, 47, 72:
        report = tv.audit(graph, budget=least + extra * columns, **recipe)
        fitting = (
            s for n in range(6) for s in itertools.combinations(range(5), n) if sum(sizes[k] for k in s) <= columns
        )
        best = max(fitting, key=lambda chosen: sum(errors[k] for k in chosen))
        assert report.overrides == {f"h{k}": None for k in best}
        assert report.nbytes == least + extra * sum(sizes[k] for k in best)
        assert report.snr_db == (
            tv.audit(graph, overrides=report.overrides, **recipe).snr_db if columns < 72 else math.inf
        )
        assert report.to_html().count("kept wide") == len(best)
    with pytest.raises(tv.TypeMismatch, match=f"need {least}"):
        tv.audit(graph, budget=least - 1, **recipe)


def test_a_tied_weight_saves_nothing_and_so_stays_wide():
    body = "e = Gather(table, ids)  [inner] h = MatMul(e, w)  t = Transpose(table)  [head] y = MatMul(h, t)"
    graph = model(f"(int64[2] ids) => (float[2, 5] y) {{ {body} }}", table=X, w=normal(16, 16))
    recipe = {"weights": tv.Scheme("i8"), "inputs": {"ids": [0, 3]}}
    assert tv.audit(graph, **recipe).nbytes == X.nbytes + (256 + 4) + (80 + 4)
    assert tv.audit(graph, budget=X.nbytes + 260, **recipe).overrides == {"head": None}


def test_a_name_that_two_layers_answer_to_is_not_used():
    graph = two_layers()
    graph.graph.node[0].name = "MatMul"
    assert {row.name for row in tv.audit(graph, weights="i4", inputs={"x": X}, sensitivity=True).sensitivity} == {
        "h",
        "lm_head",
    }


def test_outputs_that_cannot_be_compared_are_counted():
    graph = model("(float[5, 16] x) => (float[5, 24] y) { h = MatMul(x, w)  y = Log(h) }", w=W)
    assert f"leaves out {np.sum(X @ W < 0)} values" in str(tv.audit(graph, weights="i8", inputs={"x": X}))


def test_a_layer_goes_by_its_pytorch_module():
    graph = two_layers()
    graph.graph.node[0].metadata_props.add(key="pkg.torch.onnx.name_scopes", value="['', 'mlp', 'mlp.up', 'linear']")
    report = tv.audit(graph, weights="i4", inputs={"x": X}, overrides={"mlp.*": "i8"})
    assert (report.rows[0].layer, report.rows[0].scheme.type) == ("mlp.up", tv.Type("i8"))


def test_products_that_no_recipe_reaches_are_named():
    branch = "b () => (float[5, 8] z) { z = MatMul(h, v) }"
    body = f"h = MatMul(x, w)  y = If<then_branch = {branch}, else_branch = {branch}>(c)"
    graph = model(f"(float[5, 16] x, bool c) => (float[5, 8] y) {{ {body} }}", w=W, v=V)
    assert "Not rounded: 2 products inside" in str(tv.audit(graph, weights="i4", inputs={"x": X, "c": True}))
    body = 'h = MatMul(x, w)  y = Einsum<equation = "ij,jk">(h, v)'
    graph = model(f"(float[5, 16] x) => (float[5, 8] y) {{ {body} }}", w=W, v=V)
    assert "Not rounded: 1 Einsum node." in str(tv.audit(graph, weights="i4", inputs={"x": X}))
    with pytest.raises(tv.TypeMismatch, match="no recipe reaches 1 Einsum node"):
        tv.audit(graph, weights="i4", exclude="w", inputs={"x": X})


def test_inputs_that_show_nothing_are_pointed_out():
    assert "only zeros" in str(tv.audit(two_layers(), weights="i4", inputs={"x": X * 0}))
    assert "only zeros" not in str(tv.audit(two_layers(), weights="f32", inputs={"x": X}))


@pytest.mark.parametrize(
    "codes", [{"a.weight": W.astype(ml_dtypes.float8_e4m3fn)}, {"a.weight_packed": np.ones((4, 4), "u1")}]
)
def test_a_checkpoint_that_is_quantised_already_is_pointed_out(codes):
    assert "Quantised already: 1 weight, such as 'a.weight" in str(tv.audit({**codes, "b.weight": V}, weights="i8"))


def test_one_logit_is_the_odds_of_two_classes():
    body = "[first] h = MatMul(x, w)  r = Relu(h)  [head] logits = MatMul(r, v)"
    w, v = W / 8, V[:, :1]
    graph = model(f"(float[N, 16] x) => (float[N, 1] logits) {{ {body} }}", w=w, v=v)
    rounded = in_integers(w, 7, 0), in_integers(v, 7, 0)
    p, q = (1 / (1 + np.exp(-forward(X, *pair).astype("f8"))) for pair in ((w, v), rounded))
    expected = np.mean(p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q)))
    found = tv.audit(graph, weights="i4", inputs={"x": X}).outputs["logits"].kl_divergence
    assert found == pytest.approx(expected, rel=1e-3)
    assert tv.audit(graph, weights="i4", inputs={"x": X}, budget=10**6).overrides == {"first": None, "head": None}


@pytest.mark.parametrize(
    ("options", "part"),
    [
        ({"weights": None}, "nothing to round"),
        ({"weights": ["i4", "i8"]}, "AuditComparison"),
        ({"weights": None, "activations": "i8", "block": 8}, "block applies to weights"),
        ({"overrides": {"head": None}}, "no layer matches 'head'.*'first'"),
        ({"overrides": {"Relu": None}}, "no layer matches"),
        ({"overrides": {"*": None}}, "matches no layer"),
        ({"overrides": {"first": "fp8"}}, "override 'first'"),
        ({"overrides": {"first": {"weight": "i8"}}}, "'weights' and 'activations'"),
        ({"overrides": ["first"]}, "mapping"),
        ({"block": 1}, "block of one value"),
        ({"inputs": []}, "no batch"),
        ({"inputs": {"x": X[:0]}}, "no finite output"),
        ({"activations": "i8", "calibration": {"x": X * np.nan}}, "no finite float value"),
        ({"inputs": [{"x": X}, {"x": W}]}, "batch 2"),
        ({"logits": "z"}, "output"),
        ({"budget": "1MB"}, "budget"),
    ],
)
def test_recipes_that_make_no_sense(options, part):
    with pytest.raises((tv.Error, TypeError), match=part):
        tv.audit(two_layers(), **{"weights": "i4", "inputs": {"x": X}, **options})


def test_sources_in_which_a_recipe_finds_nothing():
    for graph, x in [
        (model("(float[5, 16] x) => (float[5, 16] y) { y = Relu(x) }"), X),
        (model("(float[2, 2] x) => (float[2, 2] y) { y = MatMul(x, x) }"), np.eye(2)),
        (
            model("(int32[2, 2] x) => (int32[2, 2] y) { y = MatMul(x, w) }", w=np.eye(2, dtype="i4")),
            np.eye(2, dtype="i4"),
        ),
    ]:
        with pytest.raises(tv.TypeMismatch, match="matches no layer"):
            tv.audit(graph, weights="i4", inputs={"x": x})
    for tensors, options, part in [
        ({"b": X[0]}, {}, "no float matrix"),
        ({"w": X[:, :1]}, {"block": 32}, "would cover one value"),
        ({"w": X}, {"activations": "i8"}, "no activations"),
        ({"w": X}, {"sensitivity": True}, "needs an ONNX model"),
    ]:
        with pytest.raises(tv.Error, match=part):
            tv.audit(tensors, weights="i4", **options)
    with pytest.raises(tv.TypeMismatch, match="belongs to a recipe"):
        tv.audit({"w": X}, "i4", weights="i4")


@pytest.mark.parametrize(
    ("tensors", "axis"),
    [
        ({"fc.weight": W}, 1),
        ({"h.0.attn.c_attn.weight": normal(8, 24)}, 0),
        ({"h.0.attn.c_attn.weight": normal(24, 8)}, 1),
        ({"h.0.attn.c_proj.weight": normal(8, 8), "h.0.mlp.c_fc.weight": normal(8, 32)}, 0),
        ({"h.0.attn.c_proj.weight": normal(8, 8), "h.0.mlp.c_fc.weight": normal(32, 8)}, 1),
        ({"h.0.mlp.c_proj.weight": normal(8, 32), "h.0.mlp.c_fc_0.weight": normal(32, 8)}, 1),
        ({"dense/kernel": W}, 0),
        ({"up.weight": W, "up.bias": W[0]}, 0),
        ({"layer1.0.weight": normal(4, 8, 3, 3)}, 1),
        ({"pointwise.weight": normal(4, 8, 1, 1)}, 1),
        ({"experts.down_proj": normal(2, 8, 64), "norm.weight": W[0]}, 2),
    ],
)
def test_the_summed_axis_of_a_checkpoint(tensors, axis):
    w = next(iter(tensors.values()))
    for report in tv.audit(tensors, weights="i4", block=4), tv.audit(tensors, "i4", block=4):
        assert report.rows[0].snr_db == close(snr(w, in_integers(w, 7, axis, 4)))


def test_masks_and_buffers_do_not_lift_the_overall_figure():
    causal = np.tril(np.ones((64, 64), "f4"))
    tensors = {"fc.weight": W / 50, "attn.bias": causal[None, None], "attn.masked_bias": np.float32(-1e4)}
    tensors |= {"future": (1 - causal) * LOWEST, "rope.cos_cached": np.ones((9, 9), "f4"), "ids": np.arange(3)}
    alone = tv.audit({"fc.weight": W / 50}, "mxfp4").snr_db
    assert tv.audit(tensors, "mxfp4").snr_db == alone == (report := tv.audit(tensors, weights="mxfp4")).snr_db
    assert [row.name for row in report.rows] == ["fc.weight", "future"]
    assert report.source_nbytes == sum(tensor.nbytes for tensor in tensors.values())
    assert report.bytes_saved == W.nbytes + causal.nbytes - (W.size // 2 + 16) - (causal.size // 2 + 128)


def test_a_nested_checkpoint():
    nested = {"model": {"fc": {"weight": W}}, "epoch": 3, "note": None, "optimizer": {"groups": [{"lr": 0.1}]}}
    assert [row.name for row in tv.audit(nested, "bf16").rows] == ["model.fc.weight", "optimizer.groups.0.lr"]
    assert tv.audit(nested, weights="i4").snr_db == close(snr(W, in_integers(W, 7, 1)))
    empty = tv.audit({"model": {"step": 3}}, "bf16")
    assert (empty.snr_db, "no error" in str(empty)) == (None, False)
    nested["self"] = nested
    with pytest.raises(tv.LimitError, match="nests"):
        tv.audit(nested, "bf16")


def test_a_mapping_that_reads_on_demand_is_not_held_whole():
    alive, counts = weakref.WeakValueDictionary(), []

    class Lazy(collections.UserDict):
        def __getitem__(self, name):
            counts.append(len(alive))
            alive[len(counts)] = tensor = W.copy()
            return tensor

    assert len(tv.audit(Lazy(dict.fromkeys("abcdef")), weights="i4").rows) == 6
    assert max(counts) <= 1


def test_an_index_of_shards(tmp_path):
    names = {"a": "model-00001-of-00002.safetensors", "b": "model-00002-of-00002.safetensors"}
    safetensors.numpy.save_file({"a": W}, tmp_path / names["a"])
    with pytest.raises(tv.Error, match=f"lacks the shard {names['b']}"):
        tv.audit(tmp_path, "bf16")
    index = tmp_path / "model.safetensors.index.json"
    for content, part in [
        ({"weight_map": names}, f"{names['b']}', which its folder lacks"),
        ({"weight_map": {"c": names["a"]}}, "the tensor 'c'"),
        ({"weight_map": {"a": "../a.safetensors"}}, "outside"),
        ({"weight_map": {"a": "pytorch_model.bin"}}, "pickle"),
        ([1], "weight_map"),
    ]:
        index.write_text(json.dumps(content))
        for source in tmp_path, index:
            with pytest.raises(tv.Error, match=part):
                tv.audit(source, "bf16")
    index.write_text(json.dumps({"weight_map": names}))
    for name in names["b"], "consolidated.safetensors":
        safetensors.numpy.save_file({"b": V}, tmp_path / name)
    assert [[row.name for row in tv.audit(source, "bf16").rows] for source in (tmp_path, index)] == [["a", "b"]] * 2


def test_recipes_side_by_side():
    audits = [tv.audit(two_layers(), weights=to, inputs={"x": X}) for to in ("i4", "nvfp4", "nvfp4")]
    both = tv.AuditComparison(audits)
    assert list(both.audits) == ["weights in i4 (scale=channel)", "weights in nvfp4", "weights in nvfp4 (3)"]
    assert [line.split()[0] for line in str(both).splitlines()[1:]] == [f"{audit.snr_db:.1f}" for audit in audits]
    assert json.loads(both.to_json())["audits"]["weights in nvfp4"] == json.loads(audits[1].to_json())


def test_names_stay_text_under_a_recipe():
    graph, name = two_layers(), "</td><img src=x>\x1b[2J"
    graph.graph.node[0].name = name
    report = tv.audit(graph, weights="i4", inputs={"x": X}, budget=2100)
    for shown in report, tv.AuditComparison({name: report, "plain": tv.audit(graph, "bf16", inputs={"x": X})}):
        assert "&lt;img" in shown.to_html()
        assert "<img" not in shown.to_html() + shown._repr_html_()
        assert "\x1b" not in str(shown)


def test_the_flags(tyval):
    onnx.save(two_layers(), "m.onnx")
    np.save("a.npy", X[:2])
    np.savez("b.npz", x=X[2:])

    def data(flags):
        return json.loads(
            tyval("audit", "m.onnx", "-i", "a.npy", "-i", "b.npz", "--format", "json", *shlex.split(flags))
        )

    tiles, affine = tv.Scheme("i4", block=(4, 8)), tv.Scheme("u8", zero_point=True)
    mixed = {"v": None, "w": {"activations": "i8"}}
    for flags, keywords in {
        "--weights u4 --block 8 --zero-point": {"weights": tv.Scheme("u4", block=8, zero_point=True)},
        "-w i4,block=4x8 --activations u8,zero_point": {"weights": tiles, "activations": affine},
        "-w nvfp4 --override '*head=none' --override first=/i8": {"weights": "nvfp4", "overrides": mixed},
        "-a i8 --calibration a.npy": {"activations": "i8", "calibration": {"x": X[:2]}},
        "-w i4 --budget 1.1kB": {"weights": "i4", "overrides": {"lm_head": None}},
        "--to i4,block=4x8": {"to": tiles},
    }.items():  # fmt: skip
        expected = tv.audit("m.onnx", keywords.pop("to", None), inputs=["a.npy", "b.npz"], **keywords)
        assert data(flags)["totals"]["snr_db"] == expected.snr_db
    assert data("-w i4 --budget 1100")["overrides"] == {"lm_head": None}
    assert list(data("-w i4 -w mxfp4 --sensitivity")["audits"]) == ["i4", "mxfp4"]
    assert "  -x lm_head\n" in tyval("audit", "m.onnx", "-i", "a.npy", "-w", "i4", "--budget", "1100", "-o", "r.html")
    assert "Which layers matter" in Path("r.html").read_text(encoding="utf-8")
    for flags, part in (
        ("-w i4,size=2", "'size'"),
        ("-w i4 --override first", "PATTERN=SCHEME"),
        ("", "nothing to round"),
    ):
        assert part in tyval("audit", "m.onnx", "-i", "a.npy", *flags.split(), fails=True)


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("shards", "shards/model.safetensors.index.json"),
        ("shards", "shards/config.json"),
        ("shards/model.safetensors.index.json", "shards/one.safetensors"),
        ("m.onnx", "weights.data"),
    ],
)
def test_a_report_replaces_no_file_of_its_source(source, name, tyval):
    Path("shards").mkdir()
    safetensors.numpy.save_file({"w": W}, "shards/one.safetensors")
    Path("shards/model.safetensors.index.json").write_text(json.dumps({"weight_map": {"w": "one.safetensors"}}))
    Path("shards/config.json").write_text("{}")
    onnx.save(two_layers(), "m.onnx", save_as_external_data=True, location="weights.data")
    np.savez("batch.npz", x=X)
    command = ["audit", source, "-w", "i8", *["-i", "batch.npz"] * source.endswith(".onnx"), "--format", "json", "-o"]
    before = Path(name).read_bytes()
    assert "would replace the input" in tyval(*command, name, fails=True)
    assert Path(name).read_bytes() == before
    assert tyval(*command, "shards/report.json") == tyval(*command, "shards/report.json")
