"""An ONNX model as a recipe sees it: its layers, their weights, and the bytes that it stores."""

from __future__ import annotations

import functools
import math
import re
from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from onnx import SparseTensorProto, TensorProto

from tyval._base.errors import TypeMismatch, counted
from tyval._base.limits import DEFAULT_LIMITS
from tyval._tools.auditing.layouts import Layout
from tyval.onnx import _graphs as graphs
from tyval.onnx._importer import run_node
from tyval.onnx._reading import domain_of, element_type, stored_in

if TYPE_CHECKING:
    from collections.abc import Callable, Container, Iterable, Iterator
    from pathlib import Path

    from onnx import ModelProto, NodeProto

    from tyval._interop.masks import Array
    from tyval._tools.auditing.recipe import Choice, Recipe
    from tyval.onnx._reading import Model


def _integer(node: NodeProto, name: str) -> int:
    return next((attribute.i for attribute in node.attribute if attribute.name == name), 0)


# For each product: the layout of its first or its second operand, which has that rank.
_PRODUCTS: dict[str, Callable[[NodeProto, int, int], Layout]] = {
    "MatMul": lambda node, position, rank: Layout((max(rank - 1 - position, 0),)),
    "Gemm": lambda node, position, rank: Layout((int(position == bool(_integer(node, "trans" + "AB"[position]))),)),
    "Conv": lambda node, position, rank: Layout.of_filter(rank) if position else Layout((1,)),
}
_OTHER_PRODUCTS = frozenset({
    "Attention", "ConvInteger", "ConvTranspose", "DeformConv", "Einsum", "GRU", "LSTM", "MatMulInteger", "MatMulNBits",
    "QLinearConv", "QLinearMatMul", "RNN",
})  # fmt: skip
_MOVERS = frozenset({
    "Compress", "Concat", "DepthToSpace", "Expand", "Flatten", "Gather", "GatherElements", "GatherND", "Identity",
    "Pad", "Reshape", "ReverseSequence", "SequenceAt", "Slice", "SpaceToDepth", "Split", "Squeeze", "Tile",
    "Transpose", "Trilu", "Unsqueeze",
})  # fmt: skip
_REORDERING = ("Transpose", "Identity")


def is_product(node: NodeProto) -> bool:
    is_whole = len(node.input) > 1 and all(node.input[:2]) and any(node.output)
    return node.op_type in _PRODUCTS and not domain_of(node.domain) and is_whole


def only_moves_values(node: NodeProto) -> bool:
    return node.op_type in _MOVERS and not domain_of(node.domain)


def with_bodies(nodes: Iterable[NodeProto]) -> list[NodeProto]:
    """These nodes, and those of their subgraphs at any depth."""
    found = list(nodes)
    for node in found:
        found += [inner for graph in graphs.subgraphs(node) for inner in graph.node]
    return found


def inner_tensors(model: ModelProto) -> Iterator[TensorProto]:
    """Those of the graph, of its nodes' attributes and bodies, and of the model's functions."""
    yield from model.graph.initializer
    for node in with_bodies([*model.graph.node, *(node for function in model.functions for node in function.node)]):
        for attribute in node.attribute:
            yield from [attribute.t] if attribute.HasField("t") else attribute.tensors
        for graph in graphs.subgraphs(node):
            yield from graph.initializer


def data_files(model: Model) -> set[Path]:
    """Those in which its external data lies."""
    external = [tensor for tensor in inner_tensors(model.proto) if tensor.data_location == TensorProto.EXTERNAL]
    places = {str(entry.value) for tensor in external for entry in tensor.external_data if entry.key == "location"}
    return {model.path.parent / place for place in places} if model.path else set()


def layout_of(node: NodeProto, position: int, rank: int) -> Layout:
    """Of a product's operand. One of too low a rank is for the node itself to refuse."""
    layout = _PRODUCTS[node.op_type](node, position, rank)
    return layout if max(layout.summed) < rank else Layout(tuple(range(rank)))


class Layer(NamedTuple):
    """A product of which at least one operand depends on the model's inputs."""

    at: int
    """Its place among the nodes."""
    node: NodeProto
    name: str
    weight_position: int | None
    """Which operand is the same for all inputs."""
    aliases: tuple[str, ...]
    """What a pattern may match."""

    @property
    def weight(self) -> str | None:
        return None if self.weight_position is None else self.node.input[self.weight_position]


class Network:
    """`fed` names the inputs that are given, some of which may have a stored default."""

    def __init__(self, model: Model, fed: Container[str] = ()) -> None:
        self.model, self.nodes = model, graphs.in_order(model.graph.node)
        self.stored = stored_in(model.graph)
        self.sources = {name: frozenset([name]) for name in self.stored if name not in fed}
        """For each tensor that is the same for all inputs, the stored tensors that it is made from."""
        self.sizes = {name: _nbytes(tensor) for name, tensor in self.stored.items()}
        self.makers = {name: at for at, node in enumerate(self.nodes) for name in node.output if name}
        for node in self.nodes:
            if all(name in self.sources for name in graphs.reads(node)):
                self._add_constant(node)
        found = [self._layer(at, node) for at, node in enumerate(self.nodes) if is_product(node) and self._varies(node)]
        # A name that stands for another layer too cannot serve as a pattern.
        uses = Counter(alias for layer in found for alias in set(layer.aliases))
        self.layers = [
            layer._replace(name=next((alias for alias in layer.aliases if uses[alias] == 1), layer.name))
            for layer in found
        ]

    def read(self, name: str) -> Array:
        """A stored tensor, which is not kept."""
        return self.model.array(self.stored[name])

    def constant(self, name: str) -> Array:
        """A tensor that is the same for all inputs, from the nodes and the stored tensors that it rests on."""
        if name in self.stored:
            return self.read(name)
        needed, nodes = {name}, []
        for node in reversed(self.nodes[: self.makers[name] + 1]):
            if not needed.isdisjoint(node.output):
                needed.update(graphs.reads(node))
                nodes.append(node)
        graphs.require_operators(self.model, nodes, self.model.opsets)
        values = {each: self.read(each) for each in needed if each in self.stored}
        last, *earlier = nodes
        return run_node(self.model, last, values, DEFAULT_LIMITS, earlier[::-1])[name]

    def _varies(self, node: NodeProto) -> bool:
        return not all(name in self.sources for name in node.output if name)

    def _add_constant(self, node: NodeProto) -> None:
        sources = frozenset().union(*(self.sources[name] for name in graphs.reads(node)))
        for name in filter(None, node.output):
            self.sources[name] = sources or frozenset([name])
            if not sources:
                self.sizes[name] = sum(_nbytes(attribute.t) for attribute in node.attribute if attribute.HasField("t"))

    def _layer(self, at: int, node: NodeProto) -> Layer:
        position = next((position for position in (1, 0) if node.input[position] in self.sources), None)
        weights = () if position is None else (node.input[position], *sorted(self.sources[node.input[position]]))
        # PyTorch's exporter numbers its nodes, and notes beside each the modules that it came from.
        scopes = [entry.value for entry in node.metadata_props if entry.key == "pkg.torch.onnx.name_scopes"]
        modules = [name for scope in scopes for name in re.findall(r"'([^']*)'", str(scope))[-2:-1]]
        names = [*modules, node.name, node.output[0], node.op_type, *weights]
        aliases = tuple(graphs.printable(name) for name in names if name)
        return Layer(at, node, aliases[0], position, aliases)

    def choose(self, recipe: Recipe) -> list[tuple[Layer, Choice]]:
        """The layers in which the recipe rounds something."""
        if not self.layers:
            raise self._no_layer(f"the model has no {', '.join(_PRODUCTS)} to round")
        chosen = [(layer, recipe.choose(*layer.aliases)) for layer in self.layers]
        recipe.require_matches(self.layers[0].name)
        if rounding := [(layer, to) for layer, to in chosen if to.activations or (to.weights and layer.weight)]:
            return rounding
        has_weights = any(layer.weight for layer in self.layers)
        cause = "it leaves them all as they are" if has_weights else "none of the model's products has a weight"
        raise self._no_layer(cause)

    def _no_layer(self, cause: str) -> TypeMismatch:
        others = "; no recipe reaches " + ", ".join(found) if (found := self.out_of_reach()) else ""
        return TypeMismatch(f"the recipe matches no layer: {cause}{others}")

    def still_stored(self, rounded: Iterable[Layer]) -> set[str]:
        """The tensors that must stay as they are when these layers read rounded weights."""
        positions = {layer.at: layer.weight_position for layer in rounded}
        names = list(self.model.outputs)
        for at, node in enumerate(self.nodes):
            if at in positions:
                names += [name for position, name in enumerate(node.input) if position != positions[at]]
            elif self._varies(node):
                names += graphs.reads(node)
        return set().union(*(self.sources.get(name, ()) for name in names))

    def nbytes(self, names: Iterable[str]) -> int:
        return sum(self.sizes[name] for name in names)

    def out_of_reach(self) -> list[str]:
        """In words, the products that no recipe rounds: those of other operators, and those within bodies."""
        bodies = [inner for function in self.model.functions.values() for inner in function.node]
        nodes = with_bodies([*self.nodes, *bodies])
        others = Counter(node.op_type for node in nodes if node.op_type in _OTHER_PRODUCTS)
        found = [counted(count, f"{operator} node") for operator, count in others.items()]
        if hidden := sum(map(is_product, nodes)) - sum(map(is_product, self.nodes)):
            found.append(f"{counted(hidden, 'product')} inside a branch, a loop or a function")
        return found

    def summed_layouts(self) -> dict[str, Callable[[int], Layout]]:
        """For each tensor that a product reads, even through `Transpose` nodes: its layout, given its rank."""
        layouts: dict[str, Callable[[int], Layout]] = {}
        for node in filter(is_product, self.nodes):
            for position in 0, 1:
                name, orders = node.input[position], list[list[int]]()
                while name in self.makers and (maker := self.nodes[self.makers[name]]).op_type in _REORDERING:
                    if maker.op_type == "Transpose":
                        orders.append([axis for attribute in maker.attribute for axis in attribute.ints])
                    name = maker.input[0] if maker.input else ""
                layouts.setdefault(name, functools.partial(_layout_before, node, position, orders))
        return layouts


def _layout_before(node: NodeProto, position: int, orders: list[list[int]], rank: int) -> Layout:
    summed = layout_of(node, position, rank).summed
    for order in orders:
        summed = tuple(order[axis] if sorted(order) == [*range(rank)] else rank - 1 - axis for axis in summed)
    return Layout(summed)


def _nbytes(tensor: TensorProto | SparseTensorProto) -> int:
    """Shapes and indices, which are `i64`, are no weights."""
    values = tensor.values if isinstance(tensor, SparseTensorProto) else tensor
    if values.data_type in (TensorProto.INT64, TensorProto.STRING):
        return 0
    element = element_type(values.data_type)
    return -(-math.prod(values.dims) * (8 if element.kind == "bool" else element.bits) // 8)
