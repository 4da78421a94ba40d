"""Logic on packed bools, 64 rows at a time, for plans that read or write Arrow's bits.

All of it comes down to one kernel, an `and` that can negate its operands. So a negation is free, and bools become
bytes only for a kernel that needs them so.
"""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from tyval._engine.lower.graph import Term
from tyval._engine.lower.routines import compound, kernel
from tyval._engine.lower.steps import Special, pruned
from tyval._language.types.scalars import BOOL, F32, F64, I32, I64, U8, U32, U64

if TYPE_CHECKING:
    from collections.abc import Callable, Container, Iterable, Mapping, Sequence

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
_SELECTIONS = {f"select_{word}": word for word in (U32, U64)}
_COMPARISONS = ("eq", "lt", "gt", "le", "ge")
"""As in kernels/tables/bits.c."""
_MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}
_INTEGER_OPPOSITES = {"le": "gt", "ge": "lt"}


def gains_from_native_code(steps: list[Step]) -> bool:
    """It holds bools as bytes, and so is quicker only where it saves a pass between two steps of arithmetic."""
    rows = [step[0].instance.op for step in steps if step[0].instance and step[1].type is not BOOL]
    return sum(op.form == "pointwise" and op.usage is not None for op in rows) > 1


def on_bits(
    steps: list[Step],
    results: Sequence[Term],
    graph: Graph,
    uniform: Container[Term],
    packed_inputs: Iterable[Term],
    packed_outputs: Mapping[int, bool],
) -> tuple[list[Step], list[Term]]:
    """The steps and the results. Each packed one is a new term."""
    uses = Counter([*results, *(term for step in steps for term in step[3])])
    packer = _Packer(graph, uniform, packed_inputs, {step[1] for step in steps if uses[step[1]] == 1}, set(results))
    for step in steps:
        packer.take(step)
    given = [
        packer.output(term, packed_outputs[at]) if at in packed_outputs else packer.unpacked(term)
        for at, term in enumerate(results)
    ]
    return pruned(packer.steps, given, packer.optional), given


class _Packer:
    def __init__(
        self,
        graph: Graph,
        uniform: Container[Term],
        packed_inputs: Iterable[Term],
        read_once: Container[Term],
        results: Container[Term],
    ) -> None:
        self._graph, self._uniform, self._read_once, self._results = graph, uniform, read_once, results
        self._reused: dict[Term, Term] = {}
        """For a selection that is made in place, the term whose register holds it."""
        self.steps: list[Step] = []
        self.optional: set[Term] = set()
        self._bits = {term: _Bits(self._emit(Special("bits"), term)) for term in packed_inputs}
        self._only_packed = set(self._bits)
        self._given: set[Term] = set()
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
        self._comparisons = {
            kernel(name, type_): name for name in (*_COMPARISONS, "ne") for type_ in (U8, U32, I32, I64, F32, F64)
        }

    def take(self, step: Step) -> None:
        routine, target, live, operands = step
        if routine in self._comparisons:
            self._bits[target] = self._compared(self._comparisons[routine], *operands)
            self._only_packed.add(target)
            return
        if isinstance(routine, Special) and routine.kind in ("entry", "code") and self._take_tests(routine, step):
            return
        logic = self._logic.get(routine) if target.type is BOOL else None
        if logic and any(term in self._bits for term in operands):
            self._bits[target] = logic(*map(self._packed, operands))
            self._only_packed.add(target)
            return
        if routine.name in _SELECTIONS and operands[0] in self._bits and self._keep_where(step):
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

    def _take_tests(self, routine: Special, step: Step) -> bool:
        """Work by entry that gives nothing but bools."""
        _, target, _, operands = step
        if {term.type for term in routine.results} != {BOOL}:
            return False
        if operands:
            packing = Special(routine.kind, routine.steps, routine.results, gives_bits=True)
            self._bits |= {term: _Bits(self._emit(packing)) for term in routine.results}
            self._only_packed.update(routine.results)
            words = [self._stored(self._bits[term])[0] for term in routine.results]
            self.steps.append((packing, target, None, (*operands[: -len(words)], *words)))
        return True

    def _keep_where(self, step: Step) -> bool:
        """A selection of which one side is the same in all rows, as under a null."""
        routine, target, _, (condition, kept, other) = step
        where = self._bits[condition]
        if kept in self._uniform:
            where, kept, other = ~where, other, kept
        if kept in self._uniform or other not in self._uniform or where.words is None:
            return False
        name = "keep_where"
        if kept in self._read_once and target in self._read_once and target in self._results:
            # Then the step before writes straight into the result, and only the rows that change are written twice.
            name, self._reused[target], target = "fill_where", kept, Term("kernel", BOOL)
        keep = compound(f"{name}_{_SELECTIONS[routine.name]}", bytes([where.is_negated]), takes_scalars=True)
        self.steps.append((keep, target, None, (where.words, kept, other)))
        return True

    def _compared(self, name: str, x: Term, y: Term) -> _Bits:
        if x in self._uniform:
            name, x, y = _MIRRORED.get(name, name), y, x
        opposite = "eq" if name == "ne" else _INTEGER_OPPOSITES.get(name) if x.type.kind == "integer" else None
        params = bytes([_COMPARISONS.index(opposite or name), y in self._uniform])
        routine = compound(f"compare_to_bits_{x.type}", params, takes_scalars=True)
        return _Bits(self._emit(routine, x, y), opposite is not None)

    def unpacked(self, term: Term) -> Term:
        if term in self._only_packed:
            self._only_packed.remove(term)
            words, is_negated = self._stored(self._bits[term])
            self._emit(compound("unpack_bits", bytes([is_negated])), words, target=term)
        return self._reused.get(term, term)

    def output(self, term: Term, is_inverted: bool) -> Term:
        words, is_negated = self._stored(~self._packed(term) if is_inverted else self._packed(term))
        if not is_negated and words not in self._given:
            self._given.add(words)
            return words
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
