"""Comprehensions and generators, and the functions that give items without making a list."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from tyval._base.errors import EvalError, TypeMismatch
from tyval._language.check import functions, iteration
from tyval._language.check.coercion import adapt, as_index, listed_if_written, settle
from tyval._language.check.constants import constant_of
from tyval._language.check.iteration import Items
from tyval._language.check.weak import Value
from tyval._language.ir.nodes import Node, Region
from tyval._language.ops import OPS
from tyval._language.syntax import tree
from tyval._language.types.base import Type, collection_of
from tyval._language.types.catalog import widens
from tyval._language.types.scalars import BOOL, I64

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from tyval._language.check.checker import Checker


def items_of(cx: Checker, expr: tree.Expr) -> Items:
    if isinstance(expr, tree.Apply) and (name := expr.callee.name) in LAZY and name not in cx.functions:
        built_in = functions.find(name)
        assert built_in is not None
        with cx.at(expr.span):
            return LAZY[name](cx, functions.Arguments(cx, built_in, expr.args, expr.keywords, None))
    value = cx.value(expr)
    with cx.at(expr.span):
        return iteration.items_in(cx, value)


def _integer(cx: Checker, args: functions.Arguments, parameter: str) -> Node:
    value = args.value(parameter)
    with cx.at(args.expr(parameter).span):
        return as_index(cx, value, f"{parameter} of {args.name}")


def _bounds(cx: Checker, args: functions.Arguments) -> tuple[Node, Node, Node]:
    """A range's start, stop and step."""
    build, start = cx.build, _integer(cx, args, "start")
    if not args.has("stop"):
        if "step" in args.given:
            raise TypeMismatch("range with a step takes a start and a stop")
        return build.const(0, I64), start, build.const(1, I64)
    stop, step = _integer(cx, args, "stop"), _integer(cx, args, "step")
    if constant_of(step) == 0:
        raise EvalError("the step of range cannot be 0", args.expr("step").span)
    return start, stop, step


def _range(cx: Checker, args: functions.Arguments) -> Items:
    build, (start, stop, step) = cx.build, _bounds(cx, args)
    if constant_of(step) == 1 and constant_of(start) == 0:
        return Items(stop, lambda index: index)
    if constant_of(step) == 1:
        return Items(build.apply("sub", stop, start), lambda index: build.apply("add", start, index, policy="wrap"))
    count = build.apply("neg", build.apply("floordiv", build.apply("sub", start, stop), step))
    return Items(count, lambda index: build.apply("add", start, build.apply("mul", index, step)))


def within_range(cx: Checker, item: Value, call: tree.Apply) -> Node | None:
    """`item in range(...)` for an integer, with no list made. None for any other call or item."""
    if call.callee.name != "range" or "range" in cx.functions or not widens(item.type.element, I64):
        return None
    build, built_in, number = cx.build, functions.find("range"), adapt(cx, item, I64)
    assert built_in is not None
    with cx.at(call.span):
        start, stop, step = _bounds(cx, functions.Arguments(cx, built_in, call.args, call.keywords, None))

    def both(*tests: Node) -> Node:
        """`&` would hide a None."""
        return functools.reduce(functools.partial(build.apply, "minimum"), tests)

    rises = both(build.apply("ge", number, start), build.apply("lt", number, stop))
    if constant_of(step) == 1:
        return rises
    falls = both(build.apply("le", number, start), build.apply("gt", number, stop))
    is_between = build.choose(build.apply("gt", step, build.const(0, I64)), lambda: rises, lambda: falls)
    return both(is_between, build.apply("eq", build.apply("mod", number, step), build.apply("mod", start, step)))


def _zip(cx: Checker, args: functions.Arguments) -> Items:
    each = [items_of(cx, expr) for expr in (args.expr("xs"), *args.extra)]
    count = functools.reduce(functools.partial(cx.build.apply, "minimum"), [items.count for items in each])
    return Items(count, lambda index: cx.build.make_tuple([items.at(index) for items in each]))


def _enumerate(cx: Checker, args: functions.Arguments) -> Items:
    build, items = cx.build, items_of(cx, args.expr("xs"))
    start = _integer(cx, args, "start") if args.has("start") else None
    return Items(items.count, lambda i: build.make_tuple([build.apply("add", start, i) if start else i, items.at(i)]))


LAZY: dict[str, Callable[[Checker, functions.Arguments], Items]] = {
    "range": _range,
    "zip": _zip,
    "enumerate": _enumerate,
    "reversed": lambda cx, args: iteration.backwards(cx, items_of(cx, args.expr("xs"))),
}


def _keeps(cx: Checker, conditions: Sequence[tree.Expr]) -> Node:
    keep = cx.condition(conditions[0], "a comprehension's condition")
    for condition in conditions[1:]:
        # As in Python, a condition runs only if those before it are true.
        keep = cx.build.choose(keep, functools.partial(_keeps, cx, [condition]), lambda: cx.build.const(False, BOOL))
    return keep


def _for_item(cx: Checker, clause: tree.Clause, items: Items, check: Callable[[], Node]) -> Region:
    return cx.build.for_index(lambda index: cx.with_target(clause.target, items.at(index), check))


def collected(cx: Checker, written: tree.Comprehension, hint: Type | None) -> Node:
    """A generator is a list here."""
    kind = "list" if written.kind == "generator" else written.kind
    item = hint.element.part if hint and hint.element.kind == kind else None

    def value() -> Node:
        made = cx.value(written.value, item)
        with cx.at(written.value.span):
            return adapt(cx, made, item) if item else settle(cx, listed_if_written(cx, made))

    def run(clauses: Sequence[tree.Clause]) -> Node:
        clause, rest = clauses[0], clauses[1:]
        items = items_of(cx, clause.source)
        checks: list[Callable[[], Node]] = [functools.partial(run, rest) if rest else value]
        if clause.conditions:
            checks.insert(0, functools.partial(_keeps, cx, clause.conditions))
        regions = [_for_item(cx, clause, items, check) for check in checks]
        made = cx.build.each("collect", items.count, regions)
        cx.spend(made.type._leaves // 4, "this comprehension")
        return cx.build.nested("list_flatten", (made,), made.type.element.part) if rest else made

    made = run(written.clauses)
    return made if kind == "list" else cx.build.nested(kind, (made,), collection_of(kind, made.type.element.part))


def searched(cx: Checker, name: str, written: tree.Comprehension) -> Node:
    """`any_of` or `all_of` over a generator, whose later items never run once the answer is known."""
    build, role = cx.build, f"an item of {name.partition('_')[0]}"

    def run(clauses: Sequence[tree.Clause]) -> Node:
        if not clauses:
            return cx.condition(written.value, role)
        clause = clauses[0]

        def test() -> Node:
            if not clause.conditions:
                return run(clauses[1:])
            keep = build.or_false(_keeps(cx, clause.conditions))
            return build.choose(keep, lambda: run(clauses[1:]), lambda: build.const(not OPS[name].settled_by, BOOL))

        items = items_of(cx, clause.source)
        return build.each(name, items.count, [_for_item(cx, clause, items, test)])

    with cx.at(written.span):
        return run(written.clauses)
