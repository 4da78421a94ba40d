"""A comprehension as a step of a block plan. Its body becomes a graph whose rows are the turns."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, NamedTuple

from tyval._engine.lower.cells import is_read
from tyval._engine.lower.graph import Block, Graph, Term

if TYPE_CHECKING:
    from collections.abc import Container, Iterator, Mapping


class Body(NamedTuple):
    graph: Graph
    is_column: list[bool]
    aliases: dict[Term, Term]
    """For each term that the body takes from outside, or reads of a cell by the index, the input in its place."""
    cells: list[Term]
    captured: list[Term]


def _terms_in(block: Block) -> Iterator[Term]:
    for term in block.terms:
        yield term
        for inner in term.blocks:
            yield from _terms_in(inner)


def body_of(each: Term, outer: Graph, aliases: Mapping[Term, Term], uniform: Container[Term]) -> Body:
    """`cells` and `captured` are the terms of the outer graph that the inputs after the index come from."""
    index, terms = each.payload.counter, list(_terms_in(each.blocks[0]))
    own = {index, *terms, *(result for term in terms for result in term.results)}
    own.update(term.payload.counter for term in terms if term.kind == "each")
    reads = {term: None for term in terms if is_read(term) and term.args[1] is index and term.args[0] not in own}
    used = [arg for term in terms if term not in reads for arg in term.args]
    used += [result for term in (each, *terms) for block in term.blocks for result in block.results if result]
    captured = list({term: None for term in used if term not in own and term.kind != "const"})

    graph = copy.copy(outer)
    graph.inputs, graph.body = [], each.blocks[0]
    inputs = {term: graph.input(term.type) for term in (index, *reads, *captured)}
    for term in inputs.values():
        term.uses = 1
    inputs[index].uses = index in used
    cells, captured = ([aliases.get(t, t) for t in found] for found in ([read.args[0] for read in reads], captured))
    is_column = [True] * (1 + len(cells)) + [term not in uniform for term in captured]
    return Body(graph, is_column, inputs, cells, captured)
