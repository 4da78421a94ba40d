"""Text, bytes and numerals, against Python's own."""

import base64
import decimal
import itertools
import math
import operator
import random
import time
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from arrays import objects

import tyval as tv

ALPHABETS = ["ab", "abXY z\0", "aé€😀 ", " \t\n\x1c\x85\xa0\u2003\u3000a", "ßİΣσǅ@[`{AZaz"]


def check(source, types, rows, oracle):
    """The program agrees with the oracle on a column of all the rows, and on some of them alone."""
    program = tv.compile(source, types)
    expected = [oracle(*row) for row in rows]
    found = tv.to_python(program(*(objects(values) for values in zip(*rows, strict=True))))
    assert [(row, got) for row, got, want in zip(rows, found, expected, strict=True) if repr(got) != repr(want)] == []
    for row, want in list(zip(rows, expected, strict=True))[:: len(rows) // 100 + 1]:
        assert repr(program(*row)) == repr(want), row


def texts(kind, count, seed, longest=40):
    rng = random.Random(seed)
    made = ["".join(rng.choices(ALPHABETS[i % len(ALPHABETS)], k=rng.randint(0, longest))) for i in range(count)]
    return made if kind == "str" else [text.encode() for text in made]


def related_pairs(kind):
    """Pairs in which the second is the first, a piece of it, or nearly so."""
    rng = random.Random(1)
    for text in texts(kind, 400, 2) + texts(kind, 50, 3, longest=400):
        start, stop = sorted(rng.choices(range(len(text) + 1), k=2))
        nearly = text[:start] + text[-1:] + text[start + 1 :]
        for other in text, text[:stop], text[start:], text[start : start + 3], nearly, nearly[start:stop], text * 2:
            yield text, other


@pytest.mark.parametrize("kind", ["str", "bytes"])
@pytest.mark.parametrize(
    ("source", "oracle"),
    [
        ("s == t", operator.eq),
        ("s != t", operator.ne),
        ("s < t", operator.lt),
        ("s <= t", operator.le),
        ("s > t", operator.gt),
        ("s >= t", operator.ge),
        ("s + t", operator.add),
        ("min(s, t)", min),
        ("max(s, t)", max),
        ("contains(s, t)", operator.contains),
        ("startswith(s, t)", lambda s, t: s.startswith(t)),
        ("endswith(s, t)", lambda s, t: s.endswith(t)),
        ("len(s) - len(t)", lambda s, t: len(s) - len(t)),
    ],
)
def test_pairs(kind, source, oracle):
    check(source, {"s": kind, "t": kind}, list(related_pairs(kind)), oracle)


@pytest.mark.parametrize("name", ["lower", "upper", "strip"])
def test_case_and_space(name):
    singles = [chr(code) for code in range(0x3100)] + [chr(code) * 9 for code in range(128)]
    check(f"{name}(s)", {"s": "str"}, [(text,) for text in texts("str", 1000, 4) + singles], getattr(str, name))


@pytest.mark.parametrize("kind", ["str", "bytes"])
def test_replace(kind):
    rows = list(zip(texts(kind, 1000, 5, 200), texts(kind, 1000, 6, 2), texts(kind, 1000, 7, 4), strict=True))
    check("replace(s, old, new)", dict.fromkeys(["s", "old", "new"], kind), rows, lambda s, *rest: s.replace(*rest))


@pytest.mark.parametrize("kind", ["str", "bytes"])
def test_slices_and_indices(kind):
    ends = [-(2**63), -41, -9, -1, 0, 1, 7, 8, 9, 16, 25, 41, 2**63 - 1]
    rows = list(itertools.product(texts(kind, 25, 8), ends, ends))
    check("s[a:b]", {"s": kind, "a": "i64", "b": "i64"}, rows, lambda s, a, b: s[a:b])

    types = {"s": kind, "i": "i64"}
    check("s[i]", types, [(s, i) for s in texts(kind, 25, 9) for i in range(-len(s), len(s))], operator.getitem)
    program = tv.compile("s[i]", types)
    for text in texts(kind, 10, 10):
        for index in len(text), -len(text) - 1, -(2**63), 2**63 - 1:
            with pytest.raises(tv.EvalError):
                program(text, index)


def test_dead_rows_are_not_read():
    program = tv.compile("(s as u8) if len(s) < 3 else 0", {"s": "str"})
    assert tv.to_python(program(objects(["12", "twelve", None, "7"]))) == [12, 0, None, 7]


def test_text_respects_the_limit_on_memory():
    program = tv.compile("replace(s, '', s)", {"s": "str"}, limits=tv.Limits(memory=1 << 20))
    with pytest.raises(tv.LimitError):
        program("x" * 10_000)


def test_hexadecimal_and_base64():
    rng = random.Random(11)
    data = [rng.randbytes(size) for size in range(70)]
    check("b as str", {"b": "bytes"}, [(b,) for b in data], bytes.hex)
    check("s as bytes", {"s": "str"}, [(text,) for b in data for text in (b.hex(), b.hex().upper())], bytes.fromhex)
    check("base64_encode(b)", {"b": "bytes"}, [(b,) for b in data], lambda b: base64.b64encode(b).decode())
    check("base64_decode(s)", {"s": "str"}, [(base64.b64encode(b).decode(),) for b in data], base64.b64decode)


@pytest.mark.parametrize(
    "source",
    [
        "'abc' as bytes",
        "'0g' as bytes",
        "'é' as bytes",
        "base64_decode('YQ')",
        "base64_decode('Y===')",
        "base64_decode('====')",
        "base64_decode('YQ==YQ==')",
        "base64_decode('Y Q=')",
        "unpack_u64_be(b'1234567')",
        "format_u64(1, 3)",
        "format_f64(1.0, -1)",
        "format_f64(1.0, 10**9)",
    ],
)
def test_refused_operands(source):
    with pytest.raises(tv.EvalError):
        tv.evaluate(source)


def integers(low, high):
    rng = random.Random(12)
    near_powers = [sign * 10**power + step for power in range(39) for step in (-1, 0, 1) for sign in (1, -1)]
    drawn = [rng.randint(low, high) >> rng.randrange(high.bit_length()) for _ in range(1000)]
    return [value for value in [low, high, *near_powers, *drawn] if low <= value <= high]


def test_explicit_integer_formats():
    values = integers(0, 2**64 - 1)
    spell = {2: bin, 8: oct, 10: str, 16: hex}
    check(
        "format_u64(x, b)", {"x": "u64", "b": "i64"}, list(itertools.product(values, spell)), lambda x, b: spell[b](x)
    )
    check("pack_u64_be(x)", {"x": "u64"}, [(x,) for x in values], lambda x: x.to_bytes(8, "big"))
    check("unpack_u64_be(b)", {"b": "bytes"}, [(x.to_bytes(8, "big"),) for x in values], int.from_bytes)


@pytest.mark.parametrize("name", ["i8", "u32", "i64", "u64", "i128", "u128"])
def test_integers_as_text(name):
    bits, signed = int(name[1:]), name[0] == "i"
    low, high = -signed * 2 ** (bits - 1), 2 ** (bits - signed) - 1
    values = integers(low, high)
    check("x as str", {"x": name}, [(x,) for x in values], str)
    spellings = ["{}", " {:+}\n", "{:045}", "{}.000", "{}00e-2", "{}.E0"]
    rows = [(spelling.format(x),) for x in values for spelling in spellings]
    check(f"s as {name}", {"s": "str"}, rows, lambda s: int(Fraction(Decimal(s))))
    for outside in low - 1, high + 1, high * 10, "1e39", "1e99999999999999999999", "9" * 10_000, "1.5", "1e-1", "nan":
        with pytest.raises(tv.ConversionError):
            tv.convert(str(outside), name)


def test_extreme_spellings():
    assert tv.convert("0e99999999999999999999999", "u8") == tv.convert("-0", "u8") == 0
    assert tv.convert("0." + "0" * 100_000 + "25e100002", "u8") == 25
    assert tv.convert("1" + "0" * 100_000 + "e-100000", "f64") == 1.0
    assert tv.convert("1e-99999999999999999999999", "f64") == 0.0


@pytest.mark.parametrize("target", ["i64", "u128", "f64", "f32"])
def test_only_numerals_parse(target):
    rng = random.Random(13)
    samples = ["", " ", ".", "-", "-.", "+-1", "1e", "e1", "1_000", "0x10", "\u0661", "1\0", "1 2", "in", "nan(1)"]
    for size in range(1, 24):
        for position, intruder in itertools.product(range(size), "/:,x\0é"):
            for digits in "".join(rng.choices("0123456789", k=size)), "0." + "1" * size, "123." + "4" * size:
                samples.append(digits[:position] + intruder + digits[position + 1 :])
    samples += [f"{'1' * a}.{'2' * b}.{'3' * c}" for a, b, c in itertools.product(range(10), repeat=3)]
    result = tv.compile(f"s as {target}", {"s": "str"}).run({"s": objects(samples)}, errors="none")
    assert objects(samples)[~result.failed].tolist() == []


def test_bools():
    rows = [(text,) for text in ("true", "TRUE", " True ", "1", "false", "fAlSe", "0\n")]
    check("s as bool", {"s": "str"}, rows, lambda s: s.strip().lower() in ("true", "1"))
    check("b as str", {"b": "bool"}, [(True,), (False,)], lambda b: str(b).lower())
    for text in "", "yes", "2", "01", "truee":
        with pytest.raises(tv.ConversionError):
            tv.convert(text, "bool")


def doubles():
    rng = np.random.default_rng(14)
    return [
        *rng.integers(0, 2**64, 10_000, np.uint64).view(np.float64).tolist(),
        *rng.random(3000).tolist(),
        *(rng.integers(-(10**9), 10**9, 3000) / 10.0 ** rng.integers(0, 9, 3000)).tolist(),
        *(2.0**power for power in range(-1074, 1024)),
        *(float(f"1e{power}") for power in range(-323, 309)),
        *(5e-324 * count for count in range(100)),
        *(-0.0, math.inf, -math.inf, math.nan, 1.7976931348623157e308),
    ]


def test_f64_as_text():
    assert tv.to_python(tv.convert(np.array(doubles()), "str")) == [repr(x) for x in doubles()]
    assert [tv.convert(x, "str") for x in doubles()[::97]] == [repr(x) for x in doubles()[::97]]


def test_fixed_precision():
    rng = random.Random(15)
    rows = [(x, rng.randrange(24)) for x in doubles()[9000:]] + [(n / 32, p) for n in range(-70, 70) for p in range(6)]
    check("format_f64(x, p)", {"x": "f64", "p": "i64"}, [*rows, (5e-324, 1074)], lambda x, p: f"{x:.{p}f}")


def around_midpoints(values, neighbours):
    """Numerals on the boundary between two floats, and barely on either side of it."""
    with decimal.localcontext(prec=2000):
        for value, neighbour in zip(values, neighbours, strict=True):
            middle = (Decimal(value) + Decimal(neighbour)) / 2
            yield from (str(middle * (1 + Decimal(nudge))) for nudge in ("0", "1e-25", "-1e-25", "1e-900", "-1e-900"))


def test_text_as_f64():
    rng = random.Random(16)
    hard = [x for x in doubles()[::40] if math.isfinite(x)] + [rng.uniform(2**50, 2**64) for _ in range(300)]
    samples = [
        *map(repr, doubles()),
        *(f"{rng.randrange(10 ** rng.randint(1, 25))}e{rng.randint(-360, 280)}" for _ in range(10_000)),
        *(f"{'7' * whole}.{'0' * zeros}{'9' * rest}" for whole, zeros, rest in np.ndindex(10, 4, 22) if whole + rest),
        *around_midpoints(hard, [math.nextafter(x, 0) for x in hard]),
        *(" +1.5\t", "-Infinity", "NaN", "1.7976931348623158e308", "2.4703282292062328e-324"),
    ]
    check("s as f64", {"s": "str"}, [(text,) for text in samples], float)
    for text in "1.7976931348623159e308", "-1e309", "1e99999999999999999999":
        with pytest.raises(tv.ConversionError):
            tv.convert(text, "f64")


@pytest.mark.parametrize("target", ["f16", "f32"])
def test_text_rounds_once_to_a_narrow_float(target):
    dtype = tv.Type(target).dtype
    low = np.abs(np.random.default_rng(17).normal(0, 100, 200)).astype(dtype)
    high = np.nextafter(low, dtype.type("inf"))
    even = np.where(low.view(f"u{dtype.itemsize}") % 2, high, low)
    found = tv.convert(objects(list(around_midpoints(low.tolist(), high.tolist()))), target, source="str")
    assert found.tolist() == np.stack([even, high, low, high, low], axis=1).ravel().tolist()


def test_parsing_reports_flags():
    exact = ["0.5", "12.25", "1e22", "9007199254740992", "0.000244140625", "0e999", str(Decimal.from_float(5e-324))]
    inexact = ["0.1", "1e23", "9007199254740993", "0.5" + "0" * 30 + "1", "123456.789012"]
    program = tv.compile("s as f64", {"s": "str"})
    assert not program.run({"s": objects(exact)}).status
    assert {program.run({"s": text}).status for text in inexact} == {tv.Status.INEXACT}
    assert program.run({"s": objects(["0.1", "1e-320"])}).status == tv.Status.INEXACT | tv.Status.UNDERFLOW
    assert tv.compile("s as f16", {"s": "str"}).run({"s": "2049"}).status == tv.Status.INEXACT


def test_f16_and_f32_as_text():
    rng = np.random.default_rng(18)
    singles = np.r_[rng.integers(0, 2**32, 10_000, np.uint32), np.arange(255, dtype=np.uint32) << 23].view(np.float32)
    for values in np.arange(2**16, dtype=np.uint16).view(np.float16), singles:
        expected = [repr(float(np.format_float_scientific(x, unique=True))) for x in values]
        assert tv.to_python(tv.convert(values, "str")) == expected


@pytest.mark.parametrize("name", ["bf16", "f8e4m3fn", "f8e5m2", "f8e3m4", "f8e4m3fnuz", "f6e3m2fn", "f4e2m1fn"])
def test_narrow_floats_take_the_fewest_digits(name):
    dtype = tv.Type(name).dtype
    codes = np.arange(2 ** (tv.Type(name).bits - 1), dtype=f"u{dtype.itemsize}").view(dtype)
    values = [x for x in codes.astype(np.float32).tolist() if math.isfinite(x)]
    spelled = tv.to_python(tv.convert(codes[: len(values)], "str"))
    values.append(2 * values[-1] - values[-2])
    for code in range(1, len(spelled), 1 + len(spelled) // 1000):
        below, value, above = map(Fraction, values[code - 1 : code + 2])
        low, high = (below + value) / 2, (value + above) / 2
        for digits in itertools.count(1):
            roundings = decimal.ROUND_FLOOR, decimal.ROUND_CEILING
            near = [Fraction(decimal.Context(digits, way).create_decimal(values[code])) for way in roundings]
            if fitting := [x for x in near if low < x < high or (code % 2 == 0 and x in (low, high))]:
                break
        assert Fraction(spelled[code]) in fitting
        assert abs(Fraction(spelled[code]) - value) == min(abs(x - value) for x in fitting)


def test_complex_numbers():
    parts = [0.0, -0.0, 1.0, -2.5, 1e16, -1.2345678901234567e-300, math.inf, math.nan]
    values = [complex(*pair) for pair in itertools.product(parts, parts)]
    check("z as str", {"z": "c128"}, [(z,) for z in values], repr)
    samples = [*map(repr, values), "1", "j", "-J", "1+j", " ( 1e+3-2e-3j ) "]
    check("s as c128", {"s": "str"}, [(text,) for text in samples], complex)
    assert tv.convert(np.complex64(0.1 + 0.2j), "str", source="c64") == "(0.1+0.2j)"
    for text in "", "()", "1+2", "1 +2j", "1+2jj", "(1j", "1j+2", "1++2j", "1e39j":
        with pytest.raises(tv.ConversionError):
            tv.convert(text, "c64")


def long_text(alphabet, length, seed=0):
    return "".join(random.Random(seed).choices(alphabet, k=length))


@pytest.mark.parametrize("alphabet", ["ab", "aé€😀", "😀😁", "a" * 300 + "é"], ids=["ascii", "mixed", "wide", "sparse"])
@pytest.mark.parametrize("length", [129, 640, 1500])
def test_places_in_long_text(alphabet, length):
    text, places = long_text(alphabet, length), range(-length - 9, length + 9)
    body = (
        '"{s[i:i + 2]}|{len(s[i:])}|{s[150:-7][i:][:1]}|{s[:i][-200:][:1]}|{s[i] if -len(s) <= i < len(s) else s[:0]},"'
    )
    wanted = [
        f"{text[i : i + 2]}|{len(text[i:])}|{text[150:-7][i:][:1]}|{text[:i][-200:][:1]}|"
        f"{text[i] if -length <= i < length else ''},"
        for i in places
    ]
    inputs = {"s": text, "places": np.array(places)}
    assert tv.evaluate(f"fold(places, '', lambda made, i: made + {body})", inputs) == "".join(wanted)
    assert tv.evaluate(f"map(places, lambda i: {body})", inputs).tolist() == wanted


def test_a_new_text_at_an_old_address_gets_a_new_index():
    # The texts have one size in bytes, and each is gone before the next but one is made.
    source = """
    fn probe(t: str) -> i64 = len(t) + len(t) + len(t) + len(t[300:]) + len(t[:-300])
    fold(arange(200), 0, lambda total, k: total * 3 % 1000003 + probe(wide[:k] + narrow[2 * k:]))
    """
    wanted = 0
    for k in range(200):
        wanted = wanted * 3 % 1000003 + 5 * (1000 - k) - 600
    assert tv.evaluate(source, {"wide": "é" * 200, "narrow": "a" * 1000}) == wanted
    rows = ["é" * k + "a" * (1000 - 2 * k) for k in range(200)]
    by_rows = tv.compile("iterate(4, 0, lambda total: total + len(s[total % 2:]) * 2)", {"s": "str"})
    assert by_rows(np.array(rows)).tolist() == [8 * len(row) for row in rows]


def test_more_long_texts_than_are_indexed_at_once():
    given = {f"s{k}": long_text("aé€", 700, k) for k in range(11)}
    source = f"fold(arange(700), '', lambda made, i: made + {' + '.join(f'{name}[i]' for name in given)})"
    assert tv.evaluate(source, given) == "".join(map("".join, zip(*given.values(), strict=True)))


def test_an_index_does_not_keep_its_text():
    source = "fold(arange(20), 0, lambda total, k: total + len((s + (k as str))[200:][:1]))"
    assert tv.evaluate(source, {"s": "é" * 500_000}, limits=tv.Limits(memory=4_500_000)) == 20


WALKS = {
    "forward": "fold(arange(len(s)), 0, lambda n, i: n + (s[i] == 'a'))",
    "backward": "fold(arange(len(s)), 0, lambda n, i: n + (s[-1 - i] == 'a'))",
    "from both ends": "fold(arange(len(s)), 0, lambda n, i: n + (s[i] + s[len(s) - 1 - i] < 'b'))",
    "scattered": "fold(arange(len(s)), 0, lambda n, i: n + (s[i * 7919 % len(s)] == 'a'))",
    "slices": "fold(arange(len(s)), 0, lambda n, i: n + (substr(s, i, i + 1) == 'a'))",
    "recursion": "fn f(t: str, i: i64, n: i64) -> i64 = f(t, i+1, n + (t[i] == 'a')) if i < len(t) else n; f(s, 0, 0)",
    "the rest": "fn go(t: str, n: i64) -> i64 = n if len(t) == 0 else go(t[1:], n + (t[0] == 'a')); go(s, 0)",
    "a tensor of places": "sum(map(arange(len(s)), lambda i: s[i] == 'a'))",
}


def growth(program, alphabet, wanted):
    """How much longer twenty times the length takes; 400 times if it is quadratic."""

    def seconds(text):
        started = time.process_time()
        assert program(text) == wanted(text)
        return time.process_time() - started

    tv.set_num_threads(1)
    short, long = (min(map(seconds, [long_text(alphabet, length)] * 3)) for length in (5_000, 100_000))
    return long / short


@pytest.mark.parametrize("alphabet", ["ab", "aé€😀"], ids=["ascii", "mixed"])
@pytest.mark.parametrize("walk", WALKS)
@pytest.mark.posix
def test_a_loop_over_text_is_linear(walk, alphabet):
    assert growth(tv.compile(WALKS[walk], {"s": "str"}), alphabet, lambda text: text.count("a")) < 80


@pytest.mark.posix
def test_a_native_loop_that_asks_for_the_length_is_linear():
    pytest.importorskip("llvmlite")
    source = "fn go(t: str, i: i64) -> i64 = i if i == len(t) else go(t, i + 1); go(s, 0)"
    program = tv.compile(source, {"s": "str"}, engine="native")
    assert growth(program, "aé", len) < 80
    assert "native code" in program.explain()


@pytest.mark.parametrize("walk", [walk for walk in WALKS if walk != "the rest"])
def test_the_steps_of_a_loop_over_text_are_linear(walk):
    text = long_text("aé€😀", 50_000)
    assert tv.compile(WALKS[walk], {"s": "str"}, limits=tv.Limits(steps=20 * len(text)))(text) == text.count("a")


@pytest.mark.parametrize("use", ["len({})", "len({}[40000])", "len({}[-40000:-39999])"])
def test_walks_that_no_index_spares_are_paid_for(use):
    given = {f"s{k}": "é" * (50_000 + k) for k in range(9)}
    # Nine texts push each other out, so each of the 900 walks takes microseconds.
    body = " + ".join(use.format(f"({name} if i >= 0 else '')") for name in given)
    with pytest.raises(tv.LimitError, match="steps"):
        tv.evaluate(f"fold(arange(100), 0, lambda n, i: n + {body})", given, limits=tv.Limits(steps=30_000))
