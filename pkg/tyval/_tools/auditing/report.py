"""`Audit`, and its forms as text and JSON."""

from __future__ import annotations

import dataclasses
import json
import math
from typing import TYPE_CHECKING, Any

from tyval._base import markup
from tyval._base.errors import counted, shorten
from tyval._base.public import public
from tyval._base.terminal import printable
from tyval._tools.auditing import wording
from tyval._tools.auditing.rows import ORDERS, AuditRow, decibels
from tyval._tools.auditing.scheme import Scheme

if TYPE_CHECKING:
    from collections.abc import Sequence


_JSON_VERSION = 1
_COUNTS = ("size", "not_finite", "overflow", "underflow", "flushed", "invalid")
_ROWS_IN_A_NOTEBOOK = 30


@public
class Audit:
    """What `audit` gives. `str` gives the table."""

    def __init__(self, source: str, scheme: Scheme, rows: Sequence[AuditRow], skipped: Sequence[str]) -> None:
        self._source, self._scheme = source, scheme
        self.rows = tuple(rows)
        """In the order of the file, or of the run."""
        self.skipped = tuple(skipped)
        """The tensors that were not rounded: those excluded, and in a checkpoint those that are not floats."""
        self.diverged: AuditRow | None = None
        """A model's first node that diverges."""
        self.outputs: dict[str, AuditRow] = {}
        """The row of each of a model's float outputs, and of any other that changes."""
        self._threshold: float | None = None
        self._stopped: str | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_scheme": vars(self._scheme)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Format 1 stored the scheme itself, under its private class.
        scheme = state["_scheme"]
        vars(self).update(state, _scheme=scheme if isinstance(scheme, Scheme) else Scheme(**scheme))

    def _of_model(
        self, threshold: float, diverged: AuditRow | None, outputs: dict[str, AuditRow], stopped: str | None
    ) -> None:
        self._threshold, self.diverged, self.outputs, self._stopped = threshold, diverged, outputs, stopped

    def table(self, sort: str | None = None, top: int | None = None) -> str:
        """The worst rows first, and then a summary. `top` limits the rows."""
        rows, fields = self._sorted(sort), self._fields()
        cells = [[field.title for field in fields], *([field.text(row) for field in fields] for row in rows[:top])]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        # The name goes last, where neither its length nor the width of its characters moves a column.
        names = ["name", *(wording.full_name(row) for row in rows[:top])]
        lines = ["  ".join([*map(str.rjust, line, widths), name]) for line, name in zip(cells, names, strict=True)]
        if left_out := len(rows) - len(rows[:top]):
            lines.append(f"... and {left_out:,} more")
        return "\n".join(map(printable, [*lines, "", *self._summary()]))

    def to_json(self) -> str:
        """Strict JSON, in which the numbers that are not finite are the strings "Infinity" and "-Infinity"."""
        scheme = {field.name: getattr(self._scheme, field.name) for field in dataclasses.fields(self._scheme)}
        data = {"version": _JSON_VERSION, "source": self._source, **scheme, "totals": self._totals()}
        if self._threshold is not None:
            data["threshold"], data["stopped"] = self._threshold, self._stopped
            data["diverged"] = self.diverged and self.diverged.name
            data["outputs"] = {name: row.name for name, row in self.outputs.items()}
        data |= {"skipped": self.skipped, "rows": [vars(row) | {"size": row.size} for row in self.rows]}
        return json.dumps(_finite(data), indent=1, default=str, allow_nan=False)

    def to_html(self, sort: str | None = None) -> str:
        """One page that needs no other file, with each tensor's exponents against the format's range."""
        from tyval._tools.auditing.page import page

        return page(self, self._sorted(sort))

    def _sorted(self, sort: str | None) -> list[AuditRow]:
        if sort is None:
            # What goes wrong first in a model is the cause of the rest.
            least = -math.inf if self._threshold is None else self._threshold
            return sorted(self.rows, key=lambda row: (row is not self.diverged, max(row.snr_db, least)))
        if sort not in ORDERS:
            raise ValueError(f"sort is one of {', '.join(ORDERS)}; not {shorten(sort)}")
        return sorted(self.rows, key=ORDERS[sort])

    def _fields(self) -> list[wording.Field]:
        unused = {name for name in ("not_finite", "invalid") if not any(getattr(row, name) for row in self.rows)}
        unused |= {"own_snr_db"} if self._threshold is None else set()
        return [field for field in wording.FIELDS if field.name not in unused]

    def _totals(self) -> dict[str, Any]:
        totals: dict[str, Any] = {name: sum(getattr(row, name) for row in self.rows) for name in _COUNTS}
        if self._threshold is None:
            finite = totals["size"] - totals["not_finite"] or 1
            shares = [(row, math.sqrt((row.size - row.not_finite) / finite)) for row in self.rows]
            signal = math.hypot(*(row.rms * share for row, share in shares))
            totals["snr_db"] = decibels(signal, math.hypot(*(row.rms_error * share for row, share in shares)))
        return totals

    def _summary(self) -> list[str]:
        totals = self._totals()
        extent = f"{counted(len(self.rows), 'tensor')}, {counted(totals['size'], 'value')}"
        lost = ", ".join(f"{totals[name]:,} {name}" for name in ("overflow", "underflow", "flushed"))
        skipped = f"; {counted(len(self.skipped), 'tensor')} left alone" * bool(self.skipped)
        return [f"{self._source} in {self._scheme}", f"{extent}: {lost}{skipped}", *self._findings()]

    def _findings(self) -> list[str]:
        if self._threshold is None:
            broken = sum(row.max_error == math.inf for row in self.rows)
            if broken:
                return [f"Finite values become NaN or infinite in {counted(broken, 'tensor')}."]
            return [f"Over all values: {wording.loss(self._totals()['snr_db'])}."]
        if row := self.diverged:
            found = [f"The first node to diverge is {wording.full_name(row)}: {wording.cause(row)}."]
        else:
            found = [f"No node falls below {self._threshold:g} dB."]
        found += [f"The reduced run stops: {self._stopped}"] * bool(self._stopped)
        return found + [f"At the output {name}: {wording.outcome(row)}." for name, row in self.outputs.items()]

    def _repr_html_(self) -> str:
        rows, fields = self._sorted(None), self._fields()
        cells = [[row.name, *(field.text(row) for field in fields)] for row in rows[:_ROWS_IN_A_NOTEBOOK]]
        rest = [f"to_html() has the other {counted(len(rows) - len(cells), 'row')}."] * (len(rows) > len(cells))
        shown = markup.table(["name", *(field.title for field in fields)], cells)
        return markup.fragment(*map(markup.paragraph, self._summary()), shown, *map(markup.paragraph, rest))

    def __str__(self) -> str:
        return self.table()

    def __repr__(self) -> str:
        return f"<Audit of {shorten(self._source)} in {self._scheme.format}, {counted(len(self.rows), 'row')}>"


def _finite(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _finite(value) for key, value in data.items()}
    if isinstance(data, list):
        return list(map(_finite, data))
    return json.dumps(data) if isinstance(data, float) and not math.isfinite(data) else data
