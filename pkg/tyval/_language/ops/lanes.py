"""Rows for vecs and registers."""

from __future__ import annotations

from tyval._language.ops.numeric import INTEGER_LANES, NUMBER_LANES, VIEWS
from tyval._language.ops.overload import Cost, sig
from tyval._language.ops.row import Op, defined

INTEGER_VECS, FLOAT_VECS = "vec_i8 vec_i16 vec_i32 vec_i64", "vec_f16 vec_f32"


def _vec_total(name: str, usage: str, doc: str, parameters: str) -> Op:
    # Two vecs may differ in length, under any policy.
    return Op(
        name,
        usage,
        doc,
        sig(f"{parameters} -> i64", INTEGER_VECS, "sequences.vecs", policy=True, fails="," in parameters),
        sig(f"{parameters} -> f32", FLOAT_VECS, "sequences.vecs", fails=True),
        sig(f"{parameters} -> f64", "vec_f64", "sequences.vecs", fails=True),
    )


VECS = (
    Op("vec_len", "vec_len(v)", "How many elements.", sig("T -> i64", "vec", "lowered", cost=Cost(10, 0)), is_lookup=True),
    Op("vec_get", "vec_get(v, i)", "`v[i]`; a negative index counts from the end.", sig("T, i64 -> part", "vec", "lowered", fails=True, cost=Cost(10, 0)), is_lookup=True, failure="index {1} is out of range for a vec of {0}"),
    defined("vec_first", "vec_first(v)", "The first element, or None."),
    defined("vec_last", "vec_last(v)", "The last element, or None."),
    _vec_total("vec_sum", "vec_sum(v)", "The sum, as `sum` gives it.", "T"),
    Op("vec_mean", "vec_mean(v)", "The mean, or None.", sig("T -> f32", FLOAT_VECS, "sequences.vecs"), sig("T -> f64", f"{INTEGER_VECS} vec_f64", "sequences.vecs"), gives_none=True),
    _vec_total("vec_dot", "vec_dot(v, w)", "The sum of the products; the lengths must be equal.", "T, T"),
    Op("vec_contains", "vec_contains(v, x)", "Whether an element equals `x`.", sig("T, part -> bool", f"{INTEGER_VECS} vec_f32 vec_f64", "lowered"), sig("T, part -> bool", "vec_f16", "sequences.vecs")),
)  # fmt: skip

REGISTERS = (
    Op("reg_splat", "reg_splat(x, T)", "A register with `x` in every lane.", sig("part -> T", VIEWS, "loop"), type_at=1),
    defined("reg", "reg(T, ...)", "A register from its lanes.", type_at=0),
    Op("lane", "lane(r, i)", "`r[i]`.", sig("T, i64 -> part", VIEWS, "loop", fails=True)),
    Op("reg_with_lane", "reg_with_lane(r, i, x)", "`r` with `x` in lane `i`.", sig("T, i64, part -> T", VIEWS, "loop", fails=True)),
    Op("reg_shuffle_bytes", "reg_shuffle_bytes(r, mask)", "Byte `i` is byte `mask[i]` of `r`; the mask is 16 constants below 16.", sig("T, reg128 -> T", VIEWS, "loop")),
    Op("reg_sum", "reg_sum(r)", "`sum(r)`: the total of the lanes. Floats are added in pairs, and then those in pairs.", sig("T -> i64", INTEGER_LANES, "loop", policy=True), sig("T -> f32", "f16x8 f32x4", "loop"), sig("T -> f64", "f64x2", "loop")),
    Op("reg_min", "reg_min(r)", "`min(r)`: the least lane. NaN wins.", sig("T -> part", NUMBER_LANES, "loop")),
    Op("reg_max", "reg_max(r)", "`max(r)`: the greatest lane. NaN wins.", sig("T -> part", NUMBER_LANES, "loop")),
    Op("reg_dot_f32", "reg_dot_f32(a, b)", "The lanes' products, summed as `(l0 + l1) + (l2 + l3)`.", sig("f32x4, f32x4 -> f32", home="loop")),
)  # fmt: skip
