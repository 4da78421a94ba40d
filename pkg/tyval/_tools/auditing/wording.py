"""The columns and the phrases that the table and the page share."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

from tyval._base.errors import counted

if TYPE_CHECKING:
    from tyval._tools.auditing.rows import AuditRow


class Field(NamedTuple):
    name: str
    title: str
    spec: str

    def text(self, row: AuditRow) -> str:
        value = getattr(row, self.name)
        if value is None:
            return "-"
        return "exact" if self.name.endswith("_db") and value == math.inf else format(value, self.spec)


FIELDS = (
    Field("snr_db", "SNR dB", ".1f"),
    Field("own_snr_db", "own SNR", ".1f"),
    Field("max_error", "max error", ".3g"),
    Field("rms_error", "RMS error", ".3g"),
    Field("overflow", "overflow", ","),
    Field("underflow", "underflow", ","),
    Field("flushed", "flushed", ","),
    Field("invalid", "invalid", ","),
    Field("not_finite", "not finite", ","),
    Field("min", "min", ".3g"),
    Field("max", "max", ".3g"),
    Field("size", "size", ","),
)


def full_name(row: AuditRow) -> str:
    return f"{row.name} ({row.operator})" if row.operator else row.name


def loss(snr_db: float) -> str:
    return "no error" if snr_db == math.inf else f"a signal to noise ratio of {snr_db:.1f} dB"


def outcome(row: AuditRow) -> str:
    return "finite values become NaN or infinite" if row.max_error == math.inf else loss(row.snr_db)


def cause(row: AuditRow) -> str:
    """Why a node diverged."""
    if row.own_snr_db > row.snr_db + 6:
        return f"{outcome(row)}, mostly from its operands"
    if row.overflow:
        return f"{outcome(row)}, with {row.overflow:,} of {counted(row.size, 'value')} out of range"
    return outcome(row) + f", with {row.flushed:,} of {counted(row.size, 'value')} flushed to zero" * bool(row.flushed)
