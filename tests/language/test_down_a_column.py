"""The functions that look down a column. NumPy and Polars are the oracles."""

import datetime as dt
import functools
import itertools
import math
import pickle
import random
import statistics
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import tyval as tv

X, N, S, G, H = map(pl.col, "xnsgh")


def frame(rows, seed=0, nan=False):
    rng = random.Random(seed)

    def column(values, dtype):
        return pl.Series([None if rng.random() < 0.15 else rng.choice(values) for _ in range(rows)], dtype=dtype)

    return pl.DataFrame({
        "x": column([n / 4 for n in range(-20, 21)] + [math.nan] * 3 * nan, pl.Float64),
        "n": column([*range(-9, 10), 2**40], pl.Int64),
        "s": column(["", "a", "ab", "é", "a long text, past a view", "a long text, past a VIEW"], pl.String),
        "g": column(["AA", "UA", "a carrier with a long name"], pl.String),
        "h": column([-(2**50), 0, 7], pl.Int64),
        "d": column([dt.date(2024, 1, day) for day in range(1, 9)], pl.Date),
    })  # fmt: skip


def layouts(table):
    """Whole; and sliced and in chunks."""
    arrow = pl.concat([table[:3], table]).to_arrow().slice(min(3, len(table)))
    return table, pa.concat_tables([arrow.slice(0, 5), arrow.slice(5)])


def same(got, wanted):
    if isinstance(wanted, list):
        return isinstance(got, list) and len(got) == len(wanted) and all(map(same, got, wanted))
    if isinstance(wanted, float) and got is not None:
        return math.isclose(got, wanted, rel_tol=1e-9, abs_tol=1e-7) or (math.isnan(got) and math.isnan(wanted))
    return got == wanted


WITH_OR_WITHOUT_GROUPS = {
    "sum(x BY)": X.sum(),
    "sum(n BY)": N.sum(),
    "mean(x BY)": X.mean(),
    "mean(n BY)": N.mean(),
    "min(n BY)": N.min(),
    "max(s BY)": S.max(),
    "min(d BY)": pl.col("d").min(),
    "std(x BY)": X.std(ddof=0),
    "any(n > 8 BY)": (N > 8).any(),
    "all(n > -9 BY)": (N > -9).all(),
    "argmin(x BY)": X.arg_min(),
    "count(s BY)": S.count(),
    "count_unique(s BY)": S.n_unique(),
    "count_unique(x BY)": X.n_unique(),
    "median(n BY)": N.median(),
    "quantile(x, 0.3 BY)": X.quantile(0.3, "linear"),
    "rank(x BY)": X.rank("min"),
    "rank(s BY)": S.rank("min"),
    "cumsum(n BY)": N.cum_sum(),
    "cumprod(x / 3 BY)": (X / 3).cum_prod(),
    "cummin(x BY)": X.cum_min(),
    "cummax(d BY)": pl.col("d").cum_max(),
    "shift(s BY)": S.shift(),
    "shift(x, -2 BY)": X.shift(-2),
    "shift(n, 10**15 BY)": N.shift(10**6),
    "fill_forward(s BY)": S.forward_fill(),
    "fill_backward(x BY)": X.backward_fill(),
    "rolling_sum(n, 3 BY)": N.rolling_sum(3),
    "rolling_sum(x, 1 BY)": X.rolling_sum(1),
    "rolling_mean(x, 5 BY)": X.rolling_mean(5),
    "rolling_min(x, 2 BY)": X.rolling_min(2),
    "rolling_max(n, 7 BY)": N.rolling_max(7),
    "rolling_std(x, 6, ddof=1 BY)": X.rolling_std(6),
}
ON_THE_COLUMN = {
    "x[n > 0]": X.filter(N > 0),
    "s[x < 1 or g == 'AA']": S.filter((X < 1) | (G == "AA")),
    "nonzero(n)": (N != 0).arg_true(),
    "sort(x)": X.sort(nulls_last=True),
    "sort(s)": S.sort(nulls_last=True),
    "s[argsort(n)]": S.sort_by(N, nulls_last=True, maintain_order=True),
    "unique(s)": S.unique().sort(nulls_last=True),
    "unique(h)": H.unique().sort(nulls_last=True),
    "top_k(n, 4)": N.sort(descending=True, nulls_last=True).head(4),
    "coalesce(x, shift(x), n, 0)": pl.coalesce(X, X.shift(), N, 0),
    "diff(n, by=g)": N.diff().over(G),
    "diff(n)": N.diff().slice(1),
}


def check(text, expression, table):
    wanted = table.select(expression).to_series().to_list()
    for given in layouts(table):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", tv.AmbiguityWarning)
            got = tv.to_python(tv.evaluate(text, given))
        assert same(got if isinstance(got, list) else [got], wanted), (text, len(table))


@pytest.mark.parametrize("text", WITH_OR_WITHOUT_GROUPS)
def test_polars_gives_the_same_with_and_without_groups(text):
    for table in frame(0), frame(1, 4), frame(150):
        expression = WITH_OR_WITHOUT_GROUPS[text]
        check(text.replace(" BY", ""), expression, table)
        for by, keys in (("g", [G]), ("[h, g]", [H, G])) if len(table) else ():
            check(text.replace(" BY", f", by={by}"), expression.over(keys), table)
    assert tv.to_python(tv.evaluate(text.replace(" BY", ", by=g"), frame(0))) == []


@pytest.mark.parametrize("text", ON_THE_COLUMN)
def test_polars_gives_the_same(text):
    for table in frame(0), frame(2, 4), frame(150), frame(150, nan=True):
        check(text, ON_THE_COLUMN[text], table)


def test_nan_is_one_value_that_comes_before_none():
    table = frame(99, nan=True)
    check("unique(x)", X.unique().sort(nulls_last=True), table)
    check("rank(x)", X.rank("min"), table)
    check("top_k(x, 9)", X.top_k(9).sort(descending=True), table)
    check("count(n, by=x)", N.count().over(X), table)
    check("isna(x)", X.is_null() | X.is_nan(), table)


NUMPY = [
    "sort(a)", "sort(m)", "sort(m, axis=0)", "sort(m, axis=None)", "argsort(a)", "argsort(m, axis=1)", "unique(m)",
    "unique(k, axis=0)", "unique(k, axis=1)", "median(a)", "median(m, axis=(0, 2))", "median(k, axis=0, keepdims=True)",
    "quantile(a, 0.37)", "quantile(m, [0, 0.5, 0.81, 1], axis=1)", "quantile(k, 0.6)", "searchsorted(sort(a), m)",
    "searchsorted(sort(a), m, side='right')", "interp(m, [-1, 0, 0.5, 2], [3, 1, 1, 7])", "diff(m)",
    "diff(m, 2, axis=0)", "interp(a, [0, 0.5], [5, 6], -1, 9)", "diff(k > 0)", "roll(m, 7)", "roll(m, -1, axis=1)",
    "cumprod(m, axis=2)", "cumprod(k + 1)", "nanmin(m, axis=0)", "nanmax(a)", "m[m > 0]", "m[:, m[0, :, 0] > 0]",
    "m[m[..., 0] > 0]", "m[..., a[:4] > 0]", "k[nonzero(k)]", "nonzero(k)[1]", "bincount(k[0], minlength=5)",
    "bincount(k[0], k[1] / 4)",
]  # fmt: skip


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("text", NUMPY)
def test_numpy_gives_the_same_bits(text):
    rng = np.random.default_rng(5)
    for odd in [], [np.nan], [0.0, -0.0, 0.5]:
        a, m = rng.standard_normal(37), rng.standard_normal((3, 5, 4))
        for array in (a, m.reshape(-1)) if odd else ():
            array[rng.integers(0, array.size, 9)] = rng.choice(odd, 9)
        inputs = {"a": a, "m": m.T.copy().T, "k": rng.integers(0, 3, (6, 2))}
        stable = {name: functools.partial(getattr(np, name), stable=True) for name in ("sort", "argsort")}
        got, wanted = np.asarray(tv.evaluate(text, inputs)), eval(text, vars(np) | stable, inputs)
        np.testing.assert_array_equal(got, wanted, strict=True)
        if text.startswith("sort"):
            assert got.tobytes() == wanted.tobytes()


def test_more_of_numpy():
    x = np.random.default_rng(1).integers(-9, 9, 500) / 2
    x[::50] = np.nan
    known = x[~np.isnan(x)]
    assert tv.evaluate("histogram(x, [-3, 0, 0.5, 4])", {"x": x}).tolist() == [*np.histogram(known, [-3, 0, 0.5, 4])[0]]
    assert tv.evaluate("(nanvar(x, ddof=1), nanstd(x))", {"x": x}) == pytest.approx((known.var(ddof=1), known.std()))
    assert np.isnan(tv.evaluate("[nanmax(x), nanstd(x)]", {"x": x[::50]})).all()
    np.testing.assert_array_equal(tv.evaluate("cummax(x[1:])", {"x": x}), np.maximum.accumulate(x[1:]))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_group_and_a_window_have_the_bits_of_their_own_sum(dtype):
    rng = np.random.default_rng(2)
    x, g = (rng.standard_normal(3000) * 10.0 ** rng.integers(-6, 6, 3000)).astype(dtype), rng.integers(0, 4, 3000)
    total = tv.compile("sum(x)", {"x": f"{tv.Type(x.dtype)}[N]"})
    assert (
        tv.evaluate("sum(x, by=g)", {"x": x, "g": g}).tolist()
        == np.array([total(x[g == k]) for k in range(4)])[g].tolist()
    )
    for n in 2, 7, 64, 1500:
        got = tv.to_python(tv.evaluate("rolling_sum(x, n)", {"x": x, "n": n}))
        assert got[n - 1 :: 13] == [total(x[at : at + n]) for at in range(0, 3001 - n, 13)]


def test_a_large_value_leaves_no_trace_in_later_windows():
    x = np.array([1e30, np.inf, 1e9 + 1, 1e9 + 2, 1e9 + 4])
    assert tv.to_python(tv.evaluate("rolling_sum(x, 3)", {"x": x}))[-1] == 3e9 + 7
    assert tv.to_python(tv.evaluate("rolling_std(x, 3)", {"x": x}))[-1] == pytest.approx(
        statistics.pstdev([1, 2, 4]), 1e-15
    )


def test_money_and_times():
    prices = [Decimal(text) for text in ("1.10", "9.99", "0.05", "2.00")]
    moments = [dt.datetime(2024, 1, day, 12) for day in (3, 1, 9, 4)]
    table = pa.table({"p": prices, "t": moments, "g": pa.array(["a", "b", "a", "b"]).dictionary_encode()})

    def value(text):
        return tv.to_python(tv.evaluate(text, table))

    assert value("sum(p, by=g)") == [Decimal("1.15"), Decimal("11.99")] * 2
    assert value("mean(p, by=g)") == [Decimal("0.575"), Decimal("5.995")] * 2
    assert value("(median(p), quantile(p, 0.25), sort(p))") == (Decimal("1.55"), Decimal("0.8375"), sorted(prices))
    assert value("rolling_mean(p, 2)") == [None, Decimal("5.545"), Decimal("5.02"), Decimal("1.025")]
    assert value("median(t)") == dt.datetime(2024, 1, 4)
    assert value("diff(t, by=g)") == [None, None, dt.timedelta(6), dt.timedelta(3)]
    assert value("rolling_max(t, 2)") == [None, moments[0], moments[2], moments[2]]
    assert value("searchsorted(sort(t), '2024-01-04')") == 2
    assert value("unique(g)") == ["a", "b"]


@pytest.mark.parametrize("text", ["count(x)", "fill_forward(x)[1:]", "coalesce(x, 1)", "x.fill_backward()"])
def test_nan_in_pandas_is_warned_of(text):
    table = pd.DataFrame({"x": [1.0, np.nan, 3.0]})
    with pytest.warns(tv.AmbiguityWarning) as caught:
        tv.evaluate(text, table)
    if not text.startswith("x."):
        meant = tv.to_python(tv.evaluate(text.removesuffix("[1:]"), table, nan="none"))
        assert tv.to_python(tv.evaluate(caught[0].message.spellings[0], table)) == meant


def test_a_column_without_none_gives_one():
    table = {"x": np.array([1.0, 2.0]), "g": np.ma.masked_array([1, 2], [False, True])}
    for text in "mean(x, by=g)", "argsort(g)", "histogram(x, [0, 1, 2])", "searchsorted([0, 1], x)", "x > median(x)":
        assert type(tv.evaluate(text, table)) is np.ndarray, text
    for text in "interp(x, [0, 4], [1, 2])", "interp(x / 2, x, x)":
        assert type(tv.evaluate(text, table)) is np.ndarray, text


@pytest.mark.parametrize("q", ["0.07", "0.29", "0.9", "0.123456789012", "1"])
@pytest.mark.parametrize(("count", "digits"), [(101, 9), (20_002, 38)])
def test_a_quantile_of_decimals_is_exact(q, count, digits):
    prices = pa.array(np.arange(count, dtype="i2")[::-1]).cast(pa.decimal128(digits, 2))
    table, meant = {"p": prices, "g": np.zeros(count)}, Decimal(q) * (count - 1)
    assert tv.evaluate(f"(quantile(p, {q}), quantile(p, {q}, by=g)[0])", table) == (meant, meant)


def test_a_quantile_of_dates_is_a_datetime():
    days = pl.Series([dt.date(2024, 1, 4), None, dt.date(2024, 1, 1)])
    assert tv.evaluate("median(d)", {"d": days}) == days.median() == dt.datetime(2024, 1, 2, 12)
    assert tv.evaluate("quantile(d, 0.25)", {"d": days}) == dt.datetime(2024, 1, 1, 18)


def test_a_missing_record_is_a_key_of_its_own():
    table = pl.DataFrame({"k": [{"a": None}, None, {"a": 1}, None], "x": [1, 2, 4, 8]})
    assert tv.evaluate("sum(x, by=k)", table).to_list() == [1, 10, 4, 10]


@pytest.mark.parametrize(
    ("text", "meant"),
    [("sum(1, by=g)", [1, 2, 2]), ("count(1, by=[g, g])", [1, 2, 2]), ("cumsum(1, by=g)", [1, 1, 2])],
)
def test_a_single_value_stands_for_each_row_of_a_group(text, meant):
    table = pl.DataFrame({"g": ["a", None, None]})
    assert tv.evaluate(text, table).to_list() == meant
    assert tv.compile(tv.compile(text, {"g": "str[N]"}).to_source())(table["g"]).to_list() == meant


@pytest.mark.parametrize(("shift", "axis"), [((1, -2), (0, 1)), (1, (0, -1)), ((1, 2), 1), ((1, 2), None)])
def test_roll_takes_several_axes(shift, axis):
    grid = np.arange(12).reshape(3, 4)
    assert tv.evaluate(f"roll(m, {shift}, axis={axis})", {"m": grid}).tolist() == np.roll(grid, shift, axis).tolist()


def test_a_histogram_without_edges_has_no_bins():
    assert tv.evaluate("histogram(x, x[:0])", {"x": np.ones(2)}).tolist() == []


@pytest.mark.parametrize(
    "text", ["x[x > 0] + 1", "unique(x)", "top_k(x, 3)", "histogram(x, [0, 1, 2, 3])", "quantile(x, [0, 0.5, 1])"]
)
def test_what_is_not_the_rows_never_gets_their_labels(text):
    table = pd.DataFrame({"x": [2, 1, 3]}, index=[10, 20, 30])
    for _ in "the long way", "the short way":
        assert type(tv.evaluate(text, table)) is np.ndarray
    for on_rows in f"x + max({text})", f"({text})[x - 1]", "median(x, by=x)":
        with warnings.catch_warnings(action="ignore", category=tv.AmbiguityWarning):
            assert tv.evaluate(on_rows, table).index.tolist() == [10, 20, 30]


@pytest.mark.parametrize("kind", [str, str.encode])
def test_text_sorts_as_in_python(kind):
    draw = random.Random(5)
    heads, letters = ["", "a" * 7, "a" * 8, "a" * 30], "\0aé\uffff😀"
    texts = [kind(draw.choice(heads) + "".join(draw.choices(letters, k=draw.randrange(4)))) for _ in range(400)]
    assert tv.evaluate("sort(s)", {"s": pa.array([None, *texts])}).to_pylist() == [*sorted(texts), None]


def test_a_fixed_column_of_text_stays_a_column_in_a_printed_record():
    program = tv.compile("shift({'x': x, 'g': g})", {"x": "i64[N]", "g": "str[N]"})
    printed = program.specialize({"g": np.array(["a", "b"])}).program.to_source()
    assert tv.to_python(tv.compile(printed)(np.array([1, 2]))) == [None, {"x": 1, "g": "a"}]


@pytest.mark.parametrize("dtype", ["?", "i2", "f4", "i8", "c16"])
def test_masks_of_every_density(dtype):
    rng = np.random.default_rng(4)
    for share, length in (0, 64), (0.1, 999), (0.6, 640), (0.9, 1001), (1, 130):
        x = np.ma.masked_array(rng.integers(0, 99, length).astype(dtype), np.arange(length) % 300 > 290)
        mask = rng.random(length) < share
        got = tv.evaluate("x[mask]", {"x": x, "mask": mask})
        assert (got.tolist(), got.data.tolist()) == (x[mask].tolist(), x[mask].filled(0).tolist())


def test_many_groups():
    keys = np.random.default_rng(3).integers(0, 2**62, 30_000)[np.arange(90_000) % 30_000]
    table = {"x": np.arange(90_000), "k": keys, "s": keys.astype("T")}
    for by in "k", "s":
        assert tv.evaluate(f"sum(x, by={by})", table).tolist() == (3 * (np.arange(90_000) % 30_000) + 90_000).tolist()


def test_a_table_of_brackets_serves_one_request_and_a_column():
    rule = tv.compile("[0, 0.2, 0.4][searchsorted([1000, 5000], income, side='right')]", {"income": "f64"})
    assert [rule(999.0), rule(1000.0), rule(None)] == [0, 0.2, None]
    assert rule(np.array([0.0, 4999, 5000])).tolist() == [0, 0.2, 0.4]
    assert "row by row" not in rule.explain()
    assert pickle.loads(pickle.dumps(rule))(6000.0) == 0.4


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("x[short > 0]", tv.ShapeError, r"mask has the shape \[2\], and what it selects from \[3\]"),
        ("sum(x, by=short)", tv.ShapeError, "sum has 3 rows and 2 keys"),
        ("shift(x, by=(x, short))", tv.ShapeError, "3 rows and 2"),
        ("sum(x, by=1)", tv.ShapeError, "a column with a key for each row"),
        ("rolling_sum(x, 0)", tv.EvalError, "n of rolling_sum must be at least 1, not 0"),
        ("rolling_max(x, n)", tv.EvalError, "n of rolling_max must be at least 1, not -1"),
        ("quantile(x, 1.5)", tv.EvalError, "from 0 to 1, not 1.5"),
        ("quantile(x, n)", tv.EvalError, "from 0 to 1, not -1"),
        ("top_k(x, n)", tv.EvalError, "at least 0"),
        ("searchsorted(x, 1)", tv.EvalError, "rising order, and that at position 2"),
        ("interp(1, short, x)", tv.EvalError, "got 2 xp and 3 fp"),
        ("histogram(x, 3)", tv.TypeMismatch, "edges of histogram is a list or a column"),
        ("bincount(x, x[:, None])", tv.ShapeError, "weights of bincount are a column"),
        ("roll(x, (1, 2), axis=(0, 0, 0))", tv.ShapeError, "2 shifts and 3 axes"),
        ("bincount(x - 2)", tv.EvalError, "no negative numbers, and got -1"),
        ("bincount(x * 2**60)", tv.LimitError, "memory"),
        ("sum(x + (2**63 - 9), by=x > 1)", tv.EvalError, r"(?s)i64 overflow in sum.*1"),
        ("rolling_sum(x + (2**63 - 9), 2)", tv.EvalError, "overflow in rolling_sum"),
        ("cumsum(x + (2**63 - 9), by=x > 1)", tv.EvalError, "overflow in cumsum"),
        ("nonzero(x)[0]", tv.TypeMismatch, "not a tuple as in NumPy"),
        ("sort(x * 1j)", tv.TypeMismatch, "values that have an order"),
    ],
)
def test_bad_input(text, error, message):
    with pytest.raises(error, match=message):
        tv.evaluate(text, {"x": np.array([1, 5, 2]), "short": np.array([1, 2]), "n": -1})


@pytest.mark.parametrize("source", ["interp(x, none, none)", "interp(x, [], [])", "interp(none, none, none, left=0)"])
def test_interp_needs_a_point(source):
    with pytest.raises(tv.EvalError, match="interp takes one or more points, with an fp for each xp, and got 0 xp"):
        tv.evaluate(source, {"x": np.ones(2), "none": np.ones(0)})


def test_of_two_checks_that_always_fail_the_first_is_reported():
    with pytest.raises(tv.EvalError, match="got 2 xp and 1 fp"):
        tv.evaluate("interp(x, [0.5, 0.0], [1.0])", {"x": 1.0})


@pytest.mark.parametrize("distinct", [3, 10_000])
def test_top_k_of_many_texts(distinct):
    chance = np.random.default_rng(distinct)
    texts = [None if n % 7 == 1 else f"é\0{n}"[n % 3 :] for n in chance.integers(0, distinct, 2000).tolist()]
    for column in texts, sorted(filter(None, texts)), [text and text.encode() for text in texts], [None] * 99 + ["a"]:
        falling = sorted(filter(None, column), reverse=True) + [None] * column.count(None)
        for k in 0, 1, 5, 100, 1900:
            assert tv.to_python(tv.evaluate("top_k(s, k)", {"s": pl.Series(column)}, {"k": k})) == falling[:k]


SELECTED = (
    pa.int8(),
    pa.int16(),
    pa.float32(),
    pa.int64(),
    pa.bool_(),
    pa.decimal128(30, 0),
    pa.string(),
    pa.string_view(),
)


@pytest.mark.parametrize("type_", SELECTED, ids=str)
def test_a_mask_selects_from_every_layout_at_every_density(type_):
    chance, rows = np.random.default_rng(3), 2500
    numbers = pa.array(
        chance.integers(0, 100, rows + 3) * (chance.random(rows + 3) < 0.7), mask=chance.random(rows + 3) < 0.2
    )
    texts = pa.array([None if n is None else "long text " * (n % 3) + str(n) for n in numbers.to_pylist()])
    whole = (texts if type_ in SELECTED[-2:] else numbers).cast(type_)[3:]
    shares = np.repeat([0, 0.02, 0.3, 0.6, 0.97, 1, 0.5, 0.1, 0, 0.8], rows // 10)
    draws = pa.array(chance.random(rows) - shares, mask=(chance.random(rows) < 0.1) & (shares < 1))
    truths = [draw is not None and draw < 0 for draw in draws.to_pylist()]
    expected = list(itertools.compress(whole.to_pylist(), truths))
    for column in whole, pa.chunked_array([whole[:70], whole[70:70], whole[70:]]):
        table = pa.table({"x": column, "draw": draws, "m": pc.less(draws, 0)})
        for given in table, pl.from_arrow(table, rechunk=False):
            for source in "x[draw < 0]", "x[m]":
                assert tv.to_python(tv.evaluate(source, given)) == expected
            assert tv.evaluate("count(x[m])", given) == sum(each is not None for each in expected)


def test_a_mask_may_be_used_again_and_may_fail():
    frame = pl.DataFrame({"x": [1, None, 3, 4], "n": [1, 2, 0, None], "s": ["a", "b" * 20, None, "d"]})
    source = "m := n > 0; output a := x[m]; output b := s[m]; output c := sum(m) if sum(x[m]) > 0 else 0; output d := m"
    made = tv.to_python(tv.evaluate(source, frame.to_dict()))
    assert made == {"a": [1, None], "b": ["a", "b" * 20], "c": 2, "d": [True, True, False, None]}
    assert tv.evaluate("x[1 // n > 0]", frame, errors="none") is None
    with pytest.raises(tv.EvalError, match=r"division by zero in 1 // 0 \(at row 2\)"):
        tv.evaluate("s[1 // n > 0]", frame)


@pytest.mark.parametrize("dtype", [pl.Date, pl.Datetime("ms"), pl.Datetime("ns"), pl.Datetime("us", "Asia/Kolkata")])
def test_the_mean_of_moments(dtype):
    days = pl.Series([-300, None, 20_001, 7, None], dtype=pl.Int32).cast(pl.Date)
    frame = pl.DataFrame({"t": days.cast(dtype), "g": [1, 1, 1, 2, 3]})
    assert tv.evaluate("mean(t, by=g)", frame).to_list() == frame.select(pl.col("t").mean().over("g"))["t"].to_list()
    assert tv.evaluate("mean(t[g == 1])", frame) == frame["t"][:3].mean()
    assert tv.evaluate("mean(t)", frame.clear()) is None
    with pytest.raises(tv.TypeMismatch, match=r"^rolling_mean takes numbers"):
        tv.evaluate("rolling_mean(t, 2)", frame)
