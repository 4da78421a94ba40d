"""Regular expressions give what Python's `re` gives, in linear time, and refuse the rest by name."""

import pickle
import random
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from oracles.patterns import ALPHABETS, answers, compiled, draw_pattern, draw_texts, every_group

import tyval as tv

EVERYTHING = "(matches(s, p), extract(s, p, g), regex_replace(s, p, new), extract_all(s, p, g))"
SEARCH = tv.compile(EVERYTHING, {"s": "str", "p": "str", "g": "i64", "new": "str"})


def check(pattern, texts):
    """Text by text, and then as a column, which finds the states made."""
    expression = compiled(pattern)
    wanted = [answers(expression, text) for text in texts]
    others = pattern, expression.groups, every_group(expression)
    assert [SEARCH(text, *others) for text in texts] == wanted, pattern
    columns = SEARCH(pl.Series(texts), *others)
    assert list(zip(*[column.to_list() for column in columns], strict=True)) == wanted, pattern


def check_random(seeds):
    for seed in seeds:
        rng = random.Random(seed)
        alphabet = rng.choice(ALPHABETS)
        pattern, texts = draw_pattern(rng, alphabet), draw_texts(rng, alphabet, 24)
        check(pattern, texts)
        # Of a long text, `extract` reads only as much as it needs.
        if not re.search(r"\.|\[\^|\\[WDS]", pattern):
            check(pattern, [text + "#" * 255 + rng.choice(texts) for text in texts[:4]])


def test_random_patterns():
    check_random(range(300))


@pytest.mark.slow
def test_many_random_patterns():
    # `re` itself does not finish that one.
    check_random(seed for seed in range(300, 20_000) if seed != 15_265)


@pytest.mark.parametrize(
    "pattern",
    [
        r"(\d{5})", r"(?i)^(STRA\w+)", "(a|ab)(c|bcd)", r"\b(é+?)", r"@([^.]*)\.", "", "(a*)*", "(a*)+", "(|a)+",
        "(?:(a)|b)*", "(a?){2,3}", "((a*)(b*))*", "|a", "a*?", "$", "d$\n", r"d\Z", "(?m)^|$", r"\B", "(?P<name>b)+",
        "(?x) a \\  b # c\n | [ ]", "a(?#note)*", "a{,}", "a{}", "a{1", "a{1,2,}", "[]a]", "[^]a]", "[a-]",
        r"\x61\u00e9?\U00000062?", r"\N{LATIN SMALL LETTER E WITH ACUTE}", r"\141|\0", r"[\141-\143]",
        r"(?a)\w+(?u:\w)", r"(?i)(?-i:a)B", "(?s)d.", "(?i)(?m)^A", "(a|)*?b", r"[\w-]", r"[\b]", r"\é", "(?:^)*a",
    ],
)  # fmt: skip
def test_the_syntax(pattern):
    texts = [
        "D-10115 Berlin",
        "straße",
        "abcd",
        "x éé",
        "ann@example.org",
        "",
        "aab",
        "abcd\n",
        "a b]",
        "a{1,2,}a{}\b\0",
    ]
    check(pattern, texts * 2)


def test_classes_over_all_of_unicode():
    text = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x32000), sys.maxunicode]))
    for pattern in r"\w", r"\d", r"\s", r"[^\W\d]", r"(?a)\W", r"\b", r"(?i)[a-z\xb5-\u0500]", r"(?i)[^\u1c80-\ufb06]":
        assert SEARCH(text, pattern, 0, "-")[2] == re.sub(pattern, "-", text)


def test_each_character_in_any_case():
    cased = "".join(c for c in map(chr, range(0x20000)) if c.lower() != c or c.upper() != c)
    # Those with a case of several characters, or with more than two cases.
    odd = [c for c in cased if len(c.upper() + c.lower()) > 2 or c not in (c.upper().lower(), c.lower().upper())]
    for character in odd + list(cased[::40]):
        assert SEARCH(cased, f"(?i){character}", 0, "")[2] == re.sub(f"(?i){character}", "", cased)


@pytest.mark.parametrize("pattern", [r"(\w+) ", "(?s)^(.*)é", r"(é|😀)*\b", "(?m)([ab]*)$", "(a.{9})b", "(b)\n$", "()"])
def test_long_texts_and_columns_of_many_lengths(pattern):
    rng = random.Random(0)
    check(pattern, [*draw_texts(rng, "ab é😀\n", 4, 9000), "é" * 3000, *draw_texts(rng, "aab \n", 2500, 40)])
    check(pattern, ["".join(rng.choices("ab ", k=size)) for size in range(250, 260) for _ in range(9)])


@pytest.mark.parametrize("pattern", ["q", "(?i)Qé", "x0123456789abcdefq", r"\d(?:zq)+\b!", "(?i:z)[@`]"])
def test_a_literal_at_every_place(pattern):
    literal = ["q", "Qé", "x0123456789abcdefq", "1zqzq!", "Z`"]
    texts = [" " * before + word + "." * after for word in literal for before in range(100) for after in (0, 1, 20)]
    check(pattern, texts + [text[:-1] for text in texts])


@pytest.mark.parametrize("pattern", ["a[ab]{17}(c)", "(c)[ab]{17}a", "([ab]{17})a[ab]*?b"])
def test_patterns_with_more_states_than_there_is_room_for(pattern):
    rng = random.Random(1)
    check(pattern, ["".join(rng.choices("ab", k=150_000)) + tail for tail in ("", "a" * 18 + "c" + "a" * 18)])


@pytest.mark.parametrize("pattern", ["^(a+)+$", "(a|aa)*b", "(a*)*b|a", "(.*){20}b", "a.*b|a"])
def test_time_is_linear(pattern):
    program = tv.compile(EVERYTHING, SEARCH.inputs, limits=tv.Limits(steps=400_000))
    is_found = pattern.endswith("|a")
    wanted = is_found, "a" if is_found else None, "-a"[not is_found] * 100_000 + "!", ["a"] * 100_000 * is_found
    assert program("a" * 100_000 + "!", pattern, 0, "-") == wanted


@pytest.mark.parametrize("new", [r"\2\1", r"\g<last>\g<0>", r"\n\\\-\é", r"\0\07\101", r"\g<1>0", "", "é" * 99])
def test_replacements(new):
    pattern, text = r"(\w)(?P<last>\d)?", "a1 b é2"
    assert SEARCH(text, pattern, 0, new)[2] == re.sub(pattern, new, text)


@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_constants_names_and_none(engine):
    source = r"(matches(s, '\\d'), extract(s, '(?P<n>\\d+)|x', group='n'), regex_replace(s, '\\d', '#'))"
    program = tv.compile(source, {"s": "str"}, engine=engine)
    texts = ["a12", None, "x", ""]
    wanted = [(True, "12", "a##"), (None, None, None), (False, None, "x"), (False, None, "")]
    for each in program, pickle.loads(pickle.dumps(program)), tv.compile(program.to_source()):
        assert list(map(each, texts)) == wanted
        assert list(zip(*each(pl.Series(texts)), strict=True)) == wanted
        assert [program.specialize({"s": text}).program() for text in texts] == wanted
    assert tv.evaluate("extract(t, '(b+)')", {"t": np.array([["abb", "c"]])}).tolist() == [["bb", None]]
    assert tv.evaluate("(matches('a', None), extract('a', '(b)'), extract('a', '()'))") == (None, None, "")


@pytest.mark.parametrize("engine", ["interpreter", "native"])
@pytest.mark.parametrize("pattern", ["[0-9]+", "([a-z])[0-9]", "(a)|b", "", "z"])
def test_all_matches_are_those_of_findall(pattern, engine):
    program = tv.compile(f"extract_all(s, '{pattern}')", {"s": "str"}, engine=engine)
    texts = ["a12 b3", None, "", "é", "b4 and a long tail of 56 78 90 12 34"] * 9
    wanted = [None if text is None else re.findall(pattern, text) for text in texts]
    for each in program, pickle.loads(pickle.dumps(program)), tv.compile(program.to_source()):
        assert list(map(each, texts)) == wanted
        assert each(pl.Series(texts)).to_list() == wanted
    assert [program.specialize({"s": text}).program() for text in texts[:5]] == wanted[:5]


def test_all_matches_are_a_list_like_any_other():
    source = "sum(int(n) for n in extract_all(s, '[a-z](?P<n>[0-9]+)', group='n'))"
    assert tv.evaluate(source, {"s": "a12 7 b3"}) == 15
    assert tv.evaluate(source, pl.DataFrame({"s": ["a12 7 b3", "", None]})).to_list() == [15, 0, None]


def test_a_column_of_patterns_fails_by_row():
    frame = pl.DataFrame({"s": ["ab", "ab", "ab", "ab"], "p": ["b$", "(", None, "^b"]})
    program = tv.compile("matches(s, p)", {"s": "str", "p": "str"})
    assert program.run(frame, errors="none").outputs["result"].to_list() == [True, None, None, False]
    with pytest.raises(tv.EvalError, match=r"position 0 of the pattern '\(': this `\(` is not closed \(at row 1\)"):
        program.run(frame)


@pytest.mark.parametrize(
    "pattern, position, words",
    [
        (r"(a)\1", 3, "back-reference"), ("(?P<a>.)(?P=a)", 8, "back-reference"), ("a(?=b)", 1, "look-ahead"),
        ("(?!b)", 0, "look-ahead"), ("(?<=a)", 0, "look-behind"), ("(?<!a)", 0, "look-behind"), ("(?>a)", 0, "atomic"),
        ("(a)(?(1)b)", 3, "conditional"), ("ab*+", 2, "possessive"), ("a**", 2, "repeated"), ("^*", 1, "repeated"),
        ("a)", 1, "closes nothing"), ("a[b", 1, "not closed"), ("[z-a]", 1, "range"), (r"[\d-z]", 1, "range"),
        (r"a\p{L}", 1, "escape"), ("a\\", 1, "backslash"), (r"\x4", 0, "escape"), (r"\N{NO SUCH}", 0, "named"),
        ("a{3,2}", 1, "order"), ("a(?i)", 1, "start"), ("(?L)", 0, "flags"), ("(?au)", 0, "contradict"),
        ("(?<name>a)", 0, "P<name>"), ("(?P<a>)(?P<a>)", 7, "identifier"), ("(?#", 0, "comment"),
    ],
)  # fmt: skip
def test_a_bad_pattern_is_refused_with_its_place(pattern, position, words):
    message = f"at position {position} of the pattern .*{words}"
    with pytest.raises(tv.ParseError, match=message) as caught:
        tv.compile(f"regex_replace(s, {pattern!r}, s)", {"s": "str"})
    assert caught.value.column == 18
    with pytest.raises(tv.EvalError, match=message):
        SEARCH("", pattern, 0, "")


@pytest.mark.parametrize(
    "source, message",
    [
        ("extract(s, 'a')", "no group 1: it has 0 groups, and group 0 is the whole match"),
        ("extract(s, '(a)', -1)", "no group -1"),
        ("extract(s, '(?P<year>a)', 'yaer')", r"no group 'yaer': its names are \['year'\]"),
        (r"regex_replace(s, '(a)', 'x\\2')", "position 1 of the replacement .* no group 2"),
        (r"regex_replace(s, 'a', '\\d')", "not a valid escape"),
        (r"regex_replace(s, 'a', '\\g<0')", "not a valid escape"),
    ],
)
def test_a_bad_group_or_replacement_is_refused(source, message):
    with pytest.raises(tv.ParseError, match=message):
        tv.compile(source, {"s": "str"})


@pytest.mark.parametrize("static", [{"p": "("}, {"p": "a", "g": 1}, {"p": "a", "new": "\\"}])
def test_a_specialized_fault_waits_until_it_is_reached(static):
    residual = SEARCH.specialize(static).program
    inputs = {name: {"s": "a", "g": 0, "new": ""}[name] for name in residual.inputs if name not in static}
    with pytest.raises(tv.EvalError, match=r"pattern|replacement"):
        pickle.loads(pickle.dumps(residual))(**inputs)


def test_a_specialized_pattern_is_written_plainly():
    assert "matches(s, 'a+')" in SEARCH.specialize({"p": "a+"}).program.to_source()


def test_large_patterns_are_bounded():
    for pattern, field in ("(a{999}){999}", "source_bytes"), ("(" * 101 + ")" * 101, "nesting"):
        with pytest.raises(tv.LimitError) as caught:
            SEARCH("", pattern, 0, "")
        assert caught.value.field == field
    assert SEARCH("b", "(a|c" * 100 + ")*" * 100, 0, "-") == (True, "", "-b-", ["", ""])
    with pytest.raises(tv.LimitError, match="steps"):
        tv.evaluate("matches('a', p)", {"p": "b{20001}"}, limits=tv.Limits(steps=10_000))


def test_threads_share_a_pattern():
    pattern = "(a[ab]{8})b "
    texts = draw_texts(random.Random(2), "aabb ", 20_000, 30)
    wanted = [(found := re.search(pattern, text)) and found[1] for text in texts]
    column = pl.Series(texts)
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: SEARCH(column, pattern, 1, "")[1].to_list() == wanted, range(8)))
