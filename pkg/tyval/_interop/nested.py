"""Records and collections, between Python's values and leaves. The work on each value is in `_core/values/nested`."""

from __future__ import annotations

import collections
import enum
import functools
import sys
from collections import abc
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tyval._base.errors import ConversionError, Error, shorten
from tyval._base.headroom import with_headroom
from tyval._base.host_values import Ext, Variant
from tyval._core.values.nested import Layout, Part
from tyval._core.values.value import Box, describe
from tyval._interop.forms import is_missing
from tyval._interop.libraries import known
from tyval._language.types.base import Type, brief, is_collection, parts_of, tuple_of
from tyval._language.types.family import FAMILIES, levels_of
from tyval._language.types.leaves import cell_types, leaf_types
from tyval._language.types.scalars import UNIT, takes_last_axis

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence

    AdapterTo = Callable[[Type], Callable[[Any], tuple[Any, int]]]
    """For a scalar type, what gives an object's value and flags."""
    Place = Sequence[int | tuple[Any]]
    """For each collection around a value, its position or, in a tuple, its key."""

_SCALARS = (int, float, complex, str, bytes, bytearray, memoryview, np.generic, enum.Enum, Box, Ext)
_ITERABLES = (list, tuple, range, collections.deque, abc.ValuesView, abc.KeysView)
_KINDS = {"record": "a mapping, a dataclass or a model", "dict": "a mapping", "sum": "a Variant"}


class _Guide:
    """What the compiled reader asks of one place in a type. A message shows scalars, and only the class of the rest."""

    def __init__(self, type_: Type, path: tuple[str | None, ...], adapter_to: AdapterTo | None) -> None:
        self._type, self._path, self._adapter_to = type_, path, adapter_to

    def _error(self, message: str, place: Place) -> ConversionError:
        steps = iter([shorten(step[0]) if isinstance(step, tuple) else step for step in place])
        path = "".join(f"[{next(steps)}]" if step is None else step for step in self._path)
        return ConversionError(f"input {path!r}: {message}" if path else message)

    def refuse(self, given: Any, place: Place) -> None:
        """Unless it stands for None."""
        if not (is_missing(given) or (type(given) is float and given != given)):
            wanted = _KINDS.get(self._type.kind) or brief(self._type)
            raise self._error(f"expected {wanted}, got {_shown(given)}", place)

    def refuse_property(self, given: Any, place: Place) -> None:
        raise self._error(f"in {type(given).__name__} this is a property, and only declared fields are read", place)

    def adapted(self, given: Any, place: Place) -> tuple[Any, int]:
        is_number = self._type.kind in ("float", "complex")
        if is_missing(given) or (type(given) is float and given != given and not is_number):
            return None, 0
        if not (_is_scalar(given) or (takes_last_axis(self._type) and type(given) in (list, tuple, np.ndarray))):
            self.refuse(given, place)
        assert self._adapter_to is not None
        try:
            return self._adapter_to(self._type)(given)
        except Error as error:
            raise self._error(error.message, place) from None

    def listed(self, given: Any, place: Place) -> list[Any] | None:
        if self._type.kind == "dict" and isinstance(given, abc.Mapping):
            return list(given.items())
        if isinstance(given, np.ndarray) and given.ndim:
            # NumPy would give the finest times as bare numbers.
            return list(given) if given.dtype.kind in "mMV" else given.tolist()
        if known(given)[1] in ("Series", "Array", "ChunkedArray"):
            return given.to_pylist() if hasattr(given, "to_pylist") else given.to_list()  # type: ignore[no-any-return]
        if isinstance(given, _ITERABLES) or (self._type.kind == "set" and isinstance(given, abc.Set)):
            if isinstance(given, range) and given[2**31 : 2**31 + 1]:
                raise MemoryError
            return list(given)
        self.refuse(given, place)
        return None


def _is_scalar(given: object) -> bool:
    classes = tuple([family.python_class for family in FAMILIES.values() if family.python_class])
    return isinstance(given, _SCALARS + classes)


def _shown(given: object) -> str:
    name = type(given).__name__
    if type(given) is Variant:
        return f"the constructor {shorten(given.name)}"
    if type(given) in (list, tuple):
        return f"a {name} of {len(given)}"  # type: ignore[arg-type]
    return f"the {name} {shorten(given)}" if type(given) in (bool, int, float, str, bytes) else f"a {name}"


def _part(type_: Type, name: str, first: int, path: tuple[str | None, ...], make: _Making) -> Part:
    """`first` is its first cell among those of the innermost collection."""
    cells, depth, guide = cell_types(type_), path.count(None), _Guide(type_, path, make.adapter_to)
    parts: list[Part] = []
    if is_collection(type_):
        sizes = [describe(cell).size for cell in cell_types(type_.part)]
        item = _part(type_.part, "", 0, (*path, None), make._replace(is_entry=type_.kind == "dict"))
        kind = "list" if type_.kind == "set" and make.keeps_order else type_.kind
        return Part(kind, name, first, depth, len(cells), (item,), None, sizes, guide)
    at = first + 1 + (type_.kind == "sum")
    for constructor, fields in type_.constructors:
        # Its fields are read as a tuple's, which has no cell of its own here.
        own = tuple_of(fields) if fields else UNIT
        steps = [f".{constructor}[{index}]" for index in range(len(fields))]
        inner = tuple(_parts(fields, steps, [""] * len(fields), at, path, make))
        parts.append(Part("tuple", constructor, first, depth, 0, inner, None, (), _Guide(own, path, None)))
        at += sum(len(cell_types(field)) for field in fields)
    if type_.kind in ("record", "tuple"):
        names = list(type_._members) or [""] * len(type_.fields)
        steps = [
            f".{name}" if type_._members else f"[{index}]" * (not make.is_entry) for index, name in enumerate(names)
        ]
        parts += _parts(parts_of(type_), steps, names, at, path, make._replace(is_entry=False))
    is_scalar = type_.kind not in ("record", "tuple", "sum")
    made = Part(
        type_.kind, name, first, depth, len(cells), tuple(parts), describe(type_) if is_scalar else None, (), guide
    )
    return made.with_codes(levels.codes) if (levels := levels_of(type_)) else made


def _parts(
    types: Sequence[Type],
    steps: Sequence[str],
    names: Sequence[str],
    at: int,
    path: tuple[str | None, ...],
    make: _Making,
) -> Iterator[Part]:
    for type_, step, name in zip(types, steps, names, strict=True):
        yield _part(type_, sys.intern(name), at, (*path, step), make)
        at += len(cell_types(type_))


class _Making(NamedTuple):
    adapter_to: AdapterTo | None
    keeps_order: bool
    is_entry: bool = False
    """Whether the part is a dict's pair, which a path does not mention."""


@functools.lru_cache(maxsize=256)
def layout_of(
    type_: Type,
    name: str = "",
    adapter_to: AdapterTo | None = None,
    *,
    physical: bool = False,
    keeps_order: bool = False,
) -> Layout:
    """Only one with `adapter_to` can read. `name` starts the paths in its messages.

    The cells outside any list are of `physical` types if asked. With `keeps_order`, a set is written as a list.
    """
    root = with_headroom(lambda: _part(type_, "", 0, (name,), _Making(adapter_to, keeps_order)))
    return Layout(root, tuple([describe(cell._physical if physical else cell) for cell in cell_types(type_)]))


def leaves_from_cells(cells: Sequence[Any], type_: Type) -> list[Any]:
    remaining, is_there, leaves = iter(cells), False, []
    for leaf in leaf_types(type_):
        is_there = is_there if leaf.kind == "items" else next(remaining)
        value = () if leaf is UNIT else next(remaining)
        leaves.append(value if is_there else None)
    return leaves


def value_from_leaves(leaves: Sequence[Any], type_: Type, keeps_order: bool = False) -> Any:
    cells: list[Any] = []
    for leaf, leaf_type in zip(leaves, leaf_types(type_), strict=True):
        cells += [leaf is not None] * (leaf_type.kind != "items") + [leaf] * (leaf_type is not UNIT)
    return layout_of(type_, keeps_order=keeps_order).value_of(cells)
