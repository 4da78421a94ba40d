"""A graph to a block plan: branches become masks and selections, and registers are reused."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, TypeAlias

from tyval._core.loops.blocks import BlockPlan
from tyval._core.values.value import describe
from tyval._engine.lower.chains import merge_chains
from tyval._engine.lower.graph import Block, Graph, Term
from tyval._engine.lower.metering import kernel_work
from tyval._engine.lower.routines import kernel, word_of
from tyval._engine.lower.scalar_plan import scalar_plan
from tyval._language.types.scalars import BOOL, is_heap

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from tyval._base.errors import Source
    from tyval._core.kernels.dispatch import Routine
    from tyval._language.types.base import Type

Step: TypeAlias = "tuple[Routine, Term, Term | None, tuple[Term, ...]]"
"""The routine, its result, the mask of live rows, and the operands.

A step with no operands only reserves a register, for a later step that writes several results.
"""

REGISTER_BYTES = 32 * 1024
"""What the registers that a block works on may take, so that they stay in the first-level cache."""
MOST_ROWS = 4096
_FEWEST_ROWS = 256
_ROW_WORK = 40
_SCRATCH_BYTES = 4 * 2**20


class _NeedsRows(Exception):
    """The graph has a call or a loop."""


class _Flattener:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.steps: list[Step] = []
        self.aliases: dict[Term, Term] = {}
        self.can_fail = False

    def emit(self, name: str, *operands: Term) -> Term:
        self.steps.append((kernel(name, BOOL), made := Term("kernel", BOOL), None, operands))
        return made

    def block(self, block: Block, live: Callable[[], Term | None]) -> None:
        aliases = self.aliases
        for term in block.terms:
            args = tuple([aliases.get(arg, arg) for arg in term.args]) if aliases else term.args
            if term.kind == "kernel":
                self.can_fail |= term.must_run
                self.steps.append((term.payload, term, live() if term.is_masked else None, args))
            elif term.kind == "branch":
                self.branch(term, args[0], live)
            else:
                raise _NeedsRows

    def branch(self, term: Term, condition: Term, live: Callable[[], Term | None]) -> None:
        # A mask is computed only if some step of the arm can fail or raise a flag.
        def narrowed(holds: Term) -> Term:
            return holds if (outer := live()) is None else self.emit("bitand", outer, holds)

        then, otherwise = term.blocks
        self.block(then, functools.cache(lambda: narrowed(condition)))
        self.block(otherwise, functools.cache(lambda: narrowed(self.emit("invert", condition))))
        for result, *sides in zip(term.results, then.results, otherwise.results, strict=True):
            yes, no = (side and self.aliases.get(side, side) for side in sides)
            if yes is None or no is None:
                only = yes or no
                assert only is not None
                self.aliases[result] = only
                only.uses += result.uses - 1
            elif no is self.graph.false:
                self.steps.append((kernel("bitand", BOOL), result, None, (condition, yes)))
            elif yes is self.graph.true:
                self.steps.append((kernel("bitor", BOOL), result, None, (condition, no)))
            else:
                select = kernel("select", word_of(result.type))
                self.steps.append((select, result, None, (condition, yes, no)))


class Blocks:
    """The steps of a graph that runs on columns. `steps` is None if it has to run row by row."""

    def __init__(self, graph: Graph, is_column: Sequence[bool]) -> None:
        self.graph, self.is_column = graph, is_column
        self.uniform = {term for term, column in zip(graph.inputs, is_column, strict=True) if not column}
        self.once: list[Step] = []
        self.unmerged: list[Step] = []
        self.steps: list[Step] | None = None
        self.results = [result for result in graph.body.results if result is not None]
        flattener = _Flattener(graph)
        self.can_fail = True
        try:
            flattener.block(graph.body, lambda: None)
        except _NeedsRows:
            return
        self.can_fail = flattener.can_fail
        self.results = [flattener.aliases.get(result, result) for result in self.results]
        uniform, varying = self.uniform, []
        for step in flattener.steps:
            routine, target, live, operands = step
            # A binder that fails for dead rows only sends the block to the scalar loop, which does not reach it.
            is_uniform = live is None or live in uniform or routine.is_binder
            for operand in operands:
                if operand.kind == "const":
                    uniform.add(operand)
                elif operand not in uniform:
                    is_uniform = False
            # What a kernel allocates lasts for one block only.
            if is_uniform and (routine.is_binder or not is_heap(target.type)):
                uniform.add(target)
                self.once.append(step if live in uniform else (routine, target, None, operands))
            else:
                varying.append(step)
        self.unmerged = varying
        self.steps = merge_chains(varying, uniform, self.results)

    def plan(self, callees: list[Graph], output_types: Sequence[Type], source: Source | None) -> BlockPlan:
        graph, steps = self.graph, self.steps or []
        results = self.results if self.steps is not None else []
        constants = [t for step in self.once + steps for t in (*step[3], step[2]) if t and t.kind == "const"]
        constants = list(dict.fromkeys(constants + [result for result in results if result.kind == "const"]))
        registers = {term: index for index, term in enumerate(graph.inputs + constants)}
        sizes = [0] * len(registers)

        def new_register(size: int) -> int:
            sizes.append(size)
            return len(sizes) - 1

        # Chains and native loops read one copy of a scalar; other kernels need it repeated.
        last_use: dict[Term, int] = {}
        for position, (routine, _, live, operands) in enumerate(steps):
            for term in operands if live is None else (*operands, live):
                if term not in self.uniform or not routine.takes_scalars:
                    last_use[term] = position
        last_use.update(dict.fromkeys(results, len(steps)))
        for term, index in registers.items():
            # A failing block is replayed from the registers, so every column that matters is loaded.
            if term in last_use or (term.uses and term.kind == "input" and self.is_column[index]):
                sizes[index] = describe(term.type).size
        pinned_bytes = sum(sizes[len(graph.inputs) :])

        descriptors = [describe(type_) for type_ in output_types]
        homes = [new_register(descriptor.size) for descriptor in descriptors]
        for result, home in zip(results, homes, strict=False):
            if result not in self.uniform:
                registers.setdefault(result, home)
        for _, target, _, _ in self.once:
            registers[target] = new_register(describe(target.type).size)
        before = len(sizes)
        free: dict[int, list[int]] = {}
        cost = 0.05 * len(graph.inputs)
        for position, (routine, target, live, operands) in enumerate(steps):
            size = describe(target.type).size
            if target not in registers:
                spare = free.get(size)
                registers[target] = spare.pop() if spare else new_register(size)
            for term in {*operands, live or target, target}:
                if last_use.get(term, position) == position and registers[term] >= before:
                    free.setdefault(sizes[registers[term]], []).append(registers[term])
            cost += _cost(routine, target, operands) if operands else 0

        working_bytes = sum(sizes[before:]) + pinned_bytes + sum(descriptor.size for descriptor in descriptors)
        rows = MOST_ROWS
        while (rows > _FEWEST_ROWS and rows * working_bytes > REGISTER_BYTES) or (
            rows > 16 and rows * sum(sizes) > _SCRATCH_BYTES
        ):
            rows //= 2
        return BlockPlan(
            [
                (routine, registers[target], -1 if live is None else registers[live], [registers[x] for x in operands])
                for routine, target, live, operands in self.once + steps
                if operands
            ],
            len(self.once),
            [(describe(term.type), column) for term, column in zip(graph.inputs, self.is_column, strict=True)],
            [(term.payload, describe(term.type)) for term in constants],
            [
                (registers[results[index]] if results else home, home, descriptor)
                for index, (home, descriptor) in enumerate(zip(homes, descriptors, strict=True))
            ],
            sizes,
            rows=rows,
            cost=cost if self.steps is not None else 1000.0,
            row_by_row=self.steps is None,
            can_fail=self.can_fail,
            make_scalar=lambda: scalar_plan(graph, callees, source),
            block_work=graph.work and sum(kernel_work(r, t.type, args, True) for r, t, _, args in self.unmerged),
            row_work=graph.work and _ROW_WORK + graph.work + 5 * len(graph.inputs),
        )


def _cost(routine: Routine, target: Term, operands: tuple[Term, ...]) -> float:
    """A rough time for a row in nanoseconds, which decides when threads pay."""
    if is_heap(target.type) or is_heap(operands[0].type):
        return 8.0
    size = max(target.type.bits, operands[0].type.bits) / 64
    is_slow = routine.instance is not None and routine.instance.cost.is_slow
    return size * (0.6 if is_slow else 0.06 * len(operands)) * (8 if size > 1 else 1)
