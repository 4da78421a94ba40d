"""Pieces of HTML, for notebooks and pages. All the text that they are given is escaped."""

from __future__ import annotations

import html
from typing import TYPE_CHECKING

from tyval._base.terminal import printable

if TYPE_CHECKING:
    from collections.abc import Iterable


def escaped(text: str, *, keep_layout: bool = False) -> str:
    return html.escape(printable(text, keep_layout=keep_layout).encode(errors="backslashreplace").decode())


def paragraph(text: str) -> str:
    return f"<p>{escaped(text)}</p>"


def verbatim(text: str) -> str:
    return f"<pre>{escaped(text, keep_layout=True)}</pre>"


def table(titles: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    def line(tag: str, cells: Iterable[str]) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align: left">{escaped(cell)}</{tag}>' for cell in cells) + "</tr>"

    return (
        f"<table><thead>{line('th', titles)}</thead><tbody>{''.join(line('td', row) for row in rows)}</tbody></table>"
    )


def fragment(*parts: str) -> str:
    # Jupyter would read text between dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
