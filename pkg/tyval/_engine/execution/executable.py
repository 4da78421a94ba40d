"""A module that can be run with its payload and its registered types."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tyval._engine.execution.payload import payload_call, payload_constant
from tyval._engine.execution.runner import Runner
from tyval._language.ir.nodes import Node
from tyval._language.types.family import to_physical
from tyval._language.types.leaves import leaf_types

if TYPE_CHECKING:
    from tyval._engine.lower.context import HostFunction


class Executable(Runner):
    def operation(self, node: Node) -> HostFunction:
        if node.type.element.kind == "registered" and node.op.home and not node.op.moves_elements:
            from tyval._engine.execution.registered.arithmetic import whole_operation

            return whole_operation(node, self.module.meanings, self.settings)
        if node.op.name != "call":
            return super().operation(node)
        if node.attr.function.annotations:
            from tyval._engine.execution.host_functions import HostCall

            return HostCall((node.origin or node).attr.function, self.settings.payload)
        return payload_call(node.origin or node, self.settings.payload)

    def by_rows(self, node: Node, variables: list[str]) -> HostFunction:
        from tyval._engine.execution.registered.rows import ByRows

        return ByRows(self, node, variables)

    def value(self, node: Node) -> list[Any]:
        if node.op.name != "extern":
            return super().value(node)
        declared = node.origin or node
        return list(map(to_physical, leaf_types(declared.type), payload_constant(declared, self.settings.payload)))
