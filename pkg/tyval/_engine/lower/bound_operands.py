"""Lowering a row whose last operands become its kernel's parameters."""

from __future__ import annotations

import contextlib
import functools
import importlib
from typing import TYPE_CHECKING

from tyval._base.cache import remember
from tyval._base.errors import Error
from tyval._core.values.value import describe
from tyval._engine.lower.routines import routine_of, with_parameters
from tyval._language.ops.overload import WORK_IN_UNIT
from tyval._language.types.scalars import HOST

if TYPE_CHECKING:
    from collections.abc import Callable

    from tyval._core.kernels.dispatch import Routine
    from tyval._engine.lower.effort import Effort
    from tyval._engine.lower.graph import Graph, Term
    from tyval._language.ir.nodes import Node
    from tyval._language.ops import Instance, Overload
    from tyval._language.types.base import Type

_BINDINGS_KEPT = 256


def apply_bound(graph: Graph, instance: Instance, operands: tuple[Term, ...], result: Type, site: Node | None) -> Term:
    """Constants are bound now. Other operands get a step of their own, which runs once if it uses no column."""
    assert instance.overload and instance.overload.binder
    count = instance.overload.binder.operands
    given, bound = operands[:-count], operands[-count:]
    routine = None
    if all(term.kind == "const" and term.payload is not None for term in bound):
        # Bad constants fail when they are reached, like any others.
        with contextlib.suppress(Error):
            pay = functools.partial(_pay, graph.effort)
            routine = _for_constants(instance, _parameters(instance.overload, pay, *[term.payload for term in bound]))
    if routine is None:
        binder, routine = _at_run_time(instance, tuple([term.type for term in operands]), result)
        given += (graph.apply(binder, bound, HOST, site, fails=True),)
    made = graph.apply(routine, given, result, site, instance.fails, shown=operands)
    made.is_masked = True
    return made


_for_constants = functools.lru_cache(maxsize=_BINDINGS_KEPT)(with_parameters)
_holders: dict[tuple[Overload, tuple[object, ...]], object] = {}


def _pay(effort: Effort, work: float) -> None:
    effort.spend(round(work / WORK_IN_UNIT))


def _parameters(overload: Overload, pay: Callable[[float], None], *values: object) -> object:
    binder = overload.binder
    assert binder is not None
    if not binder.holder:
        return binder.make(*values)
    if (held := _holders.get((overload, values))) is None:
        holder = getattr(importlib.import_module(f"tyval._core.kernels.{overload.home}"), binder.holder)
        held = remember(_holders, (overload, values), holder(binder.bind(pay, *values)), _BINDINGS_KEPT)
    return held


@functools.cache
def _at_run_time(instance: Instance, types: tuple[Type, ...], result: Type) -> tuple[Routine, Routine]:
    from tyval._core.kernels.binding import binder, taking_parameters

    assert instance.overload and instance.overload.binder
    count, make = instance.overload.binder.operands, functools.partial(_parameters, instance.overload)
    sizes = [describe(type_).size for type_ in types[:-count]]
    return (
        binder(make, tuple(map(describe, types[-count:]))),
        taking_parameters(routine_of(instance), sizes, describe(result).size),
    )
