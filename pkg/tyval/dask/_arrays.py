"""A task over `map_blocks`. One block of a hidden array holds a chunk's whole `Result`."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import dask.array as da
import numpy as np

from tyval._api.adapters import convert
from tyval._api.typed_value import as_numpy
from tyval._base.errors import EvalError, UnsupportedError
from tyval._interop.labels import require_same_labels
from tyval._interop.libraries import known
from tyval.dask._rows import require_one_shape, row_inputs
from tyval.dask._task import Task, require_declared, require_dtype, union

if TYPE_CHECKING:
    from tyval._api.running import Result
    from tyval._interop.masks import Array
    from tyval._language.types.base import Type


def run_on_arrays(task: Task, inputs: dict[str, Any]) -> tuple[dict[str, Any], Any, Any]:
    require_same_labels(inputs.items())
    inputs = {name: value.data if known(value)[0] == "xarray" else value for name, value in inputs.items()}
    lazy = {name: value for name, value in inputs.items() if isinstance(value, da.Array)}
    for name, array in lazy.items():
        require_declared(task, name, array.dtype)
    metas = {name: _empty(array) for name, array in lazy.items()}
    if task.position:
        metas[task.position] = np.empty((0,) * max(array.ndim for array in lazy.values()), np.uint64)
    program = task.bind(inputs | metas)[0]
    rows = row_inputs(program._module, metas, inputs)

    cut = set().union(*rows.values())
    inferred = {name: program.inputs[name] for name in program._inferred}
    columns = {name: _chunked(inputs[name], inferred.get(name)) for name in inputs if name in cut or name in lazy}
    constants = {name: value for name, value in inputs.items() if name not in columns}
    shapes = {name: column.shape for name, column in columns.items()}
    require_one_shape({o: set(shapes) if task.position in names else names for o, names in rows.items()}, shapes)
    rank = max(column.ndim for column in columns.values())
    axes = tuple(range(rank))
    by_axis, unified = da.unify_chunks(*(part for c in columns.values() for part in (c, axes[rank - c.ndim :])))
    chunks = tuple([by_axis[axis] for axis in axes])
    if task.position and math.isnan(sum(map(sum, chunks))):
        raise UnsupportedError("positions need the chunks' sizes; call compute_chunk_sizes first")

    work = functools.partial(_run_block, task, constants, tuple(columns))
    examples = work(((0,),) * rank, *map(_empty, unified), block_id=(0,) * rank)
    done = da.map_blocks(_Bound(work, chunks), *unified, chunks=chunks, meta=np.empty((0,) * rank, object))
    outputs = {name: done.map_blocks(_output, name, meta.dtype, meta=meta) for name, meta in examples.outputs.items()}
    failed = done.map_blocks(_failed, meta=np.empty((0,) * rank, bool)) if task.skips else False
    flags = done.map_blocks(_flags, chunks=(1,) * rank, meta=np.empty((0,) * rank, np.uint8))
    return outputs, da.blockwise(union, (), flags, axes, concatenate=True, meta=np.empty((), object)), failed


class _Bound:
    """Dask would search a function's own arguments for keys and collections, and walk every item of a list."""

    __name__ = "tyval"

    def __init__(self, work: Any, chunks: tuple[tuple[Any, ...], ...]) -> None:
        self._work, self._chunks = work, chunks

    def __call__(self, *blocks: Array, block_id: tuple[int, ...] = ()) -> Any:
        return self._work(self._chunks, *blocks, block_id=block_id)


def _empty(array: Any) -> Any:
    return da.utils.meta_from_array(array)


def _chunked(value: Any, inferred: Type | None) -> Any:
    if isinstance(value, da.Array):
        return value
    array = as_numpy(value)
    if inferred and array.dtype == object:
        # Or each chunk would find a type of its own.
        array = convert(array, inferred.element)
    return da.from_array(array, chunks=-1, asarray=False, meta=array[(slice(0),) * array.ndim])


def _run_block(
    task: Task,
    constants: dict[str, Any],
    names: tuple[str, ...],
    chunks: tuple[tuple[Any, ...], ...],
    *blocks: Array,
    block_id: tuple[int, ...],
) -> Result:
    starts = [sum(sizes[:at]) for sizes, at in zip(chunks, block_id, strict=True)]
    inputs = constants | dict(zip(names, blocks, strict=True))
    if task.position:
        inputs[task.position] = _positions(
            starts, [sizes[at] for sizes, at in zip(chunks, block_id, strict=True)], chunks
        )
    try:
        return task.run(inputs)
    except EvalError as error:
        if error.index is not None and len(error.index) == len(starts) and not math.isnan(sum(starts)):
            error.index = tuple([start + at for start, at in zip(starts, error.index, strict=True)])
            raise
        raise error._about(f"block {block_id}") from None


def _positions(starts: list[int], shape: list[int], chunks: tuple[tuple[int, ...], ...]) -> Array:
    positions = np.zeros((), np.uint64)
    for start, length, sizes in zip(starts, shape, chunks, strict=True):
        positions = positions[..., None] * np.uint64(sum(sizes)) + np.arange(start, start + length, dtype=np.uint64)
    return positions


def _output(result: Result, name: str, dtype: Any) -> Any:
    require_dtype(name, result.outputs[name].dtype, dtype)
    return result.outputs[name]


def _failed(result: Result) -> Any:
    if isinstance(result.failed, np.ndarray):
        return result.failed
    return np.zeros(next(iter(result.outputs.values())).shape, bool)


def _flags(result: Result) -> Array:
    return np.full((1,) * next(iter(result.outputs.values())).ndim, result.status.value, np.uint8)
