"""Text on its way to a terminal."""

from __future__ import annotations

import re

# Control characters, line separators, and the marks that reorder text.
_UNSAFE = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069"


def printable(text: str, *, keep_layout: bool = False) -> str:
    """The text with all that a terminal would act on written as escapes. `keep_layout` spares newlines and tabs."""
    pattern = f"[{_UNSAFE}]" if keep_layout else f"[{_UNSAFE}\t\n]"
    return re.sub(pattern, lambda match: ascii(match[0])[1:-1], text)
