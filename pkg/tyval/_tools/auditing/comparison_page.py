"""Several audits as one HTML page."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from tyval._base.errors import counted
from tyval._tools.auditing import wording
from tyval._tools.auditing.document import document, figure, filter_bar, heading, name_cell, number_cell, table
from tyval._tools.auditing.size_chart import Mark, snr_against_size

if TYPE_CHECKING:
    from collections.abc import Mapping

    from tyval._tools.auditing.report import Audit
    from tyval._tools.auditing.rows import AuditRow


def page(audits: Mapping[str, Audit], titles: list[str], cells: list[list[str]]) -> str:
    lines, marks = [], []
    for number, ((label, audit), line) in enumerate(zip(audits.items(), cells, strict=True), 1):
        numbers = "".join(f"<td>{text.replace('inf', '∞')}</td>" for text in line)
        lines.append(f'<tr><td class="wide">{number}</td>{name_cell(label, " ".join(audit._notes))}{numbers}</tr>')
        if audit.nbytes is not None and audit.snr_db is not None and math.isfinite(audit.snr_db):
            marks.append(Mark(audit.nbytes, audit.snr_db, str(number)))
    headings = ['<th></th><th class="name">recipe</th>', *(f"<th>{title}</th>" for title in titles)]
    caption = "Each recipe's overall SNR against the size of all the weights. Up and to the left is better."
    chart = figure(snr_against_size((), marks, None), caption) if marks else ""
    overview = f'<div class="beside"><div>{table(headings, lines)}</div><div>{chart}</div></div>'
    sources = ", ".join(dict.fromkeys(audit._source for audit in audits.values()))
    return document(sources, f"{counted(len(audits), 'recipe')}, side by side", overview, *_by_tensor(audits))


def _by_tensor(audits: Mapping[str, Audit]) -> list[str]:
    is_by_layer = all(audit.sensitivity for audit in audits.values())
    columns = [
        {(row.name, ""): row for row in audit.sensitivity}
        if is_by_layer
        else {_named(row): row for row in audit.rows if row.scheme or not audit._recipe}
        for audit in audits.values()
    ]
    worst = {name: min(own[name].snr_db for own in columns if name in own) for column in columns for name in column}
    lines = []
    for name in sorted(worst, key=worst.__getitem__):
        rows = [column.get(name) for column in columns]
        numbers = "".join(number_cell(row.snr_db if row else None, wording.FIELDS[0].text(row)) for row in rows)
        lines.append(f"<tr>{name_cell(*name)}{numbers}</tr>")
    about = "The output's SNR with one layer rounded" if is_by_layer else "Each tensor's SNR"
    headings = [heading("name", "name", least_first=True), *(heading(label, least_first=True) for label in audits)]
    return [f"<h2>{about}, in dB</h2>", filter_bar(), table(headings, lines)]


def _named(row: AuditRow) -> tuple[str, str]:
    return row.layer or row.name, " · ".join(filter(None, [row.operator, row.layer and row.name]))
