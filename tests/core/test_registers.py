"""The 128-bit word under its views, against NumPy on the same sixteen bytes."""

import itertools
import json
import operator
import pickle
import random

import dask.array
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from differential import column, plain

import tyval as tv
import tyval.dask
from tyval._tools.cli import main

LANES = {"i8x16": "i1", "i16x8": "i2", "i32x4": "i4", "i64x2": "i8", "f16x8": "f2", "f32x4": "f4", "f64x2": "f8"}
views = pytest.mark.parametrize("view", LANES)
integer_views = pytest.mark.parametrize("view", [view for view in LANES if view[0] == "i"])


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


def with_edges(view, seed):
    """Rows of lanes: random bits, and then every edge value among the others."""
    dtype, rng = np.dtype(LANES[view]), np.random.default_rng(seed)
    lanes = words(seed).view(dtype)
    if dtype.kind == "f":
        edges = [0.0, -0.0, 1, np.inf, -np.inf, np.nan, -np.nan, np.finfo(dtype).smallest_subnormal]
    else:
        edges = [0, 1, -1, np.iinfo(dtype).min, np.iinfo(dtype).max]
    return np.concatenate([lanes, *(rng.choice(np.array(some, dtype), lanes.shape) for some in (edges, edges[:2]))])


def computed(source, view, *operands, **options):
    """On columns of lanes, once it is seen to be the same on single registers and after printing and pickling."""
    program = tv.compile(source, dict.fromkeys("ab"[: len(operands)], view), **options)
    rows = tv.to_python(program(*operands))
    for each in pickle.loads(pickle.dumps(program)), tv.compile(program.to_source()):
        for row in range(0, len(rows), 20):
            assert plain(tv.to_python(each(*[lanes[row] for lanes in operands]))) == plain(rows[row])
    return plain([list(row) if isinstance(row, tuple) else row for row in rows])


def extreme(name, lanes):
    """NaN wins, and -0 is below +0."""
    if any(lane != lane for lane in lanes):
        return np.nan
    return {"min": min, "max": max}[name](lanes, key=lambda lane: (lane, np.copysign(1, lane)))


@pytest.mark.parametrize("view", [*LANES, "reg128"])
def test_bitwise_operators_see_only_bits(view):
    a, b = words(9), words(10)
    for source, wanted in ("a & b", a & b), ("a | b", a | b), ("a ^ b", a ^ b), ("~a", ~a):
        operands = [each.view(LANES.get(view, "u1")) for each in (a, b)]
        assert computed(f"({source}) as reg128", view, *operands) == plain(wanted.tolist())


@views
def test_negation(view):
    a = with_edges(view, 11)
    assert computed("-a", view, a) == plain((-a).tolist())


@integer_views
def test_shifts(view):
    a = with_edges(view, 12)
    width = 8 * a.itemsize
    for count in 0, 1, width - 1, width, 128, 256, 2**40:
        left = a << count if count < width else a * 0
        assert computed(f"a << {count}", view, a) == plain(left.tolist())
        assert computed(f"a >> {count}", view, a) == plain((a >> min(count, width - 1)).tolist())
    counts = np.random.default_rng(13).integers(0, width + 3, a.shape).astype(a.dtype)
    assert computed("a << b", view, a, counts) == plain((a << counts).tolist())
    assert computed("a >> b", view, a, counts) == plain((a >> counts).tolist())


@pytest.mark.parametrize(("count", "type_"), [(np.array([1, -1]), "i64"), ([(0, 1), (1, -1)], "i64x2")])
def test_a_negative_count_fails(count, type_):
    with pytest.raises(tv.EvalError, match="negative shift count") as caught:
        tv.compile("r << n", {"r": "i64x2", "n": type_})((1, 2), count)
    assert caught.value.index == (1,)


@views
def test_registers_are_equal_if_every_lane_is(view):
    a = with_edges(view, 14)
    b = np.where(a == 0, -a, a)
    b[np.arange(0, 64, 2), np.arange(32) % a.shape[1]] = 3
    assert computed("a == b", view, a, b) == plain((a == b).all(1).tolist())
    assert computed("a != b", view, a, b) == plain((a != b).any(1).tolist())


@views
@pytest.mark.parametrize("name", ["min", "max"])
def test_extremes_by_lane_and_across_lanes(view, name):
    a, b = with_edges(view, 15), with_edges(view, 16)
    by_lane = [[extreme(name, pair) for pair in pairs] for pairs in np.stack([a, b], -1).tolist()]
    assert computed(f"{name}(a, b)", view, a, b) == plain(by_lane)
    assert computed(f"{name}(a)", view, a) == plain([extreme(name, lanes) for lanes in a.tolist()])


@views
def test_the_sum_of_the_lanes(view):
    a = with_edges(view, 17)
    with np.errstate(all="ignore"):
        totals = a.astype("i8" if view[0] == "i" else "f8" if view == "f64x2" else "f4")
        while totals.shape[1] > 1:
            totals = totals[:, ::2] + totals[:, 1::2]
    assert computed("sum(a)", view, a, overflow="wrap") == plain(totals[:, 0].tolist())


def test_a_sum_that_does_not_fit_follows_the_policy():
    with pytest.raises(tv.EvalError, match="i64 overflow"):
        tv.compile("sum(r)", {"r": "i64x2"})((2**62, 2**62))
    assert tv.compile("saturating(sum(r))", {"r": "i64x2"})((2**62, 2**62)) == 2**63 - 1


STEPS = {
    "{} + {}": np.add, "{} * {}": np.multiply, "{} & {}": np.bitwise_and, "{} | {}": np.bitwise_or,
    "{} ^ ~{}": lambda x, y: x ^ ~y, "min({}, {})": np.minimum, "max({}, -{})": lambda x, y: np.maximum(x, -y),
    "({} << 3) - ({} >> 5)": lambda x, y: (x << 3) - (y >> 5),
    "{0} if {0} == {1} else ~{1}": lambda x, y: np.where((x == y).all(1, keepdims=True), x, ~y),
    "{0} if max({0}) < min({1}) else {1}": lambda x, y: np.where((x.max(1) < y.min(1))[:, None], x, y),
}  # fmt: skip


@integer_views
@pytest.mark.parametrize("seed", range(5))
def test_random_programs(view, seed):
    rng, lines = random.Random(f"{view} {seed}"), []
    values = {"a": with_edges(view, seed), "b": with_edges(view, seed + 20)}
    for name in "cdefghij":
        form, operands = rng.choice(list(STEPS)), rng.choices(list(values)[-3:], k=2)
        lines.append(f"{name} := {form.format(*operands)}")
        values[name] = STEPS[form](*map(values.get, operands))
    assert computed("\n".join([*lines, "j"]), view, values["a"], values["b"]) == plain(values["j"].tolist())


def test_the_builder_and_a_kernel():
    builder = tv.Builder()
    a = builder.input("a", "i32x4")
    builder.output("total", builder.sum(builder.max(~a, -a << 1) & a))
    assert (
        builder.build()((1, -2, 3, -4)) == builder.build().run({"a": (1, -2, 3, -4)}, trace=True).outputs["total"] == 12
    )
    kernel = builder.build().kernel()
    kernel.set("a", (1, -2, 3, -4))
    assert kernel.get("total") == 12


ROWS = [(1, 2, 3, 4), (5, 6, 7, 8)]


@pytest.mark.parametrize("view", ["i32x4", "f32x4"])
@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        (ROWS[0], ROWS[0]),
        ([1.0, 2, 3, np.int8(4)], ROWS[0]),
        *((np.array(ROWS[0], dtype), ROWS[0]) for dtype in ("i4", "u8", "f2")),
        *((np.array(ROWS, dtype), ROWS) for dtype in ("i4", ">i4", "f4", "i8", "u1", "f8", "O")),
        (np.array(ROWS, "i4").T.copy().T, ROWS),
        (np.array([ROWS] * 3, "i4"), [ROWS] * 3),
        (np.empty((0, 4), "i4"), []),
        (ROWS, ROWS),
        ([ROWS[0], None], [ROWS[0], None]),
        *((np.ma.masked_equal(np.array(ROWS, dtype), 6), [ROWS[0], None]) for dtype in ("i4", "i8")),
        (np.ma.masked_equal(ROWS[1], 6), None),
    ],
)
def test_an_input_takes_lanes(view, given, wanted):
    program = tv.compile("r", {"r": view})
    for _ in range(2):
        assert tv.to_python(program(given)) == wanted
    if wanted is not None:
        assert tv.to_python(tv.convert(given, view)) == wanted


@pytest.mark.parametrize("lists", [pa.list_(pa.int64()), pa.list_(pa.int32(), 4), pa.list_(pa.uint8(), 4)])
def test_arrow_has_registers_as_lists(lists):
    got = tv.compile("-r", {"r": "i32x4"})(pa.array([*ROWS, None], lists))
    assert got.equals(pa.array([[-1, -2, -3, -4], [-5, -6, -7, -8], None], pa.list_(pa.int32(), 4)))


@pytest.mark.parametrize("suffix", ["jsonl", "npz", "parquet"])
def test_the_command_reads_lanes(suffix, tmp_path, capsys):
    path = tmp_path / f"rows.{suffix}"
    {
        "jsonl": lambda: path.write_text("".join(f'{{"r": {list(row)}}}\n' for row in ROWS)),
        "npz": lambda: np.savez(path, r=ROWS),
        "parquet": lambda: pyarrow.parquet.write_table(pa.table({"r": ROWS}), path),
    }[suffix]()
    types = ["--type", "r=i32x4", "--type", "k=i32x4"]
    assert main(["run", "sum(r * k)", str(path), *types, "--set", "k=[1, 0, 0, 10]", "--to", "csv"]) == 0
    assert capsys.readouterr().out.split() == ["result", "41", "85"]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("view", ["reg128", "i64x2", "f16x8", "f32x4"])
def test_the_command_writes_registers_that_it_reads_back(view, suffix, tmp_path):
    lanes = np.arange(200, 232, dtype="u1").view(tv.Type(view).dtype)["lanes"].tolist()
    given, written, again = tmp_path / "given.jsonl", tmp_path / f"written.{suffix}", tmp_path / "again.jsonl"
    rows = [{"r": row, "at": at} for at, row in enumerate([lanes[0], None, lanes[1]])]
    given.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    assert main(["run", "r", str(given), "--type", f"r={view}", "--keep", "at", "-o", str(written)]) == 0
    assert main(["run", "output r := result", str(written), "--type", f"result={view}", "-o", str(again)]) == 0
    first, none, last = (json.loads(line)["r"] for line in again.read_text().splitlines())
    assert none is None and np.array([first, last], LANES.get(view, "u1")).tolist() == lanes


@pytest.mark.parametrize("cell", ["[1, 2, 3]", "[1, 2, 3, x]"])
def test_bad_lanes_in_csv_have_their_place(cell, tmp_path, capsys):
    (path := tmp_path / "rows.csv").write_text(f'r,k\n"[1, 2, 3, 4]",1\n"{cell}",2\n')
    assert main(["run", "sum(r)", str(path), "--type", "r=i32x4"]) != 0
    assert "line 3" in capsys.readouterr().err


def test_a_row_with_too_few_lanes_fails_alone():
    result = tv.compile("sum(r)", {"r": "i32x4"}).run({"r": [(1, 2, 3, 4), (1, 2, 3)]}, errors="none")
    assert result.outputs["result"].tolist() == [10, None] and result.errors[0].index == (1,)


def test_the_rows_of_a_table_are_not_lanes(tmp_path, capsys):
    table, program = pa.table({"r": [1, 2, 3, 4]}), tv.compile("r[0]", {"r": "i32x4"})
    for each in table, table.to_pandas():
        with pytest.raises(tv.TypeMismatch, match="a column of single numbers"):
            program.run(each)
    pyarrow.parquet.write_table(table, path := tmp_path / "rows.parquet")
    assert main(["run", "r[0]", str(path), "--type", "r=i32x4"]) != 0
    assert "a column of single numbers" in capsys.readouterr().err


@views
def test_later_calls_take_lanes_as_the_first_does(view):
    program, dtype = tv.compile("r", {"r": view}), np.dtype(LANES[view])
    count = 16 // dtype.itemsize
    for first in 1, -2, True, 3.0, *[0.1, 2**24 + 1, -0.0] * (dtype.itemsize > 2 and dtype.kind == "f"):
        for class_ in tuple, list, tuple:
            lanes = class_([first, *(type(first)(lane) for lane in range(count - 1))])
            want, result = np.array(lanes, dtype), program.run({"r": lanes})
            for got in program(lanes), result.outputs["result"]:
                assert np.array(got.item(), dtype).tobytes() == want.tobytes()
            assert (tv.Status.INEXACT in result.status) == (want.tolist() != list(lanes))
    for lanes in (0,) * (count + 1), (0,) * (count - 1), (*[0] * (count - 1), 2**1024), ("0",) * count:
        with pytest.raises(tv.Error):
            program(lanes)


def test_dask_cuts_a_column_of_registers():
    lanes = dask.array.from_array(np.array(ROWS, "i4"), chunks=(1, 4))
    program = tv.compile("sum(r * k)", {"r": "i32x4", "k": "i32x4"})
    registers = lanes.view(tv.Type("i32x4").dtype)[:, 0]
    assert tyval.dask.evaluate(program, {"r": registers, "k": np.array([1, 0, 0, 10])}).compute().tolist() == [41, 85]
    with pytest.raises(tv.UnsupportedError, match="view"):
        tyval.dask.evaluate(program, {"r": lanes, "k": (1, 0, 0, 10)})


def test_lanes_fill_a_register_wherever_it_stands():
    assert tv.compile("sum(t[1])", {"t": "i32x4[N]"})(np.array(ROWS)) == 26
    assert tv.compile("sum(p[0]) + p[1]", {"p": "(i32x4, i64)"})((ROWS[0], 1)) == 11
    assert tv.compile("sum(s.r) + sum(s.rs[1])", {"s": "{r: i32x4, rs: list[i32x4]}"})({"r": ROWS[0], "rs": ROWS}) == 36
    assert tv.compile("r", {"r": "reg128"})(range(240, 256)).item() == tuple(range(240, 256))
    assert tv.compile("a * b", {"a": "i32x4", "b": "i32x4"}).specialize({"a": ROWS[0]}).program(ROWS[1]).item()[3] == 32


@pytest.mark.parametrize(
    ("given", "error", "words"),
    [
        ((1, 2, 3), tv.ShapeError, "4 lanes on the last axis, got shape .3."),
        (np.zeros((4, 2), "i4"), tv.ShapeError, "4 lanes on the last axis"),
        ([(1, 2, 3, 4), (1, 2)], tv.Error, "4 lanes"),
        (pa.array([[1, 2, 3, 4], [1, 2]]), tv.ConversionError, "it has 4 lanes .at row 1"),
        ((1, 2, 3, 2**31), tv.ConversionError, "does not fit in i32"),
        (np.array([[1, 2, 3, 4], [1, 2, 3, 2**31]]), tv.ConversionError, "does not fit in i32 .at row 1"),
        ((1, 2, 3, 4.5), tv.ConversionError, "not a whole number"),
        ((1, 2, 3, None), tv.ConversionError, "only numbers"),
        ((1, 2, 3, "4"), tv.ConversionError, "only numbers"),
    ],
)
def test_lanes_that_do_not_fit(given, error, words):
    with pytest.raises(error, match=f"input 'r'.*{words}"):
        tv.compile("r", {"r": "i32x4"})(given)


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


@pytest.mark.parametrize(
    "source",
    [
        *("r / r", "r + 1", "reg(i32x4, 1, 2)", "reg_shuffle_bytes(r, (0, 16))", "r as u8", "r < r", "r << 1.5"),
        *("(r as f32x4) << 1", "r << (r as i8x16)", "1 << r", "-(r as reg128)", "sum(r as reg128)", "r == 1"),
        *("min([r, r], axis=0)", "sort([r, r])", "cummax([r, r])", "argmin([r, r])", "(r as vec_i32)"),
        "fmin(r as f32x4, r as f32x4)",
    ],
)
def test_what_registers_do_not_have(source):
    with pytest.raises(tv.TypeMismatch):
        tv.compile(source, {"r": "i32x4"})
