"""A graph to a block plan: the passes over its steps, and the registers that they use."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from tyval._core.loops.blocks import BlockPlan
from tyval._core.values.value import describe
from tyval._engine.lower.arms import with_arms
from tyval._engine.lower.bits import on_bits
from tyval._engine.lower.chains import merge_chains
from tyval._engine.lower.dictionaries import by_entry
from tyval._engine.lower.flattening import Flattener, NeedsRows, with_safe_divisors
from tyval._engine.lower.list_tables import with_tables
from tyval._engine.lower.metering import kernel_work
from tyval._engine.lower.scalar_plan import scalar_plan
from tyval._engine.lower.steps import ItemLoop, Special, cost_of, pruned, terms_read
from tyval._engine.lower.views import on_views
from tyval._language.types.scalars import JSON, is_heap

if TYPE_CHECKING:
    from collections.abc import Collection, Container, Mapping, Sequence

    from tyval._base.errors import Source
    from tyval._core.kernels.dispatch import Routine
    from tyval._engine.lower.graph import Graph, Term
    from tyval._engine.lower.steps import Step
    from tyval._language.types.base import Type

REGISTER_BYTES = 32 * 1024
"""What the registers that a block works on may take, so that they stay in the first-level cache."""
MOST_ROWS = 4096
_FEWEST_ROWS = 256
_ROW_WORK = 40
_BODY_EFFORT = 20
_SCRATCH_BYTES = 4 * 2**20
_SCRATCH_SIZE = 6


class Encodings(NamedTuple):
    """The positions of the inputs and outputs that a plan takes or gives otherwise than as plain rows."""

    packed_inputs: Collection[int] = ()
    coded_inputs: Collection[int] = ()
    packed_outputs: Mapping[int, bool] = {}
    """With whether each is stored as its negation."""
    viewed_inputs: Collection[int] = ()


class Blocks:
    """The steps of a graph that runs on columns. `steps` is None if it has to run row by row.

    The body of a comprehension comes with the `aliases` of its inputs, and has none but kernels for steps.
    """

    def __init__(
        self,
        graph: Graph,
        is_column: Sequence[bool],
        encodings: Encodings | None = None,
        aliases: dict[Term, Term] | None = None,
    ) -> None:
        self.graph, self.is_column, self.encodings = graph, is_column, Encodings()
        self.uniform = {term for term, column in zip(graph.inputs, is_column, strict=True) if not column}
        self.once: list[Step] = []
        self.unmerged: list[Step] = []
        self.steps: list[Step] | None = None
        self.results = [result for result in graph.body.results if result is not None]
        self.can_fail, self._work = True, 0.0
        flat = Flattener(graph, aliases or {}, self._item_loop)
        try:
            flat.block(graph.body, None)
        except NeedsRows:
            return
        self.can_fail, self.encodings = flat.can_fail, encodings or self.encodings
        self.results = [flat.aliases.get(result, result) for result in self.results]
        if JSON in [step[1].type for step in flat.steps]:
            from tyval._engine.lower.json_text import with_scans

            flat.steps = with_scans(flat, self.results)
        steps = self._varying(with_tables(flat.steps, graph.searches, self.uniform) if graph.searches else flat.steps)
        self._work = graph.work and sum(kernel_work(r, t.type, args, True) for r, t, _, args in steps if args)
        coded = {graph.inputs[at] for at in self.encodings.coded_inputs}
        steps = steps if aliases else by_entry(steps, self.results, flat, self.uniform, coded)
        if viewed := {graph.inputs[at] for at in self.encodings.viewed_inputs}:
            steps = on_views(steps, flat, self.uniform, viewed)
        if flat.within:
            steps = with_safe_divisors(steps, flat, self.uniform) if flat.can_fail else steps
            steps = steps if aliases else with_arms(steps, self.results, flat, self.uniform)
        self.unmerged = pruned(steps, self.results, flat.optional) if flat.optional else steps
        self.steps = self._merged(self.unmerged, self.results)

    def _item_loop(self, each: Term, aliases: dict[Term, Term]) -> tuple[Routine, list[Term]]:
        from tyval._engine.lower.item_loops import body_of

        body = body_of(each, self.graph, aliases, self.uniform)
        self.graph.effort.spend(_BODY_EFFORT + len(body.aliases))
        blocks = Blocks(body.graph, body.is_column, aliases=body.aliases)
        if blocks.steps is None:
            raise NeedsRows
        plan = blocks.plan([], [result.type for result in blocks.results], None)
        return ItemLoop(blocks, plan, len(body.cells), each.payload.stops), body.cells + body.captured

    @property
    def has_bits(self) -> bool:
        return bool(self.encodings.packed_inputs or self.encodings.packed_outputs)

    def _varying(self, steps: list[Step]) -> list[Step]:
        """The others are put in `once`."""
        uniform, varying = self.uniform, []
        for step in steps:
            routine, target, live, operands = step
            # A binder that fails for dead rows only sends the block to the scalar loop, which does not reach it.
            is_uniform = bool(operands) and (live is None or live in uniform or routine.is_binder)
            for operand in operands:
                if operand.kind == "const":
                    uniform.add(operand)
                elif operand not in uniform:
                    is_uniform = False
            # What a kernel allocates lasts for one block only.
            if is_uniform and (routine.is_binder or not (is_heap(target.type) or isinstance(routine, ItemLoop))):
                uniform.add(target)
                self.once.append(step if live in uniform else (routine, target, None, operands))
            else:
                varying.append(step)
        return varying

    def _merged(self, steps: list[Step], results: Sequence[Term]) -> list[Step]:
        for routine, _, _, operands in steps:
            if operands and isinstance(routine, Special):
                routine.steps = self._merged(routine.steps, routine.results)
        return merge_chains(steps, self.uniform, results)

    def plan(self, callees: list[Graph], output_types: Sequence[Type], source: Source | None) -> BlockPlan:
        graph, steps, (packed_inputs, _, packed_outputs, _) = self.graph, self.steps or [], self.encodings
        results = self.results if self.steps is not None else []
        if self.has_bits:
            packed = [graph.inputs[at] for at in packed_inputs]
            steps, results = on_bits(steps, results, graph, self.uniform, packed, packed_outputs)
        constants = [term for term in terms_read(self.once + steps) | dict.fromkeys(results) if term.kind == "const"]
        registers = {term: index for index, term in enumerate(graph.inputs + constants)}
        file = _Registers(len(registers), self.uniform | set(constants))
        sizes = file.sizes

        # Chains and native loops read one copy of a scalar; other kernels need it repeated.
        repeated = {*results, *terms_read(step for step in steps if not step[0].takes_scalars)}
        repeated.update(live for _, _, live, _ in steps if live)
        for term, index in registers.items():
            # A failing row is replayed from the registers, so every column that matters has one.
            if term in repeated or (term.uses and term.kind == "input" and self.is_column[index]):
                sizes[index] = describe(term.type).size
        pinned_bytes = sum(sizes[len(graph.inputs) :])

        descriptors = [describe(type_) for type_ in output_types]
        homes = [file.new(descriptor.size) for descriptor in descriptors]
        for result, home in zip(results, homes, strict=False):
            if result not in file.uniform:
                registers.setdefault(result, home)
        for _, target, _, _ in self.once:
            registers[target] = file.new(describe(target.type).size)
        file.inputs, file.shared = registers, {term: registers[term] for term in file.uniform if term in registers}
        file.place(self.once, registers, ())
        uniform_steps = len(file.steps)
        file.place(steps, registers, results)

        working_bytes = sum(sizes[at] for at in file.reused) + pinned_bytes + sum(sizes[at] for at in homes)
        # Steps on bits, on codes or on an arm's few rows are so short that long blocks gain more than the cache does.
        is_on_bits = self.has_bits and not any(is_heap(term.type) for term in registers)
        is_nested = any(span for _, span, *_ in file.special.values())
        rows, budget = MOST_ROWS, REGISTER_BYTES * (8 if is_nested else 4 if is_on_bits else 1)
        while (rows > _FEWEST_ROWS and rows * working_bytes > budget) or (
            rows > 16 and rows * sum(sizes) > _SCRATCH_BYTES
        ):
            rows //= 2
        # A column that several steps read should stay in the cache too, if the blocks are still long enough.
        readers = Counter(term for _, _, _, operands in steps for term in set(operands) if term.kind == "input")
        reread_bytes = sum(sizes[registers[term]] for term, count in readers.items() if count > 1)
        if rows > 2 * _FEWEST_ROWS and rows * (working_bytes + reread_bytes) > budget:
            rows //= 2
        loaded = self._loaded(steps, results)
        return BlockPlan(
            file.steps,
            uniform_steps,
            [
                (describe(term.type), column, column and bool(sizes[index]) and term not in loaded)
                for index, (term, column) in enumerate(zip(graph.inputs, self.is_column, strict=True))
            ],
            [(term.payload, describe(term.type)) for term in constants],
            [
                (
                    registers[results[at]] if results else home,
                    home,
                    of,
                    at in packed_outputs,
                    packed_outputs.get(at, False),
                )
                for at, (home, of) in enumerate(zip(homes, descriptors, strict=True))
            ],
            sizes,
            special=file.special,
            rows=rows,
            cost=0.05 * len(graph.inputs) + sum(map(cost_of, steps)) if self.steps is not None else 1000.0,
            row_by_row=self.steps is None,
            can_fail=self.can_fail,
            make_scalar=lambda: scalar_plan(graph, callees, source),
            block_work=self._work,
            row_work=graph.work and _ROW_WORK + graph.work + 5 * len(graph.inputs),
        )

    def _loaded(self, steps: list[Step], results: Sequence[Term]) -> Container[Term]:
        """The inputs that are loaded for each block. Steps read the others where they lie, and so does a replay."""
        if self.steps is None:
            return self.graph.inputs
        found = {*results}
        for routine, _, live, operands in steps:
            if isinstance(routine, Special) and routine.kind == "views":
                continue
            found.update(operands[isinstance(routine, Special) and routine.kind in ("bits", "entry") :])
            found.update(() if live is None else (live,))
        return found - {step[1] for step in steps}


class _Registers:
    """Gives each term a register, and writes the steps as the block loop takes them."""

    def __init__(self, count: int, uniform: set[Term]) -> None:
        self.sizes, self.uniform = [0] * count, uniform
        self.inputs: dict[Term, int] = {}
        self.shared: dict[Term, int] = {}
        self.reused: set[int] = set()
        self.steps: list[tuple[Routine, int, int, list[int], bool]] = []
        self.special: dict[int, tuple[str, int, int, float, bool, bool]] = {}
        self._free: dict[int, list[int]] = {}

    def new(self, size: int) -> int:
        self.sizes.append(size)
        return len(self.sizes) - 1

    def _reusable(self, size: int) -> int:
        spare = self._free.get(size)
        self.reused.add(register := spare.pop() if spare else self.new(size))
        return register

    def place(self, steps: list[Step], registers: dict[Term, int], results: Sequence[Term]) -> None:
        last_use = {term: at for at, (_, _, live, operands) in enumerate(steps) for term in (*operands, live)}
        last_use.update(dict.fromkeys(results, len(steps)))
        for position, step in enumerate(steps):
            routine, target, live, operands = step
            if target not in registers:
                registers[target] = self._reusable(describe(target.type).size)
            if operands and isinstance(routine, Special):
                self._place_special(routine, step, registers)
            elif operands:
                mask = -1 if live is None else registers[live]
                self.steps.append((routine, registers[target], mask, [registers[x] for x in operands], target.must_run))
            for term in {*operands, live or target, target}:
                if last_use.get(term, position) == position and registers.get(term) in self.reused:
                    self._free.setdefault(self.sizes[registers[term]], []).append(registers[term])

    def _place_special(self, routine: Special, step: Step, outer: dict[Term, int]) -> None:
        """Its own steps take and give values through registers that are never reused, since they are redirected."""
        _, target, _, (first, *others) = step
        position, operands = len(self.steps), [self.inputs.get(first, -1)]
        paired = list(routine.results)
        if routine.kind == "arm":
            paired = [first, *(term for term in others if term not in self.uniform)]
            operands = [self.new(_SCRATCH_SIZE)]
        inner = {term: self.new(describe(term.type).size) for term in (first, *paired) if routine.steps}
        if routine.kind == "views":
            operands.append(self.inputs[others[0]])
        elif routine.kind in ("entry", "code"):
            operands += self.new(_SCRATCH_SIZE), inner[first]
        outside = others[len(others) - len(paired) :] if routine.gives_bits else paired
        operands += [at for own, term in zip(paired, outside, strict=True) for at in (outer[term], inner[own])]
        self.steps.append((routine, outer[target], -1, operands, target.must_run))
        shared = {term: self.shared[term] for term in others if term in self.uniform}
        self.place(routine.steps, shared | inner, routine.results)
        reads = len(paired) - len(routine.results) * (routine.kind == "arm")
        gives_references = any(is_heap(term.type) for term in routine.results)
        span = len(self.steps) - position - 1
        self.special[position] = routine.kind, span, reads, routine.share, gives_references, routine.gives_bits
