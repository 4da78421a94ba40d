"""Results whose elements are not the rows of an input, even where there happen to be as many."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._language.ir.walk import operands, whole_operands

if TYPE_CHECKING:
    from tyval._language.ir.nodes import Module, Node


def has_own_axis(node: Node) -> bool:
    return node.op.own_axis_from is not None and bool(node.args[node.op.own_axis_from].type.shape)


def outputs_off_the_rows(module: Module) -> set[str]:
    body, found = module.main.body, set["Node"]()
    for node in body.nodes:
        if node.type.has_tensor:
            tensors = {operand for operand in operands(node) if operand.type.has_tensor}
            if has_own_axis(node) or (tensors and found >= (tensors.difference(whole_operands(node)) or tensors)):
                found.add(node)
    return {name for name, result in zip(module.outputs, body.results, strict=True) if result in found}
