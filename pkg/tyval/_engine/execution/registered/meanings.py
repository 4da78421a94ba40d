"""What a user says of an element type, and calling their functions safely."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from tyval._base.errors import ShapeError, TypeMismatch, UnsupportedError, shorten, unknown_name
from tyval._engine.execution.payload import call_back
from tyval._engine.host.arrays import convert_array, require_memory
from tyval._interop.masks import Array, split_mask, with_mask
from tyval._language.ops import ALIASES, OPS
from tyval._language.types.catalog import widens
from tyval._language.types.dims import shape_text
from tyval._language.types.scalars import BOOL, F32, F64, I64

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._core.runs.run import Run
    from tyval._language.types.base import Type

Callback: TypeAlias = Callable[..., Any]
Meanings: TypeAlias = "Mapping[Type, Meaning]"

_IDENTITIES = ("zero", "one")


class Meaning(NamedTuple):
    casts: Mapping[tuple[Type, Type], Callback]
    functions: Mapping[str, Callback]
    """By the name of a pointwise operation."""
    identities: Mapping[str, Array]
    """`zero` and `one`, if the type has an arithmetic of its own."""
    carrier: Type | None
    """The float type that computes whatever `functions` lacks."""


STORAGE_ONLY = Meaning({}, {}, {}, None)


def read_meaning(
    own: Type, read_type: Callable[[object], Type], casts: object, pointwise: object, arithmetic: object
) -> Meaning:
    """Check the arguments of `Interpreter.register`."""
    pairs = {}
    for key, function in _entries("casts", casts).items():
        if not isinstance(key, tuple) or len(key) != 2:
            raise TypeError(f"a key of casts is a (source, target) pair, not {shorten(key)}")
        source, target = map(read_type, key)
        if (source is own) == (target is own) or any(t.has_tensor or t._leaves > 1 for t in (source, target)):
            raise TypeMismatch(f"a cast goes between {own} and another scalar type, not from {source} to {target}")
        pairs[source, target] = function
    carrier, identities, table = None, {}, {}
    if isinstance(arithmetic, Mapping):
        if missing := [name for name in (*_IDENTITIES, "add", "mul") if name not in arithmetic]:
            raise TypeError(f"the arithmetic of {own} lacks {', '.join(missing)}")
        identities = {name: np.array(arithmetic[name], own.dtype).reshape(1) for name in _IDENTITIES}
        table = {name: value for name, value in arithmetic.items() if name not in _IDENTITIES}
    elif arithmetic is not None:
        carrier = read_type(arithmetic)
        if carrier not in (F32, F64) or not {(own, carrier), (carrier, own)} <= pairs.keys():
            raise TypeMismatch(f"arithmetic is a mapping, or else f32 or f64 with casts to and from {own}")
    functions = {ALIASES.get(name, name): f for name, f in {**table, **_entries("pointwise", pointwise)}.items()}
    known = [name for name, op in OPS.items() if op.form == "pointwise" and op.usage]
    for name in functions:
        if name not in known:
            raise unknown_name("pointwise operation", str(name), known)
    for key, function in (*pairs.items(), *functions.items()):
        if not callable(function):
            raise TypeError(f"the entry {key!r} of {own} is not callable")
    return Meaning(pairs, functions, identities, carrier)


def _entries(name: str, given: object) -> dict[Any, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise TypeError(f"{name} must be a mapping, not {shorten(given)}")
    return dict(given or {})


def on_present(compute: Callable[..., Array], operands: Sequence[Array], result: Type) -> Array:
    """`compute` on the elements at which no operand is None. The operands have one shape."""
    datas, masks = zip(*map(split_mask, operands), strict=True)
    if all(mask is None for mask in masks):
        return compute(*datas)
    is_none = np.asarray(np.logical_or.reduce([mask for mask in masks if mask is not None]))
    made = np.zeros(is_none.shape, result.dtype)
    made[~is_none] = compute(*[data[~is_none] for data in datas])
    return with_mask(made, is_none)


def apply(run: Run, subject: str, function: Callback, operands: Sequence[Array], result: Type, *more: object) -> Array:
    """A user's function, which gets read-only arrays of one axis, and whose result is checked and never adapted."""
    shape = np.broadcast_shapes(*[operand.shape for operand in operands])
    require_memory(run, shape, max(array.itemsize for array in operands))
    flat = [np.broadcast_to(operand, shape).reshape(-1) for operand in operands]
    if not flat[0].size:
        return np.empty(shape, result.dtype)
    run.spend(2 * (2**14 + flat[0].size))
    made = call_back(run, subject, function, [*flat, *more])
    if type(made) is not np.ndarray or made.dtype != result.dtype:
        got = made.dtype if type(made) is np.ndarray else type(made).__name__
        raise TypeMismatch(f"{subject} must return an array of {result.dtype}, not {got}", target=result)
    if made.shape != flat[0].shape:
        raise ShapeError(f"{subject} must return shape {shape_text(flat[0].shape)}, not {shape_text(made.shape)}")
    # It may have handed back an operand.
    return (made if made.flags.writeable else made.copy()).reshape(shape)


def cast(run: Run, meanings: Meanings, tensor: Array, source: Type, target: Type, rounding: str | None = None) -> Array:
    """By a registered cast. The source may first widen without loss, but nothing is rounded twice."""
    casts = {pair: f for type_ in (source, target) if type_ in meanings for pair, f in meanings[type_].casts.items()}
    starts = [start for start, end in casts if end is target]
    start = source if source in starts else next((other for other in starts if widens(source, other)), None)
    if start is None and source is I64 and F64 in starts:
        data = split_mask(tensor)[0]
        start = F64 if data.min(initial=0) >= -(2**53) and data.max(initial=0) <= 2**53 else None
    if start is None:
        raise UnsupportedError(f"this interpreter has no cast from {source} to {target}")
    rounding = rounding or ("toward_zero" if target.kind == "integer" else "nearest_even")

    def compute(data: Array) -> Array:
        wide = data if start is source else convert_array(run, data.reshape(-1), source, start).reshape(data.shape)
        return apply(run, f"the cast from {start} to {target}", casts[start, target], [wide], target, rounding)

    return on_present(compute, [tensor], target)


def result_of(name: str, element: Type) -> Type:
    return BOOL if OPS[name].overloads[0].result == "bool" else element
