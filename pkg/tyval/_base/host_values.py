"""Python's side of the values that have no built-in counterpart, and of a program's payload."""

from __future__ import annotations

import collections
import functools
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from tyval._base.public import public
from tyval._base.status import Status

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping


@public
class Variant:
    """A value of a sum type: its constructor's `name`, and its `fields`."""

    __slots__ = __match_args__ = ("name", "fields")

    def __init__(self, name: str, /, *fields: Any) -> None:
        self.name = name
        """The constructor's name."""
        self.fields = fields
        """The values that the constructor was given."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Variant) and (self.name, self.fields) == (other.name, other.fields)

    def __hash__(self) -> int:
        return hash((self.name, self.fields))

    def __reduce__(self) -> tuple[Any, ...]:
        return Variant, (self.name, *self.fields)

    def __repr__(self) -> str:
        return f"Variant({', '.join(map(repr, (self.name, *self.fields)))})"


class JsonString(str):
    """Text that is a JSON string already. A `json` input takes it as it is, where it would parse any other `str`."""

    __slots__ = ()


@public
class Ext:
    """A host value of type `ext`. A program sees only its `text` (by default `str(value)`) and `json` (the text)."""

    __slots__ = ("json", "text", "value")

    def __init__(self, value: Any, /, text: str | None = None, json: Any = ...) -> None:
        if not isinstance(text, str | None):
            raise TypeError(f"the text form must be a str, not {type(text).__name__}")
        self.value = value
        """The host's own object, which no program looks into."""
        self.text = str(value) if text is None else text
        """What it is as a `str`."""
        self.json = self.text if json is ... else json
        """What it is as `json`."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ext) and (self.value, self.text, self.json) == (other.value, other.text, other.json)

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return f"Ext({self.value!r})"


@public
class Flagged(NamedTuple):
    """What a payload call returns to raise flags with its result."""

    result: Any
    """The call's result."""
    status: Status
    """The flags that the call raises."""


class TypedCall:
    """One of a program's `functions`. It travels among the payload's calls, and its annotations declare it."""

    __slots__ = ("__weakref__", "function")

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.function(*args, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        return Payload._typed_call, (self.function,)


@public
class Payload:
    """Values for a program's `extern` names, and implementations for its `extern fn`s.

    A call receives NumPy arrays and Python scalars, and returns its result or a `Flagged`.
    Arrays are used where they lie, not copied; leave them unchanged while a program has them.

    >>> tv.evaluate("extern rate: f64; 100 * rate", payload=tv.Payload({"rate": 0.25}))
    25.0
    """

    __slots__ = ("_calls", "_constants")

    def __init__(
        self, constants: Mapping[str, Any] | None = None, calls: Mapping[str, Callable[..., Any]] | None = None
    ) -> None:
        self._constants = {} if constants is None else dict(constants)
        self._calls = {} if calls is None else dict(calls)
        for name, call in self._calls.items():
            if not callable(call):
                raise TypeError(f"the payload's call {name!r} is not callable")

    @property
    def constants(self) -> Mapping[str, Any]:
        """The value of each `extern`, by name."""
        return MappingProxyType(self._constants)

    @property
    def calls(self) -> Mapping[str, Callable[..., Any]]:
        """The implementation of each `extern fn`, by name."""
        return MappingProxyType(self._calls)

    def __reduce__(self) -> tuple[Any, ...]:
        return Payload, (self._constants, self._calls)

    @classmethod
    def _typed_call(cls, function: Callable[..., Any]) -> TypedCall:
        """Pickles name this method."""
        return TypedCall(function)

    @classmethod
    def _named_tuple(cls, fields: tuple[str, ...], items: Iterable[Any]) -> tuple[Any, ...]:
        """Pickles name this method."""
        return named_tuple(fields, items)

    def __repr__(self) -> str:
        return f"<Payload with constants {list(self._constants)} and calls {list(self._calls)}>"


def named_tuple(fields: tuple[str, ...], items: Iterable[Any]) -> tuple[Any, ...]:
    """One that pickles, as the host's own class may not."""
    return tuple.__new__(_class_with(fields), items)


@functools.lru_cache(maxsize=256)
def _class_with(fields: tuple[str, ...]) -> type[tuple[Any, ...]]:
    members = {"_fields": fields, "__reduce__": lambda self: (Payload._named_tuple, (fields, tuple(self)))}
    return type("Row", (collections.namedtuple("Row", fields, rename=True),), {"__slots__": (), **members})
