"""Costly arms as steps of their own, which the block loop skips or runs on just the rows that take them."""

from __future__ import annotations

import itertools
from collections import Counter
from typing import TYPE_CHECKING

from tyval._engine.lower.graph import Term
from tyval._engine.lower.steps import Special, cost_of, is_slow, pruned, terms_read
from tyval._language.types.scalars import BOOL, is_heap

if TYPE_CHECKING:
    from collections.abc import Container, Sequence

    from tyval._engine.lower.flattening import Flattener
    from tyval._engine.lower.steps import Step

# Nanoseconds for a row.
_WORTH_AN_ARM = 3.0
_SLOW_STEP = 3.0
_NESTED_ARM = 0.2
_MOVING = 0.7

_DEEPEST = 64
_LARGEST_SHARE = 0.5


def with_arms(steps: list[Step], results: Sequence[Term], flat: Flattener, uniform: Container[Term]) -> list[Step]:
    if sum([_dense_cost(step) for step in steps if step[1] in flat.within]) < _WORTH_AN_ARM:
        return steps
    paths: dict[Term | None, list[Term]] = {None: []}
    for mask in set(flat.within.values()):
        paths[mask] = list(flat.masks_around(mask))[: -_DEEPEST - 1 : -1]
    # An arm also needs its mask, but any step that reads a mask from outside lies in that mask's arm.
    last_read = {term: at for at, (*_, live, operands) in enumerate(steps) for term in (*operands, live)}
    last_read |= {mask: at for at, step in enumerate(steps) for mask in paths[flat.within.get(step[1])]
                  if at > last_read.get(mask, -1)}  # fmt: skip
    last_read |= dict.fromkeys(results, len(steps))

    def nest(positions: list[int], depth: int) -> list[Step]:
        def arm_of(position: int) -> Term | None:
            path = paths[flat.within.get(steps[position][1])]
            return path[depth] if depth < len(path) else None

        made: list[Step] = []
        for mask, group in itertools.groupby(positions, arm_of):
            own = list(group)
            if mask is None:
                made += [steps[at] for at in own]
                continue
            inner = nest(own, depth + 1)
            given = [step[1] for step in inner if last_read.get(step[1], -1) > own[-1]]
            inner = pruned(inner, given, flat.optional)
            if (cost := sum(map(_dense_cost, inner))) < _WORTH_AN_ARM:
                made += inner
                continue
            inside = {step[1] for step in inner}
            reads = [term for term in terms_read(inner) if term not in inside and term is not mask]
            moved = 2 + len(given) + sum(term not in uniform for term in reads)
            arm = Special("arm", inner, given, min(_LARGEST_SHARE, 0.9 * cost / (cost + _MOVING * moved)))
            made += [(arm, term, None, ()) for term in given]
            made.append((arm, Term("kernel", BOOL), None, (mask, *reads, *given)))
        return made

    nested = nest(list(range(len(steps))), 0)
    _load_in_arms(nested, results, uniform)
    return nested


def _dense_cost(step: Step) -> float:
    if isinstance(step[0], Special):
        return _NESTED_ARM if step[3] else 0
    return max(cost_of(step), _SLOW_STEP * is_slow(step[0]))


def _load_in_arms(steps: list[Step], results: Sequence[Term], uniform: Container[Term]) -> None:
    """Text takes time to load, so an input that only one arm reads is loaded there, for the rows that take it."""
    readers = Counter(results)
    for own in _lists(steps):
        readers.update(terms_read(step for step in own if not _is_arm(step)).keys())
    private = {t for t, n in readers.items() if n == 1 and t.kind == "input" and is_heap(t.type) and t not in uniform}
    private -= terms_read(step for step in steps if not _is_arm(step)).keys() | set(results)
    for own in _lists(steps) if private else ():
        loaded: dict[Term, Term] = {}
        for at, (routine, target, live, operands) in enumerate(own):
            if _is_arm(own[at]):
                own[at] = routine, target, live, tuple([term for term in operands if term not in private])
            else:
                loaded |= {term: Term("kernel", term.type) for term in private.intersection(operands) - loaded.keys()}
                own[at] = routine, target, live, tuple([loaded.get(term, term) for term in operands])
        own[:0] = [(Special("rows"), rows, None, (source,)) for source, rows in loaded.items()]


def _is_arm(step: Step) -> bool:
    return isinstance(step[0], Special) and step[0].kind == "arm" and bool(step[3])


def _lists(steps: list[Step]) -> list[list[Step]]:
    """These steps, and those of each arm at any depth."""
    found = [steps]
    for own in found:
        found += [step[0].steps for step in own if isinstance(step[0], Special) and _is_arm(step)]
    return found
