"""Text to trees. Python's parser reads the text, and nothing runs it."""

from __future__ import annotations

import ast
import itertools
import os
import re
from typing import TYPE_CHECKING, Any

from tyval._base.errors import LimitError, shorten, unknown_name
from tyval._base.headroom import with_headroom
from tyval._base.limits import DEFAULT_LIMITS
from tyval.numexpr.expressions import (
    REDUCTIONS,
    ConstantNode,
    ExpressionNode,
    VariableNode,
    binary,
    default_kind,
    functions,
)

if TYPE_CHECKING:
    from collections.abc import Collection, Mapping, Sequence

_OPERATORS: dict[type, str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.FloorDiv: "floordiv", ast.Mod: "mod",
    ast.Pow: "pow", ast.LShift: "lshift", ast.RShift: "rshift", ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor",
    ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge",
}  # fmt: skip
# Python's parser recurses in C on each of these, held back only by a recursion limit that anyone may raise.
_NESTS = re.compile(r"\*\*|//|<<|>>|[-+*/%&|^~@(\[{]|\.(?![0-9])")
_MOST_OPERATORS = 10_000
_FORBIDDEN_SYNTAX = (ast.Attribute, ast.Subscript, ast.List, ast.ListComp, ast.Lambda, ast.Dict, ast.NamedExpr)


class Text:
    """An expression that has been read, and can be made into a tree for any kinds of its variables."""

    def __init__(self, text: object, sanitize: bool | None) -> None:
        if not isinstance(text, str):
            raise ValueError(f"the expression must be a str, not {type(text).__name__}")
        self._text = text.strip()
        self._sanitize = os.environ.get("NUMEXPR_SANITIZE", "").strip() != "0" if sanitize is None else sanitize
        self._steps: list[tuple[ast.expr, int]] = []
        """Each piece of syntax after its operands, and how many it has."""
        pending = [self._parse()]
        while pending:
            operands = self._operands(syntax := pending.pop())
            self._steps.append((syntax, len(operands)))
            pending += operands
        self._steps.reverse()
        self.names = tuple(sorted({syntax.id for syntax, _ in self._steps if isinstance(syntax, ast.Name)}))

    def tree(self, kinds: Mapping[str, str], optimization: str, naturals: Collection[str] = ()) -> ExpressionNode:
        variables = {
            name: VariableNode(name, kinds.get(name, default_kind), is_natural=name in naturals) for name in self.names
        }
        stack: list[ExpressionNode] = []
        for syntax, count in self._steps:
            operands = stack[len(stack) - count :]
            made = variables[syntax.id] if isinstance(syntax, ast.Name) else _node(syntax, operands, optimization)
            stack[len(stack) - count :] = [made]
        return stack[0]

    def _parse(self) -> ast.expr:
        text = self._text
        if len(text) > DEFAULT_LIMITS.source_bytes:
            message = f"the expression has more than {DEFAULT_LIMITS.source_bytes:,} characters"
            raise LimitError(message, field="source_bytes")
        if next(itertools.islice(_NESTS.finditer(text), _MOST_OPERATORS, None), None):
            raise LimitError(f"the expression has more than {_MOST_OPERATORS:,} operators", field="nesting")
        try:
            return with_headroom(lambda: ast.parse(text, "<expression>", "eval")).body
        except MemoryError:
            raise LimitError("the expression nests too deeply", field="nesting") from None
        except SyntaxError as error:
            if self._sanitize and any(mark in text for mark in ";:["):
                raise ValueError(f"{shorten(text)} is not one expression: {error.msg}") from None
            raise

    def _operands(self, syntax: ast.expr) -> list[ast.expr]:
        match syntax:
            case ast.Name(name) if not (self._sanitize and len(name) > 4 and name[:2] == name[-2:] == "__"):
                return []
            case ast.Constant(value) if isinstance(value, int | float | complex | str | bytes):
                return []
            case ast.UnaryOp(_, operand) | ast.Attribute(operand, "real" | "imag"):
                return [operand]
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return [left, right]
            case ast.Compare(left, ops, others) if all(type(op) in _OPERATORS for op in ops):
                return [left, *others]
            case ast.BoolOp(_, values):
                return values
            case ast.IfExp(condition, then, otherwise):
                return [condition, then, otherwise]
            case ast.Call(ast.Name(name), arguments, keywords):
                return _arguments(name, arguments, keywords)
            case ast.Call(callee):
                syntax = callee
        # numexpr's sanitizer raises ValueError for what could reach into Python. The rest fails as a TypeError.
        is_forbidden = self._sanitize and isinstance(syntax, (ast.Name, *_FORBIDDEN_SYNTAX))
        message = f"{shorten(ast.get_source_segment(self._text, syntax))} is not allowed in an expression"
        raise (ValueError if is_forbidden else TypeError)(f"{message} (column {syntax.col_offset + 1})")


def _arguments(name: str, positional: list[ast.expr], keywords: list[ast.keyword]) -> list[ast.expr]:
    if name not in functions:
        raise TypeError(unknown_name("function", name, functions).message)
    for keyword in keywords:
        if name not in REDUCTIONS or keyword.arg != "axis" or len(positional) != 1 or len(keywords) > 1:
            raise TypeError(f"{name} cannot take the keyword argument {keyword.arg or '**'} here")
    arguments = positional + [keyword.value for keyword in keywords]
    has_no_axis = len(arguments) == 2 and isinstance(arguments[1], ast.Constant) and arguments[1].value is None
    return arguments[:1] if name in REDUCTIONS and has_no_axis else arguments


def _node(syntax: ast.expr, operands: Sequence[Any], optimization: str) -> ExpressionNode:
    made: ExpressionNode
    match syntax:
        case ast.Constant(value):
            made = ConstantNode(value)
        case ast.BinOp(_, op, _):
            made = binary(_OPERATORS[type(op)], operands[0], operands[1], optimization)
        case ast.Call(ast.Name(name)) | ast.Attribute(_, name):
            made = functions[name](*operands)
        case ast.UnaryOp(ast.Not()):
            made = ConstantNode(not operands[0])
        case ast.UnaryOp(op):
            made = (
                -operands[0]
                if isinstance(op, ast.USub)
                else ~operands[0]
                if isinstance(op, ast.Invert)
                else operands[0]
            )
        case ast.Compare(_, ops):
            pairs = zip(ops, operands, operands[1:], strict=False)
            made = _short_circuit([binary(_OPERATORS[type(op)], *sides) for op, *sides in pairs], stops_at=False)
        case ast.BoolOp(logical):
            made = _short_circuit(operands, stops_at=isinstance(logical, ast.Or))
        case _:
            made = operands[1] if operands[0] else operands[2]
    return made


def _short_circuit(operands: Sequence[ExpressionNode], *, stops_at: bool) -> ExpressionNode:
    """Python's `and` and `or`, which can ask only constants for their truth."""
    return next((operand for operand in operands[:-1] if bool(operand) is stops_at), operands[-1])
