"""The parts that the pages share. A page is one file, which loads nothing."""

from __future__ import annotations

import base64
import hashlib
from importlib import resources
from typing import TYPE_CHECKING

from tyval._base.markup import escaped

if TYPE_CHECKING:
    from collections.abc import Iterable


def document(title: str, subtitle: str, *parts: str) -> str:
    style, script = (resources.files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    # Even if a name were to escape its quoting, this would let it load and run nothing.
    policy = f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'"
    body = "\n".join(filter(None, parts))
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escaped(title)}</title>
<style>{style}</style>
</head>
<body>
<h1>{escaped(title)}</h1>
<p class="quiet">{escaped(subtitle)}</p>
{body}
<script>{script}</script>
</body>
</html>
"""


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def table(headings: Iterable[str], lines: Iterable[str], attributes: str = "") -> str:
    body = "\n".join(lines)
    return f"<table{attributes}>\n<thead><tr>{''.join(headings)}</tr></thead>\n<tbody>\n{body}\n</tbody>\n</table>"


def heading(title: str, class_: str = "", *, least_first: bool = False) -> str:
    """Of a column that sorts. The first click puts the worst on top."""
    return f'<th class="{class_}" scope="col"{" data-least" * least_first}><button>{escaped(title)}</button></th>'


def name_cell(name: str, about: str = "") -> str:
    breakable = escaped(name).replace(".", "<wbr>.").replace("/", "<wbr>/")
    return f'<td class="name"><bdi>{breakable}</bdi>{f"<small>{escaped(about)}</small>" * bool(about)}</td>'


def number_cell(value: float | None, text: str, class_: str = "") -> str:
    class_ = "quiet" if not value else "over" if "inf" in text else class_
    key = repr(value or 0).replace("inf", "Infinity")
    return f'<td class="{class_}" data-key="{key}">{text.replace("inf", "∞")}</td>'.replace(' class=""', "")


def figure(chart: str, caption: str) -> str:
    return f'<figure>{chart}<figcaption class="quiet">{caption}</figcaption></figure>'


def filter_bar(legend: str = "") -> str:
    box = '<input type="search" placeholder="Filter by name" aria-label="Filter by name" hidden>'
    return f'<div class="bar">{box}{legend}</div>'
