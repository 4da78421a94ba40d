"""A graph and its callees to a scalar plan: jumps, frames, and slots that are reused."""

from __future__ import annotations

import functools
from collections import Counter
from typing import TYPE_CHECKING, Any

from tyval._base.headroom import with_headroom
from tyval._core.loops.scalar import COMMON, OPCODES, ScalarPlan
from tyval._core.values.value import describe
from tyval._engine.lower.failures import explain
from tyval._engine.lower.graph import Block, Graph, Leaves, Term, unflatten
from tyval._engine.lower.list_tables import at_run_time, has_table
from tyval._language.types.scalars import HOST, I64, is_heap

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from tyval._base.errors import Source
    from tyval._language.types.base import Type

_OUTGOING = 1 << 28
"""Stands for the start of a callee's frame until the size of the caller's is known."""
_SEARCHES_WITHOUT_TABLE = 64


def scalar_plan(
    graph: Graph,
    callees: list[Graph],
    source: Source | None,
    inputs: Leaves | None = None,
    outputs: Sequence[tuple[Term, Term | None, Type]] | None = None,
    places: Sequence[int] | None = None,
) -> ScalarPlan:
    """By default every input and result of the graph is a port of its own.

    With `places`, each input leaf lies that far below the frame, where other plans read it too. Its validity follows.
    """

    def assemble() -> ScalarPlan:
        assembler = Assembler()
        frame = Frame(assembler, graph)
        if places is not None:
            frame.take_inputs_from(inputs or [], places)
        frame.block(graph.body.terms)
        assembler.add("halt")
        frame.close()
        return assembler.plan(frame, callees, source, inputs, outputs)

    return with_headroom(assemble)


class Assembler:
    """The code, constants and failure sites of all the functions of a plan."""

    def __init__(self) -> None:
        self.code: list[list[Any]] = []
        self.constants: dict[Term, int] = {}
        self.sites: dict[int, tuple[Any, list[Any], Callable[[], Any] | None]] = {}
        self.frame_slots = 1
        self.calls: list[tuple[list[Any], Graph]] = []

    def add(self, name: str, target: int = 0, first: Any = 0, second: Any = 0, extra: Any = None) -> list[Any]:
        self.code.append(made := [OPCODES[name], target, first, second, extra])
        return made

    def land(self, jump: list[Any]) -> None:
        jump[1] = len(self.code)

    def plan(
        self,
        main: Frame,
        callees: list[Graph],
        source: Source | None,
        inputs: Leaves | None,
        outputs: Sequence[tuple[Term, Term | None, Type]] | None,
    ) -> ScalarPlan:
        entries = {}
        for callee in callees:
            entries[callee] = len(self.code)
            frame = Frame(self, callee)
            frame.tail(callee.body.terms, callee.body.results)
            frame.close()
        for instruction, callee in self.calls:
            instruction[1] = entries[callee]
        graph = main.graph
        if outputs is None:
            outputs = [(result, None, result.type) for result in graph.body.results if result is not None]
        inputs = inputs or [(term, None) for term in graph.inputs]
        ports = [main.port(data, valid, graph.logical_inputs.get(data)) for data, valid in inputs]
        results = [main.port(*output) for output in outputs]
        constants = [(term.payload, describe(term.type)) for term in self.constants]
        explainer = functools.partial(explain, source)
        return ScalarPlan(
            self.code, constants, ports, results, self.frame_slots, self.sites, explainer, graph.first_failure
        )


class Frame:
    """Emits one function. Jumps go forward, so a slot is free once its last use in the text has passed."""

    def __init__(self, assembler: Assembler, graph: Graph, reuses_slots: bool = True) -> None:
        self.assembler, self.graph, self.reuses_slots = assembler, graph, reuses_slots
        self.add = assembler.add
        self.slots = {term: slot for slot, term in enumerate(graph.inputs)}
        self.size = len(graph.inputs)
        self.free: list[int] = []
        self.remaining: dict[Term, int] = {}
        self.borrowed: set[Term] = set()
        """Terms that are computed straight into a slot that is another's."""
        self.loops: list[list[Term]] = []
        """For each open loop, what was born just outside it and has had its last use, but for later turns."""
        self.loop_depth: dict[Term, int] = {}
        self.start = len(assembler.code)
        self.widest_call = 0
        self.put_off: dict[int, tuple[Any, list[Any]]] = {}
        self.search_counts: dict[Term, int] = {}
        """For a search of a list that a loop does not change, the slot that counts its runs. Its table's follows."""

    def take_inputs_from(self, inputs: Leaves, places: Sequence[int]) -> None:
        self.slots, self.size = {}, 0
        for (data, valid), place in zip(inputs, places, strict=True):
            self.slots[data] = COMMON + place
            if valid is not None:
                self.slots.setdefault(valid, COMMON + place + 1)
        self.borrowed.update(self.slots)

    def close(self) -> None:
        """Place the callees' frames after this one, with a slot between for the way back."""
        for instruction in self.assembler.code[self.start :] if self.widest_call else ():
            if instruction[0] == OPCODES["call"]:
                instruction[2] = self.size + 1
            elif instruction[1] >= _OUTGOING:
                instruction[1] += self.size + 1 - _OUTGOING
        self.assembler.frame_slots = max(self.assembler.frame_slots, self.size + self.widest_call)

    def operand(self, term: Term) -> int:
        if term.kind != "const":
            return self.slots[term]
        constants = self.assembler.constants
        return ~constants.setdefault(term, len(constants))

    def port(self, data: Term, valid: Term | None, type_: Type | None = None) -> tuple[int, int | None, Any]:
        return self.operand(data), None if valid is None else self.operand(valid), describe(type_ or data.type)

    def define(self, term: Term) -> int:
        if term not in self.slots:
            self.slots[term] = self.free.pop() if self.free else self.fresh()
        if self.loops:
            self.loop_depth[term] = len(self.loops)
        return self.slots[term]

    def fresh(self, count: int = 1) -> int:
        self.size += count
        return self.size - count

    def used(self, terms: Iterable[Term | None]) -> None:
        for term in terms:
            if term is not None and term.kind != "const":
                self.remaining[term] = left = self.remaining.get(term, term.uses) - 1
                if left <= 0:
                    self.retire(term)

    def retire(self, term: Term) -> None:
        if term in self.borrowed or not self.reuses_slots:
            return
        depth = self.loop_depth.get(term, 0)
        if depth < len(self.loops):
            self.loops[depth].append(term)
            return
        if term.type.has_tensor:
            self.add("release", self.slots[term])
        self.free.append(self.slots[term])

    def compute_into(self, term: Term | None, slot: int) -> None:
        if term is not None and term.kind == "kernel" and term.uses == 1:
            self.slots[term] = slot
            self.borrowed.add(term)

    def move(self, target: int, term: Term) -> None:
        if (source := self.operand(term)) != target:
            self.add(_move_for(term.type), target, source)

    def move_together(self, moves: Iterable[tuple[int, Term | None]]) -> None:
        """Moves whose targets may be one another's sources."""
        pending = {to: (self.operand(term), term.type) for to, term in moves if term and self.operand(term) != to}
        readers = Counter(source for source, _ in pending.values())

        def follow(target: int) -> None:
            """Each move may free its source for the next."""
            while target in pending and not readers[target]:
                source, type_ = pending.pop(target)
                self.add(_move_for(type_), target, source)
                readers[source] -= 1
                target = source

        for target in list(pending):
            follow(target)
        # What is left goes round in cycles.
        for target in list(pending):
            if target in pending:
                source, type_ = pending[target]
                self.add(_move_for(type_), spare := self.fresh(), source)
                pending[target] = spare, type_
                readers[source] -= 1
                follow(source)

    def site(self, term: Term, operands: Sequence[Term] = ()) -> None:
        shown = [(self.operand(operand), None, describe(operand.type)) for operand in operands]
        # Where slots last between runs, only some of the code may have run.
        can_catch_up = self.graph.put_off_at and self.reuses_slots
        put_off = functools.partial(self._put_off, term.moment) if can_catch_up else None
        self.assembler.sites[len(self.assembler.code)] = (term.site, len(term.shown)), shown, put_off

    def _put_off(self, moment: int) -> tuple[Any, list[Any]]:
        """Its operands are all still in their slots, since a group that is yet to run takes each of them."""
        if moment not in self.put_off:
            assert self.graph.put_off_at is not None
            work, leaves = self.graph.put_off_at(moment)
            self.put_off[moment] = work, [self.port(*leaf) for leaf in leaves]
        return self.put_off[moment]

    def block(self, terms: Sequence[Term], tail: Term | None = None) -> None:
        """Emit the terms. `tail` is one that follows them, and that the caller emits."""
        for position, term in enumerate(terms):
            if term.kind == "call":
                self._prepare_call(terms, position)
        for position, term in enumerate(terms, 1):
            if term.kind != "kernel":
                getattr(self, f"_{term.kind}")(term)
                for result in term.results:
                    if not result.uses:
                        self.retire(result)
            elif not _jumps_itself(term, terms[position] if position < len(terms) else tail):
                self._kernel(term)

    def _prepare_call(self, terms: Sequence[Term], position: int) -> None:
        slots = {arg: _OUTGOING + index for index, arg in enumerate(terms[position].args)}
        while position and terms[position - 1].kind == "kernel":
            position -= 1
            if terms[position] in slots:
                self.compute_into(terms[position], slots[terms[position]])

    def _kernel(self, term: Term) -> None:
        operands = [self.operand(arg) for arg in term.args]
        target, name = self.define(term), term.payload.name
        if name in OPCODES:
            if term.must_run:
                self.site(term, term.args + term.shown)
            self.add(name, target, *operands)
        else:
            found = self._search_by_table(term, target) if term in self.search_counts else None
            self.site(term, term.args + term.shown)
            self.add("kernel", target, operands, describe(term.type), term.payload)
            if found:
                self.assembler.land(found)
        self.used(term.args + term.shown)
        if not term.uses:
            self.retire(term)

    def _count_searches(self, block: Block) -> None:
        """Before a loop, and before its state has slots."""
        for term in block.terms if self.graph.searches else ():
            for inner in term.blocks:
                self._count_searches(inner)
            is_new = term in self.graph.searches and term not in self.search_counts and has_table(term.args[2].type)
            if is_new and all(cell in self.slots for cell in term.args[:2]):
                self.search_counts[term] = self.fresh(2)
                self.move(self.search_counts[term], self.graph.const(0, I64))

    def _search_by_table(self, term: Term, target: int) -> list[Any]:
        """Once it has run often enough to pay for one. Gives the jump over the plain search, which must follow."""
        count, table = self.search_counts[term], self.search_counts[term] + 1
        most, (index, find) = self.graph.const(_SEARCHES_WITHOUT_TABLE, I64), at_run_time(term.args[2].type)
        self.add("tally", count, self.operand(self.graph.true))
        plain = self.add("jump_unless_ge_i64", 0, count, self.operand(most), True)
        made = self.add("jump_unless_eq_i64", 0, count, self.operand(most), True)
        self.site(term, term.args)
        self.add("kernel", table, [self.operand(cell) for cell in term.args[:2]], describe(HOST), index)
        self.assembler.land(made)
        self.site(term, term.args[2:])
        self.add("kernel", target, [self.operand(term.args[2]), table], describe(I64), find)
        found = self.add("jump")
        self.assembler.land(plain)
        return found

    def _host(self, term: Term) -> None:
        function, nullable_args, nullable_results = term.payload
        arguments = [self.port(*leaf) for leaf in unflatten(term.args, nullable_args)]
        for result in term.results:
            self.define(result)
        self.site(term)
        self.add(
            "host", 0, arguments, [self.port(*leaf) for leaf in unflatten(term.results, nullable_results)], function
        )
        self.used(term.args)

    def _shared(self, term: Term) -> None:
        (key, nullable), (work,) = term.payload, term.blocks
        slots = [self.define(result) for result in term.results]
        ports = [self.port(*leaf) for leaf in unflatten(term.results, nullable)]
        self.site(term)
        known = self.add("recall", 0, [], ports, key)
        self.block(work.terms)
        self.move_together(zip(slots, work.results, strict=True))
        self.used(work.results)
        self.add("remember", 0, [], ports, key)
        self.assembler.land(known)

    def _note(self, term: Term) -> None:
        step, nullable, types = term.payload
        leaves = zip(unflatten(term.args, nullable), types, strict=True)
        self.add("note", 0, [self.port(*leaf, type_) for leaf, type_ in leaves], [], step)
        self.used(term.args)

    def _call(self, term: Term) -> None:
        for index, arg in enumerate(term.args):
            self.move(_OUTGOING + index, arg)
        self.used(term.args)
        self.widest_call = max(self.widest_call, len(term.args) + 1)
        if len(term.results) > 1:
            self.slots.update(zip(term.results, range(self.fresh(len(term.results)), self.size), strict=True))
        first = [self.define(result) for result in term.results][0]  # noqa: RUF015 - each needs defining
        self.site(term)
        self.assembler.calls.append((self.add("call", 0, 0, first), term.payload))

    def _jump_unless(self, condition: Term) -> list[Any]:
        if condition in self.slots:
            jump = self.add("jump_unless", 0, self.operand(condition))
            self.used([condition])
        else:
            operands = [self.operand(arg) for arg in condition.args]
            jump = self.add(f"jump_unless_{condition.payload.name}", 0, operands[0], operands[-1], True)
            self.used(condition.args)
        return jump

    def _branch(self, term: Term) -> None:
        skip = self._jump_unless(term.args[0])
        slots = [self.define(result) for result in term.results]
        for arm in term.blocks:
            if arm.terms:
                if (last := arm.terms[-1]) in arm.results:
                    self.compute_into(last, slots[arm.results.index(last)])
                self.block(arm.terms)
            for result, slot in zip(arm.results, slots, strict=True):
                if result is not None:
                    self.move(slot, result)
            self.used(arm.results)
            has_else = arm is term.blocks[0] and (term.blocks[1].terms or any(term.blocks[1].results))
            leave = self.add("jump") if has_else else skip
            self.assembler.land(skip)
            if not has_else:
                break
            skip = leave

    def _loop(self, term: Term) -> None:
        (count, *initial), index, (body,) = term.args, term.payload, term.blocks
        self._count_searches(body)
        slots = [self.define(carried) for carried in term.results]
        for slot, value in zip(slots, initial, strict=True):
            self.move(slot, value)
        self.used(initial)
        self.slots[index] = self.fresh()
        self.borrowed.add(index)
        self.move(self.slots[index], self.graph.const(0, I64))
        leave = self.add("jump_unless_lt_i64", 0, self.slots[index], self.operand(count), True)
        top = len(self.assembler.code)
        self.loops.append([])
        self.block(body.terms)
        self.move_together(zip(slots, body.results, strict=True))
        self.used([*body.results, count])
        self.site(term)
        self.add("next_turn", top, self.slots[index], self.operand(count))
        self.assembler.land(leave)
        for outer in self.loops.pop():
            self.retire(outer)

    def _each(self, term: Term) -> None:
        (count,), (index, stops), (body,) = term.args, term.payload, term.blocks
        self._count_searches(body)
        zero, keep = self.graph.const(0, I64), body.results[0]
        given = [
            (self.define(result), value) for result, value in zip(term.results, body.results, strict=True) if value
        ]
        tallies = [pair for pair, result in zip(given, term.results, strict=True) if result.type is I64 and result.uses]
        cells = [
            (*pair, result.type) for pair, result in zip(given, term.results, strict=True) if result.type is not I64
        ]
        for slot, _ in tallies:
            self.move(slot, zero)
        for slot, _, type_ in cells:
            self.site(term)
            self.add("collect", slot, self.operand(count), keep is self.graph.true, describe(type_))
        self.slots[index] = self.fresh()
        self.borrowed.add(index)
        self.move(self.slots[index], zero)
        exits = [self.add("jump_unless_lt_i64", 0, self.slots[index], self.operand(count), True)]
        top = len(self.assembler.code)
        self.loops.append([])
        self.block(body.terms)
        for slot, truth in tallies:
            self.add("tally", slot, self.operand(truth))
        assert keep is not None
        skip = self.add("jump_unless", 0, self.operand(keep)) if cells and keep is not self.graph.true else None
        for slot, value, _ in cells:
            self.site(term)
            self.add("append", slot, self.operand(value))
        if skip:
            self.assembler.land(skip)
        if stops:
            exits.append(self.add("jump_if", 0, self.operand(keep)))
        self.used([*body.results, count])
        self.site(term)
        self.add("next_turn", top, self.slots[index], self.operand(count))
        for jump in exits:
            self.assembler.land(jump)
        for outer in self.loops.pop():
            self.retire(outer)

    def tail(self, terms: Sequence[Term], results: Sequence[Term | None]) -> None:
        """Emit terms that end a function, so that a call among the last of them can take over the frame."""
        last = terms[-1] if terms else None
        if last is not None and last.kind == "branch":
            self.block(terms[:-1], last)
            skip = self._jump_unless(last.args[0])
            for arm in last.blocks:
                self.tail(arm.terms, last.through(arm, results))
                if arm is last.blocks[0]:
                    self.assembler.land(skip)
        elif last is not None and last.is_call_giving(results):
            self.block(terms[:-1])
            self.size = max(self.size, len(last.args))
            self.move_together(enumerate(last.args))
            self.site(last)
            self.assembler.calls.append((self.add("repeat"), last.payload))
        else:
            self.block(terms)
            self._return(results)

    def _return(self, results: Sequence[Term | None]) -> None:
        if len(results) == 1 and results[0] and _move_for(results[0].type) == "move_word":
            self.add("return_word", 0, self.operand(results[0]))
            return
        for index, result in enumerate(results):
            if result is not None:
                self.add("result", index, self.operand(result), OPCODES[_move_for(result.type)])
        self.add("return")


def _jumps_itself(term: Term, after: Term | None) -> bool:
    """Whether a comparison is only the condition of the branch after it, and has an opcode that does both."""
    return (
        after is not None
        and after.kind == "branch"
        and after.args[0] is term
        and term.uses == 1
        and f"jump_unless_{term.payload.name}" in OPCODES
    )


def _move_for(type_: Type) -> str:
    return "move_reference" if is_heap(type_) else "move_wide" if type_.bits > 64 else "move_word"
