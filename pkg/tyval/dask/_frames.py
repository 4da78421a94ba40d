"""A task over `map_partitions`. A hidden frame has the outputs, and columns for the flags and the failures."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd

from tyval.dask._rows import require_one_shape, row_inputs
from tyval.dask._task import Task, require_declared, require_dtype, union
from tyval.errors import EvalError, ShapeError, UnsupportedError, shorten

if TYPE_CHECKING:
    from collections.abc import Sequence

# No output can have these labels, which are not text.
_FLAGS, _FAILED = 0, 1


def run_on_frames(task: Task, inputs: dict[str, Any]) -> tuple[dict[str, Any], Any, Any]:
    columns = {name: value for name, value in inputs.items() if isinstance(value, dd.Series)}
    constants = {name: value for name, value in inputs.items() if name not in columns}
    if any(isinstance(value, da.Array) for value in constants.values()):
        raise UnsupportedError("Dask arrays and Dask series cannot be mixed; use to_dask_array(lengths=True)")
    for name, column in columns.items():
        require_declared(task, name, column.dtype)
    if len({(column.npartitions, column.divisions) for column in columns.values()}) > 1:
        raise ShapeError(f"the series {', '.join(columns)} are partitioned differently; put them in one dataframe")
    metas = {name: column._meta for name, column in columns.items()}
    positions = {task.position: np.empty(0, np.uint64)} if task.position and columns else {}
    rows = row_inputs(task.bind(inputs | metas | positions)[0]._module, metas | positions, inputs)
    for name in set().union(*rows.values()) & set(constants):
        raise UnsupportedError(f"{shorten(name)} is in memory, and cannot be cut as the dataframe is; make it a column")
    require_one_shape(rows, dict.fromkeys(metas | positions, (2,)))

    work = _Work(task, constants, tuple(columns))
    meta = work.meta = work(None, *metas.values())
    lengths = None
    if task.position:
        partitions = next(iter(columns.values())).to_delayed()
        lengths = dask.delayed(_starts, pure=True)([dask.delayed(len, pure=True)(part) for part in partitions])
    done = dd.map_partitions(_partition, *columns.values(), work, lengths, meta=meta, enforce_metadata=False)
    outputs = {name: done[name] for name in meta.columns if isinstance(name, str)}
    if list(outputs) == ["result"]:
        outputs["result"] = outputs["result"].rename(None)
    status = done[_FLAGS].reduction(_flags, union, meta=object, split_every=False)
    return outputs, status, done[_FAILED].rename(None) if task.skips else False


def as_frame(outputs: dict[str, Any]) -> Any:
    first, *others = outputs
    return outputs[first].to_frame(first).assign(**{name: outputs[name] for name in others})


class _Work:
    def __init__(self, task: Task, constants: dict[str, Any], names: tuple[str, ...]) -> None:
        self._task, self._constants, self._names = task, constants, names
        self.meta: Any = None

    def __call__(self, start: int | None, *columns: Any) -> Any:
        inputs, index = self._constants | dict(zip(self._names, columns, strict=True)), columns[0].index
        if self._task.position:
            inputs[self._task.position] = np.arange(len(index), dtype=np.uint64) + np.uint64(start or 0)
        result = self._task.run(inputs)
        made: dict[Any, Any] = {name: column._values for name, column in result.outputs.items()}
        for name in made if self.meta is not None else ():
            require_dtype(name, made[name].dtype, self.meta[name].dtype)
        made = {name: pd.Series(values, dtype=values.dtype, copy=False) for name, values in made.items()}
        made[_FLAGS] = np.full(len(index), result.status.value, np.uint8)
        if self._task.skips:
            made[_FAILED] = np.broadcast_to(result.failed, len(index)).copy()
        return pd.DataFrame(made, copy=False).set_axis(index)


def _partition(*arguments: Any, partition_info: Any = None) -> Any:
    *columns, work, starts = arguments
    number = partition_info["number"]
    try:
        return work(starts and starts[number], *columns)
    except EvalError as error:
        raise error._about(f"partition {number}") from None


def _starts(lengths: Sequence[int]) -> list[int]:
    return list(itertools.accumulate(lengths, initial=0))


def _flags(column: Any) -> int:
    return int(column.iloc[0]) if len(column) else 0
