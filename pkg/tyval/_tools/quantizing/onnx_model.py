"""An ONNX model in which QuantizeLinear and DequantizeLinear nodes do what a recipe says."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tyval._base.errors import TypeMismatch, UnsupportedError, about, shorten
from tyval._language.types.base import Type
from tyval._language.types.scalars import F32
from tyval._tools.auditing.batches import read_batches
from tyval._tools.auditing.layers import Network, data_files, layout_of
from tyval._tools.auditing.products import Quantized
from tyval._tools.files.streams import refuse_to_replace
from tyval._tools.files.tensors import FileError
from tyval._tools.quantizing import onnx_skeleton
from tyval._tools.quantizing.onnx_activations import add_activation, require_runnable
from tyval._tools.quantizing.onnx_files import saving
from tyval._tools.quantizing.onnx_nodes import Nodes, opset_for
from tyval._tools.quantizing.onnx_weights import add_weight
from tyval.onnx import _graphs as graphs
from tyval.onnx._observing import Stepper
from tyval.onnx._reading import Model, element_type

if TYPE_CHECKING:
    from collections.abc import Callable
    from pathlib import Path

    from onnx import ModelProto

    from tyval._api.precision.schemes import Scheme
    from tyval._tools.auditing.layers import Layer
    from tyval._tools.auditing.recipe import Recipe

_MOST_IN_ONE_FILE = 2**30
"""Protobuf ends at twice this."""


def write_model(
    source: Any, target: Path, recipe: Recipe, batches: Any, progress: Callable[[str, float], object]
) -> None:
    """`batches` calibrate the static scales of activations."""
    if target.suffix.lower() != ".onnx":
        raise FileError(f"{target}: an ONNX model is written as a file whose name ends in .onnx")
    network = Network(Model(source))
    files = data_files(network.model)
    refuse_to_replace(str(target), *map(str, files))
    quantized = Quantized(network, recipe)
    model = onnx_skeleton.skeleton(network, _opset(quantized))
    is_external = bool(files) or network.nbytes(network.sizes) > _MOST_IN_ONE_FILE
    with saving(model, target, is_external=is_external) as store:
        if quantized.with_static_scales():
            keyword = "inputs to fix the scales of its activations"
            quantized.calibrate(Stepper(network.model), read_batches(network.model, batches, keyword))
        add = Nodes(onnx_skeleton.names_in(model.graph), store)
        operands, layers = (
            _Operands(quantized, model, add),
            {each.node.output[0]: each for each in quantized.layers.values()},
        )
        for number, node in enumerate(model.graph.node):
            if layer := layers.get(next(iter(node.output), "")):
                progress(layer.name, number / len(model.graph.node))
                for position, scheme in quantized.schemes(layer):
                    with about(f"layer {shorten(layer.name)}"):
                        node.input[position] = operands.rounded(layer, position, scheme)
            add.nodes.append(node)
        if len(add.nodes) == len(model.graph.node) and not add.tensors:
            raise TypeMismatch("the recipe matches no layer: no product that it names is of floats")
        onnx_skeleton.fill(model, add.nodes, network, store)
        model.graph.initializer.extend(add.tensors)


def _opset(quantized: Quantized) -> int:
    """It refuses what cannot be written, before any work is done."""
    opset = 0
    for layer in quantized.layers.values():
        for position, scheme in quantized.schemes(layer):
            with about(f"layer {shorten(layer.name)}"):
                opset = max(opset, opset_for(scheme))
                if position != layer.weight_position:
                    require_runnable(scheme)
    return opset


class _Operands:
    """Layers that round one tensor in one way share the result."""

    def __init__(self, quantized: Quantized, model: ModelProto, add: Nodes) -> None:
        self._quantized, self._add, self._types = quantized, add, onnx_skeleton.tensor_types(model)
        self._made: dict[object, str] = {}

    def rounded(self, layer: Layer, position: int, scheme: Scheme) -> str:
        self._add.subject = graphs.printable(layer.node.input[position])
        return (self._weight if position == layer.weight_position else self._activation)(layer, position, scheme)

    def _weight(self, layer: Layer, position: int, scheme: Scheme) -> str:
        array = self._quantized.network.constant(name := layer.node.input[position])
        if Type(array.dtype).kind != "float" or not array.size:
            return name
        plan = self._quantized.plan(layer, position, scheme, array.shape)
        if (key := (name, plan)) not in self._made:
            self._made[key] = add_weight(self._add, self._quantized.rounded(layer, position, plan, array), plan.layout)
        return self._made[key]

    def _activation(self, layer: Layer, position: int, scheme: Scheme) -> str:
        name, add = layer.node.input[position], self._add
        codes = (
            self._types[each].elem_type for each in (*layer.node.input[:2], *layer.node.output) if each in self._types
        )
        element = next(map(element_type, filter(None, codes)), None)
        if element and element.kind != "float":
            return name
        known = self._types.get(name)
        rank = len(known.shape.dim) if known and known.HasField("shape") else None
        axis = _summed_axis(layer, position, rank) if scheme.scale in ("channel", "block") else None
        if (key := (name, scheme, axis)) not in self._made:
            x, static = name if element is F32 else add.cast(name, F32), self._quantized.static(name, scheme)
            if rank == 1 and axis is not None:
                # ONNX Runtime takes a vector's only scale for that of a tensor, and then refuses a block's length.
                y = add("Squeeze", add_activation(add, add("Unsqueeze", x, [0]), scheme, 1, static), [0])
            else:
                y = add_activation(add, x, scheme, axis or 0, static)
            self._made[key] = y if element is F32 else add("CastLike", y, name)
        return self._made[key]


def _summed_axis(layer: Layer, position: int, rank: int | None) -> int:
    """Where the rank is unknown, it is counted from the end that two likely ranks agree on."""
    low, high = (layout_of(layer.node, position, each).summed for each in ((3, 4) if rank is None else (rank, rank)))
    if len(low) != 1:
        raise UnsupportedError("a filter that the run computes can only have one scale, or none")
    return low[0] if low == high else low[0] - 3
