"""Taking work on small operands out of a group, where broadcasting would repeat it for every row."""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING

from tyval._engine.lower.fusion import Group
from tyval._engine.lower.group_plans import steps_for
from tyval._language.types.scalars import F32, F64

if TYPE_CHECKING:
    from collections.abc import Mapping

    from tyval._engine.lower.fusion import Deferred
    from tyval._engine.lower.graph import Term
    from tyval._language.ir.nodes import Node
    from tyval._language.types.dims import Shape

_FEWEST_REPEATS = 4
FEWEST_ROWS = 20_000
_ADDITIONS_IN_SLOW_STEP = 10


def _is_quiet(node: Node) -> bool:
    """Whether it cannot fail, so that no one can tell when it ran."""
    if node.op.form == "pointwise" and node.attr == "wrap":
        overload = node.op.overload_for(node.type.element)
        return overload is not None and not overload.fails
    is_cast = node.op.name == "cast" and node.attr.overflow != "raise"
    return (node.op.form == "pointwise" or is_cast) and node.type.element in (F32, F64)


def _stretches(shape: Shape, whole: Shape) -> bool:
    """Whether the types alone say that `shape` is repeated to fill `whole`."""
    if shape == whole:
        return False
    pairs = itertools.zip_longest(reversed(shape), reversed(whole), fillvalue=1)
    return any(have == 1 != want for have, want in pairs)


def movable_steps(group: Group) -> list[Deferred]:
    """The quiet steps that use only some of the columns, and are costly or known to be repeated."""
    shape = group.sinks[0].type.shape
    wanted = {s for s in group.steps if s.node.op.is_slow or _stretches(s.node.type.shape, shape)}
    if not wanted:
        return []
    every = sum(1 << at for (data, _, whole), at in group.positions.items() if data.type.has_tensor and not whole)
    columns: dict[Deferred, int] = {}
    for step in group.steps:
        if _is_quiet(step.node):
            used = 0
            for data, valid in (leaf for leaves in step.mapped.values() for leaf in leaves):
                if (at := group.positions.get((data, valid, False))) is not None:
                    used |= every & 1 << at
                elif data.kind == "pending":
                    used |= columns.get(data.payload, every)
            columns[step] = used
    return [step for step, used in columns.items() if used != every and step in wanted]


def fewest_rows(movable: list[Deferred]) -> float:
    """Below this, another pass costs more than it saves. Steps that are cheaper than one maths function need more."""
    saved = sum(_ADDITIONS_IN_SLOW_STEP if step.node.op.is_slow else 1 for step in movable)
    return FEWEST_ROWS * max(1, _ADDITIONS_IN_SLOW_STEP / max(saved, 1))


def worth_moving(group: Group, movable: list[Deferred], shapes: Mapping[Deferred, tuple[int, ...]]) -> tuple[Term, ...]:
    """The small results that the rest of the group reads."""
    rows = max(map(math.prod, shapes.values()))
    if rows < fewest_rows(movable):
        return ()
    small = dict.fromkeys(step for step in movable if math.prod(shapes[step]) * _FEWEST_REPEATS <= rows)
    read = {data for step in group.steps if step not in small for part in step.mapped.values() for data, _ in part}
    return tuple([step.tensors[0] for step in small if step.tensors[0] in read])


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
