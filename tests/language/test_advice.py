"""Advice leads somewhere: what an error suggests compiles, and is the same thing that was asked for."""

import datetime
import re

import pytest

import tyval as tv
from tyval._language.check import functions
from tyval._language.syntax.advice import FUNCTIONS_ELSEWHERE, WORDS_ELSEWHERE

TYPES = {
    **dict.fromkeys("xyz", "f64"),
    "c": "bool",
    "n": "i64",
    "u": "u64",
    "s": "str",
    "j": "json",
    "d": "date",
    "w": "c128",
    "t": "f64[N]",
    "m": "f64[N, N]",
    "k": "i64[N]",
    "v": "vec_f64",
    "r": "f32x4",
}


def refusal(source):
    with pytest.raises(tv.Error) as caught:
        tv.compile(source, TYPES)
    return caught.value.message


def quoted(message):
    return re.findall("`([^`]+)`", message)


# A mistake, the words of its hint, and the text of someone who follows them.
HINTS = [
    ("c && c", "write `and`", "c and c"),
    ("c || c", "write `or`", "c or c"),
    ("!c", "write `not`", "not c"),
    ("a = 1; a", "`:=`", "a := 1; a"),
    ("c ? x : y", "`x if condition else y`", "x if c else y"),
    ("if c then x else y", "`x if condition else y`", "x if c else y"),
    ("$a := 1; 0", "backticks", "`$a` := 1; 0"),
    ("x +\ny", "in parentheses", "(x +\ny)"),
    ("x > 1 & y < 2", "or write `and`", "x > 1 and y < 2"),
    ("x > 1 ^ y < 2", "in parentheses", "(x > 1) ^ (y < 2)"),
    ("x is 1", "`==`", "x == 1"),
    ("x; y", "`name := ...`", "a := x; y"),
    ("output a := x; y", "`output name := ...`", "output a := x; output b := y"),
    ('"{x!a}"', "`!s`", '"{x!s}"'),
    ('"a{5}"', "double it or use single quotes", "(\"a{{5}}\", 'a{5}')"),
    (r"'\d'", "write two or put `r`", r"('\\d', r'\d')"),
    ("b'é'", r"\xNN", r"b'\xe9'"),
    ("007", "no leading zeros", "7"),
    ("match x { None => 0, _ => 1 }", "`is None`", "0 if x is None else 1"),
    ("fn twice(a: f64) -> f64 = 2 * a; np.twice(x)", "twice(...)", "fn twice(a: f64) -> f64 = 2 * a; twice(x)"),
    ("d.year()", "`d.year`", "d.year"),
    ("year(d)", "`d.year`", "d.year"),
    ("d.yaer", "did you mean 'year'", "d.year"),
    ("w.real", "`real(x)`", "real(w)"),
    ("t.size", "`size(x)`", "size(t)"),
    ("sqrt + 1", "sqrt(...)", "sqrt(x) + 1"),
    ("f32(n)", "`x as f32`", "n as f32"),
    ("n in (1)", "(x,)", "n in (1,)"),
    ("len(t)", "size(t, 0)", "size(t, 0)"),
    ("x ^ 2", "`**`", "x ** 2"),
    ("sqrt(s)", "`as`", "sqrt(s as f64)"),
    ("s + 1", "`as`", "s + 1 as str"),
    ("u + n", "`as u64` or `as i128`", "(u + n as u64, u as i128 + n)"),
    ("v + x", "vec_len, vec_first, vec_last, vec_sum or vec_mean", "vec_first(v) + vec_last(v) + vec_mean(v) + x"),
    ("sqrt(v)", "vec_sum", "sqrt(vec_sum(v) + vec_len(v))"),
    ("r + x", "reg_splat", "r + reg_splat(x as f32, f32x4)"),
    ("a: f64 := w; a", "real, imag or abs", "a: f64 := real(w) + imag(w) + abs(w); a"),
    ("a: u8 := n; a", "`as u8`", "a: u8 := n as u8; a"),
    ("a: f64[3] := x; a", "broadcast_to", "a: f64[3] := broadcast_to(x, (3,)); a"),
    ("1 if x else 2", "`x != 0`", "1 if x != 0 else 2"),
    ("t[x]", "`as i64`", "t[x as i64]"),
    ("t[j / 2]", "`as i64`", "t[(j / 2) as i64]"),
    ("x[0]", "f64[N]", "input a: f64[N]; a[0]"),
    ("sum(x)", "f64[N]", "input a: f64[N]; sum(a)"),
    ("concat(t)", "concat((a, b))", "concat((t, t))"),
    ("concat((None, t))", "`[x]`", "concat(([None], t))"),
    ("reshape(t, ())", "an index", "t[0]"),
    ("stack((m, m))[k, k, :]", "take for each axis", "take(take(stack((m, m)), k), k, axis=1)"),
    ("t[k, None]", "one after the other", "t[k][:, None]"),
    ("matmul(m, m, acc=i32)", "cast the operands", "matmul(cast(m, i8), cast(m, i8), acc=i32)"),
    ("cast(s, f32)", "`x as f32`", "s as f32"),
    ("cast(x, f16, rounding='stochastic')", "seed=1", "cast(x, f16, rounding='stochastic', seed=1)"),
    ("sum(m, axes=0)", "did you mean 'axis'", "sum(m, axis=0)"),
]


@pytest.mark.parametrize(("mistake", "words", "followed"), HINTS)
def test_following_a_hint_compiles(mistake, words, followed):
    assert words in refusal(mistake)
    assert tv.compile(followed, TYPES).outputs


@pytest.mark.parametrize("name", FUNCTIONS_ELSEWHERE)
def test_another_tools_function_gets_our_spelling(name):
    (spelling,) = quoted(refusal(f"{name.upper()}(x)"))
    assert quoted(refusal(f"x.{name}()")) == [spelling] and not functions.find(name)
    assert tv.compile(spelling, TYPES).outputs


@pytest.mark.parametrize("word", WORDS_ELSEWHERE)
def test_another_languages_constant_gets_our_spelling(word):
    (spelling,) = quoted(refusal(word.upper()))
    assert tv.compile(spelling).outputs


@pytest.mark.parametrize("owner", "xst")
def test_a_function_offered_for_a_member_takes_that_value(owner):
    offers = [offer for name in functions.names() for offer in quoted(refusal(f"{owner}.{name}"))]
    assert len(offers) > 5
    for offer in offers:
        tv.compile(offer.replace("(x)", f"({owner})"), TYPES)


@pytest.mark.parametrize(
    ("typo", "meant"),
    [("sqr", "sqrt"), ("srqt", "sqrt"), ("SUM", "sum"), ("maen", "mean"), ("flor", "floor"), ("lenn", "len"),
     ("defaultor", "default_or"), ("starts_with", "startswith"), ("reshapr", "reshape"), ("is_nan", "isnan")],
)  # fmt: skip
def test_a_typo_gets_its_fix(typo, meant):
    assert refusal(f"{typo}(x)").endswith(f"did you mean '{meant}'?")


OTHER_FUNCTIONS = """
    median mode nanmax nanmin nanstd sort argsort cumprod cummax count rank rand sinc erfc erfinv cot coth sec
    fmax fmin log3 exp10 lstrip rstrip lpad rpad selu elu silu prelu relu6 logit log_softmax conv2d floor_div gamma
    quantile diff roll split find title range zip filter reduce isinstance isclose isdigit sorted slerp pad2d
"""


def test_a_different_function_is_never_offered():
    missing = [name for name in OTHER_FUNCTIONS.split() if not functions.find(name)]
    assert {name: refusal(f"{name}(x)") for name in missing} == {name: f"unknown function '{name}'" for name in missing}


@pytest.mark.parametrize(
    "mistake",
    ["x.rolling(3)", "x.where", "x.sum", "cast(w, f32)", "sum(s)", "std(m, dim=0)", "d.century", "popcount(v)"],
)
def test_no_advice_is_better_than_wrong_advice(mistake):
    assert not re.search("did you mean|write|declare|becomes", refusal(mistake))


def test_a_builder_and_evaluate_keep_to_the_same_rule():
    with pytest.raises(AttributeError, match=r"unknown function 'mode'$"):
        tv.Builder().mode  # noqa: B018
    with pytest.raises(AttributeError, match="did you mean 'softmax'"):
        tv.Builder().sofmax  # noqa: B018
    with pytest.raises(tv.UnknownName, match="write `None`"):
        tv.evaluate("nulls == NULL", {"nulls": 1})


@pytest.mark.parametrize("unit", ["weeks", "days", "hours", "minutes", "seconds", "milliseconds", "microseconds"])
def test_a_unit_of_time_is_no_function(unit):
    spelling = quoted(refusal(f"d + {unit}(30)"))[0]
    assert tv.evaluate(spelling) == datetime.timedelta(**{unit: 30})
