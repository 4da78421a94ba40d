"""Rows for JSON."""

from __future__ import annotations

from typing import Any

from tyval._language.ops.overload import Cost, sig
from tyval._language.ops.row import Op

EXACT = "i64 u64 i128 u128 f64"
_JSON_COST = Cost(200, 2)


def json_row(
    name: str, usage: str | None, doc: str, text: str, over: str = "", cost: Cost = _JSON_COST, **properties: Any
) -> Op:
    return Op(name, usage, doc, sig(text, over, "json.json", fails=True, gil=True, cost=cost), **properties)


JSONS = (
    json_row("json_get", "json_get(j, key)", "`j[key]`, by name or position; of a string, one code point. A missing member and `null` are None.", "json, T -> json", "str i64 json", gives_none=True),
    json_row("json_number", "json_number(j)", "A JSON number as `f64`; an integer that this would round, and any other kind, is an error.", "json -> f64", on_span="span_number"),
    json_row("json_integer", "json_integer(j)", "A JSON number that is whole; any other value is an error.", "json -> i128", on_span="span_integer"),
    json_row("json_slice", "json_slice(j, start, stop)", "`j[start:stop]`, of a string or an array, clamped as in Python.", "json, i64, i64 -> json"),
    json_row("add", None, "", "T, T -> T", "json"),
    json_row("json_spelling", None, "The text of a string, a number or a time.", "json -> str", on_span="span_spelling"),
    json_row("json_text", "json_text(j)", "A JSON string's content; any other kind is an error.", "json -> str", on_span="span_text"),
    json_row("json_bool", "json_bool(j)", "A JSON `true` or `false`; any other kind is an error.", "json -> bool", on_span="span_bool"),
    json_row("json_truth", "json_truth(j)", "`j` as a condition: a bool, or whether a string, an array or an object is not empty. A number is an error.", "json -> bool", on_span="span_truth"),
    json_row("json_no_array", "json_no_array(j)", "True, but an error for an array. A reduction asks it of the rows whose members it takes.", "json -> bool"),
    json_row("json_order", "json_order(j, x)", "-1, 0 or 1 as `j` is exactly below, at or above `x`; NaN if `x` is.", "json, T -> f64", f"{EXACT} json", on_span="span_order"),
    json_row("json_contains", "json_contains(j, x)", "`x in j`: an array's member, an object's key, or part of a string.", "json, T -> bool", f"{EXACT} bool str json"),
    json_row("json_key", None, "An integer that two JSON numbers share only if they are equal.", "json -> i128", on_span="span_key"),
)  # fmt: skip


def _on_span(name: str, doc: str, text: str, over: str = "", fails: bool = True) -> Op:
    return Op(name, None, doc, sig(text, over, "json.spans", fails=fails, cost=Cost(40 if fails else 5, 0)))


SPANS = (
    Op("scan_json", None, "Where the members that the parameters list lie in a document.", sig("str -> bytes", home="c", fails=True, cost=Cost(60, 4))),
    _on_span("span_at", "The text of one of those members; empty for a missing one and for `null`.", "bytes -> str", fails=False),
    _on_span("span_present", "`json_present` on a member's text, or on a document that has been scanned.", "str -> bool", fails=False),
    _on_span("span_bool", "`json_bool` on a member's text.", "str -> bool"),
    _on_span("span_truth", "`json_truth` on a member's text.", "str -> bool"),
    _on_span("span_text", "`json_text` on a member's text.", "str -> str"),
    _on_span("span_number", "`json_number` on a member's text.", "str -> f64"),
    _on_span("span_integer", "`json_integer` on a member's text.", "str -> i128"),
    _on_span("span_spelling", "`json_spelling` on a member's text.", "str -> str"),
    _on_span("span_key", "`json_key` on a member's text.", "str -> i128"),
    _on_span("span_order", "`json_order` on a member's text.", "str, T -> f64", "i64 u64 i128 f64"),
    _on_span("span_as", "`json_as` on a member's text.", "str -> T", "i64 u64 f64 str"),
    Op("span_value", None, "The data that a member's text spells.", sig("str -> json", home="json.json_adapters", fails=True, gil=True, cost=Cost(60, 12))),
)  # fmt: skip
