"""What `nan="none"` does to an input."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tyval._language.types.base import parts_of
from tyval._language.types.shaped import element_of

if TYPE_CHECKING:
    from tyval._language.ir.builder import NodeBuilder
    from tyval._language.ir.nodes import Module, Node
    from tyval._language.types.base import Type


def _may_lose_nan(type_: Type) -> bool:
    """A vec cannot hold None, and a set's items and a dict's keys must stay distinct."""
    element = type_.element
    if element.kind in ("list", "record", "tuple"):
        return any(map(_may_lose_nan, parts_of(element)))
    return _may_lose_nan(element.part.fields[1]) if element.kind == "dict" else element.kind == "float"


def none_for_nan(build: NodeBuilder, value: Node) -> Node:
    """With None for each NaN that can be one."""
    element = value.type.element
    if not _may_lose_nan(element):
        return value
    if element.kind == "float":
        return build.choose(build.apply("isnan", value), lambda: build.const(None, element), lambda: value)
    if element.kind == "tuple":
        fields = range(len(element.fields))
        return build.unless_none(
            value, lambda: build.make_tuple([none_for_nan(build, build.field(value, at)) for at in fields])
        )
    # One node until erasure, so that the fields which the program does not use are still not read.
    return build.nested("nan_to_none", (value,), element)


def written_out(build: NodeBuilder, node: Node) -> Node:
    """A `nan_to_none`, as the same on each part."""
    value, element = node.args[0], element_of(node.type)
    if element.kind == "record":
        fields = [none_for_nan(build, build.member(value, name)) for name in element._members]
        return build.nested("record_like", [value, *fields], element)
    if element.kind == "list":
        return build.map_items(value, lambda item: none_for_nan(build, item))

    def pair(item: Node) -> Node:
        return build.make_tuple([build.field(item, 0), none_for_nan(build, build.field(item, 1))])

    return build.nested("dict", (build.map_items(value, pair),), element)


def as_read(module: Module, value: object) -> object:
    """One Python value that is to be adapted for an input outside any plan of the module."""
    return None if module.nan_is_none and isinstance(value, float | np.floating) and np.isnan(value) else value
