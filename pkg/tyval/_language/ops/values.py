"""Rows for conversions, text, JSON, vecs and registers."""

from __future__ import annotations

from tyval._language.ops.numeric import LANES
from tyval._language.ops.row import Op, defined, sig

TEXT = "str bytes"
EXACT = "i64 u64 i128 u128 f64"
CAST_OPTIONS = "rounding=None, overflow=None, seed=None, counter=0"


def _to_u64(name: str, doc: str) -> Op:
    return Op(name, f"{name}(x)", f"{doc} It saturates, and NaN gives 0.", sig("f64 -> u64", home="loop"))


def _json(name: str, usage: str, doc: str, text: str, over: str = "", *, gives_none: bool = False) -> Op:
    return Op(name, usage, doc, sig(text, over, "json.json", fails=True, gil=True), gives_none=gives_none)


CONVERSIONS = (
    Op("convert", "x as T", "The catalog's adapter, of either class.", form="special", fails=True),
    Op("adapt", "x as T", "A class A adapter that the checker inserted.", form="special"),
    Op("admit", None, "The adapter for an input, which also refuses to drop a fraction.", form="special", fails=True),
    Op("fit", "fit(x, T)", "`x` converted as a literal is: no flag, and an error if it overflows or vanishes.", form="special", fails=True),
    Op("cast", f"cast(x, T, {CAST_OPTIONS})", "A real number, rounded once to `T`.", form="special", fails=True),
    Op("quantize", f"quantize(x, T, {CAST_OPTIONS})", "The same rounding, kept in the type of `x`.", form="special", fails=True),
    Op("bitcast", "bitcast(x, T)", "The same bits, read as a type of equal width.", form="special"),
    _to_u64("f64_to_u64", "Rounds toward zero."),
    _to_u64("round_to_u64", "Rounds half up."),
    _to_u64("floor_to_u64", "Rounds down."),
    _to_u64("ceil_to_u64", "Rounds up."),
    Op("discretize", "discretize(x, range, buckets)", "Which of `buckets` equal parts of [0, range) holds `x`, clamped.", sig("f64, f64, u64 -> u64", home="loop", fails=True)),
    Op("format_u64", "format_u64(x, base)", "In base 2, 8, 10 or 16, with `0b`, `0o` or `0x`.", sig("u64, i64 -> str", home="text.numerals", fails=True)),
    Op("format_f64", "format_f64(x, precision)", "With that many digits after the point.", sig("f64, i64 -> str", home="text.numerals", fails=True)),
    Op("pack_u64_be", "pack_u64_be(x)", "Eight bytes, the most significant first.", sig("u64 -> bytes", home="text.binary", fails=True)),
    Op("unpack_u64_be", "unpack_u64_be(b)", "The inverse of `pack_u64_be`.", sig("bytes -> u64", home="text.binary", fails=True)),
    Op("base64_encode", "base64_encode(b)", "Standard, padded Base64.", sig("bytes -> str", home="text.binary", fails=True)),
    Op("base64_decode", "base64_decode(s)", "The inverse of `base64_encode`.", sig("str -> bytes", home="text.binary", fails=True)),
)  # fmt: skip

TEXTS = (
    Op("len", "len(s)", "How many code points, bytes, or members of a JSON array or object.", sig("T -> i64", TEXT, "text.text"), sig("T -> i64", "json", "json.json", fails=True, gil=True)),
    Op("contains", "contains(s, part)", "Whether `part` occurs in `s`.", sig("T, T -> bool", TEXT, "text.text")),
    Op("startswith", "startswith(s, prefix)", "Whether `s` starts with `prefix`.", sig("T, T -> bool", TEXT, "text.text")),
    Op("endswith", "endswith(s, suffix)", "Whether `s` ends with `suffix`.", sig("T, T -> bool", TEXT, "text.text")),
    Op("lower", "lower(s)", "In lower case, as Python has it.", sig("str -> str", home="text.text", fails=True)),
    Op("upper", "upper(s)", "In upper case, as Python has it.", sig("str -> str", home="text.text", fails=True)),
    Op("strip", "strip(s)", "Without white space at either end.", sig("str -> str", home="text.text")),
    Op("replace", "replace(s, old, new)", "With every `old` replaced by `new`.", sig("T, T, T -> T", TEXT, "text.text", fails=True)),
    Op("substr", "substr(s, start, stop=None)", "`s[start:stop]`, by code point, clamped as in Python.", sig("T, i64, i64 -> T", TEXT, "text.text")),
    Op("char_at", "char_at(s, i)", "`s[i]`: one code point of text, or one byte as a `u8`.", sig("T, i64 -> T", "str", "text.text", fails=True), sig("T, i64 -> u8", "bytes", "text.text", fails=True)),
    defined("printf", "printf(format, ...)", "A constant format, with the text of an argument for each `{}`."),
    _json("to_json", "to_json(j)", "Compact JSON text.", "json -> str"),
    _json("ext_text", "ext_text(x)", "The text form that the host gave.", "ext -> str"),
    _json("ext_json", "ext_json(x)", "The JSON form that the host gave.", "ext -> json", gives_none=True),
)  # fmt: skip

JSONS = (
    _json("json_get", "json_get(j, key)", "`j[key]`, by name or position. A missing member and `null` are None.", "json, T -> json", "str i64", gives_none=True),
    _json("json_number", "json_number(j)", "A JSON number as `f64`; any other kind is an error.", "json -> f64"),
    _json("json_text", "json_text(j)", "A JSON string's content; any other kind is an error.", "json -> str"),
    _json("json_bool", "json_bool(j)", "A JSON `true` or `false`; any other kind is an error.", "json -> bool"),
    _json("json_order", "json_order(j, x)", "-1, 0 or 1 as `j` is exactly below, at or above `x`; NaN if `x` is.", "json, T -> f64", f"{EXACT} json"),
    _json("json_contains", "json_contains(j, x)", "`x in j`: an array's member, an object's key, or part of a string.", "json, T -> bool", f"{EXACT} bool str json"),
)  # fmt: skip

INTEGER_VECS, FLOAT_VECS = "vec_i8 vec_i16 vec_i32 vec_i64", "vec_f16 vec_f32"


def _vec_total(name: str, usage: str, doc: str, parameters: str) -> Op:
    return Op(
        name,
        usage,
        doc,
        sig(f"{parameters} -> i64", INTEGER_VECS, "sequences.vecs", policy=True),
        sig(f"{parameters} -> f32", FLOAT_VECS, "sequences.vecs", fails=True),
        sig(f"{parameters} -> f64", "vec_f64", "sequences.vecs", fails=True),
    )


VECS = (
    Op("vec_len", "vec_len(v)", "How many elements.", sig("T -> i64", "vec", "sequences.vecs")),
    Op("vec_get", "vec_get(v, i)", "`v[i]`; a negative index counts from the end.", sig("T, i64 -> part", "vec", "sequences.vecs", fails=True)),
    defined("vec_first", "vec_first(v)", "The first element, or None."),
    defined("vec_last", "vec_last(v)", "The last element, or None."),
    _vec_total("vec_sum", "vec_sum(v)", "The sum, as `sum` gives it.", "T"),
    Op("vec_mean", "vec_mean(v)", "The mean, or None.", sig("T -> f32", FLOAT_VECS, "sequences.vecs"), sig("T -> f64", f"{INTEGER_VECS} vec_f64", "sequences.vecs"), gives_none=True),
    _vec_total("vec_dot", "vec_dot(v, w)", "The sum of the products; the lengths must be equal.", "T, T"),
    Op("vec_contains", "vec_contains(v, x)", "Whether an element equals `x`.", sig("T, part -> bool", "vec", "sequences.vecs")),
)  # fmt: skip

VIEWS = f"reg128 {LANES} f16x8"

REGISTERS = (
    Op("reg_splat", "reg_splat(x, T)", "A register with `x` in every lane.", sig("part -> T", VIEWS, "loop")),
    defined("reg", "reg(T, ...)", "A register from its lanes."),
    Op("lane", "lane(r, i)", "`r[i]`.", sig("T, i64 -> part", VIEWS, "loop", fails=True)),
    Op("reg_with_lane", "reg_with_lane(r, i, x)", "`r` with `x` in lane `i`.", sig("T, i64, part -> T", VIEWS, "loop", fails=True)),
    Op("reg_shuffle_bytes", "reg_shuffle_bytes(r, mask)", "Byte `i` is byte `mask[i]` of `r`; the mask is 16 constants below 16.", sig("T, reg128 -> T", VIEWS, "loop")),
    Op("reg_dot_f32", "reg_dot_f32(a, b)", "The lanes' products, summed as `(l0 + l1) + (l2 + l3)`.", sig("f32x4, f32x4 -> f32", home="loop")),
)  # fmt: skip
