"""Format specifications, against Python's own on seeded random ones."""

import math
import random
import re
import struct
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import polars as pl
import pyarrow as pa
import pytest

import tyval as tv


def a_spec(draw, types):
    def maybe(chance, choices):
        return str(draw.choice(choices)) if draw.random() < chance else ""

    align = maybe(0.4, "<>^=")
    flags = maybe(0.3, "+- ") + maybe(0.1, "z") + maybe(0.2, "#") + maybe(0.3, "0")
    precision = maybe(0.5, [f".{digits}" for digits in (0, 0, 1, 2, 2, 3, 5, 9, 16, 17, 30, 400, "")])
    size = maybe(0.6, range(24)) + maybe(0.3, ",_") + precision
    return (align and maybe(0.6, "0*é😀<x")) + align + flags + size + maybe(0.8, types) + maybe(0.01, "f\0")


def a_float(draw):
    special = [
        0.0,
        math.inf,
        math.nan,
        0.5,
        2.5,
        0.125,
        999.9995,
        1e16,
        1e15,
        1e-4,
        1e-5,
        5e-324,
        1.797e308,
        9.5,
        100.0,
    ]
    any_bits = struct.unpack("d", draw.randbytes(8))[0]
    rounded = round(draw.random(), draw.randrange(6)) * 10 ** draw.randrange(-7, 20)
    return draw.choice([1, -1]) * draw.choice([draw.choice(special), any_bits, rounded, rounded])


def a_decimal(scale):
    def make(draw):
        units = draw.choice(
            [0, 5, 25, 995, 10 ** min(scale, 37), draw.randrange(10 ** draw.randrange(1, 19)), 10**38 - 1]
        )
        return Decimal(f"{draw.choice([units, -units])}e-{scale}")

    return make


KINDS = {
    "f64": (a_float, pa.float64(), "eEfFgG%nd"),
    "i64": (
        lambda draw: draw.choice([0, 65, 0x1F600, -(2**63), draw.randrange(-(2**40), 2**40) >> draw.randrange(40)]),
        pa.int64(),
        "ddbboxXcnefg%s",
    ),
    "u8": (lambda draw: draw.randrange(256), pa.uint8(), "dxcf"),
    "str": (lambda draw: "aé語😀 text"[: draw.randrange(10)], pa.string(), "sssd"),
    **{f"decimal(38, {scale})": (a_decimal(scale), pa.decimal128(38, scale), "eEfFgG%n") for scale in (0, 2, 9, 38)},
}


def in_python(value, spec):
    try:
        return format(value, spec).encode().decode()
    except (ValueError, OverflowError):
        return None


@pytest.mark.parametrize("count", [4000, pytest.param(200_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("type_", KINDS)
def test_random_specifications(type_, count):
    (make, arrow_type, types), draw = KINDS[type_], random.Random(type_)
    rows = [(make(draw), a_spec(draw, types)) for _ in range(count)]
    inputs = {"x": pa.array([row[0] for row in rows], arrow_type), "spec": pa.array([row[1] for row in rows])}
    made = tv.compile("format(x, spec)", {"x": type_, "spec": "str"}).run(inputs, errors="none").outputs["result"]
    wrong = [
        (*row, got, want) for row, got in zip(rows, made.to_pylist(), strict=True) if got != (want := in_python(*row))
    ]
    if "decimal" in type_:
        # What Python refuses for a decimal depends on its version, and 3.11 forgets `z` under `F`.
        wrong = [each for each in wrong if each[-1] is not None and not re.search("\0|z.*F", each[1])]
    assert [each for each in wrong if not each[1].endswith("\0")][:5] == []


@pytest.mark.parametrize("spec", ["", "_d", "#_b", "#045_X", ".3e", ",.0f"])
def test_the_widest_integers(spec):
    for value, type_ in (2**128 - 1, "u128"), (-(2**127), "i128"), (2**64 - 1, "u64"):
        assert tv.compile("format(x, spec)", {"x": type_, "spec": "str"})(value, spec) == format(value, spec)


TIMES = [
    date(2024, 2, 9),
    time(1, 2),
    time(23, 0, 0, 500),
    datetime(2024, 2, 9),
    datetime(2024, 7, 1, 1, 2, 3, 40, ZoneInfo("CET")),
    *(
        timedelta(days, seconds, fraction)
        for days in (-2, -1, 0, 1, 300)
        for seconds, fraction in ((0, 0), (36_061, 20))
    ),
]


@pytest.mark.parametrize("value", TIMES, ids=str)
def test_times_are_written_as_python_writes_them(value):
    assert tv.evaluate("(str(x), f'{x}', format(x))", {"x": value}) == (str(value),) * 3
    for spec in () if isinstance(value, timedelta) else ("", "%d.%m.%Y %H:%M", ">12"):
        assert (
            tv.evaluate(f"(format(x, '{spec}'), format(x, spec))", {"x": value, "spec": spec})
            == (format(value, spec),) * 2
        )


def test_a_json_value_is_formatted_by_its_kind():
    members = {"whole": -(2**70), "real": 1234.5, "text": "12"}
    for name, value in members.items():
        assert tv.evaluate(f"format(j.{name}, '*>30')", {"j": members}) == format(value, "*>30")
    assert tv.evaluate("(format(j.whole, ','), format(j.text, '4'), format(j.no, 'd'))", {"j": members}) == (
        f"{-(2**70):,}",
        "12  ",
        None,
    )


@pytest.mark.parametrize(
    "text",
    [
        "'{} {:>{}.1f} {{}}'.format(s, x, n)",
        "'{1}{0!s:^5}{1:x}'.format(x, n)",
        "'{a:,}'.format(a=n * 1000)",
        "format(n > 1, '3')",
    ],
)
def test_the_format_method(text):
    inputs = {"s": "é", "x": 2.25, "n": 12}
    assert tv.evaluate(text, inputs) == eval(text, dict(inputs))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("'{:d}'.format(x)", "no format for f64"),
        ("'{} {}'.format(x)", "not among 1 argument"),
        ("'a'.format(x)", "no field"),
        ("s.format(x)", "must be a constant"),
        ("'{'.format()", "doubled"),
        ("format(1j, '5')", "!s"),
        ("format(x, 5)", "is text"),
    ],
)
def test_bad_formats_are_refused_when_compiling(text, words):
    with pytest.raises(tv.TypeMismatch, match=words):
        tv.compile(text, {"x": "f64", "s": "str"})


@pytest.mark.parametrize(
    "text",
    [f"format(x, '{10**30}')", "format(x, '.1000000000f')", "format(x, '01000000000,')", "ljust('', 2**62 + int(x))"],
)
def test_a_vast_width_meets_the_limit(text):
    with pytest.raises(tv.LimitError):
        tv.evaluate(text, {"x": pl.Series([1.5] * 5000)}, limits=tv.Limits.untrusted())
