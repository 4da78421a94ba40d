"""What may stand in the arm of a mapped branch, and moving the rest out of it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import ShapeError, shorten
from tyval._language.ir.walk import all_nodes, operands, whole_operands
from tyval._language.types.shaped import distributes, leaves_of, shapes_in

if TYPE_CHECKING:
    from collections.abc import Collection, Mapping, Sequence

    from tyval._language.ir.nodes import Node, Region
    from tyval._language.types.dims import Shape


def runs_by_element(node: Node) -> bool:
    """Whether the node may stand in a masked region, given its `whole_operands` from outside."""
    name = node.op.name
    if node.mapped:
        if name == "call":
            return not node.attr.function.result.has_tensor
        return name != "map" or not node.regions[0].results[0].type.has_tensor
    if node.op.passes_tensors or name == "element" or is_choice(node):
        return True
    if name == "is_none" and node.args[0].op.name == "tuple":
        return True
    if node.type.has_tensor or any(operand.type.has_tensor for operand in operands(node)):
        return False
    return not any(inner.type.has_tensor for region in node.regions for inner in all_nodes(region))


def is_elementwise(region: Region) -> bool:
    return all(runs_by_element(node) or _can_be_masked(node) for node in region.nodes)


def _is_on_a_scalar(node: Node) -> bool:
    """Whether the node is a branch on a scalar, and gives tensors of one shape, with or without scalars beside them."""
    return (
        node.type.has_tensor
        and node.op.form == "branch"
        and not (node.mapped or node.args[0].type.has_tensor)
        and distributes(node.type)
        and len(set(shapes_in(node.type))) == 1
    )


def is_choice(node: Node) -> bool:
    """Whether the node is a branch on a scalar whose arms compute tensors element by element."""
    if not _is_on_a_scalar(node) or not _has_pointwise_arms(node):
        return False
    # What comes from outside this branch comes from outside those within it, so they need no check of their own.
    whole = set(taken_whole(node))
    return not whole or whole.issubset(operands(node))


def _has_pointwise_arms(branch: Node) -> bool:
    nodes = (node for region in branch.regions for node in region.nodes)
    return all(_has_pointwise_arms(node) if _is_on_a_scalar(node) else runs_by_element(node) for node in nodes)


def has_shape_on_none(branch: Node) -> bool:
    """Whether a branch over whole tensors gives None for each element on None: its type or its arms tell the shape."""
    shapes = shapes_in(branch.type)
    return bool(shapes) and not branch.mapped and (all(None not in shape for shape in shapes) or is_choice(branch))


def _can_be_masked(node: Node) -> bool:
    """Whether the node is a choice, once its arms' work on whole tensors is moved out."""
    return _is_on_a_scalar(node) and all(not region.params or is_elementwise(region) for region in node.regions)


def taken_whole(node: Node) -> list[Node]:
    """The node's `whole_operands`, and those of the nodes in its arms."""
    if not node.op.masks_regions:
        return whole_operands(node)
    return [whole for region in node.regions for inner in region.nodes for whole in taken_whole(inner)]


def hoist(arm: Region, outer: Region, broadcast_checks: Collection[Node], refusal: str = "") -> None:
    """Move to `outer` what cannot run element by element, with all that it uses. The arm must be pruned.

    `refusal` is the message for when that includes what the arm binds.
    """
    nodes, arm.nodes = arm.nodes, []
    staying = set(arm.params)
    moving: set[Node] = set()
    for node in nodes:
        if _can_be_masked(node):
            for region in node.regions:
                hoist(region, arm, broadcast_checks)
            # One that gives a scalar too, or whose arms' types differ, keeps its own type by staying unmapped.
            node.mapped = all(leaf.shape for leaf in leaves_of(node.type)) and all(
                region.results[0].type is node.type for region in node.regions
            )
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
                refusal
                or f"this match runs element by element, so {shorten(param.attr)} cannot reach an operation on whole "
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
    types = [subject.type]
    for arm in arms:
        types.append(arm.results[0].type)
        for node in arm.nodes:
            # A nested branch's own type covers what its arms read.
            whole = () if node.op.name == "map" else whole_operands(node)
            types += [node.type, *[arg.type for arg in node.args if arg not in whole]]
    return [shape for type_ in dict.fromkeys(types) for shape in shapes_in(type_)]
