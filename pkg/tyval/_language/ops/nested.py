"""Rows for records, lists, sets and dicts."""

from __future__ import annotations

from typing import Any

from tyval._base.errors import overflow_message
from tyval._language.ops.overload import Cost, sig
from tyval._language.ops.row import Op, defined


def _row(name: str, usage: str | None, doc: str, **properties: Any) -> Op:
    return Op(name, usage, doc, form="nested", cost=Cost(20, 0), **properties)


def _moving(name: str, usage: str | None, doc: str, **properties: Any) -> Op:
    return _row(name, usage, doc, keeps_items=True, **properties)


def _search(name: str, usage: str, doc: str, settled_by: bool) -> Op:
    return Op(name, usage, doc, form="each", arms=("test",), settled_by=settled_by)


def _json(name: str, doc: str, text: str, **properties: Any) -> Op:
    overload = sig(text, home="sequences.json_lists", fails=True, gil=True, cost=Cost(200, 0))
    return Op(name, None, doc, overload, failure="{detail}", **properties)


RECORDS = (
    _row("record", "record(...)", "A record of the named arguments, as in `record(a=1, b=x)`.", accepts_none=True, names_fields=True),
    _row("member", "r.field", "A record's field.", view="always"),
    _row("record_like", None, "A record of the operands after the first, or None if the first is.", accepts_none=True),
    _row("complete", None, "An input, with None for the fields that were not read.", gives_none=True, view="always"),
)  # fmt: skip

COLLECTIONS = (
    _moving("list_of", "list_of(x, ...)", "A list of the arguments.", accepts_none=True),
    defined("list", "list(xs=None)", "A list of all that a comprehension would run over."),
    _row("set", "set(xs=None)", "The distinct items, in the order in which they first come."),
    _moving("dict", "dict(pairs=None)", "From pairs of a key and a value. A repeated key keeps its first place and its last value."),
    _row("list_len", "len(xs)", "How many items.", reads_no_fields=True, view="always"),
    _moving("list_item", "xs[i]", "An item; a negative index counts from the end.", fails=True, gives_none=True, is_lookup=True, failure="index {1} is out of range for a list of {0}"),
    _moving("list_slice", "xs[start:stop]", "Some items, with the bounds clamped as in Python. It may have a step."),
    _moving("list_concat", "xs + ys", "One list after the other."),
    _moving("list_flatten", "list_flatten(lists)", "The items of each list in turn. A list that is None has none."),
    _row("list_find", "list_find(xs, x)", "Where `x` first stands, or -1."),
    _row("list_index", "index(xs, x)", "The same, but an error if it is not there.", fails=True, failure="{key} is not in the list"),
    _row("list_sum", "sum(xs)", "The total of the items that are not None, added from the left.", fails=True, failure=overflow_message("{type}", "sum")),
    _row("list_argmin", "argmin(xs)", "Where the least item first stands, or None.", gives_none=True),
    _row("list_argmax", "argmax(xs)", "Where the greatest item first stands, or None.", gives_none=True),
    _moving("nan_to_none", "nan_to_none(x)", "With None for each NaN: in `x`, its fields, a list's items or a dict's values.", gives_none=True),
    _moving("ascending", "ascending(xs)", "`xs`, once it is checked to be sorted.", fails=True, failure="the values must be in rising order, and that at position {0} is less than the one before"),
    _moving("interp_points", "interp_points(xs, ys)", "`xs`, once it is checked to have as many items as `ys`, and at least one.", fails=True, failure="interp takes one or more points, with an fp for each xp, and got {0} xp and {1} fp"),
    _row("bisect_left", "bisect_left(xs, x)", "How many items of a sorted list are less than `x`."),
    _row("bisect_right", "bisect_right(xs, x)", "How many are not greater."),
    defined("sorted", "sorted(xs, key=None, reverse=False)", "In order, with equal items as they came; NaN and then None come last.", takes_key=True),
    _moving("sorted_by", "sorted_by(xs, keys, reverse=False)", "The same, by a list that has a key for each item.", fails=True, failure="sorted_by takes as many keys as items"),
    defined("filter", "filter(f, xs)", "The items that `f` is true of; with None for `f`, those that are true themselves.", lambda_at=0),
    defined("union", "union(xs, ys)", "`set(xs) | set(ys)`."),
    defined("intersection", "intersection(xs, ys)", "`set(xs) & set(ys)`."),
    defined("difference", "difference(xs, ys)", "`set(xs) - set(ys)`."),
    defined("symmetric_difference", "symmetric_difference(xs, ys)", "`set(xs) ^ set(ys)`."),
    defined("issubset", "issubset(xs, ys)", "`set(xs) <= set(ys)`."),
    defined("issuperset", "issuperset(xs, ys)", "`set(xs) >= set(ys)`."),
    defined("isdisjoint", "isdisjoint(xs, ys)", "Whether they have no item in common."),
    defined("reversed", "reversed(xs)", "A list from the last item to the first."),
    defined("range", "range(start, stop=None, step=1)", "Python's integers, as a list. A comprehension runs over them without making one."),
    defined("zip", "zip(xs, ...)", "Tuples of the items at each position, as far as the shortest goes."),
    defined("enumerate", "enumerate(xs, start=0)", "Pairs of a count and an item."),
    _row("dict_item", "d[key]", "The value for a key. A missing one is an error.", fails=True, gives_none=True, failure="the dict has no key {key}"),
    defined("get", "get(d, key, default=None)", "The value for a key, a position or a field's name; or else `default`."),
    _row("keys", "keys(d)", "A list of the keys.", reads_no_fields=True, view="always"),
    _row("values", "values(d)", "A list of the values.", view="always"),
    _moving("items", "items(d)", "A list of pairs of a key and its value.", view="always"),
    Op("collect", "[e for x in xs if c]", "A list of `e` for each item that `c` is true of. A set, a dict and a generator are written alike.", form="each", arms=("value",), keeps_items=True),
    _search("any_of", "any(c for x in xs)", "Three-valued. It stops at the first that is true.", settled_by=True),
    _search("all_of", "all(c for x in xs)", "Three-valued. It stops at the first that is false.", settled_by=False),
    _row("vec_as_list", None, "The same numbers."),
    _row("list_as_vec", None, "The same numbers.", fails=True, failure="a vec cannot hold None"),
    _json("json_count", "The length of a JSON array, which must be the given one unless that is negative.", "json, i64 -> i64"),
    _json("json_object_only", "A JSON object; any other kind is an error.", "json -> json"),
    _json("json_keys", "The keys of a JSON object.", "json -> list[str]"),
    _json("json_array", "A JSON array.", "list[json] -> json", accepts_none=True),
    _json("json_object", "A JSON object.", "list[str], list[json] -> json", accepts_none=True),
)  # fmt: skip
