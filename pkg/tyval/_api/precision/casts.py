"""`cast` and `quantize` on Python's values, and the audits of their flags."""

# A number is an `object` too, so its overloads overlap those for arrays. They come first.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, Unpack, overload

import numpy as np

from tyval._api.precision.operands import check_out, read_numbers, whole_number
from tyval._api.precision.pieces import slabs
from tyval._api.precision.plans import Caster, Write
from tyval._base.cache import remember
from tyval._base.errors import TypeMismatch
from tyval._base.public import public
from tyval._base.status import Status
from tyval._core.loops.blocks import map_columns
from tyval._core.runs.run import Run, ieee_defaults
from tyval._engine.execution.runner import DEFAULT_SETTINGS
from tyval._engine.host.arrays import scalar_at
from tyval._engine.ieee import in_ieee
from tyval._engine.lower.routines import ALL_FLAGS, FLUSHED
from tyval._interop.exporters import store_mask, to_numpy, with_fill_value
from tyval._interop.masks import with_mask
from tyval._language.check.cast_options import Overflow, Rounding, cast_options, check_seed
from tyval._language.types.base import Type
from tyval._language.types.scalars import BOOL, U8

if TYPE_CHECKING:
    from collections.abc import Hashable

    from numpy.typing import NDArray

    from tyval._api.precision.operands import Numbers
    from tyval._api.typed_value import Value
    from tyval._interop.masks import Array

    _Number: TypeAlias = float | np.generic | Value
    _Whole: TypeAlias = int | np.integer[Any]
    _Signed: TypeAlias = Literal["i1", "i2", "i4", "i8", "i16", "i32", "i64", "i128"]
    _Unsigned: TypeAlias = Literal["u1", "u2", "u4", "u8", "u16", "u32", "u64", "u128"]
    _IntegerType: TypeAlias = _Signed | _Unsigned | type[_Whole]

_CASTERS_KEPT = 512
_SLAB = 2**19
_VERBS = {"target": "cast", "source": "quantize", "flags": "cast"}

_for_plain_arrays: dict[Hashable, Caster] = {}
"""By dtype and options as the caller spells them, so that a repeated call checks nothing again."""
_status = functools.cache(Status)
_caster = functools.lru_cache(maxsize=_CASTERS_KEPT)(Caster)


class _Options(TypedDict, total=False):
    rounding: Rounding | None
    overflow: Overflow | None
    seed: int | None
    offset: int
    source: object


@overload
def cast(
    x: _Number, to: _IntegerType, /, *, return_status: Literal[False] = False, **options: Unpack[_Options]
) -> int: ...
@overload
def cast(
    x: _Number, to: _IntegerType, /, *, return_status: Literal[True], **options: Unpack[_Options]
) -> tuple[int, Status]: ...
@overload
def cast(x: _Number, to: object, /, *, return_status: Literal[False] = False, **options: Unpack[_Options]) -> float: ...
@overload
def cast(
    x: _Number, to: object, /, *, return_status: Literal[True], **options: Unpack[_Options]
) -> tuple[float, Status]: ...
@overload
def cast(x: _Number | None, to: object, /, *, return_status: bool = False, **options: Unpack[_Options]) -> Any: ...
@overload
def cast(
    x: object, to: object, /, *, out: Any = None, return_status: Literal[False] = False, **options: Unpack[_Options]
) -> Array: ...
@overload
def cast(
    x: object, to: object, /, *, out: Any = None, return_status: Literal[True], **options: Unpack[_Options]
) -> tuple[Array, Status]: ...
@overload
def cast(
    x: object, to: object, /, *, out: Any = None, return_status: bool, **options: Unpack[_Options]
) -> Array | tuple[Array, Status]: ...
@public
def cast(
    x: Any,
    to: object,
    /,
    *,
    rounding: Rounding | None = None,
    overflow: Overflow | None = None,
    seed: int | None = None,
    offset: int = 0,
    out: Any = None,
    return_status: bool = False,
    source: object = None,
) -> Any:
    """A number or an array in another real type, rounded once from its exact value.

    `rounding` is "nearest_even" (the default to a float), "toward_zero" (the default to an integer), "nearest_away",
    "up", "down", "to_odd" or "stochastic". The last needs a `seed`, and draws for each element from the seed and
    from `offset` plus the element's index in C order.

    `overflow` is "ieee" (the default), "saturate" or "raise" to a float, and "raise" (the default), "saturate" or
    "wrap" to an integer. `return_status` gives a pair: the result and the union of the flags.
    `source` names the format whose codes an array of unsigned integers holds.

    >>> tv.cast(np.array([0.3, 500.0]), "f8e4m3fn", overflow="saturate").tolist()
    [0.3125, 448.0]
    >>> tv.cast(2.5, "i8", rounding="up", return_status=True)
    (3, <Status.INEXACT: 1>)
    """
    return _convert("target", x, to, rounding, overflow, seed, offset, out, return_status, source)


@overload
def quantize(
    x: _Whole, format: object, /, *, return_status: Literal[False] = False, **options: Unpack[_Options]
) -> int: ...
@overload
def quantize(
    x: _Whole, format: object, /, *, return_status: Literal[True], **options: Unpack[_Options]
) -> tuple[int, Status]: ...
@overload
def quantize(
    x: _Number, format: object, /, *, return_status: Literal[False] = False, **options: Unpack[_Options]
) -> float: ...
@overload
def quantize(
    x: _Number, format: object, /, *, return_status: Literal[True], **options: Unpack[_Options]
) -> tuple[float, Status]: ...
@overload
def quantize(
    x: _Number | None, format: object, /, *, return_status: bool = False, **options: Unpack[_Options]
) -> Any: ...
@overload
def quantize(
    x: object, format: object, /, *, out: Any = None, return_status: Literal[False] = False, **options: Unpack[_Options]
) -> Array: ...
@overload
def quantize(
    x: object, format: object, /, *, out: Any = None, return_status: Literal[True], **options: Unpack[_Options]
) -> tuple[Array, Status]: ...
@overload
def quantize(
    x: object, format: object, /, *, out: Any = None, return_status: bool, **options: Unpack[_Options]
) -> Array | tuple[Array, Status]: ...
@public
def quantize(
    x: Any,
    format: object,
    /,
    *,
    rounding: Rounding | None = None,
    overflow: Overflow | None = None,
    seed: int | None = None,
    offset: int = 0,
    out: Any = None,
    return_status: bool = False,
    source: object = None,
) -> Any:
    """The values that `cast` gives, kept in the type of `x`.

    >>> tv.quantize(np.array([0.3, 17.0], np.float32), "f8e4m3fn")
    array([ 0.3125, 16.    ], dtype=float32)
    """
    return _convert("source", x, format, rounding, overflow, seed, offset, out, return_status, source)


@overload
def cast_flags(x: _Number, to: object, /, **options: Unpack[_Options]) -> int: ...
@overload
def cast_flags(x: _Number | None, to: object, /, **options: Unpack[_Options]) -> int | None: ...
@overload
def cast_flags(x: object, to: object, /, *, out: Any = None, **options: Unpack[_Options]) -> NDArray[np.uint8]: ...
@public
@in_ieee
def cast_flags(
    x: Any,
    to: object,
    /,
    *,
    rounding: Rounding | None = None,
    overflow: Overflow | None = None,
    seed: int | None = None,
    offset: int = 0,
    out: Any = None,
    source: object = None,
) -> Any:
    """The bits of the `Status` that `cast` raises for each element, as `uint8`. No element is an error."""
    return _convert("flags", x, to, rounding, overflow, seed, offset, out, False, source)


@public
@in_ieee
def count_flags(
    x: Any,
    to: object,
    /,
    *,
    rounding: Rounding | None = None,
    overflow: Overflow | None = None,
    seed: int | None = None,
    offset: int = 0,
    source: object = None,
) -> dict[str, int]:
    """How many elements raise each flag in `cast`, by its name; and as "FLUSHED", how many are rounded to zero.

    >>> counts = tv.count_flags([1e-4, 0.3, 500.0], "f8e4m3fn")
    >>> counts["FLUSHED"], counts["OVERFLOW"]
    (1, 1)
    """
    numbers = read_numbers("count_flags", x, source)
    seed, offset = _chance(rounding, seed, offset)
    caster = _choose(numbers, to, rounding, overflow, "flags", FLUSHED)
    bits = {name: flag.value for name, flag in Status.__members__.items()} | {"FLUSHED": FLUSHED}
    counts = dict.fromkeys(bits, 0)
    data, mask = numbers[:2]
    if data.flags.f_contiguous and not caster.is_stochastic:
        data, mask = data.T, None if mask is None else mask.T
    for slab in slabs(data.shape, _SLAB):
        flags = caster.apply(
            Run(DEFAULT_SETTINGS), data[slab], None if mask is None else mask[slab], seed, offset, None
        )
        offset = (offset + flags.size) % 2**64
        raised = int(np.bitwise_or.reduce(flags, None))
        for name, bit in bits.items():
            if raised & bit:
                counts[name] += int(np.count_nonzero(flags & bit))
    return counts


def _convert(
    write: Write,
    x: Any,
    to: object,
    rounding: str | None,
    overflow: str | None,
    seed: int | None,
    offset: int,
    out: Any,
    return_status: bool,
    source: object,
) -> Any:
    run, key, caster = Run(DEFAULT_SETTINGS), None, None
    if type(x) is np.ndarray and out is None:
        key = (write, x.dtype, to, rounding, overflow, not return_status, source)
        try:
            caster = _for_plain_arrays.get(key)
        except TypeError:
            key = None
    if caster is None:
        with ieee_defaults():
            numbers = read_numbers(_VERBS[write], x, source)
            caster = _choose(numbers, to, rounding, overflow, write, ALL_FLAGS if return_status else 0)
            if key is not None and numbers.data is x:
                remember(_for_plain_arrays, key, caster, _CASTERS_KEPT)
            result = _apply(run, caster, numbers, *_chance(rounding, seed, offset), out)
            result = result if out is not None or write == "flags" else with_fill_value(result, [x])
    elif seed is None and offset == 0 and not caster.is_stochastic:
        (result,) = map_columns(caster.plan, run, [x])
    else:
        result = caster.apply(run, x, None, *_chance(rounding, seed, offset), None)
    return (result, _status(run.flags)) if return_status else result


def _choose(
    numbers: Numbers, to: object, rounding: str | None, overflow: str | None, write: Write, report: int
) -> Caster:
    number = U8 if numbers.type is BOOL else numbers.type
    options = cast_options(_VERBS[write], number, Type(to), rounding, overflow, 0 if rounding == "stochastic" else None)
    return _caster(numbers.type, options, write, report, numbers.mask is not None)


def _chance(rounding: str | None, seed: int | None, offset: int) -> tuple[int, int]:
    seed = None if seed is None else whole_number("seed", seed)
    offset = whole_number("offset", offset)
    check_seed(rounding, seed)
    if not 0 <= offset < 2**64:
        raise TypeMismatch(f"offset runs from 0 to 2**64 - 1, and is not {offset}")
    return seed or 0, offset


def _apply(run: Run, caster: Caster, numbers: Numbers, seed: int, offset: int, out: Any) -> Any:
    data, mask, _, is_scalar = numbers
    result: Array = caster.apply(
        run, data, mask, seed, offset, None if out is None else check_out(out, caster.result, numbers)
    )
    if out is None:
        result = with_mask(result, None if mask is None else mask.copy())
        return scalar_at(result, (), caster.result) if is_scalar else to_numpy(result, caster.result)
    store_mask(out, mask)
    return out
