"""Rules for the functions that look down a column."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from tyval._base.errors import EvalError, ShapeError, TypeMismatch
from tyval._language.check import containers, doubts, indexing, iteration
from tyval._language.check.branches import choose, default_or, lazily
from tyval._language.check.checked import Checked
from tyval._language.check.coercion import as_index, convert, extract, settle, widen
from tyval._language.check.comparisons import compare
from tyval._language.check.constants import constant_of, count_of
from tyval._language.check.functions import Arguments, rule
from tyval._language.check.functions.lines import axes_of, group_index, groups_of, in_order, require_distinct_values
from tyval._language.check.functions.reductions import degrees_lost, numbers, reduced_shape, total_type
from tyval._language.check.levels import as_text
from tyval._language.check.pointwise import call
from tyval._language.check.weak import Literal, Value, Weak
from tyval._language.ir.nodes import Node, Reduction
from tyval._language.ops import OPS
from tyval._language.syntax import tree
from tyval._language.types.base import Type, is_collection, list_of, tensor_of, tuple_of
from tyval._language.types.family import is_exact_number
from tyval._language.types.scalars import BOOL, F32, F64, I16, I64, is_narrow, is_real

if TYPE_CHECKING:
    from tyval._language.check.checker import Checker
    from tyval._language.types.dims import Shape

_MOST_DIFFERENCES = 64


def _literal(value: int | float | None) -> Literal:
    return Literal(value, None)


def _checked(cx: Checker, value: Value) -> tree.Expr:
    return Checked(value, cx.build.span or (0, 0))


def _along(cx: Checker, args: Arguments, tensor: Node, *operands: Node, element: Type | None = None) -> Node:
    """A node with an element for each of the tensor's."""
    ddof = degrees_lost(args) if "ddof" in OPS[args.name].parameters else 0
    options = Reduction(axes_of(args, tensor), overflow=cx.policy, ddof=ddof)
    type_ = tensor_of(element or tensor.type.element, tensor.type.shape)
    return cx.build.emit(args.name, (tensor, *operands, *groups_of(cx, args, tensor)), type_, options)


def _at_least(args: Arguments, parameter: str, least: int) -> Node:
    """Only a literal is refused here. A specialised program may hold a bad constant that no run reaches."""
    count = args.integer(parameter, value := args.value(parameter))
    if isinstance(value, Literal) and type(known := value.value) is int and known < least:
        message = f"{parameter} of {args.name} must be at least {least}, not {known}"
        raise EvalError(message, args.expr(parameter).span)
    return count


def _with_length(shape: Shape, axes: tuple[int, ...] | None) -> Shape:
    """With a length that only the run can tell on the one axis; or flattened."""
    return tuple([None if axis in axes else dim for axis, dim in enumerate(shape)]) if axes else (None,)


@rule("coalesce", variadic=True)
def _coalesce(cx: Checker, args: Arguments) -> Value:
    if not args.extra:
        return args.value("x")
    cx.spend(len(args.extra), "this coalesce")
    doubts.about_missing(cx, first := args.value("x"), args.expr("x"))
    return functools.reduce(functools.partial(default_or, cx), args.extra, first)


@rule("isna")
def _isna(cx: Checker, args: Arguments) -> Value:
    value = args.node("x")
    if value.type.element.kind not in ("float", "complex"):
        return cx.build.is_none(value)
    return default_or(cx, call(cx, "isnan", value), _checked(cx, cx.build.const(True, BOOL)))


@rule("fill_forward", "fill_backward")
def _fill(cx: Checker, args: Arguments) -> Value:
    tensor = args.tensor("t")
    element = tensor.type.element
    doubts.about_missing(cx, tensor, args.expr("t"))
    if element._leaves == 1:
        return _along(cx, args, tensor)
    # A record is filled as a whole, and keeps a None among its fields.
    if len(tensor.type.shape) != 1:
        raise ShapeError(f"{args.name} of {element} takes a column, not {tensor.type}")
    rows = cx.build.emit("arange", (cx.build.length(tensor, 0),), tensor_of(I64, tensor.type.shape))
    present = settle(cx, choose(cx, cx.build.is_none(tensor), _literal(None), rows))
    return indexing.take(cx, tensor, _along(cx, args, present), 0)


@rule("nonzero")
def _nonzero(cx: Checker, args: Arguments) -> Value:
    build, tensor = cx.build, args.tensor("t")
    flat = build.emit("flatten", (tensor,), tensor_of(tensor.type.element, (count_of(tensor.type.shape),)))
    truths = flat if flat.type.element is BOOL else compare(cx, "ne", flat, _literal(0))
    rows = build.emit("arange", (build.length(flat, 0),), tensor_of(I64, flat.type.shape))
    positions, later = indexing.select_rows(cx, rows, truths, 0), list[Node]()
    for axis in reversed(range(1, len(tensor.type.shape))):
        length = build.length(tensor, axis)
        later.insert(0, build.apply("mod", positions, length))
        positions = build.apply("floordiv", positions, length)
    return build.make_tuple([positions, *later]) if later else positions


@rule("unique")
def _unique(cx: Checker, args: Arguments) -> Value:
    tensor = args.tensor("t")
    if not OPS["lt"].overload_for(tensor.type.element):
        tensor = as_text(cx, tensor)
    axes = axes_of(args, in_order(cx, args, tensor))
    type_ = tensor_of(tensor.type.element, _with_length(tensor.type.shape, axes))
    return cx.build.emit("unique", (tensor,), type_, Reduction(axes))


def _summary(cx: Checker, args: Arguments, tensor: Node) -> tuple[Reduction, tuple[Node, ...], Shape]:
    keepdims = args.constant("keepdims", "True or False", bool)
    options, groups = Reduction(axes_of(args, tensor, takes_several=True), keepdims), groups_of(cx, args, tensor)
    return options, groups, tensor.type.shape if groups else reduced_shape(tensor.type.shape, options)


@rule("count_unique")
def _count_unique(cx: Checker, args: Arguments) -> Value:
    tensor = args.tensor("t")
    require_distinct_values(tensor.type.element, args.name)
    options, groups, shape = _summary(cx, args, tensor)
    return cx.build.emit(args.name, (tensor, *groups), tensor_of(I64, shape), options)


@rule("group_index")
def _group_index(cx: Checker, args: Arguments) -> Value:
    return group_index(cx, args.value("keys"), args.name)


@rule("sort", "argsort", "top_k")
def _sort(cx: Checker, args: Arguments) -> Value:
    tensor = in_order(cx, args, args.tensor("t"))
    counts = (_at_least(args, "k", 0),) if args.name == "top_k" else ()
    axes, shape = axes_of(args, tensor), tensor.type.shape
    shape = _with_length(shape, axes) if counts else shape if axes else (count_of(shape),)
    element = tensor.type.element if OPS[args.name].keeps_type else I64
    return cx.build.emit(args.name, (tensor, *counts), tensor_of(element, shape), Reduction(axes))


@rule("rank")
def _rank(cx: Checker, args: Arguments) -> Value:
    return _along(cx, args, in_order(cx, args, args.tensor("t")), element=I64)


def _as_real(cx: Checker, tensor: Node) -> Node:
    """Plain numbers in the type of their mean."""
    element = tensor.type.element
    return tensor if element._family else widen(cx, tensor, total_type("mean", element, None))


def _bounds(cx: Checker, args: Arguments, tensor: Node, share: Value) -> Node:
    shares = settle(cx, convert(cx, share, F64) if is_exact_number(share.type.element) else extract(cx, share, F64))
    if not is_real(shares.type.element):
        raise TypeMismatch(f"q of {args.name} is a number from 0 to 1, not {shares.type}", args.expr("q").span)
    known = constant_of(share) if isinstance(share, Weak) else None
    for each in known if isinstance(known, tuple) else [known]:
        if isinstance(each, int | float) and not 0 <= each <= 1:
            raise EvalError(f"q of {args.name} must be from 0 to 1, not {each}", args.expr("q").span)
    options, groups, shape = _summary(cx, args, in_order(cx, args, tensor))
    shape = *shares.type.shape, *shape
    type_ = tuple_of([tensor_of(element, shape) for element in (tensor.type.element, tensor.type.element, F64)])
    return cx.build.emit("quantile_bounds", (tensor, widen(cx, shares, F64), *groups), type_, options)


@rule("quantile_bounds")
def _quantile_bounds(cx: Checker, args: Arguments) -> Value:
    return _bounds(cx, args, args.tensor("t"), args.value("q"))


@rule("median", "quantile")
def _quantile(cx: Checker, args: Arguments) -> Value:
    """The steps are NumPy's, and so are the bits."""
    tensor, is_median = numbers(cx, args), args.name == "median"
    element = tensor.type.element
    if not (is_real(element) or element is BOOL or OPS["sub"].resolve((element, element))):
        raise TypeMismatch(f"{args.name} takes numbers or times, not {element}; quantile_bounds takes any order")
    bounds = _bounds(cx, args, tensor, _literal(0.5) if is_median else args.value("q"))
    low, high, share = (cx.build.field(bounds, at) for at in range(3))
    # What lies between two dates has a time of day.
    low, high = (
        convert(cx, end, Type("datetime")) if element.name == "date" else _as_real(cx, end) for end in (low, high)
    )

    def between() -> Value:
        if is_median and (not element._family or is_exact_number(element)):
            return call(cx, "div", call(cx, "add", low, high), _literal(2))
        part = convert(cx, share, F32 if low.type.element is F32 else Type("decimal(13, 12)") if is_exact else F64)
        gap, rest = call(cx, "sub", high, low), call(cx, "sub", _literal(1), part)
        return lazily(
            cx,
            compare(cx, "lt", part, _literal(0.5)),
            lambda: call(cx, "add", low, call(cx, "mul", gap, part)),
            lambda: call(cx, "sub", high, call(cx, "mul", gap, rest)),
        )

    is_exact = is_exact_number(element) and element._family is not None
    return lazily(cx, compare(cx, "eq", low, high), lambda: low, between)


def _points(cx: Checker, args: Arguments, parameter: str, value: Value | None = None) -> Node:
    """A list, from one axis of a tensor or from a collection."""
    value = value or args.value(parameter)
    if is_real(value.type):
        message = f"{parameter} of {args.name} is a list or a column, as in [0, 5, 10], and not a single number"
        raise TypeMismatch(message, args.expr(parameter).span)
    if len(value.type.shape) > 1:
        raise ShapeError(f"{parameter} of {args.name} has one axis, not {value.type}", args.expr(parameter).span)
    with cx.at(args.expr(parameter).span):
        items = iteration.as_list(cx, iteration.items_in(cx, value))
    item = items.type.element.part
    is_ordered = is_narrow(item) and is_real(item)
    return widen(cx, items, list_of(I16 if item.kind == "integer" else F64)) if is_ordered else items


@rule("searchsorted")
def _searchsorted(cx: Checker, args: Arguments) -> Value:
    items, value, side = _points(cx, args, "t"), args.value("x"), args.constant("side", "'left' or 'right'", str)
    if side not in ("left", "right"):
        raise TypeMismatch(f"side of searchsorted is 'left' or 'right', not {side!r}", args.expr("side").span)
    return containers.bisect(cx, f"bisect_{side}", items, value)


@rule("interp")
def _interp(cx: Checker, args: Arguments) -> Value:
    """The steps are NumPy's, and so are the bits."""
    build, x = cx.build, convert(cx, args.value("x"), F64)
    written = {name: args.value(name) for name in ("xp", "fp")}
    xs, ys = (convert(cx, _points(cx, args, *named), list_of(F64)) for named in written.items())
    xs = containers.ascending(cx, build.nested("interp_points", (xs, ys), xs.type.element))
    after, last = containers.bisect(cx, "bisect_right", xs, x), build.const(-1, I64)
    # A list's item can always be None, and a tensor's element only if the tensor has one.
    xs_read, ys_read = (
        settle(cx, value) if value.type.shape not in ((), (0,)) and is_real(value.type.element) else items
        for value, items in zip(written.values(), (xs, ys), strict=True)
    )

    def item(items: Node, at: Node) -> Node:
        is_list = is_collection(items.type.element)
        return build.item(items, at) if is_list else convert(cx, indexing.index(cx, items, [_checked(cx, at)]), F64)

    def end(name: str, at: int) -> Value:
        return convert(cx, args.value(name), F64) if args.has(name) else item(ys_read, build.const(at, I64))

    def unless_nan(value: Value, otherwise: Value) -> Value:
        return choose(cx, call(cx, "isnan", value), otherwise, value)

    def between() -> Value:
        (x0, x1), (y0, y1) = (
            [item(items, at) for at in (build.apply("add", after, last), after)] for items in (xs_read, ys_read)
        )
        slope = call(cx, "div", call(cx, "sub", y1, y0), call(cx, "sub", x1, x0))
        first, second = (
            call(cx, "add", call(cx, "mul", slope, call(cx, "sub", x, a)), b) for a, b in ((x0, y0), (x1, y1))
        )
        level = choose(cx, compare(cx, "eq", y0, y1), y0, second)
        return choose(cx, compare(cx, "eq", x, x0), y0, unless_nan(first, unless_nan(second, level)))

    def beyond() -> Value:
        is_last = compare(cx, "eq", x, item(xs_read, last))
        return choose(cx, call(cx, "isnan", x), x, choose(cx, is_last, item(ys_read, last), end("right", -1)))

    def from_first() -> Value:
        return lazily(cx, compare(cx, "lt", after, build.count_items(xs)), between, beyond)

    return lazily(cx, compare(cx, "eq", after, _literal(0)), lambda: end("left", 0), from_first)


@rule("histogram")
def _histogram(cx: Checker, args: Arguments) -> Value:
    build, tensor, edges = cx.build, numbers(cx, args), _points(cx, args, "edges")
    if edges.type.shape:
        raise ShapeError(f"edges of {args.name} is one list for all rows, not {edges.type}", args.expr("edges").span)
    flat = build.emit("flatten", (tensor,), tensor_of(tensor.type.element, (count_of(tensor.type.shape),)))
    count = build.count_items(edges)
    bins = build.apply("sub", count, build.const(1, I64))
    after = containers.bisect(cx, "bisect_right", edges, flat)
    is_last = build.or_false(compare(cx, "eq", flat, containers.get(cx, edges, bins, lambda: _literal(None))))
    # One more bin at each end takes what lies outside.
    places = settle(cx, choose(cx, is_last, bins, after))
    counts = build.emit("bincount", (places, build.apply("add", count, build.const(1, I64))), tensor_of(I64, (None,)))
    return build.emit("slice", (counts, build.const(1, I64), count), counts.type, ((True, True, False),))


@rule("bincount", "bin_totals")
def _bincount(cx: Checker, args: Arguments) -> Value:
    tensor = args.tensor("t")
    if len(tensor.type.shape) != 1:
        raise ShapeError(f"{args.name} takes a column, not {tensor.type}", args.expr("t").span)
    bins = widen(cx, tensor, I64) if tensor.type.element is BOOL else as_index(cx, tensor, f"a bin of {args.name}")
    if not args.has("weights"):
        return cx.build.emit("bincount", (bins, _at_least(args, "minlength", 0)), tensor_of(I64, (None,)))
    weights = convert(cx, args.tensor("weights"), F64)
    if len(weights.type.shape) != 1:
        raise ShapeError(f"the weights of {args.name} are a column, not {weights.type}", args.expr("weights").span)
    return cx.build.emit("bin_totals", (bins, weights, _at_least(args, "minlength", 0)), tensor_of(F64, (None,)))


@rule("shift")
def _shift(cx: Checker, args: Arguments) -> Value:
    return _along(cx, args, args.tensor("t"), args.integer("n"))


@rule("roll")
def _roll(cx: Checker, args: Arguments) -> Value:
    tensor, shift = args.tensor("t"), args.value("shift")
    shifts = [args.integer("shift", each) for each in (cx.fields(shift) if shift.type.kind == "tuple" else [shift])]
    written = args.constant("axis", "a constant integer or a tuple of them", int, tuple)
    listed = written if isinstance(written, tuple) else [written]
    axes = [None if axis is None else (args.axis("axis", len(tensor.type.shape), axis),) for axis in listed]
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise ShapeError(f"roll has {len(shifts)} shifts and {len(axes)} axes", args.expr("shift").span)
    groups = groups_of(cx, args, tensor)
    for at in range(max(len(shifts), len(axes)) if shifts and axes else 0):
        operands = tensor, shifts[at % len(shifts)], *groups
        tensor = cx.build.emit("roll", operands, tensor.type, Reduction(axes[at % len(axes)]))
    return tensor


@rule("diff")
def _diff(cx: Checker, args: Arguments) -> Value:
    tensor, times = numbers(cx, args), args.constant("n", "a constant integer", int)
    if not 0 <= times <= _MOST_DIFFERENCES:
        raise TypeMismatch(f"n of diff must be from 0 to {_MOST_DIFFERENCES}, not {times}", args.expr("n").span)
    axis, groups, span = args.axis("axis", len(tensor.type.shape)), groups_of(cx, args, tensor), args.expr("t").span

    def part(start: int | None, stop: int | None) -> Value:
        bounds = [None if bound is None else _checked(cx, _literal(bound)) for bound in (start, stop, None)]
        return indexing.index(cx, tensor, [*[tree.Slice([None] * 3, span)] * axis, tree.Slice(bounds, span)])

    for _ in range(times):
        if groups:
            one = cx.build.const(1, I64)
            pair = tensor, cx.build.emit("shift", (tensor, one, *groups), tensor.type, Reduction((0,)))
        else:
            pair = settle(cx, part(1, None)), settle(cx, part(None, -1))
        tensor = compare(cx, "ne", *pair) if tensor.type.element is BOOL else settle(cx, call(cx, "sub", *pair))
    return tensor


def _rolling_total(cx: Checker, args: Arguments, tensor: Node, width: Node) -> Node:
    options = Reduction(axes_of(args, tensor), overflow=cx.policy)
    type_ = tensor_of(total_type("rolling_sum", tensor.type.element, None, args.name), tensor.type.shape)
    return cx.build.emit("rolling_sum", (tensor, width, *groups_of(cx, args, tensor)), type_, options)


@rule("rolling_sum")
def _rolling_sum(cx: Checker, args: Arguments) -> Value:
    return _rolling_total(cx, args, numbers(cx, args), _at_least(args, "n", 1))


@rule("rolling_mean")
def _rolling_mean(cx: Checker, args: Arguments) -> Value:
    tensor, width = _as_real(cx, numbers(cx, args)), _at_least(args, "n", 1)
    total = _rolling_total(cx, args, tensor, width)
    element = total.type.element
    return call(cx, "div", total, width if element._family else convert(cx, width, element))


@rule("rolling_min", "rolling_max")
def _rolling_extreme(cx: Checker, args: Arguments) -> Value:
    return _along(cx, args, in_order(cx, args, numbers(cx, args)), _at_least(args, "n", 1))


@rule("rolling_std")
def _rolling_std(cx: Checker, args: Arguments) -> Value:
    tensor = numbers(cx, args)
    if not (is_real(element := tensor.type.element) or element is BOOL):
        hint = "; convert it with `as f64`" * is_exact_number(element)
        raise TypeMismatch(f"rolling_std takes real numbers, not {element}{hint}", source=element)
    return _along(cx, args, _as_real(cx, tensor), _at_least(args, "n", 1))
