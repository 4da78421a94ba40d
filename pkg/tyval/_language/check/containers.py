"""Records and collections: their literals, their brackets, their operators and `in`."""

from __future__ import annotations

import contextlib
import functools
from typing import TYPE_CHECKING

from tyval._base.errors import ConversionError, EvalError, TypeMismatch, shorten, unknown_name
from tyval._language.check import exact, iteration, pointwise, weak
from tyval._language.check.coercion import (
    adapt,
    as_index,
    as_json_array,
    bring,
    collection_from,
    collection_of_values,
    convert,
    extract,
    fields_of,
    is_text_literal,
    listed_if_written,
    meeting_type,
    settle,
    widen,
)
from tyval._language.check.constants import constant_of, written_items
from tyval._language.check.weak import Fields, Literal, Value, Weak, WrittenNone
from tyval._language.ir.nodes import Node, Region
from tyval._language.ops import OPS, Op
from tyval._language.syntax import tree
from tyval._language.syntax.tokens import LONG_NAME
from tyval._language.types.base import Type, brief, collection_of, dict_of, is_collection, is_key, list_of, record_of
from tyval._language.types.catalog import widens
from tyval._language.types.family import levels_of
from tyval._language.types.scalars import BOOL, F64, I64, JSON, STR, UNIT
from tyval._language.types.shaped import element_of

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from tyval._language.check.checker import Checker

    Equal = Callable[[Value, Value], Node]

END = 2**63 - 1


def make_record(cx: Checker, fields: Mapping[str, tree.Expr], declared: Type | None) -> Node:
    """A declared type gives its fields their types, and those that are left out are None."""
    values = {}
    for name, expr in fields.items():
        wanted = declared and declared._members.get(name)
        if declared and wanted is None:
            raise unknown_name("field", name, declared._members, expr.span)
        value = cx.value(expr, wanted)
        with cx.at(expr.span):
            # Square brackets are a list, unless they are said to be a tensor.
            value = value if wanted or (isinstance(expr, tree.As) and expr.type.dims) else listed_if_written(cx, value)
            values[name] = adapt(cx, value, wanted) if wanted else settle(cx, value)
    if declared:
        values = {name: values.get(name) or cx.build.const(None, type_) for name, type_ in declared._members.items()}
    return _record_of(cx, values)


def _record_of(cx: Checker, fields: Mapping[str, Node]) -> Node:
    type_ = record_of({name: element_of(node.type) for name, node in fields.items()})
    # Printing repeats a type's name for each value of it.
    cx.spend(type_._leaves // 8 + 8 * sum([len(name) for name in fields if len(name) > LONG_NAME]), "this record")
    return cx.build.nested("record", list(fields.values()), type_)


def field_of(cx: Checker, record: Node, name: str) -> Node:
    members = record.type.element._members
    if name not in members:
        error = unknown_name("field", name, members)
        if ";" not in error.message:
            error.message += f"; the record has {shorten(list(members))[1:-1] or 'none'}"
        raise error
    if work := members[name]._leaves // 64:
        cx.spend(work, "this field")
    return cx.build.member(record, name)


def between_braces(cx: Checker, written: tree.Set | tree.Dict, hint: Type | None) -> Node:
    """A dict whose keys are constant text and whose values differ in type is a record."""
    declared, kind = hint and hint.element, "set" if isinstance(written, tree.Set) else "dict"
    if declared and declared.kind == kind:
        return collection_from(
            cx, [adapt(cx, cx.value(e, declared.part), declared.part) for e in written.items], declared
        )
    if kind == "set":
        return collection_of_values(cx, [cx.value(item) for item in written.items], kind)
    pairs = [item.items for item in written.items if isinstance(item, tree.Tuple)]
    names = {key.value: value for key, value in pairs if isinstance(key, tree.Constant) and isinstance(key.value, str)}
    if declared and declared.kind == "record" and len(names) == len(pairs):
        return make_record(cx, names, declared)
    if not pairs:
        return cx.build.const({}, dict_of(UNIT, UNIT))
    entries = [Fields([cx.value(key), listed_if_written(cx, cx.value(value))]) for key, value in pairs]
    if len(names) == len(pairs) and not _are_alike([entry.fields[1] for entry in entries]):
        return _record_of(cx, {name: settle(cx, entry.fields[1]) for name, entry in zip(names, entries, strict=True)})
    return collection_of_values(cx, entries, kind)


def _are_alike(values: Sequence[Value]) -> bool:
    """Whether their common type would leave each a value of its own kind. A literal has no kind to lose."""
    try:
        met = meeting_type(values)
    except TypeMismatch:
        return False
    return all(value.type.element.kind in (met.kind, "unit") for value in values if isinstance(value, Node))


def dict_if_written(cx: Checker, value: Node) -> Node:
    """Such a record, where it is used as a dict after all."""
    if value.op is not OPS["record"]:
        return value
    if not value.args:
        return cx.build.const({}, dict_of(UNIT, UNIT))
    names = [cx.build.const(name, STR) for name in value.type.element._members]
    return collection_of_values(cx, [Fields(list(pair)) for pair in zip(names, value.args, strict=True)], "dict")


def _is_set(value: Value) -> bool:
    return type(value) is Node and value.type.element.kind == "set"


def _is_keys(value: Value) -> bool:
    return type(value) is Node and value.op is OPS["keys"]


def as_set(cx: Checker, items: Node) -> Node:
    """From a list."""
    if items.type.element.part is JSON:
        raise TypeMismatch("the items of a set have one type; convert the JSON first, as in `x as list[str]`")
    return cx.build.nested("set", (items,), collection_of("set", items.type.element.part))


def _with_keys_as_sets(cx: Checker, *sides: Value) -> list[Value]:
    """As in Python, a dict's keys are a set beside a set or other keys."""
    are_sets = all(_is_set(side) or _is_keys(side) for side in sides)
    return [as_set(cx, settle(cx, side)) if are_sets and _is_keys(side) else side for side in sides]


def beside_sets(cx: Checker, *sides: tuple[tree.Expr, Value]) -> list[Value]:
    """`{x}` is a block, except beside a set, where it is a set of one."""
    has_set = any(_is_set(value) or _is_keys(value) for _, value in sides)
    return [
        collection_of_values(cx, [value], "set")
        if has_set and isinstance(expr, tree.Block) and not expr.bindings and value.type.element.kind != "set"
        else value
        for expr, value in sides
    ]


def index(cx: Checker, node: Node, items: Sequence[tree.Expr]) -> Node:
    """Brackets on a collection, or on each row of a column of them."""
    element, written = node.type.element, items[0]
    if element.kind == "set":
        raise TypeMismatch("a set has no positions; test with `in`, or make a list with sorted(...)", source=element)
    if any(isinstance(item, tree.Rest) or (isinstance(item, tree.Slice) and element.kind == "dict") for item in items):
        raise TypeMismatch(f"a {element.kind} cannot be indexed in this way", written.span)
    if element.kind == "dict":
        key = cx.value(written if len(items) == 1 else tree.Tuple(list(items), (written.span[0], items[-1].span[1])))
        with cx.at(written.span):
            node, key = with_key(cx, node, key)
        return cx.build.nested("dict_item", (node, key), element.part.fields[1])
    if len(items) > 1:
        raise TypeMismatch("a list takes one index; write xs[i][j], or pick rows with take", items[-1].span)
    if isinstance(written, tree.Slice):
        return slice_of(cx, node, written)
    position = cx.value(written)
    with cx.at(written.span):
        return cx.build.item(node, as_index(cx, position, "an index"))


def slice_of(cx: Checker, items: Node, written: tree.Slice) -> Node:
    build = cx.build
    start, stop, step = (None if bound is None else cx.value(bound) for bound in written.bounds)
    first, last = (
        None if x is None or type(x) is WrittenNone else as_index(cx, x, "a slice's bound") for x in (start, stop)
    )
    stride = 1 if step is None or type(step) is WrittenNone else constant_of(step)
    if type(stride) is not int or abs(stride) > END:
        raise TypeMismatch("the step of this slice is a constant integer", written.span)
    if stride == 0:
        raise EvalError("a slice's step cannot be 0", written.span)

    def after(bound: Node | None) -> Node | None:
        """Where the items after this one start."""
        if bound is None:
            return None
        is_last = build.apply("eq", bound, build.const(-1, I64))
        return build.choose(
            is_last,
            lambda: build.const(END, I64),
            lambda: build.apply("add", bound, build.const(1, I64), policy="saturate"),
        )

    if stride < 0:
        first, last = after(last), after(first)
    if first or last:
        bounds = first or build.const(0, I64), last or build.const(END, I64)
        items = build.nested("list_slice", (items, *bounds), items.type.element)
    picked = iteration.of_list(cx, items)
    return iteration.as_list(cx, (iteration.every if stride > 0 else iteration.backwards)(cx, picked, abs(stride)))


def with_key(cx: Checker, collection: Node, key: Value) -> tuple[Node, Node]:
    """A dict or a list, and a value to look for in it, with the keys and the value in one type."""
    element = collection.type.element
    held = element.part.fields[0] if element.kind == "dict" else element.part
    if found := _as_key(cx, key, held):
        return collection, found
    common = element_of(key.type) if held is UNIT else meeting_type([Node(OPS["param"], (), held), key])
    if not is_key(common):
        raise TypeMismatch(f"{brief(common)} cannot be looked up; use a comprehension", source=common)
    target = dict_of(common, element.part.fields[1]) if element.kind == "dict" else list_of(common)
    return convert(cx, collection, target), bring(cx, key, common)


def ascending(cx: Checker, items: Node) -> Node:
    item = items.type.element.part
    if not (is_key(item) and OPS["minimum"].overload_for(item)):
        raise TypeMismatch(f"expected values that have an order, got {brief(item)}", source=item)
    return items if items.op is OPS["ascending"] else cx.build.nested("ascending", (items,), items.type.element)


def bisect(cx: Checker, name: str, items: Node, value: Value) -> Node:
    items, key = with_key(cx, items, value)
    return cx.build.nested(name, (ascending(cx, items), key), I64)


def _as_key(cx: Checker, value: Value, held: Type) -> Node | None:
    """The value in the keys' own type, if it is then equal to just the keys that it was."""
    if not is_key(held) or held is UNIT:
        return None
    if held.kind == "tuple":
        if len(value.type.fields) != len(held.fields):
            return None
        fields = [_as_key(cx, *pair) for pair in zip(fields_of(cx, value), held.fields, strict=True)]
        return cx.build.make_tuple([field for field in fields if field]) if all(fields) else None
    if isinstance(value, Literal) or (held._family and is_text_literal(value)):
        if isinstance(value, Literal) and not (weak.can_take(value, held) or exact.takes(value, held)):
            return None
        with contextlib.suppress(ConversionError):
            return adapt(cx, value, held)
        return None
    node = settle(cx, extract(cx, value, STR) if held is STR else value)
    source = node.type.element
    is_exact = source is held or widens(source, held) or (held is STR and levels_of(source))
    return widen(cx, node, held) if is_exact or (held is F64 and source.kind == "integer") else None


def get(cx: Checker, holder: Node, key: Value, fallback: Callable[[], Value]) -> Node:
    """`holder.get(key, fallback)`, for a dict or a list."""
    build, element = cx.build, holder.type.element
    held = element.part.fields[1] if element.kind == "dict" else element.part
    with build.inside(Region()) as otherwise:
        default = fallback()
        own: list[Value] = [Node(OPS["param"], (), held)] * (held is not UNIT)
        if held is JSON:
            default = as_json_array(cx, default)
        default = default if is_collection(held) else listed_if_written(cx, default)
        result = meeting_type([*own, default])
        default = bring(cx, default, result)

    def missing() -> Node:
        build.region.nodes += otherwise.nodes
        return default

    def present(value: Node) -> Node:
        return bring(cx, value, result) if own else build.const(None, result)

    if element.kind == "dict":
        entries, sought = with_key(cx, holder, key)
        return build.unless_none(holder, lambda: build.value_for(entries, sought, missing, present))
    position, count = as_index(cx, key, "an index"), build.count_items(holder)
    is_within = build.apply(
        "bitand", build.apply("lt", position, count), build.apply("ge", position, build.apply("neg", count))
    )
    return build.choose(is_within, lambda: present(build.item(holder, position)), missing)


def contained(cx: Checker, item: Value, collection: Node, equal: Equal) -> Node:
    """`item in collection`. An item that is None equals nothing but the word None."""
    build = cx.build
    items = iteration.items_in(cx, collection)
    assert items.whole is not None
    held = items.whole.type.element.part
    if type(item) is WrittenNone:
        return build.each("any_of", items.count, [build.for_index(lambda index: build.is_none(items.at(index)))])
    if key := _as_key(cx, item, held):
        return build.apply("ge", build.nested("list_find", (items.whole, key), I64), build.const(0, I64))

    def is_match(index: Node) -> Node:
        return build.const(False, BOOL) if held is UNIT else build.or_false(equal(items.at(index), item))

    def search() -> Node:
        return build.each("any_of", items.count, [build.for_index(is_match)])

    return (
        search()
        if isinstance(item, Literal | Fields) or written_items(item) is not None
        else build.unless_none(settle(cx, item), search)
    )


def involves_nested(left: Value, right: Value) -> bool:
    """Whether two values compare as records or collections do. Square brackets do beside JSON."""
    nodes = [value for value in (left, right) if isinstance(value, Node)]
    if any(node.type._nests and node.type.element.kind not in ("tuple", "sum") for node in nodes):
        return not any(
            isinstance(value, Weak) and value.kind == "none" and written_items(value) is None for value in (left, right)
        )
    return any(node.type.element is JSON for node in nodes) and any(
        written_items(value) is not None for value in (left, right)
    )


def related(cx: Checker, op: Op, left: Value, right: Value, equal: Equal) -> Node:
    """A comparison for which `involves_nested` holds."""
    build, is_equality = cx.build, ("<" in op.holds_if) == (">" in op.holds_if)
    left, right = _with_keys_as_sets(cx, left, right)
    if JSON in (left.type.element, right.type.element):
        first, second = (settle(cx, as_json_array(cx, value)) for value in (left, right))
    else:
        first, second = (settle(cx, listed_if_written(cx, value)) for value in (left, right))
    kinds = {first.type.element.kind, second.type.element.kind}
    if kinds == {"set"} and not is_equality:
        first, second = (first, second) if "<" in op.holds_if else (second, first)
        sizes = build.apply("le" if "=" in op.holds_if else "lt", build.count_items(first), build.count_items(second))
        return _both(cx, sizes, lambda: _is_within(cx, first, second, equal))
    if not is_equality:
        raise TypeMismatch(f"{brief(first.type.element)} has no order; it compares only with == and !=")
    same = _same(cx, first, second, kinds, equal)
    return same if "=" in op.holds_if else build.apply("invert", same)


def _same(cx: Checker, first: Node, second: Node, kinds: set[str], equal: Equal) -> Node:
    build, types = cx.build, (first.type.element, second.type.element)
    cx.spend(8 + 2 * types[0]._leaves, "this comparison")
    if kinds == {"json"}:
        return build.apply("eq", first, second)
    if kinds == {"record"} and types[0]._members.keys() == types[1]._members.keys():
        pairs = [equal(build.member(first, name), build.member(second, name)) for name in types[0]._members]
        return functools.reduce(functools.partial(build.apply, "bitand"), pairs, build.const(True, BOOL))
    if not (kinds <= {"list", "vec"} or kinds in ({"set"}, {"dict"})):
        raise TypeMismatch(
            f"{brief(types[0])} cannot be compared with {brief(types[1])}", source=types[1], target=types[0]
        )
    left, right = iteration.items_in(cx, first), iteration.items_in(cx, second)
    same_length = build.apply("eq", left.count, right.count)
    assert left.whole and right.whole
    if UNIT in (left.whole.type.element.part, right.whole.type.element.part):
        return same_length
    if kinds == {"set"}:
        return _both(cx, same_length, lambda: _is_within(cx, first, second, equal))

    def same_at(index: Node) -> Node:
        if kinds != {"dict"}:
            return equal(left.at(index), right.at(index))
        own = build.item(build.dict_view("values", first), index)
        entries, key = with_key(cx, second, left.at(index))
        return build.value_for(entries, key, lambda: build.const(False, BOOL), lambda value: equal(own, value))

    shared = build.apply("minimum", left.count, right.count)
    return _both(cx, same_length, lambda: build.each("all_of", shared, [build.for_index(same_at)]))


def _both(cx: Checker, sizes: Node, test: Callable[[], Node]) -> Node:
    return cx.build.choose(sizes, test, lambda: cx.build.const(False, BOOL))


def _is_within(cx: Checker, part: Node, whole: Node, equal: Equal) -> Node:
    items = iteration.of_list(cx, part)
    if part.type.element.part is UNIT:
        return cx.build.const(True, BOOL)
    return cx.build.each(
        "all_of", items.count, [cx.build.for_index(lambda index: contained(cx, items.at(index), whole, equal))]
    )


def combine(cx: Checker, op: Op, left: Value, right: Value) -> Value:
    """An operator of which one side is nested: `+` on lists, and `|`, `&`, `-` and `^` on sets."""
    left, right = _with_keys_as_sets(cx, left, right)
    if op.symbol == "^" and _is_set(left) and _is_set(right):
        return combine(cx, OPS["bitor"], combine(cx, OPS["sub"], left, right), combine(cx, OPS["sub"], right, left))
    sides = [convert(cx, side, list_of(JSON)) if side.type.element is JSON else side for side in (left, right)]
    build, met = cx.build, meeting_type(sides)
    if (met.kind, op.symbol) not in (("list", "+"), ("set", "|"), ("set", "&"), ("set", "-"), ("dict", "|")):
        return pointwise.apply(cx, op, (left, right))
    first, second = (bring(cx, side, met) for side in sides)
    lists = [
        build.dict_view("items", side) if met.kind == "dict" else widen(cx, side, list_of(met.part))
        for side in (first, second)
    ]
    if op.symbol in ("+", "|"):
        made = build.nested("list_concat", lists, list_of(met.part))
    else:
        items = iteration.of_list(cx, lists[0])

        def keeps(index: Node) -> Node:
            position = build.nested("list_find", (lists[1], items.at(index)), I64)
            return build.apply("ge" if op.symbol == "&" else "lt", position, build.const(0, I64))

        regions = build.for_index(keeps), build.for_index(items.at)
        made = build.unless_none(second, lambda: build.each("collect", items.count, regions))
    return made if met.kind == "list" else build.nested(met.kind, (made,), met)
