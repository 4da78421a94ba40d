"""A task over `map_partitions`. A hidden frame has the outputs, and columns for the flags and the failures."""

from __future__ import annotations

from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd

from tyval._base.errors import EvalError, ShapeError, UnsupportedError, shorten
from tyval._core.columns.column import Column
from tyval._language.types.family import FAMILIES
from tyval.dask._rows import require_one_shape, row_inputs
from tyval.dask._task import Task, require_declared, require_dtype, union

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
    if unknown := [name for name, column in columns.items() if _has_unknown_order(column)]:
        # Each partition may have its own categories, so the program must do without their order.
        stand_in = Column(np.empty(0, np.uint8), None, FAMILIES["unordered"].type_for(["unknown to Dask"]))
        task.bind(inputs | {name: column._meta for name, column in columns.items()} | dict.fromkeys(unknown, stand_in))
        columns |= {name: columns[name].cat.as_unordered() for name in unknown}
    metas = {name: column._meta for name, column in columns.items()}
    if task.position:
        columns[task.position] = _positions(next(iter(columns.values())))
        metas[task.position] = columns[task.position]._meta
    rows = row_inputs(task.bind(inputs | metas)[0]._module, metas, inputs)
    for name in set().union(*rows.values()) & set(constants):
        raise UnsupportedError(f"{shorten(name)} is in memory, and cannot be cut as the dataframe is; make it a column")
    require_one_shape(rows, dict.fromkeys(metas, (2,)))

    work = _Work(task, constants, tuple(columns))
    meta = work.meta = work(*metas.values())
    done = dd.map_partitions(work, *columns.values(), meta=meta, enforce_metadata=False)
    outputs = {name: done[name] for name in meta.columns if isinstance(name, str)}
    if list(outputs) == ["result"]:
        outputs["result"] = _unnamed(outputs["result"])
    status = done[_FLAGS].reduction(_flags, union, meta=object, split_every=False)
    return outputs, status, _unnamed(done[_FAILED]) if task.skips else False


def _has_unknown_order(column: Any) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype) and bool(column.dtype.ordered) and not column.cat.known


def as_frame(outputs: dict[str, Any]) -> Any:
    meta = _side_by_side(*(column._meta for column in outputs.values()))
    return dd.map_partitions(_side_by_side, *outputs.values(), meta=meta)


def _side_by_side(*columns: Any) -> Any:
    return pd.concat(columns, axis=1)


def _unnamed(column: Any) -> Any:
    """Not Dask's own `rename`: its optimiser takes `frame[mask.rename(None)]` for a filter on the mask."""
    return column.map_partitions(pd.Series.rename, None, meta=column._meta.rename(None), enforce_metadata=False)


def _positions(column: Any) -> Any:
    """A running count, and not each partition's number: Dask renumbers partitions when it selects or fuses them."""
    return (column.isna().astype(np.int64) * 0 + 1).cumsum().astype(np.uint64) - np.uint64(1)


class _Work:
    __name__ = "tyval"

    def __init__(self, task: Task, constants: dict[str, Any], names: tuple[str, ...]) -> None:
        self._task, self._constants, self._names = task, constants, names
        self.meta: Any = None

    def __call__(self, *columns: Any) -> Any:
        index = columns[0].index
        try:
            result = self._task.run(self._constants | dict(zip(self._names, columns, strict=True)))
        except EvalError as error:
            if error.index is None:
                raise
            (label,), error.index = index[error.index[0] :][:1].tolist(), None
            raise error._about(f"the row labelled {shorten(label)}") from None
        made: dict[Any, Any] = dict(result.outputs)
        for name in made if self.meta is not None else ():
            require_dtype(name, made[name].dtype, self.meta[name].dtype)
        made[_FLAGS] = np.full(len(index), result.status.value, np.uint8)
        if self._task.skips:
            made[_FAILED] = np.broadcast_to(result.failed, len(index)).copy()
        return pd.DataFrame(made, index, copy=False)


def _flags(column: Any) -> int:
    return int(column.iloc[0]) if len(column) else 0
