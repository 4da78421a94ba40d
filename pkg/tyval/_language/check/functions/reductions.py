"""Rules for reductions."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from tyval._base.errors import ShapeError, TypeMismatch
from tyval._language.check import doubts
from tyval._language.check.branches import choose
from tyval._language.check.coercion import as_bool, bring, extract, meeting_type, settle, widen
from tyval._language.check.comparisons import compare
from tyval._language.check.constants import count_of, is_untyped_none
from tyval._language.check.functions import Arguments, rule
from tyval._language.check.levels import in_one_order
from tyval._language.check.pointwise import call
from tyval._language.check.weak import Literal, Value, Weak
from tyval._language.ir.nodes import Node, Reduction
from tyval._language.ops import OPS
from tyval._language.syntax import tree
from tyval._language.types.base import Type, tensor_of
from tyval._language.types.family import is_exact_number
from tyval._language.types.promotion import NUMERIC
from tyval._language.types.scalars import BOOL, F32, F64, I64, U64, is_narrow, is_real

if TYPE_CHECKING:
    from tyval._language.check.checker import Checker
    from tyval._language.types.dims import Shape


def _options(cx: Checker, args: Arguments, tensor: Node) -> Reduction:
    axes = None
    written = args.constant("axis", "a constant integer or a tuple of them", int, tuple)
    if written is not None:
        listed = written if isinstance(written, tuple) else (written,)
        axes = tuple(sorted({args.axis("axis", len(tensor.type.shape), axis) for axis in listed}))
        if not axes or len(axes) != len(listed) or (OPS[args.name].keeps_states and len(axes) > 1):
            raise ShapeError(f"{args.name} cannot run over the axes {written}", args.expr("axis").span)
    keepdims = args.has("keepdims") and args.constant("keepdims", "True or False", bool)
    ddof = args.constant("ddof", "a constant integer", int) if args.has("ddof") else 0
    if not 0 <= ddof < 2**31:
        raise TypeMismatch(f"ddof of {args.name} must be a small natural number", args.expr("ddof").span)
    return Reduction(axes, keepdims, cx.policy, accumulator(args, tensor.type.element), ddof)


def accumulator(args: Arguments, element: Type) -> Type | None:
    if not args.has("acc"):
        return None
    acc = args.type("acc")
    if not is_real(acc) or not (is_real(element) or element is BOOL):
        message = f"acc of {args.name} is a real type that adds real numbers, not {acc} adding {element}"
        raise TypeMismatch(message, args.expr("acc").span, source=element, target=acc)
    return acc


def total_type(name: str, element: Type, acc: Type | None) -> Type:
    if element.kind == "registered":
        return element
    if element._family and (instance := OPS[name].resolve((element,))) and instance.overload:
        return instance.overload.result_for((element,), instance.generic)
    if element.kind not in NUMERIC:
        if is_exact_number(element):
            raise TypeMismatch(f"{name} does not take {element}; convert it with `as f64`", source=element)
        raise TypeMismatch(f"{name} takes numbers, not {element}", source=element)
    if acc:
        if name == "mean" and acc.kind == "integer":
            raise TypeMismatch(f"a mean's accumulator is a float type, not {acc}", source=acc)
        return acc
    if element.kind in ("float", "complex"):
        return F32 if is_narrow(element) else element
    if name == "mean":
        return F64
    return element if element.bits == 128 else I64 if element.signed or element is BOOL else U64


def reduced_shape(shape: Shape, options: Reduction) -> Shape:
    axes = options.axes or range(len(shape))
    if options.keepdims:
        return tuple([1 if axis in axes else dim for axis, dim in enumerate(shape)])
    return tuple([dim for axis, dim in enumerate(shape) if axis not in axes])


def reduce(cx: Checker, name: str, tensor: Node, options: Reduction) -> Node:
    element, shape = tensor.type.element, tensor.type.shape
    op = OPS[name]
    if op.identity is not None:
        element = total_type(name, element, options.acc)
    elif element.kind != "registered" and not OPS[op.step].overload_for(element):
        raise TypeMismatch(f"{name} takes values that have an order, not {element}", source=element)
    if not op.keeps_states:
        shape = reduced_shape(shape, options)
    elif options.axes is None:
        shape = (count_of(shape),)
    return cx.build.emit(name, (tensor,), tensor_of(element, shape), options)


def _numbers(cx: Checker, args: Arguments) -> Node:
    return settle(cx, extract(cx, args.tensor("t"), F64))


@rule("sum", "prod", "mean", "cumsum")
def _total(cx: Checker, args: Arguments) -> Value:
    tensor = _numbers(cx, args)
    return reduce(cx, args.name, tensor, _options(cx, args, tensor))


@rule("any", "all")
def _logical(cx: Checker, args: Arguments) -> Value:
    tensor, role = args.tensor("t"), f"the argument of {args.name}"
    options = _options(cx, args, tensor)
    if tensor not in cx.lists or options.axes or options.keepdims:
        return reduce(cx, args.name, as_bool(cx, tensor, role), options)
    # A list of conditions is three-valued. A reduction would skip the ones that are None.
    cx.spend(len(tensor.args), f"this {args.name}")
    conditions = [as_bool(cx, Literal(None, None) if is_untyped_none(item) else item, role) for item in tensor.args]
    result = functools.reduce(functools.partial(cx.build.apply, OPS[args.name].step), conditions)
    # A list that has a name still runs, and so a trace shows it.
    return result if isinstance(args.expr("t"), tree.Tensor) else cx.build.after(tensor, result)


@rule("min", "max", variadic=True)
def _extreme(cx: Checker, args: Arguments) -> Value:
    if not args.extra:
        tensor = _numbers(cx, args)
        doubts.about_ordering_call(cx, [tensor], [args.expr("t")])
        return reduce(cx, args.name, tensor, _options(cx, args, tensor))
    if len(args.given) > 1:
        raise TypeMismatch(f"{args.name} of several operands is pointwise, and takes no axis or keepdims")
    values = [args.value("t"), *[cx.value(expr) for expr in args.extra]]
    doubts.about_ordering_call(cx, values, [args.expr("t"), *args.extra])
    values = list(in_one_order(cx, values))
    exact = [value.value for value in values if isinstance(value, Literal) and value.kind == "integer"]
    if len(exact) == len(values):
        return Literal(min(exact) if args.name == "min" else max(exact), cx.build.span)
    if len(values) > 2 and not all(isinstance(value, Weak) for value in values):
        element = meeting_type(values)
        values = [bring(cx, value, element) for value in values]
    result = values[0]
    for value in values[1:]:
        result = call(cx, OPS[args.name].step, result, value)
    return result


@rule("nansum", "nanmean")
def _skipping_nan(cx: Checker, args: Arguments) -> Value:
    tensor = _numbers(cx, args)
    options = _options(cx, args, tensor)
    if tensor.type.element.kind in ("float", "complex"):
        # A zero keeps the sum's column free of None; a mean must not count it.
        is_sum = args.name == "nansum" and tensor.type.element.signed
        tensor = settle(cx, choose(cx, call(cx, "isnan", tensor), Literal(0 if is_sum else None, None), tensor))
    return reduce(cx, "sum" if args.name == "nansum" else "mean", tensor, options)


@rule("var", "std")
def _spread(cx: Checker, args: Arguments) -> Value:
    tensor = _numbers(cx, args)
    options = _options(cx, args, tensor)
    if (source := tensor.type.element)._family:
        hint = "; convert it with `as f64`" * is_exact_number(source)
        raise TypeMismatch(f"{args.name} does not take {source}{hint}", source=source)
    element = total_type("mean", source, None)
    # Over every axis the mean is a scalar, which lets the second pass fuse.
    centre = reduce(cx, "mean", tensor, options._replace(keepdims=options.axes is not None, ddof=0))
    wide = meeting_type([centre, cx.build.param("", element)])
    deviation = call(cx, "sub", widen(cx, tensor, wide), widen(cx, centre, wide))
    if element.kind == "complex":
        square = call(cx, "real", call(cx, "mul", deviation, call(cx, "conj", deviation)))
    else:
        square = call(cx, "mul", deviation, deviation)
    variance = reduce(cx, "mean", settle(cx, square), options)
    return variance if args.name == "var" else call(cx, "sqrt", variance)


@rule("argmin", "argmax")
def _position_of_extreme(cx: Checker, args: Arguments) -> Value:
    build = cx.build
    tensor = _numbers(cx, args)
    doubts.about_ordering_call(cx, [tensor], [args.expr("t")])
    options = _options(cx, args, tensor)
    shape = tensor.type.shape
    if options.axes and len(options.axes) > 1:
        raise ShapeError(f"{args.name} runs over one axis or over all", args.expr("axis").span)
    name, element = args.name, tensor.type.element
    if element is not BOOL and (not is_real(element) or is_narrow(element) or element.bits > 64):
        # For any other type, look for the first element that equals the extreme.
        best = reduce(
            cx, "min" if name == "argmin" else "max", tensor, options._replace(keepdims=options.axes is not None)
        )
        is_best = settle(cx, compare(cx, "eq", tensor, best))
        name, tensor = (
            "argmax",
            build.apply("bitor", is_best, build.apply("isnan", tensor)) if element.format else is_best,
        )
    return build.emit(name, (tensor,), tensor_of(I64, reduced_shape(shape, options)), options)
