"""`Interpreter`, payloads, and registered element types."""

import gc
import pickle
import random
import re
import tracemalloc
import weakref

import numpy as np
import pytest
from arrays import objects
from differential import plain
from table_programs import TYPES, edge_values

import tyval as tv
from tyval._language.types.scalars import is_number, is_real

LAYERS = """
input x: f32[N, 2]
extern w: f32[2, 2]
extern fn twice[N](t: f16[N, 2]) -> f16[N, 2]
h := x @ w
output y := twice(cast(h, f16))
output total := sum(h) + N as f32
"""
X, W = np.array([[1, 0.1]], "f4"), np.eye(2, dtype="f4")


def payload(w=W, twice=lambda t: t * 2):
    return tv.Payload({"w": w}, {"twice": twice})


def test_eval_run_and_eval_node_agree():
    interpreter, program, given = tv.Interpreter(), tv.compile(LAYERS), payload()
    (y, total), status = interpreter.eval(program, given, {"x": tv.Tensor(X)})
    assert (y.name, y.shape, total.shape, status) == ("y", (1, 2), (), tv.Status.INEXACT)
    np.testing.assert_array_equal(y.get(np.float16), X.astype("f2") * 2)
    assert total.get("f32") == X.sum() + 1
    values, flags = interpreter.run(program, given, [X])
    assert flags == status and [value.name for value in values if value.name] == ["h", "y", "total"]
    for at, value in enumerate(values):
        again, own = interpreter.eval_node(program, given, [X], values[:at], at)
        np.testing.assert_array_equal(again.get(value.dtype), value.get(value.dtype))
        assert bool(own) == (at == 1)
    assert interpreter.eval_node(program, given, [X], [tv.Tensor(X * 0 + 5)], 1)[0].get("f16").tolist() == [[5, 5]]
    with pytest.raises(tv.TypeMismatch, match="value 0"):
        interpreter.eval_node(program, given, [X], [y], 1)
    with pytest.raises(IndexError):
        interpreter.eval_node(program, given, [X], values, len(values))


def test_values_that_are_not_tensors():
    program = tv.compile(
        "input a: i32 = 3; output t := (a, 'x'); output s := 'n' + 'x'; output n := a if a > 5 else None"
    )
    (pair, text, nothing), _ = tv.Interpreter().eval(program, None, [])
    assert (pair.get("(i32, str)"), text.get("str").tolist(), nothing.get("i32").tolist()) == ((3, "x"), "nx", None)
    assert tv.Interpreter().run(program, None, [np.arange(4)])[0][-1].shape == (4,)


def test_eval_frees_intermediates():
    steps = "".join(f"x{i + 1} := cumsum(x{i} * 0.5) * 1e-6\n" for i in range(30))
    program, x = tv.compile(f"input x0: f64[N]\n{steps}x30"), np.ones(2**17)
    peaks = []
    for method in tv.Interpreter().eval, tv.Interpreter().run:
        tracemalloc.start()
        method(program, None, [x])
        peaks.append(tracemalloc.get_traced_memory()[1] / x.nbytes)
        tracemalloc.stop()
    assert peaks[0] < 8 and peaks[1] > 30


def test_the_cache_is_bounded_and_keeps_no_program():
    interpreter, program, weights = tv.Interpreter(), tv.compile(LAYERS), []
    for scale in range(20):
        weights.append(weakref.ref(w := W * scale))
        assert interpreter.eval(program, payload(w), [X])[0][0].get("f16")[0, 0] == 2 * scale
    gc.collect()
    assert weights[0]() is None
    del program, w
    gc.collect()
    gc.collect()
    assert weights[-1]() is None


def write(t):
    t[...] = 0


@pytest.mark.parametrize(
    ("given", "error", "message", "line"),
    [
        (tv.Payload({}, {"twice": abs}), tv.UnknownName, "payload constant 'w'", 3),
        (tv.Payload({"w": W}), tv.UnknownName, "payload call 'twice'", 6),
        (payload(W.astype("f8")), tv.TypeMismatch, "constant 'w'", 3),
        (payload(W[:1]), tv.ShapeError, "constant 'w'", 3),
        (payload(twice=lambda t: t.astype("f4")), tv.TypeMismatch, "'twice'.*f32", 6),
        (payload(twice=lambda t: t.T), tv.ShapeError, "'twice'", 6),
        (payload(twice=lambda t: t[0]), tv.ShapeError, "'twice'", 6),
        (payload(twice=lambda t: None), tv.TypeMismatch, "'twice'.*None", 6),
        (payload(twice=lambda t: 1 / 0), tv.EvalError, "'twice' raised ZeroDivisionError", 6),
        (payload(twice=write), tv.EvalError, "read-only", 6),
        (payload(twice=lambda t: tv.Flagged(t, 1)), tv.TypeMismatch, "Status", 6),
    ],
)
def test_a_bad_payload(given, error, message, line):
    for method in tv.Interpreter().eval, tv.Interpreter().run:
        with pytest.raises(error, match=message) as caught:
            method(tv.compile(LAYERS), given, [X])
        assert caught.value.line == line


def test_payload_calls_on_scalars_and_rows():
    calls = {"f": lambda n, s: tv.Flagged((n + 1, s * n), tv.Status.WRAPPED)}
    program = tv.compile("input n: u8; extern s: str; extern fn f(n: u8, s: str) -> (u8, str); f(n, s)[1]")
    for n, expected in (2, "abab"), (np.arange(2), ["", "ab"]):
        (text,), status = tv.Interpreter().eval(program, tv.Payload({"s": "ab"}, calls), [n])
        assert (text.get(str).tolist(), status) == (expected, tv.Status.WRAPPED)
    with pytest.raises(tv.ConversionError, match="'f'"):
        tv.Interpreter().eval(program, tv.Payload({"s": ""}, calls), [255])


def encode(x, rounding):
    codes = (np.floor if rounding == "down" else np.rint)(x * 256)
    return tv.Flagged(codes.astype("i4"), tv.Status.INEXACT if (codes != x * 256).any() else tv.Status(0))


def decode(codes, rounding):
    return codes / 256


def multiply(a, b):
    return a * b >> 8


def divide(a, b):
    if not b.all():
        raise ZeroDivisionError("by zero")
    return (a << 8) // b


CASTS = {("f64", "q"): encode, ("q", "f64"): decode}
COMPARISONS = {"gt": np.greater, "eq": np.equal, "ne": np.not_equal, "minimum": np.minimum, "maximum": np.maximum}
OWN = {"zero": 0, "one": 256, "add": np.add, "sub": np.subtract, "mul": multiply, "div": divide, **COMPARISONS}


def fixed_point(arithmetic):
    interpreter = tv.Interpreter()
    interpreter.register("q", "i32", CASTS, {"div": divide}, arithmetic)
    return interpreter


@pytest.mark.parametrize("arithmetic", [OWN, "f64"], ids=["own", "f64"])
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(
    "source",
    [
        "a * v + 1.5 - s", "s * s + 1", "relu(a)", "a[1, 2] * 2", "v[i]", "a[0, 0]", "a[0, i % 2]",
        "1 / a if a != 0 else s", "where(i > 0, v, None)", "a if s > 0 else v", "default_or(a, 7)", "a is None",
        "(4 // i) as T if i != 0 and v > 0 else v", "a > 0 or i > 1",
        "a != 0 and 1 / a > 0.3", "v[i * 2] if 2 > i else 0",
        "match i { 0 => v, 2 => v * v, _ => s }", "(v as f64) + N if v > 0 else 0.5", "(a as f64) + 1",
        "fn f(x: T, n: i64) -> T = x if n == 0 else f(x * 2, n - 1)\nf(a, i)", "map(v, lambda x: x + v[2])",
        "fn f[K](x: T, t: T[K]) -> T = x + t[K - 1]\nf(a, v)", "fold(v, s, lambda t, x: t + x)",
        "scan(v, s, lambda t, x: t * x)", "[s, 1, v[0]]", "pad(transpose(a), 1)", "concat((v, a[0, ::-1]))",
        "sum(a)", "sum(a[:0], axis=0)", "prod(a, axis=1)", "max(a, axis=0, keepdims=True)", "min(a[:0])",
        "mean(a, axis=0)", "cumsum(a, axis=1)", "cumsum(a)", "cumprod(a, axis=1)", "argmax(a)",
        "a @ v", "a[0] @ v", "linear(a, a, v[:2])",
        "conv(reshape(a, (1, 2, 3)), reshape(a, (1, 2, 3)), padding=1)",
    ],
)  # fmt: skip
def test_a_registered_type_computes_as_f64_does_on_exact_values(source, masked, arithmetic):
    a, v, i = np.array([[0.5, 0, -2], [4, 1, 0.25]]), np.array([2, -1, 0.5]), np.array([0, 2, 1])
    a = np.ma.array(a, mask=[[1, 0, 0], [0, 0, 0]]) if masked else a
    source = "input a: T[2, N]; input v: T[N]; input s: T; input i: i64[N]\n" + source
    expected = tv.to_python(tv.compile(re.sub(r"\bT\b", "f64", source))(a, v, 3.0, i))
    interpreter = fixed_point(arithmetic)
    program = interpreter.compile(re.sub(r"\bT\b", "q", source))
    arguments = [(a * 256).astype("i4"), (v * 256).astype("i4"), np.int32(768), i]
    for version in program, interpreter.compile(program.to_source()):
        (got,), _ = interpreter.eval(version, None, arguments)
        got = interpreter.cast_tensor(got, "f64")[0] if got.dtype.name == "q" else got
        assert got.get(got.dtype).tolist() == expected


@pytest.mark.parametrize(
    ("source", "meant"),
    [("sum(v, by=g)", [5, 2, 5]), ("cumprod(v, by=g)", [1, 2, 4]), ("rolling_mean(v, 2)", [None, 1.5, 3])],
)
def test_groups_and_windows_of_a_registered_type_need_a_float_type(source, meant):
    source = f"input v: q[N]; input g: i64[N]; {source} as f64"
    arguments = np.array([256, 512, 1024], "i4"), np.array([7, 0, 7])
    assert fixed_point("f64").compile(source)(*arguments).tolist() == meant
    with pytest.raises(tv.UnsupportedError, match="needs a float type"):
        fixed_point(OWN).compile(source)(*arguments)


def test_registered_programs_are_programs():
    interpreter = fixed_point("f64")
    program = interpreter.compile("output y := (x as q) * k + 0.1; output n := x > 1", {"x": "f32", "k": "q"})
    x, k = np.array([0.5, 2], "f4"), np.int32(512)
    for version in program, pickle.loads(pickle.dumps(program)):
        result = version.run({"x": x, "k": k})
        assert result.outputs["y"].tolist() == [282, 1050] and not result.status
    assert program.run({"x": 0.3, "k": k}).status == tv.Status.INEXACT
    assert [str(value.dtype) for value in interpreter.run(program, None, [x, k])[0]] == ["q"] * 4 + ["bool"]
    pooled = interpreter.compile("avg_pool(softmax(t), 2)", {"t": "q[1, 1, 4]"})(np.zeros((1, 1, 4), "i4"))
    assert pooled.tolist() == [[[64, 64]]]
    for wrong in 2.0, [512, 512], np.ones(2):
        with pytest.raises(tv.TypeMismatch):
            program(x, wrong)
    with pytest.raises(tv.TypeMismatch, match="holds i32"):
        interpreter.eval(program, None, [x, tv.Tensor(k)])


def test_types_belong_to_one_interpreter():
    ours, other = fixed_point(None), tv.Interpreter()
    assert ours.supports("(q[N], f32)") and other.supports("f8e4m3fn") and not other.supports("q")
    program = ours.compile("input a: q[N]; a[::-1]")
    with pytest.raises(tv.UnsupportedError, match=r"no type q\[N\], for the input a"):
        other.eval(program, None, [np.ones(2, "i4")])
    other.register("q", np.int32, pointwise={"div": np.add})
    halved = ours.compile("input a: q[N]; a / a")
    assert [i.eval(halved, None, [np.ones(1, "i4")])[0][0].get("q")[0] for i in (ours, other)] == [256, 2]


def test_structured_storage():
    interpreter, dtype = tv.Interpreter(), np.dtype([("low", "f4"), ("high", "f4")])
    interpreter.register("interval", dtype)
    program = interpreter.compile("input t: interval[2]; where([True, False], t, t[0])")
    assert program(np.array([(1, 2), (3, 4)], dtype)).tolist() == [(1, 2), (1, 2)]


def test_cast_tensor():
    interpreter = fixed_point(None)
    coded, status = interpreter.cast_tensor(np.array([0.3], "f4"), "q", "down")
    assert (coded.get("q").tolist(), status) == ([76], tv.Status.INEXACT)
    narrow, status = interpreter.cast_tensor(np.array([1e4]), "f8e4m3fn", overflow="saturate")
    assert narrow.get("f8e4m3fn")[0] == 448 and tv.Status.SATURATED in status
    for tensor, target in (coded, "f32"), (np.array([2**60 + 1]), "q"):
        with pytest.raises(tv.UnsupportedError, match="no cast from"):
            interpreter.cast_tensor(tensor, target)


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("exp(a)", tv.UnsupportedError, "no exp for q"),
        ("sum(a)", tv.UnsupportedError, "no sum for q"),
        ("a as f32", tv.UnsupportedError, "no cast from q to f32"),
        ("a + a", tv.TypeMismatch, "add of q must return an array of int32"),
        ("a - a", tv.ShapeError, "sub of q must return shape"),
        ("a / a", tv.EvalError, "div of q raised ZeroDivisionError"),
        ("a[arange(3)]", tv.EvalError, "index 2 is out of range"),
    ],
)
def test_errors_name_the_node(source, error, message):
    interpreter = tv.Interpreter()
    interpreter.register("q", "i32", pointwise={"add": np.hypot, "sub": lambda a, b: a[:1], "div": divide})
    with pytest.raises(error, match=message) as caught:
        interpreter.compile("input a: q[N]\n" + source)(np.zeros(2, "i4"))
    assert caught.value.line == 2


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (("f32", "i32"), ValueError),
        (("a b", "i32"), ValueError),
        (("q", object), tv.TypeMismatch),
        (("q", "i32", {("f32", "f64"): abs}), tv.TypeMismatch),
        (("q", "i32", None, {"plus": abs}), tv.UnknownName),
        (("q", "i32", None, {"add": 1}), TypeError),
        (("q", "i32", None, None, "f64"), tv.TypeMismatch),
        (("q", "i32", None, None, {"add": abs}), TypeError),
    ],
)
def test_a_bad_registration_adds_nothing(arguments, error):
    interpreter = tv.Interpreter()
    with pytest.raises(error):
        interpreter.register(*arguments)
    assert not interpreter.supports("q")


def test_registered_elements_in_residuals_and_in_tested_tuples():
    interpreter = tv.Interpreter()
    interpreter.register("code", "int16", pointwise={"add": np.add})
    source = "input a: code[N]; input b: code[N]; input m: bool[N]; (a if (a + a, m) is None else a + b) if m else a"
    program, codes, mask = interpreter.compile(source), np.array([1, 2], "int16"), np.array([True, False])
    residual = program.specialize({"a": codes}).program
    assert program(codes, codes, mask).tolist() == residual(codes, mask).tolist() == [2, 2]
    assert pickle.loads(pickle.dumps(residual))(codes, mask).tolist() == [2, 2]


def test_nodes_say_what_run_gives():
    source = "input x: f64; input n: i64; extern k: f64\ntwice := x * k\noutput y := twice + 1 if n > 0 else x"
    program, interpreter = tv.compile(source, payload=tv.Payload({"k": 2.0})), tv.Interpreter()
    assert [(node.index, node.op, str(node.type), node.name, node.operands, node.text) for node in program.nodes] == [
        (0, "mul", "f64", "twice", ("x", "k"), "x * k"),
        (1, "gt", "bool", None, ("n",), "n > 0"),
        (2, "if", "f64", "y", (1, 0, "x"), "twice + 1 if n > 0 else x"),
    ]
    values = interpreter.run(program, None, [3.0, 1])[0]
    assert [value.name for value in values] == [node.name for node in program.nodes]
    changed = [tv.Tensor(10.0), *values[1:]]
    for node in program.nodes[2], np.int64(2):
        assert interpreter.eval_node(program, None, [3.0, 1], changed, node)[0].get("f64") == 11
    with pytest.raises(ValueError, match="no node of the program"):
        interpreter.eval_node(program, None, [3.0, 1], values, tv.compile("x - 1", {"x": "f64"}).nodes[0])


def test_the_text_of_a_node_is_bounded():
    nodes = tv.compile(" + ".join(["x"] * 500), {"x": "f64"}).nodes
    assert (nodes[0].text, len(nodes[-1].text)) == ("x + x", 205)


@pytest.mark.parametrize("source", TYPES)
def test_cast_tensor_has_every_adapter(source):
    interpreter, values = tv.Interpreter(), [*edge_values(source)[:3], None]
    (tensor,), _ = interpreter.eval(tv.compile("x", {"x": f"{source}[N]"}), None, [objects(values)])
    for target in map(tv.Type, ["bool", "str", *random.Random(source).sample(TYPES, 6)]):
        if is_real(target) and (is_real(tensor.dtype) or source == "bool"):
            continue  # these are `cast`, whose defaults are not those of `as`
        try:
            wanted = tv.compile(f"x as {target}", {"x": f"{source}[N]"}).run({"x": objects(values)})
        except tv.Error as error:
            if not (target.kind == "complex" and is_number(tensor.dtype)) and target.kind != "vec":
                with pytest.raises(type(error)):
                    interpreter.cast_tensor(tensor, target)
            continue
        if wanted.outputs["result"].shape == (len(values),):
            got, status = interpreter.cast_tensor(tensor, target)
            assert (got.dtype, got.shape) == (target, (len(values),))
            assert plain(tv.to_python(got.get(target))) == plain(tv.to_python(wanted.outputs["result"]))
            assert status == wanted.status or target.kind == "complex"


def test_cast_tensor_rounds_each_part_of_a_complex_number():
    cast_tensor, third = tv.Interpreter().cast_tensor, np.float32(1 / 3)
    got, status = cast_tensor(np.array(1 / 3 - 1j / 3), "c64", "down")
    assert (got.get("c64"), got.shape, status) == (complex(np.nextafter(third, 0), -third), (), tv.Status.INEXACT)
    assert cast_tensor(np.array([[1e300]]), "c64", overflow="saturate")[0].get("c64") == np.finfo("f4").max
    assert cast_tensor(np.array(1.5), "bool", "up")[0].get("bool").tolist() is True
    with pytest.raises(tv.UnsupportedError, match="takes no rounding"):
        cast_tensor(np.array([1.255]), "decimal(4, 2)", "up")


def test_a_tensor_is_an_array_where_that_tells_the_truth():
    array = np.arange(6, dtype="f4").reshape(2, 3)
    assert np.asarray(tv.Tensor(array)) is array
    assert not np.shares_memory(np.array(tv.Tensor(array)), array)
    assert np.asarray(tv.Tensor(np.ma.array(array, mask=False)), "f8").tolist() == array.tolist()
    (pair,), _ = tv.Interpreter().eval(tv.compile("(1, 2)"), None, [])
    for tensor in tv.Tensor(np.ma.masked_equal(array, 1)), tv.Tensor(np.array([9], "u1"), tv.FloatFormat(3, 3)), pair:
        with pytest.raises(tv.TypeMismatch, match="get"):
            np.asarray(tensor)
