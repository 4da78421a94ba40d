"""Types from Python's annotations."""

from __future__ import annotations

import types
import typing
from typing import Annotated, Any, Literal

from tyval._base.errors import TypeMismatch, shorten
from tyval._language.types.base import Type, type_from
from tyval._language.types.family import FAMILIES

type_from.register(type(Any), lambda class_: Type("json") if class_ is Any else type_from.dispatch(type)(class_))


@type_from.register(types.UnionType)
@type_from.register(type(int | Literal[0]))
def _from_union(union: Any) -> Type:
    """Any value may be None, so that need not be said."""
    members = [member for member in typing.get_args(union) if member is not types.NoneType]
    if all(typing.get_origin(member) is Literal for member in members):
        return _of_values([value for member in members for value in typing.get_args(member)], union)
    if len(found := set(map(Type, members))) > 1:
        raise TypeMismatch(f"{shorten(union)} is several types, and an input has one; `Any` takes any JSON data")
    return found.pop()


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
