"""Matrix products and Einstein sums."""

from __future__ import annotations

import re
from collections import Counter
from typing import TYPE_CHECKING

from tyval._base.errors import ParseError, ShapeError, shorten
from tyval._language.check.functions.reductions import total_type
from tyval._language.ir.nodes import Reduction
from tyval._language.types import dims
from tyval._language.types.base import tensor_of
from tyval._language.types.dims import Polynomial, shape_text
from tyval._language.types.scalars import F32, F64, I8, I32, U8
from tyval.onnx._operators.casts import in_other_range, requantized
from tyval.onnx._operators.table import Site, operator
from tyval.onnx._wires import Wire, broadcast_length, reconciled

if TYPE_CHECKING:
    from collections.abc import Collection, Sequence

    from tyval._language.types.base import Type

_TERM = re.compile(r"[A-Za-z]*(\.\.\.)?[A-Za-z]*")


def matmul(a: Wire, b: Wire, acc: Type | None = None) -> Wire:
    """NumPy's product, in the type of the accumulator or else of the operands."""
    if not (a.rank and b.rank):
        raise ShapeError(f"cannot multiply {shape_text(a.shape)} by {shape_text(b.shape)}")
    inner = a.shape[-1], b.shape[-min(b.rank, 2)]
    if None not in inner and inner[0] != inner[1]:
        if isinstance(inner[0], int) and isinstance(inner[1], int):
            raise ShapeError(f"cannot multiply {shape_text(a.shape)} by {shape_text(b.shape)}")
        a = a.loosened([a.rank - 1])
    a, b = reconciled([a, b], 2)
    batch = list(dims.broadcast(a.shape[:-2], b.shape[:-2]))
    unsure = [
        back
        for back in range(3, min(a.rank, b.rank) + 1)
        if None in (a.shape[-back], b.shape[-back]) and isinstance(batch[2 - back], Polynomial)
    ]
    if unsure:
        a, b = (wire.loosened([wire.rank - back for back in unsure]) for wire in (a, b))
        return matmul(a, b, acc)
    shape = (*batch, *a.shape[-2:-1], *(b.shape[-1:] if b.rank > 1 else ()))
    options = Reduction(overflow="wrap" if a.element.kind == "integer" else "raise", acc=acc)
    totals = a.emitter.emit("matmul", [a, b], tensor_of(total_type("sum", a.element, acc), shape), options)
    return totals.to(acc or a.element)


@operator("MatMul")
def _matmul(site: Site, a: Wire, b: Wire) -> Wire:
    return matmul(a, b)


@operator("Gemm", since=7)
def _gemm(site: Site, a: Wire, b: Wire, c: Wire | None = None) -> Wire:
    element, alpha, beta = a.element, site.get("alpha"), site.get("beta")
    a, b = a.of_rank(2, "A") if site.version < 29 else a, b.of_rank(2, "B")
    if site.get("transA") and a.rank > 1:
        a = a.moved(a.rank - 1, a.rank - 2)
    terms = [(matmul(a.widened(), b.moved(1, 0).widened() if site.get("transB") else b.widened()), alpha)]
    if c and beta:
        terms.append((c.widened(), beta))
    if element.kind == "integer" and not all(factor.is_integer() and 0 <= factor < 2**31 for _, factor in terms):
        terms = [(term.to(F64), factor) for term, factor in terms]
    product, *addend = (term if factor == 1 else term * factor for term, factor in terms)
    return sum(addend, product).conform(product.shape, "the sum with C").to(element)


def _per_row(parameter: Wire) -> Wire:
    """A scale or a zero point of the left matrix, where a vector has an entry for each row."""
    return parameter.unsqueeze([1]) if parameter.rank == 1 and parameter.shape != (1,) else _per_column(parameter)


def _per_column(parameter: Wire) -> Wire:
    return parameter.reshape([]) if parameter.shape == (1,) else parameter


def _same_along(zero: Wire, axis: int, what: str) -> Wire:
    """A zero point, once it is checked not to vary along the axis that is summed."""
    return zero.conform(tuple(1 if at - zero.rank == axis else None for at in range(zero.rank)), what)


def _byte_product(a: Wire, b: Wire, a_zero: Wire | None, b_zero: Wire | None) -> Wire:
    """`(a - a_zero) @ (b - b_zero)`, multiplied out so that the product itself is one of bytes."""
    if a.element is not b.element:
        a_zero, a = in_other_range(a_zero or a.like(0)), in_other_range(a)
    totals = whole = matmul(a, b, I32)
    if b_zero and not b_zero.is_zero():
        rows = a.reduce("sum", [a.rank - 1], total=I32)
        totals -= (rows - a_zero.to(I32) * a.length(-1).to(I32) if a_zero else rows) * b_zero.to(I32)
    if a_zero and not a_zero.is_zero():
        totals -= a_zero.to(I32) * b.reduce("sum", [b.rank - 2], total=I32).folded(b)
    return totals.conform(whole.shape, "the product with its zero points")


@operator("MatMulInteger")
def _matmul_integer(site: Site, a: Wire, b: Wire, a_zero: Wire | None = None, b_zero: Wire | None = None) -> Wire:
    a_zero, b_zero = a_zero and _per_row(a_zero), b_zero and _per_column(b_zero)
    if {a.element, b.element} <= {I8, U8} and min(a.rank, b.rank) > 1:
        a_zero = a_zero and _same_along(a_zero, -1, "a_zero_point")
        return _byte_product(a, b, a_zero, b_zero and _same_along(b_zero, -2, "b_zero_point"))
    exact = F32 if "float" in (a.element.kind, b.element.kind) else I32
    a = a.to(exact) - a_zero.to(exact) if a_zero else a.to(exact)
    b = b.to(exact) - b_zero.to(exact) if b_zero else b.to(exact)
    return matmul(a, b)


@operator("QLinearMatMul")
def _quantized_matmul(site: Site, *operands: Wire) -> Wire:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = operands
    factor = _per_row(a_scale).widened() * _per_column(b_scale).widened() / _per_row(scale).widened()
    return requantized(_matmul_integer(site, a, b, a_zero, b_zero), factor, _per_row(zero))


class _Factor:
    """An operand of an Einstein sum, with a label for each axis."""

    def __init__(self, wire: Wire, labels: Sequence[str]) -> None:
        self.wire, self.labels = wire, list(labels)

    def length(self, label: str) -> Wire:
        return self.wire.length(self.labels.index(label))

    def diagonal(self) -> _Factor:
        """With each label once."""
        wire, distinct = self.wire, list(dict.fromkeys(self.labels))
        if len(distinct) == wire.rank:
            return self
        wire = wire.conform(tuple(self.length(label).dim for label in self.labels), "an operand with a diagonal")
        places = {c: wire.emitter.arange(self.length(c)).along(at, len(distinct)) for at, c in enumerate(distinct)}
        return _Factor(wire.at([places[label] for label in self.labels]), distinct)

    def summed(self, kept: Collection[str]) -> _Factor:
        axes = [axis for axis, label in enumerate(self.labels) if label not in kept]
        return _Factor(self.wire.reduce("sum", axes, keepdims=False), [c for c in self.labels if c in kept])

    def arranged(self, labels: Sequence[str]) -> Wire:
        return self.wire.permute(map(self.labels.index, labels))

    def times(self, other: _Factor, kept: Collection[str]) -> _Factor:
        """One batched matrix product, over the shared labels that are not kept."""
        left, right = self.summed({*kept, *other.labels}), other.summed({*kept, *self.labels})
        shared = [label for label in left.labels if label in right.labels]
        batch, inner = [c for c in shared if c in kept], [c for c in shared if c not in kept]
        rows, columns = ([c for c in side.labels if c not in shared] for side in (left, right))
        depths = [broadcast_length(left.length(label), right.length(label)) for label in inner]
        product, matrices = self.wire.emitter.product, []
        for side, own in (left, rows), (right, columns):
            outer, lengths = [side.length(c) for c in batch], [side.length(c) for c in own]
            whole = side.arranged([*batch, *own, *inner]).broadcast_to([*outer, *lengths, *depths])
            matrices.append(whole.reshape([*outer, product(lengths), product(depths)]))
        totals = matmul(matrices[0], matrices[1].moved(len(batch) + 1, len(batch)))
        lengths = [*totals.lengths()[:-2], *map(left.length, rows), *map(right.length, columns)]
        return _Factor(totals.reshape(lengths), [*batch, *rows, *columns])


def _labels(term: str, hidden: int) -> list[str]:
    """The axes that an ellipsis hides are numbered from the last."""
    before, dots, after = term.partition("...")
    return [*before, *map(str, range(hidden if dots else 0, 0, -1)), *after]


@operator("Einsum")
def _einsum(site: Site, *operands: Wire) -> Wire:
    equation = site.get("equation")
    given, arrow, wanted = equation.replace(" ", "").partition("->")
    terms = given.split(",")
    if len(terms) != len(operands) or not all(map(_TERM.fullmatch, [*terms, wanted])):
        raise ParseError(f"{shorten(equation)} is not an equation for {len(operands)} operands")
    hidden = [wire.rank - len(term.replace("...", "")) for wire, term in zip(operands, terms, strict=True)]
    factors = []
    for wire, term, count in zip(operands, terms, hidden, strict=True):
        if count < 0 or (count and "..." not in term):
            raise ShapeError(f"{shorten(term)} does not label the axes of {wire.node.type}")
        factors.append(_Factor(wire.widened(), _labels(term, count)).diagonal())
    if not arrow:
        wanted = "..." + "".join(sorted(c for c, uses in Counter(given).items() if uses == 1 and c.isalpha()))
    labels = _labels(wanted, max(hidden))
    if len(set(labels)) < len(labels) or not {c for factor in factors for c in factor.labels}.issuperset(labels):
        raise ParseError(f"the result of {shorten(equation)} repeats a label, or has one that no operand has")
    total = factors[0]
    for at, factor in enumerate(factors[1:], 2):
        total = total.times(factor, {*labels, *(label for later in factors[at:] for label in later.labels)})
    return total.summed(labels).arranged(labels).to(operands[0].element)
