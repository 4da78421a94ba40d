"""Rows for text and bytes."""

from __future__ import annotations

from tyval._language.ops.json import json_row
from tyval._language.ops.overload import Cost, sig
from tyval._language.ops.row import Op, defined

TEXT = "str bytes"
WALK = Cost(50, 0)
"""A kernel that finds code points pays for the bytes that it walks over, since an index may spare it most."""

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
    json_row("to_json", "to_json(j)", "Compact JSON text.", "json -> str", cost=Cost(200, 0)),
    json_row("ext_text", "ext_text(x)", "The text form that the host gave.", "ext -> str", cost=Cost()),
    json_row("ext_json", "ext_json(x)", "The JSON form that the host gave.", "ext -> json", gives_none=True, cost=Cost()),
)  # fmt: skip
