"""Types from Python's annotations."""

from __future__ import annotations

import collections
import contextvars
import enum
import sys
import types
import typing
import weakref
from collections import abc
from typing import Annotated, Any, Literal

from tyval._base.errors import Error, LimitError, TypeMismatch, shorten
from tyval._base.record_classes import class_attribute, declared_fields
from tyval._language.types import specs
from tyval._language.types.base import Type, collection_of, dict_of, list_of, record_of, tuple_of, type_from
from tyval._language.types.family import FAMILIES
from tyval._language.types.scalars import HANDLE, JSON, STR

_LISTS = (list, collections.deque, abc.Sequence, abc.MutableSequence, abc.Iterable, abc.Collection)
_SETS = (set, frozenset, abc.Set, abc.MutableSet)
_MOST_CLASSES = 10_000
_PYDANTIC_STAND_INS = {
    "AwareDatetime": "datetime(us, 'UTC')", "NaiveDatetime": "datetime", "PastDatetime": "datetime",
    "FutureDatetime": "datetime", "PastDate": "date", "FutureDate": "date", "EmailStr": "str",
}  # fmt: skip
"""Its classes that only annotate, and whose values are of another."""


class _Reading(typing.NamedTuple):
    """The classes whose fields are being read, outermost first; and all that have been begun."""

    open: tuple[type, ...]
    begun: list[type]
    unknown: list[str]
    """The fields whose annotations name what may yet be defined."""


_reading: contextvars.ContextVar[_Reading | None] = contextvars.ContextVar("reading", default=None)
_settled: weakref.WeakKeyDictionary[type, Type] = weakref.WeakKeyDictionary()


@type_from.register(type)
@type_from.register(type(Any))
def _from_class(class_: type) -> Type:
    if class_ is Any:
        return JSON
    if class_.__module__.startswith("pydantic.") and class_.__name__ in _PYDANTIC_STAND_INS:
        return Type(_PYDANTIC_STAND_INS[class_.__name__])
    if (names := field_names(class_)) is not None:
        return _from_record_class(class_, names)
    return _from_container(class_, ()) or specs.from_class(class_)


def field_names(class_: type) -> tuple[str, ...] | None:
    """Those of a `TypedDict`, or of a class that declares its fields."""
    is_typed_dict = issubclass(class_, dict) and hasattr(class_, "__required_keys__")
    return tuple(class_.__annotations__) if is_typed_dict else declared_fields(class_)


def _from_record_class(class_: type, names: tuple[str, ...]) -> Type:
    """A class that holds itself is JSON there, which may nest to any depth."""
    if (outer := _reading.get()) is None:
        if (found := _settled.get(class_)) is None:
            found = _read_fields(class_, names, outer := _Reading((), [], []))
            if not outer.unknown:
                _settled[class_] = found
        return found
    return _read_fields(class_, names, outer)


def _read_fields(class_: type, names: tuple[str, ...], outer: _Reading) -> Type:
    if class_ in outer.open:
        return JSON
    outer.begun.append(class_)
    if len(outer.begun) > _MOST_CLASSES:
        raise LimitError(f"{outer.open[0].__name__} holds too many records", field="nesting")
    token = _reading.set(outer._replace(open=(*outer.open, class_)))
    try:
        return record_of({name: _of_field(class_, name) for name in names})
    finally:
        _reading.reset(token)


def _of_field(class_: type, name: str) -> Type:
    """A field that no type holds is a `handle`, so that it is in the way only of a program that uses it."""
    annotation = None
    try:
        found = Type(annotation := annotation_of(class_, name))
    except LimitError:
        raise
    except (Error, NameError) as error:
        if (isinstance(error, NameError) or "ForwardRef" in repr(annotation)) and (reading := _reading.get()):
            reading.unknown.append(name)
        return HANDLE
    return HANDLE if found.has_tensor else found


def annotation_of(class_: type, name: str) -> Any:
    if model_fields := class_attribute(class_, "__pydantic_fields__"):
        # pydantic has resolved the names and the type variables, and set the metadata aside.
        field = model_fields[name]
        return Annotated[(field.annotation, *field.metadata)] if field.metadata else field.annotation
    for base in class_.__mro__:
        if name in (own := getattr(base, "__annotations__", {})):
            # One field at a time, so that a name which cannot be found spoils no other.
            scope = getattr(sys.modules.get(base.__module__), "__dict__", {})
            return evaluated(own[name], scope, {base.__name__: base})
    return Any


def evaluated(annotation: Any, scope: dict[str, Any], own: dict[str, Any] | None = None) -> Any:
    """With what the text in it names, at any depth."""
    holder = types.SimpleNamespace(__annotations__={"": annotation})
    return typing.get_type_hints(holder, scope, own or {}, include_extras=True)[""]


def allows_none(annotation: Any) -> bool:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated or is_qualifier(origin):
        return allows_none(arguments[0])
    if origin in (typing.Union, types.UnionType, Literal):
        return any(map(allows_none, arguments))
    if type(annotation).__name__ == "TypeAliasType":
        return allows_none(annotation.__value__)
    return any(annotation is each for each in (None, types.NoneType, Any, object))


def is_qualifier(origin: Any) -> bool:
    """Whether it says something of a field, and nothing of its values."""
    return getattr(origin, "_name", None) in ("Required", "NotRequired", "ReadOnly", "Final")


@type_from.register(types.GenericAlias)
@type_from.register(type(typing.Required[int]))
@type_from.register(type(typing.Sequence))
def _from_generic(generic: Any) -> Type:
    origin, arguments = typing.get_origin(generic), typing.get_args(generic)
    if is_qualifier(origin):
        return Type(arguments[0])
    return _from_container(origin, arguments) or Type(origin)


def _from_container(class_: Any, arguments: tuple[Any, ...]) -> Type | None:
    if class_ is tuple and arguments and arguments[-1] is not ...:
        return tuple_of(map(Type, arguments))
    if class_ in _LISTS or class_ is tuple:
        return list_of(Type(arguments[0]) if arguments else JSON)
    if class_ in _SETS and arguments:
        return collection_of("set", Type(arguments[0]))
    if isinstance(class_, type) and issubclass(class_, abc.Mapping):
        return dict_of(*map(Type, arguments)) if len(arguments) == 2 else dict_of(STR, JSON)
    return None


type_from.register(typing.NewType, lambda new: Type(new.__supertype__))
if sys.version_info >= (3, 12):
    type_from.register(typing.TypeAliasType, lambda alias: Type(alias.__value__))


@type_from.register(types.UnionType)
@type_from.register(type(int | Literal[0]))
def _from_union(union: Any) -> Type:
    """Any value may be None, so that need not be said. A field of several types is JSON."""
    members = [member for member in typing.get_args(union) if member is not types.NoneType]
    if all(typing.get_origin(member) is Literal for member in members):
        return _of_values([value for member in members for value in typing.get_args(member)], union)
    if len(found := set(map(Type, members))) == 1:
        return found.pop()
    if _reading.get() is None:
        raise TypeMismatch(f"{shorten(union)} is several types, and an input has one; `Any` takes any JSON data")
    return JSON


@type_from.register(type(Annotated[int, 0]))
def _from_annotated(annotated: Any) -> Type:
    """The last `Type` among the metadata, or else the annotation itself."""
    plain, *metadata = typing.get_args(annotated)
    return Type(next((item for item in reversed(metadata) if isinstance(item, Type)), plain))


@type_from.register(type(Literal[0]))
def _from_literal(literal: Any) -> Type:
    return _of_values(typing.get_args(literal), literal)


def _of_values(listed: typing.Iterable[object], annotation: object) -> Type:
    values = [value for value in listed if value is not None]
    if len(classes := set(map(type, values))) != 1:
        raise TypeMismatch(f"the values of {shorten(annotation)} must be of one type")
    return FAMILIES["enum"].type_for(list(dict.fromkeys(values))) if classes == {str} else Type(classes.pop())


def members_by_level(class_: type[enum.Enum]) -> dict[str, Any]:
    """The members in their order, by their values if those are all text and otherwise by their names."""
    listed: typing.Iterable[Any] = class_
    # Members that are numbers already have an order.
    members = sorted(listed) if issubclass(class_, int | float) else list(listed)
    are_texts = {type(member.value) for member in members} == {str}
    return {member.value if are_texts else member.name: member for member in members}
