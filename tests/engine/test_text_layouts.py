"""The quick ways through text give Python's values, however the texts lie and whatever lies beside them."""

import ctypes
import itertools
import mmap
import random
import struct
import sys

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import tyval as tv

pytestmark = pytest.mark.cpu_level

LONG = "abab abab abab ab"
PROGRAMS = {
    **{
        text: text
        for text in ("s == t", "s != t", "s < t", "s >= t", "len(s)", "s + '-' + t", "s.lower()", "s.upper()")
    },
    **{
        text: text
        for text in (
            "s == 'ab'",
            "'' != s",
            f"s == '{LONG}'",
            "s == one",
            "s + '' == t",
            "s.find(t)",
            "len(s.split())",
            "s.split('b')[-1]",
        )
    },
    "s if s == 'ab' or t != 'a' else t": "s if s == 'ab' or t != 'a' else t",
    **{f"contains(s, {part})": f"{part} in s" for part in ("t", "'b'", "'aB'", "'b ab'", "''")},
    **{
        f"substr(s, {bounds})": f"s[{bounds.replace(',', ':')}]"
        for bounds in ("1, 4", "5, 60", "0, 0", "-3, 99", "2, -1")
    },
}


def texts(draw, count, longest):
    """Many share their length and their start."""
    alphabets = ["ab", "ab B\0", "abé語"]
    stems = ["".join(draw.choices(draw.choice(alphabets), k=longest)) for _ in range(3)] + [LONG[:longest]]
    return [draw.choice(stems)[: draw.randrange(longest + 1)] + draw.choice(["", "", "a", "b"]) for _ in range(count)]


def listed(column):
    return column.to_list() if isinstance(column, pl.Series) else column.to_pylist()


def require_agreement(text, s, t, one=LONG):
    made = tv.evaluate(text, {"s": s, "t": t, "one": one})
    code, names = compile(PROGRAMS[text], "", "eval"), tv.free_names(text)
    rows = [{"s": x, "t": y, "one": one} for x, y in zip(listed(s), listed(t), strict=True)]
    for row, got in zip(rows, listed(made), strict=True):
        if None not in map(row.get, names):
            assert got == eval(code, row), row
        elif " or " not in text:
            assert got is None, row


def in_chunks(draw, values, type_):
    cuts = [0, *sorted(draw.sample(range(len(values)), 3)), len(values)]
    return pa.chunked_array([pa.array(["x" * 20, *values[a:b]], type_)[1:] for a, b in itertools.pairwise(cuts)])


@pytest.mark.parametrize("text", PROGRAMS)
def test_slices_chunks_and_nulls(text):
    draw = random.Random(text)
    for longest in 2, 14, 70, 150:
        s, t = texts(draw, 700, longest), texts(draw, 700, longest)
        s, t = ([None if draw.random() < 0.05 else each for each in column] for column in (s, t))
        one = draw.choice([each for each in s if each is not None])
        require_agreement(text, pl.Series(s)[3:], pl.Series(t)[:-3], one)
        for other in pa.string_view(), pa.string():
            require_agreement(text, in_chunks(draw, s, pa.string_view()), in_chunks(draw, t, other), one)


@pytest.mark.parametrize("text", ["s == t", f"s == '{LONG}'", "len(s)", "s.upper()"])
@pytest.mark.parametrize("buffers", [[], [pa.py_buffer(b"abab")]])
def test_a_view_under_a_null_may_point_anywhere(text, buffers):
    if buffers and not hasattr(pa.string_view(), "has_variadic_buffers"):
        pytest.skip("this pyarrow cannot give views their buffers")
    wild = [struct.pack("<I4sII", len(LONG), b"abab", which, start) for which, start in ((0, 2**31), (9, 0), (0, 0))]
    views = pa.py_buffer(b"".join([*wild, struct.pack("<I12s", 2, b"ab")]))
    column = pa.Array.from_buffers(pa.string_view(), 4, [pa.py_buffer(b"\x08"), views, *buffers])
    require_agreement(text, column, column)


@pytest.mark.skipif(sys.platform == "win32", reason="it protects pages with mprotect")
@pytest.mark.parametrize("text", PROGRAMS)
def test_nothing_is_read_in_a_page_that_the_text_is_not_in(text):
    page = mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, 3 * page), np.uint8)
    for start in 0, 2 * page:
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + start), ctypes.c_size_t(page), 0) == 0
    memory[page : 2 * page] = np.resize(np.frombuffer(b"ab Ba", np.uint8), page)
    for size in 1, 3, 13, 17, 47, 63:
        offsets = pa.py_buffer(np.array([0, size, page - size, page, page], np.int32))
        column = pa.Array.from_buffers(pa.string(), 4, [None, offsets, pa.py_buffer(memory[page : 2 * page])])
        require_agreement(text, column, column)
        require_agreement(text, column, pl.Series(["a", "ab B", "b", ""]))


@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_a_column_that_is_only_compared_is_there_for_failing_rows(engine):
    frame = pl.DataFrame({"s": ["ab", LONG, None, "b"] * 2000, "n": [1, 2, 3, 4, 5, 6, 7, 8, 0] * 888 + [1] * 8})
    program = tv.compile(f"60 // n if s != '{LONG}' else -1", {"s": "str", "n": "i64"}, engine=engine)
    expected = [None if s is None else -1 if s == LONG else 60 // n if n else None for s, n in frame.iter_rows()]
    assert program.run(frame, errors="none").outputs["result"].to_list() == expected
    assert tv.evaluate("sum(s == 'b')", frame, engine=engine) == 2000
