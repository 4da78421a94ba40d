"""A program's way into its payload. Scalars pass the boundary adapters; arrays are never adapted."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import Error, EvalError, ShapeError, TypeMismatch, shorten, unknown_name
from tyval._base.host_values import Flagged
from tyval._base.limits import DEFAULT_LIMITS
from tyval._base.status import Status
from tyval._core.runs.allocator import call_uncounted
from tyval._core.runs.run import Run, Settings
from tyval._engine.execution.runner import adapt
from tyval._engine.host.arrays import scalar_at
from tyval._interop.aggregates import from_leaves, to_leaves
from tyval._interop.exporters import to_numpy
from tyval._interop.forms import classify, is_array_like
from tyval._interop.masks import is_array, read_only, rearranged
from tyval._language.types import dims
from tyval._language.types.dims import shape_text
from tyval._language.types.family import from_physical, levels_of, to_physical
from tyval._language.types.leaves import leaf_types
from tyval._language.types.scalars import HOST, I64, JSON, STR, UNIT, is_heap

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from tyval._base.host_values import Payload
    from tyval._engine.lower.context import HostFunction
    from tyval._language.ir.nodes import Function, Node
    from tyval._language.types.base import Type


def payload_constant(node: Node, payload: Payload | None) -> list[Any]:
    constants = payload.constants if payload else {}
    if node.attr not in constants:
        raise unknown_name("payload constant", node.attr, constants, node.span)
    try:
        leaves = exact_leaves(Run(Settings(DEFAULT_LIMITS)), constants[node.attr], node.type, {}, allows_none=True)
    except Error as error:
        raise error._about(f"the payload's constant {shorten(node.attr)}")._at(node.span) from None
    return [_guarded(leaf) for leaf in leaves]


def payload_call(node: Node, payload: Payload | None) -> HostFunction:
    function, calls = node.attr.function, payload.calls if payload else {}
    subject = f"the payload's call {shorten(function.name)}"
    if function.name not in calls:
        raise unknown_name("payload call", function.name, calls, node.span)
    implementation, crossing = calls[function.name], Crossing(function)

    def call(run: Run, operands: list[Any]) -> list[Any]:
        arguments, bound = crossing.arguments(operands)
        result = call_back(run, subject, implementation, arguments)
        try:
            leaves = exact_leaves(run, result, function.result, bound, allows_none=False)
        except Error as error:
            raise error._about(f"the result of {subject}") from None
        # What a sum's constructor lacks is never looked at, but must still be a value of its type.
        pairs = zip(leaves, crossing.result_types, strict=True)
        return [_blank(type_._physical) if leaf is None else to_physical(type_, leaf) for leaf, type_ in pairs]

    return call


class Crossing:
    """The leaves of an `extern fn`'s parameters and result."""

    def __init__(self, function: Function) -> None:
        assert function.result is not None
        self._function = function
        self._given_types = [leaf for param in function.body.params for leaf in leaf_types(param.type)]
        self.result_types = leaf_types(function.result)

    def arguments(self, operands: list[Any]) -> tuple[list[Any], dict[str, int]]:
        """Python's values, and those of the shape variables."""
        types, params = itertools.chain(self._given_types, itertools.repeat(I64)), self._function.body.params
        remaining = map(_guarded, map(from_physical, types, operands))
        arguments = [to_numpy(from_leaves(remaining, param.type), param.type) for param in params]
        return arguments, dict(zip(self._function.shape_variables, remaining, strict=True))


def call_back(run: Run, subject: str, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """What a user's function returns, with its flags taken off and raised."""
    try:
        result = call_uncounted(run, function, map(_guarded, arguments))
    except Exception as error:
        raise EvalError(f"{subject} raised {type(error).__name__}: {error}") from error
    if not isinstance(result, Flagged):
        return result
    if not isinstance(result.status, Status):
        raise TypeMismatch(f"{subject} must flag its result with a Status, not {shorten(result.status)}")
    run.flags |= result.status.value
    return result.result


def exact_leaves(run: Run, value: Any, type_: Type, bound: Mapping[str, int], allows_none: bool) -> list[Any]:
    if value is None and type_ is UNIT:
        return [()]
    if value is None and not allows_none and type_ is not JSON:
        raise TypeMismatch(f"expected {type_}, got None", target=type_)

    def exact(item: Any, wanted: Type) -> Any:
        if item is None or (wanted is JSON and not isinstance(item, np.ndarray)):
            return item
        if not wanted.has_tensor and (not is_array_like(item, wanted) or (wanted._nests and isinstance(item, tuple))):
            return adapt(run, item, wanted, is_one_value=True)
        form, given = classify(item, wanted, is_lenient=False)
        is_listed = form.source is HOST and (
            wanted.dtype == object or is_heap(wanted.element) or not isinstance(item, np.ndarray)
        )
        names_levels = (form.source is STR and levels_of(wanted.element)) or (
            wanted.element is STR and levels_of(form.source)
        )
        if form.source._meant is not wanted.element and not (is_listed or names_levels):
            raise TypeMismatch(f"expected {wanted}, got {form.source}", source=form.source, target=wanted.element)
        if form.has_mask and not allows_none:
            raise TypeMismatch(f"expected {wanted}, got a masked array", target=wanted)
        if form.is_array != wanted.has_tensor:
            raise ShapeError(f"expected {wanted}, got shape {shape_text(np.shape(item))}")
        # An array for JSON is data, in which text is a JSON string.
        if (form.is_foreign and wanted.element is not JSON) or wanted._family or names_levels:
            given = adapt(run, item, wanted.element)
        shape = tuple(dims.substitute(dim, bound) for dim in wanted.shape)
        got = (given[0] if isinstance(given, list) else given).shape if form.is_array else shape
        if any(dim not in (None, length) for dim, length in zip(shape, got, strict=True)):
            raise ShapeError(f"expected shape {shape_text(shape)}, got {shape_text(got)}")
        return given

    return to_leaves(value, type_, exact)


def _blank(type_: Type) -> Any:
    if type_ is JSON:
        return None
    if type_.kind in ("str", "bytes", "vec"):
        return {"str": "", "bytes": b""}.get(type_.kind, np.empty(0, type_.part.dtype))
    return False if is_heap(type_) else scalar_at(np.zeros(1, type_.dtype), (0,), type_)


def _guarded(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return read_only(value) if value.flags.writeable else value
    return rearranged(read_only, value) if is_array(value) else value
