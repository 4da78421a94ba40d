"""A `fn`'s heading and its body."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import LimitError
from tyval._language.ir.nodes import Function, Node
from tyval._language.ir.walk import prune
from tyval._language.ops import OPS
from tyval._language.syntax import tree
from tyval._language.types import dims
from tyval._language.types.specs import find_named

if TYPE_CHECKING:
    from collections.abc import Collection, Mapping, Sequence

    from tyval._base.errors import Span
    from tyval._language.check.checker import Checker
    from tyval._language.check.weak import Value

_MAX_SHAPE_VARIABLES = 256


class _EveryFunction:
    def __contains__(self, function: object) -> bool:
        return True


EVERY_FUNCTION = _EveryFunction()
"""Those that are unfinished, as any function's body sees them."""


def few_enough(variables: Collection[str], span: Span | None) -> tuple[str, ...]:
    """Binding takes time quadratic in the number of shape variables."""
    if len(variables) > _MAX_SHAPE_VARIABLES:
        raise LimitError(f"there may be {_MAX_SHAPE_VARIABLES} shape variables at most", span, field="nesting")
    return tuple(variables)


def with_type_parameters(
    declarations: Sequence[tree.FunctionDeclaration], named_types: Collection[str]
) -> Sequence[tree.FunctionDeclaration]:
    """A variable is a type parameter if it is written as a type, or stated for another function's type parameter.

    One that has the name of a type is a shape variable, which hides no type.
    """
    pending = [(f.name.name, name) for f in declarations for name in f.type_parameters]
    if not pending:
        return declarations
    variables = {f.name.name: [variable.name for variable in f.variables] for f in declarations}
    # Brackets that hold only the types are listed under "".
    stated: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for caller, call in ((f.name.name, call) for f in declarations for call in f.stating):
        items, places = call.dims or [], variables.get(call.callee.name, [])
        for place, item in zip(places if len(places) == len(items) else [""] * len(items), items, strict=True):
            if isinstance(item, tree.Name):
                stated.setdefault((call.callee.name, place), []).append((caller, item.name))
    declared, found = {(function, name) for function, names in variables.items() for name in names}, set()
    while pending:
        function, name = pair = pending.pop()
        if pair in declared and name not in named_types and not find_named(name):
            found.add(pair)
            pending += stated.pop(pair, []) + stated.pop((function, ""), [])
    return [
        f._replace(type_parameters=tuple([name for name in variables[f.name.name] if (f.name.name, name) in found]))
        for f in declarations
    ]


def heading(cx: Checker, declaration: tree.FunctionDeclaration) -> Function:
    """The function without its body. It becomes the checker's current one."""
    name, variables, declared, result, body, type_parameters, _ = declaration
    cx.function = function = Function(
        name.name,
        (),
        None,
        few_enough([variable.name for variable in variables if variable.name not in type_parameters], name.span),
        static=frozenset([at for at, param in enumerate(declared) if param.is_static]),
        is_extern=body is None,
        span=name.span,
    )
    params = [Node(OPS["param"], (), cx.type_of(param.type), param.name.name, param.name.span) for param in declared]
    function.body.params, function.result = tuple(params), cx.type_of(result)
    return function


def enter(cx: Checker, function: Function, externs: Mapping[str, Value]) -> None:
    cx.function, cx.build.region = function, function.body
    cx.spend(len(externs) // 64, "this program")
    cx.scope = dict(externs)
    for name in function.shape_variables:
        cx.scope[name] = cx.build.dim(dims.variable(name))
    for param in function.body.params:
        cx.scope[param.attr] = param


def check_body(cx: Checker, function: Function, body: tree.Expr, externs: Mapping[str, Value]) -> None:
    enter(cx, function, externs)
    give(cx, function, body)


def give(cx: Checker, function: Function, result: tree.Expr) -> None:
    assert function.result is not None
    function.body.results = (cx.declared(result, function.result),)
    prune(function.body)
