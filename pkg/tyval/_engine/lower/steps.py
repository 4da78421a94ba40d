"""The steps of a block plan, and what the passes over them share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from tyval._core.kernels.dispatch import Routine
from tyval._engine.lower.routines import compound
from tyval._language.types.scalars import is_heap

if TYPE_CHECKING:
    from collections.abc import Container, Iterable, Sequence

    from tyval._core.loops.blocks import BlockPlan
    from tyval._engine.lower.graph import Term

_USUAL_TURNS = 4

Step: TypeAlias = "tuple[Routine, Term, Term | None, tuple[Term, ...]]"
"""The routine, its result, the mask of live rows, and the operands.

A step with no operands only reserves a register, for a later step that writes several results.
"""


class Special(Routine):
    """A step that the block loop carries out itself. Its last operands are the `results` of `steps` of its own.

    kind   first operand         gives
    bits   an input of bools     its rows, packed
    rows   an input              its rows, or those of them that the arm around it has picked
    views  an input of views     whether its rows equal the second operand: another such input, or one text
    arm    the mask              the results, in the rows that take the arm
    entry  an input dictionary   the results for each row's entry, and as its target whether that entry is troubled
    code   an input of integers  the same, where each integer is an entry
    """

    def __init__(
        self,
        kind: Literal["bits", "rows", "views", "arm", "entry", "code"],
        steps: Sequence[Step] = (),
        results: Sequence[Term] = (),
        share: float = 0,
        gives_bits: bool = False,
    ) -> None:
        helper = compound("pack_bits" if kind == "arm" else "pick_entries")
        name = {"arm": "arm", "views": "same_views"}.get(kind, f"by_{kind}" if steps else f"load_{kind}")
        super().__init__(name, helper.addresses[0], takes_scalars=kind == "views")
        self.kind, self.steps, self.results = kind, list(steps), list(results)
        self.gives_bits = gives_bits
        """Whether the results, which are bools in its own steps, are packed for the rows."""
        self.share = share
        """Of a block's rows, up to which an arm gathers those that take it."""


class ItemLoop(Routine):
    """A comprehension. `body` is the `Blocks` of its turns, and `cost` that of a row of them."""

    def __init__(self, body: Any, plan: BlockPlan, cell_count: int, stops: bool) -> None:
        from tyval._core.loops.item_loop import KERNEL, pack_loop

        keeps_all = not stops and body.results[0] is body.graph.true
        needs_gil = any(step[0].needs_gil for step in body.once + body.steps)
        super().__init__("each", KERNEL, pack_loop(plan, cell_count, stops, keeps_all), needs_gil=needs_gil, keeps=plan)
        self.body, self.cost = body, _USUAL_TURNS * (len(body.graph.inputs) + sum(map(cost_of, body.steps)))


def terms_read(steps: Iterable[Step]) -> dict[Term, None]:
    """In order, with the masks."""
    return {term: None for _, _, live, operands in steps for term in (*operands, live) if term}


def pruned(steps: list[Step], results: Iterable[Term], optional: Container[Term]) -> list[Step]:
    """Without the steps for `optional` terms that nothing needs."""
    needed: set[Term | None] = set(results)
    kept = []
    for step in reversed(steps):
        if step[1] in needed or step[1] not in optional:
            kept.append(step)
            needed.update(step[3], (step[2],))
    return kept[::-1]


def cost_of(step: Step) -> float:
    """A rough time for a row in nanoseconds, which decides when threads pay and when an arm is worth skipping."""
    routine, target, _, operands = step
    if isinstance(routine, Special) and routine.kind == "views":
        return 1.0
    if not operands:
        return 0
    if isinstance(routine, Special):
        return sum(map(cost_of, routine.steps)) if routine.kind == "arm" else 0.1 + 0.2 * len(routine.results)
    if isinstance(routine, ItemLoop):
        return routine.cost
    if is_heap(target.type) or is_heap(operands[0].type):
        return 8.0
    size = max(target.type.bits, operands[-1].type.bits, operands[0].type.bits) / 64
    return size * (0.6 if is_slow(routine) else 0.06 * len(operands)) * (8 if size > 1 else 1)


def is_slow(routine: Routine) -> bool:
    return routine.instance is not None and routine.instance.cost.is_slow
