"""Pointwise operations, reductions and products on a registered type: by its own functions, or in its carrier."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import UnsupportedError
from tyval._core.loops.blocks import map_columns
from tyval._engine.execution.registered.meanings import STORAGE_ONLY, Meanings, apply, cast, on_present, result_of
from tyval._engine.execution.runner import Runner
from tyval._engine.host import networks, products
from tyval._engine.host.arrays import require_memory, scalar_at
from tyval._engine.host.blas import product_shape
from tyval._engine.lower.group_plans import lower_single
from tyval._interop.masks import Array, split_mask, with_mask
from tyval._language.ir.nodes import Function, Module, Node
from tyval._language.ops import OPS
from tyval._language.types.base import Type, tensor_of
from tyval._language.types.scalars import I64

if TYPE_CHECKING:
    from tyval._core.loops.blocks import BlockPlan
    from tyval._core.runs.run import Run, Settings
    from tyval._engine.lower.context import HostFunction


def pointwise(run: Run, meanings: Meanings, name: str, element: Type, *operands: Array) -> Array:
    """On operands of one shape."""
    meaning, result = meanings.get(element, STORAGE_ONLY), result_of(name, element)
    if function := meaning.functions.get(name):
        return on_present(lambda *data: apply(run, f"{name} of {element}", function, data, result), operands, result)
    carrier = meaning.carrier
    if carrier is None or (plan := _plan_in(name, carrier)) is None:
        raise UnsupportedError(f"this interpreter has no {name} for {element}")

    def carried(*data: Array) -> Array:
        made: Array = map_columns(plan, run, [cast(run, meanings, part, element, carrier) for part in data])[0]
        return cast(run, meanings, made, carrier, element) if result is element else made

    return on_present(carried, operands, result)


@functools.lru_cache(maxsize=128)
def _plan_in(name: str, carrier: Type) -> BlockPlan | None:
    overload = OPS[name].overload_for(carrier)
    if overload is None:
        return None
    parameters, result = overload.instantiate(carrier)
    if set(parameters) != {carrier} or result is not result_of(name, carrier):
        return None
    return lower_single(Node(OPS[name], tuple([Node(OPS["param"], (), carrier) for _ in parameters]), result))


def whole_operation(node: Node, meanings: Meanings, settings: Settings) -> HostFunction:
    """For a reduction, or a node of the Networks family."""
    name, element = node.op.name, node.type.element
    meaning = meanings.get(element, STORAGE_ONLY)
    if meaning.carrier:
        return _in_carrier(node, meanings, meaning.carrier, settings)
    if not meaning.identities or not node.op.step:
        needed = "a float type as its arithmetic" if meaning.identities else "arithmetic"
        raise UnsupportedError(f"this interpreter has no {name} for {element}; that needs {needed}", node.span)

    if any(arg.type.element is not element for arg in node.args):
        needed = "with groups or windows, that needs a float type as its arithmetic"
        raise UnsupportedError(f"this interpreter has no such {name} for {element}; {needed}", node.span)

    def compute(run: Run, operands: list[Any]) -> list[Any]:
        own = _OwnArithmetic(run, meanings, element)
        if name == "matmul":
            return [products.matmul(run, node, operands[0], operands[1], own.multiply)]
        if name == "conv":
            return [networks.conv(run, node, operands[0], operands[1], own.multiply, own.zero)]
        totals = own.running_totals(node, *operands) if node.op.keeps_states else own.reduce(node, *operands)
        return [totals if node.type.shape else scalar_at(totals, (0,), element)]

    return compute


def _in_carrier(node: Node, meanings: Meanings, carrier: Type, settings: Settings) -> HostFunction:
    def carried(type_: Type) -> Type:
        return tensor_of(carrier if type_.element is element else type_.element, (None,) * len(type_.shape))

    element = node.type.element
    main = Function("main", tuple([Node(OPS["param"], (), carried(arg.type), "") for arg in node.args]), None)
    main.body.nodes = [Node(node.op, main.body.params, carried(node.type), node.attr, node.span)]
    main.body.results = tuple(main.body.nodes)
    executable = Runner(Module(main, ("result",)), settings)

    def compute(run: Run, operands: list[Any]) -> list[Any]:
        given = [
            cast(run, meanings, operand, element, carrier) if arg.type.element is element else operand
            for arg, operand in zip(node.args, operands, strict=True)
        ]
        (made,) = executable.outputs(run, given)
        if made is None:
            return [None]
        return [cast(run, meanings, made if node.type.shape else np.array(made, carrier.dtype), carrier, element)]

    return compute


class _OwnArithmetic:
    """Totals by the type's own functions, which are called on as many elements at once as the order allows."""

    def __init__(self, run: Run, meanings: Meanings, element: Type) -> None:
        self.run, self.meanings, self.element = run, meanings, element
        self.zero, self.one = (meanings[element].identities[name] for name in ("zero", "one"))

    def step(self, name: str, left: Array, right: Array) -> Array:
        return pointwise(self.run, self.meanings, name, self.element, left, right)

    def skipping_none(self, name: str, left: Array, right: Array) -> Array:
        (a, a_mask), (b, b_mask) = split_mask(left), split_mask(right)
        if a_mask is None or b_mask is None:
            return self.step(name, left, right)
        both = split_mask(self.step(name, left, right))[0]
        return with_mask(np.where(a_mask, b, np.where(b_mask, a, both)), a_mask & b_mask)

    def reduce(self, node: Node, tensor: Array) -> Array:
        op, axes = node.op, node.attr.axes or range(tensor.ndim)
        others = [axis for axis in range(tensor.ndim) if axis not in axes]
        kept = [1 if axis in axes else n for axis, n in enumerate(tensor.shape) if node.attr.keepdims or axis in others]
        length = math.prod(tensor.shape[axis] for axis in axes)
        terms = tensor.transpose(*axes, *others).reshape(length, *(kept or [1]))
        if length:
            folded = networks.fold_first_axis(self.run, terms, functools.partial(self.skipping_none, op.step))
        else:
            folded = with_mask(np.zeros(terms.shape[1:], terms.dtype), np.ones(terms.shape[1:], bool))
        data, is_none = split_mask(folded.copy())
        if not op.gives_none:
            return data if is_none is None else np.where(is_none, self.one if op.identity else self.zero, data)
        if not op.divides_by_count:
            return with_mask(data, is_none)
        mask = split_mask(terms)[1]
        counts = np.full(data.shape, length) if mask is None else (~mask).sum(0)
        divisors = cast(self.run, self.meanings, np.maximum(counts - node.attr.ddof, 0), I64, self.element)
        return self.step("div", with_mask(data, is_none), divisors)

    def running_totals(self, node: Node, tensor: Array) -> Array:
        (axis,) = node.attr.axes or (0,)
        data, mask = split_mask(tensor if node.attr.axes else tensor.reshape(-1))
        totals = data.copy() if mask is None else np.where(mask, self.one if node.op.identity else self.zero, data)
        steps = np.moveaxis(totals, axis, 0)
        for at in range(1, len(steps)):
            steps[at : at + 1] = self.step(node.op.step, steps[at - 1 : at], steps[at : at + 1])
        if mask is not None:
            totals[mask] = np.zeros((), totals.dtype)
        return with_mask(totals, None if mask is None else mask.copy())

    def multiply(self, run: Run, node: Node, left: Array, right: Array) -> Array:
        shape = product_shape(left, right)
        require_memory(run, shape, left.itemsize)
        totals = np.full(shape, self.zero, left.dtype)
        for k in range(left.shape[-1]):
            factors = [np.broadcast_to(part, shape) for part in (left[..., k : k + 1], right[..., k : k + 1, :])]
            totals = self.step("add", totals, self.step("mul", *factors))
        return totals
