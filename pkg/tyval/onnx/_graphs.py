"""The structure of an ONNX graph: the order of its nodes, and which operators it needs."""

from __future__ import annotations

import functools
import graphlib
from typing import TYPE_CHECKING

import onnx
from onnx import AttributeProto, FunctionProto, defs

from tyval._base.errors import ParseError, UnsupportedError, shorten
from tyval.onnx._operators import OPERATORS, full_name
from tyval.onnx._reading import domain_of, opsets_of, stored_in

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping, Sequence

    from onnx import GraphProto, NodeProto

    from tyval.onnx._reading import Model

NEWEST_OPSET = 29
"""The last one whose text the operators follow. An operator that has changed since then is refused."""
# Their bodies are only made once types are known, and always hold operators that we lack.
_NOT_INLINED = ("Bernoulli", "SequenceMap")


def describe(node: NodeProto) -> str:
    return f"{printable(node.op_type)} node {shorten(node.name or next(iter(node.output), ''))}"


def printable(name: str) -> str:
    return name if isinstance(name, str) and name.isprintable() else shorten(name)


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.type == AttributeProto.GRAPH else attribute.graphs


def reads(node: NodeProto) -> list[str]:
    """The node's inputs, and what its subgraphs take from outside."""
    names = [name for name in node.input if name]
    for graph in subgraphs(node):
        own = {*stored_in(graph), *(value.name for value in graph.input)}
        own.update(name for inner in graph.node for name in inner.output)
        used = [name for inner in graph.node for name in reads(inner)] + [value.name for value in graph.output]
        names += [name for name in used if name not in own]
    return names


def makes_sequence(node: NodeProto) -> bool:
    return node.op_type == "SplitToSequence" and not domain_of(node.domain)


def in_order(nodes: Sequence[NodeProto]) -> list[NodeProto]:
    """The nodes, each after those that it reads."""
    makers: dict[str, int] = {}
    for at, node in enumerate(nodes):
        for name in filter(None, node.output):
            if name in makers:
                raise ParseError(f"{describe(nodes[makers[name]])} and {describe(node)} both make {shorten(name)}")
            makers[name] = at
    sources = {at: [makers[name] for name in reads(node) if name in makers] for at, node in enumerate(nodes)}
    if all(source < at for at, earlier in sources.items() for source in earlier):
        return list(nodes)
    try:
        return [nodes[at] for at in graphlib.TopologicalSorter(sources).static_order()]
    except graphlib.CycleError as error:
        cycle = [describe(nodes[at]) for at in error.args[1]]
        raise ParseError(f"the graph has a cycle: {' -> '.join(cycle[:8])}{' -> ...' * (len(cycle) > 8)}") from None


@functools.lru_cache(maxsize=1024)
def find_schema(name: str, domain: str, opset: int) -> defs.OpSchema | None:
    if domain and (known := OPERATORS.get(full_name(domain, name))) and opset >= known.since:
        return known.schema
    try:
        return defs.get_schema(name, opset, domain)
    except (defs.SchemaError, TypeError):
        return None


def body_version(schema: defs.OpSchema, opset: int) -> int | None:
    """The opset of the standard's own definition of an operator by others, if it has one."""
    versions = [*schema.function_opset_versions, *schema.context_dependent_function_opset_versions]  # type: ignore[attr-defined]
    if not versions or schema.name in _NOT_INLINED:
        return None
    return int(max((version for version in versions if version <= opset), default=min(versions)))


def standard_body(schema: defs.OpSchema, version: int, node: NodeProto, types: Iterable[bytes]) -> FunctionProto:
    if version in schema.function_opset_versions:  # type: ignore[attr-defined]
        return FunctionProto.FromString(schema.get_function_with_opset_version(version))  # type: ignore[attr-defined]
    make = schema.get_context_dependent_function_with_opset_version  # type: ignore[attr-defined]
    return FunctionProto.FromString(make(version, node.SerializeToString(), list(types)))


def is_built_in(schema: defs.OpSchema) -> bool:
    known = OPERATORS.get(full_name(schema.domain, schema.name))
    return known is not None and schema.since_version >= known.since


def require_operators(model: Model, nodes: Iterable[NodeProto], opsets: Mapping[str, int]) -> None:
    """Name all the missing operators at once."""
    if opsets.get("", 0) > defs.onnx_opset_version():
        raise UnsupportedError(f"the model has opset {opsets['']}, which is newer than onnx {onnx.__version__} knows")
    missing, seen = set(), set()
    pending = [(node, opsets) for node in nodes]
    while pending:
        node, versions = pending.pop()
        pending += [(inner, versions) for graph in subgraphs(node) for inner in graph.node]
        domain = domain_of(node.domain)
        if function := model.functions.get(key := (domain, node.op_type, node.overload)):
            if key not in seen:
                seen.add(key)
                pending += [(inner, {**versions, **opsets_of(function.opset_import)}) for inner in function.node]
            continue
        name, opset = full_name(printable(domain), printable(node.op_type)), versions.get(domain, 0)
        schema = find_schema(node.op_type, domain, opset)
        is_current = schema and schema.since_version <= NEWEST_OPSET
        if not (schema and is_current and (is_built_in(schema) or body_version(schema, opset))):
            missing.add(f"{name} (as of opset {opset})" if name in OPERATORS else name)
    if missing:
        raise UnsupportedError(f"tyval lacks these ONNX operators: {', '.join(sorted(missing))}")
