"""A `fn` that a builder has declared."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tyval._base.errors import ParseError, TypeMismatch, shorten
from tyval._language.types import dims

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from tyval._api.building.builder import Builder
    from tyval._api.building.expression import Expression
    from tyval._api.building.terms import Phrase
    from tyval._language.ir.nodes import Function


class BuiltFunction:
    """Calling it makes a call. It may be called before `define` gives it a body, as recursion needs."""

    def __init__(self, builder: Builder, function: Function, heading: str) -> None:
        self._builder, self._function, self._heading = builder, function, heading
        self._body: Phrase | None = None

    def define(self, body: Callable[..., Any], /) -> BuiltFunction:
        """Make the body from a Python function of the parameters. This serves as a decorator."""
        if self._body is not None:
            raise ParseError(f"the function {shorten(self._function.name)} is already defined")
        self._body = self._builder._body_of(self._function, body)
        return self

    def __call__(self, /, *args: Any, **keywords: Any) -> Expression:
        return self._builder._call(self._function.name, *args, **keywords)

    def __getitem__(self, lengths: Any) -> Callable[..., Expression]:
        """The function with its shape variables stated, each as a number or as text such as "2 * N"."""
        stated: Sequence[Any] = lengths if isinstance(lengths, tuple) else (lengths,)
        shape = self._builder._type(f"bool[{', '.join(map(str, stated))}]").shape
        if len(shape) != len(stated):
            raise TypeMismatch(f"expected a dimension for each shape variable, got {shorten(lengths)}")
        return lambda *args, **keywords: self._builder._apply(
            self._function.name, dims.shape_text(shape), args, keywords
        )

    def __repr__(self) -> str:
        return f"<{self._heading}>"
