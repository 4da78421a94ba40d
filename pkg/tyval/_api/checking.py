"""From a program's text, its inputs' types and its options to checked IR."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tyval._base.errors import Error, Source, shorten
from tyval._core.runs.run import ieee_defaults
from tyval._engine.ieee import in_ieee
from tyval._language.check import check
from tyval._language.check.program import ProgramChecker
from tyval._language.syntax import parse
from tyval._language.types.base import Type

if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Mapping

    from tyval._base.limits import Limits
    from tyval._engine.options import Options
    from tyval._language.ir.nodes import Function, Module
    from tyval._language.syntax import Parsed


def input_type(name: str, spec: object) -> Type:
    try:
        return Type(spec)
    except Error as error:
        raise error._about(f"input {shorten(name)}") from None


def input_types(types: Mapping[str, object] | None) -> dict[str, Type]:
    if types is not None and not (hasattr(types, "items") and all(isinstance(name, str) for name in types)):
        raise TypeError(f"types must be a mapping from names to types, not {shorten(types)}")
    return {} if types is None else {name: input_type(name, spec) for name, spec in types.items()}


@in_ieee
def parse_text(source: object, limits: Limits, path: str | None = None) -> Parsed:
    if not isinstance(source, str):
        raise TypeError(f"the source must be a str, not {type(source).__name__}")
    return parse(Source(source, path), limits)


def host_functions(options: Options) -> dict[str, Function]:
    if not (options.payload and options.payload.calls):
        return {}
    from tyval._language.ir.host_functions import declare_all

    return declare_all(options.payload.calls)


def module_of(
    parsed: Parsed,
    types: Mapping[str, Type],
    options: Options,
    weak: Collection[str] = (),
    meanings: dict[Type, Any] | None = None,
    checker_class: Callable[..., ProgramChecker] = ProgramChecker,
) -> Module:
    with ieee_defaults():
        module = check(
            parsed,
            types,
            weak=weak,
            overflow=options.overflow,
            strict=options.strict,
            returns=options.returns,
            nan_is_none=options.nan == "none",
            limits=options.limits,
            element_types={type_.name: type_ for type_ in meanings or ()},
            functions=host_functions(options),
            checker_class=checker_class,
        )
    module.meanings = meanings or {}
    return module
