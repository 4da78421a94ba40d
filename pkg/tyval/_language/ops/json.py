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
    json_row("json_get", "json_get(j, key)", "`j[key]`, by name or position. A missing member and `null` are None.", "json, T -> json", "str i64", gives_none=True),
    json_row("json_number", "json_number(j)", "A JSON number as `f64`; any other kind is an error.", "json -> f64"),
    json_row("json_text", "json_text(j)", "A JSON string's content; any other kind is an error.", "json -> str"),
    json_row("json_bool", "json_bool(j)", "A JSON `true` or `false`; any other kind is an error.", "json -> bool"),
    json_row("json_order", "json_order(j, x)", "-1, 0 or 1 as `j` is exactly below, at or above `x`; NaN if `x` is.", "json, T -> f64", f"{EXACT} json"),
    json_row("json_contains", "json_contains(j, x)", "`x in j`: an array's member, an object's key, or part of a string.", "json, T -> bool", f"{EXACT} bool str json"),
    json_row("json_key", None, "An integer that two JSON numbers share only if they are equal.", "json -> i128"),
)  # fmt: skip
