"""Kernels by name, and casts by their types, each bound once."""

from __future__ import annotations

import functools
import importlib
from typing import TYPE_CHECKING, Literal, NamedTuple

from tyval._core.kernels import dispatch
from tyval._core.kernels.dispatch import Routine
from tyval._core.values.value import describe
from tyval._language.ops import OPS, Instance
from tyval._language.types.scalars import BOOL, I64, I128, integer_of

if TYPE_CHECKING:
    from tyval._language.ops import Op
    from tyval._language.types.base import Type

# As in kernels/abi.h.
INEXACT, OVERFLOW, UNDERFLOW, INVALID, SATURATED, WRAPPED, FLUSHED = (1 << bit for bit in range(7))
ALL_FLAGS = FLUSHED - 1

_IN_C = ("inline", "loop", "c")


@functools.cache
def kernel(name: str, generic: Type | None = None, policy: str | None = None) -> Routine:
    """That of a row, at one type."""
    return routine_of(Instance(OPS[name], OPS[name].overload_for(generic), generic, policy))


@functools.cache
def routine_of(instance: Instance) -> Routine:
    return with_parameters(instance, None)


def with_parameters(instance: Instance, params: object, keeps: object = None) -> Routine:
    """`keeps` is what the parameters point to."""
    overload, name = instance.overload, instance.name
    assert overload is not None
    if overload.home in _IN_C:
        address = dispatch.kernel_address(name)
    else:
        address = importlib.import_module(f"tyval._core.kernels.{overload.home}").KERNELS[name]
    return Routine(name, address, params, needs_gil=overload.gil, keeps=keeps, instance=instance)


@functools.lru_cache(maxsize=1024)
def compound(name: str, params: bytes | None = None, takes_scalars: bool = False) -> Routine:
    """A kernel that no row names, because it stands for several at once."""
    return Routine(name, dispatch.kernel_address(name), params, takes_scalars=takes_scalars)


@functools.lru_cache(maxsize=1024)
def cast(
    source: Type,
    target: Type,
    rounding: str,
    policy: str,
    report: int = 0,
    forbid: int = 0,
    seed: int = 0,
    write: Literal["target", "source", "flags"] = "target",
) -> Routine:
    made = dispatch.bind_cast(source, target, rounding, policy, report=report, forbid=forbid, seed=seed, write=write)
    made.instance = Instance(OPS["cast" if write == "target" else "quantize"])
    return made


def exact_cast(source: Type, target: Type) -> Routine:
    """For values that the target is known to have."""
    return cast(source, target, "nearest_even", "wrap" if target.kind == "integer" else "ieee")


@functools.lru_cache(maxsize=256)
def access(name: str, row: str, params: object = None, needs_gil: bool = False) -> Routine:
    """A kernel that reaches into a tensor, on behalf of a row."""
    from tyval._core.kernels.sequences.access import KERNELS

    return Routine(name, KERNELS[name], params, needs_gil=needs_gil, instance=Instance(OPS[row]))


def word_of(type_: Type) -> Type:
    """The unsigned integer that is as large as a value's storage, whose kernels can therefore move it."""
    return integer_of(8 * describe(type_).size, signed=False)


class Reducer(NamedTuple):
    name: str
    terms: Type
    """The type that it takes its elements in."""


def reducer_for(op: Op, source: Type, total: Type) -> Reducer:
    """Elements are converted to the total's type, but for a count or an exact total of words."""
    if op.identity == 0 and ((source is BOOL and total is I64) or (source.bits == 64 and total is I128)):
        return Reducer(f"exact_sum_{source}", source)
    return Reducer(f"{op.reducer}_{total}", total)
