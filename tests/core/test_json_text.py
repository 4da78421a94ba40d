"""Members of JSON text in columns, which are read where they lie, against Python's decoder and single calls."""

import json
import random

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import tyval as tv

SCALARS = [
    "null", "true", "false", "0", "-0", "3", "-12", "4.0", "2.5", "-0.0", "1E+2", "1e-400", "0.1e99", "1e300", "1e999",
    "9007199254740993", "-9223372036854775808", "18446744073709551615", "1" + "0" * 40, "7" * 5000,
    "0.12345678901234567890123", '""', '"x"', '"2024-02-29"', '"é😀 and more than sixteen bytes"', r'"\u0078"',
    r'"a\"\\\/\b\f\n\r\t\u0000"', r'"\u00e9\u20ac\ud83d\uDE00"', r'"\ud83d"', r'"\ude00\ud83d"', '"[{1e999"',
]  # fmt: skip
KEYS = ['"a"', '"b"', '"a"', '"b"', r'"\u0061"', '"ab"', '""', '"é"', r'"\u00e9"', r'"\ud800"', '"raw"']
FLAWS = ["", ",", ":", "]", "}", "[", "{", '"', "\\", "\x1f", "\x0b", "0", "-", ".", "e", "NaN", "nul", r"\u12", "é"]


def value(rng, depth):
    def spaced(text):
        return rng.choice(["", "", " ", "\n\t\r "]) + text + rng.choice(["", "", "", " "])

    if rng.random() < [1, 0.5, 0.2, 0.05][depth]:
        return spaced(rng.choice(SCALARS[:9] if rng.random() < 0.5 else SCALARS))
    members = [value(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    if rng.random() < 0.25:
        return spaced(f"[{spaced(','.join(members))}]")
    return spaced("{" + spaced(",".join(f"{spaced(rng.choice(KEYS))}:{member}" for member in members)) + "}")


def documents(seed, count):
    rng = random.Random(seed)
    made = [f'{{"a":{{"b":{scalar}}}}}' for scalar in SCALARS] + SCALARS + ["", " ", "{", '{"a":"}', '{"a":1}}']
    made += [
        '{"a":{"b":1},"c":' + "[" * depth + "]" * closed + "}" for depth in (64, 70, 499, 500) for closed in (1, depth)
    ]
    made += ['{"a":{"b":1},"a":2}', '{"a":{"b":1,"b":5}}', '{"a":{"b":1},"' + r"\n" * 300 + '":1}']
    for _ in range(count):
        text = value(rng, 3)
        at = rng.randrange(len(text))
        made.append(text[:at] + rng.choice(FLAWS) + text[at + rng.randint(0, 1) :] if rng.random() < 0.25 else text)
    return [None if rng.random() < 0.03 else text for text in made]


RULES = [
    "j.a.b > 3", "j.a.b == 2.5", "j.a.b <= 2**64", "j.a.b * 2", "j.a.b == 'x'", "not j.a.b", "j.a.b is None",
    "j.a.b as i64", "j.a.b as u8", "j.a.b as f32", "j.a.b as str", "j.a.b as decimal(38, 20)", "j.a.b as date",
    "j.a.b in (0, 2.5, 9007199254740993)", "j.a.b in ('x', '')", "j.a", "len(j.a)", "j.a == j.b", "j['é']", "j[''].a",
    "j.a[0]", "j[1].a", "j[0]", "j.a[-1]", "j.raw", "default_or(j.a.a, j.b)", "len(j) + j.a",
    "j.a.b > 0 if j.b is None else j.a.a is None", "j is None", "j.a + j.b", "n: i32 := j.a.b; n", "j.a[1:]",
]  # fmt: skip


def single(program, text):
    try:
        result = program.run({"j": text})
    except tv.EvalError as error:
        return None, error.message, tv.Status(0)
    return result.outputs["result"], None, result.status


@pytest.mark.parametrize("rule", RULES)
def test_a_column_gives_what_single_calls_do(rule, count=250):
    texts = documents(rule, count)
    program = tv.compile(rule, {"j": "json"})
    values, errors, flags = zip(*(single(program, text) for text in texts), strict=True)
    result = program.run({"j": pl.Series(["{}", *texts])[1:]}, errors="none")
    assert result.outputs["result"].to_list() == list(values)
    assert result.failed.tolist() == [error is not None for error in errors]
    assert result.status == np.bitwise_or.reduce(np.array(flags, object))
    for at in [at for at, error in enumerate(errors) if error][:5]:
        with pytest.raises(tv.EvalError) as caught:
            program(pl.Series([None, texts[at]], dtype=pl.String))
        assert (caught.value.index, errors[at] in caught.value.message) == ((1,), True)
    # A row that fails may send its neighbours the slow way, so each is also run with none.
    for text, wanted, error in zip(texts, values, errors, strict=True):
        assert error or repr(program(pl.Series([text], dtype=pl.String)).to_list()) == repr([tv.to_python(wanted)]), (
            text
        )


@pytest.mark.slow
@pytest.mark.parametrize("rule", RULES)
def test_many_more(rule):
    test_a_column_gives_what_single_calls_do(rule, 5000)


ORDERS = [
    {"id": n, "to": {"land": "DE" if n % 3 else "Ö\n", "zip": n / 4}, "items": [{"n": n % 7}]} for n in range(3000)
]


@pytest.mark.parametrize(
    "layout",
    [
        lambda texts: pa.chunked_array([pa.array(["", *texts[:1001]])[1:], pa.array(texts[1001:])]),
        lambda texts: pa.array(texts, pa.large_string()),
        lambda texts: pa.array(texts).dictionary_encode(),
        lambda texts: np.array(texts, np.dtypes.StringDType(na_object=None)),
    ],
)
def test_every_layout_is_scanned(layout):
    """Making objects of these documents would take more steps than the limit leaves."""
    texts = [None if at % 11 == 0 else json.dumps(order) for at, order in enumerate(ORDERS)]
    rule = "(doc as json).to.zip + json_get((doc as json).items, 0).n if (doc as json).to.land == 'Ö\\n' else -1"
    wanted = [
        text and (order["to"]["zip"] + order["items"][0]["n"] if order["to"]["land"] == "Ö\n" else -1)
        for text, order in zip(texts, ORDERS, strict=True)
    ]
    assert tv.to_python(tv.evaluate(rule, {"doc": layout(texts)}, limits=tv.Limits(steps=60_000))) == wanted


def test_scanning_counts_against_the_limits():
    texts = pa.array(['{"a": 1, "b": "' + "x" * 10**6 + '"}'] * 20)
    with pytest.raises(tv.LimitError):
        tv.compile("j.a > 0", {"j": "json"}, limits=tv.Limits(steps=100_000))(texts)


@pytest.mark.parametrize(
    "rule",
    [
        "(s as json).a.b > 0 or (s as json).b is None",
        "((s as json).a if len(s) % 2 > 0 else None, (s as json).b if len(s) % 3 > 0 else None)[1]",
        "(s as json).a is None and len(s as json) > 0",
    ],
)
def test_a_document_that_is_converted_twice(rule):
    texts, program = documents(rule, 300), tv.compile(f"s := j; {rule}", {"j": "str"})
    values, errors, _ = zip(*(single(program, text) for text in texts), strict=True)
    result = program.run({"j": pl.Series(texts)}, errors="none")
    assert (result.outputs["result"].to_list(), result.failed.tolist()) == (list(values), list(map(bool, errors)))
