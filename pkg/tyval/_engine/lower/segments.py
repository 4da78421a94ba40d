"""A program cut into segments, each of which knows the inputs that it reads and the outputs that need it."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any, NamedTuple

from tyval._engine.lower.expand import Scope
from tyval._engine.lower.graph import Term, flatten
from tyval._engine.lower.plans import open_entry
from tyval._engine.lower.scalar_plan import Assembler, Frame
from tyval._language.ir.walk import operands
from tyval._language.types.leaves import leaf_types

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from tyval._core.loops.scalar import ScalarPlan
    from tyval._engine.lower.context import Context
    from tyval._engine.lower.effort import Effort
    from tyval._language.ir.nodes import Node


class Segments(NamedTuple):
    """Sets of segments are masks, with a bit for each."""

    plan: ScalarPlan
    entries: list[int]
    fed_by_input: list[int]
    needed_by_output: list[int]


def lower_segments(context: Context, effort: Effort) -> Segments:
    """Every input may be None, and no slot is reused, so that values last from one run to the next."""
    declared = context.declared.main
    nullable = [True] * len(declared.body.params)
    expander, main, arguments, dims = open_entry(context, effort, declared, nullable, has_masks=True)
    body = main.body
    graph = expander.graph
    scope = Scope(dict(zip(body.params, arguments, strict=True)), dims)
    named = {*body.results, *(binding.value for binding in context.module.bindings)}
    made_by: dict[Term, Node] = {}
    for node in body.nodes:
        before = len(graph.body.terms)
        leaves = expander.node(node, scope)
        effort.spend(2 + len(leaves) // 8)
        scope.values[node] = expander.fuser.force(leaves) if node in named else leaves
        made_by.update(dict.fromkeys(graph.body.terms[before:], node))
    results = [expander.value(result, scope) for result in body.results]
    expander.fuser.settle([], 0)
    graph.finish([term for leaves in results for term in flatten(leaves)])
    context.meter(graph, is_entry=True)
    terms = graph.body.terms

    reads = {term: 1 << position for position, leaves in enumerate(arguments) for term in flatten(leaves)}
    for _, group in itertools.groupby(terms, made_by.get):
        # A scan's loop fills a store that other terms of its node make and read, so they go stale together.
        own = list(group)
        for together in [own] if any(term.kind == "loop" for term in own) else [[term] for term in own]:
            mask = 0
            for used in itertools.chain.from_iterable(map(_uses, together)):
                mask |= reads.get(used, 0)
            reads.update({value: mask for term in together for value in (term, *term.results)})

    # An output needs the terms that it uses, and those that must run because it mentions their node.
    mentions: dict[Node, int] = {}
    needs: dict[Term, int] = {}
    for position, (result, leaves) in enumerate(zip(body.results, results, strict=True)):
        _include(mentions, [result], bit := 1 << position)
        _include(needs, flatten(leaves), bit)
    for node in reversed(body.nodes):
        _include(mentions, operands(node), mentions.get(node, 0))
    for term in reversed(terms):
        mask = 0 if not term.must_run else mentions.get(made_by[term], 0) if term in made_by else -1
        for value in term, *term.results:
            mask = _union(mask, needs.get(value, 0))
        _include(needs, (term, *_uses(term)), mask)

    assembler = Assembler()
    frame = Frame(assembler, graph, reuses_slots=False)
    entries, fed, needed = [], [0] * len(body.params), [0] * len(body.results)
    for index, (masks, segment) in enumerate(itertools.groupby(terms, lambda term: (reads[term], needs[term]))):
        entries.append(len(assembler.code))
        frame.block(list(segment))
        assembler.add("halt")
        for mask, sets in zip(masks, (fed, needed), strict=True):
            for position in _bits(mask & (1 << len(sets)) - 1):
                sets[position] |= 1 << index
    frame.close()
    outputs = [
        (*leaf, type_)
        for result, leaves in zip(declared.body.results, results, strict=True)
        for leaf, type_ in zip(leaves, leaf_types(result.type), strict=True)
    ]
    inputs = [leaf for leaves in arguments for leaf in leaves]
    plan = assembler.plan(frame, expander.callees.lower_all(), context.module.source, inputs, outputs)
    return Segments(plan, entries, fed, needed)


def _union(first: int, second: int) -> int:
    """With thousands of outputs masks are long, so equal ones are shared."""
    return first if not second or first is second else first | second if first else second


def _include(masks: dict[Any, int], keys: Iterable[Any], mask: int) -> None:
    for key in keys:
        masks[key] = _union(masks.get(key, 0), mask)


def _uses(term: Term) -> Iterator[Term]:
    pending = [term]
    while pending:
        inner = pending.pop()
        yield from inner.args + inner.shown
        for block in inner.blocks:
            yield from filter(None, block.results)
            pending += block.terms


def _bits(mask: int) -> Iterator[int]:
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1
