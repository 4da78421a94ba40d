"""The columns and the phrases that the tables and the pages share."""

from __future__ import annotations

import json
import math
from typing import TYPE_CHECKING, Any, NamedTuple

from tyval._api.precision.schemes import Scheme
from tyval._base.errors import counted
from tyval._tools.auditing.recipe import described

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from tyval._tools.auditing.rows import AuditRow


class Field(NamedTuple):
    name: str
    title: str
    spec: str
    is_optional: bool = False
    """Whether the column is left out where no row has anything in it."""

    def text(self, row: object) -> str:
        value = getattr(row, self.name, None)
        if value is None:
            return "-"
        return "exact" if self.name.endswith("_db") and value == math.inf else format(value, self.spec)


FIELDS = (
    Field("snr_db", "SNR dB", ".1f"),
    Field("own_snr_db", "own SNR", ".1f"),
    Field("bits", "bits", ".2f", is_optional=True),
    Field("max_error", "max error", ".3g"),
    Field("rms_error", "RMS error", ".3g"),
    Field("overflow", "overflow", ","),
    Field("underflow", "underflow", ","),
    Field("flushed", "flushed", ","),
    Field("invalid", "invalid", ",", is_optional=True),
    Field("not_finite", "not finite", ",", is_optional=True),
    Field("min", "min", ".3g"),
    Field("max", "max", ".3g"),
    Field("size", "size", ","),
)
LIKENESS = (Field("cosine", "cosine", ".6f", is_optional=True), Field("kl_divergence", "KL", ".2e", is_optional=True))
LAYER_FIELDS = (
    Field("snr_db", "output SNR", ".1f"),
    *LIKENESS,
    Field("nbytes", "bytes", ","),
    Field("wide_nbytes", "if wide", ","),
)


def used(fields: Iterable[Field], rows: Sequence[object]) -> list[Field]:
    return [field for field in fields if not field.is_optional or any(getattr(row, field.name, 0) for row in rows)]


def aligned(titles: list[str], cells: list[list[str]], heading: str, names: list[str]) -> list[str]:
    """The name goes last, where neither its length nor the width of its characters moves a column."""
    widths = [max(map(len, column)) for column in zip(titles, *cells, strict=True)]
    lines = zip([titles, *cells], [heading, *names], strict=True)
    return ["  ".join([*map(str.rjust, line, widths), name]) for line, name in lines]


def strict_json(data: dict[str, Any]) -> str:
    return json.dumps(_plain(data), indent=1, default=str, allow_nan=False)


def _plain(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _plain(value) for key, value in data.items()}
    if isinstance(data, list):
        return list(map(_plain, data))
    if isinstance(data, Scheme):
        return described(data)
    return json.dumps(data) if isinstance(data, float) and not math.isfinite(data) else data


def scheme_in_full(scheme: Scheme, axis: int | None) -> str:
    words = f"{scheme.type}, rounding {scheme.rounding}{'' if scheme.seed is None else f' (seed {scheme.seed})'}"
    if scheme.scale == "none":
        return f"{words}, overflow {scheme.overflow}"
    block = " by ".join(map(str, scheme.block)) if isinstance(scheme.block, tuple) else scheme.block
    unit = {
        "tensor": "tensor",
        "channel": "channel" if axis is None else f"index of axis {axis}",
        "block": f"block of {block} on {'the summed axis' if axis is None else f'axis {axis}'}",
    }
    usual = Scheme(scheme.type, scale_type=scheme.scale_type, zero_point=scheme.zero_point).scale_rule
    words += f", one {scheme.scale_type} scale{' and a zero point' * scheme.zero_point} for each {unit[scheme.scale]}"
    return (
        words
        + f", by the rule {scheme.scale_rule}" * (scheme.scale_rule != usual)
        + ", in two levels" * scheme.two_level
    )


def size_text(nbytes: float) -> str:
    for unit, size in ("GB", 1e9), ("MB", 1e6), ("kB", 1e3):
        if abs(nbytes) >= size:
            return f"{nbytes / size:.1f} {unit}"
    return f"{nbytes:.0f} B"


def unshared_scales(count: int) -> tuple[str, ...]:
    return (f"In {counted(count, 'tensor')} each value has a scale of its own, and saves nothing.",) * bool(count)


def saving(before: int, after: int, bits: float) -> str:
    change = f"{before - after:,} saved" if after <= before else f"{after - before:,} more"
    return f"The weights go from {before:,} to {after:,} bytes ({change}), at {bits:.2f} bits for a rounded value."


def full_name(row: AuditRow) -> str:
    if row.layer and row.layer != row.name:
        return f"{row.name} ({row.operator} of {row.layer})"
    return f"{row.name} ({row.operator})" if row.operator else row.name


def loss(snr_db: float) -> str:
    return "no error" if snr_db == math.inf else f"a signal to noise ratio of {snr_db:.1f} dB"


def outcome(row: AuditRow) -> str:
    if row.max_error == math.inf:
        return "finite values become NaN or infinite"
    cosine = "" if row.cosine is None else f", a cosine of {row.cosine:.6f}"
    divergence = "" if row.kl_divergence is None else f", a KL divergence of {row.kl_divergence:.3g}"
    return loss(row.snr_db) + (cosine + divergence) * (row.snr_db < math.inf)


def cause(row: AuditRow) -> str:
    """Why a node diverged."""
    if row.own_snr_db > row.snr_db + 6:
        return f"{outcome(row)}, mostly from its operands"
    if row.overflow:
        return f"{outcome(row)}, with {row.overflow:,} of {counted(row.size, 'value')} out of range"
    return outcome(row) + f", with {row.flushed:,} of {counted(row.size, 'value')} flushed to zero" * bool(row.flushed)
