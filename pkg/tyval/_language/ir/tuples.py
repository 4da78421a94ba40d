"""Which tuples of tensors are tensors of tuples. The two have one type, but only the latter can be None row by row."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._language.types.shaped import leaves_of

if TYPE_CHECKING:
    from collections.abc import Collection, Container, Mapping

    from tyval._language.ir.nodes import Function, Node
    from tyval._language.types.base import Type


def has_rows(type_: Type) -> bool:
    """Whether the type is a tuple of tensors of one rank."""
    return type_.kind == "tuple" and type_.has_tensor and len({len(leaf.shape) for leaf in leaves_of(type_)}) == 1


def is_tensor_of_tuples(
    node: Node, states: Mapping[Node, Collection[Node]] = {}, unfinished: Container[Function] = ()
) -> bool:
    """Whether the value may have been made element by element, so that it can be None for some and not for others.

    `states` has what the loop states in scope may stand for. The bodies of the `unfinished` functions are not read.
    """
    if not has_rows(node.type):
        return False
    bound: dict[Node, Collection[Node]] = {}
    pending: list[tuple[Node, tuple[int, ...]]] = [(node, ())]
    seen = set(pending)
    while pending:
        node, path = pending.pop()
        name, origins = node.op.name, [region.results[0] for region in node.regions]
        if node.mapped or name == "scan":
            return True
        if name == "field":
            origins, path = [node.args[0]], (node.attr, *path)
        elif name == "tuple" and path:
            origins, path = [node.args[path[0]]], path[1:]
        elif name == "param":
            origins = [*bound.get(node, ()), *states.get(node, ())]
        elif node.op.has_state:
            origins.append(node.args[1])
            bound[node.regions[0].params[0]] = origins
        elif name == "call" and node.attr.function not in unfinished:
            body = node.attr.function.body
            origins = list(body.results)
            for param, arg in zip(body.params, node.args, strict=True):
                bound[param] = [*bound.get(param, ()), arg]
                pending += [(arg, taken) for other, taken in seen if other is param]
        pending += (found := [(origin, path) for origin in origins if (origin, path) not in seen])
        seen.update(found)
    return False
