"""Tests for equality that read an input as Arrow's views, so that it need not be loaded."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._engine.lower.graph import Term
from tyval._engine.lower.routines import kernel
from tyval._engine.lower.steps import Special
from tyval._language.types.scalars import BOOL, BYTES, STR

if TYPE_CHECKING:
    from collections.abc import Container

    from tyval._engine.lower.flattening import Flattener
    from tyval._engine.lower.steps import Step


def on_views(steps: list[Step], flat: Flattener, uniform: Container[Term], viewed: Container[Term]) -> list[Step]:
    """The tests leave their arms and come first, since they are cheap and safe in any row."""
    are_negated = {kernel(name, type_): name == "ne" for name in ("eq", "ne") for type_ in (STR, BYTES)}
    tests: list[Step] = []
    others = []
    for step in steps:
        routine, target, _, operands = step
        columns = [term for term in operands if term not in uniform] if routine in are_negated else []
        if not columns or not all(term in viewed for term in columns):
            others.append(step)
            continue
        flat.within.pop(target, None)
        are_equal = Term("kernel", BOOL) if are_negated[routine] else target
        tests.append((Special("views"), are_equal, None, operands if operands[0] is columns[0] else operands[::-1]))
        if are_equal is not target:
            tests.append((kernel("invert", BOOL), target, None, (are_equal,)))
    return tests + others
