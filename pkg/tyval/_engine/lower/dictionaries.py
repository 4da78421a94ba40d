"""Work that depends on nothing but one dictionary, moved to a step that does it once for each entry.

That step knows only the conditions that follow from the entry, so it may run work in vain, or fail where no row would.
It therefore reports nothing. In the place of each masked step a check stays behind, under the step's own mask, and
sends the live rows of an entry that failed or raised a flag to the scalar loop.
"""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

from tyval._engine.lower.graph import Term
from tyval._engine.lower.routines import compound, kernel
from tyval._engine.lower.steps import ItemLoop, Special, cost_of, is_slow, pruned, terms_read
from tyval._language.types.scalars import BOOL, JSON, U8, U16, is_heap

if TYPE_CHECKING:
    from collections.abc import Container, Iterable, Sequence

    from tyval._engine.lower.flattening import Flattener
    from tyval._engine.lower.steps import Step

_WORTH_A_TABLE = 1.0


def by_entry(
    steps: list[Step], results: Sequence[Term], flat: Flattener, uniform: Container[Term], coded: Container[Term]
) -> list[Step]:
    """`coded` are the inputs that come as dictionaries. Small integers, as enums are, serve as their own codes."""
    for source in flat.graph.inputs:
        if source not in uniform and (source in coded or source.type in (U8, U16)) and flat.graph.effort.can_spare():
            flat.graph.effort.spend(len(steps) // 16)
            work = _EntryWork(source, steps, flat, uniform)
            own = [step for step in steps if step[1] in work.moved]
            makes_text = any(is_heap(term.type) for _, target, _, operands in own for term in (target, operands[0]))
            is_costly = any(is_slow(step[0]) for step in own) or sum(map(cost_of, own)) > _WORTH_A_TABLE
            if makes_text or (is_costly and source in coded):
                steps = work.replace(steps, results, source in coded)
    return steps


class _EntryWork:
    def __init__(self, source: Term, steps: list[Step], flat: Flattener, uniform: Container[Term]) -> None:
        self.source, self.flat, self.uniform = source, flat, uniform
        self.steps: list[Step] = []
        """With those that use no column at all, and with masks of their own."""
        self.moved: set[Term] = {source}
        self._known = {source}
        self._masks: dict[tuple[Term, ...], Term | None] = {(): None}
        self._needs: dict[Term, set[Term]] = {}
        """The conditions without which a reference may point anywhere."""
        self._parts: dict[Term, list[Term]] = {}
        """For a conjunction that does not follow from the entry, those of its parts that do."""
        self._mixed: set[Term] = set()
        """The bools that rest on known ones otherwise than as a conjunction, and so may imply more than their parts."""
        for step in steps:
            if step[3] and not isinstance(step[0], Special | ItemLoop) and all(map(self._is_known, step[3])):
                self._take(step)
            if step[1].type is BOOL and step[1] not in self._known:
                self._follow(step)
        self.moved.remove(source)

    def _is_known(self, term: Term) -> bool:
        return term in self._known or term in self.uniform

    def _follow(self, step: Step) -> None:
        routine, target, _, operands = step
        if routine is kernel("bitand", BOOL):
            self._parts[target] = self._known_parts(operands)
        elif any(term in self._known or self._parts.get(term) for term in operands):
            self._mixed.add(target)
        if not self._mixed.isdisjoint(operands):
            self._mixed.add(target)

    def _known_parts(self, conditions: Iterable[Term]) -> list[Term]:
        parts = ([term] if self._is_known(term) else self._parts.get(term, []) for term in conditions)
        return list(dict.fromkeys(itertools.chain(*parts)))

    def _needs_of(self, term: Term) -> set[Term]:
        is_null = term.kind == "const" and term.payload is None and is_heap(term.type)
        return {term} if is_null else self._needs.get(term, set())

    def _take(self, step: Step) -> None:
        routine, target, live, operands = step
        around = self.flat.conditions(live)
        # A member that is missing must not be read, and such a condition may be all that says it is there.
        if any(term.type is JSON for term in operands) and not self._mixed.isdisjoint(around):
            return
        conditions = tuple(self._known_parts(around))
        needs = set[Term]().union(*map(self._needs_of, operands))
        if target.kind == "result":
            # A selection follows no reference, and takes its first one only where its condition holds.
            needs = self._needs_of(operands[1]) - {operands[0]} | self._needs_of(operands[-1])
        elif not needs.issubset(conditions):
            return
        if is_heap(target.type):
            self._needs[target] = needs.union(conditions)
        self._known.add(target)
        self.steps.append((routine, target, self._mask_for(conditions), operands))
        if not self.moved.isdisjoint(operands):
            self.moved.add(target)

    def _mask_for(self, conditions: tuple[Term, ...]) -> Term | None:
        for at in reversed(range(len(conditions))):
            if conditions[at:] not in self._masks:
                mask, outer = conditions[at], self._masks[conditions[at + 1 :]]
                if outer is not None:
                    mask = Term("kernel", BOOL)
                    self.steps.append((kernel("bitand", BOOL), mask, None, (outer, conditions[at])))
                self._masks[conditions[at:]] = mask
        return self._masks[conditions]

    def replace(self, steps: list[Step], results: Sequence[Term], is_dictionary: bool) -> list[Step]:
        flat, troubled = self.flat, Term("kernel", BOOL)
        must_run = [step[1] for step in steps if step[1] in self.moved and step[1].must_run]
        troubled.must_run = any(step[1].must_run for step in self.steps)
        rest: list[Step] = []
        checked: set[Term | None] = set()
        for step in steps:
            _, target, live, _ = step
            if target not in self.moved:
                rest.append(step)
            elif troubled.must_run and target.is_masked and not {None, live} & checked:
                checked.add(live)
                rest.append((compound("check_entries"), check := Term("kernel", BOOL), live, (troubled,)))
                check.must_run = True
                flat.within |= {} if live is None else {check: live}

        # What is left of an arm may be costly enough to need its mask.
        arms = {mask for step in rest for mask in flat.masks_around(flat.within.get(step[1]))}
        flat.optional |= {step[1] for step in self.steps if not step[1].must_run}
        wanted = terms_read(pruned(rest, [*results, *arms], flat.optional)).keys() | {*results, *arms}
        given = [step[1] for step in steps if step[1] in self.moved and step[1] in wanted]
        inner = pruned(self.steps, [*given, *must_run], {step[1] for step in self.steps})
        made = Special("entry" if is_dictionary else "code", inner, given)
        shared = [term for term in terms_read(inner) if term in self.uniform]
        flat.optional -= set(given)
        for term in given:
            flat.within.pop(term, None)
        reserved: list[Step] = [(made, term, None, ()) for term in given]
        return [*reserved, (made, troubled, None, (self.source, *shared, *given)), *rest]
