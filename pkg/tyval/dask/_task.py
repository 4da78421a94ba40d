"""What a worker does with one chunk, and how the chunks' flags come together."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed

from tyval._api.adapters import convert
from tyval._api.evaluation import formula_for
from tyval._api.origins import exported, origin_of
from tyval._api.running import run_program
from tyval._api.typed_value import as_numpy
from tyval._base.errors import TypeMismatch, UnsupportedError, shorten, unknown_name
from tyval._base.status import Status
from tyval._core.columns.column import Column
from tyval._core.runs.run import Run
from tyval._engine.execution.runner import DEFAULT_SETTINGS, identity
from tyval._engine.staging.rounds import Staged
from tyval._engine.staging.steps import Cut, Refusal, Rows
from tyval._interop.exporters import masked_array
from tyval._interop.forms import as_column, is_array_like, is_missing
from tyval._interop.importers import import_array
from tyval._interop.masks import split_mask
from tyval._interop.tables import with_values
from tyval._language.ir.across_rows import first_across_rows
from tyval._language.types.base import parts_of, tensor_of
from tyval._language.types.scalars import takes_last_axis

if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Mapping, Sequence

    from tyval._api.program import Program
    from tyval._api.running import Result
    from tyval._engine.staging.stager import Lengths
    from tyval._language.types.base import Type


class Task:
    """Text travels as text, so that each worker compiles it once for the types of its chunks."""

    def __init__(
        self, program: Program | str, options: dict[str, Any], skips: bool, position: str | None, further: Iterable[str]
    ) -> None:
        """`further` names the inputs that were given beside the table."""
        self.program, self.options, self.skips, self.position = program, options, skips, position
        self._further = set(further)
        self._stored: dict[str, Type] = {}
        """The columns in memory whose chunks come as bare storage."""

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

    def chunked(self, name: str, value: Any, inferred: Type | None) -> Any:
        """An input as a Dask array. NumPy's form of it would lack a zone, a scale or an order of levels."""
        if isinstance(value, da.Array):
            return value
        column = as_column(value)
        element = inferred.element if inferred else column.type._meant
        if element._family and not (isinstance(value, np.ndarray) and value.dtype != object):
            self._stored[name], whole = element, identity(tensor_of(element, (None,) * column.ndim))
            array = masked_array(*split_mask(whole.outputs(Run(DEFAULT_SETTINGS), [column])[0]))
        elif inferred and element._nests and _has_parameters(element):
            raise UnsupportedError(f"no Dask array keeps the type of {shorten(name)}, {element}; declare it")
        elif (array := as_numpy(value)).dtype == object and inferred:
            # Or each chunk would find a type of its own.
            array = convert(array, element)
        return da.from_array(array, chunks=-1, asarray=False, meta=array[(slice(0),) * array.ndim])

    def restored(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """With the chunks that `chunked` has stripped as columns of their types."""
        return {
            name: Column(*split_mask(import_array(value)), self._stored[name])
            if name in self._stored and isinstance(value, np.ndarray) and value.dtype != object
            else value
            for name, value in inputs.items()
        }

    def bind(self, inputs: Mapping[str, Any]) -> tuple[Program, list[Any]]:
        inputs = self.restored(inputs)
        if not isinstance(self.program, str):
            return self.program, self.program._gather(inputs)
        further = {name: inputs.pop(name) for name in self._further & inputs.keys()}
        return formula_for(self.program, self.options).bind(with_values(inputs, further))

    def run(self, inputs: Mapping[str, Any]) -> Result:
        program, values = self.bind(inputs)
        origin = origin_of(program._executable, [inputs.get(name) for name in program._names])
        result = run_program(program._executable, values, None, self.skips, origin.library if origin else "numpy")
        if result.failed is True:
            # What failed was no row's own work.
            raise result.errors[0]
        result.outputs = exported(origin, result.outputs, program.outputs)
        return result


def _has_parameters(type_: Type) -> bool:
    return bool(type_._family and type_._parameters) or any(map(_has_parameters, parts_of(type_)))


def columns_of(program: Program, lazy: Mapping[str, Any], inputs: Mapping[str, Any]) -> set[str]:
    """The inputs that are declared as scalars and given for each row."""
    found = set()
    for name, type_ in program.inputs.items():
        value = lazy.get(name, inputs.get(name))
        is_last_axis = (
            name not in lazy and takes_last_axis(type_) and getattr(value, "dtype", None) not in ("O", type_.dtype)
        )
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
    tensors = [name for name, cut in staged.input_cuts.items() if cut.axis]
    gives_blocks = len(staged.output_cuts) == len(staged.outputs)
    return staged if gives_blocks and first_across_rows(program._module, tensors, any_axis=True) is None else None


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
