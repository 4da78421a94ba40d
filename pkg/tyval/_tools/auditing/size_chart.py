"""A chart of error against size, as SVG."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

from tyval._tools.auditing.wording import size_text

if TYPE_CHECKING:
    from collections.abc import Sequence

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 440, 300, 48, 24, 14, 26


class Mark(NamedTuple):
    nbytes: int
    snr_db: float
    label: str
    """A number, never a name."""


class _Scale:
    """From round numbers around some values to a stretch of the picture."""

    def __init__(self, values: Sequence[float], start: float, end: float) -> None:
        low, high = min(values), max(values)
        rough = max(high - low, abs(high) / 50, 1) / 5
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        first = math.floor(low / step)
        self.ticks = [step * at for at in range(first, max(math.ceil(high / step), first + 1) + 1)]
        self._start, self._slope = start, (end - start) / (self.ticks[-1] - self.ticks[0])

    def __call__(self, value: float) -> float:
        return round(self._start + (value - self.ticks[0]) * self._slope, 1)


def snr_against_size(line: Sequence[tuple[int, float]], marks: Sequence[Mark], budget: int | None) -> str:
    if not (points := [*line, *(mark[:2] for mark in marks)]):
        return ""
    x = _Scale([nbytes for nbytes, _ in points], _LEFT, _WIDTH - _RIGHT)
    y = _Scale([snr_db for _, snr_db in points], floor := _HEIGHT - _BOTTOM, _TOP)
    parts = [
        f'<path class="grid" d="M{_LEFT} {y(tick)}H{_WIDTH - _RIGHT}"/>'
        f'<text class="end" x="{_LEFT - 6}" y="{y(tick) + 4}">{tick:g} dB</text>'
        for tick in y.ticks
    ]
    parts += [
        f'<path class="tick" d="M{x(tick)} {floor}v4"/>'
        f'<text x="{x(tick)}" y="{floor + 17}">{size_text(tick).replace(".0 ", " ")}</text>'
        for tick in x.ticks
    ]
    if budget is not None and x.ticks[0] <= budget <= x.ticks[-1]:
        parts.append(f'<path class="budget" d="M{x(budget)} {_TOP}V{floor}"/>')
        parts.append(f'<text x="{x(budget)}" y="{_TOP - 4}">budget</text>')
    if line:
        parts.append(f'<path class="line" d="M{"L".join(f"{x(nbytes)} {y(snr_db)}" for nbytes, snr_db in line)}"/>')
    for nbytes, snr_db, label in marks:
        # A short label goes in its dot, where it cannot be taken for a neighbour's.
        radius, class_, right, down = (8, "inside", 0, 4) if label.isdecimal() else (4.5, "mark", 8, 13)
        parts.append(f'<circle class="wide" cx="{x(nbytes)}" cy="{y(snr_db)}" r="{radius}"/>')
        parts.append(f'<text class="{class_}" x="{x(nbytes) + right:.1f}" y="{y(snr_db) + down:.1f}">{label}</text>')
    label = "signal to noise ratio against size"
    return f'<svg width="{_WIDTH}" height="{_HEIGHT}" role="img" aria-label="{label}">{"".join(parts)}</svg>'
