"""What random nodes do not reach: patterns, 4-bit weights, empty and bad operands, and unusual element types."""

import random

import ml_dtypes
import numpy as np
import pytest
from onnx import helper, numpy_helper
from onnx_support import assert_is_ordinary, assert_matches, model, runtime
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, RuntimeException

import tyval as tv
from tyval.onnx import Evaluator, load

NAN, INF = np.nan, np.inf


def node_model(name, inputs, outputs=1, stored=(), opset=None, **attributes):
    """With open lengths. `inputs` may have None, and `stored` lists the positions of weights."""
    names = ["" if array is None else f"x{at}" for at, array in enumerate(inputs)]
    arrays = {name: np.asarray(array) for name, array in zip(names, inputs, strict=True) if name}
    weights = [numpy_helper.from_array(arrays.pop(names[at]), names[at]) for at in stored if names[at]]
    infos = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), [None] * array.ndim)
        for name, array in arrays.items()
    ]
    made = [f"y{at}" for at in range(outputs)]
    node = helper.make_node(name, names, made, **attributes)
    graph = helper.make_graph([node], "g", infos, list(map(helper.make_empty_tensor_value_info, made)), weights)
    opsets = [helper.make_opsetid("", opset or 29), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), arrays


def run(name, *inputs, **options):
    made, feeds = node_model(name, inputs, **options)
    evaluator = Evaluator(made)
    results = evaluator.run(None, feeds)
    for program in filter(None, [*evaluator._general.values(), *evaluator._special.values()]):
        assert_is_ordinary(program, feeds)
    return results


def texts(*items):
    return np.array(items, object)


def none(*shape, dtype="f4"):
    return np.zeros(shape, dtype)


F4, BOXES = np.float32, np.array([[[0, 0, 1, 1], [0, 0, 1, 1.1], [2, 2, 3, 3]]], "f4")
CASES = [
    ("TopK", [F4([1, 3, 2]), [1]], {}, [[3], [1]]),
    ("TopK", [F4([1, NAN, 0, -0.0]), [4]], {}, [[NAN, 1, 0, -0.0], [1, 0, 2, 3]]),
    ("TopK", [np.array([1, 3, 3], ml_dtypes.bfloat16), [2]], {}, [[3, 3], [1, 2]]),
    ("TopK", [np.array([2**64 - 1, 0, 5], "u8"), [2]], {"largest": 0}, [[0, 5], [1, 2]]),
    ("TopK", [none(2, 0), [0]], {}, [none(2, 0), none(2, 0)]),
    ("TopK", [none(0, 99), [2]], {}, [none(0, 2), none(0, 2)]),
    ("TopK", [none(99), [0]], {"stored": [1]}, [[], []]),
    ("NonZero", [texts("", "a", "0")], {}, [[[1, 2]]]),
    ("NonZero", [np.array([NAN, -0.0, 1e-7], "f2")], {}, [[[0, 2]]]),
    ("NonZero", [np.array([0, 1j], "c8")], {}, [[[1]]]),
    ("NonZero", [none(2, 0)], {}, [none(2, 0)]),
    ("NonZero", [F4(3)], {}, [none(0, 1)]),
    ("Compress", [texts("a", "b", "c"), [False, True]], {}, [["b"]]),
    ("Compress", [none(2, 3), none(0, dtype="?")], {"axis": 1}, [none(2, 0)]),
    ("Unique", [texts("b", "a", "b")], {}, [["a", "b"], [1, 0], [1, 0, 1], [1, 2]]),
    ("Unique", [F4([NAN, 0, NAN, -0.0])], {}, [[0, NAN], [1, 0], [1, 0, 1, 0], [2, 2]]),
    ("Unique", [texts(["b", "a"], ["a", "c"], ["b", "a"])], {"axis": 0, "sorted": 0},
     [[["b", "a"], ["a", "c"]], [0, 1], [0, 1, 0], [2, 1]]),
    ("Unique", [[[True, False], [False, True]]], {"axis": 1}, [[[False, True], [True, False]], [1, 0], [1, 0], [1, 1]]),
    ("Unique", [none(0)], {}, [[], [], [], []]),
    ("Unique", [none(0, 2)], {"axis": 0}, [none(0, 2), [], [], []]),
    ("Unique", [none(2, 0)], {"axis": 0}, [none(1, 0), [0], [0, 0], [2]]),
    ("CumProd", [np.array([2**16, 2**16, 3], "i4"), 0], {}, [[2**16, 0, 0]]),
    ("CumProd", [np.array([[2, 3, 4]], "f2"), -1], {"exclusive": 1, "reverse": 1}, [[[12, 4, 1]]]),
    ("ScatterElements", [texts("a", "b"), [-1], texts("c")], {}, [["a", "c"]]),
    ("ScatterElements", [texts("b", "b"), [0, 0], texts("c", "a")], {"reduction": "min"}, [["a", "b"]]),
    ("ScatterElements", [[False, True], [0, 0, 1], [True, True, False]], {"reduction": "add"}, [[True, True]]),
    ("ScatterElements", [[True, True], [0, 0, 1], [True, False, True]], {"reduction": "mul"}, [[False, True]]),
    ("ScatterElements", [np.int8([100]), [0, 0], np.int8([100, 100])], {"reduction": "add"}, [[44]]),
    ("ScatterElements", [np.complex64([1j]), [0, 0], np.complex64([1j, 2])], {"reduction": "mul"}, [[-2]]),
    ("ScatterElements", [[2**63 - 1, -1], [0, 1], [2**63 - 1, -2]], {"reduction": "mean"}, [[2**63 - 1, -2]]),
    ("ScatterElements", [[1.5e308, INF], [0, 1], [1.5e308, 1.0]], {"reduction": "mean"}, [[1.5e308, INF]]),
    ("ScatterElements", [F4([1, 2]), [0, 0], F4([NAN, 5])], {"reduction": "max"}, [[NAN, 2]]),
    ("ScatterElements", [F4([1]), none(0, dtype="i8"), none(0)], {"reduction": "max"}, [[1]]),
    ("ScatterND", [F4([1, 2]), none(2, 0, dtype="i8"), F4([[1, 2], [3, 4]])], {"reduction": "add"}, [[5, 8]]),
    ("ScatterND", [F4([[1, 2]]), none(0, 1, dtype="i8"), none(0, 2)], {}, [[[1, 2]]]),
    ("NonMaxSuppression", [BOXES, F4([[[1, 2, 3]]])], {}, [none(0, 3)]),
    ("NonMaxSuppression", [BOXES, F4([[[1, 2, 3]]]), [2**63 - 1]], {}, [[[0, 0, 2], [0, 0, 1]]]),
    ("NonMaxSuppression", [BOXES, F4([[[1, 2, 3]]]), [9], None, F4(3)], {}, [none(0, 3)]),
    ("NonMaxSuppression", [BOXES[:, :0], none(1, 2, 0), [9]], {}, [none(0, 3)]),
    ("StringSplit", [np.array("a b", object)], {}, [["a", "b"], 2]),
    ("StringSplit", [texts("é,,b,c", "")], {"delimiter": ",", "maxsplit": 2},
     [[["é", "", "b,c"], ["", "", ""]], [3, 1]]),
    ("StringSplit", [texts(" ", "")], {}, [none(2, 0), [0, 0]]),
    ("MatMulInteger", [np.uint8([[255, 0], [1, 2]]), np.int8([[-128], [127]]), np.uint8([255, 1]), np.int8(127)], {},
     [[[0], [0]]]),
    ("MatMulInteger", [np.int8([[-128, 127]]), np.uint8([[255], [3]]), None, np.uint8([1])], {},
     [[[-128 * 254 + 127 * 2]]]),
    ("ConvInteger", [np.int8([[[-128, 127]]]), np.uint8([[[255]], [[0]]]), np.int8(127), np.uint8([0, 255])],
     {"pads": [1, 0]}, [[[[0, -255 * 255, 0], [0, 255 * 255, 0]]]]),
    ("MatMulInteger", [np.uint8([3, 4]), np.uint8([5, 6]), np.uint8(1)], {}, [28]),
]  # fmt: skip


@pytest.mark.parametrize(("name", "inputs", "attributes", "wanted"), CASES)
def test_edges(name, inputs, attributes, wanted):
    for got, want in zip(run(name, *inputs, outputs=len(wanted), **attributes), wanted, strict=True):
        assert got.shape == np.shape(want)
        np.testing.assert_equal(got.tolist(), np.asarray(want).tolist())


@pytest.mark.parametrize(
    ("name", "inputs", "attributes", "error", "message"),
    [
        ("TopK", [F4([1, 2]), [3]], {"outputs": 2}, tv.EvalError, "out of range"),
        ("TopK", [F4([1, 2]), [-1]], {"outputs": 2}, tv.ShapeError, "negative"),
        ("TopK", [F4([1, 2]), [-1]], {"outputs": 2, "stored": [1]}, tv.ShapeError, "negative"),
        ("Compress", [F4([1]), [False, True]], {}, tv.EvalError, "out of range"),
        ("Unique", [np.complex64([1])], {}, tv.UnsupportedError, "no order"),
        ("ScatterElements", [none(2, 2), [[0, 2]], none(1, 2)], {"axis": 1}, tv.EvalError, "out of range"),
        ("ScatterElements", [none(2, 2), [[0, 0, 0]], none(1, 3)], {}, tv.EvalError, "out of range"),
        ("ScatterElements", [none(2, 2), [[0, 1]], none(2, 1)], {}, tv.ShapeError, "cannot reshape"),
        ("ScatterElements", [texts("a"), [0], texts("b")], {"reduction": "add"}, tv.UnsupportedError, "add of str"),
        ("ScatterND", [none(2, 2), [[0, -3]], none(1)], {}, tv.EvalError, "out of range"),
        ("ScatterND", [none(2), [[0, 0]], none(1)], {}, tv.ShapeError, "cannot index"),
        ("TensorScatter", [none(2, 3, 1), none(2, 2, 1), [0, 2]], {}, tv.EvalError, "out of range"),
        ("TensorScatter", [none(2, 3, 1), none(2, 1, 1), [0, -1]], {}, tv.EvalError, "out of range"),
        ("NonMaxSuppression", [BOXES, none(1, 1, 2), [1]], {}, tv.ShapeError, "cannot reshape"),
        ("MatMulInteger", [none(2, 2, dtype="u1")] * 3, {}, tv.ShapeError, "expected shape"),
        ("RegexFullMatch", [texts("a")], {}, tv.ParseError, "lacks the attribute"),
        ("RegexFullMatch", [texts("a")], {"pattern": r"\p{Greek}"}, tv.UnsupportedError, "no script"),
    ],
)
def test_bad_operands_name_their_node(name, inputs, attributes, error, message):
    with pytest.raises(error, match=message) as caught:
        run(name, *inputs, **attributes)
    assert name in str(caught.value)


@pytest.mark.parametrize("dtype", ["f4", "f2", "i1"])
@pytest.mark.parametrize("largest", [0, 1])
def test_the_best_few_of_long_lines(dtype, largest):
    dice = np.random.default_rng(0)
    x = dice.integers(-50, 50, (2, 101, 3)).astype(dtype)
    x[0, :, 0], x[1, :, 0] = np.arange(101), 7
    x[1, dice.random(101) < 0.1, 1] = x[1, 2:, 2] = -128 if dtype == "i1" else NAN
    keys = np.nan_to_num(x.astype(float), nan=1000)
    for count, stored in (1, ()), (3, [1]), (6, ()), (7, ()):
        values, indices = run("TopK", x, [count], outputs=2, stored=stored, axis=1, largest=largest)
        np.testing.assert_array_equal(indices, np.argsort(-keys if largest else keys, 1, kind="stable")[:, :count])
        np.testing.assert_array_equal(values, np.take_along_axis(x, indices, 1))


@pytest.mark.parametrize(
    ("split", "cut"),
    [
        ("int64 s = {2}", "<axis = -1>(x, s)"),
        ("int32[2] s = {1, 4}", "<axis = 1>(x, s)"),
        ("int64 s = {2}", "(x, s)"),
        ("int64 s = {0}", "(x)"),
        ("int64 s = {0}", "<keepdims = 0>(x)"),
    ],
)
def test_parts_of_a_split_to_a_sequence(split, cut):
    made = model(f"""(float[n, 5] x, int64 at) => (last, chosen) <{split}, int64 end = {{-1}}> {{
        parts = SplitToSequence{cut}
        last = SequenceAt(parts, end)
        chosen = SequenceAt(parts, at)
    }}""")
    program = load(made)
    for rows, at in (1, 0), (3, 1), (4, -2):
        feeds = {"x": np.arange(5 * rows, dtype="f4").reshape(rows, 5), "at": np.array(at)}
        assert_matches(Evaluator(made).run(None, feeds), runtime(made, feeds), 0, 0)
    assert_is_ordinary(program, feeds)
    with pytest.raises(tv.EvalError, match=r"(?s)out of range.*SequenceAt"):
        program(feeds["x"], 4)


@pytest.mark.parametrize("rest", ["y = SplitToSequence(x)", "parts = SplitToSequence(x) y = Identity(parts)"])
def test_a_sequence_goes_nowhere_else(rest):
    with pytest.raises(tv.UnsupportedError, match="is a sequence"):
        load(model(f"(float[2] x) => (y) {{ {rest} }}"))


@pytest.mark.parametrize("pattern", ["((a{1000}){1000}){1000}", r"\pL" * 1000])
def test_a_vast_pattern_is_refused_while_loading(pattern):
    with pytest.raises(tv.LimitError):
        load(node_model("RegexFullMatch", [texts("a")], pattern=pattern)[0])


WRITTEN_PIECES = r"""
    a b K k é É i \x{131} . .* .* \d \D \w \W \s \S \b \B ^ $ \A \z \n \x4b \x{e9} \101 \0 \. \Qa.\E \p{Lu} \PL
    \p{^Nd} [a-k] [^a] [^\W] [\Wk] []a] [a-] [[:upper:]] [[:^alpha:]b] [\d-a] (a|b) (?:k|) (?P<n>a) (?i:k) (?i) (?i)
    (?-i) (?s) (?m) (?U) | * + ? *? {2} {1,} {0,1} {,1} { ( ) [ \ \1 \Z (?=a) {2,1} {1001}
"""
LETTERS = ["", *"abkKéÉiA1 \n\v.-]{\0\u0130\u0131\u017f\u0663\u212a"]


@pytest.mark.parametrize(
    "seeds", [range(150), pytest.param(range(150, 3000), marks=pytest.mark.slow)], ids=["few", "many"]
)
def test_patterns_mean_what_they_do_to_re2(seeds):
    given, matched = texts(*(a + b for a in LETTERS for b in LETTERS), "a{,1}", "a\nb", "aaa"), 0
    for dice in map(random.Random, seeds):
        pattern = "".join(dice.choices(WRITTEN_PIECES.split(), k=dice.randint(1, 4)))
        made, feeds = node_model("RegexFullMatch", [given], opset=20, pattern=pattern)
        try:
            (wanted,) = runtime(made, feeds)
        except (Fail, RuntimeException):
            with pytest.raises(tv.ParseError):
                load(made)
        else:
            assert given[load(made)(given) != wanted].tolist() == [], pattern
            matched += wanted.any()
    assert matched > len(seeds) / 4


def n_bits(seed, dtype="f4"):
    """The inputs and the attributes of a MatMulNBits."""
    dice = np.random.default_rng(seed)
    bits, block = (4, 8, 2)[seed % 3], (16, 32)[seed % 2]
    depth, columns = int(dice.choice([16, 40, 96])), int(dice.integers(1, 9))
    blocks = -(-depth // block)
    packed_zeros = dice.integers(0, 256, (columns, -(-blocks * bits // 8)), "u1")
    float_zeros = dice.uniform(0, 15, (columns, blocks)).astype(dtype) if bits == 4 else packed_zeros.ravel()
    inputs = [
        dice.normal(size=[(2, 3, depth), (1, depth)][seed % 2]).astype(dtype),
        dice.integers(0, 256, (columns, blocks, block * bits // 8), "u1"),
        dice.normal(0, 2.0**-bits, [(columns, blocks), columns * blocks][seed % 5 % 2]).astype(dtype),
        [None, packed_zeros, float_zeros][seed // 3 % 3],
        # ONNX Runtime takes g_idx only at 4 bits, and then ignores packed zero points.
        dice.integers(0, blocks, depth, "i4") if seed in (9, 15) else None,
        dice.normal(size=columns).astype(dtype) if seed % 7 < 3 else None,
    ]
    return inputs, {"K": depth, "N": columns, "bits": bits, "block_size": block, "domain": "com.microsoft", "opset": 21}


@pytest.mark.parametrize("seed", range(18))
def test_packed_weights_agree_with_onnx_runtime(seed):
    dtype, tolerance = ("f2", 2e-2) if seed % 12 == 0 else ("f4", 1e-4)
    inputs, attributes = n_bits(seed, dtype)
    for stored in [5], range(1, 6):
        wanted = runtime(*node_model("MatMulNBits", inputs, stored=stored, **attributes))
        assert_matches(run("MatMulNBits", *inputs, stored=stored, **attributes), wanted, tolerance, tolerance)


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"bits": 3}, tv.UnsupportedError),
        ({"weight_prepacked": 1}, tv.UnsupportedError),
        ({"block_size": 24}, tv.ShapeError),
        ({"K": 2**62}, tv.Error),
        ({"N": 99}, tv.ShapeError),
        ({"N": -1}, tv.ShapeError),
        ({"N": None}, tv.ParseError),
        ({"other": 1}, tv.ParseError),
    ],
)
def test_packed_weights_that_do_not_fit_are_refused(change, error):
    inputs, attributes = n_bits(0)
    with pytest.raises(error, match="MatMulNBits"):
        load(node_model("MatMulNBits", inputs, stored=range(1, 6), **attributes | change)[0])
