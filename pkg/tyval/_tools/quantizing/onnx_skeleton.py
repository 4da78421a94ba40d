"""A copy of an ONNX model without its long weights, in the opset that the new nodes need."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from onnx import ModelProto, TensorProto, helper, inliner, shape_inference, version_converter

from tyval._base.errors import UnsupportedError
from tyval._tools.auditing.layers import inner_tensors, with_bodies
from tyval._tools.quantizing.onnx_files import LEAST_EXTERNAL, Store
from tyval.onnx import _graphs as graphs
from tyval.onnx._reading import stored_in

if TYPE_CHECKING:
    from google.protobuf.message import Message
    from onnx import GraphProto, NodeProto, TypeProto

    from tyval._tools.auditing.layers import Network


_FIRST_WITH_CONSTANT_WEIGHTS = 4
"""Before this IR version, each weight had to be listed as an input too."""


def skeleton(network: Network, opset: int) -> ModelProto:
    """The weights that it lacks are inputs, of their types and shapes."""
    source, made = network.model, ModelProto()
    _copy(source.proto, made, "graph")
    _copy(source.graph, made.graph, "node", "initializer", "sparse_initializer")
    made.graph.node.extend(network.nodes)
    inputs = {info.name for info in made.graph.input}
    for name, tensor in network.stored.items():
        if isinstance(tensor, TensorProto) and math.prod(tensor.dims) < LEAST_EXTERNAL:
            made.graph.initializer.append(tensor)
        elif name not in inputs:
            code = tensor.data_type if isinstance(tensor, TensorProto) else tensor.values.data_type
            made.graph.input.append(helper.make_tensor_value_info(name, code, tensor.dims))
    for tensor in inner_tensors(made):
        # ONNX's tools may need to read a short one.
        if tensor.data_location == TensorProto.EXTERNAL:
            tensor.CopyFrom(Store()(tensor.name, source.array(tensor)))
    made.ir_version = max(made.ir_version, helper.find_min_ir_version_for([helper.make_opsetid("", opset)]))
    if (own := source.opsets.get("", opset)) >= opset:
        return made
    try:
        return version_converter.convert_version(inliner.inline_local_functions(made), opset)
    except (RuntimeError, version_converter.ConvertError, shape_inference.InferenceError) as error:
        message = f"the recipe needs opset {opset}, to which onnx cannot convert this model from {own}: {error}"
        raise UnsupportedError(message) from None


def _copy(source: Message, target: Message, *left_out: str) -> None:
    fields = {field.name: value for field, value in source.ListFields() if field.name not in left_out}
    target.MergeFrom(type(target)(**fields))


def names_in(graph: GraphProto) -> set[str]:
    nodes = with_bodies(graph.node)
    names = {name for node in nodes for name in (node.name, *node.input, *node.output)}
    for each in graph, *(body for node in nodes for body in graphs.subgraphs(node)):
        names.update(stored_in(each), (info.name for info in each.input))
    return names


def tensor_types(model: ModelProto) -> dict[str, TypeProto.Tensor]:
    """Those that ONNX can work out."""
    graph = shape_inference.infer_shapes(model).graph
    return {info.name: info.type.tensor_type for info in (*graph.input, *graph.value_info, *graph.output)}


def fill(model: ModelProto, nodes: list[NodeProto], network: Network, store: Store) -> None:
    """Gives a skeleton these nodes and the weights that they read, and drops what no output needs any more."""
    graph, source, needed, kept = model.graph, network.model, {info.name for info in model.graph.output}, []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            needed.update(graphs.reads(node))
            kept.append(node)
    short, known = {tensor.name: tensor for tensor in graph.initializer}, needed.union(*(n.output for n in kept))
    has_defaults = source.proto.ir_version >= _FIRST_WITH_CONSTANT_WEIGHTS
    inputs = [
        info for info in source.graph.input if info.name in source.inputs or (has_defaults and info.name in needed)
    ]
    filled = type(graph)(node=kept[::-1], input=inputs, output=source.graph.output)
    filled.initializer.extend(tensor for name, tensor in short.items() if name in needed)
    filled.value_info.extend(info for info in source.graph.value_info if info.name in known)
    _copy(source.graph, filled, "node", "input", "output", "initializer", "sparse_initializer", "value_info")
    graph.CopyFrom(filled)
    for tensor in inner_tensors(model):
        if store.takes(tensor):
            tensor.CopyFrom(store(tensor.name, source.array(tensor)))
    for name in network.stored:
        if name in needed and name not in short:
            graph.initializer.append(store(name, network.read(name)))
