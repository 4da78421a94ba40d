"""Operators that choose elements by the values of an index tensor."""

from __future__ import annotations

from tyval._base.errors import ShapeError
from tyval._language.types.scalars import I64
from tyval.onnx._operators.table import Site, operator
from tyval.onnx._wires import Wire, where


@operator("Gather")
def _gather(site: Site, x: Wire, indices: Wire) -> Wire:
    return x.take(indices, x.axis(site.get("axis")))


def along_axis(indices: Wire, axis: int) -> list[Wire]:
    """An index for each axis: these on one, and their own positions on the others."""
    return [indices if at == axis else indices.positions(at) for at in range(indices.rank)]


@operator("GatherElements")
def _gather_elements(site: Site, x: Wire, indices: Wire) -> Wire:
    return x.at(along_axis(indices.of_rank(x.rank, "indices"), x.axis(site.get("axis"))))


@operator("GatherND")
def _gather_nd(site: Site, x: Wire, indices: Wire) -> Wire:
    batch, depth = site.get("batch_dims", 0), indices.static(-1, "the length of an index")
    if not (0 <= batch < indices.rank and 1 <= depth <= x.rank - batch):
        raise ShapeError(f"{indices.node.type} cannot index {x.node.type} after {batch} batch axes")
    indices = indices.conform((*x.shape[:batch], *[None] * (indices.rank - batch)), "indices")
    chosen = [indices.take(at, indices.rank - 1) for at in range(depth)]
    chosen = [chosen[0].positions(axis) for axis in range(batch)] + chosen
    trailing = range(indices.rank - 1, indices.rank - 1 + x.rank - len(chosen))
    chosen = [index.reshape([*index.lengths(), *[1] * len(trailing)]) for index in chosen]
    return x.at(chosen + [x.positions(axis) for axis in range(len(chosen), x.rank)])


@operator("OneHot")
def _one_hot(site: Site, indices: Wire, depth: Wire, values: Wire) -> Wire:
    axis, depth, values = indices.axis(site.get("axis"), 1), depth.reshape([]).to(I64), values.conform((2,), "values")
    indices = indices.to(I64, "saturate").unsqueeze([axis])
    if site.version >= 11:
        indices = where(indices < 0, indices + depth, indices)
    return where(indices.equals(site.emitter.arange(depth).along(axis, indices.rank)), values.take(1), values.take(0))


@operator("ReverseSequence")
def _reverse_sequence(site: Site, x: Wire, lengths: Wire) -> Wire:
    time, batch = x.axes([site.get("time_axis"), site.get("batch_axis")])
    lengths, steps = lengths.conform((x.shape[batch],), "sequence_lens").along(batch, x.rank), x.positions(time)
    source = where(steps < lengths, lengths - 1 - steps, steps)
    return x.at([source if axis == time else x.positions(axis) for axis in range(x.rank)])
