"""Text to a syntax tree, with source spans."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import Error, LimitError, Source
from tyval._base.headroom import with_headroom
from tyval._base.limits import DEFAULT_LIMITS, Limits, most_tokens
from tyval._language.syntax.statements import ProgramParser
from tyval._language.syntax.tokens import Cursor, count_tokens
from tyval._language.syntax.tree import Parsed

if TYPE_CHECKING:
    from tyval._language.syntax.tree import WrittenType

__all__ = ["Parsed", "parse", "parse_type"]


def parse(source: Source, limits: Limits = DEFAULT_LIMITS) -> Parsed:
    """A whole program. Errors come located."""
    text, most = source.text, limits.source_bytes
    if len(text) > most or (not text.isascii() and len(text.encode("utf-8", "surrogatepass")) > most):
        raise LimitError(f"the source is longer than {most} bytes", field="source_bytes")
    if len(text) > (most := most_tokens(limits)) and count_tokens(text) > most:
        raise LimitError(f"the source has more than {most} names, literals and symbols", field="source_bytes")
    try:
        return with_headroom(lambda: ProgramParser(text, limits.nesting).program(source))
    except Error as error:
        raise error._locate(source) from None


def parse_type(text: str) -> WrittenType:
    """A type that stands alone, such as `f32[N, 3]`."""

    def read() -> WrittenType:
        cursor = Cursor(text, DEFAULT_LIMITS.nesting)
        written = cursor.written_type()
        if cursor.token:
            raise cursor.unexpected("the end of the type")
        return written

    return with_headroom(read)
