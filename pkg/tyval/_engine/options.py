"""The options that `compile`, `load` and `evaluate` share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict

from tyval._base.errors import shorten
from tyval._base.host_values import Payload, TypedCall
from tyval._base.limits import DEFAULT_LIMITS, Limits
from tyval._engine.native import require_llvm
from tyval._language.types.base import Type

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

ENGINES = ("auto", "interpreter", "native")


class OptionArguments(TypedDict, total=False):
    overflow: Literal["raise", "wrap", "saturate"]
    strict: bool
    returns: object
    payload: Payload | None
    functions: Mapping[str, Callable[..., Any]] | None
    limits: Limits | None
    engine: Literal["auto", "interpreter", "native"]
    nan: Literal["keep", "none"]


class EvaluateArguments(OptionArguments, total=False):
    errors: Literal["raise", "none"]
    rows: bool


class Options(NamedTuple):
    overflow: str = "raise"
    strict: bool = False
    returns: Type | None = None
    payload: Payload | None = None
    limits: Limits = DEFAULT_LIMITS
    engine: str = "auto"
    nan: str = "keep"


DEFAULT_OPTIONS = Options()


def read_options(given: Mapping[str, Any]) -> Options:
    if not given:
        return DEFAULT_OPTIONS
    for name in given:
        if name not in OptionArguments.__annotations__:
            raise TypeError(f"unknown option {name!r}; the options are {', '.join(OptionArguments.__annotations__)}")
    options = Options(**{name: value for name, value in given.items() if value is not None and name != "functions"})
    for name, class_ in ("payload", Payload), ("limits", Limits), ("overflow", str), ("strict", bool):
        if not isinstance(value := getattr(options, name), class_ | None):
            raise TypeError(f"the option {name} must be a {class_.__name__}, not {shorten(value)}")
    if options.engine not in ENGINES:
        raise ValueError(f"unknown engine {options.engine!r}; the engines are {', '.join(ENGINES)}")
    if options.nan not in ("keep", "none"):
        raise ValueError(f"nan must be 'keep' or 'none', not {shorten(options.nan)}")
    if options.engine == "native":
        require_llvm()
    if (functions := given.get("functions")) is not None:
        options = options._replace(payload=_with_functions(options.payload or Payload(), functions))
    return options if options.returns is None else options._replace(returns=Type(options.returns))


def _with_functions(payload: Payload, functions: Mapping[str, Callable[..., Any]]) -> Payload:
    if not (hasattr(functions, "items") and all(isinstance(name, str) for name in functions)):
        raise TypeError(f"functions must be a mapping from names to functions, not {shorten(functions)}")
    for name, function in functions.items():
        if not callable(function):
            raise TypeError(f"the function {shorten(name)} is {shorten(function)}, which is not callable")
        if name in payload.calls:
            raise TypeError(f"{shorten(name)} is both one of the functions and a call of the payload; rename one")
    return Payload(payload.constants, {**payload.calls, **{name: TypedCall(each) for name, each in functions.items()}})
