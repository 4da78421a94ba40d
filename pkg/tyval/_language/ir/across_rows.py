"""Whether a program on columns gives each row a result of that row alone, so that it may run in batches."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._language.ir.masking import taken_whole
from tyval._language.ir.nodes import Call
from tyval._language.ir.walk import all_nodes, operands, whole_operands
from tyval._language.types import dims

if TYPE_CHECKING:
    from collections.abc import Collection

    from tyval._language.ir.nodes import Module, Node, Region


def first_across_rows(module: Module, columns: Collection[str], any_axis: bool = False) -> Node | None:
    """The first node that needs other rows, a row's position or their number. `columns` are inputs of tensor types.

    With `any_axis` they are cut into blocks on all their axes, and otherwise on the first.
    """
    body = module.main.body
    derived = {param for param in body.params if param.attr in columns}
    lengths = {name for param in derived for name in dims.variables(param.type.shape)}
    free = {None, *map(dims.variable, lengths), *[1] * any_axis}
    bound = dims.variables(tuple([dim for dim, _ in module.main.obligations]))
    for param in body.params:
        shape = param.type.shape
        if param in derived and not (shape and free.issuperset(shape if any_axis else shape[:1])):
            return param
        if not (bound if param in derived else lengths).isdisjoint(dims.variables(shape)):
            return param
    for node in (*all_nodes(body), *body.results) if lengths else ():
        results = [result for region in node.regions for result in region.results]
        read = [used.attr for used in (node, *node.args, *results) if used.op.name == "dim"]
        if not lengths.isdisjoint([*read, *(dims.variables(node.attr.dims) if isinstance(node.attr, Call) else ())]):
            return node
    return _first_in(body, derived)


def _first_in(region: Region, derived: set[Node]) -> Node | None:
    for node in region.nodes:
        if derived.isdisjoint(operands(node)):
            continue
        is_pointwise = node.mapped or node.op.form == "branch" or node.op.passes_tensors
        if not is_pointwise or not derived.isdisjoint(taken_whole(node)):
            return node
        derived.update(param for inner in node.regions for param in inner.params)
        for inner in node.regions:
            if found := _first_in(inner, derived):
                return found
        # Another tensor would meet the rows by their positions.
        met = [*node.args, *(inner.results[0] for inner in node.regions)]
        whole = whole_operands(node)
        if any(other.type.shape and other not in derived and other not in whole for other in met):
            return node
        derived.add(node)
    return None
