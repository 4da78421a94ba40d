"""Random ONNX nodes with their inputs, as each opset writes them."""

from typing import NamedTuple

import numpy as np
from onnx import TensorProto, defs

MAKERS = {}
FLOATS, NUMBERS = ("f4", "f4", "f8"), ("f4", "f8", "i4", "i8")


class Fixed(NamedTuple):
    """An operand that is an attribute in the opsets that have one of this name, and otherwise a weight."""

    name: str
    value: object
    dtype: str = "i8"


class Sample(NamedTuple):
    inputs: list
    attributes: dict
    outputs: int = 1


def sample(*inputs, outputs=1, **attributes):
    return Sample(list(inputs), {name: value for name, value in attributes.items() if value is not None}, outputs)


def maker(names):
    return lambda make: MAKERS.update(dict.fromkeys(names.split(), make)) or make


class Dice:
    def __init__(self, seed, name, opset):
        self.random, self.name, self.opset = np.random.default_rng(seed), name, opset
        self.schema = defs.get_schema(name, opset)

    def pick(self, *options):
        return options[self.random.integers(len(options))]

    def int(self, low, high):
        return int(self.random.integers(low, high + 1))

    def ints(self, count, low, high):
        return [self.int(low, high) for _ in range(count)]

    def shape(self, least=1, most=4):
        return self.ints(self.int(least, most), 1, 4)

    def array(self, shape, dtype="f4"):
        if np.dtype(dtype).kind == "f":
            return np.asarray(self.random.normal(0, 1.5, shape), dtype)
        low, high = (0, 1) if dtype == "?" else (0, 255) if dtype == "u1" else (-9, 9)
        return np.asarray(self.random.integers(low, high + 1, shape), dtype)

    def positive(self, shape, dtype="f4"):
        return np.asarray(abs(self.array(shape, dtype)) + 1, dtype)

    def stretching(self, shape):
        return [self.pick(length, length, 1) for length in shape[self.int(0, len(shape)) :]]

    def axis(self, rank):
        return self.int(-rank if self.opset >= 11 else 0, rank - 1)

    def axes(self, rank):
        chosen = self.random.permutation(rank)[: self.int(1, rank)].tolist()
        return [axis - rank * self.int(0, self.opset >= 11) for axis in chosen]

    def options(self, **choices):
        """One of the choices for each attribute that this opset has."""
        return {name: self.pick(*each) for name, each in choices.items() if name in self.schema.attributes}


@maker("Abs Neg Sign Ceil Floor Round Exp Sin Cos Tanh Sigmoid Erf Softplus Softsign Relu LeakyRelu Elu Selu Celu")
@maker("HardSigmoid HardSwish ThresholdedRelu Mish Gelu Shrink Reciprocal Identity")
def _(d):
    options = d.options(alpha=(None, 0.3), beta=(None, 0.4), gamma=(None, 2.0), approximate=("none", "tanh"))
    return sample(d.array(d.shape(0)), **options, **d.options(lambd=(None, 1.0), bias=(None, 0.5)))


@maker("Add Sub Mul Div Mod Pow Less Greater Equal Max Min PRelu")
def _(d):
    dtype, shape = d.pick(*NUMBERS), d.shape(0)
    is_even = d.name in ("Max", "Min") and d.opset < 8
    left, right = d.array(shape, dtype), d.array(shape if is_even else d.stretching(shape), dtype)
    if d.name == "Pow":
        left, right = d.positive(shape, dtype), np.asarray(abs(right) % 4, d.pick(dtype, "f4", "i8"))
    right = np.where(right == 0, 3, right).astype(right.dtype)
    return sample(left, right, **d.options(fmod=(1,) if dtype[0] == "f" else (0, 1)))


@maker("Where")
def _(d):
    shape, dtype = d.shape(0), d.pick(*NUMBERS)
    return sample(*(d.array(d.stretching(shape), each) for each in ("?", dtype, dtype)))


@maker("Clip")
def _(d):
    return sample(d.array(d.shape()), Fixed("min", d.pick(None, -1.0), "f4"), Fixed("max", d.pick(None, 0.5), "f4"))


@maker("Cast")
def _(d):
    targets = TensorProto.FLOAT16, TensorProto.DOUBLE, TensorProto.INT8, TensorProto.INT64, TensorProto.BOOL
    return sample(d.array(d.shape(0), d.pick(*NUMBERS, "?", "u1", "f2")), to=d.pick(*targets))


@maker("ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum")
@maker("ReduceLogSumExp")
def _(d):
    shape = d.shape(1, 3)
    x = d.positive(shape) if "Log" in d.name or "Prod" in d.name else d.array(shape, d.pick(*NUMBERS))
    options = d.options(keepdims=(None, 0, 1), noop_with_empty_axes=(0, 1))
    return sample(x, Fixed("axes", d.pick(None, d.axes(x.ndim), d.axes(x.ndim))), **options)


@maker("ArgMax ArgMin Softmax LogSoftmax Hardmax LpNormalization Flatten")
def _(d):
    x = d.array(d.shape(2), "i4").astype("f4")
    options = d.options(keepdims=(0, 1), select_last_index=(0, 1), p=(1, 2))
    return sample(x, axis=d.pick(None, d.axis(x.ndim), d.axis(x.ndim)), **options)


@maker("CumSum")
def _(d):
    x = d.array(d.shape(), d.pick(*NUMBERS))
    return sample(x, Fixed("axis", d.axis(x.ndim)), **d.options(exclusive=(0, 1), reverse=(0, 1)))


@maker("Reshape")
def _(d):
    shape = d.shape(2)
    wanted = d.pick([-1], [0, -1], [*shape[:0:-1], -1], [0, *shape[:0:-1]], [1, -1, shape[-1]])
    return sample(d.array(shape), d.pick(np.array(wanted), Fixed("shape", wanted)))


@maker("Squeeze")
def _(d):
    shape = d.shape()
    axes = d.axes(len(shape))
    for axis in axes:
        shape[axis] = 1
    return sample(d.array(shape), Fixed("axes", d.pick(None, axes, axes)))


@maker("Unsqueeze")
def _(d):
    axes = d.axes(4)
    return sample(d.array(d.ints(4 - len(axes), 1, 3)), Fixed("axes", axes))


@maker("Transpose")
def _(d):
    shape = d.shape()
    return sample(d.array(shape), perm=d.pick(None, d.random.permutation(len(shape)).tolist()))


@maker("Shape")
def _(d):
    return sample(d.array(d.shape()), **d.options(start=(None, -9, -1, 1), end=(None, -1, 2, 9)))


@maker("Concat")
def _(d):
    shape = d.shape()
    axis = d.axis(len(shape))
    parts = [[d.int(0, 3) if at == axis % len(shape) else n for at, n in enumerate(shape)] for _ in range(d.int(1, 3))]
    return sample(*map(d.array, parts), axis=axis)


@maker("Split")
def _(d):
    shape, sizes = d.shape(), d.pick(None, d.ints(3, 0, 3))
    axis = d.axis(len(shape))
    shape[axis] = sum(sizes) if sizes else d.pick(3, 6, *[5, 7] * (d.opset >= 18))
    options = {} if sizes else d.options(num_outputs=(3,))
    return sample(d.array(shape), Fixed("split", sizes), outputs=3, axis=axis, **options)


@maker("Slice")
def _(d):
    x = d.array(d.shape())
    axes = d.axes(x.ndim)
    starts, ends = ([d.pick(d.int(-6, 6), d.int(-6, 6), far) for _ in axes] for far in (2**63 - 1, -(2**63)))
    bounds = [Fixed("starts", starts), Fixed("ends", ends), Fixed("axes", axes)]
    if d.opset >= 10:
        bounds[:2] = d.pick(bounds[:2], [np.array(starts), np.array(ends)])
        bounds.append(Fixed("steps", [d.pick(1, 1, 2, -1, -3) for _ in axes]))
    return sample(x, *bounds)


@maker("Expand Tile")
def _(d):
    shape = d.shape()
    lengths = d.ints(len(shape), 0, 2) if d.name == "Tile" else d.stretching(shape) or [1]
    x = d.array(shape if d.name == "Tile" else d.stretching(shape))
    return sample(x, d.pick(np.array(lengths), Fixed("lengths", lengths)))


@maker("Pad")
def _(d):
    x, mode = d.array(d.ints(d.int(1, 3), 4, 5)), d.pick("constant", "reflect", "edge", *["wrap"] * (d.opset >= 19))
    axes = d.pick(None, d.axes(x.ndim)) if d.opset >= 18 else None
    pads = d.ints(2 * len(axes or x.shape), -1 if mode in ("constant", "edge") else 0, 3)
    widths = np.array(pads) if d.opset >= 11 and d.int(0, 1) else Fixed("pads", pads)
    return sample(x, widths, Fixed("value", d.pick(None, 1.5), "f4"), Fixed("axes", axes), mode=mode)


@maker("DepthToSpace SpaceToDepth")
def _(d):
    return sample(d.array([2, 8, 2, 4]), blocksize=2, **d.options(mode=("DCR", "CRD")))


@maker("Range")
def _(d):
    dtype = d.pick(*NUMBERS)
    return sample(d.array((), dtype), d.array((), dtype) * 2, np.array(d.pick(1, 2, -1, -3), dtype))


@maker("Trilu")
def _(d):
    return sample(d.array(d.shape(2)), d.pick(None, np.array(d.int(-4, 4))), upper=d.int(0, 1))


@maker("EyeLike")
def _(d):
    x = d.array(d.shape(2, 2))
    return sample(x, k=d.int(1 - x.shape[0], x.shape[1] - 1), dtype=d.pick(None, TensorProto.INT64))


@maker("Gather GatherElements")
def _(d):
    x = d.array(d.shape())
    axis = d.axis(x.ndim)
    shape = d.shape(0, 2) if d.name == "Gather" else [d.int(1, length) for length in x.shape]
    indices = d.random.integers(-x.shape[axis] * (d.opset >= 11), x.shape[axis], shape)
    return sample(x, np.asarray(indices, d.pick("i4", "i8")), axis=axis)


@maker("GatherND")
def _(d):
    x, batch = d.array(d.shape(2)), d.int(0, d.opset >= 12)
    lengths = np.array(x.shape[batch : d.int(batch + 1, x.ndim)])
    indices = d.random.integers(-lengths, lengths, (*x.shape[:batch], *d.shape(0, 2), len(lengths)))
    return sample(x, indices, batch_dims=batch or None)


@maker("OneHot")
def _(d):
    indices = d.random.integers(-5 * (d.opset >= 11), 5, d.shape(1, 2))
    return sample(indices, np.array(4), np.array([2, 5], "f4"), axis=d.pick(None, d.axis(indices.ndim + 1)))


@maker("ReverseSequence")
def _(d):
    x, time = d.array(d.shape(2)), d.int(0, 1)
    return sample(x, np.array(d.ints(x.shape[1 - time], 1, x.shape[time])), time_axis=time, batch_axis=1 - time)


@maker("MatMul")
def _(d):
    batch, (rows, inner, columns), dtype = d.shape(0, 2), d.ints(3, 1, 4), d.pick(*NUMBERS)
    shapes = ([*d.stretching(batch), *matrix] for matrix in ((rows, inner), (inner, columns)))
    return sample(*(d.array(d.pick(shape, shape, [inner]), dtype) for shape in shapes))


@maker("Gemm")
def _(d):
    (rows, inner, columns), (left, right) = d.ints(3, 1, 4), d.ints(2, 0, 1)
    a, b, c = d.array((rows, inner)), d.array((inner, columns)), d.array(d.stretching([rows, columns]))
    options = d.options(alpha=(None, 0.5), beta=(None, 0.0, -2.0))
    c = d.pick(c, None) if d.opset >= 11 else c
    return sample(a.T if left else a, b.T if right else b, c, transA=left, transB=right, **options)


@maker("Einsum")
def _(d):
    lengths = dict(zip("ijkB", d.ints(4, 2, 3), strict=True))
    terms = ["".join(d.random.permutation(list(lengths))[: d.int(1, 3)]) for _ in range(d.int(1, 3))]
    terms[0] += d.pick("", "", terms[0][0])
    result = "".join(d.random.permutation(sorted(set("".join(terms))))[: d.int(0, 3)])
    dots, batch = d.pick(("", []), ("...", [2]))
    equation = ",".join(dots + term for term in terms) + d.pick("", f" -> {dots}{result}")
    return sample(*(d.array([*batch, *map(lengths.get, term)]) for term in terms), equation=equation)


@maker("QuantizeLinear DequantizeLinear")
def _(d):
    shape, dtype = d.shape(2), d.pick("i1", "u1")
    axis, block = d.axis(len(shape)), d.pick(None, 2, 3) if d.opset >= 21 else None
    each = d.pick([], [shape[axis]] * (d.opset >= 13))
    if block:
        each = [-(-n // block) if at == axis % len(shape) else n for at, n in enumerate(shape)]
    x = d.array(shape) * 40 if d.name == "QuantizeLinear" else d.array(shape, dtype)
    return sample(x, d.positive(each) / 4, d.array(each, dtype), block_size=block, **d.options(axis=(axis,)))


@maker("DynamicQuantizeLinear")
def _(d):
    return sample(d.array(d.shape()) * d.pick(0, 1, 1) + d.pick(0, 9, -9), outputs=3)


@maker("MatMulInteger")
def _(d):
    depth, columns, (left, right) = d.pick(3, 21), d.pick(2, 17, 70), d.pick(("u1", "u1"), ("u1", "i1"), ("i1", "i1"))
    zeros = [d.pick(None, d.array((), left)), d.pick(None, d.array(d.pick((), columns), right))]
    weight = d.array((depth, columns), "u1").astype(right)
    return sample(d.array([*d.shape(1, 2), depth], left), d.pick(weight, Fixed("B", weight, right)), *zeros)


@maker("TopK")
def _(d):
    x = d.array(d.shape(), d.pick(*NUMBERS) if d.opset >= 11 else "f4").round()
    axis = d.axis(x.ndim)
    count = d.int(1, x.shape[axis])
    count = Fixed("k", count) if d.opset < 10 else d.pick(Fixed("k", [count]), np.array([count]))
    return sample(x, count, axis=axis, outputs=2, **d.options(largest=(0, 1)))


@maker("NonZero")
def _(d):
    return sample(d.array(d.shape(), d.pick("f4", "i8", "?")).clip(0).astype(d.pick("f4", "i4", "?")))


@maker("Compress")
def _(d):
    x = d.array(d.shape(), d.pick(*NUMBERS))
    axis = d.pick(None, d.axis(x.ndim))
    return sample(x, d.array(d.int(1, x.size if axis is None else x.shape[axis]), "?"), axis=axis)


@maker("Unique")
def _(d):
    x = (d.array(d.shape(), "i8") % d.pick(2, 5)).astype(d.pick("f4", "i8", "i1"))
    return sample(x, axis=d.pick(None, d.axis(x.ndim)), sorted=d.pick(0, 1), outputs=4)


def _reduction(d):
    return d.options(reduction=("none", "add", "mul", "min", "max")[: 5 if d.opset >= 18 else 3])


@maker("Scatter ScatterElements")
def _(d):
    x, options = d.array(d.shape(), d.pick(*NUMBERS)), _reduction(d)
    axis = d.axis(x.ndim)
    places = d.random.random(x.shape).argsort(axis)[tuple(slice(d.int(1, length)) for length in x.shape)]
    places = places if options.get("reduction", "none") == "none" else places // 2
    places = places - x.shape[axis] * d.int(0, d.opset >= 11)
    return sample(x, places.astype(d.pick("i4", "i8")), d.array(places.shape, x.dtype), axis=axis, **options)


@maker("ScatterND")
def _(d):
    x, options = d.array(d.shape(), d.pick(*NUMBERS)), _reduction(d)
    leading = x.shape[: d.int(1, x.ndim)]
    places = d.random.permutation(np.prod(leading))[: d.int(1, 5)]
    places = places if options.get("reduction", "none") == "none" else places // 2
    indices = np.stack(np.unravel_index(places, leading), -1) - np.array(leading) * d.int(0, 1)
    indices = d.pick(indices, indices[0], indices[None])
    return sample(x, indices, d.array(indices.shape[:-1] + x.shape[len(leading) :], x.dtype), **options)


@maker("TensorScatter")
def _(d):
    shape, mode = d.shape(2), d.pick("linear", "circular")
    axis = d.int(1, len(shape) - 1)
    count = d.int(1, shape[axis])
    starts = np.array(d.ints(shape[0], 0, shape[axis] - count if mode == "linear" else 9))
    update = d.array([*shape[:axis], count, *shape[axis + 1 :]])
    return sample(d.array(shape), update, d.pick(None, starts), axis=axis - len(shape) * d.int(0, 1), mode=mode)


@maker("NonMaxSuppression")
def _(d):
    images, classes, count = d.int(1, 2), d.int(1, 3), d.int(1, 30)
    boxes, scores = d.array((images, count, 4)).round(1), d.array((images, classes, count)).round(1)
    limits = [np.array([d.pick(0, 2, 100)]), np.array([d.pick(0, 0.1, 0.4)], "f4"), d.pick(None, np.zeros(1, "f4"))]
    return sample(boxes, scores, *limits, center_point_box=d.pick(0, 1))


@maker("BatchNormalization InstanceNormalization GroupNormalization LRN")
def _(d):
    x = d.array([2, 6, *d.ints(2 if d.name == "LRN" else d.int(1, 3), 2, 3)])
    options = d.options(epsilon=(None, 0.1), num_groups=(1, 3), size=(1, 3, 5), alpha=(0.5,), beta=(None, 2.0))
    count = options["num_groups"] if d.name == "GroupNormalization" and d.opset < 21 else 6
    options |= d.options(training_mode=(0, 1), momentum=(None, 0.5))
    parameters = [d.positive(count) for _ in d.schema.inputs[1:]]
    return sample(x, *parameters, outputs=3 if options.get("training_mode") else 1, **options)


@maker("LayerNormalization RMSNormalization")
def _(d):
    x = d.array(d.ints(d.int(1, 4), 2, 4))
    axis, is_full = d.axis(x.ndim), d.name == "LayerNormalization"
    bias = d.pick(None, d.array(x.shape[axis:])) if is_full else None
    return sample(x, d.array(x.shape[axis:]), bias, outputs=3 if is_full else 1, axis=axis, epsilon=0.01)


@maker("GlobalAveragePool GlobalMaxPool GlobalLpPool")
def _(d):
    return sample(d.array(d.shape(3, 5)), **d.options(p=(None, 1, 3)))


def _window(d, rank):
    kernel, mode = d.ints(rank, 1, 3), d.pick(None, None, None, "VALID", "SAME_UPPER", "SAME_LOWER")
    # With auto_pad, ONNX Runtime ignores dilations and crops where the stride passes the window.
    options = d.options(dilations=(None, d.ints(rank, 1, 2)), ceil_mode=(0, 1)) if mode is None else {}
    strides = [d.int(1, taps if mode else 3) for taps in kernel]
    pads = None if mode else [d.int(0, taps - 1) for taps in kernel * 2]
    return {"kernel_shape": kernel, "strides": strides, "auto_pad": mode, "pads": pads, **options}


@maker("MaxPool AveragePool LpPool")
def _(d):
    rank = d.int(1, 3)
    options = _window(d, rank) | d.options(count_include_pad=(0, 1), storage_order=(0, 1), p=(1, 2, 3))
    x = d.array([2, 2, *d.ints(rank, 5, 7)], "i4").astype("f4")
    return sample(x, outputs=d.int(1, len(d.schema.outputs)), **options)


@maker("Conv ConvTranspose ConvInteger QLinearConv")
def _(d):
    rank, groups = d.int(1, 3), d.int(1, 2)
    options, dtype = {**_window(d, rank), "group": groups}, "f4" if d.name in ("Conv", "ConvTranspose") else "u1"
    x, kernel = d.array([2, 2 * groups, *d.ints(rank, 5, 6)], dtype), options["kernel_shape"]
    options["kernel_shape"] = d.pick(None, kernel)
    if d.name == "ConvTranspose":
        extra = None if options["auto_pad"] else [d.int(0, stride - 1) for stride in options["strides"]]
        if extra and d.int(0, 1):
            sizes = zip(x.shape[2:], options["strides"], kernel, strict=True)
            options |= {"pads": None, "output_shape": [(n - 1) * s + k - d.int(0, 2) for n, s, k in sizes]}
        weight = d.array([2 * groups, 3, *kernel])
        return sample(x, weight, d.pick(None, d.array(3 * groups)), output_padding=extra, **options)
    weight, zeros = d.array([3 * groups, 2, *kernel], dtype), [d.array((), "u1") for _ in range(3)]
    if dtype == "u1":
        kind = d.pick("u1", "i1")
        weight, zeros[1] = weight.astype(kind), d.pick(zeros[1], np.zeros(())).astype(kind)
    if d.name != "QLinearConv":
        return sample(x, weight, *(zeros[:2] if dtype == "u1" else [d.pick(None, d.array(3 * groups))]), **options)
    scales = d.positive(()), d.positive(d.pick((), 3 * groups)), np.array(4096, "f4")
    bias = d.pick(None, d.array(3 * groups, "i4") * 99)
    return sample(x, scales[0], zeros[0], weight, scales[1], zeros[1], scales[2], zeros[2], bias, **options)


@maker("Resize Upsample")
def _(d):
    x, mode = d.array([1, 2, *d.ints(2, 4, 7)]), d.pick("nearest", "linear", *["cubic"] * (d.opset >= 11))
    factors = [1.0, 1.0, *(d.pick(2.0, 1.5, 3.25, 5 / 3, *[0.5, 0.75, 2 / 3] * (d.name == "Resize")) for _ in range(2))]
    scales = np.array(factors, "f4") if d.opset >= 9 and d.int(0, 1) else Fixed("scales", factors, "f4")
    if d.opset < 11:
        return sample(x, scales, mode=mode)
    places = "half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel", "half_pixel_symmetric"
    options = d.options(coordinate_transformation_mode=places[: 4 + (d.opset >= 19)])
    if mode == "nearest":
        options |= d.options(nearest_mode=("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"))
    if mode == "cubic":
        options |= d.options(cubic_coeff_a=(None, -0.5), exclude_outside=(0, 1))
    nothing = Fixed("roi", [], "f4") if d.opset < 13 else None
    sizes = np.array([1, 2, *d.ints(2, 2, 9)])
    return sample(x, nothing, *d.pick([scales], [nothing, sizes]), mode=mode, **options)


@maker("RNN GRU LSTM")
def _(d):
    direction = d.pick("forward", "reverse", "bidirectional")
    ways, gates = 1 + (direction == "bidirectional"), {"RNN": 1, "GRU": 3, "LSTM": 4}[d.name]
    shapes = [(ways, 6 * gates), None, (ways, 2, 3), *[(ways, 2, 3), (ways, 9)] * (d.name == "LSTM")]
    rest = [d.pick(None, d.array(shape) / 2 if shape else np.array(d.ints(2, 1, 4), "i4")) for shape in shapes]
    functions = [d.pick("Tanh", "Sigmoid", "Softsign") for _ in range(ways * max(1, gates - 1))]
    options = d.options(linear_before_reset=(0, 1), input_forget=(0, 1), activations=(None, functions))
    options |= d.options(clip=(None, 0.8)) if d.name != "LSTM" else {}
    weights = [d.array((ways, 3 * gates, depth)) / 2 for depth in (5, 3)]
    outputs = len(d.schema.outputs)
    return sample(d.array((4, 2, 5)), *weights, *rest, outputs=outputs, direction=direction, hidden_size=3, **options)
