"""Partial values, and their relation to the flat leaves that plans take and give."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

from tyval._core.runs.run import Run
from tyval._core.values.items import Items
from tyval._core.values.value import Box
from tyval._engine.execution.runner import DEFAULT_SETTINGS, adapt
from tyval._engine.lower.conversions import constant
from tyval._engine.lower.graph import Graph
from tyval._engine.specialize.frames import Step, finish
from tyval._interop.exporters import masked_array
from tyval._interop.masks import is_array, is_masked
from tyval._language.types.base import is_nested
from tyval._language.types.leaves import field_starts

if TYPE_CHECKING:
    from collections.abc import Hashable, Iterable, Sequence

    from tyval._engine.specialize.budget import Meter
    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type


class Known:
    """None, a scalar or a tensor, exactly as a plan takes it. Where the type `is_split`, `data` lists the leaves."""

    __slots__ = ("data", "extern", "key", "type")
    is_known = True

    def __init__(self, type_: Type, data: Any) -> None:
        self.type = type_
        self.data = data
        self.key: Hashable = None
        """Equal for equal values of a type, once a version key has needed it."""
        self.extern: Node | None = None
        """The payload's constant that this is."""


class Hole:
    """A dynamic value, which may be None at run time. Of a sum type, it is an unknown sum.

    Holes with equal atoms are equal at run time. Each carries an operand that is in scope where it is, or the
    partial value that it hides.
    """

    __slots__ = ("atom", "operand")
    is_known = False

    def __init__(self, operand: Node | Partial, atom: Hashable = None) -> None:
        self.operand = operand
        self.atom = object() if atom is None else atom


class Patch:
    """The parts of a record, a tuple or a JSON object that a request fixes, by name or by position."""

    __slots__ = ("_subsets", "parts", "without_nan")

    def __init__(self) -> None:
        self.parts: dict[Any, Partial | Patch] = {}
        self._subsets: dict[tuple[Any, ...], Patch] = {}
        self.without_nan: Patch | None = None

    def only(self, steps: Iterable[Any]) -> Patch:
        """Version keys hold patches, so a recursion must not make new ones without end."""
        if len(steps := tuple(steps)) == len(self.parts):
            return self
        made = self._subsets.setdefault(steps, Patch())
        made.parts = {step: self.parts[step] for step in steps}
        return made


class Patched(Hole):
    """A dynamic value with the parts of a `Patch` put in. It is not None, even where its `base` is."""

    __slots__ = ("base", "patch")

    def __init__(self, base: Hole, patch: Patch) -> None:
        super().__init__(self, (base.atom, patch))
        self.base, self.patch = base, patch


class Aggregate:
    """A tuple, or with a `constructor` a known sum, that exists only while specialising. It is not None."""

    __slots__ = ("constructor", "fields", "is_known")

    def __init__(self, constructor: int | None, fields: Sequence[Partial]) -> None:
        self.constructor = constructor
        self.fields = fields
        self.is_known: bool = all(field.is_known for field in fields)

    def field_types(self, type_: Type) -> tuple[Type, ...]:
        return type_.fields if self.constructor is None else type_.constructors[self.constructor].fields


Partial: TypeAlias = Known | Hole | Aggregate


def is_none(value: Partial) -> bool:
    return type(value) is Known and value.data is None


def is_split(type_: Type) -> bool:
    """Whether a value has several leaves, and yet is known only as a whole."""
    return is_nested(type_.element) or (type_.kind == "tensor" and type_.element.kind == "sum")


def scalar_data(literal: Any, type_: Type) -> Any:
    """What an IR constant of a scalar or a nested type stands for."""
    if is_nested(type_.element) and literal is not None:
        return adapt(Run(DEFAULT_SETTINGS), literal, type_)
    is_exact = literal is None or type_.kind not in ("float", "complex", "register")
    return literal if is_exact else constant(Graph(), literal, type_).payload


def literal_of(data: Any) -> Any:
    """The IR constant for a scalar or a tensor."""
    if is_masked(data):
        # The IR knows no `Column`, and a program's payload shows its constants to users.
        return masked_array(data.values, data.mask)
    return int.from_bytes(data._bytes(), "little") if isinstance(data, Box) else data


def first_leaf(type_: Type, constructor: int | None) -> int:
    """Where a tuple's fields, or one constructor's, start among the leaves."""
    return field_starts(type_)[sum(len(other.fields) for other in type_.constructors[: constructor or 0])]


def to_leaves(value: Partial, type_: Type) -> list[Any]:
    """The leaves of a known value. Those of the constructors that it is not are None."""
    leaves: list[Any] = [None] * type_._leaves
    pending = [(value, type_, 0)]
    while pending:
        part, type_, at = pending.pop()
        if isinstance(part, Aggregate):
            leaves[at] = () if part.constructor is None else part.constructor
            at += first_leaf(type_, part.constructor)
            for field, field_type in zip(part.fields, part.field_types(type_), strict=True):
                pending.append((field, field_type, at))
                at += field_type._leaves
        elif isinstance(part, Known) and part.data is not None:
            leaves[at : at + type_._leaves] = part.data if is_split(type_) else [part.data]
    return leaves


def from_leaves(leaves: Sequence[Any], type_: Type, meter: Meter) -> Partial:
    def part(type_: Type, at: int) -> Step[Partial]:
        meter.spend("partial_value_nodes")
        first = leaves[at]
        if first is None or type_.kind not in ("tuple", "sum"):
            return Known(
                type_, list(leaves[at : at + type_._leaves]) if first is not None and is_split(type_) else first
            )
        constructor = first if type_.kind == "sum" else None
        at += first_leaf(type_, constructor)
        fields = []
        for field in type_.fields or type_.constructors[first].fields:
            fields.append((yield part(field, at)))
            at += field._leaves
        return Aggregate(constructor, fields)

    return finish(part(type_, 0))


def bulk(leaves: Iterable[Any]) -> int:
    """The work units for passing over data: one for 8 elements of an array, or for 64 characters or bytes."""
    return sum(map(_bulk_of, leaves))


def _bulk_of(leaf: Any) -> int:
    if isinstance(leaf, Items):
        return leaf.nbytes // 64
    return leaf.size // 8 if is_array(leaf) else len(leaf) // 64 if isinstance(leaf, str | bytes) else 0
