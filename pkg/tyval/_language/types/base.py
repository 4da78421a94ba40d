"""`Type`, the interned descriptor that every part of tyval shares."""

from __future__ import annotations

import functools
import weakref
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from tyval._base.errors import LimitError, TypeMismatch, UnsupportedError, shorten
from tyval._base.locks import ProcessLock
from tyval._base.public import public
from tyval._language.types import dims
from tyval._language.types.dims import Shape, shape_text
from tyval._language.types.formats import FloatFormat

if TYPE_CHECKING:
    from collections.abc import Hashable, Iterable

    from tyval._language.types.family import Family

Kind: TypeAlias = str
"""bool, integer, float, complex, unit, str, bytes, json, register, vec, ext, handle, tensor, tuple or sum; `registered`
for an element type that a user added; `host` for a Python object that has yet to be adapted; or a family's name."""

_MAX_LEAVES = 2**16
_MAX_RANK = 32
_MAX_DEPTH = 200
_SHOWN_NAME = 100


class Constructor(NamedTuple):
    name: str
    fields: tuple[Type, ...]


@public
class Type:
    """A tyval type, from its name (`"u8"`, `"f32[N, 3]"`), a dtype, a `FloatFormat` or a Python type.

    Types are interned, so equal types are one object. `str(t)` is the short name and `t.dtype` the NumPy storage.
    """

    __slots__ = (
        "__weakref__", "_depth", "_family", "_is_built_in", "_leaves", "_meant", "_parameters", "_physical", "_storage",
        "bits", "constructors", "element", "fields", "format", "has_tensor", "kind", "name", "part", "shape", "signed",
    )  # fmt: skip

    name: str
    kind: Kind
    bits: int
    """The logical width of a number, a bool or a register; otherwise 0."""
    signed: bool
    format: FloatFormat | None
    part: Type
    """A complex type's real type, a vec's element or a register's lane; otherwise the type itself."""
    element: Type
    """A tensor's element; otherwise the type itself."""
    shape: Shape
    """Empty for all but tensors."""
    fields: tuple[Type, ...]
    constructors: tuple[Constructor, ...]
    has_tensor: bool
    _physical: Type
    """What the engine works on. For a logical type, or one that holds any, that is another type."""
    _family: Family | None
    _parameters: tuple[Any, ...]
    """A logical type's unit, scale or the like."""
    _meant: Type
    """For the way in which another library stores a logical type, that type; otherwise the type itself."""
    _is_built_in: bool
    """Whether it is one of the fixed set that lives for good."""
    _storage: Any
    _leaves: int
    _depth: int

    def __new__(cls, spec: object) -> Type:
        return spec if isinstance(spec, Type) else type_from(spec)

    @property
    def dtype(self) -> np.dtype[Any]:
        """How NumPy stores one element."""
        return _dtype_of(self.element)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"Type({self.name!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        match self.kind:
            case "tensor":
                return Type._restore, (self.kind, self.element, *map(dims.to_plain, self.shape))
            case "tuple":
                return Type._restore, (self.kind, *self.fields)
            case "sum":
                return Type._restore, (self.kind, self.name, *map(tuple, self.constructors))
            case "registered":
                return Type._restore, (self.kind, self.name, self._storage)
        return Type, (self.name,)

    @classmethod
    def _restore(cls, kind: Kind, first: Any, *rest: Any) -> Type:
        """For the types that a name alone may not give."""
        match kind:
            case "tensor":
                return tensor_of(first, tuple(map(dims.from_plain, rest)))
            case "tuple":
                return tuple_of((first, *rest))
            case "sum":
                return sum_of(first, map(Constructor._make, rest))
        return registered(first, *rest)


@functools.singledispatch
def type_from(spec: object) -> Type:
    """What `Type(spec)` gives. The modules that know names, dtypes and classes register what they can read."""
    raise TypeMismatch(f"expected a type's name, a dtype, a FloatFormat or a Python scalar type, got {shorten(spec)}")


@functools.lru_cache(maxsize=256)
def _dtype_of(element: Type) -> np.dtype[Any]:
    storage = element._storage
    if isinstance(storage, str) and storage.startswith(("float", "bfloat", "int", "uint")) and not hasattr(np, storage):
        # Importing ml_dtypes can take longer than importing NumPy, so it waits until one of its types is wanted.
        import ml_dtypes

        if (storage := getattr(ml_dtypes, storage, None)) is None:
            raise UnsupportedError(f"arrays of {element} need a newer ml_dtypes than {ml_dtypes.__version__}")
    dtype: np.dtype[Any] = np.dtype(storage)
    return dtype


_interned: weakref.WeakValueDictionary[Hashable, Type] = weakref.WeakValueDictionary()
_interning = ProcessLock()


def define(name: str, kind: Kind, storage: object = "O", **attributes: object) -> Type:
    """A new descriptor. `storage` is what `np.dtype` takes, or the name of one of ml_dtypes' types."""
    made = object.__new__(Type)
    made.name, made.kind, made._storage = name, kind, storage
    made.bits, made.signed, made.format, made.has_tensor = 0, False, None, False
    made.part = made.element = made._physical = made._meant = made
    made._family, made._parameters, made._is_built_in = None, (), False
    made.shape = made.fields = made.constructors = ()
    made._leaves, made._depth = 1, 0
    for attribute, value in attributes.items():
        setattr(made, attribute, value)
    return made


def intern(key: Hashable, made: Type) -> Type:
    with _interning.lock:
        return _interned.setdefault(key, made)


def interned(key: Hashable) -> Type | None:
    return _interned.get(key)


def brief(type_: Type) -> str:
    """A type's name for a message. An enum's may be of any length."""
    return type_.name if len(type_.name) <= _SHOWN_NAME else f"{type_.name[: _SHOWN_NAME - 4]}...)"


def tensor_of(element: Type, shape: Shape) -> Type:
    """What a value of type `element` becomes when there is one for each index of `shape`.

    An empty shape changes nothing, a tensor gains leading axes, and a tuple becomes a tuple of tensors.
    """
    if not shape:
        return element
    key = (element, shape)
    if found := _interned.get(key):
        return found
    if element.kind == "tuple":
        return tuple_of(tensor_of(field, shape) for field in element.fields)
    if element.kind == "tensor":
        return tensor_of(element.element, shape + element.shape)
    if len(shape) > _MAX_RANK:
        raise LimitError(f"a tensor has at most {_MAX_RANK} axes, not {len(shape)}", field="nesting")
    name = element.name + shape_text(shape)
    made = define(name, "tensor", element=element, shape=shape, has_tensor=True, _leaves=element._leaves)
    if element._physical is not element:
        made._physical = tensor_of(element._physical, shape)
    return intern(key, made)


def tuple_of(fields: Iterable[Type]) -> Type:
    """A tuple of one field or more."""
    fields = tuple(fields)
    if found := _interned.get(fields):
        return found
    attributes = _aggregate(fields)
    name = "(" + ", ".join(field.name for field in fields) + "," * (len(fields) == 1) + ")"
    if (physical := _physical_fields(fields)) != fields:
        attributes["_physical"] = tuple_of(physical)
    return intern(fields, define(name, "tuple", fields=fields, **attributes))


def sum_of(name: str, constructors: Iterable[Constructor]) -> Type:
    constructors = tuple(constructors)
    attributes = _aggregate([field for constructor in constructors for field in constructor.fields])
    physical = tuple([Constructor(each.name, _physical_fields(each.fields)) for each in constructors])
    if physical != constructors:
        attributes["_physical"] = sum_of(name, physical)
    return intern((name, constructors), define(name, "sum", constructors=constructors, **attributes))


def custom_float(format_: FloatFormat) -> Type:
    """The type of a user's format, stored as unsigned codes."""
    bias = str(format_.bias).replace("-", "n")
    name = f"float_e{format_.exponent_bits}m{format_.mantissa_bits}_b{bias}_{format_.encoding}"
    storage = "u1" if format_.bits <= 8 else "u2" if format_.bits <= 16 else "u4"
    return intern(format_, define(name, "float", storage, bits=format_.bits, signed=True, format=format_))


def registered(name: str, storage: np.dtype[Any]) -> Type:
    """An element type whose meaning an `Interpreter` supplies."""
    return intern(("registered", name, storage), define(name, "registered", storage))


def _physical_fields(fields: tuple[Type, ...]) -> tuple[Type, ...]:
    return tuple([field._physical for field in fields])


def _aggregate(fields: Iterable[Type]) -> dict[str, Any]:
    """Aggregates are flattened when they are lowered, so their size is bounded here."""
    leaves, depth, has_tensor = 1, 0, False
    for field in fields:
        leaves += field._leaves
        depth = max(depth, field._depth + 1)
        has_tensor |= field.has_tensor
    if leaves > _MAX_LEAVES or depth > _MAX_DEPTH:
        raise LimitError(f"a type may have {_MAX_LEAVES} parts, nested {_MAX_DEPTH} deep", field="nesting")
    return {"_leaves": leaves, "_depth": depth, "has_tensor": has_tensor}
