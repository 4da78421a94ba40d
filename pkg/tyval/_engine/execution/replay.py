"""Finding the first failure of a program whose work on tensors does not run in source order.

A choice between tensors on a scalar runs only the chosen arm, in a pass of its own, and so a later row's failure can
come first. After a failure the program is run again with its choices inside the passes around them, as on columns.

Pointwise work on tensors is put off, and so what follows it can fail first. Then the program is run again with a
barrier before the failing node, at which all that was put off runs.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._language.ir.masking import is_choice, runs_by_element
from tyval._language.ir.walk import all_nodes, call_components, operands, whole_operands
from tyval._language.types.shaped import leaves_of, shapes_in

if TYPE_CHECKING:
    from collections.abc import Iterable

    from tyval._base.errors import Span
    from tyval._language.ir.nodes import Module, Node, Region


def fusible_choices(module: Module) -> frozenset[Node]:
    """The choices whose arms have one shape, given that the inputs with a `?` do."""
    functions = module.functions.values()
    choices = [
        node
        for function in (module.main, *functions)
        for node in all_nodes(function.body)
        if node.regions and is_choice(node) and all(leaf.shape for leaf in leaves_of(node.type))
    ]
    if not choices or not _is_repeatable(module):
        return frozenset()
    like_inputs = set(module.main.body.params)
    for node in module.main.body.nodes:
        if node.type.has_tensor and runs_by_element(node):
            whole = whole_operands(node)
            if like_inputs.issuperset(o for o in operands(node) if o.type.has_tensor and o not in whole):
                like_inputs.add(node)
    return frozenset(node for node in choices if node in like_inputs or not _has_open_length((node, *operands(node))))


def _is_repeatable(module: Module) -> bool:
    return not (module.has_registered or any(function.is_extern for function in module.functions.values()))


def may_fail_early(module: Module) -> bool:
    """Whether a node that is not put off can fail, and follows one that may be."""
    bodies = [function.body for function in (module.main, *module.functions.values())]
    regions = bodies + [region for body in bodies for node in all_nodes(body) for region in node.regions]
    return _is_repeatable(module) and any(map(_fails_after_tensors, regions))


def _fails_after_tensors(region: Region) -> bool:
    has_tensors = False
    for node in region.nodes:
        if has_tensors and not node.mapped and (node.op.fails or node.regions or node.op.form != "pointwise"):
            return True
        has_tensors = has_tensors or node.type.has_tensor
    return False


def barriers_before(module: Module, span: Span) -> frozenset[Node]:
    """The nodes at this place that are not put off, and the branches, loops and calls that lead to them."""
    barriers: set[Node] = set()

    def mark(region: Region) -> None:
        for node in region.nodes:
            if not node.mapped:
                for inner in node.regions:
                    mark(inner)
                inside = (node.attr.function.body,) if node.op.name == "call" else node.regions
                if node.span == span or any(not barriers.isdisjoint(inner.nodes) for inner in inside):
                    barriers.add(node)

    for component in call_components(module.main):
        count = -1
        while count < len(barriers):
            count = len(barriers)
            for function in component:
                mark(function.body)
    return frozenset(barriers)


def is_by_rows(module: Module) -> bool:
    """Whether the program means on tensors what it would on columns, where a scalar's failure is the first row's."""
    return all(runs_by_element(node) for node in module.main.body.nodes)


def _has_open_length(nodes: Iterable[Node]) -> bool:
    return any(None in shape for node in nodes for shape in shapes_in(node.type))
