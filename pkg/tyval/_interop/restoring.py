"""A program's values as the classes that an annotation names. Records come as dicts, and enums as text."""

from __future__ import annotations

import collections
import enum
import functools
import types
import typing
from collections import abc
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np

from tyval._base.errors import Error
from tyval._language.types.annotations import allows_none, annotation_of, field_names, is_qualifier, members_by_level
from tyval._language.types.base import Type

Restorer: TypeAlias = abc.Callable[[Any], Any]
_MAPPINGS: dict[type, Restorer] = {
    collections.Counter: collections.Counter,
    collections.OrderedDict: collections.OrderedDict,
    collections.defaultdict: functools.partial(collections.defaultdict, None),
}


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
        return _restorer(members[0], within) if _are_alike(members) else _as_it_is
    if origin is Annotated or is_qualifier(origin):
        return _restorer(arguments[0], within)
    if origin is Literal:
        return _restorer(next((type(value) for value in arguments if value is not None), None), within)
    if isinstance(annotation, typing.NewType) or type(annotation).__name__ == "TypeAliasType":
        return _restorer(getattr(annotation, "__supertype__", None) or annotation.__value__, within)
    class_ = origin or annotation
    if not isinstance(class_, type) or class_ in within:
        return _as_it_is
    if issubclass(class_, enum.Enum):
        return members_by_level(class_).__getitem__
    if issubclass(class_, np.number | np.bool_):
        return class_
    if (names := field_names(class_)) is not None:
        annotations = {name: _annotation_of(class_, name) for name in names}
        restorers = {name: restorer(each, (*within, class_)) for name, each in annotations.items()}
        optional = {name for name in getattr(class_, "__optional_keys__", ()) if not allows_none(annotations[name])}
        return functools.partial(_record, class_, restorers, optional)
    return _of_container(class_, [restorer(each, within) for each in arguments], arguments[-1:] == (...,))


def _are_alike(members: list[Any]) -> bool:
    """As `list[T]` and `tuple[T, ...]` are. A value does not say which of two classes it was."""
    if len(members) == 1:
        return True
    first = typing.get_args(members[0])[:1]
    try:
        return bool(first) and len({(Type(each), typing.get_args(each)[:1]) for each in members}) == 1
    except (Error, TypeError):
        return False


def _annotation_of(class_: type, name: str) -> Any:
    try:
        return annotation_of(class_, name)
    except NameError:
        return Any  # such a field is a handle


def _record(class_: Any, restorers: dict[str, Restorer], optional: set[str], value: dict[str, Any]) -> Any:
    """No constructor or validator runs: the object that was read has been through those."""
    fields = {name: restore(value[name]) for name, restore in restorers.items()}
    if issubclass(class_, dict):
        return {name: field for name, field in fields.items() if field is not None or name not in optional}
    if issubclass(class_, tuple):
        return tuple.__new__(class_, fields.values())
    if hasattr(class_, "model_construct"):
        model = class_.model_construct(**fields)
        vars(model).update(fields)  # it takes a name for another field's alias
        return model
    if hasattr(class_, "__struct_fields__"):
        return class_(**fields)
    made = object.__new__(class_)
    for name, field in fields.items():
        object.__setattr__(made, name, field)
    return made


def _of_container(class_: type, parts: list[Restorer], repeats: bool) -> Restorer:
    if issubclass(class_, abc.Mapping):
        of_key, of_item = parts if len(parts) == 2 else (_as_it_is, _as_it_is)
        make = _MAPPINGS.get(class_, _as_it_is)
        return lambda value: make({of_key(key): of_item(item) for key, item in value.items()})
    if class_ is tuple and parts and not repeats:
        return lambda value: tuple([restore(item) for restore, item in zip(parts, value, strict=True)])
    collect = (
        class_ if class_ in (tuple, frozenset, collections.deque) else set if issubclass(class_, abc.Set) else list
    )
    if parts and issubclass(class_, abc.Iterable) and class_.__module__ != "numpy":
        return lambda value: collect(map(parts[0], value))
    return _as_it_is if collect in (list, set) else collect
