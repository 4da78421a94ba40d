"""The operands that printed text must veil, because the checker would make too much of their plain spelling."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from tyval._language.ir.nodes import is_known, is_written_tensor
from tyval._language.ir.unbindable import retyping_constants, unbindable_constants
from tyval._language.ops import OPS
from tyval._language.types.scalars import I64, lane_count

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._language.ir.nodes import Node
    from tyval._language.types import dims


def has_brackets(node: Node) -> bool:
    return any(map(has_brackets, node.args)) if node.op is OPS["tuple"] else is_written_tensor(node)


def mistaken_for_lists(node: Node) -> list[int]:
    """The operands with a tensor in square brackets, where the checker would take those for one list."""
    takes_lists = node.mapped and (node.type._nests or node.op.takes_collections)
    return [at for at, arg in enumerate(node.args) if takes_lists and has_brackets(arg)]


def revealing_bounds(node: Node) -> list[int]:
    """The constant bounds of a slice from which the checker would work out a length that its type leaves open."""
    if node.op.name != "slice":
        return []
    found, at, lengths = list[int](), 1, iter(node.type.shape)
    for present, length in zip(node.attr, node.args[0].type.shape, strict=False):
        bounds = node.args[at : at + (1 if present is None else sum(present))]
        is_open = present is not None and next(lengths) is None
        if is_open and isinstance(length, int) and bounds and all(map(is_known, bounds)):
            found.append(at)
        at += len(bounds)
    return found


def certain_failures(node: Node) -> list[int]:
    """The constant operands that are out of range. They fail when reached, so the checker must not see them."""
    name, indexed = node.op.name, node.args[0].type if node.args else I64
    if name == "format_u64" and is_known(node.args[1]) and node.args[1].attr not in (2, 8, 10, 16):
        return [1]
    if unbindable := unbindable_constants(node) or retyping_constants(node):
        return unbindable
    if "shape" in node.op.parameters and _cannot_fill(name, indexed.shape, node.type.shape):
        return [at for at, arg in enumerate(node.args) if at and arg.op.name == "const"]
    lengths: Sequence[dims.Dim] = ()
    if name == "element":
        lengths = indexed.shape
    elif "indices" in node.op.parameters:
        lengths = [indexed.shape[node.attr]]
    elif indexed.element.kind == "register" and "i" in node.op.parameters:
        lengths = [lane_count(indexed.element)]
    elif name == "slice":
        pairs = zip(node.attr, indexed.shape, strict=False)
        lengths = [dim for item, length in pairs for dim in ([length] if item is None else [None] * sum(item))]
    return [
        at
        for at, (arg, length) in enumerate(zip(node.args[1:], lengths, strict=False), 1)
        if arg.op.name == "const"
        and type(arg.attr) is int
        and isinstance(length, int)
        and not -length <= arg.attr < length
    ]


def _cannot_fill(name: str, have: dims.Shape, want: dims.Shape) -> bool:
    if name == "broadcast_to":
        pairs = zip(reversed(have), reversed(want), strict=False)
        return any(isinstance(old, int) and isinstance(new, int) and old not in (1, new) for old, new in pairs)
    sizes = [[dim for dim in shape if isinstance(dim, int)] for shape in (have, want)]
    return sum(map(len, sizes)) == len(have + want) and math.prod(sizes[0]) != math.prod(sizes[1])
