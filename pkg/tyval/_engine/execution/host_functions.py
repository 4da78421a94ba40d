"""Calling one of a program's `functions`, with the values that its annotations promise it."""

from __future__ import annotations

import enum
import re
from collections.abc import ItemsView, Iterator, KeysView, ValuesView
from typing import TYPE_CHECKING, Any

from tyval._base.errors import ConversionError, Error, EvalError, shorten
from tyval._engine.execution.payload import Crossing, call_back, exact_leaves
from tyval._interop.forms import is_missing
from tyval._interop.inference import infer
from tyval._interop.restoring import restorer
from tyval._language.types.base import brief
from tyval._language.types.family import is_exact_number, levels_of, to_physical
from tyval._language.types.leaves import is_aggregate
from tyval._language.types.scalars import BOOL, F64, I64, STR, is_number

if TYPE_CHECKING:
    from tyval._base.host_values import Payload
    from tyval._core.runs.run import Run
    from tyval._language.ir.nodes import Function
    from tyval._language.types.base import Type

_PLAIN_CLASSES: dict[Type, type] = {F64: float, I64: int, BOOL: bool, STR: str}
_WIDENING = ("bool", "integer", "float", "complex")
_LAZY = (Iterator, KeysView, ValuesView, ItemsView)
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_TAKES_ANYTHING = ("json", "handle", "ext", "vec")


class HostCall:
    def __init__(self, function: Function, payload: Payload) -> None:
        assert function.annotations is not None and function.result is not None
        self._annotations, self._result = function.annotations, function.result
        self._function, self._crossing = payload.calls[function.name].function, Crossing(function)  # type: ignore[attr-defined]
        self._subject = f"the function {shorten(function.name)}"
        self._keywords = [param.attr for param in function.body.params[function.annotations.by_position :]]
        self._restorers = list(map(restorer, function.annotations.parameters))
        self._takes_plain = all(param.type in _PLAIN_CLASSES for param in function.body.params)
        self._plain_class = _PLAIN_CLASSES.get(function.result)
        self._gives_items = function.result.kind in ("list", "set")

    def __call__(self, run: Run, operands: list[Any]) -> list[Any]:
        arguments, bound = (operands, {}) if self._takes_plain else self._crossing.arguments(operands)
        result = self._call_once(run, arguments)
        if type(result) is self._plain_class and _fits(result):
            return [result]
        types = self._crossing.result_types
        if self._annotations.gives_none and is_missing(result):
            return [None] * len(types)
        try:
            if not _is_meant_as(result, self._result):
                shown = "None" if result is None else f"a {type(result).__name__}"
                raise ConversionError(f"expected {brief(self._result)}, got {shown}")
            leaves = exact_leaves(run, result, self._result, bound, allows_none=False)
        except Error as error:
            raise ConversionError(f"the result of {self._subject}: {error.message}") from error
        return [None if leaf is None else to_physical(type_, leaf) for leaf, type_ in zip(leaves, types, strict=True)]

    def _call_once(self, run: Run, arguments: list[Any]) -> Any:
        """Rules share a failure as they share a result, so a service that is down is not asked by each of them."""
        if run.shared is None or not self._takes_plain:
            return call_back(run, self._subject, self._invoke, arguments)
        if (key := (self._subject, repr(arguments))) in run.shared:
            raise EvalError(run.shared[key].message) from run.shared[key].__cause__
        try:
            return call_back(run, self._subject, self._invoke, arguments)
        except EvalError as error:
            run.shared[key] = error
            raise

    def _invoke(self, *arguments: Any) -> Any:
        if not self._takes_plain:
            pairs = zip(self._restorers, arguments, strict=True)
            arguments = tuple([restore(value) for restore, value in pairs])
        if self._keywords:
            split = self._annotations.by_position
            result = self._function(*arguments[:split], **dict(zip(self._keywords, arguments[split:], strict=True)))
        else:
            result = self._function(*arguments)
        # A generator does its work, and may raise, only as it is read.
        return list(result) if self._gives_items and isinstance(result, _LAZY) else result


def _fits(plain: Any) -> bool:
    """Whether a plan can take it as it is."""
    if type(plain) is str:
        return plain.isascii() or not _SURROGATE.search(plain)
    return type(plain) is not int or plain.bit_length() < 64


def _is_meant_as(value: Any, declared: Type) -> bool:
    """Whether Python's type checkers would take it. An input's adapters would also turn text into a number."""
    if declared.kind in _TAKES_ANYTHING or (isinstance(value, enum.Enum) and levels_of(declared)):
        return True
    if declared.has_tensor or is_aggregate(declared):
        return not (isinstance(value, str | bytes) or is_missing(value))
    if isinstance(value, tuple | list | dict | set) or (found := infer(value)[0]).has_tensor:
        return False
    if is_number(declared) and found.kind in _WIDENING:
        return _WIDENING.index(found.kind) <= _WIDENING.index(declared.kind)
    if declared is STR or levels_of(declared):
        return found is STR or levels_of(found) is not None
    return found.kind == declared.kind or (is_exact_number(declared) and found.kind == "integer")
