"""A staged program as tasks: a round gathers from every chunk, joins the parts in a tree, and tells the next round."""

from __future__ import annotations

import functools
import itertools
import uuid
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from dask.core import get, get_dependencies, istask
from dask.delayed import Delayed

from tyval._api.running import has_rows
from tyval._api.stages import Chunk, Gathered, Known, Stages
from tyval._base.cache import remember
from tyval._core.runs.run import Run
from tyval._engine.execution.runner import DEFAULT_SETTINGS
from tyval._engine.host.arrays import from_values
from tyval._engine.staging.rounds import Staged
from tyval._interop.forms import as_column, is_array_like, is_missing
from tyval._interop.masks import is_array, is_masked, split_mask, with_mask
from tyval._language.ir.nullable import nullable_nodes
from tyval._language.types.scalars import BOOL, is_number
from tyval.dask._task import Task, union

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from dask.typing import Key

    from tyval._api.running import Result
    from tyval._base.errors import EvalError
    from tyval._engine.staging.stager import Lengths
    from tyval._engine.staging.steps import Cut, Rows
    from tyval._language.types.base import Type

_JOINED_AT_ONCE, _STAGES_KEPT = 8, 16
_stages: dict[str, Stages] = {}


class Recipe:
    """What a worker needs to stage the program as the caller did. `examples` have the types of the lazy inputs."""

    def __init__(
        self,
        task: Task,
        inputs: Mapping[str, Any],
        examples: Mapping[str, Any],
        cuts: Mapping[str, Cut],
        shapes: Mapping[str, Lengths],
        measured: Sequence[str] = (),
    ) -> None:
        self.task, self._inputs, self._token = task, {**inputs, **examples}, uuid.uuid4().hex
        self._staging, self._lazy, self._measured = (cuts, shapes), set(examples), measured

    @property
    def stages(self) -> Stages:
        if (found := _stages.get(self._token)) is None:
            program = self.task.bind(self._inputs)[0]
            staged = Staged(program._module, *self._staging, measured=self._measured)
            found = remember(_stages, self._token, Stages(program, staged), _STAGES_KEPT)
        return found

    def start(self, late: Mapping[str, Any]) -> Known:
        program, values = self.task.bind(self._inputs)
        given = {name: value for name, value in zip(program._names, values, strict=True) if name not in self._lazy}
        return self.stages.start(given | dict(late))

    @functools.cached_property
    def _nullable(self) -> set[str]:
        """The outputs that the run in memory gives a mask. No chunk alone can tell."""
        program, values = self.task.bind(self._inputs)
        body = program._module.main.body
        given = [
            param
            for param, value in zip(body.params, values, strict=True)
            if (is_masked(as_column(value)) if is_array_like(value, param.type) else is_missing(value))
        ]
        found = nullable_nodes(body, given, program._executable.context.makes_none)
        return {name for name, node in zip(program.outputs, body.results, strict=True) if node in found} | {
            *self.fallible
        }

    @functools.cached_property
    def fallible(self) -> list[str]:
        """The outputs whose failed rows become None, with the one that `failed` is about first."""
        program, staged = self.stages.program, self.stages.staged
        results = dict(zip(program.outputs, program._module.main.body.results, strict=True))
        names = [name for name in results if self.task.skips and (staged.row_inputs or has_rows(results[name]))]

        def size(name: str) -> tuple[bool, bool, int]:
            cut = staged.output_cuts.get(name)
            return cut is not None, cut is not None and cut.rows.are_given, len(results[name].type.shape)

        return sorted(names, key=size, reverse=True)

    def masked(self, name: str, value: Any) -> Any:
        """A chunk of an output, with a mask if all are to have one."""
        if not is_array(value) or is_masked(value) == (name in self._nullable):
            return value
        (data, mask), is_logical = split_mask(value), self.stages.program.outputs[name].element._family
        return (
            with_mask(data, np.zeros(data.shape, bool)) if mask is None else value if mask.any() or is_logical else data
        )

    def empty(self, name: str, rank: int) -> Any:
        """An output with no elements."""
        element = self.stages.program.outputs[name].element
        return self.masked(name, np.zeros((0,) * rank, object if element._nests else element._physical.dtype))


class Source(NamedTuple):
    """Where one chunk's inputs come from."""

    keys: Sequence[Key]
    unpack: Callable[..., tuple[dict[str, Any], Callable[[EvalError, Cut], EvalError]]]
    """From their values to the inputs, and to what places an error."""
    starts: Mapping[Rows, int]


class _Reader(NamedTuple):
    """Computes a chunk's inputs anew from the values of `needs`."""

    source: Source
    tasks: dict[Key, Any]
    needs: list[Key]

    def chunk(self, before: Mapping[int, Any], after: Mapping[int, Any], *needed: Any) -> Chunk:
        values = dict(zip(self.needs, needed, strict=True))
        if missing := [key for key in self.source.keys if key not in values]:
            values |= zip(missing, get(self.tasks, missing, dict(values)), strict=True)
        inputs, locate = self.source.unpack(*(values[key] for key in self.source.keys))
        return Chunk(inputs, locate, self.source.starts, {**before, **after})


def _readers(graph: Mapping[Key, Any], sources: Sequence[Source], rereads: bool) -> list[_Reader]:
    """Dask would keep every chunk from the first round to the last, so each round runs a chunk's own tasks again.

    Chunks that rest on shared work, such as a shuffle, are left to Dask: their tasks may not bear repeating.
    """
    plain = [_Reader(source, {}, list(dict.fromkeys(source.keys))) for source in sources]
    if not rereads or len(sources) < 2:
        return plain
    owners: dict[Key, int] = {}
    needs: dict[Key, set[Key]] = {}
    readers = []
    for number, source in enumerate(sources):
        pending, tasks = list(source.keys), {}
        while pending:
            if (key := pending.pop()) in tasks or not istask(graph.get(key)):
                continue
            needs[key] = needs[key] if key in needs else get_dependencies(graph, key)
            if owners.setdefault(key, number) != number:
                if needs[key]:
                    return plain
                owners[key] = -1
            tasks[key] = graph[key]
            pending += needs[key]
        readers.append(_Reader(source, tasks, []))
    for source, tasks, outside in readers:
        for key in [key for key in tasks if owners[key] < 0]:
            del tasks[key]
        outside += {*source.keys, *itertools.chain.from_iterable(map(needs.__getitem__, tasks))} - tasks.keys()
    return readers


class Rounds:
    """The graph of one call. Arguments that are no keys are bound beforehand, or Dask would search them."""

    def __init__(
        self, recipe: Recipe, graph: Mapping[Key, Any], sources: Sequence[Source], late: Mapping[str, Any]
    ) -> None:
        """`late` are lazy arrays of one chunk, which are not cut."""
        self.recipe, self.staged, self.graph = recipe, recipe.stages.staged, dict(graph)
        self._token, self._count = uuid.uuid4().hex, itertools.count()
        passes = len(self.staged.rounds) + bool(self.staged.output_cuts)
        self._readers = _readers(self.graph, sources, passes > 1)
        self._recipe = self.add(functools.partial(same, recipe))
        for array in late.values():
            self.graph.update(array.__dask_graph__())
        blocks = [(array.name, *[0] * array.ndim) for array in late.values()]
        self.known = self.add(functools.partial(_start, tuple(late)), self._recipe, *blocks)
        self._before = self._after = [self.add(dict)] * len(sources)
        for round_, steps in enumerate(self.staged.rounds):
            parts = self._for_each_chunk(_gather, round_)
            sides = {step.looks_back for step in self.staged.carries if step in steps}
            if True in sides:
                self._before = self._carried(self._before, parts, looks_back=True)
            if False in sides:
                self._after = self._carried(self._after[::-1], parts[::-1], looks_back=False)[::-1]
            while len(parts) > 1:
                runs = [parts[at : at + _JOINED_AT_ONCE] for at in range(0, len(parts), _JOINED_AT_ONCE)]
                parts = [self.add(functools.partial(_join, round_), self._recipe, *run) for run in runs]
            self.known = self.add(functools.partial(_conclude, round_), self._recipe, self.known, *parts)

    def name(self, what: str) -> str:
        return f"tyval-{what}-{self._token}{next(self._count):x}"

    def add(self, function: Callable[..., Any], *keys: Key) -> Key:
        what = getattr(function, "func", function).__name__.strip("_")
        self.graph[key := (f"tyval-{what}-{self._token}", next(self._count))] = (function, *keys)
        return key

    def _for_each_chunk(self, function: Callable[..., Any], *bound: Any) -> list[Key]:
        return [
            self.add(
                functools.partial(function, *bound, reader), self._recipe, self.known, before, after, *reader.needs
            )
            for reader, before, after in zip(self._readers, self._before, self._after, strict=True)
        ]

    def _carried(self, earlier: Sequence[Key], parts: Sequence[Key], looks_back: bool) -> list[Key]:
        """What each chunk gets from one side: the tallies of earlier rounds, and those of this one."""
        running = [self.add(dict)]
        for part in parts[:-1]:
            running.append(self.add(functools.partial(_carry_on, looks_back), self._recipe, running[-1], part))
        return [self.add(_united, *pair) for pair in zip(earlier, running, strict=True)]

    @functools.cached_property
    def results(self) -> list[Key]:
        """For each chunk, a `Result` with its part of the cut outputs."""
        return self._for_each_chunk(_cut_outputs) if self.staged.output_cuts else []

    @functools.cached_property
    def whole(self) -> Key:
        """A `Result` with the other outputs."""
        return self.add(_whole_outputs, self._recipe, self.known)

    @functools.cached_property
    def status(self) -> Key:
        """The flags of all the work."""
        return self.add(_all_flags, *(self.add(_flags, key) for key in (self.whole, *self.results)))

    def all_known(self) -> Delayed:
        """For a caller that makes the last round itself, with the flags of the whole outputs."""
        self.graph[name := self.name("known")] = (_with_flags, self.known, self.whole)
        return Delayed(name, dict(self.graph))


def scalar_dtype(type_: Type) -> Any:
    return type_.dtype if type_ is BOOL or (is_number(type_) and type_.dtype.kind != "V") else object


def scalar_of(name: str, type_: Type, result: Result) -> Any:
    """A NumPy number if it can be one, and otherwise what the run in memory gives."""
    if (value := result.outputs[name]) is None or scalar_dtype(type_) is object:
        return value
    return from_values(Run(DEFAULT_SETTINGS), [value], type_)[0]


def failed_in(name: str, result: Result) -> Any:
    """For each element of one output, whether it failed."""
    shape = getattr(result.outputs[name], "shape", ())
    return result.failed if np.shape(result.failed) == shape else np.zeros(shape, bool)


def _with_flags(known: Known, result: Result) -> Known:
    return known._replace(flags=known.flags | _flags(result))


def same(value: Any) -> Any:
    return value


def _united(first: dict[int, Any], second: dict[int, Any]) -> dict[int, Any]:
    return first | second


def _start(names: Sequence[str], recipe: Recipe, *blocks: Any) -> Known:
    return recipe.start(dict(zip(names, blocks, strict=True)))


def _gather(round_: int, reader: _Reader, recipe: Recipe, known: Known, *needed: Any) -> Gathered:
    return recipe.stages.gather(round_, known, reader.chunk(*needed))


def _carry_on(looks_back: bool, recipe: Recipe, carried: dict[int, Any], part: Gathered) -> dict[int, Any]:
    return recipe.stages.carry_on(carried, part.tallies, looks_back)


def _join(round_: int, recipe: Recipe, *parts: Gathered) -> Gathered:
    return recipe.stages.join(round_, *parts)


def _conclude(round_: int, recipe: Recipe, known: Known, gathered: Gathered) -> Known:
    return recipe.stages.conclude(round_, known, gathered)


def _cut_outputs(reader: _Reader, recipe: Recipe, known: Known, *needed: Any) -> Result:
    result = outputs_of(recipe, known, chunk := reader.chunk(*needed))
    result.values = {"index": getattr(next(iter(chunk.inputs.values())), "index", None)}
    return result


def outputs_of(recipe: Recipe, known: Known, chunk: Chunk) -> Result:
    return _with_masks(recipe, recipe.stages.cut_outputs(known, chunk, recipe.task.skips)[0])


def _whole_outputs(recipe: Recipe, known: Known) -> Result:
    return _with_masks(recipe, recipe.stages.whole_outputs(known, recipe.task.skips))


def _with_masks(recipe: Recipe, result: Result) -> Result:
    result.outputs = {name: recipe.masked(name, value) for name, value in result.outputs.items()}
    return result


def _flags(result: Result) -> int:
    return int(result.status.value)


def _all_flags(*flags: Any) -> Any:
    return union(flags)
