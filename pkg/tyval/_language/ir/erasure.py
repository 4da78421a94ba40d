"""Erasing logical types, once, before lowering. What is left is ordinary IR on physical types."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

from tyval._language.ir import missing
from tyval._language.ir.builder import NodeBuilder
from tyval._language.ir.nested_adapters import is_nested_adapter, write_out
from tyval._language.ir.nodes import Function, Module, Node, Region
from tyval._language.ir.walk import all_nodes, callees
from tyval._language.types.base import is_collection
from tyval._language.types.family import conversion_between, to_physical
from tyval._language.types.scalars import HOST

if TYPE_CHECKING:
    from tyval._language.types.base import Type

Rewrite: TypeAlias = Callable[..., Node]
"""`(build, node, *operands)` gives the physical value of a node on logical types, from its physical operands."""

_TYPE_OF = operator.attrgetter("type")


def has_logical_types(function: Function) -> bool:
    """Or adapters between nested types, or a `nan_to_none`, which erasure writes out."""
    values = [*function.body.params, *function.body.results]
    for node in all_nodes(function.body):
        if (node.op.is_adapter and is_nested_adapter(node)) or node.op.name == "nan_to_none":
            return True
        values.append(node)
        values += node.args
    return any(type_._physical is not type_ for type_ in set(map(_TYPE_OF, values)))


def _leads_to_logical_types(function: Function, known: set[Function]) -> bool:
    """`known` are functions that have none."""
    return function not in known and (
        has_logical_types(function) or any(_leads_to_logical_types(callee, known) for callee in callees(function.body))
    )


class Erasure:
    """A module on physical types, which is the module itself if it has no others."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self._functions: dict[Function, Function] = {}
        functions = module.main, *module.functions.values()
        if not any(has_logical_types(f) or (f.result and f.result._physical is not f.result) for f in functions):
            return
        eraser = _Eraser(self._functions)
        self.module = module.with_main(eraser.function(module.main), module.outputs)
        self.module.functions = {name: eraser.function(function) for name, function in module.functions.items()}
        self.module.externs = {name: type_._physical for name, type_ in module.externs.items()}
        eraser.finish()
        self.module.bindings = [each._replace(value=eraser.value(each.value), nodes=()) for each in module.bindings]

    def entry(self, function: Function) -> Function:
        """A function that is `main`, or that was made later to call the module's."""
        own = self.module.main, *self.module.functions.values()
        if not self._functions and not _leads_to_logical_types(function, set(own)):
            return function
        eraser = _Eraser(dict(self._functions or zip(own, own, strict=True)))
        made = eraser.function(function)
        eraser.finish()
        return made

    def function(self, function: Function) -> Function:
        """One of the module's."""
        return self._functions.get(function, function)


class _Steps(NodeBuilder):
    """The checker has seen to the shapes already."""

    def _checked(self, node: Node, type_: Type) -> Node:
        return node


class _Eraser:
    def __init__(self, functions: dict[Function, Function]) -> None:
        self._functions = functions
        self._nodes: dict[Node, Node] = {}
        self._waiting: list[Function] = []

    def function(self, function: Function) -> Function:
        """Its body is left to `finish`, since calls may chain deeply."""
        if function not in self._functions:
            params = tuple(map(self.value, function.body.params))
            result = function.result and function.result._physical
            made = Function(function.name, params, result, function.shape_variables, is_extern=function.is_extern)
            made.span, made.obligations, made.annotations = function.span, function.obligations, function.annotations
            self._functions[function] = made
            self._waiting.append(function)
        return self._functions[function]

    def finish(self) -> None:
        while self._waiting:
            function = self._waiting.pop()
            self._fill(function.body, self._functions[function].body)

    def value(self, node: Node) -> Node:
        """A leaf, or a node that has been erased."""
        if node not in self._nodes:
            is_scalar_constant = node.op.name == "const" and not node.type.has_tensor
            self._nodes[node] = self._copy(node, to_physical(node.type, node.attr) if is_scalar_constant else node.attr)
        return self._nodes[node]

    def _fill(self, region: Region, made: Region) -> Region:
        for node in region.nodes:
            self._nodes[node] = self._erased(node, made)
        made.results = tuple(map(self.value, region.results))
        return made

    def _erased(self, node: Node, region: Region) -> Node:
        if is_nested_adapter(node):
            return self._written_out(node, region, write_out)
        if node.op.name == "nan_to_none":
            return self._written_out(node, region, missing.written_out)
        if (becomes := _becomes(node)) is None:
            attr = node.attr
            if node.op.form == "call":
                attr = attr._replace(function=self.function(attr.function))
            elif node.op.name == "switch":
                attr = tuple([to_physical(node.args[0].type.element, literal) for literal in attr])
            region.nodes.append(made := self._copy(node, attr))
            return made
        build, start = _Steps(region), len(region.nodes)
        build.span, args = node.span, map(self.value, node.args)
        made = build.apply(becomes, *args) if isinstance(becomes, str) else becomes(build, node, *args)
        assert made.type.element is node.type.element._physical, f"{node} became {made}"
        for step in region.nodes[start:]:
            step.origin = node
        return made

    def _written_out(self, node: Node, region: Region, write: Callable[[NodeBuilder, Node], Node]) -> Node:
        build = _Steps(steps := Region())
        build.span = node.span
        made = write(build, node)
        for step in steps.nodes:
            self._nodes[step] = self._erased(step, region)
        return self.value(made)

    def _copy(self, node: Node, attr: object) -> Node:
        regions = tuple([self._fill(inner, Region(tuple(map(self.value, inner.params)))) for inner in node.regions])
        args = tuple(map(self.value, node.args))
        made = Node(node.op, args, node.type._physical, attr, node.span, regions, node.mapped)
        made.origin = node.origin or node
        return made


def _becomes(node: Node) -> str | Rewrite | None:
    """None where the operation only moves values, or does to physical ones what it does to logical ones."""
    types, result = tuple([arg.type.element for arg in node.args]), node.type.element
    if node.op.operands:
        types = types[:1]
    elif node.op.form == "nested":
        # Its overloads are by the type of the items.
        types = tuple([type_.part if is_collection(type_) else type_ for type_ in types])
    if not any(type_._family for type_ in (*types, result)):
        return None
    if node.op.is_adapter:
        if types[0] is HOST or types[0] is result:
            return None
        conversion = conversion_between(types[0], result)
        assert conversion is not None
        return conversion.becomes
    instance = node.op.resolve(types, result)
    return instance.overload.becomes if instance and instance.overload else None
