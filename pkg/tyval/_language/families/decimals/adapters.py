"""Conversions from and to decimals. None of those that make a decimal drops a digit."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._language.families.decimals.units import (
    MOST_DIGITS,
    NEVER,
    WITH_FLAG,
    physical_for,
    raised,
    rescaled,
    resized,
    step,
)
from tyval._language.ops import OPS
from tyval._language.types.family import Conversion
from tyval._language.types.scalars import F32, F64, JSON, STR, integer_range

if TYPE_CHECKING:
    from tyval._language.ir.builder import NodeBuilder
    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type


def digits_of(type_: Type) -> tuple[int, int]:
    """How many stand before the point and after it, in a decimal or an integer."""
    if type_.kind == "integer":
        return len(str(max(map(abs, integer_range(type_))))), 0
    precision, scale = type_._parameters
    return precision - scale, scale


def conversion(source: Type, target: Type) -> Conversion | None:
    if source._meant is not source:
        return Conversion("B", _from_stored) if source._meant is target else None
    if target.kind != "decimal":
        if target.kind == "float":
            return Conversion("A" if target in (F32, F64) else "B", _to_float)
        return Conversion("B", _to_integer) if target.kind == "integer" else _SPELLINGS.get(target)
    if source.kind in ("decimal", "integer"):
        if all(have <= room for have, room in zip(digits_of(source), digits_of(target), strict=True)):
            return Conversion("A", _widened, is_lossless=True)
        return Conversion("B", _narrowed)
    return Conversion("B", _from_text) if source.kind in ("str", "json", "float") else None


def _shift(node: Node) -> int:
    return digits_of(node.type.element)[1] - digits_of(node.args[0].type.element)[1]


def _converted(build: NodeBuilder, node: Node, value: Node, target: Type) -> Node:
    """By an adapter between physical types that is as strict as the node's."""
    if value.type.element is target:
        return value
    return build.pointwise(OPS["convert"] if node.op.name == "adapt" else node.op, (value,), target, node.attr)


def _signed(build: NodeBuilder, node: Node, units: Node) -> Node:
    """An integer of any type, in one that the kernels take."""
    element = units.type.element
    return _converted(build, node, units, physical_for(sum(digits_of(element)) - (element.name == "i64")))


def _widened(build: NodeBuilder, node: Node, units: Node) -> Node:
    return raised(build, _signed(build, node, units), _shift(node), node.type.element._physical)


def _narrowed(build: NodeBuilder, node: Node, units: Node) -> Node:
    return rescaled(build, _signed(build, node, units), _shift(node), node.type.element._parameters[0])


def _from_stored(build: NodeBuilder, node: Node, units: Node) -> Node:
    precision, scale = node.type.element._parameters
    (stored_scale,) = node.args[0].type.element._parameters or (scale,)
    return rescaled(build, units, scale - stored_scale, precision)


def _to_integer(build: NodeBuilder, node: Node, units: Node) -> Node:
    """As for a float, `as` drops a fraction, and an input may not have one."""
    before, scale = digits_of(node.args[0].type.element)
    if scale:
        units = rescaled(build, units, -scale, min(before + 1, MOST_DIGITS), NEVER if node.op.is_named else WITH_FLAG)
    return _converted(build, node, units, node.type.element)


def _to_text(build: NodeBuilder, node: Node, units: Node) -> Node:
    return step(build, "spell_units", units, *reversed(node.args[0].type.element._parameters))


def _to_json(build: NodeBuilder, node: Node, units: Node) -> Node:
    return build.apply("as_json", _to_text(build, node, units))


def _to_float(build: NodeBuilder, node: Node, units: Node) -> Node:
    if node.type.element is F64:
        return step(build, "units_to_f64", units, *reversed(node.args[0].type.element._parameters))
    # Going through an f64 would round twice.
    return _converted(build, node, _to_text(build, node, units), node.type.element)


def _from_text(build: NodeBuilder, node: Node, value: Node) -> Node:
    """A float stands for its shortest digits, so 0.1 is one tenth."""
    target = node.type.element
    if value.type.element is JSON:
        value = build.apply("json_spelling", value)
    text = value if value.type.element is STR else build.pointwise(OPS["adapt"], (value,), STR)
    units = step(build, "parse_units", text, *reversed(target._parameters))
    return resized(build, units, target._physical)


_SPELLINGS = {STR: Conversion("A", _to_text, is_lossless=True), JSON: Conversion("A", _to_json, is_lossless=True)}
