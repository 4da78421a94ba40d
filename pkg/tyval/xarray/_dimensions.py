"""Which dimensions each output has, and the proof that no work has moved elements away from their labels.

Every labelled input has one axis for each dimension, in one order. Work element by element keeps that, and so does a
call that names its dimension. Any other tensor has no labels: it may be reduced to a scalar or used as a table.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import ShapeError, UnsupportedError, shorten
from tyval._language.ir.own_axes import has_own_axis
from tyval._language.ir.walk import whole_operands
from tyval._language.types.shaped import shapes_in

if TYPE_CHECKING:
    from collections.abc import Hashable, Mapping, Sequence

    from tyval._language.ir.nodes import Module, Node, Region
    from tyval.xarray._text import TextWithAxes


def output_axes(
    module: Module, inputs: Mapping[str, set[int]], dims: Sequence[Hashable], text: TextWithAxes
) -> dict[str, set[int]]:
    """`inputs` has the axes that each labelled input really has."""
    body = module.main.body
    outputs = dict(zip(module.outputs, body.results, strict=True))
    labelled = {param: inputs[param.attr] for param in body.params if param.attr in inputs}
    rows = [axes for param, axes in labelled.items() if not param.type.has_tensor]
    for name, result in outputs.items():
        if result.type.element.kind == "tuple":
            raise UnsupportedError(f"the output {shorten(name)} is a tuple; make each field an output", result.span)
        if any(rows) and result.type.has_tensor:
            raise ShapeError(f"the output {shorten(name)} is a tensor for each element", result.span)
    if any(rows):
        return dict.fromkeys(outputs, set().union(*rows))
    walk = _Walk(labelled, dims, text)
    walk.through(body)
    walk.require_named_dimensions()
    for result in outputs.values():
        walk.require_labels(result)
    return {name: walk.axes_of(result) for name, result in outputs.items()}


class _Walk:
    def __init__(self, axes: dict[Node, set[int]], dims: Sequence[Hashable], text: TextWithAxes) -> None:
        self._axes, self._dims, self._text = axes, dims, text
        self._culprits: dict[Node, Node] = {}
        """For a tensor without labels, the first node on the way to it that had none."""
        self._unseen: dict[int, tuple[Node, set[int]]] = {}
        """For each call that names dimensions, those that no operand has had so far."""
        self._own: dict[Node, dict[int, Node]] = {}
        """A tensor's axes that the labels no longer fit, each with the node that made it."""

    def axes_of(self, node: Node, user: Node | None = None) -> set[int]:
        if node in self._axes or not node.type.has_tensor:
            return self._axes.get(node, set())
        culprit = self._culprits.get(node, node)
        if culprit.op.is_named:
            raise ShapeError(
                f"{shorten(culprit.attr)} has no named dimensions; make it a DataArray", (user or node).span
            )
        message = "this gives a tensor whose dimensions have no names; say dim='name', or select and arrange in xarray"
        raise ShapeError(message, culprit.span)

    def through(self, region: Region) -> None:
        for node in region.nodes:
            if node.op.masks_regions:
                for inner in node.regions:
                    self._axes.update(dict.fromkeys(inner.params, self._axes.get(node.args[0], set())))
                    self.through(inner)
            self._visit(node)

    def _visit(self, node: Node) -> None:
        used = [*node.args, *(inner.results[0] for inner in node.regions if node.op.masks_regions)]
        # One tensor may stand in both places, as in `a[a]`.
        for whole in whole_operands(node) if node.mapped and not node.regions else ():
            used.remove(whole)
        tensors = [operand for operand in used if operand.type.has_tensor]
        if not any(operand in self._axes for operand in tensors):
            self._culprits[node] = self._culprits.get(tensors[0], tensors[0]) if tensors and node.mapped else node
            return
        own = self._own[node] = dict(pair for operand in tensors for pair in self._own.get(operand, {}).items())
        is_by_element = node.mapped or node.op.masks_regions or node.op.passes_tensors
        if is_by_element:
            self._axes[node] = set().union(*[self.axes_of(operand, node) for operand in tensors])
            return
        axes = set().union(*[self._axes.get(operand, ()) for operand in tensors])
        end = self._text.original_offset(node.span[1]) if node.span else -1
        if end in self._text.calls:
            self._unseen.setdefault(end, (node, set(self._text.calls[end])))[1].difference_update(axes)
        is_unambiguous = end in self._text.calls or (len(self._dims) == 1 and not node.op.is_lookup)
        shapes = shapes_in(node.type)
        if is_unambiguous and {len(shape) for shape in shapes} == {len(self._dims)}:
            self._axes[node] = {axis for axis in axes if any(shape[axis] != 1 for shape in shapes)}
            own.update(dict.fromkeys(self._text.calls.get(end, {0}), node) if has_own_axis(node) else ())
        for axis in own.keys() - self._axes.get(node, ()):
            del own[axis]

    def require_labels(self, result: Node) -> None:
        for axis, node in self._own.get(result, {}).items():
            dim = shorten(self._dims[axis])
            raise ShapeError(
                f"the coordinates of {dim} do not fit what this gives; reduce it, or select in xarray", node.span
            )

    def require_named_dimensions(self) -> None:
        for node, axes in self._unseen.values():
            for axis in axes:
                raise ShapeError(f"the operand has no dimension {shorten(self._dims[axis])}", node.span)
