"""Text results that the block loop writes straight into Arrow's buffers."""

import random
import tracemalloc

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tyval as tv

PANDAS_USES_ARROW = not pd.__version__.startswith("2.")
COLUMNS = {
    "polars": lambda texts: pl.Series(texts, dtype=pl.String),
    "pyarrow": lambda texts: pa.array(texts, pa.string()),
    "pandas": lambda texts: pd.Series(texts, dtype="str" if PANDAS_USES_ARROW else "string"),
}
each_library = pytest.mark.parametrize("column_of", COLUMNS.values(), ids=COLUMNS)


def texts_of(count, longest=90):
    draw = random.Random(count)
    words = ["".join(draw.choices("abc é語\0", k=draw.randrange(longest))) for _ in range(500)]
    return draw.choices([*words, *[None, "", "twelve bytes", "thirteen byte"] * 20], k=count)


def listed(column):
    column = pa.array(column, pa.large_string()) if isinstance(column, pd.Series) else column
    arrow = pa.chunked_array(column if not isinstance(column, pa.Array) else [column])
    arrow.validate(full=True)
    return arrow.to_pylist()


@pytest.fixture(params=[1, 4])
def threads(request):
    tv.set_num_threads(request.param)


@each_library
@pytest.mark.parametrize("count", [0, 1, 5, 150_000])
def test_every_length_arrives_whole(column_of, count, threads):
    texts = texts_of(count)
    made = tv.evaluate("output b := s + '!'; output c := s; output d := s", {"s": column_of(texts)})
    assert listed(made["b"]) == [text if text is None else text + "!" for text in texts]
    assert listed(made["c"]) == listed(made["d"]) == texts


def test_results_keep_their_types():
    assert tv.evaluate("s + s", {"s": pa.array(["a"])}).type == pa.large_string()
    assert tv.evaluate("s + s", {"s": pa.array([b"\xff"])}).equals(pa.array([b"\xff\xff"], pa.large_binary()))
    assert tv.evaluate("s + s", {"s": pl.Series([b"\xff" * 7, None])}).to_list() == [b"\xff" * 14, None]


def test_long_texts_fill_several_buffers(threads):
    made = tv.evaluate("s + (i as str)", {"s": "x" * 9000, "i": pl.Series(range(4000))})
    assert listed(made) == [f"{'x' * 9000}{i}" for i in range(4000)]


def test_polars_compares_the_views_as_its_own():
    """It takes the bytes after a short text to be zeros."""
    made = tv.evaluate("substr(s, 0, 2)", {"s": pl.Series(["abcdef", "abxyz", "ba"] * 3000)})
    assert (made == "ab").to_list() == [True, True, False] * 3000


@each_library
def test_failed_rows_are_none(column_of, threads):
    texts = ["12345678901234", "x", None, "7"] * 5000
    program = tv.compile("(s as i64) as str", {"s": "str"})
    assert listed(program.run({"s": column_of(texts)}, errors="none").outputs["result"]) == [
        None if text == "x" else text for text in texts
    ]
    with pytest.raises(tv.EvalError) as caught:
        program(column_of(texts))
    assert caught.value.index == (1,)


@each_library
def test_the_bytes_count_against_the_limit(column_of, threads):
    if column_of is COLUMNS["pandas"] and not PANDAS_USES_ARROW:
        pytest.skip("this pandas keeps an object for each text")
    inputs = {"s": column_of(["a"] * 20_000), "tail": "b" * 500}
    assert len(tv.evaluate("s + tail", inputs, limits=tv.Limits(memory=16 << 20))) == 20_000
    with pytest.raises(tv.LimitError):
        tv.evaluate("s + tail", inputs, limits=tv.Limits(memory=8 << 20))


@pytest.mark.parametrize(("library", "row_bytes"), [("polars", 16), ("pyarrow", 8)])
def test_no_array_of_text_comes_between(library, row_bytes):
    column = COLUMNS[library](["abc"] * 200_000)
    tv.evaluate("upper(s)", {"s": column[:1]})
    tracemalloc.start()
    try:
        tv.evaluate("upper(s)", {"s": column})
        assert tracemalloc.get_traced_memory()[1] < (row_bytes + 2) * len(column)
    finally:
        tracemalloc.stop()
