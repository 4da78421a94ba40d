"""The 128-bit word under its views, against NumPy on the same sixteen bytes."""

import itertools
import operator

import numpy as np
import pytest
from differential import column, plain

import tyval as tv

LANES = {"i8x16": "i1", "i16x8": "i2", "i32x4": "i4", "i64x2": "i8", "f16x8": "f2", "f32x4": "f4", "f64x2": "f8"}
views = pytest.mark.parametrize("view", LANES)


def words(seed, count=67):
    """Rows of sixteen bytes."""
    return np.random.default_rng(seed).integers(0, 256, (count, 16), "u1")


def as_u128(rows):
    return column([int.from_bytes(row.tobytes(), "little") for row in rows], "u128")


def assert_lanes(expression, view, wanted, a, b=None):
    """`a` and `b` are registers of this view in the expression, which gives another."""
    source = f"a := bitcast(x, {view}); b := bitcast(y, {view})\n{expression}"
    x, y = as_u128(a), as_u128(a if b is None else b)
    bits = tv.evaluate(source.replace("\n", "\nbitcast(") + ", u128)", {"x": x, "y": y})
    assert plain(bits.view(wanted.dtype).reshape(wanted.shape).tolist()) == plain(wanted.tolist())
    program = tv.compile(source, {"x": "u128", "y": "u128"})
    for row in range(5):
        assert plain(program(tv.to_python(x)[row], tv.to_python(y)[row]).item()) == plain(wanted[row].tolist())


@views
@pytest.mark.parametrize(("symbol", "function"), [("+", operator.add), ("-", operator.sub), ("*", operator.mul)])
def test_lane_arithmetic_wraps(view, symbol, function):
    a, b = words(1), words(2)
    with np.errstate(all="ignore"):
        assert_lanes(f"a {symbol} b", view, function(a.view(LANES[view]), b.view(LANES[view])), a, b)


@pytest.mark.parametrize(("source", "target"), list(itertools.permutations(LANES, 2)))
def test_a_retag_keeps_the_bits(source, target):
    assert_lanes(f"a as reg128 as {target}", source, words(3).view(LANES[target]), words(3))


@views
def test_building_from_lanes(view):
    a, b = words(4), words(5)
    lanes, count = a.view(LANES[view]), int(view.partition("x")[2])
    assert_lanes(f"reg_splat(lane(a, 1), {view})", view, lanes[:, [1] * count], a)
    backwards = ", ".join(f"lane(a, {at})" for at in reversed(range(count)))
    assert_lanes(f"reg({view}, {backwards})", view, lanes[:, ::-1], a)
    replaced = np.concatenate([lanes[:, :-1], b.view(LANES[view])[:, :1]], 1)
    assert_lanes(f"reg_with_lane(a, {count - 1}, lane(b, 0))", view, replaced, a, b)


@views
def test_a_shuffle_picks_bytes(view):
    mask = np.random.default_rng(6).integers(0, 16, 16).tolist()
    assert_lanes(f"reg_shuffle_bytes(a, {tuple(mask)})", view, words(7)[:, mask].copy().view(LANES[view]), words(7))


def test_the_dot_product_has_a_fixed_tree():
    a, b = np.random.default_rng(8).normal(size=(2, 500, 4)).astype("f4")
    terms = (a * b).T
    got = tv.evaluate("reg_dot_f32(bitcast(a, f32x4), bitcast(b, f32x4))", {"a": as_u128(a), "b": as_u128(b)})
    assert got.tolist() == ((terms[0] + terms[1]) + (terms[2] + terms[3])).tolist()


def test_a_lane_out_of_range():
    program = tv.compile("reg(i32x4, 5, 6, 7, 8)[i]", {"i": "i64"})
    assert program(np.arange(4)).tolist() == [5, 6, 7, 8]
    with pytest.raises(tv.EvalError, match="out of range") as caught:
        program(np.arange(6))
    assert caught.value.index == (4,)
    with pytest.raises(tv.Error, match="out of range"):
        tv.compile("r[4]", {"r": "i32x4"})


def test_none_and_branches_carry_registers():
    program = tv.compile("lane(reg_splat(x, i16x8) if x > 0 else reg_splat(-x, i16x8), 7)", {"x": "i16"})
    assert program(column([3, None, -4], "i16")).tolist() == [3, None, 4]


@pytest.mark.parametrize("source", ["r / r", "r + 1", "reg(i32x4, 1, 2)", "reg_shuffle_bytes(r, (0, 16))", "r as u8"])
def test_what_registers_do_not_have(source):
    with pytest.raises(tv.TypeMismatch):
        tv.compile(source, {"r": "i32x4"})
