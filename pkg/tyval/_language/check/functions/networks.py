"""Rules for the Networks family. A new layer is a row in `ops/tensors.py` and a function under `@rule` here."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tyval._base.errors import ShapeError, TypeMismatch, shorten
from tyval._language.check.coercion import bring, conform, extract, from_vec, meeting_type, settle, widen
from tyval._language.check.constants import constant_of
from tyval._language.check.functions import Arguments, rule
from tyval._language.check.functions.reductions import accumulator, reduce, total_type
from tyval._language.check.pointwise import call
from tyval._language.check.weak import Fields, Literal, Literals, Value
from tyval._language.ir.nodes import Node, Reduction
from tyval._language.types import dims
from tyval._language.types.base import Type, tensor_of
from tyval._language.types.dims import Shape, broadcast, shape_text
from tyval._language.types.scalars import BOOL, F64, I64, is_number, is_real
from tyval._language.types.windows import MOST_STEP, Window, conv_shape, pool_shape

if TYPE_CHECKING:
    from tyval._language.check.checker import Checker


@rule("relu")
def _relu(cx: Checker, args: Arguments) -> Value:
    return call(cx, "maximum", extract(cx, args.value("x"), F64), Literal(0, None))


def _operand(cx: Checker, args: Arguments, parameter: str) -> Value:
    value = args.value(parameter)
    return from_vec(cx, value) if isinstance(value, Node) and value.type.kind == "vec" else value


def _factors(cx: Checker, args: Arguments, *parameters: str) -> list[Node]:
    """Two tensors of numbers, in one element type."""
    values = [_operand(cx, args, parameter) for parameter in parameters]
    element = meeting_type(values)
    element = I64 if element is BOOL else element
    if not is_number(element) and element.kind != "registered":
        raise TypeMismatch(f"{args.name} takes numbers, not {element}", source=element)
    return [args.as_tensor(bring(cx, value, element), name) for value, name in zip(values, parameters, strict=True)]


def _accumulator(args: Arguments, element: Type) -> Type | None:
    acc = accumulator(args, element)
    if acc and acc.kind == "integer" and element.kind == "float":
        message = f"{args.name} cannot add products of {element} in {acc}; cast the operands first"
        raise TypeMismatch(message, args.expr("acc").span, source=element, target=acc)
    return acc


def _product(cx: Checker, args: Arguments, a: Node, b: Node) -> Node:
    left, right = a.type.shape, b.type.shape
    inner = left[-1], right[-2 if len(right) > 1 else 0]
    if None not in inner and inner[0] != inner[1]:
        raise ShapeError(f"cannot multiply {shape_text(left)} by {shape_text(right)}: {inner[0]} is not {inner[1]}")
    batch = broadcast(left[:-2], right[:-2])
    matrix = (*left[-2:-1], *(right[-1:] if len(right) > 1 else ()))
    acc = _accumulator(args, a.type.element)
    result = total_type("sum", a.type.element, acc)
    # Where `?` meets a variable that turns out to be 1, the batch is longer than the variable.
    unknown = {at for shape in (left, right) for at, dim in enumerate(shape[:-2], 2 - len(shape)) if dim is None}
    loose = [None if at in unknown and not isinstance(dim, int) else dim for at, dim in enumerate(batch, -len(batch))]
    made = cx.build.emit("matmul", (a, b), tensor_of(result, (*loose, *matrix)), Reduction(None, False, cx.policy, acc))
    return conform(cx, made, tensor_of(result, batch + matrix))


@rule("matmul")
def _matmul(cx: Checker, args: Arguments) -> Value:
    return _product(cx, args, *_factors(cx, args, "a", "b"))


def _parameter(cx: Checker, args: Arguments, name: str, like: Node, axes: range) -> Node:
    """An argument with a value for each index of some axes of `like`, shaped to broadcast against it."""
    value, shape = _operand(cx, args, name), like.type.shape
    wanted, given = shape[axes.start : axes.stop], value.type.shape
    with cx.at(args.expr(name).span):
        if len(given) != len(wanted) or any(None not in p and p[0] != p[1] for p in zip(given, wanted, strict=True)):
            raise ShapeError(f"{name} of {args.name} must have the shape {shape_text(wanted)}, not {shape_text(given)}")
        node = bring(cx, value, meeting_type([like, value]))
        if axes.stop == len(shape) and None not in (*given, *wanted):
            return node
        # A reshape also checks the lengths that only the run knows, which broadcasting would let be 1.
        node = conform(cx, node, tensor_of(node.type.element, wanted))
        lengths = [cx.build.length(like, at) if shape[at] is None else cx.build.dim(shape[at] or 0) for at in axes]
        ones = (1,) * (len(shape) - axes.stop)
        lengths += [cx.build.const(one, I64) for one in ones]
        return cx.build.emit("reshape", (node, *lengths), tensor_of(node.type.element, wanted + ones))


def _scaled(cx: Checker, args: Arguments, x: Value, like: Node, axes: range) -> Value:
    """`x * weight + bias`, with either left out if it is not given."""
    for name, operation in ("weight", "mul"), ("bias", "add"):
        if args.has(name):
            x = call(cx, operation, x, _parameter(cx, args, name, like, axes))
    return x


def _biased(cx: Checker, args: Arguments, x: Node, axis: int) -> Value:
    return call(cx, "add", x, _parameter(cx, args, "bias", x, range(axis, axis + 1))) if args.has("bias") else x


@rule("linear")
def _linear(cx: Checker, args: Arguments) -> Value:
    x, weight = _factors(cx, args, "x", "weight")
    shape, features = weight.type.shape, x.type.shape[-1]
    if len(shape) != 2 or (None not in (shape[1], features) and shape[1] != features):
        wanted = f"[outputs, {shape_text((features,))[1:]}"
        message = f"linear of {shape_text(x.type.shape)} takes a weight of shape {wanted}, not {shape_text(shape)}"
        raise ShapeError(message, args.expr("weight").span)
    made = _product(cx, args, x, cx.build.emit("permute", (weight,), tensor_of(x.type.element, shape[::-1]), (1, 0)))
    return _biased(cx, args, made, len(made.type.shape) - 1)


def _written(value: Value) -> Any:
    """Constant data, in which lists of literals are tuples."""
    if isinstance(value, Literals) and len(value.shape) == 2 and value.shape[1] == 2:
        return tuple(zip(value.items[::2], value.items[1::2], strict=True))
    return tuple(map(_written, value.fields)) if isinstance(value, Fields) else constant_of(value)


def _for_each_axis(args: Arguments, name: str, rank: int) -> tuple[Any, ...]:
    """One constant for all the spatial axes, or one for each. An entry of `padding` becomes a pair."""
    written, is_padding = _written(args.value(name)), name == "padding"
    entries = written if type(written) is tuple else (written,) * rank
    groups = [entry if type(entry) is tuple and is_padding else (entry, entry) for entry in entries]
    least = 0 if is_padding else 1
    if not all(len(pair) == 2 and all(type(n) is int and least <= n <= MOST_STEP for n in pair) for pair in groups):
        pairs = ", or a (before, after) pair of them" * is_padding
        message = f"{name} of {args.name} takes constant integers from {least} to {MOST_STEP}{pairs}"
        raise TypeMismatch(message, args.expr(name).span)
    if len(entries) != rank:
        message = f"{name} of {args.name} needs an entry for each of {rank} spatial axes, not {shorten(written)}"
        raise ShapeError(message, args.expr(name).span)
    return tuple(groups) if is_padding else entries


def _spatial_rank(args: Arguments, x: Node) -> int:
    if not 3 <= len(x.type.shape) <= 5:
        message = f"{args.name} takes [batch, channels] and 1 to 3 spatial axes, not {shape_text(x.type.shape)}"
        raise ShapeError(message, args.expr("x").span)
    return len(x.type.shape) - 2


def _slide(cx: Checker, name: str, operands: tuple[Node, ...], element: Type, shape: Shape, window: Window) -> Node:
    for places in shape[2:]:
        cx.require_natural(dims.subtract(places, 1), cx.build.span)
    return cx.build.emit(name, operands, tensor_of(element, shape), window)


@rule("conv")
def _conv(cx: Checker, args: Arguments) -> Value:
    x, weight = _factors(cx, args, "x", "weight")
    rank, element = _spatial_rank(args, x), x.type.element
    if len(weight.type.shape) != rank + 2:
        wanted = f"[filters, channels / groups] and {rank} spatial axes"
        message = f"conv of {shape_text(x.type.shape)} takes a weight of {wanted}, not {shape_text(weight.type.shape)}"
        raise ShapeError(message, args.expr("weight").span)
    stride, padding, dilation = (_for_each_axis(args, name, rank) for name in ("stride", "padding", "dilation"))
    groups = args.constant("groups", "a constant integer", int)
    if not 1 <= groups <= MOST_STEP:
        raise ShapeError(f"groups of conv runs from 1 to {MOST_STEP}, not {shorten(groups)}", args.expr("groups").span)
    window = Window(stride, padding, dilation, groups=groups, acc=_accumulator(args, element), overflow=cx.policy)
    shape = conv_shape(x.type.shape, weight.type.shape, window)
    return _biased(cx, args, _slide(cx, "conv", (x, weight), total_type("sum", element, window.acc), shape, window), 1)


@rule("max_pool", "avg_pool")
def _pool(cx: Checker, args: Arguments) -> Value:
    x = args.tensor("x")
    rank, element = _spatial_rank(args, x), x.type.element
    kernel, padding, dilation = (_for_each_axis(args, name, rank) for name in ("kernel", "padding", "dilation"))
    stride = _for_each_axis(args, "stride", rank) if args.has("stride") else kernel
    ceil_mode, count_padding = (
        args.has(name) and args.constant(name, "True or False", bool) for name in ("ceil_mode", "count_padding")
    )
    if any(max(pair) > (taps - 1) * step for pair, taps, step in zip(padding, kernel, dilation, strict=True)):
        raise ShapeError(f"the padding of {args.name} must be narrower than its window", args.expr("padding").span)
    if args.name == "avg_pool":
        element = total_type("mean", element, None) if is_number(element) else _float_type(args, element)
    elif element is not BOOL:
        _float_type(args, element)
    window = Window(stride, padding, dilation, kernel, ceil_mode, count_padding)
    return _slide(cx, args.name, (x,), element, pool_shape(args.name, x.type.shape, window), window)


def _float_type(args: Arguments, element: Type) -> Type:
    """The type in which real numbers are averaged and normalised."""
    if not (is_real(element) or element is BOOL or element.kind == "registered"):
        raise TypeMismatch(f"{args.name} takes real numbers, not {element}", source=element)
    return total_type("mean", element, None)


def _as_floats(cx: Checker, args: Arguments) -> Node:
    x = args.tensor("x")
    return widen(cx, x, _float_type(args, x.type.element))


def _over(cx: Checker, name: str, x: Value, axes: range) -> Node:
    return reduce(cx, name, settle(cx, x), Reduction(tuple(axes), True, cx.policy))


def _deviation(cx: Checker, args: Arguments, variance: Node) -> Value:
    epsilon = args.value("epsilon")
    if epsilon.type.shape:
        raise ShapeError(f"epsilon of {args.name} is one number, not {epsilon.type}", args.expr("epsilon").span)
    return call(cx, "sqrt", call(cx, "add", variance, epsilon))


@rule("softmax")
def _softmax(cx: Checker, args: Arguments) -> Value:
    x = _as_floats(cx, args)
    axis = args.axis("axis", len(x.type.shape))
    axes = range(axis, axis + 1)
    powers = call(cx, "exp", call(cx, "sub", x, _over(cx, "max", x, axes)))
    return call(cx, "div", powers, _over(cx, "sum", powers, axes))


@rule("layer_norm")
def _layer_norm(cx: Checker, args: Arguments) -> Value:
    x = _as_floats(cx, args)
    axes = range(args.axis("axis", len(x.type.shape)), len(x.type.shape))
    centred = call(cx, "sub", x, _over(cx, "mean", x, axes))
    variance = _over(cx, "mean", call(cx, "mul", centred, centred), axes)
    return _scaled(cx, args, call(cx, "div", centred, _deviation(cx, args, variance)), x, axes)


@rule("batch_norm")
def _batch_norm(cx: Checker, args: Arguments) -> Value:
    x = _as_floats(cx, args)
    if len(x.type.shape) < 2:
        raise ShapeError(f"batch_norm takes [batch, channels, ...], not {x.type}", args.expr("x").span)
    channels = range(1, 2)
    mean, variance = (_parameter(cx, args, name, x, channels) for name in ("mean", "variance"))
    return _scaled(cx, args, call(cx, "div", call(cx, "sub", x, mean), _deviation(cx, args, variance)), x, channels)
