"""Types and dimensions from their syntax."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from tyval._base.errors import Error, ShapeError, Source, TypeMismatch, unknown_name
from tyval._base.headroom import with_headroom
from tyval._language.syntax import parse_type
from tyval._language.syntax.tree import Binary, Constant, Expr, Name, WrittenType
from tyval._language.types import dims
from tyval._language.types.base import Type, collection_of, dict_of, record_of, tensor_of, tuple_of, type_from
from tyval._language.types.family import FAMILIES
from tyval._language.types.scalars import SCALARS, UNIT
from tyval._language.types.specs import find_named, unknown_type

if TYPE_CHECKING:
    from collections.abc import Collection, Mapping

_ARITHMETIC = {"+": dims.add, "-": dims.subtract, "*": dims.multiply, "/": dims.divide, "//": dims.divide}


@type_from.register(str)
@functools.lru_cache(maxsize=256)
def _from_text(text: str) -> Type:
    """The type that text such as `u8`, `f32[N, 3]` or `(i64, f32)` names."""
    try:
        if found := find_named(text):
            return found
        written = parse_type(text)
        return with_headroom(lambda: resolve_type(written, {}, None))
    except Error as error:
        raise error._locate(Source(text)) from None


def type_among(spec: object, named: Mapping[str, Type]) -> Type:
    """`Type(spec)`, where text may also use some `named` types."""
    if not (named and isinstance(spec, str)):
        return Type(spec)
    try:
        return with_headroom(lambda: resolve_type(parse_type(spec), named, None))
    except Error as error:
        raise error._locate(Source(spec)) from None


def resolve_type(written: WrittenType, named: Mapping[str, Type], variables: Collection[str] | None) -> Type:
    """`named` holds the types beyond those built in. With `variables` None, any shape variable may appear."""
    try:
        if isinstance(written.base, Name) and written.parameters:
            if written.base.name not in FAMILIES:
                raise TypeMismatch(f"{_resolve_name(written.base, named)} takes no parameters")
            element = FAMILIES[written.base.name].type_for(written.parameters)
        elif isinstance(written.base, Name):
            element = _resolve_name(written.base, named)
        else:
            fields = [resolve_type(field, named, variables) for field in written.base]
            element = _of_parts(written, fields)
        if element._family and not written.parameters and written.dims and isinstance(first := written.dims[0], Name):
            _refuse_parameter_as_axis(element, first.name)
        if written.dims and element.has_tensor:
            raise ShapeError(f"a tensor's elements are scalars, and {element} holds a tensor")
        return tensor_of(element, tuple([resolve_dim(dim, variables) for dim in written.dims]))
    except Error as error:
        error._at(written.span)
        raise


def _of_parts(written: WrittenType, parts: list[Type]) -> Type:
    if written.kind == "record":
        return record_of(dict(zip(map(str, written.parameters), parts, strict=True)))
    if written.kind == "tuple":
        return tuple_of(parts) if parts else UNIT
    return dict_of(*parts) if written.kind == "dict" else collection_of(written.kind, parts[0])


def _refuse_parameter_as_axis(element: Type, name: str) -> None:
    """NumPy writes a unit in square brackets, where it would name an axis here."""
    try:
        meant = FAMILIES[element.kind].type_for((name,))
    except Error:
        return
    raise TypeMismatch(f"square brackets hold a tensor's shape; the type in {name} is written {meant}")


def _resolve_name(name: Name, named: Mapping[str, Type]) -> Type:
    if found := named.get(name.name) or find_named(name.name):
        return found
    if named:
        raise unknown_name("type", name.name, [*named, *SCALARS], name.span)
    raise unknown_type(name.name)._at(name.span)


def resolve_dim(written: Expr, variables: Collection[str] | None) -> dims.Dim:
    try:
        dim = _evaluate(written, variables)
        if isinstance(dim, int) and dim < 0:
            raise ShapeError(f"a dimension cannot be negative, and this one is {dim}")
    except Error as error:
        error._at(written.span)
        raise
    return dim


def _evaluate(written: Expr, variables: Collection[str] | None) -> dims.Dim:
    links = []
    while isinstance(written, Binary):
        links.append(written)
        written = written.left
    dim: dims.Dim
    if isinstance(written, Constant):
        dim = dims.add(written.value, 0)
    else:
        assert isinstance(written, Name)
        if variables is not None and written.name not in variables:
            error = unknown_name("shape variable", written.name, variables, written.span)
            error.message += " (an input's type, or the brackets after a function's name, declare one)"
            raise error
        dim = dims.variable(written.name)
    for link in reversed(links):
        dim = _ARITHMETIC[link.symbol](dim, _evaluate(link.right, variables))
    return dim
