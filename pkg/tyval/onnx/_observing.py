"""Running a model one node at a time, to see or to change what each gives. The audit rests on this.

A `Run` takes the nodes of the main graph one by one. Its owner can replace a node's operands, change its outputs before
any other node reads them, or fork the run and go on twice. Arrays are read-only, and may be empty or of rank 0.

A run holds only the tensors that a later node reads. A node with a body (`If`, `Loop`, a function) is one step.
A step that splits a tensor into a sequence gives nothing: each reader of the sequence takes its part from the tensor.
"""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING

import numpy as np
from onnx import GraphProto, NodeProto, helper

from tyval._base.cache import remember
from tyval._base.errors import Error, unknown_name
from tyval._base.limits import DEFAULT_LIMITS, Limits
from tyval._language.types.specs import from_dtype
from tyval.onnx import _graphs as graphs
from tyval.onnx._importer import Request, import_model, run_node
from tyval.onnx._reading import Model, domain_of, type_code

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from tyval._api.program import Program
    from tyval._interop.masks import Array

_MOST_FIXED = 16
_PROGRAMS_KEPT = 2048


class Stepper:
    """A model's nodes in order, with their programs. Nodes that are alike, in one run or in several, share one."""

    def __init__(self, model: Model, limits: Limits = DEFAULT_LIMITS) -> None:
        graphs.require_operators(model, model.graph.node, model.opsets)
        self.model, self._limits, self.nodes = model, limits, graphs.in_order(model.graph.node)
        self._splits = {name: node for node in self.nodes if graphs.makes_sequence(node) for name in node.output}
        self.reads = list(map(self._reads, self.nodes))
        self.last_reader = {name: at for at, names in enumerate(self.reads) for name in names}
        self._kinds = list(map(self._kind, self.nodes))
        self._programs: dict[object, Program | None] = {}
        self._constants: dict[int, dict[str, Array]] = {}

    def _reads(self, node: NodeProto) -> tuple[str, ...]:
        each = (graphs.reads(self._splits[name]) if name in self._splits else [name] for name in graphs.reads(node))
        return tuple(dict.fromkeys(name for names in each for name in names))

    def _splits_for(self, node: NodeProto) -> list[NodeProto]:
        return [self._splits[name] for name in dict.fromkeys(graphs.reads(node)) if name in self._splits]

    def _kind(self, node: NodeProto) -> bytes | None:
        """The node without its names, unless it has more to it than its inputs and attributes."""
        is_call = (domain_of(node.domain), node.op_type, node.overload) in self.model.functions
        has_more = is_call or self._splits_for(node) or next(graphs.subgraphs(node), None)
        if has_more or not any(node.input) or not any(node.output):
            return None
        inputs, outputs = (
            [name and f"{letter}{at}" for at, name in enumerate(names)]
            for letter, names in (("x", node.input), ("y", node.output))
        )
        bare = NodeProto(op_type=node.op_type, domain=node.domain, input=inputs, output=outputs)
        bare.attribute.extend(node.attribute)
        return bare.SerializeToString()

    def compute(self, at: int, operands: Mapping[str, Array], replaced: Mapping[int, Array]) -> dict[str, Array]:
        """The outputs of a node. `replaced` stands in for some of its inputs, by their positions."""
        node = self.nodes[at]
        if graphs.makes_sequence(node):
            return {}
        if at in self._constants:
            return self._constants[at]
        results = self._by_shared_program(at, operands, replaced)
        if results is None:
            node, operands = copy.copy(node) if replaced else node, dict(operands)
            for position, array in replaced.items():
                node.input[position] = f"{node.input[position]} (input {position})"
                operands[node.input[position]] = array
            results = run_node(self.model, node, operands, self._limits, self._splits_for(node))
        for name, array in results.items():
            results[name] = array.view()
            results[name].flags.writeable = False
        if not self.reads[at]:
            self._constants[at] = results
        return results

    def _by_shared_program(
        self, at: int, operands: Mapping[str, Array], replaced: Mapping[int, Array]
    ) -> dict[str, Array] | None:
        """None where the node needs a program of its own, which is also the one whose errors name it."""
        if (kind := self._kinds[at]) is None:
            return None
        node = self.nodes[at]
        arrays = {f"x{k}": replaced.get(k, operands[name]) for k, name in enumerate(node.input) if name}
        if any(array.dtype.kind in "TO" for array in arrays.values()):
            return None
        # Short operands may decide a shape or an axis, so a program is made for their values.
        fixed = {name: array for name, array in arrays.items() if array.size <= _MOST_FIXED}
        key = kind, *((a.dtype, a.shape, name in fixed and a.tobytes()) for name, a in arrays.items())
        if key not in self._programs:
            remember(self._programs, key, self._program(kind, arrays, fixed), _PROGRAMS_KEPT)
        if (program := self._programs[key]) is None:
            return None
        try:
            results = program.run({name: arrays[name] for name in arrays if name not in fixed}).outputs
        except Error:
            return None
        made = zip(filter(None, node.output), program.outputs.items(), strict=True)
        return {name: np.asarray(results[own], type_.element.dtype) for name, (own, type_) in made}

    def _program(self, kind: bytes, arrays: Mapping[str, Array], fixed: Mapping[str, Array]) -> Program | None:
        node = NodeProto.FromString(kind)
        inputs = [
            helper.make_tensor_value_info(name, type_code(from_dtype(array.dtype)), array.shape)
            for name, array in arrays.items()
        ]
        alone = helper.make_model(GraphProto(node=[node], input=inputs), opset_imports=self.model.proto.opset_import)
        values = {name: array.copy() for name, array in fixed.items()}
        try:
            return import_model(Model(alone), Request(tuple(filter(None, node.output)), {}, values, self._limits))
        except Error:
            return None


class Run:
    """A run that has come as far as the node `at`. `weight` reads one of the model's, when a node first needs it."""

    def __init__(self, stepper: Stepper, feeds: Mapping[str, Array], weight: Callable[[str], Array]) -> None:
        self._stepper, self._values, self._weight, self.at = stepper, dict(feeds), weight, 0

    def fork(self) -> Run:
        other = Run(self._stepper, self._values, self._weight)
        other.at = self.at
        return other

    def operands(self) -> dict[str, Array]:
        """All that the next node reads."""
        names, weights = self._stepper.reads[self.at], self._stepper.model.weights()
        for name in names:
            if name not in self._values:
                if name not in weights:
                    known, node = map(graphs.printable, [*self._values, *weights]), self._stepper.nodes[self.at]
                    raise unknown_name("tensor", graphs.printable(name), known)._about(graphs.describe(node))
                self._values[name] = self._weight(name)
        return {name: self._values[name] for name in names}

    def step(
        self, replaced: Mapping[int, Array] | None = None, change: Callable[[str, Array], Array] | None = None
    ) -> dict[str, Array]:
        """The next node's outputs, with these inputs in place of its own, and `change` applied to each."""
        stepper = self._stepper
        computed = stepper.compute(self.at, self.operands(), replaced or {})
        outputs = {name: change(name, array) for name, array in computed.items()} if change else computed
        self._values.update(outputs)
        for name in (*stepper.reads[self.at], *outputs):
            if stepper.last_reader.get(name, 0) <= self.at:
                self._values.pop(name, None)
        self.at += 1
        return outputs
