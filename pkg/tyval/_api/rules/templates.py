"""A condition or a price as a few kernels, so that it can run beside others that have other constants."""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from tyval._core.loops.rules import MOST_REGISTERS, ProbeBase, Template
from tyval._core.values.value import describe
from tyval._engine.lower.conversions import nearest
from tyval._engine.lower.graph import Graph
from tyval._engine.lower.operations import lower_pointwise
from tyval._language.ir.nodes import Node
from tyval._language.ops import OPS
from tyval._language.types.scalars import BOOL, F32, F64, JSON, STR, is_heap, is_narrow

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._core.kernels.dispatch import Routine
    from tyval._language.ops import Op
    from tyval._language.types.base import Type

_MOST_MEMBERS, _MOST_OPERANDS = 16, 3
_CONST, _EQUALS = OPS["const"], OPS["eq"]


class Kernel(NamedTuple):
    routine: Routine
    may_fail: bool


Shape: TypeAlias = "int | Type | tuple[Any, ...]"
"""A value's position; a constant's type; or a `Kernel`, and then the shapes of its operands."""


class Condition(NamedTuple):
    shape: Shape
    values: list[Node]
    rows: list[tuple[object, ...]]
    """The constants. It holds if it does for any row."""


def as_condition(node: Node) -> Condition | None:
    """None if it has no constant that a kernel takes as it is."""
    if node.op.searches and node.args[1].op is _CONST:
        value, members = node.args[0], node.args[1].attr
        is_short = 0 < len(members.values) <= _MOST_MEMBERS and value.type is members.sought
        kernel = _kernel(_EQUALS, (value.type,) * 2, BOOL, None) if is_short and value.type.kind != "float" else None
        return kernel and Condition((kernel, 0, value.type), [value], [(each,) for each in members.listed()])
    cutter = _Cutter()
    shape = cutter.shape_of(node)
    return Condition(shape, cutter.values, [tuple(cutter.constants)]) if isinstance(shape, tuple) else None


class _Cutter:
    def __init__(self) -> None:
        self.values: list[Node] = []
        self.constants: list[object] = []
        self._room, self._visits = MOST_REGISTERS, 4 * MOST_REGISTERS

    def shape_of(self, node: Node) -> Shape:
        """What has no constant in it, or nothing else, is a value that is worked out once."""
        before = len(self.values), len(self.constants), self._room
        if (constant := _constant_in(node)) is not None:
            self.constants.append(constant)
            return node.type
        self._visits -= 1
        has_room = len(node.args) < self._room and self._visits > 0
        is_plain = has_room and node.op.is_elementwise and isinstance(node.attr, Hashable)
        if is_plain and (kernel := _kernel(node.op, tuple([arg.type for arg in node.args]), node.type, node.attr)):
            self._room -= len(node.args)
            operands = list(map(self.shape_of, node.args))
            if len(self.values) > before[0] and len(self.constants) > before[1]:
                return kernel, *operands
            del self.values[before[0] :], self.constants[before[1] :]
            self._room = before[2]
        self.values.append(node)
        return len(self.values) - 1


def _constant_in(node: Node) -> object:
    if node.op is not _CONST or node.attr is None or node.type is JSON:
        return None
    if node.type.kind != "float":
        return node.attr
    # As a key, -0.0 would pass for 0.0.
    return None if node.attr == 0 and math.copysign(1, node.attr) < 0 else nearest(node.attr, node.type)


def is_simple(type_: Type) -> bool:
    """Whether kernels take its values as they are."""
    return type_ in (STR, BOOL, F32, F64, JSON) or (type_.kind == "integer" and not is_narrow(type_))


@functools.lru_cache(maxsize=512)
def _kernel(op: Op, operands: tuple[Type, ...], result: Type, attr: Any) -> Kernel | None:
    """If the operation is one kernel on its operands as they are, which gives None for None and for nothing else."""
    if (
        not all(map(is_simple, (*operands, result)))
        or is_heap(result)
        or op.accepts_none
        or len(operands) > _MOST_OPERANDS
    ):
        return None
    graph, node = Graph(), Node(op, tuple([Node(OPS["param"], (), each) for each in operands]), result, attr)
    made, valid = lower_pointwise(graph, node, [(graph.input(each), None) for each in operands])
    is_plain = valid is None and graph.body.terms == [made] and list(made.args) == graph.inputs
    return Kernel(made.payload, made.must_run) if is_plain and not made.payload.is_binder else None


def template_of(condition: Condition, probes: Sequence[ProbeBase], result: Type) -> Template:
    types, first_step = [value.type for value in condition.values], len(probes) + len(condition.rows[0])
    steps: list[tuple[Kernel, list[int]]] = []

    def register_of(shape: Shape) -> int:
        if isinstance(shape, int):
            return shape
        if isinstance(shape, tuple):
            operands = list(map(register_of, shape[1:]))
            steps.append((shape[0], operands))
            return first_step + len(steps) - 1
        types.append(shape)
        return len(types) - 1

    register_of(condition.shape)
    passes_none = len(set(probes)) == 1 or not any(kernel.may_fail for kernel, _ in steps)
    routines = [(kernel.routine, operands) for kernel, operands in steps]
    return Template(
        tuple(probes),
        tuple(map(describe, types)),
        routines,
        passes_none,
        0 if result is BOOL else describe(result).size,
    )
