"""Text that has a meaning, but may have been written for another."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from tyval._base.errors import Source, Span, place_of
from tyval._base.public import public

if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import EllipsisType

Trap: TypeAlias = Literal["column", "nan", "position", "constant position", "dates", "level"]
Piece: TypeAlias = "str | Span | EllipsisType"
"""Of a spelling: fixed text, a stretch of the source, or `...` for the input's name."""

_DATE = r"\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2\d{4}|\d\d?/\d\d?/\d\d"


@public
class AmbiguityWarning(UserWarning):
    """The text compiles, but may not mean what it seems to."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message
        """What the text means, and how else to write it."""
        self.spellings: tuple[str, ...] = ()
        """Two ways to write it that leave no doubt."""
        self.line: int | None = None
        """Where in the text, counted from 1."""
        self.column: int | None = None
        """Where in that line, counted from 1."""
        self._place = ""

    def __str__(self) -> str:
        return self.message + self._place

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.message,), self.__dict__


class Doubt(NamedTuple):
    """A place in the source that is a trap if the value of `input` is of a certain sort."""

    trap: Trap
    span: Span
    meaning: str
    ways_out: Sequence[tuple[str, Sequence[Piece]]]
    """The words that lead up to each spelling, and the spelling."""
    input: str | None = None
    """None if the text alone shows it."""

    def warning(self, source: Source) -> AmbiguityWarning:
        def spelled(piece: Piece) -> str:
            return (
                source.text[slice(*piece)] if isinstance(piece, tuple) else str(self.input if piece is ... else piece)
            )

        spellings = tuple(["".join(map(spelled, pieces)) for _, pieces in self.ways_out])
        advice = [f"{lead} `{spelling}`" for (lead, _), spelling in zip(self.ways_out, spellings, strict=True)]
        made = AmbiguityWarning("; ".join([self.meaning, *advice]))
        made.spellings = spellings
        made.line, made.column, made._place = place_of(self.span, source)
        return made


def looks_like_date(text: object) -> bool:
    return isinstance(text, str) and re.fullmatch(_DATE, text, re.ASCII) is not None
