"""Rows for conversions."""

from __future__ import annotations

from tyval._language.ops.overload import Cost, sig
from tyval._language.ops.row import Op, defined

CAST_OPTIONS = "rounding=None, overflow=None, seed=None, counter=0"
_CAST_COST = Cost(4, alone=60)


def _to_u64(name: str, doc: str) -> Op:
    return Op(name, f"{name}(x)", f"{doc} It saturates, and NaN gives 0.", sig("f64 -> u64", home="loop"))


CONVERSIONS = (
    Op("convert", "x as T", "The catalog's adapter, of either class.", form="conversion", fails=True, is_adapter=True),
    Op("adapt", "x as T", "A class A adapter that the checker inserted.", form="conversion", is_adapter=True),
    Op("admit", None, "The adapter for an input, which also refuses to drop a fraction.", form="conversion", fails=True, is_adapter=True, is_named=True, cost=Cost(300, 0)),
    Op("fit", "fit(x, T)", "`x` converted as a literal is: no flag, and an error if it overflows or vanishes.", form="conversion", fails=True, is_adapter=True, type_at=1),
    Op("cast", f"cast(x, T, {CAST_OPTIONS})", "A real number, rounded once to `T`.", form="conversion", fails=True, type_at=1, cost=_CAST_COST),
    Op("quantize", f"quantize(x, T, {CAST_OPTIONS})", "The same rounding, kept in the type of `x`.", form="conversion", fails=True, type_at=1, cost=_CAST_COST),
    Op("bitcast", "bitcast(x, T)", "The same bits, read as a type of equal width.", form="conversion", type_at=1),
    Op("int", "int(x, base=None)", "Python's `int`: a number without its fraction, or the `i64` that text spells.", sig("T, i64 -> i64", "str", "text.python_numbers", fails=True, cost=Cost(60, 12))),
    Op("float", "float(x)", "Python's `float`: the nearest `f64` to a number, or to what text spells.", sig("T -> f64", "str", "text.python_numbers", fails=True, cost=Cost(60, 24))),
    defined("str", "str(x)", "Python's `str`: what a placeholder writes."),
    defined("bool", "bool(x)", "Python's `bool`: whether `x` is other than zero or empty."),
    _to_u64("f64_to_u64", "Rounds toward zero."),
    _to_u64("round_to_u64", "Rounds half up."),
    _to_u64("floor_to_u64", "Rounds down."),
    _to_u64("ceil_to_u64", "Rounds up."),
    Op("discretize", "discretize(x, range, buckets)", "Which of `buckets` equal parts of [0, range) holds `x`, clamped.", sig("f64, f64, u64 -> u64", home="loop", fails=True), hint="expected a number, a finite range above 0 and at least one bucket"),
    Op("format_u64", "format_u64(x, base)", "In base 2, 8, 10 or 16, with `0b`, `0o` or `0x`.", sig("u64, i64 -> str", home="text.numerals", fails=True, cost=Cost(120, 0))),
    Op("format_f64", "format_f64(x, precision)", "With that many digits after the point.", sig("f64, i64 -> str", home="text.numerals", fails=True, cost=Cost(120, 0))),
    Op("pack_u64_be", "pack_u64_be(x)", "Eight bytes, the most significant first.", sig("u64 -> bytes", home="text.binary", fails=True)),
    Op("unpack_u64_be", "unpack_u64_be(b)", "The inverse of `pack_u64_be`.", sig("bytes -> u64", home="text.binary", fails=True)),
    Op("base64_encode", "base64_encode(b)", "Standard, padded Base64.", sig("bytes -> str", home="text.binary", fails=True)),
    Op("base64_decode", "base64_decode(s)", "The inverse of `base64_encode`.", sig("str -> bytes", home="text.binary", fails=True)),
)  # fmt: skip
