"""What the means of logical types share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._language.ir.nodes import Node, Region
from tyval._language.types.base import tensor_of
from tyval._language.types.scalars import I64

if TYPE_CHECKING:
    from tyval._language.ir.builder import NodeBuilder


def count_or_none(build: NodeBuilder, mean: Node, values: Node, *groups: Node) -> Node:
    """What the total of `values` is divided by, or None where there is nothing to divide."""
    present = build.apply("invert", build.is_none(values))
    count = build.emit("sum", (present, *groups), tensor_of(I64, mean.type.shape), mean.attr._replace(ddof=0))
    count = build.apply("sub", count, build.const(mean.attr.ddof, I64))
    some, none = Region(), Region()
    some.results, none.results = (count,), (build.const(None, I64),)
    return build.branch("if", build.apply("gt", count, build.const(0, I64)), (some, none))
