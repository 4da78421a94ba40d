"""Finding the lowest failing row of a program that chooses between tensors on a scalar.

Such a choice runs only the chosen arm, in a pass of its own, and so a later row's failure can come first. After a
failure the program is run again with its choices inside the passes around them, as they are on columns.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval.ir.masking import is_choice, runs_by_element
from tyval.ir.walk import all_nodes, operands, whole_operands
from tyval.types.shaped import leaves_of, shapes_in

if TYPE_CHECKING:
    from collections.abc import Iterable

    from tyval.ir.nodes import Module, Node


def fusible_choices(module: Module) -> frozenset[Node]:
    """The choices whose arms have one shape, given that the inputs with a `?` do."""
    functions = module.functions.values()
    choices = [
        node
        for function in (module.main, *functions)
        for node in all_nodes(function.body)
        if node.regions and is_choice(node) and all(leaf.shape for leaf in leaves_of(node.type))
    ]
    if not choices or module.has_registered or any(function.is_extern for function in functions):
        return frozenset()
    like_inputs = set(module.main.body.params)
    for node in module.main.body.nodes:
        if node.type.has_tensor and runs_by_element(node):
            whole = whole_operands(node)
            if like_inputs.issuperset(o for o in operands(node) if o.type.has_tensor and o not in whole):
                like_inputs.add(node)
    return frozenset(node for node in choices if node in like_inputs or not _has_open_length((node, *operands(node))))


def _has_open_length(nodes: Iterable[Node]) -> bool:
    return any(None in shape for node in nodes for shape in shapes_in(node.type))
