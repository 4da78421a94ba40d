"""From a model's graph to a module: inputs, scopes, attributes and function bodies."""

from __future__ import annotations

import functools
import re
from collections import ChainMap
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from onnx import AttributeProto, NodeProto, TensorProto, checker, defs, helper, shape_inference

from tyval._base.errors import (
    Error,
    LimitError,
    ParseError,
    Source,
    TypeMismatch,
    UnsupportedError,
    shorten,
    unknown_name,
)
from tyval._base.headroom import with_headroom
from tyval._core.runs.run import ieee_defaults
from tyval._language.ir.nodes import Binding
from tyval._language.ir.walk import prune
from tyval._language.syntax.tokens import KEYWORDS
from tyval._language.types import dims
from tyval._language.types.base import tensor_of
from tyval.onnx import _graphs as graphs
from tyval.onnx._emitter import Emitter, NeedsValues
from tyval.onnx._feeding import declared_element, declared_lengths
from tyval.onnx._operators import OPERATORS, Site, full_name
from tyval.onnx._reading import domain_of, opsets_of, stored_in, type_code
from tyval.onnx._wires import Parts, Wire

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence

    from onnx import FunctionProto, GraphProto, ValueInfoProto

    from tyval._api.program import Program
    from tyval._base.limits import Limits
    from tyval._interop.masks import Array
    from tyval._language.types.base import Type
    from tyval.onnx._reading import Model

_MOST_NODES = 1_000_000
_MOST_NESTING = 40
_MALFORMED = (ValueError, IndexError, OverflowError, checker.ValidationError, shape_inference.InferenceError)


class Request(NamedTuple):
    """Which program to make of a model."""

    outputs: tuple[str, ...]
    shapes: Mapping[str, tuple[int, ...]]
    values: Mapping[str, Array]
    limits: Limits


class _Scope(NamedTuple):
    wires: ChainMap[str, Wire | None]
    opsets: Mapping[str, int]
    attributes: Mapping[str, AttributeProto]
    """Those of the function that is being inlined."""
    depth: int = 0


def import_model(model: Model, request: Request) -> Program:
    """The program's outputs are those of the request, in order. One whose name is taken gets a number after it."""
    graphs.require_operators(model, model.graph.node, model.opsets)
    made = [name for node in model.graph.node for name in node.output]
    if not all(isinstance(name, str) for name in (*model.inputs, *model.outputs, *made)):
        raise ParseError("a name in the model is not UTF-8 text")
    if not request.outputs:
        raise ParseError("the model has no outputs")

    def program() -> Program:
        importer = _Importer(model, [*model.inputs, *request.outputs], request.limits)
        importer.add_constants({name: model.weight(name) for name in model.weights()} | dict(request.values))
        importer.add_inputs([info for info in model.graph.input if info.name not in request.values], request.shapes)
        return importer.program(graphs.in_order(model.graph.node), request.outputs)

    with ieee_defaults():
        return with_headroom(program)


def run_node(
    model: Model, node: NodeProto, operands: Mapping[str, Array], limits: Limits, after: Sequence[NodeProto] = ()
) -> dict[str, Array]:
    """The outputs of a node of a model whose operators are all there. It reads `operands`, and what `after` makes."""
    outputs = tuple(filter(None, node.output))

    def program() -> Program:
        importer = _Importer(model, outputs, limits)
        importer.add_constants(operands)
        return importer.program([*after, node], outputs)

    with ieee_defaults():
        made = with_headroom(program)
    results = made.run().outputs if outputs else {}
    return {name: np.asarray(results[name], type_.element.dtype) for name, type_ in made.outputs.items()}


class _Importer:
    def __init__(self, model: Model, taken: Iterable[str], limits: Limits) -> None:
        self.model = model
        self.emitter = Emitter([*taken, *KEYWORDS], limits)
        self.main = _Scope(ChainMap(), model.opsets, {})
        self.variables: dict[str, str] = {}
        self.count = 0

    def add_constants(self, arrays: Mapping[str, Array], scope: _Scope | None = None) -> None:
        for name, array in arrays.items():
            (scope or self.main).wires[name] = self.emitter.constant(array, graphs.printable(name) or "weight")

    def add_inputs(self, infos: Iterable[ValueInfoProto], shapes: Mapping[str, tuple[int, ...]]) -> None:
        main, params = self.emitter.module.main, []
        for info in infos:
            if info.name in self.model.inputs:
                if info.name in self.main.wires:
                    raise ParseError(f"the model has two inputs named {shorten(info.name)}")
                element = declared_element(info)
                shape = shapes[info.name] if info.name in shapes else self._declared_shape(info)
                params.append(self.emitter.build.param(info.name, tensor_of(element, shape)))
                self.main.wires[info.name] = Wire(self.emitter, params[-1])
        main.body.params, main.shape_variables = tuple(params), tuple(self.variables.values())

    def program(self, nodes: Iterable[NodeProto], outputs: Sequence[str]) -> Program:
        module, body = self.emitter.module, self.emitter.module.main.body
        # A line for each node stands in for source text, so that a failure in the run names its node.
        lines, start, bindings = [], 0, []
        for node in nodes:
            lines.append(graphs.describe(node))
            self.emitter.build.span = (start, start + len(lines[-1]))
            start, first = start + len(lines[-1]) + 1, len(body.nodes)
            self._node(node, self.main)
            own = body.nodes[first:]
            bindings += [
                (name, wire.node, own) for name in node.output if type(wire := self.main.wires.get(name)) is Wire
            ]
        module.source = Source("\n".join(lines), "the model's nodes")
        body.results = tuple(self._find(name, self.main).node for name in outputs)
        taken, names = {param.attr for param in body.params}, []
        for name in outputs:
            names.append(self.emitter.fresh(name) if name in taken else name)
            taken.add(name)
        module.outputs = tuple(names)
        prune(body)
        running = set(body.nodes)
        module.bindings = [
            Binding(name, value, tuple(filter(running.__contains__, own)))
            for name, value, own in bindings
            if value in running
        ]
        return self.emitter.program(module)

    def _declared_shape(self, info: ValueInfoProto) -> dims.Shape:
        if (lengths := declared_lengths(info)) is None:
            raise NeedsValues(f"the input {shorten(info.name)} has no rank; pass shapes= to load, or use an Evaluator")
        named = [self._variable(dim.dim_param) for dim in info.type.tensor_type.shape.dim]
        return tuple(name or length for name, length in zip(named, lengths, strict=True))

    def _variable(self, name: str) -> dims.Dim:
        if not isinstance(name, str) or not re.search(r"[A-Za-z]", name):
            return None
        if name not in self.variables:
            self.variables[name] = self.emitter.fresh(re.sub(r"\W+|^(?=\d)", "_", name[:60], flags=re.ASCII))
        return dims.variable(self.variables[name])

    def _find(self, name: str, scope: _Scope, may_be_parts: bool = False) -> Wire:
        if (wire := scope.wires.get(name)) is None:
            raise unknown_name("tensor", graphs.printable(name), map(graphs.printable, scope.wires))
        if isinstance(wire, Parts) and not may_be_parts:
            raise UnsupportedError(f"{shorten(name)} is a sequence, which tyval gives to nothing but SequenceAt")
        return wire

    def _node(self, node: NodeProto, scope: _Scope) -> None:
        self.count += 1
        if self.count > _MOST_NODES or scope.depth > _MOST_NESTING:
            bounds = f"{_MOST_NODES} nodes or {_MOST_NESTING} levels"
            raise LimitError(f"the model's functions and subgraphs expand beyond {bounds}", field="nesting")
        try:
            is_absent = [not name or (name in scope.wires and scope.wires[name] is None) for name in node.input]
            takes_parts = node.op_type == "SequenceAt"
            inputs = [
                None if gap else self._find(name, scope, takes_parts)
                for name, gap in zip(node.input, is_absent, strict=True)
            ]
            results = self._apply(_with_attributes(node, scope.attributes, is_absent), inputs, scope)
            if any(node.output[len(results) :]):
                raise UnsupportedError(f"tyval gives {len(results)} of its outputs, not {len(node.output)}")
        except LimitError:
            raise
        except Error as error:
            raise error._about(graphs.describe(node)) from None
        except _MALFORMED as error:
            raise ParseError(f"{graphs.describe(node)} is malformed: {error}") from error
        for name, result in zip(node.output, results, strict=False):
            if name in scope.wires.maps[0]:
                raise ParseError(f"{graphs.describe(node)} makes {shorten(name)}, which is an input or a weight")
            if name:
                scope.wires[name] = result

    def _apply(self, node: NodeProto, inputs: list[Wire | None], scope: _Scope) -> Sequence[Wire | None]:
        domain = domain_of(node.domain)
        if function := self.model.functions.get((domain, node.op_type, node.overload)):
            return self._inline(function, node, inputs, {a.name: a for a in function.attribute_proto}, scope)
        schema = graphs.find_schema(node.op_type, domain, scope.opsets[domain])
        assert schema is not None
        _check_inputs(schema, inputs)
        defaults = {name: a.default_value for name, a in schema.attributes.items() if a.default_value.type}
        given = {attribute.name: attribute for attribute in node.attribute}
        _check_attributes(schema, given)
        if not graphs.is_built_in(schema):
            version = graphs.body_version(schema, scope.opsets[domain])
            assert version is not None
            body = graphs.standard_body(schema, version, node, map(_type_proto, inputs))
            if not body.node:
                raise UnsupportedError("ONNX gives no definition of it for these operands")
            graphs.require_operators(self.model, body.node, {**scope.opsets, **opsets_of(body.opset_import)})
            return self._inline(body, node, inputs, defaults, scope)
        attributes = {name: self._attribute(value, scope) for name, value in {**defaults, **given}.items()}
        site = Site(self.emitter, node.op_type, schema.since_version, attributes, tuple(map(bool, node.output)))
        results = OPERATORS[full_name(domain, node.op_type)].emit(site, *inputs)
        return [results] if isinstance(results, Wire) else results

    def _attribute(self, attribute: AttributeProto, scope: _Scope) -> Any:
        match attribute.type:
            case AttributeProto.TENSOR | AttributeProto.SPARSE_TENSOR:
                return self.model.array(helper.get_attribute_value(attribute))
            case AttributeProto.STRING:
                return attribute.s.decode()
            case AttributeProto.STRINGS:
                return [text.decode() for text in attribute.strings]
            case AttributeProto.GRAPH:
                return functools.partial(self._subgraph, attribute.g, scope)
        return helper.get_attribute_value(attribute)

    def _subgraph(self, graph: GraphProto, outer: _Scope, arguments: Sequence[Wire]) -> list[Wire]:
        if len(arguments) != len(graph.input):
            raise ParseError(f"its subgraph takes {len(graph.input)} inputs, and is given {len(arguments)}")
        scope = outer._replace(wires=outer.wires.new_child(), depth=outer.depth + 1)
        self.add_constants({name: self.model.array(tensor) for name, tensor in stored_in(graph).items()}, scope)
        scope.wires.update(zip((info.name for info in graph.input), arguments, strict=True))
        for node in graphs.in_order(graph.node):
            self._node(node, scope)
        return [self._find(info.name, scope) for info in graph.output]

    def _inline(
        self,
        function: FunctionProto,
        node: NodeProto,
        inputs: Sequence[Wire | None],
        defaults: Mapping[str, AttributeProto],
        outer: _Scope,
    ) -> list[Wire | None]:
        if any(inputs[len(function.input) :]):
            raise ParseError(f"the function takes {len(function.input)} inputs, and is given {len(inputs)}")
        wires = {**dict.fromkeys(function.input), **dict(zip(function.input, inputs, strict=False))}
        attributes = {**defaults, **{attribute.name: attribute for attribute in node.attribute}}
        opsets = {**outer.opsets, **opsets_of(function.opset_import)}
        scope = _Scope(ChainMap({}, wires), opsets, attributes, outer.depth + 1)
        for inner in graphs.in_order(function.node):
            self._node(inner, scope)
        pairs = zip(function.output, node.output, strict=False)
        return [self._find(name, scope) if is_wanted else None for name, is_wanted in pairs]


def _with_attributes(node: NodeProto, outer: Mapping[str, AttributeProto], is_absent: Sequence[bool]) -> NodeProto:
    """A node of a function's body, as this call of the function makes it."""
    if not any(is_absent) and not any(attribute.ref_attr_name for attribute in node.attribute):
        return node
    inputs = ["" if gap else name for name, gap in zip(node.input, is_absent, strict=True)]
    made = NodeProto(op_type=node.op_type, domain=node.domain, overload=node.overload, input=inputs, output=node.output)
    for attribute in node.attribute:
        if source := outer.get(attribute.ref_attr_name) if attribute.ref_attr_name else attribute:
            made.attribute.append(source)
            made.attribute[-1].name = attribute.name
    return made


def _type_proto(wire: Wire | None) -> bytes:
    if wire is None:
        return b""
    shape = [dim if dim is None or isinstance(dim, int) else str(dim) for dim in wire.shape]
    return helper.make_tensor_type_proto(type_code(wire.element), shape).SerializeToString()


def _check_attributes(schema: defs.OpSchema, given: Mapping[str, AttributeProto]) -> None:
    declared = schema.attributes
    for name, attribute in given.items():
        if name not in declared:
            raise ParseError(f"it has no attribute {shorten(name)} in this opset")
        kind: Any = declared[name].type
        if attribute.type != kind.value:
            raise ParseError(f"its attribute {name} must be of the kind {kind.name}")
    if missing := [name for name, attribute in declared.items() if attribute.required and name not in given]:
        raise ParseError(f"it lacks the attribute {missing[0]}")


def _check_inputs(schema: defs.OpSchema, inputs: Sequence[Wire | None]) -> None:
    if not schema.min_input <= len(inputs) <= schema.max_input:
        raise ParseError(f"it cannot take {len(inputs)} inputs")
    bound: dict[str, Type] = {}
    formals = schema.inputs
    for at, wire in enumerate(inputs):
        formal = formals[min(at, len(formals) - 1)]
        if wire is None:
            if formal.option != defs.OpSchema.FormalParameterOption.Optional:
                raise ParseError(f"it lacks its input {formal.name}")
            continue
        written = f"tensor({TensorProto.DataType.Name(type_code(wire.element)).lower()})"
        if (f"seq({written})" if isinstance(wire, Parts) else written) not in formal.types:
            raise TypeMismatch(f"its input {formal.name} cannot be {wire.element} in this opset", source=wire.element)
        if formal.is_homogeneous and (first := bound.setdefault(formal.type_str, wire.element)) is not wire.element:
            message = f"its input {formal.name} must be {first} like those before it, not {wire.element}"
            raise TypeMismatch(message, source=wire.element, target=first)
