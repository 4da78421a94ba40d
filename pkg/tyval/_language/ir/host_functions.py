"""Python's functions as `extern fn`s, which their annotations declare."""

from __future__ import annotations

import datetime
import decimal
import enum
import functools
import inspect
import types
import typing
from collections.abc import Hashable
from typing import TYPE_CHECKING, Annotated, Any

from tyval._base.errors import Error, TypeMismatch, shorten
from tyval._base.host_values import TypedCall
from tyval._language.ir.nodes import Annotations, Function, Node
from tyval._language.ops import OPS
from tyval._language.types import dims
from tyval._language.types.annotations import members_by_level
from tyval._language.types.base import Type
from tyval._language.types.shaped import shapes_in

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

_EMPTY = inspect.Parameter.empty


def declare_all(calls: Mapping[str, Callable[..., Any]]) -> dict[str, Function]:
    """Those of a payload's calls that were given as `functions`."""
    typed = {name: call.function for name, call in calls.items() if type(call) is TypedCall}
    return {name: (_recall if isinstance(each, Hashable) else _declare)(name, each) for name, each in typed.items()}


def _declare(name: str, function: Callable[..., Any]) -> Function:
    try:
        return _from_signature(name, function)
    except Error as error:
        raise error._about(f"the function {shorten(name)}") from None


_recall = functools.lru_cache(maxsize=256)(_declare)


def _from_signature(name: str, function: Callable[..., Any]) -> Function:
    if inspect.iscoroutinefunction(function):
        raise TypeMismatch("a program cannot wait for an async function; pass its result as an input")
    try:
        signature = inspect.signature(function, eval_str=True)
    except (ValueError, NameError) as error:
        raise TypeMismatch(f"its annotations cannot be read: {error}") from None
    listed = [
        each for each in signature.parameters.values() if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    types_ = {each.name: type_ for each in listed if (type_ := _parameter_type(each))}
    typed = [each for each in listed if each.name in types_]
    params = tuple([Node(OPS["param"], (), type_, own) for own, type_ in types_.items()])
    shapes = [dim for type_ in types_.values() for shape in shapes_in(type_) for dim in shape]
    result = _type_of(signature.return_annotation, "its result")
    made = Function(name, params, result, tuple(sorted(dims.variables(shapes))), is_extern=True)
    made.annotations = Annotations(
        tuple([each.annotation for each in typed]),
        tuple([each.default is None or _allows_none(each.annotation) for each in typed]),
        _allows_none(signature.return_annotation),
        {each.name: value for each in typed if (value := _as_constant(each.default)) is not _EMPTY},
        next(
            (at for at, each in enumerate(listed) if each.name not in types_ or each.kind is each.KEYWORD_ONLY),
            len(typed),
        ),
    )
    return made


def _parameter_type(parameter: inspect.Parameter) -> Type | None:
    """One with a default and no type, such as a client or a cache, is the host's own."""
    try:
        return _type_of(parameter.annotation, f"its parameter {parameter.name}")
    except TypeMismatch:
        if parameter.default is _EMPTY:
            raise
        return None


def _type_of(annotation: Any, subject: str) -> Type:
    if annotation is _EMPTY:
        raise TypeMismatch(f"{subject} needs an annotation, such as `str` or `float | None`")
    try:
        return Type(annotation)
    except Error as error:
        raise TypeMismatch(f"{subject}: {error.message}") from None


def _allows_none(annotation: Any) -> bool:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        return _allows_none(arguments[0])
    if origin in (typing.Union, types.UnionType, typing.Literal):
        return any(map(_allows_none, arguments))
    if type(annotation).__name__ == "TypeAliasType":
        return _allows_none(annotation.__value__)
    return any(annotation is each for each in (None, types.NoneType, Any, object))


def _as_constant(default: Any) -> Any:
    """As a program would write it. A default that has no such form must be given in each call."""
    if isinstance(default, enum.Enum):
        return next(level for level, member in members_by_level(type(default)).items() if member is default)
    if isinstance(default, decimal.Decimal | datetime.date | datetime.time):
        return str(default)
    return default if type(default) in (types.NoneType, bool, int, float, str, bytes) else _EMPTY
