"""A graph as one list of steps: both arms of a branch run, under masks, and a selection joins them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._engine.lower.graph import Block, Graph, Term
from tyval._engine.lower.routines import compound, kernel, word_of
from tyval._language.types.scalars import BOOL

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from tyval._core.kernels.dispatch import Routine
    from tyval._engine.lower.steps import Step


class NeedsRows(Exception):
    """The graph has a call or a loop."""


class Flattener:
    """`lower_each` gives the routine and the operands of a comprehension's step."""

    def __init__(
        self,
        graph: Graph,
        aliases: dict[Term, Term],
        lower_each: Callable[[Term, dict[Term, Term]], tuple[Routine, list[Term]]],
    ) -> None:
        self.graph, self._lower_each = graph, lower_each
        self.steps: list[Step] = []
        self.aliases = aliases
        self.can_fail = False
        self.optional: set[Term] = set()
        """The terms, such as masks, that are computed only if some step needs them."""
        self.within: dict[Term, Term] = {}
        """For a step's target inside an arm, the mask of the rows that take the arm."""
        self.narrowing: dict[Term, tuple[Term | None, Term]] = {}
        """For a mask, the one around it and the condition that it adds."""
        self._masks: dict[tuple[Term | None, Term, bool], Term] = {}

    def block(self, block: Block, live: Term | None) -> None:
        aliases = self.aliases
        for term in block.terms:
            args = tuple([aliases.get(arg, arg) for arg in term.args]) if aliases else term.args
            if term in aliases:
                continue
            if term.kind == "kernel":
                self.can_fail |= term.must_run
                routine = term.payload
                if len(args) == 1 and args[0].kind == "input" and (check := _check_of(routine)):
                    routine, aliases[term] = check, args[0]
                self.add((routine, term, live if term.is_masked else None, args), live)
            elif term.kind == "branch":
                self.branch(term, args[0], live)
            elif term.kind == "each":
                self.each(term, args[0], live)
            else:
                raise NeedsRows

    def each(self, term: Term, count: Term, live: Term | None) -> None:
        (routine, operands), (tally, *others) = self._lower_each(term, self.aliases), term.results
        self.can_fail = tally.must_run = tally.is_masked = True
        for result in others:
            self.add((routine, result, None, ()), live)
        self.add((routine, tally, live, (count, *operands, *others)), live)

    def add(self, step: Step, arm: Term | None) -> Term:
        self.steps.append(step)
        if arm is not None:
            self.within[step[1]] = arm
        return step[1]

    def branch(self, term: Term, condition: Term, live: Term | None) -> None:
        for arm, holds in zip(term.blocks, (True, False), strict=True):
            if arm.terms:
                self.block(arm, self._narrowed(live, condition, holds))
        then, otherwise = term.blocks
        for result, *sides in zip(term.results, then.results, otherwise.results, strict=True):
            yes, no = (side and self.aliases.get(side, side) for side in sides)
            if yes is None or no is None:
                only = yes or no
                assert only is not None
                self.aliases[result] = only
                only.uses += result.uses - 1
            elif no is self.graph.false:
                self.add((kernel("bitand", BOOL), result, None, (condition, yes)), live)
            elif yes is self.graph.true:
                self.add((kernel("bitor", BOOL), result, None, (condition, no)), live)
            else:
                self.add((kernel("select", word_of(result.type)), result, None, (condition, yes, no)), live)

    def masks_around(self, mask: Term | None) -> Iterator[Term]:
        """This one first."""
        while mask is not None:
            yield mask
            mask = self.narrowing[mask][0]

    def conditions(self, mask: Term | None) -> list[Term]:
        """The bools that all hold where the mask does."""
        return [self.narrowing[each][1] for each in self.masks_around(mask)]

    def _narrowed(self, outer: Term | None, condition: Term, holds: bool) -> Term:
        if outer is not None and holds and condition in self.conditions(outer):
            return outer
        if (key := (outer, condition, holds)) not in self._masks:
            own = condition if holds else self._optional("invert", (condition,), outer)
            self._masks[key] = mask = own if outer is None else self._optional("bitand", (outer, own), outer)
            self.narrowing[mask] = outer, own
        return self._masks[key]

    def _optional(self, name: str, operands: tuple[Term, ...], arm: Term | None) -> Term:
        self.optional.add(made := Term("kernel", BOOL))
        return self.add((kernel(name, BOOL), made, None, operands), arm)


def _check_of(routine: Routine) -> Routine | None:
    """What can stand in for a kernel that gives its operand back, so that a column is not copied."""
    overload = routine.instance and routine.instance.overload
    return compound(overload.only_checks, routine.held[0]) if overload and overload.only_checks else None


def with_safe_divisors(steps: list[Step], flat: Flattener, uniform: set[Term]) -> list[Step]:
    """Integer division takes its slow way for a block with a zero divisor, as dead rows often have. They get a 1."""
    made: list[Step] = []
    for routine, target, live, operands in steps:
        divides = routine.instance is not None and routine.instance.op.pole == 1 and target.type.kind == "integer"
        if divides and live is not None and operands[1] not in uniform:
            safe = Term("kernel", operands[1].type)
            choices = live, operands[1], flat.graph.const(1, safe.type)
            uniform.add(choices[-1])
            flat.within[safe] = live
            made.append((kernel("select", word_of(safe.type)), safe, None, choices))
            made.append((routine, target, live, (operands[0], safe, *operands[2:])))
        else:
            made.append((routine, target, live, operands))
    return made
