"""Rules for the functions on text that their signatures alone do not type."""

from __future__ import annotations

import functools
import itertools
from typing import TYPE_CHECKING

from tyval._base.errors import TypeMismatch
from tyval._language.check import formatting, iteration
from tyval._language.check.branches import choose
from tyval._language.check.coercion import adapt, extract, settle
from tyval._language.check.constants import constant_of
from tyval._language.check.functions import Arguments, comprehensions, rule
from tyval._language.check.indexing import END_OF_TEXT
from tyval._language.check.levels import has_levels
from tyval._language.check.pointwise import applied, call
from tyval._language.check.weak import Literal, Value
from tyval._language.ir.nodes import Node
from tyval._language.ops import OPS
from tyval._language.types.base import brief
from tyval._language.types.catalog import adapter_class
from tyval._language.types.family import levels_of
from tyval._language.types.scalars import EXT, JSON, STR, UNIT

if TYPE_CHECKING:
    from tyval._language.check.checker import Checker

_WHOLE = {"start": 0, "stop": END_OF_TEXT}


def _text(cx: Checker, value: Value) -> Node:
    return adapt(cx, extract(cx, value, STR), STR)


def _bounds(args: Arguments) -> list[Value]:
    """The arguments `start` and `stop`."""
    return [args.value(name) if args.has(name) else Literal(default, None) for name, default in _WHOLE.items()]


@rule("printf", variadic=True)
def _printf(cx: Checker, args: Arguments) -> Value:
    return formatting.fill(cx, args.constant("format", "constant text", str), args.extra, {})


@rule("format")
def _format(cx: Checker, args: Arguments) -> Value:
    x, spec = args.values()
    if spec.type.element not in (STR, JSON, UNIT) and not has_levels(spec):
        raise TypeMismatch(f"a format specification is text, not {spec.type.element}", args.expr("spec").span)
    return formatting.formatted(cx, x, _text(cx, spec))


@rule("repr")
def _repr(cx: Checker, args: Arguments) -> Value:
    return formatting.repr_of(cx, args.value("x"))


@rule("find", "rfind", "index", "rindex", "count_parts")
def _search(cx: Checker, args: Arguments) -> Value:
    return call(cx, args.name, args.value("s"), args.value("part"), *_bounds(args))


@rule("count")
def _count(cx: Checker, args: Arguments) -> Value:
    x = args.value("x")
    if (x.type.has_tensor or args.has("by")) and args.given.keys().isdisjoint(("part", "start", "stop")):
        from tyval._language.check.functions.reductions import count_present

        return count_present(cx, args, x)
    if not args.given.keys().isdisjoint(("axis", "keepdims", "by")):
        raise TypeMismatch("count takes axis, keepdims and by only for the elements of a tensor that are not None")
    if x.type.element not in (STR, JSON) and not has_levels(x):
        raise TypeMismatch(f"count takes text, not {x.type.element}", source=x.type.element)
    if "part" not in args.given:
        raise TypeMismatch("count of text needs the part to look for")
    return call(cx, "count_parts", x, args.value("part"), *_bounds(args))


@rule("startswith", "endswith")
def _at_an_end(cx: Checker, args: Arguments) -> Value:
    text, sought = args.value("s"), args.value(list(OPS[args.name].parameters)[1])
    choices = cx.fields(sought) if sought.type.kind == "tuple" else [sought]
    is_within = None
    if args.has("start") or args.has("stop"):
        # Beyond the end not even the empty text is found.
        bounds, text = _bounds(args), _text(cx, text)
        is_within = call(cx, "ge", call(cx, "find", text, cx.build.const("", STR), *bounds), Literal(0, None))
        text = call(cx, "substr", text, *bounds)
    holds = functools.reduce(functools.partial(call, cx, "bitor"), [call(cx, args.name, text, x) for x in choices])
    return holds if is_within is None else call(cx, "bitand", is_within, holds)


@rule("strip", "lstrip", "rstrip")
def _strip(cx: Checker, args: Arguments) -> Value:
    text, op = args.value("s"), OPS[args.name]
    if not args.has("chars"):
        return call(cx, args.name, text)
    return applied(cx, op, op.overloads[1], [_text(cx, text), _text(cx, args.value("chars"))], STR)


@rule("split", "rsplit")
def _split(cx: Checker, args: Arguments) -> Value:
    if args.has("sep"):
        return call(cx, args.name, *args.values())
    return call(cx, f"{args.name}_words", args.value("s"), args.value("maxsplit"))


@rule("join")
def _join(cx: Checker, args: Arguments) -> Value:
    separator = _text(cx, args.value("sep"))
    items = iteration.as_list(cx, comprehensions.items_of(cx, args.expr("items")))
    if (item := items.type.element.part) is not STR:
        if item not in (JSON, UNIT) and not levels_of(item):
            raise TypeMismatch(f"join takes texts, not {brief(item)}; write `str(x) for x in xs`", source=item)
        items = cx.build.map_items(items, lambda each: _text(cx, Literal(None, None) if item is UNIT else each))
    return cx.build.apply("join", separator, items)


@rule("partition", "rpartition")
def _partition(cx: Checker, args: Arguments) -> Value:
    text, separator = (_text(cx, value) for value in args.values())
    if constant_of(separator) == "":
        raise TypeMismatch("the separator is empty", args.expr("sep").span)
    start, end = (Literal(bound, None) for bound in _WHOLE.values())
    found = call(cx, "find" if args.name == "partition" else "rfind", text, separator, start, end)
    is_missing, instead = call(cx, "lt", found, start), end if args.name == "partition" else start
    cuts = [choose(cx, is_missing, instead, at) for at in (found, call(cx, "add", found, call(cx, "len", separator)))]
    parts = [call(cx, "substr", text, *bounds) for bounds in itertools.pairwise([start, *cuts, end])]
    return cx.build.make_tuple([settle(cx, part) for part in parts])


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
