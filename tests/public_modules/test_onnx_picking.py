"""Which elements Resize and Slice pick, swept against ONNX Runtime."""

import itertools

import numpy as np
import pytest
from onnx import numpy_helper
from onnx_support import assert_is_ordinary, model, runtime, session

import tyval as tv
from tyval.onnx import Evaluator, load

COORDINATES = [
    "asymmetric", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
]  # fmt: skip
SCALES = [0.1, 1 / 7, 1 / 6, 0.3, 1 / 3, 0.5, 0.6, 2 / 3, 0.7, 0.9, 1, 1.01, 1.2, 4 / 3, 5 / 3, 1.7, 2, 10 / 3, 6]
SIZES = [1, 2, 3, 6, 9, 12, 14, 15, 17, 19, 22, 82]
LEAST, GREATEST = -(2**63), 2**63 - 1


@pytest.mark.parametrize("lengths", [(3, 7, 14, 40), pytest.param(range(1, 130), marks=pytest.mark.slow)], ids=str)
@pytest.mark.parametrize("given", ["scales", "stretch", "not_larger", "not_smaller"])
@pytest.mark.parametrize("coordinates", COORDINATES)
def test_nearest_resize(coordinates, given, lengths):
    by_scales = given == "scales"
    for rounding in "round_prefer_floor", "round_prefer_ceil", "floor", "ceil":
        made = model(
            f"""(float[m, n] x, {"float" if by_scales else "int64"}[2] to) => (float[?, ?] y) {{
                roi = Constant<value = float[4] {{0.0, 0.1, 1.0, 1.2}}>()
                y = Resize<coordinate_transformation_mode = "{coordinates}", nearest_mode = "{rounding}",
                    keep_aspect_ratio_policy = "{"stretch" if by_scales else given}", extrapolation_value = -1.0
                >(x, roi, {"to" if by_scales else ", to"})
            }}""",
            19,
        )
        ours, theirs = Evaluator(made), session(made)
        for length, to, rows in itertools.product(lengths, SCALES if by_scales else SIZES, (1, 3)):
            to = np.array([rows, to], "f4") if by_scales else np.array([2 * rows, to])
            feeds = {"x": np.arange(2 * length, dtype="f4").reshape(2, length), "to": to}
            (wanted,) = theirs.run(None, feeds)
            # ONNX Runtime ignores the region along an axis whose scale is 1.
            if coordinates != "tf_crop_and_resize" or wanted.shape[1] != length:
                assert ours.run(None, feeds)[0].tolist() == wanted.tolist(), (rounding, length, to)


@pytest.mark.parametrize("opset", [10, 19])
@pytest.mark.parametrize(("length", "scale", "step"), [(12, 1 / 3, 3), (50, 0.1, 10)])
def test_nearest_resize_by_one_over_a_whole_number_takes_even_steps(opset, length, scale, step):
    node = 'Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">(x, , s)'
    made = model(f"(float[{length}] x) => (float[?] y) {{ y = {node if opset > 10 else 'Resize(x, s)'} }}", opset)
    made.graph.initializer.append(numpy_helper.from_array(np.array([scale], "f4"), "s"))
    x = np.arange(length, dtype="f4")
    assert load(made)(x).tolist() == runtime(made, {"x": x})[0].tolist()
    assert load(made)(x).tolist() == x[::step].tolist()


def sliced(text, start, end, step):
    made = model(text)
    for name, value in {"start": start, "end": end, "axis": 0, "step": step}.items():
        made.graph.initializer.append(numpy_helper.from_array(np.array([value]), name))
    return made


@pytest.mark.parametrize("step", [1, 2, -1, GREATEST, LEAST])
def test_a_slice_of_a_shape_is_a_shape_whatever_its_bounds(step):
    text = """(float[2, T, 3] x) => (float[?] y) {
        shape = Shape(x)
        part = Slice(shape, start, end, axis, step)
        y = ConstantOfShape(part)
    }"""
    x = np.zeros((2, 5, 3), "f4")
    for start, end in itertools.product([LEAST, LEAST + 1, -(2**31), -1, 1, GREATEST], repeat=2):
        # The standard clamps a start to the first element, where Python going backward would take none.
        wanted = x.shape[max(start, -3) : end : step]
        made = sliced(text, start, end, step)
        made.graph.output[0].type.tensor_type.ClearField("shape")
        program = load(made)
        assert np.shape(program(x)) == wanted, (start, end)
        assert_is_ordinary(program, {"x": x})


@pytest.mark.parametrize(("start", "end", "step"), [(LEAST, GREATEST, 1), (GREATEST, LEAST, -1)])
def test_a_slice_from_end_to_end_keeps_a_named_length(start, end, step):
    program = load(sliced("(float[T] x) => (float[?] y) { y = Slice(x, start, end, axis, step) }", start, end, step))
    assert program.outputs["y"] == tv.Type("f32[T]")
    assert program(np.arange(4, dtype="f4")).tolist() == [0, 1, 2, 3][::step]
