"""Rows for the steps of adapters to and from text, bytes, JSON and vecs. Only lowering makes them."""

from __future__ import annotations

from tyval._language.ops.overload import Cost, sig
from tyval._language.ops.row import Op

WIDE = "i64 u64 i128 u128"
CODES = "u8 u16 u32 u64 u128"
WIDE_VECS = "vec_i64 vec_f64"


def _step(
    name: str, doc: str, text: str, over: str, home: str, fixed: float | None = None, each: float | None = None
) -> Op:
    return Op(
        name, None, doc, sig(text, over, home, fails=True, gil=home == "json.json_adapters", cost=Cost(fixed, each))
    )


STEPS: tuple[Op, ...] = (
    _step("spell", "A number's text. A float has the fewest digits that its own format needs.", "T -> str", f"bool {WIDE} f64", "text.numerals", 120, 0),
    _step("spell_vec", "A compact JSON array.", "T -> str", WIDE_VECS, "text.numerals", 60, 120),
    _step("spell_complex", "A complex number's text, from its two parts.", "vec_f64 -> str", "", "text.numerals", 250, 0),
    _step("parse", "The number that text spells.", "str -> T", f"bool {WIDE} f64", "text.parsing", 60, 12),
    _step("parse_vec", "The numbers of a JSON array.", "str -> T", WIDE_VECS, "text.parsing", 60, 12),
    _step("parse_complex", "The two parts of the complex number that text spells.", "str -> vec_f64", "", "text.parsing", 60, 12),
    _step("code_to_bytes", "A value's storage, little-endian.", "T -> bytes", CODES, "text.binary"),
    _step("bytes_to_code", "The inverse of `code_to_bytes`.", "bytes -> T", f"bool {CODES}", "text.binary"),
    _step("vec_to_bytes", "A view of the elements' storage.", "T -> bytes", "vec", "text.binary"),
    _step("bytes_to_vec", "The inverse of `vec_to_bytes`.", "bytes -> T", "vec", "text.binary"),
    _step("hex_encode", "Lower-case hexadecimal.", "bytes -> str", "", "text.binary"),
    _step("hex_decode", "The inverse of `hex_encode`, in either case.", "str -> bytes", "", "text.binary"),
    _step("cast_vec", "Each element, cast. One kernel serves every pair of vec types.", "vec_i8 -> vec_i8", "", "sequences.vecs", 40, 8),
    _step("as_json", "A JSON boolean, number or string.", "T -> json", "bool i64 u64 f64 str", "json.json_adapters"),
    _step("vec_as_json", "A JSON array.", "T -> json", WIDE_VECS, "json.json_adapters"),
    Op("json_as", None, "A JSON number's value; or a string's content, and the JSON text of anything else.", sig("json -> T", f"{WIDE} f64 str", "json.json_adapters", fails=True, gil=True, cost=Cost(200, 2)), on_span="span_as"),
    _step("json_as_vec", "The numbers of a JSON array.", "json -> T", WIDE_VECS, "json.json_adapters", 200, 2),
    _step("json_as_complex", "The two parts of a JSON number or pair of numbers.", "json -> vec_f64", "", "json.json_adapters", 200, 2),
    _step("parse_json", "The data that JSON text spells, or an object that describes the mistake.", "str -> json", "", "json.json_adapters", 60, 12),
    Op("json_present", None, "Whether JSON data is anything but `null`.", sig("json -> bool", home="json.json", gil=True, cost=Cost(200, 2)), on_span="span_present"),
)  # fmt: skip
