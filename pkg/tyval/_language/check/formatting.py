"""Values as text, as Python writes them: placeholders, format specifications and `str.format`."""

from __future__ import annotations

import functools
import itertools
import re
import string
from typing import TYPE_CHECKING

from tyval._base.errors import TypeMismatch, counted, shorten
from tyval._language.check import exact
from tyval._language.check.branches import choose, default_or, lazily
from tyval._language.check.checked import Checked
from tyval._language.check.coercion import adapt, convert, extract, is_text_literal, settle, widen
from tyval._language.check.levels import as_text
from tyval._language.check.pointwise import applied, call
from tyval._language.check.weak import Literal, Value, Weak
from tyval._language.ops import OPS
from tyval._language.syntax.templates import NO_CONVERSION, Placeholder
from tyval._language.types.base import brief
from tyval._language.types.catalog import adapter_class, no_adapter
from tyval._language.types.scalars import BOOL, EXT, F64, I64, I128, JSON, STR, UNIT, is_number

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from tyval._language.check.checker import Checker
    from tyval._language.ir.nodes import Node
    from tyval._language.syntax.tree import Expr
    from tyval._language.types.base import Type

_SAMPLES = {"bool": 0, "integer": 0, "float": 0.0, "decimal": 0.0, "str": "", "enum": ""}
"""For each kind, a value for which Python takes the same specifications."""
_PLAIN_SCALE = 6
"""With more digits after the point, Python may write a decimal with an exponent."""


def interpolate(cx: Checker, pieces: list[Expr], hint: Type | None) -> Value:
    if len(pieces) == 1 and hint and hint.element is not STR and not isinstance(pieces[0], Placeholder):
        return cx.value(pieces[0], hint)
    return _joined(cx, [_piece(cx, piece) for piece in pieces])


def _piece(cx: Checker, piece: Expr) -> Node:
    value = cx.value(piece.value if isinstance(piece, Placeholder) else piece)
    with cx.at(piece.span):
        if not isinstance(piece, Placeholder):
            return text_of(cx, value)
        value = _CONVERSIONS[piece.conversion](cx, value) if piece.conversion else value
        return _field(cx, value, _joined(cx, [_piece(cx, part) for part in piece.spec]))


def _joined(cx: Checker, texts: Sequence[Node]) -> Node:
    return functools.reduce(functools.partial(cx.build.apply, "add"), texts) if texts else cx.build.const("", STR)


def fill(cx: Checker, template: str, args: Sequence[Expr], keywords: Mapping[str, Expr]) -> Node:
    """Python's `template.format(*args, **keywords)`, but that an argument without a field is an error."""
    given = {str(at): expr for at, expr in enumerate(args)} | dict(keywords)
    values = {name: cx.value(expr) for name, expr in given.items()}
    unused, numbers = dict.fromkeys(given), itertools.count()

    def filled(text: str, depth: int) -> Node:
        try:
            fields = list(string.Formatter().parse(text))
        except ValueError:
            fields, depth = [], 3
        if depth > 2:
            raise TypeMismatch("a format's fields are written as in `{}` or `{0:.2f}`, and other braces are doubled")
        texts = []
        for before, name, spec, conversion in fields:
            texts += [cx.build.const(before, STR)] * bool(before)
            if name is None:
                continue
            if (name := name or str(next(numbers))) not in values:
                raise TypeMismatch(f"the format's field {shorten(name)} is not among {counted(len(given), 'argument')}")
            if conversion not in (None, *_CONVERSIONS):
                raise TypeMismatch(NO_CONVERSION)
            unused.pop(name, None)
            with cx.at(given[name].span):
                value = _CONVERSIONS[conversion](cx, values[name]) if conversion else values[name]
                texts.append(_field(cx, value, filled(spec or "", depth + 1)))
        return _joined(cx, texts)

    made = filled(template, 0)
    for name in unused:
        raise TypeMismatch("the format has no field for this argument", given[name].span)
    return made


def _field(cx: Checker, value: Value, spec: Node) -> Node:
    """A constant specification is checked now."""
    kind = value.type.element.kind
    if is_text_literal(spec) and spec.attr and kind in _SAMPLES:
        try:
            format(_SAMPLES[kind], re.sub(r"(\d\d)\d+", r"\1", spec.attr))
        except ValueError as reason:
            why = str(reason).partition(" for object")[0].rstrip(".")
            message = f"{shorten(spec.attr)} is no format for {value.type.element}: {why[0].lower()}{why[1:]}"
            raise TypeMismatch(message, source=value.type.element) from None
    return formatted(cx, value, spec)


def formatted(cx: Checker, value: Value, spec: Node) -> Node:
    """Python's `format(value, spec)`."""
    is_plain = is_text_literal(spec) and spec.attr == ""
    if is_plain or (isinstance(value, Weak) and value.kind == "none"):
        return text_of(cx, value)
    node = as_text(cx, settle(cx, value))
    element = node.type.element
    if element.kind == "float" or (element.kind == "integer" and element.bits < 64):
        return _by_kernel(cx, widen(cx, node, F64 if element.kind == "float" else I64), spec)
    if element in (STR, BOOL) or element.kind == "integer" or exact.is_exact(node):
        return _by_kernel(cx, node, spec)
    if element is not JSON and element.kind not in ("date", "datetime", "time"):
        raise TypeMismatch(f"{element} takes no format specification; put `!s` before it to format its text")

    def in_format() -> Value:
        return _json_in_format(cx, node, spec) if element is JSON else call(cx, "strftime", node, spec)

    if is_text_literal(spec):
        return settle(cx, in_format())
    return settle(cx, lazily(cx, call(cx, "eq", spec, cx.build.const("", STR)), lambda: text_of(cx, node), in_format))


def _by_kernel(cx: Checker, node: Node, spec: Node) -> Node:
    op, element = OPS["format"], node.type.element
    overload = op.overload_for(element)
    assert overload is not None
    return applied(cx, op, overload, [node, spec], element)


def is_json_text(cx: Checker, node: Node) -> Value:
    return call(cx, "startswith", call(cx, "to_json", node), cx.build.const('"', STR))


def _json_in_format(cx: Checker, node: Node, spec: Node) -> Value:
    def as_number() -> Value:
        is_whole = call(cx, "isdigit", call(cx, "removeprefix", widen(cx, node, STR), cx.build.const("-", STR)))
        return lazily(
            cx,
            is_whole,
            lambda: _by_kernel(cx, convert(cx, node, I128), spec),
            lambda: _by_kernel(cx, adapt(cx, extract(cx, node, F64), F64), spec),
        )

    return lazily(cx, is_json_text(cx, node), lambda: _by_kernel(cx, widen(cx, node, STR), spec), as_number)


def text_of(cx: Checker, value: Value, subject: str = "a placeholder") -> Node:
    """Python's `str(value)`."""
    if isinstance(value, Literal) and value.value is None:
        return cx.build.const(None, STR)
    node = settle(cx, value)
    source = node.type.element
    if source is EXT:
        return cx.build.apply("ext_text", node)
    if source.kind in ("list", "set", "dict", "record"):
        return repr_of(cx, node)
    if source.kind == "timedelta":
        return _duration(cx, node)
    if exact.is_exact(node) and source._parameters[1] > _PLAIN_SCALE:
        return _by_kernel(cx, node, cx.build.const("", STR))
    if source is not STR and adapter_class(source, STR) != "A":
        raise no_adapter(source, STR, subject=subject)
    text = widen(cx, node, STR)
    if source.kind != "datetime":
        return text
    return cx.build.apply("replace", text, cx.build.const("T", STR), cx.build.const(" ", STR), cx.build.const(1, I64))


def repr_of(cx: Checker, value: Value) -> Node:
    """Python's `repr(value)`, for the types whose values tell what that would be."""
    if isinstance(value, Literal) and value.value is None:
        return text_of(cx, value)
    build, node = cx.build, as_text(cx, settle(cx, value))
    element = node.type.element

    def text(constant: str) -> Node:
        return build.const(constant, STR)

    def part(item: Node) -> Node:
        if item.type is UNIT:
            return text("None")
        return settle(cx, default_or(cx, repr_of(cx, item), Checked(text("None"), build.span or (0, 0))))

    def entry(pair: Node) -> Node:
        return _joined(cx, [part(build.field(pair, 0)), text(": "), part(build.field(pair, 1))])

    cx.spend(8, "this text")
    if element.kind in ("list", "dict"):
        items = node if element.kind == "list" else build.dict_view("items", node)
        written = build.apply("join", text(", "), build.map_items(items, part if element.kind == "list" else entry))
        opening, closing = "[]" if element.kind == "list" else "{}"
        return _joined(cx, [text(opening), written, text(closing)])
    if element is BOOL:
        return settle(cx, choose(cx, node, text("True"), text("False")))
    if element is not STR and not is_number(element):
        message = f"{brief(element)} cannot be written as Python would; convert the value with `as str`"
        raise TypeMismatch(message, source=element, target=STR)
    return build.apply("repr", node) if element is STR else widen(cx, node, STR)


def _duration(cx: Checker, span: Node) -> Node:
    """As in `-2 days, 1:02:03.000004`. Like Python's durations, it stops at microseconds."""

    def text(constant: str) -> Node:
        return cx.build.const(constant, STR)

    def step(name: str, x: Value, y: int) -> Value:
        return call(cx, name, x, Literal(y, None))

    def unless_zero(number: Value, *pieces: Node) -> Node:
        return settle(cx, lazily(cx, step("eq", number, 0), lambda: text(""), lambda: _joined(cx, pieces)))

    days, seconds, fraction = (call(cx, part, span) for part in ("days", "seconds", "microseconds"))
    plural = unless_zero(step("sub", call(cx, "abs", days), 1), text("s"))
    pieces = [unless_zero(days, text_of(cx, days), text(" day"), plural, text(", "))]
    pieces.append(text_of(cx, step("floordiv", seconds, 3600)))
    for sixtieths in step("floordiv", seconds, 60), seconds:
        pieces += text(":"), formatted(cx, step("mod", sixtieths, 60), text("02"))
    return _joined(cx, [*pieces, unless_zero(fraction, text("."), formatted(cx, fraction, text("06")))])


_CONVERSIONS: dict[str, Callable[[Checker, Value], Node]] = {"s": text_of, "r": repr_of}
