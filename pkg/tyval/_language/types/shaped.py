"""The shapes in a type. A tuple of tensors stands for a tensor of tuples, so these look through tuples."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import ShapeError
from tyval._language.types import dims
from tyval._language.types.base import Type, parts_of, tensor_of, tuple_of
from tyval._language.types.dims import Dim, Shape, broadcast, shape_text

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence


def element_of(type_: Type) -> Type:
    """One element of a tensor, or of a tuple of them."""
    if type_.kind == "tuple" and type_.has_tensor:
        return tuple_of([element_of(field) for field in type_.fields])
    return type_.element


def leaves_of(type_: Type) -> list[Type]:
    if type_.kind != "tuple":
        return [type_]
    return [leaf for field in type_.fields for leaf in leaves_of(field)]


def shapes_in(type_: Type) -> list[Shape]:
    """The shape of a tensor, or of each tensor in a tuple."""
    return [leaf.shape for leaf in leaves_of(type_) if leaf.shape] if type_.has_tensor else []


def substitute(type_: Type, values: Mapping[str, Dim]) -> Type:
    """The type with these values for its shape variables."""
    if type_.kind == "tuple" and type_.has_tensor:
        return tuple_of([substitute(field, values) for field in type_.fields])
    return tensor_of(type_.element, tuple([dims.substitute(dim, values) for dim in type_.shape]))


def without_variables(type_: Type) -> Type:
    """The type with `?` for each dimension that uses a shape variable."""
    return substitute(type_, dict.fromkeys(dims.variables([dim for shape in shapes_in(type_) for dim in shape])))


def distributes(type_: Type) -> bool:
    """Whether `tensor_of` can give the type more axes, which a sum that holds a tensor prevents."""
    return not element_of(type_).has_tensor


def same_ranks(left: Type, right: Type) -> bool:
    return left is right or all(
        len(a.shape) == len(b.shape) for a, b in zip(leaves_of(left), leaves_of(right), strict=True)
    )


def join(types: Sequence[Type]) -> Type:
    """The type of a value that has one of these types, which differ only in their dimensions."""
    first = types[0]
    if all(type_ is first for type_ in types):
        return first
    if first.kind == "tuple":
        return tuple_of([join(fields) for fields in zip(*[type_.fields for type_ in types], strict=True)])
    shape: list[Dim] = []
    for lengths in zip(*[type_.shape for type_ in types], strict=True):
        if len(set(lengths) - {None}) > 1:
            shapes = " and ".join(dict.fromkeys(shape_text(type_.shape) for type_ in types))
            raise ShapeError(f"the arms give different shapes: {shapes}")
        shape.append(None if None in lengths else lengths[0])
    return tensor_of(first.element, tuple(shape))


def broadcast_all(shapes: Sequence[Shape]) -> Shape:
    shape: Shape = ()
    for other in shapes:
        shape = broadcast(shape, other)
    return shape


def registered_in(type_: Type) -> list[Type]:
    """The element types in a type that only an interpreter gives a meaning."""
    element = type_.element
    if element.kind == "registered":
        return [element]
    return [found for field in dict.fromkeys(parts_of(element)) for found in registered_in(field)]
