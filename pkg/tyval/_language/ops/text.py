"""Rows for text, bytes and JSON."""

from __future__ import annotations

from typing import Any

from tyval._language.ops.overload import Cost, sig
from tyval._language.ops.row import Op, defined

TEXT = "str bytes"
WALK = Cost(50, 0)
"""A kernel that finds code points pays for the bytes that it walks over, since an index may spare it most."""
EXACT = "i64 u64 i128 u128 f64"
_JSON_COST = Cost(200, 2)


def _json(name: str, usage: str, doc: str, text: str, over: str = "", cost: Cost = _JSON_COST, **properties: Any) -> Op:
    return Op(name, usage, doc, sig(text, over, "json.json", fails=True, gil=True, cost=cost), **properties)


TEXTS = (
    Op("len", "len(s)", "How many code points, bytes, or members of a JSON array or object.", sig("T -> i64", "str", "text.text", cost=WALK._replace(fixed=20)), sig("T -> i64", "bytes", "text.text", cost=Cost(10, 0)), sig("T -> i64", "json", "json.json", fails=True, gil=True, cost=Cost(10, 0.3)), is_lookup=True),
    Op("contains", "contains(s, part)", "Whether `part` occurs in `s`.", sig("T, T -> bool", TEXT, "text.text", cost=Cost(40, 6))),
    Op("startswith", "startswith(s, prefix)", "Whether `s` starts with `prefix`.", sig("T, T -> bool", TEXT, "text.text")),
    Op("endswith", "endswith(s, suffix)", "Whether `s` ends with `suffix`.", sig("T, T -> bool", TEXT, "text.text")),
    Op("lower", "lower(s)", "In lower case, as Python has it.", sig("str -> str", home="text.text", fails=True)),
    Op("upper", "upper(s)", "In upper case, as Python has it.", sig("str -> str", home="text.text", fails=True)),
    Op("strip", "strip(s)", "Without white space at either end.", sig("str -> str", home="text.text")),
    Op("replace", "replace(s, old, new)", "With every `old` replaced by `new`.", sig("T, T, T -> T", TEXT, "text.text", fails=True, cost=Cost(60, 15))),
    Op("substr", "substr(s, start, stop=None)", "`s[start:stop]`, by code point, clamped as in Python.", sig("T, i64, i64 -> T", "str", "text.text", cost=WALK), sig("T, i64, i64 -> T", "bytes", "text.text", cost=Cost(20, 0)), is_lookup=True),
    Op("char_at", "char_at(s, i)", "`s[i]`: one code point of text, or one byte as a `u8`.", sig("T, i64 -> T", "str", "text.text", fails=True, cost=WALK), sig("T, i64 -> u8", "bytes", "text.text", fails=True, cost=Cost(20, 0)), is_lookup=True),
    defined("printf", "printf(format, ...)", "A constant format, with the text of an argument for each `{}`."),
    _json("to_json", "to_json(j)", "Compact JSON text.", "json -> str", cost=Cost(200, 0)),
    _json("ext_text", "ext_text(x)", "The text form that the host gave.", "ext -> str", cost=Cost()),
    _json("ext_json", "ext_json(x)", "The JSON form that the host gave.", "ext -> json", gives_none=True, cost=Cost()),
)  # fmt: skip

JSONS = (
    _json("json_get", "json_get(j, key)", "`j[key]`, by name or position. A missing member and `null` are None.", "json, T -> json", "str i64", gives_none=True),
    _json("json_number", "json_number(j)", "A JSON number as `f64`; any other kind is an error.", "json -> f64"),
    _json("json_text", "json_text(j)", "A JSON string's content; any other kind is an error.", "json -> str"),
    _json("json_bool", "json_bool(j)", "A JSON `true` or `false`; any other kind is an error.", "json -> bool"),
    _json("json_order", "json_order(j, x)", "-1, 0 or 1 as `j` is exactly below, at or above `x`; NaN if `x` is.", "json, T -> f64", f"{EXACT} json"),
    _json("json_contains", "json_contains(j, x)", "`x in j`: an array's member, an object's key, or part of a string.", "json, T -> bool", f"{EXACT} bool str json"),
)  # fmt: skip
