"""Rules for records and collections, and for the reductions when they are given one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import TypeMismatch
from tyval._language.check import branches, containers, iteration
from tyval._language.check.checked import Checked
from tyval._language.check.coercion import (
    as_bool,
    collection_of_values,
    convert,
    extract,
    listed_if_written,
    settle,
    widen,
)
from tyval._language.check.comparisons import relate
from tyval._language.check.constants import constant_of, written_items
from tyval._language.check.functions import Arguments, comprehensions, find, match_arguments, rule
from tyval._language.check.functions.loops import invoke
from tyval._language.check.functions.reductions import total_type
from tyval._language.check.indexing import json_get
from tyval._language.check.levels import in_one_order
from tyval._language.check.pointwise import call
from tyval._language.check.weak import Fields, Literal, Value, is_none
from tyval._language.ir.missing import none_for_nan
from tyval._language.ir.nodes import Node, Region
from tyval._language.ops import OPS
from tyval._language.syntax import tree
from tyval._language.types.base import KEYS, brief, collection_of, dict_of, is_collection, is_key, list_of
from tyval._language.types.scalars import C64, F32, F64, I16, I64, I128, JSON, STR, UNIT, is_narrow

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from tyval._language.check.checker import Checker

    Options = Mapping[str, tree.Expr]
    OverItems = Callable[[Checker, str, Value, Options], Value]

_OVER_ITEMS: dict[str, tuple[OverItems, tuple[str, ...]]] = {}
_MOST_LOOKED_AT = 64
_ONLY_FOR_ITEMS = {"key", "default"}


def _over_items(names: str, *parameters: str) -> Callable[[OverItems], OverItems]:
    """Register what these functions do to a collection, with their further parameters."""

    def register(function: OverItems) -> OverItems:
        _OVER_ITEMS.update(dict.fromkeys(names.split(), (function, parameters)))
        return function

    return register


def over_collection(cx: Checker, name: str, args: Sequence[tree.Expr], keywords: Options) -> tuple[Value, bool]:
    """The call's value and True, if its first argument is a collection; otherwise that argument's value and False."""
    function, parameters = _OVER_ITEMS[name]
    if name == "map" and len(args) == 2 and isinstance(args[0], tree.Lambda):
        return _map(cx, name, cx.value(args[1]), {"f": args[0]}), True
    if name == "map" and isinstance(args[0], tree.Name) and args[0].name not in cx.scope and find(args[0].name):
        raise TypeMismatch(f"a function's name comes last in map; or write `[{args[0].name}(x) for x in xs]`")
    if OPS[name].takes_key and len(args) > 1 and "key" in keywords:
        args = [tree.Tuple(list(args), (args[0].span[0], args[-1].span[1]))]
    first = args[0]
    if function is _search and isinstance(first, tree.Comprehension) and first.kind in ("generator", "list"):
        match_arguments(name, (), args[1:], keywords)
        return comprehensions.searched(cx, f"{name}_of", first), True
    value = cx.value(first)
    if OPS[name].across_lanes and len(args) == 1 and not keywords and _is_register(value):
        return call(cx, OPS[name].across_lanes, value), True
    if "by" in keywords or not (_has_items(name, value, len(args)) or _ONLY_FOR_ITEMS & keywords.keys()):
        return _with_rows_checked(cx, value) if OPS[name].identity is not None else value, False
    options = match_arguments(f"{name} of a collection", ("xs", *parameters), args, keywords)
    return function(cx, name, value, options), True


def _is_register(value: Value) -> bool:
    return isinstance(value, Node) and value.type.element.kind == "register"


def _with_rows_checked(cx: Checker, value: Value) -> Value:
    """An array has no members, so a total of them over an input whose rows are arrays would be that of nothing."""
    if not (isinstance(value, Node) and value.mapped):
        return value
    pending, seen = [value], {value}
    while pending and len(seen) < _MOST_LOOKED_AT:
        node = pending.pop()
        is_member = node.op is OPS["json_get"] and node.args[1].type is STR
        if is_member and node.args[0].op is OPS["param"] and node.args[0].type.shape:
            return cx.build.after(cx.build.apply("json_no_array", node.args[0]), value)
        pending += [arg for arg in node.args if arg.mapped and arg not in seen]
        seen.update(node.args)
    return value


def _has_items(name: str, value: Value, count: int) -> bool:
    """A single vec is a tensor to the reductions, and JSON or text has functions of its own by these names."""
    if OPS[name].takes_key and count > 1:
        return False
    if isinstance(value, Fields) or (
        isinstance(value, Node) and (value.type.kind == "tuple" or is_collection(value.type.element))
    ):
        return True
    if not isinstance(value, Node):
        return OPS[name].section == "Text" and written_items(value) is not None
    if value.op is OPS["record"] or (name != "len" and count > 1 and written_items(value) is not None):
        return OPS[name].section == "Text" or value.op is OPS["record"]
    if OPS[name].section == "Text":
        return name != "len" and (value.type.element.kind == "vec" or (value.type is JSON and count == 1))
    is_column_of_vecs = value.type.element.kind == "vec" and bool(value.type.shape)
    return value.type is JSON or (is_column_of_vecs and OPS[name].form != "loop")


def _listed(cx: Checker, value: Value) -> Node:
    return iteration.as_list(cx, iteration.items_in(cx, value))


def _changed(cx: Checker, items: Node, change: Callable[[Node], Value]) -> Node:
    return cx.build.map_items(items, lambda item: settle(cx, listed_if_written(cx, change(item))))


@_over_items("len")
def _length(cx: Checker, name: str, value: Value, options: Options) -> Value:
    if value.type.fields:
        return Literal(len(value.type.fields), cx.build.span)
    if value.type.element.kind == "record":
        return Literal(len(value.type.element._members), cx.build.span)
    return cx.build.count_items(settle(cx, listed_if_written(cx, value)))


@_over_items("any all")
def _search(cx: Checker, name: str, value: Value, options: Options) -> Value:
    if value.type.kind == "tuple":
        value = Fields([as_bool(cx, field, f"an item of {name}") for field in cx.fields(value)])
    items = iteration.items_in(cx, value)
    test = cx.build.for_index(lambda index: as_bool(cx, _typed(items.at(index)), f"an item of {name}"))
    return cx.build.each(f"{name}_of", items.count, [test])


def _typed(item: Node) -> Value:
    """The items of `[]` have met no type."""
    return Literal(None, None) if item.type is UNIT else item


@_over_items("map", "f")
def _map(cx: Checker, name: str, value: Value, options: Options) -> Value:
    if "f" not in options:
        raise TypeMismatch("map(t, f) is missing its argument f")
    return _changed(cx, _listed(cx, value), _function_of_one(cx, options["f"], "f of map"))


def _function_of_one(cx: Checker, written: tree.Expr, role: str) -> Callable[[Node], Value]:
    if isinstance(written, tree.Member):
        owner, method = Checked(cx.value(written.left), written.left.span), tree.Name(written.name, written.span)
        return lambda item: cx.value(tree.Apply(method, None, [owner, Checked(item, written.span)], {}, written.span))
    if not isinstance(written, tree.Name) and not (isinstance(written, tree.Lambda) and len(written.params) == 1):
        raise TypeMismatch(f"{role} is a lambda of one parameter, a function's name or a method", written.span)
    return lambda item: invoke(cx, written, [item], None)


@rule("filter")
def _filter(cx: Checker, args: Arguments) -> Value:
    test = _function_of_one(cx, args.expr("f"), "f of filter") if args.has("f") else _typed
    items = comprehensions.items_of(cx, args.expr("xs"))
    keeps = cx.build.for_index(lambda index: as_bool(cx, test(items.at(index)), "what f of filter gives"))
    return cx.build.each("collect", items.count, [keeps, cx.build.for_index(items.at)])


_SET_METHODS = {
    "union": "bitor", "intersection": "bitand", "difference": "sub", "symmetric_difference": "bitxor",
    "issubset": "le", "issuperset": "ge", "isdisjoint": "bitand",
}  # fmt: skip


@rule(*_SET_METHODS)
def _set_method(cx: Checker, args: Arguments) -> Value:
    op, sides = OPS[_SET_METHODS[args.name]], []
    for expr in args.expr("xs"), args.expr("ys"):
        expr = tree.Set([expr.result], expr.span) if isinstance(expr, tree.Block) and not expr.bindings else expr
        sides.append(containers.as_set(cx, iteration.as_list(cx, comprehensions.items_of(cx, expr))))
    if op.holds_if and op.symbol:
        return relate(cx, op.symbol, *sides)
    made = settle(cx, containers.combine(cx, op, *sides))
    return call(cx, "eq", cx.build.count_items(made), Literal(0, None)) if args.name == "isdisjoint" else made


def _numbers(cx: Checker, items: Node) -> Node:
    """JSON is read as numbers, and narrow numbers are widened."""
    item = items.type.element.part
    if item is JSON:
        return _changed(cx, items, lambda member: extract(cx, member, F64))
    if item is UNIT:
        return convert(cx, items, list_of(I64))
    if not is_narrow(item):
        return items
    return widen(cx, items, list_of({"integer": I16, "complex": C64}.get(item.kind, F32 if item.bits <= 16 else F64)))


def _total(cx: Checker, items: Node) -> Node:
    item = items.type.element.part
    if item.kind == "complex":
        parts = [_total(cx, _changed(cx, items, lambda z: call(cx, part, z))) for part in ("real", "imag")]  # noqa: B023
        return cx.build.pointwise(OPS["complex"], tuple(parts), item)
    return cx.build.nested("list_sum", (items,), total_type("sum", item, None), cx.policy)


def _present(cx: Checker, items: Node) -> Node:
    is_there = _changed(cx, items, lambda item: cx.build.apply("invert", cx.build.is_none(item)))
    return _total(cx, is_there)


@_over_items("sum", "start")
def _sum(cx: Checker, name: str, value: Value, options: Options) -> Value:
    if value.type.element.kind == "vec":
        total = call(cx, "vec_sum", value)
    else:
        items = _numbers(cx, _listed(cx, value))
        if "start" in options and items.type.element.part.kind == "float":
            # Python adds the items to the start, in that order.
            start = collection_of_values(cx, [cx.value(options["start"])])
            return _total(cx, settle(cx, containers.combine(cx, OPS["add"], start, items)))
        total = _total(cx, items)
    return call(cx, "add", cx.value(options["start"]), total) if "start" in options else total


@_over_items("mean")
def _mean(cx: Checker, name: str, value: Value, options: Options) -> Value:
    if value.type.element.kind == "vec":
        return call(cx, "vec_mean", value)
    build, items = cx.build, _numbers(cx, _listed(cx, value))
    item = items.type.element.part
    total_type("mean", item, None)
    total = _total(cx, widen(cx, items, list_of(I128)) if item.kind == "integer" and item.bits == 64 else items)
    count = _present(cx, items)

    def quotient() -> Node:
        return settle(cx, call(cx, "div", total, convert(cx, count, F32) if item.part is F32 else count))

    with build.inside(Region()):
        result = quotient().type.element
    return build.choose(build.apply("gt", count, build.const(0, I64)), quotient, lambda: build.const(None, result))


@_over_items("count", "part")
def _count(cx: Checker, name: str, value: Value, options: Options) -> Value:
    items = _listed(cx, value)
    if "part" not in options:
        return _present(cx, items)
    part = cx.value(options["part"])
    return _total(cx, _changed(cx, items, lambda item: relate(cx, "==", item, part)))


@_over_items("index", "part")
def _index(cx: Checker, name: str, value: Value, options: Options) -> Value:
    if "part" not in options:
        raise TypeMismatch("index of a list needs the item to look for")
    items, key = containers.with_key(cx, _listed(cx, value), cx.value(options["part"]))
    return cx.build.nested("list_index", (items, key), I64)


def _keys(cx: Checker, items: Node, key: tree.Expr | None, name: str) -> Node:
    """What the items are put in order by."""
    if key is not None and not (isinstance(key, tree.Constant) and key.value is None):
        items = _changed(cx, items, _function_of_one(cx, key, f"key of {name}"))
    keys = items if items.type.element.part is UNIT else _numbers(cx, items)
    if not is_key(item := keys.type.element.part):
        raise TypeMismatch(f"{name} takes {KEYS}, not {brief(item)}; give it a `key`", source=item)
    in_one_order(cx, [Node(OPS["param"], (), part) for part in (item.fields[:1] or (item,))])
    return keys


@_over_items("argmin argmax")
def _position(cx: Checker, name: str, value: Value, options: Options) -> Value:
    return cx.build.nested(f"list_{name}", (_keys(cx, _listed(cx, value), None, name),), I64)


@_over_items("min max", "key", "default")
def _extreme(cx: Checker, name: str, value: Value, options: Options) -> Value:
    items = _listed(cx, value)
    keys = _keys(cx, items, options.get("key"), name)
    items = keys if items.type.element.part is JSON and "key" not in options else items
    best = cx.build.item(items, cx.build.nested(f"list_arg{name}", (keys,), I64))
    return branches.default_or(cx, _typed(best), options["default"]) if "default" in options else best


@rule("sorted", "sorted_by")
def _sorted(cx: Checker, args: Arguments) -> Value:
    items = iteration.as_list(cx, comprehensions.items_of(cx, args.expr("xs")))
    if args.name == "sorted":
        keys = _keys(cx, items, args.given.get("key"), args.name)
    else:
        keys = _keys(cx, iteration.as_list(cx, comprehensions.items_of(cx, args.expr("keys"))), None, args.name)
    return cx.build.nested(
        "sorted_by", (items, keys), items.type.element, args.constant("reverse", "True or False", bool)
    )


@rule("range", "enumerate", "reversed")
def _lazy(cx: Checker, args: Arguments) -> Value:
    return iteration.as_list(cx, comprehensions.LAZY[args.name](cx, args))


rule("zip", variadic=True)(_lazy)


@rule("list", "set")
def _collection(cx: Checker, args: Arguments) -> Value:
    if not args.has("xs"):
        return cx.build.const([], collection_of(args.name, UNIT))
    items = iteration.as_list(cx, comprehensions.items_of(cx, args.expr("xs")))
    return items if args.name == "list" else containers.as_set(cx, items)


@rule("dict")
def _dict(cx: Checker, args: Arguments) -> Value:
    if not args.has("pairs"):
        return cx.build.const({}, dict_of(UNIT, UNIT))
    given = args.value("pairs")
    if given.type.element.kind == "dict":
        return given
    pairs = _listed(cx, given)
    if len((pair := pairs.type.element.part).fields) != 2:
        raise TypeMismatch(f"dict takes pairs of a key and a value, not {brief(pair)}", source=pair)
    return cx.build.nested("dict", (pairs,), collection_of("dict", pair))


@rule("list_of", variadic=True)
def _list_of(cx: Checker, args: Arguments) -> Value:
    return collection_of_values(cx, [cx.value(expr) for expr in (args.expr("x"), *args.extra)])


@rule("list_flatten")
def _flatten(cx: Checker, args: Arguments) -> Value:
    lists = _listed(cx, args.value("lists"))
    if (inner := lists.type.element.part).kind != "list":
        raise TypeMismatch(f"list_flatten takes a list of lists, not of {brief(inner)}", source=inner)
    return cx.build.nested("list_flatten", (lists,), inner)


@rule("list_find")
def _find(cx: Checker, args: Arguments) -> Value:
    return cx.build.nested("list_find", containers.with_key(cx, _listed(cx, args.value("xs")), args.value("x")), I64)


@rule("bisect_left", "bisect_right")
def _bisect(cx: Checker, args: Arguments) -> Value:
    return containers.bisect(cx, args.name, _listed(cx, args.value("xs")), args.value("x"))


@rule("nan_to_none")
def _nan_to_none(cx: Checker, args: Arguments) -> Value:
    return none_for_nan(cx.build, args.node("x"))


@rule("ascending")
def _ascending(cx: Checker, args: Arguments) -> Value:
    return containers.ascending(cx, _listed(cx, args.value("xs")))


@rule("interp_points")
def _interp_points(cx: Checker, args: Arguments) -> Value:
    lists = [_listed(cx, args.value(name)) for name in ("xs", "ys")]
    return cx.build.nested(args.name, lists, lists[0].type.element)


@rule("keys", "values", "items")
def _view(cx: Checker, args: Arguments) -> Value:
    entries = containers.dict_if_written(cx, args.node("d"))
    if entries.type.element is JSON:
        entries = convert(cx, entries, dict_of(STR, JSON))
    if (element := entries.type.element).kind != "dict":
        hint = f"; a record's field is written without parentheses, as in r.{args.name}" * (
            args.name in element._members
        )
        raise TypeMismatch(f"{args.name} takes a dict, not {brief(element)}{hint}", source=element)
    return cx.build.dict_view(args.name, entries)


@rule("get")
def _get(cx: Checker, args: Arguments) -> Value:
    given, key = listed_if_written(cx, args.value("d")), args.value("key")
    if is_none(given):
        return Literal(None, cx.build.span)
    holder = settle(cx, given)
    element = holder.type.element
    name = constant_of(key)
    if holder.op is OPS["record"] and not (isinstance(name, str) and name in element._members):
        holder = containers.dict_if_written(cx, holder)
    if element.kind == "vec":
        holder = _listed(cx, holder)
    if holder.type.element.kind in ("dict", "list"):
        return containers.get(cx, holder, key, lambda: args.value("default"))
    if element is JSON:
        found = json_get(cx, holder, key)
    elif element.kind == "record" and isinstance(name, str):
        found = containers.field_of(cx, holder, name)
    else:
        raise TypeMismatch(f"get takes a dict, a list, JSON, or a record and a constant name; not {brief(element)}")
    # A field that is absent cannot be told from one that is None.
    return branches.default_or(cx, found, args.expr("default")) if args.has("default") else found
