"""An audit as one HTML page."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from tyval._base.errors import counted
from tyval._base.markup import escaped, paragraph, verbatim
from tyval._language.types.dims import shape_text
from tyval._tools.auditing import wording
from tyval._tools.auditing.charts import ExponentAxis, limits_of, share_bar, snr_along_run
from tyval._tools.auditing.document import document, figure, filter_bar, heading, name_cell, number_cell, table
from tyval._tools.auditing.rows import noise_power
from tyval._tools.auditing.size_chart import Mark, snr_against_size

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._tools.auditing.report import Audit
    from tyval._tools.auditing.rows import AuditRow

_ALARMS = {"overflow": "over", "invalid": "over", "not_finite": "over"}
_ROLES = ("weight", "activation", "input")


def page(audit: Audit, rows: Sequence[AuditRow]) -> str:
    title, setting = f"{audit._source} {audit._short_setting()}", audit._setting().partition(" ")[2]
    if audit._recipe:
        title, setting = audit._source, setting[0].upper() + setting[1:]
    findings = map(paragraph, audit._findings())
    parts = _layers(audit), _run(audit), *_tensors(audit, rows), _skipped(audit.skipped)
    return document(title, setting, f"<dl>{_totals(audit)}</dl>", *findings, *parts)


def _totals(audit: Audit) -> str:
    totals, items = audit._totals(), []
    if audit.nbytes is not None and audit.source_nbytes:
        figure_ = wording.FIELDS[0].text(audit).replace("inf", "∞")
        term = "SNR of the weights" if audit._threshold is None else "SNR at the output"
        items.append(("", term, figure_ + " dB" * figure_[-1].isdigit()))
        before = f"{100 * audit.nbytes / audit.source_nbytes:.0f}% of {wording.size_text(audit.source_nbytes)}"
        items.append(("", "all weights", f"{wording.size_text(audit.nbytes)} <small>{before}</small>"))
        items += [("", "bits for a rounded weight", f"{audit.bits:.2f}")] if audit.bits else []
    items += [("", "tensors", f"{totals['tensors']:,}"), ("", "values", f"{totals['size']:,}")]
    for name in "overflow", "underflow", "flushed":
        share = f" <small>{100 * totals[name] / totals['size']:.3g}%</small>" if totals[name] else ""
        # The peak of a block may saturate by design.
        is_alarming = share and audit._scheme and audit._scheme.scale == "none"
        items.append((_ALARMS.get(name, "") if is_alarming else "", name, f"{totals[name]:,}{share}"))
    return "".join(f'<div><dt>{term}</dt><dd class="{class_}">{value}</dd></div>' for class_, term, value in items)


def _layers(audit: Audit) -> str:
    if not (rows := audit.sensitivity):
        return ""
    fields, powers = wording.used(wording.LAYER_FIELDS, rows), [noise_power(row.snr_db) for row in rows]
    total, most, lines = sum(powers) or 1, max(powers) or 1, []
    for row, power in zip(rows, powers, strict=True):
        is_wide = row.name in audit._kept_wide
        bar = share_bar(
            power / most, f"{power / total:.1%}" + " · kept wide" * is_wide, "wide" if is_wide else "normal"
        )
        numbers = "".join(number_cell(getattr(row, field.name), field.text(row)) for field in fields)
        lines.append(f'<tr>{name_cell(row.name)}<td data-key="{power}">{bar}</td>{numbers}</tr>')
    titles = [heading(field.title, least_first=field.name in ("snr_db", "cosine")) for field in fields]
    listing = table([heading("layer", "name", least_first=True), heading("share of the error", "name"), *titles], lines)
    about = (
        f"Each of {counted(len(rows), 'layer')} was rounded alone, and the output compared with that of the full run."
    )
    return (
        f'<h2>Which layers matter</h2><p class="quiet">{about}</p>'
        f'<div class="beside"><div class="scrolls" tabindex="0">{listing}</div><div>{_tradeoff(audit)}</div></div>'
    )


def _tradeoff(audit: Audit) -> str:
    is_measured = audit.nbytes is not None and audit.snr_db is not None and math.isfinite(audit.snr_db)
    marks = [Mark(audit.nbytes or 0, audit.snr_db or 0, f"{audit.snr_db:.1f} dB")] if is_measured else []
    caption = "The line estimates the output's SNR as more layers stay wide, the best for their bytes first."
    chart = snr_against_size(audit._curve, marks, audit._budget)
    shown = figure(chart, caption + " The dot is measured." * is_measured) if len(audit._curve) > 1 else ""
    sentence, *flags = audit._choice() or [""]
    if not flags:
        return shown + paragraph(sentence)
    listed = verbatim("\n".join(flags))
    return f"{shown}<details><summary>{escaped(sentence.rstrip(':'))}</summary>{listed}</details>"


def _run(audit: Audit) -> str:
    nodes = [row for row in audit.rows if row.operator not in _ROLES]
    if audit._threshold is None or not nodes:
        return ""
    kind = "layer" if audit._recipe else "node"
    caption = f"Each {kind}'s signal to noise ratio against the full run, in the order in which they run."
    chart = snr_along_run(nodes, audit._threshold, audit.diverged)
    return "<h2>Along the run</h2>" * bool(audit._recipe) + figure(chart, caption)


def _tensors(audit: Audit, rows: Sequence[AuditRow]) -> list[str]:
    schemes = {scheme for row in rows if (scheme := row.scheme or audit._scheme)}
    limits = set(map(limits_of, schemes or filter(None, [audit._scheme])))
    if not limits:
        return []
    axis, fields, lines = ExponentAxis(rows, limits), audit._fields(), []
    places = {id(row): place for place, row in enumerate(audit.rows, 1)}
    for row in rows:
        scheme, is_diverged = row.scheme or audit._scheme, row is audit.diverged
        about = [row.operator, row.layer and row.name, row.type + shape_text(row.shape)]
        about += [f"in {row.scheme._spelling()[0]}" if row.scheme else "", "first to diverge" * is_diverged]
        alarms = _ALARMS if scheme and scheme.scale == "none" else {}
        cells = [
            number_cell(places[id(row)], str(places[id(row)]), "quiet"),
            name_cell(row.layer or row.name, " · ".join(filter(None, about))),
            f"<td>{axis.histogram(row, limits_of(scheme)) if scheme else ''}</td>",
            *(number_cell(getattr(row, f.name), f.text(row), alarms.get(f.name, "")) for f in fields),
        ]
        lines.append(f"""<tr{' class="diverged"' * is_diverged}>{"".join(cells)}</tr>""")
    headings = [heading("#", least_first=True), heading("name", "name", least_first=True)]
    headings.append(f'<th class="name">{axis.ticks()}</th>')
    headings += [heading(field.title, least_first=field.name.endswith(("_db", "min"))) for field in fields]
    legend = _legend(limits, is_scaled=any(scheme.scale != "none" for scheme in schemes))
    listing = table(headings, lines, f' data-low="{axis.low}"')
    return ["<h2>Each tensor</h2>" * bool(audit._recipe), filter_bar(legend), listing]


def _legend(limits: set[tuple[float, float, float]], *, is_scaled: bool) -> str:
    zones = {"below": "below the range", "subnormal": "subnormal", "normal": "normal", "over": "above it"}
    if len(limits) == 1:
        ((least, _, largest),) = limits
        zones |= {"below": f"below {least:.3g}", "over": f"above {largest:.6g}"}
    if all(least == normal for least, normal, _ in limits):
        zones = {"below": zones["below"], "normal": "in range", "over": zones["over"]}
    keys = "".join(f'<span><i class="{zone}"></i>{words}</span>' for zone, words in zones.items())
    scaled = " after scaling" * is_scaled
    return f'{keys}<span class="quiet">Magnitudes{scaled}, with counts on a log scale. The shade is the range.</span>'


def _skipped(names: Sequence[str]) -> str:
    items = "".join(f"<li><bdi>{escaped(name)}</bdi></li>" for name in names)
    return f"<details><summary>Left alone: {len(names):,}</summary><ul>{items}</ul></details>" if names else ""
