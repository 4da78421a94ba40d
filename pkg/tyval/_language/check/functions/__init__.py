"""The built-in functions: finding one by name, and matching a call's arguments to its parameters.

A pointwise row needs no rule, since its overloads type it. Any other row gets one with `@rule("name")`, in the
module that `_HOMES` gives for its section. The row's `usage` supplies the parameters' names and defaults.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from tyval._base.errors import ShapeError, TypeMismatch, shorten
from tyval._language.check import iteration, pointwise
from tyval._language.check.coercion import as_index, from_vec, settle
from tyval._language.check.constants import UNKNOWN, constant_of
from tyval._language.ops import ALIASES, OPS, Op
from tyval._language.ops.numeric import OPERATORS_BY_NAME
from tyval._language.syntax import tree
from tyval._language.syntax.tokens import WORDS
from tyval._language.types.base import brief, is_collection
from tyval._language.types.promotion import NUMERIC

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from tyval._language.check.checker import Checker
    from tyval._language.check.weak import Value
    from tyval._language.ir.nodes import Node
    from tyval._language.types.base import Type

Rule: TypeAlias = "Callable[[Checker, Arguments], Value]"

_HOMES = {
    "Operators": "maths",
    "Control": "maths",
    "Maths": "maths",
    "More of NumPy": "everyday",
    "Integers": "maths",
    "Conversions": "conversions",
    "Decimals": "decimals",
    "Text": "text",
    "Regular expressions": "regexes",
    "JSON": "json",
    "Collections": "collections",
    "Vecs": "lanes",
    "Registers": "lanes",
    "Reductions": "reductions",
    "Down a column": "columns",
    "Layout": "layout",
    "Networks": "networks",
    "Loops": "loops",
}
_SPELLINGS = (
    "pow(x, y)", "ones_like(x)", "copy(x)", "square(x)", "reciprocal(x)", "fabs(x)", "float_power(x, y)",
    "logical_and(x, y)", "logical_or(x, y)", "logical_xor(x, y)", "logical_not(x)",
    *(f"{name}({'x, y' if 'y' in form else 'x'})" for name, form in OPERATORS_BY_NAME.items()),
)  # fmt: skip
_BEYOND_THE_TABLE = {
    usage.partition("(")[0]: Op(usage.partition("(")[0], usage, "", section="More of NumPy") for usage in _SPELLINGS
}


class BuiltIn(NamedTuple):
    name: str
    usage: str
    parameters: tuple[str, ...]
    defaults: Mapping[str, Any]
    is_variadic: bool
    rule: Rule


_rules: dict[str, tuple[Rule, bool]] = {}
_found: dict[str, BuiltIn] = {}


def rule(*names: str, variadic: bool = False) -> Callable[[Rule], Rule]:
    """Register the typing rule of these functions. A `variadic` one matches its own positional arguments."""

    def register(function: Rule) -> Rule:
        _rules.update(dict.fromkeys(names, (function, variadic)))
        return function

    return register


def _row(written: str) -> Op | None:
    name = ALIASES.get(written, written)
    op = _BEYOND_THE_TABLE.get(name) or OPS.get(name)
    return op if op and op.is_function else None


def names() -> list[str]:
    return list(filter(_row, (*OPS, *ALIASES, *_BEYOND_THE_TABLE)))


def find(written: str) -> BuiltIn | None:
    if written in _found:
        return _found[written]
    if (op := _row(written)) is None:
        return None
    if home := _HOMES.get(op.section):
        importlib.import_module(f"{__name__}.{home}")
    defaults = {parameter: _read_default(default) for parameter, default in op.parameters.items() if default}
    function, is_variadic = _rules.get(op.name, (by_overloads, False))
    _found[written] = BuiltIn(op.name, op.usage or "", tuple(op.parameters), defaults, is_variadic, function)
    return _found[written]


def _read_default(text: str) -> Any:
    if text in WORDS:
        return WORDS[text]
    if text[0] in "'\"":
        return text[1:-1]
    return int(text) if text.lstrip("-").isdigit() else float(text)


def by_overloads(cx: Checker, args: Arguments) -> Value:
    return pointwise.apply(cx, OPS[args.name], args.values())


def match_arguments(
    callee: str, parameters: Sequence[str], args: Sequence[tree.Expr], keywords: Mapping[str, tree.Expr]
) -> dict[str, tree.Expr]:
    """Each argument under its parameter's name, in the order written."""
    if len(args) > len(parameters):
        message = f"{callee} takes ({', '.join(parameters)}), but got {len(args)} arguments"
        raise TypeMismatch(message, args[len(parameters)].span)
    given = dict(zip(parameters, args, strict=False))
    for name, expr in keywords.items():
        if name not in parameters:
            from tyval._language.syntax.advice import for_typo

            hint = for_typo(name, [other for other in parameters if other not in given and other not in keywords])
            message = f"{callee} takes ({', '.join(parameters)}): unknown argument {shorten(name)}{hint}"
            raise TypeMismatch(message, expr.span)
        if name in given:
            raise TypeMismatch(f"the argument {name} of {callee} is given twice", expr.span)
        given[name] = expr
    return given


class Arguments:
    """A call's arguments, by parameter. Reading one checks it, so a rule reads each once and in order."""

    __slots__ = ("_built_in", "_cx", "_first", "extra", "given", "hint", "name")

    def __init__(
        self,
        cx: Checker,
        built_in: BuiltIn,
        args: list[tree.Expr],
        keywords: Mapping[str, tree.Expr],
        hint: Type | None,
        first: Value | None = None,
    ) -> None:
        """`first` is the value of the first argument, if that has been checked."""
        self._first = first and (args[0], first)
        self._cx, self._built_in, self.name, self.hint = cx, built_in, built_in.name, hint
        self.extra = args[1:] if built_in.is_variadic else []
        """A variadic function's positional arguments after the first."""
        self.given = match_arguments(self.name, built_in.parameters, args[: len(args) - len(self.extra)], keywords)
        for parameter in built_in.parameters:
            if parameter not in self.given and parameter not in built_in.defaults:
                raise TypeMismatch(f"{built_in.usage} is missing its argument {parameter}")

    def has(self, parameter: str) -> bool:
        """Whether the argument is given, as something other than a written None."""
        expr = self.given.get(parameter)
        return expr is not None and not (isinstance(expr, tree.Constant) and expr.value is None)

    def expr(self, parameter: str) -> tree.Expr:
        given = self.given.get(parameter)
        return given or tree.Constant(self._built_in.defaults[parameter], self._cx.build.span or (0, 0))

    def value(self, parameter: str) -> Value:
        expr = self.expr(parameter)
        return self._first[1] if self._first and self._first[0] is expr else self._cx.value(expr)

    def values(self) -> list[Value]:
        checked = {parameter: self.value(parameter) for parameter in self.given}
        return [checked.get(parameter) or self.value(parameter) for parameter in self._built_in.parameters]

    def node(self, parameter: str) -> Node:
        return settle(self._cx, self.value(parameter))

    def tensor(self, parameter: str) -> Node:
        """A tensor argument. A vec or a list serves as a tensor of one axis."""
        return self.as_tensor(self.node(parameter), parameter)

    def as_tensor(self, node: Node, parameter: str) -> Node:
        if node.type.kind == "vec":
            return from_vec(self._cx, node)
        if node.type.kind in ("list", "set") and not is_collection(node.type.part):
            if node.type.part.kind == "tuple":
                problem = f"{self.name} takes a tensor, which holds no tuples; this is a {brief(node.type)}"
                raise TypeMismatch(problem, self.expr(parameter).span, source=node.type)
            return iteration.as_tensor(self._cx, iteration.of_list(self._cx, node))
        if not node.type.shape:
            hint = f"; declare a column as {node.type}[N]" * (node.type.kind in (*NUMERIC, "json"))
            hint = "; a tensor is written with square brackets" if node.type.kind == "tuple" else hint
            raise ShapeError(f"{self.name} takes a tensor, not a single {node.type}{hint}", self.expr(parameter).span)
        return node

    def integer(self, parameter: str, value: Value | None = None) -> Node:
        """A scalar integer argument, or a part of one, as an i64."""
        value = value or self.value(parameter)
        with self._cx.at(self.expr(parameter).span):
            node = as_index(self._cx, value, f"{parameter} of {self.name}")
            if node.type.shape:
                raise ShapeError(f"{parameter} of {self.name} is a single integer, not {value.type}")
        return node

    def constant(self, parameter: str, wanted: str, *kinds: type) -> Any:
        """An argument that must be a constant of one of these Python types, or its default."""
        data = constant_of(self.value(parameter))
        if type(data) not in kinds and (data is not None or self._built_in.defaults.get(parameter, 0) is not None):
            got = "a value that is known only at run time" if data is UNKNOWN else shorten(data)
            raise TypeMismatch(f"{parameter} of {self.name} must be {wanted}, not {got}", self.expr(parameter).span)
        return data

    def axis(self, parameter: str, rank: int, written: object = UNKNOWN) -> int:
        """A constant axis, or a part of an argument that lists several, counted from the front."""
        axis = self.constant(parameter, "a constant integer", int) if written is UNKNOWN else written
        if type(axis) is not int or not -rank <= axis < rank:
            message = f"{self.name}: there is no axis {shorten(axis)} among {rank}"
            raise ShapeError(message, self.expr(parameter).span)
        return axis % rank

    def type(self, parameter: str) -> Type:
        """An element type, written bare or in quotes."""
        expr = self.expr(parameter)
        if isinstance(expr, tree.Constant) and isinstance(expr.value, str):
            expr = tree.WrittenType(tree.Name(expr.value, expr.span), [], expr.span)
        if not isinstance(expr, tree.WrittenType) or expr.dims:
            raise TypeMismatch(f"{parameter} of {self.name} must be a scalar type, such as f32", expr.span)
        return self._cx.type_of(expr)
