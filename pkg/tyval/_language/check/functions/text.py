"""Rules for text and JSON: interpolation, and the functions that their signatures alone do not type."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from tyval._base.errors import TypeMismatch
from tyval._language.check.coercion import settle, widen
from tyval._language.check.functions import Arguments, rule
from tyval._language.check.indexing import END_OF_TEXT
from tyval._language.check.pointwise import call
from tyval._language.check.weak import Literal, Value
from tyval._language.ir.nodes import Node
from tyval._language.ops import OPS
from tyval._language.types.catalog import adapter_class, no_adapter
from tyval._language.types.scalars import EXT, JSON, STR

if TYPE_CHECKING:
    from tyval._language.check.checker import Checker
    from tyval._language.syntax.tree import Expr
    from tyval._language.types.base import Type


def interpolate(cx: Checker, pieces: list[Expr], hint: Type | None) -> Value:
    if len(pieces) == 1 and hint and hint.element is not STR:
        return cx.value(pieces[0], hint)
    return _joined(cx, [_text_of(cx, piece) for piece in pieces])


def _text_of(cx: Checker, expr: Expr) -> Node:
    value = cx.value(expr)
    with cx.at(expr.span):
        if isinstance(value, Literal) and value.value is None:
            return cx.build.const(None, STR)
        node = settle(cx, value)
        source = node.type.element
        if source is EXT:
            return cx.build.apply("ext_text", node)
        if source is not STR and adapter_class(source, STR) != "A":
            raise no_adapter(source, STR, subject="a placeholder")
        return widen(cx, node, STR)


def _joined(cx: Checker, texts: list[Node]) -> Node:
    joined = texts[0] if texts else cx.build.const("", STR)
    for text in texts[1:]:
        joined = cx.build.apply("add", joined, text)
    return joined


@rule("printf", variadic=True)
def _printf(cx: Checker, args: Arguments) -> Value:
    pieces = [
        piece for piece in re.split(r"(\{\{|\}\}|\{\}|[{}])", args.constant("format", "constant text", str)) if piece
    ]
    if "{" in pieces or "}" in pieces:
        raise TypeMismatch("a format's placeholders are `{}`, and other braces are doubled", args.expr("format").span)
    if pieces.count("{}") != len(args.extra):
        raise TypeMismatch(f"the format has {pieces.count('{}')} placeholder(s) for {len(args.extra)} argument(s)")
    fillers = iter(args.extra)
    texts = [
        _text_of(cx, next(fillers)) if piece == "{}" else cx.build.const(piece[0] if piece[0] in "{}" else piece, STR)
        for piece in pieces
    ]
    return _joined(cx, texts)


@rule("substr")
def _substr(cx: Checker, args: Arguments) -> Value:
    text, start, stop = args.values()
    return call(cx, "substr", text, start, stop if args.has("stop") else Literal(END_OF_TEXT, None))


@rule("len")
def _len(cx: Checker, args: Arguments) -> Value:
    value = args.value("s")
    return call(cx, "vec_len" if value.type.element.kind == "vec" else "len", value)


@rule("to_json")
def _to_json(cx: Checker, args: Arguments) -> Value:
    value = args.value("j")
    source = value.type.element
    if source is EXT:
        value = call(cx, "ext_json", value)
    elif source is not STR and adapter_class(source, JSON):
        # Text is left out: as JSON it could mean either its content or a string that holds it.
        value = cx.build.pointwise(OPS["convert"], (settle(cx, value),), JSON)
    return call(cx, "to_json", value)
