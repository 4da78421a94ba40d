"""Operators that sort or filter."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._language.types.scalars import BOOL, F32, I64
from tyval.onnx import _columns as columns
from tyval.onnx._loops import Turn, choose, repeat
from tyval.onnx._operators.indexing import along_axis
from tyval.onnx._operators.table import Site, operator
from tyval.onnx._wires import Wire, apply, concat

if TYPE_CHECKING:
    from collections.abc import Sequence

_MOST_HALVINGS = 64
_LONG_PIECE = 16


def _best_first(x: Wire, is_largest: bool) -> Wire:
    axis = x.rank - 1
    return columns.falling_order(x, axis) if is_largest else columns.in_order("argsort", x, axis)


def _by_line(places: Wire, values: Wire, length: Wire, is_largest: bool) -> Wire:
    """Some positions among lines of one length, line by line and from the best value down."""
    places = places.take(_best_first(values.take(places), is_largest))
    return places.take(columns.in_order("argsort", places // length))


def _best_few(lines: Wire, count: Wire, is_largest: bool) -> Wire:
    """Cut a line into `count` pieces. Nothing that is worse than the best of each can be wanted, or need be sorted."""
    (rows, length), (best, worst) = lines.lengths(), ("max", "min") if is_largest else ("min", "max")
    pieces = lines.part(1, None, length // count * count).reshape([rows, count, length // count])
    bound = pieces.reduce(best, [2], keepdims=False).reduce(worst, [1])
    is_candidate = apply("invert", lines < bound if is_largest else lines > bound)
    places = _by_line(columns.true_places(is_candidate.flat()), lines.flat(), length, is_largest)
    sizes = is_candidate.reduce("sum", [1], total=I64)
    return places.take(sizes.running("cumsum", 0) - sizes + lines.emitter.arange(count)) % length


@operator("TopK")
def _top_k(site: Site, x: Wire, k: Wire | None = None) -> list[Wire]:
    axis, count = x.axis(site.get("axis")), k.reshape([]) if k else site.emitter.scalar(site.get("k"))
    is_largest, wanted, moved = bool(site.get("largest", 1)), site.emitter.arange(count), x.moved(axis, x.rank - 1)
    *others, length = moved.lengths()
    lines = moved.reshape([site.emitter.product(others), length])
    (found,) = choose(
        (count > 0) & (length // _LONG_PIECE >= count),
        lambda: [_best_few(lines, count, is_largest)],
        # The lookup refuses a count that is more than a line has.
        lambda: [_best_first(lines, is_largest).take(wanted, 1)],
    )
    indices = found.reshape([*others, count]).moved(x.rank - 1, axis)
    return [x.at(along_axis(indices, axis)), indices]


def _stacked(vectors: Sequence[Wire], axis: int) -> Wire:
    return concat([vector.unsqueeze([axis]) for vector in vectors], axis)


@operator("NonZero")
def _non_zero(site: Site, x: Wire) -> Wire:
    flat = x.flat() if x.element.kind == "str" else x.flat().widened()
    places = columns.true_places(flat if x.element is BOOL else apply("ne", flat, site.emitter.zero(flat.element)))
    indices = _stacked(columns.unraveled(places, x), 0)
    return indices if x.rank else indices.part(0, None, 0)


@operator("Compress")
def _compress(site: Site, x: Wire, condition: Wire) -> Wire:
    places = columns.true_places(condition.of_rank(1, "the condition"))
    return x.flat().take(places) if site.get("axis") is None else x.take(places, x.axis(site.get("axis")))


def _part_keys(x: Wire, axis: int) -> Wire:
    """A number for each part along an axis, in the order of the parts when they are compared element by element."""
    emitter, parts = x.emitter, x.moved(axis, 0)
    count, width = parts.length(0), emitter.product(parts.lengths()[1:])

    def halved(_: Wire, state: Sequence[Wire]) -> Turn:
        (ranks,) = state
        half = ranks.length(1) // 2 + ranks.length(1) % 2
        pairs = ranks.pad([(0, 0), (0, ranks.length(1) % 2)], 0).reshape([count * half, 2])
        joined = columns.in_order("rank", pairs.take(0, 1) * (ranks.size() + 1) + pairs.take(1, 1))
        return Turn(half > 1, [joined.reshape([count, half])], [])

    # One more column serves for parts that have no elements.
    ranks = columns.in_order("rank", parts.flat()).reshape([count, width]).pad([(0, 0), (0, 1)], 0)
    (ranks,), _ = repeat(emitter.scalar(_MOST_HALVINGS), emitter.scalar(True, BOOL), [ranks], halved)
    return ranks.take(0, 1)


@operator("Unique")
def _unique(site: Site, x: Wire) -> list[Wire]:
    x, axis = (x.flat(), 0) if site.get("axis") is None else (x, x.axis(site.get("axis")))
    keys = x if x.rank == 1 else _part_keys(x, axis)
    groups = columns.groups_of(keys)
    counts = columns.group_sizes(groups)
    firsts = counts.scatter(groups.reversed(0), groups.positions(0).reversed(0))
    if site.get("sorted"):
        order = columns.in_order("argsort", keys.take(firsts))
        firsts, counts, groups = firsts.take(order), counts.take(order), columns.in_order("argsort", order).take(groups)
    return [x.take(firsts, axis), firsts, groups, counts]


def _edges(boxes: Wire, is_centred: bool) -> list[tuple[Wire, Wire]]:
    """The low and the high edge of each box, on either axis."""
    a, b, c, d = (boxes.take(at, 2).flat() for at in range(4))
    if is_centred:
        return [(middle - extent / 2, middle + extent / 2) for middle, extent in ((a, c), (b, d))]
    return [(apply("minimum", *ends), apply("maximum", *ends)) for ends in ((a, c), (b, d))]


def _overlaps(edges: Sequence[tuple[Wire, Wire]], first: Wire, second: Wire, threshold: Wire) -> Wire:
    """Whether the intersection of two boxes, over their union, is above the threshold."""
    one, other = ([(low.take(which), high.take(which)) for low, high in edges] for which in (first, second))
    across, down = (
        apply("minimum", a[1], b[1]) - apply("maximum", a[0], b[0]) for a, b in zip(one, other, strict=True)
    )
    areas = [(x[1] - x[0]) * (y[1] - y[0]) for x, y in (one, other)]
    return (across > 0) & (down > 0) & (across * down / (areas[0] + areas[1] - across * down) > threshold)


@operator("NonMaxSuppression")
def _suppress(
    site: Site,
    boxes: Wire,
    scores: Wire,
    most: Wire | None = None,
    overlap: Wire | None = None,
    least: Wire | None = None,
) -> Wire:
    """All classes of all images at once. In each turn the best box that a class has left removes those it overlaps."""
    emitter, boxes = site.emitter, boxes.conform((None, None, 4), "boxes")
    scores = scores.of_rank(3, "scores").with_length(0, boxes.length(0)).with_length(2, boxes.length(1))
    edges, flat = _edges(boxes, bool(site.get("center_point_box"))), scores.flat()
    threshold = overlap.reshape([]) if overlap else emitter.scalar(0, F32)

    # The candidates stand class by class, from the best down.
    places = columns.true_places(flat > least.reshape([])) if least else flat.positions(0)
    places = _by_line(places, flat, scores.length(2), is_largest=True)
    image, kind, box = indices = columns.unraveled(places, scores)
    classes, rows = image * scores.length(1) + kind, image * scores.length(2) + box

    def turn(_: Wire, state: Sequence[Wire]) -> Turn:
        left, chosen = state
        best = columns.in_groups("min", left, columns.groups_of(classes.take(left)))
        is_best = left.equals(best)
        rest = columns.kept(
            left, apply("invert", is_best | _overlaps(edges, rows.take(left), rows.take(best), threshold))
        )
        return Turn(rest.length(0) > 0, [rest, concat([chosen, columns.kept(left, is_best)], 0)], [])

    turns = most.reshape([]) if most else emitter.scalar(0)
    (_, chosen), _ = repeat(turns, places.length(0) > 0, [places.positions(0), emitter.arange(0)], turn)
    return _stacked(indices, 1).take(chosen.take(columns.in_order("argsort", chosen)))
