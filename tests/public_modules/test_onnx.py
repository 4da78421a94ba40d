"""Loaded models as programs, the evaluator and the backend, control flow, and watching a run."""

import pickle
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_support import assert_is_ordinary, assert_matches, model, node_outputs, runtime

import tyval as tv
from tyval.onnx import Evaluator, backend, load
from tyval.onnx._operators import OPERATORS

WEIGHT = np.linspace(-1, 1, 300, dtype="f4").reshape(3, 100)
X = np.arange(6, dtype="f4").reshape(2, 3) / 7


def layer():
    made = model("""(float[batch, 3] x) => (float[batch, 100] y) {
        h = MatMul(x, w)
        third = Constant<value = float {0.3333}>()
        scaled = Mul(h, third)
        y = Relu(scaled)
    }""")
    made.graph.initializer.append(numpy_helper.from_array(WEIGHT, "w"))
    return made


def agrees_with_the_runtime(made, *feeds):
    program = load(made)
    for feed in feeds:
        feed = {name: np.asarray(value, program.inputs[name].element.dtype) for name, value in feed.items()}
        assert_matches(Evaluator(made).run(None, feed), runtime(made, feed), 1e-6, 1e-6)
        assert_is_ordinary(program, feed)


def test_a_model_is_an_ordinary_program(tmp_path):
    onnx.save(layer(), tmp_path / "m.onnx")
    wanted = np.maximum(X @ WEIGHT * np.float32(0.3333), 0)
    for source in layer(), layer().SerializeToString(), tmp_path / "m.onnx", str(tmp_path / "m.onnx"):
        np.testing.assert_array_equal(load(source)(X), wanted)
    program = load(layer())
    assert (program.inputs, program.outputs) == ({"x": tv.Type("f32[batch, 3]")}, {"y": tv.Type("f32[batch, 100]")})
    np.testing.assert_array_equal(program.payload.constants["w"], WEIGHT)
    np.testing.assert_array_equal(tv.compile(program.to_source(), payload=program.payload)(X), wanted)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(program))(X[:1]), program(X[:1]))
    assert "matmul" in program.explain()
    traced = program.run({"x": X}, trace=True).values
    assert list(traced) == ["h", "scaled", "y"]
    np.testing.assert_array_equal(traced["h"], X @ WEIGHT)


def test_shapes_flow_as_values():
    made = model("""(float[a, b, 6] x) => (y) {
        shape = Shape(x)
        zero = Constant<value_ints = [0]>()
        two = Constant<value_ints = [2]>()
        front = Slice(shape, zero, two)
        count = ReduceProd(front)
        rest = Constant<value_ints = [-1, 2]>()
        wanted = Concat<axis = 0>(front, rest)
        y = Reshape(x, wanted)
    }""")
    assert load(made).outputs == {"y": tv.Type("f32[a, b, 3, 2]")}
    agrees_with_the_runtime(made, {"x": np.arange(36).reshape(2, 3, 6)})


def test_names_that_the_language_would_misread():
    made = model("(float[N] x, float[N] N) => (y, x, y) { y = Add(x, N) }")
    for name in "if", "a`b\n", "pi", "0", "result", "é/ü:0":
        made.graph.input[0].name = made.graph.node[0].input[0] = made.graph.output[1].name = name
        made.graph.input[1].type.tensor_type.shape.dim[0].dim_param = name
        feeds = {name: X[0], "N": X[1]}
        assert_matches(Evaluator(made).run(None, feeds), [X[0] + X[1], X[0], X[0] + X[1]], 0, 0)
        assert_is_ordinary(load(made), feeds)


def test_integers_wrap_and_divide_toward_zero():
    made = model("(int8[3] a, int8[3] b) => (s, q, n) { s = Mul(a, b) q = Div(a, b) n = Abs(a) }")
    results = Evaluator(made).run(None, {"a": [100, -7, -128], "b": [3, 2, -1]})
    assert [result.tolist() for result in results] == [[44, -14, -128], [33, -3, -128], [100, 7, -128]]


def test_a_failure_in_the_run_names_its_node():
    program = load(model("(float[3] x, int64[n] i) => (y) { t = Neg(x) [lookup] y = Gather(t, i) }"))
    with pytest.raises(tv.EvalError, match=r"(?s)index 3 is out of range.*Gather node 'lookup'"):
        program(X[0], np.array([0, 3]))


def test_an_input_that_decides_an_axis():
    made = model("(float[2, 3] x, int64[1] axes) => (y) { y = ReduceSum<keepdims = 0>(x, axes) }")
    with pytest.raises(tv.UnsupportedError, match=r"depends on the value of axes; pass values="):
        load(made)
    assert load(made, values={"axes": [1]}).outputs == {"y": tv.Type("f32[2]")}
    evaluator = Evaluator(made)
    for axis in 0, 1, 0:
        np.testing.assert_allclose(evaluator.run(None, {"x": X, "axes": [axis]})[0], X.sum(axis), 1e-6)


def test_an_input_without_a_rank():
    made = model("(float[] x) => (y) { y = Transpose(x) }")
    with pytest.raises(tv.UnsupportedError, match="has no rank"):
        load(made)
    assert load(made, shapes={"x": (2, 3)})(X).shape == (3, 2)
    assert Evaluator(made).run(None, {"x": X[None]})[0].shape == (3, 2, 1)


def test_one_name_for_two_lengths():
    made = model("(float[n] a, float[n] b) => (y) { y = Add(a, b) }")
    assert Evaluator(made).run(None, {"a": [1, 2], "b": [5]})[0].tolist() == [6, 7]
    with pytest.raises(tv.ShapeError, match="Add node"):
        Evaluator(made).run(None, {"a": [1, 2], "b": [5, 6, 7]})


def test_the_evaluator_gives_any_tensor_and_takes_a_stored_input():
    made = layer()
    made.graph.input.append(helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, [3, 100]))
    evaluator = Evaluator(made)
    assert (evaluator.input_names, evaluator.output_names) == (["x"], ["y"])
    hidden, x, weight = evaluator.run(["h", "x", "w"], {"x": X})
    np.testing.assert_array_equal(hidden, X @ WEIGHT)
    x[...] = weight[...] = 0
    assert X.any()
    np.testing.assert_array_equal(evaluator.run(["h"], {"x": X})[0], hidden)
    np.testing.assert_array_equal(evaluator.run(["h"], {"x": X, "w": 2 * WEIGHT})[0], 2 * hidden)


@pytest.mark.parametrize(
    ("names", "feeds", "error", "message"),
    [
        (None, {}, tv.TypeMismatch, "the input 'x' is missing"),
        (None, {"x": X, "z": X}, tv.UnknownName, "unknown input 'z'"),
        (["scale"], {"x": X}, tv.UnknownName, "did you mean 'scaled'"),
        (None, {"x": X.T}, tv.ShapeError, r"input 'x': expected \[\?, 3\], got \[3, 2\]"),
        (None, {"x": [[1, 2, 3], [4]]}, tv.ShapeError, "input 'x'"),
        (None, {"x": np.ma.masked_less(X, 0.5)}, tv.TypeMismatch, "no missing values"),
        (None, {"x": [["a", "b", "c"]]}, tv.ConversionError, "input 'x'"),
        ("y", {"x": X}, TypeError, "list of names"),
    ],
)
def test_bad_feeds(names, feeds, error, message):
    with pytest.raises(error, match=message):
        Evaluator(layer()).run(names, feeds)


def test_the_backend():
    assert issubclass(backend.Backend, onnx.backend.base.Backend)
    outputs = backend.prepare(layer()).run([X])
    assert outputs["y"] is outputs[0]
    np.testing.assert_array_equal(backend.run_model(layer(), {"x": X}).y, outputs[0])
    np.testing.assert_array_equal(backend.run_node(helper.make_node("Sub", ["a", "b"], ["c"]), [X, X[0]])[0], X - X[0])
    assert backend.is_compatible(layer())
    assert not backend.is_compatible(model("(float[2, 2] x) => (y) { y = Det(x) }"))
    assert (backend.supports_device("CPU"), backend.supports_device("CUDA:0")) == (True, False)


def test_the_manual_lists_every_operator():
    page = (Path(__file__).parents[2] / "docs/onnx.md").read_text(encoding="utf-8")
    assert set(OPERATORS) - set(re.findall(r"\w+(?:\.\w+)*", page)) == set()


def test_casts_that_the_standard_leaves_undefined():
    program = load(model("(float[n] x) => (y) { y = Cast<to = 3>(x) }"))
    assert program(np.array([200.9, -129.5, np.nan, np.inf], "f4")).tolist() == [-56, 127, 0, 0]


def test_limits_apply():
    made = model("(int64[1] n) => (y) { ones = ConstantOfShape(n) y = Exp(ones) }")
    with pytest.raises(tv.LimitError):
        load(made, limits=tv.Limits.untrusted())(np.array([2**40]))
    forever = model("""(bool go, float x) => (y) {
        y = Loop("", go, x) <body = g (i, c, a) => (d, b) { d = Identity(c) b = Neg(a) }>
    }""")
    with pytest.raises(tv.LimitError):
        load(forever, limits=tv.Limits(steps=1000))(True, 1.0)


def test_only_the_chosen_branch_runs_and_their_lengths_may_differ():
    made = model("""(bool c, float[n] x, int64[2] i) => (y, z) {
        y, z = If(c) <
            then_branch = g () => (float[2] a, float b) { a = Gather(x, i) b = ReduceSum<keepdims = 0>(a) },
            else_branch = h () => (float[?] p, float q) { p = Concat<axis = 0>(x, x) q = Constant<value_float = 7.>() }>
    }""")
    agrees_with_the_runtime(made, {"c": True, "x": X[1], "i": [2, 0]}, {"c": False, "x": X[1], "i": [9, 9]})


def test_branches_of_different_ranks():
    made = model("""(float[n, m] x) => (y) {
        length = Shape<start = 1>(x)
        one = Constant<value_ints = [1]>()
        c = Equal(length, one)
        y = If(c) <then_branch = g () => (a) { a = Squeeze(x, one) }, else_branch = h () => (b) { b = Identity(x) }>
    }""")
    with pytest.raises(tv.UnsupportedError, match=r"ranks differ.*pass shapes="):
        load(made)
    assert [Evaluator(made).run(None, {"x": x})[0].shape for x in (X, X[:, :1])] == [(2, 3), (2,)]


@pytest.mark.parametrize("bounds", ["most, go", '"", go', 'most, ""'])
def test_loops_with_a_growing_state_and_scanned_outputs(bounds):
    made = model(f"""(int64 most, bool go, float[n] x, float limit) => (grown, totals, rows) {{
        grown, totals, rows = Loop({bounds}, x) <body = g (int64 i, bool c, float[?] a) =>
                (bool d, float[?] b, float total, float[n] row) {{
            b = Concat<axis = 0>(a, x)
            total = ReduceSum<keepdims = 0>(b)
            d = Less(total, limit)
            step = Cast<to = 1>(i)
            row = Mul(x, step)
        }}>
    }}""")
    stops = [(7, 1e9 if "most" in bounds else 12), (1, 99), *[(20, 9)] * ("go" in bounds)]
    agrees_with_the_runtime(made, *({"most": most, "go": True, "x": X[1], "limit": limit} for most, limit in stops))
    results = load(made)(0, False, X[1], 9.0)
    assert [array.shape for array in results.values()] == [(3,), (0,), (0, 3)]
    if "go" not in bounds:
        # The standard's table says that the body's condition is then ignored.
        assert load(made)(5, True, X[1], 0.0)["totals"].shape == (5,)


def test_nested_loops_and_branches_reach_outer_values():
    made = model("""(int64 n, float[k] x) => (y) {
        go = Constant<value = bool {1}>()
        y = Loop(n, go, x) <body = g (int64 i, bool c, float[k] a) => (bool d, float[k] b) {
            d = Identity(c)
            b = Loop(i, c, a) <body = h (int64 j, bool e, float[k] p) => (bool f, float[k] q) {
                f = Identity(e)
                twice = Add(j, j)
                is_early = Less(twice, n)
                q = If(is_early) <then_branch = t () => (float[k] r) { r = Add(p, x) },
                                  else_branch = u () => (float[k] s) { s = Sub(a, p) }>
            }>
        }>
    }""")
    agrees_with_the_runtime(made, {"n": 6, "x": X[1]}, {"n": 1, "x": X[0, :2]})


def test_scan_axes_and_directions():
    made = model("""(float[2] start, float[2, t] a, float[t, 2] b) => (last, seen) {
        last, seen = Scan<num_scan_inputs = 2, scan_input_axes = [1, 0], scan_input_directions = [0, 1],
                scan_output_axes = [-1], scan_output_directions = [1],
                body = g (float[2] s, float[2] p, float[2] q) => (float[2] u, float[2] v) {
            m = Mul(s, p) u = Add(m, q) v = Neg(u)
        }>(start, a, b)
    }""")
    agrees_with_the_runtime(made, {"start": [1, 2], "a": X, "b": X.T + 1})


def test_function_bodies_are_inlined_with_their_attributes():
    made = model("""(float[n] x) => (y) { t = local.Twice<slope = 0.5>(x) y = local.Leak(t) }
        <domain: "local", opset_import: ["" : 18, "local" : 1]>
        Twice<slope>(a) => (c) { b = local.Leak<alpha: float = @slope>(a) c = local.Leak<alpha: float = @slope>(b) }
        <domain: "local", opset_import: ["" : 18]>
        Leak<alpha: float = 0.25>(a) => (b) { b = LeakyRelu<alpha: float = @alpha>(a) }
    """)
    assert load(made)(np.array([-16, 3], "f4")).tolist() == [-1, 3]


def test_observing_gives_each_node_with_the_bits_of_the_fused_run():
    steps = node_outputs(layer(), {"x": X})
    assert [list(outputs) for outputs in steps] == [["h"], ["third"], ["scaled"], ["y"]]
    np.testing.assert_array_equal(steps[-1]["y"], load(layer())(X))


def test_observing_with_a_change():
    seen = []

    def half(array):
        return array.astype("f2").astype("f4")

    *_, last = node_outputs(layer(), {"x": X}, lambda name, array: seen.append((name, array)) or half(array))
    product = half(X @ half(WEIGHT)) * half(np.float32(0.3333))
    assert [name for name, _ in seen] == ["w", "h", "third", "scaled", "y"]
    np.testing.assert_array_equal(dict(seen)["scaled"], product)
    np.testing.assert_array_equal(last["y"], np.maximum(half(product), 0))
