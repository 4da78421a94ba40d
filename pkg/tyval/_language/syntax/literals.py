"""The values of numerals and of quoted text."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING

from tyval._base.errors import ConversionError, ParseError, shorten
from tyval._base.limits import MAX_LITERAL_BITS, too_many_bits

if TYPE_CHECKING:
    from tyval._base.errors import Span


_ESCAPE = r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[0-7]{1,3}|.)"
_SIMPLE_ESCAPES = dict(zip("\\'\"abfnrtv", "\\'\"\a\b\f\n\r\t\v", strict=True))
PREFIX_LETTERS = "bfrBFR"


def read_number(token: str, span: Span) -> int | float | complex:
    try:
        if not token.isascii():
            raise ValueError(token)
        if token.isdigit() or token[1:2] in ("x", "X", "o", "O", "b", "B") or token.replace("_", "").isdigit():
            # The length is tested first, because reading a decimal numeral takes quadratic time.
            if len(token) > MAX_LITERAL_BITS + 2 or (whole := int(token, 0)).bit_length() > MAX_LITERAL_BITS:
                raise too_many_bits(span)
            return whole
        imaginary = token[-1] in "jJ"
        value = float(token[:-1] if imaginary else token)
    except ValueError:
        hint = "; an integer has no leading zeros" if token.isdigit() and token[0] == "0" else ""
        raise ParseError(f"{shorten(token)} is not a number{hint}", span) from None
    if value == math.inf or (value == 0 and token.lower().partition("e")[0].strip("0._j")):
        raise ConversionError(f"{shorten(token)} is too {'large' if value else 'small'} for f64", span)
    return complex(0, value) if imaginary else value


def quoted_body(token: str, span: Span) -> tuple[str, int]:
    """What stands between the quotes, and its offset in the source."""
    start = 1 + len(token) - len(token.lstrip(PREFIX_LETTERS))
    body = token[start:-1]
    escapes_the_quote = "\\" in body and (len(body) - len(body.rstrip("\\"))) % 2
    if len(token) == start or token[-1] != token[start - 1] or escapes_the_quote:
        raise ParseError("this quote is not closed on its line", (span[0], span[0] + start))
    return body, span[0] + start


def read_text(body: str, offset: int, is_raw: bool = False) -> str:
    text = body if is_raw else _unescape(body, offset, is_bytes=False)
    if not text.isascii() and re.search("[\ud800-\udfff]", text):
        raise ParseError("text cannot hold a lone surrogate", (offset, offset + len(body)))
    return text


def read_bytes(body: str, offset: int, is_raw: bool) -> bytes:
    if not body.isascii():
        raise ParseError(r"bytes are written in ASCII; write others as \xNN", (offset, offset + len(body)))
    return (body if is_raw else _unescape(body, offset, is_bytes=True)).encode("latin-1")


def _unescape(body: str, offset: int, *, is_bytes: bool) -> str:
    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        if code in _SIMPLE_ESCAPES:
            return _SIMPLE_ESCAPES[code]
        is_octal = code[0] in "01234567"
        if is_octal or (len(code) > 1 and (code[0] == "x" or not is_bytes)):
            point = int(code, 8) if is_octal else int(code[1:], 16)
            if point <= (0xFF if is_bytes else 0x10FFFF):
                return chr(point)
        span = offset + escape.start(), offset + escape.end()
        raise ParseError(
            f"{shorten(escape[0])} is not an escape; for a backslash, write two or put `r` before the quote", span
        )

    return re.sub(_ESCAPE, character, body) if "\\" in body else body
