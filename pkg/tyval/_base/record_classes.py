"""Classes that declare their fields: dataclasses, named tuples, and those of attrs, pydantic and msgspec.

All are known by what they leave on the class, so none of those libraries is imported.
"""

from __future__ import annotations

import functools
import types
from collections.abc import Mapping
from typing import Any

# How `fields.pxd` reads a field of an instance.
ABSENT, ATTRIBUTE, POSITION, KEY, COMPUTED, NO_RECORD = range(6)
_UNSET = object()


def class_attribute(class_: type, name: str, default: Any = None) -> Any:
    """As it stands in the class, with no descriptor or metaclass asked."""
    return next((vars(base)[name] for base in class_.__mro__ if name in vars(base)), default)


def declared_fields(class_: type) -> tuple[str, ...] | None:
    """The names, in order; None for any other class."""
    return _declared_fields(class_)


@functools.lru_cache(maxsize=512)
def _declared_fields(class_: type) -> tuple[str, ...] | None:
    if issubclass(class_, tuple):
        return names if isinstance(names := class_attribute(class_, "_fields"), tuple) else None
    if class_attribute(class_, "__dataclass_fields__") is not None:
        import dataclasses

        return tuple([field.name for field in dataclasses.fields(class_)])  # type: ignore[arg-type]
    if (fields := class_attribute(class_, "__attrs_attrs__")) is not None:
        return tuple([field.name for field in fields])
    for holder in "__pydantic_fields__", "model_fields", "__fields__", "__struct_fields__":
        if isinstance(fields := class_attribute(class_, holder), dict | tuple):
            return tuple(fields)
    return None


def has_members(class_: type) -> bool:
    """Whether its instances are objects as JSON data."""
    return declared_fields(class_) is not None or class_ is types.SimpleNamespace or issubclass(class_, Mapping)


def way_to_read(class_: type, name: str) -> tuple[int, int]:
    """One of the ways above, and for a named tuple the field's position."""
    declared = declared_fields(class_)
    if declared is None and class_ is not types.SimpleNamespace:
        return KEY if issubclass(class_, Mapping) else NO_RECORD, 0
    if declared is not None and name in declared and issubclass(class_, tuple):
        return POSITION, declared.index(name)
    held = class_attribute(class_, name, _UNSET)
    is_computed = hasattr(type(held), "__get__") and not isinstance(held, types.MemberDescriptorType)
    if declared is not None and name not in declared:
        # None would pass for the property's value.
        return COMPUTED if is_computed and not callable(held) else ABSENT, 0
    return COMPUTED if is_computed else ATTRIBUTE, 0
