"""Operators that hold graphs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import ParseError, ShapeError, TypeMismatch
from tyval._language.types.scalars import BOOL
from tyval.onnx._loops import Turn, UnequalRanks, choose, repeat
from tyval.onnx._operators.table import Site, operator

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval.onnx._wires import Wire

_UNBOUNDED = 2**63 - 1


@operator("If")
def _if(site: Site, condition: Wire) -> list[Wire]:
    condition = condition.reshape([])
    try:
        return choose(condition, lambda: site.get("then_branch")([]), lambda: site.get("else_branch")([]))
    except (ShapeError, UnequalRanks) as error:
        if condition.dim is not None:
            raise
        # Exporters guard an arm that suits only some shapes in this way.
        raise site.emitter.needs(condition, f"as {error.message}, the condition") from None


@operator("Loop")
def _loop(site: Site, most: Wire | None = None, starts: Wire | None = None, *states: Wire) -> list[Wire]:
    true = site.emitter.scalar(True, BOOL)

    def turn(number: Wire, before: Sequence[Wire]) -> Turn:
        # Without a first condition the body's is still carried from turn to turn, but stops nothing.
        made = site.get("body")([number, *([true] if starts else []), *before])
        if len(made) <= len(states) or made[0].element is not BOOL:
            raise TypeMismatch(f"its body must give a condition and then {len(states)} states")
        goes_on, after, items = made[0].reshape([]), made[1 : 1 + len(states)], made[1 + len(states) :]
        return Turn(goes_on, after, items) if starts else Turn(true, [goes_on, *after], items)

    count = most.reshape([]) if most else site.emitter.scalar(_UNBOUNDED)
    last, items = repeat(count, starts.reshape([]) if starts else true, states if starts else [true, *states], turn)
    return last[not starts :] + items


@operator("Scan", since=9)
def _scan(site: Site, *operands: Wire) -> list[Wire]:
    kept, true = len(operands) - site.get("num_scan_inputs"), site.emitter.scalar(True, BOOL)
    if not 0 <= kept < len(operands):
        raise ParseError(f"it has {len(operands)} inputs, and cannot scan {site.get('num_scan_inputs')}")

    def layouts(side: str, wires: Sequence[Wire]) -> list[tuple[Wire, int, int]]:
        axes, backward = (site.get(f"scan_{side}_{name}") or [0] * len(wires) for name in ("axes", "directions"))
        if not len(wires) == len(axes) == len(backward):
            raise ParseError(f"it needs an axis and a direction for each of {len(wires)} scanned {side}s")
        return [(x, x.axis(axis), is_back) for x, axis, is_back in zip(wires, axes, backward, strict=True)]

    sources = [
        x.moved(axis, 0).reversed(0) if is_back else x.moved(axis, 0)
        for x, axis, is_back in layouts("input", operands[kept:])
    ]
    count = sources[0].length(0)
    sources = [x.with_length(0, count) for x in sources]

    def turn(number: Wire, before: Sequence[Wire]) -> Turn:
        made = site.get("body")([*before, *(x.take(number) for x in sources)])
        return Turn(true, made[:kept], made[kept:])

    last, items = repeat(count, true, operands[:kept], turn)
    items = [item.with_length(0, count) for item in items]
    return last + [(x.reversed(0) if is_back else x).moved(0, axis) for x, axis, is_back in layouts("output", items)]
