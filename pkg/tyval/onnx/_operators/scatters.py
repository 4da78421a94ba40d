"""Operators that give a copy of a tensor with some of its parts replaced or combined with others."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import ShapeError, UnsupportedError
from tyval._language.types.scalars import BOOL, F64, I64, I128, is_real
from tyval.onnx import _columns as columns
from tyval.onnx._operators.indexing import along_axis
from tyval.onnx._operators.table import Site, operator
from tyval.onnx._wires import Wire, apply, where

if TYPE_CHECKING:
    from collections.abc import Sequence

_STEPS = {"add": ("add", "sum"), "mul": ("mul", "prod"), "min": ("minimum", "min"), "max": ("maximum", "max")}


def _places(x: Wire, indices: Sequence[Wire]) -> Wire:
    """Positions in C order on the leading axes. The lookups check each index, and count a negative one from the end."""
    places = x.emitter.scalar(0)
    for length, index in zip(x.lengths(), indices, strict=False):
        places = places * length + x.emitter.arange(length).at([index])
    return places


def _shaped(x: Wire, lengths: Sequence[Wire], what: str) -> Wire:
    """The same tensor, once it is checked to have lengths that perhaps only the run knows."""
    x = x.conform(tuple(length.dim for length in lengths), what)
    for axis, length in enumerate(lengths):
        x = x.with_length(axis, length) if length.dim is None else x
    return x


def _mean(before: Wire, updates: Wire, groups: Wire) -> Wire:
    count = columns.group_sizes(groups).take(groups) + 1
    if before.element.kind == "integer":
        return (before.to(I128) + columns.in_groups("sum", updates.to(I128), groups)) // count.to(I128)

    def mean(scale: float) -> Wire:
        total = before.to(F64) / scale + columns.in_groups("sum", updates.to(F64) / scale, groups)
        return total / count.to(F64) * scale

    if before.element is not F64:
        return mean(1)
    # A total may overflow where the mean does not.
    return where(apply("isfinite", plain := mean(1)), plain, mean(2.0**64))


def _combined(reduction: str, before: Wire, updates: Wire, groups: Wire) -> Wire:
    """For each update, what its place holds in the end."""
    element = before.element
    if (reduction == "mean" and not is_real(element)) or (reduction in ("add", "mul") and element.kind == "str"):
        raise UnsupportedError(f"there is no reduction {reduction} of {element}")
    if reduction == "mean":
        return _mean(before, updates, groups).to(element)
    step, total = _STEPS[{"add": "max", "mul": "min"}.get(reduction, reduction) if element is BOOL else reduction]
    return apply(step, before.widened(), columns.in_groups(total, updates.widened(), groups)).to(element)


def _scattered(site: Site, x: Wire, depth: int, places: Wire, updates: Wire) -> Wire:
    """`places` are on the first `depth` axes of `x`, and `updates` has a part of the other axes for each."""
    reduction, lengths, product = site.choice("reduction", "none", "mean", *_STEPS), x.lengths(), site.emitter.product
    places, width = places.flat(), product(lengths[depth:])
    if reduction == "none":
        parts = x.reshape([product(lengths[:depth]), width])
        return parts.scatter(places, updates.reshape([places.size(), width])).reshape(lengths)

    def of_elements(of_parts: Wire) -> Wire:
        return (of_parts.unsqueeze([1]) * width + site.emitter.arange(width)).flat()

    # There are fewer parts to group than elements.
    places, groups, flat = of_elements(places), of_elements(columns.groups_of(places)), x.flat()
    combined = _combined(reduction, flat.take(places), updates.reshape([places.size()]), groups)
    return flat.scatter(places, combined).reshape(lengths)


@operator("Scatter", "ScatterElements")
def _scatter_elements(site: Site, x: Wire, indices: Wire, updates: Wire) -> Wire:
    places = _places(x, along_axis(indices.of_rank(x.rank, "indices"), x.axis(site.get("axis"))))
    return _scattered(site, x, x.rank, places, _shaped(updates, indices.lengths(), "updates"))


@operator("ScatterND")
def _scatter_nd(site: Site, x: Wire, indices: Wire, updates: Wire) -> Wire:
    depth, leading = indices.static(-1, "the length of an index"), indices.lengths()[:-1]
    if not x.rank or depth > x.rank:
        raise ShapeError(f"{indices.node.type} cannot index {x.node.type}")
    places = _places(x, [indices.take(at, indices.rank - 1) for at in range(depth)]).broadcast_to(leading)
    return _scattered(site, x, depth, places, _shaped(updates, leading + x.lengths()[depth:], "updates"))


@operator("TensorScatter")
def _tensor_scatter(site: Site, cache: Wire, update: Wire, starts: Wire | None = None) -> Wire:
    if (axis := cache.axis(site.get("axis"))) == 0:
        raise ShapeError("the axis cannot be that of the batch")
    lengths, update = cache.lengths(), update.of_rank(cache.rank, "update")
    update = _shaped(update, [*lengths[:axis], update.length(axis), *lengths[axis + 1 :]], "update")
    *leading, steps = (site.emitter.arange(update.length(at)).along(at, axis + 1) for at in range(axis + 1))
    if starts:
        steps += _shaped(starts.to(I64), lengths[:1], "write_indices").along(0, axis + 1)
    if site.choice("mode", "linear", "circular") == "circular":
        steps %= lengths[axis]
    else:
        # A step before the front is out of range here, and does not count from the end.
        steps = where(steps < 0, steps - lengths[axis], steps)
    return _scattered(site, cache, axis + 1, _places(cache, [*leading, steps]), update)
