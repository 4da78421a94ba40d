"""Binding shape variables: one solver for the checker's symbolic shapes and for the run's concrete ones."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import ShapeError
from tyval._language.types import dims
from tyval._language.types.dims import Dim, Polynomial, Shape, shape_text

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence

    from tyval._base.errors import Span


def bind_shapes(
    declared: Sequence[tuple[str, Shape]],
    actual: Sequence[Shape],
    variables: Sequence[str],
    known: Mapping[str, Dim],
    obligations: Iterable[tuple[Polynomial, Span | None]] = (),
) -> dict[str, Dim]:
    """The value of each variable, such that every declared shape is the actual one.

    `declared` labels each shape with its parameter's name. `known` holds the variables that the call states.
    Where actual shapes are symbolic, a variable that only the run can bind is None.
    """
    solver = _Solver(declared, actual, known)
    pending = []
    for at, ((_, wanted), got) in enumerate(zip(declared, actual, strict=True)):
        if len(wanted) != len(got):
            raise solver.mismatch(at, f"the rank is {len(got)}, not {len(wanted)}", ())
        for want, have in zip(wanted, got, strict=True):
            if want is not None and not solver.settle(at, want, have):
                pending.append((at, want, have))
    while pending:
        left = [equation for equation in pending if not solver.settle(*equation)]
        if len(left) == len(pending) and not solver.defer_one(left):
            break
        pending = left
    for name in variables:
        if name not in solver.bound:
            shapes = ", ".join(f"{label}: {shape_text(shape)}" for label, shape in declared if shape)
            raise ShapeError(f"the shape variable {name} cannot be worked out from {shapes or 'the arguments'}")
    for dim, span in obligations:
        solver.require_natural(dim, span)
    return solver.bound


class _Solver:
    __slots__ = ("actual", "bound", "declared", "origins", "rounded")

    def __init__(
        self, declared: Sequence[tuple[str, Shape]], actual: Sequence[Shape], known: Mapping[str, Dim]
    ) -> None:
        self.declared, self.actual = declared, actual
        self.bound: dict[str, Dim] = {name: dim for name, dim in known.items() if dim is not None}
        self.origins: dict[str, int] = {}
        self.rounded: set[str] = set()
        """Variables bound to a symbolic quotient, which only the run can show to be exact."""

    def settle(self, at: int, want: int | Polynomial, have: Dim) -> bool:
        """Check one dimension or solve it for its unknown. False if it has to wait for others."""
        if isinstance(want, int):
            if have is not None and have != want:
                raise self.mismatch(at, f"{have} is not {want}", ())
            return True
        if want.text in want.variables and have is not None:
            # A lone variable is by far the commonest dimension, and this runs on every call.
            if want.text not in self.bound:
                self.bound[want.text], self.origins[want.text] = have, at
            if self.bound[want.text] == have:
                return True
        unknown = want.variables.difference(self.bound)
        if unknown:
            return len(unknown) == 1 and have is not None and self._solve(at, want, have, *unknown)
        value = dims.substitute(want, self.bound)
        if None not in (value, have) and value != have and self.rounded.isdisjoint(want.variables):
            raise self.mismatch(at, f"{have} is not {value}", want.variables)
        return True

    def _solve(self, at: int, want: Polynomial, have: Dim, name: str) -> bool:
        if not _is_linear(want, name):
            return False
        offset = dims.substitute(want, {**self.bound, name: 0})
        slope = dims.subtract(dims.substitute(want, {**self.bound, name: 1}), offset)
        if slope == 0:
            return False
        scaled = dims.subtract(have, offset)
        value = dims.exact_quotient(scaled, slope)
        if isinstance(value, int) and (value < 0 or dims.multiply(value, slope) != scaled):
            raise self.mismatch(at, f"no natural number {name} makes {want} equal {have}", want.variables - {name})
        if dims.multiply(value, slope) != scaled:
            self.rounded.add(name)
        self.bound[name], self.origins[name] = value, at
        return True

    def defer_one(self, equations: Iterable[tuple[int, int | Polynomial, Dim]]) -> bool:
        """Leave to the run one variable that stands against a `?`, if there is one."""
        for _, want, have in equations:
            if have is None and isinstance(want, Polynomial):
                unknown = want.variables.difference(self.bound)
                if len(unknown) == 1 and _is_linear(want, *unknown):
                    self.bound.update(dict.fromkeys(unknown))
                    return True
        return False

    def require_natural(self, dim: Polynomial, span: Span | None) -> None:
        try:
            value = dims.substitute(dim, self.bound)
        except ShapeError as error:
            raise ShapeError(f"{error.message}: {dim}{self._where(dim.variables)}", span) from None
        if isinstance(value, int) and value < 0:
            raise ShapeError(f"the dimension {dim} is {value}, which is negative{self._where(dim.variables)}", span)

    def mismatch(self, at: int, reason: str, involved: Iterable[str]) -> ShapeError:
        label, wanted = self.declared[at]
        shapes = f"expected shape {shape_text(wanted)}, got {shape_text(self.actual[at])}"
        return ShapeError(f"{label}: {shapes}: {reason}{self._where(involved)}")

    def _where(self, names: Iterable[str]) -> str:
        notes = ""
        for name in sorted(names):
            at = self.origins.get(name)
            origin = (
                "stated" if at is None else f"bound by {self.declared[at][0]}, of shape {shape_text(self.actual[at])}"
            )
            notes += f"; {name} = {self.bound.get(name)} was {origin}"
        return notes


def _is_linear(dim: Polynomial, name: str) -> bool:
    return all(
        monomial.count(name) <= 1 and all(isinstance(f, str) or name not in dims.variables(f) for f in monomial)
        for monomial in dim.terms
    )
