"""`Audit`, and its forms as text and JSON."""

from __future__ import annotations

import dataclasses
import math
import shlex
from typing import TYPE_CHECKING, Any, Literal

from tyval._api.precision.schemes import Scheme
from tyval._base import markup
from tyval._base.errors import counted, shorten
from tyval._base.public import public
from tyval._base.terminal import printable
from tyval._tools.auditing import wording
from tyval._tools.auditing.layouts import is_buffer
from tyval._tools.auditing.rows import ORDERS, AuditRow, SensitivityRow, decibels

if TYPE_CHECKING:
    from collections.abc import Sequence

Sort = Literal["snr", "error", "overflow", "underflow", "flushed", "size", "name", "file"]

_JSON_VERSION = 1
_COUNTS = ("size", "not_finite", "overflow", "underflow", "flushed", "invalid")
_ROWS_IN_A_NOTEBOOK = 30


@public
class Audit:
    """What `audit` gives. `str` gives the table."""

    diverged: AuditRow | None = None
    """A model's first node that diverges."""
    sensitivity: tuple[SensitivityRow, ...] = ()
    """A row for each layer, the worst first, if it was asked for."""
    overrides: dict[str, Any] | None = None
    """Under a recipe: the overrides that the figures are for, which are those given and those that a budget chose."""
    nbytes: int | None = None
    """Under a recipe: the size of all the weights, those left wide too."""
    source_nbytes: int | None = None
    """Under a recipe: the size of all the weights before."""

    _axis: int | None = None
    _recipe: dict[str, Any] | None = None
    """The schemes of "weights" and "activations", and the whole in "words". The scheme of `to` is then None."""
    _threshold: float | None = None
    """Only a model has one."""
    _stopped: str | None = None
    _notes: tuple[str, ...] = ()
    _budget: int | None = None
    _kept_wide: tuple[str, ...] = ()
    _curve: tuple[tuple[int, float], ...] = ()

    def __init__(self, source: str, scheme: Scheme | None, rows: Sequence[AuditRow], skipped: Sequence[str]) -> None:
        self._source, self._scheme = source, scheme
        self.rows = tuple(rows)
        """In the order of the file, or of the run. Under a recipe the weights come first."""
        self.skipped = tuple(skipped)
        """The tensors that were not rounded. Under a model's recipe, the weights of the layers that stay wide."""
        self.outputs: dict[str, AuditRow] = {}
        """The row of each of a model's float outputs, and of any other that changes."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if not isinstance(stored := state["_scheme"], Scheme | None):
            # Older pickles have the options of `audit`, in a dict or as attributes.
            old = dict(stored if isinstance(stored, dict) else vars(stored))
            self._axis, format_ = old.pop("axis"), old.pop("format")
            self._scheme = Scheme(format_, scale=old.pop("scale") or "none", **old)

    @property
    def snr_db(self) -> float | None:
        """One figure for the whole, or None if nothing was measured.

        For a model it is that of the logits, or else of the worst output. For a checkpoint it is over all the values
        that were rounded, but for masks and buffers.
        """
        if self._threshold is not None:
            return row.snr_db if (row := self._output) else -math.inf if self._stopped else None
        rows = [row for row in self.rows if not _is_mask_or_buffer(row)] or self.rows
        if not (finite := sum(row.size - row.not_finite for row in rows)):
            return None
        shares = [(row, math.sqrt((row.size - row.not_finite) / finite)) for row in rows]
        signal = math.hypot(*(row.rms * share for row, share in shares))
        return decibels(signal, math.hypot(*(row.rms_error * share for row, share in shares)))

    @property
    def bits(self) -> float | None:
        """Under a recipe: the mean for a value of the rounded weights, with their scales and zero points."""
        size = sum(row.size for row in self.rows if row.nbytes)
        return 8 * sum(row.nbytes or 0 for row in self.rows) / size if size else None

    @property
    def bytes_saved(self) -> int | None:
        """Under a recipe: `source_nbytes` less `nbytes`."""
        return None if self.nbytes is None or self.source_nbytes is None else self.source_nbytes - self.nbytes

    @property
    def _output(self) -> AuditRow | None:
        return min(self.outputs.values(), key=lambda row: (row.kl_divergence is None, row.snr_db), default=None)

    def table(self, sort: Sort | None = None, top: int | None = None) -> str:
        """The worst rows first, and then a summary. `top` limits the rows.

        The rows are those of `sensitivity` if there are any, unless `sort` is given.
        """
        fields, rows, names = self._listing(sort)
        cells = [[field.text(row) for field in fields] for row in rows[:top]]
        lines = wording.aligned([field.title for field in fields], cells, "name", names[:top])
        if left_out := len(rows) - len(cells):
            lines.append(f"... and {left_out:,} more")
        return "\n".join(map(printable, [*lines, "", *self._summary()]))

    def to_json(self) -> str:
        """Strict JSON, in which the numbers that are not finite are the strings "Infinity" and "-Infinity"."""
        return wording.strict_json(self._data())

    def to_html(self, sort: Sort | None = None) -> str:
        """One page that needs no other file, with each tensor's exponents against the format's range."""
        from tyval._tools.auditing.page import page

        return page(self, self._sorted(sort))

    def _data(self) -> dict[str, Any]:
        data: dict[str, Any] = {"version": _JSON_VERSION, "source": self._source}
        if self._recipe:
            data |= {side: self._recipe[side] for side in ("weights", "activations")} | {"overrides": self.overrides}
        elif scheme := self._scheme:
            options = {name: value for name, value in vars(scheme).items() if name != "type"}
            data |= {"format": scheme.type, **options, "scale": scheme.scale_type and scheme.scale}
        data |= {"axis": self._axis, "totals": self._totals(), "notes": self._notes}
        if self._threshold is not None:
            data["threshold"], data["stopped"] = self._threshold, self._stopped
            data["diverged"] = self.diverged and self.diverged.name
            data["outputs"] = {name: row.name for name, row in self.outputs.items()}
        if self.sensitivity:
            data["budget"], data["sensitivity"] = self._budget, list(map(vars, self.sensitivity))
        names = [*(field.name for field in dataclasses.fields(AuditRow)), "size", "bits"]
        rows = [{name: getattr(row, name) for name in names} for row in self.rows]
        return data | {"skipped": self.skipped, "rows": rows}

    def _listing(self, sort: Sort | None) -> tuple[list[wording.Field], Sequence[Any], list[str]]:
        if self.sensitivity and sort is None:
            names = [row.name + " (kept wide)" * (row.name in self._kept_wide) for row in self.sensitivity]
            return wording.used(wording.LAYER_FIELDS, self.sensitivity), self.sensitivity, names
        rows = self._sorted(sort)
        return self._fields(), rows, list(map(wording.full_name, rows))

    def _sorted(self, sort: Sort | None) -> list[AuditRow]:
        if sort is None and self._recipe:
            return sorted(self.rows, key=lambda row: (not row.nbytes, not row.scheme, row.snr_db))
        if sort is None:
            # What goes wrong first in a model is the cause of the rest.
            least = -math.inf if self._threshold is None else self._threshold
            return sorted(self.rows, key=lambda row: (row is not self.diverged, max(row.snr_db, least)))
        if sort not in ORDERS:
            raise ValueError(f"sort is one of {', '.join(ORDERS)}; not {shorten(sort)}")
        return sorted(self.rows, key=ORDERS[sort])

    def _fields(self) -> list[wording.Field]:
        inherits = self._threshold is not None and not self._recipe
        return [field for field in wording.used(wording.FIELDS, self.rows) if inherits or field.name != "own_snr_db"]

    def _totals(self) -> dict[str, Any]:
        rows = [row for row in self.rows if row.scheme or not self._recipe]
        totals = {"tensors": len(rows), **{name: sum(getattr(row, name) for row in rows) for name in _COUNTS}}
        sizes = ("bits", "nbytes", "source_nbytes", "bytes_saved") if self._recipe else ()
        return totals | {name: getattr(self, name) for name in ("snr_db", *sizes)}

    def _setting(self) -> str:
        if self._scheme:
            return f"in {wording.scheme_in_full(self._scheme, self._axis)}"
        assert self._recipe
        stated = len(self.overrides or ()) - len(self._kept_wide)
        return f"with {self._recipe['words']}" + f", and {counted(stated, 'override')}" * (stated > 0)

    def _short_setting(self) -> str:
        return f"in {self._scheme._spelling()[0]}" if self._scheme else self._setting()

    def _summary(self) -> list[str]:
        totals = self._totals()
        extent = f"{counted(totals['tensors'], 'tensor')}, {counted(totals['size'], 'value')}"
        lost = ", ".join(f"{totals[name]:,} {name}" for name in ("overflow", "underflow", "flushed"))
        skipped = f"; {counted(len(self.skipped), 'tensor')} left alone" * bool(self.skipped)
        lines = [f"{self._source} {self._setting()}", f"{extent}: {lost}{skipped}"]
        if self.bits and self.nbytes and self.source_nbytes:
            lines.append(wording.saving(self.source_nbytes, self.nbytes, self.bits))
        return [*lines, *self._findings(), *self._choice()]

    def _findings(self) -> list[str]:
        if self._threshold is None:
            return [self._of_checkpoint(), *self._notes]
        if self._recipe and not self._stopped:
            found = []
        elif row := self.diverged:
            found = [f"The first node to diverge is {wording.full_name(row)}: {wording.cause(row)}."]
        else:
            found = [f"No node falls below {self._threshold:g} dB."]
        found += [f"The reduced run stops: {self._stopped}"] * bool(self._stopped)
        found += [f"At the output {name}: {wording.outcome(row)}." for name, row in self.outputs.items()]
        if unseen := sum(row.not_finite for row in self.outputs.values()):
            found.append(f"That leaves out {counted(unseen, 'value')} that the full run makes NaN or infinite.")
        return [*found, *self._notes]

    def _of_checkpoint(self) -> str:
        if broken := sum(row.max_error == math.inf for row in self.rows):
            return f"Finite values become NaN or infinite in {counted(broken, 'tensor')}."
        if (snr_db := self.snr_db) is None:
            return "There is no finite float value to round."
        aside = sum(map(_is_mask_or_buffer, self.rows)) % len(self.rows)
        but = f", masks and buffers aside ({counted(aside, 'tensor')})" * bool(aside)
        return f"Over all {'rounded ' * bool(self._recipe)}values{but}: {wording.loss(snr_db)}."

    def _choice(self) -> list[str]:
        """What a budget chose, with the flags that repeat it."""
        if self._budget is None:
            return []
        within = f"Within {self._budget:,} bytes"
        if not self._kept_wide:
            return [f"{within}, no layer can stay wide."]
        flags = [f"  -x {shlex.quote(name)}" for name in self._kept_wide]
        return [
            f"{within}, this keeps {counted(len(flags), 'layer')} wide:",
            *(f"{f} \\" for f in flags[:-1]),
            flags[-1],
        ]

    def _repr_html_(self) -> str:
        fields, rows, names = self._listing(None)
        listed = zip(names, rows[:_ROWS_IN_A_NOTEBOOK], strict=False)
        cells = [[name, *(field.text(row) for field in fields)] for name, row in listed]
        rest = [f"to_html() has the other {counted(len(rows) - len(cells), 'row')}."] * (len(rows) > len(cells))
        shown = markup.table(["name", *(field.title for field in fields)], cells)
        return markup.fragment(*map(markup.paragraph, self._summary()), shown, *map(markup.paragraph, rest))

    def __str__(self) -> str:
        return self.table()

    def __repr__(self) -> str:
        return f"<Audit of {shorten(self._source)} {self._short_setting()}, {counted(len(self.rows), 'row')}>"


def _is_mask_or_buffer(row: AuditRow) -> bool:
    """A mask is told by its values too: zeros, and others of one sign in one binade."""
    has_two_levels = len(row.exponents) == 1 and 0 in (row.min, row.max)
    return has_two_levels or is_buffer(row.name, len(row.shape))
