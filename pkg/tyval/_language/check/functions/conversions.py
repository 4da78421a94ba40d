"""Rules for casts, and for the conversions whose constant arguments can be checked at once."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from tyval._base.errors import EvalError, TypeMismatch, shorten
from tyval._language.check import exact, weak
from tyval._language.check.branches import lazily
from tyval._language.check.cast_options import cast_options
from tyval._language.check.coercion import adapt, as_bool, as_index, convert, extract, settle, widen
from tyval._language.check.comparisons import relate
from tyval._language.check.constants import constant_of
from tyval._language.check.formatting import is_json_text, text_of
from tyval._language.check.functions import Arguments, rule
from tyval._language.check.levels import has_levels
from tyval._language.check.pointwise import applied, call
from tyval._language.check.weak import Literal, Literals, Value, Weak
from tyval._language.ir.nodes import Node
from tyval._language.ops import OPS
from tyval._language.types.catalog import widens
from tyval._language.types.scalars import BOOL, F64, I64, I128, JSON, SCALARS, STR, U8, U64, U128, UNIT, is_number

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


def _read_or_convert(cx: Checker, name: str, x: Value, target: Type, *base: Node) -> Value:
    """Text is read by the row of this name. A JSON value may be text or a number."""
    source, op = x.type.element, OPS[name]
    if isinstance(x, Node) and source is JSON:
        return lazily(
            cx,
            is_json_text(cx, x),
            lambda: _read_or_convert(cx, name, extract(cx, x, STR), target, *base),
            lambda: convert(cx, x, target),
        )
    if source is STR or has_levels(x):
        return applied(cx, op, op.overloads[0], [adapt(cx, x, STR), *base], STR)
    if source.kind not in ("bool", "integer", "float", "unit") and not exact.is_exact(x):
        raise TypeMismatch(f"{name} takes text or a real number, not {source}", source=source, target=target)
    return convert(cx, x, target)


@rule("int")
def _int(cx: Checker, args: Arguments) -> Value:
    x = args.value("x")
    if args.has("base"):
        if not (x.type.element in (STR, JSON, UNIT) or has_levels(x)):
            raise TypeMismatch(f"int takes a base only for text, not for {x.type.element}", source=x.type.element)
        base = as_index(cx, args.value("base"), "the base")
        return _read_or_convert(cx, "int", adapt(cx, extract(cx, x, STR), STR), I64, base)
    if isinstance(x, Literal) and x.kind == "float" and math.isfinite(x.value):
        return Literal(int(x.value), x.span)
    if (isinstance(x, Weak) and x.kind == "integer") or x.type.element in (U64, I128, U128):
        return x
    return _read_or_convert(cx, "int", x, I64, cx.build.const(10, I64))


@rule("float")
def _float(cx: Checker, args: Arguments) -> Value:
    return _read_or_convert(cx, "float", args.value("x"), F64)


@rule("str")
def _str(cx: Checker, args: Arguments) -> Value:
    return text_of(cx, args.value("x"), "the argument of str")


@rule("bool")
def _bool(cx: Checker, args: Arguments) -> Value:
    return truth_of(cx, cx.for_truth(args.expr("x")))


def truth_of(cx: Checker, x: Value) -> Value:
    """Numbers and durations have one too, although they are no conditions."""
    if x.type.element.kind == "timedelta":
        x = call(cx, "total_seconds", x)
    if is_number(x.type.element) or exact.is_exact(x):
        return relate(cx, "!=", x, Literal(0, None))
    return as_bool(cx, x, "the argument of bool")


@rule("format_u64")
def _format_u64(cx: Checker, args: Arguments) -> Value:
    x, base = args.values()
    known = constant_of(base)
    if type(known) is int and known not in (2, 8, 10, 16):
        raise EvalError(f"the base of format_u64 is 2, 8, 10 or 16, not {shorten(known)}", args.expr("base").span)
    return call(cx, "format_u64", x, base)
