"""From a model's graph to a module: inputs, scopes, attributes and function bodies."""

from __future__ import annotations

import functools
import re
from collections import ChainMap
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from onnx import AttributeProto, NodeProto, TensorProto, checker, defs, helper, shape_inference

from tyval._core.run import ieee_defaults
from tyval.errors import (
    Error,
    LimitError,
    ParseError,
    ShapeError,
    Source,
    TypeMismatch,
    UnsupportedError,
    shorten,
    unknown_name,
)
from tyval.ir.walk import all_nodes, call_components, prune
from tyval.limits import with_headroom
from tyval.onnx import graphs
from tyval.onnx.emitter import Emitter, NeedsValues
from tyval.onnx.operators import OPERATORS, Site, Subgraph
from tyval.onnx.reading import domain_of, element_type, opsets_of, type_code
from tyval.onnx.wires import Wire
from tyval.syntax.tokens import KEYWORDS
from tyval.types import dims
from tyval.types.base import tensor_of
from tyval.types.dims import shape_text
from tyval.types.specs import from_dtype

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from onnx import FunctionProto, GraphProto, ValueInfoProto

    from tyval.limits import Limits
    from tyval.onnx.reading import Model
    from tyval.program import Program
    from tyval.tensor.arrays import Array
    from tyval.types.base import Type

_MOST_NODES = 1_000_000
_MOST_NESTING = 40


class Request(NamedTuple):
    """Which program to make of a model."""

    outputs: tuple[str, ...] | None
    """None is every node's float outputs."""
    shapes: Mapping[str, tuple[int, ...]]
    values: Mapping[str, Array]
    limits: Limits
    rounding: Callable[[str, Array], Array] | None = None


class _Scope(NamedTuple):
    wires: ChainMap[str, Wire | None]
    opsets: Mapping[str, int]
    attributes: Mapping[str, AttributeProto]
    """Those of the function that is being inlined."""
    depth: int = 0


def import_model(model: Model, request: Request) -> Program:
    graphs.require_operators(model, model.graph.node, model.opsets)
    with ieee_defaults():
        return with_headroom(lambda: _Importer(model, request).program())


def declared_element(info: ValueInfoProto) -> Type:
    if (kind := info.type.WhichOneof("value")) != "tensor_type":
        what = (kind or "no_type").replace("_", " ")
        raise UnsupportedError(f"the input {shorten(info.name)} has {what}, and tyval takes only tensors")
    return element_type(info.type.tensor_type.elem_type)


class _Importer:
    def __init__(self, model: Model, request: Request) -> None:
        self.model, self.request = model, request
        made = [name for node in model.graph.node for name in node.output]
        if not all(isinstance(name, str) for name in (*model.inputs, *model.outputs, *made)):
            raise ParseError("a name in the model is not UTF-8 text")
        self.emitter = Emitter([*model.inputs, *(request.outputs or made), *KEYWORDS], request.limits)
        self.variables: dict[str, str] = {}
        self.count = 0

    def program(self) -> Program:
        graph, module = self.model.graph, self.emitter.module
        scope = _Scope(ChainMap(), self.model.opsets, {})
        self._initializers(graph, scope)
        self._inputs(scope)

        # A line for each node stands in for source text, so that a failure in the run names its node.
        lines, start = [], 0
        floats = []
        for node in graphs.in_order(graph.node):
            lines.append(graphs.describe(node))
            self.emitter.build.span = (start, start + len(lines[-1]))
            start += len(lines[-1]) + 1
            self._node(node, scope)
            for name in node.output:
                if (wire := scope.wires.get(name)) and wire.element.kind == "float":
                    scope.wires[name] = self._rounded(name, wire)
                    floats.append(name)
        module.source = Source("\n".join(lines), "the model's nodes")
        module.outputs = tuple(dict.fromkeys(floats if self.request.outputs is None else self.request.outputs))
        if not module.outputs:
            raise ParseError(f"the model has no {'float ' * (self.request.outputs is None)}outputs")
        module.main.body.results = tuple(self._find(name, scope).node for name in module.outputs)
        prune(module.main.body)

        functions = [function for component in call_components(module.main) for function in component]
        module.functions = {function.name: function for function in functions if function is not module.main}
        regions = [function.body for function in functions]
        nodes = [node for region in regions for node in all_nodes(region)]
        regions += [region for node in nodes for region in node.regions]
        used = [arg for node in nodes for arg in node.args] + [result for part in regions for result in part.results]
        module.externs = {node.attr: node.type for node in used if node.op.name == "extern"}
        return self.emitter.program(module)

    def _inputs(self, scope: _Scope) -> None:
        main, request, params = self.emitter.module.main, self.request, []
        for info in self.model.graph.input:
            if info.name in request.values:
                self._input_type(info, request.values[info.name].shape)
                scope.wires[info.name] = self.emitter.constant(request.values[info.name], info.name)
            elif info.name in self.model.inputs:
                if info.name in scope.wires:
                    raise ParseError(f"the model has two inputs named {shorten(info.name)}")
                params.append(self.emitter.build.param(info.name, self._input_type(info, request.shapes.get(info.name))))
                scope.wires[info.name] = Wire(self.emitter, params[-1])
        main.body.params, main.shape_variables = tuple(params), tuple(self.variables.values())

    def _input_type(self, info: ValueInfoProto, given: tuple[int, ...] | None) -> Type:
        element, tensor = declared_element(info), info.type.tensor_type
        stated = [dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None for dim in tensor.shape.dim]
        if given is not None:
            fits = len(given) == len(stated) and all(a in (None, b) for a, b in zip(stated, given, strict=True))
            if tensor.HasField("shape") and not fits:
                raise ShapeError(f"input {shorten(info.name)}: expected {shape_text(tuple(stated))}, got {list(given)}")
            return tensor_of(element, given)
        if not tensor.HasField("shape"):
            raise NeedsValues(f"the input {shorten(info.name)} has no rank; pass shapes= to load, or use an Evaluator")
        named = [self._variable(dim.dim_param) for dim in tensor.shape.dim]
        return tensor_of(element, tuple(name or length for name, length in zip(named, stated, strict=True)))

    def _variable(self, name: str) -> dims.Dim:
        if not isinstance(name, str) or not re.search(r"[A-Za-z]", name):
            return None
        if name not in self.variables:
            self.variables[name] = self.emitter.fresh(re.sub(r"\W+|^(?=\d)", "_", name[:60], flags=re.ASCII))
        return dims.variable(self.variables[name])

    def _initializers(self, graph: GraphProto, scope: _Scope) -> None:
        read = self.model.array if scope.depth else self.model.weight
        arrays = {tensor.name: read(tensor) for tensor in graph.initializer}
        arrays.update((tensor.values.name, self.model.dense(tensor)) for tensor in graph.sparse_initializer)
        for name, array in arrays.items():
            if self.request.rounding and from_dtype(array.dtype).kind == "float":
                array = self._round(name, array.dtype, array)
            scope.wires[name] = self.emitter.constant(array, graphs.printable(name) or "weight")

    def _round(self, name: str, dtype: np.dtype[Any], value: Any) -> Array:
        assert self.request.rounding is not None
        given = np.asarray(value, dtype)
        rounded = np.asarray(self.request.rounding(name, given), dtype)
        if rounded.shape != given.shape:
            raise ShapeError(f"rounding changed the shape of {shorten(name)} from {given.shape} to {rounded.shape}")
        return rounded

    def _rounded(self, name: str, wire: Wire) -> Wire:
        if self.request.rounding is None:
            return wire
        return self.emitter.call_back(functools.partial(self._round, name, wire.element.dtype), wire)

    def _find(self, name: str, scope: _Scope) -> Wire:
        if (wire := scope.wires.get(name)) is None:
            raise unknown_name("tensor", graphs.printable(name), map(graphs.printable, scope.wires))
        return wire

    def _node(self, node: NodeProto, scope: _Scope) -> None:
        self.count += 1
        if self.count > _MOST_NODES or scope.depth > _MOST_NESTING:
            bounds = f"{_MOST_NODES} nodes or {_MOST_NESTING} levels"
            raise LimitError(f"the model's functions and subgraphs expand beyond {bounds}", field="nesting")
        try:
            is_absent = [not name or (name in scope.wires and scope.wires[name] is None) for name in node.input]
            inputs = [None if gap else self._find(name, scope) for name, gap in zip(node.input, is_absent, strict=True)]
            results = self._apply(_with_attributes(node, scope.attributes, is_absent), inputs, scope)
            if any(node.output[len(results) :]):
                raise UnsupportedError(f"tyval gives {len(results)} of its outputs, not {len(node.output)}")
        except LimitError:
            raise
        except Error as error:
            raise error._about(graphs.describe(node)) from None
        except (ValueError, IndexError, OverflowError, checker.ValidationError, shape_inference.InferenceError) as error:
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
        results = OPERATORS[node.op_type].emit(site, *inputs)
        return [results] if isinstance(results, Wire) else results

    def _attribute(self, attribute: AttributeProto, scope: _Scope) -> Any:
        match attribute.type:
            case AttributeProto.TENSOR:
                return self.model.array(attribute.t)
            case AttributeProto.SPARSE_TENSOR:
                return self.model.dense(attribute.sparse_tensor)
            case AttributeProto.STRING:
                return attribute.s.decode()
            case AttributeProto.STRINGS:
                return [text.decode() for text in attribute.strings]
            case AttributeProto.GRAPH:
                return Subgraph(functools.partial(self._subgraph, attribute.g, scope))
        return helper.get_attribute_value(attribute)

    def _subgraph(self, graph: GraphProto, outer: _Scope, arguments: Sequence[Wire]) -> list[Wire]:
        if len(arguments) != len(graph.input):
            raise ParseError(f"its subgraph takes {len(graph.input)} inputs, and is given {len(arguments)}")
        scope = outer._replace(wires=outer.wires.new_child(), depth=outer.depth + 1)
        self._initializers(graph, scope)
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
        if attribute.type != int(declared[name].type):
            raise ParseError(f"its attribute {name} must be of the kind {declared[name].type.name}")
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
        if f"tensor({TensorProto.DataType.Name(type_code(wire.element)).lower()})" not in formal.types:
            raise TypeMismatch(f"its input {formal.name} cannot be {wire.element} in this opset", source=wire.element)
        if formal.is_homogeneous and (first := bound.setdefault(formal.type_str, wire.element)) is not wire.element:
            message = f"its input {formal.name} must be {first} like those before it, not {wire.element}"
            raise TypeMismatch(message, source=wire.element, target=first)
