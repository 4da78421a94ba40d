"""What all the graphs of one program share: the backend, and what is known of its functions."""

from __future__ import annotations

import functools
from collections import Counter
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from tyval._engine.lower.metering import meter
from tyval._engine.lower.whole_reads import read_whole
from tyval._language.ir.erasure import Erasure
from tyval._language.ir.masking import runs_by_element
from tyval._language.ir.nullable import is_none_source
from tyval._language.ir.walk import all_nodes, call_components, callees, is_ambient, is_recursive
from tyval._language.types.scalars import JSON

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from tyval._core.runs.run import Run, Settings
    from tyval._core.values.nested import Layout
    from tyval._engine.lower.fusion import Group
    from tyval._engine.lower.graph import Graph
    from tyval._language.ir.nodes import Function, Module, Node
    from tyval._language.types.base import Type
    from tyval._language.types.dims import Shape

HostFunction: TypeAlias = "Callable[[Run, list[Any]], list[Any]]"

_INLINE_SIZE = 2000
_INLINE_DEPTH = 30


class Backend(Protocol):
    """Runs what a plan cannot: operations on whole tensors, and calls into the payload."""

    settings: Settings

    def fused(self, group: Group) -> HostFunction:
        """A group with no sinks runs for its failures and flags alone."""

    def first_failure(self, run: Run, given: list[Any]) -> list[Any]:
        """Takes the `EvalError` or `LimitError` that stopped a plan, and gives the one to raise."""

    def operation(self, node: Node) -> HostFunction:
        """For a tensor operation or an extern call."""

    def by_rows(self, node: Node, variables: list[str]) -> HostFunction:
        """For work on registered elements. Takes the node's `operands`, then these shape variables."""

    def value(self, node: Node) -> list[Any]:
        """The leaves of an `extern`, or of a constant that is a tensor, a record or a collection."""

    def shape_binder(self, function: Function, declared: list[tuple[str, Shape]], known: list[str]) -> HostFunction:
        """Takes the tensors, then the known variables, and gives all of the function's variables."""

    def object_adapter(self, node: Node) -> Callable[[Any], tuple[Any, int]]:
        """For an `admit` node: a Python object's value and flags."""

    def object_layout(self, node: Node) -> Layout:
        """The same for a record or a collection: how its cells are read."""

    def all_none(self, type_: Type) -> HostFunction:
        """A tensor of Nones. Takes its lengths; for a type with `?`, tensors, and gives None unless they broadcast."""

    def loop_step(self, name: str, type_: Type) -> HostFunction:
        """One of `item`, `start_buffer`, `start_list`, `append` and `stack`, for `fold` and `scan`."""


class Context:
    def __init__(self, module: Module, backend: Backend) -> None:
        self.declared = module
        """The module with its logical types, which is how the boundary knows it."""
        self.erasure = Erasure(module)
        self.module = self.erasure.module
        self.backend = backend

    @functools.cached_property
    def _functions(self) -> tuple[set[Function], set[Function]]:
        """Those that stay calls, and those that can make a None."""
        components = call_components(self.module.main)
        bodies = {function: all_nodes(function.body) for component in components for function in component}
        calls = {f: [node.attr.function for node in body if node.op.name == "call"] for f, body in bodies.items()}
        sites: dict[Function, int] = {}
        for called in calls.values():
            for callee in called:
                sites[callee] = sites.get(callee, 0) + 1

        outlined: set[Function] = set()
        sources: set[Function] = set()
        size: dict[Function, int] = {}
        depth: dict[Function, int] = {}
        for component in components:
            if any(_makes_none(bodies[f], f.body.results, sources) for f in component):
                sources.update(component)
            if is_recursive(component):
                outlined.update(component)
                continue
            (function,) = component
            inlined = [callee for callee in calls[function] if callee not in outlined]
            size[function] = len(bodies[function]) + sum(size[callee] for callee in inlined)
            depth[function] = 1 + max((depth[callee] for callee in inlined), default=0)
            is_large = size[function] > _INLINE_SIZE and sites.get(function, 0) > 1
            if function is not self.module.main and (is_large or depth[function] > _INLINE_DEPTH):
                outlined.add(function)
        return outlined, sources

    @functools.cached_property
    def reads_elements(self) -> bool:
        """Whether the program takes single elements out of tensors."""
        bodies = (function.body for function in (self.module.main, *self.module.functions.values()))
        return any(
            node.op.reads_elements or (node.op.passes_none and not node.type.has_tensor)
            for body in bodies
            for node in all_nodes(body)
        )

    @functools.cached_property
    def reused(self) -> set[Node]:
        """The nodes whose value is read more than once."""
        bodies = [function.body for function in (self.module.main, *self.module.functions.values())]
        reads = Counter(result for body in bodies for result in body.results)
        for node in (node for body in bodies for node in all_nodes(body)):
            reads.update([*node.args, *(result for region in node.regions for result in region.results)])
        return {node for node, count in reads.items() if count > 1}

    @functools.cached_property
    def may_make_none(self) -> bool:
        body = self.module.main.body
        return self.module.nan_is_none or (
            self.makes_none(self.module.main)
            if self.module.functions
            else _makes_none(all_nodes(body), body.results, set())
        )

    @functools.cached_property
    def has_json_constants(self) -> bool:
        """Whether JSON data can come from the program itself, which folding would then keep."""
        for function in self.module.main, *self.module.functions.values():
            regions = [function.body, *(region for node in all_nodes(function.body) for region in node.regions)]
            if any(result.type is JSON and is_ambient(result) for region in regions for result in region.results):
                return True
            for node in all_nodes(function.body):
                if any(
                    is_ambient(arg) and JSON in (arg.type, node.type if node.op.form == "conversion" else None)
                    for arg in node.args
                ):
                    return True
        return False

    @functools.cached_property
    def read_whole(self) -> set[Node]:
        return read_whole(self.module)

    @functools.cached_property
    def is_by_rows(self) -> bool:
        """Whether the program means on tensors what it would on columns."""
        return all(runs_by_element(node) and node not in self.read_whole for node in self.module.main.body.nodes)

    @functools.cached_property
    def _payload_callers(self) -> set[Function]:
        found = {function for function in self.module.functions.values() if function.is_extern}
        for component in call_components(self.module.main) if found else ():
            if any(not found.isdisjoint(callees(function.body)) for function in component):
                found.update(component)
        return found

    def calls_payload(self, node: Node) -> bool:
        if not self._payload_callers:
            return False
        nodes = [node, *(inner for region in node.regions for inner in all_nodes(region))]
        return any(inner.op.name == "call" and inner.attr.function in self._payload_callers for inner in nodes)

    def builds_tensors(self, node: Node) -> bool:
        """Whether one element of a mapped node may take making a tensor."""
        regions, seen = list(node.regions), set()
        if node.op.name == "call":
            regions.append(node.attr.function.body)
        in_function = node.op.takes_whole
        while regions:
            for inner in all_nodes(regions.pop()):
                if inner.type.has_tensor and (in_function or not inner.mapped):
                    return True
                if inner.op.name == "call" and inner.attr.function not in seen:
                    seen.add(inner.attr.function)
                    regions.append(inner.attr.function.body)
                    in_function = True
        return False

    def meter(self, graph: Graph, is_entry: bool = False) -> None:
        """Have a finished graph pay for its work, if there is a limit on steps."""
        if self.backend.settings.limits.steps is not None:
            graph.work = meter(graph, is_entry)

    def stays_a_call(self, function: Function) -> bool:
        return bool(self.module.functions) and function in self._functions[0]

    def makes_none(self, function: Function) -> bool:
        """Whether a None can arise in the function or in those it calls when no argument holds one."""
        return self.erasure.function(function) in self._functions[1]

    def nodes_make_none(self, node: Node) -> bool:
        """The same for a node and its regions."""
        nodes = [node, *(inner for region in node.regions for inner in all_nodes(region))]
        return _makes_none(nodes, [result for region in node.regions for result in region.results], self._functions[1])


def _makes_none(nodes: Iterable[Node], results: Iterable[Node], sources: set[Function]) -> bool:
    values = set(results)
    for node in nodes:
        if node.op.name == "call" and node.attr.function in sources:
            return True
        values.add(node)
        values.update(node.args)
        for region in node.regions:
            values.update(region.results)
    return any(map(is_none_source, values))
