"""Constants, shapes, and the operators that move elements in a fixed pattern."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

import numpy as np

from tyval._base.errors import ParseError, ShapeError
from tyval._language.types.dims import Polynomial
from tyval._language.types.scalars import F64, I64, I128
from tyval.onnx._operators.table import Site, operator
from tyval.onnx._reading import element_type
from tyval.onnx._symbolic import is_natural
from tyval.onnx._wires import Length, Operand, Parts, Wire, apply, broadcast_length, concat, opaque, where

if TYPE_CHECKING:
    from collections.abc import Mapping

_FAR = 2**62  # beyond the end of any axis
_CONSTANT_TYPES = {"value_float": "f4", "value_int": "i8", "value_string": "T"}


@operator("Constant")
def _constant(site: Site) -> Wire:
    if len(site.attributes) != 1:
        raise ParseError(f"it needs one value, and has {len(site.attributes)}")
    ((kind, value),) = site.attributes.items()
    return site.emitter.constant(np.asarray(value, _CONSTANT_TYPES.get(kind.removesuffix("s"))))


@operator("ConstantOfShape")
def _constant_of_shape(site: Site, shape: Wire) -> Wire:
    value = site.emitter.constant(site.get("value", np.zeros(1, "f4")).reshape(()))
    return value.broadcast_to(shape.items("the shape"))


@operator("Identity")
def _identity(site: Site, x: Wire) -> Wire:
    return x


@operator("Shape")
def _shape(site: Site, x: Wire) -> Wire:
    return site.emitter.vector(x.lengths()[site.get("start") : site.get("end")])


@operator("Size")
def _size(site: Site, x: Wire) -> Wire:
    return x.size()


@operator("Reshape", since=5)
def _reshape(site: Site, x: Wire, shape: Wire) -> Wire:
    lengths, expected = shape.items("the shape"), []
    for axis, length in enumerate(lengths):
        dim = length.dim
        expected.append(dim if is_natural(dim) and dim != 0 else None)
        if axis < x.rank and dim is not None and dim == x.shape[axis]:
            continue
        if not site.get("allowzero") and (axis < x.rank or dim == 0):
            lengths[axis] = where(length.equals(0), x.length(axis), length)
        if isinstance(lengths[axis].dim, Polynomial) and not is_natural(dim) and dim != 0:
            lengths[axis] = opaque(length + 1) - 1
    return x.reshape(lengths).conform(tuple(expected), "the result")


@operator("Flatten")
def _flatten(site: Site, x: Wire) -> Wire:
    axis = x.rank if site.get("axis") == x.rank else x.axis(site.get("axis"))
    return x.reshape([site.emitter.product(x.lengths()[:axis]), site.emitter.product(x.lengths()[axis:])])


@operator("Squeeze")
def _squeeze(site: Site, x: Wire, operand: Wire | None = None) -> Wire:
    listed = site.integers("axes", operand)
    axes = [at for at in range(x.rank) if x.static(at, "the rank") == 1] if listed is None else x.axes(listed)
    x = x.conform(tuple(1 if axis in axes else None for axis in range(x.rank)), "the input")
    return x.reshape([length for axis, length in enumerate(x.lengths()) if axis not in axes])


@operator("Unsqueeze")
def _unsqueeze(site: Site, x: Wire, operand: Wire | None = None) -> Wire:
    axes = site.integers("axes", operand) or []
    return x.unsqueeze(x.axes(axes, len(axes)))


@operator("Transpose")
def _transpose(site: Site, x: Wire) -> Wire:
    return x.permute(site.get("perm", reversed(range(x.rank))))


@operator("Concat", since=4)
def _concat(site: Site, *parts: Wire) -> Wire:
    return concat(parts, parts[0].axis(site.get("axis")))


@operator("Split", since=2)
def _split(site: Site, x: Wire, operand: Wire | None = None) -> list[Wire]:
    axis, count = x.axis(site.get("axis")), len(site.outputs)
    sizes, length = site.scalars("split", operand), x.length(axis)
    if not sizes:
        each = (length + (count - 1)) // count
        sizes = [each] * (count - 1) + [length - each * (count - 1) if "num_outputs" in site.attributes else each]
    if len(sizes) != count or site.get("num_outputs", count) != count:
        raise ParseError(f"the number of parts is not the number of outputs, {count}")
    if any(isinstance(size.dim, int) and size.dim < 0 for size in sizes):
        raise ShapeError(f"cannot split a length of {length.dim} into {[size.dim for size in sizes]}")
    ends = list(itertools.accumulate(sizes, initial=site.emitter.scalar(0)))
    x = x.with_length(axis, ends[-1])
    return [_piece(x, axis, start, size) for start, size in zip(ends, sizes, strict=False)]


def _piece(x: Wire, axis: int, start: Wire, size: Wire) -> Wire:
    return x.part(axis, start, start + size).with_length(axis, size)


@operator("SplitToSequence")
def _split_to_sequence(site: Site, x: Wire, split: Wire | None = None) -> Parts:
    """PyTorch's exporter writes `split` as this, with a SequenceAt for each part."""
    emitter, axis = site.emitter, x.axis(site.get("axis"))
    if split and split.rank:
        sizes = split.to(I64).of_rank(1, "split").items("split")
        ends = list(itertools.accumulate(sizes, initial=emitter.scalar(0)))
        whole, starts, counts = x.with_length(axis, ends[-1]), emitter.vector(ends[:-1]), emitter.vector(sizes)
        return Parts(x, lambda at: _piece(whole, axis, starts.take(at), counts.take(at)))
    if not (split or site.get("keepdims")):
        return Parts(x, lambda at: x.take(at, axis))
    each, length = split.to(I64) if split else emitter.scalar(1), x.length(axis)
    if isinstance(each.dim, int) and each.dim < 1:
        raise ShapeError(f"split must be positive, not {each.dim}")

    def part(at: Wire) -> Wire:
        start = emitter.arange((length + each - 1) // each).take(at) * each
        return _piece(x, axis, start, apply("minimum", each, length - start))

    return Parts(x, part)


@operator("SequenceAt")
def _sequence_at(site: Site, sequence: Parts, position: Wire) -> Wire:
    return sequence.at_position(position.reshape([]))


def _within_reach(bound: Wire) -> Wire:
    """Exporters write the ends of `int64` for "no bound", and the least of those is no dimension."""
    return bound.like(max(-_FAR, min(bound.dim, _FAR))) if isinstance(bound.dim, int) else bound


@operator("Slice")
def _slice(site: Site, x: Wire, *operands: Wire | None) -> Wire:
    first, last, which, strides = (wire and wire.to(I64) for wire in (*operands, None, None, None, None)[:4])
    starts, ends = site.scalars("starts", first) or [], site.scalars("ends", last) or []
    axes = x.axes(site.integers("axes", which) or range(len(starts)))
    steps = site.scalars("steps", strides) or [site.emitter.scalar(1)] * len(starts)
    bounds: dict[int, tuple[Length | None, Length | None, Length | None]] = {}
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        start, end, step = map(_within_reach, (start, end, step))
        ahead = _FAR if isinstance(step.dim, int) and step.dim > 0 else -_FAR
        from_first, to_last = (start.dim == -ahead, end.dim == ahead) if isinstance(step.dim, int) else (False, False)
        # Going backward from before the front, ONNX takes the first element where Python takes none.
        start = where((step < 0) & (start < 0), apply("maximum", start + x.length(axis), 0), start)
        bounds[axis] = (None if from_first else start, None if to_last else end, None if step.dim == 1 else step)
    return x.slice(bounds)


@operator("Expand")
def _expand(site: Site, x: Wire, shape: Wire) -> Wire:
    pairs = itertools.zip_longest(x.lengths()[::-1], shape.items("the shape")[::-1], fillvalue=site.emitter.scalar(1))
    return x.broadcast_to([broadcast_length(have, want) for have, want in pairs][::-1])


@operator("Tile", since=6)
def _tile(site: Site, x: Wire, repeats: Wire) -> Wire:
    pairs = list(zip(repeats.conform((x.rank,), "repeats").items("repeats"), x.lengths(), strict=True))
    spread = x.unsqueeze(range(0, 2 * x.rank, 2)).broadcast_to([length for pair in pairs for length in pair])
    return spread.reshape([count * length for count, length in pairs])


@operator("Pad", since=2)
def _pad(site: Site, x: Wire, pads: Wire | None = None, value: Wire | None = None, which: Wire | None = None) -> Wire:
    mode = site.choice("mode", "constant", "reflect", "edge", "wrap")
    widths, axes = site.scalars("pads", pads) or [], x.axes(site.integers("axes", which) or range(x.rank))
    if len(widths) != 2 * len(axes):
        raise ShapeError(f"{len(axes)} axes need {2 * len(axes)} pads, not {len(widths)}")
    margins = dict(zip(axes, zip(widths, widths[len(axes) :], strict=False), strict=True))
    if mode == "constant":
        return padded(x, margins, value.reshape([]) if value else site.get("value", site.emitter.zero(x.element)))
    for axis, (before, after) in margins.items():
        if (before.dim, after.dim) != (0, 0):
            x = _cropped(x, axis, before, after)
            length, before, after = x.length(axis), apply("maximum", before, 0), apply("maximum", after, 0)
            places = site.emitter.arange(before + length + after) - before
            if mode == "edge":
                places = apply("minimum", apply("maximum", places, 0), length - 1)
            elif mode == "wrap":
                places %= length
            else:
                places = length - 1 - apply("abs", places % apply("maximum", 2 * length - 2, 1) - (length - 1))
            x = x.take(places, axis)
    return x


def padded(x: Wire, margins: Mapping[int, tuple[Wire, Wire]], value: Operand) -> Wire:
    """With margins of either sign on some axes."""
    grown: list[tuple[Length, Length]] = [(0, 0)] * x.rank
    for axis, (before, after) in margins.items():
        grown[axis] = apply("maximum", before, 0), apply("maximum", after, 0)
    x = x.pad(grown, value)
    for axis, (before, after) in margins.items():
        x = _cropped(x, axis, before, after)
    return x


def _cropped(x: Wire, axis: int, before: Wire, after: Wire) -> Wire:
    """Negative pads remove elements."""
    if is_natural(before.dim) and is_natural(after.dim):
        return x
    return x.part(axis, -apply("minimum", before, 0), apply("maximum", x.length(axis) + apply("minimum", after, 0), 0))


@operator("DepthToSpace", "SpaceToDepth")
def _blocks(site: Site, x: Wire) -> Wire:
    size, is_depth_first = site.get("blocksize"), site.choice("mode", "DCR", "CRD") == "DCR"
    batch, channels, height, width = x.of_rank(4, "the input").lengths()
    if size < 1:
        raise ShapeError(f"blocksize must be positive, not {size}")
    if site.name == "SpaceToDepth":
        height, width = height // size, width // size
        blocks = x.reshape([batch, channels, height, size, width, size])
        blocks = blocks.permute((0, 3, 5, 1, 2, 4) if is_depth_first else (0, 1, 3, 5, 2, 4))
        return blocks.reshape([batch, channels * size**2, height, width])
    channels //= size**2
    if is_depth_first:
        blocks = x.reshape([batch, size, size, channels, height, width]).permute((0, 3, 4, 1, 5, 2))
    else:
        blocks = x.reshape([batch, channels, size, size, height, width]).permute((0, 1, 4, 2, 5, 3))
    return blocks.reshape([batch, channels, height * size, width * size])


@operator("Range")
def _range(site: Site, *operands: Wire) -> Wire:
    element = operands[0].element
    start, limit, delta = (operand.reshape([]) for operand in operands)
    if element.kind == "float":
        working = element if element.bits > 16 else element_type(site.get("stash_type"))
        start, limit, delta = (operand.to(working) for operand in (start, limit, delta))
        count = ((limit - start) / delta).to(F64).to(I64, "raise", "up")
    elif delta.to(I64).dim == 1:
        count = limit.to(I64) - start.to(I64)
    else:
        count = (-((start.to(I128) - limit.to(I128)) // delta.to(I128))).to(I64, "saturate")
    steps = site.emitter.arange(apply("maximum", count, 0)).to(start.element)
    return (start + steps * delta).to(element)


@operator("Trilu")
def _trilu(site: Site, x: Wire, k: Wire | None = None) -> Wire:
    diagonal = x.positions(x.axis(-1)) - x.positions(x.axis(-2))
    offset = k.reshape([]) if k else 0
    return where(diagonal >= offset if site.get("upper") else diagonal <= offset, x, site.emitter.zero(x.element))


@operator("EyeLike")
def _eye_like(site: Site, x: Wire) -> Wire:
    x = x.of_rank(2, "the input")
    element = element_type(site.get("dtype")) if "dtype" in site.attributes else x.element
    return (x.positions(1) - x.positions(0)).equals(site.get("k")).to(element)
