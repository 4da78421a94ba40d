"""The types of a program's functions."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

from tyval._base.errors import TypeMismatch, unknown_name
from tyval._base.public import public
from tyval._language.check.written_types import type_among
from tyval._language.ir.nodes import spell_signature
from tyval._language.types.base import Type, has_parameters

if TYPE_CHECKING:
    from collections.abc import Mapping

    from tyval._language.ir.nodes import Function, Module


@public
@dataclasses.dataclass(frozen=True)
class FunctionType:
    """The type of a `fn` or an `extern fn`. `str()` writes it as in `fn[T, N](T[N], T[N]) -> T`.

    A type that has a type parameter in it is text, since no `Type` is such.
    """

    variables: tuple[str, ...]
    """What stands between its square brackets: its type parameters and its shape variables."""
    type_parameters: tuple[str, ...]
    """The variables that stand for types, such as `T`."""
    parameters: dict[str, Type | str] = dataclasses.field(hash=False)
    """The type of each parameter, by name."""
    result: Type | str
    """The type that it returns."""

    @property
    def shape_variables(self) -> tuple[str, ...]:
        """The variables that stand for lengths, such as `N`."""
        return tuple([name for name in self.variables if name not in self.type_parameters])

    def __str__(self) -> str:
        return spell_signature(self.variables, self.parameters.values(), self.result)

    def __repr__(self) -> str:
        return f"<{self}>"


def function_types(module: Module) -> dict[str, FunctionType]:
    instances = {function for generic in module.generics.values() for function in generic.instances.values()}
    declared = [(function, function.shape_variables) for function in module.functions.values()]
    declared += [(generic.heading, generic.variables) for generic in module.generics.values()]
    declared.sort(key=lambda pair: pair[0].span or (0, 0))
    return {f.name: _type_of(f, variables) for f, variables in declared if f not in instances}


def type_arguments(module: Module, name: str, given: Mapping[str, object]) -> dict[str, Type]:
    """A type for each of a function's type parameters, in their order."""
    if name not in module.functions and name not in module.generics:
        raise unknown_name("function", name, function_types(module))
    generic = module.generics.get(name)
    parameters = generic.type_parameters if generic else ()
    for other in given.keys() - set(parameters):
        raise unknown_name(f"type parameter of {name}", other, parameters)
    if len(given) < len(parameters):
        example = ", ".join(f"{parameter}='f32'" for parameter in parameters)
        raise TypeMismatch(f"{name} is {generic}; give its types, as in function({name!r}, {example})")
    return {name: type_among(given[name], generic.named_types) for name in parameters} if generic else {}


def _type_of(function: Function, variables: tuple[str, ...]) -> FunctionType:
    def shown(type_: Type) -> Type | str:
        return type_.name if has_parameters(type_) else type_

    assert function.result is not None
    type_parameters = tuple([name for name in variables if name not in function.shape_variables])
    parameters = {param.attr: shown(param.type) for param in function.body.params}
    return FunctionType(variables, type_parameters, parameters, shown(function.result))
