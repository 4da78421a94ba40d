"""A tensor while it is imported, and the IR's operations on it.

Types follow the checker's rules, so that a program's printed text compiles to the same program. Rank 0 is a scalar.
"""

from __future__ import annotations

import contextlib
import math
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from tyval._base.errors import Error, LimitError, ShapeError, UnsupportedError
from tyval._language.check.constants import count_of
from tyval._language.check.functions.reductions import reduced_shape, total_type
from tyval._language.check.indexing import slice_length
from tyval._language.ir.nodes import CastOptions, Node, Reduction, Region
from tyval._language.ops import OPS
from tyval._language.types import dims
from tyval._language.types.base import tensor_of
from tyval._language.types.catalog import widens
from tyval._language.types.dims import Polynomial, shape_text
from tyval._language.types.scalars import BOOL, F32, I64, U8, integer_range, is_narrow, is_real
from tyval.onnx import _symbolic as symbolic

if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

    from tyval._interop.masks import Array
    from tyval._language.types.base import Type
    from tyval._language.types.dims import Dim, Shape
    from tyval.onnx._emitter import Emitter

Length: TypeAlias = "Wire | int"
Operand: TypeAlias = "Wire | float"


def _operator(name: str, *, is_reflected: bool = False) -> Callable[[Wire, Operand], Wire]:
    return lambda self, other: apply(name, other, self) if is_reflected else apply(name, self, other)


class Wire:
    """A node, with what is known of its value. It is closed if it depends on no input."""

    __slots__ = ("_known", "emitter", "is_closed", "node")

    def __init__(self, emitter: Emitter, node: Node, known: Array | None = None, *, is_closed: bool = False) -> None:
        self.emitter = emitter
        self.node = node
        self.is_closed = is_closed
        self._known = known

    __add__, __radd__ = _operator("add"), _operator("add", is_reflected=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", is_reflected=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", is_reflected=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", is_reflected=True)
    __floordiv__, __mod__ = _operator("floordiv"), _operator("mod")
    __lt__, __le__, __gt__, __ge__ = _operator("lt"), _operator("le"), _operator("gt"), _operator("ge")
    __and__, __or__ = _operator("bitand"), _operator("bitor")
    equals = _operator("eq")

    def __neg__(self) -> Wire:
        return apply("neg", self)

    @property
    def element(self) -> Type:
        return self.node.type.element

    @property
    def shape(self) -> Shape:
        return self.node.type.shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def known(self) -> Array | None:
        """The entries of a short tensor of `i64` or `bool`, as `symbolic` describes them."""
        if self._known is None and self.element in (I64, BOOL):
            shape = [dim for dim in self.shape if isinstance(dim, int)]
            if len(shape) == self.rank and math.prod(max(dim, 1) for dim in shape) <= symbolic.MOST_ENTRIES:
                self._known = np.full(shape, None, object)
                if self.is_closed:
                    # A failure is for the run to report, if it gets here.
                    with contextlib.suppress(Error):
                        self._known = self.emitter.evaluate(self).astype(object)
        return self._known

    @property
    def dim(self) -> Dim:
        """A scalar's one entry."""
        return None if self.known is None else self.known.item()

    def value(self, what: str) -> Array:
        """The value, which `what` needs now."""
        if not self.is_closed:
            raise self.emitter.needs(self, what)
        return self.emitter.evaluate(self)

    @property
    def is_stored(self) -> bool:
        """Whether it is a constant or a weight, as the model has it."""
        return self.node.op.name in ("const", "extern")

    def is_zero(self) -> bool:
        """Whether it is known to have nothing but zeros."""
        return self.is_stored and not self.emitter.evaluate(self).any()

    def folded(self, source: Wire) -> Wire:
        """The same tensor, which depends only on `source`, worked out now if that is stored."""
        if source.is_stored:
            # What is beyond the limits is for the run to report.
            with contextlib.suppress(LimitError):
                return self.emitter.constant(self.emitter.evaluate(self))
        return self

    def static(self, axis: int, what: str) -> int:
        """A length that `what` needs now."""
        dim = self.length(axis).dim
        if not isinstance(dim, int):
            raise self.emitter.needs(self.length(axis), what)
        return dim

    def items(self, what: str) -> list[Wire]:
        """The scalars of a list."""
        flat = self.flat()
        if (count := flat.static(0, f"the length of {what}")) > 2 * symbolic.MOST_ENTRIES:
            raise ShapeError(f"{what} has {count} entries, which is more than any tensor has axes")
        return [flat.take(at) for at in range(count)]

    def axis(self, axis: int, extra: int = 0) -> int:
        """An axis counted from the front, once `extra` more are added."""
        if not -self.rank - extra <= axis < self.rank + extra:
            raise ShapeError(f"{self.node.type} has no axis {axis}")
        return axis % (self.rank + extra)

    def axes(self, axes: Iterable[int], extra: int = 0) -> list[int]:
        found = [self.axis(axis, extra) for axis in axes]
        if len(set(found)) < len(found):
            raise ShapeError(f"an axis is repeated in {found}")
        return found

    def length(self, axis: int) -> Wire:
        dim = self.shape[axis := self.axis(axis)]
        return self.emitter.emit("size", [self], I64, axis) if dim is None else self.emitter.scalar(dim)

    def lengths(self) -> list[Wire]:
        return [self.length(axis) for axis in range(self.rank)]

    def size(self) -> Wire:
        return self.emitter.product(self.lengths())

    def like(self, value: Any) -> Wire:
        return self.emitter.scalar(value, self.element)

    def to(self, target: Type, overflow: str | None = None, rounding: str | None = None) -> Wire:
        """A cast. By default floats round to nearest even, and integers truncate and wrap."""
        source, build = self.element, self.emitter.build
        if source is target and overflow is None:
            return self
        if not all(is_real(type_) or type_ is BOOL for type_ in (source, target)):
            raise UnsupportedError(f"there is no cast from {source} to {target}")
        if target is BOOL:
            return apply("ne", self.widened(), 0)
        if source is BOOL:
            return Wire(self.emitter, build.pointwise(OPS["adapt"], (self.node,), U8), is_closed=self.is_closed).to(
                target, overflow, rounding
            )
        is_integer = target.kind == "integer"
        rounding = rounding or ("toward_zero" if is_integer else "nearest_even")
        options = CastOptions(target, rounding, overflow or ("wrap" if is_integer else "ieee"))
        if overflow is None and source.kind == target.kind and widens(source, target):
            return self.emitter.wire(build.pointwise(OPS["adapt"], (self.node,), target), [self])
        return self.emitter.wire(build.pointwise(OPS["cast"], (self.node,), target, options), [self])

    def widened(self) -> Wire:
        """Narrow floats as `f32`, so that an operator of several steps rounds to them once."""
        return self.to(F32) if self.element.kind == "float" and is_narrow(self.element) else self

    def _layout(self, name: str, args: Sequence[Wire], shape: Iterable[Dim], attr: Any, arrange: Any) -> Wire:
        """`arrange` does to the entries what the node does. It gets the other operands, which must be known."""
        known = None
        if arrange and self.known is not None and all(arg.is_closed and arg.known is not None for arg in args):
            with contextlib.suppress(IndexError, TypeError, ValueError):
                known = np.asarray(arrange(self.known, *[np.asarray(arg.known, np.int64) for arg in args]), object)
        return self.emitter.emit(name, [self, *args], tensor_of(self.element, tuple(shape)), attr, known)

    def _ranked(self) -> Wire:
        return self if self.rank else self.emitter.vector([self], self.element)

    def reshape(self, lengths: Sequence[Length]) -> Wire:
        """One length may be -1."""
        if not lengths:
            return self.reshape([1]).take(0) if self.rank else self
        wires = [self.emitter.scalar(length) for length in lengths]
        wanted = tuple(wire.dim for wire in wires)
        if wanted == self.shape and None not in wanted:
            return self
        count, stated = count_of(self.shape), count_of(tuple(1 if dim == -1 else dim for dim in wanted))
        is_possible = not (-1 in wanted and stated == 0) and wanted.count(-1) < 2
        shape = tuple(dims.exact_quotient(count, stated) if dim == -1 and is_possible else dim for dim in wanted)
        gap = dims.subtract(count, count_of(shape))
        if (isinstance(gap, int) and gap) or any(isinstance(dim, int) and dim < 0 for dim in shape):
            raise ShapeError(f"cannot reshape {shape_text(self.shape)} to {shape_text(wanted)}")
        return self._ranked()._layout("reshape", wires, shape, None, lambda known, *to: known.reshape(to))

    def flat(self) -> Wire:
        return self if self.rank == 1 else self.reshape([self.size()])

    def unsqueeze(self, axes: Collection[int]) -> Wire:
        remaining = iter(self.lengths())
        return self.reshape([1 if axis in axes else next(remaining) for axis in range(self.rank + len(axes))])

    def along(self, axis: int, rank: int) -> Wire:
        """A vector, shaped to broadcast along one axis of a tensor."""
        return self.reshape([self.size(), *[1] * (rank - axis - 1)])

    def positions(self, axis: int) -> Wire:
        """Each element's index on one axis, shaped to broadcast."""
        return self.emitter.arange(self.length(axis)).along(axis, self.rank)

    def loosened(self, axes: Collection[int]) -> Wire:
        """The same tensor, with `?` on these axes of its type."""
        if all(self.shape[axis] is None for axis in axes):
            return self
        lengths = [opaque(length) if axis in axes else length for axis, length in enumerate(self.lengths())]
        return self.reshape(lengths)

    def conform(self, shape: Shape, what: str) -> Wire:
        """The same tensor, once it is checked to have these lengths. None stands for any."""
        pairs = list(zip(self.shape, shape, strict=False))
        if len(shape) != self.rank or any(isinstance(a, int) and isinstance(b, int) and a != b for a, b in pairs):
            raise ShapeError(f"{what} must have the shape {shape_text(shape)}, not {shape_text(self.shape)}")
        differing = [axis for axis, (have, want) in enumerate(pairs) if want is not None and have != want]
        if not differing:
            return self
        merged = [have if want is None else want for have, want in pairs]
        return self.loosened(differing)._layout("assume", [], merged, None, None)

    def of_rank(self, rank: int, what: str) -> Wire:
        return self.conform((None,) * rank, what)

    def with_length(self, axis: int, length: Wire) -> Wire:
        """The same tensor, once a reshape has checked one length that perhaps only the run knows."""
        return self.reshape([length if at == axis else own for at, own in enumerate(self.lengths())])

    def reversed(self, axis: int) -> Wire:
        return self.part(axis, None, None, -1)

    def permute(self, axes: Iterable[int]) -> Wire:
        order = tuple(axes)
        if sorted(order) != list(range(self.rank)):
            raise ShapeError(f"{list(order)} is not an order of the axes of {self.node.type}")
        if list(order) == sorted(order):
            return self
        return self._layout("permute", [], [self.shape[at] for at in order], order, lambda a: a.transpose(order))

    def moved(self, source: int, target: int) -> Wire:
        order = [axis for axis in range(self.rank) if axis != source]
        return self.permute([*order[:target], source, *order[target:]])

    def broadcast_to(self, lengths: Sequence[Length]) -> Wire:
        wires = [self.emitter.scalar(length) for length in lengths]
        shape = tuple(wire.dim for wire in wires)
        if shape == self.shape and None not in shape:
            return self
        pairs = list(zip(reversed(self.shape), reversed(shape), strict=False))
        clashes = [at for at, (have, want) in enumerate(pairs) if None not in (have, want) and have not in (1, want)]
        is_wrong = any(isinstance(dim, int) and dim < 0 for dim in shape) or self.rank > len(shape)
        if is_wrong or any(isinstance(pairs[at][0], int) and isinstance(pairs[at][1], int) for at in clashes):
            raise ShapeError(f"cannot broadcast {shape_text(self.shape)} to {shape_text(shape)}")
        source = self.loosened([self.rank - 1 - at for at in clashes])._ranked()
        return source._layout("broadcast_to", wires, shape, None, lambda known, *to: np.broadcast_to(known, to))

    def slice(self, bounds: Mapping[int, tuple[Length | None, Length | None, Length | None]]) -> Wire:
        """Python's start, stop and step on some axes."""
        if not bounds:
            return self
        parts = [
            [None if bound is None else self.emitter.scalar(bound) for bound in bounds.get(axis, (None, None, None))]
            for axis in range(self.rank)
        ]
        shape = [
            slice_length(n, [b.node if b else None for b in part]) for n, part in zip(self.shape, parts, strict=True)
        ]
        layout = tuple(tuple(bound is not None for bound in part) for part in parts)

        def arrange(known: Array, *_: Array) -> Array:
            return known[tuple(slice(*[bound and bound.dim for bound in part]) for part in parts)]

        return self._layout("slice", [bound for part in parts for bound in part if bound], shape, layout, arrange)

    def part(self, axis: int, start: Length | None, stop: Length | None, step: Length | None = None) -> Wire:
        return self.slice({axis: (start, stop, step)})

    def take(self, indices: Length, axis: int = 0) -> Wire:
        indices = self.emitter.scalar(indices).to(I64)
        shape = (*self.shape[:axis], *indices.shape, *self.shape[axis + 1 :])
        if shape and not indices.rank:
            layout = (*[(False, False, False)] * axis, None, *[(False, False, False)] * (self.rank - axis - 1))
            return self._layout("slice", [indices], shape, layout, lambda known, at: known.take(at, axis))
        name, attr = ("take", axis) if shape else ("element", None)
        return self._layout(name, [indices], shape, attr, lambda known, at: known.take(at, axis))

    def at(self, indices: Sequence[Wire]) -> Wire:
        """The elements at an index for each axis. The indices broadcast."""
        indices = reconciled([index.to(I64) for index in indices])
        nodes = tuple(wire.node for wire in (self, *indices))
        node = self.emitter.build.map_over([index.shape for index in indices], OPS["element"], nodes, self.element)
        return self.emitter.wire(node, [self, *indices])

    def scatter(self, indices: Wire, values: Wire) -> Wire:
        """A copy with other parts at these indices of the first axis."""
        return self.emitter.emit("scatter", [self, indices, values], self.node.type, 0)

    def pad(self, margins: Sequence[tuple[Length, Length]], value: Operand) -> Wire:
        wires = [self.emitter.scalar(margin) for pair in margins for margin in pair]
        if all(wire.dim == 0 for wire in wires):
            return self
        shape = [dims.add(n, dims.add(wires[2 * at].dim, wires[2 * at + 1].dim)) for at, n in enumerate(self.shape)]
        return self._layout("pad", [self.like(value), *wires], shape, None, None)

    def reduce(self, name: str, axes: Iterable[int], *, keepdims: bool = True, total: Type | None = None) -> Wire:
        """`sum`, `prod`, `min` or `max`, in the operand's type or in `total`. Over no values it is the identity."""
        options = Reduction(tuple(sorted(axes)), keepdims, "wrap" if self.element.kind == "integer" else "raise")
        if not options.axes:
            return self
        shape = reduced_shape(self.shape, options)
        if name in ("sum", "prod"):
            type_ = tensor_of(total_type(name, self.element, None), shape)
            return self.emitter.emit(name, [self], type_, options).to(total or self.element)
        extreme = self.emitter.emit(name, [self], tensor_of(self.element, shape), options)
        return extreme.default_or(extremes(self.element)[name == "min"])

    def default_or(self, value: float) -> Wire:
        fallback = Region()
        fallback.results = (self.like(value).node,)
        return self.emitter.wire(self.emitter.build.branch("default_or", self.node, [fallback]), [self])

    def mean(self, axes: Collection[int], *, keepdims: bool = True) -> Wire:
        count = self.emitter.product(self.length(axis) for axis in axes)
        return self.reduce("sum", axes, keepdims=keepdims) / count.to(self.element)

    def running(self, name: str, axis: int) -> Wire:
        """`cumsum` or `cumprod`, in the operand's type."""
        options = Reduction((axis,), False, "wrap" if self.element.kind == "integer" else "raise")
        total = tensor_of(total_type(name, self.element, None), self.shape)
        return self.emitter.emit(name, [self], total, options).to(self.element)


class Parts(Wire):
    """The one kind of sequence that there is: a tensor, and how it is to be cut."""

    __slots__ = ("at_position",)

    def __init__(self, whole: Wire, at_position: Callable[[Wire], Wire]) -> None:
        super().__init__(whole.emitter, whole.node)
        self.at_position = at_position


def extremes(element: Type) -> tuple[float, float]:
    return (-math.inf, math.inf) if element.kind == "float" else integer_range(element)


def opaque(length: Wire) -> Wire:
    """A length that neither the importer nor the checker reads as a dimension."""
    build = length.emitter.build
    return Wire(length.emitter, build.apply("maximum", length.node, build.const(0, I64)))


def broadcast_length(a: Wire, b: Wire) -> Wire:
    """What two lengths broadcast to, if they do."""
    return b if a.dim == 1 or (a.dim is not None and a.dim == b.dim) else where(b.equals(1), a, b)


def reconciled(wires: Sequence[Wire], skipped: int = 0) -> list[Wire]:
    """In ONNX a named length may be 1, or equal to another. Where two meet, the run decides how they broadcast.

    The last `skipped` axes do not broadcast.
    """
    clashing = set()
    for back in range(skipped + 1, max(wire.rank for wire in wires) + 1):
        if len({wire.shape[-back] for wire in wires if wire.rank >= back} - {1, None}) > 1:
            clashing.add(back)
    return [
        wire.loosened([wire.rank - b for b in clashing if b <= wire.rank and isinstance(wire.shape[-b], Polynomial)])
        for wire in wires
    ]


def _known_result(name: str, wires: Sequence[Wire]) -> Array | None:
    if any(wire.element not in (I64, BOOL) for wire in wires):
        return None
    known = [wire.known for wire in wires if wire.known is not None]
    return symbolic.pointwise(name, known) if len(known) == len(wires) else None


def apply(name: str, *operands: Operand) -> Wire:
    """A pointwise operation. Python numbers take the type of the first wire, and integers wrap."""
    first = next(operand for operand in operands if isinstance(operand, Wire))
    if OPS[name].overload_for(first.element) is None:
        raise UnsupportedError(f"{name} does not take {first.element}")
    wires = reconciled([first.like(operand) for operand in operands])
    policy = "wrap" if first.element.kind == "integer" else "raise"
    node = first.emitter.build.apply(name, *[wire.node for wire in wires], policy=policy)
    return first.emitter.wire(node, wires, _known_result(name, wires))


def where(condition: Wire, chosen: Operand, other: Operand) -> Wire:
    emitter = condition.emitter
    element = next((arm.element for arm in (chosen, other) if isinstance(arm, Wire)), I64)
    wires = reconciled([condition, emitter.scalar(chosen, element), emitter.scalar(other, element)])
    if not any(wire.rank for wire in wires) and condition.dim is not None:
        return wires[1 if condition.dim else 2]
    arms = [Region(), Region()]
    arms[0].results, arms[1].results = (wires[1].node,), (wires[2].node,)
    node = emitter.build.branch("if", wires[0].node, arms, broadcasts=True)
    return emitter.wire(node, wires, _known_result("if", wires))


def concat(parts: Sequence[Wire], axis: int) -> Wire:
    shape: list[Dim] = []
    for at, lengths in enumerate(zip(*[part.shape for part in parts], strict=False)):
        stated = sorted((dim for dim in lengths if dim is not None), key=lambda dim: not isinstance(dim, int))
        shape.append(stated[0] if stated and at != axis else None)
    parts = [part.conform(tuple(shape), "each part") for part in parts]
    if len(parts) == 1:
        return parts[0]
    shape[axis] = 0
    for part in parts:
        shape[axis] = dims.add(shape[axis], part.shape[axis])
    known = [part.known for part in parts if part.known is not None]
    joined = np.concatenate(known, axis) if len(known) == len(parts) else None
    return parts[0].emitter.emit("concat", parts, tensor_of(parts[0].element, tuple(shape)), axis, joined)
