"""Writing residual nodes, and giving partial values the operands that those need."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._engine.specialize.encoding import Encoder
from tyval._engine.specialize.frames import Step, finish
from tyval._engine.specialize.partial_values import (
    Aggregate,
    Hole,
    Known,
    Partial,
    Patch,
    Patched,
    from_leaves,
    is_split,
    literal_of,
    scalar_data,
    to_leaves,
)
from tyval._engine.specialize.paths import part_of
from tyval._interop.aggregates import nested_from_leaves
from tyval._interop.masks import split_mask
from tyval._language.ir.nodes import Node, Region
from tyval._language.ops import OPS
from tyval._language.types.base import dict_of, is_nested, list_of, tensor_of, tuple_of
from tyval._language.types.family import from_physical
from tyval._language.types.leaves import field_starts
from tyval._language.types.scalars import BOOL, I32, I64, JSON, STR, UNIT, is_heap

if TYPE_CHECKING:
    from collections.abc import Hashable, Iterable

    from tyval._engine.specialize.budget import Meter
    from tyval._language.types.base import Type
    from tyval._language.types.dims import Shape

_LARGEST_BLANK = 2**16
_BLANKS = {
    "bool": False, "integer": 0, "float": 1.0, "complex": 0j, "unit": (), "str": "", "bytes": b"", "json": 0,
    "register": 0,
}  # fmt: skip


class Emitter:
    """Appends to `region`. A value is built at most once while the node that built it is in scope."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self.region = Region()
        self.flag_only: dict[Node, int] = {}
        """The nodes that are there only to raise flags, and those flags."""
        self.dispensable: set[Node] = set()
        """The nodes that build a value and do nothing else."""
        self.whole_branches: set[Node] = set()
        """The branches whose source works on whole tensors, and so gives one None, of no shape, on None."""
        self._built: dict[tuple[Partial, Type], Node] = {}
        self._constants: dict[Hashable, Node] = {}
        self._objects: dict[int, Any] = {}

    def enter(self, region: Region) -> tuple[Region, int]:
        """Make `region` the current one, until `leave` is given what this returns."""
        outer, self.region = self.region, region
        return outer, len(self._built)

    def leave(self, entered: tuple[Region, int]) -> None:
        self.region, count = entered
        while len(self._built) > count:
            self._built.popitem()

    def append(self, node: Node) -> Node:
        self._meter.spend("residual_nodes")
        self._meter.spend("work_units")
        self.region.nodes.append(node)
        return node

    def raise_flags(self, raisers: Iterable[tuple[Node, int]]) -> None:
        for node, flags in raisers:
            self.flag_only[self.append(node)] = flags

    def key(self, known: Known) -> Hashable:
        """Equal for the same value of a type. Every NaN is the same, and the zeros differ."""
        if known.key is None:
            kind = known.type.kind
            if known.data is None or kind in ("bool", "integer", "unit", "str", "bytes"):
                known.key = (known.data,)
            elif kind in ("float", "complex"):
                known.key = repr(known.data)
            else:
                known.key = self._digest(known)
        return known.key

    def _digest(self, known: Known) -> str:
        """It pays as it goes, since a small tensor may repeat one long value."""
        size = 0

        def pay(more: int) -> None:
            nonlocal size
            self._meter.spend("work_units", (size % 64 + more) // 64)
            size += more

        encoder = Encoder("tyval key", pay, self._objects)
        encoder.leaves(to_leaves(known, known.type), known.type)
        return encoder.digest()

    def operand(self, value: Partial, type_: Type) -> Node:
        """A node of this type that is in scope here and has this value."""
        if isinstance(value, Hole) and isinstance(value.operand, Node) and value.operand.type is type_:
            return value.operand
        return finish(self._operand(value, type_))

    def veiled(self, constant: Node) -> Node:
        """An `i64` in a form that the checker does not read, so that printed source leaves a `?` as it is."""
        unit = self.operand(Known(UNIT, ()), UNIT)
        return self._build("field", (self._build("tuple", (unit, constant), tuple_of([UNIT, I64])),), I64, 1)

    def unsized(self, tensor: Node) -> Node:
        """The whole tensor, as a slice whose lengths the checker cannot tell."""
        rank, start = len(tensor.type.shape), self.veiled(self.operand(Known(I64, 0), I64))
        type_ = tensor_of(tensor.type.element, (None,) * rank)
        return self._build("slice", (tensor, *[start] * rank), type_, ((True, False, False),) * rank)

    def of_length(self, length: int) -> Node:
        """A tensor that has only its length to tell, which the checker cannot."""
        one = tensor_of(BOOL, (1,))
        operands = self.operand(Known(one, np.zeros(1, bool)), one), self.veiled(self.operand(Known(I64, length), I64))
        return self._build("broadcast_to", operands, tensor_of(BOOL, (None,)))

    def blank(self, type_: Type) -> Node:
        """A value for a place that a failure keeps from being reached. None would make the result nullable."""
        return self.operand(finish(_blank(type_)), type_)

    def _build(self, name: str, args: Iterable[Node], type_: Type, attr: Any = None) -> Node:
        node = self.append(Node(OPS[name], tuple(args), type_, attr, self._meter.span))
        self.dispensable.add(node)
        return node

    def _operand(self, value: Partial, type_: Type) -> Step[Node]:
        if (node := self._built.get((value, type_))) is not None:
            return node
        if isinstance(value, Aggregate):
            fields = []
            for field, field_type in zip(value.fields, value.field_types(type_), strict=True):
                fields.append((yield self._operand(field, field_type)))
            node = self._build("tuple" if value.constructor is None else "construct", fields, type_, value.constructor)
        elif isinstance(value, Patched):
            node = yield self._patched(value, type_)
        elif isinstance(value, Hole):
            if not isinstance(value.operand, Node):
                return (yield self._operand(value.operand, type_))  # type: ignore[no-any-return]
            if value.operand.type is type_ or type_.kind != "tensor":
                return value.operand
            node = self._build("assume", (value.operand,), type_)
        elif value.extern is not None and value.extern.type is type_:
            return value.extern
        elif is_split(type_) and not is_nested(type_.element) and value.data is not None:
            node = yield self._tensor_of_sums(value.data, type_)
        else:
            return self._constant(value, type_)
        self._built[value, type_] = node
        return node

    def part_of(self, value: Patched, type_: Type, step: Any) -> Partial:
        """A field or a member. Only one that is not wholly fixed takes a node."""
        fixed = value.patch.parts.get(step)
        if not isinstance(fixed, Patch | None):
            return fixed
        self._meter.spend("partial_value_nodes")
        base, part = self.operand(value.base, type_), part_of(type_, step)
        if type_ is JSON:
            node = self._build("json_get", (base, self._constant(Known(STR, step), STR)), part)
        else:
            node = self._build("field" if type_.fields else "member", (base,), part, step)
        hole = Hole(node, (value.base.atom, None, step))
        return hole if fixed is None else Patched(hole, fixed)

    def _patched(self, value: Patched, type_: Type) -> Step[Node]:
        steps = value.patch.parts if type_ is JSON else type_._members or range(len(type_.fields))
        parts = []
        for step in steps:
            parts.append((yield self._operand(self.part_of(value, type_, step), part_of(type_, step))))
        if type_ is not JSON:
            return self._build(type_.kind, parts, type_)
        # A repeated key of a dict keeps its first place and its last value.
        members, nothing = dict_of(STR, JSON), Region()
        pair, pairs = members.part, list_of(members.part)
        nothing.results = (Node(OPS["const"], (), members, {}),)
        own = self._build("default_or", (self._build("convert", (self.operand(value.base, JSON),), members),), members)
        own.regions = (nothing,)
        keys = [self._constant(Known(STR, step), STR) for step in steps]
        fixed = [self._build("tuple", entry, pair) for entry in zip(keys, parts, strict=True)]
        both = self._build("items", (own,), pairs), self._build("list_of", fixed, pairs)
        return self._build("convert", (self._build("dict", (self._build("list_concat", both, pairs),), members),), JSON)

    def _constant(self, known: Known, type_: Type) -> Node:
        key = type_, self.key(known)
        if key not in self._constants:
            is_whole = known.data is None or not is_nested(type_.element)
            data = literal_of(
                known.data if is_whole else nested_from_leaves(known.data, type_.element, keeps_order=True)
            )
            if isinstance(data, np.ndarray) and type_.kind != "handle":
                data = data.view()
                data.flags.writeable = False
            self._constants[key] = Node(OPS["const"], (), type_, data)
        return self._constants[key]

    def _column(self, leaves: list[Any], element: Type, shape: Shape) -> Step[Node]:
        """One field of every element of a tensor of sums."""
        type_ = tensor_of(element, shape)
        if element.kind != "tuple":
            return (yield self._operand(from_leaves(leaves, type_, self._meter), type_))  # type: ignore[no-any-return]
        fields = []
        for field, start in zip(element.fields, field_starts(element), strict=False):
            fields.append((yield self._column(leaves[start : start + field._leaves], field, shape)))
        node = self._build("tuple", fields, type_)
        if (mask := split_mask(leaves[0])[1]) is None:
            return node
        absent, present, flags = Region(), Region(), tensor_of(BOOL, shape)
        absent.results, present.results = (self._constant(Known(element, None), element),), (node,)
        node = self._build("if", (self._constant(Known(flags, mask), flags),), type_)
        node.regions, node.mapped = (absent, present), True
        return node

    def _tensor_of_sums(self, leaves: list[Any], type_: Type) -> Step[Node]:
        """No constant holds sums, so each element is constructed under its tag."""
        sum_, shape, at = type_.element, type_.shape, 1
        constructions = []
        for index, (_, fields) in enumerate(sum_.constructors):
            args = []
            for field in fields:
                args.append((yield self._column(leaves[at : at + field._leaves], field, shape)))
                at += field._leaves
            constructions.append((index, tuple(args)))
        arms = []
        for index, operands in constructions * (1 + (len(constructions) == 1)):
            arms.append(arm := Region())
            entered = self.enter(arm)
            arm.results = (self._build("construct", operands, type_ if operands else sum_, index),)
            arm.results[0].mapped = bool(operands)
            self.leave(entered)
        tags = tensor_of(I32, shape)
        node = self._build("switch", (self._constant(Known(tags, leaves[0]), tags),), type_)
        node.attr, node.regions, node.mapped = tuple(range(len(arms) - 1)), tuple(arms), True
        return node


def _blank(type_: Type) -> Step[Partial]:
    if type_.kind in ("tuple", "sum"):
        fields = []
        for field in type_.fields or type_.constructors[0].fields:
            fields.append((yield _blank(field)))
        return Aggregate(0 if type_.kind == "sum" else None, fields)
    if is_nested(type_):
        return Known(type_, scalar_data({} if type_.kind in ("record", "dict") else [], type_))
    if type_.kind == "vec":
        return Known(type_, np.empty(0, type_.part.dtype))
    if type_.kind == "tensor" and not is_split(type_) and not is_heap(type_.element):
        shape = [dim or 0 for dim in type_.shape if isinstance(dim, int | None)]
        if len(shape) == len(type_.shape) and math.prod(shape) <= _LARGEST_BLANK:
            return Known(type_, np.zeros(shape, type_._physical.dtype))
    return Known(type_, from_physical(type_, _BLANKS.get(type_._physical.kind)))
