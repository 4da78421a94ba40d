"""Which shape variables the known values settle, for the program's inputs and for a call's arguments."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from tyval._base.errors import ShapeError, shorten
from tyval._engine.specialize.partial_values import Aggregate, Known, Partial, is_split
from tyval._language.types import dims as dimensions
from tyval._language.types.base import tensor_of, tuple_of
from tyval._language.types.binding import bind_shapes
from tyval._language.types.dims import Dim, Polynomial, Shape, variables
from tyval._language.types.shaped import shapes_in, substitute

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence

    from tyval._base.errors import Span
    from tyval._language.ir.nodes import Call, Function
    from tyval._language.types.base import Type


class CallShapes(NamedTuple):
    known: dict[str, int]
    stated: dict[str, Dim]
    """Each of the callee's variables in the caller's terms, or None where the arguments bind it."""
    is_checked: bool = False
    """Whether the run has something left to check."""
    mismatches: bool = False
    """Whether that check is sure to fail."""
    carried: tuple[tuple[str, int], ...] = ()
    """Variables of such a call that an extra argument is to bind, by its length."""


def settled(type_: Type, dims: Mapping[str, int]) -> Type:
    return _without_negatives(substitute(type_, dims)) if dims and type_.has_tensor else type_


def _without_negatives(type_: Type) -> Type:
    """No tensor has a negative length, and no source can spell one. Whatever would make it fails."""
    if not any(isinstance(dim, int) and dim < 0 for shape in shapes_in(type_) for dim in shape):
        return type_
    if type_.kind == "tuple":
        return tuple_of(map(_without_negatives, type_.fields))
    return tensor_of(type_.element, tuple([None if isinstance(dim, int) and dim < 0 else dim for dim in type_.shape]))


def settled_call(call: Call, dims: Mapping[str, int]) -> Call:
    return call._replace(dims=tuple([dimensions.substitute(dim, dims) for dim in call.dims]))


def open_obligations(function: Function, dims: Mapping[str, int]) -> list[tuple[Polynomial, Span | None]]:
    left = [(dimensions.substitute(dim, dims), span) for dim, span in function.obligations]
    return [(dim, span) for dim, span in left if isinstance(dim, Polynomial)]


def call_shapes(call: Call, values: Sequence[Partial], types: Sequence[Type], outer: Mapping[str, int]) -> CallShapes:
    function = call.function
    if not (function.shape_variables or call.checks_shapes):
        return CallShapes({}, {})
    stated = dict(zip(function.shape_variables, call.dims, strict=True))
    declared, actual = [], []
    for param, value, type_ in zip(function.body.params, values, types, strict=True):
        for want, have in _shapes(value, type_, param.type):
            declared.append((param.attr, want))
            actual.append(have)
    try:
        stated = {name: dimensions.substitute(dim, outer) for name, dim in stated.items()}
        bound = bind_shapes(declared, actual, (), _numbers(stated), function.obligations)
    except ShapeError:
        # The checker would refuse numbers in printed source, reached or not.
        if _fails_unstated(function, declared, actual):
            return CallShapes({}, dict.fromkeys(stated), is_checked=True, mismatches=True)
        carried = {name: length for name, length in _numbers(stated).items() if length >= 0}
        return CallShapes({}, stated | dict.fromkeys(carried), True, True, tuple(carried.items()))
    known = {
        name: length
        for name, dim in stated.items()
        if isinstance(length := bound.get(name), int) and not isinstance(dim, Polynomial)
    }
    is_open = len(known) < len(stated) or any(
        want is not None and have is None
        for (_, wanted), got in zip(declared, actual, strict=True)
        for want, have in zip(wanted, got, strict=True)
    )
    return CallShapes(known, stated, call.checks_shapes and is_open)


def _fails_unstated(function: Function, declared: list[tuple[str, Shape]], actual: list[Shape]) -> bool:
    """Whether the call still fails if only its arguments bind its shape variables."""

    def fails(shapes: list[Shape]) -> bool:
        try:
            bind_shapes(declared, shapes, function.shape_variables, {}, function.obligations)
        except ShapeError:
            return True
        return False

    return fails(actual) and not fails([(None,) * len(shape) for shape in actual])


def input_shapes(main: Function, static: Mapping[str, Partial]) -> dict[str, int]:
    """The shape variables that the static inputs bind. The other inputs must be able to bind the rest."""
    if not main.shape_variables:
        return {}
    fixed = [param for param in main.body.params if param.attr in static]
    shapes = [(param, *pair) for param in fixed for pair in _shapes(static[param.attr], param.type, param.type)]
    declared = [(param.attr, want) for param, want, _ in shapes]
    known = _numbers(bind_shapes(declared, [have for *_, have in shapes], (), {}, main.obligations))
    for param, want, have in shapes:
        if None not in have and (unbound := sorted(variables(want).difference(known))):
            message = f"the shape of {shorten(param.attr)} does not settle {unbound[0]}; fix an input that does"
            raise ShapeError(message, param.span)
    dynamic = [param.type for param in main.body.params if param.attr not in static]
    mentioned = variables([dim for type_ in dynamic for shape in shapes_in(type_) for dim in shape])
    # What is left stands only in the types of tensors that are None, which have no length.
    return {name: known.get(name, 0) for name in main.shape_variables if name in known or name not in mentioned}


def _numbers(dims: Mapping[str, Dim]) -> dict[str, int]:
    return {name: dim for name, dim in dims.items() if isinstance(dim, int)}


def _shapes(value: Partial, have: Type, declared: Type) -> Iterator[tuple[Shape, Shape]]:
    """The declared shape of each tensor in an argument, and the lengths that it is known to have."""
    pending: list[tuple[Partial | None, Type, Type]] = [(value, have, declared)] if declared.has_tensor else []
    while pending:
        part, have, declared = pending.pop()
        if declared.kind == "tuple":
            fields = part.fields if isinstance(part, Aggregate) else [None] * len(declared.fields)
            pending += reversed(list(zip(fields, have.fields, declared.fields, strict=True)))
        elif declared.shape and isinstance(part, Known) and part.data is not None:
            yield declared.shape, (part.data[0] if is_split(declared) else part.data).shape[: len(have.shape)]
        elif declared.shape:
            yield declared.shape, tuple([dim if isinstance(dim, int) else None for dim in have.shape])
