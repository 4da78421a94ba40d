"""Python's text methods, `int`, `float` and `hash`. Python is the oracle."""

import itertools
import random
import sys

import polars as pl
import pyarrow as pa
import pytest

import tyval as tv

ALPHABETS = [
    "ab",
    "aB 1-",
    "aé語😀",
    " \t\n\x1c\x85\u2003\r\u2028x",
    "Σσς ßİǅŉﬁΐⱥȺ'a",
    "1²½٣+-",
    "ab \t\r\x1f\x1b\x0e!",
]


def drawn(seed, count=400):
    draw = random.Random(seed)

    def row():
        letters = draw.choice(ALPHABETS)
        s, p, q = ("".join(draw.choices(letters, k=draw.randrange(size))) for size in (draw.choice([4, 12, 80]), 3, 3))
        i, j = (draw.choice([draw.randrange(-6, 14), len(s), len(s) + 1, -len(s), 2**63 - 1, -(2**63)]) for _ in "ij")
        return {"s": s, "p": p, "q": q, "i": i, "j": j, "w": draw.randrange(-2, 20), "f": draw.choice(letters)}

    return [row() for _ in range(count)]


def in_python(text, row):
    try:
        return eval(text, dict(row))
    except (ValueError, TypeError, OverflowError):
        return None


def require_agreement(text, rows):
    """None stands for a failure."""
    frame, expected = pl.DataFrame(rows), [in_python(text, row) for row in rows]
    program = tv.compile(text, {name: type(rows[0][name]) for name in tv.free_names(text)})
    made = program.run(frame, errors="none").outputs["result"]
    made = list(zip(*made, strict=True)) if isinstance(made, tuple) else made.to_list()
    assert [(row, got, want) for row, got, want in zip(rows, made, expected, strict=True) if repr(got) != repr(want)][
        :3
    ] == []
    for row, want in zip(rows[:40], expected, strict=False):
        assert repr(program.run(row, errors="none").outputs["result"]) == repr(want), row


CHANGES = ["lower", "upper", "casefold", "title", "capitalize", "swapcase", "strip", "lstrip", "rstrip"]
KINDS = [name for name in dir(str) if name.startswith("is") and name != "isidentifier"]
CALLS = [
    *(f"s.{name}()" for name in CHANGES + KINDS),
    *(
        f"s.{name}({args})"
        for name in ("find", "rfind", "count", "startswith", "endswith")
        for args in ("p", "p, i", "p, i, j", "p, None, j")
    ),
    *(f"s.{name}(p)" for name in ("strip", "lstrip", "rstrip", "removeprefix", "removesuffix", "index", "rindex")),
    *(f"s.{name}({args})" for name in ("ljust", "rjust", "center") for args in ("w", "w, f", "w, p")),
    *(
        f"s.{name}({args})"
        for name in ("split", "rsplit")
        for args in ("", "p", "f", "f, w // 4", "maxsplit=w // 4", "None, i")
    ),
    "s.splitlines()",
    "s.splitlines(w > 5)",
    "(s + s + s + s + '\\r\\n').split()",
    "(s + s + s + s).rsplit(f)",
    "s.split(f)[-1]",
    "len(s.split(f))",
    "p.join(s.split(f))",
    "p.join([s, q])",
    "p.join((s, 'a', q))",
    "p.join(x.upper() for x in s.split() if x != q)",
    "p.join([])",
    "s.zfill(w)",
    "repr(s)",
    """repr(s + '"\\\\' + chr(0xE0001))""",
    "s.replace(p, q)",
    "s.replace(p, q, i)",
    "s.startswith((p, q, 'a'))",
    "s.endswith((p,), i)",
    "s.strip(None)",
    "s.partition(f)",
    "s.rpartition(f + p)",
    "ord(p)",
    "chr(w * 3000)  if w < 18 else ''",
]


@pytest.mark.parametrize("text", CALLS)
def test_a_method_gives_pythons_value(text):
    require_agreement(text, drawn(text))


@pytest.mark.parametrize("step", [61, pytest.param(1, marks=pytest.mark.slow)])
def test_all_of_unicode(step):
    points = {*range(0x600), *range(0x1E00, 0x2200), *range(0xFB00, 0xFB20), *range(0, sys.maxunicode + 1, step)}
    characters = [chr(point) for point in sorted(points) if not 0xD800 <= point < 0xE000]
    texts = characters + [f"A{character}" for character in characters]
    column = pa.array(texts)
    for name in CHANGES + KINDS:
        assert tv.evaluate(f"s.{name}()", {"s": column}).to_pylist() == list(map(getattr(str, name), texts)), name


@pytest.mark.parametrize("method", ["find", "rfind", "count"])
def test_long_parts_are_found_among_many_false_starts(method):
    draw = random.Random(0)

    def row():
        unit = "".join(draw.choices("ab", k=draw.randrange(1, 9)))
        text = "".join(draw.choices([unit, unit * 9, "a", "b"], [9, 3, 1, 1], k=30))
        start = draw.randrange(len(text))
        return {
            "s": text,
            "p": draw.choice(["", "a"]) + text[start : start + draw.randrange(16, 50)] + draw.choice(["", "b"]),
        }

    require_agreement(f"s.{method}(p)", [row() for _ in range(3000)])


def test_a_part_is_found_at_every_distance_from_either_end():
    parts = ["b", "ab", "aba", "a" * 20 + "b" + "a" * 20]
    rows = [{"s": "a" * n + part + "a" * (300 - n), "p": part} for part in parts for n in range(301)]
    for method in ("find", "rfind"):
        require_agreement(f"s.{method}(p)", [*rows, *({"s": row["s"].replace("b", ""), "p": row["p"]} for row in rows)])


def test_a_loop_over_the_matches_of_a_long_text_is_linear():
    text = "iterate(count(s, ','), -1, lambda at: s.find(',', at + 1))"
    assert tv.evaluate(text, {"s": "é," * 50_000}, limits=tv.Limits(steps=10**6)) == 99_999


def test_none_flows_through():
    column = pa.chunked_array([["xx", "a b"], [None, "é"]])[1:]
    made = tv.evaluate(
        "(s.title(), s.find('b'), s.startswith(('a', 'b')), s.strip('a'), s.partition(' ')[2])", {"s": column}
    )
    assert [part.to_pylist() for part in made] == [
        ["A B", None, "É"],
        [2, None, -1],
        [True, None, False],
        [" b", None, "é"],
        ["b", None, ""],
    ]


PIECES = [
    "0",
    "1",
    "7",
    "00",
    "_",
    "-",
    "+",
    " ",
    "\u2003",
    "\x1c",
    "٣",
    ".",
    "e",
    "x",
    "b",
    "o",
    "f",
    "Z",
    "inf",
    "nan",
    "999",
]


@pytest.mark.parametrize("text", ["int(s)", "int(s, b)", "float(s)"])
def test_text_is_read_as_python_reads_it(text):
    draw = random.Random(text)
    texts = ["".join(parts) for size in range(4) for parts in itertools.product(PIECES, repeat=size)][::3]
    texts += ["".join(draw.choices(PIECES, [9, 9, 3, 1, 5] + [1] * 16, k=draw.randrange(8))) for _ in range(3000)]
    texts += ["0x_1f", "0x__1", "-9223372036854775808", "1_0e1_0", "-1e999", "1e-999", " -Infinity\n", "0_0", "0b1_"]
    rows = [{"s": s, "b": draw.choice([0, 0, 2, 8, 10, 16, 36, 1])} for s in texts]
    require_agreement(text, [row for row in rows if "float" in text or abs(in_python(text, row) or 0) <= 2**63])


def test_numbers_convert():
    text = "(int(x), int(-2.9), int(b), int(u) + 300, float(n), float(d), int(d), bool(x), bool(d - d), str(x))"
    inputs = {"x": -7.9, "b": True, "u": tv.Value(200, "u8"), "n": 5, "d": tv.Value("2.50", "decimal(4, 2)")}
    assert repr(tv.evaluate(text, inputs)) == repr((-7, -2, 1, 500, 5.0, 2.5, 2, True, False, "-7.9"))
    members = {"j": {"n": 2.7, "s": "1_2", "id": 2**62 + 1}}
    assert tv.evaluate("(int(j.n), int(j.s), int(j.id), float(j.s), int(j.x))", members) == (2, 12, 2**62 + 1, 12, None)
    for failing in "int('9223372036854775808')", "int('1.0')", "int(nan)", "float('1,5')":
        with pytest.raises(tv.EvalError):
            tv.evaluate(failing)
    for refused in "int(1j)", "int(b'12345678')", "str(b'a')", "int(5, 10)":
        with pytest.raises(tv.TypeMismatch):
            tv.compile(refused)


def test_the_hash_of_text_is_xxh64():
    """The values are from xxHash's own library."""
    texts = [("Grüße, " * 20)[:size] for size in (0, 1, 3, 6, 7, 23, 24, 25, 140)]
    expected = [
        0xEF46DB3751D8E999,
        0x69C9AF6156370960,
        0xEB4F586F4C288C1A,
        0x12223ACC0934C5CD,
        0xCD355263A111750A,
        0x87522D051DF2852A,
        0xA6DBA983A6785C3D,
        0x9C4775AE85F2A7CE,
        0x9A38C7516BC8FF87,
    ]
    assert tv.evaluate("hash(s)", {"s": pl.Series(texts)}).to_list() == expected
    assert [tv.evaluate("hash(b)", {"b": text.encode()}) for text in texts] == expected


def test_a_programs_own_function_comes_first():
    assert tv.evaluate("fn count(x: i64) -> i64 = x + 1; fn int(x: i64) -> i64 = 2 * x; int(count(1)).count()") == 5
    builder = tv.Builder()
    square = builder.function("square", {"x": "i64"}, "i64").define(lambda x: x + 1)
    builder.output("y", square(builder.input("n", "i64")))
    assert builder.build()(3) == 4
    with pytest.raises(AttributeError, match="hides"):
        builder.square(2)
