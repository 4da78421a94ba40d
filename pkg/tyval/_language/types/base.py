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
    from collections.abc import Hashable, Iterable, Mapping

    from tyval._language.types.family import Family

Kind: TypeAlias = str
"""bool, integer, float, complex, unit, str, bytes, json, register, vec, ext, handle, tensor, tuple, sum, record, list,
set or dict; `registered` for an element type that a user added; `host` for a Python object that has yet to be adapted;
`items` for one cell of a list's items; `parameter` in a generic function's heading; or a family's name."""

_MAX_LEAVES = 2**16
_MAX_RANK = 32
_MAX_DEPTH = 200
_MAX_NAME = 2**24
_SHOWN_NAME = 100
_NUMBER_DTYPES = "float", "bfloat", "int", "uint", "complex", "bcomplex"


class Constructor(NamedTuple):
    name: str
    fields: tuple[Type, ...]


@public
class Type:
    """A tyval type, from its name (`"u8"`, `"f32[N, 3]"`), a dtype, a `FloatFormat` or a Python type.

    Types are interned, so equal types are one object. `str(t)` is the short name and `t.dtype` the NumPy storage.

    >>> tv.Type(np.float32), tv.Type(list[int]), tv.Type("f32[N, 3]").element
    (Type('f32'), Type('list[i64]'), Type('f32'))
    """

    __slots__ = (
        "__weakref__", "_declares", "_depth", "_family", "_is_built_in", "_leaves", "_meant", "_members", "_nests",
        "_parameters", "_physical", "_storage", "bits", "constructors", "element", "fields", "format", "has_tensor",
        "kind", "name", "part", "shape", "signed",
    )  # fmt: skip

    name: str
    """The short name, such as "f32[N, 3]"."""
    kind: Kind
    """What sort of type it is, such as "integer", "float", "str", "record", "list" or "tensor"."""
    bits: int
    """The logical width of a number, a bool or a register; otherwise 0."""
    signed: bool
    """For a number, whether it has a sign."""
    format: FloatFormat | None
    """A float's format; otherwise None."""
    part: Type
    """A complex type's real type, a vec's element, a register's lane or a collection's item; or the type itself."""
    element: Type
    """A tensor's element; otherwise the type itself."""
    shape: Shape
    """Empty for all but tensors."""
    fields: tuple[Type, ...]
    """The types of a tuple's fields."""
    constructors: tuple[Constructor, ...]
    """A sum's constructors."""
    has_tensor: bool
    """Whether it is or holds a tensor."""
    _members: Mapping[str, Type]
    """A record's fields."""
    _nests: bool
    """Whether it is or holds a record or a collection."""
    _declares: bool
    """Whether it is or holds a sum or a registered type, whose name a program must be told."""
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
            case "record":
                return Type._restore, (self.kind, dict(self._members))
            case "list" | "set" | "dict":
                return Type._restore, (self.kind, self.part)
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
            case "record":
                return record_of(first)
            case "list" | "set" | "dict":
                return collection_of(kind, first)
        return registered(first, *rest)


@functools.singledispatch
def type_from(spec: object) -> Type:
    """What `Type(spec)` gives. The modules that know names, dtypes and classes register what they can read."""
    raise TypeMismatch(f"expected a type's name, a dtype, a FloatFormat or a Python scalar type, got {shorten(spec)}")


@functools.lru_cache(maxsize=256)
def _dtype_of(element: Type) -> np.dtype[Any]:
    storage = element._storage
    if isinstance(storage, str) and storage.startswith(_NUMBER_DTYPES) and not hasattr(np, storage):
        # Importing ml_dtypes can take longer than importing NumPy, so it waits until one of its types is wanted.
        import ml_dtypes

        if (storage := getattr(ml_dtypes, storage, None)) is None:
            raise UnsupportedError(f"arrays of {element} need a newer ml_dtypes than {ml_dtypes.__version__}")
    dtype: np.dtype[Any] = np.dtype(storage)
    return dtype


_interned: weakref.WeakValueDictionary[Hashable, Type] = weakref.WeakValueDictionary()
_interning = ProcessLock()
_NO_MEMBERS: Mapping[str, Type] = {}


def define(name: str, kind: Kind, storage: object = "O", **attributes: object) -> Type:
    """A new descriptor. `storage` is what `np.dtype` takes, or the name of one of ml_dtypes' types."""
    made = object.__new__(Type)
    made.name, made.kind, made._storage = name, kind, storage
    made.bits, made.signed, made.format, made.has_tensor = 0, False, None, False
    made.part = made.element = made._physical = made._meant = made
    made._family, made._parameters, made._is_built_in = None, (), False
    made.shape = made.fields = made.constructors = ()
    made._leaves, made._depth, made._members, made._nests = 1, 0, _NO_MEMBERS, False
    for attribute, value in attributes.items():
        setattr(made, attribute, value)
    inner = parts_of(made) if made.element is made else (made.element,)
    made._declares = kind in ("sum", "registered") or any(part._declares for part in inner)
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
    made._nests = element._nests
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


def record_of(members: Mapping[str, Type]) -> Type:
    """Unlike a tuple, it stays one element in a tensor."""
    if found := _interned.get(key := ("record", *members.items())):
        return found
    attributes = _nested(members.values(), "a record's field")
    name = "{" + ", ".join(f"{field_name(name)}: {type_.name}" for name, type_ in members.items()) + "}"
    if any(type_._physical is not type_ for type_ in members.values()):
        attributes["_physical"] = record_of({name: type_._physical for name, type_ in members.items()})
    return intern(key, define(name, "record", _members=dict(members), **attributes))


def field_name(name: str) -> str:
    """As a record's type spells it."""
    return name if name.isascii() and name.isidentifier() else "`" + name.replace("`", "``") + "`"


def list_of(item: Type) -> Type:
    return collection_of("list", item)


def dict_of(key: Type, value: Type) -> Type:
    return collection_of("dict", tuple_of((key, value)))


def collection_of(kind: Kind, item: Type) -> Type:
    """A list; a set, which is a list of distinct items; or a dict, which is a list of pairs with distinct keys."""
    if found := _interned.get((kind, item)):
        return found
    attributes = _nested([item], f"a {kind}'s item")
    attributes["_leaves"] = _bounded(1 + _count_cells(item), attributes["_depth"])
    if kind != "list" and not is_key(key := item.fields[0] if kind == "dict" else item):
        role = "a dict's keys" if kind == "dict" else "a set's items"
        raise TypeMismatch(f"{role} are {KEYS}, not {brief(key)}", source=key)
    if kind != "list" or item._physical is not item:
        attributes["_physical"] = list_of(item._physical)
    name = f"{kind}[{item.name[1:-1] if kind == 'dict' else item.name}]"
    return intern((kind, item), define(name, kind, part=item, **attributes))


KEYS = "bools, numbers of a byte or more that are not complex or narrow, text, times, or tuples of a few of those"
_MOST_KEY_LEAVES = 12
_KEY_KINDS = "bool", "str", "bytes", "unit", "parameter"


def is_key(type_: Type) -> bool:
    """Whether the kernels for lists can tell values of the type apart, and put them in order."""
    type_ = type_._physical
    if type_.kind == "tuple":
        return type_._leaves <= _MOST_KEY_LEAVES and all(map(is_key, type_.fields))
    is_whole_bytes = type_.kind == "integer" and type_.bits >= 8
    return is_whole_bytes or type_.kind in _KEY_KINDS or type_.name in ("f32", "f64")


def items_of(leaf: Type) -> Type:
    """One leaf of each item of a list, end to end. Only plans have these."""
    leaf = leaf._physical
    return _interned.get(("items", leaf)) or intern(("items", leaf), define(f"<{leaf} items>", "items", part=leaf))


def parts_of(type_: Type) -> tuple[Type, ...]:
    """The types that a value of a type with no axes is made of."""
    if type_.kind == "sum":
        return tuple([field for constructor in type_.constructors for field in constructor.fields])
    return (type_.part,) if is_collection(type_) else type_.fields or tuple(type_._members.values())


def is_collection(type_: Type) -> bool:
    return type_.kind in ("list", "set", "dict")


def is_nested(type_: Type) -> bool:
    return type_.kind in ("record", "list", "set", "dict")


def _count_cells(type_: Type) -> int:
    """See `leaves.cell_types`."""
    if is_collection(type_):
        return 1 + type_._leaves
    return 1 + (type_.kind not in ("tuple", "record", "unit")) + sum(map(_count_cells, parts_of(type_)))


def _nested(parts: Iterable[Type], role: str) -> dict[str, Any]:
    parts = list(parts)
    for part in parts:
        if part.has_tensor or part.kind == "registered":
            hint = "; a list has any length, as in list[f64]" * part.has_tensor
            raise TypeMismatch(f"{role} cannot be {brief(part)}{hint}", source=part)
    return _aggregate(parts, nests=True)


def custom_float(format_: FloatFormat) -> Type:
    """The type of a user's format, stored as unsigned codes."""
    bias = str(format_.bias).replace("-", "n")
    name = f"float_e{format_.exponent_bits}m{format_.mantissa_bits}_b{bias}_{format_.encoding}"
    storage = "u1" if format_.bits <= 8 else "u2" if format_.bits <= 16 else "u4"
    return intern(format_, define(name, "float", storage, bits=format_.bits, signed=True, format=format_))


def registered(name: str, storage: np.dtype[Any]) -> Type:
    """An element type whose meaning an `Interpreter` supplies."""
    return intern(("registered", name, storage), define(name, "registered", storage))


def type_parameter(name: str) -> Type:
    return intern(("parameter", name), define(name, "parameter"))


def has_parameters(type_: Type) -> bool:
    element = type_.element
    return element.kind == "parameter" or (element.kind != "sum" and any(map(has_parameters, set(parts_of(element)))))


def _physical_fields(fields: tuple[Type, ...]) -> tuple[Type, ...]:
    return tuple([field._physical for field in fields])


def _aggregate(fields: Iterable[Type], nests: bool = False) -> dict[str, Any]:
    """Aggregates are flattened when they are lowered, so their size is bounded here."""
    leaves, depth, has_tensor, spelled = 1, 0, False, 0
    for field in fields:
        leaves += field._leaves
        depth = max(depth, field._depth + 1)
        has_tensor |= field.has_tensor
        nests |= field._nests
        spelled += len(field.name)
    if nests and spelled > _MAX_NAME:
        raise LimitError(f"a type may take {_MAX_NAME} characters to spell", field="nesting")
    return {"_leaves": _bounded(leaves, depth), "_depth": depth, "has_tensor": has_tensor, "_nests": nests}


def _bounded(leaves: int, depth: int) -> int:
    if leaves > _MAX_LEAVES or depth > _MAX_DEPTH:
        raise LimitError(f"a type may have {_MAX_LEAVES} parts, nested {_MAX_DEPTH} deep", field="nesting")
    return leaves
