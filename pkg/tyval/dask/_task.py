"""What a worker does with one chunk, and how the chunks' flags come together."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed

from tyval._api.evaluation import formula_for
from tyval._api.origins import exported, origin_of
from tyval._api.running import run_program
from tyval._base.errors import TypeMismatch, UnsupportedError, shorten, unknown_name
from tyval._base.status import Status
from tyval._engine.staging.rounds import Staged
from tyval._engine.staging.steps import Cut, Refusal, Rows
from tyval._interop.forms import as_column, is_array_like, is_missing

if TYPE_CHECKING:
    from collections.abc import Collection, Mapping, Sequence

    from tyval._api.program import Program
    from tyval._api.running import Result
    from tyval._engine.staging.stager import Lengths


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


def columns_of(program: Program, lazy: Mapping[str, Any], inputs: Mapping[str, Any]) -> set[str]:
    """The inputs that are declared as scalars and given for each row."""
    found = set()
    for name, type_ in program.inputs.items():
        value = lazy.get(name, inputs.get(name))
        is_last_axis = name not in lazy and type_.kind == "vec" and getattr(value, "dtype", None) != "O"
        if not type_.has_tensor and is_array_like(value, type_) and getattr(value, "ndim", 1) > is_last_axis:
            found.add(name)
    return found


def shapes_of(program: Program, values: Sequence[Any]) -> dict[str, Lengths]:
    """Of the tensors among a program's arguments."""
    given = zip(program.inputs.items(), values, strict=True)
    return {
        name: as_column(value).shape[: len(type_.shape)]
        for (name, type_), value in given
        if type_.shape and is_array_like(value, type_)
    }


def pointwise(program: Program, lazy: Collection[str], columns: Collection[str]) -> Staged | None:
    """The program, if it can run as it stands on any blocks of these inputs and of those that they meet."""
    cuts = {name: Cut(Rows("blocks"), 0 if name in columns else -1) for name in (*lazy, *columns)}
    try:
        staged = Staged(program._module, cuts, {}, spare=program.inputs)
    except Refusal:
        return None
    return staged if staged.is_pointwise else None


def example_of(array: Any) -> Any:
    """An array of the same type, with no elements if it has axes."""
    return da.utils.meta_from_array(array) if array.ndim else np.zeros((), array.dtype)


def lazy_scalar(value: Any) -> Any:
    """A dataframe's scalar, or a `Delayed`, as an array of no axes."""
    example = None if isinstance(value, Delayed) else value._meta
    dtype = np.asarray(getattr(example, "asm8", example)).dtype
    dtype = np.dtype(object) if dtype.kind in "US" else dtype
    return da.from_delayed(dask.delayed(_without_axes)(value, dtype), (), dtype)


def _without_axes(value: Any, dtype: Any) -> Any:
    if is_missing(value):
        return np.ma.array(np.zeros((), dtype), mask=True)
    made = np.empty((), dtype)
    made[()] = getattr(value, "asm8", value)
    return made


def joinable(block: Any) -> Any:
    """To join masked blocks Dask sorts their fill values, which it cannot do to None."""
    return np.ma.array(block.data, mask=block.mask) if block.dtype == object and np.ma.isMaskedArray(block) else block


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
