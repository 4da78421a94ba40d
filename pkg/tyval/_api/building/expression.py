"""`Expression`, whose Python operators are those of the language."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tyval._base.errors import TypeMismatch, UnknownName
from tyval._base.public import public
from tyval._language.ops import OPS

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from tyval._api.building.builder import Builder
    from tyval._api.building.terms import Fragment, Phrase
    from tyval._language.check.weak import Value
    from tyval._language.types.base import Type


def _binary(symbol: str, is_reflected: bool = False) -> Callable[[Expression, Any], Expression]:
    def method(self: Expression, other: Any) -> Expression:
        left, right = map(self._builder._spell, (other, self) if is_reflected else (self, other))
        return self._builder._make([*left, f" {symbol} ", *right])

    return method


def _unary(opening: str) -> Callable[[Expression], Expression]:
    def method(self: Expression) -> Expression:
        return self._builder._make([f"{opening}(", self._term, ")"])

    return method


@public
class Expression:
    """A typed value in a program that a `Builder` is making. Operators and indexing give others."""

    __slots__ = ("_builder", "_term", "_value")
    # An array on the left of an operator leaves the work to the reflected method.
    __array_ufunc__ = None

    def __init__(self, builder: Builder, term: Phrase, value: Value) -> None:
        self._builder, self._term, self._value = builder, term, value

    @property
    def type(self) -> Type:
        """The type that the checker found for it."""
        return self._value.type

    def __getattr__(self, name: str) -> Expression:
        """A record's field, or an attribute of the language, such as a date's `year`."""
        if not name.startswith("_") and self.type.element.kind == "record":
            try:
                return self[name]
            except UnknownName as error:
                raise AttributeError(error.message) from None
        if not (name in OPS and OPS[name].is_attribute):
            raise AttributeError(f"an Expression has no attribute {name!r}")
        return self._builder._make([self._term, f".{name}"])

    def astype(self, type: object, /) -> Expression:
        """`self as type`."""
        return self._builder._make([self._term, f" as {self._builder._type(type)}"])

    __add__, __radd__ = _binary("+"), _binary("+", True)
    __sub__, __rsub__ = _binary("-"), _binary("-", True)
    __mul__, __rmul__ = _binary("*"), _binary("*", True)
    __truediv__, __rtruediv__ = _binary("/"), _binary("/", True)
    __floordiv__, __rfloordiv__ = _binary("//"), _binary("//", True)
    __mod__, __rmod__ = _binary("%"), _binary("%", True)
    __pow__, __rpow__ = _binary("**"), _binary("**", True)
    __matmul__, __rmatmul__ = _binary("@"), _binary("@", True)
    __and__, __rand__ = _binary("&"), _binary("&", True)
    __or__, __ror__ = _binary("|"), _binary("|", True)
    __xor__, __rxor__ = _binary("^"), _binary("^", True)
    __lshift__, __rlshift__ = _binary("<<"), _binary("<<", True)
    __rshift__, __rrshift__ = _binary(">>"), _binary(">>", True)
    __lt__, __le__, __gt__, __ge__ = _binary("<"), _binary("<="), _binary(">"), _binary(">=")
    __eq__, __ne__ = _binary("=="), _binary("!=")  # type: ignore[assignment]
    __neg__, __pos__, __invert__, __abs__ = _unary("-"), _unary("+"), _unary("~"), _unary("abs")
    __hash__ = object.__hash__

    def __getitem__(self, index: Any) -> Expression:
        """An index or a slice, as in a program's text."""
        spell = self._builder._spell
        pieces: list[Fragment] = [self._term, "["]
        for at, item in enumerate(index if isinstance(index, tuple) else (index,)):
            pieces += [", "] * bool(at)
            if isinstance(item, slice):
                start, stop, step = ([] if part is None else spell(part) for part in (item.start, item.stop, item.step))
                pieces += [*start, ":", *stop, ":" * bool(step), *step]
            else:
                pieces += ["..."] if item is ... else spell(item)
        return self._builder._make([*pieces, "]"])

    def __iter__(self) -> Iterator[Expression]:
        """The fields of a tuple, so that it can be unpacked."""
        if not self.type.fields:
            raise TypeMismatch(f"only a tuple can be unpacked, not {self.type}", source=self.type)
        return (self[at] for at in range(len(self.type.fields)))

    def __bool__(self) -> bool:
        raise TypeMismatch("an expression has no value until it runs; use the builder's cond, where, and_, or_ or not_")

    def __repr__(self) -> str:
        return f"<Expression of {self.type}>"
