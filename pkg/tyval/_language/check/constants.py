"""What the checker can read from a value: constant data, and dimensions. And arrays for tensor constants."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

import numpy as np

from tyval._language.check.weak import Computed, Fields, Literal, Literals, Number, Value
from tyval._language.ir.nodes import Node
from tyval._language.types import dims
from tyval._language.types.scalars import F16, F32, F64, UNIT

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._language.types.base import Type

UNKNOWN: Any = object()

_MAX_DIMENSION_NODES = 200


def constant_of(value: Value) -> Any:
    """The Python data of a constant, with a tuple for a tuple or a row of literals; otherwise `UNKNOWN`."""
    if isinstance(value, Literal):
        return value.value
    if isinstance(value, Literals):
        return tuple(value.items) if len(value.shape) == 1 else UNKNOWN
    if isinstance(value, Fields) or (isinstance(value, Node) and value.op.name == "tuple"):
        fields = [constant_of(field) for field in (value.fields if isinstance(value, Fields) else value.args)]
        return UNKNOWN if any(field is UNKNOWN for field in fields) else tuple(fields)
    if isinstance(value, Node) and value.op.name == "const" and value.type.kind not in ("tensor", "vec"):
        return value.attr
    return UNKNOWN


def written_items(value: Value) -> Sequence[Value] | None:
    """The items of what was written between square brackets."""
    if isinstance(value, Literals):
        if len(value.shape) == 1:
            return value.each()
        count = cast("int", value.shape[0])
        rows = [slice(at * len(value.items) // count, (at + 1) * len(value.items) // count) for at in range(count)]
        return [Literals(value.items[row], value.shape[1:], value.span, value.spellings[row]) for row in rows]
    node = value.node if isinstance(value, Computed) else value
    if not isinstance(node, Node) or node.op.name != "pack" or node.type._nests:
        return None
    if isinstance(value, Computed):
        return [
            Literal(arg.attr, arg.span) if arg.op.name == "const" and not arg.type.shape else Computed(arg)
            for arg in node.args
        ]
    return [Literal(None, None) if arg.op.name == "const" and is_untyped_none(arg) else arg for arg in node.args]


def python_value(node: Node) -> Any:
    """What a node that is made of nothing but constants is inside a constant collection; otherwise `UNKNOWN`."""
    if node.type.has_tensor or node.type.kind == "register":
        return UNKNOWN
    if node.op.name not in ("tuple", "record"):
        return node.attr if node.op.name == "const" else UNKNOWN
    fields = [python_value(field) for field in node.args]
    if any(field is UNKNOWN for field in fields):
        return UNKNOWN
    return dict(zip(node.type._members, fields, strict=True)) if node.op.name == "record" else tuple(fields)


def is_untyped_none(value: Value) -> bool:
    """Whether it is None, or a tensor laid out from nothing but None, that has met no type."""
    if not isinstance(value, Node) or value.type.element is not UNIT:
        return False
    pending, seen = [value], {value}
    while pending:
        node = pending.pop()
        if not (node.op.moves_elements or (node.op.name == "const" and node.attr is None)):
            return False
        parts = {arg for arg in node.args if arg.type.element is UNIT} - seen
        seen |= parts
        pending += parts
    return True


def dimension_of(value: Value) -> dims.Dim:
    """An integer's value in terms of shape variables, or None if only the run can tell."""
    if isinstance(value, Literal):
        return value.value if value.kind == "integer" else None
    node = value.node if isinstance(value, Computed) else value
    return _read_dimension(node, [_MAX_DIMENSION_NODES]) if isinstance(node, Node) else None


def _read_dimension(node: Node, budget: list[int]) -> dims.Dim:
    budget[0] -= 1
    name = node.op.name
    if budget[0] < 0 or node.type.kind != "integer":
        return None
    if name == "const":
        return node.attr if node.attr is not None and abs(node.attr) < 2**63 else None
    if name == "dim":
        return dims.variable(node.attr)
    if name == "size":
        shape = node.args[0].type.shape
        return count_of(shape) if node.attr is None else shape[node.attr]
    if node.op.is_adapter:
        return _read_dimension(node.args[0], budget)
    if node.op.on_dims and (node.attr == "raise" or node.type.name == "i64"):
        left, right = _read_dimension(node.args[0], budget), _read_dimension(node.args[1], budget)
        made: dims.Dim = None if node.op.pole == 1 and right == 0 else node.op.on_dims(left, right)
        return made
    return None


def count_of(shape: dims.Shape) -> dims.Dim:
    count: dims.Dim = 1
    for dim in shape:
        count = dims.multiply(count, dim)
    return count


def array_of(items: Sequence[Number], element: Type, shape: Any) -> np.ndarray[Any, Any]:
    """Literals that fit `element`, as a constant's array. Floats that NumPy cannot round once are left as f64."""
    array: np.ndarray[Any, Any]
    if element.kind == "integer" and element.bits == 128:
        halves = [divmod(item, 2**64)[::-1] for item in items if isinstance(item, int)]
        array = np.array(halves, element.dtype)
    elif element.kind == "integer":
        array = np.array(items, "i8" if element.signed else "u8").astype(element.dtype)
    elif element.kind in ("float", "complex"):
        if element.part is not F64:
            items = [_round_to_odd(item) if isinstance(item, int) else item for item in items]
        array = np.array(items, "c16" if element.kind == "complex" else "f8")
        if element is F16 or element.part is F32:
            array = array.astype(element.dtype)
    else:
        array = np.empty(0, element._physical.dtype)
    array = array.reshape(shape)
    array.flags.writeable = False
    return array


def _round_to_odd(whole: int) -> int:
    """An integer that is exact in f64, and that every narrower format rounds as it would round `whole`."""
    dropped = max(0, whole.bit_length() - 53)
    kept = whole >> dropped
    return (kept | (kept << dropped != whole)) << dropped
