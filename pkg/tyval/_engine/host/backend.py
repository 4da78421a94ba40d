"""The host functions that plans call: one for each operation on whole tensors."""

from __future__ import annotations

import functools
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import UnsupportedError
from tyval._core.runs.run import Run
from tyval._engine.host.arrays import constant_tensor, from_values, require_memory, stack_rows
from tyval._engine.host.failed_rows import takes_failed_rows
from tyval._engine.host.operations import operation_of
from tyval._engine.lower.context import Context
from tyval._interop.masks import all_none, rearranged
from tyval._language.types.binding import bind_shapes

if TYPE_CHECKING:
    from collections.abc import Callable

    from tyval._core.runs.run import Settings
    from tyval._core.values.nested import Layout
    from tyval._engine.lower.context import HostFunction
    from tyval._engine.lower.fusion import Group
    from tyval._language.ir.nodes import Function, Module, Node
    from tyval._language.types.base import Type
    from tyval._language.types.dims import Shape

_BINDINGS_KEPT = 128
_STATE_BYTES = 128
_BINDING_WORK = 30_000


class TensorBackend:
    """All of lowering's `Backend` that needs no Python value adapted."""

    def __init__(self, module: Module, settings: Settings) -> None:
        self.settings = settings
        self.context = Context(module, self)

    def fused(self, group: Group) -> HostFunction:
        from tyval._engine.host.recovery import Recovering, Stepwise

        if group.gives_bits or (group.sinks and group.copies_own_text):
            from tyval._engine.host.layouts_kept import GivingBits, HandingOnViews

            return (GivingBits if group.gives_bits else HandingOnViews)(self.context, group)
        return Recovering(self.context, group) if group.sinks else Stepwise(self.context, group)

    def first_failure(self, run: Run, given: list[Any]) -> list[Any]:
        from tyval._engine.host.recovery import first_failure

        return first_failure(self.context, run, given)

    def operation(self, node: Node) -> HostFunction:
        compute, pay = operation_of(node.op)
        is_limited = self.settings.limits.steps is not None or self.settings.limits.memory is not None
        gives_several = node.type.kind == "tuple"

        def operate(run: Run, operands: list[Any]) -> list[Any]:
            if is_limited:
                pay(run, node, *operands)
            made = compute(run, node, *operands)
            return list(made) if gives_several else [made]

        return operate

    def by_rows(self, node: Node, variables: list[str]) -> HostFunction:
        raise UnsupportedError("this interpreter has no registered types", node.span)

    def value(self, node: Node) -> list[Any]:
        return [constant_tensor(Run(self.settings), node.attr, node.type.element)]

    def object_adapter(self, node: Node) -> Callable[[Any], tuple[Any, int]]:
        raise UnsupportedError("this interpreter takes no columns of Python objects", node.span)

    def object_layout(self, node: Node) -> Layout:
        raise UnsupportedError("this interpreter takes no columns of Python objects", node.span)

    def shape_binder(self, function: Function, declared: list[tuple[str, Shape]], known: list[str]) -> HostFunction:
        is_metered = self.settings.limits.steps is not None

        @functools.lru_cache(maxsize=_BINDINGS_KEPT)
        def instance(shapes: tuple[Shape, ...], stated: tuple[int, ...]) -> list[Any]:
            given = dict(zip(known, stated, strict=True))
            bound = bind_shapes(declared, shapes, function.shape_variables, given, function.obligations)
            return [bound[name] for name in function.shape_variables]

        def bind(run: Run, operands: list[Any]) -> list[Any]:
            # A tensor that is None fits any shape, and a column of vecs has one axis more than its type.
            shapes = [
                tuple([dim if isinstance(dim, int) else 0 for dim in shape])
                if tensor is None
                else tensor.shape[: len(shape)]
                for tensor, (_, shape) in zip(operands, declared, strict=False)
            ]
            solved = instance.cache_info().misses if is_metered else 0
            bound = instance(tuple(shapes), tuple(operands[len(declared) :]))
            if is_metered and instance.cache_info().misses > solved:
                dims = [*(dim for _, shape in declared for dim in shape), *(dim for dim, _ in function.obligations)]
                run.spend(_BINDING_WORK + 1000 * (4 + len(bound)) * sum(len(str(dim)) for dim in dims))
            return bound

        return takes_failed_rows(bind)

    def all_none(self, type_: Type) -> HostFunction:
        return takes_failed_rows(lambda run, given: [_all_none(run, type_, given)])

    def loop_step(self, name: str, type_: Type) -> HostFunction:
        step = _LOOP_STEPS[name]
        return lambda run, operands: [step(run, type_, *operands)]


def _all_none(run: Run, type_: Type, given: list[Any]) -> Any:
    shape = tuple(given)
    if None in type_.shape:
        try:
            shape = np.broadcast_shapes(*(tensor.shape for tensor in given if tensor is not None))
        except ValueError:
            return None
    if len(shape) != len(type_.shape):
        return None
    require_memory(run, shape, type_.dtype.itemsize)
    return all_none(shape, type_.dtype)


def _start_buffer(run: Run, type_: Type, count: int) -> Any:
    require_memory(run, [count], type_.dtype.itemsize)
    return np.empty(count, type_.dtype)


def _append(run: Run, type_: Type, states: list[Any], state: Any) -> None:
    run.hold(sys.getsizeof(state) if isinstance(state, str | bytes) else _STATE_BYTES)
    states.append(state)


def _stack(run: Run, type_: Type, states: list[Any], start: Any) -> Any:
    if len(type_.shape) == 1:
        return from_values(run, states, type_.element)
    if not states and start is not None:
        return np.zeros((0, *start.shape), type_.dtype)
    return stack_rows(run, np.fromiter(states, object, len(states)), type_, (len(states),))


_LOOP_STEPS: dict[str, Callable[..., Any]] = {
    "item": lambda run, type_, tensor, index: rearranged(lambda array: array[index], tensor),
    "start_buffer": _start_buffer,
    "start_list": lambda run, type_, count: [],
    "append": _append,
    "stack": _stack,
}
