"""What may stand in the arm of a mapped branch, and moving the rest out of it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval.errors import ShapeError, shorten
from tyval.ir.walk import all_nodes, free_nodes, operands, whole_operands
from tyval.types.base import Type, tensor_of, tuple_of
from tyval.types.dims import broadcast, shape_text

if TYPE_CHECKING:
    from collections.abc import Collection, Mapping, Sequence

    from tyval.ir.nodes import Node, Region
    from tyval.types.dims import Dim, Shape

BRANCHES = ("if", "match", "switch", "and", "or", "default_or")


def element_of(type_: Type) -> Type:
    """One element of a tensor, or of a tuple of them."""
    if type_.kind == "tuple" and type_.has_tensor:
        return tuple_of([element_of(field) for field in type_.fields])
    return type_.element


def leaves_of(type_: Type) -> list[Type]:
    if type_.kind != "tuple":
        return [type_]
    return [leaf for field in type_.fields for leaf in leaves_of(field)]


def shapes_in(type_: Type) -> list[Shape]:
    """The shape of a tensor, or of each tensor in a tuple."""
    return [leaf.shape for leaf in leaves_of(type_) if leaf.shape] if type_.has_tensor else []


def distributes(type_: Type) -> bool:
    """Whether `tensor_of` can give the type more axes, which a sum that holds a tensor prevents."""
    return not element_of(type_).has_tensor


def same_ranks(left: Type, right: Type) -> bool:
    return left is right or all(
        len(a.shape) == len(b.shape) for a, b in zip(leaves_of(left), leaves_of(right), strict=True)
    )


def join(types: Sequence[Type]) -> Type:
    """The type of a value that has one of these types, which differ only in their dimensions."""
    first = types[0]
    if all(type_ is first for type_ in types):
        return first
    if first.kind == "tuple":
        return tuple_of([join(fields) for fields in zip(*[type_.fields for type_ in types], strict=True)])
    shape: list[Dim] = []
    for lengths in zip(*[type_.shape for type_ in types], strict=True):
        if len(set(lengths) - {None}) > 1:
            shapes = " and ".join(dict.fromkeys(shape_text(type_.shape) for type_ in types))
            raise ShapeError(f"the arms give different shapes: {shapes}")
        shape.append(None if None in lengths else lengths[0])
    return tensor_of(first.element, tuple(shape))


def runs_by_element(node: Node) -> bool:
    """Whether the node may stand in a masked region, given its `whole_operands` from outside."""
    name = node.op.name
    if node.mapped:
        if name == "call":
            return not node.attr.function.result.has_tensor
        return name != "map" or not node.regions[0].results[0].type.has_tensor
    if name in ("tuple", "field", "element"):
        return True
    if node.type.has_tensor or any(operand.type.has_tensor for operand in operands(node)):
        return False
    return not any(inner.type.has_tensor for region in node.regions for inner in all_nodes(region))


def is_elementwise(region: Region) -> bool:
    return all(runs_by_element(node) or _can_become_mapped(node) for node in region.nodes)


def _can_become_mapped(node: Node) -> bool:
    """Whether the node chooses between tensors of one shape, so that choosing for each element is the same."""
    if node.op.name not in BRANCHES or node.mapped or node.args[0].type.has_tensor:
        return False
    leaves = leaves_of(node.type)
    return (
        node.type.has_tensor
        and distributes(node.type)
        and all(leaf.shape == leaves[0].shape for leaf in leaves)
        and all(region.results[0].type is node.type for region in node.regions)
        and all(not region.params or is_elementwise(region) for region in node.regions)
    )


def taken_whole(node: Node) -> list[Node]:
    """The node's `whole_operands`, and those of the nodes in its arms."""
    if node.op.name not in BRANCHES:
        return whole_operands(node)
    return [whole for region in node.regions for inner in region.nodes for whole in taken_whole(inner)]


def hoist(arm: Region, outer: Region, broadcast_checks: Collection[Node]) -> None:
    """Move to `outer` what cannot run element by element, with all that it uses. The arm must be pruned."""
    nodes, arm.nodes = arm.nodes, []
    staying = set(arm.params)
    moving: set[Node] = set()
    for node in nodes:
        if _can_become_mapped(node):
            for region in node.regions:
                hoist(region, arm, broadcast_checks)
            node.mapped = True
        arm.nodes.append(node)
    for node in arm.nodes:
        takes_from_outside = node.op.name == "field" and node.args[0].type.has_tensor and node.args[0] not in staying
        if node in broadcast_checks or (runs_by_element(node) and not takes_from_outside):
            staying.add(node)
            moving.update(taken_whole(node))
        else:
            moving.add(node)
    for node in reversed(arm.nodes):
        if node in moving:
            moving.update(operands(node))
    for param in arm.params:
        if param in moving:
            raise ShapeError(
                f"this match runs element by element, so {shorten(param.attr)} cannot reach an operation on whole "
                "tensors; do that outside the match, or give every arm the same rank"
            )
    outer.nodes += [node for node in arm.nodes if node in moving]
    # The branch broadcasts all that its arms use, and checks the result itself.
    unchecked = {node: node.args[0] for node in arm.nodes if node in broadcast_checks and node not in moving}
    arm.nodes = [node for node in arm.nodes if node not in moving and node not in unchecked]
    if unchecked:
        _replace(arm, unchecked)


def _replace(region: Region, replacements: Mapping[Node, Node]) -> None:
    region.results = tuple([replacements.get(result, result) for result in region.results])
    for node in region.nodes:
        node.args = tuple([replacements.get(arg, arg) for arg in node.args])
        for inner in node.regions:
            _replace(inner, replacements)


def mapped_shapes(subject: Node, arms: Sequence[Region]) -> list[Shape]:
    """The shapes that a mapped branch broadcasts: its subject's, and those that its arms read element by element."""
    read = {subject}
    pending = list(arms)
    while pending:
        region = pending.pop()
        read.update(region.results)
        for node in region.nodes:
            if node.op.name in BRANCHES:
                pending += node.regions
            whole = whole_operands(node)
            read.update(arg for arg in node.args if node.args.count(arg) > whole.count(arg) or node.op.name == "map")
    outside = dict.fromkeys([subject, *free_nodes(arms)])
    return [shape for node in outside if node in read for shape in shapes_in(node.type)]


def broadcast_all(shapes: Sequence[Shape]) -> Shape:
    shape: Shape = ()
    for other in shapes:
        shape = broadcast(shape, other)
    return shape
