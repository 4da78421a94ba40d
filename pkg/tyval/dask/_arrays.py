"""Pointwise work over `map_blocks`. One block of a hidden array holds a chunk's whole `Result`."""

from __future__ import annotations

import contextlib
import functools
import math
from typing import TYPE_CHECKING, Any

import dask.array as da
import numpy as np

from tyval._base.errors import EvalError, ShapeError, UnsupportedError, shorten
from tyval._interop.labels import require_same_labels
from tyval._interop.libraries import known
from tyval.dask._staged_arrays import run_in_stages
from tyval.dask._task import Task, columns_of, example_of, joinable, pointwise, require_declared, require_dtype, union

if TYPE_CHECKING:
    from collections.abc import Mapping

    from tyval._api.running import Result
    from tyval._engine.staging.rounds import Staged
    from tyval._interop.masks import Array


def run_on_arrays(task: Task, inputs: dict[str, Any]) -> tuple[dict[str, Any], Any, Any]:
    require_same_labels(inputs.items())
    inputs = {name: value.data if known(value)[0] == "xarray" else value for name, value in inputs.items()}
    lazy = {name: value for name, value in inputs.items() if isinstance(value, da.Array)}
    for name, array in lazy.items():
        require_declared(task, name, array.dtype)
    metas = {name: example_of(array) for name, array in lazy.items()}
    if task.position:
        metas[task.position] = np.empty((0,) * max(array.ndim for array in lazy.values()), np.uint64)
    program = task.bind(inputs | metas)[0]
    inferred = {name: program.inputs[name] for name in program._inferred}
    by_row = columns_of(program, metas, inputs)
    for name, type_ in program.inputs.items():
        if type_.element.kind == "register" and name in lazy and lazy[name].dtype.kind in "iuf":
            way_out = f"x.astype('{type_.element.part.dtype}').view(tyval.Type('{type_.element}').dtype)[..., 0]"
            raise UnsupportedError(f"the lanes of {shorten(name)} cannot be cut into chunks; pass {way_out}")

    def chunked(name: str) -> Any:
        return task.chunked(name, inputs[name], inferred.get(name))

    if staged := pointwise(program, [name for name in metas if metas[name].ndim], by_row):
        columns = {name: chunked(name) for name in inputs if name in staged.input_cuts or name in lazy}
        if staged.input_cuts and _have_every_row(staged, {n: c.shape for n, c in columns.items()}, task.position):
            # A lazy scalar's stand-in may fail where its value would not.
            with contextlib.suppress(*[EvalError for array in lazy.values() if not array.ndim]):
                return _run_on_blocks(task, columns, {name: inputs[name] for name in inputs if name not in columns})
    return run_in_stages(task, inputs, metas, by_row, chunked)


def _have_every_row(staged: Staged, shapes: Mapping[str, tuple[Any, ...]], position: str | None) -> bool:
    """Whether all the outputs have the shape of all the inputs. A length that Dask does not know yet is NaN."""
    is_unknown = any(math.isnan(length) for shape in shapes.values() for length in shape)
    # Then all that can be said of a length is whether it stretches.
    lengths = {name: [1 + (n != 1) if is_unknown else n for n in shape] for name, shape in shapes.items()}
    try:
        whole = np.broadcast_shapes(*lengths.values())
    except ValueError:
        if staged.row_inputs:
            listed = ", ".join(f"{name} {shape}" for name, shape in sorted(shapes.items()))
            raise ShapeError(f"the shapes do not broadcast: {listed}") from None
        return False
    sources = [] if staged.row_inputs else map(staged.stager.sources, staged.outputs.values())
    return all(
        position in names or np.broadcast_shapes(*(lengths.get(n, ()) for n in names)) == whole for names in sources
    )


def _run_on_blocks(task: Task, columns: dict[str, Any], constants: dict[str, Any]) -> tuple[dict[str, Any], Any, Any]:
    rank = max(column.ndim for column in columns.values())
    axes = tuple(range(rank))
    by_axis, unified = da.unify_chunks(*(part for c in columns.values() for part in (c, axes[rank - c.ndim :])))
    chunks = tuple([by_axis[axis] for axis in axes])
    if task.position and math.isnan(sum(map(sum, chunks))):
        raise UnsupportedError("positions need the chunks' sizes; call compute_chunk_sizes first")

    work = functools.partial(_run_block, task, constants, tuple(columns))
    examples = work(((0,),) * rank, *map(example_of, unified), block_id=(0,) * rank)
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
    return joinable(result.outputs[name])


def _failed(result: Result) -> Any:
    if isinstance(result.failed, np.ndarray):
        return result.failed
    return np.zeros(next(iter(result.outputs.values())).shape, bool)


def _flags(result: Result) -> Array:
    return np.full((1,) * next(iter(result.outputs.values())).ndim, result.status.value, np.uint8)
