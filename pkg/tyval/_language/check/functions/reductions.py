"""Rules for reductions."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from tyval._base.errors import ShapeError, TypeMismatch
from tyval._language.check import doubts
from tyval._language.check.branches import choose
from tyval._language.check.coercion import as_bool, bring, convert, extract, meeting_type, settle, widen
from tyval._language.check.comparisons import compare
from tyval._language.check.constants import count_of, is_untyped_none
from tyval._language.check.functions import Arguments, rule
from tyval._language.check.functions.lines import axes_of, for_each_row, groups_of, in_order
from tyval._language.check.levels import in_one_order
from tyval._language.check.pointwise import call
from tyval._language.check.weak import Literal, Value, Weak
from tyval._language.ir.nodes import Node, Reduction, Region
from tyval._language.ops import OPS
from tyval._language.syntax import tree
from tyval._language.types.base import Type, tensor_of
from tyval._language.types.family import is_exact_number
from tyval._language.types.promotion import NUMERIC
from tyval._language.types.scalars import BOOL, C64, F32, F64, I64, STR, U64, is_narrow, is_real

if TYPE_CHECKING:
    from tyval._language.check.checker import Checker
    from tyval._language.types.dims import Shape


def _options(cx: Checker, args: Arguments, tensor: Node) -> Reduction:
    axes = axes_of(args, tensor, takes_several=not OPS[args.name].keeps_states)
    keepdims = args.has("keepdims") and args.constant("keepdims", "True or False", bool)
    if args.has("acc") and args.has("by"):
        raise TypeMismatch(f"{args.name} takes acc or by, and not both", args.expr("acc").span)
    return Reduction(axes, keepdims, cx.policy, accumulator(args, tensor.type.element), degrees_lost(args))


def degrees_lost(args: Arguments) -> int:
    ddof: int = args.constant("ddof", "a constant integer", int) if args.has("ddof") else 0
    if not 0 <= ddof < 2**31:
        raise TypeMismatch(f"ddof of {args.name} must be a small natural number", args.expr("ddof").span)
    return ddof


def accumulator(args: Arguments, element: Type) -> Type | None:
    if not args.has("acc"):
        return None
    acc = args.type("acc")
    if not is_real(acc) or not (is_real(element) or element is BOOL):
        message = f"acc of {args.name} is a real type that adds real numbers, not {acc} adding {element}"
        raise TypeMismatch(message, args.expr("acc").span, source=element, target=acc)
    return acc


def total_type(name: str, element: Type, acc: Type | None, called: str = "") -> Type:
    """`called` is the function in the text, if that is written out with this row."""
    if element.kind == "registered":
        return element
    if element._family and (instance := OPS[name].resolve((element,))) and instance.overload:
        return instance.overload.result_for((element,), instance.generic)
    if element.kind not in NUMERIC:
        if is_exact_number(element):
            raise TypeMismatch(f"{called or name} does not take {element}; convert it with `as f64`", source=element)
        raise TypeMismatch(f"{called or name} takes numbers, not {element}", source=element)
    if acc:
        if name == "mean" and acc.kind == "integer":
            raise TypeMismatch(f"a mean's accumulator is a float type, not {acc}", source=acc)
        return acc
    if element.kind in ("float", "complex"):
        return element if not is_narrow(element) else F32 if element.kind == "float" else C64
    if name == "mean":
        return F64
    return element if element.bits == 128 else I64 if element.signed or element is BOOL else U64


def reduced_shape(shape: Shape, options: Reduction) -> Shape:
    axes = options.axes or range(len(shape))
    if options.keepdims:
        return tuple([1 if axis in axes else dim for axis, dim in enumerate(shape)])
    return tuple([dim for axis, dim in enumerate(shape) if axis not in axes])


def reduce(cx: Checker, name: str, tensor: Node, options: Reduction, *groups: Node) -> Node:
    element, shape = tensor.type.element, tensor.type.shape
    op = OPS[name]
    if op.identity is not None:
        element = total_type(name, element, options.acc)
    elif element.kind != "registered" and not OPS["lt"].overload_for(element):
        raise TypeMismatch(f"{name} takes values that have an order, not {element}", source=element)
    if not (op.keeps_states or groups):
        shape = reduced_shape(shape, options)
    elif options.axes is None:
        shape = (count_of(shape),)
    return cx.build.emit(name, (tensor, *groups), tensor_of(element, shape), options)


def numbers(cx: Checker, args: Arguments) -> Node:
    return settle(cx, extract(cx, for_each_row(cx, args, "t", args.value("t")), F64))


@rule("sum", "prod", "mean", "cumsum", "cumprod")
def _total(cx: Checker, args: Arguments) -> Value:
    tensor = numbers(cx, args)
    options, groups = _options(cx, args, tensor), groups_of(cx, args, tensor)
    if not (OPS[args.name].divides_by_count and tensor.type.element.kind in ("date", "datetime")):
        return reduce(cx, args.name, tensor, options, *groups)
    # Moments have no total, but their distances from one of them have. The mean of dates has a time of day.
    moments = convert(cx, tensor, Type("datetime")) if tensor.type.element.kind == "date" else tensor
    start = convert(cx, cx.build.const("1970-01-01T12:00:00", STR), moments.type.element)
    return call(cx, "add", start, reduce(cx, args.name, settle(cx, call(cx, "sub", moments, start)), options, *groups))


@rule("cummin", "cummax")
def _running_extreme(cx: Checker, args: Arguments) -> Value:
    tensor = in_order(cx, args, numbers(cx, args))
    return reduce(cx, args.name, tensor, _options(cx, args, tensor), *groups_of(cx, args, tensor))


def count_present(cx: Checker, args: Arguments, value: Value) -> Node:
    """`count` of a tensor."""
    tensor = for_each_row(cx, args, "x", value)
    doubts.about_missing(cx, tensor, args.expr("x"))
    present = cx.build.apply("invert", cx.build.is_none(tensor))
    return reduce(cx, "sum", present, _options(cx, args, tensor), *groups_of(cx, args, tensor))


@rule("any", "all")
def _logical(cx: Checker, args: Arguments) -> Value:
    tensor, role = args.tensor("t"), f"the argument of {args.name}"
    options = _options(cx, args, tensor)
    if tensor not in cx.lists or options.axes or options.keepdims or args.has("by"):
        return reduce(cx, args.name, as_bool(cx, tensor, role), options, *groups_of(cx, args, tensor))
    # A list of conditions is three-valued. A reduction would skip the ones that are None.
    cx.spend(len(tensor.args), f"this {args.name}")
    conditions = [as_bool(cx, Literal(None, None) if is_untyped_none(item) else item, role) for item in tensor.args]
    result = functools.reduce(functools.partial(cx.build.apply, OPS[args.name].step), conditions)
    # A list that has a name still runs, and so a trace shows it.
    return result if isinstance(args.expr("t"), tree.Tensor) else cx.build.after(tensor, result)


@rule("min", "max", variadic=True)
def _extreme(cx: Checker, args: Arguments) -> Value:
    if not args.extra:
        tensor = numbers(cx, args)
        doubts.about_ordering_call(cx, [tensor], [args.expr("t")])
        return reduce(cx, args.name, tensor, _options(cx, args, tensor), *groups_of(cx, args, tensor))
    if len(args.given) > 1:
        raise TypeMismatch(f"{args.name} of several operands is pointwise, and takes no axis, keepdims or by")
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


def _without_nan(cx: Checker, tensor: Node, filler: int | None = None) -> Node:
    if tensor.type.element.kind not in ("float", "complex"):
        return tensor
    return settle(cx, choose(cx, call(cx, "isnan", tensor), Literal(filler, None), tensor))


@rule("nansum", "nanmean")
def _skipping_nan(cx: Checker, args: Arguments) -> Value:
    tensor = numbers(cx, args)
    options, name = _options(cx, args, tensor), args.name.removeprefix("nan")
    # A zero keeps the sum's column free of None; a mean must not count it.
    filler = 0 if name == "sum" and tensor.type.element.signed else None
    return reduce(cx, name, _without_nan(cx, tensor, filler), options, *groups_of(cx, args, tensor))


@rule("nanmin", "nanmax", "nanvar", "nanstd")
def _skipping_nan_if_possible(cx: Checker, args: Arguments) -> Value:
    tensor = numbers(cx, args)
    options, groups, name = _options(cx, args, tensor), groups_of(cx, args, tensor), args.name.removeprefix("nan")
    summarise = _deviation if OPS[name].form == "defined" else reduce
    if (known := _without_nan(cx, tensor)) is tensor:
        return summarise(cx, name, tensor, options, *groups)
    made = summarise(cx, name, known, options, *groups)
    with cx.build.inside(Region()) as otherwise:
        # Where no number is left, this is NaN if there is one.
        nan = reduce(cx, "max", settle(cx, call(cx, "real", tensor)), options._replace(acc=None, ddof=0), *groups)
        otherwise.results = (convert(cx, nan, made.type.element),)
    return cx.build.branch("default_or", made, (otherwise,))


@rule("var", "std")
def _spread(cx: Checker, args: Arguments) -> Value:
    tensor = numbers(cx, args)
    return _deviation(cx, args.name, tensor, _options(cx, args, tensor), *groups_of(cx, args, tensor))


def _deviation(cx: Checker, name: str, tensor: Node, options: Reduction, *groups: Node) -> Node:
    if (source := tensor.type.element)._family:
        hint = "; convert it with `as f64`" * is_exact_number(source)
        raise TypeMismatch(f"{name} does not take {source}{hint}", source=source)
    element = total_type("mean", source, None)
    # Over every axis the mean is a scalar, which lets the second pass fuse.
    centre = reduce(cx, "mean", tensor, options._replace(keepdims=options.axes is not None, ddof=0), *groups)
    wide = meeting_type([centre, cx.build.param("", element)])
    deviation = call(cx, "sub", widen(cx, tensor, wide), widen(cx, centre, wide))
    if element.kind == "complex":
        square = call(cx, "real", call(cx, "mul", deviation, call(cx, "conj", deviation)))
    else:
        square = call(cx, "mul", deviation, deviation)
    variance = reduce(cx, "mean", settle(cx, square), options, *groups)
    return variance if name == "var" else settle(cx, call(cx, "sqrt", variance))


@rule("argmin", "argmax")
def _position_of_extreme(cx: Checker, args: Arguments) -> Value:
    build = cx.build
    tensor = numbers(cx, args)
    doubts.about_ordering_call(cx, [tensor], [args.expr("t")])
    options = _options(cx, args, tensor)
    shape = tensor.type.shape
    if options.axes and len(options.axes) > 1:
        raise ShapeError(f"{args.name} runs over one axis or over all", args.expr("axis").span)
    name, element = args.name, tensor.type.element
    if groups := groups_of(cx, args, tensor):
        return build.emit(name, (in_order(cx, args, tensor), *groups), tensor_of(I64, shape), options)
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
