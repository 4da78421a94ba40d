"""A program's values as the classes that an annotation names. Records come as dicts, and enums as text."""

from __future__ import annotations

import collections
import enum
import functools
import types
import typing
from collections import abc
from typing import Annotated, Any, TypeAlias

from tyval._base.record_classes import declared_fields
from tyval._language.types.annotations import annotation_of, members_by_level

Restorer: TypeAlias = abc.Callable[[Any], Any]


def restorer(annotation: Any, within: tuple[type, ...] = ()) -> Restorer:
    """None stays None. `within` are the classes around it; where one holds itself, the object passes as JSON data."""
    restore = _restorer(annotation, within)
    return restore if restore is _as_it_is else lambda value: None if value is None else restore(value)


def _as_it_is(value: Any) -> Any:
    return value


def _restorer(annotation: Any, within: tuple[type, ...]) -> Restorer:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        members = [member for member in arguments if member is not types.NoneType]
        return _restorer(members[0], within) if len(members) == 1 else _as_it_is
    if origin in (Annotated, typing.Required, typing.NotRequired):
        return _restorer(arguments[0], within)
    if isinstance(annotation, typing.NewType) or type(annotation).__name__ == "TypeAliasType":
        return _restorer(getattr(annotation, "__supertype__", None) or annotation.__value__, within)
    class_ = origin or annotation
    if not isinstance(class_, type) or class_ in within:
        return _as_it_is
    if issubclass(class_, enum.Enum):
        return members_by_level(class_).__getitem__
    names = tuple(class_.__annotations__) if typing.is_typeddict(class_) else declared_fields(class_)
    if names is not None:
        return functools.partial(_record, class_, {name: _of_field(class_, name, within) for name in names})
    return _of_container(class_, [restorer(each, within) for each in arguments], arguments[-1:] == (...,))


def _of_field(class_: type, name: str, within: tuple[type, ...]) -> Restorer:
    try:
        return restorer(annotation_of(class_, name), (*within, class_))
    except NameError:
        return _as_it_is  # such a field is a handle


def _record(class_: Any, restorers: dict[str, Restorer], value: dict[str, Any]) -> Any:
    """No constructor or validator runs: the object that was read has been through those."""
    fields = {name: restore(value[name]) for name, restore in restorers.items()}
    if issubclass(class_, dict):
        return fields
    if issubclass(class_, tuple):
        return tuple.__new__(class_, fields.values())
    if hasattr(class_, "model_construct"):
        return class_.model_construct(**fields)
    if hasattr(class_, "__struct_fields__"):
        return class_(**fields)
    made = object.__new__(class_)
    for name, field in fields.items():
        object.__setattr__(made, name, field)
    return made


def _of_container(class_: type, parts: list[Restorer], repeats: bool) -> Restorer:
    if issubclass(class_, abc.Mapping) and len(parts) == 2:
        return lambda value: {parts[0](key): parts[1](item) for key, item in value.items()}
    if class_ is tuple and parts and not repeats:
        return lambda value: tuple([restore(item) for restore, item in zip(parts, value, strict=True)])
    collect = (
        class_ if class_ in (tuple, frozenset, collections.deque) else set if issubclass(class_, abc.Set) else list
    )
    if parts and issubclass(class_, abc.Iterable) and class_.__module__ != "numpy":
        return lambda value: collect(map(parts[0], value))
    return _as_it_is if collect in (list, set) else collect
