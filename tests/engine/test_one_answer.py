"""Every pointwise function, on random types and edge values, gives one answer however it is run."""

import math
import pickle
import random
import re

import pytest
from arrays import objects
from differential import plain

import tyval as tv
from tyval._language.ops import OPS

INTEGERS = ["u2", "i4", "u4", "u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "u128", "i128"]
FLOATS = ["f16", "bf16", "f32", "f64", "f8e4m3fn", "f8e5m2", "f8e4m3fnuz", "f8e8m0fnu", "f6e2m3fn", "f4e2m1fn"]
OTHERS = ["bool", "c64", "c128", "str", "bytes", "json", "vec_f16", "vec_f32", "vec_i8", "vec_i64"]
OTHERS += ["f32x4", "i8x16", "f16x8", "reg128"]
TYPES = INTEGERS + FLOATS + OTHERS + ["f64", "i64", "u64", "str", "bool"] * 3
ROUNDINGS = ["nearest_even", "toward_zero", "nearest_away", "up", "down", "to_odd"]
NUMBERS = [0, 1, -1, 2, 3, 6, 7, 10, 16, 63, 64, 127, -128, 255, 448, 2**15, 2**24 + 1, 2**31, 2**53 + 1, -(2**63)]
NUMBERS += [2**64 - 1, 2**127 - 1, -0.0, 0.5, -2.5, 0.1, 1e-7, 1e-40, 5e-324, 65504.0, 3e38, 1e308]
NUMBERS += [math.inf, -math.inf, math.nan]
TEXTS = [
    "",
    "1",
    " -7 ",
    "2.5",
    "1e3",
    "nan",
    "true",
    "ß😀",
    "a\0",
    "[1, 2]",
    "0a",
    "YWI=",
    "long enough to need the heap",
]
JSON = [{}, {"1": 2}, [1, 2.5], [], 1, -2.5, 2**70, True, '"1"', '"0a"', [["a"], None]]


def _forms():
    symbols = "+ - * / // % ** & | ^ << >> == != < <= > >= in and or"
    forms = [f"a {symbol} b" for symbol in symbols.split()]
    forms += [
        "-a",
        "~a",
        "a[b]",
        "a[b:c]",
        '"{a} {b}"',
        "a if c else b",
        "default_or(a, b)",
        "a in (b, c)",
        "a < b <= c",
    ]
    forms += ["a * b + c", "a + LITERAL", "LITERAL * a", "a < LITERAL", "a // LITERAL", "a % LITERAL", "a ** LITERAL"]
    forms += ["a as TYPE", "(a as TYPE) * b", "bitcast(a, TYPE)", "reg_splat(a, TYPE)"] * 3
    forms += [f"{name}(a, TYPE, rounding=ROUNDING, overflow=POLICY)" for name in ("cast", "quantize")] * 4
    forms += ["cast(a, TYPE, rounding='stochastic', seed=1, counter=b)"]
    for op in OPS.values():
        is_pointwise = op.family not in ("Control", "Reductions", "Layout", "Loops")
        if is_pointwise and (call := re.fullmatch(r"(\w+)\(([a-z, ]+)(=\w+)?\)", op.usage or "")):
            forms += [f"{call[1]}({', '.join('abc'[: call[2].count(',') + 1])})"] * (call[2].count(",") < 3)
    return forms


FORMS = _forms()


def draw_program(rng):
    form = rng.choice(FORMS)
    for _ in range(60):
        source = form.replace("TYPE", rng.choice(TYPES)).replace("LITERAL", f"({rng.choice(NUMBERS)})")
        source = source.replace("ROUNDING", repr(rng.choice(ROUNDINGS)))
        source = source.replace("POLICY", repr(rng.choice(["ieee", "saturate", "raise", "wrap"])))
        usual = rng.choice(TYPES)
        types = {name: rng.choice((usual, rng.choice(TYPES))) for name in tv.free_names(source)}
        overflow = rng.choice(("raise", "raise", "wrap", "saturate"))
        try:
            return source, types, overflow, tv.compile(source, types, overflow=overflow)
        except tv.Error:
            pass
    return draw_program(rng)


def draw_value(rng, type_):
    while True:
        if type_.startswith("vec"):
            value = rng.choices(NUMBERS, k=rng.choice((0, 1, 2, 2)))
        elif type_ in OTHERS[-4:]:
            return tv.Value(rng.choices([0, 1, 100, -128], k=16), "i8x16").to(type_)
        elif type_ in ("c64", "c128"):
            value = complex(rng.choice(NUMBERS), rng.choice(NUMBERS))
        elif type_ == "bytes":
            value = rng.randbytes(rng.choice((0, 1, 2, 4, 8, 16)))
        else:
            value = rng.choice({"str": TEXTS, "json": JSON, "bool": (False, True)}.get(type_, NUMBERS))
        try:
            return tv.Value(value, type_)
        except tv.ConversionError:
            pass


def outcome(program, values):
    try:
        result = program.run(values)
    except tv.EvalError as error:
        return type(error).__name__
    return plain(tv.to_python(result.outputs["result"])), result.status


def check(seed):
    rng = random.Random(seed)
    source, types, overflow, program = draw_program(rng)
    rows = [{name: draw_value(rng, type_) for name, type_ in types.items()} for _ in range(19)]
    for row in rows[:: 4 if seed % 2 else len(rows)][1:]:
        row[rng.choice(list(row))] = None
    wanted, case = [outcome(program, row) for row in rows], (source, types, overflow)

    printed = tv.compile(program.to_source())
    assert [outcome(printed, row) for row in rows] == wanted, case
    for row, want in zip(rows[:5], wanted, strict=False):
        static = {name: row[name] for name in rng.sample(list(row), rng.randint(1, len(row)))}
        residual = program.specialize(static).program
        assert outcome(residual, row) == outcome(pickle.loads(pickle.dumps(residual)), row) == want, (case, row, static)

    def columns(chosen):
        listed = {name: objects([row[name] for row in chosen]) for name in types}
        # A JSON string comes back as text, which would go in again as text to parse.
        return {
            name: x if types[name] == "json" else tv.compile("x", {"x": types[name]})(x) for name, x in listed.items()
        }

    flags = tv.Status(0)
    for want in wanted:
        flags |= tv.Status(0) if isinstance(want, str) else want[1]
    result = program.run(columns(rows), errors="none")
    values = ["None" if isinstance(want, str) else want[0] for want in wanted]
    assert (plain(tv.to_python(result.outputs["result"])), result.status) == (values, flags), (case, rows)
    assert result.failed.tolist() == [isinstance(want, str) for want in wanted], (case, rows)

    good = [row for row, want in zip(rows, wanted, strict=True) if not isinstance(want, str)]
    if good and "[" not in source and not source.endswith("in b"):
        mapped = tv.compile(source, {name: f"{type_}[N]" for name, type_ in types.items()}, overflow=overflow)
        assert outcome(mapped, columns(good)) == ([want[0] for want in wanted if not isinstance(want, str)], flags), (
            case
        )


@pytest.mark.parametrize("first", range(0, 200, 20))
def test_one_answer(first):
    for seed in range(first, first + 20):
        check(seed)


@pytest.mark.slow
@pytest.mark.parametrize("first", range(200, 10_000, 200))
def test_many_more(first):
    for seed in range(first, first + 200):
        check(seed)
