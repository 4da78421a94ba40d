"""Taking costly work on small operands out of a group, where broadcasting would repeat it for every row."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from tyval.lower.fusion import Group
from tyval.lower.plans import steps_for
from tyval.lower.routines import COSTLY_OPERATIONS
from tyval.types.scalars import F32, F64

if TYPE_CHECKING:
    from collections.abc import Mapping

    from tyval.lower.fusion import Deferred
    from tyval.lower.graph import Term

_FEWEST_REPEATS = 4
_FEWEST_ROWS = 20_000
"""Below this, another pass costs more than it saves."""


def movable_steps(group: Group) -> list[Deferred]:
    """The costly steps that use only some of the columns, and can neither fail nor raise a flag on the way."""
    if not any(step.node.op.name in COSTLY_OPERATIONS for step in group.steps):
        return []
    every = sum(1 << at for (data, _, whole), at in group.positions.items() if data.type.has_tensor and not whole)
    columns: dict[Deferred, int] = {}
    for step in group.steps:
        if step.node.op.form == "pointwise" and step.node.type.element in (F32, F64):
            used = 0
            for data, valid in (leaf for leaves in step.mapped.values() for leaf in leaves):
                if (at := group.positions.get((data, valid, False))) is not None:
                    used |= every & 1 << at
                elif data.kind == "pending":
                    used |= columns.get(data.payload, every)
            columns[step] = used
    return [step for step, used in columns.items() if used != every and step.node.op.name in COSTLY_OPERATIONS]


def worth_moving(movable: list[Deferred], shapes: Mapping[Deferred, tuple[int, ...]]) -> tuple[Term, ...]:
    rows = max(map(math.prod, shapes.values()))
    small = (step for step in movable if math.prod(shapes[step]) * _FEWEST_REPEATS <= rows)
    return tuple([step.tensors[0] for step in small]) if rows >= _FEWEST_ROWS else ()


def split(group: Group, moved: tuple[Term, ...]) -> tuple[Group, Group]:
    """The group that makes `moved`, and the group for the rest, which takes them after the other arguments."""
    first, rest = Group(list(moved)), Group(group.sinks, group.reduction, group.total)
    first.positions, first.steps = group.positions, steps_for(group, moved)
    rest.positions = dict(group.positions)
    rest.positions.update(
        {(term, term.payload.valid, False): at for at, term in enumerate(moved, len(group.positions))}
    )
    rest.steps, rest.outputs = group.steps, group.outputs
    rest.steps = steps_for(rest, group.sinks)
    return first, rest
