"""One run of a program on gathered inputs: `out`, skipped failures, and the `Result`."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._api.origins import origin_of
from tyval._api.overlaps import any_share_memory
from tyval._base.errors import EvalError, ShapeError, TypeMismatch, shorten, unknown_name
from tyval._base.public import public
from tyval._base.status import Status
from tyval._core.columns.column import Column
from tyval._core.columns.encodings import packed
from tyval._core.loops.blocks import Extents
from tyval._core.runs.run import Run
from tyval._engine.execution.results import Room
from tyval._engine.host.arrays import from_values
from tyval._engine.host.failed_rows import FailedRows, Rows
from tyval._engine.ieee import in_ieee
from tyval._interop.exporters import store_mask
from tyval._interop.libraries import is_numpy_masked
from tyval._interop.masks import is_array, split_mask, with_mask
from tyval._interop.meaning import require_bare
from tyval._language.ir.masking import runs_by_element
from tyval._language.ir.nodes import Call
from tyval._language.types.dims import shape_text
from tyval._language.types.family import presented

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from numpy.typing import NDArray

    from tyval._engine.execution.executable import Executable
    from tyval._engine.execution.prepared import Prepared
    from tyval._language.ir.nodes import Module, Node
    from tyval._language.types.base import Type


@public
class Result:
    """What `Program.run` gives."""

    # Most runs need only these two, so the rest are made when they are asked for.
    __slots__ = ("__dict__", "outputs", "status")

    failed: bool | NDArray[np.bool] = False
    """With `errors="none"`, a bool for each row that says it failed; one bool if there are no rows."""

    def __init__(self, outputs: dict[str, Any], status: Status) -> None:
        self.outputs = outputs
        """The value of each output, by name. A closing expression is named "result"."""
        self.status = status
        """The union of the flags that the run raised."""

    @functools.cached_property
    def errors(self) -> list[EvalError]:
        """The errors of the first few rows that failed."""
        return []

    @functools.cached_property
    def values(self) -> dict[str, Any]:
        """With `trace`, the value of each named binding that ran."""
        return {}

    @functools.cached_property
    def statuses(self) -> dict[str, Status]:
        """With `trace`, the flags that each binding's own expression raised."""
        return {}

    def __repr__(self) -> str:
        failures = f", failed={np.count_nonzero(self.failed)} rows" if self.errors else ""
        return f"Result(outputs={self.outputs!r}, status={self.status}{failures})"

    def _repr_html_(self) -> str:
        from tyval._api.display import result_html

        return result_html(self)


def skips_failures(errors: str) -> bool:
    if errors not in ("raise", "none"):
        raise ValueError(f"errors must be 'raise' or 'none', not {errors!r}")
    return errors == "none"


def room_for(executable: Executable, values: Sequence[Any], skips: bool = False, out: Any = None) -> Room | None:
    """For the results of a call on these values, if there is a limit on memory."""
    limits = executable.settings.limits
    if limits.memory is None:
        return None
    origin = origin_of(executable, values) if out is None else None
    return Room(limits, origin is not None and origin.library != "numpy", skips)


@in_ieee
def run_program(
    executable: Executable,
    values: Sequence[Any],
    out: Any = None,
    skips: bool = False,
    library: str = "numpy",
    observe: Callable[[Prepared, list[Any]], None] | None = None,
) -> Result:
    """`library` is the one whose columns the outputs are to become. `observe` is shown the plan and its arguments."""
    module = executable.module
    types = [result.type for result in module.main.body.results]
    targets = _targets(module, out)
    run = Run(executable.settings)
    failures = FailedRows(skips=True) if skips else None
    try:
        prepared, leaves = executable.prepare(run, values)
        if observe:
            observe(prepared, leaves)
        writes_in_place = targets and not skips and all(type_._leaves == 1 for type_ in types)
        if writes_in_place and not (_may_clobber(targets, values) or _may_read_unseen(executable, targets, leaves)):
            pairs = zip(targets, types, strict=True)
            run.out = [
                array if type(array) is np.ndarray and type_._physical is type_ else None for array, type_ in pairs
            ]
        elif library != "numpy":
            run.out = prepared.sinks(library)
        outputs = prepared.outputs(prepared.plan(run, leaves, failures), room_for(executable, values, skips, out))
    except EvalError as error:
        if not skips:
            raise
        result = _result(executable, [None] * len(types), 0, targets)
        result.failed, result.errors = True, [error]
        return result
    if failures is None:
        return _result(executable, outputs, run.flags, targets)
    run.flags |= failures.surviving_flags()
    failed = failures.by_shape()
    if not (failures.noted or prepared.has_rows):
        for output, node in zip(outputs, module.main.body.results, strict=True):
            if (shapes := _shapes_in(output) - failed.keys()) and has_rows(node):
                failed |= {shape: np.zeros(shape, bool) for shape in shapes}
    in_bits = library in ("polars", "pyarrow")
    result = _result(executable, [none_where(output, failed, in_bits) for output in outputs], run.flags, targets)
    if failed:
        result.failed = failed[max((len(shape), shape) for shape in failed)[1]]
    if failures.noted:
        result.errors = failures.errors()
    return result


def has_rows(node: Node) -> bool:
    """Whether the node gives tensors in which single elements could have failed."""
    hands_on = not node.mapped and (bool(node.regions) or isinstance(node.attr, Call))
    return node.type.has_tensor and (hands_on or runs_by_element(node))


def _shapes_in(output: Any) -> set[Rows]:
    if isinstance(output, tuple):
        return {shape for field in output for shape in _shapes_in(field)}
    return {output.shape} if is_array(output) else set()


def _may_clobber(targets: list[Any], values: Sequence[Any]) -> bool:
    """Whether writing one output in place could change an input that another output has yet to read."""
    if len(targets) == 1:
        return False
    # Another library's array, or a tuple, may hide a view of a target.
    written = Extents(targets)
    return any(written.reach(value) if is_array(value) else not np.isscalar(value) for value in values)


def _may_read_unseen(executable: Executable, targets: list[Any], leaves: Sequence[Any]) -> bool:
    """Whether a target may be read in a way that the block loop cannot see: in an object or through the payload."""
    if any(is_array(leaf) and leaf.dtype.kind == "O" for leaf in leaves):
        return True
    if (payload := executable.settings.payload) is None:
        return False
    written = Extents(targets)
    return bool(payload.calls) or any(
        written.reach(value) or value.dtype.kind == "O" if isinstance(value, np.ndarray) else not np.isscalar(value)
        for value in payload.constants.values()
    )


def deliver(executable: Executable, outputs: list[Any], flags: int, out: Any) -> Result:
    """The result for outputs that were computed some other way."""
    return _result(executable, outputs, flags, _targets(executable.module, out))


def _result(executable: Executable, outputs: list[Any], flags: int, targets: list[Any]) -> Result:
    module = executable.module
    if len(targets) > 1:
        written = Extents(targets)
        for index, output in enumerate(outputs):
            # An output may be a view of an input that another output is about to overwrite.
            if is_array(output) and output is not targets[index] and written.reach(output):
                outputs[index] = output.copy()
    for index, target in enumerate(targets):
        if target is not None:
            type_ = module.main.body.results[index].type
            outputs[index] = _store(Run(executable.settings), outputs[index], type_, target, module.outputs[index])
    return Result(dict(zip(module.outputs, outputs, strict=True)), Status(flags))


def _targets(module: Module, out: Any) -> list[Any]:
    if out is None:
        return []
    names, types = module.outputs, [result.type for result in module.main.body.results]
    if isinstance(out, Mapping):
        known = set(names)
        for name in out:
            if name not in known:
                raise unknown_name("output", str(name), names)
        targets = [out.get(name) for name in names]
    else:
        targets = list(out) if isinstance(out, tuple | list) else [out]
        if len(targets) != len(names):
            raise TypeMismatch(f"`out` needs an array for each of {', '.join(names)}, and has {len(targets)}")
    for index, (target, type_) in enumerate(zip(targets, types, strict=True)):
        if target is None:
            continue
        if not isinstance(target, np.ndarray) or type_.kind == "tuple":
            raise TypeMismatch(f"`out` must be a NumPy array for an output that is one; got {shorten(target)}")
        require_bare(target)
        if target.dtype != type_.dtype and (target.dtype.kind == "T" or target.dtype.newbyteorder("=") != type_.dtype):
            message = f"`out` has dtype {target.dtype}, but {names[index]} is {type_.element}; convert it with `as`"
            raise TypeMismatch(message, source=type_.element)
        if not target.flags.writeable:
            raise TypeMismatch("`out` is read-only")
    if len(targets) > 1 and any_share_memory([target for target in targets if target is not None]):
        raise TypeMismatch("two arrays in `out` overlap")
    return targets


def _store(run: Run, value: Any, type_: Type, target: Any, name: str) -> Any:
    """Put an output in the caller's array, unless the block loop has already done so."""
    if not is_array(value) or (type_.kind == "vec" and value.dtype != object):
        value = from_values(run, [value], type_.element).reshape(())
    data, mask = split_mask(value)
    if mask is not None and not is_numpy_masked(target):
        raise TypeMismatch(f"{name} can be None, so `out` must be a masked array; or use default_or")
    if data is not target:
        pairs = zip(reversed(data.shape), reversed(target.shape), strict=False)
        if data.ndim > target.ndim or any(have not in (1, want) for have, want in pairs):
            raise ShapeError(f"`out` has shape {shape_text(target.shape)}, but {name} has {shape_text(data.shape)}")
        np.copyto(np.asarray(target), presented(type_.element, data))
    store_mask(target, mask)
    return target


def none_where(output: Any, by_shape: Mapping[Rows, Any], in_bits: bool = False) -> Any:
    """The output with its failed rows None. A row may be a whole tensor."""
    if isinstance(output, tuple):
        return tuple(none_where(field, by_shape, in_bits) for field in output)
    for rank in range(output.ndim, -1, -1) if is_array(output) else ():
        if (failed := by_shape.get(output.shape[:rank])) is not None:
            nulls = output.nulls if type(output) is Column else None
            if rank == output.ndim == 1 and in_bits:
                marks = packed(failed)
                marks |= 0 if nulls is None else packed(nulls)
                return with_mask(output, Column.of_bits(marks, 0, len(failed)))
            marks = np.empty(output.shape, bool)
            marks.T[...] = failed.T
            return with_mask(output, marks if nulls is None else np.logical_or(output.mask, marks, out=marks))
    return output
