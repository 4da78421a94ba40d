"""The pictures of tensors and layers, as SVG."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from typing import TYPE_CHECKING

from tyval._api.precision.formulas import bounds
from tyval._base.markup import escaped

if TYPE_CHECKING:
    from collections.abc import Collection, Sequence

    from tyval._api.precision.schemes import Scheme
    from tyval._tools.auditing.rows import AuditRow

_WIDTH, _HEIGHT = 320, 34
_MOST_BINADES, _MARGIN = 56, 10
_BAR, _BAR_LABEL = 110, 105

Limits = tuple[float, float, float]
"""The least positive code, the least normal one and the largest."""


def limits_of(scheme: Scheme) -> Limits:
    if (format_ := scheme.type.format) is None:
        return 1.0, 1.0, max(1.0, bounds(scheme.type)[1])
    return format_.smallest_subnormal, format_.smallest_normal, format_.max


class ExponentAxis:
    """One run of binades for all the rows. A bar at either end also holds what lies beyond it."""

    def __init__(self, rows: Sequence[AuditRow], limits: Collection[Limits]) -> None:
        least, largest = math.log2(min(each[0] for each in limits)), math.log2(max(each[2] for each in limits))
        shares: defaultdict[int, float] = defaultdict(float)
        for row in rows:
            for exponent, count in row.exponents.items():
                shares[exponent] += count / row.size
        low, high = min(shares, default=0), max(shares, default=0)
        if largest - least + 2 * _MARGIN <= _MOST_BINADES + 8:
            low = min(int(least) - 3, max(low, int(least) - _MARGIN))
            high = max(int(largest) + 3, min(high, int(largest) + _MARGIN))
        elif high - low < _MOST_BINADES:
            low, high = low - 2, high + 2
        else:
            # A wide format does not fit, so show where most values are.
            middle = max(shares, key=shares.__getitem__)
            high = min(high, middle + _MOST_BINADES // 3) + 2
            low = high - _MOST_BINADES
        self.low, self.high, self._step = low, high, _WIDTH / (high + 1 - low)

    def ticks(self) -> str:
        every = 4 if self.high - self.low < 36 else 8
        marks = "".join(
            f'<text x="{self._x(exponent):.1f}" y="12">2<tspan dy="-4" font-size="8">{exponent}</tspan></text>'
            f'<path class="tick" d="M{self._x(exponent):.1f} 15v5"/>'
            for exponent in range(self.low + 1, self.high + 1)
            if exponent % every == 0
        )
        return f'<svg width="{_WIDTH}" height="20" aria-hidden="true">{marks}</svg>'

    def histogram(self, row: AuditRow, limits: Limits) -> str:
        least, normal, largest = map(math.log2, limits)
        counts: Counter[int] = Counter()
        zones = {}
        for exponent, count in row.exponents.items():
            counts[shown := min(max(exponent, self.low), self.high)] += count
            is_over = exponent > largest or (exponent + 1 > largest and row.overflow)
            inside = "below" if exponent < least else "subnormal" if exponent < normal else "normal"
            zones[shown] = "over" if is_over else inside
        # On a linear scale, the few values that overflow would not show.
        unit = (_HEIGHT - 5) / math.log(max([2, *counts.values()]))
        bars: defaultdict[str, str] = defaultdict(str)
        for exponent, count in counts.items():
            height = 3 + unit * math.log(count)
            bars[zones[exponent]] += f"M{self._x(exponent):.1f} {_HEIGHT}v-{height:.0f}h{self._step - 1:.1f}V{_HEIGHT}z"
        listed = ",".join(str(counts[exponent] or "") for exponent in range(self.low, self.high + 1))
        return (
            f'<svg width="{_WIDTH}" height="{_HEIGHT}" role="img" aria-label="exponents" data-counts="{listed}">'
            + self._band("subnormal", least, normal)
            + self._band("normal", normal, largest)
            + "".join(f'<path class="{zone}" d="{path}"/>' for zone, path in bars.items())
            + "</svg>"
        )

    def _band(self, zone: str, start: float, end: float) -> str:
        left, right = self._x(start), self._x(end)
        return f'<path class="band {zone}" d="M{left:.1f} 0H{right:.1f}V{_HEIGHT}H{left:.1f}z"/>'

    def _x(self, exponent: float) -> float:
        return min(max((exponent - self.low) * self._step, 0), _WIDTH)


def snr_along_run(nodes: Sequence[AuditRow], threshold: float, diverged: AuditRow | None) -> str:
    """A dot for each node, in the order of the run. Those beyond the scale sit on its edges."""
    width, height, left, pad = 1200, 130, 48, 10
    finite = sorted(snr for snr in (0.0, threshold, *(row.snr_db for row in nodes)) if math.isfinite(snr))
    # A few nearly exact nodes must not flatten the rest.
    top = 20 * math.ceil(min(max(threshold, 0, finite[len(finite) * 3 // 4]), 300) / 20) + 20
    bottom = max(-40, 20 * math.floor(finite[0] / 20))

    def y(snr: float) -> float:
        return pad + (top - min(max(snr, bottom), top)) / (top - bottom) * (height - 2 * pad)

    parts = [
        f'<path class="grid" d="M{left} {y(snr):.1f}H{width}"/>'
        f'<text class="end" x="{left - 6}" y="{y(snr) + 4:.1f}">{snr} dB</text>'
        for snr in range(bottom, top + 1, 20 if top - bottom <= 120 else 40)
    ]
    parts.append(f'<path class="threshold" d="M{left} {y(threshold):.1f}H{width}"/>')
    for number, row in enumerate(nodes):
        place = f'cx="{left + (number + 0.5) / len(nodes) * (width - left):.1f}" cy="{y(row.snr_db):.1f}"'
        zone, title = "over" if row.snr_db < threshold else "normal", f"{escaped(row.name)}: {row.snr_db:.1f} dB"
        parts.append(
            f'<circle class="{zone}" {place} r="{2 if len(nodes) > 100 else 3}"><title>{title}</title></circle>'
        )
        if row is diverged:
            parts.append(f'<circle class="first" {place} r="7"/>')
    label = "signal to noise ratio along the run"
    return f'<svg class="run" viewBox="0 0 {width} {height}" role="img" aria-label="{label}">{"".join(parts)}</svg>'


def share_bar(length: float, label: str, class_: str) -> str:
    """`length` is from 0 to 1."""
    end = max(length * _BAR, 1)
    bar = (
        f'<path class="{class_}" d="M0 2H{end:.1f}V14H0z"/><text class="start" x="{end + 5:.1f}" y="12">{label}</text>'
    )
    return f'<svg width="{_BAR + _BAR_LABEL}" height="16">{bar}</svg>'
