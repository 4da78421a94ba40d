"""Programs on Dask arrays and dataframes. Nothing runs until a result is computed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict, Unpack, overload

from tyval._base.optional import importing

with importing("dask", "tyval.dask", 'pip install "dask[array,dataframe]"'):
    import dask
    import dask.array as da

from tyval._api.precision.casts import cast as cast_now
from tyval._api.program import Program
from tyval._api.running import skips_failures
from tyval._base.errors import TypeMismatch, UnsupportedError, shorten
from tyval._engine.staging.steps import Refusal
from tyval._interop.libraries import known
from tyval._interop.tables import Table, named_inputs, with_values
from tyval._language.types.base import Type
from tyval.dask._arrays import run_on_arrays
from tyval.dask._task import Task, lazy_scalar

if TYPE_CHECKING:
    from collections.abc import Mapping

    from tyval._engine.options import EvaluateArguments, OptionArguments
    from tyval._language.check.cast_options import Overflow, Rounding

__all__ = ["Result", "cast", "evaluate", "run"]


class Result(NamedTuple):
    """What `run` gives. All of it is lazy, and `dask.compute(result)` runs each chunk once."""

    outputs: dict[str, Any]
    """Each output, by name, as a Dask array, series or scalar."""
    status: Any
    """The union of every chunk's flags: a lazy scalar that computes to a `Status`."""
    failed: Any
    """With `errors="none"`, a bool for each row that says it failed; otherwise False."""


def run(
    program: Program | str,
    inputs: Any,
    values: Mapping[str, Any] | None = None,
    /,
    *,
    errors: Literal["raise", "none"] = "raise",
    position: str | None = None,
    rows: bool = False,
    **options: Unpack[OptionArguments],
) -> Result:
    """`Program.run` on each chunk of a Dask dataframe, or of a mapping with Dask arrays or series in it.

    Text takes its types from the inputs, and `values` and `rows` are as in `tyval.evaluate`. The input that `position`
    names gets each row's place in the whole, in C order, as a `u64`: the `counter` that a stochastic cast needs.
    The bits are those of the run in memory, however the inputs are cut. What cannot keep them is refused.
    """
    return _run(
        program, inputs, values, skips_failures(errors), position, {**options, "rows": rows} if rows else options
    )[0]


def _run(
    program: Program | str,
    inputs: Any,
    values: Mapping[str, Any] | None,
    skips: bool,
    position: str | None,
    options: Mapping[str, Any],
) -> tuple[Result, bool]:
    """Also whether the outputs make a dataframe like the input."""
    if not isinstance(program, Program | str) or (options and isinstance(program, Program)):
        raise TypeError(f"expected text, or a Program and no options; got {shorten(program)}")
    is_frame = known(inputs) == ("dask", "DataFrame")
    if not is_frame and (isinstance(inputs, da.Array) or known(inputs)[0] == "dask"):
        raise TypeMismatch("expected a Dask dataframe or a mapping; give the array a name, as in {'x': array}")
    named = with_values(Table(inputs.columns, inputs.__getitem__) if is_frame else named_inputs(inputs), values)
    task = Task(program, dict(options), skips, position, values or ())
    used = task.used(named)
    if not any(map(dask.is_dask_collection, used.values())):
        raise UnsupportedError("the program uses no Dask array or column; run it with tyval.evaluate")
    for name, value in used.items():
        if dask.is_dask_collection(value) and not hasattr(type(value), "ndim"):
            used[name] = lazy_scalar(value)
    try:
        if any(known(value) == ("dask", "Series") for value in used.values()):
            from tyval.dask._frames import run_on_frames

            outputs, status, failed, have_its_rows = run_on_frames(task, used)
            return Result(outputs, status, failed), is_frame and have_its_rows
        return Result(*run_on_arrays(task, used)), False
    except Refusal as refusal:
        raise refusal.public() from None


def evaluate(
    program: Program | str,
    inputs: Any,
    values: Mapping[str, Any] | None = None,
    /,
    *,
    position: str | None = None,
    **options: Unpack[EvaluateArguments],
) -> Any:
    """`run`'s one output; or for several, a dataframe if the input was one and they have its rows, and else a dict.

    >>> import dask.array as da
    >>> import tyval.dask
    >>> tyval.dask.evaluate("x - mean(x)", {"x": da.arange(4.0, chunks=2)}).compute()
    array([-1.5, -0.5,  0.5,  1.5])
    """
    given = dict(options)
    skips = skips_failures(str(given.pop("errors", "raise")))
    (outputs, _, _), make_frame = _run(program, inputs, values, skips, position, given)
    if len(outputs) == 1:
        return outputs.popitem()[1]
    if make_frame:
        from tyval.dask._frames import as_frame

        return as_frame(outputs)
    return outputs


class _CastOptions(TypedDict, total=False):
    rounding: Rounding | None
    overflow: Overflow | None
    seed: int | None


@overload
def cast(
    x: Any, to: object, /, *, return_status: Literal[False] = False, **options: Unpack[_CastOptions]
) -> da.Array: ...
@overload
def cast(
    x: Any, to: object, /, *, return_status: Literal[True], **options: Unpack[_CastOptions]
) -> tuple[da.Array, Any]: ...
@overload
def cast(x: Any, to: object, /, *, return_status: bool, **options: Unpack[_CastOptions]) -> Any: ...
def cast(
    x: Any,
    to: object,
    /,
    *,
    rounding: Rounding | None = None,
    overflow: Overflow | None = None,
    seed: int | None = None,
    return_status: bool = False,
) -> Any:
    """`tyval.cast` of a Dask array. The bits are those of casting it whole, stochastic rounding included."""
    if not isinstance(x, da.Array):
        raise TypeMismatch(f"expected a Dask array, got {shorten(x)}")
    # This checks the arguments, before they become text.
    cast_now(da.utils.meta_from_array(x, 1), to, rounding=rounding, overflow=overflow, seed=seed)
    given = {"rounding": rounding, "overflow": overflow, "seed": seed if seed is None else int(seed)}
    arguments = "".join(f", {name}={value!r}" for name, value in given.items() if value is not None)
    if seed is None:
        result = run(f"cast(x, {Type(to)}{arguments})", {"x": x})
    else:
        result = run(f"cast(x, {Type(to)}{arguments}, counter=i)", {"x": x}, position="i")
    return (result.outputs["result"], result.status) if return_status else result.outputs["result"]
