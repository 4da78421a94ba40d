"""A model in which each float input, weight and result of a node is rounded. Within a node nothing is narrowed."""

from __future__ import annotations

import dataclasses
import functools
from typing import TYPE_CHECKING, Any

from tyval._base.errors import Error, about, shorten
from tyval._tools.auditing.layers import only_moves_values
from tyval._tools.auditing.lockstep import Lockstep, is_float
from tyval._tools.auditing.measuring import blank_row, measure
from tyval._tools.auditing.scheme import Rounded
from tyval.onnx import _graphs as graphs
from tyval.onnx._observing import Run, Stepper

if TYPE_CHECKING:
    from onnx import NodeProto

    from tyval._api.precision.schemes import Scheme
    from tyval._interop.masks import Array
    from tyval._tools.auditing.layers import Network
    from tyval._tools.auditing.lockstep import Batches
    from tyval._tools.auditing.recipe import Patterns
    from tyval._tools.auditing.rows import AuditRow


class EveryNode(Lockstep):
    """A pattern that matches a tensor leaves that alone. One that matches a node leaves its results and weights."""

    def __init__(
        self, network: Network, stepper: Stepper, scheme: Scheme, axis: int | None, exclude: Patterns, threshold: float
    ) -> None:
        super().__init__(stepper, threshold)
        self._network, self._scheme, self._axis, self._layouts = network, scheme, axis, network.summed_layouts()
        nodes, names = network.nodes, [*network.model.inputs, *network.model.weights(), *network.makers]
        self._wide_nodes = {
            at for at, node in enumerate(nodes) if exclude.matching(*map(graphs.printable, (node.name, node.op_type)))
        }
        self._wide = {name for name in names if exclude.matching(graphs.printable(name))}
        exclude.require_matches("tensor, node or operator")
        self._wide |= {name for at in self._wide_nodes for name in nodes[at].output}
        self._wide |= self._read_only_by_wide_nodes()
        self.unshared: set[str] = set()
        """The tensors in which each value has a scale of its own."""
        self._draws = 0
        """Stochastic rounding must not give each tensor the same draws."""

    def _read_only_by_wide_nodes(self) -> set[str]:
        """The weights, and what is made of weights alone, that no rounded node needs."""
        network, narrow, wide = self._network, set(self._network.model.outputs), set[str]()
        for at, node in reversed(list(enumerate(network.nodes))):
            is_wide = at in self._wide_nodes or all(name in wide and name not in narrow for name in node.output)
            (wide if is_wide else narrow).update(name for name in graphs.reads(node) if name in network.sources)
        return wide - narrow

    def _start(self, batches: Batches) -> list[Run]:
        inputs = {name: self._loaded(name, "input", [batch[name] for batch in batches]) for name in batches[0]}

        # The runs ask for a node's weights in turn, and then hold them.
        @functools.lru_cache(max(map(len, self._stepper.reads), default=1))
        def weight(name: str) -> Array:
            return self._loaded(name, "weight", [self._network.model.weight(name)])[0]

        feeds = [batch | {name: inputs[name][at] for name in inputs} for at, batch in enumerate(batches)]
        return [Run(self._stepper, own, weight) for own in feeds]

    def _prepare(self, full: list[Run], reduced: list[Run]) -> list[dict[str, Any]]:
        at = full[0].at
        node, operands = self._network.nodes[at], full[0].operands()
        # Rounding a weight may fail, and that is no failure of the node.
        reduced[0].operands()
        constants = self._network.sources.keys() & operands.keys()
        weights = {k: operands[name] for k, name in enumerate(node.input) if name in constants}
        change = functools.partial(self._changed, node)
        return [{"replaced": weights if at in self._wide_nodes else None, "change": change}] * len(reduced)

    def _is_fatal(self, error: Error) -> bool:
        return self._scheme.overflow == "raise"

    def _own_row(self, node: NodeProto, tensor: str, name: str, exact: list[Array]) -> AuditRow:
        if tensor in self._wide:
            self.skipped.append(graphs.printable(tensor))
        if tensor in self._wide or only_moves_values(node):
            return blank_row(name, exact)
        with about(f"tensor {shorten(name)}"):
            return measure(name, [self._rounded(tensor, array) for array in exact], sees_masks=True)

    def _loaded(self, name: str, role: str, arrays: list[Array]) -> list[Array]:
        shown = graphs.printable(name)
        if name in self._wide and is_float(arrays[0]):
            self.skipped.append(shown)
        if name in self._wide or not is_float(arrays[0]):
            return arrays
        with about(f"tensor {shorten(shown)}"):
            rounded = [self._rounded(name, array, draws=True) for array in arrays]
            self.rows.append(dataclasses.replace(measure(shown, rounded, sees_masks=True), operator=role))
            return [each.values() for each in rounded]

    def _changed(self, node: NodeProto, name: str, array: Array) -> Array:
        if name in self._wide or only_moves_values(node) or not is_float(array):
            return array
        with about(f"tensor {shorten(graphs.printable(name))}"):
            return self._rounded(name, array, draws=True).values()

    def _rounded(self, name: str, array: Array, *, draws: bool = False) -> Rounded:
        # The channels of an activation stay on its first axis.
        follows_sum = name in self._layouts and (self._scheme.block or name in self._network.sources)
        layout = self._layouts[name](array.ndim) if follows_sum else None
        offset, self._draws = self._draws, self._draws + array.size * draws
        rounded = Rounded.of_any(array, self._scheme, self._axis, layout, offset)
        if rounded.has_a_scale_for_each_value:
            self.unshared.add(name)
        return rounded
