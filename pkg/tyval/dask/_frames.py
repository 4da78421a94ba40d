"""A task over `map_partitions`. A hidden frame has the outputs, and columns for the flags and the failures."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd

from tyval._api.origins import Origin
from tyval._api.stages import Chunk
from tyval._base.errors import EvalError, ShapeError, UnsupportedError, shorten
from tyval._core.columns.column import Column
from tyval._engine.staging.steps import Cut, Rows
from tyval._language.types.family import FAMILIES
from tyval.dask._rounds import Recipe, Rounds, Source, failed_in, outputs_of, same, scalar_dtype, scalar_of
from tyval.dask._task import Task, columns_of, example_of, pointwise, require_declared, require_dtype, shapes_of, union

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from tyval._api.running import Result
    from tyval._api.stages import Known
    from tyval._language.types.base import Type

_Made = tuple[dict[str, Any], Any, Any, bool]
"""The fields of a `Result`, and whether all the outputs have the rows of the frame."""

# No output can have these labels, which are not text.
_FLAGS, _FAILED = 0, 1


def run_on_frames(task: Task, inputs: dict[str, Any]) -> _Made:
    columns = {name: value for name, value in inputs.items() if isinstance(value, dd.Series)}
    constants = {name: value for name, value in inputs.items() if name not in columns}
    late = {name: constants.pop(name) for name in inputs if isinstance(inputs[name], da.Array)}
    if any(array.ndim for array in late.values()):
        raise UnsupportedError("Dask arrays and Dask series cannot be mixed; use to_dask_array(lengths=True)")
    for name, column in (columns | late).items():
        require_declared(task, name, column.dtype)
    if len({(column.npartitions, column.divisions) for column in columns.values()}) > 1:
        raise ShapeError(f"the series {', '.join(columns)} are partitioned differently; put them in one dataframe")
    inputs = inputs | {name: example_of(array) for name, array in late.items()}
    if unknown := [name for name, column in columns.items() if _has_unknown_order(column)]:
        # Each partition may have its own categories, so the program must do without their order.
        stand_in = Column(np.empty(0, np.uint8), None, FAMILIES["unordered"].type_for(["unknown to Dask"]))
        task.bind(inputs | {name: column._meta for name, column in columns.items()} | dict.fromkeys(unknown, stand_in))
        columns |= {name: columns[name].cat.as_unordered() for name in unknown}
    metas = {name: column._meta for name, column in columns.items()}
    if task.position:
        columns[task.position] = _positions(next(iter(columns.values())))
        metas[task.position] = columns[task.position]._meta
    program, values = task.bind(inputs | metas)
    by_row = columns_of(program, metas, inputs)
    staged = pointwise(program, metas, by_row)
    for name in sorted({*by_row, *(staged.input_cuts if staged else ())} - {*metas}):
        raise UnsupportedError(f"{shorten(name)} is in memory, and cannot be cut as the dataframe is; make it a column")
    if staged and not late:
        work = _Work(functools.partial(_run_task, task, constants), tuple(columns), task.skips)
        return _by_partitions(work, work(*metas.values()), list(columns.values()))

    cuts = {name: Cut(Rows("frame"), 0 if name in by_row else -1) for name in columns}
    shapes = shapes_of(program, values) | dict.fromkeys(columns, (None,))
    recipe = Recipe(task, constants, metas | {name: inputs[name] for name in late}, cuts, shapes)
    return _run_in_stages(recipe, columns, late)


def _by_partitions(work: _Work, meta: Any, arguments: list[Any]) -> _Made:
    work.meta = meta
    done = dd.map_partitions(work, *arguments, meta=meta, enforce_metadata=False)
    outputs = {name: done[name] for name in meta.columns if isinstance(name, str)}
    if "result" in outputs:
        outputs["result"] = _unnamed(outputs["result"])
    status = done[_FLAGS].reduction(_flags, union, meta=object, split_every=False)
    return outputs, status, _unnamed(done[_FAILED]) if work.skips else False, True


def _run_in_stages(recipe: Recipe, columns: dict[str, Any], late: dict[str, Any]) -> _Made:
    stages, skips = recipe.stages, recipe.task.skips
    staged, types, cuts = stages.staged, stages.program.outputs, stages.staged.output_cuts
    for name in [name for name in types if len(types[name].shape) > 1]:
        raise UnsupportedError(f"the output {shorten(name)} has several axes, which no series holds")
    # Dask may fuse partitions as it optimises, and from here on they must stay as they are.
    frame = as_frame(columns).optimize()
    unpack = functools.partial(_unpack, tuple(columns))
    rounds = Rounds(recipe, frame.__dask_graph__(), [Source([key], unpack, {}) for key in frame.__dask_keys__()], late)
    index = frame._meta.index

    def series(name: str, pick: Callable[..., Any], meta: Any) -> Any:
        has_labels = name in cuts and cuts[name].rows.are_given
        results = rounds.results if name in cuts else [rounds.whole]
        keys = [rounds.add(functools.partial(pick, has_labels), key) for key in results]
        divisions = frame.divisions if has_labels else (None,) * (len(keys) + 1)
        return dd.from_graph(dict(rounds.graph), meta.set_axis(index) if has_labels else meta, divisions, keys, "tyval")

    def output(name: str) -> Any:
        """Of the dataframe's own kinds, since `dask.compute` mixes up the results of a call on several kinds."""
        type_ = types[name]
        if name not in cuts and not type_.shape:
            return _scalar(rounds, functools.partial(scalar_of, name, type_), rounds.whole, scalar_dtype(type_))
        return series(name, functools.partial(_output, name, type_), _series(name, type_, recipe.empty(name, 1), None))

    fits_frame = all(name in cuts and cuts[name].rows.are_given for name in types)
    # The outputs keep their order as the cut ones are filled in.
    outputs = {name: None if name in cuts else output(name) for name in types}
    empty = {name: recipe.empty(name, 1) for name in cuts}
    needed = staged.needed([*(staged.outputs[name] for name in cuts), *staged.effects], stages.whole_nodes)
    has_place = any(staged.stager.steps[node].carries for node in needed if node in staged.stager.steps)
    if cuts and not has_place and all(cut.rows.are_given for cut in cuts.values()):
        # Then any partitions will do, and Dask knows that the outputs line up with the frame.
        work = _Work(functools.partial(_run_last_stage, recipe), tuple(columns), skips, is_strict=False)
        meta = work.framed(Origin("pandas", index=index).columns(empty, types), index, 0, False)
        made, flags, marks, _ = _by_partitions(work, meta, [*columns.values(), rounds.all_known()])
        return outputs | made, flags, bool(recipe.fallible) and marks, fits_frame

    outputs |= {name: output(name) for name in cuts}
    failed: Any = False
    for name in recipe.fallible[:1]:
        failed = series(name, functools.partial(_failed, name), pd.Series([], dtype=bool))
    return outputs, _scalar(rounds, same, rounds.status, object), failed, fits_frame


def _scalar(rounds: Rounds, pick: Callable[[Any], Any], key: Any, dtype: Any) -> Any:
    held = rounds.add(_held, rounds.add(pick, key))
    series = dd.from_graph(dict(rounds.graph), pd.Series([], dtype=object), (None, None), [held], "tyval")
    return series.reduction(
        _first, _taken_out, meta=object if dtype is object else np.zeros((), dtype)[()], split_every=False
    )


class _Holder:
    """It keeps pandas from converting a value."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _held(value: Any) -> Any:
    return pd.Series([_Holder(value)])


def _first(series: Any) -> Any:
    """Dask tries it on an empty series."""
    return series.iloc[0] if len(series) else _Holder(0)


def _taken_out(series: Any) -> Any:
    return _first(series).value


def _unpack(names: tuple[str, ...], frame: Any) -> Any:
    inputs = {name: frame.iloc[:, at] for at, name in enumerate(names)}
    return inputs, lambda error, _: _labelled(error, frame.index)


def _labelled(error: EvalError, index: Any) -> EvalError:
    if error.index is None:
        return error
    (label,), error.index = index[error.index[0] :][:1].tolist(), None
    return error._about(f"the row labelled {shorten(label)}")


def _series(name: str, type_: Type, values: Any, index: Any) -> Any:
    """Rows that are not the frame's own are numbered within their partition."""
    origin = Origin("pandas", index=pd.RangeIndex(len(values)) if index is None else index)
    return origin.columns({name: values}, {name: type_})[name]


def _output(name: str, type_: Type, has_labels: bool, result: Result) -> Any:
    return _series(name, type_, result.outputs[name], result.values["index"] if has_labels else None)


def _failed(name: str, has_labels: bool, result: Result) -> Any:
    return pd.Series(failed_in(name, result), result.values["index"] if has_labels else None)


def _run_task(task: Task, constants: Mapping[str, Any], columns: Mapping[str, Any]) -> Result:
    return task.run({**constants, **columns})


def _run_last_stage(recipe: Recipe, columns: Mapping[str, Any], known: Known) -> Result:
    result = outputs_of(recipe, known, Chunk(columns, lambda error, _: error, {}, {}))
    origin = Origin("pandas", index=next(iter(columns.values())).index)
    result.outputs = origin.columns(result.outputs, recipe.stages.program.outputs)
    return result


def _has_unknown_order(column: Any) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype) and bool(column.dtype.ordered) and not column.cat.known


def as_frame(columns: Mapping[str, Any]) -> Any:
    meta = _side_by_side(tuple(columns), *(column._meta for column in columns.values()))
    return dd.map_partitions(
        functools.partial(_side_by_side, tuple(columns)), *columns.values(), meta=meta, enforce_metadata=False
    )


def _side_by_side(names: tuple[str, ...], *columns: Any) -> Any:
    return pd.concat(columns, axis=1, keys=names)


def _unnamed(column: Any) -> Any:
    """Not Dask's own `rename`: its optimiser takes `frame[mask.rename(None)]` for a filter on the mask."""
    return column.map_partitions(pd.Series.rename, None, meta=column._meta.rename(None), enforce_metadata=False)


def _positions(column: Any) -> Any:
    """A running count, and not each partition's number: Dask renumbers partitions when it selects or fuses them."""
    return (column.isna().astype(np.int64) * 0 + 1).cumsum().astype(np.uint64) - np.uint64(1)


class _Work:
    __name__ = "tyval"

    def __init__(self, run: Callable[..., Result], names: tuple[str, ...], skips: bool, is_strict: bool = True) -> None:
        """`run` takes the columns by name, and then any further arguments."""
        self._run, self._names, self.skips, self._is_strict = run, names, skips, is_strict
        self.meta: Any = None

    def __call__(self, *arguments: Any) -> Any:
        index = arguments[0].index
        try:
            result = self._run(dict(zip(self._names, arguments, strict=False)), *arguments[len(self._names) :])
        except EvalError as error:
            raise _labelled(error, index) from None
        for name, column in result.outputs.items() if self.meta is not None and self._is_strict else ():
            require_dtype(name, column.dtype, self.meta[name].dtype)
        return self.framed(result.outputs, index, result.status.value, result.failed)

    def framed(self, outputs: Mapping[str, Any], index: Any, flags: int, failed: Any) -> Any:
        made: dict[Any, Any] = {**outputs, _FLAGS: np.full(len(index), flags, np.uint8)}
        if self.skips:
            made[_FAILED] = np.broadcast_to(failed, len(index)).copy()
        return pd.DataFrame(made, index, copy=False)


def _flags(column: Any) -> int:
    return int(column.iloc[0]) if len(column) else 0
