"""Python's functions as `extern fn`s, which their annotations declare."""

from __future__ import annotations

import datetime
import decimal
import enum
import functools
import inspect
import types
import weakref
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import Error, TypeMismatch, shorten
from tyval._base.host_values import TypedCall
from tyval._language.ir.nodes import Annotations, Function, Node
from tyval._language.ops import OPS
from tyval._language.types import dims
from tyval._language.types.annotations import allows_none, evaluated, members_by_level
from tyval._language.types.base import Type
from tyval._language.types.family import levels_of
from tyval._language.types.shaped import shapes_in

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

_EMPTY = inspect.Parameter.empty
_declared: weakref.WeakKeyDictionary[object, dict[str, Function]] = weakref.WeakKeyDictionary()


def declare_all(calls: Mapping[str, Callable[..., Any]]) -> dict[str, Function]:
    """Those of a payload's calls that were given as `functions`."""
    return {name: _declare(name, call) for name, call in calls.items() if type(call) is TypedCall}


def _declare(name: str, call: TypedCall) -> Function:
    # Any other callable may be unhashable, or equal to one with other annotations.
    by_name = _declared.setdefault(call.function if type(call.function) is types.FunctionType else call, {})
    if name not in by_name:
        try:
            by_name.setdefault(name, _from_signature(name, call.function))
        except Error as error:
            raise error._about(f"the function {shorten(name)}") from None
    return by_name[name]


def _from_signature(name: str, function: Callable[..., Any]) -> Function:
    if inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__):
        raise TypeMismatch("a program cannot wait for an async function; pass its result as an input")
    try:
        signature = inspect.signature(function)
    except ValueError as error:
        raise TypeMismatch(f"its annotations cannot be read: {error}") from None
    scope = getattr(_written_as(function), "__globals__", {})
    typed: list[inspect.Parameter] = []
    types_: dict[str, Type] = {}
    by_position = 0
    for at, each in enumerate(signature.parameters.values()):
        is_in_turn = at == len(typed)
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) or (
            each.kind is each.POSITIONAL_ONLY and not is_in_turn
        ):
            continue
        try:
            annotation, types_[each.name] = _read(each.annotation, scope, f"its parameter {each.name}")
        except TypeMismatch:
            if each.default is _EMPTY:
                raise
            continue  # one with a default and no type, such as a client or a cache, is the host's own
        typed.append(each.replace(annotation=annotation))
        by_position += is_in_turn and each.kind is not each.KEYWORD_ONLY
    params = tuple([Node(OPS["param"], (), type_, own) for own, type_ in types_.items()])
    shapes = [dim for type_ in types_.values() for shape in shapes_in(type_) for dim in shape]
    returned, result = _read(signature.return_annotation, scope, "its result")
    made = Function(name, params, result, tuple(sorted(dims.variables(shapes))), is_extern=True)
    made.annotations = Annotations(
        tuple([each.annotation for each in typed]),
        tuple([each.default is None or allows_none(each.annotation) for each in typed]),
        allows_none(returned),
        {each.name: value for each in typed if (value := _as_constant(each.default, types_[each.name])) is not _EMPTY},
        by_position,
    )
    return made


def _written_as(function: Callable[..., Any]) -> Callable[..., Any]:
    """The `def` that has its annotations."""
    function = inspect.unwrap(function)
    if isinstance(function, functools.partial):
        return _written_as(function.func)
    return function if inspect.isroutine(function) else inspect.unwrap(type(function).__call__)


def _read(annotation: Any, scope: dict[str, Any], subject: str) -> tuple[Any, Type]:
    """One at a time, so that a name which is imported only for type checkers spoils no other."""
    if annotation is _EMPTY:
        raise TypeMismatch(f"{subject} needs an annotation, such as `str` or `float | None`")
    try:
        annotation = evaluated(annotation, scope)
    except Exception as error:
        raise TypeMismatch(f"{subject} has an annotation that cannot be read: {error}") from None
    try:
        return annotation, Type(annotation)
    except Error as error:
        raise TypeMismatch(f"{subject}: {error.message}") from None


def _as_constant(default: Any, type_: Type) -> Any:
    """As a program would write it. A default that has no such form must be given in each call."""
    if isinstance(default, enum.Enum):
        levels = {member: level for level, member in members_by_level(type(default)).items()}
        return levels.get(default, _EMPTY) if levels_of(type_) else _as_constant(default.value, type_)
    if isinstance(default, np.number | np.bool_):
        return _as_constant(default.item(), type_)
    if isinstance(default, datetime.timedelta):
        size = abs(default)
        return f"{'-' * (size != default)}P{size.days}DT{size.seconds}.{size.microseconds:06}S"
    if isinstance(default, decimal.Decimal | datetime.date | datetime.time):
        return str(default)
    return default if type(default) in (types.NoneType, bool, int, float, complex, str, bytes) else _EMPTY
