"""The verifier: what every pass may assume of a module. A fault is an `AssertionError`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import Error
from tyval._base.headroom import with_headroom
from tyval._language.ir import masking
from tyval._language.ir.builder import has_policy
from tyval._language.ir.nodes import Call, CastOptions, Function, Module, Node, Reduction, Region
from tyval._language.ir.unbindable import retyping_constants
from tyval._language.ir.walk import is_ambient
from tyval._language.ops import POLICIES, Op
from tyval._language.types import dims, shaped
from tyval._language.types.base import Type, is_collection, list_of, parts_of, tensor_of, tuple_of
from tyval._language.types.catalog import adapter_class
from tyval._language.types.scalars import BOOL, I64, U64, integer_range, is_number, is_real
from tyval._language.types.windows import Window, conv_shape, pool_shape

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

_CONSTANT_DATA: dict[str, tuple[type, ...]] = {
    "bool": (bool,), "integer": (int,), "register": (int,), "float": (int, float), "complex": (complex,),
    "str": (str,), "bytes": (bytes,), "unit": (tuple,),
}  # fmt: skip


def verify(module: Module) -> None:
    """Check scoping, types against the table of operations, and what stands in masked regions."""
    with_headroom(lambda: _verify(module))


def _verify(module: Module) -> None:
    main = module.main
    if len(main.body.results) != len(module.outputs):
        raise AssertionError(f"main has {len(main.body.results)} results for the outputs {module.outputs}")
    inputs = {param.attr: param.type for param in main.body.params}
    for function in (main, *module.functions.values()):
        _Verifier(module, function).function_body()
    for name, region in module.defaults.items():
        holder = Function(name, (), shaped.without_variables(inputs[name]))
        holder.body = region
        _Verifier(module, holder).function_body()
    running = set(main.body.nodes)
    for name, value, nodes in module.bindings:
        if not running.issuperset(nodes) or not (value in running or value in main.body.params or is_ambient(value)):
            raise AssertionError(f"the binding {name} mentions a node that main does not run")


def _stands_for(have: Type, want: Type) -> bool:
    """Whether two types agree in all that is known of both."""
    if have is want or shaped.element_of(have) is not shaped.element_of(want):
        return have is want
    return shaped.same_ranks(have, want) and all(
        None in pair or pair[0] == pair[1]
        for a, b in zip(shaped.leaves_of(have), shaped.leaves_of(want), strict=True)
        for pair in zip(a.shape, b.shape, strict=True)
    )


class _Verifier:
    def __init__(self, module: Module, function: Function) -> None:
        self.module, self.function = module, function
        self.visible: set[Node] = set()
        self.seen: set[Node] = set()
        self.current: Node | None = None

    def require(self, holds: object, rule: str) -> None:
        if not holds:
            args = f" of {list(self.current.args)}" if self.current else ""
            raise AssertionError(f"in {self.function.name}, at {self.current}{args}: {rule}")

    def function_body(self) -> None:
        function = self.function
        if function.is_extern:
            self.require(not function.body.nodes and not function.body.results, "an extern fn has no body")
            return
        self.region(function.body, masked=False)
        if function.result:
            self.require(len(function.body.results) == 1, "a function has one result")
            self.require(_stands_for(function.body.results[0].type, function.result), "the result is as declared")

    def region(self, region: Region, *, masked: bool) -> None:
        for param in region.params:
            self.require(param.op.name == "param", "a region binds only params")
            self.define(param)
        for node in region.nodes:
            self.current = node
            self.require(not is_ambient(node) and node.op.name != "param", "a leaf stands in no region")
            self.require(not masked or masking.runs_by_element(node), "a masked region runs element by element")
            self.uses(node.args)
            for inner in node.regions:
                self.require(len(inner.results) == 1, "a region has one result")
                self.region(inner, masked=node.mapped and node.op.masks_regions)
                self.current = node
            try:
                self.node(node)
            except Error as error:
                self.require(False, str(error))
            self.define(node)
        self.uses(region.results)
        self.visible.difference_update(region.params, region.nodes)

    def define(self, node: Node) -> None:
        self.require(node not in self.seen, f"{node} is defined once")
        self.seen.add(node)
        self.visible.add(node)
        shapes = shaped.shapes_in(node.type)
        self.require(not shapes or self.knows(dim for shape in shapes for dim in shape), "shape variables are declared")

    def knows(self, lengths: Iterable[dims.Dim]) -> bool:
        return dims.variables(lengths).issubset(self.function.shape_variables)

    def uses(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if node.op.name == "const":
                self.constant(node)
            elif node.op.name == "extern":
                self.require(self.module.externs.get(node.attr) is node.type, f"extern {node.attr} is declared")
            elif node.op.name == "dim":
                self.require(node.attr in self.function.shape_variables and node.type is I64, f"{node.attr} is bound")
            else:
                self.require(node in self.visible, f"{node} is in scope")

    def constant(self, node: Node) -> None:
        value, type_ = node.attr, node.type
        if value is None:
            return
        if type_.kind in _CONSTANT_DATA:
            self.require(type(value) in _CONSTANT_DATA[type_.kind], f"a {type(value).__name__} is a {type_}")
        if type_.kind == "integer":
            low, high = integer_range(type_)
            self.require(low <= value <= high, f"{value} fits in {type_}")
        elif type_.kind == "tensor":
            self.require(_stands_for(tensor_of(type_.element, value.shape), type_), "a constant has its type's shape")

    def gives(self, node: Node, element: Type, shapes: Sequence[dims.Shape]) -> None:
        """The node gives an `element` for each index of the broadcast of `shapes`."""
        shape = shaped.broadcast_all(shapes)
        self.require(node.mapped == bool(shape), "a node is mapped if and only if it ranges over tensors")
        self.require(_stands_for(node.type, tensor_of(element, shape)), f"the type is {tensor_of(element, shape)}")

    def node(self, node: Node) -> None:
        name, form = node.op.name, node.op.form
        self.require(form != "defined", "a defined row has no node")
        if form == "pointwise":
            self.pointwise(node)
        elif node.op.is_elementwise:
            self.special(node)
        elif form == "branch":
            self.branch(node)
        elif form == "loop":
            self.loop(node)
        elif form == "each":
            self.each(node)
        elif form == "nested":
            self.nested(node)
        elif form == "call" or name == "construct":
            self.application(node)
        else:
            self.require(not node.mapped, "this operation does not map")
            if name == "tuple":
                self.require(_stands_for(node.type, tuple_of([arg.type for arg in node.args])), "the fields' types")
            elif name == "field":
                self.require(_stands_for(node.type, node.args[0].type.fields[node.attr]), "the field's type")
            else:
                self.on_tensors(node)

    def pointwise(self, node: Node) -> None:
        op, given = node.op, [arg.type.element for arg in node.args]
        shapes = [arg.type.shape for arg in node.args]
        if given[0].kind == "registered":
            self.require(
                given == given[:1] * len(op.overloads[0].parameters), "the operands are of one registered type"
            )
            return self.gives(node, BOOL if op.overloads[0].result == "bool" else given[0], shapes)
        instance = op.resolve(tuple(given), node.type.element)
        self.require(instance, "the row takes these operands")
        assert instance and instance.overload
        result = (
            node.type.element if retyping_constants(node) else instance.overload.result_of(node.args, instance.generic)
        )
        has_one = has_policy(instance.overload.policy, result)
        self.require(node.attr in POLICIES if has_one else node.attr is None, "the policy")
        return self.gives(node, result, shapes)

    def special(self, node: Node) -> None:
        name, source, target = node.op.name, node.args[0].type.element, node.type.element
        operands = node.args
        if name == "element":
            operands = operands[1:]
            self.require(len(operands) == len(node.args[0].type.shape) > 0, "there is an index for each axis")
            self.require(target is source and all(arg.type.element is I64 for arg in operands), "indices are i64")
        elif isinstance(node.attr, CastOptions):
            options = node.attr
            self.require(is_real(source) and is_real(options.target), "reals")
            self.require(target is (options.target if name == "cast" else source), "the result's type")
            counters = [U64] * (options.rounding == "stochastic")
            self.require([arg.type.element for arg in operands[1:]] == counters, "only stochastic has a counter")
        else:
            is_allowed = len(operands) == 1 and _converts(node.op, source, target)
            self.require(is_allowed, f"{name} goes from {source} to {target}")
        shapes = [arg.type.shape for arg in operands]
        self.gives(node, target, shaped.shapes_in(operands[0].type) if node.mapped and name == "is_none" else shapes)

    def branch(self, node: Node) -> None:
        name, (subject,) = node.op.name, node.args
        element = subject.type.element
        bound: list[tuple[Type, ...]] = [()]
        if name == "match":
            bound = [constructor.fields for constructor in element.constructors]
        elif name == "switch":
            self.require(len(set(node.attr)) == len(node.attr), "the literals are distinct")
            bound *= len(node.attr) + 1
        elif name != "default_or":
            self.require(element is BOOL, "the subject is bool")
            bound *= 1 + (name == "if")
        self.require(len(node.regions) == len(bound) > 0, f"there are {len(bound)} arms")
        for region, fields in zip(node.regions, bound, strict=True):
            self.binds(region, [tensor_of(field, subject.type.shape) for field in fields])

        results = [region.results[0].type for region in node.regions]
        results += [subject.type] * node.op.keeps_subject
        if not node.mapped:
            self.require(not subject.type.shape, "a branch on a tensor is mapped")
            self.require(all(_stands_for(result, node.type) for result in results), "the arms have the branch's type")
            return
        common = shaped.element_of(node.type)
        self.require(all(shaped.element_of(result) is common for result in results), "the arms have one element type")
        self.gives(node, common, masking.mapped_shapes(subject, node.regions))
        self.require(
            self.visible.issuperset(n for n in masking.taken_whole(node) if not is_ambient(n)), "whole operands"
        )

    def binds(self, region: Region, types: Sequence[Type]) -> None:
        given = [param.type for param in region.params]
        self.require(len(given) == len(types) and all(map(_stands_for, given, types)), f"the region binds {types}")

    def loop(self, node: Node) -> None:
        name, source, (body,) = node.op.name, node.args[0].type, node.regions
        self.require(source is I64 if name == "iterate" else source.shape, "a loop runs over a tensor or a count")
        if name == "map":
            self.binds(body, [source.element])
            self.gives(node, body.results[0].type, [source.shape])
            return
        state = node.args[1].type
        self.binds(body, [state] if name == "iterate" else [state, tensor_of(source.element, source.shape[1:])])
        self.require(_stands_for(body.results[0].type, state), "the body gives the next state")
        whole = tensor_of(state, source.shape[:1]) if name == "scan" else state
        self.require(not node.mapped and _stands_for(node.type, whole), f"the type is {whole}")

    def each(self, node: Node) -> None:
        *filters, value = [shaped.element_of(region.results[0].type) for region in node.regions]
        self.require(node.args[0].type.element is I64 and set(filters) <= {BOOL}, "a count, and filters of bool")
        for region in node.regions:
            self.binds(region, [I64])
        result = list_of(value) if node.op.settled_by is None else BOOL
        self.gives(node, result, masking.mapped_shapes(node.args[0], node.regions) if node.mapped else [])

    def nested(self, node: Node) -> None:
        result, given = shaped.element_of(node.type), [shaped.element_of(arg.type) for arg in node.args]
        if node.op.accepts_none:
            wanted = [result.part] * len(given) if result.kind == "list" else list(parts_of(result))
            self.require(given == wanted, f"the operands are {wanted}")
        elif node.op.name == "member":
            self.require(given[0]._members.get(node.attr) is result, "the field's type")
        elif given != [result]:
            self.require(is_collection(given[0]), "the first operand is a collection")
        self.gives(node, result, [shape for arg in node.args for shape in shaped.shapes_in(arg.type)])

    def application(self, node: Node) -> None:
        bound: dict[str, dims.Dim] = {}
        if node.op.name == "construct":
            result = node.type.element
            declared = list(result.constructors[node.attr].fields)
        else:
            self.require(isinstance(node.attr, Call), "attr is a Call")
            function = node.attr.function
            self.require(self.module.functions.get(function.name) is function, "the callee is in the module")
            self.require(len(node.attr.dims) == len(function.shape_variables), "each shape variable has an entry")
            self.require(self.knows(node.attr.dims), "the call's dimensions use the caller's variables")
            bound = dict(zip(function.shape_variables, node.attr.dims, strict=True))
            result = shaped.substitute(function.result, bound)
            declared = [shaped.substitute(param.type, bound) for param in function.body.params]
        self.require(len(declared) == len(node.args), f"there are {len(declared)} arguments")
        shapes = []
        for arg, type_ in zip(node.args, declared, strict=True):
            self.require(shaped.element_of(arg.type) is shaped.element_of(type_), f"an argument is {type_}")
            if not type_.has_tensor:
                shapes += shaped.shapes_in(arg.type)
            elif node.op.name == "call" and node.attr.checks_shapes:
                self.require(shaped.same_ranks(arg.type, type_), f"an argument has the rank of {type_}")
            else:
                self.require(_stands_for(arg.type, type_), f"an argument is {type_}")
        self.gives(node, result, shapes)

    def on_tensors(self, node: Node) -> None:
        op, first = node.op, node.args[0].type
        for operand, args in node.by_operand():
            self.require(len(args) % max(operand.nesting, 1) == 0, f"{operand.parameter} has pairs")
            self.require(len(args) == 1 or operand.nesting, f"there is one {operand.parameter}")
            for arg in args:
                self.require(_ROLES[operand.role](arg.type, first), f"{operand.parameter} is {operand.role}")
        if op.moves_elements or op.keeps_type:
            self.require(node.type.element is first.element, "layout keeps the element type")
        if op.form == "reduction":
            self.reduction(node)
        elif isinstance(node.attr, Window):
            self.window(node)
        elif op.operands[0].nesting and op.moves_elements:
            self.require(
                all(len(arg.type.shape) == len(first.shape) for arg in node.args), "the operands have one rank"
            )
            self.require(len(node.type.shape) == len(first.shape) + (op.name != "concat"), "the result's rank")
        elif op.shaped_by_operands and op.operands[-1].nesting:
            (last, given), rank = node.by_operand()[-1], len(node.type.shape)
            bounds = node.attr and sum(1 if item is None else sum(item) for item in node.attr)
            count = bounds or 0 if op.name == "slice" else rank * last.nesting
            self.require(len(given) == count, f"there are {count} {last.parameter}")

    def reduction(self, node: Node) -> None:
        self.require(isinstance(node.attr, Reduction) and node.attr.overflow in POLICIES, "attr is a Reduction")
        rank = len(node.args[0].type.shape)
        axes = node.attr.axes or range(rank)
        self.require(list(axes) == sorted(set(axes) & set(range(rank))), "the axes are in range and in order")
        left = rank if node.attr.keepdims else rank - len(axes)
        if node.op.keeps_states or len(node.args) > 1:
            left = rank if node.attr.axes else 1
        self.require(len(node.type.shape) == left, f"the result has rank {left}")

    def window(self, node: Node) -> None:
        window, (first, *weight) = node.attr, [arg.type.shape for arg in node.args]
        self.require(len(window.stride) == len(window.padding) == len(window.dilation) == len(first) - 2, "the window")
        shape = conv_shape(first, weight[0], window) if weight else pool_shape(node.op.name, first, window)
        self.require(_stands_for(node.type, tensor_of(node.type.element, shape)), f"the shape is {shape}")


_ROLES: dict[str, Callable[[Type, Type], object]] = {
    "tensor": lambda type_, first: type_.shape and type_.element is first.element,
    "like": lambda type_, first: type_.element is first.element,
    "i64": lambda type_, first: type_ is I64,
    "indices": lambda type_, first: type_.element is I64,
    "any": lambda type_, first: True,
}


def _converts(op: Op, source: Type, target: Type) -> object:
    match op.name:
        case "is_none":
            return target is BOOL
        case "adapt":
            return adapter_class(source, target) == "A"
        case "convert":
            return adapter_class(source, target) or "registered" in (source.kind, target.kind)
        case "fit":
            return is_number(source) and is_number(target)
        case "bitcast":
            return source.bits == target.bits > 0
    return op.is_adapter
