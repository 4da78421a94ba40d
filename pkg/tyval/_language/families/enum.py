"""`enum('low', 'high')`: text with a fixed set of values, held as codes. The kernels are in `kernels/text/levels.c`.

`unordered('a', 'b')` is the same without an order, for categories that claim to have one and do not say which.
"""

from __future__ import annotations

import collections
import enum
import functools
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import TypeMismatch, shorten
from tyval._language.ops import Binder, Cost, Op, add_rows, order_as_physical, sig
from tyval._language.types.base import define, intern, interned, type_from
from tyval._language.types.catalog import adapter_class
from tyval._language.types.family import Conversion, Family, PythonForm, conversion_between, levels_of
from tyval._language.types.levels import Levels
from tyval._language.types.scalars import BYTES, JSON, STR, U8, U16, U32

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._language.ir.builder import NodeBuilder
    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type

_CLASSES_KEPT = 256


class _KernelLevels(Levels):
    @functools.cached_property
    def table(self) -> bytes:
        """As `levels.c` reads it."""
        texts = list(map(str.encode, self.names))
        sizes = np.fromiter(map(len, texts), np.uint64, len(texts))
        by_bytes = np.array(sorted(range(len(texts)), key=texts.__getitem__), np.uint64)
        by_size = by_bytes[np.argsort(sizes[by_bytes], kind="stable")]
        words = np.concatenate([np.array([len(texts), 0], np.uint64), sizes.cumsum(), by_size])
        return b"".join([words.tobytes(), *texts])

    @functools.cached_property
    def are_json(self) -> bool:
        import json

        try:
            # Python reads NaN and Infinity, which JSON lacks.
            collections.deque(map(json.JSONDecoder(parse_constant=int).decode, self.names), 0)
        except (ValueError, RecursionError):
            return False
        return True


class Enums(Family):
    kind = "enum"
    python_class: type | None = enum.Enum
    is_ordered = True

    def type_for(self, parameters: Sequence[Any]) -> Type:
        if not parameters or set(map(type, parameters)) != {str}:
            raise TypeMismatch(f"{self.kind} takes its levels as text, as in {self.kind}('low', 'high')")
        levels = _KernelLevels(parameters, self.is_ordered)
        if found := interned((self, (levels,))):
            return found
        if len(levels.codes) < len(parameters):
            repeated = collections.Counter(parameters).most_common(1)[0][0]
            raise TypeMismatch(f"{self.kind} has the level {shorten(repeated)} more than once")
        try:
            "".join(parameters).encode()
        except UnicodeEncodeError:
            raise TypeMismatch(f"a level of {self.kind} has a lone surrogate") from None
        # One more code than there are levels stands for any other text.
        physical = next(type_ for type_ in (U8, U16, U32) if len(parameters) < 2**type_.bits)
        return self.define(physical, levels, dtype="T", name=f"{self.kind}({', '.join(map(repr, parameters))})")

    def levels(self, type_: Type) -> Levels:
        return _levels(type_)

    def common_type(self, left: Type, right: Type) -> Type | None:
        return STR if all(type_ is STR or levels_of(type_) for type_ in (left, right)) else None

    def conversion(self, source: Type, target: Type) -> Conversion | None:
        if not levels_of(source):
            return Conversion("B", _to_code) if source in (STR, JSON) else None
        if target is STR:
            return Conversion("A", _to_text, is_lossless=True)
        if target is JSON and not _levels(source).are_json:
            return Conversion("A", _to_json_string, is_lossless=True)
        return Conversion("B", _through_text) if adapter_class(STR, target) else None

    def python_form(self, type_: Type) -> PythonForm:
        levels = _levels(type_)
        return PythonForm(str, (levels.codes.__getitem__,), (levels.names.__getitem__,))

    def to_numpy(self, type_: Type, physical: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        if physical.dtype == type_.dtype:
            return physical  # the caller's `out`
        return _levels(type_).array.take(physical.reshape(-1), mode="clip").reshape(physical.shape)

    def type_of(self, value: Any) -> Type | None:
        return self.source_for(type(value), STR)

    def source_for(self, class_: type, declared: Type) -> Type | None:
        """A member that is itself a number or the like stays one, unless an enum is asked for."""
        if not issubclass(class_, enum.Enum) or issubclass(class_, enum.Flag):
            return None
        held = type(next(iter(class_)).value)
        is_its_value = issubclass(class_, held) and held not in (str, object)
        return None if is_its_value and not levels_of(declared) else _members_of(class_)

    def from_text(self, type_: Type, text: str) -> str:
        if text not in (levels := _levels(type_)).codes:
            raise ValueError(f"it is not one of the levels; the nearest is {shorten(levels.nearest(text))}")
        return text


class Unordered(Enums):
    kind = "unordered"
    python_class = None
    is_ordered = False


class _Members(Family):
    """The members of one of Python's `Enum` classes, as a way in which its enum is stored."""

    kind = "stored"

    def conversion(self, source: Type, target: Type) -> Conversion | None:
        return Conversion("A", lambda build, node, code: code) if target is source._meant else None

    def python_form(self, type_: Type) -> PythonForm:
        members, codes = type_._parameters
        # A member's own hash is computed in Python.
        return PythonForm(type(members[0]), (operator.attrgetter("_name_"), codes.__getitem__), (members.__getitem__,))

    def to_text(self, type_: Type, value: Any) -> str:
        return _levels(type_._meant).names[int(type_._parameters[1][value.name])]


_ENUMS, _MEMBERS = Enums(), _Members()
_ENUMS.register()
Unordered().register()


@functools.lru_cache(maxsize=_CLASSES_KEPT)
def _members_of(class_: type[enum.Enum]) -> Type:
    from tyval._language.types.annotations import members_by_level

    by_level = members_by_level(class_)
    meant, members = _ENUMS.type_for(list(by_level)), tuple(by_level.values())
    parameters = members, Levels([member.name for member in members], True).codes
    name = f"{class_.__qualname__} at {id(class_):#x}"
    made = define(name, "stored", _physical=meant._physical, _family=_MEMBERS, _parameters=parameters, _meant=meant)
    return intern((_MEMBERS, class_), made)


@type_from.register(enum.EnumType)
def _from_class(class_: type[enum.Enum]) -> Type:
    if issubclass(class_, enum.Flag):
        raise TypeMismatch(f"{class_.__name__} is a Flag, whose members combine; declare an integer type")
    return _members_of(class_)._meant


def _levels(type_: Type) -> _KernelLevels:
    levels: _KernelLevels = type_.element._parameters[0]
    return levels


def _table(build: NodeBuilder, type_: Type) -> Node:
    return build.const(_levels(type_).table, BYTES)


def _to_text(build: NodeBuilder, node: Node, code: Node) -> Node:
    return build.apply("spell_level", code, _table(build, node.args[0].type))


def _to_json_string(build: NodeBuilder, node: Node, code: Node) -> Node:
    return build.apply("as_json", _to_text(build, node, code))


def _look_up(build: NodeBuilder, row: Op, text: Node, type_: Type) -> Node:
    return build.pointwise(row, (text, _table(build, type_)), type_.element._physical)


def _to_code(build: NodeBuilder, node: Node, text: Node) -> Node:
    text = build.apply("json_text", text) if text.type.element is JSON else text
    return _look_up(build, _PARSE_LEVEL, text, node.type)


def _through_text(build: NodeBuilder, node: Node, code: Node) -> Node:
    text, target = _to_text(build, node, code), node.type.element
    if (onward := conversion_between(STR, target)) is None:
        return build.pointwise(node.op, (text,), target, node.attr)
    if isinstance(onward.becomes, str):
        return build.apply(onward.becomes, text)
    from_text = type(node)(node.op, (text,), node.type, node.attr, node.span)
    made: Node = onward.becomes(build, from_text, text)
    return made


def _against_text(build: NodeBuilder, node: Node, code: Node, text: Node) -> Node:
    return build.apply(node.op.name, code, _look_up(build, _FIND_LEVEL, text, node.args[0].type))


def _kernel(name: str, doc: str, text: str, cost: Cost, fails: bool = False) -> Op:
    return Op(name, None, doc, sig(text, "u8 u16 u32", "c", fails=fails, cost=cost, binder=Binder(1, bytes)))


_FIND_LEVEL = _kernel("find_level", "A text's code, or the number of levels.", "str, bytes -> T", Cost(200, 2))
_PARSE_LEVEL = _kernel("parse_level", "The code of a text that is a level.", "str, bytes -> T", Cost(200, 2), True)

order_as_physical("enum")
add_rows(
    "Enums",
    *[Op(name, None, "", sig("T, T -> bool", "unordered", becomes=name)) for name in ("eq", "ne")],
    *[
        Op(name, None, "", sig(f"{kind}, str -> bool", becomes=_against_text))
        for name in ("eq", "ne")
        for kind in ("enum", "unordered")
    ],
    _kernel("spell_level", "The level that has a code.", "T, bytes -> str", Cost(10, 0)),
    _FIND_LEVEL,
    _PARSE_LEVEL,
)
