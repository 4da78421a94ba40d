"""Which inputs are cut into chunks, and the proof that no chunk needs another."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from tyval._base.errors import ShapeError, UnsupportedError, shorten
from tyval._interop.forms import is_array_like
from tyval._language.ir.walk import all_nodes, free_nodes, operands, whole_operands
from tyval._language.types import dims

if TYPE_CHECKING:
    from collections.abc import Collection, Iterator, Mapping

    from tyval._language.ir.nodes import Module, Node, Region
    from tyval._language.types.base import Type


def row_inputs(module: Module, lazy: Collection[str], inputs: Mapping[str, Any]) -> dict[str, set[str]]:
    """For each output, the inputs that give it its rows: the lazy ones, and those that broadcast against them."""
    params = {param.attr: param for param in module.main.body.params}
    for name, result in zip(module.outputs, module.main.body.results, strict=True):
        if result.type.element.kind == "tuple":
            _refuse(module, result, f"the output {shorten(name)} is a tuple; make each field an output")
    columns = {
        name
        for name, param in params.items()
        if not param.type.has_tensor and (name in lazy or _is_column(inputs.get(name), param.type))
    }
    for name in *lazy, *columns:
        if params[name].type.element.kind in ("tuple", "vec"):
            _refuse(module, params[name], f"a column of {params[name].type.element} cannot be cut into chunks")
    if not columns:
        return _tensor_rows(module, [params[name] for name in lazy])
    for name in set(lazy) - columns:
        _refuse(module, params[name], f"each row needs all of {shorten(name)}; compute it first")
    for name, result in zip(module.outputs, module.main.body.results, strict=True):
        if result.type.has_tensor:
            _refuse(module, result, f"the output {shorten(name)} is a tensor for each row, which no chunk holds")
    return dict.fromkeys(module.outputs, columns)


def _is_column(value: Any, declared: Type) -> bool:
    if not is_array_like(value, declared):
        return False
    is_last_axis = declared.kind == "vec" and getattr(value, "dtype", None) != "O"
    return bool(getattr(value, "ndim", 1) > is_last_axis)


def require_one_shape(rows: Mapping[str, set[str]], shapes: Mapping[str, tuple[Any, ...]]) -> None:
    """Each output must have a value for every row. A length that Dask does not know yet is NaN."""

    is_unknown = any(math.isnan(length) for shape in shapes.values() for length in shape)
    # Then all that can be said of a length is whether it stretches.
    lengths = {name: [1 + (n != 1) if is_unknown else n for n in shape] for name, shape in shapes.items()}

    def spanned(names: Collection[str]) -> tuple[int, ...]:
        try:
            return np.broadcast_shapes(*(lengths[name] for name in names))
        except ValueError:
            listed = ", ".join(f"{name} {shapes[name]}" for name in sorted(names))
            raise ShapeError(f"the shapes do not broadcast: {listed}") from None

    whole = spanned(shapes)
    for output, names in rows.items():
        if spanned(names) != whole:
            raise UnsupportedError(f"the output {shorten(output)} does not have every row; evaluate it by itself")


def _tensor_rows(module: Module, lazy: list[Node]) -> dict[str, set[str]]:
    """Tensors that meet element by element are cut alike, so each must be an input, or pointwise work on inputs."""
    main = module.main
    nodes = list(_whole_nodes(main.body))
    uses = {node: _uses(node) for node in nodes}
    feeds = {node: aligned for node, (aligned, _) in uses.items()}
    neighbours: dict[Node, list[Node]] = {}
    for node, aligned in feeds.items():
        for operand in aligned:
            neighbours.setdefault(node, []).append(operand)
            neighbours.setdefault(operand, []).append(node)
    cut = _reached(lazy, neighbours)

    for node in nodes:
        if not cut.isdisjoint(uses[node][1]):
            what = node.op.name if node.op.form == "reduction" else "this"
            _refuse(module, node, f"{what} needs a whole array, and a chunk has only a part; do it with Dask")
    for node in nodes:
        for operand in feeds[node] if node in cut else ():
            if operand.op.name != "param" and not feeds.get(operand):
                _refuse(module, node, "a tensor that the program makes cannot be cut into chunks; pass it as an input")
    _require_free_lengths(module, cut)
    found = {}
    for name, result in zip(module.outputs, main.body.results, strict=True):
        if result not in cut:
            _refuse(module, result, f"the output {shorten(name)} does not have every row; evaluate it by itself")
        found[name] = {node.attr for node in _reached([result], feeds) if node.op.name == "param"}
    return found


def _whole_nodes(region: Region) -> Iterator[Node]:
    """The region's nodes, and those of the branches that are chosen once for all rows."""
    for node in region.nodes:
        if node.op.name == "if" and not node.mapped:
            for arm in node.regions:
                yield from _whole_nodes(arm)
        yield node


def _uses(node: Node) -> tuple[list[Node], list[Node]]:
    """The tensors whose elements go to the node's own, place for place; and those that it needs whole."""
    name = node.op.name
    whole: list[Node]
    if name == "if" and not node.mapped:
        aligned, whole = [arm.results[0] for arm in node.regions], []
    elif node.op.passes_tensors:
        aligned, whole = list(node.args), []
    elif not node.mapped:
        aligned, whole = [], list(operands(node))
    else:
        whole = whole_operands(node)
        # One tensor may stand in both places, as in `a[a]`.
        aligned = list(node.args)
        for operand in whole if name != "map" else ():
            aligned.remove(operand)
        for arm in node.regions if name != "map" else ():
            outside = set(free_nodes([arm]))
            inner = [(list(arm.results), []), *map(_uses, arm.nodes)]
            aligned += [operand for own, _ in inner for operand in own if operand in outside]
            whole += [operand for _, own in inner for operand in own]
    return [operand for operand in aligned if operand.type.has_tensor], whole


def _reached(starts: list[Node], edges: Mapping[Node, list[Node]]) -> set[Node]:
    seen, pending = set(starts), list(starts)
    while pending:
        fresh = set(edges.get(pending.pop(), ())) - seen
        seen |= fresh
        pending += fresh
    return seen


def _require_free_lengths(module: Module, cut: set[Node]) -> None:
    """A chunk is shorter than its array, so nothing may fix or read the array's lengths."""
    main = module.main
    read = {node.attr for node in free_nodes([main.body]) if node.op.name == "dim"}
    for node in (*main.body.params, *all_nodes(main.body)):
        if node.op.name == "call":
            read.update(dims.variables(node.attr.dims))
        if node.op.name == "param" and node not in cut:
            read.update(dims.variables(node.type.shape))
    for param in main.body.params:
        for dim in param.type.shape if param in cut else ():
            names = dims.variables((dim,))
            if dim not in (None, 1) and (
                all(dim != dims.variable(name) for name in names) or not read.isdisjoint(names)
            ):
                _refuse(module, param, f"a length of {shorten(param.attr)} is fixed or used, and a chunk's differs")


def _refuse(module: Module, node: Node, message: str) -> NoReturn:
    raise UnsupportedError(message, node.span)._locate(module.source)
