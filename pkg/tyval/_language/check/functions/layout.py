"""Rules for the layout functions, which work on every element type."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import ShapeError, TypeMismatch
from tyval._language.check import indexing
from tyval._language.check.branches import choose
from tyval._language.check.coercion import adapt, as_index, bring, coerce, conform, from_vec, meeting_type, settle
from tyval._language.check.constants import count_of, dimension_of, is_untyped_none
from tyval._language.check.functions import Arguments, rule
from tyval._language.check.levels import has_levels
from tyval._language.check.weak import Fields, Literal, Literals, Value
from tyval._language.ir.nodes import Node
from tyval._language.types import dims
from tyval._language.types.base import Type, brief, tensor_of
from tyval._language.types.scalars import I64, SCALARS, STR

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._language.check.checker import Checker

_ZEROS = {"bool": False, "str": "", "bytes": b"", "unit": (), "register": 0}


def _items(cx: Checker, value: Value) -> Sequence[Value]:
    """The parts of an argument that lists several values. A single value is a list of one."""
    if isinstance(value, Fields):
        return value.fields
    if isinstance(value, Literals) and len(value.shape) == 1:
        return value.each()
    if isinstance(value, Literals) and len(value.shape) == 2 and isinstance(width := value.shape[1], int) and width:
        rows = [slice(at, at + width) for at in range(0, len(value.items), width)]
        return [Literals(value.items[row], (width,), value.span, value.spellings[row]) for row in rows]
    if isinstance(value, Node) and value.op.lists_operands:
        return value.args
    if isinstance(value, Node) and value.type.kind == "unit":
        return ()
    return cx.fields(value) if value.type.kind == "tuple" else (value,)


def length_of(cx: Checker, node: Node) -> dims.Dim:
    """The dimension that an i64 operand gives, which cannot be negative."""
    dim = dimension_of(node)
    if isinstance(dim, int) and dim < 0:
        raise ShapeError(f"a length cannot be negative, and this one is {dim}")
    cx.require_natural(dim, cx.build.span)
    return dim


def _lengths(cx: Checker, args: Arguments) -> list[Node]:
    return [args.integer("shape", item) for item in _items(cx, args.value("shape"))]


def _as_tensor(cx: Checker, node: Node) -> Node:
    if node.type.kind == "tuple" or (node.type.has_tensor and not node.type.shape):
        raise TypeMismatch(f"expected a tensor or a scalar, got {node.type}", source=node.type)
    return node if node.type.shape else cx.build.emit("pack", (node,), tensor_of(node.type, (1,)))


@rule("size")
def _size(cx: Checker, args: Arguments) -> Value:
    tensor = args.tensor("t")
    return cx.build.emit(
        "size", (tensor,), I64, args.axis("axis", len(tensor.type.shape)) if args.has("axis") else None
    )


@rule("reshape")
def _reshape(cx: Checker, args: Arguments) -> Value:
    tensor = args.node("t")
    tensor = from_vec(cx, tensor) if tensor.type.kind == "vec" else _as_tensor(cx, tensor)
    lengths = _lengths(cx, args)
    if not lengths:
        raise ShapeError("reshape needs a dimension; an index takes the one element out", args.expr("shape").span)
    free = [axis for axis, node in enumerate(lengths) if dimension_of(node) == -1]
    if len(free) > 1:
        raise ShapeError("only one dimension of reshape may be -1", args.expr("shape").span)
    shape = [1 if axis in free else length_of(cx, node) for axis, node in enumerate(lengths)]
    count, stated = count_of(tensor.type.shape), count_of(tuple(shape))
    if free:
        if stated == 0:
            raise ShapeError("beside a dimension of 0, a dimension of -1 could be anything", args.expr("shape").span)
        shape[free[0]] = dims.exact_quotient(count, stated)
        stated = count_of(tuple(shape))
    # Counts that differ as polynomials may still agree once the variables are bound, which the run checks.
    gap = dims.subtract(count, stated)
    if isinstance(gap, int) and gap != 0:
        wanted = dims.shape_text(tuple([-1 if axis in free else dim for axis, dim in enumerate(shape)]))
        raise ShapeError(f"{tensor.type} has {count} elements, which do not fill the shape {wanted}")
    return cx.build.emit("reshape", (tensor, *lengths), tensor_of(tensor.type.element, tuple(shape)))


@rule("permute", "transpose")
def _permute(cx: Checker, args: Arguments) -> Value:
    tensor = args.tensor("t")
    shape = tensor.type.shape
    written = args.constant("axes", "a tuple of constant integers", tuple)
    if written is None:
        written = range(len(shape))[::-1]
    axes = tuple([args.axis("axes", len(shape), axis) for axis in written])
    if sorted(axes) != list(range(len(shape))):
        raise ShapeError(f"{args.name} needs each axis of {tensor.type} once, not {written}", args.expr("axes").span)
    return cx.build.emit("permute", (tensor,), tensor_of(tensor.type.element, tuple([shape[a] for a in axes])), axes)


@rule("flatten")
def _flatten(cx: Checker, args: Arguments) -> Value:
    tensor = args.tensor("t")
    return cx.build.emit("flatten", (tensor,), tensor_of(tensor.type.element, (count_of(tensor.type.shape),)))


@rule("broadcast_to")
def _broadcast_to(cx: Checker, args: Arguments) -> Value:
    node = args.node("t")
    return broadcast_to(cx, node, _lengths(cx, args))


def _fills(source: dims.Shape, shape: Sequence[dims.Dim]) -> bool:
    """Whether one shape may broadcast to another."""
    pairs = zip(reversed(source), reversed(shape), strict=False)
    return len(source) <= len(shape) and all(None in pair or pair[0] in (1, pair[1]) for pair in pairs)


def broadcast_to(cx: Checker, node: Node, lengths: Sequence[Node]) -> Node:
    if not lengths and not node.type.shape:
        return node
    tensor = _as_tensor(cx, node)
    source, shape = tensor.type.shape, [length_of(cx, length) for length in lengths]
    if not _fills(source, shape):
        raise ShapeError(f"shape {dims.shape_text(source)} does not broadcast to {dims.shape_text(tuple(shape))}")
    return cx.build.emit("broadcast_to", (tensor, *lengths), tensor_of(tensor.type.element, tuple(shape)))


def _parts(cx: Checker, args: Arguments) -> list[Node]:
    whole = args.value("tensors")
    values = _items(cx, whole)
    if not values or values[0] is whole:
        raise TypeMismatch(
            f"{args.name} takes a tuple of tensors, as in {args.name}((a, b))", args.expr("tensors").span
        )
    return _in_one_type(cx, args, [_vec_as_tensor(cx, value) for value in values])


def _vec_as_tensor(cx: Checker, value: Value) -> Value:
    return from_vec(cx, value) if isinstance(value, Node) and value.type.kind == "vec" else value


def _in_one_type(cx: Checker, args: Arguments, values: Sequence[Value]) -> list[Node]:
    element = meeting_type([value for value in values if not is_untyped_none(value)] or values)
    if element.kind == "tuple" or element.has_tensor:
        raise TypeMismatch(f"{args.name} joins tensors, not {element}", source=element)
    return [_none_of(cx, value, element) if is_untyped_none(value) else bring(cx, value, element) for value in values]


def _none_of(cx: Checker, like: Value, element: Type) -> Node:
    """A None of this type for each element of `like`."""
    none = cx.build.const(None, element)
    return settle(cx, choose(cx, cx.build.is_none(settle(cx, like)), none, none))


@rule("concat")
def _concat(cx: Checker, args: Arguments) -> Value:
    parts = _parts(cx, args)
    for single in [part.type for part in parts if not part.type.shape]:
        message = f"concat joins tensors, not a single {single}; a tensor of one is written `[x]`"
        raise ShapeError(message, args.expr("tensors").span)
    axis = args.axis("axis", len(parts[0].type.shape))
    shapes = list(dict.fromkeys(part.type.shape for part in parts))
    known = [set(lengths) - {None} for lengths in zip(*shapes, strict=False)]
    if len(set(map(len, shapes))) > 1 or any(len(lengths) > 1 for at, lengths in enumerate(known) if at != axis):
        listed = " and ".join(map(dims.shape_text, shapes[:4]))
        raise ShapeError(f"concat needs shapes that differ only on axis {axis}, not {listed}")
    shape = [None if at == axis else next(iter(lengths), None) for at, lengths in enumerate(known)]
    element = parts[0].type.element
    parts = [conform(cx, part, tensor_of(element, tuple(shape))) for part in parts]
    shape[axis] = 0
    for part in parts:
        shape[axis] = dims.add(shape[axis], part.type.shape[axis])
    return cx.build.emit("concat", parts, tensor_of(element, tuple(shape)), axis)


@rule("stack")
def _stack(cx: Checker, args: Arguments) -> Value:
    parts, shape = indexing.of_one_shape(cx, _parts(cx, args), "the tensors of stack")
    axis = args.axis("axis", len(shape) + 1)
    stacked = tensor_of(parts[0].type.element, (*shape[:axis], len(parts), *shape[axis:]))
    return cx.build.emit("stack", parts, stacked, axis) if shape else cx.build.emit("pack", parts, stacked)


def _positions(cx: Checker, args: Arguments, tensor: Node) -> tuple[Node, int]:
    """The indices, and the axis that they are for."""
    written, axis = args.value("indices"), args.axis("axis", len(tensor.type.shape))
    indexing.require_in_range(written, tensor.type.shape[axis], args.expr("indices"))
    with cx.at(args.expr("indices").span):
        return as_index(cx, written, "an index"), axis


@rule("take")
def _take(cx: Checker, args: Arguments) -> Value:
    tensor = args.tensor("t")
    positions, axis = _positions(cx, args, tensor)
    if len(tensor.type.shape) == 1 and not positions.type.shape:
        return cx.build.emit("element", (tensor, positions), tensor.type.element)
    return indexing.take(cx, tensor, positions, axis)


@rule("scatter")
def _scatter(cx: Checker, args: Arguments) -> Value:
    tensor = args.tensor("t")
    positions, axis = _positions(cx, args, tensor)
    written = args.value("values") if tensor.type.element.kind == "vec" else _vec_as_tensor(cx, args.value("values"))
    declared = tensor.type
    tensor, values = _in_one_type(cx, args, (tensor, written))
    if tensor.type.shape != declared.shape:
        # Beside a list, square brackets have become one too.
        problem = f"scatter cannot put a {brief(written.type)} into {declared}"
        raise TypeMismatch(problem, args.expr("values").span, source=written.type)
    given, places = (
        values.type.shape,
        (*tensor.type.shape[:axis], *positions.type.shape, *tensor.type.shape[axis + 1 :]),
    )
    if not _fills(given, places):
        message = (
            f"values of shape {dims.shape_text(given)} do not broadcast to the {dims.shape_text(places)} they replace"
        )
        raise ShapeError(message, args.expr("values").span)
    return cx.build.emit("scatter", (tensor, positions, values), tensor.type, axis)


@rule("pad")
def _pad(cx: Checker, args: Arguments) -> Value:
    tensor = args.tensor("t")
    element, rank = tensor.type.element, len(tensor.type.shape)
    pairs = [_items(cx, item) for item in _items(cx, args.value("widths"))]
    if len(pairs) <= 2 and all(len(pair) == 1 for pair in pairs):
        # One width, or one pair, serves for every axis.
        pairs = [[pair[0] for pair in (pairs * 2)[:2]]] * rank
    if len(pairs) != rank or any(len(pair) != 2 for pair in pairs):
        raise ShapeError(f"pad needs a (before, after) pair for each axis of {tensor.type}", args.expr("widths").span)
    margins = [args.integer("widths", width) for pair in pairs for width in pair]
    shape = [
        dims.add(length, dims.add(length_of(cx, margins[2 * axis]), length_of(cx, margins[2 * axis + 1])))
        for axis, length in enumerate(tensor.type.shape)
    ]
    if has_levels(tensor):
        given = args.value("value") if "value" in args.given else _zero(cx, STR)
        element = meeting_type([tensor, given]) if given.type.kind in ("str", "unit") or has_levels(given) else STR
        tensor, filler = bring(cx, tensor, element), coerce(cx, given, element)
    else:
        filler = cx.declared(args.expr("value"), element) if "value" in args.given else _zero(cx, element)
    return cx.build.emit("pad", (tensor, filler, *margins), tensor_of(element, tuple(shape)))


def _zero(cx: Checker, element: Type) -> Node:
    if element.kind in _ZEROS:
        return cx.build.const(_ZEROS[element.kind], element)
    if element.kind not in ("integer", "float", "complex", "registered"):
        raise TypeMismatch(f"{element} has no zero, so pad needs a value", source=element)
    return adapt(cx, Literal(0, None), element)


@rule("arange")
def _arange(cx: Checker, args: Arguments) -> Value:
    return arange(cx, args.integer("n"))


def arange(cx: Checker, count: Node) -> Node:
    return cx.build.emit("arange", (count,), tensor_of(I64, (length_of(cx, count),)))


@rule("to_vec")
def _to_vec(cx: Checker, args: Arguments) -> Value:
    tensor = args.tensor("t")
    vec = SCALARS.get(f"vec_{tensor.type.element}")
    if len(tensor.type.shape) != 1:
        raise ShapeError(f"a vec is made from one axis, not from {tensor.type}")
    if vec is None:
        raise TypeMismatch(f"a vec holds f16, f32, f64, or i8 to i64; not {tensor.type.element}", source=tensor.type)
    return cx.build.emit("to_vec", (tensor,), vec)


@rule("from_vec")
def _from_vec(cx: Checker, args: Arguments) -> Value:
    vec = settle(cx, args.value("v"))
    if vec.type.kind != "vec":
        raise TypeMismatch(f"from_vec takes one vec, not {vec.type}", source=vec.type)
    return from_vec(cx, vec)
