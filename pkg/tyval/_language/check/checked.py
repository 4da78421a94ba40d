"""How the checker hands a value that it has checked to a rule that expects an expression."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._language.syntax import tree

if TYPE_CHECKING:
    from tyval._base.errors import Span
    from tyval._language.check.weak import Value


class Checked(tree.Expr):
    """A value in the place of an expression, for a call that the checker itself writes."""

    __slots__ = ("value",)

    def __init__(self, value: Value, span: Span) -> None:
        self.value, self.span = value, span
