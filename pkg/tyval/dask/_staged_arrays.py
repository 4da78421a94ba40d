"""A program that needs more than one element at a time, on Dask arrays. Each is cut along one axis, or none."""

from __future__ import annotations

import functools
import itertools
import math
from typing import TYPE_CHECKING, Any

import dask.array as da
import numpy as np

from tyval._api.stages import moved_on
from tyval._base.errors import ShapeError, UnsupportedError, shorten
from tyval._engine.staging.rounds import Staged
from tyval._engine.staging.steps import Cut, Refusal, Rows
from tyval._interop.exporters import to_numpy
from tyval.dask._rounds import Recipe, Rounds, Source, failed_in, same, scalar_dtype, scalar_of
from tyval.dask._task import Task, joinable, shapes_of

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping, Sequence

    from tyval._api.program import Program
    from tyval._api.running import Result
    from tyval._base.errors import EvalError
    from tyval._language.types.base import Type

_MOST_TRIED = 64


def run_in_stages(
    task: Task, inputs: dict[str, Any], metas: dict[str, Any], columns: set[str], chunked: Callable[[str], Any]
) -> tuple[dict[str, Any], Any, Any]:
    """`columns` are the arrays given for scalar inputs. `chunked` makes any array input lazy."""
    program, values = task.bind(inputs | metas)
    arrays = {name: chunked(name) for name in inputs if name in columns or isinstance(inputs[name], da.Array)}
    if task.position:
        arrays[task.position] = _positions(list(arrays.values()))
    if len({arrays[name].shape for name in columns}) > 1:
        raise UnsupportedError(f"beside work on whole arrays, {' and '.join(sorted(columns))} must have one shape")
    shapes = shapes_of(program, values) | {name: _lengths(array) for name, array in arrays.items()}
    cuts = _cuts(program, arrays, shapes, columns)
    arrays |= {name: chunked(name) for name in cuts if name not in arrays}
    metas = metas | {name: da.utils.meta_from_array(arrays[name]) for name in arrays if name not in metas}

    sizes = _cut_alike(arrays, cuts)
    measured = [rows.source for rows, own in sizes.items() if not math.isnan(sum(own))]
    constants = {name: value for name, value in inputs.items() if name not in arrays}
    recipe = Recipe(task, constants, metas, cuts, shapes, list(map(str, measured)))
    sizes |= {cut.rows: _trimmed(sizes, cut.rows) for cut in recipe.stages.staged.stager.cuts.values()}
    graph: dict[Any, Any] = {}
    for name in cuts:
        graph.update(arrays[name].__dask_graph__())
    starts = {rows: list(itertools.accumulate(own, initial=0)) for rows, own in sizes.items()}
    sources = [
        Source(
            [_key(arrays[name], cut.axis, number) for name, cut in cuts.items()],
            functools.partial(_unpack, task, tuple(cuts), number, own := _known_starts(starts, number)),
            own,
        )
        for number in range(max(map(len, sizes.values()), default=0))
    ]
    late = {name: array.rechunk(-1) for name, array in arrays.items() if name not in cuts}
    rounds = Rounds(recipe, graph, sources, late)

    outputs, places = {}, {}
    for name, type_ in program.outputs.items():
        lengths = rounds.staged.stager.lengths_of(rounds.staged.outputs[name])
        chunks, places[name] = [(np.nan if n is None else n,) for n in lengths], [rounds.whole]
        if cut := rounds.staged.output_cuts.get(name):
            by_axis: list[Any] = chunks or list(arrays[min(columns)].chunks)
            by_axis[cut.axis], chunks, places[name] = sizes[cut.rows], by_axis, rounds.results
        meta = to_numpy(recipe.empty(name, len(chunks)), type_) if chunks else np.empty((), scalar_dtype(type_))
        pick = functools.partial(_block if chunks else scalar_of, name, type_)
        outputs[name] = _array(rounds, pick, places[name], chunks, meta)
    failed: Any = False
    for name in recipe.fallible[:1]:
        meta = np.empty((0,) * outputs[name].ndim, bool)
        failed = _array(rounds, functools.partial(failed_in, name), places[name], outputs[name].chunks, meta)
    return outputs, _array(rounds, same, [rounds.status], (), np.empty((), object)), failed


def _array(rounds: Rounds, pick: Callable[..., Any], keys: Sequence[Any], chunks: Sequence[Any], meta: Any) -> Any:
    """With what `pick` makes of each key as a block. At most one axis has several."""
    name, places = rounds.name("output"), itertools.product(*(range(len(sizes)) for sizes in chunks))
    blocks = {(name, *place): (pick, key) for place, key in zip(places, keys, strict=True)}
    return da.Array(rounds.graph | blocks, name, tuple(chunks), meta=meta)


def _block(name: str, type_: Type, result: Result) -> Any:
    return joinable(to_numpy(result.outputs[name], type_))


def _lengths(array: Any) -> tuple[int | None, ...]:
    return tuple([None if math.isnan(length) else int(length) for length in array.shape])


def _positions(arrays: Sequence[Any]) -> Any:
    if any(None in _lengths(array) for array in arrays):
        raise UnsupportedError("positions need the chunks' sizes; call compute_chunk_sizes first")
    positions: Any = np.uint64(0)
    for sizes in da.broadcast_arrays(*arrays)[0].chunks:
        along = da.arange(sum(sizes), dtype=np.uint64, chunks=(sizes,))
        positions = positions[..., None] * np.uint64(sum(sizes)) + along
    return positions


def _cuts(program: Program, arrays: Mapping[str, Any], shapes: Mapping[str, Any], columns: set[str]) -> dict[str, Cut]:
    """The first way of cutting that serves. If none does, the refusal is that of the first."""
    refusals: list[Refusal] = []
    spare = [name for name in shapes if name not in arrays]
    for may_turn in False, True:
        for cuts in itertools.islice(_ways(arrays, columns, may_turn), _MOST_TRIED):
            try:
                return Staged(program._module, cuts, shapes, spare=spare).input_cuts
            except Refusal as refusal:
                refusals.append(refusal)
        if not any(refusal.wants_first_axis for refusal in refusals):
            break
    raise next((refusal for refusal in refusals if not refusal.wants_first_axis), refusals[0])


def _ways(arrays: Mapping[str, Any], columns: set[str], may_turn: bool) -> Iterator[dict[str, Cut]]:
    """Arrays of one shape are cut alike, along an axis that has chunks. With `may_turn`, along any."""
    by_shape: dict[tuple[int | None, ...], list[str]] = {}
    for name, array in arrays.items():
        by_shape.setdefault(_lengths(array), []).append(name)
    by_shape.pop((), None)
    rank, choices = max(map(len, by_shape), default=0), []
    for shape, names in by_shape.items():
        axes = range(-len(shape), 0)
        chunked = [axis for axis in axes if any(arrays[name].numblocks[axis] > 1 for name in names)]
        unknown = [axis for axis in chunked if shape[axis] is None]
        tried: list[int | None] = [*(unknown or (axes if may_turn else chunked or axes))]
        # What broadcasting repeats along the cut axis is needed whole.
        is_repeated = len(by_shape) > 1 and (len(shape) < rank or 1 in shape)
        choices.append([-len(shape)] if columns & {*names} else tried + [None] * is_repeated)
    for axes_chosen in itertools.product(*choices):
        yield {
            name: Cut(Rows(str(shape[axis])), 0 if name in columns else axis)
            for (shape, names), axis in zip(by_shape.items(), axes_chosen, strict=True)
            for name in names
            if axis is not None
        }


def _cut_alike(arrays: dict[str, Any], cuts: Mapping[str, Cut]) -> dict[Rows, tuple[Any, ...]]:
    """Rechunk, so that all have as many chunks, on their cut axes alone. Gives the sizes of those."""
    sizes: dict[Rows, tuple[Any, ...]] = {}
    for name, (rows, axis) in sorted(cuts.items(), key=lambda item: -arrays[item[0]].npartitions):
        array = arrays[name]
        own = array.chunks[axis]
        if array.npartitions > len(own) and None not in _lengths(array) and array.size:
            # Whole rows, and about as many elements as before.
            step = max(1, math.prod(array.chunksize) * array.shape[axis] // array.size)
            own = da.core.normalize_chunks(step, (array.shape[axis],))[0]
        if math.isnan(sum(own)) and len(sizes.get(rows, own)) != len(own):
            raise ShapeError(f"{shorten(name)} has other chunks than the rest; call compute_chunk_sizes first")
        sizes.setdefault(rows, own)
    count = max(map(len, sizes.values()), default=0)
    for name, (rows, axis) in cuts.items():
        array, own = arrays[name], sizes[rows]
        wanted: dict[int, Any] = {at: -1 for at in range(array.ndim) if array.numblocks[at] > 1}
        wanted[axis % array.ndim] = array.chunks[axis] if math.isnan(sum(own)) else own
        if any(array.chunks[at] != chunks for at, chunks in wanted.items()):
            array = array.rechunk(wanted, method="tasks")
        arrays[name] = _with_chunks(array, axis % array.ndim, count)
    return {rows: (*own, *[0] * (count - len(own))) for rows, own in sizes.items()}


def _with_chunks(array: Any, axis: int, count: int) -> Any:
    """With empty chunks at its end."""
    if not (missing := count - array.numblocks[axis]):
        return array
    name, last = f"{array.name}-and-{missing}", array.numblocks[axis] - 1
    emptied = functools.partial(_emptied, axis)
    graph = {_key(array, axis, at): _key(array, axis, min(at, last)) for at in range(count)}
    blocks = {(name, *key[1:]): old if key == old else (emptied, old) for key, old in graph.items()}
    chunks = [(*own, *[0] * missing) if at == axis else own for at, own in enumerate(array.chunks)]
    return da.Array({**array.__dask_graph__(), **blocks}, name, tuple(chunks), meta=array._meta)


def _emptied(axis: int, block: Any) -> Any:
    return block[(*[slice(None)] * axis, slice(0))].copy()


def _trimmed(sizes: Mapping[Rows, tuple[Any, ...]], rows: Rows) -> tuple[Any, ...]:
    count = max(map(len, sizes.values()))
    given = sizes.get(Rows(rows.source), (np.nan,))
    if math.isnan(sum(given)):
        return (np.nan,) * count
    ends = [max(end - rows.dropped, 0) for end in itertools.accumulate(given, initial=0)]
    return tuple([stop - start for start, stop in itertools.pairwise(ends)])


def _key(array: Any, axis: int, number: int) -> tuple[Any, ...]:
    return array.name, *(number if at == axis % array.ndim else 0 for at in range(array.ndim))


def _known_starts(starts: Mapping[Rows, Sequence[Any]], number: int) -> dict[Rows, int]:
    return {rows: int(own[number]) for rows, own in starts.items() if not math.isnan(own[number])}


def _unpack(task: Task, names: Sequence[str], number: int, starts: Mapping[Rows, int], *blocks: Any) -> Any:
    def locate(error: EvalError, cut: Cut) -> EvalError:
        if cut.rows not in starts:
            return error._about(f"block {number}")
        return moved_on(error, cut, starts)

    return task.restored(dict(zip(names, blocks, strict=True))), locate
