"""Runs of a block plan's steps as single vectorised loops, which are kernels like any other."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from tyval._core.kernels import dispatch
from tyval._core.kernels.dispatch import Routine
from tyval._core.values.value import describe
from tyval._engine.native.arithmetic import Inliner, inliner
from tyval._engine.native.code import Code, Module, Operand, element_of, stored_as
from tyval._engine.native.forking import LOADING

if TYPE_CHECKING:
    from collections.abc import Container

    from tyval._engine.lower.block_plan import Blocks
    from tyval._engine.lower.graph import Term
    from tyval._engine.lower.steps import Step

_LONGEST_RUN = 256
_VECTOR_BYTES = {"baseline": 16, "avx2": 32, "avx512": 64}
_VECTORS_PER_TURN = 2


class _Run(NamedTuple):
    steps: list[tuple[Step, Inliner]]
    reads: list[Term]
    writes: list[Term]


def fuse_steps(blocks: Blocks) -> list[Step] | None:
    """The plan's steps with native loops among them; None if no loop would do the work of more than one kernel."""
    parts = _group(blocks.unmerged)
    needed = set(blocks.results)
    runs: dict[int, _Run] = {}
    for position, part in reversed(list(enumerate(parts))):
        steps = [step for step, _ in part] if isinstance(part, list) else [part]
        made = {target: None for _, target, _, _ in steps}
        reads = {
            term: None for _, _, live, operands in steps for term in (*operands, live) if term and term not in made
        }
        if isinstance(part, list):
            varying = [term for term in reads if term.kind != "const"]
            writes = [target for target in made if target in needed] or [steps[-1][1]]
            runs[position] = _Run(part, varying, writes)
        needed.update(reads)
    if not runs:
        return None
    with LOADING:
        from tyval._engine.native.jit import MachineCode

    module = Module()
    for position, run in runs.items():
        _write_kernel(module, f"loop{position}", run, blocks.uniform)
    code = MachineCode(module.text(), module.keeps, optimises=False)
    fused: list[Step] = []
    for position, part in enumerate(parts):
        if not isinstance(part, list):
            fused.append(part)
            continue
        run = runs[position]
        names = " ".join(routine.name for (routine, *_), _ in run.steps)
        routine = Routine(f"native[{names}]", code.address(f"loop{position}"), keeps=code, takes_scalars=True)
        # A kernel has one result, so the others are written through operands.
        fused += [(routine, target, None, ()) for target in run.writes[1:]]
        fused.append((routine, run.writes[0], None, (*run.reads, *run.writes[1:])))
    return fused


def _group(steps: list[Step]) -> list[Step | list[tuple[Step, Inliner]]]:
    """A step that can be written out waits for others, until a kernel needs one of their results."""
    parts: list[Step | list[tuple[Step, Inliner]]] = []
    waiting: dict[Term, tuple[Step, Inliner]] = {}

    def flush() -> None:
        run = list(waiting.values())
        has_constant = any(term.kind == "const" for (_, _, _, operands), _ in run for term in operands)
        parts.extend([run] if len(run) > 1 or has_constant else [step for step, _ in run])
        waiting.clear()

    for step in steps:
        routine, target, live, operands = step
        write = inliner(routine, operands, target.type, on_vectors=True)
        if len(waiting) >= _LONGEST_RUN or (write is None and any(term in waiting for term in (*operands, live))):
            flush()
        if write is None:
            parts.append(step)
        else:
            waiting[target] = step, write
    flush()
    return parts


class _Turn(Code):
    """One turn of a loop. What its live lanes meet is gathered by flag, with 0 for failure."""

    def __init__(self, module: Module, width: int, mark: str) -> None:
        super().__init__(module, width)
        self.mark = mark
        """The type of a lane's mark. As a bit it would be packed and unpacked in every turn."""
        self.live: Operand | None = None
        self.met: dict[int, Operand] = {}

    def fail_if(self, condition: Operand) -> None:
        self.flag_if(condition, 0)

    def flag_if(self, condition: Operand, flag: int) -> None:
        condition = self.convert("sext", condition, self.mark)
        if self.live is not None:
            condition = self.binary("and", condition, self.convert("sext", self.live, self.mark))
        self.met[flag] = self.binary("or", self.met[flag], condition) if flag in self.met else condition


def _write_kernel(module: Module, name: str, run: _Run, uniform: Container[Term]) -> None:
    scalar = Code(module)
    scalar.line(
        f"define i32 @{name}(i64 %n, ptr %out, ptr %in, ptr %live, ptr %params, ptr %context) nounwind "
        '"prefer-vector-width"="512" "min-legal-vector-width"="512" {\nstart:'
    )
    pointers = {run.writes[0]: "%out"}
    for index, term in enumerate([*run.reads, *run.writes[1:]]):
        pointers[term] = scalar.assign(f"load ptr, ptr {scalar.offset('%in', 'ptr', index)}")
    scalars = {term: scalar.load(pointers[term], term.type) for term in run.reads if term in uniform}
    widest = max(describe(term.type).size for term in [*pointers, *(step[1] for step, _ in run.steps)])
    width = min(64, _VECTORS_PER_TURN * _VECTOR_BYTES[dispatch.current_level()] // widest)

    done, before, failed = "0", "start", "false"
    for lanes in width, 1:
        stop = scalar.assign(f"and i64 %n, {-lanes}")
        met, before = _write_loop(_Turn(module, lanes, f"i{8 * widest}"), run, pointers, scalars, (done, stop), before)
        for flag, condition in met.items():
            if flag:
                scalar.raise_flags("%context", scalar.assign(f"select i1 {condition}, i32 {flag}, i32 0"))
            else:
                failed = scalar.assign(f"or i1 {failed}, {condition}")
        done = stop
    scalar.line(f"ret i32 {scalar.assign(f'zext i1 {failed} to i32')}\n}}")


def _write_loop(
    turn: _Turn, run: _Run, pointers: dict[Term, str], scalars: dict[Term, Operand], rows: tuple[str, str], before: str
) -> tuple[dict[int, str], str]:
    """Returns whether any row met each flag, and the label of the block that follows the loop."""
    module, (first, stop), marks = turn.module, rows, turn.type(turn.mark)
    values = {term: _splat(turn, value) for term, value in scalars.items()}
    body, after, row, following = (module.name() for _ in range(4))
    turn.line(f"br i1 {turn.assign(f'icmp ult i64 {first}, {stop}')}, label %{body}, label %{after}\n{body}:")
    turn.line(f"%{row} = phi i64 [{first}, %{before}], [%{following}, %{body}]")
    phis_at = len(module.lines)

    def value_of(term: Term) -> Operand:
        if term not in values:
            is_constant = term.kind == "const"
            values[term] = turn.constant(term) if is_constant else turn.load(address_of(term), term.type)
        return values[term]

    def address_of(term: Term) -> str:
        return turn.offset(pointers[term], stored_as(term.type), f"%{row}")

    for (_, target, live, operands), write in run.steps:
        turn.live = None if live is None else value_of(live)
        values[target] = write(turn, [value_of(operand) for operand in operands])
    for target in run.writes:
        turn.store(address_of(target), turn.view(values[target], element_of(target.type)))

    totals = {}
    for flag, condition in turn.met.items():
        so_far = Operand(f"%{module.name()}", turn.mark)
        totals[flag] = turn.binary("or", so_far, condition).text
        module.lines.insert(
            phis_at, f"{so_far.text} = phi {marks} [zeroinitializer, %{before}], [{totals[flag]}, %{body}]"
        )
    turn.line(f"%{following} = add nuw i64 %{row}, {turn.width}")
    turn.line(f"br i1 {turn.assign(f'icmp ult i64 %{following}, {stop}')}, label %{body}, label %{after}\n{after}:")
    ends = {
        f: turn.assign(f"phi {marks} [zeroinitializer, %{before}], [{total}, %{body}]") for f, total in totals.items()
    }
    lanes = {flag: turn.binary("icmp slt", Operand(end, turn.mark), 0) for flag, end in ends.items()}
    packed = {flag: turn.assign(f"bitcast {turn.typed(met)} to i{turn.width}") for flag, met in lanes.items()}
    return {flag: turn.assign(f"icmp ne i{turn.width} {bits}, 0") for flag, bits in packed.items()}, after


def _splat(code: Code, value: Operand) -> Operand:
    if code.width == 1:
        return value
    vector = code.type(value.element)
    first = code.assign(f"insertelement {vector} poison, {value.element} {value.text}, i32 0")
    spread = code.assign(f"shufflevector {vector} {first}, {vector} poison, {code.type('i32')} zeroinitializer")
    return Operand(spread, value.element)
