"""An audit as one HTML page."""

from __future__ import annotations

import base64
import hashlib
from importlib import resources
from typing import TYPE_CHECKING

from tyval._base.markup import escaped
from tyval._language.types.dims import shape_text
from tyval._tools.auditing.charts import ExponentAxis, snr_along_run

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._tools.auditing.report import Audit
    from tyval._tools.auditing.rows import AuditRow
    from tyval._tools.auditing.wording import Field

_ALARMS = {"overflow": "over", "invalid": "over", "not_finite": "over"}


def page(audit: Audit, rows: Sequence[AuditRow]) -> str:
    style, script = (resources.files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    # Even if a name were to escape its quoting, this would let it load and run nothing.
    policy = f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'"
    scheme, fields = audit._scheme, audit._fields()
    axis, title = ExponentAxis(rows, scheme.limits), escaped(f"{audit._source} in {scheme.format}")
    places = {id(row): place for place, row in enumerate(audit.rows, 1)}
    body = "\n".join(_row(row, places[id(row)], fields, axis, row is audit.diverged) for row in rows)
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{style}</style>
</head>
<body>
<h1>{title}</h1>
<p class="quiet">{escaped(str(scheme))}</p>
<dl>{_totals(audit)}</dl>
{"".join(f"<p>{escaped(finding)}</p>" for finding in audit._findings())}
{_run(audit)}
<div class="bar">
<input type="search" placeholder="Filter by name" aria-label="Filter by name" hidden>
{_legend(audit)}
</div>
<table data-low="{axis.low}">
<thead><tr>{_heading("#")}{_heading("name", "name")}<th class="name">{axis.ticks()}</th>\
{"".join(_heading(field.title) for field in fields)}</tr></thead>
<tbody>
{body}
</tbody>
</table>
{_skipped(audit.skipped)}
<script>{script}</script>
</body>
</html>
"""


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _totals(audit: Audit) -> str:
    totals = audit._totals()
    items = [("", "tensors", f"{len(audit.rows):,}"), ("", "values", f"{totals['size']:,}")]
    for name in "overflow", "underflow", "flushed":
        share = f" <small>{100 * totals[name] / totals['size']:.3g}%</small>" if totals[name] else ""
        items.append((_ALARMS.get(name, "") * bool(share), name, f"{totals[name]:,}{share}"))
    return "".join(f'<div><dt>{term}</dt><dd class="{class_}">{value}</dd></div>' for class_, term, value in items)


def _run(audit: Audit) -> str:
    nodes = [row for row in audit.rows if row.operator not in ("weight", "input")]
    if audit._threshold is None or not nodes:
        return ""
    caption = "Each node's signal to noise ratio against the full run, in the order in which they run."
    chart = snr_along_run(nodes, audit._threshold, audit.diverged)
    return f'<figure>{chart}<figcaption class="quiet">{caption}</figcaption></figure>'


def _legend(audit: Audit) -> str:
    least, normal, largest = audit._scheme.limits
    zones = {
        "below": f"below {least:.3g}",
        "subnormal": "subnormal",
        "normal": "normal",
        "over": f"above {largest:.6g}",
    }
    if least == normal:
        zones = {"below": zones["below"], "normal": "in range", "over": zones["over"]}
    keys = "".join(f'<span><i class="{zone}"></i>{words}</span>' for zone, words in zones.items())
    scaled = " after scaling" * bool(audit._scheme.scale)
    return f'{keys}<span class="quiet">Magnitudes{scaled}, with counts on a log scale. The shade is the range.</span>'


def _heading(title: str, class_: str = "") -> str:
    return f'<th class="{class_}" scope="col"><button>{title}</button></th>'


def _row(row: AuditRow, place: int, fields: Sequence[Field], axis: ExponentAxis, is_diverged: bool) -> str:
    about = " · ".join(filter(None, [row.operator, row.type + shape_text(row.shape), "first to diverge" * is_diverged]))
    name = escaped(row.name).replace(".", "<wbr>.").replace("/", "<wbr>/")
    cells = [
        f'<td class="quiet" data-key="{place}">{place}</td>',
        f'<td class="name"><bdi>{name}</bdi><small>{escaped(about)}</small></td>',
        f"<td>{axis.histogram(row)}</td>",
    ]
    for field in fields:
        value, text = getattr(row, field.name) or 0, field.text(row)
        class_ = "quiet" if not value else "over" if "inf" in text else _ALARMS.get(field.name, "")
        key = repr(value).replace("inf", "Infinity")
        cells.append(f'<td class="{class_}" data-key="{key}">{text.replace("inf", "∞")}</td>'.replace(' class=""', ""))
    return f"""<tr{' class="diverged"' * is_diverged}>{"".join(cells)}</tr>"""


def _skipped(names: Sequence[str]) -> str:
    items = "".join(f"<li><bdi>{escaped(name)}</bdi></li>" for name in names)
    return f"<details><summary>Left alone: {len(names):,}</summary><ul>{items}</ul></details>" if names else ""
