"""Rules for the loops, whose last argument is a lambda or a function's name."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from tyval._base.errors import ShapeError, TypeMismatch
from tyval._language.check.checked import Checked
from tyval._language.check.coercion import adapt, coerce, meeting_type, settle
from tyval._language.check.functions import Arguments, rule
from tyval._language.check.functions.layout import arange, broadcast_to
from tyval._language.check.levels import has_levels
from tyval._language.check.weak import DEFAULT_TYPES, Computed, Fields, Literal, Literals, Value, Weak, can_take
from tyval._language.ir.nodes import Node, Region
from tyval._language.ir.walk import free_nodes
from tyval._language.ops import OPS
from tyval._language.syntax import tree
from tyval._language.types.base import Type, has_parameters, tensor_of
from tyval._language.types.family import levels_of
from tyval._language.types.promotion import promote
from tyval._language.types.shaped import distributes, leaves_of

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._language.check.checker import Checker

_STAND_IN = "the state"


def _body(cx: Checker, args: Arguments, types: Sequence[Type]) -> Region:
    """An empty region with a parameter of each type, named as the lambda names it."""
    function = args.expr("f")
    if not isinstance(function, tree.Lambda | tree.Name):
        raise TypeMismatch(f"f of {args.name} is a lambda or a function's name", function.span)
    names = [param.name for param in function.params] if isinstance(function, tree.Lambda) else ["item"] * len(types)
    if len(names) != len(types):
        raise TypeMismatch(
            f"the lambda of {args.name} takes {len(types)} parameter(s), not {len(names)}", function.span
        )
    return Region(tuple([cx.build.param(name, type_) for name, type_ in zip(names, types, strict=True)]))


def invoke(cx: Checker, function: tree.Expr, values: Sequence[Value], hint: Type | None) -> Value:
    if isinstance(function, tree.Lambda):
        return cx.within(zip([param.name for param in function.params], values, strict=True), function.body, hint)
    assert isinstance(function, tree.Name)
    operands: list[tree.Expr] = [Checked(value, function.span) for value in values]
    return cx.value(tree.Apply(function, None, operands, {}, function.span), hint)


@rule("map", "tabulate")
def _map(cx: Checker, args: Arguments) -> Value:
    tensor = args.tensor("t") if args.name == "map" else arange(cx, args.integer("n"))
    hint = args.hint.element if args.hint and len(args.hint.shape) == len(tensor.type.shape) else None
    with cx.build.inside(_body(cx, args, [tensor.type.element])) as body:
        value = invoke(cx, args.expr("f"), body.params, hint)
        body.results = (adapt(cx, value, hint) if hint else settle(cx, value),)
    return cx.build.map_over([tensor.type.shape], OPS["map"], (tensor,), body.results[0].type, None, (body,))


@rule("fold", "scan", "iterate")
def _accumulate(cx: Checker, args: Arguments) -> Value:
    build, function = cx.build, args.expr("f")
    source = args.integer("n") if args.name == "iterate" else args.tensor("t")
    items = [] if args.name == "iterate" else [tensor_of(source.type.element, source.type.shape[1:])]
    init = args.value("init")
    if isinstance(init, Weak):
        init = _typed_by_the_body(cx, args, init, source, items)
    elif any(levels_of(leaf.element) for leaf in leaves_of(init.type)):
        # A level that the body makes into other text starts as text.
        init = _typed_by_the_body(cx, args, _by_fields(cx, init), source, items)

    def tried(*states: Node) -> tuple[Region, Value]:
        with build.inside(_body(cx, args, [states[0].type, *items])) as body:
            build.states[body.params[0]] = states
            return body, invoke(cx, function, body.params, states[0].type)

    def closed(body: Region, value: Value) -> Region:
        with build.inside(body), cx.at(function.body.span if isinstance(function, tree.Lambda) else function.span):
            body.results = (coerce(cx, value, body.params[0].type),)
        return body

    body, value = tried(init)
    if _has_more_axes(value, init.type):
        # A typed start keeps its type, and takes the body's shape as a weak one does.
        init = _typed_by_the_body(cx, args, _by_fields(cx, init), source, items)
        body, value = tried(init)
    body, state = closed(body, value), init.type
    if state.has_tensor and build.may_be_none(body.results[0]) and not build.may_be_none(init):
        # Later states can be None row by row, so the body must test them that way.
        cx.spend(function.span[1] - function.span[0], "this nest of loops")
        body = closed(*tried(init, *body.results))
    if args.name == "scan":
        if not distributes(state):
            raise ShapeError(f"{state} holds a tensor, so there is no tensor of it")
        state = tensor_of(state, source.type.shape[:1])
    return build.emit(args.name, (source, init), state, None, (body,))


def _has_more_axes(value: Value, state: Type) -> bool:
    if isinstance(value, Fields):
        return any(map(_has_more_axes, value.fields, state.fields))
    if isinstance(value, Literal | Literals) or len(leaves_of(value.type)) != len(leaves_of(state)):
        return False
    return any(len(a.shape) > len(b.shape) for a, b in zip(leaves_of(value.type), leaves_of(state), strict=True))


def _by_fields(cx: Checker, value: Value) -> Value:
    return Fields([_by_fields(cx, field) for field in cx.fields(value)]) if value.type.kind == "tuple" else value


def _typed_by_the_body(cx: Checker, args: Arguments, init: Value, source: Node, items: list[Type]) -> Node:
    """A weak first state, in the type that the body gives when it is tried on it."""
    function = args.expr("f")
    declared = cx.functions.get(function.name) if isinstance(function, tree.Name) else None
    if declared and declared.body.params and not has_parameters(declared.body.params[0].type):
        init = adapt(cx, init, declared.body.params[0].type)
    cx.spend(function.span[1] - function.span[0], "this nest of loops")
    obligations, calls, doubts = len(cx.function.obligations), len(cx.calls), len(cx.doubts)
    with cx.build.inside(_body(cx, args, [init.type, *items])) as trial:
        result = invoke(cx, function, [_stand_in(cx, init), *trial.params[1:]], None)
        trial.results = (settle(cx, result),)
    del cx.function.obligations[obligations:], cx.calls[calls:], cx.doubts[doubts:]
    wanted = args.hint and args.hint.element
    if wanted and all(isinstance(v, Literal | Computed) and can_take(v, wanted) for v in (init, result)):
        init = adapt(cx, init, wanted)
    tensors = [node for node in free_nodes([trial]) if node.type.shape and node.attr is not _STAND_IN]
    tensors = [source, *tensors] if items and items[0].shape else tensors
    return _spread(cx, init, result, tensors)


def _with_room(state: Type) -> Type:
    """An exact number gains digits with each turn, so it starts with all that there are."""
    family = state._family
    return promote(state, family.type_with_digits(sys.maxsize, 0)) if family and family.is_exact_number else state


def _stand_in(cx: Checker, value: Value) -> Value:
    """A value of the same type, as weak as this one, about which nothing else is known."""
    if isinstance(value, Fields):
        return Fields([_stand_in(cx, field) for field in value.fields])
    if isinstance(value, Literal) and value.value is None:
        return value
    node = cx.build.param(_STAND_IN, value.type)
    return Computed(node) if isinstance(value, Weak) and node.type.element in DEFAULT_TYPES else node


def _spread(cx: Checker, init: Value, result: Value, tensors: Sequence[Node]) -> Node:
    """`init` with the element type and the shape of `result`. The lengths of `tensors` supply what is `?` there."""
    if isinstance(init, Fields) and len(init.fields) == len(result.type.fields):
        results = result.fields if isinstance(result, Fields) else [cx.build.param("", t) for t in result.type.fields]
        return cx.build.make_tuple([_spread(cx, *pair, tensors) for pair in zip(init.fields, results, strict=True)])
    node = (
        adapt(cx, init, _with_room(meeting_type([init, result])))
        if isinstance(init, Weak) or has_levels(init)
        else init
    )
    shape = result.type.shape
    if len(node.type.shape) >= len(shape):
        return node
    alike = [tensor for tensor in tensors if tensor.type.shape[-len(shape) :] == shape]
    if None in shape and not alike:
        raise ShapeError(f"the body gives {result.type}, so give init that shape with broadcast_to")
    lengths = [
        cx.build.length(alike[0], len(alike[0].type.shape) + axis) if dim is None else cx.build.dim(dim)
        for axis, dim in enumerate(shape, -len(shape))
    ]
    return broadcast_to(cx, node, lengths)
