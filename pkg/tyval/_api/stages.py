"""Running a staged program. The caller brings the chunks, in any process, and moves these values between the calls."""

from __future__ import annotations

import copyreg
import functools
from typing import TYPE_CHECKING, Any, NamedTuple

from tyval._api.running import Result, run_program
from tyval._api.typed_value import as_argument
from tyval._base.errors import Error, EvalError, UnsupportedError
from tyval._base.status import Status
from tyval._core.columns.column import Column
from tyval._core.runs.run import Run
from tyval._engine.execution.executable import Executable
from tyval._engine.host.failed_rows import at_index
from tyval._engine.ieee import in_ieee
from tyval._engine.staging.steps import Carry, Cut, Gathering, Merge, Placed, Rows
from tyval._interop.masks import all_none
from tyval._language.ir.nodes import Function, Node
from tyval._language.ir.walk import all_nodes, copy_region, free_nodes
from tyval._language.ops import OPS

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping, Sequence

    from tyval._api.program import Program
    from tyval._engine.staging.rounds import Staged


def _column(values: Any, mask: Any) -> Column:
    return Column(values, mask)


# Only the engine's own tensors travel between workers, and their nodes have their types.
copyreg.pickle(Column, lambda column: (_column, (column.values, column.mask)))


class Known(NamedTuple):
    """The whole values that the rounds so far have settled, by the numbers of their nodes."""

    inputs: Mapping[str, Any]
    values: dict[int, Any]
    flags: int


class Chunk(NamedTuple):
    inputs: Mapping[str, Any]
    locate: Callable[[EvalError, Cut], EvalError]
    """Says where in the whole an error of this chunk is, on the rows of an input."""
    starts: Mapping[Rows, int]
    """Where known."""
    carried: Mapping[int, Any]
    """By the number of each carry."""


class _Failure(NamedTuple):
    error: EvalError
    cut: Cut | None
    """Unless its index is that of the whole already."""
    stops: bool
    """Whether the step's own operands failed. Otherwise only work before it did."""


class Gathered(NamedTuple):
    """What some neighbouring chunks have given in one round."""

    parts: dict[int, Any]
    """For each merge, by its position in the round."""
    failures: dict[int, _Failure]
    tallies: dict[int, Any]
    lengths: dict[Rows, int]
    flags: int

    @property
    def is_settled(self) -> bool:
        """Whether no later chunk can change the error."""
        return 0 in self.failures and self.failures[0].stops


class Stages:
    def __init__(self, program: Program, staged: Staged) -> None:
        staged.require_sound()
        self.program, self.staged, self.settings = program, staged, program._executable.settings
        self.carries = {carry: number for number, carry in enumerate(staged.carries)}
        self._executables: dict[tuple[Any, ...], tuple[Executable, list[Node]]] = {}
        stager = staged.stager
        self.whole_nodes = {node for node in stager.nodes if node not in stager.cuts}
        by_chunk = [node for node in stager.nodes if node in stager.cuts or node in stager.steps]
        shared = [operand for node in by_chunk for operand in stager.operands(node)]
        shared += [*staged.outputs.values()] if staged.row_inputs else []
        self._shared = [n for n in dict.fromkeys(shared) if n in self.whole_nodes]
        """The whole values that chunks use."""

    def start(self, inputs: Mapping[str, Any]) -> Known:
        """From the inputs that are not cut."""
        return self._settled(0, _Work(self, Known(inputs, {}, 0)))

    @in_ieee
    def gather(self, round_: int, known: Known, chunk: Chunk) -> Gathered:
        """One chunk's part in a round. A failure is kept, since a later chunk may fail in an earlier operation."""
        steps, work = self.staged.rounds[round_], _Work(self, known, chunk)
        parts: dict[int, Any] = {}
        failures: dict[int, _Failure] = {}
        try:
            work.compute([operand for step in steps for operand in step.operands], self._before[round_][-1])
            parts = {at: work.part(step) for at, step in enumerate(steps)}
        except EvalError:
            for at, step in enumerate(steps):
                # The run in memory stops where it reads failed rows whole, and names the lowest that failed by then.
                first = work.failure_of(work.compute, step.operands, self._before[round_][at])
                if own := work.failure_of(lambda: parts.update({at: work.part(step)})):  # noqa: B023
                    failures[at] = first or own
                    break
                if first:
                    failures[at] = first._replace(stops=False)
        tallies = {self.carries[s]: parts.pop(at) for at, s in enumerate(steps) if s in self.carries and at in parts}
        return Gathered(parts, failures, work.tallies | tallies, work.lengths, work.run.flags)

    @functools.cached_property
    def _before(self) -> list[list[list[Node]]]:
        """For each step of each round, the chunks' work that comes before it, can be done by then, and may fail."""
        staged, stager = self.staged, self.staged.stager
        risky = [node for node in stager.nodes if node in stager.cuts and stager.cuts[node].axis and _may_fail(node)]
        return [
            [
                [n for n in risky if staged.ready[n] <= round_ and staged.order[n] < staged.order[staged.sites[step]]]
                for step in steps
            ]
            for round_, steps in enumerate(staged.rounds)
        ]

    @in_ieee
    def join(self, round_: int, *neighbours: Gathered) -> Gathered:
        return functools.reduce(functools.partial(self._joined, self.staged.rounds[round_]), neighbours)

    def _joined(self, steps: Sequence[Gathering], left: Gathered, right: Gathered) -> Gathered:
        failures = dict(left.failures)
        for at, (error, cut, stops) in right.failures.items():
            moved = _Failure(moved_on(error, cut, left.lengths) if cut else error, cut, stops)
            first = failures.setdefault(at, moved)
            failures[at] = first._replace(stops=first.stops or stops)
        stop = min((at for at, failure in failures.items() if failure.stops), default=len(steps))
        parts = {at: self._join(steps[at], part, right.parts[at]) for at, part in left.parts.items() if at < stop}
        return Gathered(parts, failures, {}, added(left.lengths, right.lengths), left.flags | right.flags)

    def _join(self, step: Gathering, left: Any, right: Any) -> Any:
        if left is None or right is None:
            return right if left is None else left
        try:
            return step.join(Run(self.settings), left, right)
        except Error as error:
            raise error._locate(self.program._module.source) from None

    @in_ieee
    def carry_on(self, carried: Mapping[int, Any], tallies: Mapping[int, Any], looks_back: bool) -> dict[int, Any]:
        """What the next chunk gets, or the one before, from what one chunk got and its own tallies."""
        made = dict(carried)
        for number, tally in tallies.items():
            if (carry := self.staged.carries[number]).looks_back == looks_back:
                pair = (carried.get(number), tally)[:: 1 if looks_back else -1]
                made[number] = self._join(carry, *pair)
        return made

    @in_ieee
    def conclude(self, round_: int, known: Known, gathered: Gathered) -> Known:
        """From all the chunks' parts."""
        work = _Work(self, known._replace(flags=known.flags | gathered.flags))
        for at, step in enumerate(self.staged.rounds[round_]):
            if (failure := gathered.failures.get(at)) and failure.stops:
                raise failure.error
            if isinstance(step, Merge):
                try:
                    part = gathered.parts[at]
                    values = [None] * len(step.results) if part is None else step.finish(work.run, part)
                except Error as error:
                    raise error._locate(self.program._module.source) from None
                work.values.update(zip(step.results, values, strict=True))
        return self._settled(round_ + 1, work)

    def _settled(self, round_: int, work: _Work) -> Known:
        staged, inputs = self.staged, set(self.staged.stager.inputs.values())
        work.compute([node for node in self._shared if staged.ready[node] <= round_ and node not in inputs])
        if round_ == len(staged.rounds):
            work.compute([], [node for node in staged.effects if node not in staged.stager.cuts])
        values = {staged.order[node]: value for node, value in work.values.items()}
        return Known(work.inputs, values, work.run.flags)

    def whole_outputs(self, known: Known, skips: bool) -> Result:
        staged = self.staged
        outputs = {name: node for name, node in staged.outputs.items() if name not in staged.output_cuts}
        return _Work(self, known).outputs(outputs, [], skips)

    def cut_outputs(self, known: Known, chunk: Chunk, skips: bool) -> tuple[Result, Gathered]:
        """One chunk of them, and what the next chunk may need."""
        staged, work = self.staged, _Work(self, known, chunk)
        outputs = {name: staged.outputs[name] for name in staged.output_cuts}
        effects = [node for node in staged.effects if node in staged.stager.cuts]
        try:
            result = work.outputs(outputs, [*effects, *staged.row_inputs], skips)
        except EvalError as error:
            raise work.placed(error) from None
        result.errors = list(map(work.placed, result.errors))
        for name, value in result.outputs.items():
            if value is None:
                result.outputs[name] = work.all_none(name, outputs[name])
        return result, Gathered({}, {}, work.tallies, work.lengths, 0)

    def executable(
        self, nodes: Sequence[Node], results: Sequence[Node], also: Sequence[Node] = ()
    ) -> tuple[Executable, list[Node]]:
        """The program that runs these nodes, and what its inputs stand for. It takes `also`, needed or not."""
        key = (*nodes, None, *results, None, *also)
        if key not in self._executables:
            main = Function("main", (), None)
            main.body.nodes, main.body.results = list(nodes), tuple(results)
            free = [node for node in dict.fromkeys([*also, *free_nodes([main.body])]) if not node.op.is_ambient]
            free.sort(key=self.staged.order.__getitem__)
            inputs = set(self.staged.stager.inputs.values())
            copies = {n: Node(OPS["param"], (), n.type, n.attr if n in inputs else "", n.span) for n in free}
            params = tuple(copies.values())
            main.body = copy_region(main.body, copies)
            main.body.params = params
            for node, copy in copies.items():
                copy.origin = None if copy in params else node.origin
            module = self.program._module.with_main(main, tuple(map(str, range(len(results)))))
            self._executables[key] = Executable(module, self.settings), free
        return self._executables[key]


def added(left: Mapping[Rows, int], right: Mapping[Rows, int]) -> dict[Rows, int]:
    return {rows: left.get(rows, 0) + right.get(rows, 0) for rows in (*left, *right)}


def moved_on(error: EvalError, cut: Cut, starts: Mapping[Rows, int]) -> EvalError:
    """The same error, after so many more rows."""
    index = list(error.index or ())
    if len(index) >= max(-cut.axis, 1):
        index[cut.axis] += starts.get(cut.rows, 0)
    return at_index(error, tuple(index) or None)


def _may_fail(node: Node) -> bool:
    return node.op.fails or any(inner.op.fails for region in node.regions for inner in all_nodes(region))


class _Work:
    """The values of one chunk, or the whole ones, which are computed when they are asked for."""

    def __init__(self, stages: Stages, known: Known, chunk: Chunk | None = None) -> None:
        self._stages, self._staged, self._stager, self._chunk = stages, stages.staged, stages.staged.stager, chunk
        self.inputs = {**known.inputs, **chunk.inputs} if chunk else known.inputs
        self._given = {self._stager.inputs[name]: value for name, value in self.inputs.items()}
        self.values = {self._stager.nodes[number]: value for number, value in known.values.items()}
        self.run = Run(stages.settings)
        self.run.flags = known.flags
        self.tallies: dict[int, Any] = {}
        self.lengths: dict[Rows, int] = {}
        self._running: Sequence[Node] = ()

    def carried(self, carry: Carry) -> Any:
        assert self._chunk is not None
        number = self._stages.carries[carry]
        if self._staged.is_handed_on(carry):
            self.tallies[number] = self.part(carry)
        return self._chunk.carried.get(number)

    def start(self, rows: Rows) -> int:
        assert self._chunk is not None
        return self._chunk.starts[rows]

    def apply(self, node: Node, *arguments: Any) -> Any:
        executable, free = self._stages.executable([node], [node])
        given = dict(zip(node.args, arguments, strict=True))
        return self._run(executable, [as_argument(given[arg], arg.type) for arg in free]).outputs["0"]

    def part(self, step: Gathering) -> Any:
        site = self._staged.sites.get(step)
        return self._step(step.part, step.operands, site)

    def _step(self, method: Callable[..., Any], operands: Sequence[Node], site: Node | None) -> Any:
        guard = self._stager.guards.get(site) if site else None
        if guard and not self.compute([guard])[0]:
            return None
        values = self.compute(operands)
        self._running = operands
        try:
            return None if any(value is None for value in values) else method(self, *values)
        except Error as error:
            raise error._locate(self._stager.module.source) from None

    def compute(self, targets: Sequence[Node], effects: Sequence[Node] = ()) -> list[Any]:
        wanted = [node for node in dict.fromkeys(targets) if node not in self.values]
        self.values.update(zip(wanted, self._result(wanted, effects, False).outputs.values(), strict=True))
        return [self.values[node] for node in targets]

    def outputs(self, outputs: Mapping[str, Node], effects: Sequence[Node], skips: bool) -> Result:
        result = self._result(list(outputs.values()), effects, skips, is_last=True)
        if result.failed is True:
            # What failed was no row's own work.
            raise result.errors[0]
        result.outputs, result.status = dict(zip(outputs, result.outputs.values(), strict=True)), Status(self.run.flags)
        return result

    def _result(self, targets: Sequence[Node], effects: Sequence[Node], skips: bool, is_last: bool = False) -> Result:
        """The steps and the guards come first, so that all the rest is one program."""
        for node in self._staged.needed([*targets, *effects], self.values):
            guard, step = self._stager.guards.get(node), self._stager.steps.get(node)
            if guard and not self.compute([guard])[0]:
                self.values[node] = None
            elif isinstance(step, Placed):
                self.values[node] = value = self._step(step.value, step.operands, None)
                cut = self._stager.cuts[node]
                self.lengths[cut.rows] = 0 if value is None else value.shape[cut.axis]
        nodes = [node for node in self._staged.needed([*targets, *effects], self.values) if node not in self._given]
        if not nodes and not is_last and all(node in self.values or _is_plain(node) for node in targets):
            return Result({str(at): self.values.get(node, node.attr) for at, node in enumerate(targets)}, Status(0))
        executable, free = self._stages.executable(nodes, targets, [node for node in effects if node in self._given])
        self._running = [*nodes, *free]
        values = [self._given[n] if n in self._given else as_argument(self.values[n], n.type) for n in free]
        return self._run(executable, values, skips)

    def _run(self, executable: Executable, values: Sequence[Any], skips: bool = False) -> Result:
        result = run_program(executable, values, None, skips)
        self.run.flags |= result.status.value
        return result

    def all_none(self, name: str, node: Node) -> Any:
        """A chunk of an output that is None as a whole."""
        cut = self._stager.cuts[node]
        for other, own in self._stager.cuts.items():
            if own == cut and other in self._given and len(other.type.shape) == len(node.type.shape) == 1:
                return all_none([len(self._given[other])], node.type.element._physical.dtype)
        raise UnsupportedError(f"the output {name} is None as a whole, which no chunk holds")

    def _cut_of(self, error: EvalError) -> Cut | None:
        """Of the rows that its index counts."""
        cuts = self._stager.cuts
        running = [node for node in self._running if node in cuts]
        blamed = (node for node in running if error._span in _spans(node))
        return next((cuts[node] for node in (*blamed, *running)), None)

    def failure_of(self, work: Callable[..., object], *arguments: Any) -> _Failure | None:
        try:
            work(*arguments)
        except EvalError as error:
            cut = self._cut_of(error)
            if cut and cut.rows.are_given:
                return _Failure(self.placed(error), None, stops=True)
            return _Failure(error, cut, stops=True)
        return None

    def placed(self, error: EvalError) -> EvalError:
        assert self._chunk is not None
        cut = self._cut_of(error)
        if cut is None or error.index is None:
            return error
        if cut.rows.are_given:
            return self._chunk.locate(error, cut)
        is_counted = self._staged.is_in_order or cut.rows in self._chunk.starts
        return moved_on(error, cut, self._chunk.starts) if is_counted else at_index(error, None)


def _is_plain(node: Node) -> bool:
    """Whether it is a constant that is its own value."""
    return node.op.name == "const" and node.type.kind == "integer"


def _spans(node: Node) -> Iterable[Any]:
    return [node.span, *(inner.span for region in node.regions for inner in all_nodes(region))]
