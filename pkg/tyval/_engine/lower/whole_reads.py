"""Which values of a program are looked at other than row by row."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

from tyval._language.ir.masking import runs_by_element
from tyval._language.ir.nodes import Call
from tyval._language.ir.walk import all_nodes, whole_operands

if TYPE_CHECKING:
    from tyval._language.ir.nodes import Module, Node


def read_whole(module: Module) -> set[Node]:
    """The tensors that some node takes whole, and all that they are computed from."""
    sources: defaultdict[Node, list[Node]] = defaultdict(list)
    pending: list[Node] = []
    for function in module.main, *module.functions.values():
        for node in all_nodes(function.body):
            callee = node.attr.function if isinstance(node.attr, Call) and not node.attr.function.is_extern else None
            bodies = (callee.body,) if callee else node.regions
            sources[node] += [*node.args, *(result for body in bodies for result in body.results)]
            for at, param in enumerate(callee.body.params if callee else ()):
                sources[param].append(node.args[at])
            for param in (param for region in node.regions for param in region.params):
                sources[param].append(node)
            if node.mapped or runs_by_element(node):
                pending += whole_operands(node)
            elif not callee:
                # A branch or a loop looks at its subject, and hands the rest on.
                pending += node.args[:1] if node.regions else node.args
    found: set[Node] = set()
    while pending:
        if (node := pending.pop()) not in found and node.type.has_tensor:
            found.add(node)
            pending += sources[node]
    return found
