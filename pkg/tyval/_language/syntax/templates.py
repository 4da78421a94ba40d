"""Quoted text, and the placeholders in it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from tyval._base.errors import ParseError
from tyval._language.syntax.literals import quoted_body, read_bytes, read_text
from tyval._language.syntax.tokens import CLOSING, OPENING
from tyval._language.syntax.tree import Constant, Expr, Template

if TYPE_CHECKING:
    from collections.abc import Callable

    from tyval._base.errors import Span

BRACE_HINT = "for a brace, double it or use single quotes"
NO_CONVERSION = "the conversions are `!s` and `!r`"

_TEXT = r"(?:[^{}\\]++|\\.|\{\{|\}\})*+"
_RAW_TEXT = r"(?:[^{}]++|\{\{|\}\})*+"
_SPEC_TEXT = r"[^{}]*+"
_PART_OF_EXPRESSION = r"""'[^']*+'|"[^"]*+"|`[^`]*+`|!=|[^'"`]"""


class Placeholder(Expr):
    """One with a conversion or a format specification, whose pieces are those of a `Template`."""

    __slots__ = ("conversion", "spec", "value")

    def __init__(self, value: Expr, conversion: str, spec: list[Expr], span: Span) -> None:
        self.value, self.conversion, self.spec, self.span = value, conversion, spec, span


def read_quoted(token: str, span: Span, parse: Callable[[str, int, bool], Expr]) -> Expr:
    """`parse` takes an expression's text, its offset in the source, and whether it must use a name."""
    body, offset = quoted_body(token, span)
    prefix = token[: offset - span[0] - 1].lower()
    if "b" in prefix:
        return Constant(read_bytes(body, offset, "r" in prefix), span)
    if "f" not in prefix and (prefix or token[0] == "'"):
        return Constant(read_text(body, offset, bool(prefix)), span)
    reader = _Reader(body, offset, prefix, parse)
    pieces = reader.pieces(0)
    if reader.at < len(body):
        raise reader.unmatched(reader.at)
    return Template(pieces, span) if reader.has_placeholders else Constant(pieces[0].value if pieces else "", span)


class _Reader:
    def __init__(self, body: str, offset: int, prefix: str, parse: Callable[[str, int, bool], Expr]) -> None:
        self.body, self.offset, self.prefix, self.parse = body, offset, prefix, parse
        self.at, self.has_placeholders = 0, False

    def span(self, start: int, stop: int) -> Span:
        return self.offset + start, self.offset + stop

    def unmatched(self, at: int) -> ParseError:
        return ParseError(f"this `{self.body[at]}` has no partner; {BRACE_HINT}", self.span(at, at + 1))

    def take(self, pattern: str) -> str:
        found = re.compile(pattern).match(self.body, self.at)
        self.at = found.end() if found else self.at
        return found[0] if found else ""

    def pieces(self, depth: int) -> list[Any]:
        """Up to a closing brace. `depth` counts the specifications around them, in which braces are not doubled."""
        pieces: list[Expr] = []
        is_raw = "r" in self.prefix
        while True:
            start = self.at
            if text := self.take(_SPEC_TEXT if depth else _RAW_TEXT if is_raw else _TEXT):
                text = read_text(text.replace("{{", "{").replace("}}", "}"), self.offset + start, is_raw)
                pieces.append(Constant(text, self.span(start, self.at)))
            if not self.take(r"\{"):
                return pieces
            pieces.append(self.placeholder(depth))

    def placeholder(self, depth: int) -> Expr:
        start, brackets, self.has_placeholders = self.at, 0, True
        if depth > 2:
            raise ParseError("placeholders nest too deeply", self.span(start - 1, start))
        while (part := self.take(_PART_OF_EXPRESSION)) and (brackets > 0 or part not in ("}", ":", "!")):
            brackets += (part in OPENING) - (part in CLOSING)
        if not part:
            raise self.unmatched(start - 1)
        self.at -= 1
        text, conversion = self.body[start : self.at], self.take(r"![^:}]*")
        if conversion not in ("", "!s", "!r"):
            raise ParseError(NO_CONVERSION, self.span(self.at - len(conversion), self.at))
        # A count in a pattern, as in "[0-9]{5}", would be taken for a number to write.
        has_spec = bool(self.take(":"))
        value = self.parse(text, self.offset + start, not (depth or (has_spec and "f" in self.prefix)))
        spec = self.pieces(depth + 1) if has_spec else []
        if not self.take(r"\}"):
            raise self.unmatched(start - 1)
        return Placeholder(value, conversion[1:], spec, self.span(start, self.at - 1)) if conversion or spec else value
