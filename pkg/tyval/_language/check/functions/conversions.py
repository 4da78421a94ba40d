"""Rules for casts, and for the conversions whose constant arguments can be checked at once."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import EvalError, TypeMismatch, shorten
from tyval._language.check import weak
from tyval._language.check.cast_options import cast_options
from tyval._language.check.coercion import adapt, extract, settle, widen
from tyval._language.check.constants import constant_of
from tyval._language.check.functions import Arguments, rule
from tyval._language.check.pointwise import call
from tyval._language.check.weak import Literal, Literals, Value, Weak
from tyval._language.ir.nodes import Node
from tyval._language.ops import OPS
from tyval._language.types.catalog import widens
from tyval._language.types.scalars import BOOL, F64, SCALARS, U8, U64, is_number

if TYPE_CHECKING:
    from tyval._language.check.checker import Checker
    from tyval._language.types.base import Type


@rule("cast", "quantize")
def _cast(cx: Checker, args: Arguments) -> Value:
    x = settle(cx, extract(cx, args.value("x"), F64))
    if x.type.element is BOOL:
        x = widen(cx, x, U8)
    source, target = x.type.element, args.type("T")
    rounding, overflow = (args.constant(name, "constant text", str) for name in ("rounding", "overflow"))
    seed = args.constant("seed", "a constant integer", int)
    options = cast_options(args.name, source, target, rounding, overflow, seed, lambda name: args.expr(name).span)
    operands: tuple[Node, ...] = (x,)
    if rounding == "stochastic":
        operands += (_counter(cx, args.value("counter")),)
    elif args.has("counter"):
        raise TypeMismatch("a counter is only for rounding='stochastic'")
    return cx.build.pointwise(OPS[args.name], operands, target if args.name == "cast" else source, options)


def _counter(cx: Checker, value: Value) -> Node:
    """Any integer serves, so that `arange` can number the elements."""
    if isinstance(value, Node) and value.type.element.kind == "integer" and not widens(value.type.element, U64):
        return cx.build.pointwise(OPS["convert"], (value,), U64)
    return adapt(cx, value, U64)


@rule("fit")
def _fit(cx: Checker, args: Arguments) -> Value:
    x, target = args.value("x"), args.type("T")
    source = x.type.element
    if not (is_number(source) and is_number(target) and weak.RANK[source.kind] <= weak.RANK[target.kind]):
        raise TypeMismatch(f"a literal of type {source} cannot become {target}", source=source, target=target)
    if isinstance(x, Weak):
        return adapt(cx, x, target)
    return x if source is target else cx.build.pointwise(OPS["fit"], (x,), target)


@rule("bitcast")
def _bitcast(cx: Checker, args: Arguments) -> Value:
    x, target = args.value("x"), args.type("T")
    if isinstance(x, Literal | Literals) and x.kind == "integer":
        x = _bit_pattern(cx, x, target)
    source = x.type.element
    if not source.bits or source.bits != target.bits:
        widths = f"{source} has {source.bits or 'no fixed number of'} bits and {target} has {target.bits or 'none'}"
        raise TypeMismatch(f"bitcast needs equal widths, but {widths}", source=source, target=target)
    node = settle(cx, x)
    return node if source is target else cx.build.pointwise(OPS["bitcast"], (node,), target)


def _bit_pattern(cx: Checker, literal: Literal | Literals, target: Type) -> Value:
    """Literal integers in the integer type as wide as `target`, if there is one."""
    is_signed = any(number.real < 0 for number in literal.numbers)
    carrier = SCALARS.get(f"{'i' if is_signed else 'u'}{target.bits}")
    return adapt(cx, literal, carrier) if carrier else literal


@rule("format_u64")
def _format_u64(cx: Checker, args: Arguments) -> Value:
    x, base = args.values()
    known = constant_of(base)
    if type(known) is int and known not in (2, 8, 10, 16):
        raise EvalError(f"the base of format_u64 is 2, 8, 10 or 16, not {shorten(known)}", args.expr("base").span)
    return call(cx, "format_u64", x, base)
