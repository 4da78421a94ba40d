"""The inferred *nullable* bit: whether a value, or any part or element of it, may be None."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._language.types.promotion import NUMERIC
from tyval._language.types.scalars import JSON

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from tyval._language.ir.nodes import Function, Node, Region


def _lists_numbers(node: Node) -> bool:
    return node.type.kind == "list" and node.type.part.kind in NUMERIC


def is_none_source(node: Node) -> bool:
    """Whether the node can be None by its own doing."""
    if node.op.form == "pointwise":
        return node.op.gives_none
    name = node.op.name
    if name == "const":
        is_plain_list = _lists_numbers(node) and None not in (node.attr or ())
        return node.attr is None or hasattr(node.attr, "mask") or (node.type._nests and not is_plain_list)
    if (node.type.element is JSON or node.type._nests) and (
        node.op.form == "call" or (node.op.is_adapter and node.op.fails and not _lists_numbers(node.args[0]))
    ):
        return True
    if name == "call":
        return bool(node.attr.function.annotations and node.attr.function.annotations.gives_none)
    return node.op.gives_none or name == "extern"


def nullable_nodes(region: Region, given: Iterable[Node], makes_none: Callable[[Function], bool]) -> set[Node]:
    """The nullable values of a region, where the leaves in `given` are.

    The `min`, `max` or `mean` of a tensor without None counts as not nullable. It is None only if an axis is
    empty, and that is a matter of shapes: no other data would give a different kind of result.
    """
    nullable = set(given)

    def holds(node: Node) -> bool:
        return node in nullable or (node.op.name == "const" and is_none_source(node))

    def visit(region: Region) -> bool:
        for node in region.nodes:
            name = node.op.name
            from_args = any(map(holds, node.args))
            for inner in node.regions if from_args else ():
                nullable.update(inner.params)
            from_regions = any([visit(inner) for inner in node.regions])  # noqa: C419 - every region is visited
            if name == "default_or":
                is_nullable = from_args and from_regions
            elif node.op.summarises:
                is_nullable = from_args and (node.op.gives_none or node.op.keeps_states)
            else:
                is_source = is_none_source(node) or (name == "call" and makes_none(node.attr.function))
                is_nullable = name != "is_none" and (from_args or from_regions or is_source)
            if is_nullable:
                nullable.add(node)
        nullable.update(filter(holds, region.results))
        return any(map(holds, region.results))

    visit(region)
    return nullable
