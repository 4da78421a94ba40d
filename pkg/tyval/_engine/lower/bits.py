"""Logic on packed bools, 64 rows at a time, for plans that read or write Arrow's bits.

All of it comes down to one kernel, an `and` that can negate its operands. So a negation is free, and bools become
bytes only for a kernel that needs them so.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from tyval._engine.lower.graph import Term
from tyval._engine.lower.routines import compound, kernel
from tyval._engine.lower.steps import Special, pruned
from tyval._language.types.scalars import BOOL, U8, U32, U64

if TYPE_CHECKING:
    from collections.abc import Callable, Container, Iterable, Sequence

    from tyval._core.kernels.dispatch import Routine
    from tyval._engine.lower.graph import Graph
    from tyval._engine.lower.steps import Step


class _Bits(NamedTuple):
    """Without `words`, it is false in every row, or if negated true."""

    words: Term | None
    is_negated: bool = False

    def __invert__(self) -> _Bits:
        return _Bits(self.words, not self.is_negated)


_FALSE = _Bits(None)


def on_bits(
    steps: list[Step],
    results: Sequence[Term],
    graph: Graph,
    uniform: Container[Term],
    packed_inputs: Iterable[Term],
    packed_outputs: Container[int],
) -> tuple[list[Step], list[Term]]:
    """The steps and the results. Each packed one is a new term."""
    packer = _Packer(graph, uniform, packed_inputs)
    for step in steps:
        packer.take(step)
    given = [packer.output(term) if at in packed_outputs else packer.unpacked(term) for at, term in enumerate(results)]
    return pruned(packer.steps, given, packer.optional), given


class _Packer:
    def __init__(self, graph: Graph, uniform: Container[Term], packed_inputs: Iterable[Term]) -> None:
        self._graph, self._uniform = graph, uniform
        self.steps: list[Step] = []
        self.optional: set[Term] = set()
        self._bits = {term: _Bits(self._emit(Special("bits"), term)) for term in packed_inputs}
        self._only_packed = set(self._bits)
        self._negations: dict[Term, Term] = {}
        self._conjunctions: dict[frozenset[_Bits], _Bits] = {}
        both, either = self._both, self._either
        self._logic: dict[Routine, Callable[..., _Bits]] = {
            kernel("invert", BOOL): _Bits.__invert__,
            kernel("bitand", BOOL): both,
            kernel("bitor", BOOL): either,
            kernel("bitxor", BOOL): lambda x, y: either(both(x, ~y), both(~x, y)),
            kernel("select", U8): lambda c, x, y: (
                either(c, y) if x == ~_FALSE else either(~c, x) if y == ~_FALSE else either(both(c, x), both(~c, y))
            ),
        }
        self._selections = {kernel("select", word): f"keep_where_{word}" for word in (U32, U64)}

    def take(self, step: Step) -> None:
        routine, target, live, operands = step
        logic = self._logic.get(routine) if target.type is BOOL else None
        if logic and any(term in self._bits for term in operands):
            self._bits[target] = logic(*map(self._packed, operands))
            self._only_packed.add(target)
            return
        if routine in self._selections and operands[0] in self._bits and self._keep_where(step):
            return
        if logic:
            self.optional.add(target)
            if len(operands) == 1:
                self._negations[target] = operands[0]
        # The step for a dictionary reads its input where it lies.
        for term in (*operands[isinstance(routine, Special) and routine.kind == "entry" :], live):
            if term is not None:
                self.unpacked(term)
        self.steps.append(step)

    def _keep_where(self, step: Step) -> bool:
        """A selection of which one side is the same in all rows, as under a null."""
        routine, target, _, (condition, kept, other) = step
        where = self._bits[condition]
        if kept in self._uniform:
            where, kept, other = ~where, other, kept
        if kept in self._uniform or other not in self._uniform or where.words is None:
            return False
        keep = compound(self._selections[routine], bytes([where.is_negated]), takes_scalars=True)
        self.steps.append((keep, target, None, (where.words, kept, other)))
        return True

    def unpacked(self, term: Term) -> Term:
        if term in self._only_packed:
            self._only_packed.remove(term)
            words, is_negated = self._stored(self._bits[term])
            self._emit(compound("unpack_bits", bytes([is_negated])), words, target=term)
        return term

    def output(self, term: Term) -> Term:
        words, is_negated = self._stored(self._packed(term))
        return self._emit(compound("and_bits", bytes([is_negated] * 2)), words, words)

    def _packed(self, term: Term) -> _Bits:
        if term.kind == "const":
            return _Bits(None, bool(term.payload))
        if term in self._negations:
            return ~self._packed(self._negations[term])
        if term not in self._bits:
            self._bits[term] = _Bits(self._emit(compound("pack_bits"), term))
        return self._bits[term]

    def _stored(self, bits: _Bits) -> tuple[Term, bool]:
        return bits.words or self._emit(compound("pack_bits"), self._graph.false), bits.is_negated

    def _both(self, x: _Bits, y: _Bits) -> _Bits:
        if _FALSE in (x, y) or x == ~y:
            return _FALSE
        if x.words is None or y.words is None or x == y:
            return y if x.words is None else x
        if (key := frozenset((x, y))) not in self._conjunctions:
            routine = compound("and_bits", bytes([x.is_negated, y.is_negated]))
            self._conjunctions[key] = _Bits(self._emit(routine, x.words, y.words))
        return self._conjunctions[key]

    def _either(self, x: _Bits, y: _Bits) -> _Bits:
        return ~self._both(~x, ~y)

    def _emit(self, routine: Routine, *operands: Term, target: Term | None = None) -> Term:
        self.optional.add(made := target or Term("kernel", BOOL))
        self.steps.append((routine, made, None, operands))
        return made
