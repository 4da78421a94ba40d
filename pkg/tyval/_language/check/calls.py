"""Calls: of the program's own functions, of constructors, and of built-in functions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import Error, ShapeError, TypeMismatch, counted, unknown_name
from tyval._language.check import functions, pointwise
from tyval._language.check.checked import Checked
from tyval._language.check.coercion import adapt, conform
from tyval._language.check.constants import constant_of
from tyval._language.check.containers import make_record
from tyval._language.check.levels import has_levels
from tyval._language.check.written_types import resolve_dim
from tyval._language.ir.nodes import Call, Function, Node, signature_text
from tyval._language.ops import OPS
from tyval._language.syntax.tree import Apply, Constant
from tyval._language.types import dims
from tyval._language.types.base import Type
from tyval._language.types.binding import bind_shapes
from tyval._language.types.scalars import JSON, STR
from tyval._language.types.shaped import leaves_of, shapes_in, substitute, without_variables
from tyval._language.types.specs import find_named

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from tyval._language.check.checker import Checker
    from tyval._language.check.weak import Value
    from tyval._language.syntax.tree import Expr, Method


def apply(cx: Checker, call: Apply, hint: Type | None) -> Value:
    name = call.callee.name
    if cx.generics and name in cx.generics.declared:
        return _function(cx, *cx.generics.resolve(call, hint))
    if name in cx.functions:
        return _function(cx, cx.functions[name], call)
    if name in cx.constructors:
        return _constructor(cx, call)
    if (alias := cx.named_types.get(name)) and alias.kind == "record":
        return _record(cx, call, alias)
    if name in OPS and OPS[name].names_fields:
        return _record(cx, call, hint.element if hint and hint.element.kind == "record" else None)
    if functions.find(name):
        return built_in(cx, name, call.args, call.keywords, hint)
    from tyval._language.syntax import advice

    if type_ := find_named(name):
        advised = f"; a conversion is written `x as {type_}`"
    else:
        advised = advice.for_function(name, [*cx.functions, *cx.constructors, *functions.names()])
    raise unknown_name("function", name, (), call.callee.span, advised)


def method(cx: Checker, link: Method, receiver: Value) -> Value:
    """`x.f(a)`, which is `f(x, a)`."""
    call, name = link.call, link.call.callee.name
    if name not in cx.functions and name in OPS and OPS[name].sets_policy:
        raise TypeMismatch(f"{name} governs what is written inside it, so it is called as {name}(...)")
    if name == "format" and name not in cx.functions and (receiver.type.element in (STR, JSON) or has_levels(receiver)):
        from tyval._language.check.formatting import fill

        if not isinstance(template := constant_of(receiver), str):
            raise TypeMismatch("the text before `.format` must be a constant; `format(x, spec)` formats one value")
        return fill(cx, template, call.args[1:], call.keywords)
    args = [Checked(receiver, link.left.span), *call.args[1:]]
    return apply(cx, Apply(call.callee, None, args, call.keywords, link.span), None)


def is_built_in(name: str) -> bool:
    return functions.find(name) is not None


def built_in(cx: Checker, name: str, args: list[Expr], keywords: Mapping[str, Expr], hint: Type | None) -> Value:
    found = functions.find(name)
    assert found is not None
    if found.rule is functions.by_overloads and not keywords:
        op = OPS[found.name]
        if len(args) == len(found.parameters) or any(len(args) == len(each.parameters) for each in op.overloads):
            return pointwise.apply(cx, op, [cx.value(arg) for arg in args])
    first = None
    if args and found.name in OPS and OPS[found.name].takes_collections:
        from tyval._language.check.functions.collections import over_collection

        first, is_done = over_collection(cx, found.name, args, keywords)
        if is_done:
            return first
    return found.rule(cx, functions.Arguments(cx, found, args, keywords, hint, first))


def _record(cx: Checker, call: Apply, declared: Type | None) -> Node:
    if call.args:
        raise TypeMismatch(f"a record's fields are given by name, as in {call.callee.name}(a=1)", call.args[0].span)
    return make_record(cx, call.keywords, declared)


def _adapted(cx: Checker, expr: Expr, type_: Type, label: str) -> Node:
    value = cx.value(expr, type_)
    with cx.at(expr.span):
        try:
            node = adapt(cx, value, type_)
        except TypeMismatch as error:
            error.message = f"{label}: {error.message}"
            raise
        is_none = node.op.name == "const" and node.attr is None
        is_mapped_over = node.type.has_tensor and not type_.has_tensor
        return conform(cx, node, without_variables(type_)) if is_none and not is_mapped_over else node


def _constructor(cx: Checker, call: Apply) -> Node:
    name = call.callee.name
    sum_, index = cx.constructors[name]
    types = sum_.constructors[index].fields
    if call.keywords or len(call.args) != len(types):
        wanted = counted(len(types), "field")
        raise TypeMismatch(f"{name} takes {wanted}, by position; got {len(call.args) + len(call.keywords)}")
    args, shapes = [], []
    for expr, type_ in zip(call.args, types, strict=True):
        arg = _adapted(cx, expr, type_, f"a field of {name}")
        if type_.has_tensor:
            with cx.at(expr.span):
                arg = conform(cx, arg, type_)
        else:
            shapes += shapes_in(arg.type)
        args.append(arg)
    return cx.build.map_over(shapes, OPS["construct"], tuple(args), sum_, index)


def _function(cx: Checker, function: Function, call: Apply) -> Node:
    params = function.body.params
    given = functions.match_arguments(function.name, [param.attr for param in params], call.args, call.keywords)
    nodes = {}
    types = {param.attr: param.type for param in params}
    for name, expr in given.items():
        nodes[name] = _adapted(cx, expr, types[name], f"argument {name} of {function.name}")
    for name, default in function.annotations.defaults.items() if function.annotations else ():
        if name not in nodes and types[name] is JSON and type(default) is str:
            nodes[name] = cx.build.const(default, JSON)  # a string, and no text to parse
        elif name not in nodes:
            nodes[name] = _adapted(cx, Constant(default, call.span), types[name], f"the default of {name}")
    for name in types.keys() - nodes.keys():
        raise TypeMismatch(f"{signature_text(function)}: the argument {name} of {function.name} is missing")
    args = tuple([nodes[param.attr] for param in params])

    stated: dict[str, dims.Dim] = {}
    if call.dims is not None:
        if len(call.dims) != len(function.shape_variables):
            raise ShapeError(f"{function.name} is {signature_text(function)}; got {len(call.dims)} dimensions")
        for variable, written in zip(function.shape_variables, call.dims, strict=True):
            stated[variable] = resolve_dim(written, cx.function.shape_variables)
    declared, actual = _tensor_shapes(function, args)
    bound = bind_shapes(declared, actual, function.shape_variables, stated)
    checks_shapes = any(dim is None or dims.may_be_negative(dim) for dim in bound.values()) or any(
        want is not None and (have is None or dims.substitute(want, bound) != have)
        for (_, wanted), got in zip(declared, actual, strict=True)
        for want, have in zip(wanted, got, strict=True)
    )
    attr = Call(function, tuple([bound[name] for name in function.shape_variables]), checks_shapes)

    assert function.result is not None
    cx.spend(function.result._leaves - 1, "this call")
    result = substitute(function.result, bound)
    for shape in shapes_in(result):
        if any(isinstance(dim, int) and dim < 0 for dim in shape):
            raise ShapeError(f"{function.name} would give {function.result} as {result}, with a negative dimension")
    mapped = [
        s for arg, param in zip(args, params, strict=True) if not param.type.has_tensor for s in shapes_in(arg.type)
    ]
    node = cx.build.map_over(mapped, OPS["call"], args, result, attr)
    made = node
    while made.op.name != "call":
        made = made.args[0]
    cx.calls.append(made)
    return node


def _tensor_shapes(function: Function, args: Sequence[Node]) -> tuple[list[tuple[str, dims.Shape]], list[dims.Shape]]:
    declared, actual = [], []
    for param, arg in zip(function.body.params, args, strict=True):
        if param.type.has_tensor:
            for want, have in zip(leaves_of(param.type), leaves_of(arg.type), strict=True):
                declared.append((f"argument {param.attr} of {function.name}", want.shape))
                actual.append(have.shape)
    return declared, actual


def check_obligations(node: Node) -> None:
    """Settle a callee's obligations, which are known only once every body is checked, or leave them to the run."""
    function, stated, _ = node.attr
    if not function.obligations:
        return
    bound = dict(zip(function.shape_variables, stated, strict=True))
    try:
        bind_shapes(*_tensor_shapes(function, node.args), (), bound, [(dim, None) for dim, _ in function.obligations])
    except Error as error:
        error.message = f"in this call of {function.name}, {error.message}"
        error._at(node.span)
        raise
    left = [dims.substitute(dim, bound) for dim, _ in function.obligations]
    if any(dim is None or dims.may_be_negative(dim) for dim in left):
        node.attr = node.attr._replace(checks_shapes=True)


def require_same_types(declared: Function, host: Function) -> None:
    """An `extern fn` may state again what one of `functions` is, as `to_source` does."""
    if signature_text(declared) != signature_text(host):
        raise TypeMismatch(f"by its annotations, the function {host.name} is {signature_text(host)}", declared.span)
