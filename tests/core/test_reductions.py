"""Reductions: exact integer totals, one tree for floats, None, and empty tensors."""

import itertools
import math
import random

import ml_dtypes
import numpy as np
import pytest
from differential import LAYOUTS, column, configured, plain, tensor
from oracles.generator import POLICIES, draw_value
from oracles.reference import INTEGERS, Failure, bounds, fit
from oracles.tensor_generator import along, reduction

import tyval as tv


def tree_sum(array, axes):
    """Neighbours are added, level by level, and an odd one at the end is carried up."""
    kept = [size for axis, size in enumerate(array.shape) if axis not in axes]
    level = np.moveaxis(array, axes, range(len(kept), array.ndim)).reshape(*kept, -1)
    while (length := level.shape[-1]) > 1:
        level = np.concatenate([level[..., : length - 1 : 2] + level[..., 1::2], level[..., length & ~1 :]], -1)
    return level[..., 0]


def noise(shape, dtype):
    rng = np.random.default_rng(shape)
    return (rng.normal(size=shape) * 10.0 ** rng.integers(-3, 4, shape)).astype(dtype)


def subsets_of_axes(rank):
    return [axes for count in range(rank) for axes in itertools.combinations(range(rank), count + 1)]


def run(source, **inputs):
    return tv.to_python(tv.evaluate(source, inputs))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("threads", "block"), [(1, None), (3, None), (1, 2), (3, 16)])
def test_float_sums_are_one_tree(dtype, threads, block):
    shapes = [(length,) for length in (*range(1, 20), 64, 72, 1000, 1023, 2049, 4097, 300_001)]
    shapes += [(3, 70_001), (70_001, 3), (5001, 9), (37, 2050), (13, 11, 17), (2, 1, 515), (5, 24), (11, 200)]
    shapes += [(16, 4), (33, 8), (61, 100), (701, 400), (3, 21, 101)]
    with configured(threads, block):
        for shape in shapes:
            x = noise(shape, dtype)
            layouts = x, np.asfortranarray(x), np.flip(np.flip(x).copy()), x.astype(x.dtype.newbyteorder())
            for axes in subsets_of_axes(x.ndim):
                types = {"x": f"{tv.Type(x.dtype)}[{', '.join('?' * x.ndim)}]"}
                program = tv.compile(f"(sum(x, axis={axes}), mean(x * x, axis={axes}))", types)
                count = x.dtype.type(math.prod(shape[axis] for axis in axes))
                wanted = [tree_sum(x, axes).tolist(), (tree_sum(x * x, axes) / count).tolist()]
                for laid_out in layouts:
                    assert [tv.to_python(part) for part in program(laid_out)] == wanted, (shape, axes)


def test_a_sum_over_a_broadcast_follows_the_logical_order():
    x, y = noise((301, 1), "f4"), noise((77,), "f4")
    for axes in subsets_of_axes(2):
        assert run(f"sum(x * y, axis={axes})", x=x, y=y) == tree_sum(x * y, axes).tolist()


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2])
def test_narrow_floats_sum_in_f32(dtype):
    x = noise((40, 51), dtype)
    total = tv.evaluate("sum(x, axis=1)", {"x": x})
    assert (total.dtype, total.tolist()) == (np.float32, tree_sum(x.astype("f4"), (1,)).tolist())
    assert run("max(x)", x=x) == x.astype("f4").max()


@pytest.mark.parametrize("type_", INTEGERS)
@pytest.mark.parametrize("policy", POLICIES)
def test_integer_totals_overflow_only_if_the_exact_total_does(type_, policy):
    rng, total_type = random.Random(type_), type_ if "128" in type_ else type_[0] + "64"
    for name, exact in ("sum", sum), ("prod", math.prod):
        program = tv.compile(f"{name}(x)", {"x": f"{type_}[N]"}, overflow=policy)
        assert program.outputs == {"result": tv.Type(total_type)}
        for length in (0, 1, 2, 2, 3, 3, 4, 9, 3000) * 4:
            values = [draw_value(rng, type_, 0.6) for _ in range(length)]
            try:
                wanted = fit(exact(values), total_type, policy)
            except Failure:
                with pytest.raises(tv.EvalError, match="overflow"):
                    program(column(values, type_))
            else:
                assert program(column(values, type_)) == wanted


@pytest.mark.parametrize("type_", ["i64", "i128"])
def test_a_total_may_leave_the_range_on_the_way(type_):
    high = bounds(type_)[1]
    with configured(threads=3):
        assert run("sum(x)", x=column([high] * 100_000 + [-high] * 100_000 + [3], type_)) == 3
    assert run("prod(x)", x=column([high, high, 0], type_)) == 0


@pytest.mark.parametrize("type_", ["i64", "u64"])
@pytest.mark.parametrize("shape", [(1, 40), (7, 9), (50, 37), (9000, 33), (3, 5000)])
def test_integer_totals_down_columns_are_exact(type_, shape):
    x = np.random.default_rng(0).integers(*bounds(type_), shape, tv.Type(type_).dtype, endpoint=True)
    exact = x.astype(object).sum(axis=0).tolist()
    with configured(threads=3):
        assert run("saturating(sum(x, axis=0))", x=x) == [fit(total, type_, "saturate") for total in exact]
        assert run("wrapping(sum(x, axis=0))", x=x) == [fit(total, type_, "wrap") for total in exact]
        assert run("mean(x, axis=0)", x=x) == [float(total) / shape[0] for total in exact]


def test_the_mean_of_integers_rests_on_the_exact_total():
    assert run("mean(x)", x=np.array([2**62, 1, -(2**62), 2])) == 0.75
    assert run("wrapping(mean(x))", x=np.full(4, 2**64 - 1, "u8")) == 2.0**64
    assert run("mean(x, axis=0)", x=np.array([[2**53], [1], [1]])) == [(2**53 + 2) / 3]


def test_an_overflow_names_its_place():
    x = np.array([[1, 2**62, 2**62], [1, 2**62, 2**62]])
    for source, index in ("sum(x, axis=0)", (1,)), ("cumsum(x, axis=0)", (1, 1)), ("cumsum(x, axis=1)", (0, 2)):
        with pytest.raises(tv.EvalError, match="overflow") as caught:
            run(source, x=x)
        assert caught.value.index == index


def test_a_failing_element_is_the_first_in_c_order():
    x = np.ones((300, 200), "i4", order="F")
    x[7, 150] = x[8, 0] = 0
    for axis in None, 0, 1:
        with pytest.raises(tv.EvalError, match="zero") as caught:
            run(f"sum(1 // x, axis={axis})", x=x)
        assert caught.value.index == (7, 150)


@pytest.mark.parametrize("shape", [(4, 3, 9), (0, 3, 2), (3, 0, 9)])
@pytest.mark.parametrize("none", [0, 0.6, 1])
@pytest.mark.parametrize(
    ("type_", "names"),
    [("i64", "sum prod min max mean"), ("i128", "sum min max"), ("f32", "sum prod min max"), ("bool", "any all")],
)
def test_none_is_skipped(shape, none, type_, names):
    rng = random.Random(0)
    values = [None if rng.random() < none else draw_value(rng, type_, 0.1) for _ in range(math.prod(shape))]
    x = np.array(values, object).reshape(shape)
    for name, axes, keepdims in itertools.product(names.split(), subsets_of_axes(3), (False, True)):
        wanted = along(lambda items, name=name: reduction(name, type_, items), x, axes, keepdims)
        got = run(f"wrapping({name}(x, axis={axes}, keepdims={keepdims}))", x=tensor(x, type_, rng.choice(LAYOUTS)))
        assert plain(got) == plain(wanted.tolist()), (name, axes)


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_the_derived_reductions_agree_with_numpy(axis):
    x = noise((7, 12), "f8")
    holed = np.where(x > 30, np.nan, x)
    for name, options, data in [
        *[(name, {"ddof": ddof}, x) for name in ("var", "std") for ddof in (0, 1)],
        *[(name, {}, data) for name in ("argmin", "argmax", "nansum", "nanmean", "cumsum") for data in (x, holed)],
    ]:
        source = f"{name}(x, axis={axis}{''.join(f', {key}={value}' for key, value in options.items())})"
        np.testing.assert_allclose(run(source, x=data), getattr(np, name)(data, axis, **options), 1e-12)
    masked = np.ma.masked_invalid(holed)
    for name in "var", "argmin", "argmax":
        np.testing.assert_allclose(run(f"{name}(x, axis={axis})", x=masked), getattr(masked, name)(axis), 1e-12)


def test_over_no_values():
    empty = np.zeros(0)
    for x in empty, np.ma.masked_all(3):
        assert [run(f"{name}(x)", x=x) for name in ("sum", "prod", "nansum")] == [0, 1, 0]
        assert {run(f"{name}(x)", x=x) for name in ("min", "max", "mean", "var", "argmin", "nanmean")} == {None}
        assert run("(any(x > 0), all(x > 0), default_or(max(x), 7))", x=x) == (False, True, 7)
    assert run("cumsum(x)", x=empty) == []
    assert run("max(x, axis=0) + 1", x=np.zeros((0, 2))) == [None, None]
    assert run("default_or(max(x, axis=0)[1], 7)", x=np.zeros((0, 2))) == 7


def test_text_has_a_least_and_a_greatest():
    x = column(["pear", None, "fig", None, None, None], "str").reshape(2, 3)
    assert run("min(x)", x=x) == "fig"
    assert run("max(x, axis=1)", x=x) == ["pear", None]
    assert run("max(x)", x=x[1]) is run("max(x)", x=x[0, :0]) is None


@pytest.mark.parametrize("dtype", [np.float16, np.float32, ml_dtypes.bfloat16])
def test_an_accumulator_rounds_after_each_term(dtype):
    x = np.random.default_rng(0).normal(size=(3, 200)).astype(dtype)
    running = [[float(total) for total in itertools.accumulate(row)] for row in x]
    assert run(f"cumsum(x, axis=1, acc={tv.Type(dtype)})", x=x) == running
    assert run(f"sum(x, axis=1, acc={tv.Type(dtype)})", x=x) == [row[-1] for row in running]


def test_an_integer_accumulator_follows_the_policy():
    x = np.array([100, 100, -100], "i1")
    assert run("(wrapping(sum(x, acc=i8)), saturating(sum(x, acc=i8)))", x=x) == (100, 27)
    with pytest.raises(tv.EvalError, match="overflow"):
        run("sum(x, acc=i8)", x=x)


@pytest.mark.parametrize("dtype, worst", [("float64", np.inf), ("int8", 127), ("bool", True)])
def test_none_never_wins_a_tie_for_the_extreme(dtype, worst):
    x = np.ma.array([[0, worst, worst], [0, 0, 0]], dtype=dtype, mask=[[1, 0, 0], [1, 1, 1]])
    assert tv.evaluate("argmin(x)", {"x": x}) == 1
    assert tv.to_python(tv.evaluate("argmin(x, axis=1, keepdims=True)", {"x": x})) == [[1], [None]]


@pytest.mark.parametrize("source", ["exp(a) * sin(b + 1) + a", "sum(exp(exp(a)) * b, axis=0)", "log(a) > cos(b)"])
@pytest.mark.parametrize("masks", [False, True])
def test_maths_on_a_broadcast_operand_gives_the_same_bits(source, masks):
    a, b = np.linspace(0.1, 1, 300)[:, None], np.linspace(0, 5, 200)
    spread = {name: np.broadcast_to(x, (300, 200)).copy() for name, x in {"a": a, "b": b}.items()}
    if masks:
        b, spread["b"] = np.ma.masked_greater(b, 4), np.ma.masked_greater(spread["b"], 4)
    assert tv.to_python(tv.evaluate(source, {"a": a, "b": b})) == tv.to_python(tv.evaluate(source, spread))


@pytest.mark.parametrize("type_", ["i128", "u128"])
def test_the_mean_of_128_bit_integers_rounds_the_exact_total_once(type_):
    low, rng = -(2**127) if type_ == "i128" else 0, random.Random(type_)
    tie = (2**53 + 1) << 74
    rows = [[tie // 2, tie // 2, extra, 0] for extra in (0, 1)] + [[2**126, 2**126, tie // 2, 2**73 + 1], [low] * 4]
    rows += [[2**100, 1, -(2**100), 2], [-tie // 2, -tie // 2, -1, 0]] if low else []
    rows += [[(rng.getrandbits(128) + low) >> rng.choice((0, 0, 62, 100)) for _ in range(4)] for _ in range(200)]
    program = tv.compile("(mean(x, axis=1), mean(x[0]), mean(x[:0]))", {"x": f"{type_}[?, ?]"})
    means, first, empty = program(np.array(rows, object))
    assert (means.tolist(), first, empty) == ([float(sum(row)) / 4 for row in rows], means[0], None)
    assert tv.compile("mean(x)", {"x": f"{type_}[?]"})([2**100 + 2**48, None, 2**48]) == 2.0**99 + 2.0**48


@pytest.mark.parametrize(
    ("source", "index"),
    [
        ("sum(x, axis=1, acc=i8)", (1, 1)),
        ("sum(x, axis=(0, 1), keepdims=True, acc=i8)", (0, 0, 1)),
        ("prod(x + 1, axis=1, acc=i8)", (1, 1)),
        ("sum(x, acc=i8)", None),
        ("cumsum(x, axis=1, acc=i8)", (1, 1, 2)),
        ("sum(x / 20, axis=1, acc=f4e2m1fn)", (1, 1)),
        ("cumsum(x / 20, axis=1, acc=f4e2m1fn)", (1, 1, 2)),
        ("matmul(permute(x, (0, 2, 1)), [1, 1, 1], acc=i8)", (1, 1)),
        ("matmul([[0, 0, 1], [1, 1, 1]], x, acc=i8)", (1, 1, 1)),
        ("matmul(x / 20, [[0.0, 1], [0, 1], [0, 1], [0, 1]], acc=f4e2m1fn)", (1, 0, 1)),
        ("conv(reshape(x, (2, 1, 3, 4)), [[[[0], [0]]], [[[1], [1]]]], acc=i8)", (1, 1, 0, 2)),
    ],
)
def test_an_accumulator_names_the_first_total_that_overflows(source, index):
    x = np.zeros((2, 3, 4), "i1")
    x[1] = [[0, 100, 100, 0], [0, 0, 100, 0], [0, 100, 0, 0]]
    with pytest.raises(tv.EvalError, match="overflow") as caught:
        run(source, x=x)
    assert caught.value.index == index


def test_a_convolution_names_the_first_total_that_overflows_among_its_parts(monkeypatch):
    monkeypatch.setattr("tyval._engine.host.networks._PATCH_BYTES", 1)
    x, weight = np.array([[[0, 0, 0], [0, 0, 0]], [[0, 0, 2], [2, 0, 0]]]), np.eye(2, dtype="i8")[..., None] << 62
    with pytest.raises(tv.EvalError, match="overflow") as caught:
        run("conv(x, w)", x=x, w=weight)
    assert caught.value.index == (1, 0, 2)


@pytest.mark.parametrize("rows", [3, 300])
def test_work_on_operands_that_the_types_stretch_gives_the_same_bits_and_flags(rows):
    source = "e := exp(x + (1 - cast(keep, f32)) * -9); e / sqrt(sum(e, axis=1, keepdims=True) + 1)"
    x, keep = np.random.default_rng(0).random((rows, 200), "f4"), np.arange(200)[None] % 2
    keep[0, 0] = -(2**24) - 1
    whole = np.broadcast_to(keep, x.shape).copy()
    ours = tv.compile(source, {"x": "f32[N, M]", "keep": "i64[1, M]"}).run({"x": x, "keep": keep})
    powers = tv.evaluate("exp(x + (1 - cast(keep, f32)) * -9)", {"x": x, "keep": whole})
    roots = tv.evaluate("sqrt(sum(e, axis=1, keepdims=True) + 1)", {"e": powers})
    np.testing.assert_array_equal(ours.outputs["result"], powers / roots)
    assert ours.status == tv.Status.INEXACT


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("name", ["min", "max"])
def test_a_long_extreme_sees_nan_and_the_sign_of_zero(dtype, name):
    beyond = 1 if name == "min" else -1
    for place in 0, 77, 990, 1002:
        for others, odd in (1, np.nan), (np.inf, np.nan), (0.0, -0.0), (np.inf, -np.inf), (2, 1), (1, 0.0):
            x = np.full(1003, beyond * others, dtype)
            x[place] = beyond * odd
            assert repr(run(f"{name}(x)", x=x)) == repr(float(x[place]))
            assert repr(run(f"{name}(x, axis=0)", x=np.repeat(x[:, None], 9, 1))[8]) == repr(float(x[place]))


@pytest.mark.parametrize("shape", [(4, 8), (13, 9), (67, 1030), (9, 5000)])
def test_totals_down_the_rows_of_a_view(shape):
    words = np.random.default_rng(0).integers(-(2**55), 2**55, (2 * shape[0], shape[1] + 3))
    for view in np.s_[: shape[0]], np.s_[::2, 3:], np.s_[::-2, 1:-2]:
        x = words[view]
        assert run("sum(x, axis=0)", x=x) == run("sum(x + 0, axis=0)", x=x) == x.sum(0).tolist()
        reals = words.astype(float)[view]
        assert run("sum(x, axis=0)", x=reals) == tree_sum(reals, (0,)).tolist()


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
def test_running_sums_go_in_index_order(dtype):
    x = (noise((3, 500), "f8") * 100).astype(dtype)
    assert run("cumsum(x, axis=1)", x=x) == np.cumsum(x, 1).tolist()
    assert run("cumsum(x)", x=x.T) == np.cumsum(x.T).tolist()
    assert run("saturating(cumsum(x))", x=np.array([2**62, 2**62, -1])) == [2**62, 2**63 - 1, 2**63 - 2]


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_a_sum_of_bools_counts_them(axis):
    x = np.random.default_rng(0).random((700, 101))
    assert run(f"sum(x > 0.01, axis={axis})", x=x) == (x > 0.01).sum(axis).tolist()
    assert run(f"sum(x, axis={axis})", x=(x * 9).astype("u1").view(bool)) == (x * 9 >= 1).sum(axis).tolist()
    masked = np.ma.array(x > 0.5, mask=x > 0.9)
    assert run(f"sum(x, axis={axis})", x=masked) == masked.sum(axis).tolist()
