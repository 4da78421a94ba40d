"""Tensors that cross a branch, a loop or a call whole: what is None among them must keep its shape and its rows."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._engine.lower.fusion import split_operands
from tyval._engine.lower.tensors import evaluate_dim
from tyval._language.ir.tuples import has_rows
from tyval._language.types.base import tensor_of
from tyval._language.types.leaves import leaf_types
from tyval._language.types.scalars import UNIT
from tyval._language.types.shaped import shapes_in

if TYPE_CHECKING:
    from tyval._engine.lower.expand import Expander, Scope
    from tyval._engine.lower.fusion import Fuser
    from tyval._engine.lower.graph import Leaf, Leaves
    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type


def carried_types(type_: Type) -> list[Type]:
    """The `leaf_types`, but a tuple that may have rows starts with a tensor, whose mask says which are None."""
    if type_.kind != "tuple" or not type_.has_tensor:
        return leaf_types(type_)
    first = tensor_of(UNIT, (None,) * len(shapes_in(type_)[0])) if has_rows(type_) else UNIT
    return [first, *(leaf for field in type_.fields for leaf in carried_types(field))]


@functools.cache
def _all_rows(rank: int) -> Any:
    """Broadcasts to any shape, and has no None."""
    return np.broadcast_to(np.zeros((), UNIT.dtype), (1,) * rank)


def with_rows(fuser: Fuser, leaves: Leaves, type_: Type) -> Leaves:
    """The leaves in the `carried_types`."""
    if type_.kind != "tuple" or not type_.has_tensor:
        return leaves
    made: Leaves = []
    for (data, valid), carried in zip(fuser.by_element(leaves), carried_types(type_), strict=True):
        if carried.has_tensor and not data.type.has_tensor:
            data = fuser.graph.const(_all_rows(len(carried.shape)), carried)
        made.append((data, valid))
    return made


def without_rows(fuser: Fuser, leaves: Leaves, type_: Type) -> Leaves:
    """The leaves in the `leaf_types` again."""
    if type_.kind != "tuple" or not type_.has_tensor:
        return leaves
    made: Leaves = []
    for (data, valid), wanted in zip(leaves, leaf_types(type_), strict=True):
        if data.type.has_tensor and not wanted.has_tensor:
            data = fuser.graph.const((), UNIT) if data.kind == "const" else fuser.marker_for(data)
        made.append((data, valid))
    return made


def none_in_every_element(expander: Expander, node: Node, scope: Scope) -> Leaves:
    """What a branch on None gives, as on columns: tensors of the shape that its type has, or that its arms read."""
    graph = expander.graph

    def leaf(type_: Type) -> Leaf:
        if not type_.has_tensor:
            return graph.nothing((type_,))[0]
        if None in type_.shape:
            read = [part for operand in split_operands(node)[1] for part in expander.value(operand, scope)]
            given = expander.fuser.force([part for part in read if part[0].type.has_tensor])
        else:
            given = [(evaluate_dim(graph, dim, scope.dims, node), None) for dim in type_.shape if dim is not None]
        return graph.host(expander.context.backend.all_none(type_), given, [(type_, True)], node)[0]

    return [leaf(type_) for type_ in leaf_types(node.type)]
