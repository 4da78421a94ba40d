"""Logical types: a name and parameters over a physical type, which is all that the engine sees.

A `Family` is all the types of one kind. Each is a module of `_language/families`, which overrides what it needs here.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from tyval._base.errors import TypeMismatch
from tyval._language.types.base import Type, define, intern
from tyval._language.types.scalars import SCALARS

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from tyval._language.types.levels import Levels

    Steps = Sequence[Callable[[Any], Any]]

FAMILIES: dict[str, Family] = {}


class Conversion(NamedTuple):
    """An adapter from or to a logical type."""

    adapter_class: Literal["A", "B"]
    becomes: str | Callable[..., Any]
    """The row that converts the physical value, or a `Rewrite`."""
    is_lossless: bool = False


class PythonForm(NamedTuple):
    """How a Python object becomes a physical value, and back. Built-in callables as steps keep Python out of loops.

    A step of `store` raises a TypeError, a ValueError or an ArithmeticError for an object that the type does not hold.
    """

    class_: type
    store: Steps
    load: Steps


class Family:
    kind: str
    """The name of its types, before their parameters."""
    python_class: type | None = None
    """Whose instances `type_of` is asked about."""
    is_exact_number = False
    """Whether integers join its types, and literals by their digits. It then has `type_with_digits`."""

    def register(self) -> None:
        FAMILIES[self.kind] = self

    def define(self, physical: Type, *parameters: Any, dtype: object = "O", name: str | None = None) -> Type:
        """The type with these parameters. `dtype` is that of the arrays that NumPy's users give and get."""
        name = name or self.kind + f"({', '.join(map(repr, parameters))})" * bool(parameters)
        made = define(name, self.kind, dtype, _physical=physical, _family=self, _parameters=parameters)
        made = intern((self, parameters), made)
        if not parameters:
            made._is_built_in, SCALARS[name] = True, made
        return made

    def type_for(self, parameters: Sequence[object]) -> Type:
        """The type that is written with these: numbers and text, of which a bare name is text too."""
        if parameters:
            raise TypeMismatch(f"{self.kind} takes no parameters")
        return SCALARS[self.kind]

    def type_with_digits(self, before: int, after: int) -> Type:
        """The least type for numbers with so many digits around the point."""
        raise NotImplementedError

    def counts_in_one(self, type_: Type) -> int:
        """Where the family's types count in different units, each a multiple of the finer ones. Otherwise 0."""
        return 0

    def common_type(self, left: Type, right: Type) -> Type | None:
        """For two different types, of which at least one is the family's."""
        return None

    def conversion(self, source: Type, target: Type) -> Conversion | None:
        """Likewise. `source` may be `stored`, and `target` is then what it means."""
        return None

    def way_out(self, left: Type, right: Type) -> str:
        """The end of the message for two types that do not meet, if there is something to say."""
        return ""

    def range_of(self, type_: Type) -> str:
        """For the message when a value is out of it."""
        return "it is out of range"

    def python_form(self, type_: Type) -> PythonForm:
        raise NotImplementedError

    def steps_for_subclass(self, type_: Type, value: Any) -> Steps | None:
        """In the place of `PythonForm.store`, if `load` may give an instance of this subclass."""
        return None

    def to_physical(self, type_: Type, value: Any) -> Any:
        """For an instance of `python_class` or of a subclass. It raises what `PythonForm.store` does."""
        return _through(self.python_form(type_).store, value)

    def type_of(self, value: Any) -> Type | None:
        """For an instance of `python_class`."""
        return SCALARS[self.kind]

    def is_stored_strictly(self, type_: Type) -> bool:
        """Whether `PythonForm.store` refuses every object for which `type_of` gives another type."""
        return not type_._parameters

    def type_of_column(self, values: Sequence[Any]) -> Type | None:
        """For some instances of `python_class`, each of which has a type."""
        return self.type_of(values[0])

    def source_for(self, class_: type, declared: Type) -> Type | None:
        """What instances of a subclass of `python_class` are, for an input of this type."""
        return None

    def levels(self, type_: Type) -> Levels | None:
        """For a type that is text with a fixed set of values. It serves wherever `str` does."""
        return None

    def from_text(self, type_: Type, text: str) -> Any:
        """The Python value of a literal; or a ValueError that says what is wrong with it."""
        raise NotImplementedError

    def types_for_comparing(self, type_: Type) -> Sequence[Type]:
        """Those to read a literal in, if it is compared with a value of a type that cannot hold it."""
        return ()

    def to_text(self, type_: Type, value: Any) -> str:
        """What `from_text` reads back."""
        return str(value)

    def from_dtype(self, dtype: np.dtype[Any]) -> Type | None:
        """What a NumPy array's bytes are, if it is of this family. It may be `stored`."""
        return None

    def to_numpy(self, type_: Type, physical: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        """Physical values as an array of the type's dtype."""
        if type_.dtype != object:
            return physical.astype(type_.dtype)
        for step in self.python_form(type_).load:
            physical = np.asarray(np.frompyfunc(step, 1, 1)(physical))
        return physical

    def from_pandas(self, dtype: Any) -> Type | None:
        """The same for one of pandas' own dtypes, whose array holds NumPy's times."""
        return None

    def to_pandas(self, type_: Type, physical: np.ndarray[Any, Any], mask: np.ndarray[Any, Any] | None) -> Any:
        """An array in pandas' dtype for the type; or None, for one of Python's objects."""
        return None

    def from_arrow(self, format_: str) -> Type | None:
        """The same for one of Arrow's format strings."""
        return None

    def arrow_format(self, type_: Type) -> str:
        """The format of what `arrow_values` gives."""
        raise NotImplementedError

    def arrow_values(self, type_: Type, physical: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        """Physical values of one axis, as Arrow lays them out."""
        return physical


class _Stored(Family):
    """The ways in which other libraries hold logical types. Each has one adapter, to the type that it means."""

    kind = "stored"

    def python_form(self, type_: Type) -> PythonForm:
        return PythonForm(int, (), ())


_STORED = _Stored()


def stored(meant: Type, physical: Type, *parameters: Any) -> Type:
    """The type of an input that holds values of `meant` as integers of another width or unit."""
    name = f"{meant} stored as {' '.join(map(str, (physical, *parameters)))}"
    made = define(name, "stored", _physical=physical, _family=_STORED, _parameters=parameters, _meant=meant)
    return intern((meant, physical, parameters), made)


def held_in_numpy(dtype: np.dtype[Any]) -> Type | None:
    """What the bytes of a NumPy array are, if its dtype is some family's."""
    return next(filter(None, (family.from_dtype(dtype) for family in FAMILIES.values())), None)


def held_in_pandas(dtype: Any) -> Type | None:
    return next(filter(None, (family.from_pandas(dtype) for family in FAMILIES.values())), None)


def held_in_arrow(format_: str) -> Type | None:
    return next(filter(None, (family.from_arrow(format_) for family in FAMILIES.values())), None)


def to_physical(type_: Type, value: Any) -> Any:
    """A scalar that is None or exactly of the type, as the engine holds it."""
    return type_._family.to_physical(type_, value) if type_._family and value is not None else value


def from_physical(type_: Type, value: Any) -> Any:
    return _through(type_._family.python_form(type_).load, value) if type_._family and value is not None else value


def _through(steps: Steps, value: Any) -> Any:
    for step in steps:
        value = step(value)
    return value


def presented(element: Type, physical: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """An array of physical values, in the dtype that users know for the logical type."""
    return element._family.to_numpy(element, physical) if element._family else physical


def levels_of(type_: Type) -> Levels | None:
    return type_._family.levels(type_) if type_._family else None


def source_for(class_: type, declared: Type) -> Type | None:
    return next(filter(None, (family.source_for(class_, declared) for family in FAMILIES.values())), None)


def families_of(left: Type, right: Type) -> list[Family]:
    """Those to ask about a pair of types."""
    return [family for family in (left._family, right._family) if family]


def way_out(left: Type, right: Type) -> str:
    return next(filter(None, (family.way_out(left, right) for family in families_of(left, right))), "")


def is_exact_number(type_: Type) -> bool:
    return type_._family is not None and type_._family.is_exact_number


def logical_text(value: object) -> str | None:
    """For an exact number; otherwise None."""
    is_held = any(family.is_exact_number and family.python_class is type(value) for family in FAMILIES.values())
    return str(value) if is_held else None


def conversion_between(source: Type, target: Type) -> Conversion | None:
    return next(filter(None, (family.conversion(source, target) for family in families_of(source, target))), None)


def logical_type_of(value: object) -> Type | None:
    """For a Python object that some family holds."""
    owners = (family for family in FAMILIES.values() if family.python_class and isinstance(value, family.python_class))
    return next(filter(None, (family.type_of(value) for family in owners)), None)
