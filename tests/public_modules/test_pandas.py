"""`tyval.pandas`. pandas' own Python engine is the oracle."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import tyval as tv
import tyval.pandas

tyval.pandas.register()


@pytest.fixture
def frame():
    random, rows = np.random.default_rng(0), 50
    columns = {
        "a": random.random(rows),
        "b": random.integers(1, 9, rows),
        "f": random.random(rows, np.float32),
        "flag": random.random(rows) < 0.5,
        "n": pd.array(random.choice([1, 5, None], rows), "Int64"),
        "s": random.choice(["oslo", "rome"], rows),
        "unit price": random.random(rows),
        "when": pd.date_range("2020-01-01", periods=rows),
        "sum": 1.5,
    }
    return pd.DataFrame(columns, pd.Index(random.permutation(rows) // 2, name="key"))


@pytest.mark.parametrize(
    "text",
    [
        "a * b - 3 / b",
        "-a ** 2 + +b",
        "b // 2 + b % 3 - 2 ** b",
        "f * 0.1 + 2",
        "0.2 < a <= 0.7 < b",
        "a > 0.5 and not flag or b == 3",
        "(a > 0.5) & ~flag | (b != 2)",
        "sqrt(a) + arctan2(a, b) + abs(log1p(a)) + floor(a)",
        "-flag + (a > 0.9) * (+flag)",
        "flag * b + flag",
        "n * 2 + b",
        "n > 1 or flag",
        "s == 'oslo' and b in [1, 2, 3]",
        "s < 'p'",
        "when > '2020-01-20' and a < inf",
        "`unit price` * @scale + sum",
        "a + @weights + @a",
        "key + index",
        "s.str.len() * a.max() + b",
        "a",
    ],
)
def test_the_engine_agrees_with_pandas(frame, text):
    names = {"scale": 2.5, "weights": np.arange(len(frame)), "a": 7}
    expected = frame.eval(text, engine="python", local_dict=names)
    assert_series_equal(frame.eval(text, engine="tyval", local_dict=names), expected, check_names=False, rtol=1e-14)
    if expected.dtype.kind == "b":
        assert_frame_equal(frame.query(text, engine="tyval"), frame.query(text, engine="python"))


def test_the_engine_aligns_and_assigns(frame):
    left, right = pd.Series([1.0, 2.0], [0, 1], name="v"), pd.Series([10, 20], [1, 2], name="v")
    grid = pd.DataFrame(np.arange(6.0).reshape(3, 2))
    assert_series_equal(pd.eval("left + right", engine="tyval"), left + right)
    assert_frame_equal(pd.eval("grid * 2 + left", engine="tyval"), grid * 2 + left)
    assert_frame_equal(pd.eval("grid > 2", engine="tyval"), grid > 2)
    assert pd.eval("1 + 2 * 3", engine="tyval") == 7
    text = "c = a + b\nd = c * 2"
    assert_frame_equal(frame.eval(text, engine="tyval"), frame.eval(text, engine="python"))


@pytest.mark.parametrize("engine", ["tyval", "python", "numexpr"])
def test_registering_leaves_the_callers_names_in_reach(frame, engine):
    tyval.pandas.register()
    limit, frame = 4, frame[["a", "b"]].rename_axis("row key")

    def one_call_down():
        return frame.query("b > @limit", engine=engine, level=1)

    for chosen in frame.query("b > @limit", engine=engine), one_call_down():
        assert_frame_equal(chosen, frame[frame.b > limit])
    frame = frame.reset_index(drop=True)
    for chosen in frame.query("b > @limit", engine=engine), one_call_down():
        assert_frame_equal(chosen, frame[frame.b > limit])
    assert frame.eval("b + k + @limit", engine=engine, resolvers=[{"k": 1}]).tolist() == (frame.b + 5).tolist()
    assert frame.eval("ilevel_0 + 1", engine=engine).tolist() == list(range(1, 51))


def test_the_engine_has_tyvals_arithmetic():
    frame = pd.DataFrame({"small": np.array([1, 200], np.uint8), "big": np.array([1, 2**64 - 2], np.uint64)})
    assert frame.eval("big + 1", engine="tyval").tolist() == [2, 2**64 - 1]
    with pytest.raises(tv.EvalError, match=r"(?s)u8 overflow.*row 1.*small"):
        frame.eval("small * 2", engine="tyval")


def test_query_and_eval_take_the_whole_language(frame):
    text = "fn dear(x: f64) -> bool = x > 0.5; dear(`unit price`) and startswith(s, prefix) and a > mean(a)"
    expected = frame[(frame["unit price"] > 0.5) & (frame.s == "oslo") & (frame.a > frame.a.mean())]
    assert len(expected)
    assert_frame_equal(tyval.pandas.query(frame, text, {"prefix": "os"}), expected)
    assert_frame_equal(tyval.pandas.query(frame, "n > 1"), frame[frame.n.fillna(0) > 1])
    assert_frame_equal(tyval.pandas.query(frame, "key < 5 and index > 1"), frame[frame.index.isin([2, 3, 4])])
    assert_frame_equal(tyval.pandas.query(frame, "sum(b) > 0"), frame)
    assert_frame_equal(tyval.pandas.query(frame, "None"), frame[:0])
    assert_frame_equal(tyval.pandas.query(frame, "keep", {"keep": frame.flag.to_numpy()}), frame[frame.flag])
    made = tyval.pandas.eval(frame, "output c := b * k; output d := sum", {"k": 2**62}, overflow="saturate")
    assert_frame_equal(made, pd.DataFrame({"c": np.where(frame.b > 1, 2**63 - 1, 2**62), "d": frame["sum"]}))
    assert tyval.pandas.eval(frame.set_index(["s", "b"]), "len(s) + b").tolist() == (4 + frame.b).tolist()


@pytest.mark.parametrize(
    ("arguments", "class_", "cause"),
    [
        (["a + 1"], tv.TypeMismatch, "a column of float64"),
        (["output p := flag; output q := flag"], tv.TypeMismatch, "several outputs"),
        (["flag[1:]"], tv.ShapeError, "each of 50 rows"),
        (["a > @limit"], tv.ParseError, "without @"),
        (["a > b", {"b": 1}], tv.TypeMismatch, "both a column and"),
        (["a > 1", [1]], tv.TypeMismatch, "must be a mapping"),
        (["a > limit"], tv.UnknownName, "limit"),
        (["when > 1"], tv.TypeMismatch, "datetime and i64"),
        (["keep", {"keep": pd.Series([True] * 50)}], tv.ShapeError, "index"),
    ],
)
def test_bad_queries(frame, arguments, class_, cause):
    with pytest.raises(class_, match=cause):
        tyval.pandas.query(frame, *arguments)


def test_only_frames():
    with pytest.raises(tv.TypeMismatch, match="expected a pandas DataFrame, got dict"):
        tyval.pandas.eval({"a": 1}, "a")
