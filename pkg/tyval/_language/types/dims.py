"""Dimensions: natural numbers, `?`, and polynomials over shape variables in one normal form."""

from __future__ import annotations

import contextlib
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from tyval._base.errors import LimitError, ShapeError

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Mapping

_MAX_SPELLING = 2000
_payer: ContextVar[Callable[[int], None] | None] = ContextVar("payer", default=None)


@contextlib.contextmanager
def paying(spend: Callable[[int], None]) -> Iterator[None]:
    """Have `spend` told of the work on large polynomials, which a short text can ask for again and again."""
    token = _payer.set(spend)
    try:
        yield
    finally:
        _payer.reset(token)


def _pay(units: int) -> None:
    if units and (spend := _payer.get()):
        spend(units)


class Quotient(NamedTuple):
    """A division that does not come out even. It rounds down, and is opaque to comparison."""

    numerator: int | Polynomial
    denominator: int | Polynomial


Monomial: TypeAlias = "tuple[str | Quotient, ...]"


class Polynomial:
    """A sum of products that holds at least one variable. Equal polynomials have equal text."""

    __slots__ = ("terms", "text", "variables")

    def __init__(self, terms: Mapping[Monomial, int]) -> None:
        self.terms = dict(sorted(terms.items(), key=lambda t: (t[1] < 0, -len(t[0]), [*map(_factor_text, t[0])])))
        parts = [] if any(c > 0 for c in terms.values()) else ["0"]
        names: set[str] = set()
        for monomial, coefficient in self.terms.items():
            factors = [str(abs(coefficient))] * (abs(coefficient) != 1 or not monomial)
            factors += map(_factor_text, monomial)
            parts += ["-" if coefficient < 0 else "+"] * bool(parts) + [" * ".join(factors)]
            for factor in monomial:
                names |= {factor} if isinstance(factor, str) else variables(factor)
        self.text = " ".join(parts)
        self.variables = frozenset(names)
        _pay(len(self.text) // 32)
        if len(self.text) > _MAX_SPELLING:
            raise LimitError("a shape expression is too large", field="nesting")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return self.text


Dim: TypeAlias = "int | Polynomial | None"
"""None is `?`: known only at run time."""
Shape: TypeAlias = "tuple[Dim, ...]"


def variable(name: str) -> Polynomial:
    return Polynomial({(name,): 1})


def variables(dims: Iterable[Dim]) -> frozenset[str]:
    return frozenset().union(*(dim.variables for dim in dims if isinstance(dim, Polynomial)))


def add(left: Dim, right: Dim) -> Dim:
    if left is None or right is None:
        return None
    if isinstance(left or right, Polynomial) and 0 in (left, right):
        return left or right
    total = dict(_terms(left))
    for monomial, coefficient in _terms(right).items():
        total[monomial] = total.get(monomial, 0) + coefficient
    return _normal(total)


def subtract(left: Dim, right: Dim) -> Dim:
    return add(left, multiply(-1, right))


def multiply(left: Dim, right: Dim) -> Dim:
    if left is None or right is None:
        return 0 if 0 in (left, right) else None
    if isinstance(left, int) and isinstance(right, int) and abs(left * right) < 2**63:
        return left * right
    if 1 in (left, right) and isinstance(other := right if left == 1 else left, Polynomial):
        return other
    _pay(len(_terms(left)) * len(_terms(right)) // 4)
    product: dict[Monomial, int] = {}
    for first, a in _terms(left).items():
        for second, b in _terms(right).items():
            monomial = tuple(sorted(first + second, key=_factor_text))
            product[monomial] = product.get(monomial, 0) + a * b
    return _normal(product)


def divide(left: Dim, right: Dim) -> Dim:
    """The quotient, rounded down. Terms that a constant divides evenly leave the opaque part."""
    if right == 0:
        raise ShapeError("a dimension divides by zero")
    if left is None or right is None:
        return None
    if isinstance(right, Polynomial):
        return Polynomial({(Quotient(left, right),): 1})
    if right < 0:
        return divide(multiply(-1, left), -right)
    whole = _normal({m: c // right for m, c in _terms(left).items() if not m or c % right == 0})
    rest = subtract(left, multiply(whole, right))
    return add(whole, Polynomial({(Quotient(rest, right),): 1})) if isinstance(rest, Polynomial) else whole


def exact_quotient(numerator: Dim, denominator: Dim) -> Dim:
    """`divide` for a division that must come out even. A symbolic denominator cancels, or else gives `?`."""
    if not isinstance(denominator, Polynomial):
        return divide(numerator, denominator)
    if not isinstance(numerator, Polynomial) or len(denominator.terms) > 1:
        return None
    ((factors, coefficient),) = denominator.terms.items()
    total: Dim = 0
    for monomial, scale in numerator.terms.items():
        rest = list(monomial)
        for factor in factors:
            if factor not in rest or scale % coefficient:
                return None
            rest.remove(factor)
        total = add(total, Polynomial({tuple(rest): scale // coefficient}) if rest else scale // coefficient)
    return total


def substitute(dim: Dim, values: Mapping[str, Dim]) -> Dim:
    """Replace the variables that `values` names, all at once."""
    if not isinstance(dim, Polynomial):
        return dim
    _pay(len(dim.text) // 16)
    total: Dim = 0
    for monomial, coefficient in dim.terms.items():
        term: Dim = coefficient
        for factor in monomial:
            if isinstance(factor, str):
                term = multiply(term, values[factor] if factor in values else variable(factor))
            else:
                term = multiply(term, divide(*(substitute(part, values) for part in factor)))
        total = add(total, term)
    return total


def differ(left: Dim, right: Dim) -> bool:
    """Whether they are sure to, whatever the variables are."""
    return isinstance(subtract(left, right), int) and left != right


def may_be_negative(dim: Dim) -> bool:
    """Whether some values of the variables could make `dim` negative or divide by zero."""
    if not isinstance(dim, Polynomial):
        return dim is not None and dim < 0
    quotients = [factor for monomial in dim.terms for factor in monomial if isinstance(factor, Quotient)]
    return min(dim.terms.values()) < 0 or any(
        may_be_negative(q.numerator) or isinstance(q.denominator, Polynomial) for q in quotients
    )


def broadcast(left: Shape, right: Shape) -> Shape:
    """NumPy's rule, where only 1 and `?` stretch."""
    if left == right or not right:
        return left
    extra = len(left) - len(right)
    if extra < 0:
        left, right, extra = right, left, -extra
    merged = list(left[:extra])
    for a, b in zip(left[extra:], right, strict=True):
        if a in (1, None) and b != 1:
            # `?` may be longer than a variable that turns out to be 1; the run checks for that.
            merged.append(b)
        elif b in (1, None, a):
            merged.append(a)
        else:
            raise ShapeError(f"shapes {shape_text(left)} and {shape_text(right)} do not broadcast: {a} is not {b}")
    return tuple(merged)


def shape_text(shape: Shape) -> str:
    return "[" + ", ".join("?" if dim is None else str(dim) for dim in shape) + "]"


def _terms(dim: int | Polynomial) -> Mapping[Monomial, int]:
    return dim.terms if isinstance(dim, Polynomial) else {(): dim}


def _normal(terms: Mapping[Monomial, int]) -> int | Polynomial:
    if any(abs(coefficient) >= 2**63 for coefficient in terms.values()):
        raise ShapeError("a dimension does not fit in i64")
    kept = {monomial: coefficient for monomial, coefficient in terms.items() if coefficient}
    return Polynomial(kept) if any(kept) else kept.get((), 0)


def _factor_text(factor: str | Quotient) -> str:
    if isinstance(factor, str):
        return factor
    parts = (f"0 - {-part}" if isinstance(part, int) and part < 0 else str(part) for part in factor)
    return "({} / {})".format(*(f"({text})" if " " in text else text for text in parts))


def to_plain(dim: Dim) -> Any:
    """For pickles, which name no private class: a polynomial as its terms, and a quotient as a pair."""
    if not isinstance(dim, Polynomial):
        return dim
    return tuple(
        (tuple(f if isinstance(f, str) else tuple(map(to_plain, f)) for f in monomial), coefficient)
        for monomial, coefficient in dim.terms.items()
    )


def from_plain(plain: Any) -> Any:
    if not isinstance(plain, tuple):
        return plain
    return Polynomial(
        {
            tuple(f if isinstance(f, str) else Quotient(*map(from_plain, f)) for f in monomial): coefficient
            for monomial, coefficient in plain
        }
    )
