"""A program that needs whole columns, on a file that is read a batch at a time, and more than once."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._api.origins import exported
from tyval._api.stages import Chunk, Gathered, Stages, added
from tyval._base.errors import Error
from tyval._engine.staging.rounds import Staged
from tyval._engine.staging.steps import Cut, Refusal, Rows

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping

    from tyval._api.program import Program
    from tyval._api.running import Result
    from tyval._api.stages import Known
    from tyval._base.errors import EvalError
    from tyval._tools.files.table import Batch

_FILE = Rows("file")


def stages_for(
    program: Program, columns: Mapping[str, int], parameters: Mapping[str, Any], keeps: bool, fills_table: bool
) -> Stages | None:
    """None if the columns must be read whole. `columns` has the rank of each as the file holds it."""
    types = program.inputs
    if not all(columns.values()) or any(rank > 1 and not types[name].shape for name, rank in columns.items()):
        return None
    cuts = {name: Cut(_FILE, -len(types[name].shape)) for name in columns}
    shapes = {name: np.shape(value) for name, value in parameters.items() if types[name].shape}
    try:
        stages = Stages(program, staged := Staged(program._module, cuts, shapes, is_in_order=True))
    except Error:
        return None
    outputs = program.outputs
    if any(cut.axis != -len(outputs[name].shape) for name, cut in staged.output_cuts.items()):
        return None
    rows = {cut.rows for cut in staged.output_cuts.values()} | ({_FILE} if keeps else set())
    has_whole_tensor = any(type_.shape for name, type_ in outputs.items() if name not in staged.output_cuts)
    # Other columns fit one table only if they happen to be as long.
    return None if fills_table and rows and (len(rows) > 1 or has_whole_tensor) else stages


class Rounds:
    """`read` gives the batches from the first, each with its inputs. `place` says where in the file an error is."""

    def __init__(
        self,
        stages: Stages,
        read: Callable[[bool], Iterator[tuple[Batch, dict[str, Any]]]],
        place: Callable[[EvalError, Batch], EvalError],
    ) -> None:
        self._stages, self._read, self._place = stages, read, place
        self._later: list[dict[int, Any]] = []
        """What each batch must know of those after it."""
        self._known: Known

    def gather(self, parameters: Mapping[str, Any]) -> bool:
        """All the rounds but the last. False if they turn out to need the columns whole."""
        stages, program = self._stages, self._stages.program
        given = program._gather({**dict.fromkeys(stages.staged.input_cuts), **parameters})
        self._known = stages.start(dict(zip(program._names, given, strict=True)))
        try:
            for round_ in range(len(stages.staged.rounds)):
                self._known = stages.conclude(round_, self._known, self._round(round_))
        except Refusal:
            return False
        return True

    def _round(self, round_: int) -> Gathered:
        stages, joined, earlier = self._stages, None, dict[int, Any]()
        looks_ahead = any(step in stages.carries for step in stages.staged.rounds[round_])
        tallies = []
        for number, (batch, inputs) in enumerate(self._read(False)):
            part = stages.gather(round_, self._known, self._chunk(number, batch, inputs, earlier, {}))
            earlier = stages.carry_on(earlier, part.tallies, looks_back=True)
            if looks_ahead:
                tallies.append({at: tally for at, tally in part.tallies.items() if at not in earlier})
            joined = stages.join(round_, joined, part) if joined else part
            if joined.is_settled:
                break
        later: dict[int, Any] = {}
        self._later += [{} for _ in range(len(self._later), len(tallies))]
        for number in reversed(range(len(tallies))):
            self._later[number] |= later
            later = stages.carry_on(later, tallies[number], looks_back=False)
        assert joined is not None
        return joined

    def _chunk(
        self, number: int, batch: Batch, inputs: dict[str, Any], earlier: dict[int, Any], starts: Mapping[Rows, int]
    ) -> Chunk:
        later = self._later[number] if number < len(self._later) else {}
        return Chunk(inputs, lambda error, _: self._place(error, batch), starts, earlier | later)

    def whole_outputs(self, skips: bool) -> Result:
        return self._exported(self._stages.whole_outputs(self._known, skips))

    def cut_outputs(self, skips: bool) -> Iterator[tuple[Batch, Result | None]]:
        stages, earlier, starts = self._stages, dict[int, Any](), dict[Rows, int]()
        for number, (batch, inputs) in enumerate(self._read(True)):
            if not stages.staged.output_cuts:
                yield batch, None
                continue
            result, part = stages.cut_outputs(self._known, self._chunk(number, batch, inputs, earlier, starts), skips)
            earlier, starts = stages.carry_on(earlier, part.tallies, looks_back=True), added(starts, part.lengths)
            yield batch, self._exported(result)

    def _exported(self, result: Result) -> Result:
        result.outputs = exported(None, result.outputs, self._stages.program.outputs)
        return result
