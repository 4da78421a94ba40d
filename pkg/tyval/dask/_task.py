"""What a worker does with one chunk, and how the chunks' flags come together."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._api.evaluation import formula_for
from tyval._api.origins import exported, origin_of
from tyval._api.running import run_program
from tyval._base.errors import TypeMismatch, UnsupportedError, shorten, unknown_name
from tyval._base.status import Status

if TYPE_CHECKING:
    from collections.abc import Mapping

    from tyval._api.program import Program
    from tyval._api.running import Result


class Task:
    """Text travels as text, so that each worker compiles it once for the types of its chunks."""

    def __init__(self, program: Program | str, options: dict[str, Any], skips: bool, position: str | None) -> None:
        self.program, self.options, self.skips, self.position = program, options, skips, position

    def used(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """The inputs that the program names, but for the position."""
        if isinstance(self.program, str):
            parsed = formula_for(self.program, self.options).parsed
            names = [*parsed.free_names, *parsed.declared_inputs, *parsed.constant_names]
            for name in parsed.free_names:
                if name not in inputs and name != self.position:
                    raise unknown_name("name", name, [other for other in inputs if isinstance(other, str)])
        else:
            names = list(self.program.inputs)
        if self.position is not None and self.position not in names:
            raise unknown_name("input", str(self.position), names)._about("position")
        if self.position in inputs:
            raise TypeMismatch(f"{shorten(self.position)} is both an input and the position")
        return {name: inputs[name] for name in names if name in inputs}

    def bind(self, inputs: Mapping[str, Any]) -> tuple[Program, list[Any]]:
        if isinstance(self.program, str):
            return formula_for(self.program, self.options).bind(inputs)
        return self.program, self.program._gather(inputs)

    def run(self, inputs: Mapping[str, Any]) -> Result:
        program, values = self.bind(inputs)
        origin = origin_of(program._executable, [inputs.get(name) for name in program._names])
        result = run_program(program._executable, values, None, self.skips, origin.library if origin else "numpy")
        if result.failed is True:
            # What failed was no row's own work.
            raise result.errors[0]
        result.outputs = exported(origin, result.outputs, program.outputs)
        return result


def require_dtype(name: str, made: Any, promised: Any) -> None:
    if made != promised:
        raise TypeMismatch(
            f"{shorten(name)} was to be {promised}, and a chunk gives {made}: an input's meta does not fit its chunks"
        )


def require_declared(task: Task, name: str, dtype: Any) -> None:
    """Objects have no type until they are computed."""
    if dtype != "O" or not isinstance(task.program, str):
        return
    if name not in formula_for(task.program, task.options).parsed.declared_inputs:
        raise UnsupportedError(f"the lazy input {shorten(name)} holds objects; declare its type")


def union(flags: Any) -> Status:
    return Status(int(np.bitwise_or.reduce(np.asarray(flags, np.uint8), None)))
