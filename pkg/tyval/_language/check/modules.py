"""`np.f(x)`, `math.f(x)` and `np.pi`. They are the built-ins, with the arguments as each module has them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import TypeMismatch, unknown_name
from tyval._language.check import calls, functions
from tyval._language.check.coercion import convert
from tyval._language.check.pointwise import call
from tyval._language.check.weak import Literal, Value
from tyval._language.syntax import tree
from tyval._language.syntax.tokens import MODULE_CONSTANTS
from tyval._language.types.scalars import is_number
from tyval._language.types.specs import find_named

if TYPE_CHECKING:
    from tyval._language.check.checker import Checker

_KEYWORDS = {"decimals": "digits", "a_min": "low", "a_max": "high", "min": "low", "max": "high"}


def is_meant(cx: Checker, module: str, link: tree.Link) -> bool:
    """Whether no value hides the module, and it would have what follows the dot."""
    if module in cx.scope:
        return False
    return isinstance(link, tree.Method) or (isinstance(link, tree.Member) and link.name in MODULE_CONSTANTS)


def member(cx: Checker, module: str, link: tree.Link) -> Value:
    if isinstance(link, tree.Member):
        return Literal(MODULE_CONSTANTS[link.name], link.span)
    assert isinstance(link, tree.Method)
    name, args = link.call.callee.name, link.call.args[1:]
    keywords = {_KEYWORDS.get(keyword, keyword): expr for keyword, expr in link.call.keywords.items()}
    with cx.at(link.span):
        if (value := (_of_math if module == "math" else _of_numpy)(cx, name, args, keywords)) is not None:
            return value
        if not functions.find(name):
            from tyval._language.syntax.advice import for_function

            advised = f"; write {name}(...)" if name in cx.functions else for_function(name, functions.names())
            raise unknown_name("function", name, (), link.call.callee.span, advised)
        return calls.built_in(cx, name, args, keywords, None)


def _of_math(cx: Checker, name: str, args: list[tree.Expr], keywords: dict[str, tree.Expr]) -> Value | None:
    """None where the built-in of that name does the same."""
    if name == "remainder":
        raise TypeMismatch("math.remainder, which rounds the quotient to nearest, is not available")
    if name == "isclose":
        return calls.built_in(cx, name, args, {"rel_tol": tree.Constant(1e-9, (0, 0))} | keywords, None)
    if name == "pow":
        return calls.built_in(cx, "float_power", args, keywords, None)
    if name == "log" and len(args) == 2:
        return call(cx, "div", *[calls.built_in(cx, name, [arg], keywords, None) for arg in args])
    return None


def _of_numpy(cx: Checker, name: str, args: list[tree.Expr], keywords: dict[str, tree.Expr]) -> Value | None:
    if name in ("min", "max", "amin", "amax"):
        given = functions.match_arguments(f"np.{name}", ("a", "axis", "keepdims"), args, keywords)
        return calls.built_in(cx, name[-3:], [given.pop("a")] if "a" in given else [], given, None)
    if name == "divide":
        return calls.built_in(cx, "true_divide", args, keywords, None)
    if len(args) == 1 and not keywords and (type_ := find_named(name)) and is_number(type_):
        return convert(cx, cx.value(args[0]), type_)
    return None
